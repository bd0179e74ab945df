"""Find a candidate's file again after it has moved, and confirm it by its content."""

import math
import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from candsift.candidate import Candidate
from candsift.errors import UnreadableError
from candsift.readers.compression import decompress
from candsift.readers.files import read_content
from candsift.readers.formats import fingerprint, parse
from candsift.readers.stamps import NO_STAMP, read_stamp

# Files that are gone for good must not each cost a search.
_FAILURES_PER_FOLDER, _FAILURES_IN_ALL = 3, 300
# A table without IDs may have rounded its periods and DMs by this much.
_PERIOD_ROUNDING, _DM_ROUNDING = 1e-5, 0.01


class Sought(NamedTuple):
    """What a table knows of a candidate's file: where it was, and how to recognise it."""

    path: str
    real_path: str = ""
    id: str = ""
    period: float = math.nan
    dm: float = math.nan
    """The period and DM identify the candidate if its table is too old to have IDs."""

    def is_it(self, candidate: Candidate) -> bool:
        """Return whether this is the candidate that is sought."""
        if self.id:
            return candidate.id == self.id
        # A comparison with NaN is false, so a value that is not known rules nothing out.
        period_differs = abs(candidate.period / self.period - 1) > _PERIOD_ROUNDING
        dm_differs = abs(candidate.dm - self.dm) > _DM_ROUNDING
        return not (period_differs or dm_differs)

    def is_in(self, content: bytes | UnreadableError) -> bool:
        """Return whether a file's content is the candidate that is sought."""
        if isinstance(content, UnreadableError):
            return False
        try:
            if self.id:
                return fingerprint(decompress(content)) == self.id
            return self.is_it(parse(content))
        except UnreadableError:
            return False


class Moves:
    """Finds the moved files of one table. A move that it finds is tried first for later files."""

    def __init__(self, table: Path) -> None:
        folder = table.absolute().parent
        self._likely_folders = [
            str(each).rstrip("/") for each in (folder, *folder.parents, Path.cwd())
        ]
        self._known_moves: list[tuple[str, str]] = []
        self._failures: Counter[str] = Counter()
        self._failed = 0

    @property
    def has_given_up(self) -> bool:
        """Whether it has stopped searching. Only a file behind a link can then be found."""
        return self._failed >= _FAILURES_IN_ALL and not self._known_moves

    def _list_expected_paths(self, sought: Sought) -> Iterator[str]:
        """Yield the target of the file's link, and its path after each move found so far."""
        if sought.real_path:
            yield sought.real_path
        for path in filter(None, (sought.path, sought.real_path)):
            yield from (
                new + path[len(old) :] for old, new in self._known_moves if path.startswith(old)
            )

    def new_path(self, sought: Sought, size_and_time: tuple[int, ...] = ()) -> str | None:
        """Return where the file is now, or None if it cannot be found.

        `size_and_time` is its size in bytes and its modified time in µs. A file at an expected path
        that has both is accepted without being read.
        """
        for location in self._list_expected_paths(sought):
            stamp = read_stamp(location)
            # Reading one member means going through its tar, so it is checked with the rest.
            is_checked_later = not size_and_time and not os.path.isfile(location)
            looks_the_same = (stamp.file_bytes, stamp.file_modified_us) == size_and_time
            if stamp != NO_STAMP and (
                looks_the_same or is_checked_later or _has_content_of(location, sought)
            ):
                return location
        return self._search(sought)

    def _search(self, sought: Sought) -> str | None:
        """Look for the file near the table, and remember the move if it is found."""
        folder = os.path.dirname(sought.path)
        can_recognise = bool(sought.id) or sought.period > 0
        has_failed_often = (
            self._failures[folder] >= _FAILURES_PER_FOLDER or self._failed >= _FAILURES_IN_ALL
        )
        if has_failed_often or not can_recognise:
            return None
        for path in filter(None, (sought.path, sought.real_path)):
            for old, new in self._guess_moves(path):
                location = new + path[len(old) :]
                if _has_content_of(location, sought):
                    self._known_moves.append((old, new))
                    return location
        self._failures[folder] += 1
        self._failed += 1
        return None

    def _guess_moves(self, path: str) -> Iterator[tuple[str, str]]:
        """Yield (old, new) folders under which a file of this name now exists.

        Any folder above the file may have become the table's folder, one above that, or the working
        folder.
        """
        for end in (index for index, letter in enumerate(path) if letter == "/"):
            for likely_folder in self._likely_folders:
                if (
                    likely_folder != path[:end]
                    and read_stamp(likely_folder + path[end:]) != NO_STAMP
                ):
                    yield path[: end + 1], likely_folder + "/"


def _has_content_of(location: str, sought: Sought) -> bool:
    return sought.is_in(read_content(location))
