"""Search DM, period and Ṗ with boxcars of every width.

A pulse can be lined up only to within its width, so each width has its own grid, a width to a step.
The cube is first summed into 8 × 8 blocks, which is fine enough for the 4 steps to either side.
"""

from typing import NamedTuple

import numpy as np
from numpy import uintp

from candsift.candidate import Floats
from candsift.compiling import finite_step, kernel, step
from candsift.dispersion import chi2_against_dm, whole_bins
from candsift.refining.folding import NOWHERE, Cells, Solution, row_numbers, spin_terms, summed
from candsift.statistics import extremes, first_place

_BLOCKS = 8
_STEPS, _CURVE_STEPS = 4, 2
_FEWEST_ROWS = 3
# Noise reaches this in some trial, and gains this much S/N² from having them all.
LEAST_SNR = 5.0
CHANCE_GAIN = 12.0


class Blocks(NamedTuple):
    sums: np.ndarray
    """[time block × _BLOCKS + band block, bin]: running sums over one turn."""
    n_times: int
    n_bands: int
    patterns: Floats
    """[drift or curve or DM, block]: each block's lag for a step whose lags span 1."""
    sweep_turns: float
    """Across the live band, for a DM of 1."""


@step
def _blocks(cells: Cells, solution: Solution) -> Blocks:
    n_parts, n_bands, n_bins = cells.values.shape
    n_times, n_groups = min(n_parts, _BLOCKS), min(n_bands, _BLOCKS)
    parts, bands = row_numbers(n_parts, n_times, n_groups), row_numbers(n_bands, n_groups, 1)
    sums = summed(cells, solution, parts, bands, n_times * n_groups)
    for i in range(1, n_bins):  # Across the rows, so that no addition waits for the one before.
        for row in range(n_times * n_groups):
            sums[row, i] += sums[row, uintp(i - 1)]
    patterns, counts = np.zeros((3, _BLOCKS)), np.zeros((2, _BLOCKS))
    for part in range(n_parts):
        block = part * n_times // n_parts
        linear, quadratic, _ = spin_terms(cells.times[part])
        patterns[0, block] -= linear
        patterns[1, block] -= 4 * quadratic
        counts[0, block] += 1
    sweep = abs(cells.delays_turns[0] - cells.delays_turns[n_bands - 1]) + 1e-300
    for band in range(n_bands):
        patterns[2, bands[band]] += cells.delays_turns[band] / sweep
        counts[1, bands[band]] += 1
    for kind in range(3):
        for block in range(_BLOCKS):
            patterns[kind, block] /= max(counts[kind // 2, block], 1.0)
    return Blocks(sums, n_times, n_groups, patterns, sweep)


@step
def _filtered(blocks: Blocks, width: int, n_samples: int) -> np.ndarray:
    """[time block, band block, sample] over two turns: a boxcar, less the level on either side of
    it, so that a red baseline does not count."""
    sums = blocks.sums
    n_bins, places = sums.shape[1] // 2, np.empty((n_samples, 4), np.uint64)
    flank = 2 * width if 5 * width < n_bins else 0
    for sample in range(n_samples):
        start = sample * n_bins // n_samples + n_bins - 1
        for edge, place in enumerate((start, start + width, start - flank, start + width + flank)):
            places[sample, edge] = whole_bins(float(place), n_bins)
    inner, outer = np.float32(1.25), np.float32(0.25)
    filtered = np.zeros((blocks.n_times, _BLOCKS, 2 * n_samples), np.float32)
    for time in range(blocks.n_times):
        for band in range(blocks.n_bands):
            row = uintp(time * blocks.n_bands + band)
            for sample in range(n_samples):
                box = sums[row, places[sample, 1]] - sums[row, places[sample, 0]]
                wider = sums[row, places[sample, 3]] - sums[row, places[sample, 2]]
                value = inner * box - outer * wider
                filtered[time, band, sample] = filtered[time, band, uintp(n_samples + sample)] = (
                    value
                )
    return filtered


@step
def _noise(rows: np.ndarray, n_rows: int) -> float:
    """Of the rows' sum, from the steps between them, which a steady pulse does not enter."""
    n_samples, power = rows.shape[1] // 2, np.float32(1e-30)
    for row in range(n_rows - 1):
        for i in range(n_samples):
            change = rows[uintp(row + 1), i] - rows[row, i]
            power += change * change
    return np.sqrt(power / (2 * n_samples) * n_rows / (n_rows - 1))


@step
def _dedisperse(filtered: np.ndarray, lags: np.ndarray, rows: np.ndarray) -> None:
    n_samples = filtered.shape[2] // 2
    for time in range(filtered.shape[0]):
        for i in range(n_samples):
            value = np.float32(0)
            for band in range(_BLOCKS):
                value += filtered[time, band, uintp(lags[band] + i)]
            rows[time, i] = rows[time, uintp(n_samples + i)] = value


@finite_step
def _peak(rows: np.ndarray, lags: np.ndarray) -> float:
    highest = np.float32(0)
    for i in range(rows.shape[1] // 2):
        value = np.float32(0)
        for block in range(_BLOCKS):
            value += rows[block, uintp(lags[block] + i)]
        highest = value if value > highest else highest
    return highest


@step
def _best_trial(
    blocks: Blocks, width: int, lags: np.ndarray, fewest_dm_steps: float
) -> tuple[float, float, int, int, int]:
    """The S/N where we are, then the best S/N with its steps in drift, curve and DM."""
    n_bins = blocks.sums.shape[1] // 2
    n_samples = min(-(-2 * n_bins // width), n_bins)
    filtered, per_step = _filtered(blocks, width, n_samples), width * n_samples / n_bins
    reach = _STEPS if blocks.n_times >= _FEWEST_ROWS else 0
    curve_reach = _CURVE_STEPS if blocks.n_times > _FEWEST_ROWS else 0
    dm_reach = _STEPS if blocks.n_bands >= _FEWEST_ROWS else 0
    # The last plane of `lags` is for DM, and the others are for each curve.
    for plane in range(2 * _CURVE_STEPS + 2):
        is_dm = plane > 2 * _CURVE_STEPS
        curve = 0 if is_dm else plane - _CURVE_STEPS
        for trial in range(2 * _STEPS + 1 if is_dm or reach else 0):
            for block in range(_BLOCKS):
                lag = (trial - _STEPS) * blocks.patterns[2 if is_dm else 0, block]
                lag = (lag + curve * blocks.patterns[1, block]) * per_step
                lags[plane, trial, block] = whole_bins(lag, n_samples)

    rows = np.zeros((_BLOCKS, 2 * n_samples), np.float32)
    here = best = noise = 0.0
    best_drift = best_curve = best_dm = 0
    # Every DM with no curve, and then every curve at the best DM.
    for turn in range(-dm_reach, dm_reach + 2):
        is_last = turn > dm_reach
        dm = best_dm if is_last else turn
        if dm < fewest_dm_steps:
            continue
        _dedisperse(filtered, lags[2 * _CURVE_STEPS + 1, dm + _STEPS], rows)
        if dm == 0 and not is_last:
            noise = _noise(
                rows if reach else filtered[0], blocks.n_times if reach else blocks.n_bands
            )
        curves = curve_reach if is_last else 0
        for curve in range(-curves, curves + 1):
            for drift in range(-reach, reach + 1):
                peak = _peak(rows, lags[curve + _CURVE_STEPS, drift + _STEPS])
                here = peak if drift == curve == dm == 0 else here
                if peak > best:
                    best, best_drift, best_curve, best_dm = peak, drift, curve, dm
    # With one sub-integration, its sub-bands stood in for it, and their noise is the whole's.
    return here / noise, best / noise, best_drift, best_curve, best_dm


@kernel
def search(cells: Cells, start: Solution, least_dm: float) -> tuple[float, int, Solution, bool]:
    """The S/N, the boxcar's width in bins, the solution, and whether that has moved from the start.

    It moves only for more than noise would gain.
    """
    n_bins = cells.values.shape[2]
    blocks = _blocks(cells, start)
    lags = np.zeros((2 * _CURVE_STEPS + 2, 2 * _STEPS + 1, _BLOCKS), np.int64)
    stay = best = 0.0
    stay_width = best_width = width = 1 if n_bins < 32 else 2
    solution = start
    while width <= max(n_bins // 3, 1):
        turns = width / n_bins
        dm_step = turns / blocks.sweep_turns
        fewest_dm_steps = min((least_dm - start[3]) / dm_step - 0.5, 0.0)
        here, snr, drift, curve, dm = _best_trial(blocks, width, lags, fewest_dm_steps)
        if here > stay:
            stay, stay_width = here, width
        if snr > best:
            best, best_width = snr, width
            moved_dm = max(start[3] + dm * dm_step, least_dm) if dm else start[3]
            solution = start[0] + drift * turns, start[1] + 4 * curve * turns, start[2], moved_dm
        width *= 2
    if best > LEAST_SNR and best * best > stay * stay + CHANCE_GAIN:
        return best, best_width, solution, True
    return stay, stay_width, start, False


@kernel
def strongest_dm(cells: Cells, dms: Floats) -> float:
    """Of any number of trials, the DM whose smoothed profile has most power at the folded spin."""
    n_parts, n_bands, n_bins = cells.values.shape
    parts, bands = np.zeros(n_parts, np.int64), row_numbers(n_bands, n_bands, np.int64(1))
    rows, smooth = summed(cells, NOWHERE, parts, bands, n_bands), np.zeros((n_bands, 2 * n_bins))
    for band in range(n_bands):
        for lag in range(n_bins // 32 + 1):
            for i in range(n_bins):
                smooth[band, i] += rows[band, (i + lag) % n_bins]
                smooth[band, uintp(n_bins + i)] = smooth[band, i]
    delays = np.empty(n_bands)
    for band in range(n_bands):
        delays[band] = cells.delays_turns[band] * n_bins
    powers = chi2_against_dm(smooth, delays, dms, 0.0, 1.0)
    return dms[first_place(powers, extremes(powers)[1])]
