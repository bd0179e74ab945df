"""The features that may only raise a score as they grow, and those that may only lower it.

Holding the trees to this keeps the brightest and the cleanest pulsars from scoring low.
"""

from collections.abc import Iterable

_INCREASING = (
    "refined_log_snr",
    "refined_log_steady_snr",
    "refined_log_persistent_snr",
    "refined_log_broadband_snr",
    "refined_log_weakest_snr",
    "refined_log_dispersed_snr",
    "refined_whiteness",
    "refined_time_coverage",
    "refined_band_coverage",
    "refined_time_steadiness",
    "refined_band_steadiness",
    "refined_dm_sharpness",
    "log_cleaned_snr",
    "log_dm_significance",
)
_DECREASING = ("refined_log_noise_excess", "log_least_acceleration")
_CONSTRAINTS = dict.fromkeys(_INCREASING, 1) | dict.fromkeys(_DECREASING, -1)


def list_monotonic_constraints(features: Iterable[str]) -> list[int]:
    """Return scikit-learn's `monotonic_cst` for these features, with pulsars as the second class.

    1 is for a feature that may only raise the score, −1 only lower it, and 0 do either.
    """
    return [_CONSTRAINTS.get(name, 0) for name in features]
