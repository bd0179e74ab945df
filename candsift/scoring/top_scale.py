"""Room at the top of the scores, where a probability would print as 1.000 for every pulsar."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from candsift.scoring.graph import to_log_odds

# So much more evidence, in log odds, closes all but 1/e of the gap to 1.
_LOG_ODDS_A_STEP = 8.0
# Trees give the same answer for any S/N past their last split, so its logarithm counts too.
_GAIN_A_LOG_SNR = 0.4
_LOG_FAINTEST_SNR = 2.0


@dataclass(frozen=True)
class TopScale:
    start: float
    """Scores below it stay as they are. It lies above the threshold, so no verdict changes."""
    log_snr_feature: str

    def applied(self, scores: np.ndarray, inputs: pl.DataFrame) -> np.ndarray:
        log_snr = inputs[self.log_snr_feature].cast(pl.Float64).to_numpy()
        brightness = 1 + _GAIN_A_LOG_SNR * np.clip(
            np.nan_to_num(log_snr) - _LOG_FAINTEST_SNR, 0, 10
        )
        evidence = (
            np.maximum(to_log_odds(scores) - to_log_odds(np.array(self.start)), 0) * brightness
        )
        spread = 1 - (1 - self.start) * np.exp(-evidence / _LOG_ODDS_A_STEP)
        return np.where(scores > self.start, spread, scores)
