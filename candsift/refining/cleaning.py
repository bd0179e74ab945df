"""Take interference out of a cube: loud sub-bands, the zero-DM signal and loud cells."""

import numpy as np

from candsift.candidate import Floats
from candsift.compiling import kernel, step
from candsift.statistics import median_of_positive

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
    n_parts, n_bands = variances.shape
    levels, column = np.empty(n_bands), np.empty(n_parts)
    for band in range(n_bands):
        for part in range(n_parts):
            column[part] = variances[part, band]
        levels[band] = median_of_positive(column)
    return levels


@kernel
def weighed(
    cube: Floats, scale: float, rows_rescaled: bool
) -> tuple[np.ndarray, Floats, Floats, Floats]:
    """The cells less their means, their variances, weights that level a noisy bandpass, and each
    sub-band's steady power: the covariance of a cell with the one before.

    Rows that were stretched to one range get their strengths back from the steps between bins.
    """
    n_parts, n_bands, n_bins = cube.shape
    values = np.empty((n_parts, n_bands, n_bins), np.float32)
    variances, steady = np.empty((n_parts, n_bands)), np.zeros(n_bands)
    for part in range(n_parts):
        for band in range(n_bands):
            mean = 0.0
            for i in range(n_bins):
                mean += cube[part, band, i]
            mean /= n_bins
            if rows_rescaled:
                steps = 0.0
                for i in range(n_bins - 1):
                    steps += abs(cube[part, band, np.uintp(i + 1)] - cube[part, band, i])
                scale = n_bins / steps if steps else 0.0
            for i in range(n_bins):
                values[part, band, i] = (cube[part, band, i] - mean) * scale
            power = shared = np.float32(0)
            earlier = np.uintp(part - 1 if part else 0)
            for i in range(n_bins):
                power += values[part, band, i] * values[part, band, i]
                shared += values[part, band, i] * values[earlier, band, i]
            variances[part, band] = power / n_bins
            steady[band] += shared / (n_bins * (n_parts - 1)) if part else 0.0

    levels = _band_levels(variances)
    usual, weights = median_of_positive(levels), np.empty((n_parts, n_bands))
    for band in range(n_bands):
        is_live = levels[band] > _DEAD * usual
        weight = 1.0 if rows_rescaled or levels[band] <= usual else np.sqrt(usual / levels[band])
        for part in range(n_parts):
            is_masked = not is_live or variances[part, band] < 1e-6 * levels[band]
            weights[part, band] = 0.0 if is_masked else weight
    return values, variances, weights, steady


@step
def _drop_hums(weights: Floats, levels: Floats, steady: Floats, n_bins: int) -> int:
    """A hum adds up over time, so turning it down is not enough."""
    n_parts, n_bands = weights.shape
    usual, sizes = median_of_positive(levels), np.empty(n_bands)
    for band in range(n_bands):
        # One sub-integration has no steady power to go by, only its level.
        sizes[band] = abs(steady[band] if n_parts > 1 else levels[band] - usual) * (
            levels[band] > 0
        )
    usual_size, dropped = median_of_positive(sizes), 0
    for band in range(n_bands):
        by_chance = _SIGMAS * levels[band] * np.sqrt(2 / (n_parts * n_bins))
        if n_parts > 1:
            is_hum = steady[band] > by_chance + _HUM_OVER_USUAL * usual_size
        else:
            is_hum = (
                levels[band] > usual * _chance_excess(n_bins - 1.0) + _HUM_OVER_USUAL * usual_size
            )
        dropped += is_hum
        for part in range(n_parts if is_hum else 0):
            weights[part, band] = 0.0
    return dropped


@step
def _remove_zero_dm(values: np.ndarray, variances: Floats, weights: Floats) -> int:
    """Where the sub-bands' plain sum z is louder than they can make it by chance, take from each
    cell its projection on z. That follows the interference's own spectrum."""
    n_parts, n_bands, n_bins = values.shape
    sums = np.zeros((n_parts, n_bins), np.float32)
    powers, excesses = np.empty(n_parts), np.empty(n_parts)
    for part in range(n_parts):
        expected = 1e-300
        for band in range(n_bands):
            weight = np.float32(weights[part, band])
            expected += weight * weight * variances[part, band] * n_bins
            for i in range(n_bins):
                sums[part, i] += weight * values[part, band, i]
        power = np.float32(0)
        for i in range(n_bins):
            power += sums[part, i] * sums[part, i]
        powers[part], excesses[part] = power, power / expected
    throughout = max(_chance_excess(n_parts * (n_bins - 1) / 2), _LEAST_EXCESS_THROUGHOUT)
    # Cells that are all alike give an excess of only their number.
    in_one = min(max(_chance_excess(n_bins - 1.0), _LEAST_EXCESS), 0.6 * n_bands)
    least, filtered = 0.0 if median_of_positive(excesses) > throughout else in_one, 0
    for part in range(n_parts):
        filtered += excesses[part] > least
        for band in range(n_bands if excesses[part] > least else 0):
            shared = np.float32(0)
            for i in range(n_bins):
                shared += values[part, band, i] * sums[part, i]
            share = np.float32(shared / powers[part])
            for i in range(n_bins):
                values[part, band, i] -= share * sums[part, i]
            left = variances[part, band] - share * shared / n_bins
            variances[part, band] = max(left, 1e-6 * variances[part, band])
    return filtered


@step
def _turn_down_loud(variances: Floats, weights: Floats, n_bins: int) -> tuple[int, float]:
    """Weight a loud cell by 1/variance. Returns their number, and the share of the noise lost."""
    n_parts, n_bands = weights.shape
    levels = _band_levels(variances)
    usual, limit = median_of_positive(levels), max(_chance_excess(n_bins - 1.0), _LEAST_EXCESS)
    loud, before, after = 0, 1e-300, 0.0
    for part in range(n_parts):
        for band in range(n_bands):
            weight, variance = weights[part, band], variances[part, band]
            before += weight * weight * variance
            if weight:
                level = levels[band]
                weight = np.sqrt(usual / level) if level > usual else 1.0
                weight *= np.sqrt(_LOUD_BAND * usual / level) if level > _LOUD_BAND * usual else 1.0
                weight *= level / variance if variance > limit * level else 1.0
                loud += variance > limit * level or level > _LOUD_BAND * usual
            weights[part, band] = weight
            after += weight * weight * variance
    return loud, 1 - after / before


@kernel
def clean(
    values: np.ndarray, variances: Floats, weights: Floats, steady: Floats
) -> tuple[int, int, int, float]:
    """Clean the arrays of `weighed` in place.

    Returns the number of sub-bands dropped, of sub-integrations whose zero-DM signal was removed
    and of cells turned down, and the share of the noise that went with those cells.
    """
    n_parts, n_bands, n_bins = values.shape
    dropped = filtered = 0
    if n_bands >= _FEWEST_BANDS:
        dropped = _drop_hums(weights, _band_levels(variances), steady, n_bins)
        if n_parts > 1:
            filtered = _remove_zero_dm(values, variances, weights)
    loud, noise_share = _turn_down_loud(variances, weights, n_bins)
    return dropped, filtered, loud, noise_share
