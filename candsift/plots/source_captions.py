"""Format a source's values as text, for its page."""

import math
import os
from collections.abc import Mapping
from datetime import datetime, timedelta
from fractions import Fraction
from typing import Any

from candsift.plots.captions import (
    describe_known_pulsar,
    drop_empty_values,
    format_if_known,
    format_position,
    format_with_error,
)
from candsift.plots.source_values import Detection, Source

_MJD_ZERO = datetime(1858, 11, 17)
_LAST_MJD = 100_000
_STATUS_WORDS = {
    "known": "known pulsar",
    "labelled": "labelled {label}",
    "probably_known": "probably {probably_known}",
    "flagged": "flagged as RFI",
    "new": "new source",
    "below_threshold": "below the threshold",
}


def describe_status(row: Mapping[str, Any]) -> str:
    """Return the source's status in words, such as "new source, confirmed"."""
    status = row["status"]
    words = _STATUS_WORDS[status].format_map(row) if status in _STATUS_WORDS else status
    if status == "new" and math.isfinite(row["confirmed"]):
        words += ", confirmed" if row["confirmed"] else ", not confirmed"
    return words


def describe_source(source: Source) -> dict[str, str]:
    """Return a source's values as text under each label, leaving out the unknown ones."""
    row = source.row
    galactic = format_if_known(row["gl"], "l = {:.2f}°") + format_if_known(
        row["gb"], ", b = {:+.2f}°"
    )
    suggested_ms = 1000 * row["suggested_period"]
    return drop_empty_values(
        {
            "Period": _describe_period(row),
            "Barycentric period": _describe_barycentric_period(source),
            "Suggested period": format_if_known(
                suggested_ms, "{:.7g} ms, which no fold was made at"
            ),
            "DM": _describe_dm(row),
            "RA, Dec (J2000)": _describe_position(row),
            "Galactic": galactic,
            "Best S/N": format_if_known(row["snr"], "{:.1f}"),
            "Seen": _describe_sightings(row),
            "Confirmed": {1: "yes, on another day", 0: "no"}.get(row["confirmed"]),
            "Orbit": "the period changes as in a binary" if row["orbit_hint"] == 1 else "",
            **describe_known_pulsar(row),
            "Label": row["label"],
            "Flags": row["flags"].replace(";", ", "),
            "Possible": row["possible"].replace(";", ", "),
            "Nearby pulsars": row["nearby_pulsars"].replace(";", ", "),
        }
    )


def describe_detection(detection: Detection) -> tuple[str, str]:
    """Return a heading with a detection's date and S/N, and a line with its period and DM."""
    numbers = detection.refined.numbers
    heading = _format_date(detection.refined.stored.mjd)
    heading += format_if_known(numbers["refined_snr"], ", S/N {:.1f}")
    values = f"{1000 * numbers['refined_period']:.6g} ms"
    return heading, values + format_if_known(numbers["refined_dm"], ", DM {:.1f}")


def describe_omissions(source: Source, n_shown: int) -> str:
    """Return sentences that say which of a source's detections are not on its page, and why."""
    n_read, n_unreadable = len(source.detections), len(source.unreadable)
    n_named = n_read + n_unreadable
    n_detections = _count_detections(source)
    sentences = []
    if 0 < n_shown < n_detections:
        n_hidden = n_detections - n_shown
        verb = "is" if n_hidden == 1 else "are"
        sentences.append(f"{n_hidden:,} of the {n_detections:,} detections {verb} not shown.")
    if n_named == 1 and n_detections > 1:
        sentences.append("The list names only the best. Run candsift sources again for the others.")
    if n_unreadable:
        first = source.unreadable[0]
        files = _format_count(n_unreadable, "file")
        sentences.append(
            f"This page lacks {files} ({os.path.basename(first.path)}: {first.cause})."
        )
    return " ".join(sentences)


def describe_coverage(source: Source, n_used: int) -> str:
    """Return a text such as " (13 of 60 detections)", or "" if a panel uses them all."""
    n_detections = _count_detections(source)
    return f" ({n_used} of {n_detections:,} detections)" if 0 < n_used < n_detections else ""


def format_ratio(ratio: Fraction) -> str:
    """Return a text such as "2/1", as the lists write a harmonic."""
    return f"{ratio.numerator}/{ratio.denominator}"


def _count_detections(source: Source) -> int:
    n_named = len(source.detections) + len(source.unreadable)
    return int(source.row["detections"]) if source.row["detections"] > n_named else n_named


def _describe_period(row: Mapping[str, Any]) -> str:
    if math.isnan(row["period"]):
        return ""
    text = format_with_error(1000 * row["period"], 1000 * row["period_error"]) + " ms"
    if row["period_frame"]:
        text += f"\n{row['period_frame']}" + format_if_known(
            row["period_epoch_mjd"], ", at MJD {:.4f}"
        )
    return text


def _describe_barycentric_period(source: Source) -> str:
    """Return the best detection's period at the barycentre, if the list has only the other."""
    if source.row["period_frame"] != "topocentric" or not source.periods:
        return ""
    best = source.periods[0]
    if not best.is_barycentric:
        return ""
    period_ms, error_ms = 1000 * best.period_s / best.harmonic, 1000 * best.error_s / best.harmonic
    return f"{format_with_error(period_ms, error_ms)} ms\nat MJD {best.mjd:.4f}"


def _describe_position(row: Mapping[str, Any]) -> str:
    position = row["position"] or format_position(row["ra"], row["dec"])
    if not position:
        return "not given"
    return position + (" (mean of beams)" if row["beams"] > 1 else " (beam's centre)")


def _describe_dm(row: Mapping[str, Any]) -> str:
    if math.isnan(row["dm"]):
        return "not given"
    dm, error = row["dm"], row["dm_error"]
    text = f"{format_with_error(dm, error)} pc/cm³" if error > 0 else f"{dm:.2f} pc/cm³"
    return text + format_if_known(row["galactic_max_dm"], " (Galaxy: up to {:.0f})")


def _describe_sightings(row: Mapping[str, Any]) -> str:
    """Return a text such as "on 2 days, in 2 of 3 visits", and the range of dates below it."""
    parts = []
    if math.isfinite(row["days"]):
        parts.append(f"on {_format_count(row['days'], 'day')}")
    if math.isfinite(row["epochs"] + row["visits"]):
        parts.append(f"in {row['epochs']:.0f} of {_format_count(row['visits'], 'visit')}")
    elif math.isfinite(row["epochs"]):
        parts.append(f"in {_format_count(row['epochs'], 'observation')}")
    if math.isfinite(row["beams"] + row["ra"]):
        parts.append(f"in {_format_count(row['beams'], 'beam')}")
    dates = {_format_date(row[name]) for name in ("first_mjd", "last_mjd") if row[name] > 0}
    return f"{', '.join(parts)}\n{' to '.join(sorted(dates))}".strip()


def _format_count(count: float, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,.0f} {noun}s"


def _format_date(mjd: float) -> str:
    if not 0 < mjd < _LAST_MJD:
        return "No date"
    return f"{_MJD_ZERO + timedelta(days=mjd):%Y-%m-%d}"
