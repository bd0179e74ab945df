"""Drop the masked sub-integrations or sub-bands ("rows"), and scale the rest for the features."""

from typing import NamedTuple

import numpy as np

from candsift.candidate import Floats
from candsift.compiling import step
from candsift.statistics import (
    MASKED_FRACTION_OF_RANGE,
    find_extremes,
    find_median_of_positive,
    zero_rounding_ripple,
)


class UnmaskedRows(NamedTuple):
    """The rows that hold data, each scaled to [0, 1] by its own extremes."""

    centred: Floats
    """[row, bin]: each scaled row, less its mean."""
    means: Floats
    """[row]: the mean of the scaled row."""
    sds: Floats
    """[row]: the standard deviation of the scaled row."""
    ranges: Floats
    """[row]: what the row was divided by. Weighting by this gives it its strength back."""
    indices: np.ndarray
    """[row]: the row's index before any were dropped."""


@step
def select_unmasked_rows(rows: Floats) -> UnmaskedRows:
    """Return those of the rows, given as [row, bin], that are not flat or nearly flat."""
    n_rows, n_bins = rows.shape
    lows, ranges = np.empty(n_rows), np.empty(n_rows)
    for row in range(n_rows):
        low, high = find_extremes(rows[row])
        lows[row], ranges[row] = low, high - low
    zero_rounding_ripple(ranges, lows)
    least_range = MASKED_FRACTION_OF_RANGE * find_median_of_positive(ranges)

    centred, means, sds = np.empty((n_rows, n_bins)), np.empty(n_rows), np.empty(n_rows)
    indices, kept = np.empty(n_rows, np.int64), 0
    for row in range(n_rows):
        if ranges[row] > least_range:
            low, scale = lows[row], 1 / ranges[row]
            mean = power = 0.0
            for i in range(n_bins):
                mean += (rows[row, i] - low) * scale
            mean /= n_bins
            for i in range(n_bins):
                value = (rows[row, i] - low) * scale - mean
                centred[kept, i] = value
                power += value * value
            means[kept], sds[kept] = mean, np.sqrt(power / n_bins)
            ranges[kept], indices[kept] = ranges[row], row
            kept += 1
    return UnmaskedRows(centred[:kept], means[:kept], sds[:kept], ranges[:kept], indices[:kept])


@step
def count_rows(rows: UnmaskedRows) -> int:
    """Return how many rows are left."""
    return len(rows.sds)
