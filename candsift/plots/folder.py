"""A folder of many candidates' sheets, drawn on all cores."""

import itertools
import logging
import os
import warnings
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl
from joblib import Parallel, delayed

from candsift.candidate import Candidate
from candsift.errors import UnreadableError, WouldReplaceError
from candsift.outputs import PICTURE, check_replaceable
from candsift.plots.beam_map import BeamMaps
from candsift.plots.diagnostic_plot import write_diagnostic_plot
from candsift.progress import show_progress
from candsift.readers.names import make_plot_name
from candsift.tables.candidate_files import read_candidates

log = logging.getLogger(__name__)

_SHEETS_WORTH_WORKERS = 16


def write_diagnostic_plots(
    ranked: pl.DataFrame, maps: BeamMaps, folder: Path, jobs: int = 1
) -> tuple[int, int]:
    """One PNG for each row, whose `row` is its place in `maps`. Returns how many were drawn,
    and how many could not be."""
    rows = ranked.to_dicts()
    uses = Counter(os.path.basename(path).lower() for path in ranked["path"])
    parallel = Parallel(jobs if len(rows) >= _SHEETS_WORTH_WORKERS else 1, return_as="generator")
    tasks = (
        delayed(_draw)(
            content,
            rows[row] | {"beams": maps.of(rows[row]["row"])},
            _target(folder, rows[row]["path"], uses),
        )
        for row, content in read_candidates(ranked)
    )
    failures = 0
    with show_progress("Drawing", len(rows)) as advance:
        for problem in parallel(tasks):
            if problem:
                log.warning("%s", problem)
                failures += 1
            advance(1)
    return len(rows) - failures, failures


def _draw(content: Candidate | UnreadableError, row: dict[str, Any], target: Path) -> str | None:
    if isinstance(content, UnreadableError):
        return str(content)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # A letter that the font lacks shows as a box.
        write_diagnostic_plot(content, row, target)
    return None


def _target(folder: Path, path: str, uses: Counter[str]) -> Path:
    """A name that no other candidate has, and that no one else's plot is under."""
    name = make_plot_name(path, uses[os.path.basename(path).lower()] > 1)
    for target in (folder / f"{name}{'.candsift' * count}.png" for count in itertools.count()):
        with suppress(WouldReplaceError):
            check_replaceable(target, PICTURE, force=False)
            break
    return target
