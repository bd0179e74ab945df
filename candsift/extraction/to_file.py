"""Write a feature table on disk from the files, folders and tables that the user named."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl

from candsift import outputs
from candsift.errors import CandsiftError
from candsift.extraction import shards
from candsift.extraction.batches import Item, Member
from candsift.extraction.input_rows import (
    list_items,
    make_no_input_error,
    measure_items,
    read_input_tables,
    report_missing_shards,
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
from candsift.tables.column_names import find_label_columns
from candsift.tables.columns import FORMER_PATH
from candsift.tables.files import choose_writer
from candsift.tables.incomplete_rows import add_missing_columns
from candsift.tables.values import get_ids, get_texts


@dataclass(frozen=True)
class Summary:
    """Counts of what `extract_to_file` did."""

    extracted: int
    """The candidates that were measured, or copied from a table."""
    unchanged: int
    """The files that were skipped, because the table already had them."""
    changed: int
    """Of those extracted, the files that had been stored and were measured again."""
    unreadable: int
    resumed: bool
    """Whether the run carried on from one that had been killed."""
    missing_shards: int = 0


@dataclass
class _Run:
    """What a run has found so far."""

    n_extracted: int = 0
    n_unreadable: int = 0
    shard_records: list[str] = field(default_factory=list)
    """One for each table that was an input, even if it is empty."""
    stale_paths: list[str] = field(default_factory=list)
    """The files of those tables that are to be measured again."""

    def count_rows(self, has_error: np.ndarray | pl.Series) -> None:
        """Add rows to the counts, given whether each is that of an unreadable file."""
        n_errors = int(has_error.sum())
        self.n_unreadable += n_errors
        self.n_extracted += len(has_error) - n_errors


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
    """Write the feature table of the inputs, without holding it all in memory.

    An existing .h5 is added to, and a run that was killed is resumed. A file that is not a feature
    table is replaced only with `force`.
    """
    given, output = list_inputs(inputs), Path(output)
    if isinstance(shard, str):
        shard = Shard.parse(shard)
    with closing(workers or start_workers(given, jobs, scheduler)) as workers:
        choose_writer(output)  # A wrong file extension is refused before any work is done.
        afresh = outputs.check_replaceable(output, outputs.FEATURE_TABLE, force=force)
        inventory = find_inputs(given)
        with open_store(output, afresh=afresh) as store:
            run = _Run()
            _copy_input_tables(inventory, store, output, run)
            _measure_files(inventory, store, workers, shard, run)
            report_passed_over(inventory)

            has_candidates = run.n_extracted > 0 or store.n_unchanged > 0
            may_be_empty = allow_empty or shard is not None or bool(run.shard_records)
            if not has_candidates and not run.n_unreadable and not may_be_empty:
                raise make_no_input_error(inventory)
            if not has_candidates and run.n_unreadable and store.replaces_a_table:
                store.discard()
                raise CandsiftError(f"nothing could be read, so {output} was left as it was")

            n_shard_warnings = report_missing_shards(run.shard_records)
            shard_record = _make_shard_record(inventory, store, shard, run)
            # Writing the table takes memory, so whatever is no longer needed is given back first.
            workers.close()
            inventory.files.clear()
            store.finish(_make_search_test(inventory, shard), shard_record)
    return Summary(
        extracted=run.n_extracted,
        unchanged=store.n_unchanged,
        changed=store.n_changed,
        unreadable=run.n_unreadable,
        resumed=store.is_resumed,
        missing_shards=n_shard_warnings,
    )


def _copy_input_tables(inventory: Inventory, store: Store, output: Path, run: _Run) -> None:
    """Add the rows of the tables among the inputs, and note which must be measured again."""
    tables = list(read_input_tables(inventory, only_ours=True))
    if len(tables) > 1:
        _refuse_reused_paths(tables)
    meets_other_rows = len(tables) > 1 or inventory.has_candidates or store.adds_to_a_table
    for table in tables:
        rows = add_missing_columns(table.rows.drop(FORMER_PATH, strict=False))
        store.add(rows)
        # As in memory, a row with a label is not dropped for another that may lack the label.
        if meets_other_rows and not find_label_columns(rows.columns):
            store.note_departed(get_texts(rows, "path").filter(table.is_gone | table.has_changed))

        has_error = (get_texts(rows, "error") != "").to_numpy()
        is_incomplete = (get_texts(rows, "missing_columns") != "") | (get_texts(rows, "id") == "")
        can_be_completed = is_incomplete.to_numpy() & ~table.is_gone & ~has_error
        # A file that has changed is measured again only if the table is its own output. A copy of
        # a table keeps the candidates that it had, whatever is now under their names.
        is_own_output = output.exists() and output.samefile(table.path)
        is_stale = np.where(table.has_changed, is_own_output, can_be_completed)
        run.stale_paths += rows["path"].filter(is_stale).to_list()
        run.count_rows(has_error[~is_stale])
        run.shard_records.append(table.shards)


def _refuse_reused_paths(tables: list[StoredTable]) -> None:
    """Raise an error if joining the tables would lose a candidate to another of the same path."""
    rows = pl.concat(
        each.rows.select("path", get_ids(each.rows), table=pl.lit(each.path)) for each in tables
    )
    rows = rows.filter(pl.col("id") != "").unique(["path", "id"])
    reused = rows.filter(pl.col("path").is_duplicated())
    if not reused.is_empty():
        raise CandsiftError(
            f"{reused['table'][0]}: has a candidate at {reused['path'][0]}, where one of the other "
            "tables has another candidate. A table holds only one for each path, so do not join "
            "these tables; give them all to candsift score"
        )


def _measure_files(
    inventory: Inventory, store: Store, workers: Workers, shard: Shard | None, run: _Run
) -> None:
    """Measure the input tables' stale files, and every other input that the store lacks."""
    items = chain(_list_stale_items(run.stale_paths), list_items(inventory, store, shard))
    knows_total = shard is None and not run.stale_paths
    for rows in measure_items(items, inventory, workers, store, knows_total=knows_total):
        has_error = rows["error"] != ""
        run.count_rows(has_error)
        store.add(_drop_mistyped_names(rows) if has_error.any() else rows)


def _list_stale_items(paths: list[str]) -> Iterator[Item]:
    """Yield the plain files, and then the members of containers, reading each container once."""
    members = [path for path in paths if not os.path.isfile(path)]
    yield from sorted(set(paths) - set(members))
    for path, content in read_contents(members):
        yield Member(path, read_stamp(path), content)


def _drop_mistyped_names(rows: pl.DataFrame) -> pl.DataFrame:
    """Drop the rows of paths that name nothing. They have been reported, and that is enough."""
    names_something = [
        size >= 0 or os.path.lexists(path)
        for path, size in rows.select("path", "file_bytes").iter_rows()
    ]
    return rows.filter(names_something)


def _make_shard_record(inventory: Inventory, store: Store, shard: Shard | None, run: _Run) -> str:
    """Return the record of the shards that the new table holds."""
    records = list(run.shard_records)
    if shard:
        records.append(shard.make_record([*inventory.files, *inventory.containers]))
    if not records:
        return ""  # A run over the whole input leaves no shard missing.
    return shards.merge_records([store.shards, *records])


def _make_search_test(inventory: Inventory, shard: Shard | None) -> Callable[[str], bool]:
    """Return a function that says whether a path is in the part of the inputs that was searched."""
    # `resolve_folder` leaves a path's last part alone, so "." makes it resolve the folder itself.
    folders = [resolve_folder(path + "/.").removesuffix(".") for path in inventory.folders]
    containers = [resolve_folder(path) + "/" for path in inventory.containers]
    prefixes = (*folders, *containers)

    def was_searched(path: str) -> bool:
        is_of_other_shard = shard and has_candidate_extension(path) and not shard.includes(path)
        return (path + "/").startswith(prefixes) and not is_of_other_shard

    return was_searched
