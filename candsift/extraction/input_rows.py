"""The rows that inputs give, from tables or by measuring, and what is said of the rest."""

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


def read_input_tables(inventory: Inventory, *, only_ours: bool) -> Iterator[StoredTable]:
    """Among candidate files, text that is no table of ours is one more unreadable file."""
    is_mixed = bool(inventory.files or inventory.containers)
    for path in inventory.tables:
        try:
            table = open_stored_table(path)
            if (only_ours or is_mixed) and not {"path", "M1"} <= set(table.rows.columns):
                raise CandsiftError(f"{path}: is not a candidate file, nor a table of extract's")
        except CandsiftError as error:
            if not (is_mixed or only_ours):
                raise
            cause = str(error).removeprefix(path).lstrip(":, ")
            inventory.unreadable.append(UnreadableError(cause, path))
            continue
        if not only_ours and get_parts_folder(Path(path)).exists():
            log.warning("%s: an extraction into it has not finished, so rows may be missing.", path)
        if gone := table.is_gone.sum():
            log.info("%s: the files of %s rows are no longer there.", path, f"{gone:,}")
        _report_unreadable(table.rows)
        yield table


def list_items(inventory: Inventory, store: Store | None, shard: Shard | None) -> Iterator[Item]:
    for error in inventory.unreadable:
        yield Member(error.path, NO_STAMP, error)
    for path in filter(shard.includes, inventory.files) if shard else inventory.files:
        if not (store and store.might_have(path) and store.has_current(path, read_stamp(path))):
            yield path
    for container in inventory.containers:
        stamp = read_stamp(container)

        def wanted(path: str, stamp: Stamp = stamp) -> bool:
            return (not shard or shard.includes(path)) and not (
                store and store.has_current(path, stamp)
            )

        for path, content in containers.read_members(container, wanted, inventory.passed_over):
            yield Member(path, stamp, content)


def measure_frames(
    items: Iterable[Item],
    inventory: Inventory,
    workers: Workers,
    store: Store | None,
    *,
    is_counted: bool = True,
) -> Iterator[pl.DataFrame]:
    total = len(inventory.files) if is_counted and not inventory.containers else None
    with show_progress("Extracting", total) as advance:
        skipped = 0
        for rows in measure_in_order(items, workers):
            frame = _frame(rows)
            if any(rows.errors):
                _report_unreadable(frame)
            now_skipped = store.unchanged if store else 0
            advance(len(frame) + now_skipped - skipped)
            skipped = now_skipped
            yield frame


def _frame(rows: Rows) -> pl.DataFrame:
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
    places = ", ".join([*inventory.folders, *inventory.containers][:3]) or "the input"
    return CandsiftError(f"no candidate files ({TITLES}) in {places}")


def report_passed_over(inventory: Inventory) -> None:
    if inventory.passed_over:
        counts = [
            f"{n:,} {make_printable(ending)}" for ending, n in inventory.passed_over.most_common(12)
        ]
        more = ", …" * (len(inventory.passed_over) > len(counts))
        log.warning("Passed over files that are not candidates: %s%s.", ", ".join(counts), more)


def report_gaps(records: Iterable[str]) -> int:
    for gap in (gaps := shards.describe_gaps(records)):
        log.warning("%s", gap)
    return len(gaps)


def _report_unreadable(table: pl.DataFrame) -> None:
    if table.schema.get("error") == pl.String and "path" in table.columns:
        for path, cause in table.select("path", "error").filter(pl.col("error") != "").iter_rows():
            log.warning("%s: %s", path, cause)
