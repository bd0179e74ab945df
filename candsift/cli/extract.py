"""Define `candsift extract`, which measures candidates and writes a feature table."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import BadParameter, Exit, Option

from candsift.cli import options
from candsift.cli.inputs import DEFAULT_TABLE
from candsift.cli.messages import exit_if_problems, format_count
from candsift.errors import CandsiftError
from candsift.extraction.shards import Shard

if TYPE_CHECKING:
    from candsift.extraction.to_file import Summary

log = logging.getLogger(__name__)

# Shells report this status for a command that Ctrl-C ended.
_EXIT_INTERRUPTED = 130


def extract(
    inputs: options.Inputs,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Write the table to this file, whose name must end in .h5, .csv or .arff. "
            "[default: features.h5]",
        ),
    ] = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    shard: Annotated[
        str | None,
        Option(
            metavar="I/N",
            help="Split the files into N parts and measure only part I, so that N cluster jobs can "
            "share the work. The default output is then features.I-of-N.h5.",
        ),
    ] = None,
    allow_empty: options.AllowEmpty = False,
    force: options.Force = False,
) -> None:
    """Measure candidates, and save the results as a table.

    The table has a row for each candidate. Its columns are the features, which are the numbers that
    a model scores a candidate by. If the output is an existing .h5 table, new and changed files are
    added to it. If a run is interrupted, give the same command again to carry on.

    \b
    Example:
      candsift extract *.pfd
      candsift extract night1/ beams.tar.gz -o night1.h5
    """
    try:
        chosen_shard = Shard.parse(shard) if shard else None
    except CandsiftError as error:
        raise BadParameter(str(error), param_hint="--shard") from error
    output = output or _name_default_output(chosen_shard)

    from candsift.extraction.workers import start_workers

    # The workers get ready while this process does the slow imports below.
    workers = start_workers(inputs, jobs, scheduler)

    from candsift import outputs
    from candsift.cli.output_checks import check_outputs
    from candsift.extraction.to_file import extract_to_file

    # A table may be its own input, in which case its out-of-date rows are measured again.
    protected_inputs = [each for each in inputs if Path(each).suffix != output.suffix]
    check_outputs([(output, outputs.FEATURE_TABLE)], protected_inputs, force)
    try:
        summary = extract_to_file(
            inputs,
            output,
            shard=chosen_shard,
            force=force,
            allow_empty=allow_empty,
            workers=workers,
        )
    except KeyboardInterrupt:
        log.warning("The run was interrupted. Give the same command again to carry on from here.")
        raise Exit(_EXIT_INTERRUPTED) from None
    log.info("%s", _format_summary(summary, output))
    exit_if_problems(summary.unreadable + summary.missing_shards)


def _name_default_output(shard: Shard | None) -> Path:
    if shard:
        return Path(f"features.{shard.number}-of-{shard.total}.h5")
    return Path(DEFAULT_TABLE)


def _format_summary(summary: "Summary", output: Path) -> str:
    sentences = [f"Extracted {format_count(summary.extracted, 'candidate')} into {output}."]
    if summary.changed:
        sentences.append(f"Of those, {summary.changed:,} had changed since an earlier run.")
    if summary.unchanged:
        sentences.append(f"Skipped {format_count(summary.unchanged, 'unchanged candidate')}.")
        if summary.resumed:
            sentences.append("This run resumed one that was interrupted.")
    return " ".join(sentences)
