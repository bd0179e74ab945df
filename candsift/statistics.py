"""Sums over one row. numba's own array methods keep their order, which is several times slower."""

from typing import NamedTuple

import numpy as np
from numpy import uintp

from candsift.candidate import Floats
from candsift.compiling import exact_step, finite_step, step

# A masked row has at most this fraction of a live one's range.
MASKED_FRACTION_OF_RANGE = 0.05
# A few roundings in float32 leave a constant with a ripple of up to this fraction of itself.
ROUNDING_FRACTION_OF_LEVEL = 1e-6
# From the lowest to the highest of a row of noise.
RANGE_IN_SIGMAS = 4.0


class Moments(NamedTuple):
    """With no small-sample correction."""

    mean: float
    sd: float
    kurtosis: float
    """Excess kurtosis."""
    skewness: float


@step
def total(values: Floats) -> float:
    result = 0.0
    for i in range(len(values)):
        result += values[i]
    return result


@step
def dot(first: Floats, second: Floats) -> float:
    result = 0.0
    for i in range(len(first)):
        result += first[i] * second[i]
    return result


@finite_step
def find_extremes(values: Floats) -> tuple[float, float]:
    low = high = values[0]
    for i in range(len(values)):
        low = values[i] if values[i] < low else low
        high = values[i] if values[i] > high else high
    return low, high


@step
def zero_rounding_ripple(ranges: Floats, levels: Floats) -> None:
    """Set to 0 the range of each row that is a constant but for rounding.

    If all the rows are alike, they are data on a high baseline, and are left as they are.
    """
    most_range = MASKED_FRACTION_OF_RANGE * find_extremes(ranges)[1] if len(ranges) else 0.0
    for row in range(len(ranges)):
        if ranges[row] < min(ROUNDING_FRACTION_OF_LEVEL * abs(levels[row]), most_range):
            ranges[row] = 0.0


@step
def find_first_index(values: Floats, highest: float) -> int:
    """Where the highest value first occurs. 8-bit data have ties, which rounding must not break."""
    for i in range(len(values)):
        if values[i] >= highest - 1e-11 * abs(highest):
            return i
    return 0


@step
def moments(values: Floats) -> Moments:
    count = len(values)
    mean = total(values) / count
    second = third = fourth = 0.0
    for i in range(count):
        deviation = values[i] - mean
        square = deviation * deviation
        second += square
        third += square * deviation
        fourth += square * square
    variance = second / count
    sd = np.sqrt(variance)
    if not sd > 1e-13 * abs(mean):
        return Moments(mean, sd, np.nan, np.nan)
    kurtosis = fourth / count / (variance * variance) - 3
    return Moments(mean, sd, kurtosis, skewness=third / count / (variance * sd))


@exact_step
def fill_running_sums(values: Floats, sums: Floats) -> None:
    """Make sums[i + w] − sums[i] the sum of w bins from bin i, going round the turn.

    `sums` has twice the length of `values`.
    """
    n_bins, running = len(values), 0.0
    for four in range(n_bins // 4):  # In fours, each addition need not wait for the one before.
        i = 4 * four
        first, two = values[uintp(i)], values[uintp(i)] + values[uintp(i + 1)]
        three = two + values[uintp(i + 2)]
        sums[uintp(i)], sums[uintp(i + 1)] = running, running + first
        sums[uintp(i + 2)], sums[uintp(i + 3)] = running + two, running + three
        running += three + values[uintp(i + 3)]
    for i in range(n_bins - n_bins % 4, n_bins):
        sums[i] = running
        running += values[i]
    for i in range(n_bins):
        sums[uintp(n_bins + i)] = sums[i] + running


@finite_step
def find_highest_window(sums: Floats, width: int) -> float:
    """The largest sum of `width` adjacent bins, given running sums."""
    highest = sums[width] - sums[0]
    for i in range(len(sums) // 2):
        window = sums[uintp(i + width)] - sums[i]
        highest = window if window > highest else highest
    return highest


@step
def mark_window(marks: Floats, start: int, width: int) -> None:
    for i in range(start, start + width):
        marks[i if i < len(marks) else i - len(marks)] = 1.0


@step
def median_of_positive(values: Floats) -> float:
    positive, count = np.empty(len(values)), 0
    for i in range(len(values)):
        if values[i] > 0:
            positive[count] = values[i]
            count += 1
    return median(positive[:count]) if count else 0.0


@step
def median(values: Floats) -> float:
    """Reorders the values. numba's own takes over a second to compile."""
    count = len(values)
    middle, left, right = count // 2, 0, count - 1
    while left < right:  # Hoare's selection.
        pivot, low, high = values[middle], left, right
        while low <= high:
            while values[low] < pivot:
                low += 1
            while pivot < values[high]:
                high -= 1
            if low <= high:
                values[low], values[high] = values[high], values[low]
                low, high = low + 1, high - 1
        left, right = low if high < middle else left, high if middle < low else right
    return values[middle] if count % 2 else (find_extremes(values[:middle])[1] + values[middle]) / 2
