"""Reduce a ranked list, which has a row for each detection, to one row for each source."""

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
from candsift.tables.columns import RANKED_TEXTS, SOURCE_COLUMNS
from candsift.tables.values import get_numbers, get_refined_numbers, get_texts, use_refined_values

# The components of the unit vector towards a beam. Unlike RA and Dec, they can be averaged.
_DIRECTION_COLUMNS = ("x", "y", "z")
# A source takes these from its best detection.
_COPIED_COLUMNS = (
    *("verdict", "period", "dm", "period_frame", "period_epoch_mjd", "galactic_max_dm", "flags"),
    *("possible", "nearby_pulsars", "source_aliases", "path", "id", "reason", "known_harmonic"),
)
# A source's other values are computed from these columns of all its detections.
_COMBINED_COLUMNS = (
    *("source", "epoch", *_DIRECTION_COLUMNS, "ra", "dec", "mjd", "snr", "score", "group_best"),
    *("known_pulsar", "label", "label_note", "source_chance", "refined_period_error"),
)
# A measured period may lie this many standard errors from the true one.
_PERIOD_SIGMAS = 3
# A detection whose S/N is unknown, or lower than this, still counts towards the mean position.
_LEAST_POSITION_WEIGHT = 1


def list_sources(ranked: pl.DataFrame) -> pl.DataFrame:
    """Return one row for each source of a ranked list, best first.

    A source's `score` is that of its best detection, raised if the source was seen again.
    """
    if "source" not in ranked.columns:
        raise CandsiftError(
            "the list has no column named source. Rank its candidates again to add that column."
        )
    detections = _prepare_detections(join_lists([ranked]))
    # Most of a million sources have one detection, and leaving those out of the grouping is faster.
    is_repeated = pl.col("source").is_duplicated()
    sources = pl.concat(
        [
            _combine_repeated_detections(detections.filter(is_repeated)),
            _convert_single_detections(detections.filter(~is_repeated)),
        ],
        how="diagonal_relaxed",
    )
    del detections
    directions = sources.select(_DIRECTION_COLUMNS).to_numpy()
    ra, dec = to_angles(directions)
    longitude, latitude = to_galactic(directions)
    scores = _raise_scores(get_numbers(sources, "best_score"), sources["evidence"].to_numpy())
    sources = sources.with_columns(
        score=scores.round(6),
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
    """Sort likely pulsars before the rest, then fundamentals before harmonics, then by S/N."""
    is_pulsar = (get_texts(ranked, "verdict") == "pulsar").to_numpy()
    is_fundamental = get_numbers(ranked, "group_best")
    snr = get_refined_numbers(ranked, "snr")
    # lexsort goes by the last key first, and puts the lowest values first.
    return ranked[np.lexsort((-snr, -is_fundamental, ~is_pulsar))]


def _raise_scores(best_scores: np.ndarray, evidence: np.ndarray) -> np.ndarray:
    """Add the evidence of repeated detections, in log odds, to each source's best score."""
    log_odds = to_log_odds(best_scores) + evidence
    raised = np.minimum(1 / (1 + np.exp(-log_odds)), tolerances.MOST_RAISED_SCORE)
    return np.where(evidence > 0, np.maximum(best_scores, raised), best_scores)


def _prepare_detections(ranked: pl.DataFrame) -> pl.DataFrame:
    """Return the columns that are needed, with refined values and the best detections first."""
    x, y, z = to_unit_vectors(get_numbers(ranked, "ra"), get_numbers(ranked, "dec")).T
    rows = use_refined_values(ranked).with_columns(
        epoch=number_observations(get_numbers(ranked, "mjd")), x=x, y=y, z=z
    )
    # A list that was read from a file has nulls for empty texts, and empty columns of any type.
    columns = (
        get_texts(rows, name) if name in RANKED_TEXTS else pl.col(name).cast(pl.Float64)
        for name in (*_COPIED_COLUMNS, *_COMBINED_COLUMNS)
    )
    return sort_best_detections_first(rows.select(columns))


def _combine_repeated_detections(detections: pl.DataFrame) -> pl.DataFrame:
    """Return a row for each source. The detections must be sorted with the best first."""
    period = pl.col("period")
    # Only detections at the best one's period count towards the spread and the position. Harmonics
    # would say nothing of an orbit, and would pull the position to the brightest beam.
    has_best_period = (period / period.first() - 1).abs() < 2 * tolerances.GROUP_MOST_ERROR
    periods = period.filter(has_best_period)
    period_spread = (periods.max() - periods.min()) / period.first()
    snr = pl.col("snr").fill_null(_LEAST_POSITION_WEIGHT).clip(_LEAST_POSITION_WEIGHT)
    mean_direction = [
        (pl.col(axis).filter(has_best_period) * snr.filter(has_best_period)).fill_nan(None).mean()
        for axis in _DIRECTION_COLUMNS
    ]

    # The members of a group all have one false-alarm probability, which must count only once.
    is_new_repeat = pl.struct("epoch", "source_chance").is_first_distinct()
    false_alarm_probabilities = pl.col("source_chance").filter(is_new_repeat).drop_nulls()
    log_odds = (tolerances.REDETECTED_SHARE / false_alarm_probabilities).log().clip(0).sum()

    has_label = pl.col("label") != ""
    sources = detections.group_by("source").agg(
        *(pl.first(name) for name in _COPIED_COLUMNS),
        *mean_direction,
        pl.max("known_pulsar", "snr"),
        *(pl.col(name).filter(has_label).first().fill_null("") for name in ("label", "label_note")),
        best_score=pl.max("score"),
        detections=pl.len(),
        epochs=pl.n_unique("epoch"),
        beams=pl.struct("ra", "dec").n_unique(),
        first_mjd=pl.min("mjd"),
        last_mjd=pl.max("mjd"),
        period_spread=period_spread,
        chance=pl.when(false_alarm_probabilities.len() > 0).then(
            false_alarm_probabilities.product()
        ),
        evidence=log_odds,
        is_rfi=is_flagged_rfi().any(),
        period_error=pl.col("refined_period_error").filter(has_best_period).fill_null(0).max(),
        is_topocentric=(pl.col("period_frame").filter(has_best_period) == "topocentric").any(),
    )
    varies_in_period = pl.col("period_spread") > _compute_spread_without_orbit()
    return sources.with_columns(
        orbit_hint=(varies_in_period & _could_be_pulsar() & (pl.col("epochs") > 1)).cast(pl.Int8),
        evidence=pl.when(_could_be_pulsar()).then("evidence").fill_null(0),
    )


def _compute_spread_without_orbit() -> pl.Expr:
    """Return the range of periods that an isolated pulsar could show, as a fraction of its period.

    The factors of 2 are there because two periods can be off in opposite directions.
    """
    from_errors = 2 * _PERIOD_SIGMAS * pl.col("period_error") / pl.col("period")
    from_earths_motion = (
        pl.when("is_topocentric").then(2 * tolerances.EARTH_V_OVER_C).otherwise(0.0)
    )
    return from_errors + (tolerances.BETWEEN_DAYS_ERROR + from_earths_motion)


def _could_be_pulsar() -> pl.Expr:
    """Return whether it is a good sign that a source was seen again, as RFI comes back too."""
    is_dispersed = (pl.col("dm") > tolerances.LEAST_PULSAR_DM).fill_null(True)
    is_slow_enough = pl.col("period") > tolerances.FASTEST_PULSAR_S
    # A fold that is too coarse to show a pulse has a score of 0.
    could_show_a_pulse = pl.col("best_score") > 0
    return (
        ~pl.col("is_rfi")
        & is_dispersed
        & (is_slow_enough | (pl.col("verdict") == "pulsar"))
        & could_show_a_pulse
    )


def _convert_single_detections(detections: pl.DataFrame) -> pl.DataFrame:
    """Return a row for each source that was detected only once."""
    return detections.select(
        "source",
        *_COPIED_COLUMNS,
        *_DIRECTION_COLUMNS,
        "known_pulsar",
        "snr",
        "label",
        "label_note",
        detections=1,
        epochs=1,
        beams=1,
        best_score="score",
        first_mjd="mjd",
        last_mjd="mjd",
        period_spread=0.0,
        orbit_hint=0,
        evidence=0.0,
    )
