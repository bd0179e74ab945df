"""A label is an event, by one reviewer at one time. This is the one rule by which events merge.

Each reviewer's latest stands. One with no time is older than any that has one, and of two at one
time the label that sorts last stands. One with neither time nor reviewer, as in older files, gives
way to anyone's that has a time. The review page has the same rule.
"""

import logging
from datetime import UTC, datetime
from pathlib import Path

import polars as pl

from candsift.errors import CandsiftError
from candsift.labels.words import DISPUTED, interpret_label
from candsift.tables.columns import get_texts, normalise_name

log = logging.getLogger(__name__)

EVENT_COLUMNS = ("time", "reviewer", "comment")
_REVIEWER = pl.col("reviewer").str.to_lowercase()


def add_event_columns(table: pl.DataFrame, source: Path) -> pl.DataFrame:
    """As text, with times in the one form that sorts."""
    given = {normalise_name(name): name for name in table.columns}
    texts = {
        name: get_texts(table, given.get(name, name)).str.strip_chars() for name in EVENT_COLUMNS
    }
    # The mark that kept a spreadsheet from running the text.
    texts = {name: each.str.replace(r"^'([=+\-@])", "$1") for name, each in texts.items()}
    times = {text: standardise_time(text) for text in texts["time"].unique()}
    if "labels_version" in table.columns and (
        wrong := [text for text in times if text and not times[text]]
    ):
        raise CandsiftError(
            f"{source}: the time {wrong[0]!r} is not of the form 2027-01-31T23:59:59Z"
        )
    return table.with_columns(**texts | {"time": texts["time"].replace(times)})


def standardise_time(text: str) -> str:
    """In UTC to the millisecond, or "" for what is no time."""
    try:
        time = datetime.fromisoformat(text)
        time = time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time
    except (ValueError, OverflowError):
        return ""
    return time.isoformat(timespec="milliseconds") + "Z"


def keep_latest(events: pl.DataFrame, key: str) -> pl.DataFrame:
    """Each reviewer's standing event, for each value of the key."""
    ordered = events.sort("time", pl.col("label").fill_null(""), "comment", maintain_order=True)
    standing = ordered.filter(pl.struct(key, _REVIEWER).is_last_distinct())
    is_bare = (pl.col("time") == "") & (pl.col("reviewer") == "")
    return standing.filter(~is_bare | (pl.col("time") == "").all().over(key))


def merge_reviewers(events: pl.DataFrame, source: str) -> pl.DataFrame:
    """One row for each `candidate` that has a verdict. It is DISPUTED if reviewers differ."""
    verdicts = {label: interpret_label(label) for label in events["label"].drop_nulls().unique()}
    verdict = pl.col("label").replace_strict(verdicts, default=None, return_dtype=pl.String)
    is_untimed = (pl.col("time") == "").all().over("candidate", _REVIEWER)
    clashes = events.filter(is_untimed & (verdict.n_unique().over("candidate", _REVIEWER) > 1))
    if len(clashes):
        one = clashes.filter(candidate=clashes["candidate"][0])
        raise CandsiftError(
            f"{source}: contradictory labels: {one['path'][0] or one['id'][0]} is both "
            + " and ".join(one["label"].unique(maintain_order=True)[:2])
        )
    standing = keep_latest(events, "candidate").filter(verdict.is_not_null())
    is_disputed = verdict.n_unique().over("candidate") > 1
    if len(disputed := standing.filter(is_disputed)):
        one = disputed.filter(candidate=disputed["candidate"][0])
        log.warning(
            "%s: reviewers disagree on %d candidates, so they count as unlabelled. One is %s: %s.",
            source,
            disputed["candidate"].n_unique(),
            one["path"][0] or one["id"][0],
            ", ".join(
                f"{label} by {name or 'no name'}"
                for label, name in one.select("label", "reviewer").rows()
            ),
        )
    if count := standing.filter(~is_disputed, pl.n_unique("label").over("candidate") > 1)[
        "candidate"
    ].n_unique():
        log.info(
            "%s: reviewers differ on the class of %d candidates; the latest is used.", source, count
        )
    standing = standing.with_columns(
        label=pl.when(is_disputed).then(pl.lit(DISPUTED)).otherwise("label")
    )
    return standing.unique("candidate", keep="last", maintain_order=True)
