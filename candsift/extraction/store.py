"""A table that survives a killed job.

HDF5 is not crash-safe, so rows first go to small Arrow files in a folder beside the table, each
renamed into place once it is whole. At the end the table is replaced, in one step, by the old
rows and the new. A run that finds such files carries on from them.
"""

import fcntl
import glob
import logging
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import polars as pl

from candsift.atomic import replace_atomically
from candsift.errors import CandsiftError
from candsift.extraction import merging
from candsift.extraction.users_columns import UsersColumns
from candsift.features.registry import FEATURE_VERSION
from candsift.readers.names import resolve_folder
from candsift.readers.stamps import NO_STAMP, Stamp
from candsift.tables import write_table
from candsift.tables.columns import SCHEMA, add_missing_columns
from candsift.tables.files import HDF5_ENDINGS

log = logging.getLogger(__name__)

_SAVE_EVERY_S = 1.0
_KEYS = ["path", "feature_version", "missing_columns", "error", "id", *Stamp._fields]


def get_parts_folder(table: Path) -> Path:
    return table.with_name(f"{table.name}.parts")


class Store:
    def __init__(self, path: Path, afresh: bool) -> None:
        self._path, self._folder = path, get_parts_folder(path)
        self._parts = sorted(self._folder.glob("[0-9]*.arrow"))
        self._unsaved: list[pl.DataFrame] = []
        self._saved_at = time.monotonic()
        self._adds_to_table = path.suffix.lower() in HDF5_ENDINGS
        self._has_old_rows = self._adds_to_table and path.exists() and path.stat().st_size > 0
        self._has_old_rows &= not afresh
        self.shards = ""
        if self._has_old_rows:
            from candsift.tables.hdf5 import read_hdf5_shards

            self.shards = read_hdf5_shards(path)
        self.replaces_a_table = path.exists() and not self._has_old_rows
        self.resumed = bool(self._parts)
        self.changed = self.unchanged = 0
        # Hashed, as a million tuples would take three times the memory.
        self._stamps: dict[str, int] = {}
        self._n_old_rows, self._has_failures = 0, False
        for keys in self._chunks(_KEYS.__contains__):
            self._n_old_rows += len(keys)
            for name, version, missing, error, own_id, *stamp in keys.select(_KEYS).iter_rows():
                self._has_failures |= bool(error)
                if not error:
                    is_current = version == FEATURE_VERSION and own_id and not missing
                    self._stamps[resolve_folder(name)] = hash(tuple(stamp)) if is_current else 0

    def might_have(self, path: str) -> bool:
        return bool(self._stamps) and resolve_folder(path) in self._stamps

    def has_current(self, path: str, stamp: Stamp) -> bool:
        """Whether the file is stored as it now is. Ask once for each file."""
        stored = self._stamps.pop(resolve_folder(path), None)
        is_same = stored == hash(stamp) and stamp != NO_STAMP
        self.unchanged += is_same
        self.changed += stored is not None and not is_same
        return is_same

    def add(self, rows: pl.DataFrame) -> None:
        self._unsaved.append(rows)
        if time.monotonic() - self._saved_at >= _SAVE_EVERY_S:
            self.save()

    def save(self) -> None:
        if self._unsaved:
            number = int(self._parts[-1].stem) + 1 if self._parts else 0
            part = self._folder / f"{number:09d}.arrow"
            rows, self._unsaved = pl.concat(self._unsaved, how="diagonal_relaxed"), []
            with replace_atomically(part) as scratch:
                scratch.write_bytes(rows.rechunk().write_ipc(None).getbuffer())
            self._parts.append(part)
        self._saved_at = time.monotonic()

    def discard(self) -> None:
        """Forget the rows that have not been saved."""
        self._unsaved = []

    def finish(self, was_sought: Callable[[str], bool], shards: str) -> None:
        """Replace the table, unless nothing in it would change."""
        has_news = bool(self._parts or self._unsaved) or shards != self.shards
        if has_news or self._stamps or self._has_failures or not self._has_old_rows:
            contents, is_kept = self._standing_rows(was_sought)
            if has_news or not is_kept.all() or not self._has_old_rows:
                write_table(self._path, self._merged(contents, is_kept), shards)
        for part in self._parts:
            part.unlink()

    def _standing_rows(self, was_sought: Callable[[str], bool]) -> tuple[pl.Series, pl.Series]:
        """Each stored row's content, and whether the row belongs in the table."""
        chunks = self._chunks(merging.KEY_COLUMNS.__contains__)
        keys = merging.add_content_key(pl.concat(map(merging.extract_keys, chunks)))
        keys = keys.with_row_index("number").with_columns(
            is_old=pl.col("number") < self._n_old_rows
        )
        contents, numbers = keys["content"].hash() * keys["content"].is_not_null(), keys["number"]
        if not self._adds_to_table:  # What an earlier command left unfinished does not belong.
            keys = keys.filter(~(pl.col("is_old") & pl.col("place").is_in(list(self._stamps))))
        is_kept = numbers.is_in(
            merging.choose_rows_to_keep(keys, self._stamps, was_sought).implode()
        )
        self._stamps = {}
        return contents, is_kept

    def _merged(self, contents: pl.Series, is_kept: pl.Series) -> Iterator[pl.DataFrame]:
        """Unreadable files come last, so that resuming keeps the order."""
        users = UsersColumns(
            self._chunks(lambda name: name in ("path", "id") or name not in SCHEMA), contents
        )
        if lost := users.count_lost(contents.filter(is_kept)):
            log.warning(
                "%s: %s files now hold other candidates, so your own columns are empty there.",
                self._path,
                f"{lost:,}",
            )
        start, failures = 0, []
        for chunk in self._chunks():
            rows = slice(start, start := start + len(chunk))
            kept = users.added_to(chunk.select(list(SCHEMA)), contents[rows]).filter(is_kept[rows])
            has_failed = kept["error"].fill_null("") != ""
            failures.append(kept.filter(has_failed))
            yield kept.filter(~has_failed)
        yield pl.concat(failures).sort("path")

    def _chunks(self, is_wanted: Callable[[str], bool] = bool) -> Iterator[pl.DataFrame]:
        """Every stored row, with every column. Those that are not wanted may be left empty."""
        if self._has_old_rows:
            from candsift.tables.hdf5 import read_hdf5_chunks

            yield from map(add_missing_columns, read_hdf5_chunks(self._path, is_wanted))
        for part in self._parts:
            yield add_missing_columns(pl.read_ipc(part.read_bytes()))
        yield pl.concat([pl.DataFrame(schema=SCHEMA), *self._unsaved], how="diagonal_relaxed")


@contextmanager
def open_store(path: Path, *, afresh: bool = False) -> Iterator[Store]:
    """A store that no other job writes meanwhile. Until its `finish`, rows added are never lost."""
    path = Path(os.path.realpath(path))
    with _locked(get_parts_folder(path), path):
        scratch = f".{glob.escape(path.name[-100:])}.*.tmp"
        for left_by_a_kill in [*path.parent.glob(scratch), *get_parts_folder(path).glob(".*.tmp")]:
            left_by_a_kill.unlink()
        store = Store(path, afresh)
        try:
            yield store
        except BaseException:
            with suppress(CandsiftError):  # The disk may be full; the first error says so.
                store.save()
            raise


@contextmanager
def _locked(folder: Path, table: Path) -> Iterator[None]:
    """POSIX locks die with their process, are not passed to workers, and work over NFS."""
    lock = folder / "lock"
    while True:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            stream = lock.open("w")
        except FileNotFoundError:
            if not folder.parent.is_dir():
                raise
            continue  # The last holder has just removed the folder.
        except OSError as error:
            raise CandsiftError(f"{table}: cannot be written: {error.strerror}") from error
        with stream:
            _wait_for(stream.fileno(), table)
            if not (lock.exists() and os.path.samestat(os.fstat(stream.fileno()), lock.stat())):
                continue
            try:
                yield
            finally:
                lock.unlink()
                with suppress(OSError):
                    folder.rmdir()
            return


def _wait_for(descriptor: int, table: Path) -> None:
    try:
        fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        log.info("Waiting for another job that is writing %s.", table)
        fcntl.lockf(descriptor, fcntl.LOCK_EX)
    except OSError as error:
        raise CandsiftError(
            f"{table}: its file system has no locks ({error.strerror}), so two jobs could "
            "overwrite each other; write the table on another one"
        ) from error
