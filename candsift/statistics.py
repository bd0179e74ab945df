"""Sums, extremes, medians and moments of one row, for use inside kernels.

numba's own array methods add the values strictly in order, which is several times slower.
"""

from typing import NamedTuple

import numpy as np
from numpy import uintp

from candsift.candidate import Floats
from candsift.compiling import exact_step, finite_step, step

# A masked row has at most this fraction of the range of an unmasked one.
MASKED_FRACTION_OF_RANGE = 0.05
# A few roundings in float32 leave a constant with a ripple of up to this fraction of itself.
ROUNDING_FRACTION_OF_LEVEL = 1e-6
# A row of noise spans about this many standard deviations, from its lowest value to its highest.
RANGE_IN_SIGMAS = 4.0
# 8-bit data have ties, which rounding must not break. So values within this fraction are equal.
TIE_FRACTION = 1e-11
# This is added to a divisor that may be 0. It is too small to change any other.
TINY = 1e-300
# A row whose standard deviation is at most this fraction of its mean is constant but for rounding.
_CONSTANT_FRACTION_OF_MEAN = 1e-13


class Moments(NamedTuple):
    """The moments of some values, with no small-sample correction."""

    mean: float
    sd: float
    kurtosis: float
    """The excess kurtosis, which is 0 for Gaussian noise."""
    skewness: float


@step
def sum_values(values: Floats) -> float:
    """Return Σ values."""
    result = 0.0
    for i in range(len(values)):
        result += values[i]
    return result


@step
def dot(first: Floats, second: Floats) -> float:
    """Return Σ first × second, over the length of `first`. `second` may be longer."""
    result = 0.0
    for i in range(len(first)):
        result += first[i] * second[i]
    return result


@finite_step
def find_extremes(values: Floats) -> tuple[float, float]:
    """Return the lowest and the highest of one or more values, none of which is NaN."""
    low = high = values[0]
    for i in range(len(values)):
        low = values[i] if values[i] < low else low
        high = values[i] if values[i] > high else high
    return low, high


@step
def find_highest(values: Floats) -> float:
    """Return the highest of one or more values, none of which is NaN."""
    _, high = find_extremes(values)
    return high


@step
def zero_rounding_ripple(ranges: Floats, levels: Floats) -> None:
    """Set to 0 the range of each row that is a constant but for rounding.

    If all the rows are alike, they are data on a high baseline, and are left as they are.
    """
    most_range = MASKED_FRACTION_OF_RANGE * find_highest(ranges) if len(ranges) else 0.0
    for row in range(len(ranges)):
        if ranges[row] < min(ROUNDING_FRACTION_OF_LEVEL * abs(levels[row]), most_range):
            ranges[row] = 0.0


@step
def find_first_index(values: Floats, highest: float) -> int:
    """Return the index of the first value that equals the highest, but for rounding."""
    for i in range(len(values)):
        if values[i] >= highest - TIE_FRACTION * abs(highest):
            return i
    return 0


@step
def compute_moments(values: Floats) -> Moments:
    """Return the first four moments. The kurtosis and the skewness of a constant are NaN."""
    count = len(values)
    mean = sum_values(values) / count
    second = third = fourth = 0.0
    for i in range(count):
        deviation = values[i] - mean
        square = deviation * deviation
        second += square
        third += square * deviation
        fourth += square * square
    variance = second / count
    sd = np.sqrt(variance)
    if not sd > _CONSTANT_FRACTION_OF_MEAN * abs(mean):
        return Moments(mean, sd, kurtosis=np.nan, skewness=np.nan)
    kurtosis = fourth / count / (variance * variance) - 3
    return Moments(mean, sd, kurtosis, skewness=third / count / (variance * sd))


@exact_step
def fill_running_sums(values: Floats, sums: Floats) -> None:
    """Make sums[i + w] − sums[i] the sum of w bins from bin i, wrapping round the turn.

    `sums` has twice the length of `values`.
    """
    n_bins, running = len(values), 0.0
    # The bins are taken four at a time, so that each addition need not wait for the one before.
    for group in range(n_bins // 4):
        i = 4 * group
        sum_of_one = values[uintp(i)]
        sum_of_two = sum_of_one + values[uintp(i + 1)]
        sum_of_three = sum_of_two + values[uintp(i + 2)]
        sums[uintp(i)] = running
        sums[uintp(i + 1)] = running + sum_of_one
        sums[uintp(i + 2)] = running + sum_of_two
        sums[uintp(i + 3)] = running + sum_of_three
        running += sum_of_three + values[uintp(i + 3)]
    for i in range(n_bins - n_bins % 4, n_bins):
        sums[i] = running
        running += values[i]
    for i in range(n_bins):
        sums[uintp(n_bins + i)] = sums[i] + running


@finite_step
def find_highest_window(sums: Floats, width: int) -> float:
    """Return the largest sum of `width` adjacent bins, given `fill_running_sums`'s result."""
    highest = sums[width] - sums[0]
    for i in range(len(sums) // 2):
        window = sums[uintp(i + width)] - sums[i]
        highest = window if window > highest else highest
    return highest


@step
def mark_window(marks: Floats, start: int, width: int) -> None:
    """Set `width` bins from `start` to 1, wrapping round the turn."""
    for i in range(start, start + width):
        marks[i if i < len(marks) else i - len(marks)] = 1.0


@step
def find_median_of_positive(values: Floats) -> float:
    """Return the median of the values that are above 0, or 0 if there are none."""
    positive, count = np.empty(len(values)), 0
    for i in range(len(values)):
        if values[i] > 0:
            positive[count] = values[i]
            count += 1
    return _find_median(positive[:count]) if count else 0.0


@step
def _find_median(values: Floats) -> float:
    """Return the median by Hoare's selection, which reorders the values.

    numba's own median takes over a second to compile.
    """
    count = len(values)
    middle, left, right = count // 2, 0, count - 1
    while left < right:
        pivot, low, high = values[middle], left, right
        while low <= high:
            while values[low] < pivot:
                low += 1
            while pivot < values[high]:
                high -= 1
            if low <= high:
                values[low], values[high] = values[high], values[low]
                low, high = low + 1, high - 1
        if high < middle:
            left = low
        if middle < low:
            right = high
    if count % 2 == 1:
        return values[middle]
    return (find_highest(values[:middle]) + values[middle]) / 2
