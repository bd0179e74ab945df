"""Define `candsift ephemeris`, which writes a .par file and the commands that fold with it."""

import logging
import math
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option

from candsift.cli import options
from candsift.cli.inputs import choose_inputs
from candsift.errors import CandsiftError

if TYPE_CHECKING:
    from candsift.candidate import Candidate

log = logging.getLogger(__name__)


def ephemeris(
    inputs: Annotated[
        list[str] | None,
        Argument(
            metavar="CANDIDATE",
            help="Give one candidate's file. For a file inside a tar file, give "
            "night.tar/cand.pfd. With --source, give a list from candsift score or candsift "
            "sources, or any input that score takes.",
        ),
    ] = None,
    source: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Use the best detection of the source with this name."),
    ] = None,
    model: options.ModelName = None,
    catalog: options.CatalogFiles = None,
    output: Annotated[
        Path | None,
        Option(
            "--output", "-o", metavar="FILE", help="Write the .par file here. [default: print it]"
        ),
    ] = None,
    position: Annotated[
        tuple[str, str] | None,
        Option(
            metavar="RA DEC",
            help="Use this sky position instead of the beam's. Give it as hh:mm:ss dd:mm:ss, or in "
            "degrees.",
        ),
    ] = None,
    telescope: Annotated[
        str,
        Option(metavar="NAME", help="Use this telescope instead of the one that the file names."),
    ] = "",
    force: options.Force = False,
    jobs: options.Jobs = None,
) -> None:
    """Write a .par file for a candidate's next observation.

    It also prints commands for prepfold, PulsarX and dspsr. One set folds the discovery data again,
    and the other folds a new observation with the .par file.

    \b
    Example:
      candsift ephemeris cand.pfd -o cand.par
      candsift ephemeris sources.csv --source 714ms_19h+20 -o new.par
    """
    if source and len(source) > 1:
        raise BadParameter(
            "A .par file describes one source, so give only one.", param_hint="--source"
        )

    import polars as pl

    from candsift import outputs
    from candsift.atomic import replace_atomically
    from candsift.cli.output_checks import check_outputs, is_standard_output
    from candsift.exports import refolding
    from candsift.exports.ephemeris import check_par_replaceable, format_par, make_ephemeris
    from candsift.extraction.first_run import compile_once
    from candsift.features.refined_fold import refine
    from candsift.tables.cands import find_cands_rows

    position_deg = _parse_position(position) if position else None
    check_outputs([(output, outputs.EPHEMERIS)], inputs or [], force)
    compile_once(jobs)
    if source:
        path, candidate = _read_best_detection(source[0], inputs, model, catalog, jobs)
    else:
        path, candidate = _read_named_candidate(inputs)

    # What an archive does not say may be in the .cands file that PulsarX wrote beside it.
    row = pl.DataFrame(
        {"path": path, "format": candidate.format, "period": candidate.period, "dm": candidate.dm}
    )
    cands_row = find_cands_rows(row).row(0, named=True)
    telescope = telescope or candidate.telescope or cands_row["telescope"] or ""
    raw_file = candidate.raw_file or cands_row["filename"] or ""
    try:
        result = make_ephemeris(refine(candidate), telescope, position_deg)
    except CandsiftError as error:
        raise CandsiftError(f"{path}: {error}") from error
    if not (candidate.barycentric or result.observation.site):
        log.warning(
            "The telescope %r is not known, so F0 cannot be corrected for the Earth's rotation, "
            "and its error is larger. You can name the telescope with --telescope.",
            telescope,
        )
    if candidate.folded_with_ephemeris:
        log.warning(
            "%s was folded with an ephemeris. If you still have that ephemeris, use it instead, "
            "as it is better than this one.",
            path,
        )

    par_text = format_par(result)
    refold_commands = "\n".join(refolding.format_refold_commands(result, candidate, raw_file))
    if output is None or is_standard_output(output):
        par_file = "candidate.par"
        print(par_text, end="", flush=True)
        log.info(
            "Save the lines above as %s. To fold the discovery data again, run one of these:\n%s",
            par_file,
            refold_commands,
        )
    else:
        par_file = str(output)
        if not force:
            check_par_replaceable(output, par_text)
        with replace_atomically(output) as scratch:
            scratch.write_text(par_text, encoding="ascii")
        log.info("Wrote %s. To fold the discovery data again, run one of these:", output)
        print(refold_commands, flush=True)
    follow_up_commands = "\n".join(
        refolding.format_follow_up_commands(candidate, par_file, raw_file)
    )
    log.info(
        "To fold a new observation, run one of these:\n%s\n%s",
        follow_up_commands,
        refolding.NEEDS_TEMPO2,
    )


def _parse_position(position: tuple[str, str]) -> tuple[float, float]:
    """Return the RA and Dec of --position in degrees."""
    from candsift.readers.sky import parse_typed_position

    ra_deg, dec_deg = parse_typed_position(*position)
    if math.isnan(ra_deg):
        raise BadParameter(
            "Give RA and Dec as hh:mm:ss dd:mm:ss, or both in degrees.", param_hint="--position"
        )
    return ra_deg, dec_deg


def _read_named_candidate(inputs: list[str] | None) -> "tuple[str, Candidate]":
    """Return the path and the content of the one candidate that the inputs must name."""
    from candsift.lists.headers import read_start
    from candsift.readers.files import read
    from candsift.readers.inputs import find_inputs
    from candsift.readers.stamps import NO_STAMP, read_stamp
    from candsift.tables.missing_header import refuse_list_without_header

    advice = "Name one candidate's file, or choose a source from a list with --source NAME."
    if not inputs or len(inputs) > 1 or os.path.isdir(inputs[0]):
        raise BadParameter(advice, param_hint="CANDIDATE")
    path = inputs[0]
    if find_inputs(inputs).tables:
        refuse_list_without_header(Path(path), read_start(Path(path)))
        raise BadParameter(advice, param_hint="CANDIDATE")
    if read_stamp(path) == NO_STAMP:
        raise CandsiftError(f"{path}: there is no such file. {advice}")
    return path, read(path)


def _read_best_detection(
    source: str,
    inputs: list[str] | None,
    model: str | None,
    catalogs: list[Path] | None,
    jobs: int | None,
) -> "tuple[str, Candidate]":
    """Return the path and the content of the source's best detection among the inputs."""
    from candsift.cli.ranked_inputs import RankingRequest, load_ranked_list
    from candsift.lists.filters import Filters
    from candsift.lists.sources import sort_best_detections_first
    from candsift.tables.candidate_files import read_first_candidate

    request = RankingRequest(
        inputs=choose_inputs(inputs),
        filters=Filters(sources=[source]),
        model=model,
        catalogs=catalogs,
        jobs=jobs,
        accepts_lists=True,
    )
    detections = request.filters.apply(load_ranked_list(request).rows)
    path, candidate = read_first_candidate(
        sort_best_detections_first(detections), request.first_input
    )
    log.info("The best detection of %s is %s.", source, path)
    return path, candidate
