"""Search DM, period and Ṗ with boxcars of every width.

A pulse can be lined up only to within its width, so each width has its own grid, a width to a step.
The cube is first summed into 8 × 8 blocks, which is fine enough for the 4 steps to either side.
"""

from typing import NamedTuple

import numpy as np
from numpy import uintp

from candsift.candidate import Floats
from candsift.compiling import finite_step, kernel, step
from candsift.dispersion import compute_power_against_dm, round_to_bin
from candsift.refining.folding import (
    NOWHERE,
    Cells,
    Solution,
    assign_rows,
    compute_spin_terms,
    sum_cells,
)

_BLOCKS = 8
_STEPS, _CURVE_STEPS = 4, 2
_TRIALS = 2 * _STEPS + 1
_FEWEST_ROWS = 3
_SMOOTH_BINS = 256
_ROWS_AT_ONCE = 6
# Noise reaches this in some trial, and gains this much S/N² from having them all.
LEAST_SNR = 5.0
CHANCE_GAIN = 12.0


class Blocks(NamedTuple):
    sums: np.ndarray
    """[block, bin]: running sums over one turn."""
    n_times: int
    n_bands: int
    patterns: Floats
    """[drift or curve or DM, block]: each block's lag for a step whose lags span 1."""
    sweep_turns: float
    """Across the live band, for a DM of 1."""


@step
def _blocks(cells: Cells, solution: Solution) -> Blocks:
    n_subints, n_bands, n_bins = cells.values.shape
    n_times, n_groups = min(n_subints, _BLOCKS), min(n_bands, _BLOCKS)
    subint_rows, bands = (
        assign_rows(n_subints, n_times, n_groups),
        assign_rows(n_bands, n_groups, 1),
    )
    sums = sum_cells(cells, solution, subint_rows, bands, n_times * n_groups)
    # A few rows side by side, so that no addition waits for the one before. With more, rows whose
    # length is a power of 2 would push each other out of the cache.
    for first in range(0, len(sums), _ROWS_AT_ONCE):
        for i in range(1, n_bins):
            for row in range(first, min(first + _ROWS_AT_ONCE, len(sums))):
                sums[uintp(row), i] += sums[uintp(row), uintp(i - 1)]
    patterns, counts = np.zeros((3, _BLOCKS)), np.zeros((2, _BLOCKS))
    for subint in range(n_subints):
        block = subint * n_times // n_subints
        linear, quadratic, _ = compute_spin_terms(cells.times[subint])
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
    """[block, sample] over two turns: a boxcar, less the level on either side of it, so that a red
    baseline does not count. Rows of zeros make each axis that is searched up to _BLOCKS."""
    sums = blocks.sums
    n_bins, edges = sums.shape[1] // 2, np.empty((n_samples, 4), np.int64)
    flank = 2 * width if 5 * width < n_bins else 0
    for sample in range(n_samples):
        start = int(sample * (n_bins / n_samples)) - 1
        for edge, place in enumerate((start, start + width, start - flank, start + width + flank)):
            edges[sample, edge] = place + n_bins * ((place < 0) - (place >= n_bins))
    stride = _BLOCKS if blocks.n_bands > 1 else 1
    filtered = np.zeros((max(blocks.n_times * stride, _BLOCKS), 2 * n_samples), np.float32)
    for block in range(blocks.n_times * blocks.n_bands):
        row = uintp(block // blocks.n_bands * stride + block % blocks.n_bands)
        for i in range(n_samples):
            box = sums[block, uintp(edges[i, 1])] - sums[block, uintp(edges[i, 0])]
            wider = sums[block, uintp(edges[i, 3])] - sums[block, uintp(edges[i, 2])]
            value = np.float32(1.25) * box - np.float32(0.25) * wider
            filtered[row, i] = filtered[row, uintp(n_samples + i)] = value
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
def _lags(blocks: Blocks, per_step: float, n_samples: int) -> np.ndarray:
    """[trial, block], in samples: the DM trials, then the drifts for each curve in turn."""
    lags = np.zeros((_TRIALS * (2 * _CURVE_STEPS + 2), _BLOCKS), np.int64)
    first, end = 0 if blocks.n_bands > 1 else _TRIALS, len(lags) if blocks.n_times > 1 else _TRIALS
    for trial in range(first, end):
        kind, steps = 0 if trial >= _TRIALS else 2, trial % _TRIALS - _STEPS
        curve = trial // _TRIALS - 1 - _CURVE_STEPS if trial >= _TRIALS else 0
        for block in range(_BLOCKS):
            lag = steps * blocks.patterns[kind, block] + curve * blocks.patterns[1, block]
            lags[trial, block] = round_to_bin(lag * per_step, n_samples)
    return lags


@step
def _dedisperse(filtered: np.ndarray, lags: np.ndarray, trial: int, rows: np.ndarray) -> None:
    n_samples = filtered.shape[1] // 2
    # Held in variables, as the loop is vectorised only if writing a row cannot change them.
    a, b, c, d = lags[trial, 0], lags[trial, 1], lags[trial, 2], lags[trial, 3]
    e, f, g, h = lags[trial, 4], lags[trial, 5], lags[trial, 6], lags[trial, 7]
    for time in range(len(filtered) // _BLOCKS):
        for i in range(n_samples):
            value = np.float32(0)
            for band, lag in enumerate((a, b, c, d, e, f, g, h)):
                value += filtered[uintp(time * _BLOCKS + band), uintp(lag + i)]
            rows[time, i] = value
        for i in range(n_samples):
            rows[time, uintp(n_samples + i)] = rows[time, i]


@finite_step
def _best_of_trials(
    rows: np.ndarray, lags: np.ndarray, first: int, count: int
) -> tuple[float, int]:
    """The highest peak of the rows' sum over these trials, and which trial it is."""
    best, best_trial = np.float32(0), first
    for trial in range(first, first + count):
        peak = np.float32(0)
        for i in range(rows.shape[1] // 2):
            value = np.float32(0)
            for block in range(_BLOCKS):
                value += rows[block, uintp(lags[uintp(trial), block] + i)]
            peak = value if value > peak else peak
        if peak > best:
            best, best_trial = peak, trial
    return float(best), best_trial


@step
def _best_steps(
    blocks: Blocks, width: int, fewest_dm_steps: int
) -> tuple[float, float, int, int, int]:
    """The S/N where we are, then the best S/N with its steps in drift, curve and DM."""
    n_bins = blocks.sums.shape[1] // 2
    # Two samples a width, in whole vectors of 8.
    n_samples = min(8 * -(-n_bins // (4 * width)), n_bins)
    filtered = rows = _filtered(blocks, width, n_samples)
    lags = _lags(blocks, width * n_samples / n_bins, n_samples)
    has_time = blocks.n_times >= _FEWEST_ROWS
    if blocks.n_times == 1:  # The rows are sub-bands, so the DM trials apply to them directly.
        first = _STEPS + fewest_dm_steps
        here = _best_of_trials(rows, lags, _STEPS, 1)[0]
        peak, trial = _best_of_trials(rows, lags, first, _TRIALS - first)
        noise = _noise(rows, blocks.n_bands)
        return here / noise, peak / noise, 0, 0, trial - _STEPS

    still = _TRIALS * (_CURVE_STEPS + 1) + _STEPS  # The trial with no drift and no curve.
    dm_reach, reach = _STEPS * (blocks.n_bands >= _FEWEST_ROWS), _STEPS * has_time
    if blocks.n_bands > 1:
        rows = np.zeros((_BLOCKS, 2 * n_samples), np.float32)
    here = noise = best = 0.0
    best_trial, best_dm = still, 0
    # Every DM with no curve, and then every curve at the best DM.
    for turn in range(max(fewest_dm_steps, -dm_reach), dm_reach + 2):
        is_last = turn > dm_reach
        dm = best_dm if is_last else turn
        if blocks.n_bands > 1:
            _dedisperse(filtered, lags, dm + _STEPS, rows)
        if turn == 0:
            here = _best_of_trials(rows, lags, still, 1)[0]
            noise = _noise(rows, blocks.n_times)
        span = reach + _TRIALS * _CURVE_STEPS * (is_last and blocks.n_times > _FEWEST_ROWS)
        if is_last or dm_reach:
            peak, trial = _best_of_trials(rows, lags, still - span, 2 * span + 1)
            if peak > best:
                best, best_trial, best_dm = peak, trial, dm
    drift, curve = best_trial % _TRIALS - _STEPS, best_trial // _TRIALS - 1 - _CURVE_STEPS
    return here / noise, best / noise, drift, curve, best_dm


@kernel
def search(cells: Cells, start: Solution, least_dm: float) -> tuple[float, int, Solution, bool]:
    """The S/N, the boxcar's width in bins, the solution, and whether that has moved from the start.

    It moves only for more than noise would gain.
    """
    n_bins = cells.values.shape[2]
    blocks = _blocks(cells, start)
    stay = best = 0.0
    stay_width = best_width = width = 1 if n_bins < 32 else 2
    solution = start
    while width <= max(n_bins // 3, 1):
        turns = width / n_bins
        dm_step = turns / blocks.sweep_turns
        room = (start[3] - least_dm) / dm_step + 0.5
        fewest_dm_steps = -int(room) if 0 < room < _STEPS else -_STEPS
        here, snr, drift, curve, dm = _best_steps(blocks, width, fewest_dm_steps)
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


def find_strongest_dm(cells: Cells, dms: Floats) -> float:
    """Of any number of trials, the DM whose smoothed profile has most power at the folded spin."""
    smooth = _smoothed_subbands(cells)
    dms = dms[:: cells.values.shape[2] // smooth.shape[1]].copy()
    powers = compute_power_against_dm(smooth, cells.delays_turns * smooth.shape[1], dms)
    return float(dms[np.argmax(powers >= powers.max() * (1 - 1e-11))])


@kernel
def _smoothed_subbands(cells: Cells) -> Floats:
    """Over 1/32 of a turn, which leaves nothing for more than _SMOOTH_BINS to show."""
    n_subints, n_bands, n_bins = cells.values.shape
    subint_rows, bands = np.zeros(n_subints, np.int64), assign_rows(n_bands, n_bands, 1)
    rows = sum_cells(cells, NOWHERE, subint_rows, bands, n_bands)
    smooth = np.zeros((n_bands, min(n_bins, _SMOOTH_BINS)))
    for band in range(n_bands):
        for sample in range(smooth.shape[1]):
            start = sample * n_bins // smooth.shape[1]
            for i in range(start, start + n_bins // 32 + 1):
                smooth[band, sample] += rows[band, uintp(i if i < n_bins else i - n_bins)]
    return smooth
