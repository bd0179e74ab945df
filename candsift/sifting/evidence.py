"""List what can be said for and against a candidate, with the numbers and when each is true.

The words hold no commas, so that a ranked list in CSV needs no quotes around a reason.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from candsift import tolerances
from candsift.candidate import Floats
from candsift.sifting.measurements import Measurements

# A DM is shown with two decimals, and an error of 0.00 would claim too much.
_SMALLEST_DM_ERROR = 0.01
# Features add these to a length in pulse widths before they take its logarithm.
_ADDED_TO_SHIFT, _ADDED_TO_SWEEP = 0.1, 0.01

STRENGTH_FEATURES = ("log_snr", "steady_snr", "weakest", "cleaned_snr", "M1")
_DISPERSION_FEATURES = ("dm", "dispersed", "sweep", "M3", "M4")

_LIKE_RFI = "It looks like RFI"
_MAYBE_RFI = "It could be RFI"


class Number(NamedTuple):
    """A number in a statement: each candidate's value, and how to show it."""

    values: Floats
    decimals: int


class Statement(NamedTuple):
    """Something that is true of some of the candidates."""

    words: str
    """The text, with {} for each number."""
    numbers: list[Number]
    is_true: np.ndarray
    features: tuple[str, ...] = ()
    """For evidence for a pulsar: parts of the names of the features that it summarises."""
    conclusion: str = ""
    """For evidence against a pulsar: what the candidate may be instead."""


class Quantity(NamedTuple):
    """What a feature measures, in words and units that a reader knows."""

    words: str
    """The text that follows "Its", with {} for the value."""
    from_feature: Callable[[Floats], Floats] = np.asarray
    unit: str = ""


def _to_percent(fraction: Floats) -> Floats:
    return 100 * fraction


def _to_milliseconds(log_seconds: Floats) -> Floats:
    return 1000 * np.exp(log_seconds)


def _to_shift(log_moved_widths: Floats) -> Floats:
    return np.maximum(np.exp(log_moved_widths) - _ADDED_TO_SHIFT, 0).round(2)


def _to_sweep(log_sweep_widths: Floats) -> Floats:
    return np.maximum(np.exp(log_sweep_widths) - _ADDED_TO_SWEEP, 0).round(2)


# A reason gives any other feature under its column's name.
QUANTITIES = {
    "log_period": Quantity("period of {}", _to_milliseconds, " ms"),
    "log_dm": Quantity("DM of {}", np.expm1),
    "log_snr": Quantity("S/N of {}", np.expm1),
    "log_steady_snr": Quantity("S/N of {} against red noise", np.expm1),
    "log_persistent_snr": Quantity("S/N of {} with equally weighted sub-integrations", np.expm1),
    "log_broadband_snr": Quantity("S/N of {} with equally weighted sub-bands", np.expm1),
    "log_weakest_snr": Quantity("S/N of {} by the strictest measure", np.expm1),
    "log_cleaned_snr": Quantity("S/N of {} after RFI cleaning", np.expm1),
    "log_dispersed_snr": Quantity("S/N of {} for the dispersion alone", np.expm1),
    "log_snr_gain": Quantity("S/N gain of {} on the second look", np.exp, " times"),
    "whiteness": Quantity("ratio of {} between steady and plain S/N", _to_percent, "%"),
    "time_coverage": Quantity("coverage of {} of the time", _to_percent, "%"),
    "band_coverage": Quantity("coverage of {} of the band", _to_percent, "%"),
    "time_steadiness": Quantity("phase alignment of {} in time", _to_percent, "%"),
    "band_steadiness": Quantity("phase alignment of {} across the band", _to_percent, "%"),
    "zero_dm_ratio": Quantity("relative height of {} at DM 0", _to_percent, "%"),
    "dm_sharpness": Quantity("loss of {} in height away from its best DM", _to_percent, "%"),
    "duty_cycle": Quantity("duty cycle of {}", _to_percent, "%"),
    "peak_count": Quantity("peak count of {}"),
    "log_sweep_widths": Quantity("dispersion delay of {}", _to_sweep, " pulse widths"),
    "log_width_over_smearing": Quantity("pulse width of {} the smearing", np.exp, " times"),
    "log_noise_excess": Quantity("noise of {} the expected level", np.exp, " times"),
    "log_dm_significance": Quantity("DM of {} its error", np.expm1, " times"),
    "log_acceleration": Quantity("acceleration of {}", np.expm1, " m/s²"),
    "log_least_acceleration": Quantity("acceleration of at least {}", np.expm1, " m/s²"),
    "log_timing_scatter": Quantity("timing scatter of {} a steady pulse's", np.expm1, " times"),
    "log_moved_widths": Quantity("shift of {} on the second look", _to_shift, " pulse widths"),
    "log_moved_dm_widths": Quantity("shift of {} in DM", _to_shift, " pulse widths"),
    "M1": Quantity("profile S/N of {}", np.exp),
    "M2": Quantity("intrinsic duty cycle of {}", _to_percent, "%"),
    "M3": Quantity("period over DM of {}", _to_milliseconds, " ms"),
    "cleaned_share": Quantity("need for RFI cleaning in {} of the data", _to_percent, "%"),
}


def list_evidence_for(measured: Measurements) -> list[Statement]:
    """Return the signs of a pulsar. Each one's words complete the sentence "It is ..."."""
    snr = np.expm1(measured.log_snr)
    is_seen = snr >= tolerances.SEEN_SNR
    return [
        *_list_signs_of_strength(snr, measured.log_snr_gain),
        *_list_signs_of_dispersion(measured, is_seen),
        Statement(
            "broadband ({}% of the band)",
            [_show_as_percent(measured.band_coverage)],
            is_seen & (measured.band_coverage > tolerances.FULL_COVERAGE),
            features=("band",),
        ),
        Statement(
            "persistent ({}% of the time)",
            [_show_as_percent(measured.time_coverage)],
            is_seen & (measured.time_coverage > tolerances.FULL_COVERAGE),
            features=("time_", "timing", "persistent", "M5"),
        ),
        Statement(
            "sharply pulsed (duty cycle {}%)",
            [_show_as_percent(measured.width_turns, decimals=1)],
            is_seen & (measured.width_turns < tolerances.NARROW_DUTY_CYCLE),
            features=("duty", "M2", "L1", "L2", "L3", "L4"),
        ),
    ]


def _list_signs_of_strength(snr: Floats, log_snr_gain: Floats) -> list[Statement]:
    """Return the ways to give the S/N. At most one is true of a candidate."""
    stored_snr = (1 + snr) / np.exp(log_snr_gain) - 1
    was_raised = snr > tolerances.CLEAR_GAIN * stored_snr
    is_bright = snr >= tolerances.BRIGHT_SNR
    is_moderate = (snr >= tolerances.NOISE_SNR) & ~is_bright
    now, before = Number(snr, decimals=1), Number(stored_snr, decimals=1)
    statements = []
    for adjective, is_true in (("strong", is_bright), ("above the noise", is_moderate)):
        statements += [
            Statement(adjective + " (S/N {})", [now], is_true & ~was_raised, STRENGTH_FEATURES),
            Statement(
                adjective + " (S/N {} after the second look and {} before)",
                [now, before],
                is_true & was_raised,
                STRENGTH_FEATURES,
            ),
        ]
    return statements


def _list_signs_of_dispersion(measured: Measurements, is_seen: np.ndarray) -> list[Statement]:
    """Return the ways to give the DM. At most one is true of a candidate."""
    is_dispersed = is_seen & (measured.zero_dm_ratio < tolerances.DISPERSED_RATIO)
    dm_error = np.maximum(measured.header.refined_dm_error, _SMALLEST_DM_ERROR)
    has_error = measured.is_refined & (measured.header.refined_dm_error > 0)
    sweep_widths = _to_sweep(measured.log_sweep_widths)
    has_sweep = ~np.isnan(sweep_widths)
    return [
        Statement(
            "dispersed (DM {} ± {})",
            [Number(measured.dm, decimals=2), Number(dm_error, decimals=2)],
            is_dispersed & has_sweep & has_error,
            _DISPERSION_FEATURES,
        ),
        Statement(
            "dispersed (DM {} delays it by {} pulse widths)",
            [Number(measured.dm, decimals=1), Number(sweep_widths, decimals=1)],
            is_dispersed & has_sweep & ~has_error,
            _DISPERSION_FEATURES,
        ),
        Statement(
            "dispersed (strongest at DM {})",
            [Number(measured.dm, decimals=1)],
            is_dispersed & ~has_sweep,
            _DISPERSION_FEATURES,
        ),
    ]


def list_evidence_against(measured: Measurements) -> list[Statement]:
    """Return the signs of RFI or noise. Each one's words are a whole clause.

    The plainest causes come first, because one such as DM 0 or a weak signal lowers many features.
    """
    header = measured.header
    snr = np.expm1(measured.log_snr)
    is_seen = np.fmax(snr, measured.snr) > tolerances.SEEN_SNR
    is_above_noise = snr >= tolerances.NOISE_SNR
    is_dispersed = measured.zero_dm_ratio < tolerances.DISPERSED_RATIO
    is_undispersed = measured.zero_dm_ratio > tolerances.UNDISPERSED_RATIO
    has_low_dm = measured.has_dm & (measured.dm < tolerances.LEAST_PULSAR_DM)
    # A sharp peak at a low DM is not a peak at DM 0.
    peaks_near_zero_dm = is_seen & has_low_dm & ~is_dispersed
    has_no_subbands = measured.has_dm & np.isnan(measured.zero_dm_ratio)

    # The second look removes most of a strong narrow-band signal, and the rest looks like noise.
    was_narrow_band = (
        ~is_above_noise
        & (header.snr >= tolerances.NOISE_SNR)
        & (measured.stored_band_coverage < tolerances.NARROW_BAND_COVERAGE)
    )
    coverage = np.where(was_narrow_band, measured.stored_band_coverage, measured.band_coverage)
    acceleration = np.expm1(measured.log_least_acceleration)
    noise_excess = np.exp(measured.refined_log_noise_excess)
    timing_scatter = np.expm1(measured.log_timing_scatter)
    dm = Number(measured.dm, decimals=1)
    height_at_zero_dm = _show_as_percent(measured.zero_dm_ratio)
    return [
        Statement("it is undispersed (DM {})", [dm], peaks_near_zero_dm, conclusion=_LIKE_RFI),
        Statement(
            "it covers only {}% of the band",
            [_show_as_percent(coverage)],
            (is_above_noise | was_narrow_band) & (coverage < tolerances.NARROW_BAND_COVERAGE),
            conclusion=_LIKE_RFI,
        ),
        Statement(
            "an unsteady baseline accounts for {}% of its S/N",
            [_show_as_percent(1 - measured.whiteness)],
            measured.whiteness < tolerances.RED_WHITENESS,
            conclusion="It could be red noise",
        ),
        Statement(
            "its S/N is only {}",
            [Number(np.maximum(snr, 0), decimals=1)],
            (snr < tolerances.NOISE_SNR) & ~was_narrow_band,
            conclusion="It could be noise",
        ),
        Statement(
            "it is {}% as strong at DM 0",
            [height_at_zero_dm],
            is_above_noise & is_undispersed & ~peaks_near_zero_dm,
            conclusion=_LIKE_RFI,
        ),
        Statement(
            "it is on for only {}% of the time",
            [_show_as_percent(measured.time_coverage)],
            is_above_noise & (measured.time_coverage < tolerances.BURST_COVERAGE),
            conclusion=_LIKE_RFI,
        ),
        Statement(
            "its period changes fast (an acceleration of over {} m/s²)",
            [Number(acceleration, decimals=0)],
            is_seen & (acceleration > tolerances.ODD_ACCELERATION),
            conclusion=_MAYBE_RFI,
        ),
        Statement(
            "the fold is {} times as noisy as its statistics predict",
            [Number(noise_excess, decimals=1)],
            noise_excess > tolerances.ODD_NOISE,
            conclusion=_MAYBE_RFI,
        ),
        Statement(
            "its phase wanders {} times as far as noise explains",
            [Number(timing_scatter, decimals=0)],
            is_above_noise & (timing_scatter > tolerances.ODD_SCATTER),
            conclusion=_MAYBE_RFI,
        ),
        Statement(
            "it is still {}% as strong at DM 0",
            [height_at_zero_dm],
            is_above_noise & ~is_dispersed & ~is_undispersed,
            conclusion=_MAYBE_RFI,
        ),
        Statement(
            "its pulse is wide (duty cycle {}%)",
            [_show_as_percent(measured.width_turns)],
            is_above_noise & (measured.width_turns > tolerances.WIDE_DUTY_CYCLE),
            conclusion=_MAYBE_RFI,
        ),
        Statement(
            "it has no sub-bands to confirm its DM of {}",
            [dm],
            is_above_noise & has_no_subbands & ~peaks_near_zero_dm,
            conclusion=_MAYBE_RFI,
        ),
        Statement(
            "the second look dropped {} of its sub-bands",
            [Number(header.dropped_subbands, decimals=0)],
            is_above_noise & (header.dropped_subbands > 1),
            conclusion=_MAYBE_RFI,
        ),
    ]


def _show_as_percent(fraction: Floats, decimals: int = 0) -> Number:
    return Number(_to_percent(fraction), decimals)
