"""The work that one worker does at a time: files in, rows of numbers out."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from candsift.errors import UnreadableError
from candsift.features.driver import measure
from candsift.features.registry import MEASURED_COLUMNS
from candsift.readers.files import parse_named, read_content
from candsift.readers.stamps import Stamp, read_stamp, resolve_real_path

_BYTES_AT_A_TIME, _FILES_AT_A_TIME = 400_000, 16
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
    real_paths: list[str]
    ids: list[str]
    formats: list[str]
    errors: list[str]
    stamps: np.ndarray
    numbers: np.ndarray
    seconds: float


def get_path(item: Item) -> str:
    return item if isinstance(item, str) else item.path


def measure_batch(items: Sequence[Item]) -> Rows:
    """One row for each item, whatever is wrong with it.

    Small files go through each stage a few at a time. The stage's code then stays in the
    processor's cache, which saves a fifth of the time.
    """
    started = time.perf_counter()
    paths, ids, formats, errors, stamps, numbers = [], [], [], [], [], []
    for members in _few_at_a_time(map(_member, items)):
        candidates = [_attempt(parse_named, member.path, member.content) for member in members]
        for member, candidate in zip(members, candidates, strict=True):
            row = candidate if isinstance(candidate, str) else _attempt(measure, candidate)
            paths.append(member.path)
            stamps.append(member.stamp)
            formats.append("" if isinstance(row, str) else candidate.format)
            ids.append("" if isinstance(row, str) else candidate.id)
            errors.append(make_printable(row) if isinstance(row, str) else "")
            numbers.append(_NO_NUMBERS if isinstance(row, str) else _in_table_order(row))
    real_paths = [
        make_printable(real) if (real := resolve_real_path(path)) else "" for path in paths
    ]
    seconds = time.perf_counter() - started
    return Rows(
        paths, real_paths, ids, formats, errors, np.array(stamps), np.array(numbers, float), seconds
    )


def _member(item: Item) -> Member:
    # Stamped before it is read: a file that changes meanwhile is then redone next time.
    path, stamp, content = (item, read_stamp(item), None) if isinstance(item, str) else item
    if not path.isascii() and (shown := make_printable(path)) != path:
        return Member(shown, stamp, UnreadableError("has a name that is not UTF-8; rename it"))
    if content is None:
        content = _attempt(read_content, path)
    return Member(path, stamp, UnreadableError(content) if isinstance(content, str) else content)


def _few_at_a_time(members: Iterable[Member]) -> Iterator[list[Member]]:
    few, size = [], 0
    for member in members:
        few.append(member)
        size += len(member.content) if isinstance(member.content, bytes) else 0
        if size >= _BYTES_AT_A_TIME or len(few) >= _FILES_AT_A_TIME:
            yield few
            few, size = [], 0
    yield few


def _attempt(stage: Callable[..., Any], *arguments: Any) -> Any:
    """The stage's result, or why there is none."""
    try:
        return stage(*arguments)
    except UnreadableError as error:
        return error.cause
    except Exception as error:  # One file must not end a run of millions.
        return f"could not be measured ({type(error).__name__}: {error})"


def make_printable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode().replace("\0", "")
