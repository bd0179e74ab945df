"""Features that can only ever count one way. Holding trees to that keeps the brightest and the
cleanest pulsars from scoring low."""

from collections.abc import Iterable

_RISING = (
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
_FALLING = ("refined_log_noise_excess", "log_least_acceleration")


def list_monotonic_constraints(features: Iterable[str]) -> list[int]:
    """In scikit-learn's form, with pulsars as the second class."""
    return [(name in _RISING) - (name in _FALLING) for name in features]
