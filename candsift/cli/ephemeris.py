"""candsift ephemeris"""

import logging
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option

from candsift.cli import options
from candsift.errors import CandsiftError

if TYPE_CHECKING:
    from candsift.candidate import Candidate

log = logging.getLogger(__name__)


def ephemeris(
    inputs: Annotated[
        list[str] | None,
        Argument(
            metavar="CANDIDATE",
            help="A file, or night.tar/member. With --source, a list or anything that score takes.",
        ),
    ] = None,
    source: Annotated[
        list[str] | None, Option(metavar="NAME", help="Take the best detection of this source.")
    ] = None,
    model: options.ModelName = None,
    catalog: options.CatalogFiles = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="The .par file. [default: print it]"),
    ] = None,
    position: Annotated[
        tuple[str, str] | None,
        Option(metavar="RA DEC", help="In place of the beam's: hh:mm:ss dd:mm:ss, or degrees."),
    ] = None,
    telescope: Annotated[str, Option(metavar="NAME", help="In place of the file's.")] = "",
    force: options.Force = False,
    jobs: options.Jobs = None,
) -> None:
    """Write a .par file for a candidate's next observation.

    It also prints the commands that fold the discovery data again, and those that fold new data.

    \b
    Example:
      candsift ephemeris cand.pfd -o cand.par
      candsift ephemeris sources.csv --source 714ms_19h+20 -o new.par
    """
    if source and len(source) > 1:
        raise BadParameter("a .par file is of one source; give only one", param_hint="--source")

    import math

    import polars as pl

    from candsift import outputs
    from candsift.atomic import replace_atomically
    from candsift.cli import steps
    from candsift.exports import refolding
    from candsift.exports.ephemeris import check_par_replaceable, format_par, make_ephemeris
    from candsift.extraction.first_run import compile_once
    from candsift.features.refined_fold import refine
    from candsift.readers.sky import parse_typed_position
    from candsift.tables.cands import find_cands_rows

    given_position = position and parse_typed_position(*position)
    if given_position and math.isnan(given_position[0]):
        raise BadParameter("give hh:mm:ss dd:mm:ss, or degrees", param_hint="--position")
    steps.check_outputs([(output, outputs.EPHEMERIS)], inputs or [], force)
    compile_once(jobs)
    path, stored = _best_of(source[0], inputs, model, catalog, jobs) if source else _named(inputs)
    row = pl.DataFrame(
        {"path": path, "format": stored.format, "period": stored.period, "dm": stored.dm}
    )
    beside = find_cands_rows(row).row(0, named=True)
    telescope = telescope or stored.telescope or beside["telescope"] or ""
    raw_file = stored.raw_file or beside["filename"] or ""
    try:
        result = make_ephemeris(refine(stored), telescope, given_position)
    except CandsiftError as error:
        raise CandsiftError(f"{path}: {error}") from error
    if not (stored.barycentric or result.observation.site):
        log.warning(
            "The telescope %r is not known, so F0's error allows for the Earth's turning.",
            telescope,
        )
    if stored.folded_with_ephemeris:
        log.warning("%s was folded with an ephemeris. That one is better, if you have it.", path)

    text = format_par(result)
    refold = "\n".join(refolding.format_refold_commands(result, stored, raw_file))
    if output is None or str(output) == "-":
        par_file = "candidate.par"
        print(text, end="", flush=True)
        log.info("Save that as %s. To fold the discovery data again:\n%s", par_file, refold)
    else:
        par_file = str(output)
        if not force:
            check_par_replaceable(output, text)
        with replace_atomically(output) as scratch:
            scratch.write_text(text, encoding="ascii")
        log.info("Wrote %s. To fold the discovery data again:", output)
        print(refold, flush=True)
    follow_up = "\n".join(refolding.format_follow_up_commands(stored, par_file, raw_file))
    log.info("To fold a new observation:\n%s\n%s", follow_up, refolding.NEEDS_TEMPO2)


def _named(inputs: list[str] | None) -> "tuple[str, Candidate]":
    from candsift.readers.files import read
    from candsift.readers.inputs import find_inputs
    from candsift.readers.stamps import NO_STAMP, read_stamp

    way_out = "name one candidate's file, or a source with --source NAME"
    if not inputs or len(inputs) > 1 or os.path.isdir(inputs[0]) or find_inputs(inputs).tables:
        raise BadParameter(way_out, param_hint="CANDIDATE")
    if read_stamp(inputs[0]) == NO_STAMP:
        raise CandsiftError(f"{inputs[0]}: no such file; {way_out}")
    return inputs[0], read(inputs[0])


def _best_of(
    source: str,
    inputs: list[str] | None,
    model: str | None,
    catalogs: list[Path] | None,
    jobs: int | None,
) -> "tuple[str, Candidate]":
    from candsift.cli.listed import listed
    from candsift.lists.filters import filter_list
    from candsift.lists.sources import sort_best_detections_first
    from candsift.tables.candidate_files import read_first_candidate

    ranked, file, _ = listed(inputs, model, catalogs, jobs)
    path, candidate = read_first_candidate(
        sort_best_detections_first(filter_list(ranked, sources=[source])), file
    )
    log.info("The best detection of %s is %s.", source, path)
    return path, candidate
