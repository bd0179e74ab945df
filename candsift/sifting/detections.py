"""Work out what matching, grouping and flagging need of each candidate, with the uncertainties."""

from typing import NamedTuple

import numpy as np

from candsift import tolerances
from candsift.candidate import LIGHT_M_PER_S, SECONDS_PER_DAY, Floats
from candsift.compiling import inner_step
from candsift.dispersion import compute_sweep_s
from candsift.readers.reader import MIDDLE
from candsift.readers.sky import to_unit_vectors
from candsift.sifting.measurements import Measurements

# A period outside this range can only come from a damaged table.
_SHORTEST_PERIOD_S, _LONGEST_PERIOD_S = 1e-9, 1e9
# The bandwidth over the centre frequency. The limits keep the delay across the band finite and
# above zero, and the usual value is that of 350 MHz at 1.4 GHz.
_LEAST_FRACTIONAL_BANDWIDTH, _MOST_FRACTIONAL_BANDWIDTH = 1e-3, 1.9
_USUAL_FRACTIONAL_BANDWIDTH = 0.25


class Detections(NamedTuple):
    """The candidates as compiled code can read them: one array for each quantity."""

    frequency_hz: Floats
    """The spin frequency at mid-observation, where it is best measured. NaN if unknown."""
    frequency_error: Floats
    """The most that it is likely to be off, as a fraction of itself."""
    is_barycentric: np.ndarray
    doppler_factor: Floats
    """The topocentric frequency over `frequency_hz`. NaN if unknown."""
    dm: Floats
    """NaN for photon events, and where the file gives none."""
    dm_error: Floats
    """The change in DM that would smear the pulse. Infinite where the file gives no DM."""
    dm_sigma: Floats
    """The standard error of the DM."""
    acceleration: Floats
    """In m/s², away from us. NaN where the second look has not measured it."""
    acceleration_sigma: Floats
    zero_dm_ratio: Floats
    """The pulse's height at DM 0 over that at its best DM."""
    direction: Floats
    """[candidate, 3] unit vectors towards its sky position. NaN if unknown."""
    side_lobe_cosine: Floats
    """The cosine of the angle out to which a side lobe can pick up a bright pulsar."""
    mjd: Floats
    duration_s: Floats
    observation: np.ndarray
    """The same number for beams that were recorded together."""
    snr: Floats
    peak_count: Floats
    width_turns: Floats
    is_narrow_band: np.ndarray
    is_pulsar: np.ndarray
    """The model's verdict."""
    is_pulsar_like: np.ndarray
    """True if it has that verdict, or is clearly dispersed and broadband."""
    is_rfi_like: np.ndarray
    """True if it is not pulsar-like, and is undispersed or narrow-band."""
    may_be_dispersed: np.ndarray
    """True if it is clearly dispersed, or has no sub-bands to show that it is not."""


class Suspicion(NamedTuple):
    """Which candidates are RFI of some kind. Only a firm suspicion becomes a flag."""

    is_firm: np.ndarray
    is_possible: np.ndarray


def make_detections(
    measured: Measurements, is_pulsar: np.ndarray, radius_deg: float | None
) -> Detections:
    """Return the detections. `radius_deg`, if given, is how far the side lobes reach."""
    header = measured.header
    elapsed_s = (MIDDLE - measured.period_epoch) * measured.duration_s
    period_s = measured.period_s + measured.period_derivative * elapsed_s
    period_s[~((period_s > _SHORTEST_PERIOD_S) & (period_s < _LONGEST_PERIOD_S))] = np.nan
    with np.errstate(all="ignore"):
        doppler_factor = header.period / header.topo_period_s

    # The frequency and the DM may each be off by as much as smears the pulse by `smear_turns`.
    snr = np.nan_to_num(measured.snr)
    weakness = tolerances.WEAK_SNR / np.maximum(snr, tolerances.WEAK_SNR)
    smear_turns = measured.width_turns * (tolerances.BLUR_WIDTHS + weakness)
    fraction_on = np.fmin(measured.time_coverage + tolerances.FLICKER_COVERAGE, 1)
    span_s = measured.duration_s * np.maximum(fraction_on, tolerances.LEAST_COVERAGE) ** 2
    dm_error = smear_turns * period_s / _compute_sweep_per_dm_s(measured)

    is_dispersed = measured.zero_dm_ratio < tolerances.DISPERSED_RATIO
    is_pulsar_like = is_pulsar | (
        is_dispersed
        & (measured.band_coverage > tolerances.FULL_COVERAGE)
        & (np.expm1(measured.log_snr) > tolerances.SEEN_SNR)
    )
    # The second look weights narrow-band RFI down, and what is left of it can seem broadband.
    band_coverage = np.fmin(measured.band_coverage, measured.stored_band_coverage)
    is_narrow_band = ~is_pulsar_like & (band_coverage < tolerances.NARROW_BAND_COVERAGE)
    is_undispersed = measured.has_dm & (
        (measured.zero_dm_ratio > tolerances.UNDISPERSED_RATIO)
        | (measured.dm < tolerances.LEAST_PULSAR_DM)
    )
    dm = np.where(measured.has_dm, measured.dm, np.nan)
    # A likely pulsar whose file gives no DM may have any DM.
    may_have_high_dm = (dm >= tolerances.LEAST_PULSAR_DM) | (np.isnan(measured.dm) & is_pulsar)
    to_acceleration = np.where(measured.is_refined, LIGHT_M_PER_S / period_s, np.nan)
    return Detections(
        frequency_hz=1 / period_s,
        frequency_error=(tolerances.LEAST_BLUR_TURNS + smear_turns) * period_s / span_s,
        is_barycentric=measured.is_barycentric,
        doppler_factor=doppler_factor,
        dm=dm,
        dm_error=np.where(np.isnan(measured.dm), np.inf, dm_error),
        dm_sigma=_estimate_dm_sigma(measured, dm_error, is_pulsar_like),
        acceleration=header.refined_period_derivative * to_acceleration,
        acceleration_sigma=header.refined_period_derivative_error * to_acceleration,
        zero_dm_ratio=measured.zero_dm_ratio,
        direction=to_unit_vectors(header.ra, header.dec),
        side_lobe_cosine=_compute_side_lobe_cosine(measured.centre_freq_mhz, radius_deg),
        mjd=header.mjd,
        duration_s=measured.duration_s,
        observation=number_observations(header.mjd),
        snr=snr,
        peak_count=np.maximum(measured.peak_count, 1),
        width_turns=measured.width_turns,
        is_narrow_band=is_narrow_band,
        is_pulsar=is_pulsar.copy(),
        is_pulsar_like=is_pulsar_like,
        is_rfi_like=is_narrow_band | (~is_pulsar_like & is_undispersed),
        may_be_dispersed=is_dispersed | (np.isnan(measured.zero_dm_ratio) & may_have_high_dm),
    )


def number_observations(mjd: Floats) -> np.ndarray:
    """Return a number from 1 for each start time. Beams that were recorded together have one."""
    starts, start_of_row = np.unique(np.nan_to_num(mjd), return_inverse=True)
    gaps_s = np.diff(starts, prepend=-np.inf) * SECONDS_PER_DAY
    return np.cumsum(gaps_s > tolerances.SAME_OBSERVATION_S)[start_of_row]


def has_frequency_and_position(detections: Detections) -> np.ndarray:
    """Return which candidates can be compared with those of other observations."""
    return ~np.isnan(detections.frequency_hz) & ~np.isnan(detections.direction[:, 0])


@inner_step
def compute_cosine(these: Floats, one: int, those: Floats, other: int) -> float:
    """Return the cosine of the angle between two unit vectors, or NaN if either is unknown."""
    return (
        these[one, 0] * those[other, 0]
        + these[one, 1] * those[other, 1]
        + these[one, 2] * those[other, 2]
    )


def _estimate_dm_sigma(measured: Measurements, smear_dm: Floats, is_clear: np.ndarray) -> Floats:
    """Return the second look's error of a clear pulse's DM, and a rough one for any other."""
    fitted = measured.header.refined_dm_error
    floor = np.hypot(tolerances.FOLD_DM_FRACTION * measured.dm, tolerances.FOLD_LEAST_DM_SIGMA)
    rough = np.hypot(smear_dm / 2, tolerances.ROUGH_FOLD_DM_FRACTION * measured.dm)
    is_resolved = measured.peak_count <= tolerances.MOST_RESOLVED_PEAKS
    return np.hypot(np.where(is_clear & is_resolved & (fitted > 0), fitted, rough), floor)


def _compute_sweep_per_dm_s(measured: Measurements) -> Floats:
    """Return the delay across the band for a DM of 1."""
    centre_mhz = measured.centre_freq_mhz
    fraction = np.clip(
        measured.header.bandwidth_mhz / centre_mhz,
        _LEAST_FRACTIONAL_BANDWIDTH,
        _MOST_FRACTIONAL_BANDWIDTH,
    )
    fraction[np.isnan(fraction)] = _USUAL_FRACTIONAL_BANDWIDTH
    return compute_sweep_s(1.0, centre_mhz, fraction * centre_mhz)


def _compute_side_lobe_cosine(centre_freq_mhz: Floats, radius_deg: float | None) -> Floats:
    if radius_deg is not None:
        return np.full(len(centre_freq_mhz), np.cos(np.radians(radius_deg)))
    scale = (tolerances.SIDE_LOBE_MHZ / centre_freq_mhz) ** tolerances.SIDE_LOBE_INDEX
    radii_deg = np.clip(tolerances.SIDE_LOBE_DEG * scale, *tolerances.SIDE_LOBE_LIMITS_DEG)
    return np.cos(np.radians(radii_deg))
