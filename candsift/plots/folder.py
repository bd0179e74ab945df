"""Write many candidates' diagnostic plots to one folder, in parallel."""

import logging
import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl
from joblib import Parallel, delayed

from candsift.candidate import Candidate
from candsift.errors import UnreadableError
from candsift.plots.beam_map import BeamMaps
from candsift.plots.diagnostic_plot import write_diagnostic_plot
from candsift.plots.png_files import choose_png_path
from candsift.progress import show_progress
from candsift.readers.names import make_plot_name
from candsift.tables.candidate_files import read_candidates

log = logging.getLogger(__name__)

# For fewer plots than this, starting worker processes costs more time than they save.
_MIN_PLOTS_FOR_WORKERS = 16


def write_diagnostic_plots(
    ranked: pl.DataFrame, maps: BeamMaps, folder: Path, jobs: int = 1
) -> tuple[int, int]:
    """Write a PNG for each row, and return how many were drawn and how many could not be.

    The column `row` gives each row's index in the list that `maps` was made from.
    """
    n_workers = jobs if len(ranked) >= _MIN_PLOTS_FOR_WORKERS else 1
    parallel = Parallel(n_workers, return_as="generator")
    n_failed = 0
    with show_progress("Drawing", len(ranked)) as advance:
        for problem in parallel(_make_tasks(ranked, maps, folder)):
            if problem:
                log.warning("%s", problem)
                n_failed += 1
            advance(1)
    return len(ranked) - n_failed, n_failed


def _make_tasks(ranked: pl.DataFrame, maps: BeamMaps, folder: Path) -> Iterator[Any]:
    """Read each row's file in turn, and yield the joblib task that draws it."""
    rows = ranked.to_dicts()
    name_counts = Counter(os.path.basename(path).lower() for path in ranked["path"])
    for index, content in read_candidates(ranked):
        row = rows[index]
        is_name_shared = name_counts[os.path.basename(row["path"]).lower()] > 1
        output = choose_png_path(folder, make_plot_name(row["path"], is_name_shared))
        yield delayed(_draw)(content, row | {"beams": maps.of(row["row"])}, output)


def _draw(content: Candidate | UnreadableError, row: dict[str, Any], output: Path) -> str | None:
    """Write the plot and return None, or return why the candidate's file could not be read."""
    if isinstance(content, UnreadableError):
        return str(content)
    write_diagnostic_plot(content, row, output)
    return None
