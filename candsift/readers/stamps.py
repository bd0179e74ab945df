"""How to tell that a file has changed, without reading it."""

import os
from typing import NamedTuple

from candsift.readers.containers import container_of
from candsift.readers.names import identity


class Stamp(NamedTuple):
    """Named as a table's columns are."""

    file_bytes: int
    file_modified_us: int
    file_changed_us: int
    """`cp -p` and tar set a file's modified time, and folds of one shape are of one size."""


NO_STAMP = Stamp(-1, -1, -1)


def stamp_of(path: str) -> Stamp:
    """A member has its container's."""
    try:
        status = os.stat(path)
    except NotADirectoryError:
        return stamp_of(container) if (container := container_of(path)) else NO_STAMP
    except (OSError, ValueError):
        return NO_STAMP
    return Stamp(status.st_size, status.st_mtime_ns // 1000, status.st_ctime_ns // 1000)


def real_path_of(path: str) -> str:
    """Where the file will still be once the links to it are gone; "" if there are none."""
    try:
        real = os.path.realpath(path) if os.path.islink(path) else identity(path)
    except ValueError:
        return ""
    return "" if real == path else real
