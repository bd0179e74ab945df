"""A table given as an input, checked against the files that it names."""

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
from candsift.tables.columns import (
    FORMER_PATH,
    SHARD,
    get_numbers,
    get_texts,
    list_sought_files,
    rename_user_ids,
)
from candsift.tables.files import HDF5_MAGIC

log = logging.getLogger(__name__)

# A file whose times have changed is read to see whether its content has. Past this many, which take
# a second, a sample speaks for those that kept their size and modified time.
_MOST_READ = 3000
_ROWS_AT_ONCE = 50_000


class StoredTable(NamedTuple):
    path: str
    rows: pl.DataFrame
    """With each file's path as it now is."""
    shards: str
    is_gone: np.ndarray
    has_changed: np.ndarray


def open_stored_table(path: str) -> StoredTable:
    rows = read_table(path)
    if "path" not in rows.columns or "feature_version" not in rows.columns:  # Not of extract's.
        return StoredTable(path, rows, "", *np.zeros((2, len(rows)), bool))
    record = _shards_of(path, rows)
    rows = rename_user_ids(rows)
    rows, now = _with_moves_followed(rows.drop(SHARD) if _has_records(rows) else rows, Path(path))
    is_readable = (get_texts(rows, "error") == "").to_numpy()
    is_gone = is_readable & (now[:, 0] < 0)
    return StoredTable(
        path, rows, record, is_gone, _have_changed(rows, now, is_readable & ~is_gone)
    )


def _shards_of(path: str, rows: pl.DataFrame) -> str:
    with open(path, "rb") as stream:
        is_hdf5 = stream.read(len(HDF5_MAGIC)) == HDF5_MAGIC
    if is_hdf5:
        from candsift.tables.hdf5 import read_hdf5_shards

        record = read_hdf5_shards(Path(path))
    else:
        record = " ".join(rows[SHARD].drop_nulls().unique()) if _has_records(rows) else ""
    keeps_none = "id" not in rows.columns or rows.is_empty()
    return record or shards.parse_record_from_name(path) * keeps_none


def _has_records(rows: pl.DataFrame) -> bool:
    return bool(get_texts(rows, SHARD).str.contains(r"^\d+/\d+:").any())


def _with_moves_followed(rows: pl.DataFrame, table: Path) -> tuple[pl.DataFrame, np.ndarray]:
    """The rows, and [row, field] the stamp that each one's file now has."""
    paths, then, moves = get_texts(rows, "path"), _stamps_in(rows), Moves(table)
    now = np.empty((len(rows), len(Stamp._fields)), np.int64)
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        now[start : start + _ROWS_AT_ONCE] = _stamps_of(paths.slice(start, _ROWS_AT_ONCE).to_list())
    new_paths: dict[int, str] = {}
    astray = np.flatnonzero(
        (now[:, :2] != then[:, :2]).any(axis=1) & (then[:, 0] >= 0) | (now[:, 0] < 0)
    )
    has_links = (get_texts(rows, "real_path") != "").any()
    for row, sought in zip(astray, _sought(rows, astray), strict=True):
        if moves.has_given_up and not has_links:
            break
        place = moves.new_path(sought, tuple(then[row, :2]))
        # A file that is still there under its name has not moved, unless another took the name.
        if place and (now[row, 0] < 0 or not sought.is_in(read_content(sought.path))):
            new_paths[int(row)] = place
            now[row] = then[row] = read_stamp(place)
    if not new_paths:
        return rows, now
    log.info("%s: found %s files again, which have moved.", table, f"{len(new_paths):,}")
    places = list(new_paths)
    former = pl.repeat("", len(rows), eager=True).scatter(places, paths.gather(places))
    stamps = {name: then[:, place] for place, name in enumerate(Stamp._fields)}
    moved = paths.clone().scatter(places, list(new_paths.values()))
    return rows.with_columns(former.alias(FORMER_PATH), path=moved, **stamps), now


def _have_changed(rows: pl.DataFrame, now: np.ndarray, is_there: np.ndarray) -> np.ndarray:
    then = _stamps_in(rows)
    differs = (now != then) & (then >= 0) & is_there[:, None]
    has_changed = differs[:, :2].any(axis=1)
    touched, modified = np.flatnonzero(differs[:, 2] & ~has_changed), np.flatnonzero(has_changed)
    if len(modified) <= _MOST_READ:
        has_changed[modified] = _have_other_content(rows, modified)
    sample = touched[:: len(touched) // _MOST_READ + 1]
    has_changed[sample] = _have_other_content(rows, sample)
    if len(sample) < len(touched) and has_changed[sample].any():
        has_changed[touched] = True
    return has_changed


def _have_other_content(rows: pl.DataFrame, which: np.ndarray) -> list[bool]:
    sought = list(_sought(rows, which))
    by_path = {each.path: each for each in sought}
    is_same = {path: by_path[path].is_in(content) for path, content in read_contents(by_path)}
    return [not is_same[each.path] for each in sought]


def _stamps_of(paths: Sequence[str]) -> list[Stamp]:
    """Where a folder is missing or is a container, one look serves for all that was in it."""
    stamps, folder, shared = [], None, None
    for path in paths:
        if (above := path.rpartition("/")[0]) != folder:
            folder, shared = above, None if os.path.isdir(above or ".") else read_stamp(path)
        stamps.append(shared or read_stamp(path))
    return stamps


def _stamps_in(rows: pl.DataFrame) -> np.ndarray:
    columns = [np.nan_to_num(get_numbers(rows, name), nan=-1) for name in Stamp._fields]
    return np.column_stack(columns).astype(np.int64)


def _sought(rows: pl.DataFrame, which: np.ndarray) -> Iterator[Sought]:
    return list_sought_files(
        rows.select(pl.col(name).gather(which) for name in Sought._fields if name in rows.columns)
    )
