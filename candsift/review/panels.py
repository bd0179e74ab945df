"""One candidate's panels and facts, packed small for the review page."""

import base64
import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from candsift.candidate import Candidate, Floats
from candsift.errors import CandsiftError, UnreadableError
from candsift.exports.ephemeris import format_par, make_ephemeris
from candsift.exports.refolding import format_follow_up_commands, format_refold_commands
from candsift.features.refined_fold import Refined, refine
from candsift.plots.captions import describe_observation, describe_signal
from candsift.plots.panels import compute_panels, compute_spin_plane, compute_spin_range

_MOST_BINS = 128
# An image's pixels are most of the page's size.
_MOST_PIXELS = 4096
_MOST_POINTS = 260
_MOST_DETECTIONS = 6
_MASKED = 255


def pack_panels(
    content: Candidate | UnreadableError, row: Mapping[str, Any], detections: pl.DataFrame
) -> dict[str, Any]:
    """`row` is its own of the ranked list, and `detections` are all those of its source."""
    about = _other_detections(row, detections)
    if isinstance(content, UnreadableError):
        return about | {"error": content.cause}
    refined = refine(content)
    with suppress(CandsiftError):
        ephemeris, raw_file = make_ephemeris(refined), content.raw_file
        about |= {
            "par": format_par(ephemeris),
            "refold": "\n".join(format_refold_commands(ephemeris, content, raw_file)),
            "followUp": "\n".join(format_follow_up_commands(content, "candidate.par", raw_file)),
        }
    return about | _pictures(refined, row)


def _other_detections(row: Mapping[str, Any], detections: pl.DataFrame) -> dict[str, Any]:
    if len(detections) < 2:
        return {"otherCount": 0, "others": []}
    others = detections.filter(pl.col("row") != row["row"])
    # The best of each epoch come first, so that one night's harmonics cannot crowd out the rest.
    is_first = pl.col("mjd").round(2).is_first_distinct()
    listed = others.sort("snr", descending=True, nulls_last=True).sort(
        ~is_first, maintain_order=True
    )
    shown = listed.head(_MOST_DETECTIONS).select("id", "path", "mjd", "period", "snr").to_dicts()
    return {
        "otherCount": len(others),
        "others": [{name: to_json_value(value) for name, value in each.items()} for each in shown],
    }


def _pictures(refined: Refined, row: Mapping[str, Any]) -> dict[str, Any]:
    fold, stored = refined.fold, refined.stored
    most_rows = min(_MOST_PIXELS // min(len(fold.profile), _MOST_BINS), 64)
    shown = compute_panels(refined, most_rows, _MOST_BINS)
    packed = {
        "header": list((describe_signal(refined, row) | describe_observation(stored)).items()),
        "profile": _curve(shown.profile, 0, 2),
        "subints": _image(shown.subints, 0, shown.duration) | {"label": shown.time_label},
        "growth": _curve(shown.growth, 0, shown.duration),
    }
    if len(shown.subbands):
        packed["subbands"] = _image(shown.subbands, *shown.band_mhz)
    if (
        len(shown.dm_curve) > 1
        and np.isfinite(shown.dm_curve).all()
        and np.isfinite(shown.dm_trials).all()
    ):
        trials = np.linspace(shown.dm_trials.min(), shown.dm_trials.max(), len(shown.dm_trials))
        order = np.argsort(shown.dm_trials)
        even = np.interp(trials, shown.dm_trials[order], shown.dm_curve[order])
        peaks = np.maximum.reduceat(even, np.arange(0, len(even), -(-len(even) // _MOST_POINTS)))
        packed["dmCurve"] = _curve(peaks, trials[0], trials[-1]) | {
            "label": shown.dm_label,
            "best": to_json_value(fold.dm),
            "stored": to_json_value(stored.dm) if refined.differs else None,
        }
    if len(shown.subints) > 2 and fold.duration_s > 0:
        micros = compute_spin_range(fold, shown)[0]
        packed["periodCurve"] = _curve(
            compute_spin_plane(shown, with_derivative=False)[0], -micros, micros
        )
    return packed


def _curve(values: Floats, left: float, right: float) -> dict[str, Any]:
    low, high = values.min(), values.max()
    levels = _encoded((values - low) / (high - low or 1))
    return {
        "levels": levels,
        "x": [to_json_value(left), to_json_value(right)],
        "y": [to_json_value(low), to_json_value(high)],
    }


def _image(values: Floats, bottom: float, top: float) -> dict[str, Any]:
    return {
        "levels": _encoded(values),
        "bins": values.shape[1],
        "y": [to_json_value(bottom), to_json_value(top)],
    }


def _encoded(fractions: Floats) -> str:
    levels = np.where(np.isnan(fractions), _MASKED, fractions * (_MASKED - 1) + 0.5)
    return base64.b64encode(levels.astype(np.uint8).tobytes()).decode()


def to_json_value(value: Any) -> Any:
    if isinstance(value, float):
        return float(f"{value:.10g}") if math.isfinite(value) else None
    return value
