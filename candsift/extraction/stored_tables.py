"""Read a table that was given as an input, and check it against the files that it names."""

import logging
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from candsift.extraction import shards
from candsift.readers.files import read_content, read_contents
from candsift.readers.moves import Moves, Sought
from candsift.readers.stamps import Stamp, read_stamp
from candsift.tables import read_table
from candsift.tables.columns import FORMER_PATH, SHARD
from candsift.tables.files import HDF5_MAGIC
from candsift.tables.incomplete_rows import rename_user_ids
from candsift.tables.values import get_numbers, get_texts, list_sought_files

log = logging.getLogger(__name__)

# A file whose stamp has changed is read, to see whether its content has. This many take a second.
_MOST_FILES_READ = 3000
# Stamps are read for this many rows at a time, as tuples take much more memory than an array.
_ROWS_AT_ONCE = 50_000

# Stamps are held as arrays of [row, field], with -1 for what is not known. These are the fields.
_SIZE = Stamp._fields.index("file_bytes")
_MODIFIED_TIME = Stamp._fields.index("file_modified_us")
_CHANGED_TIME = Stamp._fields.index("file_changed_us")
_FIELDS_KEPT_BY_A_MOVE = [_SIZE, _MODIFIED_TIME]


class StoredTable(NamedTuple):
    """A table's rows, with what has become of their files."""

    path: str
    rows: pl.DataFrame
    """A file that has moved, and has been found again, has its new path."""
    shards: str
    """The table's record of the shards that it holds; see `shards.py`."""
    is_gone: np.ndarray
    """For each row, whether its file could not be found."""
    has_changed: np.ndarray
    """For each row, whether its file now holds something else."""


def open_stored_table(path: str) -> StoredTable:
    """Read a table and, if `extract` wrote it, see which of its files have moved or changed."""
    rows = read_table(path)
    is_ours = "path" in rows.columns and "feature_version" in rows.columns
    if not is_ours:
        all_false = np.zeros(len(rows), bool)
        return StoredTable(path, rows, shards="", is_gone=all_false, has_changed=all_false)

    shard_record = _read_shard_record(path, rows)
    rows = rename_user_ids(rows)
    if _has_shard_column(rows):
        rows = rows.drop(SHARD)
    rows, current_stamps = _follow_moves(rows, Path(path))
    was_readable = (get_texts(rows, "error") == "").to_numpy()
    is_gone = was_readable & (current_stamps[:, _SIZE] < 0)
    has_changed = _find_changed_files(rows, current_stamps, is_there=was_readable & ~is_gone)
    return StoredTable(path, rows, shard_record, is_gone=is_gone, has_changed=has_changed)


def _read_shard_record(path: str, rows: pl.DataFrame) -> str:
    """Return the record from HDF5's attribute, a text table's column, or else the file's name."""
    with open(path, "rb") as stream:
        is_hdf5 = stream.read(len(HDF5_MAGIC)) == HDF5_MAGIC
    record = ""
    if is_hdf5:
        from candsift.tables.hdf5 import read_hdf5_shards

        record = read_hdf5_shards(Path(path))
    elif _has_shard_column(rows):
        record = " ".join(rows[SHARD].drop_nulls().unique())
    is_version_1 = "id" not in rows.columns
    if not record and (is_version_1 or rows.is_empty()):
        return shards.parse_record_from_name(path)
    return record


def _has_shard_column(rows: pl.DataFrame) -> bool:
    """Return whether the column `shard` holds our records, and so is not one of the user's."""
    return bool(get_texts(rows, SHARD).str.contains(r"^\d+/\d+:").any())


def _follow_moves(rows: pl.DataFrame, table: Path) -> tuple[pl.DataFrame, np.ndarray]:
    """Return the rows with the new paths of files that have moved, and each file's stamp now."""
    paths = get_texts(rows, "path")
    stored_stamps = _get_stored_stamps(rows)
    current_stamps = np.empty_like(stored_stamps)
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        some_paths = paths.slice(start, _ROWS_AT_ONCE).to_list()
        current_stamps[start : start + _ROWS_AT_ONCE] = _read_stamps(some_paths)

    is_missing = current_stamps[:, _SIZE] < 0
    has_stored_stamp = stored_stamps[:, _SIZE] >= 0
    looks_different = (current_stamps != stored_stamps)[:, _FIELDS_KEPT_BY_A_MOVE].any(axis=1)
    may_have_moved = np.flatnonzero(is_missing | (has_stored_stamp & looks_different))
    has_links = (get_texts(rows, "real_path") != "").any()

    moves = Moves(table)
    new_paths: dict[int, str] = {}
    for row, sought in zip(may_have_moved, _list_sought(rows, may_have_moved), strict=True):
        if moves.has_given_up and not has_links:
            break
        new_path = moves.new_path(sought, tuple(stored_stamps[row, _FIELDS_KEPT_BY_A_MOVE]))
        # A file that is still there under its name has not moved, unless another took the name.
        if new_path and (is_missing[row] or not sought.is_in(read_content(sought.path))):
            new_paths[int(row)] = new_path
            current_stamps[row] = stored_stamps[row] = read_stamp(new_path)
    if not new_paths:
        return rows, current_stamps

    log.info("%s: found %s files again, which have moved.", table, f"{len(new_paths):,}")
    moved_rows = list(new_paths)
    no_paths = pl.repeat("", len(rows), eager=True)
    rows = rows.with_columns(
        no_paths.scatter(moved_rows, paths.gather(moved_rows)).alias(FORMER_PATH),
        path=paths.clone().scatter(moved_rows, list(new_paths.values())),
        **{name: stored_stamps[:, field] for field, name in enumerate(Stamp._fields)},
    )
    return rows, current_stamps


def _find_changed_files(
    rows: pl.DataFrame, current_stamps: np.ndarray, is_there: np.ndarray
) -> np.ndarray:
    """Return, for each row, whether its file's content has changed."""
    stored_stamps = _get_stored_stamps(rows)
    differs = (current_stamps != stored_stamps) & (stored_stamps >= 0) & is_there[:, None]
    has_changed = differs[:, _FIELDS_KEPT_BY_A_MOVE].any(axis=1)
    modified = np.flatnonzero(has_changed)
    touched = np.flatnonzero(differs[:, _CHANGED_TIME] & ~has_changed)

    # Files of another size or modified time count as changed, if there are too many to read.
    if len(modified) <= _MOST_FILES_READ:
        has_changed[modified] = _compare_contents(rows, modified)

    # The others have probably only been copied or given new permissions. If there are too many to
    # read, a sample is read, and one change in that counts against them all.
    step = len(touched) // _MOST_FILES_READ + 1
    sample = touched[::step]
    has_changed[sample] = _compare_contents(rows, sample)
    if len(sample) < len(touched) and has_changed[sample].any():
        has_changed[touched] = True
    return has_changed


def _compare_contents(rows: pl.DataFrame, indices: np.ndarray) -> list[bool]:
    """Read the files of these rows, and return True for each that is not its row's candidate."""
    sought = list(_list_sought(rows, indices))
    by_path = {each.path: each for each in sought}
    is_same = {path: by_path[path].is_in(content) for path, content in read_contents(by_path)}
    return [not is_same[each.path] for each in sought]


def _read_stamps(paths: Sequence[str]) -> list[Stamp]:
    """Return each file's stamp. One look serves for a whole container, or a folder that is gone."""
    stamps = []
    last_folder, folder_stamp = None, None
    for path in paths:
        folder, _, _ = path.rpartition("/")
        if folder != last_folder:
            last_folder = folder
            folder_stamp = None if os.path.isdir(folder or ".") else read_stamp(path)
        stamps.append(folder_stamp or read_stamp(path))
    return stamps


def _get_stored_stamps(rows: pl.DataFrame) -> np.ndarray:
    columns = [np.nan_to_num(get_numbers(rows, name), nan=-1) for name in Stamp._fields]
    return np.column_stack(columns).astype(np.int64)


def _list_sought(rows: pl.DataFrame, indices: np.ndarray) -> Iterator[Sought]:
    names = [name for name in Sought._fields if name in rows.columns]
    return list_sought_files(rows.select(pl.col(names).gather(indices)))
