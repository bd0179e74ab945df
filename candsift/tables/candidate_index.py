"""Which row of a table another file means. Surveys reuse names, so a name is seldom enough."""

import filecmp
import math
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import date, datetime, timedelta
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TypeVar

import polars as pl

from candsift.readers.names import (
    PICTURE_ENDINGS,
    STEM_ENDINGS,
    count_common_parts,
    make_plot_name,
    resolve_folder,
)
from candsift.tables.columns import FORMER_PATH, get_ids, get_numbers, get_texts

Value = TypeVar("Value")
Moved = Iterable[tuple[str, str]]
"""Folders as another file names them, each with where it now is."""

_PICTURE = re.compile(rf"\.({'|'.join(PICTURE_ENDINGS)})$", re.IGNORECASE)
_ENDINGS = re.compile(rf"(\.({'|'.join(STEM_ENDINGS)}))+$", re.IGNORECASE)
_PICTURE_FOLDER = re.compile(r"(plot|png|fig|figure|image|picture)s?", re.IGNORECASE)
_MJD_0 = datetime(1858, 11, 17)
# Starts that are within the first are of one observation, and beyond the second of two nights.
_SAME_START_DAYS, _OTHER_NIGHT_DAYS = 2 / 1440, 0.25


class CandidateIndex:
    def __init__(self, table: pl.DataFrame, moved: Moved = ()) -> None:
        self._table, self._moved = table, list(moved)
        self._ids, self._mjds = get_ids(table).to_list(), get_numbers(table, "mjd")
        self.has_every_id = all(self._ids)

    def with_id(self, wanted: str) -> list[int]:
        return self._by_id.get(wanted, [])

    def at_path(self, given: str, folder: Path, mjd: float = math.nan) -> list[int]:
        """The rows that a candidate's or its plot's path means, relative to `folder`.

        `mjd` is when its observation began, if that is known.
        """
        whole, (*folders, name) = resolve_listed_path(given, folder, self._moved), _parts(given)
        rows = self._by_path.get(resolve_folder(whole)) or self._by_path.get(given, [])
        if not rows:
            namesakes = self._by_name.get(name, [])
            place = resolve_folder(_ENDINGS.sub("", whole))
            rows = [row for row, path in namesakes if _ENDINGS.sub("", path) == place]
            rows = rows or self._elsewhere(namesakes, folders, whole, mjd)
        if _has_date(name, mjd):  # Such a name is not used again.
            return sorted(set(rows))
        return sorted({row for row in rows if not abs(self._mjds[row] - mjd) > _OTHER_NIGHT_DAYS})

    def are_one(self, rows: Sequence[int]) -> bool:
        """Whether the rows are of one content, if there are any."""
        return len({self._ids[row] or row for row in rows}) <= 1

    def likely_move(self, given: str, folder: Path) -> tuple[str, str] | None:
        """The folders that would make a path fit the candidate whose own is most like it."""
        old = resolve_listed_path(given, folder, ()).split("/")[:-1]
        news = [path.split("/")[:-1] for _, path in self._by_name.get(_parts(given)[-1], [])]
        if not news:
            return None
        shared, new = max((count_common_parts([old[::-1], new[::-1]]), new) for new in news)
        return "/".join(old[: len(old) - shared]) or "/", "/".join(new[: len(new) - shared]) or "/"

    def _elsewhere(
        self, namesakes: list[tuple[int, str]], folders: list[str], whole: str, mjd: float
    ) -> list[int]:
        is_picture = _PICTURE.search(whole) is not None
        if os.path.isfile(whole) and not is_picture:
            return [
                row
                for row, path in namesakes
                if os.path.isfile(path) and filecmp.cmp(whole, path, shallow=False)
            ]
        if at_that_time := [
            row for row, _ in namesakes if abs(self._mjds[row] - mjd) < _SAME_START_DAYS
        ]:
            return at_that_time
        is_bare = not folders or (
            is_picture and len(folders) == 1 and _PICTURE_FOLDER.fullmatch(folders[0])
        )
        return [row for row, _ in namesakes] if is_bare else []

    @cached_property
    def _places(self) -> list[tuple[int, str]]:
        columns = (get_texts(self._table, name) for name in ("path", FORMER_PATH))
        return [
            (row, resolve_folder(path))
            for paths in columns
            for row, path in enumerate(paths)
            if path
        ]

    @cached_property
    def _by_id(self) -> dict[str, list[int]]:
        return _grouped(zip(self._ids, range(len(self._ids)), strict=True))

    @cached_property
    def _by_path(self) -> dict[str, list[int]]:
        return _grouped((path, row) for row, path in self._places)

    @cached_property
    def _by_name(self) -> dict[str, list[tuple[int, str]]]:
        paths = get_texts(self._table, "path")
        plots = ((make_plot_name(path, True), (row, path)) for row, path in enumerate(paths))
        return _grouped(
            chain(((_parts(path)[-1], (row, path)) for row, path in self._places), plots)
        )


def resolve_listed_path(given: str, folder: Path, moved: Moved) -> str:
    given = os.path.normpath(given.replace("\\", "/"))
    whole = os.path.abspath(os.path.join(folder, given))
    for old, new in moved:
        old = os.path.normpath(old.replace("\\", "/"))
        for path, above in ((given, old), (whole, os.path.abspath(old))):
            if path.startswith(above := os.path.join(above, "")):
                return os.path.abspath(os.path.join(new, path[len(above) :]))
    return whole


def strip_image_extension(path: str) -> str:
    return _PICTURE.sub("", path)


def parse_utc(utc: str) -> float:
    try:
        return (datetime.fromisoformat(utc.strip()).replace(tzinfo=None) - _MJD_0) / timedelta(1)
    except ValueError:
        return math.nan


def format_utc(mjd: float) -> str:
    return (_MJD_0 + timedelta(seconds=round(mjd * 86400))).isoformat()


def _has_date(name: str, mjd: float) -> bool:
    if not 0 < mjd < 1e5:
        return False
    day: date = (_MJD_0 + timedelta(mjd)).date()
    return any(text in name for text in (f"{day:%Y%m%d}", f"{day:%Y-%m-%d}"))


def _parts(path: str) -> list[str]:
    parts = re.split(r"[/\\]", _ENDINGS.sub("", path))
    return [part for part in parts if part not in ("", ".")] or [""]


def _grouped(pairs: Iterable[tuple[str, Value]]) -> dict[str, list[Value]]:
    groups = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return groups
