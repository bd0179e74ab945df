"""Find the row of a table that another file, such as a label file, refers to.

Surveys reuse file names, so a name alone is seldom enough.
"""

import filecmp
import math
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import polars as pl

from candsift.candidate import SECONDS_PER_DAY
from candsift.readers.names import (
    PICTURE_ENDINGS,
    STEM_ENDINGS,
    count_common_parts,
    make_plot_name,
    resolve_folder,
)
from candsift.tables.columns import FORMER_PATH
from candsift.tables.values import get_ids, get_numbers, get_texts

Moved = Iterable[tuple[str, str]]
"""Pairs of a folder as another file names it, and where that folder is now."""

_IMAGE_EXTENSION = re.compile(rf"\.({'|'.join(PICTURE_ENDINGS)})$", re.IGNORECASE)
# The file extensions in which a candidate, its compressed copy and its plot may differ.
_EXTENSIONS = re.compile(rf"(\.({'|'.join(STEM_ENDINGS)}))+$", re.IGNORECASE)
PICTURE_FOLDER = re.compile(r"(plot|png|fig|figure|image|picture)s?", re.IGNORECASE)

_MJD_0 = datetime(1858, 11, 17)
# This is in the year 2132, so a larger number is not a date.
_LARGEST_MJD = 100_000
# Two start times within 2 minutes are of one observation.
SAME_START_DAYS = 120 / SECONDS_PER_DAY
# Two start times over 6 hours apart are of different nights.
OTHER_NIGHT_DAYS = 0.25


class _Entry(NamedTuple):
    """A row of the table, and a path that its file has or had."""

    row: int
    path: str


class CandidateIndex:
    """The rows of a table, which can be looked up by ID or by path."""

    def __init__(self, table: pl.DataFrame, moved: Moved = ()) -> None:
        self._table = table
        self._moved = list(moved)
        self._ids = get_ids(table).to_list()
        self._mjds = get_numbers(table, "mjd")
        self.has_every_id = all(self._ids)

    def find_by_id(self, wanted: str) -> list[int]:
        """Return the indices of the rows that have this ID."""
        return self._rows_by_id.get(wanted, [])

    def find_by_path(self, given: str, folder: Path, mjd: float = math.nan) -> list[int]:
        """Return the indices of the rows that the path of a candidate, or of its plot, refers to.

        A relative path starts from `folder`. `mjd` is when the observation began, if that is known.
        """
        full_path = resolve_listed_path(given, folder, self._moved)
        rows = (
            self._rows_by_path.get(resolve_folder(full_path))
            or self._rows_by_path.get(given)
            or self._find_with_other_extension(given, full_path)
            or self._find_in_other_folder(given, full_path, mjd)
        )
        # A name that holds its date is not used again, so it needs no check of the time.
        if not _has_date(_get_stem(given), mjd):
            rows = [row for row in rows if not self._is_of_other_night(row, mjd)]
        return sorted(set(rows))

    def are_one_candidate(self, rows: Sequence[int]) -> bool:
        """Return whether these rows are all of one candidate. That is so if there are none."""
        return len({self._ids[row] or row for row in rows}) <= 1

    def suggest_move(self, given: str, folder: Path) -> tuple[str, str] | None:
        """Return the folders OLD and NEW of the `--moved` that would make a path fit a candidate.

        Of the candidates with that name, the one is taken whose path ends in most of the same
        folders. If none has the name, the result is None.
        """
        old_folders = _list_folders(resolve_listed_path(given, folder, moved=()))
        choices = []
        for entry in self._find_by_name(given):
            folders = _list_folders(entry.path)
            choices.append((count_common_parts([old_folders[::-1], folders[::-1]]), folders))
        if not choices:
            return None
        n_shared, new_folders = max(choices)
        old = "/".join(old_folders[: len(old_folders) - n_shared])
        new = "/".join(new_folders[: len(new_folders) - n_shared])
        return old or "/", new or "/"

    def _find_by_name(self, given: str) -> list[_Entry]:
        return self._entries_by_stem.get(_get_stem(given), [])

    def _find_with_other_extension(self, given: str, full_path: str) -> list[int]:
        """Return the rows of that name in that folder, such as the candidate beside a plot."""
        wanted = resolve_folder(_EXTENSIONS.sub("", full_path))
        return [
            entry.row
            for entry in self._find_by_name(given)
            if _EXTENSIONS.sub("", entry.path) == wanted
        ]

    def _find_in_other_folder(self, given: str, full_path: str, mjd: float) -> list[int]:
        """Return the rows of that name elsewhere, if there is reason to think they are meant."""
        entries = self._find_by_name(given)
        is_image = _IMAGE_EXTENSION.search(full_path) is not None
        if os.path.isfile(full_path) and not is_image:
            return [entry.row for entry in entries if _is_copy(entry.path, full_path)]

        rows = [entry.row for entry in entries]
        started_then = [row for row in rows if abs(self._mjds[row] - mjd) < SAME_START_DAYS]
        if started_then:
            return started_then

        # A path that says nothing of where its candidate is may mean any candidate of that name.
        *folders, _ = _split_path(given)
        is_in_plots_folder = is_image and len(folders) == 1 and PICTURE_FOLDER.fullmatch(folders[0])
        return rows if not folders or is_in_plots_folder else []

    def _is_of_other_night(self, row: int, mjd: float) -> bool:
        """Return whether the row's start rules it out. It does not if either time is unknown."""
        return abs(self._mjds[row] - mjd) > OTHER_NIGHT_DAYS

    @cached_property
    def _entries(self) -> list[_Entry]:
        return [
            _Entry(row, resolve_folder(path))
            for column in ("path", FORMER_PATH)
            for row, path in enumerate(get_texts(self._table, column))
            if path
        ]

    @cached_property
    def _rows_by_id(self) -> dict[str, list[int]]:
        rows = defaultdict(list)
        for row, candidate_id in enumerate(self._ids):
            rows[candidate_id].append(row)
        return rows

    @cached_property
    def _rows_by_path(self) -> dict[str, list[int]]:
        rows = defaultdict(list)
        for entry in self._entries:
            rows[entry.path].append(entry.row)
        return rows

    @cached_property
    def _entries_by_stem(self) -> dict[str, list[_Entry]]:
        entries = defaultdict(list)
        for entry in self._entries:
            entries[_get_stem(entry.path)].append(entry)
        # Where candidates share a name, `candsift plot` gives each one's plot a longer name.
        for row, path in enumerate(get_texts(self._table, "path")):
            entries[make_plot_name(path, is_shared=True)].append(_Entry(row, path))
        return entries


def resolve_listed_path(given: str, folder: Path, moved: Moved) -> str:
    """Return the absolute path that `given` now means, in a file that is in `folder`."""
    given = _normalise_path(given)
    full_path = os.path.abspath(os.path.join(folder, given))
    for old, new in moved:
        old = _normalise_path(old)
        # The old folder may be named as the file names it, or by where it was on this machine.
        for path, old_folder in ((given, old), (full_path, os.path.abspath(old))):
            prefix = os.path.join(old_folder, "")
            if path.startswith(prefix):
                return os.path.abspath(os.path.join(new, path.removeprefix(prefix)))
    return full_path


def strip_image_extension(path: str) -> str:
    """Return the path without a final .png, .ps or the like."""
    return _IMAGE_EXTENSION.sub("", path)


def parse_utc(utc: str) -> float:
    """Return the MJD of an ISO 8601 time, ignoring any time zone, or NaN if it is not one."""
    try:
        time = datetime.fromisoformat(utc.strip()).replace(tzinfo=None)
    except ValueError:
        return math.nan
    return (time - _MJD_0) / timedelta(days=1)


def format_utc(mjd: float) -> str:
    """Return an MJD as an ISO 8601 time, to the nearest second."""
    return (_MJD_0 + timedelta(seconds=round(mjd * SECONDS_PER_DAY))).isoformat()


def _has_date(name: str, mjd: float) -> bool:
    if not 0 < mjd < _LARGEST_MJD:
        return False
    day = _MJD_0 + timedelta(days=mjd)
    return f"{day:%Y%m%d}" in name or f"{day:%Y-%m-%d}" in name


def _is_copy(path: str, original: str) -> bool:
    return os.path.isfile(path) and filecmp.cmp(original, path, shallow=False)


def _normalise_path(path: str) -> str:
    """Tidy a path, which may have been written on Windows."""
    return os.path.normpath(path.replace("\\", "/"))


def _list_folders(path: str) -> list[str]:
    *folders, _ = path.split("/")
    return folders


def _split_path(path: str) -> list[str]:
    """Return a path's folders, and last its file's name without the extensions."""
    parts = re.split(r"[/\\]", _EXTENSIONS.sub("", path))
    return [part for part in parts if part not in ("", ".")] or [""]


def _get_stem(path: str) -> str:
    return _split_path(path)[-1]
