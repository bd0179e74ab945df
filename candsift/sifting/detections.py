"""What matching and grouping need to know of each candidate, with how well it is known."""

from typing import NamedTuple

import numpy as np

from candsift.candidate import Floats
from candsift.dispersion import DISPERSION_S_MHZ2
from candsift.readers.reader import MIDDLE
from candsift.readers.sky import directions
from candsift.sifting import tolerances
from candsift.sifting.measurements import Measurements

_USUAL_SHARE_OF_CENTRE = 0.25


class Detections(NamedTuple):
    frequency_hz: Floats
    """At the middle of the observation, where it is best measured. NaN if unknown."""
    frequency_error: Floats
    """The most that it is likely to be off, as a share of itself."""
    is_barycentric: np.ndarray
    dm: Floats
    """NaN for photon events."""
    dm_error: Floats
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


def detections(given: Measurements, is_pulsar: np.ndarray, radius_deg: float | None) -> Detections:
    elapsed_s = (MIDDLE - given.period_epoch) * given.duration_s
    period = given.period + given.period_derivative * elapsed_s
    period[~((period > 1e-9) & (period < 1e9))] = np.nan
    snr = np.nan_to_num(given.snr)
    weakness = tolerances.WEAK_SNR / np.maximum(snr, tolerances.WEAK_SNR)
    blur_turns = given.width_turns * (tolerances.BLUR_WIDTHS + weakness)
    share_on = np.fmin(given.time_coverage + tolerances.FLICKER_COVERAGE, 1)
    span_s = given.duration_s * np.maximum(share_on, tolerances.LEAST_COVERAGE) ** 2
    radius = _side_lobe_deg(given.centre_freq_mhz) if radius_deg is None else radius_deg
    return Detections(
        frequency_hz=1 / period,
        frequency_error=(tolerances.LEAST_BLUR_TURNS + blur_turns) * period / span_s,
        is_barycentric=given.barycentric > 0,
        dm=np.where(given.has_dm, given.dm, np.nan),
        dm_error=blur_turns * period / _sweep_s(given),
        direction=directions(given.ra, given.dec),
        reach_cosine=np.cos(np.radians(radius)) * np.ones(len(period)),
        mjd=given.mjd,
        duration_s=given.duration_s,
        observation=observations(given.mjd),
        snr=snr,
        peaks=np.maximum(given.peak_count, 1),
        is_narrow_band=given.band_coverage < tolerances.NARROW_BAND_COVERAGE,
        is_pulsar=is_pulsar.copy(),
    )


def _sweep_s(given: Measurements) -> Floats:
    """The delay across the band, for a DM of 1."""
    share = np.clip(given.bandwidth_mhz / given.centre_freq_mhz, 1e-3, 1.9)
    share[np.isnan(share)] = _USUAL_SHARE_OF_CENTRE
    edges = (1 - share / 2) ** -2 - (1 + share / 2) ** -2
    return DISPERSION_S_MHZ2 / given.centre_freq_mhz**2 * edges


def _side_lobe_deg(freq_mhz: Floats) -> Floats:
    scale = (tolerances.SIDE_LOBE_MHZ / freq_mhz) ** tolerances.SIDE_LOBE_INDEX
    return np.clip(tolerances.SIDE_LOBE_DEG * scale, *tolerances.SIDE_LOBE_LIMITS_DEG)


def observations(mjd: Floats) -> np.ndarray:
    """A number from 1 for each start, shared by beams that were recorded together."""
    starts, places = np.unique(np.nan_to_num(mjd), return_inverse=True)
    gaps_s = np.diff(starts, prepend=-np.inf) * 86400
    return np.cumsum(gaps_s > tolerances.SAME_OBSERVATION_S)[places]
