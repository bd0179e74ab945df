"""The search over period, its derivative and DM that every real fold goes through.

It is what lines noise up into something like a weak pulsar. prepfold maximises χ²; pdmp, which
makes PHCX files, and riptide maximise the S/N of a boxcar.
"""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy import uintp
from numpy.random import Generator
from scipy.ndimage import uniform_filter1d

from candsift.candidate import LIGHT_M_PER_S, Floats
from candsift.compiling import kernel
from candsift.dispersion import compute_delay_s
from candsift.simulation.folding import Fold
from candsift.simulation.survey import Survey

_DRIFT_STEPS, _CURVE_STEPS, _PDMP_DM_TRIALS = 12, 6, 66


@dataclass(frozen=True)
class Optimum:
    dm: float
    drift_turns: float
    """By the end of the observation: Δf·T."""
    curve_turns: float
    """Δḟ·T²/2"""
    dm_trials: Floats
    dm_merits: Floats
    subints: np.ndarray
    subbands: np.ndarray
    width_bins: int
    """Of pdmp's boxcar."""


def optimise(survey: Survey, fold: Fold) -> Optimum:
    is_pdmp = survey.format != "pfd"
    bins_per_dm = survey.delays_s * survey.bins / fold.period_s
    dm_trials = _dm_trials(survey, fold)
    stored = int(np.abs(dm_trials - fold.dm).argmin())
    dm_shifts = _rounded(np.outer(dm_trials, bins_per_dm), survey.bins)
    drifts, curves = _spin_trials(survey) if fold.is_searched else (np.zeros(1), np.zeros(1))
    turns = np.outer(drifts, survey.times) + np.outer(curves, survey.times**2)
    spin_shifts = -_rounded(turns * survey.bins, survey.bins) % survey.bins

    subints = _collapse(fold.cube, _rounded(fold.dm * bins_per_dm, survey.bins), False)
    width = _best_boxcar(subints.sum(axis=0)) if is_pdmp else 1
    for _ in range(2):
        spin = int(_merits(_smoothed(subints, width), spin_shifts, is_pdmp).argmax())
        unaligned = _collapse(fold.cube, spin_shifts[spin], True)
        dm_merits = _merits(_smoothed(unaligned, width), dm_shifts, is_pdmp)
        # Of equal trials, the first wins in prepfold too.
        trial = int(dm_merits.argmax()) if fold.is_searched else stored
        subints = _collapse(fold.cube, dm_shifts[trial], False)
    return Optimum(
        float(dm_trials[trial]),
        float(drifts[spin]),
        float(curves[spin]),
        dm_trials,
        dm_merits,
        roll_rows(subints, spin_shifts[spin]),
        roll_rows(unaligned, dm_shifts[trial]),
        width,
    )


def _dm_trials(survey: Survey, fold: Fold) -> Floats:
    if survey.subbands == 1:
        return np.array([fold.dm])
    if survey.format != "pfd":
        step = fold.period_s / survey.bins / survey.sweep_s
        return fold.dm + step * (np.arange(_PDMP_DM_TRIALS) - _PDMP_DM_TRIALS // 2)
    step = (fold.period_s / survey.bins) / compute_delay_s(1.0, survey.lowest_channel_mhz, np.inf)
    step, count = step * min(survey.search_reach, 2), survey.search_reach * survey.bins
    trials = max(fold.dm - count * step, 0) + step * np.arange(2 * count + 1)
    if not fold.is_searched:
        trials[np.abs(trials - fold.dm).argmin()] = fold.dm
    return trials


@lru_cache(maxsize=16)
def _spin_trials(survey: Survey) -> tuple[Floats, Floats]:
    """Steps of a bin near the folded values, and wider ones out to half a turn or more."""

    def offsets(count: int) -> Floats:
        steps = np.arange(-count, count + 1)
        return (
            steps
            + np.round(steps**3 / count**3 * max(survey.search_reach * survey.bins / 2 - count, 0))
        ) / survey.bins

    curves = offsets(_CURVE_STEPS) if survey.format == "pfd" else np.zeros(1)
    drifts, curves = np.meshgrid(offsets(_DRIFT_STEPS), curves)
    return (drifts - curves).ravel(), curves.ravel()


def _rounded(bins: Floats, n_bins: int) -> np.ndarray:
    return np.floor(bins + 0.5).astype(np.int64) % n_bins


def _smoothed(rows: np.ndarray, width: int) -> np.ndarray:
    return uniform_filter1d(rows, width, mode="wrap") if width > 1 else rows


def _best_boxcar(profile: np.ndarray) -> int:
    widths = [2**octave for octave in range(int(np.log2(len(profile))))]
    return max(widths, key=lambda width: _smoothed(profile, width).max() * np.sqrt(width))


def roll_rows(rows: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    places = (np.arange(rows.shape[1]) + earlier[:, None]) % rows.shape[1]
    return np.take_along_axis(rows, places, axis=1)


@kernel
def _collapse(cube: np.ndarray, earlier: np.ndarray, over_time: bool) -> np.ndarray:
    """Sum over sub-bands, or over time, moving each summed row earlier by whole bins."""
    n_subints, n_bands, n_bins = cube.shape
    rows = np.zeros((n_bands if over_time else n_subints, n_bins), np.float32)
    for subint in range(n_subints):
        for band in range(n_bands):
            row, shift = (band, earlier[subint]) if over_time else (subint, earlier[band])
            for i in range(n_bins - shift):
                rows[row, i] += cube[subint, band, uintp(shift + i)]
            for i in range(shift):
                rows[row, uintp(n_bins - shift + i)] += cube[subint, band, i]
    return rows


@kernel
def _merits(rows: np.ndarray, earlier: np.ndarray, by_peak: bool) -> Floats:
    """For each trial's shifts, the summed profile's peak or else its power."""
    n_rows, n_bins = rows.shape
    doubled, merits = np.hstack((rows, rows)), np.empty(len(earlier))
    for trial in range(len(earlier)):
        profile = np.zeros(n_bins, np.float32)
        for row in range(n_rows):
            shift = earlier[trial, row]
            for i in range(n_bins):
                profile[i] += doubled[row, uintp(shift + i)]
        merits[trial] = profile.max() if by_peak else (profile * profile).sum()
    return merits


def make_cube_with_panels(
    random: Generator, subints: np.ndarray, subbands: np.ndarray, is_live: np.ndarray, level: float
) -> np.ndarray:
    """An aligned cube that sums to these panels, and is otherwise white noise of this level."""
    cube = np.zeros((len(subints), *subbands.shape), np.float32)
    shape = len(subints), int(is_live.sum()), subbands.shape[1]
    noise = np.float32(level) * random.standard_normal(shape, np.float32)
    noise -= noise.mean(axis=0)
    changes = (subints - subints.mean(axis=0)) / is_live.sum()
    cube[:, is_live] = noise + (changes - noise.mean(axis=1))[:, None]
    cube += subbands / len(subints)
    return cube


def make_fold_from_panels(
    random: Generator, survey: Survey, fold: Fold, best: Optimum
) -> tuple[Fold, Optimum]:
    """A fold at the best values that has the same two panels, and white noise for all the rest.

    What one sub-band did over time is then in all of them, as if dispersed.
    """
    is_live = fold.variances.max(axis=0) > 0
    level = float(np.sqrt(np.median(fold.variances[:, is_live])))
    cube = make_cube_with_panels(random, best.subints, best.subbands, is_live, level)
    for band, lag in enumerate(best.dm * survey.delays_s * survey.bins / fold.period_s):
        cube[:, band] = np.roll(cube[:, band], int(np.floor(lag + 0.5)), axis=1)
    drift, curve = fold.late_turns
    period_s, acceleration = convert_offsets_to_spin(
        survey, fold, best.drift_turns, best.curve_turns
    )
    late_turns = drift + best.drift_turns, curve + best.curve_turns
    return (
        replace(
            fold, cube=cube, period_s=period_s, acceleration=acceleration, late_turns=late_turns
        ),
        replace(
            best,
            drift_turns=0.0,
            curve_turns=0.0,
            dm_trials=_dm_trials(survey, replace(fold, dm=best.dm)),
        ),
    )


def convert_offsets_to_spin(
    survey: Survey, fold: Fold, drift: float, curve: float
) -> tuple[float, float]:
    """The period at the start and the acceleration of a signal that runs this far ahead."""
    span_s = survey.duration_s
    change = -2 * curve / span_s**2 * fold.period_s * LIGHT_M_PER_S
    return 1 / (1 / fold.period_s + drift / span_s), fold.acceleration + change
