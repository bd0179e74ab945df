"""The rows that `plot`, `review` and `ephemeris` work from: a list's own, or else ranked now."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import polars as pl
from typer import BadParameter

from candsift.cli import steps
from candsift.cli.extract import default_inputs
from candsift.cores import worker_count
from candsift.errors import CandsiftError
from candsift.learning.model import load_model
from candsift.pipeline.workers import start_workers
from candsift.reports.own_files import is_a_list
from candsift.reports.ranked_file import checked_ranked, is_ranked, with_header
from candsift.sifting.catalog import chosen_catalog
from candsift.sifting.ranking import rank
from candsift.tables.files import read_columns, read_table

log = logging.getLogger(__name__)


class Listed(NamedTuple):
    rows: pl.DataFrame
    """Best first."""
    file: Path
    """Moved candidates are sought near it."""
    unreadable: int


def listed(
    inputs: list[str] | None,
    model: str | None,
    catalogs: list[Path] | None,
    jobs: int | None,
    *,
    new_only: bool = False,
    columns: Sequence[str] | None = None,
    meanwhile: Callable[[], None] | None = None,
) -> Listed:
    """Of a long list only the `columns` are read, and `meanwhile` is called as that begins."""
    inputs = inputs or default_inputs()
    first, unreadable = Path(inputs[0]), 0
    if len(inputs) == 1 and is_a_list(first):
        if meanwhile:
            meanwhile()
        table = read_columns(first, columns) if columns else read_table(first)
    else:
        table, unreadable = steps.load_table(inputs, start_workers(inputs, jobs))
    if is_ranked(with_header(table)):
        if model or catalogs:
            log.warning(
                "%s keeps its own scores and names; --model and --catalog are unused.", first
            )
        return Listed(checked_ranked(table, first), first, unreadable)
    if "path" not in table.columns or not (model or "M1" in table.columns):
        raise CandsiftError(
            f"{first}: is not a ranked list, whose header has the columns path and score, nor a "
            "table of extract's; make one with: candsift score INPUT -o ranked.csv"
        )
    catalog = chosen_catalog(catalogs)
    if new_only and catalog is None:
        raise BadParameter("it needs a catalogue; give --catalog", param_hint="--new-only")
    ranked = rank(table, load_model(model), catalog=catalog, jobs=worker_count(jobs))
    return Listed(ranked, first, unreadable)
