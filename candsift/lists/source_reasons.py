"""The reason for a verdict, for lists of sources from before they had that column."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import polars as pl

from candsift.candidate import Candidate
from candsift.errors import UnreadableError
from candsift.features.refined_fold import refine
from candsift.scoring.model import load_model
from candsift.sifting.judging import judge
from candsift.sifting.measurements import Measurements

_bundled_model = cache(load_model)


def find_reason(content: Candidate | UnreadableError, row: Mapping[str, Any]) -> str:
    """The row's own. A source with none gets the bundled model's, if that has the same verdict."""
    is_source = bool(row.get("detections"))
    if row.get("reason") or not is_source or isinstance(content, UnreadableError):
        return row.get("reason") or ""
    # A reason does not depend on the position, so a file that has none needs no warning.
    own = refine(content).numbers | {"format": content.format, "ra": 0.0, "dec": 0.0}
    table = pl.DataFrame([own])
    judged = judge(_bundled_model(), table, Measurements.of(table), jobs=1)
    agrees = judged.is_pulsar[0] == (row.get("verdict") == "pulsar")
    return judged.reasons[0] if agrees else ""
