"""Merge the labels that reviewers have given to one candidate.

An "event" is one label, given by one reviewer at one time. Events merge by these rules:

- Each reviewer's latest event is their current one.
- An event with no time is older than any that has one.
- Of two events at one time, the one whose label sorts last is current.
- An event with neither time nor reviewer, as in older files, is dropped if any event has a time.

The review page has a copy of these rules, in review/static/label_book.js.
"""

import logging
from datetime import UTC, datetime
from pathlib import Path

import polars as pl

from candsift.errors import CandsiftError
from candsift.labels.words import DISPUTED, interpret_label
from candsift.tables.column_names import normalise_name
from candsift.tables.values import get_texts

log = logging.getLogger(__name__)

EVENT_COLUMNS = ("time", "reviewer", "comment")
_REVIEWER = pl.col("reviewer").str.to_lowercase()
_HAS_NO_TIME = pl.col("time") == ""
# Our files put an apostrophe before any text that a spreadsheet would run as a formula.
_ESCAPED_FORMULA = r"^'([=+\-@])"


def add_event_columns(table: pl.DataFrame, source: Path) -> pl.DataFrame:
    """Return the table with the `EVENT_COLUMNS` as text, and its times in the standard form.

    A time that cannot be read is an error in one of our own files. In anyone else's it is left
    empty, because their `time` column may mean something else.
    """
    spellings = {normalise_name(name): name for name in table.columns}
    columns = {}
    for name in EVENT_COLUMNS:
        texts = get_texts(table, spellings.get(name, name)).str.strip_chars()
        columns[name] = texts.str.replace(_ESCAPED_FORMULA, "$1")
    standard_times = {text: standardise_time(text) for text in columns["time"].unique()}
    unreadable = [text for text, time in standard_times.items() if text and not time]
    if unreadable and "labels_version" in table.columns:
        raise CandsiftError(
            f"{source}: the time {unreadable[0]!r} is not of the form 2027-01-31T23:59:59Z; "
            "correct it, or leave it empty"
        )
    columns["time"] = columns["time"].replace(standard_times)
    return table.with_columns(**columns)


def standardise_time(text: str) -> str:
    """Return an ISO 8601 time in UTC to the millisecond, or "" if the text is not a time.

    Times in this form sort correctly as text.
    """
    try:
        time = datetime.fromisoformat(text)
        if time.tzinfo:
            time = time.astimezone(UTC).replace(tzinfo=None)
    except (ValueError, OverflowError):
        return ""
    return time.isoformat(timespec="milliseconds") + "Z"


def keep_latest(events: pl.DataFrame, key: str) -> pl.DataFrame:
    """Return each reviewer's current event for each value of the column `key`, oldest first."""
    ordered = events.sort("time", pl.col("label").fill_null(""), "comment", maintain_order=True)
    latest = ordered.filter(pl.struct(key, _REVIEWER).is_last_distinct())
    has_time_or_reviewer = ~_HAS_NO_TIME | (pl.col("reviewer") != "")
    return latest.filter(has_time_or_reviewer | _HAS_NO_TIME.all().over(key))


def refuse_contradictions(events: pl.DataFrame, key: str, source: str) -> None:
    """Raise an error if one reviewer's labels differ in meaning and no time says which is later.

    The column `key` says which events are of one candidate. T1_CAND and T2_CAND both mean a
    pulsar, so they do not contradict each other.
    """
    all_untimed = _HAS_NO_TIME.all().over(key, _REVIEWER)
    meanings_differ = _interpret_labels(events).n_unique().over(key, _REVIEWER) > 1
    contradictions = events.filter(all_untimed & meanings_differ)
    if contradictions.is_empty():
        return
    example = _select_first_candidate(contradictions, key)
    first, second = example.unique("meaning", keep="first", maintain_order=True)["label"].head(2)
    raise CandsiftError(
        f"{source}: contradictory labels: {_name_candidate(example)} is both {first} and "
        f"{second}; remove one of them"
    )


def merge_reviewers(events: pl.DataFrame, source: str) -> pl.DataFrame:
    """Return one event for each `candidate` that has a verdict: the latest of its current ones.

    Its label is DISPUTED if the reviewers' labels differ in meaning.
    """
    refuse_contradictions(events, "candidate", source)
    meaning = _interpret_labels(events)
    current = keep_latest(events, "candidate").filter(meaning.is_not_null())
    is_disputed = meaning.n_unique().over("candidate") > 1
    _warn_of_disputes(current.filter(is_disputed), source)
    differing_in_class = current.filter(~is_disputed, pl.n_unique("label").over("candidate") > 1)
    if len(differing_in_class):
        log.info(
            "%s: reviewers differ on the class of %d candidates; the latest is used.",
            source,
            differing_in_class["candidate"].n_unique(),
        )
    label = pl.when(is_disputed).then(pl.lit(DISPUTED)).otherwise("label")
    return current.with_columns(label=label).unique("candidate", keep="last", maintain_order=True)


def _interpret_labels(events: pl.DataFrame) -> pl.Expr:
    """Return an expression for the meaning of each event's label, as `interpret_label` gives it."""
    meanings = {label: interpret_label(label) for label in events["label"].drop_nulls().unique()}
    return pl.col("label").replace_strict(meanings, default=None, return_dtype=pl.String)


def _warn_of_disputes(disputed: pl.DataFrame, source: str) -> None:
    if disputed.is_empty():
        return
    example = _select_first_candidate(disputed, "candidate")
    opinions = [
        f"{event['label']} by {event['reviewer'] or 'no name'}" for event in example.to_dicts()
    ]
    log.warning(
        "%s: reviewers disagree on %d candidates, so they count as unlabelled. One is %s: %s.",
        source,
        disputed["candidate"].n_unique(),
        _name_candidate(example),
        ", ".join(opinions),
    )


def _select_first_candidate(events: pl.DataFrame, key: str) -> pl.DataFrame:
    """Return the first candidate's events, each with its `meaning`, as an example for a message."""
    return events.filter(pl.col(key) == events[key][0]).with_columns(
        meaning=_interpret_labels(events)
    )


def _name_candidate(events: pl.DataFrame) -> str:
    return events["path"][0] or events["id"][0]
