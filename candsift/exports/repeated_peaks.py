"""Tell from its profile whether a fold is at a sub-harmonic, or shows the pulse only once.

A fold at 1/n of the spin frequency has n equal peaks, which are 1/n of a turn apart.
"""

import math

import numpy as np

from candsift.candidate import Floats
from candsift.features.refined_fold import Refined
from candsift.sifting.harmonics import LARGEST_TERM

# As in the feature `peak_count`, a peak has at least this fraction of the highest one's height.
_LEAST_PEAK_HEIGHT = 0.5
# Single pulses vary, so copies of one peak may differ by this fraction even with no noise.
_PEAK_VARIATION = 0.15
_DIFFERENT_SIGMAS = 4.0
_LEAST_BINS_PER_PEAK = 3


def count_equal_peaks(refined: Refined) -> int:
    """Return how many times the profile repeats in one turn, which is 1 if it does not."""
    most_peaks = min(LARGEST_TERM, len(refined.fold.profile) // _LEAST_BINS_PER_PEAK)
    most_difference = max(_PEAK_VARIATION, _compute_significant_difference(refined))
    least_height = max(_LEAST_PEAK_HEIGHT, 1 - most_difference)
    for count in range(most_peaks, 1, -1):
        if _measure_other_heights(refined, count).min() > least_height:
            return count
    return 1


def lacks_repeats(refined: Refined, count: int) -> bool:
    """Return whether the peak clearly has no copy at any multiple of 1/`count` of a turn."""
    most_height = min(_LEAST_PEAK_HEIGHT, 1 - _compute_significant_difference(refined))
    return bool((_measure_other_heights(refined, count) < most_height).all())


def _compute_significant_difference(refined: Refined) -> float:
    """Return the most that noise makes two equal peaks differ, as a fraction of their height."""
    numbers = refined.numbers
    snr_of_peak = numbers["refined_snr"] / math.sqrt(np.fmax(numbers["refined_peak_count"], 1))
    return _DIFFERENT_SIGMAS * math.sqrt(2) / float(np.fmax(snr_of_peak, 1))


def _measure_other_heights(refined: Refined, count: int) -> Floats:
    """Return the heights at each 1/`count` of a turn from the highest peak, as fractions of it."""
    profile = refined.fold.profile - np.mean(refined.fold.profile)
    bins = len(profile)
    width_turns = np.fmin(refined.numbers["refined_duty_cycle"], 0.5)
    # A peak that falls between two bins would seem lower without some smoothing.
    width_bins = max(round(width_turns * bins), 2)
    smoothed = np.sum([np.roll(profile, shift) for shift in range(width_bins)], axis=0)
    if not smoothed.max() > 0:
        return np.full(count - 1, np.nan)
    other_bins = smoothed.argmax() + bins * np.arange(1, count) / count
    return np.interp(other_bins, np.arange(bins), smoothed, period=bins) / smoothed.max()
