"""Write a feature table in such a way that a killed job loses almost nothing.

A crash can ruin an HDF5 file, so rows first go to small Arrow files, called parts, in a folder
beside the table. Each part gets its name only once it is whole. At the end the table is replaced,
in one step, by the old rows and the new. A run that finds parts carries on from them.
"""

import glob
import logging
import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import polars as pl

from candsift.atomic import NAME_CHARACTERS_KEPT, replace_atomically
from candsift.errors import CandsiftError
from candsift.extraction import merging
from candsift.extraction.locking import lock_table
from candsift.extraction.users_columns import NO_CONTENT, UsersColumns
from candsift.features.registry import FEATURE_VERSION
from candsift.readers.files import read_content
from candsift.readers.moves import Sought
from candsift.readers.names import resolve_folder
from candsift.readers.stamps import NO_STAMP, Stamp, read_stamp
from candsift.tables import write_table
from candsift.tables.columns import SCHEMA
from candsift.tables.files import HDF5_EXTENSIONS
from candsift.tables.incomplete_rows import add_missing_columns
from candsift.tables.values import get_texts

log = logging.getLogger(__name__)

_SAVE_EVERY_S = 1.0
# The columns that say whether a file must be measured again.
_STATUS_COLUMNS = ("path", "feature_version", "missing_columns", "error", "id", *Stamp._fields)
# This is stored in place of the hash of a stamp, so that the file never seems unchanged.
_MATCHES_NO_STAMP = 0


def get_parts_folder(table: Path) -> Path:
    """Return the folder that holds a table's new rows until the run has finished."""
    return table.with_name(f"{table.name}.parts")


class Store:
    """The rows of a table that is being written. Get one from `open_store`.

    Its old rows are those of the existing table, if that is HDF5, and those that a killed run left
    in parts. Its new rows are those given to `add`.
    """

    def __init__(self, path: Path, afresh: bool) -> None:
        self._path = path
        self._parts_folder = get_parts_folder(path)
        self._parts = sorted(self._parts_folder.glob("[0-9]*.arrow"))
        self._unsaved: list[pl.DataFrame] = []
        self._saved_at = time.monotonic()
        self._is_hdf5 = path.suffix.lower() in HDF5_EXTENSIONS

        has_table = path.exists() and path.stat().st_size > 0
        self.adds_to_a_table = self._is_hdf5 and has_table and not afresh
        self.replaces_a_table = path.exists() and not self.adds_to_a_table
        self.is_resumed = bool(self._parts)
        self.shards = ""
        """The existing table's record of its shards."""
        if self.adds_to_a_table:
            from candsift.tables.hdf5 import read_hdf5_shards

            self.shards = read_hdf5_shards(path)

        # Counts of the old rows' files that `is_up_to_date` has been asked about.
        self.n_changed = 0
        self.n_unchanged = 0
        # The stamp of each old row whose file this run has not yet come to, by path. They are
        # hashed, because a million tuples would take three times the memory.
        self._unvisited: dict[str, int] = {}
        self._departed_paths: set[str] = set()
        self._has_old_errors = False
        self._n_table_rows = self._note_old_rows(self._read_table(_is_status_column))
        self._n_old_rows = self._n_table_rows + self._note_old_rows(self._read_parts())

    def has_old_row(self, path: str) -> bool:
        """Return whether the file was measured before. This does not touch the file."""
        return bool(self._unvisited) and resolve_folder(path) in self._unvisited

    def is_up_to_date(self, path: str, stamp: Stamp) -> bool:
        """Return whether the file has an old row and has not changed since. Ask once a file."""
        stored_hash = self._unvisited.pop(resolve_folder(path), None)
        if stored_hash is None:
            return False
        if stored_hash == hash(stamp) and stamp != NO_STAMP:
            self.n_unchanged += 1
            return True
        self.n_changed += 1
        return False

    def add(self, rows: pl.DataFrame) -> None:
        """Take new rows. They are saved about once a second."""
        self._unsaved.append(rows)
        if time.monotonic() - self._saved_at >= _SAVE_EVERY_S:
            self.save()

    def note_departed(self, paths: Iterable[str]) -> None:
        """Note that the files of these new rows, copied from a table, are gone or have changed."""
        self._departed_paths.update(map(resolve_folder, paths))

    def save(self) -> None:
        """Write the rows that have not been saved as one more part."""
        if self._unsaved:
            number = int(self._parts[-1].stem) + 1 if self._parts else 0
            part = self._parts_folder / f"{number:09d}.arrow"
            rows = pl.concat(self._unsaved, how="diagonal_relaxed")
            self._unsaved = []
            with replace_atomically(part) as scratch:
                scratch.write_bytes(rows.rechunk().write_ipc(None).getbuffer())
            self._parts.append(part)
        self._saved_at = time.monotonic()

    def discard(self) -> None:
        """Forget the rows that have not been saved."""
        self._unsaved = []

    def finish(self, was_searched: Callable[[str], bool], shards: str) -> None:
        """Replace the table, unless nothing in it would change, and remove the parts.

        `was_searched` says whether this run would have come to a path, had it been unreadable.
        """
        has_new_rows = bool(self._parts or self._unsaved)
        must_write = has_new_rows or shards != self.shards or not self.adds_to_a_table
        may_drop_rows = bool(self._unvisited) or self._has_old_errors
        if must_write or may_drop_rows:
            choices = self._choose_rows(was_searched)
            if must_write or not choices["is_kept"].all():
                write_table(self._path, self._read_kept_rows(choices), shards)
        for part in self._parts:
            part.unlink()

    def _note_old_rows(self, chunks: Iterable[pl.DataFrame]) -> int:
        """Remember the stamp of each row that is not an error, and return the number of rows."""
        n_rows = 0
        for chunk in chunks:
            n_rows += len(chunk)
            readable = chunk.select(_STATUS_COLUMNS).filter(get_texts(chunk, "error") == "")
            if len(readable) < len(chunk):
                self._has_old_errors = True
            is_complete = (
                readable["feature_version"].eq_missing(FEATURE_VERSION)
                & (get_texts(readable, "id") != "")
                & (get_texts(readable, "missing_columns") == "")
            )
            stamps = readable.select(Stamp._fields).iter_rows()
            for path, complete, stamp in zip(readable["path"], is_complete, stamps, strict=True):
                stamp_hash = hash(stamp) if complete else _MATCHES_NO_STAMP
                self._unvisited[resolve_folder(path)] = stamp_hash
        return n_rows

    def _choose_rows(self, was_searched: Callable[[str], bool]) -> pl.DataFrame:
        """Return, for every old and new row, a hash of its `content` and whether it `is_kept`."""
        chunks = self._read_all_rows(lambda name: name in merging.KEY_COLUMNS)
        keys = merging.add_contents(pl.concat(map(merging.extract_keys, chunks))).with_columns(
            is_old=pl.col("row") < self._n_old_rows,
            origin=pl.when(pl.col("row") < self._n_table_rows).then(0).otherwise(1),
        )
        kept = merging.choose_rows_to_keep(
            self._drop_obsolete_rows(keys, was_searched), self._find_departed, one_row_per_path=True
        )
        self._unvisited = {}  # Its memory is needed for writing the table.
        content = pl.col("content")
        return keys.select(
            content=pl.when(content.is_not_null()).then(content.hash()).otherwise(NO_CONTENT),
            is_kept=pl.col("row").is_in(kept["row"].implode()),
        )

    def _drop_obsolete_rows(
        self, keys: pl.DataFrame, was_searched: Callable[[str], bool]
    ) -> pl.DataFrame:
        """Drop the old rows that this run makes obsolete without giving a new row for them."""
        is_old, has_error, path = pl.col("is_old"), pl.col("has_error"), pl.col("path")
        # An error that is still true has been recorded again, if this run searched there.
        resolved = [
            each
            for each in keys.filter(is_old, has_error)["path"]
            if was_searched(each) or not _exists(each)
        ]
        keys = keys.filter(~(is_old & has_error & path.is_in(resolved)))
        if not self._is_hdf5:
            # Only HDF5 is added to, so the rows that a killed run had of other inputs must go.
            keys = keys.filter(~(is_old & path.is_in(list(self._unvisited))))
        return keys

    def _find_departed(self, keys: pl.DataFrame) -> pl.Series:
        """Return, for each of these rows, whether its file is no longer at its path."""
        answers = []
        for path, candidate_id, is_old in keys.select("path", "id", "is_old").iter_rows():
            if is_old and path in self._unvisited:
                answers.append(_has_departed(path, candidate_id, self._unvisited[path]))
            elif path in self._departed_paths:
                answers.append(_has_departed(path, candidate_id, _MATCHES_NO_STAMP))
            else:
                answers.append(False)
        return pl.Series(answers, dtype=pl.Boolean)

    def _read_kept_rows(self, choices: pl.DataFrame) -> Iterator[pl.DataFrame]:
        """Yield the new table in chunks. Errors come last, so that resuming keeps the order."""
        contents, is_kept = choices["content"], choices["is_kept"]
        users_columns = UsersColumns(
            self._read_all_rows(lambda name: name in ("path", "id") or name not in SCHEMA), contents
        )
        n_lost = users_columns.count_lost(contents.filter(is_kept))
        if n_lost:
            log.warning(
                "%s: %s files now hold other candidates, so your own columns are empty there.",
                self._path,
                f"{n_lost:,}",
            )
        start = 0
        errors = []
        for chunk in self._read_all_rows(lambda name: True):
            rows = slice(start, start + len(chunk))
            start += len(chunk)
            whole = users_columns.add_to(chunk.select(list(SCHEMA)), contents[rows])
            kept = whole.filter(is_kept[rows])
            has_error = get_texts(kept, "error") != ""
            errors.append(kept.filter(has_error))
            yield kept.filter(~has_error)
        yield pl.concat(errors).sort("path")

    def _read_all_rows(self, is_wanted: Callable[[str], bool]) -> Iterator[pl.DataFrame]:
        """Yield the old rows and then the new. A column that is not wanted may be left empty."""
        yield from self._read_table(is_wanted)
        yield from self._read_parts()
        yield pl.concat([pl.DataFrame(schema=SCHEMA), *self._unsaved], how="diagonal_relaxed")

    def _read_table(self, is_wanted: Callable[[str], bool]) -> Iterator[pl.DataFrame]:
        if self.adds_to_a_table:
            from candsift.tables.hdf5 import read_hdf5_chunks

            yield from map(add_missing_columns, read_hdf5_chunks(self._path, is_wanted))

    def _read_parts(self) -> Iterator[pl.DataFrame]:
        for part in self._parts:
            yield add_missing_columns(pl.read_ipc(part.read_bytes()))


@contextmanager
def open_store(path: Path, *, afresh: bool = False) -> Iterator[Store]:
    """Yield the store of a table, which no other job can write meanwhile.

    If the block is interrupted, the rows that were added are saved for the next run.
    With `afresh`, the rows of an existing table are not kept.
    """
    path = Path(os.path.realpath(path))
    with lock_table(path, get_parts_folder(path)):
        _remove_scratch_files(path)
        store = Store(path, afresh)
        try:
            yield store
        except BaseException:
            with suppress(CandsiftError):  # The disk may be full; the first error says so.
                store.save()
            raise


def _remove_scratch_files(table: Path) -> None:
    """Remove the half-written table and parts that a killed job may have left."""
    pattern = f".{glob.escape(table.name[-NAME_CHARACTERS_KEPT:])}.*.tmp"
    for scratch in [*table.parent.glob(pattern), *get_parts_folder(table).glob(".*.tmp")]:
        scratch.unlink()


def _is_status_column(name: str) -> bool:
    return name in _STATUS_COLUMNS


def _has_departed(path: str, candidate_id: str, stored_stamp_hash: int) -> bool:
    """Return whether the file is gone, or now holds another candidate."""
    stamp = read_stamp(path)
    if stamp == NO_STAMP:
        return True
    if hash(stamp) == stored_stamp_hash or not candidate_id:
        return False
    return not Sought(path, id=candidate_id).is_in(read_content(path))


def _exists(path: str) -> bool:
    """Return whether there is a file, a link, or a container that the path leads into."""
    return os.path.lexists(path) or read_stamp(path) != NO_STAMP
