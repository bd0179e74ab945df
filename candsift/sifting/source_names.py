"""Name each source.

Nothing is stored between runs, so a name must follow from the detections alone. A short name, such
as 714ms_19h+20, gives the period and sky position of the earliest detection, so coarsely that the
others would mostly give the same. A long name adds a few characters of that detection's ID.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from candsift.candidate import Floats
from candsift.catalog.records import DEG_PER_HOUR
from candsift.readers.sky import to_angles
from candsift.sifting.comparing import Comparisons
from candsift.sifting.detections import Detections

SHORT_NAME_PATTERN = r"([\d.e+-]+ms_(\d\dh[+-]\d\d|nowhere)|unknown_signal)"
_LONG_NAME = pl.concat_str("short_name", "suffix", separator="_")
_SUFFIX_LENGTH = 6
_PERIOD_FIGURES = 3
_DEC_STEP_DEG = 10


class SourceNames(NamedTuple):
    """The names of each candidate's source."""

    name: pl.Series
    aliases: pl.Series
    """The other names that some of its nights alone would give it, separated by semicolons."""


def name_sources(
    detections: Detections, compared: Comparisons, ids: pl.Series, stored_period_s: Floats
) -> SourceNames:
    """Name each candidate's source. A known pulsar's source has its name in the catalogue."""
    source = compared.source
    each_row = np.arange(len(source))
    rows = np.flatnonzero((compared.observation_seed == each_row) | (source == each_row))
    # Likely pulsars come first, then the earliest observation, and then the highest S/N.
    is_pulsar, observation = detections.is_pulsar[rows], detections.observation[rows]
    rows = rows[np.lexsort((-detections.snr[rows], observation, ~is_pulsar))]
    groups = pl.DataFrame(
        {
            "source": source[rows],
            "is_pulsar": detections.is_pulsar[rows],
            "known": compared.known_pulsar.gather(rows).replace("", None),
            "short_name": _make_short_names(
                detections.frequency_hz[rows], detections.direction[rows]
            ),
            "suffix": _make_suffixes(ids.gather(rows), stored_period_s[rows]),
        }
    )
    names = _index_by_source(_name_after_first_groups(groups), len(source))
    in_catalog = groups.drop_nulls("known")
    names = names.scatter(in_catalog["source"], in_catalog["known"])
    aliases = _list_aliases(groups.with_columns(name=names.gather(groups["source"])))
    return SourceNames(
        name=names.gather(source), aliases=_index_by_source(aliases, len(source)).gather(source)
    )


def _name_after_first_groups(groups: pl.DataFrame) -> pl.DataFrame:
    """Return each source's name as `text`. A short name goes to its first likely pulsar only."""
    firsts = groups.filter(pl.col("source").is_first_distinct())
    may_be_short = pl.col("is_pulsar") & pl.col("known").is_null()
    is_short = may_be_short & pl.when(may_be_short).then("short_name").is_first_distinct()
    return firsts.select("source", text=pl.when(is_short).then("short_name").otherwise(_LONG_NAME))


def _list_aliases(groups: pl.DataFrame) -> pl.DataFrame:
    """Return, as `text`, what each source's groups would be called alone, if not its `name`."""
    could_differ = pl.col("source").is_duplicated() | pl.col("is_pulsar")
    groups = groups.filter(could_differ, pl.col("known").is_null())
    has_long_name = pl.col("name").str.count_matches("_") > 1
    short = pl.when("is_pulsar").then("short_name")
    long = pl.when(~pl.col("is_pulsar") | has_long_name).then(_LONG_NAME)
    return (
        pl.concat(groups.select("source", "name", text=each) for each in (short, long))
        .filter(pl.col("text") != pl.col("name"))
        .unique(maintain_order=True)
        .group_by("source")
        .agg(pl.col("text").str.join(";"))
    )


def _index_by_source(texts: pl.DataFrame, count: int) -> pl.Series:
    """Return `count` texts, with each `text` at the index `source` and the others empty."""
    return pl.repeat("", count, eager=True).scatter(texts["source"], texts["text"])


def _make_suffixes(ids: pl.Series, period_s: Floats) -> pl.Series:
    """Return the end of each ID or, where there is none, the last digits of the period."""
    columns = pl.DataFrame({"id": ids, "period": pl.Series(period_s, nan_to_null=True)})
    digits = pl.col("period").cast(pl.String).str.replace_all(r"\D", "")
    text = pl.coalesce(pl.col("id").replace("", None), digits, pl.lit(""))
    return columns.select(text.str.tail(_SUFFIX_LENGTH)).to_series()


def _make_short_names(frequency_hz: Floats, direction: Floats) -> pl.Series:
    """Return names such as 714ms_19h+20, with the RA to an hour and the Dec to ten degrees."""
    ra_deg, dec_deg = to_angles(direction)
    parts = pl.DataFrame(
        {
            "period_ms": 1000 / frequency_hz,
            "hour": np.rint(ra_deg / DEG_PER_HOUR) % 24,
            "dec": np.rint(dec_deg / _DEC_STEP_DEG) * _DEC_STEP_DEG,
        }
    )
    period = pl.col("period_ms").round_sig_figs(_PERIOD_FIGURES).cast(pl.String)
    sign = pl.when(pl.col("dec") < 0).then(pl.lit("-")).otherwise(pl.lit("+"))
    position = pl.format("{}h{}{}", _to_two_digits("hour"), sign, _to_two_digits("dec"))
    name = pl.format("{}ms_{}", period.str.strip_suffix(".0"), position.fill_null("nowhere"))
    return parts.fill_nan(None).select(name.fill_null("unknown_signal")).to_series()


def _to_two_digits(column: str) -> pl.Expr:
    return pl.col(column).abs().cast(pl.Int32).cast(pl.String).str.zfill(2)
