"""Measure one batch of files, which is the work that a worker is given at a time."""

import math
import time
from collections.abc import Iterable, Iterator, Sequence
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from candsift.candidate import Candidate
from candsift.errors import UnreadableError
from candsift.features.driver import measure
from candsift.features.registry import MEASURED_COLUMNS
from candsift.readers.files import parse_named, read_content
from candsift.readers.stamps import Stamp, read_stamp, resolve_real_path

# Small files are read, then parsed, then measured, a few at a time. The code of each stage then
# stays in the processor's cache, which saves a fifth of the time.
_BYTES_AT_A_TIME = 400_000
_FILES_AT_A_TIME = 16
_NO_NUMBERS = (math.nan,) * len(MEASURED_COLUMNS)
_get_in_table_order = itemgetter(*MEASURED_COLUMNS)


class Member(NamedTuple):
    """A file that has been read already, such as a member of a tar, or that could not be read."""

    path: str
    stamp: Stamp
    content: bytes | UnreadableError


Item = str | Member
"""One thing to measure: the path of a file for the worker to read, or a `Member`."""


class Rows(NamedTuple):
    """The results of one batch, with an entry for each item in every list and array."""

    paths: list[str]
    real_paths: list[str]
    ids: list[str]
    formats: list[str]
    errors: list[str]
    stamps: np.ndarray
    """[item, field of `Stamp`]"""
    numbers: np.ndarray
    """[item, column of `MEASURED_COLUMNS`]"""
    seconds: float
    """How long the batch took."""


class _Outcome(NamedTuple):
    """One file's measurements, or else the reason that it has none."""

    id: str = ""
    format: str = ""
    numbers: tuple[float, ...] = _NO_NUMBERS
    error: str = ""


def get_path(item: Item) -> str:
    """Return the path of either kind of item."""
    return item if isinstance(item, str) else item.path


def count_bytes_held(item: Item) -> int:
    """Return the size of an item's content, or 0 if that is not in memory."""
    if isinstance(item, Member) and isinstance(item.content, bytes):
        return len(item.content)
    return 0


def measure_batch(items: Sequence[Item]) -> Rows:
    """Return one row for each item, whatever is wrong with it."""
    started = time.perf_counter()
    paths: list[str] = []
    stamps: list[Stamp] = []
    outcomes: list[_Outcome] = []
    for members in _take_a_few_at_a_time(map(_read_item, items)):
        candidates = [_parse_member(member) for member in members]
        outcomes += [_measure_candidate(candidate) for candidate in candidates]
        paths += [member.path for member in members]
        stamps += [member.stamp for member in members]
    return Rows(
        paths=paths,
        real_paths=[make_printable(resolve_real_path(path)) for path in paths],
        ids=[outcome.id for outcome in outcomes],
        formats=[outcome.format for outcome in outcomes],
        errors=[outcome.error for outcome in outcomes],
        stamps=np.array(stamps),
        numbers=np.array([outcome.numbers for outcome in outcomes], float),
        seconds=time.perf_counter() - started,
    )


def make_printable(text: str) -> str:
    """Return text that a table can hold: with escapes for what is not UTF-8, and no null bytes."""
    return text.encode(errors="backslashreplace").decode().replace("\0", "")


def _take_a_few_at_a_time(members: Iterable[Member]) -> Iterator[list[Member]]:
    few, n_bytes = [], 0
    for member in members:
        few.append(member)
        n_bytes += count_bytes_held(member)
        if n_bytes >= _BYTES_AT_A_TIME or len(few) >= _FILES_AT_A_TIME:
            yield few
            few, n_bytes = [], 0
    yield few


def _read_item(item: Item) -> Member:
    path = get_path(item)
    # The stamp is taken first, so that a file that changes while it is read is redone next time.
    stamp = read_stamp(path) if isinstance(item, str) else item.stamp
    if not path.isascii() and make_printable(path) != path:
        cause = "has a name that is not UTF-8; rename it"
        return Member(make_printable(path), stamp, UnreadableError(cause))
    if isinstance(item, Member):
        return item
    try:
        return Member(path, stamp, read_content(path))
    except Exception as error:
        return Member(path, stamp, _to_unreadable(error))


def _parse_member(member: Member) -> Candidate | UnreadableError:
    try:
        return parse_named(member.path, member.content)
    except Exception as error:
        return _to_unreadable(error)


def _measure_candidate(candidate: Candidate | UnreadableError) -> _Outcome:
    if isinstance(candidate, UnreadableError):
        return _Outcome(error=make_printable(candidate.cause))
    try:
        numbers = _get_in_table_order(measure(candidate))
    except Exception as error:
        return _Outcome(error=make_printable(_to_unreadable(error).cause))
    return _Outcome(id=candidate.id, format=candidate.format, numbers=numbers)


def _to_unreadable(error: Exception) -> UnreadableError:
    """Blame any exception on the file, because one file must not end a run of millions.

    The result is a new error with no traceback, which would keep the file's data in memory.
    """
    if isinstance(error, UnreadableError):
        return UnreadableError(error.cause)
    return UnreadableError(f"could not be measured ({type(error).__name__}: {error})")
