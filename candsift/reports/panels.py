"""A candidate's diagnostic panels as numbers, for both the sheet and the review page."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from candsift.candidate import Candidate, Floats
from candsift.readers.formats import READERS
from candsift.readers.sky import sexagesimal_text

_OFFSETS = np.linspace(-1, 1, 41)
_MOST_HARMONICS = 48


@dataclass(frozen=True)
class Panels:
    """Turned so that the pulse is at phase 0.5. Images run from 0 to 1, and NaN is masked."""

    profile: Floats
    """In units of its off-pulse scatter."""
    subints: Floats
    subbands: Floats
    """Lowest frequency first."""
    band_mhz: tuple[float, float]
    duration: float
    time_label: str
    growth: Floats
    """The share of the final signal that has built up by the end of each sub-integration."""
    dm_label: str
    spectra: np.ndarray
    """[sub-integration, harmonic], from the first harmonic."""
    reach_turns: float
    """The drift over the observation out to which other periods are tried."""


def panels(candidate: Candidate, most_rows: int, most_bins: int) -> Panels:
    c = candidate
    n_bins = len(c.profile)
    smooth = c.profile + (np.roll(c.profile, 1) + np.roll(c.profile, -1)) / 2
    shift = n_bins // 2 - int(smooth.argmax())
    subbands = c.subbands[np.argsort(c.subband_freqs_mhz, kind="stable")]
    profile, subints, subbands = (
        _coarser(_coarser(np.roll(rows, shift, axis=1), most_rows).T, most_bins).T
        for rows in (c.profile[None], c.subints, subbands)
    )
    profile = profile[0] - np.median(profile)
    centred = subints - subints.mean(axis=1, keepdims=True)
    signal = np.cumsum(centred @ profile)
    half_band = c.bandwidth_mhz / 2
    has_band, has_time = half_band > 0 and c.centre_freq_mhz > 0, 0 < c.duration_s < math.inf
    return Panels(
        profile=profile / max(1.4826 * np.median(np.abs(profile)), 1e-3 * np.ptp(profile), 1e-300),
        subints=_image(subints),
        subbands=_image(subbands),
        band_mhz=(c.centre_freq_mhz - half_band, c.centre_freq_mhz + half_band)
        if has_band
        else (0, 1),
        duration=c.duration_s if has_time else 1.0,
        time_label="Time (s)" if has_time else "Share of the observation",
        growth=np.append(0, signal / (abs(signal[-1]) or 1)),
        dm_label=READERS[c.format].dm_curve,
        spectra=np.fft.rfft(centred)[:, 1 : _MOST_HARMONICS + 1],
        reach_turns=float(np.clip(12 * np.mean(profile > profile.max() / 2), 0.4, 2)),
    )


def spin_plane(shown: Panels, *, with_derivative: bool) -> Floats:
    """[Ṗ, P]: the profile's power at other spins, over its power at the best."""
    n_rows, n_harmonics = shown.spectra.shape
    times = (np.arange(n_rows) + 0.5) / n_rows - 0.5
    turns = shown.reach_turns * _OFFSETS
    curves = 4 * np.outer(times**2, turns if with_derivative else [0])
    by_period, by_curve = np.exp(2j * np.pi * np.outer(turns, times)), np.exp(2j * np.pi * curves)
    along, across = np.ones_like(by_period), np.ones_like(by_curve)
    power = np.zeros((len(turns), curves.shape[1]))
    for harmonic in range(n_harmonics):
        along, across = along * by_period, across * by_curve
        power += np.abs((along * shown.spectra[:, harmonic]) @ across) ** 2
    return power.T / (power[len(turns) // 2, curves.shape[1] // 2] or 1)


def spin_reach(candidate: Candidate, shown: Panels) -> tuple[float, float]:
    """The half-widths of `spin_plane`: in microseconds, and in s/s."""
    seconds = shown.reach_turns * candidate.period**2 / shown.duration
    return 1e6 * seconds, 8 * seconds / shown.duration


def header_values(c: Candidate, ranked: Mapping[str, Any]) -> dict[str, str]:
    """What is known of a candidate, in words. `ranked` is its row of a ranked list, or empty."""
    frame = "barycentric" if c.barycentric else "topocentric"
    known = ranked.get("known_pulsar")
    values = {
        "Period": f"{1000 * c.period:.10g} ms ({frame})",
        "Frequency": f"{1 / c.period:.10g} Hz",
        "Period derivative": _given(c.period_derivative, "{:.3g} s/s"),
        "DM": f"{c.dm:.3f} pc/cm³",
        "S/N": _given(ranked.get("snr"), "{:.1f}"),
        "Reduced χ²": _given(c.reduced_chi2, "{:.2f}"),
        "Known pulsar": known
        and f"{known} × {ranked.get('known_harmonic')}"
        + _given(ranked.get("known_separation_deg"), ", {:.2f}° away")
        + _given(ranked.get("known_chance"), ", chance {:.0e}"),
        "Flags": ranked.get("flags"),
        "RA, Dec": ""
        if math.isnan(c.ra)
        else f"{sexagesimal_text(c.ra / 15, 2)} {sexagesimal_text(c.dec, 1, '+')}",
        "Start": _given(c.mjd, "MJD {:.6f}"),
        "Length": _given(c.duration_s, "{:.1f} s")
        + _given(1e6 * c.sample_time_s, " in {:.4g} µs samples"),
        "Band": _given(c.centre_freq_mhz, "{:.1f} MHz")
        + _given(c.bandwidth_mhz, ", {:.1f} MHz wide"),
        "Fold": f"{len(c.subints)} × {len(c.subbands) or 1} × {len(c.profile)} (time, band, phase)",
        "Telescope": c.telescope,
        "Source": c.source,
    }
    return {name: str(text) for name, text in values.items() if text}


def _given(value: float | None, form: str) -> str:
    return form.format(value) if isinstance(value, int | float) and math.isfinite(value) else ""


def _coarser(rows: Floats, most: int) -> Floats:
    if len(rows) <= most:
        return rows
    starts = np.arange(0, len(rows), -(-len(rows) // most))
    return np.add.reduceat(rows, starts) / np.diff(starts, append=len(rows))[:, None]


def _image(rows: Floats) -> Floats:
    """One grey scale for all rows, set by the noise so that a loud row does not hide the rest."""
    ranges = np.ptp(rows, axis=1) if len(rows) else np.empty(0)
    is_live = ranges > 1e-3 * ranges.mean() if ranges.any() else ranges > 0
    image = np.full(rows.shape, np.nan)
    if is_live.any():
        live = rows[is_live] - rows[is_live].mean(axis=1, keepdims=True)
        ordered = np.sort(live, axis=None)
        low = ordered[len(ordered) // 50]
        high = max(ordered[-1 - len(ordered) // 200], np.median(live.max(axis=1)))
        image[is_live] = np.clip((live - low) / (high - low or 1), 0, 1)
    return image
