"""Find the profile's best window of adjacent bins, by the S/N of Morello et al. (2014)."""

from typing import NamedTuple

import numpy as np
from numpy import uintp

from candsift.candidate import Floats
from candsift.compiling import step
from candsift.statistics import fill_running_sums, find_first_index, find_highest, mark_window

# In 8-bit files, a bright pulsar's off-pulse bins can all be equal, so σ is at least this.
_LEAST_SD = 0.001
# A bound is lowered by this factor, so that rounding cannot rule out the best window.
_ROUNDING_MARGIN = 1 - 1e-6


class Window(NamedTuple):
    """A run of adjacent bins of the profile, and its S/N."""

    marks: Floats
    """[bin]: 1 inside the window, and 0 outside."""
    width: int
    """In bins."""
    snr: float
    excess: float
    """Σ(x − μ) inside the window, where μ is the mean outside it."""


class _Sums(NamedTuple):
    """Running sums over two turns of a profile whose mean is 0."""

    values: Floats
    squares: Floats
    positive_values: Floats


@step
def find_best_window(profile: Floats) -> Window:
    """Return the window of highest S/N, at any phase and any width up to half a turn.

    The profile's mean must be 0. To save time, the widths 1, 4, 9, … are tried first. The widths
    between two of those are then tried only if they could do better than the best so far.
    """
    n_bins, sums = len(profile), _compute_running_sums(profile)
    squared_snrs = np.empty(n_bins)
    roots = range(1, int(np.sqrt(n_bins // 2)) + 1)
    coarse_best = 0.0
    for root in roots:
        coarse_best = max(coarse_best, _fill_squared_snrs(sums, root * root, squared_snrs))

    best, best_start, best_width = 0.0, 0, 1
    for root in roots:
        narrowest = root * root
        widest = min((root + 1) * (root + 1) - 1, n_bins // 2)
        if _can_reach(sums, narrowest, widest, max(coarse_best, best)):
            for width in range(narrowest, widest + 1):
                highest = _fill_squared_snrs(sums, width, squared_snrs)
                if highest > best:
                    best, best_width = highest, width
                    best_start = find_first_index(squared_snrs, highest)

    marks = np.zeros(n_bins)
    mark_window(marks, best_start, best_width)
    inside = sums.values[best_start + best_width] - sums.values[best_start]
    excess = inside * n_bins / (n_bins - best_width)
    return Window(marks, best_width, snr=np.sqrt(best), excess=excess)


@step
def compute_excess_and_variance(
    inside: float, inside_power: float, power: float, width: int, n_bins: int
) -> tuple[float, float]:
    """Return Σ(x − μ) inside a window and σ² outside it, for a row whose mean is 0.

    `inside` and `inside_power` are Σx and Σx² in the window, and `power` is Σx² over the whole row.
    """
    per_bin_outside = 1 / (n_bins - width)
    mean_outside = -inside * per_bin_outside
    variance = (power - inside_power) * per_bin_outside - mean_outside * mean_outside
    return inside - width * mean_outside, max(variance, _LEAST_SD * _LEAST_SD)


@step
def _compute_running_sums(profile: Floats) -> _Sums:
    n_bins = len(profile)
    sums = _Sums(np.empty(2 * n_bins), np.empty(2 * n_bins), np.empty(2 * n_bins))
    squares, positive_values = np.empty(n_bins), np.empty(n_bins)
    for i in range(n_bins):
        squares[i] = profile[i] * profile[i]
        positive_values[i] = max(profile[i], 0.0)
    fill_running_sums(profile, sums.values)
    fill_running_sums(squares, sums.squares)
    fill_running_sums(positive_values, sums.positive_values)
    return sums


@step
def _fill_squared_snrs(sums: _Sums, width: int, squared_snrs: Floats) -> float:
    """Fill in the square of S/N = Σ(x − μ)/(σ√w), with its sign, at each start. Return the highest.

    The square is used because a square root for each window would be slow.
    """
    n_bins = len(squared_snrs)
    power = sums.squares[n_bins]
    for start in range(n_bins):
        end = uintp(start + width)
        inside = sums.values[end] - sums.values[start]
        inside_power = sums.squares[end] - sums.squares[start]
        excess, variance = compute_excess_and_variance(inside, inside_power, power, width, n_bins)
        squared_snrs[start] = excess * abs(excess) / (variance * width)
    return find_highest(squared_snrs)


@step
def _can_reach(sums: _Sums, narrowest: int, widest: int, squared_snr: float) -> bool:
    """Return whether any window from `narrowest` to `widest` bins might reach this S/N².

    At best, widening a window adds only the bins that are above 0, and leaves no more noise outside
    it than the widest window does.
    """
    n_bins = len(sums.values) // 2
    power = sums.squares[n_bins]
    # A window reaches the S/N only if (Σx)² is at least this many times the variance.
    needed = squared_snr * narrowest * (1 - widest / n_bins) ** 3 / (1 - narrowest / n_bins)
    n_possible = 0
    for start in range(n_bins):  # Counting them all is vectorised, and quicker than stopping early.
        near_end, far_end = uintp(start + narrowest), uintp(start + widest)
        inside = sums.values[far_end] - sums.values[start]
        inside_power = sums.squares[far_end] - sums.squares[start]
        _, variance = compute_excess_and_variance(inside, inside_power, power, widest, n_bins)
        most_added = sums.positive_values[far_end] - sums.positive_values[near_end]
        most_inside = sums.values[near_end] - sums.values[start] + most_added
        if most_inside * abs(most_inside) > _ROUNDING_MARGIN * needed * variance:
            n_possible += 1
    return n_possible > 0
