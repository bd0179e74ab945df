"""Reduce a ranked list, which has a row for each detection, to one row for each source."""

from pathlib import Path

import numpy as np
import polars as pl

from candsift import tolerances
from candsift.candidate import LIGHT_M_PER_S, Candidate
from candsift.catalog.galaxy import to_galactic
from candsift.catalog.records import DEG_PER_HOUR
from candsift.errors import CandsiftError, UnreadableError
from candsift.labels.words import NONPULSAR, PULSAR, interpret_label
from candsift.lists.joining import join_lists
from candsift.lists.visits import count_visits
from candsift.readers.sky import format_sexagesimal, to_angles, to_unit_vectors
from candsift.scoring.graph import to_log_odds
from candsift.sifting.detections import number_observations
from candsift.sifting.status import choose_status, is_flagged_rfi
from candsift.tables.candidate_files import locate_files, read_candidates
from candsift.tables.columns import LIST_FILE, RANKED_TEXTS, SOURCE_COLUMNS
from candsift.tables.values import get_numbers, get_refined_numbers, get_texts, use_refined_values

# The components of the unit vector towards a beam. Unlike RA and Dec, they can be averaged.
_DIRECTION_COLUMNS = ("x", "y", "z")
# A source takes these from its best detection.
_COPIED_COLUMNS = (
    *("verdict", "period", "dm", "period_frame", "period_epoch_mjd", "galactic_max_dm", "flags"),
    *("nearby_pulsars", "source_aliases", "path", "id", "reason", "known_pulsar", "known_harmonic"),
    *("probably_known", "suggested_period", "period_error", "dm_error", "threshold", "visits"),
)
# A source's other values are computed from these columns of all its detections.
_COMBINED_COLUMNS = (
    *("source", "epoch", *_DIRECTION_COLUMNS, "ra", "dec", "mjd", "snr", "score", "group_best"),
    *("possible", "label", "label_note", "source_chance", "least_acceleration"),
)
_MOST_POSSIBILITIES = 5
_MOST_OTHER_DETECTIONS = 12
PATH_SEPARATOR = "|"
# A measured period may lie this many standard errors from the true one.
_PERIOD_SIGMAS = 3
# A detection whose S/N is unknown, or lower than this, still counts towards the mean position.
_LEAST_POSITION_WEIGHT = 1


def list_sources(ranked: pl.DataFrame) -> pl.DataFrame:
    """Return one row for each source of a ranked list, best first.

    A source's `score` is that of its best detection, raised if it was seen again on another day.
    Give the whole list, as `visits` counts the observations that are in it.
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
        position=_format_positions(ra, dec),
        # A detection in a side lobe is a visit too.
        visits=pl.max_horizontal("visits", "epochs").cast(pl.UInt32),
    ).fill_nan(None)
    was_raised_past = (pl.col("evidence") > 0) & (pl.col("score") >= pl.col("threshold"))
    passes = (pl.col("verdict") == "pulsar") | was_raised_past.fill_null(False)
    sources = sources.with_columns(
        pl.col("detection_paths", "detection_ids").fill_null(""),
        status=choose_status(passes),
        confirmed=(passes & (pl.col("clear_days") > 1)).cast(pl.Int8),
    )
    sources = sources.sort(
        "score", "snr", "source", descending=[True, True, False], nulls_last=True
    )
    return sources.with_row_index("rank", 1).select(SOURCE_COLUMNS)


def read_source_detections(
    row: pl.DataFrame, list_file: Path
) -> list[tuple[str, Candidate | UnreadableError]]:
    """Read the detections that one row of a list of sources names, with the best first.

    Return each one's present path, and its candidate or the reason that it cannot be read.
    """
    paths, ids = [get_texts(row, "path").item()], [get_texts(row, "id").item()]
    if other_paths := get_texts(row, "detection_paths").item():
        paths += other_paths.split(PATH_SEPARATOR)
        ids += get_texts(row, "detection_ids").item().split(PATH_SEPARATOR)
    if len(ids) != len(paths):  # The list has been edited, so only the best one's ID is sure.
        ids = [ids[0], *[""] * (len(paths) - 1)]
    files = pl.DataFrame({"path": paths, "id": ids})
    files = files.with_columns(pl.lit(get_texts(row, LIST_FILE).item()).alias(LIST_FILE))
    files = locate_files(files, list_file)
    candidates = dict(read_candidates(files))
    return [(path, candidates[index]) for index, path in enumerate(files["path"])]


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


def _format_positions(ra_deg: np.ndarray, dec_deg: np.ndarray) -> pl.Series:
    """Return texts such as "19:12:35.2 +21:47:18.0", or an empty one for an unknown position."""
    positions = pl.DataFrame({"ra": ra_deg.round(6), "dec": dec_deg.round(6)})
    # Most sources lie at the centre of a beam, so there are far fewer positions than sources.
    distinct = positions.drop_nans().unique()
    texts = [
        f"{format_sexagesimal(ra / DEG_PER_HOUR, 1)} {format_sexagesimal(dec, 1, '+')}"
        for ra, dec in distinct.iter_rows()
    ]
    distinct = distinct.with_columns(text=pl.Series(texts, dtype=pl.String))
    joined = positions.join(distinct, ["ra", "dec"], how="left", maintain_order="left")
    return joined["text"].fill_null("")


def _prepare_detections(ranked: pl.DataFrame) -> pl.DataFrame:
    """Return the columns that are needed, with refined values and the best detections first."""
    direction = to_unit_vectors(get_numbers(ranked, "ra"), get_numbers(ranked, "dec"))
    observation = number_observations(get_numbers(ranked, "mjd"))
    derivative_error = get_numbers(ranked, "refined_period_derivative_error")
    acceleration_sigma = LIGHT_M_PER_S * derivative_error / get_numbers(ranked, "refined_period")
    rows = use_refined_values(ranked).with_columns(
        **dict(zip(_DIRECTION_COLUMNS, direction.T, strict=True)),
        epoch=observation,
        visits=count_visits(direction, observation),
        period_error=get_numbers(ranked, "refined_period_error"),
        dm_error=get_numbers(ranked, "refined_dm_error"),
        least_acceleration=np.abs(get_numbers(ranked, "acceleration"))
        - tolerances.ORBIT_SIGMAS * acceleration_sigma,
    )
    # A list from a file has nulls for empty texts, and an older one lacks some columns.
    columns = (
        get_texts(rows, name)
        if name in RANKED_TEXTS
        else pl.Series(name, get_numbers(rows, name), nan_to_null=True)
        for name in (*_COPIED_COLUMNS, *_COMBINED_COLUMNS)
    )
    return sort_best_detections_first(pl.DataFrame(list(columns)))


def _number_days(detections: pl.DataFrame) -> pl.Series:
    """Return a number for each row, which a source's detections on one day have in common."""
    starts_a_day = (pl.col("source") != pl.col("source").shift()) | (
        pl.col("mjd").diff() > tolerances.INDEPENDENT_DAYS
    )
    by_date = detections.select("source", "mjd").with_row_index().sort("source", "mjd")
    return by_date.with_columns(day=starts_a_day.fill_null(False).cum_sum()).sort("index")["day"]


def _weigh_days(detections: pl.DataFrame) -> pl.DataFrame:
    """Return, for each source, the number of its days and the evidence of its repeats.

    Only the best repeat of each day counts, and none from the day of the strongest detection.
    """
    # The strongest detection is what the others were compared with, so it has no probability.
    is_reference_day = pl.col("source_chance").is_null().any()
    days = detections.group_by("source", "day").agg(
        false_alarm=pl.when(~is_reference_day).then(pl.min("source_chance")),
        has_pulsar=(pl.col("verdict") == "pulsar").any(),
    )
    false_alarm = pl.col("false_alarm")
    is_clear = pl.col("has_pulsar") | (false_alarm < tolerances.CONFIRMING_FALSE_ALARM).fill_null(
        True
    )
    return days.group_by("source").agg(
        days=pl.len(),
        clear_days=is_clear.sum(),
        chance=pl.when(false_alarm.count() > 0).then(false_alarm.product()),
        evidence=(tolerances.SOURCE_FALSE_ALARM / false_alarm).log().clip(0).sum(),
    )


def _list_other_detections(detections: pl.DataFrame) -> pl.DataFrame:
    """Return the paths and IDs of each source's other detections, with each day's best first."""
    numbered = detections.select(
        "source",
        "path",
        "id",
        is_best=pl.col("source").is_first_distinct(),
        rank_in_day=pl.int_range(pl.len()).over("day"),
    )
    can_be_listed = ~pl.col("path").str.contains(PATH_SEPARATOR, literal=True)
    others = numbered.filter(~pl.col("is_best"), can_be_listed)
    return (
        others.sort("rank_in_day", maintain_order=True)
        .group_by("source")
        .agg(
            detection_paths=pl.col("path").head(_MOST_OTHER_DETECTIONS).str.join(PATH_SEPARATOR),
            detection_ids=pl.col("id").head(_MOST_OTHER_DETECTIONS).str.join(PATH_SEPARATOR),
        )
    )


def _is_labelled(detections: pl.DataFrame, meaning: str) -> pl.Expr:
    """Return whether a row's label is one of the words for PULSAR, or for NONPULSAR."""
    words = [word for word in detections["label"].unique() if interpret_label(word) == meaning]
    return pl.col("label").is_in(words)


def _combine_repeated_detections(detections: pl.DataFrame) -> pl.DataFrame:
    """Return a row for each source. The detections must be sorted with the best first."""
    detections = detections.with_columns(_number_days(detections))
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

    has_label = pl.col("label") != ""
    sources = detections.group_by("source").agg(
        *(pl.first(name) for name in _COPIED_COLUMNS),
        *mean_direction,
        pl.max("snr", "least_acceleration"),
        pl.col("possible").filter(pl.col("possible") != "").str.join(";"),
        *(pl.col(name).filter(has_label).first().fill_null("") for name in ("label", "label_note")),
        best_score=pl.max("score"),
        detections=pl.len(),
        epochs=pl.n_unique("epoch"),
        beams=pl.struct("ra", "dec").n_unique(),
        first_mjd=pl.min("mjd"),
        last_mjd=pl.max("mjd"),
        period_spread=period_spread,
        is_rfi=is_flagged_rfi().any(),
        is_rejected=_is_labelled(detections, NONPULSAR).any()
        & ~_is_labelled(detections, PULSAR).any(),
        worst_period_error=pl.col("period_error").filter(has_best_period).fill_null(0).max(),
        is_topocentric=(pl.col("period_frame").filter(has_best_period) == "topocentric").any(),
    )
    unexplained_spread = pl.col("period_spread") - _compute_spread_without_orbit()
    suggests_orbit = (
        unexplained_spread.is_between(0, 2 * tolerances.WIDEST_ORBIT_SWING, closed="right")
        & (pl.col("verdict") == "pulsar")
        & (pl.col("epochs") > 1)
    )
    possibilities = pl.col("possible").str.split(";").list.unique(maintain_order=True)
    sources = sources.join(_weigh_days(detections), "source")
    sources = sources.join(_list_other_detections(detections), "source", how="left")
    return sources.with_columns(
        possible=possibilities.list.head(_MOST_POSSIBILITIES).list.join(";"),
        orbit_hint=(suggests_orbit & _could_be_pulsar()).cast(pl.Int8),
        evidence=pl.when(_could_be_pulsar()).then("evidence").fill_null(0),
    )


def _compute_spread_without_orbit() -> pl.Expr:
    """Return the range of periods that an isolated pulsar could show, as a fraction of its period.

    The factors of 2 are there because two periods can be off in opposite directions.
    """
    from_errors = 2 * _PERIOD_SIGMAS * pl.col("worst_period_error") / pl.col("period")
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
    drifts_too_fast = pl.col("least_acceleration") > tolerances.MOST_ORBIT_ACCELERATION
    return (
        ~pl.col("is_rfi")
        & ~pl.col("is_rejected")
        & ~drifts_too_fast.fill_null(False)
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
        "possible",
        "snr",
        "label",
        "label_note",
        detections=1,
        epochs=1,
        days=1,
        clear_days=1,
        beams=1,
        best_score="score",
        first_mjd="mjd",
        last_mjd="mjd",
        period_spread=0.0,
        orbit_hint=0,
        evidence=0.0,
    )
