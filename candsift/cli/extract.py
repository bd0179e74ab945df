"""candsift extract"""

import logging
import os
from pathlib import Path
from typing import Annotated

from typer import BadParameter, Exit, Option

from candsift.cli.options import AllowEmpty, Force, Inputs, Jobs, Scheduler
from candsift.errors import CandsiftError
from candsift.extraction.shards import Shard

log = logging.getLogger(__name__)

DEFAULT_TABLE = "features.h5"
INTERRUPTED = 130


def extract(
    inputs: Inputs,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help=".h5, .csv or .arff. [default: features.h5]"),
    ] = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    shard: Annotated[
        str | None,
        Option(metavar="I/N", help="Do only share I of N, by default into features.I-of-N.h5."),
    ] = None,
    allow_empty: AllowEmpty = False,
    force: Force = False,
) -> None:
    """Measure candidates into a feature table.

    An existing .h5 is added to, and the same command resumes a run that was killed.

    \b
    Example:
      candsift extract *.pfd
      candsift extract night1/ beams.tar.gz -o night1.h5
    """
    try:
        share = Shard.parse(shard) if shard else None
    except CandsiftError as error:
        raise BadParameter(str(error), param_hint="--shard") from error
    output = output or Path(
        f"features.{share.number}-of-{share.total}.h5" if share else DEFAULT_TABLE
    )

    from candsift.extraction.workers import start_workers

    workers = start_workers(inputs, jobs, scheduler)

    from candsift import outputs
    from candsift.cli import steps
    from candsift.extraction.to_file import extract_to_file

    # A table may be its own input: its stale rows are then redone.
    others = [each for each in inputs if Path(each).suffix != output.suffix]
    steps.check_outputs([(output, outputs.FEATURE_TABLE)], others, force)
    try:
        done = extract_to_file(
            inputs, output, shard=share, force=force, allow_empty=allow_empty, workers=workers
        )
    except KeyboardInterrupt:
        log.warning("Interrupted. The same command carries on from here.")
        raise Exit(INTERRUPTED) from None
    parts = [f"extracted {steps.format_count(done.extracted, 'candidate')}"]
    if done.changed:
        parts.append(f"{done.changed:,} of them changed and redone")
    if done.unchanged:
        parts.append(f"skipped {done.unchanged:,} unchanged" + " (resumed)" * done.resumed)
    log.info("%s: %s.", output, ", ".join(parts))
    steps.finish(done.unreadable + done.missing_shards)


def find_default_inputs() -> list[str]:
    """For a command that was given none: the table that `extract` writes."""
    if not os.path.exists(DEFAULT_TABLE):
        raise BadParameter(f"none given, and there is no {DEFAULT_TABLE} here", param_hint="INPUT")
    log.info("Reading %s.", os.path.abspath(DEFAULT_TABLE))
    return [DEFAULT_TABLE]
