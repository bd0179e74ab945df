"""A few words on what weighs most for or against each candidate."""

import numpy as np
import polars as pl

from candsift.features.registry import FEATURES
from candsift.learning.model import Model
from candsift.sifting import tolerances
from candsift.sifting.measurements import Measurements
from candsift.tables.labelled import feature_matrix


def reasons(
    model: Model, given: Measurements, inputs: pl.DataFrame, is_pulsar: np.ndarray
) -> pl.Series:
    """The weightiest feature's words. Many features are low for one cause, such as a weak signal
    or DM 0; where a rejected candidate plainly has that cause, it is named instead."""
    if model.effects is None:
        return pl.repeat("", len(inputs), eager=True)
    names = model.graph.features
    feature, is_high = model.effects.weightiest(feature_matrix(inputs, names), is_pulsar)
    phrases = [phrase for name in names for phrase in _phrases(name)]
    choice = 2 * feature + is_high
    if set(names) <= set(FEATURES):
        for phrase, holds in reversed(_plain_causes(given).items()):
            choice[holds & ~is_pulsar] = len(phrases)
            phrases.append(phrase)
    return pl.Series(phrases).gather(choice)


def _phrases(name: str) -> tuple[str, str]:
    feature = FEATURES.get(name)
    return (feature.when_low, feature.when_high) if feature else (f"low {name}", f"high {name}")


def _plain_causes(given: Measurements) -> dict[str, np.ndarray]:
    """In order of precedence."""
    snr = np.expm1(given.log_snr)
    is_seen = np.fmax(snr, given.snr) > tolerances.SEEN_SNR
    is_clear = snr >= tolerances.NOISE_SNR
    is_undispersed = (given.log_sweep_widths < -1) | (given.log_dm < np.log(2))
    is_local = ~(given.log_dm > np.log1p(tolerances.LEAST_PULSAR_DM))
    return {
        "peaks at DM 0": is_undispersed & is_local & is_seen,
        "in few sub-bands only": is_clear & (given.band_coverage < tolerances.NARROW_BAND_COVERAGE),
        "red or unsteady baseline": given.whiteness < tolerances.RED_WHITENESS,
        "no stronger than noise": snr < tolerances.NOISE_SNR,
        "as strong at DM 0": is_clear & (given.zero_dm_ratio > tolerances.UNDISPERSED_RATIO),
        "comes in bursts": is_clear & (given.time_coverage < tolerances.BURST_COVERAGE),
    }
