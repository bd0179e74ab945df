"""Find the pulse, and its S/N against noise measured from how the rows differ.

The profile's own off-pulse scatter misjudges the noise where bins are correlated, where the
baseline is red and where there are several peaks. The scatter between rows, smoothed to the
pulse's width, allows for all three.
"""

from typing import NamedTuple

import numpy as np
from numpy import uintp

from candsift.candidate import Floats
from candsift.compiling import step
from candsift.features.rows import LiveRows
from candsift.statistics import (
    dot,
    fill_running_sums,
    find_extremes,
    find_first_index,
    find_highest_window,
    mark_window,
    total,
)

_MOST_NOISE_ROWS = 32
# A further window is part of the pulse if it has this S/N and this share of the first one's height.
_FURTHER_PEAK_SNR, _FURTHER_PEAK_SHARE = 3.2, 0.3
# The rest of the turn must remain to give the baseline.
_MOST_ON_PULSE, _MOST_WINDOWS = 0.55, 32
_SEPARATE_PEAK_SHARE = 0.5


class Pulse(NamedTuple):
    template: Floats
    """On-pulse bins less off-pulse bins, with a mean of 0 and a norm of 1."""
    start: int
    """The first bin of the strongest peak."""
    width: int
    peaks: int
    snr: float
    """Allowing for correlation over up to an eighth of a turn."""
    steady_snr: float
    """Allowing for red noise and unsteadiness at the pulse's full width."""
    correlation: float
    """How many times its white value the noise is at the pulse's width."""
    redness: float
    """How many times the variance grows from windows of 1/16 turn to the widest."""


@step
def sum_blocks(rows: LiveRows, weights: Floats, n_blocks: int) -> tuple[Floats, Floats]:
    """Running sums of blocks of adjacent weighted rows, and of all the rows together."""
    n_rows, n_bins = rows.centred.shape
    sums, whole_sums = np.empty((n_blocks, 2 * n_bins)), np.empty(2 * n_bins)
    block, whole = np.empty(n_bins), np.zeros(n_bins)
    for index in range(n_blocks):
        first = index * n_rows // n_blocks
        for row in range(first, (index + 1) * n_rows // n_blocks):
            weight = weights[row]
            for i in range(n_bins):
                value = weight * rows.centred[row, i]
                block[i] = value if row == first else block[i] + value
                whole[i] += value
        fill_running_sums(block, sums[index])
    fill_running_sums(whole, whole_sums)
    return sums, whole_sums


@step
def _quiet_level(scatter: Floats, clip: float) -> float:
    """The mean, leaving out phases where the pulse's own variation raises it."""
    level = total(scatter) / len(scatter)
    for _ in range(4):
        kept = count = 0.0
        for i in range(len(scatter)):
            is_quiet = scatter[i] <= clip * level
            kept += scatter[i] if is_quiet else 0.0
            count += 1.0 if is_quiet else 0.0
        level = kept / max(count, 1.0)
    return level


@step
def _noise_by_octave(sums: Floats, whole: Floats, n_rows: int) -> Floats:
    """The profile's variance per bin, as windows 1, 2, 4, … bins wide feel it. It never falls.

    Each block's share of the whole is taken out of `sums`, in place.
    """
    n_blocks, n_bins = sums.shape[0], sums.shape[1] // 2
    noise, scatter = np.empty(int(np.log2(n_bins + 0.5))), np.empty(n_bins)
    # The floor is for noiseless and coarsely quantised data.
    peak = find_highest_window(whole, 1)
    highest = 1e-9 * peak * peak
    for block in range(n_blocks):
        share = ((block + 1) * n_rows // n_blocks - block * n_rows // n_blocks) / n_rows
        for i in range(2 * n_bins):
            sums[block, i] -= share * whole[i]
    for octave in range(len(noise)):
        width = 1 << octave
        for i in range(n_bins):
            scatter[i] = 0.0
        for block in range(n_blocks):
            for i in range(n_bins):
                residual = sums[block, uintp(i + width)] - sums[block, i]
                scatter[i] += residual * residual
        level = (
            _quiet_level(scatter, 1 + 4 * np.sqrt(2 / (n_blocks - 1))) * n_blocks / (n_blocks - 1)
        )
        highest = noise[octave] = max(highest, level / (width * (1 - width / n_bins)))
    return noise


@step
def _noise_at(noise: Floats, width: float) -> float:
    octave = min(np.log2(width), len(noise) - 1.0)
    below = int(octave)
    above = min(below + 1, len(noise) - 1)
    return noise[below] + (octave - below) * (noise[above] - noise[below])


@step
def _best_width(sums: Floats, noise: Floats, longest_correlation: float) -> int:
    n_bins = len(sums) // 2
    best, best_width, width = -np.inf, 1, 1
    while True:
        variance = _noise_at(noise, min(float(width), longest_correlation))
        snr = find_highest_window(sums, width) / np.sqrt(variance * width * (1 - width / n_bins))
        if snr > best:
            best, best_width = snr, width
        if width == n_bins // 2:
            return best_width
        width = min(width + 1 + width // 4, n_bins // 2)


@step
def _stands_apart(marks: Floats, start: int, width: int) -> bool:
    """Whether no marked bin lies within half a width of this window."""
    for gap in range(1, width // 2 + 2):
        if marks[start - gap] or marks[(start + width + gap - 1) % len(marks)]:
            return False
    return True


@step
def _rule_out_overlaps(windows: Floats, start: int, width: int, too_low: float) -> None:
    for i in range(start - width + 1, start + width):
        windows[i if i < len(windows) else i - len(windows)] = too_low


@step
def _mark_peaks(sums: Floats, width: int, variance: float, marks: Floats) -> tuple[int, int]:
    """Mark the highest window, then the highest that is left, while that is part of the pulse.

    Returns the first one's start, and the number of separate peaks at least half as high.
    """
    n_bins = len(marks)
    windows = np.empty(n_bins)
    for i in range(n_bins):
        windows[i] = sums[uintp(i + width)] - sums[i]
    lowest, top = find_extremes(windows)
    first_start, peaks, on_pulse_sum = find_first_index(windows, top), 0, 0.0
    for count in range(1, _MOST_WINDOWS + 1):
        window, on_pulse_bins = find_extremes(windows)[1], count * width
        on_pulse_sum += window
        # The profile's mean is 0, so the off-pulse bins sum to minus the on-pulse ones.
        baseline = -on_pulse_sum / (n_bins - on_pulse_bins) * width
        height, top_height = window - baseline, top - baseline
        is_part_of_the_pulse = count == 1 or (
            height > _FURTHER_PEAK_SNR * np.sqrt(variance * width)
            and height > _FURTHER_PEAK_SHARE * top_height
            and on_pulse_bins <= _MOST_ON_PULSE * n_bins
        )
        if not is_part_of_the_pulse:
            break
        start = find_first_index(windows, window)
        if height >= _SEPARATE_PEAK_SHARE * top_height and _stands_apart(marks, start, width):
            peaks += 1
        mark_window(marks, start, width)
        _rule_out_overlaps(windows, start, width, 2 * lowest - top)
    return first_start, peaks


@step
def _mean_run(marks: Floats) -> float:
    runs = 0.0
    for i in range(len(marks)):
        runs += marks[i] > marks[i - 1]
    return total(marks) / max(runs, 1.0)


@step
def find_pulse_in_sum(rows: LiveRows, weights: Floats) -> Pulse:
    """The pulse in the weighted sum of two or more rows."""
    n_rows, n_bins = rows.centred.shape
    n_blocks = min(n_rows, _MOST_NOISE_ROWS)
    sums, profile_sums = sum_blocks(rows, weights, n_blocks)
    noise = _noise_by_octave(sums, profile_sums, n_rows)
    longest_correlation = max(n_bins / 8, 3.0)
    width = _best_width(profile_sums, noise, longest_correlation)
    variance = _noise_at(noise, min(float(width), longest_correlation))
    template = np.zeros(n_bins)
    start, peaks = _mark_peaks(profile_sums, width, variance, template)
    # Marked windows that adjoin are one wider window, and share its correlated noise.
    run_width = _mean_run(template)
    variance = _noise_at(noise, min(run_width, longest_correlation))
    on_share = total(template) / n_bins
    norm = np.sqrt(n_bins * on_share * (1 - on_share))
    for i in range(n_bins):
        template[i] = (template[i] - on_share) / norm
    signal = dot(template, profile_sums[1:]) - dot(template, profile_sums)
    return Pulse(
        template,
        start,
        width,
        peaks,
        signal / np.sqrt(variance),
        signal / np.sqrt(_noise_at(noise, run_width)),
        np.sqrt(variance / noise[0]),
        noise[len(noise) - 1] / _noise_at(noise, max(n_bins / 16, 1.0)),
    )
