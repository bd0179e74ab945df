"""The dispersion features of a fold with no sub-bands, from its search's S/N at other DMs."""

import math

import numpy as np

from candsift.candidate import Candidate
from candsift.dispersion import DISPERSION_S_MHZ2
from candsift.features.portable import SMEARING_WIDTHS, Dispersion

# Beyond the trials that are listed, the signal was under the search's threshold, which is about 6.
_UNSEEN_SNR = 4.0
# A search's first trial may be this far above DM 0.
_FIRST_TRIAL_DM = 2.0


def dispersion_from_curve(candidate: Candidate, snr: float, duty_cycle: float) -> Dispersion:
    """As `dispersion_features`, with S/N for height. The last two need the band."""
    best = max(float(candidate.dm_curve.max()), _UNSEEN_SNR)
    ratio = (
        float(candidate.dm_curve[0]) if candidate.dm_trials[0] <= _FIRST_TRIAL_DM else _UNSEEN_SNR
    ) / best
    ruled_out_snr = max(snr, 0.0) * math.sqrt(max(1 - ratio * ratio, 0.0))
    sweep_widths = sharpness = math.nan
    if 0 < candidate.bandwidth_mhz < 2 * candidate.centre_freq_mhz:
        edges_mhz = candidate.centre_freq_mhz + np.array([0.5, -0.5]) * candidate.bandwidth_mhz
        with np.errstate(all="ignore"):
            widths_per_dm = (
                DISPERSION_S_MHZ2 * np.ptp(edges_mhz**-2) / (duty_cycle * candidate.period)
            )
            dms = candidate.dm + np.array([-1, 1]) * SMEARING_WIDTHS / widths_per_dm
        beside = np.interp(
            np.abs(dms), candidate.dm_trials, candidate.dm_curve, _UNSEEN_SNR, _UNSEEN_SNR
        ).max()
        sweep_widths, sharpness = (
            max(candidate.dm, 0.0) * float(widths_per_dm),
            1 - float(beside) / best,
        )
    return Dispersion(ratio, math.log1p(ruled_out_snr), math.log(sweep_widths + 0.01), sharpness)
