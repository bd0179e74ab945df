"""Flag candidates at frequencies that are known to be RFI: the mains, and listed birdies."""

import numpy as np

from candsift import tolerances
from candsift.candidate import Floats
from candsift.catalog.birdies import Birdie
from candsift.sifting.detections import Detections, Suspicion
from candsift.sifting.measurements import Measurements

_MAINS_HZ = np.unique(
    [line * a / b for line in (50, 60) for a in range(1, 9) for b in range(1, 5) if a + b < 10]
)


def is_birdie(measured: Measurements, detections: Detections, birdies: list[Birdie]) -> np.ndarray:
    flagged = np.zeros(len(measured.period), bool)
    for in_frame, (frequency_hz, error) in enumerate(
        (compute_topocentric_frequency(measured, detections), _barycentric(detections))
    ):
        if lines := [birdie for birdie in birdies if birdie.is_barycentric == in_frame]:
            centres, widths, _ = np.array(lines).T
            flagged |= _touches(frequency_hz, error, centres - widths / 2, centres + widths / 2)
    return flagged


def is_mains(measured: Measurements, detections: Detections) -> Suspicion:
    """Near a simple ratio of 50 or 60 Hz and not clearly dispersed, or exactly on the line."""
    frequency_hz, error = compute_topocentric_frequency(measured, detections)
    wander = _MAINS_HZ * tolerances.MAINS_WANDER
    is_near = _touches(frequency_hz, error, _MAINS_HZ - wander, _MAINS_HZ + wander)
    offset = np.minimum(np.abs(frequency_hz / 50 - 1), np.abs(frequency_hz / 60 - 1))
    could_be_local = detections.is_local | (measured.zero_dm_ratio > tolerances.DISPERSED_RATIO)
    is_suspect = (offset < tolerances.MAINS_EXACT) | (is_near & could_be_local)
    is_firm = (is_suspect & ~detections.is_pulsar_like) | (
        is_near & (detections.dm < tolerances.LEAST_PULSAR_DM)
    )
    return Suspicion(is_firm, is_suspect & ~is_firm)


def compute_topocentric_frequency(
    measured: Measurements, detections: Detections
) -> tuple[Floats, Floats]:
    """Each candidate's frequency at the telescope, and its error."""
    is_known = np.abs(measured.doppler - 1) < tolerances.MOST_DOPPLER
    frame_error = np.where(detections.is_barycentric & ~is_known, tolerances.EARTH_V_OVER_C, 0)
    error = np.minimum(detections.frequency_error, tolerances.LINE_MOST_ERROR) + frame_error
    return detections.frequency_hz * np.where(is_known, measured.doppler, 1), error


def _barycentric(detections: Detections) -> tuple[Floats, Floats]:
    frame_error = np.where(detections.is_barycentric, 0, tolerances.EARTH_V_OVER_C)
    return detections.frequency_hz, np.minimum(
        detections.frequency_error, tolerances.LINE_MOST_ERROR
    ) + frame_error


def _touches(frequency_hz: Floats, error: Floats, lows: Floats, highs: Floats) -> np.ndarray:
    order = np.argsort(lows)
    highest_so_far = np.append(-np.inf, np.maximum.accumulate(highs[order]))
    return highest_so_far[
        np.searchsorted(lows[order], frequency_hz * (1 + error))
    ] >= frequency_hz * (1 - error)
