"""Search a fold over period, period derivative and DM, as a folding program does.

This search is what aligns noise into something like a weak pulsar. prepfold maximises χ². pdmp,
which makes PHCX files, and riptide maximise the S/N of a boxcar, and do not search in Ṗ.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy import uintp
from numpy.random import Generator
from scipy.ndimage import uniform_filter1d

from candsift.candidate import LIGHT_M_PER_S, Floats
from candsift.compiling import kernel
from candsift.dispersion import compute_delay_s
from candsift.simulation.folding import Fold, FoldOffsets
from candsift.simulation.survey import Survey

# The number of trials on each side of the folded value.
_FREQUENCY_STEPS = 12
_DERIVATIVE_STEPS = 6
_PDMP_DM_TRIALS = 66
# The best spin and the best DM are found in turn, this many times.
_ROUNDS = 2
# Values of `over_time` in `_collapse_cube`. A compiled kernel takes no keyword arguments.
_OVER_TIME, _OVER_BAND = True, False


@dataclass(frozen=True)
class Optimum:
    """The best values that the search found, and the fold as aligned at them."""

    dm: float
    spin_offsets: FoldOffsets
    """The best spin less the folded one."""
    dm_trials: Floats
    dm_merits: Floats
    """At each trial DM, the profile's power for prepfold, or else its boxcar's height."""
    subints: np.ndarray
    """[sub-integration, bin]"""
    subbands: np.ndarray
    """[sub-band, bin]"""
    width_bins: int
    """The boxcar's width. 1 for prepfold."""


class Spin(NamedTuple):
    """A signal's period and its acceleration, which is c Ṗ / P."""

    period_s: float
    """At the start of the observation."""
    acceleration: float
    """m/s²"""


def search_fold(survey: Survey, fold: Fold) -> Optimum:
    """Return the best spin and DM of a fold. If it is not to be searched, return its own."""
    uses_boxcar = survey.format != "pfd"
    bins_per_dm = survey.delays_s_per_dm * survey.bins / fold.period_s
    dm_trials = _list_dm_trials(survey, fold)
    dm_shifts = _round_shifts(np.outer(dm_trials, bins_per_dm), survey.bins)
    if fold.is_searched:
        frequency_turns, derivative_turns = _list_spin_trials(survey)
    else:
        frequency_turns, derivative_turns = np.zeros(1), np.zeros(1)
    times = survey.start_times
    leads_turns = np.outer(frequency_turns, times) + np.outer(derivative_turns, times**2)
    spin_shifts = -_round_shifts(leads_turns * survey.bins, survey.bins) % survey.bins

    folded_dm_shifts = _round_shifts(fold.dm * bins_per_dm, survey.bins)
    subints = _collapse_cube(fold.cube, folded_dm_shifts, _OVER_BAND)
    width_bins = _find_best_boxcar(subints.sum(axis=0)) if uses_boxcar else 1
    for _ in range(_ROUNDS):
        spin_merits = _compute_merits(_smooth(subints, width_bins), spin_shifts, uses_boxcar)
        best_spin = int(spin_merits.argmax())
        subbands = _collapse_cube(fold.cube, spin_shifts[best_spin], _OVER_TIME)
        dm_merits = _compute_merits(_smooth(subbands, width_bins), dm_shifts, uses_boxcar)
        if fold.is_searched:
            best_dm = int(dm_merits.argmax())  # Of equal trials, the first wins in prepfold too.
        else:
            best_dm = int(np.abs(dm_trials - fold.dm).argmin())
        subints = _collapse_cube(fold.cube, dm_shifts[best_dm], _OVER_BAND)
    offsets = FoldOffsets(float(frequency_turns[best_spin]), float(derivative_turns[best_spin]))
    return Optimum(
        dm=float(dm_trials[best_dm]),
        spin_offsets=offsets,
        dm_trials=dm_trials,
        dm_merits=dm_merits,
        subints=roll_rows(subints, spin_shifts[best_spin]),
        subbands=roll_rows(subbands, dm_shifts[best_dm]),
        width_bins=width_bins,
    )


def _list_dm_trials(survey: Survey, fold: Fold) -> Floats:
    """Return the DMs that the survey's folding program would try."""
    if survey.subbands == 1:
        return np.array([fold.dm])
    bin_s = fold.period_s / survey.bins
    if survey.format != "pfd":
        step = bin_s / survey.sweep_s_per_dm
        return fold.dm + step * (np.arange(_PDMP_DM_TRIALS) - _PDMP_DM_TRIALS // 2)
    # prepfold's step delays the lowest channel by one bin, or by two in a wide search.
    step = bin_s / compute_delay_s(1.0, survey.lowest_channel_mhz, np.inf)
    step *= min(survey.search_range, 2)
    steps_each_side = survey.search_range * survey.bins
    trials = max(fold.dm - steps_each_side * step, 0) + step * np.arange(2 * steps_each_side + 1)
    if not fold.is_searched:
        trials[np.abs(trials - fold.dm).argmin()] = fold.dm
    return trials


@lru_cache(maxsize=16)
def _list_spin_trials(survey: Survey) -> tuple[Floats, Floats]:
    """Return each trial's `frequency_turns` and its `derivative_turns`, as in `FoldOffsets`."""
    derivative_grid = np.zeros(1)
    if survey.format == "pfd":
        derivative_grid = _make_spin_grid(survey, _DERIVATIVE_STEPS)
    at_middle, derivative = np.meshgrid(_make_spin_grid(survey, _FREQUENCY_STEPS), derivative_grid)
    # The grid is of the frequency at the middle of the observation, but offsets are at the start.
    return (at_middle - derivative).ravel(), derivative.ravel()


def _make_spin_grid(survey: Survey, steps_each_side: int) -> Floats:
    """Return offsets in turns: a bin apart near 0, and further apart out to half a turn or more."""
    steps = np.arange(-steps_each_side, steps_each_side + 1)
    stretch_bins = max(survey.search_range * survey.bins / 2 - steps_each_side, 0)
    return (steps + np.round(steps**3 / steps_each_side**3 * stretch_bins)) / survey.bins


def _round_shifts(shifts_bins: Floats, n_bins: int) -> np.ndarray:
    """Return the shifts as whole numbers of bins, from 0 to `n_bins` - 1."""
    return np.floor(shifts_bins + 0.5).astype(np.int64) % n_bins


def _smooth(rows: np.ndarray, width_bins: int) -> np.ndarray:
    """Return each row's running mean over a boxcar of this width."""
    return uniform_filter1d(rows, width_bins, mode="wrap") if width_bins > 1 else rows


def _find_best_boxcar(profile: np.ndarray) -> int:
    """Return the width in bins, among the powers of 2, of the boxcar that gives the highest S/N."""
    widths = [2**octave for octave in range(int(np.log2(len(profile))))]
    return max(widths, key=lambda width: _smooth(profile, width).max() * np.sqrt(width))


def roll_rows(rows: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """Return the rows, [row, bin], with each rotated earlier by its whole number of bins."""
    n_bins = rows.shape[1]
    indices = (np.arange(n_bins) + shifts[:, None]) % n_bins
    return np.take_along_axis(rows, indices, axis=1)


@kernel
def _collapse_cube(cube: np.ndarray, shifts: np.ndarray, over_time: bool) -> np.ndarray:
    """Return the cube's sum over time, [sub-band, bin], or over the band, [sub-integration, bin].

    Each of the rows that are summed is first rotated earlier by its shift, in bins.
    """
    n_subints, n_bands, n_bins = cube.shape
    rows = np.zeros((n_bands if over_time else n_subints, n_bins), np.float32)
    for subint in range(n_subints):
        for band in range(n_bands):
            if over_time:
                row, shift = band, shifts[subint]
            else:
                row, shift = subint, shifts[band]
            for i in range(n_bins - shift):
                rows[row, i] += cube[subint, band, uintp(shift + i)]
            for i in range(shift):
                rows[row, uintp(n_bins - shift + i)] += cube[subint, band, i]
    return rows


@kernel
def _compute_merits(rows: np.ndarray, shifts: np.ndarray, by_peak: bool) -> Floats:
    """Return, for each trial, the peak or else the power of the sum of the shifted rows.

    `rows` is [row, bin], and `shifts` is [trial, row].
    """
    n_rows, n_bins = rows.shape
    doubled = np.hstack((rows, rows))  # So that no index has to wrap round.
    merits = np.empty(len(shifts))
    for trial in range(len(shifts)):
        profile = np.zeros(n_bins, np.float32)
        for row in range(n_rows):
            shift = shifts[trial, row]
            for i in range(n_bins):
                profile[i] += doubled[row, uintp(shift + i)]
        merits[trial] = profile.max() if by_peak else (profile * profile).sum()
    return merits


def make_cube_with_panels(
    random: Generator,
    subints: np.ndarray,
    subbands: np.ndarray,
    is_unmasked: np.ndarray,
    noise_level: float,
) -> np.ndarray:
    """Return an aligned cube that sums to these two panels, and is otherwise white noise.

    The panels are [sub-integration, bin] and [sub-band, bin]. `is_unmasked` is for each sub-band,
    and `noise_level` is a standard deviation.
    """
    n_subints, n_unmasked = len(subints), is_unmasked.sum()
    n_subbands, n_bins = subbands.shape
    size = n_subints, int(n_unmasked), n_bins
    noise = np.float32(noise_level) * random.standard_normal(size, np.float32)
    # The noise must add nothing to either panel, so its means over time and band are removed.
    noise -= noise.mean(axis=0)
    changes_in_time = (subints - subints.mean(axis=0)) / n_unmasked
    cube = np.zeros((n_subints, n_subbands, n_bins), np.float32)
    cube[:, is_unmasked] = noise + (changes_in_time - noise.mean(axis=1))[:, None]
    cube += subbands / n_subints
    return cube


def make_fold_from_panels(
    random: Generator, survey: Survey, fold: Fold, best: Optimum
) -> tuple[Fold, Optimum]:
    """Return the fold as it would be rebuilt from its diagnostic plot, and its new optimum.

    It is folded at the best values, and has the same two panels, but the rest is white noise. What
    one sub-band did over time is then in all of them, as if it were dispersed.
    """
    is_unmasked = fold.variances.max(axis=0) > 0
    noise_level = float(np.sqrt(np.median(fold.variances[:, is_unmasked])))
    cube = make_cube_with_panels(random, best.subints, best.subbands, is_unmasked, noise_level)
    delays_bins = best.dm * survey.delays_s_per_dm * survey.bins / fold.period_s
    for band, shift in enumerate(_round_shifts(delays_bins, survey.bins)):
        cube[:, band] = np.roll(cube[:, band], shift, axis=1)
    spin = convert_offsets_to_spin(survey, fold, best.spin_offsets)
    spin_error = FoldOffsets(
        fold.spin_error.frequency_turns + best.spin_offsets.frequency_turns,
        fold.spin_error.derivative_turns + best.spin_offsets.derivative_turns,
    )
    rebuilt = replace(
        fold,
        cube=cube,
        period_s=spin.period_s,
        acceleration=spin.acceleration,
        spin_error=spin_error,
    )
    dm_trials = _list_dm_trials(survey, replace(fold, dm=best.dm))
    return rebuilt, replace(best, spin_offsets=FoldOffsets(), dm_trials=dm_trials)


def convert_offsets_to_spin(survey: Survey, fold: Fold, offsets: FoldOffsets) -> Spin:
    """Return the spin of a signal that is offset by this much from the fold's."""
    frequency_offset_hz = offsets.frequency_turns / survey.duration_s
    derivative_offset_hz_per_s = 2 * offsets.derivative_turns / survey.duration_s**2
    return Spin(
        period_s=1 / (1 / fold.period_s + frequency_offset_hz),
        acceleration=fold.acceleration - derivative_offset_hz_per_s * fold.period_s * LIGHT_M_PER_S,
    )
