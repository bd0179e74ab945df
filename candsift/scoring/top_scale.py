"""Spread out the highest scores, which as probabilities would print as 1.000 for every pulsar."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from candsift.scoring.graph import to_log_odds

# The gap between a score and 1 shrinks by a factor of e for this much more evidence, in log odds.
_E_FOLDING_LOG_ODDS = 8.0
# Trees give the same answer for any S/N beyond their last split, so the evidence is also
# multiplied by a factor that grows with log(S/N), from a faint limit up to a cap.
_GAIN_PER_LOG_SNR = 0.4
_FAINT_LOG_SNR = 2.0
_MAX_EXCESS_LOG_SNR = 10


@dataclass(frozen=True)
class TopScale:
    """A rescaling of the scores above `start`. The names of the fields are keys in the file."""

    start: float
    """Scores below this stay as they are. It lies above the threshold, so no verdict changes."""
    log_snr_feature: str
    """The name of the feature that holds the logarithm of the S/N."""

    def apply(self, scores: np.ndarray, inputs: pl.DataFrame) -> np.ndarray:
        """Return the scores of the rows of `inputs`, with the highest ones spread out."""
        log_snr = np.nan_to_num(inputs[self.log_snr_feature].cast(pl.Float64).to_numpy())
        excess_log_snr = np.clip(log_snr - _FAINT_LOG_SNR, 0, _MAX_EXCESS_LOG_SNR)
        excess_log_odds = np.maximum(to_log_odds(scores) - to_log_odds(np.array(self.start)), 0)
        evidence = excess_log_odds * (1 + _GAIN_PER_LOG_SNR * excess_log_snr)
        rescaled = 1 - (1 - self.start) * np.exp(-evidence / _E_FOLDING_LOG_ODDS)
        return np.where(scores > self.start, rescaled, scores)
