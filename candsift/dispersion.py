"""Dispersion: its delays and smearing, and kernels that undo it by whole bins as prepfold does.

Indices are unsigned where a loop is hot: numba then leaves out its test for negative
indices, and the loop is vectorised.
"""

from typing import TypeVar

import numpy as np
from numpy import uintp

from candsift.candidate import Floats
from candsift.compiling import kernel, step

# Seconds of delay for a DM of 1 pc/cm³ at 1 MHz, as PRESTO and PSRCHIVE define it.
DISPERSION_S_MHZ2 = 1 / 2.41e-4

# From this many bins for each sub-band, correlating their pairs is quicker than summing them.
_BINS_WORTH_PAIRS = 56

Frequency = TypeVar("Frequency", float, Floats)


@step
def compute_delay_s(dm: float, freq_mhz: Frequency, reference_mhz: Frequency | float) -> Frequency:
    """Return how long after the reference frequency a pulse arrives: Δt = k DM (ν⁻² − ν_ref⁻²)."""
    inverse_squares = 1 / (freq_mhz * freq_mhz) - 1 / (reference_mhz * reference_mhz)
    return DISPERSION_S_MHZ2 * dm * inverse_squares


def compute_sweep_s(dm: float, centre_mhz: Frequency, bandwidth_mhz: Frequency) -> Frequency:
    """Return the delay from the top of a band to its bottom."""
    return compute_delay_s(dm, centre_mhz - bandwidth_mhz / 2, centre_mhz + bandwidth_mhz / 2)


@step
def compute_channel_smearing_s(
    dm: float, channel_width_mhz: float, freq_mhz: Frequency
) -> Frequency:
    """Δτ = 8.3 µs × (channel width/MHz) × (ν/GHz)⁻³ × DM"""
    freq_ghz = freq_mhz / 1000
    return 8.3e-6 * channel_width_mhz * np.maximum(dm, 0.0) / (freq_ghz * freq_ghz * freq_ghz)


@step
def round_to_bin(bins: float, n_bins: int) -> int:
    """A delay rounded to the nearest bin. Always in 0..n_bins-1, even for NaN or infinity."""
    rounded = np.floor(bins + 0.5)
    wrapped = rounded - n_bins * np.floor((rounded + 0.5) * (1 / n_bins))
    return int(wrapped if (wrapped >= 0) & (wrapped < n_bins) else 0.0)


@step
def compute_delays_per_dm(freqs_mhz: Floats, reference_mhz: float, bins_per_s: float) -> Floats:
    """How many bins each frequency lags the reference, for a DM of 1."""
    delays = np.empty(len(freqs_mhz))
    for band in range(len(freqs_mhz)):
        delays[band] = compute_delay_s(1.0, freqs_mhz[band], reference_mhz) * bins_per_s
    return delays


@step
def _two_turns(rows: Floats) -> Floats:
    """Each row twice over, so that any rotation of it is a plain slice."""
    n_rows, n_bins = rows.shape
    doubled = np.empty((n_rows, 2 * n_bins))
    for row in range(n_rows):
        for i in range(n_bins):
            doubled[row, i] = doubled[row, uintp(n_bins + i)] = rows[row, i]
    return doubled


def compute_power_against_dm(
    subbands: Floats, delays: Floats, dms: Floats, level: float = 0.0
) -> Floats:
    """Σ(profile − level)² at each DM, with each sub-band moved earlier by DM × its delay."""
    n_bands, n_bins = subbands.shape
    if n_bins < _BINS_WORTH_PAIRS * max(n_bands, 8) or not len(dms):
        return _power_by_summing(subbands, delays, dms, level)
    with np.errstate(all="ignore"):
        return _power_by_pairs(subbands, _shifts(delays, dms, n_bins), level)


def _power_by_pairs(subbands: Floats, shifts: np.ndarray, level: float) -> Floats:
    """The power of a sum is the sum of every pair's correlation, at the lag between the two."""
    n_bins, means = subbands.shape[1], subbands.mean(axis=1, keepdims=True)
    spectra = np.fft.rfft(centred := subbands - means)
    power = np.full(shifts.shape[1], np.square(centred).sum() + n_bins * (means.sum() - level) ** 2)
    for band, own in enumerate(shifts):
        correlations = np.fft.irfft(2 * spectra[band].conj() * spectra[band + 1 :], n_bins)
        for correlation, others in zip(correlations, shifts[band + 1 :], strict=True):
            power += correlation[others - own]
    return power


@kernel
def _shifts(delays: Floats, dms: Floats, n_bins: int) -> np.ndarray:
    shifts = np.empty((len(delays), len(dms)), np.int64)
    for band in range(len(delays)):
        for trial in range(len(dms)):
            shifts[band, trial] = round_to_bin(dms[trial] * delays[band], n_bins)
    return shifts


@kernel
def _power_by_summing(subbands: Floats, delays: Floats, dms: Floats, level: float) -> Floats:
    """Few sub-bands move between neighbouring trials, so only those are summed again."""
    doubled = _two_turns(subbands)
    n_bands, n_bins = subbands.shape
    flat = doubled.reshape(doubled.size)
    starts, wanted = np.empty(n_bands, np.int64), np.empty(n_bands, np.int64)
    olds, news = np.empty(n_bands + 1, np.int64), np.empty(n_bands + 1, np.int64)
    excess, curve = np.empty(n_bins), np.empty(len(dms))
    for i in range(n_bins):
        excess[i] = -level
    for band in range(n_bands):
        starts[band] = 2 * n_bins * band
        for i in range(n_bins):
            excess[i] += doubled[band, i]
    for trial in range(len(dms)):
        for band in range(n_bands):
            wanted[band] = 2 * n_bins * band + round_to_bin(dms[trial] * delays[band], n_bins)
        moved = 0
        for band in range(n_bands):  # No branch: which bands move is unpredictable.
            olds[moved], news[moved] = starts[band], wanted[band]
            moved += starts[band] != wanted[band]
            starts[band] = wanted[band]
        olds[moved] = news[moved] = 0
        for move in range(0, moved, 2):
            old, new, old_2, new_2 = olds[move], news[move], olds[move + 1], news[move + 1]
            for i in range(n_bins):
                change = flat[uintp(new + i)] - flat[uintp(old + i)]
                excess[i] += change + (flat[uintp(new_2 + i)] - flat[uintp(old_2 + i)])
        power = 0.0
        for i in range(n_bins):
            power += excess[i] * excess[i]
        curve[trial] = power
    return curve
