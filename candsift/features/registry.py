"""The names and meanings of a feature table's columns."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from candsift.features.lyon import Lyon, lyon_features
from candsift.features.morello import Morello, morello_features
from candsift.features.portable import (
    log_noise_excess,
    log_period,
    measure_dispersion,
    measure_shape,
    measure_strength,
)
from candsift.features.second_look import SecondLook, measure_second_look
from candsift.features.tan import Tan, tan_features
from candsift.features.view import View

# This is raised whenever a definition changes, so that no model is given numbers that it was not
# trained on.
FEATURE_VERSION = 1
# With fewer phase bins a pulse has no shape, so no feature is measured.
FEWEST_BINS = 4


@dataclass(frozen=True)
class Feature:
    """The words in which a feature is described to the user."""

    meaning: str
    when_low: str
    """What a low value says of a candidate, in a few words."""
    when_high: str
    """What a high value says of it."""


# Each of the three tables below maps a function to the features that it returns. A function returns
# a NamedTuple with those names, or else one number, and is then named after its feature.

# These are steps that take a `View`. They are measured only on the fold as it is stored.
OF_THE_STORED_FOLD: dict[Callable[[View], Any], dict[str, Feature]] = {
    morello_features: {
        "M1": Feature("log of the profile's S/N", "weak profile", "strong profile"),
        "M2": Feature("intrinsic duty cycle", "narrow pulse", "wide pulse"),
        "M3": Feature("log of period over DM", "DM high for its period", "DM low for its period"),
        "M4": Feature("validity of the DM", "DM near 0", "DM above 0"),
        "M5": Feature("persistence in time", "faint in most sub-integrations", "seen throughout"),
        "M6": Feature(
            "RMS of sub-integrations about the profile", "steady shape", "unsteady shape"
        ),
    },
    lyon_features: {
        "L1": Feature("profile mean", "pulse well above baseline", "no clear pulse"),
        "L2": Feature("profile standard deviation", "flat baseline", "no flat baseline"),
        "L3": Feature("profile excess kurtosis", "no sharp peak", "sharp peak"),
        "L4": Feature("profile skewness", "no clear peak", "clear peak"),
        "L5": Feature("DM curve mean", "low DM curve", "high DM curve"),
        "L6": Feature("DM curve standard deviation", "flat DM curve", "varied DM curve"),
        "L7": Feature("DM curve excess kurtosis", "broad DM curve", "sharp DM curve"),
        "L8": Feature("DM curve skewness", "no DM peak", "clear DM peak"),
    },
    tan_features: {
        "T1": Feature("mean sub-band correlation", "sub-bands disagree", "sub-bands agree"),
        "T2": Feature("spread of sub-band correlations", "even across band", "uneven across band"),
        "T3": Feature(
            "kurtosis of sub-band correlations", "no outlier sub-band", "outlier sub-bands"
        ),
        "T4": Feature("skewness of sub-band correlations", "in most sub-bands", "in few sub-bands"),
        "T5": Feature(
            "mean sub-integration correlation",
            "sub-integrations disagree",
            "sub-integrations agree",
        ),
        "T6": Feature("spread of sub-integration correlations", "even in time", "uneven in time"),
        "T7": Feature(
            "kurtosis of sub-integration correlations",
            "no outlier sub-integration",
            "outlier sub-integrations",
        ),
        "T8": Feature("skewness of sub-integration correlations", "mostly on", "mostly off"),
    },
    log_period: {"log_period": Feature("log of the period", "short period", "long period")},
}
# These steps are measured on the refined fold too, with `refined_` before their names.
OF_BOTH_FOLDS: dict[Callable[[View], Any], dict[str, Feature]] = {
    measure_strength: {
        "log_snr": Feature(
            "S/N of all peaks, allowing for correlated bins", "weak signal", "strong signal"
        ),
        "log_steady_snr": Feature(
            "S/N allowing for red noise too", "weak against its noise", "strong, steady signal"
        ),
        "log_persistent_snr": Feature(
            "S/N with sub-integrations weighted equally",
            "weak over most of the time",
            "strong throughout",
        ),
        "log_broadband_snr": Feature(
            "S/N with sub-bands weighted equally",
            "weak over most of the band",
            "strong across the band",
        ),
        "log_weakest_snr": Feature(
            "least of the steady, persistent and broadband S/N",
            "weak in much of the band or time",
            "well above the noise",
        ),
        "whiteness": Feature("steady S/N over S/N", "red or unsteady baseline", "steady baseline"),
        "time_coverage": Feature(
            "fraction of the time with signal", "comes in bursts", "on throughout"
        ),
        "band_coverage": Feature(
            "fraction of the band with signal", "few sub-bands only", "broadband"
        ),
        "time_steadiness": Feature("phase steadiness in time", "phase wanders", "steady phase"),
        "band_steadiness": Feature(
            "phase steadiness in frequency", "sub-bands do not line up", "sub-bands line up"
        ),
    },
    measure_dispersion: {
        "zero_dm_ratio": Feature(
            "pulse height at DM 0 over that at the best DM", "vanishes at DM 0", "as strong at DM 0"
        ),
        "log_dispersed_snr": Feature(
            "S/N by which DM 0 is ruled out", "DM 0 not ruled out", "DM 0 ruled out"
        ),
        "log_sweep_widths": Feature(
            "delay across the band, in pulse widths", "hardly dispersed", "strongly dispersed"
        ),
        "dm_sharpness": Feature(
            "height lost at a DM that smears the pulse by three widths",
            "fits any DM",
            "sharp DM peak",
        ),
    },
    log_noise_excess: {
        "log_noise_excess": Feature(
            "noise over that of the fold's own statistics", "quiet data", "noisy data"
        )
    },
    measure_shape: {
        "duty_cycle": Feature(
            "width of the strongest peak, in turns", "narrow pulse", "wide pulse"
        ),
        "peak_count": Feature("separate peaks of at least half height", "one peak", "many peaks"),
        "log_width_over_smearing": Feature(
            "width over the instrument's resolution",
            "narrower than smearing allows",
            "resolved pulse",
        ),
        "log_dm": Feature("log of 1 + DM", "peaks near DM 0", "dispersed"),
    },
}
# These are ordinary Python functions, which describe the second look as a whole.
OF_THE_SECOND_LOOK: dict[Callable[[SecondLook], Any], dict[str, Feature]] = {
    measure_second_look: {
        "log_cleaned_snr": Feature(
            "weakest S/N once all RFI is cleaned", "gone once cleaned", "survives cleaning"
        ),
        "log_snr_gain": Feature(
            "refined S/N over stored S/N", "weaker on a second look", "stronger on a second look"
        ),
        "log_moved_widths": Feature(
            "how far the fold was moved, in pulse widths", "well folded", "found away from the fold"
        ),
        "log_moved_dm_widths": Feature(
            "how far the fold was moved in DM, in pulse widths",
            "at the stored DM",
            "found at another DM",
        ),
        "cleaned_share": Feature(
            "fraction of the cube that was cleaned", "clean data", "much interference"
        ),
        "log_dm_significance": Feature("DM over its error", "DM may be 0", "DM well above 0"),
        "log_acceleration": Feature(
            "implied acceleration", "no acceleration", "large acceleration"
        ),
        "log_least_acceleration": Feature(
            "acceleration less two errors", "no acceleration", "accelerates like interference"
        ),
        "log_timing_scatter": Feature(
            "error of the period over that of a steady pulse",
            "steady arrival times",
            "scattered arrival times",
        ),
    },
}
BOTH_FOLDS_FEATURES = tuple(name for family in OF_BOTH_FOLDS.values() for name in family)
FEATURES = {
    name: feature
    for families in (OF_THE_STORED_FOLD, OF_BOTH_FOLDS, OF_THE_SECOND_LOOK)
    for family in families.values()
    for name, feature in family.items()
}
FEATURES |= {
    f"refined_{name}": replace(FEATURES[name], meaning=f"{FEATURES[name].meaning}, once refined")
    for name in BOTH_FOLDS_FEATURES
}
MORELLO_FEATURES = Morello._fields
LYON_FEATURES = Lyon._fields
PAPER_FEATURES = (*MORELLO_FEATURES, *LYON_FEATURES, *Tan._fields)

# These are moments of the DM curve, which is a different quantity in each format.
FORMAT_BOUND_FEATURES = ("L5", "L6", "L7", "L8")

# In a table, these columns come before the features and after them.
LEADING_COLUMNS = ("period", "dm", "snr", "ra", "dec", "mjd")
TRAILING_COLUMNS = (
    "barycentric",
    "topo_period_s",
    "period_derivative",
    "duration_s",
    "centre_freq_mhz",
    "bandwidth_mhz",
    "n_bins",
    "width_turns",
    "refined_period",
    "refined_period_error",
    "refined_period_derivative",
    "refined_period_derivative_error",
    "refined_dm",
    "refined_dm_error",
    "refined_snr",
    "dropped_subbands",
    "zero_dm_subints",
    "loud_cells",
)
HEADER_COLUMNS = (*LEADING_COLUMNS, *TRAILING_COLUMNS)
"""Numbers that describe a candidate but are never a classifier's input."""

MEASURED_COLUMNS = (*LEADING_COLUMNS, *FEATURES, *TRAILING_COLUMNS)
"""The names of all that `measure` returns, in the order of a table's columns."""
