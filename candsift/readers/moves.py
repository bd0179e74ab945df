"""Find a candidate's file again after it has moved. Only its content can confirm a guess."""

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
_FAILURES_A_FOLDER, _FAILURES_IN_ALL = 3, 300


class Sought(NamedTuple):
    path: str
    real_path: str = ""
    id: str = ""
    period: float = math.nan
    dm: float = math.nan
    """These two tell a candidate of a table from before there were IDs."""

    def is_it(self, candidate: Candidate) -> bool:
        if self.id:
            return candidate.id == self.id
        return not (
            abs(candidate.period / self.period - 1) > 1e-5 or abs(candidate.dm - self.dm) > 0.01
        )

    def is_in(self, content: bytes | UnreadableError) -> bool:
        try:
            if isinstance(content, UnreadableError):
                return False
            return (
                fingerprint(decompress(content)) == self.id
                if self.id
                else self.is_it(parse(content))
            )
        except UnreadableError:
            return False


class Moves:
    """What has been learnt of how the files that one table names have moved with it."""

    def __init__(self, table: Path) -> None:
        folder = table.absolute().parent
        self._anchors = [str(each).rstrip("/") for each in (folder, *folder.parents, Path.cwd())]
        self._known: list[tuple[str, str]] = []
        self._failures: Counter[str] = Counter()
        self._failed = 0

    @property
    def has_given_up(self) -> bool:
        """Then only a file behind a link can still be found."""
        return self._failed >= _FAILURES_IN_ALL and not self._known

    def _expected(self, sought: Sought) -> Iterator[str]:
        """Other places where the file would be: behind its links, and where others have gone."""
        if sought.real_path:
            yield sought.real_path
        for path in filter(None, (sought.path, sought.real_path)):
            yield from (new + path[len(old) :] for old, new in self._known if path.startswith(old))

    def new_path(self, sought: Sought, size_and_time: tuple[int, ...] = ()) -> str | None:
        """A file in an expected place that has this size and modified time need not be read."""
        for place in self._expected(sought):
            stamp = read_stamp(place)
            # Reading one member means going through its tar, so it is checked with the rest.
            is_checked_later = not size_and_time and not os.path.isfile(place)
            if stamp != NO_STAMP and (
                stamp[:2] == size_and_time or is_checked_later or _has_content_of(place, sought)
            ):
                return place
        folder, can_tell = os.path.dirname(sought.path), bool(sought.id) or sought.period > 0
        if (
            can_tell
            and self._failures[folder] < _FAILURES_A_FOLDER
            and self._failed < _FAILURES_IN_ALL
        ):
            for path in filter(None, (sought.path, sought.real_path)):
                for old, new in self._guesses(path):
                    if _has_content_of(place := new + path[len(old) :], sought):
                        self._known.append((old, new))
                        return place
            self._failures[folder] += 1
            self._failed += 1
        return None

    def _guesses(self, path: str) -> Iterator[tuple[str, str]]:
        """Each folder above the file could now be the table's folder, or one above that."""
        for end in (place for place, letter in enumerate(path) if letter == "/"):
            for anchor in self._anchors:
                if anchor != path[:end] and read_stamp(anchor + path[end:]) != NO_STAMP:
                    yield path[: end + 1], anchor + "/"


def _has_content_of(place: str, sought: Sought) -> bool:
    return sought.is_in(read_content(place))
