"""What PSRCHIVE's formats share: profiles by sub-integration and channel, aligned as it does."""

import math
from typing import NamedTuple

import numpy as np

from candsift.candidate import Candidate, Cube, Floats
from candsift.compiling import kernel
from candsift.dispersion import (
    DISPERSION_S_MHZ2,
    compute_delay_s,
    compute_delays_per_dm,
    compute_power_against_dm,
)
from candsift.errors import UnreadableError
from candsift.readers import limits
from candsift.readers.masks import find_masked_cells
from candsift.readers.telescopes import expand_tempo_code

# prepfold's default search: 2 × 3 × bins + 1 trial DMs, 2 bins apart at the lowest frequency.
_DM_RANGE, _DM_STEP_BINS = 3, 2
_VALUES_AT_ONCE = 1 << 20
# PulsarX's dispersion constant until December 2024, over ours. Its files do not say which they
# used, so the older is taken where it raises the profile's χ² beyond what noise could.
_OLD_PULSARX_CONSTANT = 4148.741601 / DISPERSION_S_MHZ2
_CLEARLY_BETTER_CHI2 = 12.0
# Where a file gives no DM, one is sought up to here, which is above any known pulsar's.
_HIGHEST_SOUGHT_DM = 3000.0


class Intensity(NamedTuple):
    """Weighted total intensity."""

    cells: Floats
    """[sub-integration, channel, bin], without `baselines`. It may be overwritten."""
    baselines: Floats
    """[sub-integration, channel]"""
    quantisation_steps: Floats
    """[sub-integration, channel]: what a step of 1 in the stored integers stands for."""


class Archive(NamedTuple):
    intensity: Intensity
    freqs_mhz: Floats
    """[sub-integration, channel]. Once channels are summed, each cell has its own."""
    periods_s: Floats
    mjds: Floats
    """Each sub-integration's middle."""
    durations_s: Floats
    start_mjd: float
    """As its header gives it."""
    dm: float
    """NaN if the file gives none."""
    reference_mhz: float
    bandwidth_mhz: float
    is_dedispersed: bool
    position: tuple[float, float]
    telescope: str
    source: str
    is_barycentric: bool = False
    may_be_pulsarx: bool = False


def check_shape(n_rows: int, n_bands: int, n_bins: int) -> None:
    limits.check_fold_size(n_rows, n_bands, n_bins, _dm_trial_count(n_bands, n_bins))


def build_candidate(archive: Archive, file_format: str) -> Candidate:
    periods, dm = archive.periods_s, archive.dm
    _, n_bands, n_bins = archive.intensity.cells.shape
    has_bands, period = n_bands > 1, float(periods.mean())
    if has_bands and not (archive.freqs_mhz.min() > 0 and archive.freqs_mhz.max() < 1e8):
        raise UnreadableError("has impossible frequencies")
    limits.check_spin(float(periods.min()), dm)
    limits.check_spin(period, dm)
    freqs = archive.freqs_mhz[0] + (archive.freqs_mhz - archive.freqs_mhz[0]).mean(axis=0)
    centre = float(freqs.mean())
    reference_mhz = archive.reference_mhz if archive.reference_mhz > 0 else centre
    band = np.ptp(freqs) * n_bands / (n_bands - 1) if has_bands else archive.bandwidth_mhz
    cells = archive.intensity.cells
    is_masked = find_masked_cells(
        cells,
        baselines=archive.intensity.baselines,
        quantisation_steps=archive.intensity.quantisation_steps,
        samples_per_bin=1e6 * abs(band) / n_bands * archive.durations_s.max() / n_bins,
    )
    cells[is_masked] = 0  # The Fourier transform of any other constant has rounding errors.

    def lags_turns(freqs_mhz: Floats, dm: float) -> Floats:
        lags_s = compute_delay_s(dm, freqs_mhz, np.float64(reference_mhz))
        return np.nan_to_num(lags_s / periods[:, None], posinf=0, neginf=0)

    is_dispersed = not archive.is_dedispersed and np.ptp(archive.freqs_mhz) > 0
    if math.isnan(dm) and is_dispersed and has_bands:
        dm = _find_dm(cells.sum(axis=0), freqs, period)
    # Sub-bands that were aligned at an unknown DM cannot be dispersed again, to make a cube.
    is_dm_lost = math.isnan(dm) and has_bands
    lags = lags_turns(archive.freqs_mhz, dm * is_dispersed)
    subints, subbands = _dedispersed(cells, lags)
    variance = _profile_variance(subbands if has_bands else subints)
    if archive.may_be_pulsarx and np.ptp(lags[0]) * (1 - _OLD_PULSARX_CONSTANT) * n_bins > 1:
        older = _dedispersed(subbands[None], lags[:1] * (_OLD_PULSARX_CONSTANT - 1))[0][0]
        if older @ older - np.square(subints.sum(axis=0)).sum() > _CLEARLY_BETTER_CHI2 * variance:
            dm, lags = dm * _OLD_PULSARX_CONSTANT, lags * _OLD_PULSARX_CONSTANT
            subints, subbands = _dedispersed(cells, lags)
    if not has_bands:
        cells = subints[:, None].copy()
    elif archive.is_dedispersed:  # The delays go back, so that interference lines up again.
        delays = lags_turns(freqs, dm)[0]
        _move_later(cells, delays - delays.mean())
    elif (archive.freqs_mhz != freqs).any():
        _move_later(cells, lags_turns(freqs, dm) - lags)

    profile, dm_trials, dm_curve = subints.sum(axis=0), np.empty(0), np.empty(0)
    if has_bands and not is_dm_lost:
        dm_step = _DM_STEP_BINS * (period / n_bins) / compute_delay_s(1.0, freqs.min(), np.inf)
        steps = np.arange(_dm_trial_count(n_bands, n_bins))
        dm_trials = max(dm - len(steps) // 2 * dm_step, 0) + dm_step * steps
        delays_bins = compute_delay_s(1.0, freqs, freqs.max()) * (n_bins / period)
        dm_curve = compute_power_against_dm(subbands, delays_bins, dm_trials - dm) / (
            variance * (n_bins - 1)
        )
    span_s = float(archive.mjds[-1] - archive.mjds[0]) * 86400
    return Candidate(
        format=file_format,
        profile=profile,
        subints=subints,
        subbands=subbands if has_bands else subbands[:0],
        subband_freqs_mhz=freqs if has_bands else freqs[:0],
        dm_trials=dm_trials,
        dm_curve=dm_curve,
        period=period,
        dm=math.nan if math.isnan(archive.dm) else dm,
        barycentric=archive.is_barycentric,
        topo_period_s=math.nan if archive.is_barycentric else period,
        period_derivative=float(periods[-1] - periods[0]) / span_s if span_s else math.nan,
        ra=archive.position[0],
        dec=archive.position[1],
        mjd=_start_mjd(archive, period),
        duration_s=float(archive.durations_s.sum()),
        centre_freq_mhz=centre if centre > 0 else math.nan,
        bandwidth_mhz=abs(float(band)) or math.nan,
        reduced_chi2=float(profile @ profile / (variance * (n_bins - 1))),
        telescope=expand_tempo_code(archive.telescope),
        source=archive.source,
        cube=None if is_dm_lost else Cube(cells, dm),
    )


def _find_dm(subbands: Floats, freqs_mhz: Floats, period_s: float) -> float:
    """The DM at which these dispersed sub-bands sum to the strongest profile.

    The trials are a bin apart across the band, up to a turn between neighbouring sub-bands.
    """
    n_bands, n_bins = subbands.shape
    delays_bins = compute_delays_per_dm(freqs_mhz, freqs_mhz.max(), n_bins / period_s)
    if not 0 < delays_bins.max() < math.inf:
        return math.nan
    count = min(subbands.size, limits.MAX_DM_TRIALS, limits.MAX_DM_CURVE_SUMS // subbands.size)
    trials = np.arange(count) / delays_bins.max()
    trials = trials[trials <= _HIGHEST_SOUGHT_DM]
    # Each sub-band gets the same power, so that one with RFI cannot decide.
    centred = subbands - subbands.mean(axis=1, keepdims=True)
    is_live = np.ptp(subbands, axis=1) > 0
    levelled = np.zeros((n_bands, n_bins))
    levelled[is_live] = centred[is_live] / centred[is_live].std(axis=1, keepdims=True)
    return float(trials[compute_power_against_dm(levelled, delays_bins, trials).argmax()])


def _dm_trial_count(n_bands: int, n_bins: int) -> int:
    return 2 * _DM_RANGE * n_bins + 1 if n_bands > 1 else 0


def _start_mjd(archive: Archive, period_s: float) -> float:
    """When the first sub-integration began. Its epoch is moved to a pulse, so within a period of
    that, the header's start is the more exact."""
    if not archive.start_mjd > 0:
        return math.nan
    by_rows = float(archive.mjds[0] - archive.durations_s[0] / 2 / 86400)
    is_apart = period_s < abs(by_rows - archive.start_mjd) * 86400 < 1e9
    return by_rows if is_apart else archive.start_mjd


def _dedispersed(cells: Floats, lags_turns: Floats) -> tuple[Floats, Floats]:
    """Sub-integrations and sub-bands, each with a mean of 0."""
    n_rows, n_bands, n_bins = cells.shape
    by_row = np.zeros((n_rows, n_bins // 2 + 1), complex)
    by_band = np.zeros((n_bands, n_bins // 2 + 1), complex)
    rows_at_once = max(_VALUES_AT_ONCE // (n_bands * n_bins), 1)
    for first in range(0, n_rows, rows_at_once):
        some = slice(first, first + rows_at_once)
        _add_rotated(np.fft.rfft(cells[some]), lags_turns[some], n_bins, by_row[some], by_band)
    return np.fft.irfft(by_row, n_bins), np.fft.irfft(by_band, n_bins)


def _move_later(cells: Floats, turns: Floats) -> None:
    """By whole bins, which is all that the second look goes by."""
    n_bins = cells.shape[2]
    shifts = np.broadcast_to(np.rint(turns % 1 * n_bins).astype(int) % n_bins, cells.shape[:2])
    moved = np.nonzero(shifts)
    places = (np.arange(n_bins) - shifts[moved][:, None]) % n_bins
    cells[moved] = np.take_along_axis(cells[moved], places, axis=1)


def _profile_variance(rows: Floats) -> np.float64:
    """The noise in a bin of the rows' sum, from steps between bins, which a pulse barely moves."""
    steps = np.abs(np.diff(rows))
    steps.sort()
    return np.square(steps[:, steps.shape[1] // 2] / 0.9539).sum()


@kernel
def _add_rotated(
    spectra: np.ndarray,
    lags_turns: Floats,
    n_bins: int,
    by_row: np.ndarray,
    by_band: np.ndarray,
) -> None:
    """Move each cell earlier by a Fourier rotation, and add it to its row and its sub-band."""
    n_rows, n_bands, n_harmonics = spectra.shape
    for row in range(n_rows):
        for band in range(n_bands):
            angle = 2 * np.pi * lags_turns[row, band]
            turn = complex(math.cos(angle), math.sin(angle))
            factor = complex(1.0, 0.0)
            for harmonic in range(1, n_harmonics):
                factor *= turn
                if 2 * harmonic == n_bins:  # PSRCHIVE leaves the Nyquist term unrotated.
                    factor = complex(1.0, 0.0)
                value = spectra[row, band, harmonic] * factor
                by_row[row, harmonic] += value
                by_band[band, harmonic] += value
