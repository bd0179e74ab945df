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
        str | None, Option(metavar="NAME", help="Take the best detection of this source.")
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
    """Write a candidate's barycentric ephemeris.

    It prints the commands that refold with it.

    \b
    Example:
      candsift ephemeris cand.pfd -o cand.par
      candsift ephemeris sources.csv --source 714ms_19h+20 -o new.par
    """
    import math

    import polars as pl

    from candsift.atomic import replacing
    from candsift.cli import steps
    from candsift.pipeline.first_run import compile_once
    from candsift.readers.sky import typed_position
    from candsift.reports import own_files
    from candsift.reports.ephemeris import ephemeris_of, hides_its_f1, refold_commands
    from candsift.reports.refined import refine
    from candsift.sifting.barycentre import site_of
    from candsift.tables.cands import cands_of

    place = position and typed_position(*position)
    if place and math.isnan(place[0]):
        raise BadParameter("give hh:mm:ss dd:mm:ss, or degrees", param_hint="--position")
    steps.check_outputs([(output, own_files.EPHEMERIS)], inputs or [], force)
    compile_once(jobs)
    path, stored = (
        _named(inputs) if source is None else _best_of(source, inputs, model, catalog, jobs)
    )
    row = pl.DataFrame(
        {"path": path, "format": stored.format, "period": stored.period, "dm": stored.dm}
    )
    beside = cands_of(row).row(0, named=True)
    telescope = telescope or stored.telescope or beside["telescope"] or ""
    try:
        refined = refine(stored)
        text = ephemeris_of(refined, telescope, place).par_text()
    except CandsiftError as error:
        raise CandsiftError(f"{path}: {error}") from error
    if not (stored.barycentric or site_of(telescope)):
        log.warning(
            "The telescope %r is not known, so F0's error allows for the Earth's turning.",
            telescope,
        )
    if hides_its_f1(stored):
        log.warning("It was folded with an ephemeris, which it does not keep: add that one's F1.")
    is_printed = output is None or str(output) == "-"
    par_file = "candidate.par" if is_printed else str(output)
    commands = refold_commands(
        refined, par_file, stored.raw_file or beside["filename"] or ""
    ).values()
    if is_printed:
        print(text, end="")
        log.info("Save that as %s, and refold with one of:\n%s", par_file, "\n".join(commands))
    else:
        with replacing(par_file) as scratch:
            scratch.write_text(text, encoding="ascii")
        log.info("Wrote %s. Refold with one of:", output)
        print(*commands, sep="\n")


def _named(inputs: list[str] | None) -> "tuple[str, Candidate]":
    from candsift.readers.files import read
    from candsift.readers.inputs import find_inputs
    from candsift.readers.stamps import NO_STAMP, stamp_of

    way_out = "name one candidate's file, or a source with --source NAME"
    if not inputs or len(inputs) > 1 or os.path.isdir(inputs[0]) or find_inputs(inputs).tables:
        raise BadParameter(way_out, param_hint="CANDIDATE")
    if stamp_of(inputs[0]) == NO_STAMP:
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
    from candsift.reports.ranked_file import candidate_of
    from candsift.sifting.short_list import short_list
    from candsift.sifting.source_list import best_detections_first

    ranked, file, _ = listed(inputs, model, catalogs, jobs)
    path, candidate = candidate_of(best_detections_first(short_list(ranked, source=source)), file)
    log.info("The best detection of %s is %s.", source, path)
    return path, candidate
