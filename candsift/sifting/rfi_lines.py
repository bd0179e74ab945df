"""Flag candidates at frequencies that are known to be RFI: the mains, and listed birdies."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from candsift import tolerances
from candsift.candidate import Floats
from candsift.catalog.birdies import Birdie
from candsift.sifting.detections import Detections, Suspicion

_MAINS_HZ = (50, 60)
# A search finds the mains again at the simple ratios a/b that are within these limits.
_LARGEST_B, _LARGEST_A_PLUS_B = 4, 9
_MAINS_LINES_HZ = np.unique(
    [
        mains_hz * a / b
        for mains_hz in _MAINS_HZ
        for b in range(1, _LARGEST_B + 1)
        for a in range(1, _LARGEST_A_PLUS_B - b + 1)
    ]
)


class Frequencies(NamedTuple):
    """Each candidate's spin frequency in one frame of reference."""

    hz: Floats
    error: Floats
    """As a fraction of the frequency."""


def is_birdie(detections: Detections, birdies: Sequence[Birdie]) -> np.ndarray:
    """Return which candidates lie on one of the birdies, each compared in its own frame."""
    is_flagged = np.zeros(len(detections.frequency_hz), bool)
    topocentric = [birdie for birdie in birdies if not birdie.is_barycentric]
    barycentric = [birdie for birdie in birdies if birdie.is_barycentric]
    for lines, compute_frequencies in (
        (topocentric, compute_topocentric_frequencies),
        (barycentric, _compute_barycentric_frequencies),
    ):
        if lines:
            centres_hz = np.array([line.frequency_hz for line in lines])
            half_widths_hz = np.array([line.width_hz for line in lines]) / 2
            is_flagged |= _is_on_a_line(compute_frequencies(detections), centres_hz, half_widths_hz)
    return is_flagged


def find_mains_rfi(detections: Detections) -> Suspicion:
    """Return which candidates are the mains.

    They lie exactly on 50 or 60 Hz, or near a simple ratio of those and are not clearly dispersed.
    """
    frequencies = compute_topocentric_frequencies(detections)
    wander_hz = _MAINS_LINES_HZ * tolerances.MAINS_WANDER
    is_near = _is_on_a_line(frequencies, _MAINS_LINES_HZ, wander_hz)
    offset = np.min([np.abs(frequencies.hz / mains_hz - 1) for mains_hz in _MAINS_HZ], axis=0)
    may_be_rfi = detections.is_rfi_like | (detections.zero_dm_ratio > tolerances.DISPERSED_RATIO)
    is_suspect = (offset < tolerances.MAINS_EXACT) | (is_near & may_be_rfi)
    has_low_dm = detections.dm < tolerances.LEAST_PULSAR_DM
    is_firm = (is_suspect & ~detections.is_pulsar_like) | (is_near & has_low_dm)
    return Suspicion(is_firm=is_firm, is_possible=is_suspect & ~is_firm)


def compute_topocentric_frequencies(detections: Detections) -> Frequencies:
    """Return each candidate's frequency at the telescope."""
    can_convert = np.abs(detections.doppler_factor - 1) < tolerances.MOST_DOPPLER
    return Frequencies(
        hz=detections.frequency_hz * np.where(can_convert, detections.doppler_factor, 1),
        error=_compute_error(
            detections, is_in_other_frame=detections.is_barycentric & ~can_convert
        ),
    )


def _compute_barycentric_frequencies(detections: Detections) -> Frequencies:
    error = _compute_error(detections, is_in_other_frame=~detections.is_barycentric)
    return Frequencies(detections.frequency_hz, error)


def _compute_error(detections: Detections, is_in_other_frame: np.ndarray) -> Floats:
    frame_error = np.where(is_in_other_frame, tolerances.EARTH_V_OVER_C, 0)
    return np.minimum(detections.frequency_error, tolerances.LINE_MOST_ERROR) + frame_error


def _is_on_a_line(
    frequencies: Frequencies, centres_hz: Floats, half_widths_hz: Floats
) -> np.ndarray:
    """Return which frequencies overlap one of the lines, to within their errors."""
    starts_hz, ends_hz = centres_hz - half_widths_hz, centres_hz + half_widths_hz
    order = np.argsort(starts_hz)
    # Of the lines that start below a frequency, the one that ends highest decides.
    n_started = np.searchsorted(starts_hz[order], frequencies.hz * (1 + frequencies.error))
    highest_end_hz = np.append(-np.inf, np.maximum.accumulate(ends_hz[order]))
    return highest_end_hz[n_started] >= frequencies.hz * (1 - frequencies.error)
