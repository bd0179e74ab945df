"""Search a grid of spins and DMs for the strongest pulse, with boxcars of many widths.

A boxcar is a window of adjacent bins, whose sum is highest when it covers the pulse. A pulse can be
lined up only to within its width, so each width of boxcar has its own grid. One step moves the
pulse by one width: over the observation in `f0_turns` and `f1_turns`, and across the band in DM.
A trial is one point of a grid.

To save time, the cells are first summed into 8 blocks of time by 8 blocks of frequency. That is
fine enough for 4 steps to either side.
"""

from typing import NamedTuple

import numpy as np
from numpy import uintp

from candsift.candidate import Floats, SpinOffsets
from candsift.compiling import finite_step, kernel, step
from candsift.dispersion import compute_power_against_dm, round_to_bin
from candsift.phase_model import F1_SPAN, compute_f1_term
from candsift.refining.folding import NO_OFFSETS, Cells, Solution, compute_sweep_turns, sum_cells
from candsift.statistics import TIE_FRACTION, TINY

# Noise alone reaches this S/N in some trial.
NOISE_SNR = 5.0
# In noise alone, the best trial's S/N² can exceed that at the start by this much.
NOISE_GAIN = 12.0
# The spin frequency is searched only if there are at least this many sub-integrations, and the DM
# only with this many sub-bands. The frequency derivative needs one more sub-integration.
FEWEST_ROWS = 3

# There are at most this many blocks along each axis. `_dedisperse` is written for exactly 8.
_BLOCKS = 8
# The grid has this many steps to either side: in frequency and DM, and in frequency derivative.
_STEPS = 4
_F1_STEPS = 2
_TRIALS = 2 * _STEPS + 1
_F1_TRIALS = 2 * _F1_STEPS + 1
# Spin trials are numbered f1_index × _TRIALS + f0_index, so the middle one is the start itself.
_START_TRIAL = _F1_STEPS * _TRIALS + _STEPS

# Boxcars are from 2 bins wide, or from 1 in a fold with fewer bins than this, to a third of a turn.
_COARSE_FOLD_BINS = 32
_WIDEST_BOXCARS_PER_TURN = 3
# The baseline is measured over this many widths on each side of a boxcar.
_FLANK_WIDTHS = 2
_BASELINE_WEIGHT = 1 / (2 * _FLANK_WIDTHS)
# A boxcar is tried at two phases, or "samples", in each width. The number of samples in a turn is
# rounded up to a multiple of 8, because the processor adds 8 numbers at once.
_SAMPLES_PER_WIDTH = 2
_VECTOR_LENGTH = 8
# Running sums are made for a few rows side by side, so that no addition waits for the one before.
# With more, rows whose length is a power of 2 would push each other out of the processor's cache.
_ROWS_AT_ONCE = 6
# This keeps the noise of noiseless data above 0, in float32.
_LEAST_NOISE_POWER = 1e-30

# `find_strongest_dm` smooths over 1/32 of a turn. More than 256 bins would then show nothing new.
_SMOOTHING_WINDOWS_PER_TURN = 32
_MOST_SMOOTHED_BINS = 256


class SearchResult(NamedTuple):
    """The best boxcar of a search, and where it was found."""

    snr: float
    width_bins: int
    solution: Solution
    has_moved: bool
    """Whether the solution differs from the one that the search started from."""


class _Blocks(NamedTuple):
    """The cube, summed into blocks of time and frequency.

    A block's lag is how much later the pulse comes in it, in boxcar widths, for one grid step.
    """

    running_sums: np.ndarray
    """[block, 2 × bin], laid out as by `sum_cells`. Each bin holds the sum of the bins up to it."""
    n_times: int
    n_freqs: int
    f0_lags: Floats
    """[time block]"""
    f1_lags: Floats
    """[time block]"""
    dm_lags: Floats
    """[frequency block]"""


class _BestTrial(NamedTuple):
    """The best point of one boxcar's grid, in steps from the start."""

    start_snr: float
    snr: float
    f0_steps: int
    f1_steps: int
    dm_steps: int


@step
def search_grid(cells: Cells, start: Solution, least_dm: float) -> SearchResult:
    """Return the strongest pulse on the grids around `start`, at a DM of `least_dm` or more.

    The solution stays at the start unless moving gains more than noise would.
    """
    n_bins = cells.values.shape[2]
    sweep_turns = compute_sweep_turns(cells.delays_turns) + TINY
    blocks = _sum_into_blocks(cells, start, sweep_turns)
    width = 1 if n_bins < _COARSE_FOLD_BINS else 2
    at_start = SearchResult(0.0, width, start, has_moved=False)
    best = at_start
    while width <= max(n_bins // _WIDEST_BOXCARS_PER_TURN, 1):
        width_turns = width / n_bins
        dm_step = width_turns / sweep_turns
        steps_above_least_dm = (start.dm - least_dm) / dm_step + 0.5  # `int` then rounds it.
        lowest_dm_step = -_STEPS
        if 0 < steps_above_least_dm < _STEPS:
            lowest_dm_step = -int(steps_above_least_dm)

        trial = _search_one_width(blocks, width, lowest_dm_step)
        if trial.start_snr > at_start.snr:
            at_start = SearchResult(trial.start_snr, width, start, has_moved=False)
        if trial.snr > best.snr:
            spin = SpinOffsets(
                start.spin.f0_turns + trial.f0_steps * width_turns,
                start.spin.f1_turns + trial.f1_steps / F1_SPAN * width_turns,
                start.spin.f2_turns,
            )
            dm = start.dm
            if trial.dm_steps != 0:
                dm = max(start.dm + trial.dm_steps * dm_step, least_dm)
            best = SearchResult(trial.snr, width, Solution(spin, dm), has_moved=True)
        width *= 2
    return best if is_significant_gain(best.snr, at_start.snr) else at_start


@step
def is_significant_gain(snr: float, earlier_snr: float) -> bool:
    """Return whether `snr` exceeds `earlier_snr` by more than searching noise would give."""
    return snr > NOISE_SNR and snr * snr > earlier_snr * earlier_snr + NOISE_GAIN


@step
def _sum_into_blocks(cells: Cells, solution: Solution, sweep_turns: float) -> _Blocks:
    """Sum the cells into blocks at this solution, and find each block's mean lags."""
    n_subints, n_bands, n_bins = cells.values.shape
    n_times, n_freqs = min(n_subints, _BLOCKS), min(n_bands, _BLOCKS)
    sums = sum_cells(cells, solution, n_times, n_freqs)
    for first in range(0, len(sums), _ROWS_AT_ONCE):
        for i in range(1, n_bins):
            for row in range(first, min(first + _ROWS_AT_ONCE, len(sums))):
                sums[uintp(row), i] += sums[uintp(row), uintp(i - 1)]

    # A pulse that runs ahead of the fold comes early, so the terms of φ are subtracted.
    f0_lags, f1_lags, subint_counts = np.zeros(_BLOCKS), np.zeros(_BLOCKS), np.zeros(_BLOCKS)
    for subint in range(n_subints):
        block, x = subint * n_times // n_subints, cells.times[subint]
        f0_lags[block] -= x
        f1_lags[block] -= compute_f1_term(x) / F1_SPAN
        subint_counts[block] += 1
    for block in range(n_times):
        f0_lags[block] /= subint_counts[block]
        f1_lags[block] /= subint_counts[block]

    dm_lags, band_counts = np.zeros(_BLOCKS), np.zeros(_BLOCKS)
    for band in range(n_bands):
        block = band * n_freqs // n_bands
        dm_lags[block] += cells.delays_turns[band] / sweep_turns
        band_counts[block] += 1
    for block in range(n_freqs):
        dm_lags[block] /= band_counts[block]
    return _Blocks(sums, n_times, n_freqs, f0_lags, f1_lags, dm_lags)


@step
def _search_one_width(blocks: _Blocks, width: int, lowest_dm_step: int) -> _BestTrial:
    """Search the grid of the boxcar that is `width` bins wide."""
    n_bins = blocks.running_sums.shape[1] // 2
    n_vectors = int(np.ceil(_SAMPLES_PER_WIDTH * n_bins / (_VECTOR_LENGTH * width)))
    n_samples = min(_VECTOR_LENGTH * n_vectors, n_bins)
    filtered = _apply_boxcar(blocks, width, n_samples)
    dm_shifts, spin_shifts = _tabulate_shifts(blocks, width * n_samples / n_bins, n_samples)

    if blocks.n_times == 1:  # Each row is a block of the band, and only the DM can be searched.
        noise = _measure_noise(filtered, blocks.n_freqs)
        start_height, _ = _find_highest_peak(filtered, dm_shifts, _STEPS, _STEPS)
        height, trial = _find_highest_peak(
            filtered, dm_shifts, _STEPS + lowest_dm_step, _TRIALS - 1
        )
        return _BestTrial(
            start_height / noise, height / noise, f0_steps=0, f1_steps=0, dm_steps=trial - _STEPS
        )

    has_bands = blocks.n_freqs > 1
    in_time = np.zeros((_BLOCKS, 2 * n_samples), np.float32) if has_bands else filtered
    dm_reach = _STEPS if blocks.n_freqs >= FEWEST_ROWS else 0
    reach = _STEPS if blocks.n_times >= FEWEST_ROWS else 0  # In spin trials, to either side.
    start_height = best_height = noise = 0.0
    best_trial, best_dm_steps = _START_TRIAL, 0

    # First try every spin frequency at every DM, with no change in the frequency derivative.
    for dm_steps in range(max(lowest_dm_step, -dm_reach), dm_reach + 1):
        if has_bands:
            _dedisperse(filtered, dm_shifts, _STEPS + dm_steps, in_time)
        if dm_steps == 0:
            start_height, _ = _find_highest_peak(in_time, spin_shifts, _START_TRIAL, _START_TRIAL)
            noise = _measure_noise(in_time, blocks.n_times)
        if dm_reach > 0:
            height, trial = _find_highest_peak(
                in_time, spin_shifts, _START_TRIAL - reach, _START_TRIAL + reach
            )
            if height > best_height:
                best_height, best_trial, best_dm_steps = height, trial, dm_steps

    # Then try every spin frequency with every frequency derivative, at the best DM.
    if has_bands:
        _dedisperse(filtered, dm_shifts, _STEPS + best_dm_steps, in_time)
    if blocks.n_times > FEWEST_ROWS:
        reach += _F1_STEPS * _TRIALS
    height, trial = _find_highest_peak(
        in_time, spin_shifts, _START_TRIAL - reach, _START_TRIAL + reach
    )
    if height > best_height:
        best_height, best_trial = height, trial
    return _BestTrial(
        start_snr=start_height / noise,
        snr=best_height / noise,
        f0_steps=best_trial % _TRIALS - _STEPS,
        f1_steps=best_trial // _TRIALS - _F1_STEPS,
        dm_steps=best_dm_steps,
    )


@step
def _apply_boxcar(blocks: _Blocks, width: int, n_samples: int) -> np.ndarray:
    """Return each block's sum in a boxcar, at `n_samples` phases, less the baseline beside it.

    Subtracting the baseline keeps red noise from counting. The result is [row, 2 × sample]: it
    holds two turns, so that a shifted row need not wrap round. Each axis that has more than one
    block is padded with rows of zeros, up to `_BLOCKS`.
    """
    sums = blocks.running_sums
    n_bins = sums.shape[1] // 2
    flank = _FLANK_WIDTHS * width
    if width + 2 * flank >= n_bins:  # The flanks do not fit in a turn, so no baseline is taken.
        flank = 0
    # The outer window is the boxcar with both of its flanks.
    starts, ends = np.empty(n_samples, np.int64), np.empty(n_samples, np.int64)
    outer_starts, outer_ends = np.empty(n_samples, np.int64), np.empty(n_samples, np.int64)
    for sample in range(n_samples):
        bin_before = int(sample * (n_bins / n_samples)) - 1
        starts[sample] = _wrap_bin(bin_before, n_bins)
        ends[sample] = _wrap_bin(bin_before + width, n_bins)
        outer_starts[sample] = _wrap_bin(bin_before - flank, n_bins)
        outer_ends[sample] = _wrap_bin(bin_before + width + flank, n_bins)

    rows_per_time = _BLOCKS if blocks.n_freqs > 1 else 1
    filtered = np.zeros((max(blocks.n_times * rows_per_time, _BLOCKS), 2 * n_samples), np.float32)
    for block in range(blocks.n_times * blocks.n_freqs):
        time, freq = block // blocks.n_freqs, block % blocks.n_freqs
        row = uintp(time * rows_per_time + freq)
        for i in range(n_samples):
            # A whole turn sums to 0, so these hold for a window that wraps round too.
            box = sums[block, uintp(ends[i])] - sums[block, uintp(starts[i])]
            outer = sums[block, uintp(outer_ends[i])] - sums[block, uintp(outer_starts[i])]
            # This is box − _BASELINE_WEIGHT × (outer − box).
            value = np.float32(1 + _BASELINE_WEIGHT) * box - np.float32(_BASELINE_WEIGHT) * outer
            filtered[row, i] = filtered[row, uintp(n_samples + i)] = value
    return filtered


@step
def _wrap_bin(index: int, n_bins: int) -> int:
    """Bring an index that is less than a turn outside the profile back into it."""
    if index < 0:
        return index + n_bins
    return index - n_bins if index >= n_bins else index


@step
def _tabulate_shifts(
    blocks: _Blocks, samples_per_width: float, n_samples: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the lags in whole samples: [DM trial, frequency block], [spin trial, time block]."""
    dm_shifts = np.zeros((_TRIALS, _BLOCKS), np.int64)
    if blocks.n_freqs > 1:
        for trial in range(_TRIALS):
            for block in range(_BLOCKS):
                lag = (trial - _STEPS) * blocks.dm_lags[block]
                dm_shifts[trial, block] = round_to_bin(lag * samples_per_width, n_samples)

    spin_shifts = np.zeros((_F1_TRIALS * _TRIALS, _BLOCKS), np.int64)
    if blocks.n_times > 1:
        for trial in range(len(spin_shifts)):
            f0_steps, f1_steps = trial % _TRIALS - _STEPS, trial // _TRIALS - _F1_STEPS
            for block in range(_BLOCKS):
                lag = f0_steps * blocks.f0_lags[block] + f1_steps * blocks.f1_lags[block]
                spin_shifts[trial, block] = round_to_bin(lag * samples_per_width, n_samples)
    return dm_shifts, spin_shifts


@step
def _dedisperse(filtered: np.ndarray, shifts: np.ndarray, trial: int, in_time: np.ndarray) -> None:
    """Sum the frequency blocks at one trial DM, into `in_time`: [time block, 2 × sample]."""
    n_samples = filtered.shape[1] // 2
    # The loop is vectorised only if the compiler sees that writing a row cannot change the shifts,
    # so they are copied out of their array.
    row = shifts[trial]
    trial_shifts = (row[0], row[1], row[2], row[3], row[4], row[5], row[6], row[7])
    for time in range(len(filtered) // _BLOCKS):
        for i in range(n_samples):
            value = np.float32(0)
            for freq, shift in enumerate(trial_shifts):
                value += filtered[uintp(time * _BLOCKS + freq), uintp(shift + i)]
            in_time[time, i] = value
        for i in range(n_samples):
            in_time[time, uintp(n_samples + i)] = in_time[time, i]


@finite_step
def _find_highest_peak(
    rows: np.ndarray, shifts: np.ndarray, first_trial: int, last_trial: int
) -> tuple[float, int]:
    """Sum the rows with each trial's shifts. Return the highest value of any sum, and its trial."""
    best_height, best_trial = np.float32(0), first_trial
    for trial in range(first_trial, last_trial + 1):
        height = np.float32(0)
        for i in range(rows.shape[1] // 2):
            value = np.float32(0)
            for block in range(_BLOCKS):
                value += rows[block, uintp(shifts[uintp(trial), block] + i)]
            height = value if value > height else height
        if height > best_height:
            best_height, best_trial = height, trial
    return float(best_height), best_trial


@step
def _measure_noise(rows: np.ndarray, n_rows: int) -> float:
    """Return the standard deviation of the noise in the sum of the first `n_rows` rows.

    It is measured from the differences between neighbouring rows, in which a steady pulse cancels.
    """
    n_samples, power = rows.shape[1] // 2, np.float32(_LEAST_NOISE_POWER)
    for row in range(n_rows - 1):
        for i in range(n_samples):
            difference = rows[uintp(row + 1), i] - rows[row, i]
            power += difference * difference
    # Each of the n − 1 differences has twice the variance of a row, and the sum has n times it.
    return np.sqrt(power / (2 * n_samples) * n_rows / (n_rows - 1))


def find_strongest_dm(cells: Cells, dms: Floats) -> float:
    """Return the trial DM at which the smoothed profile has the most power, at the folded spin."""
    subbands = _smooth_subbands(cells)
    n_samples = subbands.shape[1]
    bins_per_sample = cells.values.shape[2] // n_samples
    dms = dms[::bins_per_sample].copy()  # Fewer bins resolve fewer DMs.
    powers = compute_power_against_dm(subbands, cells.delays_turns * n_samples, dms)
    is_highest = powers >= powers.max() * (1 - TIE_FRACTION)
    return float(dms[np.argmax(is_highest)])


@kernel
def _smooth_subbands(cells: Cells) -> Floats:
    """Return [sub-band, sample]: the sub-bands as they were folded, smoothed with a boxcar."""
    _, n_bands, n_bins = cells.values.shape
    subbands = sum_cells(cells, NO_OFFSETS, 1, n_bands)
    n_samples = min(n_bins, _MOST_SMOOTHED_BINS)
    width = n_bins // _SMOOTHING_WINDOWS_PER_TURN + 1
    smoothed = np.zeros((n_bands, n_samples))
    for band in range(n_bands):
        for sample in range(n_samples):
            start = sample * n_bins // n_samples
            for i in range(start, start + width):
                smoothed[band, sample] += subbands[band, uintp(i if i < n_bins else i - n_bins)]
    return smoothed
