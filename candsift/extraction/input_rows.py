"""Get rows from the inputs, by reading tables and measuring files, and report what gave none.

`in_memory.py` and `to_file.py` both use these steps.
"""

import logging
from collections.abc import Iterable, Iterator
from pathlib import Path

import polars as pl

from candsift.errors import CandsiftError, UnreadableError
from candsift.extraction import shards
from candsift.extraction.batches import Item, Member, Rows, make_printable
from candsift.extraction.scheduling import measure_in_order
from candsift.extraction.shards import Shard
from candsift.extraction.store import Store, get_parts_folder
from candsift.extraction.stored_tables import StoredTable, open_stored_table
from candsift.extraction.workers import Workers
from candsift.features.registry import FEATURE_VERSION, MEASURED_COLUMNS
from candsift.progress import show_progress
from candsift.readers import containers
from candsift.readers.formats import TITLES
from candsift.readers.inputs import Inventory
from candsift.readers.stamps import NO_STAMP, Stamp, read_stamp
from candsift.tables.columns import SCHEMA

log = logging.getLogger(__name__)

# These keep a message to a line or two.
_MOST_INPUTS_NAMED = 3
_MOST_EXTENSIONS_NAMED = 12


def read_input_tables(inventory: Inventory, *, only_ours: bool) -> Iterator[StoredTable]:
    """Yield the tables among the inputs.

    With `only_ours`, or if there are candidate files too, a table must be one that `extract` wrote.
    Any other is then added to the inventory's unreadable files.
    """
    must_be_ours = only_ours or bool(inventory.files or inventory.containers)
    for path in inventory.tables:
        try:
            table = open_stored_table(path)
            if must_be_ours and not {"path", "M1"} <= set(table.rows.columns):
                raise CandsiftError(
                    f"{path}: is not a candidate file, nor a table that candsift extract wrote"
                )
        except CandsiftError as error:
            if not must_be_ours:
                raise
            cause = str(error).removeprefix(path).lstrip(":, ")
            inventory.unreadable.append(UnreadableError(cause, path))
            continue
        if not only_ours and get_parts_folder(Path(path)).exists():
            log.warning("%s: an extraction into it has not finished, so rows may be missing.", path)
        n_gone = table.is_gone.sum()
        if n_gone:
            log.info("%s: the files of %s rows are no longer there.", path, f"{n_gone:,}")
        _report_unreadable(table.rows)
        yield table


def list_items(
    inventory: Inventory, store: Store | None = None, shard: Shard | None = None
) -> Iterator[Item]:
    """Yield what is to be measured, leaving out other shards' files and those already stored."""
    for error in inventory.unreadable:
        yield Member(error.path, NO_STAMP, error)
    for path in inventory.files:
        if shard and not shard.includes(path):
            continue
        if store and store.has_old_row(path) and store.is_up_to_date(path, read_stamp(path)):
            continue
        yield path
    for container in inventory.containers:
        yield from _list_members(container, inventory, store, shard)


def _list_members(
    container: str, inventory: Inventory, store: Store | None, shard: Shard | None
) -> Iterator[Member]:
    stamp = read_stamp(container)

    def is_wanted(path: str) -> bool:
        if shard and not shard.includes(path):
            return False
        return not (store and store.is_up_to_date(path, stamp))

    for path, content in containers.read_members(container, is_wanted, inventory.passed_over):
        yield Member(path, stamp, content)


def measure_items(
    items: Iterable[Item],
    inventory: Inventory,
    workers: Workers,
    store: Store | None = None,
    *,
    knows_total: bool = True,
) -> Iterator[pl.DataFrame]:
    """Yield the items' rows a batch at a time, showing progress and logging unreadable files.

    `knows_total` says that the items are the inventory's files, less those that `store` skips.
    """
    total = len(inventory.files) if knows_total and not inventory.containers else None
    with show_progress("Extracting", total) as advance:
        n_skipped_before = 0
        for rows in measure_in_order(items, workers):
            table = _to_table(rows)
            if any(rows.errors):
                _report_unreadable(table)
            n_skipped = store.n_unchanged if store else 0
            advance(len(table) + n_skipped - n_skipped_before)
            n_skipped_before = n_skipped
            yield table


def _to_table(rows: Rows) -> pl.DataFrame:
    return pl.DataFrame(
        {
            "path": rows.paths,
            "format": rows.formats,
            **dict(zip(MEASURED_COLUMNS, rows.numbers.T.copy(), strict=True)),
            "feature_version": [FEATURE_VERSION] * len(rows.paths),
            **dict(zip(Stamp._fields, rows.stamps.T.copy(), strict=True)),
            "id": rows.ids,
            "real_path": rows.real_paths,
            "missing_columns": [""] * len(rows.paths),
            "error": rows.errors,
        },
        SCHEMA,
    )


def make_no_input_error(inventory: Inventory) -> CandsiftError:
    """Return the error for inputs that hold no candidates at all."""
    searched = [*inventory.folders, *inventory.containers]
    where = ", ".join(searched[:_MOST_INPUTS_NAMED]) or "the input"
    return CandsiftError(f"there are no candidate files ({TITLES}) in {where}")


def report_passed_over(inventory: Inventory) -> None:
    """Warn of the files in folders and containers that were not candidates, by file extension."""
    if not inventory.passed_over:
        return
    counts = [
        f"{count:,} {make_printable(extension)}"
        for extension, count in inventory.passed_over.most_common(_MOST_EXTENSIONS_NAMED)
    ]
    if len(inventory.passed_over) > _MOST_EXTENSIONS_NAMED:
        counts.append("…")
    log.warning("Passed over files that are not candidates: %s.", ", ".join(counts))


def report_missing_shards(records: Iterable[str]) -> int:
    """Warn of the shards that these tables' records lack, and return the number of warnings."""
    messages = shards.describe_missing_shards(records)
    for message in messages:
        log.warning("%s", message)
    return len(messages)


def _report_unreadable(table: pl.DataFrame) -> None:
    if table.schema.get("error") == pl.String and "path" in table.columns:
        for path, cause in table.select("path", "error").filter(pl.col("error") != "").iter_rows():
            log.warning("%s: %s", path, cause)
