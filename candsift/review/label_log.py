"""Keep the review page's labels: those that it starts with, and the file that a server adds to."""

import io
import os
import threading
from pathlib import Path

import polars as pl

from candsift.errors import CandsiftError
from candsift.labels.events import EVENT_COLUMNS, keep_latest, standardise_time
from candsift.labels.files import LABELS_VERSION, read_labels
from candsift.labels.words import interpret_label
from candsift.review.listing import CANDIDATE_KEY
from candsift.tables import write_table
from candsift.tables.candidate_index import CandidateIndex
from candsift.tables.delimited import escape_formulas
from candsift.tables.values import get_texts

Event = dict[str, str]
"""One label as the page holds it, with a text for each of the `_EVENT_FIELDS`."""
_EVENT_FIELDS = ("path", "label", "id", *EVENT_COLUMNS)
LOG_COLUMNS = ("path", "label", "id", "labels_version", *EVENT_COLUMNS)
_HEADER = ",".join(LOG_COLUMNS).encode() + b"\n"
# This is more than the longest path on Linux, and than the page allows in a comment.
_FIELD_LENGTH_LIMIT = 5000


def select_starting_events(events: pl.DataFrame, table: pl.DataFrame) -> list[Event]:
    """Return the events that the page starts with, from the table's `match_events`.

    Those that match no candidate are included, so that an export has other nights' labels too.
    """
    return list_current_events(identify_events(drop_other_nights(events, table), table))


def drop_other_nights(events: pl.DataFrame, table: pl.DataFrame) -> pl.DataFrame:
    """Drop those of the table's `match_events` that only CandyJar's `utc` kept from matching.

    Our files have no `utc`. Saved in one of them, such a label would be given to this night's
    candidate of the same name.
    """
    has_utc = get_texts(events, "utc") != ""
    is_at_risk = events["candidate"].is_null() & (events["id"] == "") & has_utc
    if not is_at_risk.any():
        return events
    index = CandidateIndex(table)
    namesakes = [
        path for path in events["path"].filter(is_at_risk) if index.find_by_path(path, Path())
    ]
    return events.filter(~(is_at_risk & events["path"].is_in(namesakes)))


def identify_events(events: pl.DataFrame, table: pl.DataFrame) -> pl.DataFrame:
    """Give each of the table's `match_events` its candidate's `id`, `path` and `key`."""
    candidates = table.select(pl.col("id", "path").gather(events["candidate"]))
    events = events.with_columns(
        id=candidates["id"].fill_null(events["id"]),
        path=candidates["path"].fill_null(events["path"]),
    )
    return events.with_columns(key=CANDIDATE_KEY)


def list_current_events(events: pl.DataFrame) -> list[Event]:
    """Return each reviewer's current event for each `key`.

    A label that gives no verdict, such as UNCAT, is made empty, so the page does not count it.
    """
    current = keep_latest(events, "key").select(pl.col(_EVENT_FIELDS).fill_null("")).to_dicts()
    for event in current:
        if interpret_label(event["label"]) is None:
            event["label"] = ""
    return current


class LabelLog:
    """A label file that is only ever added to, so that it also keeps each label's history."""

    def __init__(self, path: Path, events: list[Event]) -> None:
        self.path = path
        self.events = events
        self._write_lock = threading.Lock()

    def add(self, events: list[Event]) -> None:
        """Append events to the file. They are on the disk when this returns."""
        events = [_validate_event(event) for event in events]
        rows = pl.DataFrame(events, schema=dict.fromkeys(_EVENT_FIELDS, pl.String))
        lines = io.BytesIO()
        escape_formulas(_to_log_columns(rows)).write_csv(lines, include_header=False)
        with self._write_lock, self.path.open("a+b", buffering=0) as file:
            size = file.seek(0, os.SEEK_END)
            data = lines.getvalue()
            # Someone may have deleted or edited the file since the server started.
            if size == 0:
                data = _HEADER + data
            elif os.pread(file.fileno(), 1, size - 1) != b"\n":
                data = b"\n" + data
            if file.write(data) != len(data):
                file.truncate(size)
                raise OSError(f"{self.path}: the disk is full")
            os.fsync(file.fileno())
            self.events += events


def prepare_log(path: Path) -> None:
    """Make the file ready for labels: create it, or give an older one the columns that it lacks."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+b") as file:
        file.seek(0)
        first_line = file.readline()
        if not first_line:
            file.write(_HEADER)
            return
    if first_line == _HEADER:
        return
    rows = read_labels(path).rows
    if other_columns := [name for name in rows.columns if name not in LOG_COLUMNS]:
        raise CandsiftError(
            f"{path}: has the column {other_columns[0]}, which candsift does not write, so labels "
            f"cannot be added to it. Name another file first: --labels new.csv --labels {path}"
        )
    write_table(path, [_to_log_columns(rows)])


def _to_log_columns(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(labels_version=LABELS_VERSION).select(LOG_COLUMNS)


def _validate_event(sent: Event) -> Event:
    """Return the fields of an event that the page sent, or raise an error if any is wrong."""
    event = {name: sent[name] for name in _EVENT_FIELDS}
    if not all(
        isinstance(text, str) and len(text) < _FIELD_LENGTH_LIMIT for text in event.values()
    ):
        raise ValueError("each field of a label must be a short text")
    if standardise_time(event["time"]) != event["time"]:
        raise ValueError("a label's time must be in the standard form")
    if not (event["id"] or event["path"]):
        raise ValueError("a label needs an ID or a path")
    return event
