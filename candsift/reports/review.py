"""The review page: one HTML file with every candidate's panels inside it."""

import base64
import logging
import math
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from candsift.candidate import Candidate, Floats
from candsift.errors import UnreadableError
from candsift.progress import progress
from candsift.readers.names import PICTURE_ENDINGS, STEM_ENDINGS
from candsift.reports.pages import write_page
from candsift.reports.panels import panels, spin_plane, spin_reach
from candsift.reports.ranked_file import candidates_of
from candsift.reports.refined import observation_values, refined, signal_values
from candsift.tables.columns import ids_in
from candsift.tables.label_files import LABELS_VERSION

log = logging.getLogger(__name__)

_COLUMNS = (
    *("rank", "score", "verdict", "id", "path", "period", "dm", "snr"),
    *("known_pulsar", "known_harmonic", "group", "group_best", "flags", "reason"),
)
_MOST_BINS = 128
# An image's pixels are most of the page's size.
_MOST_PIXELS = 4096
_MOST_POINTS = 260
_MASKED = 255


def write_review(ranked: pl.DataFrame, path: Path, total: int | None = None) -> int:
    """Write the page, and return how many candidates' files could not be read.

    Those are still listed, with the cause in place of their panels.
    """
    ranked = ranked.with_columns(id=ids_in(ranked)).unique(
        ["path", "id"], keep="first", maintain_order=True
    )
    rows = ranked.fill_nan(None).to_dicts()
    entries = [
        {key: _plain(row.get(key)) for key in _COLUMNS} | {"rank": row.get("rank") or place}
        for place, row in enumerate(rows, 1)
    ]
    failures = 0
    with progress("Reading", len(rows)) as advance:
        for row, content in candidates_of(ranked):
            if isinstance(content, UnreadableError):
                log.warning("%s", content)
                entries[row]["error"] = content.cause
                failures += 1
            else:
                entries[row] |= _packed(content, rows[row]) | {"id": content.id}
            advance(1)
    page = {
        "candidates": entries,
        "labelsVersion": LABELS_VERSION,
        "endings": {"stem": STEM_ENDINGS, "picture": PICTURE_ENDINGS},
    }
    write_page(
        path, "review.html", page=page, title=path.stem, shown=len(rows), total=total or len(rows)
    )
    return failures


def _packed(stored: Candidate, row: dict[str, Any]) -> dict[str, Any]:
    seen = refined(stored)
    c = seen.fold
    most_rows = min(_MOST_PIXELS // min(len(c.profile), _MOST_BINS), 64)
    shown = panels(seen, most_rows, _MOST_BINS)
    packed = {
        "header": list((signal_values(seen, row) | observation_values(stored)).items()),
        **{name: _plain(seen.numbers[f"refined_{name}"]) for name in ("period", "dm", "snr")},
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
            "stored": _plain(stored.dm) if seen.differs else None,
        }
    if len(shown.subints) > 2 and c.duration_s > 0:
        micros = spin_reach(c, shown)[0]
        packed["periodCurve"] = _curve(spin_plane(shown, with_derivative=False)[0], -micros, micros)
    return packed


def _curve(values: Floats, left: float, right: float) -> dict[str, Any]:
    low, high = values.min(), values.max()
    levels = _encoded((values - low) / (high - low or 1))
    return {"levels": levels, "x": [_plain(left), _plain(right)], "y": [_plain(low), _plain(high)]}


def _image(values: Floats, bottom: float, top: float) -> dict[str, Any]:
    return {"levels": _encoded(values), "bins": values.shape[1], "y": [_plain(bottom), _plain(top)]}


def _encoded(fractions: Floats) -> str:
    levels = np.where(np.isnan(fractions), _MASKED, fractions * (_MASKED - 1) + 0.5)
    return base64.b64encode(levels.astype(np.uint8).tobytes()).decode()


def _plain(value: Any) -> Any:
    if isinstance(value, float):
        return float(f"{value:.8g}") if math.isfinite(value) else None
    return value
