"""Choose which look becomes the refined fold, and compute its period, DM and features."""

import math
from typing import NamedTuple

from candsift.candidate import LIGHT_M_PER_S, Candidate, SpinOffsets
from candsift.phase_model import F1_SPAN, to_frequency_errors, to_frequency_offsets
from candsift.readers.formats import READERS
from candsift.readers.reader import MIDDLE
from candsift.refining.folding import Solution, subtract_solutions
from candsift.refining.looks import Look
from candsift.statistics import TINY

# Each look is another trial for noise, so the cleaned one counts only if it shows a detection.
_LOG_DETECTION_SNR = math.log1p(5.5)
# A signal whose delay across the band is less than half a pulse width may be from the Earth.
_LOG_UNDISPERSED_WIDTHS = math.log(0.5)
# A signal in less than this fraction of the band may be narrow-band periodic RFI.
_NARROW_BAND_COVERAGE = 0.5
# Two looks show different signals if they are a pulse width and this many errors apart.
_DIFFERENT_SIGNAL_SIGMAS = 5
# A search has lost the pulse if it keeps less than this fraction of the stored fold's S/N.
_LEAST_SNR_FRACTION_KEPT = 0.7
# Scattering and a shape that changes across the band, or an orbit, bias arrival times in ways that
# their scatter does not show. These fractions of the pulse's width are added to the errors.
_DM_BIAS_WIDTHS = 0.05
_SPIN_BIAS_WIDTHS = 0.015
# A duration outside these limits, or a change in frequency of this fraction or more, can come only
# from a damaged header. The period then stays as stored.
_SHORTEST_FOLD_S, _LONGEST_FOLD_S = 1e-9, 1e12
_MOST_FREQUENCY_CHANGE = 0.5
# These keep a feature finite when the fold did not move, and when the DM's error is 0.
_MOVED_FLOOR_WIDTHS = 0.1
_DM_ERROR_FLOOR = 1e-9
# `log_least_acceleration` takes this many errors off the acceleration.
_ACCELERATION_SIGMAS = 2


class MeasuredLook(NamedTuple):
    """A look, with its S/N and its features."""

    look: Look
    snr: float
    features: dict[str, float]
    """These include all of the registry's `OF_BOTH_FOLDS`."""


class SecondLook(NamedTuple):
    """All that the second look found, from which its own features are computed."""

    candidate: Candidate
    stored_snr: float
    refined: MeasuredLook
    cleaned: MeasuredLook
    """The cleaned look, even if it was not chosen. If there is none, it is the uncleaned one."""
    values: dict[str, float]
    """The result of `compute_refined_values`."""


class SecondLookFeatures(NamedTuple):
    """The features of the second look as a whole. docs/features.md defines them."""

    log_cleaned_snr: float
    log_snr_gain: float
    log_moved_widths: float
    log_moved_dm_widths: float
    cleaned_share: float
    log_dm_significance: float
    log_acceleration: float
    log_least_acceleration: float
    log_timing_scatter: float


def choose_better_look(uncleaned: MeasuredLook, cleaned: MeasuredLook) -> MeasuredLook:
    """Return the look that is to be the refined fold.

    Cleaning takes flux from a pulsar of low DM, and from one that scintillates. So the cleaned look
    is chosen only if its pulse is as strong, or if it shows another signal that RFI had hidden.
    """
    cleaned_strength = cleaned.features["log_weakest_snr"]
    is_detection = cleaned_strength > _LOG_DETECTION_SNR
    if not is_detection:
        return uncleaned
    if _was_hidden_by_rfi(uncleaned, cleaned):
        return cleaned
    return uncleaned if uncleaned.features["log_weakest_snr"] > cleaned_strength else cleaned


def _was_hidden_by_rfi(uncleaned: MeasuredLook, cleaned: MeasuredLook) -> bool:
    """Return whether the uncleaned signal looks like RFI, and the cleaned one is another signal."""
    apart = subtract_solutions(cleaned.look.offsets, uncleaned.look.offsets)
    errors, width_turns = cleaned.look.errors, cleaned.features["duty_cycle"]
    f0_turns, dm = abs(apart.spin.f0_turns), abs(apart.dm)
    has_other_frequency = (
        f0_turns > width_turns and f0_turns > _DIFFERENT_SIGNAL_SIGMAS * errors.spin.f0_turns
    )
    has_other_dm = (
        dm * uncleaned.look.sweep_turns > width_turns and dm > _DIFFERENT_SIGNAL_SIGMAS * errors.dm
    )
    if uncleaned.features["band_coverage"] < _NARROW_BAND_COVERAGE:
        return has_other_frequency or has_other_dm
    is_undispersed = uncleaned.features["log_sweep_widths"] < _LOG_UNDISPERSED_WIDTHS
    return is_undispersed and has_other_frequency


def has_lost_the_pulse(uncleaned: MeasuredLook, stored: MeasuredLook) -> bool:
    """Return whether the search lost much of a pulse that the stored fold shows.

    A pulse with many peaks, or one that wanders, can mislead a boxcar. The folding program's χ² may
    then have done better.
    """
    was_detected = stored.features["log_weakest_snr"] > _LOG_DETECTION_SNR
    is_weaker = uncleaned.features["log_weakest_snr"] < stored.features["log_weakest_snr"]
    return was_detected and is_weaker and uncleaned.snr < _LEAST_SNR_FRACTION_KEPT * stored.snr


def keep_stored_fold(stored: MeasuredLook, sweep_turns: float) -> MeasuredLook:
    """Return the stored fold, with errors that each move the pulse by half its width.

    No more can be said of a fold that was not fitted.
    """
    half_width_turns = stored.features["duty_cycle"] / 2
    spin_errors = SpinOffsets(
        f0_turns=half_width_turns, f1_turns=half_width_turns / F1_SPAN, f2_turns=math.inf
    )
    dm_error = half_width_turns / sweep_turns if sweep_turns != 0 else math.inf
    look = stored.look._replace(errors=Solution(spin_errors, dm_error), sweep_turns=sweep_turns)
    return stored._replace(look=look)


def compute_refined_values(candidate: Candidate, refined: MeasuredLook) -> dict[str, float]:
    """Return the refined period (s), its derivative (s/s), the DM, their errors and the cleaning.

    The keys are columns of the feature table. The period is in the frame, and at the epoch, of the
    stored one.
    """
    look, period_s = refined.look, candidate.period
    errors = _add_bias_to_errors(look, width_turns=refined.features["duty_cycle"])
    duration_s = candidate.duration_s
    if not _SHORTEST_FOLD_S < duration_s < _LONGEST_FOLD_S:
        duration_s = math.nan
    epoch_x = READERS[candidate.format].period_epoch - MIDDLE
    # Without the cubic term, these are the best frequency and derivative for the whole observation.
    spin = SpinOffsets(look.offsets.spin.f0_turns, look.offsets.spin.f1_turns, f2_turns=0.0)
    offsets = to_frequency_offsets(spin, epoch_x, duration_s)
    spin_errors = to_frequency_errors(errors.spin, epoch_x, duration_s)

    # With P = 1/f, the new period is P/(1 + P·Δf), and ΔṖ = −P²·Δḟ.
    frequency_change, period_squared = offsets.f0 * period_s, period_s * period_s
    refined_period_s = period_s
    if abs(frequency_change) < _MOST_FREQUENCY_CHANGE:
        refined_period_s = period_s / (1 + frequency_change)
    derivative = 0.0 if math.isnan(candidate.period_derivative) else candidate.period_derivative
    has_dm = not math.isnan(candidate.aligned_dm)
    return {
        "refined_period": refined_period_s,
        "refined_period_error": _to_nan_if_infinite(period_squared * spin_errors.f0),
        "refined_period_derivative": derivative - period_squared * offsets.f1,
        "refined_period_derivative_error": _to_nan_if_infinite(period_squared * spin_errors.f1),
        "refined_dm": candidate.aligned_dm + look.offsets.dm,
        "refined_dm_error": _to_nan_if_infinite(errors.dm) if has_dm else math.nan,
        "refined_snr": refined.snr,
        "dropped_subbands": float(look.cleaning.dropped_subbands),
        "zero_dm_subints": float(look.cleaning.zero_dm_subints),
        "loud_cells": float(look.cleaning.loud_cells),
    }


def _add_bias_to_errors(look: Look, width_turns: float) -> Solution:
    """Return the look's errors, with the allowance for bias added in quadrature."""
    spin_bias_turns = _SPIN_BIAS_WIDTHS * width_turns
    dm_bias = _DM_BIAS_WIDTHS * width_turns / (look.sweep_turns + TINY)
    spin_errors = SpinOffsets(
        math.hypot(look.errors.spin.f0_turns, spin_bias_turns),
        math.hypot(look.errors.spin.f1_turns, spin_bias_turns / F1_SPAN),
        look.errors.spin.f2_turns,
    )
    return Solution(spin_errors, math.hypot(look.errors.dm, dm_bias))


def measure_second_look(second: SecondLook) -> SecondLookFeatures:
    """Return the features that say what the second look changed, and how well the fit went."""
    values, look = second.values, second.refined.look
    width_turns = second.refined.features["duty_cycle"]
    snr, stored_snr = max(second.refined.snr, 0.0), max(second.stored_snr, 0.0)

    spin = look.offsets.spin
    moved_dm_turns = abs(look.offsets.dm) * look.sweep_turns
    moved_turns = math.hypot(spin.f0_turns, spin.f1_turns * F1_SPAN, moved_dm_turns)
    dm_significance = values["refined_dm"] / (values["refined_dm_error"] + _DM_ERROR_FLOOR)

    # The acceleration is a = c·|Ṗ|/P, in m/s².
    light_over_period = LIGHT_M_PER_S / values["refined_period"]
    acceleration = abs(values["refined_period_derivative"]) * light_over_period
    acceleration_error = values["refined_period_derivative_error"] * light_over_period

    # A steady pulse's arrival time is good to about width/(2·S/N), and a slope to √12 times that.
    steady_error_turns = math.sqrt(3) * width_turns / (snr + 1)
    timing_scatter = _to_nan_if_infinite(look.errors.spin.f0_turns) / steady_error_turns
    return SecondLookFeatures(
        log_cleaned_snr=second.cleaned.features["log_weakest_snr"],
        log_snr_gain=math.log((1 + snr) / (1 + stored_snr)),
        log_moved_widths=math.log(_MOVED_FLOOR_WIDTHS + moved_turns / width_turns),
        log_moved_dm_widths=math.log(_MOVED_FLOOR_WIDTHS + moved_dm_turns / width_turns),
        cleaned_share=_compute_cleaned_fraction(second),
        log_dm_significance=_compute_log1p(dm_significance),
        log_acceleration=_compute_log1p(acceleration),
        log_least_acceleration=_compute_log1p(
            acceleration - _ACCELERATION_SIGMAS * acceleration_error
        ),
        log_timing_scatter=_compute_log1p(timing_scatter),
    )


def _compute_cleaned_fraction(second: SecondLook) -> float:
    """Return the largest of the fractions of sub-bands, sub-integrations and cells cleaned."""
    candidate, cleaning = second.candidate, second.cleaned.look.cleaning
    n_subints, n_subbands = len(candidate.subints), max(len(candidate.subbands), 1)
    # With no cube, the outliers that are counted are whole sub-integrations.
    n_cells = n_subints if candidate.cube is None else n_subints * n_subbands
    return max(
        cleaning.dropped_subbands / n_subbands,
        cleaning.zero_dm_subints / n_subints,
        cleaning.loud_cells / n_cells,
    )


def _to_nan_if_infinite(error: float) -> float:
    """Return an error as a table holds it: NaN if it is unknown."""
    return error if error < math.inf else math.nan


def _compute_log1p(value: float) -> float:
    """Return ln(1 + value), or 0 for a negative value. NaN stays NaN."""
    return 0.0 if value < 0 else math.log1p(value)
