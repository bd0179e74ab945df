"""What matching and grouping need to know of each candidate, with how well it is known."""

from typing import NamedTuple

import numpy as np

from candsift import tolerances
from candsift.candidate import Floats
from candsift.compiling import inner_step
from candsift.dispersion import compute_sweep_s
from candsift.readers.reader import MIDDLE
from candsift.readers.sky import to_unit_vectors
from candsift.sifting.measurements import Measurements

_USUAL_SHARE_OF_CENTRE = 0.25


class Detections(NamedTuple):
    frequency_hz: Floats
    """At the middle of the observation, where it is best measured. NaN if unknown."""
    frequency_error: Floats
    """The most that it is likely to be off, as a share of itself."""
    is_barycentric: np.ndarray
    dm: Floats
    """NaN for photon events, and where the file gives none."""
    dm_error: Floats
    """Infinite where the file gives no DM."""
    direction: Floats
    """[candidate, 3] unit vectors; NaN if unknown."""
    reach_cosine: Floats
    """Of the angle out to which a side lobe can pick up a bright pulsar."""
    mjd: Floats
    duration_s: Floats
    observation: np.ndarray
    """The same number for beams that were recorded together."""
    snr: Floats
    peaks: Floats
    is_narrow_band: np.ndarray
    is_pulsar: np.ndarray
    """The model's verdict."""
    is_pulsar_like: np.ndarray
    """By that verdict, or as clearly dispersed across the band."""
    is_local: np.ndarray
    """Not pulsar-like, and undispersed or narrow-band."""
    width_turns: Floats


class Suspicion(NamedTuple):
    """Of each candidate. Only a firm one becomes a flag."""

    is_firm: np.ndarray
    is_possible: np.ndarray


def make_detections(
    measured: Measurements, is_pulsar: np.ndarray, radius_deg: float | None
) -> Detections:
    elapsed_s = (MIDDLE - measured.period_epoch) * measured.duration_s
    period = measured.period + measured.period_derivative * elapsed_s
    period[~((period > 1e-9) & (period < 1e9))] = np.nan
    snr = np.nan_to_num(measured.snr)
    weakness = tolerances.WEAK_SNR / np.maximum(snr, tolerances.WEAK_SNR)
    blur_turns = measured.width_turns * (tolerances.BLUR_WIDTHS + weakness)
    share_on = np.fmin(measured.time_coverage + tolerances.FLICKER_COVERAGE, 1)
    span_s = measured.duration_s * np.maximum(share_on, tolerances.LEAST_COVERAGE) ** 2
    radius = _side_lobe_deg(measured.centre_freq_mhz) if radius_deg is None else radius_deg
    is_pulsar_like = is_pulsar | (
        (measured.zero_dm_ratio < tolerances.DISPERSED_RATIO)
        & (measured.band_coverage > tolerances.FULL_COVERAGE)
        & (np.expm1(measured.log_snr) > tolerances.SEEN_SNR)
    )
    # The second look turns a line down, and what is left of it can pass for broadband.
    coverage = np.fmin(measured.band_coverage, measured.second.band_coverage)
    is_narrow_band = ~is_pulsar_like & (coverage < tolerances.NARROW_BAND_COVERAGE)
    is_undispersed = (measured.zero_dm_ratio > tolerances.UNDISPERSED_RATIO) | (
        measured.dm < tolerances.LEAST_PULSAR_DM
    )
    return Detections(
        frequency_hz=1 / period,
        frequency_error=(tolerances.LEAST_BLUR_TURNS + blur_turns) * period / span_s,
        is_barycentric=measured.barycentric > 0,
        dm=np.where(measured.has_dm, measured.dm, np.nan),
        dm_error=np.where(np.isnan(measured.dm), np.inf, blur_turns * period / _sweep_s(measured)),
        direction=to_unit_vectors(measured.ra, measured.dec),
        reach_cosine=np.cos(np.radians(radius)) * np.ones(len(period)),
        mjd=measured.mjd,
        duration_s=measured.duration_s,
        observation=number_observations(measured.mjd),
        snr=snr,
        peaks=np.maximum(measured.peak_count, 1),
        is_narrow_band=is_narrow_band,
        is_pulsar=is_pulsar.copy(),
        is_pulsar_like=is_pulsar_like,
        is_local=is_narrow_band | (~is_pulsar_like & is_undispersed & measured.has_dm),
        width_turns=measured.width_turns,
    )


@inner_step
def compute_cosine(these: Floats, one: int, those: Floats, other: int) -> float:
    """Of the angle between two rows of directions; NaN if either is unknown."""
    return (
        these[one, 0] * those[other, 0]
        + these[one, 1] * those[other, 1]
        + these[one, 2] * those[other, 2]
    )


@inner_step
def have_consistent_dms(detections: Detections, one: int, other: int) -> bool:
    """Whether two folds could be of one signal, by their DMs."""
    allowed = detections.dm_error[one] + detections.dm_error[other]
    if detections.is_pulsar_like[one] or detections.is_pulsar_like[other]:
        allowed = min(
            allowed, tolerances.MOST_DM_SHARE * max(detections.dm[one], detections.dm[other])
        )
    allowed += tolerances.GROUP_DM_SHARE * abs(detections.dm[one]) + tolerances.GROUP_LEAST_DM_ERROR
    return not abs(detections.dm[one] - detections.dm[other]) > allowed


def _sweep_s(measured: Measurements) -> Floats:
    """The delay across the band, for a DM of 1."""
    share = np.clip(measured.bandwidth_mhz / measured.centre_freq_mhz, 1e-3, 1.9)
    share[np.isnan(share)] = _USUAL_SHARE_OF_CENTRE
    return compute_sweep_s(1.0, measured.centre_freq_mhz, share * measured.centre_freq_mhz)


def _side_lobe_deg(freq_mhz: Floats) -> Floats:
    scale = (tolerances.SIDE_LOBE_MHZ / freq_mhz) ** tolerances.SIDE_LOBE_INDEX
    return np.clip(tolerances.SIDE_LOBE_DEG * scale, *tolerances.SIDE_LOBE_LIMITS_DEG)


def number_observations(mjd: Floats) -> np.ndarray:
    """A number from 1 for each start, shared by beams that were recorded together."""
    starts, places = np.unique(np.nan_to_num(mjd), return_inverse=True)
    gaps_s = np.diff(starts, prepend=-np.inf) * 86400
    return np.cumsum(gaps_s > tolerances.SAME_OBSERVATION_S)[places]
