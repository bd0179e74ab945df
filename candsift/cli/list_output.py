"""Send a ranked list or a list of sources to a file, a pipe or a terminal."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import polars as pl
from typer import BadParameter

from candsift.cli.output_checks import is_standard_output
from candsift.lists.files import is_name_for_a_list, write_ranked
from candsift.tables.delimited import write_delimited


def check_list_name(path: Path | None) -> None:
    """Refuse a name of another format, so that a slip such as `-o *.pfd` cannot cost a file."""
    if path and not is_name_for_a_list(path):
        raise BadParameter(
            f"A list cannot be written in the format of {path}. "
            "Give a name that ends in .csv, .tsv, .json, .jsonl or .parquet.",
            param_hint="-o",
        )


def write_list(rows: pl.DataFrame, path: Path) -> None:
    """Write a list to a file or, if `path` is "-", print it as CSV."""
    if is_standard_output(path):
        _print_csv(rows)
    else:
        write_ranked(rows, path)


def print_list(
    rows: pl.DataFrame, show: Callable[[pl.DataFrame, int | None], None], top: int | None
) -> None:
    """Print a list as CSV or, on a terminal, `show` its `top` rows as a table."""
    if sys.stdout.isatty():
        show(rows, top)
    else:
        _print_csv(rows)


def _print_csv(rows: pl.DataFrame) -> None:
    try:
        write_delimited(sys.stdout.buffer, [rows])
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as `head`, has all that it wanted. Any further output is discarded.
        with suppress(OSError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
