"""Turn a command's INPUT arguments into a table of candidates.

Numerical libraries are imported inside the functions, so that `--help` can import this module.
"""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from typer import BadParameter

from candsift.errors import CandsiftError

if TYPE_CHECKING:
    import polars as pl

    from candsift.extraction.in_memory import Sample
    from candsift.extraction.workers import Workers
    from candsift.readers.inputs import Inventory

log = logging.getLogger(__name__)

DEFAULT_TABLE = "features.h5"


@dataclass
class LoadedTable:
    """Holds the candidates that could be read, and a count of the inputs that had a problem."""

    rows: "pl.DataFrame"
    problem_count: int
    """This counts the inputs that were unreadable, missing or out of date. Each has been logged."""

    def release_rows(self) -> "pl.DataFrame":
        """Return the rows and forget them, so that whoever gets them can free their memory."""
        rows = self.rows
        self.rows = rows.clear()
        return rows


def choose_inputs(given: Sequence[str] | None) -> list[str]:
    """Return the inputs that the user gave or, if there are none, the default feature table."""
    if given:
        return list(given)
    if not os.path.exists(DEFAULT_TABLE):
        raise BadParameter(
            f"No input was given, and there is no {DEFAULT_TABLE} in this folder. "
            "Name the candidate files, or a folder that holds them.",
            param_hint="INPUT",
        )
    log.info("Reading %s.", os.path.abspath(DEFAULT_TABLE))
    return [DEFAULT_TABLE]


def load_table(
    inputs: "Sequence[str] | Inventory",
    workers: "Workers",
    *,
    allow_empty: bool = False,
    sample: "Sample | None" = None,
) -> LoadedTable:
    """Read the inputs that are tables and measure those that are candidates, then stop `workers`.

    With a `sample`, only that many of the candidate files are measured.
    """
    from candsift.extraction.in_memory import gather
    from candsift.tables.incomplete_rows import drop_unreadable_rows

    table, missing_or_stale = gather(
        inputs, workers=workers, allow_empty=allow_empty, sample=sample
    )
    readable = drop_unreadable_rows(table)
    if readable.is_empty() and not (allow_empty and table.is_empty()):
        raise CandsiftError("the input holds no candidate that can be read.")
    unreadable = len(table) - len(readable)
    return LoadedTable(readable, problem_count=unreadable + missing_or_stale)
