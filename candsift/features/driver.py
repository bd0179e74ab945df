"""The one driver that composes every feature's kernel."""

import math

import numpy as np

from candsift.candidate import Candidate, Floats
from candsift.compiling import all_of, kernel
from candsift.dispersion import channel_smearing_s, delays_per_dm
from candsift.errors import UnreadableError
from candsift.features.cleaning import clearest_view
from candsift.features.pulse import Pulse
from candsift.features.registry import FEATURES, REGISTRY
from candsift.features.rows import live_rows
from candsift.features.view import View
from candsift.features.window import best_window

_every_family = all_of(REGISTRY)


def measure(candidate: Candidate) -> dict[str, float]:
    """A candidate's numbers, by the names in `registry.MEASURED_COLUMNS`."""
    c = candidate
    if not (c.subints.shape[1] == c.subbands.shape[1] == len(c.profile) >= 4) or (
        len(c.subbands) != len(c.subband_freqs_mhz)
    ):
        raise UnreadableError("has rows that do not fit its profile or its frequencies")
    snr, features = _features(
        c.profile,
        c.subints,
        c.subbands,
        c.subband_freqs_mhz,
        c.dm_curve,
        c.period,
        c.dm,
        len(c.subbands) > 0 or c.dm != 0 or not math.isnan(c.centre_freq_mhz),
        c.channel_width_mhz,
        c.centre_freq_mhz,
        c.sample_time_s,
    )
    numbers = {
        "period": c.period,
        "dm": c.dm,
        "snr": snr if math.isnan(c.reported_snr) else c.reported_snr,
        "ra": c.ra,
        "dec": c.dec,
        "mjd": c.mjd,
        "barycentric": float(c.barycentric),
        "topo_period_s": c.topo_period_s,
        "period_derivative": c.period_derivative,
        "duration_s": c.duration_s,
        "centre_freq_mhz": c.centre_freq_mhz,
        "bandwidth_mhz": c.bandwidth_mhz,
        "n_bins": float(len(c.profile)),
    }
    numbers.update(zip(FEATURES, features, strict=True))
    numbers["width_turns"] = numbers["duty_cycle"]
    return numbers


@kernel
def _features(
    profile_bins: Floats,
    subint_rows: Floats,
    subband_rows: Floats,
    freqs_mhz: Floats,
    dm_curve: Floats,
    period_s: float,
    dm: float,
    is_radio: bool,
    channel_width_mhz: float,
    centre_mhz: float,
    sample_time_s: float,
) -> tuple[float, tuple[float, ...]]:
    n_bins = len(profile_bins)
    profile = live_rows(profile_bins.reshape(1, n_bins))
    subints, subbands = live_rows(subint_rows), live_rows(subband_rows)
    if len(profile.sds) == 0:
        raise UnreadableError("has a flat profile")
    window = best_window(profile.centred[0])

    if max(len(subints.sds), len(subbands.sds)) > 1:
        pulse, clear_subints, clear_subbands = clearest_view(subints, subbands)
    else:
        pulse = Pulse(window.marks, 0, window.width, 1, window.snr, window.snr, 1.0, 1.0)
        clear_subints, clear_subbands = subints, subbands
    top_mhz = max(freqs_mhz[0], freqs_mhz[len(freqs_mhz) - 1]) if len(freqs_mhz) else np.nan
    view = View(
        profile=profile,
        subints=subints,
        subbands=subbands,
        dm_curve=dm_curve,
        window=window,
        pulse=pulse,
        clear_subints=clear_subints,
        clear_subbands=clear_subbands,
        delays_bins=delays_per_dm(freqs_mhz, top_mhz, n_bins / period_s),
        period_s=period_s,
        dm=dm,
        is_radio=is_radio,
        smearing_s=channel_smearing_s(dm, channel_width_mhz, centre_mhz),
        sample_time_s=sample_time_s,
    )
    return pulse.snr, _every_family(view)
