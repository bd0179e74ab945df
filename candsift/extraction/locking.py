"""Let only one job at a time write a table.

The lock is a POSIX lock, because those end with their process, are not inherited by workers, and
work over NFS.
"""

import fcntl
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from candsift.errors import CandsiftError

log = logging.getLogger(__name__)


@contextmanager
def lock_table(table: Path, folder: Path) -> Iterator[None]:
    """Wait until no other job is writing `table`, and keep the others out until the block ends.

    The lock's file is in `folder`, which is made here and removed afterwards if it is empty.
    """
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
            _wait_for_lock(stream.fileno(), table)
            if not _is_still_at(stream, lock):
                continue  # The last holder removed this file, so a lock on it keeps nobody out.
            try:
                yield
            finally:
                lock.unlink()
                with suppress(OSError):
                    folder.rmdir()
            return


def _is_still_at(stream: IO[str], path: Path) -> bool:
    return path.exists() and os.path.samestat(os.fstat(stream.fileno()), path.stat())


def _wait_for_lock(descriptor: int, table: Path) -> None:
    try:
        fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        log.info("Waiting for another job that is writing %s.", table)
        fcntl.lockf(descriptor, fcntl.LOCK_EX)
    except OSError as error:
        raise CandsiftError(
            f"{table}: its file system has no locks ({error.strerror}), so two jobs could "
            "overwrite each other; write the table on another file system"
        ) from error
