"""Look past interference that lies on top of a pulse, as an astronomer's eye does.

Each remedy is tried only on data that show its symptom, and kept only if the pulse gains by it.
"""

import numpy as np
from numpy import uintp

from candsift.candidate import Floats
from candsift.compiling import step
from candsift.features.pulse import Pulse, find_pulse_in_sum
from candsift.features.rows import LiveRows
from candsift.statistics import fill_running_sums, find_extremes, median_of_positive

_ENOUGH_ROWS_FOR_NOISE = 8
_LOUD_ROW = 2.0
_RED = 1.8
_CLEAR_GAIN = 1.25
# A second look is a second chance for noise, so it counts only if it shows a detection.
_DETECTION_SNR = 6.5


@step
def _quieter_weights(rows: LiveRows) -> Floats:
    """Weights that turn loud rows down to the usual level; empty if no row is loud."""
    weights = np.empty(len(rows.sds))
    for row in range(len(weights)):
        weights[row] = rows.sds[row] * rows.ranges[row]
    usual = median_of_positive(weights)
    if len(weights) < 3 or find_extremes(weights)[1] <= _LOUD_ROW * usual:
        return weights[:0]
    for row in range(len(weights)):
        weights[row] = rows.ranges[row] * min(usual / weights[row], 1.0)
    return weights


@step
def _without_baseline(rows: LiveRows) -> LiveRows:
    """Each row less its running mean over a fifth of a turn."""
    n_rows, n_bins = rows.centred.shape
    half = max(n_bins // 10, 1)
    flattened, sds, sums = np.empty((n_rows, n_bins)), np.empty(n_rows), np.empty(2 * n_bins)
    for row in range(n_rows):
        fill_running_sums(rows.centred[row], sums)
        power = 0.0
        for i in range(n_bins):
            middle = i + half if i + half < n_bins else i + half - n_bins
            baseline = (sums[uintp(i + 2 * half + 1)] - sums[i]) / (2 * half + 1)
            flattened[row, middle] = value = rows.centred[row, middle] - baseline
            power += value * value
        sds[row] = np.sqrt(power / n_bins) + 1e-12
    return LiveRows(flattened, rows.means, sds, rows.ranges, rows.places)


@step
def _best_pulse(subints: LiveRows, subbands: LiveRows, use_time: bool) -> Pulse:
    rows = subints if use_time else subbands
    pulse, weights = find_pulse_in_sum(rows, rows.ranges), _quieter_weights(rows)
    if len(weights):
        quieted = find_pulse_in_sum(rows, weights)
        pulse = quieted if quieted.steady_snr > pulse.steady_snr else pulse
    # A loud sub-band is in every sub-integration, so only the sub-bands can be rid of it.
    weights = _quieter_weights(subbands)
    if use_time and len(weights):
        quieted = find_pulse_in_sum(subbands, weights)
        to_beat = quieted.steady_snr / _CLEAR_GAIN
        # Sub-bands hide red noise, so the gain must hold against their own plain sum too.
        if (
            to_beat > pulse.steady_snr
            and to_beat > find_pulse_in_sum(subbands, subbands.ranges).steady_snr
        ):
            return quieted
    return pulse


@step
def find_clearest_view(
    subints: LiveRows, subbands: LiveRows, prefer_bands: bool
) -> tuple[Pulse, LiveRows, LiveRows]:
    """The pulse, and the rows that show it best. One of the two sets has two or more rows."""
    # Noise is judged from the sub-integrations where there are enough: they show red noise.
    use_time = len(subints.sds) >= min(_ENOUGH_ROWS_FOR_NOISE, len(subbands.sds))
    use_time &= not (prefer_bands and len(subbands.sds) > 1)
    pulse = _best_pulse(subints, subbands, use_time)
    if pulse.redness > _RED:
        flat_subints, flat_subbands = _without_baseline(subints), _without_baseline(subbands)
        sharp = _best_pulse(flat_subints, flat_subbands, use_time)
        if sharp.steady_snr > max(_CLEAR_GAIN * pulse.steady_snr, _DETECTION_SNR):
            return sharp, flat_subints, flat_subbands
    return pulse, subints, subbands
