"""The review page's labels: those that it starts with, and the file that a server adds them to."""

import io
import os
import threading
from pathlib import Path

import polars as pl

from candsift.errors import CandsiftError
from candsift.labels.events import EVENT_COLUMNS, keep_latest, standardise_time
from candsift.labels.files import LABELS_VERSION, read_labels
from candsift.tables import write_table
from candsift.tables.delimited import escape_formulas

Event = dict[str, str]
_FIELDS = ("path", "label", "id", *EVENT_COLUMNS)
_COLUMNS = ("path", "label", "id", "labels_version", *EVENT_COLUMNS)
_HEADER = ",".join(_COLUMNS).encode() + b"\n"
_MOST_LETTERS = 5000


def select_starting_events(events: pl.DataFrame, table: pl.DataFrame) -> list[Event]:
    """Of `match_events`, those that stand, under their candidates' IDs. Other nights' too."""
    own = table.select(pl.col("id", "path").gather(events["candidate"]))
    events = events.with_columns(own[name].fill_null(events[name]) for name in own.columns)
    keyed = events.with_columns(key=pl.col("id").replace("", None).fill_null(pl.col("path")))
    return keep_latest(keyed, "key").select(pl.col(_FIELDS).fill_null("")).to_dicts()


class LabelLog:
    """A label file that is only ever added to, so that it also keeps each label's history."""

    def __init__(self, path: Path, events: list[Event]) -> None:
        self.path, self.events = path, events
        self._writing = threading.Lock()

    def add(self, events: list[Event]) -> None:
        """They are on the disk when this returns."""
        events = [_checked(event) for event in events]
        rows = pl.DataFrame(events, dict.fromkeys(_FIELDS, pl.String))
        escape_formulas(_in_order(rows)).write_csv(lines := io.BytesIO(), include_header=False)
        with self._writing, self.path.open("a+b", buffering=0) as file:
            size = file.seek(0, os.SEEK_END)
            ends_a_line = os.pread(file.fileno(), 1, max(size - 1, 0)) == b"\n"
            data = (b"" if ends_a_line else b"\n" if size else _HEADER) + lines.getvalue()
            if file.write(data) != len(data):
                file.truncate(size)
                raise OSError(f"{self.path}: the disk is full")
            os.fsync(file.fileno())
            self.events += events


def prepare_log(path: Path) -> None:
    """Make sure that labels can be added to the file. One of an older version gains the columns."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+b") as file:
        file.seek(0)
        if not (first_line := file.readline()):
            file.write(_HEADER)
        if first_line in (b"", _HEADER):
            return
    rows = read_labels(path).rows
    if others := [name for name in rows.columns if name not in _COLUMNS]:
        raise CandsiftError(
            f"{path}: has the column {others[0]}, so it is not candsift's to add to. Name another "
            f"file first, as in: --labels new.csv --labels {path}"
        )
    write_table(path, [_in_order(rows)])


def _in_order(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(labels_version=LABELS_VERSION).select(_COLUMNS)


def _checked(event: Event) -> Event:
    texts = {name: event[name] for name in _FIELDS}
    if not all(isinstance(text, str) and len(text) < _MOST_LETTERS for text in texts.values()):
        raise ValueError("a label's fields are short texts")
    if standardise_time(texts["time"]) != texts["time"] or not (texts["id"] or texts["path"]):
        raise ValueError("a label needs a time in the standard form, and an ID or a path")
    return texts
