"""From what the user named to a feature table, in memory or on disk."""

import logging
import multiprocessing
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from candsift.cores import worker_count
from candsift.errors import CandsiftError, UnreadableError
from candsift.features.registry import FEATURE_VERSION, MEASURED_COLUMNS
from candsift.pipeline.batches import NO_STAMP, Item, Member, Rows, stamp_of
from candsift.pipeline.scheduling import measured
from candsift.pipeline.shards import Shard
from candsift.pipeline.store import Store, parts_folder, storing
from candsift.pipeline.workers import ThisProcess, Workers, start_workers
from candsift.progress import progress
from candsift.readers import names, tars
from candsift.readers.formats import ENDINGS
from candsift.readers.inputs import Found, Inputs, find_inputs, listed
from candsift.tables import read_table
from candsift.tables.columns import SCHEMA, label_columns, stacked, with_every_column

log = logging.getLogger(__name__)

# Python callers get no worker processes for fewer files than this.
_FILES_WORTH_WORKERS = 1000


@dataclass(frozen=True)
class Summary:
    extracted: int
    unchanged: int
    changed: int
    """Of those extracted, the files that had been stored and were done again."""
    unreadable: int
    resumed: bool


def extract(
    inputs: Inputs,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    workers: Workers | None = None,
) -> pl.DataFrame:
    """The feature table of files, folders, tars, `@list.txt` or tables.

    A file that cannot be read is logged, and has a row whose `error` gives the cause.
    `workers`, which are closed afterwards, take the place of `jobs` and `scheduler`.
    """
    found = _find(inputs)
    frames = list(_tables(found, only_ours=False))
    with closing(workers or _workers_for(found, jobs, scheduler)) as running:
        if found.files or found.tars or found.unreadable:
            frames.extend(_frames(found, running, None, None))
    if not frames:
        raise CandsiftError(f"no candidate files in {', '.join(found.tars)}")
    table = stacked(frames)
    may_repeat = len(found.tables) + bool(found.files) + len(found.tars) > 1
    # Repeats with labels are left for `attach_labels`, which refuses those that disagree.
    if may_repeat and "path" in table.columns and not label_columns(table.columns):
        is_last = table["path"].is_last_distinct() | table["path"].is_null()
        table = table if is_last.all() else table.filter(is_last)
    return table


def extract_to_file(
    inputs: Inputs,
    output: str | Path,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    shard: Shard | str | None = None,
    workers: Workers | None = None,
) -> Summary:
    """Write the table in bounded memory, adding to an existing .h5, and resuming a killed run."""
    extracted = unreadable = 0
    given = listed(inputs)
    shard = Shard.parse(shard) if isinstance(shard, str) else shard
    with closing(workers or start_workers(given, jobs, scheduler)) as workers:
        found = _find(given)
        with storing(Path(output)) as store:
            for frames in (_tables(found, only_ours=True), _frames(found, workers, store, shard)):
                for frame in frames:
                    store.add(frame)
                    failed = int((frame["error"] != "").sum())
                    extracted, unreadable = extracted + len(frame) - failed, unreadable + failed
            if not (extracted or unreadable or store.unchanged or shard):
                raise CandsiftError(f"no candidate files in {', '.join(found.tars)}")
            if unreadable and not (extracted or store.unchanged) and store.replaces_a_table:
                store.discard()
                raise CandsiftError(f"nothing could be read, so {output} was left as it was")
            workers.close()
            found.files.clear()
    return Summary(extracted, store.unchanged, store.changed, unreadable, store.resumed)


def _find(inputs: Inputs) -> Found:
    found = find_inputs(inputs)
    if found.tars_passed_over:
        log.warning(
            "Passed over %d tars inside folders; name them to have them read.",
            found.tars_passed_over,
        )
    if not (found.files or found.tars or found.tables or found.unreadable):
        raise CandsiftError(f"no candidate files (.{', .'.join(ENDINGS)}) in the input")
    return found


def _workers_for(found: Found, jobs: int | None, scheduler: str | None) -> Workers:
    is_large = len(found.files) >= _FILES_WORTH_WORKERS or bool(found.tars)
    # A worker of the caller's own pool may start none.
    may_fork = not multiprocessing.current_process().daemon
    if scheduler or (is_large and may_fork and worker_count(jobs) > 1):
        return start_workers(found.files + found.tars, jobs, scheduler)
    return ThisProcess()


def _tables(found: Found, *, only_ours: bool) -> Iterator[pl.DataFrame]:
    """Among candidate files, text that is no table of ours is one more unreadable file."""
    is_mixed = bool(found.files or found.tars)
    for path in found.tables:
        try:
            table = read_table(path)
            if (only_ours or is_mixed) and not {"path", "M1"} <= set(table.columns):
                raise CandsiftError(f"{path}: is not a candidate file, nor a table of extract's")
        except CandsiftError as error:
            if not (is_mixed or only_ours):
                raise
            cause = str(error).removeprefix(path).lstrip(":, ")
            found.unreadable.append(UnreadableError(cause, path))
            continue
        if parts_folder(Path(path)).exists():
            log.warning("%s: an extraction into it has not finished, so rows may be missing.", path)
        if only_ours:
            table = with_every_column(table)
        _report_unreadable(table)
        yield table


def _frames(
    found: Found, workers: Workers, store: Store | None, shard: Shard | None
) -> Iterator[pl.DataFrame]:
    total = None if found.tars or shard else len(found.files)
    with progress("Extracting", total) as advance:
        skipped = 0
        for rows in measured(_items(found, store, shard), workers):
            frame = _frame(rows)
            if any(rows.errors):
                _report_unreadable(frame)
            now_skipped = store.unchanged if store else 0
            advance(len(frame) + now_skipped - skipped)
            skipped = now_skipped
            yield frame


def _items(found: Found, store: Store | None, shard: Shard | None) -> Iterator[Item]:
    for error in found.unreadable:
        yield Member(error.path, NO_STAMP, error)
    for path in filter(shard.holds, found.files) if shard else found.files:
        if not (store and store.might_hold(path) and store.holds(path, stamp_of(path))):
            yield path
    for tar in found.tars:
        yield from _members(tar, store, shard)


def _members(tar: str, store: Store | None, shard: Shard | None) -> Iterator[Member]:
    stamp = stamp_of(tar)

    def wanted(path: str) -> bool:
        return (
            (names.has_candidate_ending(path) or names.may_be_candidate(path))
            and (not shard or shard.holds(path))
            and not (store and store.holds(path, stamp))
        )

    for path, content in tars.members(tar, wanted):
        yield Member(path, stamp, content)


def _frame(rows: Rows) -> pl.DataFrame:
    return pl.DataFrame(
        {
            "path": rows.paths,
            "format": rows.formats,
            **dict(zip(MEASURED_COLUMNS, rows.numbers.T.copy(), strict=True)),
            "feature_version": [FEATURE_VERSION] * len(rows.paths),
            "file_bytes": rows.stamps[:, 0],
            "file_modified_us": rows.stamps[:, 1],
            "missing_columns": [""] * len(rows.paths),
            "error": rows.errors,
        },
        SCHEMA,
    )


def _report_unreadable(table: pl.DataFrame) -> None:
    if table.schema.get("error") == pl.String and "path" in table.columns:
        for path, cause in table.select("path", "error").filter(pl.col("error") != "").iter_rows():
            log.warning("%s: %s", path, cause)
