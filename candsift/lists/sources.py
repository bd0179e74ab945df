"""One row for each source of a ranked list."""

import numpy as np
import polars as pl

from candsift import tolerances
from candsift.catalog.galaxy import to_galactic
from candsift.errors import CandsiftError
from candsift.lists.filters import is_flagged_rfi
from candsift.lists.joining import join_lists
from candsift.readers.sky import to_angles, to_unit_vectors
from candsift.scoring.graph import to_log_odds
from candsift.sifting.detections import number_observations
from candsift.tables.columns import (
    RANKED_TEXTS,
    SOURCE_COLUMNS,
    get_numbers,
    get_refined_numbers,
    get_texts,
    use_refined_values,
)

_OF_THE_BEST = (
    *("verdict", "period", "dm", "period_frame", "period_epoch_mjd", "galactic_max_dm", "flags"),
    *("possible", "nearby_pulsars", "source_aliases", "path", "id", "reason", "known_harmonic"),
)
_GATHERED = (
    *("source", "epoch", *"xyz", "ra", "dec", "mjd", "snr", "score", "group_best", "known_pulsar"),
    *("label", "label_note", "source_chance", "refined_period_error"),
)


def list_sources(ranked: pl.DataFrame) -> pl.DataFrame:
    """Best first. A source's `score` is its best detection's, raised if it was seen again."""
    if "source" not in ranked.columns:
        raise CandsiftError("the list has no column source; rank its candidates again")
    rows = _detections(join_lists([ranked]))
    is_alone = ~pl.col("source").is_duplicated()
    # Most of a million sources are one detection, and need no grouping.
    sources = pl.concat(
        [_gathered(rows.filter(~is_alone)), _lone(rows.filter(is_alone))], how="diagonal_relaxed"
    )
    del rows
    place = sources.select("x", "y", "z").to_numpy()
    (ra, dec), (longitude, latitude) = to_angles(place), to_galactic(place)
    best, evidence = get_numbers(sources, "best_score"), sources["evidence"].to_numpy()
    raised = np.minimum(
        1 / (1 + np.exp(-to_log_odds(best) - evidence)), tolerances.MOST_RAISED_SCORE
    )
    sources = sources.with_columns(
        score=np.where(evidence > 0, np.maximum(best, raised), best).round(6),
        ra=ra.round(6),
        dec=dec.round(6),
        gl=longitude.round(5),
        gb=latitude.round(5),
    ).fill_nan(None)
    sources = sources.sort(
        "score", "snr", "source", descending=[True, True, False], nulls_last=True
    )
    return sources.with_row_index("rank", 1).select(SOURCE_COLUMNS)


def sort_best_detections_first(ranked: pl.DataFrame) -> pl.DataFrame:
    """Likely pulsars before the rest, then fundamentals before harmonics, then by S/N."""
    is_pulsar = (get_texts(ranked, "verdict") == "pulsar").to_numpy()
    keys = -get_refined_numbers(ranked, "snr"), -get_numbers(ranked, "group_best"), ~is_pulsar
    return ranked[np.lexsort(keys)]


def _detections(ranked: pl.DataFrame) -> pl.DataFrame:
    """With the refined values, and each source's best fundamental first."""
    x, y, z = to_unit_vectors(get_numbers(ranked, "ra"), get_numbers(ranked, "dec")).T
    rows = use_refined_values(ranked).with_columns(
        epoch=number_observations(get_numbers(ranked, "mjd")), x=x, y=y, z=z
    )
    # A list that was read from a file has nulls for empty texts, and empty columns of any type.
    names = (*_OF_THE_BEST, *_GATHERED)
    return sort_best_detections_first(
        rows.select(
            get_texts(rows, name) if name in RANKED_TEXTS else pl.col(name).cast(pl.Float64)
            for name in names
        )
    )


def _gathered(rows: pl.DataFrame) -> pl.DataFrame:
    period, snr, chance = (
        pl.col("period"),
        pl.col("snr").fill_null(1).clip(1),
        pl.col("source_chance"),
    )
    # Harmonics would say nothing of an orbit, and would pull the position to the brightest beam.
    is_alike = (period / period.first() - 1).abs() < 2 * tolerances.GROUP_MOST_ERROR
    alike, weights = period.filter(is_alike), snr.filter(is_alike)
    frames = pl.col("period_frame").filter(is_alike)
    explained = (
        3 * pl.col("refined_period_error").filter(is_alike).fill_null(0).max() * 2 / period.first()
    )
    explained += (
        tolerances.BETWEEN_DAYS_ERROR
        + 2 * tolerances.EARTH_V_OVER_C * (frames == "topocentric").any()
    )
    spread = (alike.max() - alike.min()) / period.first()
    repeats = chance.filter(pl.struct("epoch", "source_chance").is_first_distinct()).drop_nulls()
    # Interference comes back too. A fold that is too coarse to show a pulse has a score of 0.
    could_be_pulsar = (
        ~is_flagged_rfi().any()
        & (pl.first("dm") > tolerances.LEAST_PULSAR_DM).fill_null(True)
        & ((period.first() > tolerances.FASTEST_PULSAR_S) | (pl.first("verdict") == "pulsar"))
        & (pl.max("score") > 0)
    )
    has_label = pl.col("label") != ""
    return rows.group_by("source").agg(
        *(pl.first(name) for name in _OF_THE_BEST),
        *((pl.col(axis).filter(is_alike) * weights).fill_nan(None).mean() for axis in "xyz"),
        pl.max("known_pulsar", "snr"),
        *(pl.col(name).filter(has_label).first().fill_null("") for name in ("label", "label_note")),
        best_score=pl.max("score"),
        detections=pl.len(),
        epochs=pl.n_unique("epoch"),
        beams=pl.struct("ra", "dec").n_unique(),
        first_mjd=pl.min("mjd"),
        last_mjd=pl.max("mjd"),
        period_spread=spread,
        orbit_hint=((spread > explained) & could_be_pulsar & (pl.n_unique("epoch") > 1)).cast(
            pl.Int8
        ),
        chance=pl.when(repeats.len() > 0).then(repeats.product()),
        evidence=(
            (tolerances.REDETECTED_SHARE / repeats).log().clip(0).sum() * could_be_pulsar
        ).fill_null(0),
    )


def _lone(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.select(
        *("source", *_OF_THE_BEST, *"xyz", "known_pulsar", "snr", "label", "label_note"),
        **dict.fromkeys(("detections", "epochs", "beams"), 1),
        best_score="score",
        first_mjd="mjd",
        last_mjd="mjd",
        period_spread=0.0,
        orbit_hint=0,
        evidence=0.0,
    )
