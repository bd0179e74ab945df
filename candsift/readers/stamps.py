"""How to tell that a file has changed, without reading it."""

import os
from typing import NamedTuple

from candsift.readers.containers import find_container
from candsift.readers.names import resolve_folder


class Stamp(NamedTuple):
    """Named as a table's columns are."""

    file_bytes: int
    file_modified_us: int
    file_changed_us: int
    """`cp -p` and tar set a file's modified time, and folds of one shape are of one size."""


NO_STAMP = Stamp(-1, -1, -1)


def read_stamp(path: str) -> Stamp:
    """A member has its container's."""
    try:
        status = os.stat(path)
    except NotADirectoryError:
        return read_stamp(container) if (container := find_container(path)) else NO_STAMP
    except (OSError, ValueError):
        return NO_STAMP
    return Stamp(status.st_size, status.st_mtime_ns // 1000, status.st_ctime_ns // 1000)


def resolve_real_path(path: str) -> str:
    """Where the file will still be once the links to it are gone; "" if there are none."""
    try:
        real = os.path.realpath(path) if os.path.islink(path) else resolve_folder(path)
    except ValueError:
        return ""
    return "" if real == path else real
