"""From what the user named to a feature table in memory."""

import logging
import multiprocessing
import os
from contextlib import closing
from typing import NamedTuple

import numpy as np
import polars as pl

from candsift.cores import count_workers
from candsift.extraction import merging
from candsift.extraction.input_rows import (
    list_items,
    make_no_input_error,
    measure_frames,
    read_input_tables,
    report_gaps,
    report_passed_over,
)
from candsift.extraction.stored_tables import StoredTable
from candsift.extraction.workers import ThisProcess, Workers, start_workers
from candsift.readers.inputs import Inputs, Inventory, find_inputs
from candsift.tables.columns import FORMER_PATH, SCHEMA, find_label_columns, stack_tables

log = logging.getLogger(__name__)

# Python callers get no worker processes for fewer files than this.
_FILES_WORTH_WORKERS = 1000


class Gathered(NamedTuple):
    table: pl.DataFrame
    doubts: int
    """Missing shards, and rows whose files have changed. Each has been logged."""


class Sample(NamedTuple):
    """For work that needs no more than so many of a survey's files."""

    most_files: int
    seed: int
    always: frozenset[str] = frozenset()
    """The names of files to read in any case."""

    def of(self, files: list[str]) -> list[str]:
        is_drawn = np.random.default_rng(self.seed).permutation(len(files)) < self.most_files
        return [
            path
            for path, drawn in zip(files, is_drawn, strict=True)
            if drawn or os.path.basename(path) in self.always
        ]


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
    return gather(inputs, jobs=jobs, scheduler=scheduler, workers=workers).table


def gather(
    inputs: Inputs | Inventory,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    workers: Workers | None = None,
    allow_empty: bool = False,
    sample: Sample | None = None,
) -> Gathered:
    inventory = inputs if isinstance(inputs, Inventory) else find_inputs(inputs)
    if sample and len(inventory.files) > sample.most_files:
        log.info(
            "Reading a random %s of %s files.",
            f"{sample.most_files:,}",
            f"{len(inventory.files):,}",
        )
        inventory.files = sample.of(inventory.files)
    with closing(workers or _workers_for(inventory, jobs, scheduler)) as running:
        stored = list(read_input_tables(inventory, only_ours=False))
        fresh = (
            list(measure_frames(list_items(inventory, None, None), inventory, running, None))
            if inventory.has_candidates
            else []
        )
    report_passed_over(inventory)
    if not (stored or fresh or allow_empty):
        raise make_no_input_error(inventory)
    table, has_changed = _joined(stored, fresh or [pl.DataFrame(schema=SCHEMA)] * (not stored))
    if has_changed.any():
        log.warning(
            "%s files have changed since they were extracted, such as %s. Their rows are as they "
            "were; to refresh them, run candsift extract on those files or on the table.",
            f"{has_changed.sum():,}",
            table["path"][int(has_changed.argmax())],
        )
    return Gathered(table, int(has_changed.sum()) + report_gaps(each.shards for each in stored))


def _joined(
    stored: list[StoredTable], fresh: list[pl.DataFrame]
) -> tuple[pl.DataFrame, np.ndarray]:
    """One row for each content at each place, and which rows are behind their files."""
    table = stack_tables([*(each.rows for each in stored), *fresh])
    padding = np.zeros(sum(map(len, fresh)), bool)
    is_gone = np.concatenate([*(each.is_gone for each in stored), padding])
    has_changed = np.concatenate([*(each.has_changed for each in stored), padding])
    # Repeats with labels are left for `attach_labels`, which refuses those that disagree.
    may_repeat = len(stored) + bool(fresh) > 1 or FORMER_PATH in table.columns
    if may_repeat and "path" in table.columns and not find_label_columns(table.columns):
        keys = merging.add_content_key(merging.extract_keys(table)).with_row_index("number")
        # A row that a user has edited is no longer that of its file.
        content = pl.col("content") + pl.col("likeness").cast(pl.String)
        keys = keys.with_columns(content, is_gone=is_gone, has_changed=has_changed)
        is_named = pl.col("place") != ""
        is_mended = pl.col("has_failed") & ~pl.col("place").is_last_distinct()
        keys = keys.filter(
            ~is_named | (pl.struct("place", "content").is_last_distinct() & ~is_mended)
        )
        keys = merging.drop_moved_rows(keys, pl.col("is_gone") | pl.col("has_changed"))
        # Where a name was used again and both candidates are here, nothing is out of date.
        has_changed = keys.select(pl.col("has_changed").all().over("place")).to_series().to_numpy()
        table = table if len(keys) == len(table) else table[keys["number"]]
    return table, has_changed


def _workers_for(inventory: Inventory, jobs: int | None, scheduler: str | None) -> Workers:
    is_large = len(inventory.files) >= _FILES_WORTH_WORKERS or bool(inventory.containers)
    # A worker of the caller's own pool may start none.
    may_fork = not multiprocessing.current_process().daemon
    if scheduler or (is_large and may_fork and count_workers(jobs) > 1):
        return start_workers(inventory.files + inventory.containers, jobs, scheduler)
    return ThisProcess()
