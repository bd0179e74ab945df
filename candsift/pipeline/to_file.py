"""From what the user named to a feature table on disk."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import polars as pl

from candsift.errors import CandsiftError
from candsift.pipeline import shards
from candsift.pipeline.batches import Item, Member
from candsift.pipeline.rows import (
    items_of,
    measured_frames,
    nothing_in,
    report_gaps,
    report_passed_over,
    tables_of,
)
from candsift.pipeline.shards import Shard
from candsift.pipeline.store import Store, storing
from candsift.pipeline.workers import Workers, start_workers
from candsift.readers.files import contents
from candsift.readers.inputs import Found, Inputs, find_inputs, listed
from candsift.readers.names import has_candidate_ending, identity
from candsift.readers.stamps import NO_STAMP, stamp_of
from candsift.reports import own_files
from candsift.tables.columns import (
    FORMER_PATH,
    texts_in,
    with_every_column,
)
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
    extracted = unreadable = 0
    given, output = listed(inputs), Path(output)
    shard = Shard.parse(shard) if isinstance(shard, str) else shard
    with closing(workers or start_workers(given, jobs, scheduler)) as workers:
        writer_for(output)
        afresh = own_files.check_replaceable(output, own_files.FEATURE_TABLE, force=force)
        found = find_inputs(given)
        with storing(output, afresh=afresh) as store:
            records, stale = _copy_tables(found, store)
            items = chain(_again(stale), items_of(found, store, shard))
            for frame in measured_frames(
                items, found, workers, store, is_counted=not (shard or stale)
            ):
                failed = int((frame["error"] != "").sum())
                store.add(frame.filter(_is_worth_a_row(frame)) if failed else frame)
                extracted, unreadable = extracted + len(frame) - failed, unreadable + failed
            report_passed_over(found)
            has_rows = bool(extracted or store.unchanged or records)
            if not (has_rows or unreadable or shard or allow_empty):
                raise nothing_in(found)
            if unreadable and not has_rows and store.replaces_a_table:
                store.discard()
                raise CandsiftError(f"nothing could be read, so {output} was left as it was")
            workers.close()
            gaps = report_gaps(records)
            if shard:
                records.append(shard.record([*found.files, *found.containers]))
            found.files.clear()
            # A run over the whole input leaves no shard missing.
            kept = shards.joined([store.shards, *records]) if records else ""
            store.finish(_sought_by(found, shard), kept)
    return Summary(extracted, store.unchanged, store.changed, unreadable, store.resumed, gaps)


def _copy_tables(found: Found, store: Store) -> tuple[list[str], list[str]]:
    """Returns each table's shards, and the files of its rows that are stale."""
    records, stale = [], []
    for table in tables_of(found, only_ours=True):
        rows = with_every_column(table.rows.drop(FORMER_PATH, strict=False))
        store.add(rows)
        lacks = (texts_in(rows, "missing_columns") != "") | (texts_in(rows, "id") == "")
        stale += (
            rows["path"].filter((lacks.to_numpy() | table.has_changed) & ~table.is_gone).to_list()
        )
        records.append(table.shards)
    return records, [path for path in dict.fromkeys(stale) if stamp_of(path) != NO_STAMP]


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


def _sought_by(found: Found, shard: Shard | None) -> Callable[[str], bool]:
    roots = tuple(identity(path + "/.")[:-1] for path in found.folders)
    roots += tuple(identity(path) + "/" for path in found.containers)

    def was_sought(path: str) -> bool:
        is_shared_out = has_candidate_ending(path) and shard and not shard.includes(path)
        return (path + "/").startswith(roots) and not is_shared_out

    return was_sought
