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
    items_of,
    measured_frames,
    nothing_in,
    report_gaps,
    report_passed_over,
    tables_of,
)
from candsift.extraction.shards import Shard
from candsift.extraction.store import Store, storing
from candsift.extraction.stored_tables import StoredTable
from candsift.extraction.workers import Workers, start_workers
from candsift.readers.files import contents
from candsift.readers.inputs import Inputs, Inventory, find_inputs, listed
from candsift.readers.names import has_candidate_ending, identity
from candsift.readers.stamps import stamp_of
from candsift.tables.columns import FORMER_PATH, ids_in, texts_in, with_every_column
from candsift.tables.files import writer_for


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
    given, output = listed(inputs), Path(output)
    shard = Shard.parse(shard) if isinstance(shard, str) else shard
    with closing(workers or start_workers(given, jobs, scheduler)) as workers:
        writer_for(output)
        afresh = outputs.check_replaceable(output, outputs.FEATURE_TABLE, force=force)
        inventory = find_inputs(given)
        with storing(output, afresh=afresh) as store:
            records, stale, extracted, unreadable = _copy_tables(inventory, store, output)
            items = chain(_again(stale), items_of(inventory, store, shard))
            for frame in measured_frames(
                items, inventory, workers, store, is_counted=not (shard or stale)
            ):
                failed = int((frame["error"] != "").sum())
                store.add(frame.filter(_is_worth_a_row(frame)) if failed else frame)
                extracted, unreadable = extracted + len(frame) - failed, unreadable + failed
            report_passed_over(inventory)
            has_rows = bool(extracted or store.unchanged)
            if not (has_rows or unreadable or shard or records or allow_empty):
                raise nothing_in(inventory)
            if unreadable and not has_rows and store.replaces_a_table:
                store.discard()
                raise CandsiftError(f"nothing could be read, so {output} was left as it was")
            workers.close()
            gaps = report_gaps(records)
            if shard:
                records.append(shard.record([*inventory.files, *inventory.containers]))
            inventory.files.clear()
            # A run over the whole input leaves no shard missing.
            kept = shards.joined([store.shards, *records]) if records else ""
            store.finish(_sought_by(inventory, shard), kept)
    return Summary(extracted, store.unchanged, store.changed, unreadable, store.resumed, gaps)


def _copy_tables(inventory: Inventory, store: Store, output: Path) -> _Copied:
    records, stale, failures, tables = [], [], [], list(tables_of(inventory, only_ours=True))
    if len(tables) > 1:
        _refuse_reused_names(tables)
    for table in tables:
        rows = with_every_column(table.rows.drop(FORMER_PATH, strict=False))
        store.add(rows)
        has_failed = (texts_in(rows, "error") != "").to_numpy()
        lacks = (
            (texts_in(rows, "missing_columns") != "") | (texts_in(rows, "id") == "")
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
        each.rows.select("path", ids_in(each.rows), table=pl.lit(each.path)) for each in tables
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
    yield from (Member(path, stamp_of(path), content) for path, content in contents(packed))


def _is_worth_a_row(frame: pl.DataFrame) -> list[bool]:
    """A mistyped name is reported, but is nothing to remember."""
    return [
        size >= 0 or os.path.lexists(path)
        for path, size in frame.select("path", "file_bytes").iter_rows()
    ]


def _sought_by(inventory: Inventory, shard: Shard | None) -> Callable[[str], bool]:
    roots = tuple(identity(path + "/.")[:-1] for path in inventory.folders)
    roots += tuple(identity(path) + "/" for path in inventory.containers)

    def was_sought(path: str) -> bool:
        is_shared_out = has_candidate_ending(path) and shard and not shard.includes(path)
        return (path + "/").startswith(roots) and not is_shared_out

    return was_sought
