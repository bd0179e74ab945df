"""Tell that a file has changed from its size and times, without reading it."""

import os
from typing import NamedTuple

from candsift.readers.containers import find_container
from candsift.readers.names import resolve_folder


class Stamp(NamedTuple):
    """A file's size and times. The fields have the names of the table's columns."""

    file_bytes: int
    file_modified_us: int
    file_changed_us: int
    """Needed because `cp -p` and tar keep the modified time, and many folds have the same size."""


NO_STAMP = Stamp(-1, -1, -1)


def read_stamp(path: str) -> Stamp:
    """Return a file's stamp, or NO_STAMP if it is missing. A member has its container's stamp."""
    try:
        status = os.stat(path)
    except NotADirectoryError:
        return read_stamp(container) if (container := find_container(path)) else NO_STAMP
    except (OSError, ValueError):
        return NO_STAMP
    return Stamp(status.st_size, status.st_mtime_ns // 1000, status.st_ctime_ns // 1000)


def resolve_real_path(path: str) -> str:
    """Return the path with all its links resolved, or "" if it has no links."""
    try:
        real = os.path.realpath(path) if os.path.islink(path) else resolve_folder(path)
    except ValueError:
        return ""
    return "" if real == path else real
