"""Find the pulse, and its S/N against noise that is measured from how the rows differ.

A row is a sub-integration or a sub-band, and a window is a run of adjacent bins.

The profile's own off-pulse scatter misjudges the noise where bins are correlated, where the
baseline is red and where there are several peaks. The scatter between rows, smoothed to the
pulse's width, allows for all three.
"""

from typing import NamedTuple

import numpy as np
from numpy import uintp

from candsift.candidate import Floats
from candsift.compiling import step
from candsift.features.rows import UnmaskedRows
from candsift.statistics import (
    dot,
    fill_running_sums,
    find_extremes,
    find_first_index,
    find_highest,
    find_highest_window,
    mark_window,
    sum_values,
)

# To save time, the noise is measured from at most this many blocks of adjacent rows.
_MOST_NOISE_BLOCKS = 32
# A phase is left out of the noise if its scatter is this many sigma above the mean. The mean is
# found again this many times.
_CLIPPING_SIGMAS = 4
_CLIPPING_ROUNDS = 4
# Noiseless or coarsely quantised data are given a variance of this fraction of the peak's square.
_LEAST_VARIANCE_FRACTION = 1e-9
# `Pulse.snr` allows for bins that are correlated over up to an eighth of a turn, or 3 bins.
_LONGEST_CORRELATION_TURNS = 1 / 8
_LONGEST_CORRELATION_BINS = 3.0
# `Pulse.redness` compares the widest window with one of this width.
_REDNESS_WIDTH_TURNS = 1 / 16
# Each width that is tried is more than the last by a quarter, and one bin.
_WIDTH_GROWTH_DIVISOR = 4
# A further window is part of the pulse if it has this S/N, and this fraction of the first's height.
_FURTHER_PEAK_SNR = 3.2
_FURTHER_PEAK_FRACTION = 0.3
# The pulse covers at most this much, because the rest of the turn must give the baseline.
_MOST_ON_PULSE_TURNS = 0.55
_MOST_WINDOWS = 32
# A separate window is counted as a peak if it has this fraction of the first one's height.
_SEPARATE_PEAK_FRACTION = 0.5


class Pulse(NamedTuple):
    """The bins that hold the pulse, and its strength."""

    template: Floats
    """[bin]: high on the pulse and low off it, with a mean of 0 and a norm of 1."""
    start: int
    """The first bin of the strongest peak."""
    width: int
    """The width of the strongest peak, in bins."""
    n_peaks: int
    snr: float
    """The S/N, allowing for bins that are correlated over up to an eighth of a turn."""
    steady_snr: float
    """The S/N, allowing for red noise and unsteadiness at the pulse's full width too."""
    correlation: float
    """The noise at the pulse's width, over what independent bins would give."""
    redness: float
    """The factor by which the variance grows from windows of 1/16 turn to the widest."""


@step
def find_pulse_in_sum(rows: UnmaskedRows, weights: Floats) -> Pulse:
    """Return the pulse in the weighted sum of two or more rows."""
    n_rows, n_bins = rows.centred.shape
    block_sums, profile_sums = sum_blocks(rows, weights, min(n_rows, _MOST_NOISE_BLOCKS))
    variances = _measure_variances_by_octave(block_sums, profile_sums, n_rows)
    longest_correlation = max(_LONGEST_CORRELATION_TURNS * n_bins, _LONGEST_CORRELATION_BINS)
    width = _find_best_width(profile_sums, variances, longest_correlation)
    variance = _interpolate_variance(variances, min(float(width), longest_correlation))
    marks = np.zeros(n_bins)
    start, n_peaks = _mark_peaks(profile_sums, width, variance, marks)

    # Marked windows that adjoin are one wider window, and have its correlated noise.
    run_width = _compute_mean_run_width(marks)
    variance = _interpolate_variance(variances, min(run_width, longest_correlation))
    on_fraction = sum_values(marks) / n_bins
    norm = np.sqrt(n_bins * on_fraction * (1 - on_fraction))
    template = np.empty(n_bins)
    for i in range(n_bins):
        template[i] = (marks[i] - on_fraction) / norm
    # Each bin of the profile is the difference between two neighbouring running sums.
    signal = dot(template, profile_sums[1:]) - dot(template, profile_sums)
    narrow_variance = _interpolate_variance(variances, max(_REDNESS_WIDTH_TURNS * n_bins, 1.0))
    return Pulse(
        template,
        start,
        width,
        n_peaks,
        snr=signal / np.sqrt(variance),
        steady_snr=signal / np.sqrt(_interpolate_variance(variances, run_width)),
        correlation=np.sqrt(variance / variances[0]),
        redness=variances[-1] / narrow_variance,
    )


@step
def sum_blocks(rows: UnmaskedRows, weights: Floats, n_blocks: int) -> tuple[Floats, Floats]:
    """Sum the weighted rows into blocks of neighbours, and into one profile.

    Returns the running sums (see `fill_running_sums`) of the blocks, as [block, 2 × bin], and those
    of the profile.
    """
    n_rows, n_bins = rows.centred.shape
    block_sums, profile_sums = np.empty((n_blocks, 2 * n_bins)), np.empty(2 * n_bins)
    block, profile = np.empty(n_bins), np.zeros(n_bins)
    for index in range(n_blocks):
        first = index * n_rows // n_blocks
        for row in range(first, (index + 1) * n_rows // n_blocks):
            weight = weights[row]
            for i in range(n_bins):
                value = weight * rows.centred[row, i]
                block[i] = value if row == first else block[i] + value
                profile[i] += value
        fill_running_sums(block, block_sums[index])
    fill_running_sums(profile, profile_sums)
    return block_sums, profile_sums


@step
def _measure_variances_by_octave(block_sums: Floats, profile_sums: Floats, n_rows: int) -> Floats:
    """Return the profile's variance per bin, as measured in windows of 1, 2, 4, … bins.

    No variance is lower than the one before it. Each block's part of the profile is subtracted
    from `block_sums`, in place, which leaves the noise.
    """
    n_blocks, n_bins = len(block_sums), len(profile_sums) // 2
    for block in range(n_blocks):
        rows_in_block = (block + 1) * n_rows // n_blocks - block * n_rows // n_blocks
        fraction = rows_in_block / n_rows
        for i in range(2 * n_bins):
            block_sums[block, i] -= fraction * profile_sums[i]

    n_octaves = int(np.log2(n_bins + 0.5))  # The half keeps rounding from losing an octave.
    variances, scatter = np.empty(n_octaves), np.empty(n_bins)
    peak = find_highest_window(profile_sums, 1)
    variance = _LEAST_VARIANCE_FRACTION * peak * peak
    degrees_of_freedom = n_blocks - 1
    clipping_factor = 1 + _CLIPPING_SIGMAS * np.sqrt(2 / degrees_of_freedom)
    for octave in range(n_octaves):
        width = 1 << octave
        for i in range(n_bins):
            scatter[i] = 0.0
        for block in range(n_blocks):
            for i in range(n_bins):
                residual = block_sums[block, uintp(i + width)] - block_sums[block, i]
                scatter[i] += residual * residual
        mean_scatter = _compute_clipped_mean(scatter, clipping_factor)
        window_variance = mean_scatter * n_blocks / degrees_of_freedom
        variance = max(variance, window_variance / (width * (1 - width / n_bins)))
        variances[octave] = variance
    return variances


@step
def _compute_clipped_mean(scatter: Floats, clipping_factor: float) -> float:
    """Return the mean scatter, without the phases where the pulse's own variation raises it."""
    mean = sum_values(scatter) / len(scatter)
    for _ in range(_CLIPPING_ROUNDS):
        kept_sum = n_kept = 0.0
        for i in range(len(scatter)):
            is_kept = scatter[i] <= clipping_factor * mean
            kept_sum += scatter[i] if is_kept else 0.0
            n_kept += 1.0 if is_kept else 0.0
        mean = kept_sum / max(n_kept, 1.0)
    return mean


@step
def _interpolate_variance(variances: Floats, width: float) -> float:
    """Return the variance per bin for a window of any width, from the variances by octave."""
    octave = min(np.log2(width), len(variances) - 1.0)
    below = int(octave)
    above = min(below + 1, len(variances) - 1)
    return variances[below] + (octave - below) * (variances[above] - variances[below])


@step
def _find_best_width(sums: Floats, variances: Floats, longest_correlation: float) -> int:
    """Return the width in bins, up to half a turn, of the window of highest S/N."""
    n_bins = len(sums) // 2
    best_snr, best_width, width = -np.inf, 1, 1
    while True:
        variance = _interpolate_variance(variances, min(float(width), longest_correlation))
        snr = find_highest_window(sums, width) / np.sqrt(variance * width * (1 - width / n_bins))
        if snr > best_snr:
            best_snr, best_width = snr, width
        if width == n_bins // 2:
            return best_width
        width = min(width + 1 + width // _WIDTH_GROWTH_DIVISOR, n_bins // 2)


@step
def _mark_peaks(sums: Floats, width: int, variance: float, marks: Floats) -> tuple[int, int]:
    """Mark the highest window, and then the highest that is left, while that is part of the pulse.

    Returns the first window's start, and the number of separate peaks at least half as high as it.
    """
    n_bins = len(marks)
    windows = np.empty(n_bins)
    for i in range(n_bins):
        windows[i] = sums[uintp(i + width)] - sums[i]
    lowest, top = find_extremes(windows)
    below_every_window = 2 * lowest - top
    first_start = find_first_index(windows, top)
    n_peaks, on_pulse_sum = 0, 0.0
    for count in range(1, _MOST_WINDOWS + 1):
        window, on_pulse_bins = find_highest(windows), count * width
        on_pulse_sum += window
        # The profile's mean is 0, so the off-pulse bins sum to minus the on-pulse ones.
        baseline = -on_pulse_sum / (n_bins - on_pulse_bins) * width
        height, top_height = window - baseline, top - baseline
        is_part_of_the_pulse = count == 1 or (
            height > _FURTHER_PEAK_SNR * np.sqrt(variance * width)
            and height > _FURTHER_PEAK_FRACTION * top_height
            and on_pulse_bins <= _MOST_ON_PULSE_TURNS * n_bins
        )
        if not is_part_of_the_pulse:
            break
        start = find_first_index(windows, window)
        if height >= _SEPARATE_PEAK_FRACTION * top_height and _is_separate(marks, start, width):
            n_peaks += 1
        mark_window(marks, start, width)
        # No window that overlaps this one may be chosen later.
        for i in range(start - width + 1, start + width):
            windows[i if i < n_bins else i - n_bins] = below_every_window
    return first_start, n_peaks


@step
def _is_separate(marks: Floats, start: int, width: int) -> bool:
    """Return whether no marked bin lies within half a width of this window."""
    for gap in range(1, width // 2 + 2):
        if marks[start - gap] or marks[(start + width + gap - 1) % len(marks)]:
            return False
    return True


@step
def _compute_mean_run_width(marks: Floats) -> float:
    """Return the mean length of the runs of marked bins."""
    n_runs = 0
    for i in range(len(marks)):
        if marks[i] > marks[i - 1]:
            n_runs += 1
    return sum_values(marks) / max(n_runs, 1)
