"""The work that one worker does at a time: files in, rows of numbers out."""

import math
import os
import time
from collections.abc import Sequence
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from candsift.candidate import Candidate
from candsift.errors import UnreadableError
from candsift.features.driver import measure
from candsift.features.registry import MEASURED_COLUMNS
from candsift.readers.files import content_of, parse_named

Stamp = tuple[int, int]
"""A file's size in bytes and when it was last changed, in microseconds."""
NO_STAMP = (-1, -1)
_NO_NUMBERS = (math.nan,) * len(MEASURED_COLUMNS)
_in_table_order = itemgetter(*MEASURED_COLUMNS)


class Member(NamedTuple):
    """A candidate that was read out of a tar, or could not even be reached."""

    path: str
    stamp: Stamp
    content: bytes | UnreadableError


Item = str | Member


class Rows(NamedTuple):
    paths: list[str]
    formats: list[str]
    errors: list[str]
    stamps: np.ndarray
    numbers: np.ndarray
    seconds: float


def stamp_of(path: str) -> Stamp:
    try:
        status = os.stat(path)
    except OSError:
        return NO_STAMP
    return status.st_size, status.st_mtime_ns // 1000


def path_of(item: Item) -> str:
    return item if isinstance(item, str) else item.path


def load_kernels() -> None:
    rows, nothing = np.eye(4), np.empty(0)
    measure(Candidate("pfd", rows[0], rows, rows[:0], nothing, nothing, nothing, 1.0, 1.0))


def measure_batch(items: Sequence[Item]) -> Rows:
    """One row for each item, whatever is wrong with it."""
    started = time.perf_counter()
    paths, formats, errors, stamps, numbers = [], [], [], [], []
    for item in items:
        # Stamped before it is read: a file that changes meanwhile is then redone next time.
        path, stamp, content = (item, stamp_of(item), None) if isinstance(item, str) else item
        kind, cause, row = "", "", _NO_NUMBERS
        try:
            if not path.isascii() and (shown := printable(path)) != path:
                path, content = shown, UnreadableError("has a name that is not UTF-8; rename it")
            candidate = parse_named(path, content_of(path) if content is None else content)
            kind, row = candidate.format, _in_table_order(measure(candidate))
        except UnreadableError as error:
            cause = error.cause
        except Exception as error:  # One file must not end a run of millions.
            cause = f"could not be measured ({type(error).__name__}: {error})"
        paths.append(path)
        formats.append(kind)
        errors.append(cause and printable(cause))
        stamps.append(stamp)
        numbers.append(row)
    seconds = time.perf_counter() - started
    return Rows(paths, formats, errors, np.array(stamps), np.array(numbers, float), seconds)


def printable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode().replace("\0", "")
