"""Define `candsift ephemeris`, which writes a .par file and the commands that fold with it."""

import logging
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

from typer import Argument, BadParameter, Option

from candsift.cli import options
from candsift.cli.inputs import choose_inputs
from candsift.errors import CandsiftError, UnreadableError

if TYPE_CHECKING:
    import polars as pl

    from candsift.candidate import Candidate
    from candsift.exports.source_ephemeris import Detection, ListedSource

log = logging.getLogger(__name__)


class _Folds(NamedTuple):
    """The candidates to make an ephemeris from, each with its path."""

    best: "tuple[str, Candidate]"
    others: "Sequence[tuple[str, Candidate | UnreadableError]]" = ()
    source: "ListedSource | None" = None
    """It is given only for a source that has several detections."""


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
        Option(metavar="NAME", help="Use the detections of the source with this name."),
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

    from candsift import outputs
    from candsift.atomic import replace_atomically
    from candsift.cli.output_checks import check_outputs, is_standard_output
    from candsift.exports import refolding
    from candsift.exports.ephemeris import check_par_replaceable, format_par
    from candsift.extraction.first_run import compile_once

    position_deg = _parse_position(position) if position else None
    check_outputs([(output, outputs.EPHEMERIS)], inputs or [], force)
    compile_once(jobs)
    if source:
        folds = _read_source(source[0], inputs, model, catalog, jobs)
    else:
        folds = _Folds(_read_named_candidate(inputs))

    path, candidate = folds.best
    if folds.source and math.isnan(candidate.ra):
        position_deg = position_deg or folds.source.position
    best = _measure(path, candidate, telescope, position_deg)
    result = best
    if folds.source:
        result = _combine(folds, folds.source, telescope, position_deg)
    _warn_of_doubtful_f0(result, telescope)

    par_text = format_par(result.ephemeris)
    raw_file = candidate.raw_file or _look_up_in_cands_file(path, candidate, "filename")
    refold_commands = "\n".join(
        refolding.format_refold_commands(best.ephemeris, candidate, raw_file)
    )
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
        refolding.format_follow_up_commands(result.refined.stored, par_file, raw_file)
    )
    log.info(
        "To fold a new observation, run one of these:\n%s\n%s",
        follow_up_commands,
        refolding.NEEDS_TEMPO2,
    )


def _measure(
    path: str, candidate: "Candidate", telescope: str, position_deg: tuple[float, float] | None
) -> "Detection":
    """Refine one candidate, and barycentre it at this position or else at its beam's."""
    from candsift.exports.ephemeris import make_ephemeris
    from candsift.exports.source_ephemeris import Detection
    from candsift.features.refined_fold import refine

    telescope = _choose_telescope(path, candidate, telescope)
    try:
        refined = refine(candidate)
        return Detection(path, refined, make_ephemeris(refined, telescope, position_deg))
    except CandsiftError as error:
        raise CandsiftError(f"{path}: {error}") from error


def _combine(
    folds: _Folds, source: "ListedSource", telescope: str, position_deg: tuple[float, float] | None
) -> "Detection":
    """Return the detection that gives F0, with the ephemeris of all those that can be used."""
    from candsift.exports.source_ephemeris import combine_detections

    detections = [_measure(*folds.best, telescope, position_deg or source.position)]
    position_deg = detections[0].ephemeris.observation.position
    for path, candidate in folds.others:
        try:
            if isinstance(candidate, UnreadableError):
                raise candidate
            detections.append(_measure(path, candidate, telescope, position_deg))
        except CandsiftError as error:
            log.warning("A detection is left out. %s", error)
    result = combine_detections(detections, source)
    if result.path != detections[0].path:
        log.info("F0 is from %s, which was folded at the fundamental.", result.path)
    return result


def _warn_of_doubtful_f0(detection: "Detection", telescope: str) -> None:
    path, candidate = detection.path, detection.refined.stored
    if not (candidate.barycentric or detection.ephemeris.observation.site):
        log.warning(
            "The telescope %r is not known, so F0 cannot be corrected for the Earth's rotation, "
            "and its error is larger. You can name the telescope with --telescope.",
            _choose_telescope(path, candidate, telescope),
        )
    if candidate.folded_with_ephemeris:
        log.warning(
            "%s was folded with an ephemeris. If you still have that ephemeris, use it instead, "
            "as it is better than this one.",
            path,
        )


def _choose_telescope(path: str, candidate: "Candidate", given: str) -> str:
    return given or candidate.telescope or _look_up_in_cands_file(path, candidate, "telescope")


def _look_up_in_cands_file(path: str, candidate: "Candidate", column: str) -> str:
    """Return a text from the .cands file that PulsarX wrote beside an archive, or an empty one."""
    import polars as pl

    from candsift.tables.cands import find_cands_rows

    row = pl.DataFrame(
        {"path": path, "format": candidate.format, "period": candidate.period, "dm": candidate.dm}
    )
    return find_cands_rows(row)[column].item() or ""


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


def _read_source(
    source: str,
    inputs: list[str] | None,
    model: str | None,
    catalogs: list[Path] | None,
    jobs: int | None,
) -> _Folds:
    """Read the source's best detection, and the others that its row in a list of sources names."""
    import polars as pl

    from candsift.cli.ranked_inputs import RankingRequest, load_ranked_list
    from candsift.exports.source_ephemeris import ListedSource
    from candsift.lists.filters import Filters
    from candsift.lists.sources import (
        list_sources,
        read_source_detections,
        sort_best_detections_first,
    )
    from candsift.tables.candidate_files import read_first_candidate
    from candsift.tables.values import get_numbers

    request = RankingRequest(
        inputs=choose_inputs(inputs),
        filters=Filters(sources=[source]),
        model=model,
        catalogs=catalogs,
        jobs=jobs,
        accepts_lists=True,
    )
    rows = sort_best_detections_first(request.filters.apply(load_ranked_list(request).rows))
    path, candidate = read_first_candidate(rows, request.first_input)
    log.info("The best detection of %s is %s.", source, path)

    # A ranked list has no column `detections`. One from 0.1.0 has no sources either.
    is_ranked_row = pl.Series(get_numbers(rows, "detections")).is_nan()
    needs_reducing = is_ranked_row[0] and "source" in rows.columns
    if needs_reducing:
        rows = rows.filter(is_ranked_row)
    row = (list_sources(rows) if needs_reducing else rows).head(1)
    listed = ListedSource.from_row(row)
    if listed.detection_count <= 1:
        return _Folds((path, candidate))
    if needs_reducing:
        others = _read_chosen_rows(rows.slice(1), row, request.first_input)
    else:
        others = read_source_detections(row, request.first_input)[1:]
    return _Folds((path, candidate), others, listed)


def _read_chosen_rows(
    ranked: "pl.DataFrame", source_row: "pl.DataFrame", list_file: Path
) -> "list[tuple[str, Candidate | UnreadableError]]":
    """Read the ranked rows that the source's row names.

    They may come from lists in several folders, and only they say near which to seek each file.
    """
    from candsift.lists.sources import PATH_SEPARATOR
    from candsift.tables.candidate_files import locate_files, read_candidates

    paths = source_row["detection_paths"].item().split(PATH_SEPARATOR)
    chosen = ranked.filter(ranked["path"].is_in(paths)).head(len(paths))
    if chosen.is_empty():
        return []
    chosen = locate_files(chosen, list_file)
    candidates = dict(read_candidates(chosen))
    return [(path, candidates[index]) for index, path in enumerate(chosen["path"])]
