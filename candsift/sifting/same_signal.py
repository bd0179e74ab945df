"""The one test of whether two signals are the same. Known pulsars, groups and sources all use it.

It gives a false-alarm probability: that an unrelated signal would agree as well. That is

    ratios tried × fraction of all frequencies that lie as close × penalties.

A penalty says how many times rarer such a pair is among true pairs than a usual one: for DMs
that differ, for a faint pulsar outside the beam, or for a change of period that needs an orbit.
The caller multiplies the result by the number of other signals that could have matched.
"""

import math
from typing import NamedTuple

import numpy as np

from candsift import tolerances
from candsift.candidate import LIGHT_M_PER_S, SECONDS_PER_DAY, Floats
from candsift.compiling import inner_step
from candsift.sifting.detections import Detections, compute_cosine
from candsift.sifting.harmonics import count_ratios_as_simple, count_trials

BEAM_COSINE = math.cos(math.radians(tolerances.BEAM_DEG))
# Two positions are the same beam if their cosine is 1, to within rounding.
_SAME_BEAM_COSINE = 1 - 1e-12
# G × the Sun's mass, in m³/s².
_SOLAR_GM = 1.327e20


class Signals(NamedTuple):
    """Folds or catalogue pulsars, as the test sees them. NaN rules nothing out."""

    frequency_hz: Floats
    frequency_error: Floats
    """The most that its measurement is likely to be off, as a fraction of it."""
    systematic_error: Floats
    """The fraction by which it may also differ because of its frame, a glitch or a known orbit."""
    mjd: Floats
    observation: np.ndarray
    acceleration: Floats
    """In m/s², away from us."""
    acceleration_sigma: Floats
    dm: Floats
    dm_sigma: Floats
    direction: Floats
    side_lobe_cosine: Floats
    snr: Floats
    peak_count: Floats
    width_turns: Floats
    is_pulsar_like: np.ndarray
    is_narrow_band: np.ndarray

    def select_rows(self, rows: np.ndarray) -> "Signals":
        """Return a copy that has these rows, in this order."""
        return Signals._make(values[rows] for values in self)


class Agreement(NamedTuple):
    """How well two signals agree."""

    false_alarm: float
    """For one signal that could have matched. It is infinite if the two cannot be the same."""
    offset: float
    """The fractional difference in frequency, or what their errors can resolve if that is more."""
    needs_orbit: bool


def make_signals(detections: Detections, systematic_error: Floats) -> Signals:
    """Return folds as signals. They share the detections' arrays."""
    shared = [name for name in Signals._fields if name != "systematic_error"]
    arrays = {name: getattr(detections, name) for name in shared}
    return Signals(**arrays, systematic_error=systematic_error)


@inner_step
def compare_signals(
    these: Signals,
    one: int,
    those: Signals,
    other: int,
    a: int,
    b: int,
    most_error: float,
    may_be_binary: bool,
) -> Agreement:
    """Test whether `other` is the signal `one`, folded at a/b of its frequency.

    Their errors in frequency count for no more than the fraction `most_error`.
    """
    different = Agreement(np.inf, np.inf, False)
    change = those.frequency_hz[other] * b / (these.frequency_hz[one] * a) - 1
    error = min(these.frequency_error[one] + those.frequency_error[other], most_error)
    systematic_error = these.systematic_error[one] + those.systematic_error[other]
    elapsed_s = (those.mjd[other] - these.mjd[one]) * SECONDS_PER_DAY
    is_one_observation = these.observation[one] == those.observation[other]
    if np.isnan(elapsed_s):
        elapsed_s = 0.0
    allowed = error + systematic_error + tolerances.FAST_SPIN_DOWN_PER_S * abs(elapsed_s)
    needs_orbit = not abs(change) <= allowed
    if needs_orbit and not may_be_binary:
        return different

    cosine = compute_cosine(these.direction, one, those.direction, other)
    dm_sigmas = count_dm_sigmas(these, one, those, other)
    if cosine < those.side_lobe_cosine[other] or dm_sigmas > tolerances.MOST_DM_SIGMAS:
        return different
    penalty = compute_dm_penalty(dm_sigmas)
    if needs_orbit:
        penalty *= _compute_orbit_penalty(these, one, those, other, change, allowed, elapsed_s)

    # A fit that is closer than the errors can resolve is only luck.
    offset = max(abs(change), systematic_error / 2 + tolerances.CLOSEST_FIT * error)
    if these.is_pulsar_like[one] or those.is_pulsar_like[other]:
        n_ratios = count_trials(a, b, those.peak_count[other])
        # The beams of one pointing overlap, so its detections are expected in several.
        is_far = cosine < BEAM_COSINE and not is_one_observation
        if is_far and not _can_reach_side_lobe(these.snr[one], those.snr[other]):
            penalty *= tolerances.FAR_PENALTY if a == b else tolerances.FAR_HARMONIC_PENALTY
        if a != b and cosine > _SAME_BEAM_COSINE and is_one_observation:
            penalty *= _compute_faintness_penalty(these, one, those.snr[other], a)
    else:
        # RFI's peaks say nothing of its ratio, and its frequency is poorly measured.
        n_ratios = count_ratios_as_simple(a, b)
        if a != b:
            offset = max(offset, error / 2)
    fraction_as_close = 2 * offset / tolerances.LOG_FREQUENCY_RANGE
    return Agreement(n_ratios * fraction_as_close * penalty, offset, needs_orbit)


@inner_step
def is_doubtful_harmonic(signals: Signals, one: int, other: int, a: int, b: int) -> bool:
    """Return whether a likely pulsar fits only at a ratio, and with a DM that only just fits.

    Among so many ratios, a close frequency alone must not hide a pulsar in another's source.
    """
    if a == b or not signals.is_pulsar_like[other]:
        return False
    return count_dm_sigmas(signals, one, signals, other) > tolerances.MOST_HARMONIC_DM_SIGMAS


@inner_step
def combine_dm_sigmas(these: Signals, one: int, those: Signals, other: int) -> float:
    """Return the standard error of the difference between two DMs."""
    sigma = math.sqrt(these.dm_sigma[one] ** 2 + those.dm_sigma[other] ** 2)
    if these.is_pulsar_like[one] or those.is_pulsar_like[other]:
        larger_dm = max(these.dm[one], those.dm[other], tolerances.LEAST_PULSAR_DM)
        return min(sigma, tolerances.MOST_DM_SIGMA_FRACTION * larger_dm)
    if these.is_narrow_band[one] or those.is_narrow_band[other]:
        return np.inf  # RFI in a few channels fits any DM.
    return sigma


@inner_step
def count_dm_sigmas(these: Signals, one: int, those: Signals, other: int) -> float:
    """Return the difference between two DMs over its error, or 0 if either is unknown."""
    sigmas = abs(these.dm[one] - those.dm[other]) / combine_dm_sigmas(these, one, those, other)
    return 0.0 if np.isnan(sigmas) else sigmas


@inner_step
def compute_dm_penalty(sigmas: float) -> float:
    """Return how much less likely this difference in DM is than a usual one, or else 1.

    It follows Student's t with 4 degrees of freedom, (1 + z²/4)^(−5/2), because real DMs have more
    outliers than a Gaussian does.
    """
    base = max((4 + sigmas**2) / (4 + tolerances.USUAL_DM_SIGMAS**2), 1.0)
    return base * base * math.sqrt(base)


@inner_step
def _can_reach_side_lobe(one_snr: float, other_snr: float) -> bool:
    """Return whether either is so much brighter that the other could be it in a side lobe."""
    contrast = tolerances.SIDE_LOBE_CONTRAST
    return one_snr > contrast * other_snr or other_snr > contrast * one_snr


@inner_step
def _compute_faintness_penalty(these: Signals, one: int, harmonic_snr: float, a: int) -> float:
    """Penalise a fold of the same data that is far fainter than a harmonic of `one` would be.

    A fold at a/b keeps every a-th harmonic of the pulse, and so 1/a of its S/N².
    """
    is_resolved = a * these.width_turns[one] < tolerances.RESOLVED_HARMONIC_TURNS
    least_snr = tolerances.FAINTEST_HARMONIC_SHARE * these.snr[one] / np.sqrt(a)
    return tolerances.PEAKS_PENALTY if is_resolved and harmonic_snr < least_snr else 1.0


@inner_step
def _compute_orbit_penalty(
    these: Signals,
    one: int,
    those: Signals,
    other: int,
    change: float,
    allowed: float,
    elapsed_s: float,
) -> float:
    """Return how unusual an orbit must be to change the frequency by this fraction in this time.

    It is infinite if no real orbit could. Errors already explain the fraction `allowed`.
    """
    first, second = these.acceleration[one], those.acceleration[other]
    first_error = tolerances.ORBIT_SIGMAS * these.acceleration_sigma[one]
    second_error = tolerances.ORBIT_SIGMAS * those.acceleration_sigma[other]
    most_acceleration = tolerances.MOST_ORBIT_ACCELERATION
    unexplained_m_per_s = LIGHT_M_PER_S * (abs(change) - allowed)
    if (
        not abs(change) - allowed <= tolerances.WIDEST_ORBIT_SWING
        or unexplained_m_per_s > most_acceleration * abs(elapsed_s)
        or abs(first) - first_error > most_acceleration
        or abs(second) - second_error > most_acceleration
    ):
        return np.inf

    # Over a small part of an orbit, the velocity changes by the mean acceleration × the time. The
    # error of that trapezoid rule is at most a Ω² t³ / 12.
    predicted_m_per_s = (first + second) / 2 * elapsed_s
    omega = 2 * math.pi / tolerances.SHORTEST_HEAVY_ORBIT_S
    slack_m_per_s = (
        most_acceleration * omega**2 * abs(elapsed_s) ** 3 / 12
        + (first_error + second_error) / 2 * abs(elapsed_s)
        + LIGHT_M_PER_S * allowed
    )
    if abs(-LIGHT_M_PER_S * change - predicted_m_per_s) > slack_m_per_s:
        return np.inf

    # The orbit's acceleration is at least Δv/t, and at least K⁴/(G f) for a velocity amplitude K
    # and a mass function f. Each fold has a probability of about seen/least of showing so little.
    mass_function = _SOLAR_GM * tolerances.MOST_MASS_FUNCTION
    least = max(
        unexplained_m_per_s / abs(elapsed_s), (unexplained_m_per_s / 2) ** 4 / mass_function
    )
    penalty = 1.0
    for seen in (abs(first) + first_error, abs(second) + second_error):
        if seen < least:
            penalty *= least / seen

    if abs(first) > first_error or abs(second) > second_error:
        return penalty  # A fold shows the orbit itself.
    return penalty / _get_binary_fraction(1 / these.frequency_hz[one])


@inner_step
def _get_binary_fraction(period_s: float) -> float:
    """Return the fraction of pulsars of about this period that are in orbits."""
    for longest_period_s, fraction in tolerances.BINARY_FRACTIONS:
        if period_s < longest_period_s:
            return fraction
    return 1.0
