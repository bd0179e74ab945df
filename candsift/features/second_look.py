"""Which fresh look stands as the refined fold, the values that it gives, and what that shows."""

import math
from typing import NamedTuple

from candsift.candidate import LIGHT_M_PER_S, Candidate
from candsift.readers.formats import READERS
from candsift.readers.reader import MIDDLE
from candsift.refining.folding import DM, DRIFT
from candsift.refining.looks import Look

# Each look is another chance for noise, so the cleaned one counts only if it shows a detection.
_LOG_DETECTION_SNR = math.log1p(5.5)
# A signal whose delay across the band is less than this many pulse widths may be from the Earth.
_LOG_UNDISPERSED_WIDTHS = math.log(0.5)
_HUM_COVERAGE = 0.5
_APART_ERRORS = 5
_LOST_SHARE = 0.7
# Scattering and a shape that changes across the band, or an orbit, bias arrival times in ways that
# their scatter does not show. These shares of the pulse's width are added to the errors.
_DM_BIAS_WIDTHS, _SPIN_BIAS_WIDTHS = 0.05, 0.015


class MeasuredLook(NamedTuple):
    look: Look
    snr: float
    features: dict[str, float]
    """The registry's `OF_BOTH_FOLDS`."""


class SecondLook(NamedTuple):
    candidate: Candidate
    stored_snr: float
    refined: MeasuredLook
    cleaned: MeasuredLook
    """The most cleaned look, whether or not it is the refined one."""
    values: dict[str, float]
    """`compute_refined_values`"""


class SecondLookFeatures(NamedTuple):
    log_cleaned_snr: float
    log_snr_gain: float
    log_moved_widths: float
    log_moved_dm_widths: float
    cleaned_share: float
    log_dm_significance: float
    log_acceleration: float
    log_least_acceleration: float
    log_timing_scatter: float


def choose_better_look(plain: MeasuredLook, cleaned: MeasuredLook) -> MeasuredLook:
    """Cleaning takes flux from a pulsar of low DM, or one that scintillates, so it must earn its
    place: by a stronger pulse, or by another signal than the interference that was there."""
    strength = cleaned.features["log_weakest_snr"]
    if not strength > _LOG_DETECTION_SNR:
        return plain
    seems_local = plain.features["log_sweep_widths"] < _LOG_UNDISPERSED_WIDTHS
    seems_a_hum = plain.features["band_coverage"] < _HUM_COVERAGE
    hides_it = ((seems_local or seems_a_hum) and _are_apart(plain, cleaned, DRIFT, 1.0)) or (
        seems_a_hum and _are_apart(plain, cleaned, DM, plain.look.sweep_turns)
    )
    return cleaned if hides_it or not plain.features["log_weakest_snr"] > strength else plain


def has_lost_the_pulse(plain: MeasuredLook, stored: MeasuredLook) -> bool:
    """A boxcar can be led off a pulse of many peaks, or one that wanders. χ² may then do better."""
    is_weaker = plain.features["log_weakest_snr"] < stored.features["log_weakest_snr"]
    is_seen = stored.features["log_weakest_snr"] > _LOG_DETECTION_SNR
    return is_seen and is_weaker and plain.snr < _LOST_SHARE * stored.snr


def keep_stored_fold(stored: MeasuredLook, sweep_turns: float) -> MeasuredLook:
    """With errors of half a pulse width from end to end, which is all that can be said of it."""
    half = stored.features["duty_cycle"] / 2
    errors = half, 4 * half, math.inf, half / sweep_turns if sweep_turns else math.inf
    return stored._replace(look=stored.look._replace(errors=errors, sweep_turns=sweep_turns))


def _are_apart(plain: MeasuredLook, cleaned: MeasuredLook, which: int, turns_a_unit: float) -> bool:
    apart = abs(cleaned.look.offsets[which] - plain.look.offsets[which])
    is_resolved = apart * turns_a_unit > cleaned.features["duty_cycle"]
    return is_resolved and apart > _APART_ERRORS * cleaned.look.errors[which]


def compute_refined_values(candidate: Candidate, refined: MeasuredLook) -> dict[str, float]:
    """The refined columns. The period is in the frame, and at the epoch, of the stored one."""
    drift, curve, _, dm_offset = refined.look.offsets
    drift_error, curve_error, _, dm_error = refined.look.errors
    width_turns = refined.features["duty_cycle"]
    drift_error = math.hypot(drift_error, _SPIN_BIAS_WIDTHS * width_turns)
    curve_error = math.hypot(curve_error, 4 * _SPIN_BIAS_WIDTHS * width_turns)
    dm_error = math.hypot(
        dm_error, _DM_BIAS_WIDTHS * width_turns / (refined.look.sweep_turns + 1e-300)
    )
    span_s = candidate.duration_s if 1e-9 < candidate.duration_s < 1e12 else math.nan
    x = READERS[candidate.format].period_epoch - MIDDLE
    per_turn = candidate.period * candidate.period / span_s
    change = (drift + 2 * curve * x) * candidate.period / span_s
    if curve_error < math.inf:
        drift_error = math.hypot(drift_error, 2 * x * curve_error)
    stored_derivative = (
        0.0 if math.isnan(candidate.period_derivative) else candidate.period_derivative
    )
    return {
        "refined_period": candidate.period / (1 + change)
        if abs(change) < 0.5
        else candidate.period,
        "refined_period_error": _known(drift_error * per_turn),
        "refined_period_derivative": stored_derivative - 2 * curve * per_turn / span_s,
        "refined_period_derivative_error": _known(2 * curve_error * per_turn / span_s),
        "refined_dm": candidate.aligned_dm + dm_offset,
        "refined_dm_error": math.nan if math.isnan(candidate.aligned_dm) else _known(dm_error),
        "refined_snr": refined.snr,
        "dropped_subbands": float(refined.look.cleaning.dropped_subbands),
        "zero_dm_subints": float(refined.look.cleaning.zero_dm_subints),
        "loud_cells": float(refined.look.cleaning.loud_cells),
    }


def measure_second_look(second: SecondLook) -> SecondLookFeatures:
    candidate, values, look = second.candidate, second.values, second.refined.look
    width_turns, snr = second.refined.features["duty_cycle"], max(second.refined.snr, 0.0)
    n_subints, n_subbands = len(candidate.subints), len(candidate.subbands) or 1
    cleaning = second.cleaned.look.cleaning
    cleaned_share = max(
        cleaning.dropped_subbands / n_subbands,
        cleaning.zero_dm_subints / n_subints,
        cleaning.loud_cells / (n_subints * (n_subbands if candidate.cube else 1)),
    )
    moved_turns = math.hypot(
        look.offsets[0], look.offsets[1] / 4, look.offsets[3] * look.sweep_turns
    )
    per_derivative = LIGHT_M_PER_S / values["refined_period"]
    acceleration = abs(values["refined_period_derivative"]) * per_derivative
    least_acceleration = (
        acceleration - 2 * values["refined_period_derivative_error"] * per_derivative
    )
    # An arrival time is good to about width/(2·S/N), and a slope to √12 times that.
    steady_error = math.sqrt(3) * width_turns / (snr + 1)
    return SecondLookFeatures(
        log_cleaned_snr=second.cleaned.features["log_weakest_snr"],
        log_snr_gain=math.log((1 + snr) / (1 + max(second.stored_snr, 0.0))),
        log_moved_widths=math.log(0.1 + moved_turns / width_turns),
        log_moved_dm_widths=math.log(0.1 + abs(look.offsets[DM]) * look.sweep_turns / width_turns),
        cleaned_share=cleaned_share,
        log_dm_significance=_log_1p(values["refined_dm"] / (values["refined_dm_error"] + 1e-9)),
        log_acceleration=_log_1p(acceleration),
        log_least_acceleration=_log_1p(least_acceleration),
        log_timing_scatter=_log_1p(_known(look.errors[0]) / steady_error),
    )


def _known(error: float) -> float:
    return error if error < math.inf else math.nan


def _log_1p(value: float) -> float:
    return 0.0 if value < 0 else math.log1p(value)
