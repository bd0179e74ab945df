"""Read label files (ours, the review page's and CandyJar's), and match them to candidates.

A label that has an ID is matched by that alone. Any other is matched by its path.
"""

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
    choose_label_column,
    format_names,
    interpret_label,
    refuse_ambiguous_yes,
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
from candsift.tables.column_names import normalise_name
from candsift.tables.files import read_table
from candsift.tables.values import get_ids, get_numbers, get_texts

log = logging.getLogger(__name__)

LABELS_VERSION = 3


class LabelFile(NamedTuple):
    """A label file that has been read."""

    path: Path
    rows: pl.DataFrame
    """These have `id`, `path`, `label`, the `EVENT_COLUMNS`, and the file's other columns."""


LabelFiles = str | Path | LabelFile | Sequence[str | Path | LabelFile]


class _Unmatched(NamedTuple):
    """The ID and the path, either of which may be empty, of a label that has no candidate."""

    id: str
    path: str


def read_labels(
    path: Path, label_column: str | None = None, positive: str | None = None
) -> LabelFile:
    """Read one label file, leaving out the rows that have neither a path nor an ID."""
    table = read_table(path)
    if (get_numbers(table, "labels_version") > LABELS_VERSION).any():
        raise CandsiftError(f"{path}: was written by a newer candsift; upgrade to read it")
    # In a file with no header, the first column holds the paths.
    if "path" not in table.columns and table.columns[:1] == ["column_1"]:
        table = table.rename({"column_1": "path"})
    has_wanted_column = normalise_name(label_column or "") in map(normalise_name, table.columns)
    if _is_our_own(table) and not has_wanted_column:
        label_column = None  # The option was meant for another of the files given.
    column = choose_label_column(table, label_column, str(path))
    ids, paths = get_ids(table), get_texts(table, "path")
    names_candidates = "path" in table.columns or (ids != "").any()
    if column in (None, "path", "id") or not names_candidates:
        raise CandsiftError(
            f"{path}: needs the columns path and label; it has {format_names(table.columns)}"
        )
    refuse_ambiguous_yes(table[column], positive, str(path))
    log.info("Labels: column %s of %s.", column, path)
    table = table.with_columns(id=ids, path=paths, label=pl.col(column).cast(pl.String))
    table = add_event_columns(table, path)
    return LabelFile(path, table.filter((pl.col("path") != "") | (pl.col("id") != "")))


def read_label_files(
    files: LabelFiles, label_column: str | None = None, positive: str | None = None
) -> list[LabelFile]:
    """Read one label file or several. Any that has been read already is returned as it is."""
    if isinstance(files, str | Path | LabelFile):
        files = [files]
    return [
        file if isinstance(file, LabelFile) else read_labels(Path(file), label_column, positive)
        for file in files
    ]


def read_labels_to_show(
    paths: Sequence[Path], label_column: str | None, positive: str | None
) -> list[LabelFile]:
    """Read label files for a list or a page, which shows labels as words.

    Whoever reads it will not know `positive`. So if that is given, the labels in other people's
    files are changed to "pulsar" and "nonpulsar".
    """
    files = read_label_files(paths, label_column, positive)
    if positive is None:
        return files
    return [file if _is_our_own(file.rows) else _reword_labels(file, positive) for file in files]


def _is_our_own(table: pl.DataFrame) -> bool:
    return "labels_version" in table.columns


def _reword_labels(file: LabelFile, positive: str) -> LabelFile:
    words = {}
    for label in file.rows["label"].unique():
        meaning = interpret_label(label)
        if meaning:
            words[label] = PULSAR if meaning == interpret_label(positive) else NONPULSAR
    return file._replace(rows=file.rows.with_columns(pl.col("label").replace(words)))


def list_labelled_files(file: LabelFile, moved: Moved = ()) -> list[str]:
    """Return the candidate files that have a verdict, for when the user names no candidates."""
    paths = []
    moves = Moves(file.path)
    for label_id, listed_path, label in file.rows.select("id", "path", "label").iter_rows():
        if interpret_label(label) is None or not listed_path:
            continue
        path = strip_image_extension(resolve_listed_path(listed_path, file.path.parent, moved))
        paths.append(_find_on_disk(path) or moves.new_path(Sought(path, id=label_id)) or path)
    return paths


def _find_on_disk(path: str) -> str | None:
    """Return the path if a file is there, or else the path with a candidate's file extension."""
    choices = [path, *(f"{path}.{extension}" for extension in ENDINGS + SHARED_ENDINGS)]
    return next((choice for choice in choices if read_stamp(choice) != NO_STAMP), None)


def match_labels(
    files: LabelFiles, table: pl.DataFrame, moved: Moved = (), *, must_match: bool = True
) -> pl.DataFrame:
    """Return the label files' current row for each row of the table, or nulls if it has none."""
    files = read_label_files(files)
    events = match_events(files, table, moved, must_match=must_match)
    return choose_current_labels(events, files, len(table))


def choose_current_labels(
    events: pl.DataFrame, files: Sequence[LabelFile], count: int
) -> pl.DataFrame:
    """Return the current event for each of `count` candidates, or nulls if it has none.

    `events` come from `match_events`.
    """
    source = ", ".join(str(file.path) for file in files)
    current = merge_reviewers(events.drop_nulls("candidate"), source)
    event_indices = pl.repeat(None, count, dtype=pl.UInt32, eager=True)
    event_indices.scatter(current["candidate"], pl.int_range(len(current), eager=True))
    return current.drop("candidate").select(pl.all().gather(event_indices))


def match_events(
    files: Sequence[LabelFile], table: pl.DataFrame, moved: Moved = (), *, must_match: bool = True
) -> pl.DataFrame:
    """Return the files' events, with the index of each one's row of the table as `candidate`.

    An event is repeated if the table lists its candidate twice, and has null if it is not listed.
    With `must_match`, it is an error if no event has a candidate.
    """
    index = CandidateIndex(table, moved)
    events_by_file = [_match_file(file, table, index) for file in files]
    events = pl.concat(events_by_file, how="diagonal_relaxed")
    for file, own_events in zip(files, events_by_file, strict=True):
        unmatched = own_events.filter(pl.col("candidate").is_null()).select(_Unmatched._fields)
        if unmatched.is_empty():
            continue
        labels = [_Unmatched(**row) for row in unmatched.unique(maintain_order=True).to_dicts()]
        cause = _explain_unmatched(labels, file.path, index)
        if must_match and events["candidate"].is_null().all():
            raise CandsiftError(f"{file.path}: its labels match no candidate. {cause}")
        log.warning("%s: %d labels match no candidate. %s", file.path, len(labels), cause)
    return events


def _match_file(file: LabelFile, table: pl.DataFrame, index: CandidateIndex) -> pl.DataFrame:
    """Return one file's part of `match_events`."""
    has_verdict = pl.Series(
        [interpret_label(label) is not None for label in file.rows["label"]], dtype=pl.Boolean
    )
    # An empty label that has a time is kept, because it takes back an earlier one.
    events = file.rows.filter(has_verdict | (pl.col("time") != ""))
    start_mjds = map(parse_utc, get_texts(events, "utc"))
    event_indices: list[int] = []
    candidates: list[int | None] = []
    for event_index, (label_id, path, start_mjd) in enumerate(
        zip(events["id"], events["path"], start_mjds, strict=True)
    ):
        if label_id:
            rows = index.find_by_id(label_id)
        else:
            rows = index.find_by_path(path, file.path.parent, start_mjd)
        if not index.are_one_candidate(rows):
            first, second = get_texts(table, "path").gather(rows[:2])
            raise CandsiftError(
                f"{file.path}: {path} could be {first} or {second}; "
                "give its id, or its path relative to the label file"
            )
        rows_or_null: Sequence[int | None] = rows or [None]
        for row in rows_or_null:
            event_indices.append(event_index)
            candidates.append(row)
    return events[event_indices].with_columns(candidate=pl.Series(candidates, dtype=pl.UInt32))


def _explain_unmatched(labels: list[_Unmatched], label_file: Path, index: CandidateIndex) -> str:
    """Return a sentence or two on the likeliest reason why these labels match no candidate."""
    for label in labels:
        if label.id:
            continue
        if folders := index.suggest_move(label.path, label_file.parent):
            return (
                f"{label.path} is in another folder than the candidate of that name, so it may be "
                "from another night. If the files have only moved, give --moved "
                + shlex.quote("=".join(folders))
            )
    first = labels[0]
    if not first.id:
        return f"One is {first.path}; paths are taken relative to the label file."
    if not index.has_every_id:
        return "They have IDs, but some rows of the input have none; run candsift extract again."
    return f"One is {first.path or first.id}: no candidate has the content that was labelled."
