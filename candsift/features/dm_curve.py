"""The dispersion features of a fold with no sub-bands, from its search's S/N at other DMs."""

import math

import numpy as np

from candsift.candidate import Candidate
from candsift.dispersion import compute_sweep_s
from candsift.features.portable import SMEARING_WIDTHS, Dispersion

# Beyond the trials that are listed, the signal was under the search's threshold, which is about 6.
_UNSEEN_SNR = 4.0
# A search's first trial may be this far above DM 0.
_FIRST_TRIAL_DM = 2.0


def measure_dispersion_from_curve(
    candidate: Candidate, snr: float, duty_cycle: float
) -> Dispersion:
    """As `measure_dispersion`, with S/N for height. The last two need the band."""
    best = max(float(candidate.dm_curve.max()), _UNSEEN_SNR)
    ratio = (
        float(candidate.dm_curve[0]) if candidate.dm_trials[0] <= _FIRST_TRIAL_DM else _UNSEEN_SNR
    ) / best
    ruled_out_snr = max(snr, 0.0) * math.sqrt(max(1 - ratio * ratio, 0.0))
    sweep_widths = sharpness = math.nan
    if 0 < candidate.bandwidth_mhz < 2 * candidate.centre_freq_mhz:
        centre_mhz = np.float64(candidate.centre_freq_mhz)
        with np.errstate(all="ignore"):
            sweep_s = compute_sweep_s(1.0, centre_mhz, candidate.bandwidth_mhz)
            widths_per_dm = sweep_s / (duty_cycle * candidate.period)
            dms = candidate.dm + np.array([-1, 1]) * SMEARING_WIDTHS / widths_per_dm
        beside = np.interp(
            np.abs(dms), candidate.dm_trials, candidate.dm_curve, _UNSEEN_SNR, _UNSEEN_SNR
        ).max()
        sweep_widths, sharpness = (
            max(candidate.dm, 0.0) * float(widths_per_dm),
            1 - float(beside) / best,
        )
    return Dispersion(ratio, math.log1p(ruled_out_snr), math.log(sweep_widths + 0.01), sharpness)
