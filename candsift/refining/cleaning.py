"""Weight the cells of a cube, and take RFI out of them.

Three kinds of RFI are handled, in this order: narrow-band periodic RFI, the zero-DM signal, and
outliers, which are cells of high variance. A sub-band's "level" is the median variance of its
cells, and the "usual level" is the median of the sub-bands' levels. Its "steady power" is the mean
covariance of each cell with the one before it in time, which measures the signal that repeats.
Data are "masked" if they are flat or nearly so, as where rfifind has blanked them.
"""

from typing import NamedTuple

import numpy as np
from numpy import uintp

from candsift.candidate import Floats
from candsift.compiling import kernel, step
from candsift.statistics import RANGE_IN_SIGMAS, TINY, find_median_of_positive, zero_rounding_ripple

# A sub-band with less than this fraction of the usual level is masked.
_MASKED_BAND_FRACTION = 0.0025
# A cell with less than this fraction of its sub-band's level is masked.
_MASKED_CELL_FRACTION = 1e-6
# Sky noise and the bandpass raise a sub-band's level by up to this factor. More is RFI.
_OUTLIER_BAND_FACTOR = 3.0
# A sub-band holds narrow-band periodic RFI if it has this many times the median steady power.
# Scintillation seldom makes a pulsar that much brighter in one sub-band.
_NARROW_BAND_RFI_FACTOR = 8.0
# So that a cube of noise alone is left as it is, the tests for RFI ask for this many sigma.
_SIGMAS = 4.0
# Bins are often correlated, so a variance counts as high only if it is at least this many times
# the expected one: in one cell or sub-integration, and throughout the observation.
_LEAST_EXCESS = 1.6
_LEAST_EXCESS_THROUGHOUT = 1.15
# A variance's "excess" is its ratio to the expected one. Even if n sub-bands are identical, their
# sum has an excess of only n. So that a burst can still be found in a fold that has few sub-bands,
# the limit on the excess is at most this fraction of n.
_MOST_EXCESS_PER_BAND = 0.6
# Rounding must not take a cell's variance to 0 or below, so it keeps at least this fraction.
_LEAST_VARIANCE_KEPT = 1e-6
# With fewer sub-bands, too much of the zero-DM signal is each sub-band's own noise and pulse.
_FEWEST_BANDS = 4


class WeightedCube(NamedTuple):
    """A cube with its weights, and the statistics by which it is cleaned."""

    values: np.ndarray
    """[sub-integration, sub-band, bin] of float32. Each cell has a mean of 0."""
    variances: Floats
    """[sub-integration, sub-band]: the variance of the cell's bins."""
    weights: Floats
    """[sub-integration, sub-band]. A masked cell has a weight of 0."""
    steady_powers: Floats
    """[sub-band]: the mean covariance of each cell with the one before it. Noise gives about 0."""


class Cleaning(NamedTuple):
    """Counts of what was cleaned. Each field is a column of the feature table."""

    dropped_subbands: int = 0
    """Sub-bands that were dropped for narrow-band periodic RFI."""
    zero_dm_subints: int = 0
    """Sub-integrations whose zero-DM signal was removed."""
    loud_cells: int = 0
    """Cells of high variance that were given less weight."""


@kernel
def weight_cube(cube: Floats, scale: float, rows_rescaled: bool) -> WeightedCube:
    """Subtract each cell's mean, multiply it by `scale`, and give it a weight.

    `cube` is [sub-integration, sub-band, bin]. A sub-band that is noisier than usual is weighted
    down to the usual level.

    If `rows_rescaled`, the file stretched each cell to the same range. Each cell is then scaled by
    its own noise instead, as measured from the steps between its bins. That gives the cells their
    relative strengths back.
    """
    n_subints, n_bands, n_bins = cube.shape
    values = np.empty((n_subints, n_bands, n_bins), np.float32)
    variances, steady_powers = np.empty((n_subints, n_bands)), np.zeros(n_bands)
    ranges, means = np.empty(n_subints * n_bands), np.empty(n_subints * n_bands)
    for subint in range(n_subints):
        previous = uintp(max(subint - 1, 0))
        for band in range(n_bands):
            mean = 0.0
            for i in range(n_bins):
                mean += cube[subint, band, i]
            mean /= n_bins
            if rows_rescaled:
                steps = 0.0
                for i in range(n_bins - 1):
                    steps += abs(cube[subint, band, uintp(i + 1)] - cube[subint, band, i])
                scale = n_bins / steps if steps != 0 else 0.0
            for i in range(n_bins):
                values[subint, band, i] = (cube[subint, band, i] - mean) * scale

            power = cross_power = np.float32(0)
            for i in range(n_bins):
                power += values[subint, band, i] * values[subint, band, i]
                cross_power += values[subint, band, i] * values[previous, band, i]
            variances[subint, band] = power / n_bins
            if subint > 0:
                steady_powers[band] += cross_power / (n_bins * (n_subints - 1))

            cell = subint * n_bands + band
            unscaled_sd = np.sqrt(power / n_bins) / scale if scale != 0 else 0.0
            ranges[cell] = RANGE_IN_SIGMAS * unscaled_sd
            means[cell] = mean

    # Rounding leaves a flat cell with a tiny variance, which would be mistaken for very low noise.
    # Such cells are given a range of 0, and then a variance of 0.
    zero_rounding_ripple(ranges, means)
    for subint in range(n_subints):
        for band in range(n_bands):
            if ranges[subint * n_bands + band] == 0:
                variances[subint, band] = 0.0

    levels = _measure_band_levels(variances)
    usual_level = find_median_of_positive(levels)
    weights = np.zeros((n_subints, n_bands))
    for band in range(n_bands):
        level = levels[band]
        if level > _MASKED_BAND_FRACTION * usual_level:
            weight = 1.0 if rows_rescaled else _compute_band_weight(level, usual_level)
            for subint in range(n_subints):
                is_masked = variances[subint, band] < _MASKED_CELL_FRACTION * level
                weights[subint, band] = 0.0 if is_masked else weight
    return WeightedCube(values, variances, weights, steady_powers)


@kernel
def clean(cube: WeightedCube) -> tuple[Cleaning, float]:
    """Take RFI out of the cube, in place.

    Returns what was cleaned, and the fraction of the noise variance that was removed by giving the
    outliers less weight.
    """
    n_subints, n_bands, _ = cube.values.shape
    dropped_subbands = zero_dm_subints = 0
    if n_bands >= _FEWEST_BANDS:
        dropped_subbands = _drop_narrow_band_rfi(cube)
        if n_subints > 1:
            zero_dm_subints = _remove_zero_dm(cube)
    outliers, noise_fraction = _down_weight_outliers(cube)
    return Cleaning(dropped_subbands, zero_dm_subints, outliers), noise_fraction


@step
def _drop_narrow_band_rfi(cube: WeightedCube) -> int:
    """Give no weight to sub-bands with narrow-band periodic RFI, and return their number.

    Such RFI adds up over time as a pulsar does, so a lower weight would not be enough.
    """
    n_subints, n_bands, n_bins = cube.values.shape
    levels = _measure_band_levels(cube.variances)
    usual_level = find_median_of_positive(levels)
    strengths = np.zeros(n_bands)
    for band in range(n_bands):
        if levels[band] > 0:
            if n_subints > 1:
                strengths[band] = abs(cube.steady_powers[band])
            else:  # A single sub-integration has no steady power, so its level is used.
                strengths[band] = abs(levels[band] - usual_level)
    margin = _NARROW_BAND_RFI_FACTOR * find_median_of_positive(strengths)

    n_dropped = 0
    for band in range(n_bands):
        if n_subints > 1:
            noise_limit = _SIGMAS * levels[band] * np.sqrt(2 / (n_subints * n_bins))
            is_rfi = cube.steady_powers[band] > noise_limit + margin
        else:
            noise_limit = usual_level * _compute_reduced_chi2_limit(n_bins - 1.0)
            is_rfi = levels[band] > noise_limit + margin
        if is_rfi:
            n_dropped += 1
            for subint in range(n_subints):
                cube.weights[subint, band] = 0.0
    return n_dropped


@step
def _remove_zero_dm(cube: WeightedCube) -> int:
    """Remove the zero-DM signal where it is too strong. Count the sub-integrations cleaned.

    The zero-DM signal z of a sub-integration is the sum of its sub-bands with no dedispersion. Each
    cell c becomes c − z · (c·z)/(z·z). So each sub-band loses as much of z as it holds, whatever
    the spectrum of the RFI.
    """
    values, variances, weights = cube.values, cube.variances, cube.weights
    n_subints, n_bands, n_bins = values.shape
    zero_dm = np.zeros((n_subints, n_bins), np.float32)
    powers, excesses = np.empty(n_subints), np.empty(n_subints)
    for subint in range(n_subints):
        expected_power = TINY  # This is what z would have if the sub-bands were independent.
        for band in range(n_bands):
            weight = np.float32(weights[subint, band])
            expected_power += weight * weight * variances[subint, band] * n_bins
            for i in range(n_bins):
                zero_dm[subint, i] += weight * values[subint, band, i]
        power = np.float32(0)
        for i in range(n_bins):
            power += zero_dm[subint, i] * zero_dm[subint, i]
        powers[subint] = power
        excesses[subint] = power / expected_power

    # A median is less precise than a mean, so it is given half of the degrees of freedom.
    median_limit = _compute_reduced_chi2_limit(n_subints * (n_bins - 1) / 2)
    if find_median_of_positive(excesses) > max(median_limit, _LEAST_EXCESS_THROUGHOUT):
        limit = 0.0  # The RFI lasts throughout, so every sub-integration is cleaned.
    else:
        limit = min(_compute_excess_limit(n_bins), _MOST_EXCESS_PER_BAND * n_bands)

    n_cleaned = 0
    for subint in range(n_subints):
        if excesses[subint] > limit:
            n_cleaned += 1
            for band in range(n_bands):
                cross_power = np.float32(0)
                for i in range(n_bins):
                    cross_power += values[subint, band, i] * zero_dm[subint, i]
                projection = np.float32(cross_power / powers[subint])
                for i in range(n_bins):
                    values[subint, band, i] -= projection * zero_dm[subint, i]
                variance = variances[subint, band]
                variance_left = variance - projection * cross_power / n_bins
                variances[subint, band] = max(variance_left, _LEAST_VARIANCE_KEPT * variance)
    return n_cleaned


@step
def _down_weight_outliers(cube: WeightedCube) -> tuple[int, float]:
    """Compute the cells' weights again, and weight each cell of high variance by 1/variance.

    Returns the number of those cells, and the fraction of the noise variance that was removed.
    """
    n_subints, n_bands, n_bins = cube.values.shape
    levels = _measure_band_levels(cube.variances)
    usual_level = find_median_of_positive(levels)
    band_limit = _OUTLIER_BAND_FACTOR * usual_level
    excess_limit = _compute_excess_limit(n_bins)
    n_outliers, noise_before, noise_after = 0, TINY, 0.0
    for subint in range(n_subints):
        for band in range(n_bands):
            weight, variance = cube.weights[subint, band], cube.variances[subint, band]
            noise_before += weight * weight * variance
            if weight != 0:
                level = levels[band]
                is_outlier_band = level > band_limit
                is_outlier_cell = variance > excess_limit * level
                weight = _compute_band_weight(level, usual_level)
                if is_outlier_band:
                    weight *= np.sqrt(band_limit / level)
                if is_outlier_cell:
                    weight *= level / variance
                if is_outlier_band or is_outlier_cell:
                    n_outliers += 1
                cube.weights[subint, band] = weight
            noise_after += weight * weight * variance
    return n_outliers, 1 - noise_after / noise_before


@step
def _measure_band_levels(variances: Floats) -> Floats:
    """Return each sub-band's median variance over the cells that are not flat."""
    n_subints, n_bands = variances.shape
    levels, column = np.empty(n_bands), np.empty(n_subints)
    for band in range(n_bands):
        for subint in range(n_subints):
            column[subint] = variances[subint, band]
        levels[band] = find_median_of_positive(column)
    return levels


@step
def _compute_band_weight(level: float, usual_level: float) -> float:
    """Return the weight that brings a noisy sub-band down to the usual level, or else 1."""
    return np.sqrt(usual_level / level) if level > usual_level else 1.0


@step
def _compute_excess_limit(n_bins: int) -> float:
    """Return how many times its expected variance one profile may have without being RFI."""
    return max(_compute_reduced_chi2_limit(n_bins - 1.0), _LEAST_EXCESS)


@step
def _compute_reduced_chi2_limit(degrees_of_freedom: float) -> float:
    """Return the reduced χ² that noise reaches at `_SIGMAS`.

    By Wilson and Hilferty's approximation, its cube root is normal, with a variance of
    v = 2/(9 × degrees of freedom) and a mean of 1 − v.
    """
    variance = 2 / (9 * degrees_of_freedom)
    cube_root = 1 - variance + _SIGMAS * np.sqrt(variance)
    return cube_root * cube_root * cube_root
