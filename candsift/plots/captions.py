"""Format a candidate's values as text, for its diagnostic plot, the review page and `info`."""

import math
from collections.abc import Mapping
from typing import Any

from candsift.candidate import Candidate
from candsift.features.refined_fold import Refined
from candsift.readers.sky import format_sexagesimal

_DEG_PER_HOUR = 15
_MAX_DECIMALS = 12


def describe_signal(refined: Refined, ranked: Mapping[str, Any]) -> dict[str, str]:
    """Return the refined period, DM and S/N, and what sifting found, as text under each label.

    `ranked` is the candidate's row of a ranked list, or is empty. Unknown values are left out.
    """
    numbers = refined.numbers
    frame = "barycentric" if refined.stored.barycentric else "topocentric"
    period_ms = format_with_error(
        1000 * numbers["refined_period"], 1000 * numbers["refined_period_error"]
    )
    derivative = format_if_known(numbers["refined_period_derivative"], "{:.3g}")
    derivative += format_if_known(numbers["refined_period_derivative_error"], " ± {:.2g} s/s")
    return drop_empty_values(
        {
            "Period": f"{period_ms} ms ({frame})",
            "Period derivative": derivative,
            "DM": _describe_dm(refined, ranked),
            "S/N": format_if_known(numbers["refined_snr"], "{:.1f}"),
            "Stored": _describe_stored_fold(refined),
            "Cleaned": refined.cleaning,
            **describe_known_pulsar(ranked),
            "Flags": ranked.get("flags"),
            "Possible": ranked.get("possible"),
            "Nearby pulsars": ranked.get("nearby_pulsars"),
        }
    )


def describe_observation(candidate: Candidate) -> dict[str, str]:
    """Return the values in the file's header as text under each label, leaving out unknown ones."""
    length = format_if_known(candidate.duration_s, "{:.1f} s")
    length += format_if_known(1e6 * candidate.sample_time_s, " in {:.4g} µs samples")
    band = format_if_known(candidate.centre_freq_mhz, "{:.1f} MHz")
    band += format_if_known(candidate.bandwidth_mhz, ", {:.1f} MHz wide")
    n_subbands = max(len(candidate.subbands), 1)
    shape = f"{len(candidate.subints)} × {n_subbands} × {len(candidate.profile)}"
    return drop_empty_values(
        {
            "RA, Dec": format_position(candidate.ra, candidate.dec),
            "Start": format_if_known(candidate.mjd, "MJD {:.6f}"),
            "Length": length,
            "Band": band,
            "Fold": f"{shape} (sub-ints × sub-bands × bins)",
            "Stored reduced χ²": format_if_known(candidate.reduced_chi2, "{:.2f}"),
            "Telescope": candidate.telescope,
            "Name in the file": candidate.source,
        }
    )


def _describe_dm(refined: Refined, ranked: Mapping[str, Any]) -> str:
    dm, error = refined.numbers["refined_dm"], refined.numbers["refined_dm_error"]
    text = "not given" if math.isnan(dm) else f"{format_with_error(dm, error)} pc/cm³"
    return text + format_if_known(ranked.get("galactic_max_dm"), " (Galaxy: up to {:.0f})")


def _describe_stored_fold(refined: Refined) -> str:
    """Return the period, DM and S/N as the file has them, if the second look changed the fold."""
    if not refined.differs:
        return ""
    dm = format_if_known(refined.stored.dm, "DM {:.2f}, ")
    return f"{1000 * refined.stored.period:.8g} ms, {dm}S/N {refined.numbers['snr']:.1f}"


def describe_known_pulsar(ranked: Mapping[str, Any]) -> dict[str, str]:
    """Return the pulsar that a row is, or probably is, under a label that says which."""
    text = ranked.get("known_pulsar")
    if not text:
        return {"Probably known": ranked.get("probably_known") or ""}
    if ranked.get("known_harmonic"):
        text += f" × {ranked['known_harmonic']}"
    text += format_if_known(ranked.get("known_separation_deg"), ", {:.2f}° away")
    text += format_if_known(ranked.get("known_chance"), "; false-alarm probability {:.0e}")
    return {"Known pulsar": text}


def format_position(ra_deg: float, dec_deg: float) -> str:
    """Return RA and Dec in sexagesimal, or "" if they are unknown."""
    if math.isnan(ra_deg + dec_deg):
        return ""
    ra = format_sexagesimal(ra_deg / _DEG_PER_HOUR, 2)
    dec = format_sexagesimal(dec_deg, 1, "+")
    return f"{ra} {dec}"


def format_with_error(value: float, error: float) -> str:
    """Return "value ± error", both rounded at the error's second significant figure."""
    if not 0 < error < math.inf:
        return f"{value:z.9g}"
    decimals = min(max(1 - math.floor(math.log10(error)), 0), _MAX_DECIMALS)
    return f"{value:z.{decimals}f} ± {error:.{decimals}f}"


def format_if_known(value: float | None, template: str) -> str:
    """Return the template filled with the value, or "" if that is not a finite number."""
    if isinstance(value, int | float) and math.isfinite(value):
        return template.format(value)
    return ""


def drop_empty_values(values: Mapping[str, Any]) -> dict[str, str]:
    """Return the labels that have a value, with that value as text."""
    return {label: str(text) for label, text in values.items() if text}
