"""A simulated fold as riptide would find and write it: at the best of a survey's trial DMs."""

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

_LEAST_PEAK_SNR = 6.0
_MOST_TRIALS = 60
_MOST_HARMONICS = 96


def encode_riptide(
    random: Generator, source: Source, survey: Survey, fold: Fold, best: Optimum, pointing: Pointing
) -> bytes:
    dms = _trial_dms(random, survey, best, fold.period_s)
    # A line in one channel is not smeared by a wrong DM.
    is_smeared = source.kind not in ("narrow_band", "comb", "noise") or survey.subbands == 1
    snrs = _snrs(survey, fold, best, dms, is_smeared)
    top = int(snrs.argmax())
    is_seen = (snrs >= _LEAST_PEAK_SNR) | (dms == dms[top])
    period = convert_offsets_to_spin(survey, fold, best.drift_turns, 0.0)[0]
    band = {
        "fbot": survey.lowest_channel_mhz,
        "nchan": survey.channels,
        "cbw": survey.channel_width_mhz,
    }
    stored = {
        "params": {
            "period": period,
            "dm": dms[top],
            "ducy": best.width_bins / survey.bins,
            "snr": snrs[top],
        },
        "tsmeta": {
            "skycoord": {"rajd": pointing.ra, "decjd": pointing.dec},
            "mjd": pointing.mjd,
            "tobs": survey.duration_s,
            "tsamp": survey.sample_time_s,
        }
        | (band if random.random() < 0.6 else {}),
        "peaks": {
            "values": _array(np.column_stack([dms, snrs])[is_seen]),
            "columns": ["dm", "snr"],
        },
        "subints": _array(best.subints.astype(np.float32)),
    }
    return json.dumps(stored).encode()


def _trial_dms(random: Generator, survey: Survey, best: Optimum, period_s: float) -> Floats:
    """A grid from 0, of which only some trials far from the signal's are worth computing."""
    resolution = period_s * max(best.width_bins, 2) / survey.bins / survey.sweep_s
    step = min(resolution * draw_log_uniform(random, 0.1, 1), survey.highest_dm / 50)
    reach = min(15 * resolution, survey.highest_dm)
    near = np.linspace(-1, 1, _MOST_TRIALS) ** 3 * reach
    dms = np.concatenate([best.dm + near, np.linspace(0, survey.highest_dm, 10)])
    return np.unique(np.round(np.clip(dms, 0, max(survey.highest_dm, best.dm)) / step)) * step


def _snrs(survey: Survey, fold: Fold, best: Optimum, dms: Floats, is_smeared: bool) -> Floats:
    """The best boxcar's at each DM, against the noise of the time series as a whole."""
    spectra = np.fft.rfft(best.subbands)[:, 1 : _MOST_HARMONICS + 1]
    harmonics = np.arange(1, spectra.shape[1] + 1)
    turns = np.outer(dms - best.dm, harmonics) / fold.period_s
    factors = np.exp((2j * np.pi * turns[:, None] * survey.delays_s[:, None]).astype(np.complex64))
    profiles = (factors * spectra).sum(axis=1)
    if is_smeared:
        profiles *= np.sinc(turns * survey.sweep_s / survey.subbands)
    profiles = np.pad(profiles, ((0, 0), (1, 0)))
    noise = np.abs(np.diff(best.subints)).mean() * np.sqrt(np.pi * survey.subints) / 2
    snrs = np.zeros(len(dms))
    for width in 2.0 ** np.arange(np.log2(survey.bins) - 1):
        boxcar = np.sinc(np.arange(profiles.shape[1]) * width / survey.bins)
        heights = np.fft.irfft(profiles * boxcar, survey.bins).max(axis=1)
        snrs = np.maximum(snrs, heights * np.sqrt(width / (1 - width / survey.bins)) / noise)
    return snrs


def _array(values: np.ndarray) -> dict[str, Any]:
    data = base64.b64encode(np.ascontiguousarray(values).data).decode()
    return {"data": data, "dtype": str(values.dtype), "shape": values.shape}
