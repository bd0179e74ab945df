"""A candidate's diagnostic panels as numbers, for both the sheet and the review page."""

import math
from dataclasses import dataclass

import numpy as np

from candsift.candidate import Candidate, Floats
from candsift.dispersion import compute_delay_s
from candsift.features.refined_fold import Refined
from candsift.readers.formats import READERS
from candsift.statistics import zero_rounding_ripple

_OFFSETS = np.linspace(-1, 1, 41)
_MOST_HARMONICS = 48
_DM_TRIALS = 200
_FEWEST_ROWS = 3


@dataclass(frozen=True)
class Panels:
    """Turned so that the pulse is at phase 0.5. Images run from 0 to 1, and NaN is masked."""

    profile: Floats
    """In units of its off-pulse noise."""
    stored_profile: Floats
    """Stretched to the same range; empty where the second look changed little."""
    subints: Floats
    subbands: Floats
    """Lowest frequency first."""
    band_mhz: tuple[float, float]
    duration: float
    time_label: str
    growth: Floats
    """The share of the final signal that has built up by the end of each sub-integration."""
    dm_trials: Floats
    dm_curve: Floats
    dm_label: str
    spectra: np.ndarray
    """[sub-integration, harmonic], from the first harmonic."""
    reach_turns: float
    """The drift over the observation out to which other periods are tried."""


def compute_panels(refined: Refined, most_rows: int, most_bins: int) -> Panels:
    fold = refined.fold
    shift = _to_the_middle(fold.profile)
    by_freq = fold.subbands[np.argsort(fold.subband_freqs_mhz, kind="stable")]
    subints, subbands = (
        _coarser(np.roll(rows, shift, axis=1).T, most_bins).T for rows in (fold.subints, by_freq)
    )
    use_bands = refined.is_sharpest_in_band or len(subints) < min(_FEWEST_ROWS, len(subbands))
    profile = _in_sigmas(subbands if use_bands else subints)
    subints, subbands = _coarser(subints, most_rows), _coarser(subbands, most_rows)
    stored = _coarser(
        np.roll(refined.stored.profile, _to_the_middle(refined.stored.profile))[:, None], most_bins
    )[:, 0]
    stored = profile.min() + (stored - stored.min()) * np.ptp(profile) / (np.ptp(stored) or 1)
    dm_trials, dm_curve, dm_label = _dm_curve(refined)
    centred = subints - subints.mean(axis=1, keepdims=True)
    signal = np.cumsum(centred @ profile)
    half_band = fold.bandwidth_mhz / 2
    has_band, has_time = half_band > 0 and fold.centre_freq_mhz > 0, 0 < fold.duration_s < math.inf
    return Panels(
        profile=profile,
        stored_profile=stored if refined.differs else stored[:0],
        subints=_image(subints),
        subbands=_image(subbands),
        band_mhz=(fold.centre_freq_mhz - half_band, fold.centre_freq_mhz + half_band)
        if has_band
        else (0, 1),
        duration=fold.duration_s if has_time else 1.0,
        time_label="Time (s)" if has_time else "Share of the observation",
        growth=np.append(0, signal / (abs(signal[-1]) or 1)),
        dm_trials=dm_trials,
        dm_curve=dm_curve,
        dm_label=dm_label,
        spectra=np.fft.rfft(centred)[:, 1 : _MOST_HARMONICS + 1],
        reach_turns=float(np.clip(12 * np.mean(profile > profile.max() / 2), 0.4, 2)),
    )


def compute_spin_plane(shown: Panels, *, with_derivative: bool) -> Floats:
    """[Ṗ, P]: the profile's power at other spins, over its power at the best."""
    n_rows, n_harmonics = shown.spectra.shape
    times = (np.arange(n_rows) + 0.5) / n_rows - 0.5
    turns = shown.reach_turns * _OFFSETS
    curves = 4 * np.outer(times**2, turns if with_derivative else [0])
    by_period, by_curve = np.exp(2j * np.pi * np.outer(turns, times)), np.exp(2j * np.pi * curves)
    along, across = np.ones_like(by_period), np.ones_like(by_curve)
    power = np.zeros((len(turns), curves.shape[1]))
    for harmonic in range(n_harmonics):
        along, across = along * by_period, across * by_curve
        power += np.abs((along * shown.spectra[:, harmonic]) @ across) ** 2
    return power.T / (power[len(turns) // 2, curves.shape[1] // 2] or 1)


def compute_spin_range(candidate: Candidate, shown: Panels) -> tuple[float, float]:
    """The half-widths of `compute_spin_plane`: in microseconds, and in s/s."""
    seconds = shown.reach_turns * candidate.period**2 / shown.duration
    return 1e6 * seconds, 8 * seconds / shown.duration


def _to_the_middle(profile: Floats) -> int:
    smooth = profile + (np.roll(profile, 1) + np.roll(profile, -1)) / 2
    return len(profile) // 2 - int(smooth.argmax())


def _in_sigmas(rows: Floats) -> Floats:
    """The rows' sum above its off-pulse level, in units of its off-pulse noise.

    The profile's own scatter would count a wide pulse as noise; the scatter between rows does not.
    """
    profile, n_bins = rows.sum(axis=0), rows.shape[1]
    windows = (np.arange(n_bins)[:, None] + np.arange(max(n_bins // 3, 3))) % n_bins
    off = rows[:, windows[profile[windows].sum(axis=1).argmin()]]
    level = np.median(off.sum(axis=0))
    live = off[_ranges(off) > 0]
    if len(live) < _FEWEST_ROWS:
        noise = np.diff(off.sum(axis=0)).std() / math.sqrt(2)
    else:
        steps = np.diff(live - live.mean(axis=1, keepdims=True), axis=0)
        noise = math.sqrt(len(live) * np.mean(steps**2) / 2 / (1 - 1 / live.shape[1]))
    return (profile - level) / max(noise, 1e-6 * np.ptp(profile), 1e-300)


def _dm_curve(refined: Refined) -> tuple[Floats, Floats, str]:
    """The file's own, unless that is of a fold which the second look has left."""
    fold = refined.fold
    if not (
        refined.differs
        and len(fold.subbands) > 1
        and len(fold.dm_trials)
        and np.isfinite(fold.dm_trials).all()
        and math.isfinite(fold.dm)
    ):
        return fold.dm_trials, fold.dm_curve, READERS[fold.format].dm_curve
    ends = [fold.dm_trials.min(), fold.dm_trials.max(), refined.stored.aligned_dm]
    reach = np.ptp(ends) / 10
    trials = np.linspace(
        min(*ends, max(fold.dm - reach, 0)), max(*ends, fold.dm + reach), _DM_TRIALS
    )
    trials = np.sort(np.append(trials, fold.dm))
    delays_s = compute_delay_s(1.0, fold.subband_freqs_mhz, np.inf)
    lags = np.outer(trials - fold.dm, delays_s) / fold.period
    turn = np.exp(2j * np.pi * lags)
    factors, power = np.ones_like(turn), np.zeros(len(trials))
    most = int(np.clip(1 / refined.numbers["refined_duty_cycle"], 2, _MOST_HARMONICS))
    for harmonic in np.fft.rfft(fold.subbands).T[1 : most + 1]:
        factors *= turn
        power += np.abs(factors @ harmonic) ** 2
    return trials, power / (power.max() or 1), "Power / best"


def _coarser(rows: Floats, most: int) -> Floats:
    if len(rows) <= most:
        return rows
    starts = np.arange(0, len(rows), -(-len(rows) // most))
    return np.add.reduceat(rows, starts) / np.diff(starts, append=len(rows))[:, None]


def _ranges(rows: Floats) -> Floats:
    """0 for a row that was masked with a constant."""
    ranges = np.ptp(rows, axis=1)
    zero_rounding_ripple(ranges, rows[:, 0])
    return ranges


def _image(rows: Floats) -> Floats:
    """One grey scale for all rows, set by the noise so that a loud row does not hide the rest."""
    ranges = _ranges(rows)
    is_live = ranges > 1e-3 * np.median(ranges[ranges > 0]) if ranges.any() else ranges > 0
    image = np.full(rows.shape, np.nan)
    if is_live.any():
        live = rows[is_live] - rows[is_live].mean(axis=1, keepdims=True)
        ordered = np.sort(live, axis=None)
        low = ordered[len(ordered) // 50]
        high = max(ordered[-1 - len(ordered) // 200], np.median(live.max(axis=1)))
        image[is_live] = np.clip((live - low) / (high - low or 1), 0, 1)
    return image
