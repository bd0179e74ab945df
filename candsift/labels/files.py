"""Label files: ours, the review page's and CandyJar's. An ID alone attaches its label."""

import logging
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import polars as pl

from candsift.errors import CandsiftError
from candsift.labels.events import add_event_columns, merge_reviewers
from candsift.labels.words import (
    NONPULSAR,
    PULSAR,
    check_sense,
    choose_label_column,
    interpret_label,
)
from candsift.readers.formats import ENDINGS, SHARED_ENDINGS
from candsift.readers.moves import Moves, Sought
from candsift.readers.stamps import NO_STAMP, read_stamp
from candsift.tables.candidate_index import (
    CandidateIndex,
    Moved,
    parse_utc,
    resolve_listed_path,
    strip_image_extension,
)
from candsift.tables.columns import get_ids, get_numbers, get_texts, normalise_name
from candsift.tables.files import read_table

log = logging.getLogger(__name__)

LABELS_VERSION = 3


class LabelFile(NamedTuple):
    path: Path
    rows: pl.DataFrame
    """With `id`, `path`, `label` and the `EVENT_COLUMNS`, and whatever else the file has."""


LabelFiles = str | Path | LabelFile | Sequence[str | Path | LabelFile]


def read_labels(
    path: Path, label_column: str | None = None, positive: str | None = None
) -> LabelFile:
    table = read_table(path)
    if (get_numbers(table, "labels_version") > LABELS_VERSION).any():
        raise CandsiftError(f"{path}: was written by a newer candsift; upgrade to read it")
    if "path" not in table.columns and table.columns[:1] == ["column_1"]:
        table = table.rename({"column_1": "path"})
    if "labels_version" in table.columns and normalise_name(label_column or "") not in map(
        normalise_name, table.columns
    ):
        label_column = None  # It is for another of the files given.
    name = choose_label_column(table, label_column, str(path))
    ids, paths = get_ids(table), get_texts(table, "path")
    if name in (None, "path", "id") or not ("path" in table.columns or (ids != "").any()):
        raise CandsiftError(
            f"{path}: needs the columns path and label; it has {', '.join(table.columns[:12])}"
            + ", …" * (table.width > 12)
        )
    check_sense(table[name], positive, str(path))
    log.info("Labels: column %s of %s.", name, path)
    table = table.with_columns(id=ids, path=paths, label=pl.col(name).cast(pl.String))
    table = add_event_columns(table, path)
    return LabelFile(path, table.filter((pl.col("path") != "") | (pl.col("id") != "")))


def list_labelled_files(file: LabelFile, moved: Moved = ()) -> list[str]:
    """The files that have a verdict, for when the user names no candidates."""
    path, labels = file
    files, moves = [], Moves(path)
    for own_id, given, label in labels.select("id", "path", "label").iter_rows():
        if interpret_label(label) is not None and given:
            bare = strip_image_extension(resolve_listed_path(given, path.parent, moved))
            choices = (bare, *(f"{bare}.{ending}" for ending in ENDINGS + SHARED_ENDINGS))
            place = next((each for each in choices if read_stamp(each) != NO_STAMP), None)
            files.append(place or moves.new_path(Sought(bare, id=own_id)) or bare)
    return files


def read_label_files(
    files: LabelFiles, label_column: str | None = None, positive: str | None = None
) -> list[LabelFile]:
    several = [files] if isinstance(files, str | Path | LabelFile) else files
    return [
        each if isinstance(each, LabelFile) else read_labels(Path(each), label_column, positive)
        for each in several
    ]


def read_labels_to_show(
    paths: Sequence[Path], label_column: str | None, positive: str | None
) -> list[LabelFile]:
    """A list shows labels as words, so those that need `positive` are put into our own."""
    files = read_label_files(paths, label_column, positive)
    if positive is None:
        return files
    given = {
        label for file in files for label in file.rows["label"].unique() if interpret_label(label)
    }
    words = {
        label: PULSAR if interpret_label(label) == interpret_label(positive) else NONPULSAR
        for label in given
    }
    return [
        file
        if "labels_version" in file.rows.columns
        else file._replace(rows=file.rows.with_columns(pl.col("label").replace(words)))
        for file in files
    ]


def match_labels(
    files: LabelFiles, table: pl.DataFrame, moved: Moved = (), *, must_match: bool = True
) -> pl.DataFrame:
    """For each candidate, the row of the label files that stands; nulls where there is none."""
    files = read_label_files(files)
    return choose_current_labels(
        match_events(files, table, moved, must_match=must_match), files, len(table)
    )


def choose_current_labels(
    events: pl.DataFrame, files: Sequence[LabelFile], count: int
) -> pl.DataFrame:
    """The same, from the `match_events` of `count` candidates."""
    standing = merge_reviewers(
        events.drop_nulls("candidate"), ", ".join(str(file.path) for file in files)
    )
    places = pl.repeat(None, count, dtype=pl.UInt32, eager=True)
    places.scatter(standing["candidate"], pl.int_range(len(standing), eager=True))
    return standing.drop("candidate").select(pl.all().gather(places))


def match_events(
    files: Sequence[LabelFile], table: pl.DataFrame, moved: Moved = (), *, must_match: bool = True
) -> pl.DataFrame:
    """The files' rows that say anything, once for each `candidate` that they mean, or with null."""
    index = CandidateIndex(table, moved)
    matched = [_matched(file, table, index) for file in files]
    events = pl.concat((rows for rows, _ in matched), how="diagonal_relaxed")
    for file, (_, strays) in zip(files, matched, strict=True):
        if strays:
            why = _why_stray(strays, file.path, index)
            if must_match and events["candidate"].is_null().all():
                raise CandsiftError(f"{file.path}: its labels match no candidate. {why}")
            log.warning("%s: %d labels match no candidate. %s", file.path, len(strays), why)
    return events


def _matched(
    file: LabelFile, table: pl.DataFrame, index: CandidateIndex
) -> tuple[pl.DataFrame, list[tuple[str, str]]]:
    """Also the ID and the path of each label that matches nothing."""
    path, labels = file
    has_verdict = pl.Series(
        [interpret_label(label) is not None for label in labels["label"]], dtype=pl.Boolean
    )
    # With a time, no verdict takes back an earlier one.
    labels = labels.filter(has_verdict | (pl.col("time") != ""))
    mjds = map(parse_utc, get_texts(labels, "utc"))
    meant: list[Sequence[int | None]] = []
    strays = []
    for own_id, given, mjd in zip(labels["id"], labels["path"], mjds, strict=True):
        places = index.with_id(own_id) if own_id else index.at_path(given, path.parent, mjd)
        if not index.are_one(places):
            first, second = get_texts(table, "path").gather(places[:2])
            raise CandsiftError(
                f"{path}: {given} could be {first} or {second}; "
                "give its id, or its path relative to the label file"
            )
        strays += [(own_id, given)] * (not places)
        meant.append(places or [None])
    rows = [row for row, places in enumerate(meant) for _ in places]
    candidates = pl.Series([place for places in meant for place in places], dtype=pl.UInt32)
    return labels[rows].with_columns(candidate=candidates), list(dict.fromkeys(strays))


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
