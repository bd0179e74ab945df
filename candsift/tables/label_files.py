"""Label files: ours, the review page's and CandyJar's, matched to candidates by path."""

import filecmp
import logging
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from candsift.errors import CandsiftError
from candsift.readers.formats import ENDINGS
from candsift.readers.names import PICTURE_ENDINGS, STEM_ENDINGS, common_length, identity
from candsift.tables.files import read_table
from candsift.tables.labels import choose_label_column, meaning

log = logging.getLogger(__name__)

LABELS_VERSION = 1
_PICTURE = re.compile(rf"\.({'|'.join(PICTURE_ENDINGS)})$", re.IGNORECASE)
_ENDINGS = re.compile(rf"(\.({'|'.join(STEM_ENDINGS)}))+$", re.IGNORECASE)


class CandidateIndex:
    """Finds the candidate that another program's path means, even if the files have moved."""

    def __init__(self, paths: Sequence[str]) -> None:
        self._paths = paths
        self._by_stem: defaultdict[str, list[int]] = defaultdict(list)
        for row, path in enumerate(paths):
            self._by_stem[_parts(path or "")[-1]].append(row)

    def find(self, given: str, folder: Path) -> list[int]:
        """The rows that fit a path relative to `folder` best. More than one is ambiguous."""
        whole = os.path.join(folder.absolute(), given.replace("\\", "/"))
        wanted = _parts(given)
        rows = self._by_stem.get(wanted[-1], [])
        if exact := [row for row in rows if identity(self._paths[row]) == identity(whole)]:
            return exact[-1:]
        is_picture = _PICTURE.search(given) is not None
        if not is_picture and os.path.isfile(whole):
            rows = [row for row in rows if _could_be_copy(whole, self._paths[row])]
        shared = {row: _shared_end(wanted, _parts(self._paths[row])) for row in rows}
        # Pictures are kept in folders of their own; otherwise the folder's name must agree.
        least = 1 if is_picture else min(len(wanted), 2)
        most = max([least, *shared.values()])
        return [row for row, count in shared.items() if count == most]


def read_labels(path: Path, label_column: str | None = None) -> pl.DataFrame:
    """The file as a table with `path` and `label`, and whatever else it has."""
    table = read_table(path)
    if "labels_version" in table.columns and (table["labels_version"] > LABELS_VERSION).any():
        raise CandsiftError(f"{path}: was written by a newer candsift; upgrade to read it")
    if "path" not in table.columns and table.columns[0] == "column_1":
        table = table.rename({"column_1": "path"})
    name = choose_label_column(table, label_column, str(path))
    if "path" not in table.columns or name in (None, "path"):
        raise CandsiftError(
            f"{path}: needs the columns path and label; it has {', '.join(table.columns)}"
        )
    table = table.with_columns(pl.col("path").cast(pl.String), label=pl.col(name).cast(pl.String))
    return table.filter(pl.col("path") != "")


def labelled_files(labels: pl.DataFrame, path: Path) -> list[str]:
    """The files that have a verdict, for when the user names no candidates."""
    found = []
    for given, label in labels.select("path", "label").iter_rows():
        if meaning(label) is not None:
            whole = str(path.parent / given)
            bare = _PICTURE.sub("", whole)
            choices = (bare, *(f"{bare}.{ending}" for ending in ENDINGS))
            found.append(next(filter(os.path.isfile, choices), bare))
    return found


def match_labels(labels: pl.DataFrame, path: Path, candidates: Sequence[str]) -> list[int | None]:
    """For each candidate, its row of the label file."""
    index = CandidateIndex(candidates)
    matched: list[int | None] = [None] * len(candidates)
    verdicts = [meaning(label) for label in labels["label"]]
    strays = []
    for row, given in enumerate(labels["path"]):
        if verdicts[row] is None:
            continue
        places = index.find(given, path.parent)
        if len(places) > 1:
            raise CandsiftError(
                f"{path}: {given} could be {candidates[places[0]]} or {candidates[places[1]]}; "
                "give its path relative to the label file"
            )
        if not places:
            strays.append(given)
            continue
        earlier = matched[places[0]]
        if earlier is not None and verdicts[earlier] != verdicts[row]:
            raise CandsiftError(
                f"{path}: contradictory labels: {given} is both "
                f"{labels['label'][earlier]} and {labels['label'][row]}"
            )
        matched[places[0]] = row
    if strays and all(row is None for row in matched):
        raise CandsiftError(
            f"{path}: its labels match no candidate. Paths are taken relative to the label file: "
            f"it has {strays[0]}, and the first candidate is {next(iter(candidates), 'missing')}"
        )
    if strays:
        log.warning("%s: %d labels match no candidate, such as %s", path, len(strays), strays[0])
    return matched


def _parts(path: str) -> list[str]:
    parts = re.split(r"[/\\]", _ENDINGS.sub("", path))
    return [part for part in parts if part not in ("", ".", "..")] or [""]


def _shared_end(first: list[str], second: list[str]) -> int:
    shared = common_length([first[::-1], second[::-1]])
    return len(first) if shared == len(second) else shared


def _could_be_copy(first: str, second: str) -> bool:
    return not os.path.isfile(second) or filecmp.cmp(first, second, shallow=False)
