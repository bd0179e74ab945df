"""Find the cells that a pipeline has masked by filling them with a constant.

Such a cell is seldom exactly flat, and its ripple must not be taken for the usual noise. Being
much quieter than other cells does not prove a mask, as those may hold RFI. So a cell must also vary
by no more than rounding does, or by far less than any receiver's noise at its level.
"""

import math

import numpy as np

from candsift.candidate import Floats
from candsift.compiling import kernel
from candsift.statistics import (
    MASKED_FRACTION_OF_RANGE,
    RANGE_IN_SIGMAS,
    ROUNDING_FRACTION_OF_LEVEL,
    find_extremes,
    find_median_of_positive,
)

# A constant that is stored as integers may come out one step higher or lower.
_QUANTISATION_STEPS = 2.5
# prepfold pads a masked channel with a running mean, which drifts. Real data have about the noise
# of the radiometer equation, or more; padding has less than this fraction of it.
_PADDING_FRACTION_OF_RADIOMETER_NOISE = 0.05
# Fewer padded cells than this cannot set a median, so they stay as the folding program left them.
_HARMLESS_FRACTION_PADDED = 0.25
_CELLS_FOR_A_MEDIAN = 100


def find_masked_cells(
    cells: Floats,
    *,
    variances: Floats | None = None,
    baselines: Floats | None = None,
    quantisation_steps: Floats | None = None,
    samples_per_bin: float = math.nan,
) -> np.ndarray:
    """Return whether each cell is masked, as [sub-integration, sub-band].

    The other arrays are [sub-integration, sub-band]: a bin's variance by the folding program's own
    statistics, the levels that were left out of `cells`, and the steps of their stored integers.
    `samples_per_bin` is a sub-band's width in Hz times the seconds that a cell's bin holds.
    """
    shape = cells.shape[:2]
    read_only = cells.view()
    read_only.flags.writeable = False  # Or numba would compile for both kinds of array.
    has_no_variance = np.zeros(shape, bool) if variances is None else variances == 0
    n_without_variance = np.count_nonzero(has_no_variance)
    if n_without_variance == has_no_variance.size:  # The file keeps no statistics.
        has_no_variance[:] = False
    is_masked = _find_masked(
        read_only,
        has_no_variance,
        np.zeros(shape) if baselines is None else np.ascontiguousarray(baselines),
        np.zeros(shape) if quantisation_steps is None else np.ascontiguousarray(quantisation_steps),
        float(samples_per_bin) if samples_per_bin > 0 else math.nan,
    )
    if n_without_variance and (is_unexplained := has_no_variance & ~is_masked).any():
        is_masked[is_unexplained] = _has_few_values(cells[is_unexplained])
    return is_masked


def _has_few_values(rows: Floats) -> np.ndarray:
    """Return whether each row has only a few different values, which noise does not.

    Equal samples that fall unevenly into the bins leave such a ripple, and it can be as large as
    noise.
    """
    n_values = 1 + np.count_nonzero(np.diff(np.sort(rows)), axis=1)
    return n_values <= max(rows.shape[1] // 4, 2)


def flatten_cells(cells: Floats, is_masked: np.ndarray) -> Floats:
    """Return the cube with each masked cell set to its mean. It is copied only if it changes."""
    if not np.count_nonzero(is_masked):
        return cells
    masked = cells[is_masked]
    if (masked == masked[:, :1]).all():
        return cells
    flattened = cells.copy()
    flattened[is_masked] = masked.mean(axis=1, keepdims=True)
    return flattened


@kernel
def _find_masked(
    cells: Floats,
    has_no_variance: np.ndarray,
    baselines: Floats,
    quantisation_steps: Floats,
    samples_per_bin: float,
) -> np.ndarray:
    n_subints, n_bands, n_bins = cells.shape
    count, n_constant, n_suspect = n_subints * n_bands, 0, 0
    ranges, live_ranges = np.empty(count), np.zeros(count)
    is_constant, is_padded = np.zeros(count, np.bool_), np.zeros(count, np.bool_)
    padding_fraction = (
        RANGE_IN_SIGMAS * _PADDING_FRACTION_OF_RADIOMETER_NOISE / np.sqrt(samples_per_bin)
    )
    for subint in range(n_subints):
        for band in range(n_bands):
            cell, first = subint * n_bands + band, cells[subint, band, 0]
            level = abs(first + baselines[subint, band])
            rounding = max(
                ROUNDING_FRACTION_OF_LEVEL * level,
                _QUANTISATION_STEPS * abs(quantisation_steps[subint, band]),
            )
            padding = padding_fraction * level
            # Two bins show that most cells are live, which saves reading the whole cube.
            ranges[cell] = abs(cells[subint, band, n_bins // 2] - first)
            if ranges[cell] <= rounding or ranges[cell] < padding or has_no_variance[subint, band]:
                low, high = find_extremes(cells[subint, band])
                ranges[cell] = high - low
                is_constant[cell] = ranges[cell] <= rounding or has_no_variance[subint, band]
                is_padded[cell] = ranges[cell] < padding and not is_constant[cell]
                if is_constant[cell] or is_padded[cell]:
                    n_suspect += 1
                if is_constant[cell]:
                    n_constant += 1

    is_masked = np.zeros(count, np.bool_)
    most_harmless = _HARMLESS_FRACTION_PADDED * (count - n_constant)
    if n_constant == 0 and n_suspect <= most_harmless:
        return is_masked.reshape(n_subints, n_bands)
    stride, n_live = (count - n_suspect) // _CELLS_FOR_A_MEDIAN + 1, 0
    for cell in range(count):
        if not (is_constant[cell] or is_padded[cell]):
            if n_live % stride == 0:
                low, high = find_extremes(cells[cell // n_bands, cell % n_bands])
                live_ranges[cell] = high - low
            n_live += 1
    # With no live cell to compare with, this is 0 and only flat cells are masked.
    most_range = MASKED_FRACTION_OF_RANGE * find_median_of_positive(live_ranges)

    n_padded = 0
    for cell in range(count):
        if is_padded[cell] and ranges[cell] < most_range:
            n_padded += 1
    is_padding_harmful = n_padded > most_harmless
    for cell in range(count):
        if is_constant[cell] or (is_padded[cell] and is_padding_harmful):
            is_masked[cell] = ranges[cell] == 0 or ranges[cell] < most_range
    return is_masked.reshape(n_subints, n_bands)
