"""Name each source.

Nothing is stored between runs, so a name must follow from the detections alone. It is the period
and the place of the earliest, both so coarse that the others would mostly give the same.
"""

import numpy as np
import polars as pl

from candsift.candidate import Floats
from candsift.readers.sky import to_angles
from candsift.sifting.detections import Detections

SHORT_NAME_PATTERN = r"([\d.e+-]+ms_(\d\dh[+-]\d\d|nowhere)|unknown_signal)"
_LONG_NAME = pl.concat_str("short", "key", separator="_")


def name_sources(
    detections: Detections,
    sources: np.ndarray,
    is_seed: np.ndarray,
    known: pl.Series,
    keys: pl.Series,
) -> tuple[pl.Series, pl.Series]:
    """Each row's source's name, and the other names that some of its nights alone would give.

    `known` is each row's catalogue name, and `keys` tells its content from any other's.
    """
    rows = np.flatnonzero(is_seed | (sources == np.arange(len(sources))))
    is_pulsar, observation = detections.is_pulsar[rows], detections.observation[rows]
    rows = rows[np.lexsort((-detections.snr[rows], observation, ~is_pulsar))]
    # Likely pulsars first, and of those the earliest.
    groups = pl.DataFrame(
        {
            "source": sources[rows],
            "is_pulsar": detections.is_pulsar[rows],
            "known": known.gather(rows).replace("", None),
            "short": _short_names(detections.frequency_hz[rows], detections.direction[rows]),
            "key": keys.gather(rows),
        }
    )
    names = _by_source(_first_claims(groups), len(sources))
    in_catalog = groups.drop_nulls("known")
    names = names.scatter(in_catalog["source"], in_catalog["known"])
    aliases = _aliases(groups.with_columns(name=names.gather(groups["source"])))
    return names.gather(sources), _by_source(aliases, len(sources)).gather(sources)


def _first_claims(groups: pl.DataFrame) -> pl.DataFrame:
    """Each source is named for its first group. Only one likely pulsar can have a short name."""
    firsts = groups.filter(pl.col("source").is_first_distinct())
    may_be_short = pl.col("is_pulsar") & pl.col("known").is_null()
    is_short = may_be_short & pl.when(may_be_short).then("short").is_first_distinct()
    return firsts.select("source", text=pl.when(is_short).then("short").otherwise(_LONG_NAME))


def _aliases(groups: pl.DataFrame) -> pl.DataFrame:
    """What each source's groups would be called alone, where that is not its `name`."""
    could_differ = pl.col("source").is_duplicated() | pl.col("is_pulsar")
    groups = groups.filter(could_differ, pl.col("known").is_null())
    has_long_name = pl.col("name").str.count_matches("_") > 1
    short = pl.when("is_pulsar").then("short")
    long = pl.when(~pl.col("is_pulsar") | has_long_name).then(_LONG_NAME)
    return (
        pl.concat(groups.select("source", "name", text=each) for each in (short, long))
        .filter(pl.col("text") != pl.col("name"))
        .unique(maintain_order=True)
        .group_by("source")
        .agg(pl.col("text").str.join(";"))
    )


def _by_source(texts: pl.DataFrame, count: int) -> pl.Series:
    return pl.repeat("", count, eager=True).scatter(texts["source"], texts["text"])


def _short_names(frequency_hz: Floats, direction: Floats) -> pl.Series:
    """Such as 714ms_19h+20: three figures of the period, the nearest hour and ten degrees."""
    ra, dec = to_angles(direction)
    parts = pl.DataFrame(
        {"ms": 1000 / frequency_hz, "hour": np.rint(ra / 15) % 24, "dec": np.rint(dec / 10) * 10}
    )
    period = pl.col("ms").round_sig_figs(3).cast(pl.String).str.strip_suffix(".0")
    hour, degrees = (
        pl.col(name).abs().cast(pl.Int32).cast(pl.String).str.zfill(2) for name in ("hour", "dec")
    )
    sign = pl.when(pl.col("dec") < 0).then(pl.lit("-")).otherwise(pl.lit("+"))
    place = pl.format("{}h{}{}", hour, sign, degrees).fill_null("nowhere")
    return (
        parts.fill_nan(None)
        .select(pl.format("{}ms_{}", period, place).fill_null("unknown_signal"))
        .to_series()
    )
