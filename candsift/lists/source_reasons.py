"""Supply the reason for a verdict, which lists of sources from earlier releases do not hold."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import polars as pl

from candsift.candidate import Candidate
from candsift.errors import UnreadableError
from candsift.features.refined_fold import refine
from candsift.scoring.model import load_model
from candsift.sifting.judging import judge
from candsift.sifting.measurements import read_measurements

_load_bundled_model = cache(load_model)


def find_reason(content: Candidate | UnreadableError, row: Mapping[str, Any]) -> str:
    """Return the reason for a row's verdict, or "" if there is none to give.

    `content` is what was read from the row's file. A source that has no reason is given the bundled
    model's, provided that this model reaches the same verdict.
    """
    if row.get("reason"):
        return row["reason"]
    is_source = bool(row.get("detections"))
    if not is_source or isinstance(content, UnreadableError):
        return ""
    # A reason does not depend on the position, so a file that has none needs no warning.
    values = refine(content).numbers | {"format": content.format, "ra": 0.0, "dec": 0.0}
    table = pl.DataFrame([values])
    judged = judge(_load_bundled_model(), table, read_measurements(table), jobs=1)
    has_same_verdict = judged.is_pulsar[0] == (row.get("verdict") == "pulsar")
    return judged.reasons[0] if has_same_verdict else ""
