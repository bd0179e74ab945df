"""Find the pulse in spite of rows of high variance, or of a red (slowly wandering) baseline.

Each remedy is tried only on data that show its symptom, and is kept only if the S/N gains by it.
"""

from typing import NamedTuple

import numpy as np
from numpy import uintp

from candsift.candidate import Floats
from candsift.compiling import step
from candsift.features.pulse import Pulse, find_pulse_in_sum
from candsift.features.rows import UnmaskedRows, count_rows
from candsift.statistics import fill_running_sums, find_highest, find_median_of_positive

# This many sub-integrations are enough to measure the noise from.
_ENOUGH_ROWS_FOR_NOISE = 8
# A row is an outlier if it has over this many times the median standard deviation. That can be
# told only among at least this many rows.
_OUTLIER_FACTOR = 2.0
_FEWEST_ROWS = 3
# A baseline is red if `Pulse.redness` is above this.
_RED_BASELINE = 1.8
# The baseline is the mean over a tenth of a turn to either side.
_BASELINE_HALF_WIDTHS_PER_TURN = 10
# Removing the baseline may leave a row flat, and its standard deviation is later divided by.
_LEAST_SD = 1e-12
# Removing the baseline, or changing to the sub-bands, must raise the S/N by this factor.
_CLEAR_GAIN = 1.25
# Each remedy is another trial for noise, so removing the baseline must also give this S/N.
_DETECTION_SNR = 6.5


class ClearestView(NamedTuple):
    """The pulse, and the rows that show it best."""

    pulse: Pulse
    subints: UnmaskedRows
    subbands: UnmaskedRows


@step
def find_clearest_view(
    subints: UnmaskedRows, subbands: UnmaskedRows, prefer_bands: bool
) -> ClearestView:
    """Find the pulse. There must be two or more sub-integrations, or two or more sub-bands."""
    if prefer_bands and count_rows(subbands) > 1:
        use_subints = False
    else:  # The sub-integrations are the better measure of the noise, as they show red noise.
        use_subints = count_rows(subints) >= min(_ENOUGH_ROWS_FOR_NOISE, count_rows(subbands))
    pulse = _find_best_pulse(subints, subbands, use_subints)
    if pulse.redness > _RED_BASELINE:
        flat_subints, flat_subbands = _remove_baseline(subints), _remove_baseline(subbands)
        flat_pulse = _find_best_pulse(flat_subints, flat_subbands, use_subints)
        if flat_pulse.steady_snr > max(_CLEAR_GAIN * pulse.steady_snr, _DETECTION_SNR):
            return ClearestView(flat_pulse, flat_subints, flat_subbands)
    return ClearestView(pulse, subints, subbands)


@step
def _find_best_pulse(subints: UnmaskedRows, subbands: UnmaskedRows, use_subints: bool) -> Pulse:
    """Return the pulse in the rows as they are or, if it is stronger, with less of the outliers."""
    rows = subints if use_subints else subbands
    pulse = find_pulse_in_sum(rows, rows.ranges)
    weights = _compute_outlier_weights(rows)
    if len(weights):
        weighted_pulse = find_pulse_in_sum(rows, weights)
        if weighted_pulse.steady_snr > pulse.steady_snr:
            pulse = weighted_pulse

    # An outlier sub-band is in every sub-integration, so only the sub-bands can be rid of it.
    weights = _compute_outlier_weights(subbands)
    if use_subints and len(weights):
        weighted_pulse = find_pulse_in_sum(subbands, weights)
        reduced_snr = weighted_pulse.steady_snr / _CLEAR_GAIN
        # Sub-bands hide red noise, so the gain must hold against their own unweighted sum too.
        if (
            reduced_snr > pulse.steady_snr
            and reduced_snr > find_pulse_in_sum(subbands, subbands.ranges).steady_snr
        ):
            return weighted_pulse
    return pulse


@step
def _compute_outlier_weights(rows: UnmaskedRows) -> Floats:
    """Return weights that bring noisy rows down to the median, or none if no row is an outlier."""
    n_rows = count_rows(rows)
    unscaled_sds = np.empty(n_rows)
    for row in range(n_rows):
        unscaled_sds[row] = rows.sds[row] * rows.ranges[row]
    median_sd = find_median_of_positive(unscaled_sds)
    if n_rows < _FEWEST_ROWS or find_highest(unscaled_sds) <= _OUTLIER_FACTOR * median_sd:
        return np.empty(0)
    weights = np.empty(n_rows)
    for row in range(n_rows):
        weights[row] = rows.ranges[row] * min(median_sd / unscaled_sds[row], 1.0)
    return weights


@step
def _remove_baseline(rows: UnmaskedRows) -> UnmaskedRows:
    """Return each row less its running mean over a fifth of a turn."""
    n_rows, n_bins = rows.centred.shape
    half_width = max(n_bins // _BASELINE_HALF_WIDTHS_PER_TURN, 1)
    width = 2 * half_width + 1
    flattened, sds, sums = np.empty((n_rows, n_bins)), np.empty(n_rows), np.empty(2 * n_bins)
    for row in range(n_rows):
        fill_running_sums(rows.centred[row], sums)
        power = 0.0
        for i in range(n_bins):
            middle = i + half_width if i + half_width < n_bins else i + half_width - n_bins
            baseline = (sums[uintp(i + width)] - sums[i]) / width
            value = rows.centred[row, middle] - baseline
            flattened[row, middle] = value
            power += value * value
        sds[row] = np.sqrt(power / n_bins) + _LEAST_SD
    return UnmaskedRows(flattened, rows.means, sds, rows.ranges, rows.indices)
