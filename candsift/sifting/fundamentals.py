"""Suggest a source's true period, where a search has found only its harmonics.

Folds at 2f and 3f each show one pulse. If 2f were the fundamental, the fold at 3/2 of it would show
two. So folds that all have one peak are whole multiples of their greatest common frequency.
"""

import numpy as np

from candsift.candidate import Floats
from candsift.sifting.detections import Detections

# `peak_count` is a whole number, or near one.
_TWO_PEAKS = 1.5


def suggest_periods(
    detections: Detections, source: np.ndarray, ratio: np.ndarray, is_known: np.ndarray
) -> Floats:
    """Return, for each candidate, a period in seconds that its source was never folded at, or NaN.

    `source` is the row that represents its source, and `ratio` its frequency over that row's.
    """
    suggested = np.full(len(source), np.nan)
    is_harmonic = detections.is_pulsar_like & (detections.peak_count < _TWO_PEAKS) & ~is_known
    rows = np.flatnonzero(is_harmonic)
    if len(rows) == 0:
        return suggested
    rows = rows[np.argsort(source[rows], kind="stable")]
    sources, starts, index_of_row = np.unique(source[rows], return_index=True, return_inverse=True)
    a, b = ratio[rows].astype(np.int64).T
    common_a, common_b = np.gcd.reduceat(a, starts), np.lcm.reduceat(b, starts)
    is_fundamental = (a == common_a[index_of_row]) & (b == common_b[index_of_row])
    was_folded = np.logical_or.reduceat(is_fundamental, starts)
    period_s = common_b / common_a / detections.frequency_hz[sources]
    suggested[sources[~was_folded]] = period_s[~was_folded]
    return suggested[source]
