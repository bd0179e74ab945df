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

from candsift.atomic import replacing
from candsift.errors import CandsiftError
from candsift.features.registry import FEATURE_VERSION
from candsift.pipeline.batches import NO_STAMP, Stamp
from candsift.readers.names import identity
from candsift.tables import write_table
from candsift.tables.columns import SCHEMA, with_every_column
from candsift.tables.files import HDF5_ENDINGS, writer_for

log = logging.getLogger(__name__)

_SAVE_EVERY_S = 1.0
_KEYS = ["path", "feature_version", "file_bytes", "file_modified_us", "missing_columns", "error"]


def parts_folder(table: Path) -> Path:
    return table.with_name(f"{table.name}.parts")


class Store:
    def __init__(self, path: Path) -> None:
        self._path, self._folder = path, parts_folder(path)
        self._parts = sorted(self._folder.glob("[0-9]*.arrow"))
        self._unsaved: list[pl.DataFrame] = []
        self._saved_at = time.monotonic()
        self._adds_to_table = path.suffix.lower() in HDF5_ENDINGS
        self._has_old_rows = self._adds_to_table and path.exists() and path.stat().st_size > 0
        if self._has_old_rows:
            from candsift.tables.hdf5 import check_rewritable

            check_rewritable(path)
        self.replaces_a_table = path.exists() and not self._adds_to_table
        self.resumed = bool(self._parts)
        self.changed = self.unchanged = 0
        # Hashed, as a million tuples would take three times the memory.
        self._stamps: dict[str, int] = {}
        for keys in self._chunks(_KEYS.__contains__):
            for name, version, size, modified, missing, error in keys.select(_KEYS).iter_rows():
                if not error:
                    is_current = version == FEATURE_VERSION and not missing
                    self._stamps[identity(name)] = hash((size, modified)) if is_current else 0

    def might_hold(self, path: str) -> bool:
        return bool(self._stamps) and identity(path) in self._stamps

    def holds(self, path: str, stamp: Stamp) -> bool:
        """Whether the file is stored as it now is. Ask once for each file."""
        stored = self._stamps.pop(identity(path), None)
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
            with replacing(part) as scratch:
                scratch.write_bytes(rows.rechunk().write_ipc(None).getbuffer())
            self._parts.append(part)
        self._saved_at = time.monotonic()

    def discard(self) -> None:
        """Forget the rows that have not been saved."""
        self._unsaved = []

    def finish(self) -> None:
        """Replace the table, unless there is nothing to add to it."""
        if self._parts or self._unsaved or not self._has_old_rows:
            write_table(self._path, self._merged())
        for part in self._parts:
            part.unlink()

    def _latest_rows(self) -> pl.Series:
        """Whether each stored row is its file's latest, and belongs in the table."""
        # What an earlier command left unfinished belongs only in a table that is added to.
        foreign = [] if self._adds_to_table else list(self._stamps)
        self._stamps = {}
        is_gone = ((pl.col("file_bytes") < 0) & (pl.col("error") != "")).fill_null(False)
        rows = pl.concat(
            chunk.select(
                key=pl.Series(map(identity, chunk["path"].to_list()), dtype=pl.String), gone=is_gone
            )
            for chunk in self._chunks(_KEYS.__contains__)
        )
        # A file that has since been deleted keeps the row that it had.
        rows = rows.with_row_index().sort("gone", descending=True, maintain_order=True)
        is_kept = pl.col("key").is_last_distinct() & ~pl.col("key").is_in(foreign)
        return rows.select(is_kept.sort_by("index")).to_series()

    def _users_columns(self) -> pl.DataFrame | None:
        """Columns that are not ours, such as labels, which a file keeps when it is redone."""
        own = [
            chunk.select("path", *names)
            for chunk in self._chunks(lambda name: name == "path" or name not in SCHEMA)
            if (names := [name for name in chunk.columns if name not in SCHEMA])
        ]
        return pl.concat(own, how="diagonal_relaxed").unique("path", keep="last") if own else None

    def _merged(self) -> Iterator[pl.DataFrame]:
        """Each file's latest row. Unreadable files come last, so that resuming keeps the order."""
        is_kept, users_columns = self._latest_rows(), self._users_columns()
        start, failures = 0, []
        for chunk in self._chunks():
            kept = chunk.filter(is_kept.slice(start, len(chunk)))
            start += len(chunk)
            kept = kept.select(list(SCHEMA))
            if users_columns is not None:
                kept = kept.join(users_columns, "path", "left", maintain_order="left")
            has_failed = kept["error"].fill_null("") != ""
            failures.append(kept.filter(has_failed))
            yield kept.filter(~has_failed)
        yield pl.concat(failures).sort("path")

    def _chunks(self, is_wanted: Callable[[str], bool] = bool) -> Iterator[pl.DataFrame]:
        """Every stored row, with every column. Those that are not wanted may be left empty."""
        if self._has_old_rows:
            from candsift.tables.hdf5 import hdf5_chunks

            yield from map(with_every_column, hdf5_chunks(self._path, is_wanted))
        for part in self._parts:
            yield with_every_column(pl.read_ipc(part.read_bytes()))
        yield pl.concat([pl.DataFrame(schema=SCHEMA), *self._unsaved], how="diagonal_relaxed")


@contextmanager
def storing(path: Path) -> Iterator[Store]:
    """A store for the table, which no other job writes meanwhile. Rows added are never lost."""
    writer_for(path)
    path = Path(os.path.realpath(path))
    with _locked(parts_folder(path), path):
        scratch = f".{glob.escape(path.name[-100:])}.*.tmp"
        for left_by_a_kill in [*path.parent.glob(scratch), *parts_folder(path).glob(".*.tmp")]:
            left_by_a_kill.unlink()
        store = Store(path)
        try:
            yield store
            store.finish()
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
