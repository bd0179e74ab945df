"""Compute the numbers in a candidate's panels, for both the diagnostic plot and the review page.

Here `rows` is an array of [sub-integration, phase bin] or of [sub-band, phase bin].
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from candsift.candidate import Candidate, Floats
from candsift.dispersion import compute_delay_s
from candsift.features.refined_fold import Refined
from candsift.readers.formats import READERS
from candsift.statistics import zero_rounding_ripple

RELATIVE_POWER_LABEL = "Relative power"

_MAX_HARMONICS = 48
_DM_TRIALS = 200
# This is odd, so that the middle trial is the best period.
_PERIOD_TRIALS = 41
# The period trials go out to a phase change over the observation of this many pulse widths, but
# within these limits.
_PERIOD_RANGE_WIDTHS = 12
_MIN_PERIOD_RANGE_TURNS = 0.4
_MAX_PERIOD_RANGE_TURNS = 2
# With fewer rows than this, the differences between them do not measure the noise.
_MIN_ROWS_FOR_NOISE = 3
_MIN_OFF_PULSE_BINS = 3
# These keep the profile finite for a simulated fold with no noise, or for a constant one.
_MIN_NOISE_OVER_PEAK = 1e-6
_MIN_NOISE = 1e-300
# A row is drawn as masked if its range is below this fraction of the rows' median range.
_MASKED_RANGE_FRACTION = 1e-3
# In an image, the lowest 1 in 50 of the pixels are white, and the highest 1 in 200 are black.
_WHITE_ONE_IN = 50
_BLACK_ONE_IN = 200


@dataclass(frozen=True)
class Panels:
    """The curves and images of a refined fold, rotated so that the pulse is at phase 0.5.

    Images run from 0 to 1, and are NaN where the data are masked.
    """

    profile: Floats
    """The profile, in units of its off-pulse noise."""
    stored_profile: Floats
    """The file's profile, scaled to the same range. Empty if the second look changed little."""
    subints: Floats
    """The image of [sub-integration, phase bin]."""
    subbands: Floats
    """The image of [sub-band, phase bin], with the lowest frequency first."""
    band_mhz: tuple[float, float]
    """The bottom and top of the band, or 0 and 1 if the file does not give them."""
    duration: float
    """The length of the observation in seconds, or 1 if the file does not give it."""
    time_label: str
    growth: Floats
    """0, then the fraction of the signal that has built up by the end of each sub-integration."""
    dm_trials: Floats
    dm_curve: Floats
    dm_label: str
    spectra: np.ndarray
    """The Fourier amplitudes as [sub-integration, harmonic], from the first harmonic."""
    period_range_turns: float
    """The phase change over the observation that the furthest trial period causes."""


class SpinRange(NamedTuple):
    """The largest offsets in period and in its derivative that `compute_spin_plane` tries."""

    period_us: float
    period_derivative: float
    """In s/s."""


class _DmCurve(NamedTuple):
    trials: Floats
    values: Floats
    label: str


def compute_panels(refined: Refined, most_rows: int, most_bins: int) -> Panels:
    """Return the panels, averaged down to at most this many rows and phase bins in an image."""
    fold = refined.fold
    shift = _find_centring_shift(fold.profile)
    by_frequency = fold.subbands[np.argsort(fold.subband_freqs_mhz, kind="stable")]
    subints = _downsample_bins(np.roll(fold.subints, shift, axis=1), most_bins)
    subbands = _downsample_bins(np.roll(by_frequency, shift, axis=1), most_bins)

    has_too_few_subints = len(subints) < min(_MIN_ROWS_FOR_NOISE, len(subbands))
    use_subbands = refined.is_sharpest_in_band or has_too_few_subints
    profile = _compute_profile_in_sigmas(subbands if use_subbands else subints)
    stored_profile = np.empty(0)
    if refined.differs:
        stored_profile = _scale_stored_profile(refined.stored.profile, profile, most_bins)

    subints = _downsample_rows(subints, most_rows)
    subbands = _downsample_rows(subbands, most_rows)
    zero_mean_subints = subints - subints.mean(axis=1, keepdims=True)
    cumulative_signal = np.cumsum(zero_mean_subints @ profile)
    dm_curve = _choose_dm_curve(refined)
    has_duration = 0 < fold.duration_s < math.inf
    return Panels(
        profile=profile,
        stored_profile=stored_profile,
        subints=_scale_to_image(subints),
        subbands=_scale_to_image(subbands),
        band_mhz=_compute_band_edges_mhz(fold),
        duration=fold.duration_s if has_duration else 1.0,
        time_label="Time (s)" if has_duration else "Fraction of the observation",
        growth=np.append(0, _normalise(cumulative_signal, abs(cumulative_signal[-1]))),
        dm_trials=dm_curve.trials,
        dm_curve=dm_curve.values,
        dm_label=dm_curve.label,
        spectra=np.fft.rfft(zero_mean_subints)[:, 1 : _MAX_HARMONICS + 1],
        period_range_turns=_choose_period_range_turns(profile),
    )


def compute_spin_plane(panels: Panels, *, with_derivative: bool) -> Floats:
    """Return the profile's power at trial spins, relative to the best, as [Ṗ offset, P offset].

    Without the derivative there is a single row, at the best Ṗ.
    """
    n_subints, n_harmonics = panels.spectra.shape
    # Time runs from −1/2 to 1/2 over the observation.
    times = (np.arange(n_subints) + 0.5) / n_subints - 0.5
    trial_turns = panels.period_range_turns * np.linspace(-1, 1, _PERIOD_TRIALS)
    # An offset in P adds a phase that is linear in time. One in Ṗ adds a parabola, which the
    # factor of 4 brings to `trial_turns` at both ends.
    linear_turns = np.outer(trial_turns, times)
    quadratic_turns = 4 * np.outer(times**2, trial_turns if with_derivative else [0])
    linear_step = np.exp(2j * np.pi * linear_turns)
    quadratic_step = np.exp(2j * np.pi * quadratic_turns)

    # Harmonic h is rotated by h times the phase, so each takes one more step than the last.
    linear, quadratic = np.ones_like(linear_step), np.ones_like(quadratic_step)
    n_derivative_trials = quadratic_turns.shape[1]
    power = np.zeros((_PERIOD_TRIALS, n_derivative_trials))
    for harmonic in range(n_harmonics):
        linear, quadratic = linear * linear_step, quadratic * quadratic_step
        power += np.abs((linear * panels.spectra[:, harmonic]) @ quadratic) ** 2
    return _normalise(power.T, power[_PERIOD_TRIALS // 2, n_derivative_trials // 2])


def compute_spin_range(candidate: Candidate, panels: Panels) -> SpinRange:
    """Return the offsets at the edges of `compute_spin_plane`.

    For a phase of φ turns in an observation of length T, ΔP = φP²/T and ΔṖ = 8φP²/T².
    """
    period_offset_s = panels.period_range_turns * candidate.period**2 / panels.duration
    return SpinRange(
        period_us=1e6 * period_offset_s, period_derivative=8 * period_offset_s / panels.duration
    )


def _choose_period_range_turns(profile: Floats) -> float:
    duty_cycle = np.mean(profile > profile.max() / 2)
    turns = _PERIOD_RANGE_WIDTHS * duty_cycle
    return float(np.clip(turns, _MIN_PERIOD_RANGE_TURNS, _MAX_PERIOD_RANGE_TURNS))


def _compute_band_edges_mhz(fold: Candidate) -> tuple[float, float]:
    half_width_mhz = fold.bandwidth_mhz / 2
    if half_width_mhz > 0 and fold.centre_freq_mhz > 0:
        return fold.centre_freq_mhz - half_width_mhz, fold.centre_freq_mhz + half_width_mhz
    return 0, 1


def _find_centring_shift(profile: Floats) -> int:
    """Return by how many bins the profile must be rotated to put its peak at phase 0.5."""
    smoothed = profile + (np.roll(profile, 1) + np.roll(profile, -1)) / 2
    return len(profile) // 2 - int(smoothed.argmax())


def _scale_stored_profile(stored: Floats, refined: Floats, max_bins: int) -> Floats:
    """Return the stored profile, centred, and with the same bins and range as the refined one."""
    centred = np.roll(stored, _find_centring_shift(stored))
    (binned,) = _downsample_bins(centred[None, :], max_bins)
    return refined.min() + _normalise((binned - binned.min()) * np.ptp(refined), np.ptp(binned))


def _compute_profile_in_sigmas(rows: Floats) -> Floats:
    """Return the sum of the rows above its off-pulse level, in units of its off-pulse noise."""
    profile = rows.sum(axis=0)
    off_pulse = rows[:, _find_off_pulse_bins(profile)]
    baseline = np.median(off_pulse.sum(axis=0))
    noise = max(_estimate_noise(off_pulse), _MIN_NOISE_OVER_PEAK * np.ptp(profile), _MIN_NOISE)
    return (profile - baseline) / noise


def _find_off_pulse_bins(profile: Floats) -> np.ndarray:
    """Return the indices of the third of a turn in which the profile is lowest."""
    n_bins = len(profile)
    width = max(n_bins // 3, _MIN_OFF_PULSE_BINS)
    windows = (np.arange(n_bins)[:, None] + np.arange(width)) % n_bins
    return windows[profile[windows].sum(axis=1).argmin()]


def _estimate_noise(off_pulse: Floats) -> float:
    """Return the standard deviation of the noise in the sum of these rows.

    The profile's own scatter would count a wide pulse as noise. The differences between rows do
    not, so they are used if there are enough rows. A difference has twice the variance of a value.
    """
    unmasked = off_pulse[_compute_row_ranges(off_pulse) > 0]
    n_rows, n_bins = unmasked.shape
    if n_rows < _MIN_ROWS_FOR_NOISE:
        return np.diff(off_pulse.sum(axis=0)).std() / math.sqrt(2)
    differences = np.diff(unmasked - unmasked.mean(axis=1, keepdims=True), axis=0)
    # Subtracting each row's mean took away 1/n_bins of the variance.
    return math.sqrt(n_rows * np.mean(differences**2) / 2 / (1 - 1 / n_bins))


def _choose_dm_curve(refined: Refined) -> _DmCurve:
    """Return the file's DM curve, or a new one if the second look changed the fold."""
    fold = refined.fold
    has_trials = len(fold.dm_trials) > 0 and np.isfinite(fold.dm_trials).all()
    can_compute = has_trials and len(fold.subbands) > 1 and math.isfinite(fold.dm)
    if refined.differs and can_compute:
        return _compute_dm_curve(refined)
    return _DmCurve(fold.dm_trials, fold.dm_curve, READERS[fold.format].dm_curve)


def _compute_dm_curve(refined: Refined) -> _DmCurve:
    """Return the power of the refined sub-bands' sum at each trial DM, relative to the best."""
    fold = refined.fold
    trials = _choose_dm_trials(refined)
    delays_per_dm_s = compute_delay_s(1.0, fold.subband_freqs_mhz, np.inf)
    delays_turns = np.outer(trials - fold.dm, delays_per_dm_s) / fold.period
    step = np.exp(2j * np.pi * delays_turns)
    # A pulse has little power beyond the harmonic whose period equals its width.
    n_harmonics = int(np.clip(1 / refined.numbers["refined_duty_cycle"], 2, _MAX_HARMONICS))
    rotations, power = np.ones_like(step), np.zeros(len(trials))
    for amplitudes in np.fft.rfft(fold.subbands).T[1 : n_harmonics + 1]:
        rotations *= step
        power += np.abs(rotations @ amplitudes) ** 2
    return _DmCurve(trials, _normalise(power, power.max()), RELATIVE_POWER_LABEL)


def _choose_dm_trials(refined: Refined) -> Floats:
    """Return DMs that span the file's trials, its own DM, and the refined DM with a margin."""
    fold = refined.fold
    stored_dms = [fold.dm_trials.min(), fold.dm_trials.max(), refined.stored.aligned_dm]
    margin = np.ptp(stored_dms) / 10
    lowest = min(*stored_dms, max(fold.dm - margin, 0))
    highest = max(*stored_dms, fold.dm + margin)
    return np.sort(np.append(np.linspace(lowest, highest, _DM_TRIALS), fold.dm))


def _downsample_rows(rows: Floats, max_rows: int) -> Floats:
    """Average neighbouring rows, so that at most `max_rows` are left."""
    if len(rows) <= max_rows:
        return rows
    starts = np.arange(0, len(rows), math.ceil(len(rows) / max_rows))
    counts = np.diff(starts, append=len(rows))
    return np.add.reduceat(rows, starts) / counts[:, None]


def _downsample_bins(rows: Floats, max_bins: int) -> Floats:
    return _downsample_rows(rows.T, max_bins).T


def _compute_row_ranges(rows: Floats) -> Floats:
    """Return each row's maximum less its minimum, or exactly 0 if it was masked with a constant."""
    ranges = np.ptp(rows, axis=1)
    zero_rounding_ripple(ranges, rows[:, 0])
    return ranges


def _scale_to_image(rows: Floats) -> Floats:
    """Return the rows on one grey scale from 0 to 1, with NaN in the masked ones.

    The scale is set by quantiles, so that one row of high variance does not hide the rest.
    """
    image = np.full(rows.shape, np.nan)
    ranges = _compute_row_ranges(rows)
    if not (ranges > 0).any():
        return image
    is_unmasked = ranges > _MASKED_RANGE_FRACTION * np.median(ranges[ranges > 0])
    if is_unmasked.any():
        pixels = rows[is_unmasked] - rows[is_unmasked].mean(axis=1, keepdims=True)
        ordered = np.sort(pixels, axis=None)
        white = ordered[len(ordered) // _WHITE_ONE_IN]
        # A narrow pulse has few pixels, so black is at least the peak of a typical row.
        black = max(ordered[-1 - len(ordered) // _BLACK_ONE_IN], np.median(pixels.max(axis=1)))
        image[is_unmasked] = np.clip(_normalise(pixels - white, black - white), 0, 1)
    return image


def _normalise(values: Floats, scale: float) -> Floats:
    """Return the values divided by the scale, or as they are if it is 0."""
    return values if scale == 0 else values / scale
