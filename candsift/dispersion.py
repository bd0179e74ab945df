"""The delays and smearing of dispersion, and dedispersion by whole bins as prepfold does it."""

from typing import TypeVar

import numpy as np
from numpy import uintp

from candsift.candidate import Floats
from candsift.compiling import kernel, step

# Seconds of delay for a DM of 1 pc/cm³ at 1 MHz, as PRESTO and PSRCHIVE define it.
DISPERSION_S_MHZ2 = 1 / 2.41e-4

# The smearing in seconds for a DM of 1 pc/cm³, in a channel of 1 MHz at 1 GHz.
_SMEARING_S = 8.3e-6
_MHZ_PER_GHZ = 1000

# With this many bins for each sub-band, correlating pairs of sub-bands is quicker than summing
# them. That has a fixed cost too, so the sub-bands are counted as at least 8.
_BINS_WORTH_PAIRS = 56
_LEAST_BANDS_COUNTED = 8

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
    """Return the smearing in one channel: Δτ = 8.3 µs × (channel width/MHz) × (ν/GHz)⁻³ × DM."""
    freq_ghz = freq_mhz / _MHZ_PER_GHZ
    return _SMEARING_S * channel_width_mhz * np.maximum(dm, 0.0) / (freq_ghz * freq_ghz * freq_ghz)


@step
def round_to_bin(bins: float, n_bins: int) -> int:
    """Round a delay to the nearest bin, and wrap it into one turn. NaN and infinity give 0."""
    rounded = np.floor(bins + 0.5)
    # The half keeps the rounding of 1/n_bins from losing a whole turn.
    wrapped = rounded - n_bins * np.floor((rounded + 0.5) * (1 / n_bins))
    is_valid = (wrapped >= 0) & (wrapped < n_bins)  # Unlike `and`, this does not branch.
    return int(wrapped if is_valid else 0.0)


@step
def compute_delays_per_dm(freqs_mhz: Floats, reference_mhz: float, bins_per_s: float) -> Floats:
    """Return by how many bins each frequency lags the reference, for a DM of 1."""
    delays = np.empty(len(freqs_mhz))
    for band in range(len(freqs_mhz)):
        delays[band] = compute_delay_s(1.0, freqs_mhz[band], reference_mhz) * bins_per_s
    return delays


def compute_power_against_dm(
    subbands: Floats, delays_bins: Floats, dms: Floats, level: float = 0.0
) -> Floats:
    """Return Σ(profile − level)² at each of the DMs.

    The profile is the sum of `subbands`, [sub-band, bin], each moved earlier by DM × its delay.
    """
    n_bands, n_bins = subbands.shape
    if n_bins < _BINS_WORTH_PAIRS * max(n_bands, _LEAST_BANDS_COUNTED) or not len(dms):
        return _compute_power_by_summing(subbands, delays_bins, dms, level)
    with np.errstate(all="ignore"):
        return _compute_power_by_pairs(subbands, _compute_shifts(delays_bins, dms, n_bins), level)


def _compute_power_by_pairs(subbands: Floats, shifts: np.ndarray, level: float) -> Floats:
    """Return the power at each DM as the sum of every pair's correlation, at the pair's lag."""
    n_bands, n_bins = subbands.shape
    means = subbands.mean(axis=1, keepdims=True)
    centred = subbands - means
    spectra = np.fft.rfft(centred)
    # The sub-bands' own powers and their means do not depend on the DM.
    fixed_power = np.square(centred).sum() + n_bins * (means.sum() - level) ** 2
    powers = np.full(shifts.shape[1], fixed_power)
    for band in range(n_bands):
        correlations = np.fft.irfft(2 * spectra[band].conj() * spectra[band + 1 :], n_bins)
        own_shifts = shifts[band]
        for correlation, other_shifts in zip(correlations, shifts[band + 1 :], strict=True):
            powers += correlation[other_shifts - own_shifts]
    return powers


@kernel
def _compute_shifts(delays_bins: Floats, dms: Floats, n_bins: int) -> np.ndarray:
    """Return [sub-band, trial]: each sub-band's delay at each DM, in whole bins."""
    shifts = np.empty((len(delays_bins), len(dms)), np.int64)
    for band in range(len(delays_bins)):
        for trial in range(len(dms)):
            shifts[band, trial] = round_to_bin(dms[trial] * delays_bins[band], n_bins)
    return shifts


@kernel
def _compute_power_by_summing(
    subbands: Floats, delays_bins: Floats, dms: Floats, level: float
) -> Floats:
    """Return the power at each DM by updating one profile from trial to trial.

    Few sub-bands move between neighbouring trials, so only those are subtracted and added again.
    """
    n_bands, n_bins = subbands.shape
    # Each sub-band is laid out twice over, so that any rotation of it is a run of `n_bins` values.
    # Its "start" is the index at which that run begins.
    doubled = np.empty(2 * n_bins * n_bands)
    starts, wanted_starts = np.empty(n_bands, np.int64), np.empty(n_bands, np.int64)
    excess = np.empty(n_bins)  # This is the profile less the level.
    for i in range(n_bins):
        excess[i] = -level
    for band in range(n_bands):
        start = 2 * n_bins * band
        starts[band] = start
        for i in range(n_bins):
            doubled[uintp(start + i)] = doubled[uintp(start + n_bins + i)] = subbands[band, i]
            excess[i] += subbands[band, i]

    old_starts, new_starts = np.empty(n_bands + 1, np.int64), np.empty(n_bands + 1, np.int64)
    powers = np.empty(len(dms))
    for trial in range(len(dms)):
        for band in range(n_bands):
            shift = round_to_bin(dms[trial] * delays_bins[band], n_bins)
            wanted_starts[band] = 2 * n_bins * band + shift
        # List the sub-bands that move. Each is written down, and is overwritten by the next if it
        # did not move. A branch would be slower, since the processor cannot predict it.
        n_moved = 0
        for band in range(n_bands):
            old_starts[n_moved], new_starts[n_moved] = starts[band], wanted_starts[band]
            n_moved += 1 if starts[band] != wanted_starts[band] else 0
            starts[band] = wanted_starts[band]
        # They are moved two at a time, so the list ends with a move that changes nothing.
        old_starts[n_moved] = new_starts[n_moved] = 0
        for move in range(0, n_moved, 2):
            old, new = old_starts[move], new_starts[move]
            next_old, next_new = old_starts[move + 1], new_starts[move + 1]
            for i in range(n_bins):
                change = doubled[uintp(new + i)] - doubled[uintp(old + i)]
                next_change = doubled[uintp(next_new + i)] - doubled[uintp(next_old + i)]
                excess[i] += change + next_change
        power = 0.0
        for i in range(n_bins):
            power += excess[i] * excess[i]
        powers[trial] = power
    return powers
