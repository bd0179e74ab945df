"""The command line: one thin module a command, with heavy imports only when it runs."""

import gc
import logging
import os
import signal
import sys
from importlib import import_module
from typing import Annotated

import typer

from candsift.errors import CandsiftError, WouldReplaceError

COMMANDS = (
    "extract",
    "score",
    "sources",
    "ephemeris",
    "plot",
    "review",
    "train",
    "completeness",
    "evaluate",
    "select",
    "study",
    "simulate",
    "info",
)

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"candsift {import_module('candsift').__version__}")
        raise typer.Exit


@app.callback()
def _candsift(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Rank folded pulsar candidates (PRESTO .pfd, PHCX, PSRFITS, Timer, riptide).

    \b
    Example:
      candsift score candidates/ -o ranked.csv
      candsift review ranked.csv
    """


for _name in COMMANDS:
    app.command(_name)(getattr(import_module(f"candsift.cli.{_name}"), _name))


def _terminate(number: int, _frame: object) -> None:
    """Take the workers along, and unwind as for Ctrl-C, so that no scratch file is left."""
    for worker in import_module("multiprocessing").active_children():
        worker.terminate()
    sys.exit(128 + number)


def main() -> None:
    """Run a command. Exit status: 0 done, 1 failed, 2 wrong usage, 3 some inputs unreadable."""
    # Importing makes no garbage, yet collecting it took a tenth of a short run.
    gc.set_threshold(100_000)
    log = logging.getLogger("candsift")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    # A cluster that fails is reported in one line. Dask would add its own tracebacks.
    os.environ.setdefault("DASK_LOGGING__DISTRIBUTED", "critical")
    logging.getLogger("distributed.client").disabled = True
    signal.signal(signal.SIGTERM, _terminate)
    try:
        try:
            app(prog_name="candsift")
        finally:
            sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as `head`, has what it wanted. Python would flush again on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(0)
    except (CandsiftError, OSError) as error:
        log.error("candsift: error: %s", error)
        sys.exit(2 if isinstance(error, WouldReplaceError) else 1)
