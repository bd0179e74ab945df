"""Take interference out of a cube: loud sub-bands, the zero-DM signal and loud cells."""

import numpy as np

from candsift.candidate import Floats
from candsift.compiling import kernel, step
from candsift.statistics import RANGE_IN_SIGMAS, median_of_positive, zero_rounding_ripple

# A sub-band with less of the usual variance than this is masked.
_DEAD = 0.0025
# Sky noise and the bandpass raise a sub-band's variance by up to this factor.
_LOUD_BAND = 3.0
# A hum is this many times as strong as the steady signal of most sub-bands. Scintles seldom are.
_HUM_OVER_USUAL = 8.0
# So that a cube of noise alone is left as it is, each test asks for this many sigma.
_SIGMAS = 4.0
# Bins are often correlated, so no smaller excess of variance counts in one cell or row.
_LEAST_EXCESS = 1.6
_LEAST_EXCESS_THROUGHOUT = 1.15
# With fewer sub-bands, the zero-DM signal is too much of each one's own.
_FEWEST_BANDS = 4


@step
def _chance_excess(freedom: float) -> float:
    """The reduced χ² that noise reaches at _SIGMAS, by Wilson and Hilferty's approximation."""
    spread = 2 / (9 * freedom)
    root = 1 - spread + _SIGMAS * np.sqrt(spread)
    return root * root * root


@step
def _band_levels(variances: Floats) -> Floats:
    n_subints, n_bands = variances.shape
    levels, column = np.empty(n_bands), np.empty(n_subints)
    for band in range(n_bands):
        for subint in range(n_subints):
            column[subint] = variances[subint, band]
        levels[band] = median_of_positive(column)
    return levels


@kernel
def compute_weights(
    cube: Floats, scale: float, rows_rescaled: bool
) -> tuple[np.ndarray, Floats, Floats, Floats]:
    """The cells less their means, their variances, weights that level a noisy bandpass, and each
    sub-band's steady power: the covariance of a cell with the one before.

    Rows that were stretched to one range get their strengths back from the steps between bins.
    """
    n_subints, n_bands, n_bins = cube.shape
    values = np.empty((n_subints, n_bands, n_bins), np.float32)
    variances, steady = np.empty((n_subints, n_bands)), np.zeros(n_bands)
    ranges, means = np.empty(n_subints * n_bands), np.empty(n_subints * n_bands)
    for subint in range(n_subints):
        for band in range(n_bands):
            mean = 0.0
            for i in range(n_bins):
                mean += cube[subint, band, i]
            mean /= n_bins
            if rows_rescaled:
                steps = 0.0
                for i in range(n_bins - 1):
                    steps += abs(cube[subint, band, np.uintp(i + 1)] - cube[subint, band, i])
                scale = n_bins / steps if steps else 0.0
            for i in range(n_bins):
                values[subint, band, i] = (cube[subint, band, i] - mean) * scale
            power = shared = np.float32(0)
            earlier = np.uintp(subint - 1 if subint else 0)
            for i in range(n_bins):
                power += values[subint, band, i] * values[subint, band, i]
                shared += values[subint, band, i] * values[earlier, band, i]
            variances[subint, band] = power / n_bins
            steady[band] += shared / (n_bins * (n_subints - 1)) if subint else 0.0
            cell = subint * n_bands + band
            sd = np.sqrt(power / n_bins) / scale if scale else 0.0
            ranges[cell], means[cell] = RANGE_IN_SIGMAS * sd, mean

    # Even an exact constant differs from its rounded mean, and would count as a quiet cell.
    zero_rounding_ripple(ranges, means)
    for subint in range(n_subints):
        for band in range(n_bands):
            if ranges[subint * n_bands + band] == 0:
                variances[subint, band] = 0.0

    levels = _band_levels(variances)
    usual, weights = median_of_positive(levels), np.empty((n_subints, n_bands))
    for band in range(n_bands):
        is_live = levels[band] > _DEAD * usual
        weight = 1.0 if rows_rescaled or levels[band] <= usual else np.sqrt(usual / levels[band])
        for subint in range(n_subints):
            is_masked = not is_live or variances[subint, band] < 1e-6 * levels[band]
            weights[subint, band] = 0.0 if is_masked else weight
    return values, variances, weights, steady


@step
def _drop_hums(weights: Floats, levels: Floats, steady: Floats, n_bins: int) -> int:
    """A hum adds up over time, so turning it down is not enough."""
    n_subints, n_bands = weights.shape
    usual, sizes = median_of_positive(levels), np.empty(n_bands)
    for band in range(n_bands):
        # One sub-integration has no steady power to go by, only its level.
        sizes[band] = abs(steady[band] if n_subints > 1 else levels[band] - usual) * (
            levels[band] > 0
        )
    usual_size, dropped = median_of_positive(sizes), 0
    for band in range(n_bands):
        by_chance = _SIGMAS * levels[band] * np.sqrt(2 / (n_subints * n_bins))
        if n_subints > 1:
            is_hum = steady[band] > by_chance + _HUM_OVER_USUAL * usual_size
        else:
            is_hum = (
                levels[band] > usual * _chance_excess(n_bins - 1.0) + _HUM_OVER_USUAL * usual_size
            )
        dropped += is_hum
        for subint in range(n_subints if is_hum else 0):
            weights[subint, band] = 0.0
    return dropped


@step
def _remove_zero_dm(values: np.ndarray, variances: Floats, weights: Floats) -> int:
    """Where the sub-bands' plain sum z is louder than they can make it by chance, take from each
    cell its projection on z. That follows the interference's own spectrum."""
    n_subints, n_bands, n_bins = values.shape
    sums = np.zeros((n_subints, n_bins), np.float32)
    powers, excesses = np.empty(n_subints), np.empty(n_subints)
    for subint in range(n_subints):
        expected = 1e-300
        for band in range(n_bands):
            weight = np.float32(weights[subint, band])
            expected += weight * weight * variances[subint, band] * n_bins
            for i in range(n_bins):
                sums[subint, i] += weight * values[subint, band, i]
        power = np.float32(0)
        for i in range(n_bins):
            power += sums[subint, i] * sums[subint, i]
        powers[subint], excesses[subint] = power, power / expected
    throughout = max(_chance_excess(n_subints * (n_bins - 1) / 2), _LEAST_EXCESS_THROUGHOUT)
    # Cells that are all alike give an excess of only their number.
    in_one = min(max(_chance_excess(n_bins - 1.0), _LEAST_EXCESS), 0.6 * n_bands)
    least, filtered = 0.0 if median_of_positive(excesses) > throughout else in_one, 0
    for subint in range(n_subints):
        filtered += excesses[subint] > least
        for band in range(n_bands if excesses[subint] > least else 0):
            shared = np.float32(0)
            for i in range(n_bins):
                shared += values[subint, band, i] * sums[subint, i]
            share = np.float32(shared / powers[subint])
            for i in range(n_bins):
                values[subint, band, i] -= share * sums[subint, i]
            left = variances[subint, band] - share * shared / n_bins
            variances[subint, band] = max(left, 1e-6 * variances[subint, band])
    return filtered


@step
def _turn_down_loud(variances: Floats, weights: Floats, n_bins: int) -> tuple[int, float]:
    """Weight a loud cell by 1/variance. Returns their number, and the share of the noise lost."""
    n_subints, n_bands = weights.shape
    levels = _band_levels(variances)
    usual, limit = median_of_positive(levels), max(_chance_excess(n_bins - 1.0), _LEAST_EXCESS)
    loud, before, after = 0, 1e-300, 0.0
    for subint in range(n_subints):
        for band in range(n_bands):
            weight, variance = weights[subint, band], variances[subint, band]
            before += weight * weight * variance
            if weight:
                level = levels[band]
                weight = np.sqrt(usual / level) if level > usual else 1.0
                weight *= np.sqrt(_LOUD_BAND * usual / level) if level > _LOUD_BAND * usual else 1.0
                weight *= level / variance if variance > limit * level else 1.0
                loud += variance > limit * level or level > _LOUD_BAND * usual
            weights[subint, band] = weight
            after += weight * weight * variance
    return loud, 1 - after / before


@kernel
def clean(
    values: np.ndarray, variances: Floats, weights: Floats, steady: Floats
) -> tuple[int, int, int, float]:
    """Clean the arrays of `compute_weights` in place.

    Returns the number of sub-bands dropped, of sub-integrations whose zero-DM signal was removed
    and of cells turned down, and the share of the noise that went with those cells.
    """
    n_subints, n_bands, n_bins = values.shape
    dropped = filtered = 0
    if n_bands >= _FEWEST_BANDS:
        dropped = _drop_hums(weights, _band_levels(variances), steady, n_bins)
        if n_subints > 1:
            filtered = _remove_zero_dm(values, variances, weights)
    loud, noise_share = _turn_down_loud(variances, weights, n_bins)
    return dropped, filtered, loud, noise_share
