"""Turn a PSRCHIVE archive into a candidate. PSRFITS and Timer files share this step."""

import math
from typing import NamedTuple

import numpy as np

from candsift.candidate import SECONDS_PER_DAY, Candidate, Cube, Floats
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
# The median of |x − y|, for independent Gaussian x and y of unit variance.
_MEDIAN_STEP_SIGMAS = 0.9539
# Values past these can only come from a damaged header.
_HIGHEST_FREQ_MHZ, _LONGEST_OFFSET_S = 1e8, 1e9


class Intensity(NamedTuple):
    """An archive's total intensity, with its weights applied."""

    cells: Floats
    """[sub-integration, channel, bin], without `baselines`. It may be overwritten."""
    baselines: Floats
    """[sub-integration, channel]"""
    quantisation_steps: Floats
    """[sub-integration, channel]: what a step of 1 in the stored integers stands for."""


class Archive(NamedTuple):
    """What the PSRFITS and Timer readers take from a file, before any dedispersion."""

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


def check_shape(n_subints: int, n_bands: int, n_bins: int) -> None:
    """Refuse an archive whose shape is past the limits, before its data are unpacked."""
    limits.check_fold_size(n_subints, n_bands, n_bins, _count_dm_trials(n_bands, n_bins))


class _Aligned(NamedTuple):
    """An archive's sub-integrations and sub-bands after dedispersion."""

    dm: float
    lags_turns: Floats
    """[sub-integration, channel]: how much earlier each cell was moved."""
    subints: Floats
    subbands: Floats
    profile_variance: float


def build_candidate(archive: Archive, file_format: str) -> Candidate:
    """Check an archive, dedisperse it as PSRCHIVE does, and return it as a candidate."""
    periods, dm = archive.periods_s, archive.dm
    _, n_bands, n_bins = archive.intensity.cells.shape
    has_bands, period = n_bands > 1, float(periods.mean())
    if has_bands and not (
        archive.freqs_mhz.min() > 0 and archive.freqs_mhz.max() < _HIGHEST_FREQ_MHZ
    ):
        raise UnreadableError("has impossible frequencies")
    limits.check_spin(float(periods.min()), dm)
    limits.check_spin(period, dm)
    freqs = archive.freqs_mhz[0] + (archive.freqs_mhz - archive.freqs_mhz[0]).mean(axis=0)
    centre = float(freqs.mean())
    if not archive.reference_mhz > 0:
        archive = archive._replace(reference_mhz=centre)
    band = np.ptp(freqs) * n_bands / (n_bands - 1) if has_bands else archive.bandwidth_mhz
    cells = archive.intensity.cells
    is_masked = find_masked_cells(
        cells,
        baselines=archive.intensity.baselines,
        quantisation_steps=archive.intensity.quantisation_steps,
        samples_per_bin=1e6 * abs(band) / n_bands * archive.durations_s.max() / n_bins,
    )
    cells[is_masked] = 0  # The Fourier transform of any other constant has rounding errors.

    is_dispersed = not archive.is_dedispersed and bool(np.ptp(archive.freqs_mhz) > 0)
    if math.isnan(dm) and is_dispersed and has_bands:
        dm = _find_dm(cells.sum(axis=0), freqs, period)
    # Sub-bands that were aligned at an unknown DM cannot be dispersed again, to make a cube.
    is_dm_lost = math.isnan(dm) and has_bands
    dm, lags, subints, subbands, variance = _align(archive, dm, is_dispersed)

    # The second look needs a cube in which each sub-band has one frequency and is still dispersed.
    if not has_bands:
        cells = subints[:, None].copy()
    elif archive.is_dedispersed:
        delays = _compute_lags_turns(archive, freqs, dm)[0]
        _move_later(cells, delays - delays.mean())
    elif (archive.freqs_mhz != freqs).any():
        _move_later(cells, _compute_lags_turns(archive, freqs, dm) - lags)

    profile, dm_trials, dm_curve = subints.sum(axis=0), np.empty(0), np.empty(0)
    if has_bands and not is_dm_lost:
        dm_trials, power = _compute_dm_curve(subbands, freqs, period, dm)
        dm_curve = power / (variance * (n_bins - 1))
    span_s = float(archive.mjds[-1] - archive.mjds[0]) * SECONDS_PER_DAY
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
        mjd=_find_start_mjd(archive, period),
        duration_s=float(archive.durations_s.sum()),
        centre_freq_mhz=centre if centre > 0 else math.nan,
        bandwidth_mhz=abs(float(band)) or math.nan,
        reduced_chi2=float(profile @ profile / (variance * (n_bins - 1))),
        telescope=expand_tempo_code(archive.telescope),
        source=archive.source,
        cube=None if is_dm_lost else Cube(cells, dm),
    )


def _compute_lags_turns(archive: Archive, freqs_mhz: Floats, dm: float) -> Floats:
    """Return each cell's dispersion delay behind the reference frequency, in turns."""
    lags_s = compute_delay_s(dm, freqs_mhz, np.float64(archive.reference_mhz))
    return np.nan_to_num(lags_s / archive.periods_s[:, None], posinf=0, neginf=0)


def _align(archive: Archive, dm: float, is_dispersed: bool) -> _Aligned:
    """Dedisperse the cells, with PulsarX's older dispersion constant if it fits clearly better."""
    cells = archive.intensity.cells
    _, n_bands, n_bins = cells.shape
    lags = _compute_lags_turns(archive, archive.freqs_mhz, dm if is_dispersed else 0.0)
    subints, subbands = _dedisperse(cells, lags)
    variance = _estimate_profile_variance(subbands if n_bands > 1 else subints)
    constants_differ_bins = np.ptp(lags[0]) * (1 - _OLD_PULSARX_CONSTANT) * n_bins
    if archive.may_be_pulsarx and constants_differ_bins > 1:
        older_profiles, _ = _dedisperse(subbands[None], lags[:1] * (_OLD_PULSARX_CONSTANT - 1))
        older_power = older_profiles[0] @ older_profiles[0]
        if older_power - np.square(subints.sum(axis=0)).sum() > _CLEARLY_BETTER_CHI2 * variance:
            dm, lags = dm * _OLD_PULSARX_CONSTANT, lags * _OLD_PULSARX_CONSTANT
            subints, subbands = _dedisperse(cells, lags)
    return _Aligned(dm, lags, subints, subbands, variance)


def _compute_dm_curve(
    subbands: Floats, freqs_mhz: Floats, period_s: float, dm: float
) -> tuple[Floats, Floats]:
    """Return the trial DMs that prepfold would use, and the profile's power at each."""
    n_bands, n_bins = subbands.shape
    dm_step = _DM_STEP_BINS * (period_s / n_bins) / compute_delay_s(1.0, freqs_mhz.min(), np.inf)
    steps = np.arange(_count_dm_trials(n_bands, n_bins))
    dm_trials = max(dm - len(steps) // 2 * dm_step, 0) + dm_step * steps
    delays_bins = compute_delay_s(1.0, freqs_mhz, freqs_mhz.max()) * (n_bins / period_s)
    return dm_trials, compute_power_against_dm(subbands, delays_bins, dm_trials - dm)


def _find_dm(subbands: Floats, freqs_mhz: Floats, period_s: float) -> float:
    """Return the DM at which these dispersed sub-bands sum to the strongest profile.

    From one trial to the next, the delay across the band grows by one bin. They stop when
    neighbouring sub-bands are a whole turn apart.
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


def _count_dm_trials(n_bands: int, n_bins: int) -> int:
    return 2 * _DM_RANGE * n_bins + 1 if n_bands > 1 else 0


def _find_start_mjd(archive: Archive, period_s: float) -> float:
    """Return when the first sub-integration began.

    PSRCHIVE moves a sub-integration's epoch to the nearest pulse. So the header's start is more
    exact, and is used if the two agree to within a period.
    """
    if not archive.start_mjd > 0:
        return math.nan
    from_subints = float(archive.mjds[0] - archive.durations_s[0] / 2 / SECONDS_PER_DAY)
    is_apart = (
        period_s < abs(from_subints - archive.start_mjd) * SECONDS_PER_DAY < _LONGEST_OFFSET_S
    )
    return from_subints if is_apart else archive.start_mjd


def _dedisperse(cells: Floats, lags_turns: Floats) -> tuple[Floats, Floats]:
    """Move each cell earlier by its lag. Return the sub-integrations and sub-bands, with mean 0."""
    n_subints, n_bands, n_bins = cells.shape
    by_subint = np.zeros((n_subints, n_bins // 2 + 1), complex)
    by_band = np.zeros((n_bands, n_bins // 2 + 1), complex)
    subints_at_once = max(_VALUES_AT_ONCE // (n_bands * n_bins), 1)
    for first in range(0, n_subints, subints_at_once):
        some = slice(first, first + subints_at_once)
        _add_rotated(np.fft.rfft(cells[some]), lags_turns[some], n_bins, by_subint[some], by_band)
    return np.fft.irfft(by_subint, n_bins), np.fft.irfft(by_band, n_bins)


def _move_later(cells: Floats, turns: Floats) -> None:
    """Rotate each cell later in place, by whole bins. The second look needs no finer shift."""
    n_bins = cells.shape[2]
    shifts = np.broadcast_to(np.rint(turns % 1 * n_bins).astype(int) % n_bins, cells.shape[:2])
    moved = np.nonzero(shifts)
    indices = (np.arange(n_bins) - shifts[moved][:, None]) % n_bins
    cells[moved] = np.take_along_axis(cells[moved], indices, axis=1)


def _estimate_profile_variance(rows: Floats) -> np.float64:
    """Return the variance of a bin of the rows' sum.

    It is taken from the median step between neighbouring bins, which a pulse barely changes.
    """
    steps = np.abs(np.diff(rows))
    steps.sort()
    return np.square(steps[:, steps.shape[1] // 2] / _MEDIAN_STEP_SIGMAS).sum()


@kernel
def _add_rotated(
    spectra: np.ndarray,
    lags_turns: Floats,
    n_bins: int,
    by_subint: np.ndarray,
    by_band: np.ndarray,
) -> None:
    """Move each cell earlier by a Fourier rotation, and add it to both sets of sums."""
    n_subints, n_bands, n_harmonics = spectra.shape
    for row in range(n_subints):
        for band in range(n_bands):
            angle = 2 * np.pi * lags_turns[row, band]
            turn = complex(math.cos(angle), math.sin(angle))
            factor = complex(1.0, 0.0)
            for harmonic in range(1, n_harmonics):
                factor *= turn
                if 2 * harmonic == n_bins:  # PSRCHIVE leaves the Nyquist term unrotated.
                    factor = complex(1.0, 0.0)
                value = spectra[row, band, harmonic] * factor
                by_subint[row, harmonic] += value
                by_band[band, harmonic] += value
