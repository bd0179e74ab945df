"""Make a feature table in memory from the files, folders and tables that the user named."""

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
    measure_items,
    read_input_tables,
    report_missing_shards,
    report_passed_over,
)
from candsift.extraction.stored_tables import StoredTable
from candsift.extraction.workers import ThisProcess, Workers, start_workers
from candsift.readers.inputs import Inputs, Inventory, find_inputs
from candsift.tables.column_names import find_label_columns
from candsift.tables.columns import FORMER_PATH, SCHEMA
from candsift.tables.incomplete_rows import stack_tables

log = logging.getLogger(__name__)

# Python callers get no worker processes for fewer files than this.
_FILES_WORTH_WORKERS = 1000


class Gathered(NamedTuple):
    """A feature table, with a count of the reasons to think it incomplete or out of date."""

    table: pl.DataFrame
    doubts: int
    """The number of warnings of missing shards, plus that of rows whose files have changed."""


class Sample(NamedTuple):
    """A limit on how many of a survey's files are read, for work that does not need them all."""

    most_files: int
    seed: int
    always: frozenset[str] = frozenset()
    """The names of files to read in any case."""

    def draw(self, files: list[str]) -> list[str]:
        """Return `most_files` of the files at random, and those in `always`, in the given order."""
        is_drawn = np.random.default_rng(self.seed).permutation(len(files)) < self.most_files
        return [
            path
            for path, drawn in zip(files, is_drawn, strict=True)
            if drawn or os.path.basename(path) in self.always
        ]


class _Joined(NamedTuple):
    table: pl.DataFrame
    has_changed: np.ndarray
    """For each row, whether its file has changed since the row was measured."""


def extract(
    inputs: Inputs,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    workers: Workers | None = None,
) -> pl.DataFrame:
    """Return the feature table of files, folders, tars, `@list.txt` or tables.

    A file that cannot be read is logged, and has a row whose `error` gives the cause.
    If `workers` are given, they are used in place of `jobs` and `scheduler`, and then closed.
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
    """Return the table that `extract` does, with the count that decides a command's exit status.

    Inputs that hold no candidates are an error, unless `allow_empty` is set.
    """
    inventory = inputs if isinstance(inputs, Inventory) else find_inputs(inputs)
    if sample and len(inventory.files) > sample.most_files:
        log.info(
            "Reading a random %s of %s files.",
            f"{sample.most_files:,}",
            f"{len(inventory.files):,}",
        )
        inventory.files = sample.draw(inventory.files)

    measured: list[pl.DataFrame] = []
    with closing(workers or _choose_workers(inventory, jobs, scheduler)) as running:
        stored = list(read_input_tables(inventory, only_ours=False))
        if inventory.has_candidates:
            measured = list(measure_items(list_items(inventory), inventory, running))
    report_passed_over(inventory)
    if not stored and not measured:
        if not allow_empty:
            raise make_no_input_error(inventory)
        measured = [pl.DataFrame(schema=SCHEMA)]

    joined = _join_rows(stored, measured)
    n_changed = int(joined.has_changed.sum())
    if n_changed:
        log.warning(
            "%s files have changed since they were extracted, such as %s. Their old rows are used. "
            "To refresh them, run candsift extract on those files or on the table.",
            f"{n_changed:,}",
            joined.table["path"][int(joined.has_changed.argmax())],
        )
    n_shard_warnings = report_missing_shards(table.shards for table in stored)
    return Gathered(joined.table, doubts=n_changed + n_shard_warnings)


def _join_rows(stored: list[StoredTable], measured: list[pl.DataFrame]) -> _Joined:
    """Put the new rows under those of the stored tables, and keep those that `merging` chooses."""
    table = stack_tables([*(each.rows for each in stored), *measured])
    row_counts = [len(each.rows) for each in stored]
    n_measured = sum(len(rows) for rows in measured)
    # A file that has just been measured is neither gone nor changed.
    all_false = np.zeros(n_measured, bool)
    is_gone = np.concatenate([*(each.is_gone for each in stored), all_false])
    has_changed = np.concatenate([*(each.has_changed for each in stored), all_false])

    has_several_origins = len(stored) > 1 or bool(stored and measured)
    has_moved_files = FORMER_PATH in table.columns
    may_have_repeats = "path" in table.columns and (has_several_origins or has_moved_files)
    # Repeats with labels are left for `attach_labels`, which refuses those that disagree.
    if not may_have_repeats or find_label_columns(table.columns):
        return _Joined(table, has_changed)

    keys = merging.add_contents(merging.extract_keys(table)).with_columns(
        origin=np.repeat(np.arange(len(stored) + 1), [*row_counts, n_measured]),
        is_gone=is_gone,
        has_changed=has_changed,
    )
    kept = merging.choose_rows_to_keep(
        keys, lambda some: some["is_gone"] | some["has_changed"], one_row_per_path=False
    )
    if len(kept) < len(table):
        table = table[kept["row"]]
    # Where a name was used again and both candidates are here, nothing is out of date.
    is_out_of_date = kept.select(pl.col("has_changed").all().over("path")).to_series()
    return _Joined(table, is_out_of_date.to_numpy())


def _choose_workers(inventory: Inventory, jobs: int | None, scheduler: str | None) -> Workers:
    """Start worker processes if there is enough work to repay starting them."""
    is_large = len(inventory.files) >= _FILES_WORTH_WORKERS or bool(inventory.containers)
    # A process that is itself a worker of the caller's own pool is not allowed children.
    may_fork = not multiprocessing.current_process().daemon
    if scheduler or (is_large and may_fork and count_workers(jobs) > 1):
        return start_workers(inventory.files + inventory.containers, jobs, scheduler)
    return ThisProcess()
