"""Pack one candidate's panels and facts for the review page, in as few bytes as will do."""

import base64
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from candsift.candidate import Candidate, Floats
from candsift.errors import CandsiftError, UnreadableError
from candsift.exports.ephemeris import format_par, make_ephemeris
from candsift.exports.refolding import format_follow_up_commands, format_refold_commands
from candsift.features.refined_fold import Refined, refine
from candsift.plots.captions import describe_observation, describe_signal
from candsift.plots.panels import Panels, compute_panels, compute_spin_plane, compute_spin_range

# The pixels of the images are most of the page's size, so the images are kept small.
_MOST_BINS = 128
_MOST_IMAGE_ROWS = 64
_MOST_PIXELS = 4096
_MOST_DM_POINTS = 260
_MOST_DETECTIONS = 6
# Each value is sent as one byte. static/drawing.js reads them.
_TOP_LEVEL = 254
_MASKED_LEVEL = 255
_PROFILE_TURNS = 2
_FEWEST_SUBINTS_FOR_PERIOD_CURVE = 3
# Detections are of one epoch if their MJDs agree to this many decimals (about 15 minutes).
_EPOCH_DECIMALS = 2


def pack_panels(
    candidate: Candidate | UnreadableError, row: Mapping[str, Any], detections: pl.DataFrame
) -> dict[str, Any]:
    """Return all that the page shows of a candidate beside the list, as values for JSON.

    `row` is its row of the ranked list, and `detections` are all the rows of its source.
    """
    others = _pack_other_detections(row, detections)
    if isinstance(candidate, UnreadableError):
        return others | {"error": candidate.cause}
    refined = refine(candidate)
    return others | _pack_ephemeris(candidate, refined) | _pack_plots(refined, row)


def _pack_other_detections(row: Mapping[str, Any], detections: pl.DataFrame) -> dict[str, Any]:
    if len(detections) < 2:
        return {"otherCount": 0, "others": []}
    others = detections.filter(pl.col("row") != row["row"])
    by_snr = others.sort("snr", descending=True, nulls_last=True)
    # The best of each epoch come first, so that one night's harmonics cannot fill the list.
    is_best_of_epoch = pl.col("mjd").round(_EPOCH_DECIMALS).is_first_distinct()
    shown = by_snr.sort(~is_best_of_epoch, maintain_order=True).head(_MOST_DETECTIONS)
    return {
        "otherCount": len(others),
        "others": [
            {name: to_json_value(value) for name, value in detection.items()}
            for detection in shown.select("id", "path", "mjd", "period", "snr").to_dicts()
        ],
    }


def _pack_ephemeris(candidate: Candidate, refined: Refined) -> dict[str, str]:
    """Return the ephemeris and the commands that fold with it, or nothing if it cannot be made."""
    raw_file = candidate.raw_file
    try:
        ephemeris = make_ephemeris(refined)
        return {
            "par": format_par(ephemeris),
            "refold": "\n".join(format_refold_commands(ephemeris, candidate, raw_file)),
            "followUp": "\n".join(format_follow_up_commands(candidate, "candidate.par", raw_file)),
        }
    except CandsiftError:
        return {}


def _pack_plots(refined: Refined, row: Mapping[str, Any]) -> dict[str, Any]:
    fold, stored = refined.fold, refined.stored
    n_bins = min(len(fold.profile), _MOST_BINS)
    most_rows = min(_MOST_PIXELS // n_bins, _MOST_IMAGE_ROWS)
    shown = compute_panels(refined, most_rows, _MOST_BINS)
    packed = {
        "header": list((describe_signal(refined, row) | describe_observation(stored)).items()),
        "profile": _pack_curve(shown.profile, 0, _PROFILE_TURNS),
        "subints": _pack_image(shown.subints, 0, shown.duration) | {"label": shown.time_label},
        "growth": _pack_curve(shown.growth, 0, shown.duration),
    }
    if len(shown.subbands):
        packed["subbands"] = _pack_image(shown.subbands, *shown.band_mhz)
    is_dm_curve_finite = np.isfinite(shown.dm_curve).all() and np.isfinite(shown.dm_trials).all()
    if len(shown.dm_curve) > 1 and is_dm_curve_finite:
        packed["dmCurve"] = _pack_dm_curve(refined, shown)
    if len(shown.subints) >= _FEWEST_SUBINTS_FOR_PERIOD_CURVE and fold.duration_s > 0:
        half_width_us, _ = compute_spin_range(fold, shown)
        (power,) = compute_spin_plane(shown, with_derivative=False)
        packed["periodCurve"] = _pack_curve(power, -half_width_us, half_width_us)
    return packed


def _pack_dm_curve(refined: Refined, shown: Panels) -> dict[str, Any]:
    """Return the DM curve at evenly spaced DMs, with the best DM and the stored one."""
    lowest_dm, highest_dm = shown.dm_trials.min(), shown.dm_trials.max()
    even_dms = np.linspace(lowest_dm, highest_dm, len(shown.dm_trials))
    order = np.argsort(shown.dm_trials)
    curve = np.interp(even_dms, shown.dm_trials[order], shown.dm_curve[order])
    # Each point is the highest of its trials, so that a narrow peak is not lost.
    trials_per_point = math.ceil(len(curve) / _MOST_DM_POINTS)
    peaks = np.maximum.reduceat(curve, np.arange(0, len(curve), trials_per_point))
    return _pack_curve(peaks, even_dms[0], even_dms[-1]) | {
        "label": shown.dm_label,
        "best": to_json_value(refined.fold.dm),
        "stored": to_json_value(refined.stored.dm) if refined.differs else None,
    }


def _pack_curve(values: Floats, left: float, right: float) -> dict[str, Any]:
    """Return a curve whose values are evenly spaced from `left` to `right`."""
    low, high = values.min(), values.max()
    span = high - low if high != low else 1
    return {
        "levels": _encode_levels((values - low) / span),
        "x": [to_json_value(left), to_json_value(right)],
        "y": [to_json_value(low), to_json_value(high)],
    }


def _pack_image(fractions: Floats, bottom: float, top: float) -> dict[str, Any]:
    """Return an image of shape [row, phase bin], whose rows run from `bottom` to `top`."""
    _, n_bins = fractions.shape
    return {
        "levels": _encode_levels(fractions),
        "bins": n_bins,
        "y": [to_json_value(bottom), to_json_value(top)],
    }


def _encode_levels(fractions: Floats) -> str:
    """Return values from 0 to 1, or NaN where masked, as one byte each in base64."""
    levels = np.where(np.isnan(fractions), _MASKED_LEVEL, np.floor(fractions * _TOP_LEVEL + 0.5))
    return base64.b64encode(levels.astype(np.uint8).tobytes()).decode()


def to_json_value(value: Any) -> Any:
    """Return a float to 10 significant figures, or None if it is not finite. Others are kept."""
    if isinstance(value, float):
        return float(f"{value:.10g}") if math.isfinite(value) else None
    return value
