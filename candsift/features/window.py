"""The profile's best boxcar, as Morello et al. (2014) measure its S/N."""

from typing import NamedTuple

import numpy as np
from numpy import uintp

from candsift.candidate import Floats
from candsift.compiling import step
from candsift.statistics import extremes, fill_running_sums, first_place, mark_window

# In 8-bit files, a bright pulsar's off-pulse bins can all be equal.
_LEAST_SD = 0.001


class Window(NamedTuple):
    marks: Floats
    """1 for each bin inside, 0 outside."""
    width: int
    snr: float
    excess: float
    """Σ(x − μ) inside, with μ the mean outside."""


@step
def excess_and_variance(
    inside: float, inside_power: float, power: float, width: int, n_bins: int
) -> tuple[float, float]:
    """Σ(x − μ) inside a window and σ² outside it, from sums over a row whose mean is 0."""
    per_bin_outside = 1 / (n_bins - width)
    mean_outside = -inside * per_bin_outside
    variance = (power - inside_power) * per_bin_outside - mean_outside * mean_outside
    return inside - width * mean_outside, max(variance, _LEAST_SD * _LEAST_SD)


@step
def best_window(profile: Floats) -> Window:
    """The highest window S/N of a centred profile, over all places and widths up to half a turn."""
    n_bins = len(profile)
    sums, powers = np.empty(2 * n_bins), np.empty(2 * n_bins)
    signed_squares, variances = np.empty(n_bins), np.empty(n_bins)
    for i in range(n_bins):
        signed_squares[i] = profile[i] * profile[i]
    fill_running_sums(profile, sums)
    fill_running_sums(signed_squares, powers)
    power, best, best_start, best_width = powers[n_bins], 0.0, 0, 1
    for width in range(1, n_bins // 2 + 1):
        to_beat, rivals = best * width, 0
        for i in range(n_bins):
            end = uintp(i + width)
            excess, variance = excess_and_variance(
                sums[end] - sums[i], powers[end] - powers[i], power, width, n_bins
            )
            signed_squares[i], variances[i] = excess * abs(excess), variance
            rivals += signed_squares[i] > to_beat * variance
        if not rivals:  # Most widths have none, and are spared the divisions.
            continue
        for i in range(n_bins):
            signed_squares[i] /= variances[i]
        highest = extremes(signed_squares)[1]
        if highest / width > best:
            best, best_start, best_width = (
                highest / width,
                first_place(signed_squares, highest),
                width,
            )
    marks = np.zeros(n_bins)
    mark_window(marks, best_start, best_width)
    inside = sums[best_start + best_width] - sums[best_start]
    return Window(marks, best_width, np.sqrt(best), inside * n_bins / (n_bins - best_width))
