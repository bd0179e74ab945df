"""A candidate's values as text, for its diagnostic plot, the review page and `info`."""

import math
from collections.abc import Mapping
from typing import Any

from candsift.candidate import Candidate
from candsift.features.refined_fold import Refined
from candsift.readers.sky import format_sexagesimal


def describe_signal(refined: Refined, ranked: Mapping[str, Any]) -> dict[str, str]:
    """`ranked` is its row of a ranked list, or empty."""
    candidate, numbers, known = refined.stored, refined.numbers, ranked.get("known_pulsar")
    frame = "barycentric" if candidate.barycentric else "topocentric"
    period = _measured(1000 * numbers["refined_period"], 1000 * numbers["refined_period_error"])
    dm = _measured(numbers["refined_dm"], numbers["refined_dm_error"])
    return _given_only(
        {
            "Period": f"{period} ms ({frame})",
            "Period derivative": _given(numbers["refined_period_derivative"], "{:.3g}")
            + _given(numbers["refined_period_derivative_error"], " ± {:.2g} s/s"),
            "DM": ("not given" if math.isnan(numbers["refined_dm"]) else f"{dm} pc/cm³")
            + _given(ranked.get("galactic_max_dm"), " (Galaxy: up to {:.0f})"),
            "S/N": _given(numbers["refined_snr"], "{:.1f}"),
            "Stored": refined.differs
            and f"{1000 * candidate.period:.8g} ms, "
            + _given(candidate.dm, "DM {:.2f}, ")
            + f"S/N {numbers['snr']:.1f}",
            "Cleaned": refined.cleaning,
            "Known pulsar": known
            and known
            + (f" × {harmonic}" if (harmonic := ranked.get("known_harmonic")) else "")
            + _given(ranked.get("known_separation_deg"), ", {:.2f}° away")
            + _given(ranked.get("known_chance"), ", chance {:.0e}"),
            "Flags": ranked.get("flags"),
            "Possible": ranked.get("possible"),
            "Nearby pulsars": ranked.get("nearby_pulsars"),
        }
    )


def describe_observation(candidate: Candidate) -> dict[str, str]:
    shape = f"{len(candidate.subints)} × {len(candidate.subbands) or 1} × {len(candidate.profile)}"
    return _given_only(
        {
            "RA, Dec": not math.isnan(candidate.ra)
            and f"{format_sexagesimal(candidate.ra / 15, 2)} "
            f"{format_sexagesimal(candidate.dec, 1, '+')}",
            "Start": _given(candidate.mjd, "MJD {:.6f}"),
            "Length": _given(candidate.duration_s, "{:.1f} s")
            + _given(1e6 * candidate.sample_time_s, " in {:.4g} µs samples"),
            "Band": _given(candidate.centre_freq_mhz, "{:.1f} MHz")
            + _given(candidate.bandwidth_mhz, ", {:.1f} MHz wide"),
            "Fold": f"{shape} (time, band, phase)",
            "Stored reduced χ²": _given(candidate.reduced_chi2, "{:.2f}"),
            "Telescope": candidate.telescope,
            "Name in the file": candidate.source,
        }
    )


def _measured(value: float, error: float) -> str:
    """To the error's second figure."""
    if not 0 < error < math.inf:
        return f"{value:z.9g}"
    decimals = min(max(1 - math.floor(math.log10(error)), 0), 12)
    return f"{value:z.{decimals}f} ± {error:.{decimals}f}"


def _given(value: float | None, form: str) -> str:
    return form.format(value) if isinstance(value, int | float) and math.isfinite(value) else ""


def _given_only(values: Mapping[str, Any]) -> dict[str, str]:
    return {name: str(text) for name, text in values.items() if text}
