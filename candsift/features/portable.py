"""Features that mean the same in every survey and format, whatever the number of rows or bins.

docs/features.md defines them. A row is a sub-integration or a sub-band. The rows are first scaled
to equal noise, because PHCX keeps no other weighting, and so that one row of RFI cannot outweigh
the rest.
"""

from typing import NamedTuple

import numpy as np
from numpy import uintp

from candsift.candidate import Floats
from candsift.compiling import step
from candsift.dispersion import round_to_bin
from candsift.features.pulse import Pulse, sum_blocks
from candsift.features.rows import UnmaskedRows, count_rows
from candsift.features.view import View
from candsift.statistics import dot, fill_running_sums, find_highest_window

# `dm_sharpness` is measured at the DMs that smear the pulse by this many widths.
SMEARING_WIDTHS = 3
# This is added to the sweep, so that its logarithm is finite at DM 0.
SWEEP_FLOOR_WIDTHS = 0.01
# With fewer rows, the features that compare them are NaN.
_FEWEST_ROWS = 3
# Steadiness is measured in this many blocks of rows, as a single row is often too faint.
_STEADINESS_BLOCKS = 8
# However bright the pulse, at least this fraction of a row's variance is taken to be noise.
_LEAST_NOISE_FRACTION = 0.02
# These limit the features of a pulse that is far stronger at another DM than at its own.
_MOST_ZERO_DM_RATIO = 2.0
_LEAST_DM_SHARPNESS = -1.0


class Strength(NamedTuple):
    """The features that say how strong the pulse is, and how evenly it is spread."""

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
    """The features that say how clearly the pulse is dispersed."""

    zero_dm_ratio: float
    """The pulse's height at DM 0, over its height at the best DM."""
    log_dispersed_snr: float
    """ln(1 + the S/N by which DM 0 is ruled out)."""
    log_sweep_widths: float
    """The logarithm of the delay across the unmasked band, in pulse widths."""
    dm_sharpness: float
    """The fraction of its height that the pulse loses at the DMs that smear it by three widths."""


class Shape(NamedTuple):
    """The features that describe the pulse's width and peaks, and its DM."""

    duty_cycle: float
    peak_count: float
    log_width_over_smearing: float
    log_dm: float


class _Spread(NamedTuple):
    """How a pulse is spread over time, or over frequency."""

    snr: float
    coverage: float
    steadiness: float


@step
def measure_strength(view: View) -> Strength:
    """Return the pulse's S/N by several measures, and its spread over time and over the band."""
    pulse = view.pulse
    in_time = _measure_spread(view.clear_subints, pulse)
    in_band = _measure_spread(view.clear_subbands, pulse)
    weakest_snr = pulse.steady_snr
    for snr in (in_time.snr, in_band.snr):
        if snr < weakest_snr:  # This passes over an S/N that is NaN.
            weakest_snr = snr
    return Strength(
        log_snr=_to_log_snr(pulse.snr),
        log_steady_snr=_to_log_snr(pulse.steady_snr),
        log_persistent_snr=_to_log_snr(in_time.snr),
        log_broadband_snr=_to_log_snr(in_band.snr),
        log_weakest_snr=_to_log_snr(weakest_snr),
        whiteness=pulse.steady_snr / pulse.snr,
        time_coverage=in_time.coverage,
        band_coverage=in_band.coverage,
        time_steadiness=in_time.steadiness,
        band_steadiness=in_band.steadiness,
    )


@step
def _measure_spread(rows: UnmaskedRows, pulse: Pulse) -> _Spread:
    """Return the pulse's S/N, coverage and steadiness in these rows.

    With z the S/N in each of n rows, the S/N is Σz/√n. The coverage is (Σz)²/(n·Σz²), once the
    noise is taken out of Σz². It is 1 for a pulse in every row, and 1/4 for one in a quarter.
    """
    n_rows, n_bins = rows.centred.shape
    if n_rows < _FEWEST_ROWS:
        return _Spread(np.nan, np.nan, np.nan)
    z_sum = z_squared_sum = 0.0
    for row in range(n_rows):
        z = dot(rows.centred[row], pulse.template) / rows.sds[row]
        z_sum += z
        z_squared_sum += z * z
    # A row's standard deviation includes its pulse, so only the rest of it is noise.
    noise_fraction = max(1 - z_squared_sum / (n_rows * n_bins), _LEAST_NOISE_FRACTION)
    z_variance = noise_fraction * pulse.correlation * pulse.correlation
    even_power = z_sum * z_sum / n_rows
    uneven_power = max(z_squared_sum - even_power - (n_rows - 1) * z_variance, 0.0)
    return _Spread(
        snr=z_sum / np.sqrt(n_rows * z_variance),
        coverage=even_power / (even_power + uneven_power) if z_sum > 0 else 0.0,
        steadiness=_measure_steadiness(rows, pulse),
    )


@step
def _measure_steadiness(rows: UnmaskedRows, pulse: Pulse) -> float:
    """Return the pulse's height, over its height if each block of rows took its own best phase."""
    n_rows = count_rows(rows)
    weights = np.empty(n_rows)
    for row in range(n_rows):
        weights[row] = 1 / rows.sds[row]
    n_blocks = min(n_rows, _STEADINESS_BLOCKS)
    block_sums, profile_sums = sum_blocks(rows, weights, n_blocks)
    best_height = 0.0
    for block in range(n_blocks):
        best_height += find_highest_window(block_sums[block], pulse.width)
    return (profile_sums[pulse.start + pulse.width] - profile_sums[pulse.start]) / best_height


@step
def measure_dispersion(view: View) -> Dispersion:
    """Compare the pulse's height at the best DM with its height at DM 0 and at nearby DMs."""
    subbands, delays_bins, width = view.clear_subbands, view.delays_bins, view.pulse.width
    unknown = Dispersion(np.nan, np.nan, np.nan, np.nan)
    if count_rows(subbands) < _FEWEST_ROWS:
        return unknown
    sweep_bins = abs(delays_bins[subbands.indices[0]] - delays_bins[subbands.indices[-1]])
    if not sweep_bins > 0:
        return unknown

    height = _measure_height(subbands, delays_bins, 0.0, width)
    n_bins = len(view.pulse.template)
    smearing_dm = min(SMEARING_WIDTHS * width, n_bins) / sweep_bins
    smeared_height = max(
        _measure_height(subbands, delays_bins, smearing_dm, width),
        _measure_height(subbands, delays_bins, -smearing_dm, width),
    )
    dm_sharpness = max(1 - smeared_height / height, _LEAST_DM_SHARPNESS)
    if np.isnan(view.dm):
        return Dispersion(np.nan, np.nan, np.nan, dm_sharpness=dm_sharpness)

    dm = max(view.dm, 0.0)
    zero_dm_height = _measure_height(subbands, delays_bins, dm, width)
    ratio = min(zero_dm_height / height, _MOST_ZERO_DM_RATIO)
    dispersed_snr = view.pulse.snr * np.sqrt(max(1 - ratio * ratio, 0.0))
    return Dispersion(
        zero_dm_ratio=ratio,
        log_dispersed_snr=_to_log_snr(dispersed_snr),
        log_sweep_widths=np.log(dm * sweep_bins / width + SWEEP_FLOOR_WIDTHS),
        dm_sharpness=dm_sharpness,
    )


@step
def _measure_height(
    subbands: UnmaskedRows, delays_bins: Floats, dm_below_best: float, width: int
) -> float:
    """Return the highest sum of `width` bins, with the sub-bands summed at another DM."""
    n_rows, n_bins = subbands.centred.shape
    # The sub-bands are added to a row of two turns, so that the inner loop need not wrap round.
    profile, sums = np.zeros(2 * n_bins), np.empty(2 * n_bins)
    for row in range(n_rows):
        shift = round_to_bin(dm_below_best * delays_bins[subbands.indices[row]], n_bins)
        weight = 1 / subbands.sds[row]
        for i in range(n_bins):
            profile[uintp(shift + i)] += weight * subbands.centred[row, i]
    for i in range(n_bins):
        profile[i] += profile[uintp(n_bins + i)]
    fill_running_sums(profile[:n_bins], sums)
    return find_highest_window(sums, width)


@step
def measure_shape(view: View) -> Shape:
    """Return the pulse's width, by itself and against the smearing, its peaks and its DM."""
    duty_cycle = view.pulse.width / len(view.pulse.template)
    smearing_s, sample_time_s = view.smearing_s, view.sample_time_s
    resolution_s = np.sqrt(smearing_s * smearing_s + sample_time_s * sample_time_s)
    log_dm = np.log1p(np.maximum(view.dm, 0.0)) if view.is_radio else np.nan
    return Shape(
        duty_cycle=duty_cycle,
        peak_count=float(view.pulse.n_peaks),
        log_width_over_smearing=np.log(duty_cycle * view.period_s / resolution_s),
        log_dm=log_dm,
    )


@step
def _to_log_snr(snr: float) -> float:
    """Return ln(1 + S/N), or 0 for a negative S/N. NaN stays NaN."""
    return np.log1p(0.0 if snr < 0 else snr)


# The registry requires a function that gives a single feature to have that feature's name.


@step
def log_period(view: View) -> float:
    """Return the natural logarithm of the period in seconds."""
    return np.log(view.period_s)


@step
def log_noise_excess(view: View) -> float:
    """Return ln(the S/N by the fold's own statistics, over the S/N by the rows' scatter)."""
    height = dot(view.profile.centred[0], view.pulse.template) * view.profile.ranges[0]
    excess = height / np.sqrt(view.profile_variance) / view.pulse.steady_snr
    return np.log(excess) if 0 < excess < np.inf else np.nan
