"""The rows that `plot`, `review` and `ephemeris` work from: those of lists, or else ranked now."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import polars as pl
from typer import BadParameter

from candsift.catalog.pulsars import choose_catalog
from candsift.cli import steps
from candsift.cli.extract import find_default_inputs
from candsift.cores import count_workers
from candsift.errors import CandsiftError
from candsift.extraction.workers import start_workers
from candsift.lists.files import is_ranked, parse_ranked, with_header
from candsift.lists.joining import join_lists
from candsift.outputs import is_a_list
from candsift.readers.inputs import find_inputs
from candsift.scoring.model import load_model
from candsift.sifting.ranking import rank
from candsift.tables.columns import FORMER_PATH, LIST_FILE
from candsift.tables.files import read_columns, read_table

log = logging.getLogger(__name__)


class Listed(NamedTuple):
    rows: pl.DataFrame
    """Best first."""
    file: Path
    """Moved candidates are sought near it, unless their rows name a list of their own."""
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
    inputs = inputs or find_default_inputs()
    first, unreadable = Path(inputs[0]), 0
    if all(is_a_list(Path(each)) for each in inputs):
        if meanwhile:
            meanwhile()
        files, table = [Path(each) for each in inputs], None
    else:
        files, table, unreadable = _lists_and_the_rest(inputs, jobs)
    lists = [_read_list(file, columns) for file in files]
    if table is not None and is_ranked(with_header(table)):
        # Its header is below a title, or is missing.
        files.append(first)
        lists.append(parse_ranked(table, first))
    elif table is not None:
        lists.append(_ranked_now(table, first, model, catalogs, jobs, new_only))
    if not files:
        return Listed(lists[0], first, unreadable)
    if model or catalogs:
        log.warning(
            "%s keeps its own scores and names; --model and --catalog are not used for it.",
            files[0],
        )
    # A beam with no candidates has an empty list.
    if not (lists := [each for each in lists if not each.is_empty()]):
        raise CandsiftError(f"{first}: lists no candidate files")
    return Listed(join_lists(lists), first, unreadable)


def _lists_and_the_rest(
    inputs: list[str], jobs: int | None
) -> tuple[list[Path], pl.DataFrame | None, int]:
    """The lists among the inputs, the rows of any others, and how many of those were unreadable."""
    workers = start_workers(inputs, jobs)
    inventory = find_inputs(inputs)
    files = [Path(each) for each in inventory.tables if is_a_list(Path(each))]
    inventory.tables = [each for each in inventory.tables if Path(each) not in files]
    if files and not (inventory.tables or inventory.has_candidates):
        workers.close()
        return files, None, 0
    return files, *steps.load_table(inventory, workers)


def _read_list(file: Path, columns: Sequence[str] | None) -> pl.DataFrame:
    table = read_columns(file, columns) if columns else read_table(file)
    if table.is_empty():
        return table
    return parse_ranked(table, file).with_columns(pl.lit(str(file)).alias(LIST_FILE))


def _ranked_now(
    table: pl.DataFrame,
    first: Path,
    model: str | None,
    catalogs: list[Path] | None,
    jobs: int | None,
    new_only: bool,
) -> pl.DataFrame:
    if "path" not in table.columns or not (model or "M1" in table.columns):
        raise CandsiftError(
            f"{first}: is not a ranked list, whose header has the columns path and score, nor a "
            "table of extract's; make one with: candsift score INPUT -o ranked.csv"
        )
    catalog = choose_catalog(catalogs)
    if new_only and catalog is None:
        raise BadParameter("it needs a catalogue; give --catalog", param_hint="--new-only")
    ranked = rank(table, load_model(model), catalog=catalog, jobs=count_workers(jobs))
    if FORMER_PATH not in table.columns:
        return ranked
    # Labels with no ID name the place where a file was before it moved.
    moves = table.select("path", FORMER_PATH).unique("path")
    return ranked.join(moves, "path", "left", maintain_order="left")
