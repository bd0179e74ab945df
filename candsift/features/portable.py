"""Features that mean the same in every survey and format, whatever the number of rows or bins.

Rows are given equal noise first: PHCX keeps no other weighting, and it stops one row of
interference from speaking for the rest.
"""

from typing import NamedTuple

import numpy as np
from numpy import uintp

from candsift.candidate import Floats
from candsift.compiling import step
from candsift.dispersion import round_to_bin
from candsift.features.pulse import Pulse, sum_blocks
from candsift.features.rows import LiveRows
from candsift.features.view import View
from candsift.statistics import dot, fill_running_sums, find_highest_window

_BLOCKS = 8
_FEWEST_ROWS = 3
SMEARING_WIDTHS = 3


class Strength(NamedTuple):
    log_snr: float
    log_steady_snr: float
    log_persistent_snr: float
    log_broadband_snr: float
    log_weakest_snr: float
    whiteness: float
    time_coverage: float
    band_coverage: float
    time_steadiness: float
    band_steadiness: float


class Dispersion(NamedTuple):
    zero_dm_ratio: float
    log_dispersed_snr: float
    log_sweep_widths: float
    dm_sharpness: float


class Shape(NamedTuple):
    duty_cycle: float
    peak_count: float
    log_width_over_smearing: float
    log_dm: float


class Presence(NamedTuple):
    """How a pulse is spread over time, or over frequency."""

    snr: float
    coverage: float
    steadiness: float


@step
def _log_snr(snr: float) -> float:
    return np.log1p(0.0 if snr < 0 else snr)


@step
def _equal_noise_weights(rows: LiveRows) -> Floats:
    weights = np.empty(len(rows.sds))
    for row in range(len(weights)):
        weights[row] = 1 / rows.sds[row]
    return weights


@step
def _snr_and_coverage(rows: LiveRows, pulse: Pulse) -> tuple[float, float]:
    """With z each row's S/N: Σz/√n, and (Σz)²/(n·Σz²) after taking the noise out of Σz².

    The second is 1 for a pulse in every row, and 1/4 for one in a quarter of them.
    """
    n_rows, n_bins = rows.centred.shape
    first = second = 0.0
    for row in range(n_rows):
        z = dot(rows.centred[row], pulse.template) / rows.sds[row]
        first += z
        second += z * z
    signal = first * first / n_rows
    # A row's own pulse is part of its sd, so it leaves less of it to the noise.
    noise = max(1 - second / (n_rows * n_bins), 0.02) * pulse.correlation * pulse.correlation
    scatter = max(second - signal - (n_rows - 1) * noise, 0.0)
    return first / np.sqrt(n_rows * noise), signal / (signal + scatter) if first > 0 else 0.0


@step
def _steadiness(rows: LiveRows, pulse: Pulse) -> float:
    """The pulse's height at one phase, over its height were each block free to take its best."""
    n_blocks = min(len(rows.sds), _BLOCKS)
    sums, whole = sum_blocks(rows, _equal_noise_weights(rows), n_blocks)
    free = 0.0
    for block in range(n_blocks):
        free += find_highest_window(sums[block], pulse.width)
    return (whole[pulse.start + pulse.width] - whole[pulse.start]) / free


@step
def _presence(rows: LiveRows, pulse: Pulse) -> Presence:
    if len(rows.sds) < _FEWEST_ROWS:
        return Presence(np.nan, np.nan, np.nan)
    snr, coverage = _snr_and_coverage(rows, pulse)
    return Presence(snr, coverage, _steadiness(rows, pulse))


@step
def _height_when_delayed(subbands: LiveRows, delays_bins: Floats, dm: float, width: int) -> float:
    n_rows, n_bins = subbands.centred.shape
    wound, sums = np.zeros(2 * n_bins), np.empty(2 * n_bins)
    for row in range(n_rows):
        shift = round_to_bin(dm * delays_bins[subbands.places[row]], n_bins)
        weight = 1 / subbands.sds[row]
        for i in range(n_bins):
            wound[uintp(shift + i)] += weight * subbands.centred[row, i]
    for i in range(n_bins):
        wound[i] += wound[uintp(n_bins + i)]
    fill_running_sums(wound[:n_bins], sums)
    return find_highest_window(sums, width)


@step
def measure_strength(view: View) -> Strength:
    pulse = view.pulse
    in_time, in_band = _presence(view.clear_subints, pulse), _presence(view.clear_subbands, pulse)
    weakest_snr = pulse.steady_snr
    for snr in (in_time.snr, in_band.snr):
        weakest_snr = snr if snr < weakest_snr else weakest_snr
    return Strength(
        log_snr=_log_snr(pulse.snr),
        log_steady_snr=_log_snr(pulse.steady_snr),
        log_persistent_snr=_log_snr(in_time.snr),
        log_broadband_snr=_log_snr(in_band.snr),
        log_weakest_snr=_log_snr(weakest_snr),
        whiteness=pulse.steady_snr / pulse.snr,
        time_coverage=in_time.coverage,
        band_coverage=in_band.coverage,
        time_steadiness=in_time.steadiness,
        band_steadiness=in_band.steadiness,
    )


@step
def measure_dispersion(view: View) -> Dispersion:
    """The pulse's height at DM 0 over its height at the best DM; the S/N by which DM 0 is
    therefore ruled out; the delay across the live band, in pulse widths; and the share of its
    height that it loses at the DMs that smear it by three widths."""
    subbands, delays_bins, width = view.clear_subbands, view.delays_bins, view.pulse.width
    if len(subbands.sds) < _FEWEST_ROWS:
        return Dispersion(np.nan, np.nan, np.nan, np.nan)
    sweep = abs(delays_bins[subbands.places[0]] - delays_bins[subbands.places[-1]])
    if not sweep > 0:
        return Dispersion(np.nan, np.nan, np.nan, np.nan)
    height = _height_when_delayed(subbands, delays_bins, 0.0, width)
    smearing_dm = min(SMEARING_WIDTHS * width, len(view.pulse.template)) / sweep
    beside = max(
        _height_when_delayed(subbands, delays_bins, smearing_dm, width),
        _height_when_delayed(subbands, delays_bins, -smearing_dm, width),
    )
    dm_sharpness = max(1 - beside / height, -1.0)
    if np.isnan(view.dm):
        return Dispersion(np.nan, np.nan, np.nan, dm_sharpness)
    dm = max(view.dm, 0.0)
    ratio = min(_height_when_delayed(subbands, delays_bins, dm, width) / height, 2.0)
    ruled_out_snr = view.pulse.snr * np.sqrt(max(1 - ratio * ratio, 0.0))
    return Dispersion(
        zero_dm_ratio=ratio,
        log_dispersed_snr=_log_snr(ruled_out_snr),
        log_sweep_widths=np.log(dm * sweep / width + 0.01),
        dm_sharpness=dm_sharpness,
    )


@step
def measure_shape(view: View) -> Shape:
    duty_cycle = view.pulse.width / len(view.pulse.template)
    smearing_s, sample_time_s = view.smearing_s, view.sample_time_s
    resolution_s = np.sqrt(smearing_s * smearing_s + sample_time_s * sample_time_s)
    log_dm = np.log1p(np.maximum(view.dm, 0.0)) if view.is_radio else np.nan
    return Shape(
        duty_cycle=duty_cycle,
        peak_count=float(view.pulse.peaks),
        log_width_over_smearing=np.log(duty_cycle * view.period_s / resolution_s),
        log_dm=log_dm,
    )


@step
def log_period(view: View) -> float:
    return np.log(view.period_s)


@step
def log_noise_excess(view: View) -> float:
    """The pulse's S/N by the fold's own statistics, over its S/N by the rows' scatter."""
    height = dot(view.profile.centred[0], view.pulse.template) * view.profile.ranges[0]
    excess = height / np.sqrt(view.profile_variance) / view.pulse.steady_snr
    return np.log(excess) if 0 < excess < np.inf else np.nan
