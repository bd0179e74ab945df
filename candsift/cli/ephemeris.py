"""candsift ephemeris"""

import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from candsift.cli.options import Force

log = logging.getLogger(__name__)


def ephemeris(
    candidate: Annotated[str, Argument(metavar="CANDIDATE", help="A file, or night.tar/member.")],
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="The .par file. [default: print it]"),
    ] = None,
    position: Annotated[
        tuple[str, str] | None,
        Option(metavar="RA DEC", help="In place of the beam's: hh:mm:ss dd:mm:ss, or degrees."),
    ] = None,
    telescope: Annotated[str, Option(metavar="NAME", help="In place of the file's.")] = "",
    force: Force = False,
) -> None:
    """Write a candidate's barycentric ephemeris.

    It prints the commands that refold with it.

    \b
    Example:
      candsift ephemeris cand.pfd -o cand.par
    """
    import math

    import polars as pl

    from candsift.atomic import replacing
    from candsift.cli import session
    from candsift.errors import CandsiftError
    from candsift.pipeline.first_run import compile_once
    from candsift.readers.files import read
    from candsift.readers.sky import typed_position
    from candsift.reports import own_files
    from candsift.reports.ephemeris import ephemeris_of, refold_commands
    from candsift.reports.refined import refined
    from candsift.sifting.barycentre import site_of
    from candsift.tables.cands import cands_of

    place = position and typed_position(*position)
    if place and math.isnan(place[0]):
        raise BadParameter("give hh:mm:ss dd:mm:ss, or degrees", param_hint="--position")
    session.check_outputs([(output, own_files.EPHEMERIS)], [candidate], force)
    compile_once(None)
    c = read(candidate)
    row = pl.DataFrame({"path": candidate, "format": c.format, "period": c.period, "dm": c.dm})
    beside = cands_of(row).row(0, named=True)
    telescope = telescope or c.telescope or beside["telescope"] or ""
    try:
        seen = refined(c)
        text = ephemeris_of(seen, telescope, place).par_text()
    except CandsiftError as error:
        raise CandsiftError(f"{candidate}: {error}") from error
    if not (c.barycentric or site_of(telescope)):
        log.warning(
            "The telescope %r is not known, so F0's error allows for the Earth's turning.",
            telescope,
        )
    if c.format == "pfd" and c.source.startswith("PSR_") and not c.barycentric:
        log.warning("It was folded with an ephemeris, which it does not keep: add that one's F1.")
    is_printed = output is None or str(output) == "-"
    par_file = "candidate.par" if is_printed else str(output)
    commands = refold_commands(seen, par_file, c.raw_file or beside["filename"] or "").values()
    if is_printed:
        print(text, end="")
        log.info("Save that as %s, and refold with one of:\n%s", par_file, "\n".join(commands))
    else:
        with replacing(par_file) as scratch:
            scratch.write_text(text, encoding="ascii")
        log.info("Wrote %s. Refold with one of:", output)
        print(*commands, sep="\n")
