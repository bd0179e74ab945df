"""Gather what a source's page shows: its row of the list, and its detections' folds and periods."""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from candsift import tolerances
from candsift.candidate import Candidate
from candsift.errors import CandsiftError, UnreadableError
from candsift.exports.ephemeris import make_ephemeris
from candsift.exports.spin import measure_spin
from candsift.features.refined_fold import Refined, refine
from candsift.lists.source_reasons import find_reason
from candsift.sifting.status import choose_status
from candsift.tables.columns import RANKED_TEXTS, SOURCE_COLUMNS
from candsift.tables.values import get_numbers, get_texts

SourceFiles = Sequence[tuple[str, Candidate | UnreadableError]]
"""Each detection's path and what was read from it, with the best first."""

# A measured period may lie this many standard errors from the true one.
_PERIOD_SIGMAS = 4
# In a ratio of two frequencies such as 23/8, the smaller number is at most this.
_MAX_RATIO_TERM = 16


class DatedPeriod(NamedTuple):
    """A period that one detection measured, scaled to the source's fundamental."""

    mjd: float
    period_s: float
    error_s: float
    is_barycentric: bool
    harmonic: Fraction


class Detection(NamedTuple):
    """One fold of a source."""

    path: str
    refined: Refined
    harmonic: Fraction
    """Its frequency over that of the source's fundamental."""


class Source(NamedTuple):
    """All that is known of a source from its row and its files."""

    row: dict[str, Any]
    """It has every column of a list of sources. An unknown value is NaN, or an empty text."""
    detections: list[Detection]
    """Those whose files could be read, with the best first."""
    periods: list[DatedPeriod]
    """Those that have a date, in the same order."""
    unreadable: list[UnreadableError]


def find_source_rows(rows: pl.DataFrame) -> np.ndarray:
    """Return whether each row comes from a list of sources, and not from a ranked list."""
    has_count = np.isfinite(get_numbers(rows, "detections"))
    has_paths = (get_texts(rows, "detection_paths") != "").to_numpy()
    return (has_count | has_paths) & np.isnan(get_numbers(rows, "group"))


def gather_source(listed: pl.DataFrame, files: SourceFiles) -> Source:
    """Refine a source's folds, and compare their periods. `listed` is its one row of a list."""
    row = _complete_row(listed)
    folds = [(path, refine(content)) for path, content in files if isinstance(content, Candidate)]
    _, best = files[0]
    row["reason"] = find_reason(best, row)
    if isinstance(best, Candidate):
        _, best_fold = folds[0]
        for name in ("period", "period_error", "dm", "dm_error"):
            if math.isnan(row[name]):
                row[name] = best_fold.numbers[f"refined_{name}"]

    listed_harmonic = _find_listed_harmonic(row)
    detections = [
        Detection(path, refined, listed_harmonic * _compare_with_listed(refined, row))
        for path, refined in folds
    ]
    periods = list(_measure_periods(detections, row))
    if not isinstance(best, Candidate):
        is_barycentric = row["period_frame"] == "barycentric"
        values = row["period_epoch_mjd"], row["period"], row["period_error"]
        periods.insert(0, _scale_period(*values, is_barycentric, listed_harmonic))
    return Source(
        row=row,
        detections=detections,
        periods=[each for each in periods if each.mjd > 0 and each.period_s > 0],
        unreadable=[content for _, content in files if isinstance(content, UnreadableError)],
    )


def find_simplest_ratio(ratio: float, tolerance: float) -> Fraction:
    """Return the simplest fraction within a relative tolerance of a ratio, or else a near one."""
    if not 0 < ratio < math.inf:
        return Fraction(1)
    if ratio < 1:
        return 1 / find_simplest_ratio(1 / ratio, tolerance)
    for max_denominator in range(1, _MAX_RATIO_TERM + 1):
        fraction = Fraction(ratio).limit_denominator(max_denominator)
        if abs(fraction / ratio - 1) <= tolerance:
            break
    return fraction


def _complete_row(listed: pl.DataFrame) -> dict[str, Any]:
    """Return every column, though the list may be from an earlier release or have been edited."""
    columns = pl.DataFrame(
        {
            name: get_texts(listed, name) if name in RANKED_TEXTS else get_numbers(listed, name)
            for name in SOURCE_COLUMNS
        }
    )
    if not columns["status"].item():
        columns = columns.with_columns(status=choose_status(pl.col("verdict") == "pulsar"))
    return columns.row(0, named=True)


def _find_listed_harmonic(row: dict[str, Any]) -> Fraction:
    """Return the frequency that the list gives, over that of the fundamental."""
    if row["suggested_period"] > 0 and row["period"] > 0:
        ratio = row["suggested_period"] / row["period"]
        return find_simplest_ratio(ratio, tolerances.WIDEST_ORBIT_SWING)
    try:
        return Fraction(row["known_harmonic"]) or Fraction(1)
    except (ValueError, ZeroDivisionError):  # It is empty unless the source is a known pulsar.
        return Fraction(1)


def _compare_with_listed(refined: Refined, row: dict[str, Any]) -> Fraction:
    """Return a fold's frequency over the one in the list, as a ratio of whole numbers."""
    period_s, error_s = refined.numbers["refined_period"], refined.numbers["refined_period_error"]
    if not (period_s > 0 and row["period"] > 0):
        return Fraction(1)
    relative_error = np.nansum([error_s / period_s, row["period_error"] / row["period"]])
    tolerance = tolerances.WIDEST_ORBIT_SWING + _PERIOD_SIGMAS * relative_error
    return find_simplest_ratio(row["period"] / period_s, tolerance)


def _measure_periods(detections: list[Detection], row: dict[str, Any]) -> Iterator[DatedPeriod]:
    """Yield each detection's period, barycentred at the source's position where that is known."""
    position = (row["ra"], row["dec"]) if math.isfinite(row["ra"] + row["dec"]) else None
    for detection in detections:
        stored = detection.refined.stored
        try:
            ephemeris = make_ephemeris(detection.refined, position=position)
        except CandsiftError:  # With no position or no date, it stays in the frame of its file.
            spin, mjd = measure_spin(detection.refined), stored.mjd
            is_barycentric = stored.barycentric
        else:
            spin, mjd = ephemeris.barycentric, ephemeris.epoch_mjd
            is_barycentric = True
        error_s = spin.f0_error / spin.f0**2
        yield _scale_period(mjd, 1 / spin.f0, error_s, is_barycentric, detection.harmonic)


def _scale_period(
    mjd: float, period_s: float, error_s: float, is_barycentric: bool, harmonic: Fraction
) -> DatedPeriod:
    if not is_barycentric:
        # Otherwise the Earth's own orbit would look like the pulsar's.
        error_s = math.hypot(np.nan_to_num(error_s), tolerances.EARTH_V_OVER_C * period_s)
    return DatedPeriod(mjd, period_s * harmonic, error_s * harmonic, is_barycentric, harmonic)
