"""The dispersion features of a fold with no sub-bands, from its search's S/N at other DMs."""

import math

import numpy as np

from candsift.candidate import Candidate
from candsift.dispersion import compute_sweep_s
from candsift.features.portable import SMEARING_WIDTHS, SWEEP_FLOOR_WIDTHS, Dispersion

# Beyond the trials that are listed, the signal was under the search's threshold, which is about 6.
_UNSEEN_SNR = 4.0
# A search's first trial counts as DM 0 if it is at most this DM.
_FIRST_TRIAL_DM = 2.0


def measure_dispersion_from_curve(
    candidate: Candidate, snr: float, duty_cycle: float
) -> Dispersion:
    """Return the features of `measure_dispersion`, with the search's S/N for the pulse's height.

    `log_sweep_widths` and `dm_sharpness` are NaN unless the file gives the band.
    """
    trials, curve = candidate.dm_trials, candidate.dm_curve
    best_snr = max(float(curve.max()), _UNSEEN_SNR)
    zero_dm_snr = float(curve[0]) if trials[0] <= _FIRST_TRIAL_DM else _UNSEEN_SNR
    ratio = zero_dm_snr / best_snr
    dispersed_snr = max(snr, 0.0) * math.sqrt(max(1 - ratio * ratio, 0.0))

    sweep_widths = sharpness = math.nan
    if 0 < candidate.bandwidth_mhz < 2 * candidate.centre_freq_mhz:
        # With a NumPy number, an absurd band gives infinity or NaN rather than an exception.
        centre_mhz = np.float64(candidate.centre_freq_mhz)
        with np.errstate(all="ignore"):
            sweep_s = compute_sweep_s(1.0, centre_mhz, candidate.bandwidth_mhz)
            widths_per_dm = sweep_s / (duty_cycle * candidate.period)
            smearing_dm = SMEARING_WIDTHS / widths_per_dm
            smeared_dms = np.abs([candidate.dm - smearing_dm, candidate.dm + smearing_dm])
        smeared_snrs = np.interp(smeared_dms, trials, curve, left=_UNSEEN_SNR, right=_UNSEEN_SNR)
        sweep_widths = max(candidate.dm, 0.0) * float(widths_per_dm)
        sharpness = 1 - float(smeared_snrs.max()) / best_snr
    return Dispersion(
        zero_dm_ratio=ratio,
        log_dispersed_snr=math.log1p(dispersed_snr),
        log_sweep_widths=math.log(sweep_widths + SWEEP_FLOOR_WIDTHS),
        dm_sharpness=sharpness,
    )
