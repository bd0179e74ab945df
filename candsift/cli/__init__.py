"""Run the command line.

Each name in `COMMANDS` is a module here, with a function of that name whose docstring is its help.
No command imports another; the other modules hold what they share. A command imports numerical
libraries only inside its function, so that `candsift --help` starts quickly.
"""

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

_EXIT_FAILED = 1
_EXIT_WRONG_USAGE = 2
# Shells report a process that a signal ended with this status plus the signal's number.
_EXIT_BY_SIGNAL = 128
# Python looks for garbage after this many allocations. At its default of 700, looking took a tenth
# of a short run, nearly all of it during imports, which make no garbage.
_ALLOCATIONS_PER_COLLECTION = 100_000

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
def _take_global_options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Show the version and exit."
        ),
    ] = False,
) -> None:
    """Rank folded pulsar candidates, so that you can look at the likeliest first.

    candsift reads PRESTO .pfd files, PHCX files, PSRFITS and Timer archives, and riptide's
    candidates. To learn about a command, run: candsift COMMAND --help

    \b
    Example:
      candsift score candidates/ -o ranked.csv
      candsift review ranked.csv
    """


for _name in COMMANDS:
    app.command(_name)(getattr(import_module(f"candsift.cli.{_name}"), _name))


def _terminate(signal_number: int, _frame: object) -> None:
    """Stop the workers and exit as for Ctrl-C, so that no scratch file is left behind."""
    for worker in import_module("multiprocessing").active_children():
        worker.terminate()
    sys.exit(_EXIT_BY_SIGNAL + signal_number)


def main() -> None:
    """Run the command that `sys.argv` names.

    The exit status is 0 if it succeeded, 1 if it failed, 2 if it was used wrongly, and 3 if it
    finished but some inputs were unreadable, missing or out of date.
    """
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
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
        # The reader, such as `head`, has all that it wanted. Python flushes the output again as
        # it exits, so the rest is sent nowhere.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(0)
    except (CandsiftError, OSError) as error:
        log.error("candsift: error: %s", error)
        sys.exit(_EXIT_WRONG_USAGE if isinstance(error, WouldReplaceError) else _EXIT_FAILED)
