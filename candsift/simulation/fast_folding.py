"""Encode a simulated fold as riptide would write it, at the best of a survey's trial DMs."""

import base64
import json
from typing import Any

import numpy as np
from numpy.random import Generator

from candsift.candidate import Floats
from candsift.simulation.folding import Fold
from candsift.simulation.search import Optimum, convert_offsets_to_spin
from candsift.simulation.signal import Source
from candsift.simulation.survey import Survey, draw_log_uniform
from candsift.simulation.writers import Pointing

# riptide lists a trial DM among a candidate's peaks only if the S/N there is at least this.
_LEAST_PEAK_SNR = 6.0
# To save time, the S/N is computed at only this many DMs near the signal's, and far from it.
_NEAR_TRIALS = 60
_FAR_TRIALS = 10
_MOST_HARMONICS = 96
# A wrong DM does not smear noise, or RFI that lies in single channels.
_UNSMEARED_KINDS = ("narrow_band", "comb", "noise")


def encode_riptide(
    random: Generator, source: Source, survey: Survey, fold: Fold, best: Optimum, pointing: Pointing
) -> bytes:
    """Return the JSON file that riptide would write for this fold and its search."""
    dms = _draw_trial_dms(random, survey, best, fold.period_s)
    is_smeared = source.kind not in _UNSMEARED_KINDS or survey.subbands == 1
    snrs = _compute_snrs(survey, fold, best, dms, is_smeared)
    strongest = int(snrs.argmax())
    is_listed = (snrs >= _LEAST_PEAK_SNR) | (dms == dms[strongest])
    metadata = {
        "skycoord": {"rajd": pointing.ra, "decjd": pointing.dec},
        "mjd": pointing.mjd,
        "tobs": survey.duration_s,
        "tsamp": survey.sample_time_s,
    }
    gives_band = random.random() < 0.6
    if gives_band:
        metadata["fbot"] = survey.lowest_channel_mhz
        metadata["nchan"] = survey.channels
        metadata["cbw"] = survey.channel_width_mhz
    stored = {
        "params": {
            "period": convert_offsets_to_spin(survey, fold, best.spin_offsets).period_s,
            "dm": dms[strongest],
            "ducy": best.width_bins / survey.bins,
            "snr": snrs[strongest],
        },
        "tsmeta": metadata,
        "peaks": {
            "values": _encode_array(np.column_stack([dms, snrs])[is_listed]),
            "columns": ["dm", "snr"],
        },
        "subints": _encode_array(best.subints.astype(np.float32)),
    }
    return json.dumps(stored).encode()


def _draw_trial_dms(random: Generator, survey: Survey, best: Optimum, period_s: float) -> Floats:
    """Return DMs from a regular grid that starts at 0: many near the signal's, and a few others."""
    width_s = period_s * max(best.width_bins, 2) / survey.bins
    dm_resolution = width_s / survey.sweep_s_per_dm
    step = min(dm_resolution * draw_log_uniform(random, 0.1, 1), survey.highest_dm / 50)
    widest_offset = min(15 * dm_resolution, survey.highest_dm)
    offsets = np.linspace(-1, 1, _NEAR_TRIALS) ** 3 * widest_offset
    dms = np.concatenate([best.dm + offsets, np.linspace(0, survey.highest_dm, _FAR_TRIALS)])
    dms = np.clip(dms, 0, max(survey.highest_dm, best.dm))
    return np.unique(np.round(dms / step)) * step


def _compute_snrs(
    survey: Survey, fold: Fold, best: Optimum, dms: Floats, is_smeared: bool
) -> Floats:
    """Return the best boxcar's S/N at each DM, against the noise of the whole time series."""
    spectra = np.fft.rfft(best.subbands)[:, 1 : _MOST_HARMONICS + 1]
    harmonics = np.arange(1, spectra.shape[1] + 1)
    # [DM, harmonic]. Multiplied by a delay for a DM of 1, it gives a phase shift in turns.
    shift_rates = np.outer(dms - best.dm, harmonics) / fold.period_s
    exponents = 2j * np.pi * shift_rates[:, None] * survey.delays_s_per_dm[:, None]
    profile_spectra = (np.exp(exponents.astype(np.complex64)) * spectra).sum(axis=1)
    if is_smeared:
        profile_spectra *= np.sinc(shift_rates * survey.sweep_s_per_dm / survey.subbands)
    profile_spectra = np.pad(profile_spectra, ((0, 0), (1, 0)))  # Put back harmonic 0.

    # In Gaussian noise, the mean absolute step from one bin to the next is 2σ/√π.
    noise = np.abs(np.diff(best.subints)).mean() * np.sqrt(np.pi * survey.subints) / 2
    snrs = np.zeros(len(dms))
    for width_bins in 2.0 ** np.arange(np.log2(survey.bins) - 1):
        boxcar = np.sinc(np.arange(profile_spectra.shape[1]) * width_bins / survey.bins)
        heights = np.fft.irfft(profile_spectra * boxcar, survey.bins).max(axis=1)
        duty_cycle = width_bins / survey.bins
        snrs = np.maximum(snrs, heights * np.sqrt(width_bins / (1 - duty_cycle)) / noise)
    return snrs


def _encode_array(values: np.ndarray) -> dict[str, Any]:
    data = base64.b64encode(np.ascontiguousarray(values).data).decode()
    return {"data": data, "dtype": str(values.dtype), "shape": values.shape}
