"""Combine the detections of one source into one ephemeris.

F0 is that of one fold, because the turns between two days cannot be counted. The other folds
improve the DM, widen the ranges of F0 to search, and can show an orbit.
"""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import permutations
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from candsift import tolerances
from candsift.candidate import SECONDS_PER_DAY
from candsift.exports.ephemeris import POSITION_DOPPLER_ERROR, Ephemeris, SourceFindings
from candsift.exports.mean_dm import average_dms
from candsift.exports.repeated_peaks import count_equal_peaks, lacks_repeats
from candsift.features.refined_fold import Refined
from candsift.sifting.detections import number_observations
from candsift.sifting.harmonics import RATIOS
from candsift.tables.values import get_numbers

log = logging.getLogger(__name__)

# Noise has a dozen tries at a false acceleration, so more is asked than of a single fold.
_ANY_FOLD_ORBIT_SIGMAS = tolerances.ORBIT_SIGMAS + 1


@dataclass(frozen=True)
class Detection:
    """One fold of a source, barycentred at the source's position."""

    path: str
    refined: Refined
    ephemeris: Ephemeris
    harmonic: Fraction = Fraction(1)
    """Its frequency over that of the detection that gives F0."""

    @property
    def frequency_hz(self) -> float:
        """Its barycentric frequency, scaled to F0."""
        return self.ephemeris.barycentric.f0 / self.harmonic

    @property
    def is_clear(self) -> bool:
        """Whether it is too strong to be noise. The errors of a fainter fold can be far too low."""
        return self.refined.numbers["refined_snr"] > tolerances.SEEN_SNR


class ListedSource(NamedTuple):
    """What a list of sources says of all the detections, including those that are not read."""

    detection_count: int
    position: tuple[float, float] | None
    period_spread: float
    has_orbit_hint: bool
    suggested_period_s: float

    @classmethod
    def from_row(cls, row: pl.DataFrame) -> Self:
        """Read a source's row, which may lack any of these columns."""

        def get(name: str, default: float = math.nan) -> float:
            value = float(get_numbers(row, name)[0])
            return value if math.isfinite(value) else default

        ra, dec = get("ra"), get("dec")
        return cls(
            detection_count=int(get("detections", 1)),
            position=None if math.isnan(ra + dec) else (ra, dec),
            period_spread=get("period_spread", 0),
            has_orbit_hint=get("orbit_hint") == 1,
            suggested_period_s=get("suggested_period"),
        )


def combine_detections(detections: Sequence[Detection], source: ListedSource) -> Detection:
    """Return the detection that gives F0, with the ephemeris of the whole source.

    The best detection must come first.
    """
    best = detections[0]
    used = _scale_to(best, detections)
    equal_peaks = count_equal_peaks(best.refined)
    fundamental = _choose_fundamental(used, equal_peaks)
    notes = [
        _describe_detections(used, source),
        *_describe_harmonics(fundamental, equal_peaks, source.suggested_period_s),
    ]
    used = [replace(each, harmonic=each.harmonic / fundamental.harmonic) for each in used]

    ephemeris = fundamental.ephemeris
    with_dms = _select_independent_dms(used)
    if with_dms:
        mean = average_dms(
            dms=np.array([each.ephemeris.dm for each in with_dms]),
            errors=np.array([each.ephemeris.dm_error for each in with_dms]),
            snrs=np.nan_to_num([each.refined.numbers["refined_snr"] for each in with_dms]),
        )
        ephemeris = replace(ephemeris, dm=mean.dm, dm_error=mean.error)
        notes.append(_describe_dm(mean.is_used))

    frequencies_hz = [each.frequency_hz for each in used]
    orbit_evidence = _find_orbit_evidence(used)
    if source.detection_count > len(used):
        frequencies_hz += _bound_unread_frequencies(used, source.period_spread)
        if source.has_orbit_hint and not orbit_evidence:
            orbit_evidence = "the list of sources gives it an orbit_hint"
    findings = SourceFindings(notes, min(frequencies_hz), max(frequencies_hz), orbit_evidence)
    return Detection(fundamental.path, fundamental.refined, replace(ephemeris, source=findings))


def _scale_to(best: Detection, detections: Sequence[Detection]) -> list[Detection]:
    """Give each detection its harmonic of the best one, and leave out any that has none."""
    a, b = RATIOS.T
    # Complex ratios lie so close together that, with an orbit allowed for, one would fit anything.
    is_usual = a * b <= tolerances.MOST_USUAL_COMPLEXITY
    leeway = tolerances.BETWEEN_DAYS_ERROR + np.where(is_usual, tolerances.WIDEST_ORBIT_SWING, 0)
    scaled = []
    for detection in detections:
        offsets = np.abs(detection.frequency_hz / best.frequency_hz * b / a - 1)
        error = _compute_fractional_error(detection) + _compute_fractional_error(best)
        fitting = np.flatnonzero(offsets <= error + leeway)
        if len(fitting) == 0:
            log.warning(
                "%s is not used, as its period is no harmonic of the best detection's.",
                detection.path,
            )
            continue
        closest = fitting[offsets[fitting].argmin()]
        scaled.append(replace(detection, harmonic=Fraction(int(a[closest]), int(b[closest]))))
    return scaled


def _compute_fractional_error(detection: Detection) -> float:
    return detection.ephemeris.most_f0_error_hz / detection.ephemeris.barycentric.f0


def _choose_fundamental(detections: Sequence[Detection], equal_peaks: int) -> Detection:
    """Return the best detection at the spin frequency, or the first if no other is shown to be.

    If the spin is at a/b of the first one's frequency, the first has a equal peaks. A fold at the
    spin has one, where it would have b if the pulsar really turned b times faster.
    """
    fundamentals = [
        each
        for each in detections
        if each.harmonic.numerator == equal_peaks
        and each.harmonic != 1
        and (each.is_clear or each.harmonic.denominator == 1)
        and lacks_repeats(each.refined, each.harmonic.denominator)
        and count_equal_peaks(each.refined) == 1
    ]
    return max(
        fundamentals,
        key=lambda each: (each.harmonic.denominator, each.refined.numbers["refined_snr"]),
        default=detections[0],
    )


def _bound_unread_frequencies(used: Sequence[Detection], period_spread: float) -> list[float]:
    """Return the limits that the list's spread of periods sets on the detections not read.

    That spread is of the detections at the best one's period, including those that were read.
    """
    if not all(each.refined.stored.barycentric for each in used):
        # The list's periods are topocentric, and the Earth's motion can hide a change in them.
        period_spread += 2 * tolerances.EARTH_V_OVER_C
    read_hz = [each.frequency_hz for each in used if each.harmonic == used[0].harmonic]
    spread_hz = period_spread * read_hz[0]
    return [max(read_hz) - spread_hz, min(read_hz) + spread_hz]


def _select_independent_dms(detections: Sequence[Detection]) -> list[Detection]:
    """Return the first detection with a measured DM from each beam of each observation.

    The other folds of that beam have the same noise, so they would only make the error too small.
    """
    measured = [
        each
        for each in detections
        if math.isfinite(each.ephemeris.dm)
        and 0 < each.ephemeris.dm_error < math.inf
        and not each.refined.numbers["refined_peak_count"] > tolerances.MOST_RESOLVED_PEAKS
    ]
    measured = [each for each in measured if each.is_clear] or measured
    starts_mjd = np.array([each.ephemeris.observation.start_mjd for each in measured])
    by_beam: dict[tuple[int, str], Detection] = {}
    for detection, observation in zip(measured, number_observations(starts_mjd), strict=True):
        stored = detection.refined.stored
        by_beam.setdefault((observation, f"{stored.ra:.4f} {stored.dec:.4f}"), detection)
    return list(by_beam.values())


def _find_orbit_evidence(detections: Sequence[Detection]) -> str:
    """Return why the clear detections show an orbit, or an empty text if they do not."""
    clear = [each for each in detections if each.is_clear]
    if any(_needs_orbit_to_fall(higher, lower) for higher, lower in permutations(clear, 2)):
        return "its detections differ in frequency by more than their errors"
    # A fold with several peaks, or at a high harmonic, often has too small an error in F1.
    spins = [each.ephemeris.barycentric for each in clear if each.harmonic == 1]
    if any(spin.f1_sigmas > _ANY_FOLD_ORBIT_SIGMAS for spin in spins):
        return "one of its detections has a significant acceleration"
    return ""


def _needs_orbit_to_fall(higher: Detection, lower: Detection) -> bool:
    """Return whether `lower` is further below `higher` than errors and spin-down can explain."""
    later_s = max(lower.ephemeris.epoch_mjd - higher.ephemeris.epoch_mjd, 0) * SECONDS_PER_DAY
    explained = (
        _compute_fractional_error(higher)
        + _compute_fractional_error(lower)
        + POSITION_DOPPLER_ERROR
        + tolerances.FAST_SPIN_DOWN_PER_S * later_s
    )
    return 1 - lower.frequency_hz / higher.frequency_hz > explained


def _describe_detections(used: Sequence[Detection], source: ListedSource) -> str:
    starts_mjd = np.sort([each.ephemeris.observation.start_mjd for each in used])
    days = 1 + int(np.sum(np.diff(starts_mjd) > tolerances.INDEPENDENT_DAYS))
    text = f"This uses {_count(len(used), 'detection')} on {_count(days, 'day')}"
    if source.detection_count > len(used):
        text += f", of the source's {source.detection_count}"
    return f"{text}. F0 and the acceleration are from the fold that is named above."


def _describe_harmonics(
    fundamental: Detection, equal_peaks: int, suggested_period_s: float
) -> list[str]:
    """Say what shows that the best detection was not folded at the spin frequency."""
    notes = []
    if fundamental.harmonic != 1:
        kind = "a harmonic" if equal_peaks == 1 else f"a sub-harmonic, with {equal_peaks} peaks"
        notes.append(
            f"The best detection was folded at {1 / fundamental.harmonic} times F0 ({kind}), "
            "so F0 is from another detection, which is at the fundamental."
        )
        if equal_peaks == 2:
            notes.append("If one of those peaks is an interpulse, halve F0 and its ranges.")
    elif equal_peaks > 1:
        notes.append(
            f"The best detection has {equal_peaks} equal peaks, so it may have been folded at a "
            f"sub-harmonic. If so, multiply F0 and its ranges by {equal_peaks}."
        )
    if suggested_period_s > 0:
        notes.append(
            f"The list suggests a period of {suggested_period_s:.9g} s, of which the detections "
            "may all be harmonics. Fold at that period too."
        )
    return notes


def _describe_dm(is_used: np.ndarray) -> str:
    used, left_out = int(is_used.sum()), int((~is_used).sum())
    text = "The DM is that of one fold."
    if used > 1:
        text = f"The DM is the weighted mean of {used} independent folds."
    if left_out:
        text += f" It leaves out {_count(left_out, 'fold')} whose DM disagrees."
    return text


def _count(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number} {noun}s"
