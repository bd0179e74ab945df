"""From what the user named to a feature table on disk."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from candsift import outputs
from candsift.errors import CandsiftError
from candsift.extraction import shards
from candsift.extraction.batches import Item, Member
from candsift.extraction.input_rows import (
    list_items,
    make_no_input_error,
    measure_frames,
    read_input_tables,
    report_gaps,
    report_passed_over,
)
from candsift.extraction.shards import Shard
from candsift.extraction.store import Store, open_store
from candsift.extraction.stored_tables import StoredTable
from candsift.extraction.workers import Workers, start_workers
from candsift.readers.files import read_contents
from candsift.readers.inputs import Inputs, Inventory, find_inputs, list_inputs
from candsift.readers.names import has_candidate_extension, resolve_folder
from candsift.readers.stamps import read_stamp
from candsift.tables.columns import FORMER_PATH, add_missing_columns, get_ids, get_texts
from candsift.tables.files import choose_writer


@dataclass(frozen=True)
class Summary:
    extracted: int
    unchanged: int
    changed: int
    """Of those extracted, the files that had been stored and were done again."""
    unreadable: int
    resumed: bool
    missing_shards: int = 0


class _Copied(NamedTuple):
    shards: list[str]
    """Of each table that was an input."""
    stale: list[str]
    """The files to measure again."""
    readable: int
    unreadable: int
    """These two count the other rows."""


def extract_to_file(
    inputs: Inputs,
    output: str | Path,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    shard: Shard | str | None = None,
    force: bool = False,
    allow_empty: bool = False,
    workers: Workers | None = None,
) -> Summary:
    """Write the table in bounded memory, adding to an existing .h5, and resuming a killed run.

    Only `force` lets it replace a file that is not a feature table.
    """
    given, output = list_inputs(inputs), Path(output)
    shard = Shard.parse(shard) if isinstance(shard, str) else shard
    with closing(workers or start_workers(given, jobs, scheduler)) as workers:
        choose_writer(output)
        afresh = outputs.check_replaceable(output, outputs.FEATURE_TABLE, force=force)
        inventory = find_inputs(given)
        with open_store(output, afresh=afresh) as store:
            records, stale, extracted, unreadable = _copy_tables(inventory, store, output)
            items = chain(_again(stale), list_items(inventory, store, shard))
            for frame in measure_frames(
                items, inventory, workers, store, is_counted=not (shard or stale)
            ):
                failed = int((frame["error"] != "").sum())
                store.add(frame.filter(_is_worth_a_row(frame)) if failed else frame)
                extracted, unreadable = extracted + len(frame) - failed, unreadable + failed
            report_passed_over(inventory)
            has_rows = bool(extracted or store.unchanged)
            if not (has_rows or unreadable or shard or records or allow_empty):
                raise make_no_input_error(inventory)
            if unreadable and not has_rows and store.replaces_a_table:
                store.discard()
                raise CandsiftError(f"nothing could be read, so {output} was left as it was")
            workers.close()
            gaps = report_gaps(records)
            if shard:
                records.append(shard.record([*inventory.files, *inventory.containers]))
            inventory.files.clear()
            # A run over the whole input leaves no shard missing.
            kept = shards.merge_records([store.shards, *records]) if records else ""
            store.finish(_sought_by(inventory, shard), kept)
    return Summary(extracted, store.unchanged, store.changed, unreadable, store.resumed, gaps)


def _copy_tables(inventory: Inventory, store: Store, output: Path) -> _Copied:
    records, stale, failures, tables = (
        [],
        [],
        [],
        list(read_input_tables(inventory, only_ours=True)),
    )
    if len(tables) > 1:
        _refuse_reused_names(tables)
    for table in tables:
        rows = add_missing_columns(table.rows.drop(FORMER_PATH, strict=False))
        store.add(rows)
        has_failed = (get_texts(rows, "error") != "").to_numpy()
        lacks = (
            (get_texts(rows, "missing_columns") != "") | (get_texts(rows, "id") == "")
        ).to_numpy()
        # A copy of a table keeps the candidates that it had, whatever is now under their names.
        is_refreshed = output.exists() and output.samefile(table.path)
        is_stale = np.where(table.has_changed, is_refreshed, lacks & ~table.is_gone & ~has_failed)
        stale += rows["path"].filter(is_stale).to_list()
        failures.append(has_failed[~is_stale])
        records.append(table.shards)
    unreadable = int(sum(each.sum() for each in failures))
    return _Copied(records, stale, sum(map(len, failures)) - unreadable, unreadable)


def _refuse_reused_names(tables: list[StoredTable]) -> None:
    places = pl.concat(
        each.rows.select("path", get_ids(each.rows), table=pl.lit(each.path)) for each in tables
    )
    places = places.filter(pl.col("id") != "").unique(["path", "id"])
    reused = places.filter(pl.col("path").is_duplicated())
    if not reused.is_empty():
        raise CandsiftError(
            f"{reused['table'][0]}: has another candidate at {reused['path'][0]} than another of "
            "the tables. A table holds one for each path, so give them all to score instead"
        )


def _again(paths: list[str]) -> Iterator[Item]:
    """A container is gone through once for all its members."""
    packed = [path for path in paths if not os.path.isfile(path)]
    yield from sorted(set(paths) - set(packed))
    yield from (Member(path, read_stamp(path), content) for path, content in read_contents(packed))


def _is_worth_a_row(frame: pl.DataFrame) -> list[bool]:
    """A mistyped name is reported, but is nothing to remember."""
    return [
        size >= 0 or os.path.lexists(path)
        for path, size in frame.select("path", "file_bytes").iter_rows()
    ]


def _sought_by(inventory: Inventory, shard: Shard | None) -> Callable[[str], bool]:
    roots = tuple(resolve_folder(path + "/.")[:-1] for path in inventory.folders)
    roots += tuple(resolve_folder(path) + "/" for path in inventory.containers)

    def was_sought(path: str) -> bool:
        is_shared_out = has_candidate_extension(path) and shard and not shard.includes(path)
        return (path + "/").startswith(roots) and not is_shared_out

    return was_sought
