"""Log the summary that follows a ranked list or a list of sources."""

import logging
import shlex
from collections import Counter
from pathlib import Path

import polars as pl

from candsift.cli.messages import format_count
from candsift.cli.ranked_inputs import RankedList

log = logging.getLogger(__name__)

_ADJECTIVES = {
    "probably_known": "probably known",
    "labelled": "already labelled",
    "flagged": "RFI-flagged",
}


def summarise_candidates(ranked: RankedList, kept_count: int) -> None:
    """Log what was found among all the candidates, of which the filters kept `kept_count`."""
    rows = ranked.rows
    likely_pulsars = rows.select("verdict", "group", "group_best", "status").filter(
        verdict="pulsar"
    )
    log.info(
        "Ranked %s. The verdict is pulsar (score ≥ %.3f) for %s of them, in %s.",
        format_count(len(rows), "candidate"),
        ranked.threshold,
        f"{len(likely_pulsars):,}",
        format_count(likely_pulsars["group"].n_unique(), "group"),
    )
    _report_statuses(ranked, likely_pulsars.filter(group_best=1)["status"], "group")
    _report_flags(rows)
    repeat_count = int(rows["label_note"].str.contains("another detection").sum())
    if repeat_count:
        log.info(
            "Found %s of sources that are labelled as pulsars.",
            format_count(repeat_count, "new detection"),
        )
    _report_renamed_sources(rows)
    if kept_count < len(rows):
        log.info("Your filters kept %s.", format_count(kept_count, "candidate"))


def summarise_sources(ranked: RankedList, sources: pl.DataFrame) -> None:
    """Log how many sources the candidates make, and how many of those were seen again."""
    passing = sources.filter(pl.col("score") >= ranked.threshold)
    log.info(
        "Found %s among %s. The score is at least %.3f for %s of them, "
        "and another day confirms %s of those.",
        format_count(len(sources), "source"),
        format_count(len(ranked.rows), "candidate"),
        ranked.threshold,
        f"{len(passing):,}",
        f"{passing['confirmed'].sum():,}",
    )
    _report_statuses(ranked, passing["status"], "source")
    _report_renamed_sources(ranked.rows)


def suggest_next_step(output: Path | None, suggestion: str) -> None:
    """If the list went to a file, say so and log `suggestion`, which has {file} for its name."""
    if output and output.is_file():
        log.info("Wrote %s. %s", output, suggestion.format(file=shlex.quote(str(output))))


def _report_statuses(ranked: RankedList, statuses: pl.Series, noun: str) -> None:
    """Log how many of the groups or sources that pass are accounted for, and how many are new."""
    counts = Counter(statuses)
    parts = []
    if ranked.used_catalog:
        known_names = ranked.rows["known_pulsar"].filter(ranked.rows["known_pulsar"] != "")
        parts.append(format_count(known_names.n_unique(), "known pulsar"))
    for status, adjective in _ADJECTIVES.items():
        if counts[status]:
            parts.append(format_count(counts[status], f"{adjective} {noun}"))
    if parts:
        log.info(
            "Found %s; that leaves %s to look at.",
            ", ".join(parts),
            format_count(counts["new"], f"new {noun}"),
        )
    if not ranked.used_catalog:
        _suggest_a_catalog(ranked.rows)


def _suggest_a_catalog(rows: pl.DataFrame) -> None:
    # A catalogue would be of no use for a table that gives no periods.
    if rows["period"].is_not_null().any():
        log.info(
            "Known pulsars are not named, because there is no catalogue. With --catalog, give the "
            "ATNF's psrcat.db (www.atnf.csiro.au/research/pulsar/psrcat) or PRESTO's "
            "lib/psr_catalog.txt."
        )


def _report_flags(rows: pl.DataFrame) -> None:
    # There are few combinations of flags, so it is faster to count them before splitting them.
    combinations = rows["flags"].value_counts().with_columns(pl.col("flags").str.split(";"))
    counts = combinations.explode("flags").filter(pl.col("flags") != "").group_by("flags").sum()
    if counts.is_empty():
        return
    parts = [f"{count:,} as {flag}" for flag, count in counts.sort("flags").iter_rows()]
    log.info("Flagged %s.", ", ".join(parts))
    if "unfamiliar" in counts["flags"]:
        log.info(
            "An unfamiliar candidate is unlike any that the model was trained on, so look at it "
            "whatever its score."
        )


def _report_renamed_sources(rows: pl.DataFrame) -> None:
    names = rows.select("source", "source_aliases", "verdict")
    renamed = names.filter(pl.col("source_aliases") != "", verdict="pulsar")
    if renamed.is_empty():
        return
    example = renamed.row(0, named=True)
    log.info(
        "In a list of fewer nights, %s may have had another name. For example, %s may have been "
        "%s. The column source_aliases gives all such names.",
        format_count(renamed["source"].n_unique(), "likely pulsar"),
        example["source"],
        example["source_aliases"].split(";")[0],
    )
