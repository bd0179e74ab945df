"""Sub-integrations or sub-bands as the features see them: masked rows gone, the rest scaled."""

from typing import NamedTuple

import numpy as np

from candsift.candidate import Floats
from candsift.compiling import step
from candsift.statistics import (
    MASKED_FRACTION_OF_RANGE,
    find_extremes,
    median_of_positive,
    zero_rounding_ripple,
)


class LiveRows(NamedTuple):
    centred: Floats
    """[row, bin]: each row scaled to [0, 1] by its own extremes, less its mean."""
    means: Floats
    sds: Floats
    ranges: Floats
    """What each row was divided by."""
    places: np.ndarray
    """Each row's index before any were dropped."""


@step
def select_unmasked_rows(rows: Floats) -> LiveRows:
    n_rows, n_bins = rows.shape
    lows, ranges = np.empty(n_rows), np.empty(n_rows)
    for row in range(n_rows):
        low, high = find_extremes(rows[row])
        lows[row], ranges[row] = low, high - low
    zero_rounding_ripple(ranges, lows)
    least_range = MASKED_FRACTION_OF_RANGE * median_of_positive(ranges)

    centred, means, sds = np.empty((n_rows, n_bins)), np.empty(n_rows), np.empty(n_rows)
    places, live = np.empty(n_rows, np.int64), 0
    for row in range(n_rows):
        if ranges[row] > least_range:
            low, scale, mean, power = lows[row], 1 / ranges[row], 0.0, 0.0
            for i in range(n_bins):
                mean += (rows[row, i] - low) * scale
            mean /= n_bins
            for i in range(n_bins):
                value = (rows[row, i] - low) * scale - mean
                centred[live, i] = value
                power += value * value
            means[live], sds[live] = mean, np.sqrt(power / n_bins)
            ranges[live], places[live] = ranges[row], row
            live += 1
    return LiveRows(centred[:live], means[:live], sds[:live], ranges[:live], places[:live])
