"""Label files: ours, the review page's and CandyJar's. An ID alone attaches its label."""

import logging
import shlex
from pathlib import Path
from typing import NamedTuple

import polars as pl

from candsift.errors import CandsiftError
from candsift.readers.formats import ENDINGS, SHARED_ENDINGS
from candsift.readers.moves import Moves, Sought
from candsift.readers.stamps import NO_STAMP, stamp_of
from candsift.tables.candidate_index import (
    CandidateIndex,
    Moved,
    mjd_from_text,
    whole_path,
    without_picture_ending,
)
from candsift.tables.columns import ids_in, numbers_in, texts_in
from candsift.tables.files import read_table
from candsift.tables.labels import check_sense, choose_label_column, meaning

log = logging.getLogger(__name__)

LABELS_VERSION = 2


class LabelFile(NamedTuple):
    path: Path
    rows: pl.DataFrame
    """With `id`, `path` and `label`, and whatever else the file has."""


def read_labels(
    path: Path, label_column: str | None = None, positive: str | None = None
) -> LabelFile:
    table = read_table(path)
    if (numbers_in(table, "labels_version") > LABELS_VERSION).any():
        raise CandsiftError(f"{path}: was written by a newer candsift; upgrade to read it")
    if "path" not in table.columns and table.columns[:1] == ["column_1"]:
        table = table.rename({"column_1": "path"})
    name, ids, paths = (
        choose_label_column(table, label_column, str(path)),
        ids_in(table),
        texts_in(table, "path"),
    )
    if name in (None, "path", "id") or not ("path" in table.columns or (ids != "").any()):
        raise CandsiftError(
            f"{path}: needs the columns path and label; it has {', '.join(table.columns[:12])}"
            + ", …" * (table.width > 12)
        )
    check_sense(table[name], positive, str(path))
    log.info("Labels: column %s of %s.", name, path)
    table = table.with_columns(id=ids, path=paths, label=pl.col(name).cast(pl.String))
    return LabelFile(path, table.filter((pl.col("path") != "") | (pl.col("id") != "")))


def labelled_files(file: LabelFile, moved: Moved = ()) -> list[str]:
    """The files that have a verdict, for when the user names no candidates."""
    path, labels = file
    found, moves = [], Moves(path)
    for own_id, given, label in labels.select("id", "path", "label").iter_rows():
        if meaning(label) is not None and given:
            bare = without_picture_ending(whole_path(given, path.parent, moved))
            choices = (bare, *(f"{bare}.{ending}" for ending in ENDINGS + SHARED_ENDINGS))
            place = next((each for each in choices if stamp_of(each) != NO_STAMP), None)
            found.append(place or moves.found(Sought(bare, id=own_id)) or bare)
    return found


def match_labels(file: LabelFile, table: pl.DataFrame, moved: Moved = ()) -> list[int | None]:
    """For each candidate, its row of the label file."""
    path, labels = file
    index, candidates = CandidateIndex(table, moved), texts_in(table, "path")
    matched: list[int | None] = [None] * len(table)
    verdicts = [meaning(label) for label in labels["label"]]
    mjds = map(mjd_from_text, texts_in(labels, "utc"))
    strays = []
    for row, (own_id, given, mjd) in enumerate(
        zip(labels["id"], labels["path"], mjds, strict=True)
    ):
        if verdicts[row] is None:
            continue
        places = index.with_id(own_id) if own_id else index.at_path(given, path.parent, mjd)
        if not index.are_one(places):
            first, second = (candidates[place] for place in places[:2])
            raise CandsiftError(
                f"{path}: {given} could be {first} or {second}; "
                "give its id, or its path relative to the label file"
            )
        if not places:
            strays.append((own_id, given))
        for place in places:
            if (earlier := matched[place]) is not None and verdicts[earlier] != verdicts[row]:
                raise CandsiftError(
                    f"{path}: contradictory labels: {given or own_id} is both "
                    f"{labels['label'][earlier]} and {labels['label'][row]}"
                )
            matched[place] = row
    if strays:
        why = _why_stray(strays, path, index)
        if all(row is None for row in matched):
            raise CandsiftError(f"{path}: its labels match no candidate. {why}")
        log.warning("%s: %d labels match no candidate. %s", path, len(strays), why)
    return matched


def _why_stray(strays: list[tuple[str, str]], path: Path, index: CandidateIndex) -> str:
    for own_id, given in strays:
        if not own_id and (folders := index.likely_move(given, path.parent)):
            return (
                f"{given} names another folder than the candidate of that name, which may be of "
                "another night. If the files have only moved, give --moved "
                + shlex.quote("=".join(folders))
            )
    own_id, given = strays[0]
    if not own_id:
        return f"One is {given}; paths are taken relative to the label file."
    if not index.has_every_id:
        return "They have IDs, but some rows of the input have none; run candsift extract again."
    return f"One is {given or own_id}: no candidate has the content that was labelled."
