"""`evaluate`, `study` and `plot` for Python: each takes files, or what has been read of them."""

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
    """A model's recall, precision, F1 and counts, at its own threshold.

    `data` is any input of `extract`, a feature table, or the result of `attach_labels`.
    """
    return evaluate_model(_loaded(model), _labelled(data, labels, None)[0])


def study(
    data: Data,
    output: str | Path | None = None,
    *,
    labels: LabelFiles | None = None,
    repeats: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
) -> "StudyReport":
    """Both papers' experiments, on `data` as for `evaluate`. `output` is a folder to save it in."""
    from candsift.experiments.report import StudyReport, check_folder
    from candsift.experiments.study import run_study

    if output:
        check_folder(Path(output), force=False)
    labelled, name = _labelled(data, labels, jobs)
    results = run_study(labelled, repeats=repeats, seed=seed, jobs=count_workers(jobs))
    report = StudyReport(results, name)
    if output:
        report.save(output)
    return report


def plot(
    candidate: Candidate | str | os.PathLike[str] | pl.DataFrame | Mapping[str, Any],
    model: Model | str | Path | None = None,
    *,
    catalog: Catalog | None = None,
) -> "Figure":
    """The diagnostic sheet of a file, a `Candidate`, or one row of a table or a ranked list."""
    from candsift.plots.diagnostic_plot import draw_diagnostic_plot

    row: dict[str, Any] = {}
    if isinstance(candidate, Candidate):
        path = candidate.source or candidate.id
    elif isinstance(candidate, str | os.PathLike):
        path, candidate = os.fspath(candidate), read(candidate)
    else:
        rows = candidate if isinstance(candidate, pl.DataFrame) else pl.DataFrame([candidate])
        if len(rows) != 1 or "path" not in rows.columns:
            raise CandsiftError("plot takes one row that has a path, such as ranked[0]")
        row, (path, candidate) = rows.row(0, named=True), read_first_candidate(rows, Path("."))
    refined = refine(candidate)
    if "score" not in row or model or catalog:
        own = {"path": path, "format": candidate.format, "id": candidate.id} | refined.numbers
        row = rank(pl.DataFrame([own]), _loaded(model), catalog=catalog).row(0, named=True)
    return draw_diagnostic_plot(refined, row)


def _loaded(model: Model | str | Path | None) -> Model:
    return model if isinstance(model, Model) else load_model(model)


def _labelled(data: Data, labels: LabelFiles | None, jobs: int | None) -> tuple[Labelled, str]:
    """Also what a report should call the input."""
    if isinstance(data, Labelled):
        return attach_labels(data.table, labels) if labels else data, "a table in Python"
    if isinstance(data, pl.DataFrame):
        return attach_labels(data, labels), "a table in Python"
    table = extract(inputs := list_inputs(data), jobs=jobs)
    return attach_labels(table, labels), provenance.name_inputs(inputs)
