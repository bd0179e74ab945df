"""The profile's best boxcar, as Morello et al. (2014) measure its S/N."""

from typing import NamedTuple

import numpy as np
from numpy import uintp

from candsift.candidate import Floats
from candsift.compiling import step
from candsift.statistics import fill_running_sums, find_extremes, find_first_index, mark_window

# In 8-bit files, a bright pulsar's off-pulse bins can all be equal.
_LEAST_SD = 0.001
_ROUNDING_MARGIN = 1 - 1e-6


class _Sums(NamedTuple):
    """Running sums over two turns of a centred profile."""

    values: Floats
    squares: Floats
    rises: Floats
    """Of the values above 0."""


class Window(NamedTuple):
    marks: Floats
    """1 for each bin inside, 0 outside."""
    width: int
    snr: float
    excess: float
    """Σ(x − μ) inside, with μ the mean outside."""


@step
def compute_excess_and_variance(
    inside: float, inside_power: float, power: float, width: int, n_bins: int
) -> tuple[float, float]:
    """Σ(x − μ) inside a window and σ² outside it, from sums over a row whose mean is 0."""
    per_bin_outside = 1 / (n_bins - width)
    mean_outside = -inside * per_bin_outside
    variance = (power - inside_power) * per_bin_outside - mean_outside * mean_outside
    return inside - width * mean_outside, max(variance, _LEAST_SD * _LEAST_SD)


@step
def _running_sums(profile: Floats) -> _Sums:
    n_bins = len(profile)
    sums = _Sums(np.empty(2 * n_bins), np.empty(2 * n_bins), np.empty(2 * n_bins))
    squares, rises = np.empty(n_bins), np.empty(n_bins)
    for i in range(n_bins):
        squares[i], rises[i] = profile[i] * profile[i], max(profile[i], 0.0)
    fill_running_sums(profile, sums.values)
    fill_running_sums(squares, sums.squares)
    fill_running_sums(rises, sums.rises)
    return sums


@step
def _fill_squared_snrs(sums: _Sums, width: int, squared_snrs: Floats) -> float:
    """S/N = Σ(x − μ)/(σ√w), squared with its sign, at each start. Returns the highest."""
    n_bins, power = len(squared_snrs), sums.squares[len(squared_snrs)]
    for start in range(n_bins):
        end = uintp(start + width)
        inside = sums.values[end] - sums.values[start]
        inside_power = sums.squares[end] - sums.squares[start]
        excess, variance = compute_excess_and_variance(inside, inside_power, power, width, n_bins)
        squared_snrs[start] = excess * abs(excess) / (variance * width)
    return find_extremes(squared_snrs)[1]


@step
def _could_reach(sums: _Sums, narrowest: int, widest: int, squared_snr: float) -> bool:
    """Whether a window of one of these widths could. At best, widening it adds only the bins that
    are above 0, and leaves outside no more noise than the widest does."""
    n_bins, rivals = len(sums.values) // 2, 0
    power = sums.squares[n_bins]
    bar = squared_snr * narrowest * (1 - widest / n_bins) ** 3 / (1 - narrowest / n_bins)
    for start in range(n_bins):
        near, far = uintp(start + narrowest), uintp(start + widest)
        inside = sums.values[far] - sums.values[start]
        inside_power = sums.squares[far] - sums.squares[start]
        variance = compute_excess_and_variance(inside, inside_power, power, widest, n_bins)[1]
        most_inside = sums.values[near] - sums.values[start] + sums.rises[far] - sums.rises[near]
        rivals += most_inside * abs(most_inside) > _ROUNDING_MARGIN * bar * variance
    return rivals > 0


@step
def find_best_window(profile: Floats) -> Window:
    """The highest window S/N of a centred profile, over all places and widths up to half a turn.

    The widths 1, 4, 9, … set a bar, and those between are tried only where they could reach it.
    """
    n_bins, sums, squared_snrs = len(profile), _running_sums(profile), np.empty(len(profile))
    roots, bar = range(1, int(np.sqrt(n_bins // 2)) + 1), 0.0
    for root in roots:
        bar = max(bar, _fill_squared_snrs(sums, root * root, squared_snrs))
    best, best_start, best_width = 0.0, 0, 1
    for root in roots:
        narrowest, widest = root * root, min(root * (root + 2), n_bins // 2)
        if _could_reach(sums, narrowest, widest, max(bar, best)):
            for width in range(narrowest, widest + 1):
                highest = _fill_squared_snrs(sums, width, squared_snrs)
                if highest > best:
                    best, best_start, best_width = (
                        highest,
                        find_first_index(squared_snrs, highest),
                        width,
                    )
    marks = np.zeros(n_bins)
    mark_window(marks, best_start, best_width)
    inside = sums.values[best_start + best_width] - sums.values[best_start]
    return Window(marks, best_width, np.sqrt(best), inside * n_bins / (n_bins - best_width))
