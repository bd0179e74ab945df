"""Offer the commands `evaluate`, `study` and `plot` as Python functions.

Each takes files, or the tables and candidates that have already been read from them.
"""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from candsift import provenance
from candsift.candidate import Candidate
from candsift.catalog.pulsars import Catalog
from candsift.cores import count_workers
from candsift.errors import CandsiftError
from candsift.extraction.in_memory import extract
from candsift.features.refined_fold import refine
from candsift.labels.files import LabelFiles
from candsift.labels.labelled import Labelled, attach_labels
from candsift.lists.sources import read_source_detections
from candsift.readers.files import read
from candsift.readers.inputs import Inputs, list_inputs
from candsift.scoring.metrics import evaluate_model
from candsift.scoring.model import Model, load_model
from candsift.sifting.ranking import rank
from candsift.tables.candidate_files import read_first_candidate

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from candsift.experiments.report import StudyReport

Data = Labelled | pl.DataFrame | Inputs


def evaluate(
    data: Data, model: Model | str | Path | None = None, *, labels: LabelFiles | None = None
) -> dict[str, float]:
    """Return a model's recall, precision, F1 and counts on labelled data, at its own threshold.

    `data` is any input of `extract`, a feature table, or the result of `attach_labels`.
    `model` is a model or its file, and by default the bundled one.
    """
    return evaluate_model(_to_model(model), _to_labelled(data, labels, jobs=None))


def study(
    data: Data,
    output: str | Path | None = None,
    *,
    labels: LabelFiles | None = None,
    repeats: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
) -> "StudyReport":
    """Repeat the experiments of Lin and Li, and of Koul and Chhikara, and return the report.

    `data` is as for `evaluate`. If `output` is given, the report is also saved in that folder.
    `repeats` is the number of 70/30 splits into training and test data.
    """
    from candsift.experiments.report import StudyReport, check_folder
    from candsift.experiments.study import run_study

    if output:
        check_folder(Path(output), force=False)
    if isinstance(data, Labelled | pl.DataFrame):
        input_name = "a table in Python"
    else:
        data = list_inputs(data)
        input_name = provenance.name_inputs(data)
    labelled = _to_labelled(data, labels, jobs)
    results = run_study(labelled, repeats=repeats, seed=seed, jobs=count_workers(jobs))
    report = StudyReport(results, input_name)
    if output:
        report.save(output)
    return report


def plot(
    candidate: Candidate | str | os.PathLike[str] | pl.DataFrame | Mapping[str, Any],
    model: Model | str | Path | None = None,
    *,
    catalog: Catalog | None = None,
) -> "Figure":
    """Return the diagnostic plot of a file, a `Candidate`, or one row of a table or a ranked list.

    A row of a ranked list keeps its score and its name, and a row of a list of sources gives
    that source's page. With `model` or `catalog`, the row's own file is scored and plotted instead.
    """
    from candsift.plots.diagnostic_plot import draw_diagnostic_plot
    from candsift.plots.source_page import draw_source_page
    from candsift.plots.source_values import find_source_rows, gather_source

    row: dict[str, Any] = {}
    if isinstance(candidate, Candidate):
        path = candidate.source or candidate.id
    elif isinstance(candidate, str | os.PathLike):
        path = os.fspath(candidate)
        candidate = read(candidate)
    else:
        rows = candidate if isinstance(candidate, pl.DataFrame) else pl.DataFrame([candidate])
        if len(rows) != 1 or "path" not in rows.columns:
            raise CandsiftError(
                "plot needs exactly one row, with the column path. Give it one such as ranked[0]."
            )
        if find_source_rows(rows)[0] and not (model or catalog):
            return draw_source_page(gather_source(rows, read_source_detections(rows, Path("."))))
        row = rows.row(0, named=True)
        path, candidate = read_first_candidate(rows, Path("."))
    refined = refine(candidate)
    if "score" not in row or model or catalog:
        values = {"path": path, "format": candidate.format, "id": candidate.id} | refined.numbers
        row = rank(pl.DataFrame([values]), _to_model(model), catalog=catalog).row(0, named=True)
    return draw_diagnostic_plot(refined, row)


def _to_model(model: Model | str | Path | None) -> Model:
    return model if isinstance(model, Model) else load_model(model)


def _to_labelled(data: Data, labels: LabelFiles | None, jobs: int | None) -> Labelled:
    """Extract the data if it is still files, and attach labels unless it has them already."""
    if isinstance(data, Labelled):
        return attach_labels(data.table, labels) if labels else data
    table = data if isinstance(data, pl.DataFrame) else extract(data, jobs=jobs)
    return attach_labels(table, labels)
