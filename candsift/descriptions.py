"""Describe a candidate, a table, a list or a model, for `candsift info`."""

from pathlib import Path

import polars as pl

from candsift.compiling import announce_first_run
from candsift.errors import CandsiftError
from candsift.features.refined_fold import refine
from candsift.features.registry import FEATURES
from candsift.lists.files import is_ranked
from candsift.lists.headers import read_start
from candsift.plots.captions import describe_observation, describe_signal
from candsift.readers.files import read
from candsift.readers.inputs import find_inputs
from candsift.scoring.model import load_model
from candsift.scoring.model_file import is_model_file
from candsift.tables import read_table
from candsift.tables.column_names import find_feature_columns, find_label_columns
from candsift.tables.incomplete_rows import drop_unreadable_rows
from candsift.tables.values import get_texts

# No more than this many values of a column, or unreadable files, are listed.
_MOST_LISTED = 10


def describe(path: Path) -> dict[str, str]:
    """Return the main facts about a file, as texts under their headings."""
    if path.is_dir():
        raise CandsiftError(f"{path}: is a folder. Name one file in it.")
    if path.suffix in (".joblib", ".pkl") or is_model_file(read_start(path)):
        return _describe_model(path)
    inventory = find_inputs([path])
    if inventory.containers:
        raise CandsiftError(
            f"{path}: is a tar or a zip file. Name one file in it, as {path}/MEMBER."
        )
    if not inventory.tables:
        return _describe_candidate(path)
    table = read_table(path)
    return _describe_list(path, table) if is_ranked(table) else _describe_table(path, table)


def _describe_candidate(path: Path) -> dict[str, str]:
    announce_first_run()
    candidate = read(path)
    refined = refine(candidate)
    numbers = refined.numbers
    return (
        {"Candidate": str(path), "Format": candidate.format, "ID": candidate.id}
        | describe_signal(refined, {})
        | describe_observation(candidate)
        | {name: f"{numbers[name]:<10.4g} {feature.meaning}" for name, feature in FEATURES.items()}
    )


def _describe_table(path: Path, table: pl.DataFrame) -> dict[str, str]:
    readable = drop_unreadable_rows(table)
    facts = {"Table": str(path), "Candidates": f"{len(readable):,}"}
    for name in ("format", "feature_version", *find_label_columns(table.columns)):
        if name in table.columns:
            facts[_to_heading(name)] = _format_value_counts(readable[name])
    features = find_feature_columns(table)
    other_columns = [name for name in table.columns if name not in features]
    facts["Features"] = f"{len(features)}: {', '.join(features)}"
    facts["Other columns"] = ", ".join(other_columns) or "none"
    if len(readable) < len(table):
        facts["Unreadable"] = f"{len(table) - len(readable):,} (the column error gives each cause)"
        failures = table.filter(pl.col("error") != "").head(_MOST_LISTED)
        for number, row in enumerate(failures.iter_rows(named=True), start=1):
            facts[f"  {number}"] = f"{row.get('path')}: {row['error']}"
    return facts


def _describe_list(path: Path, table: pl.DataFrame) -> dict[str, str]:
    row_kind = "Sources" if "detections" in table.columns else "Candidates"
    facts = {"List": str(path), row_kind: f"{len(table):,}"}
    for name in ("verdict", "label", "model", "catalogs", "candsift_version"):
        texts = get_texts(table, name).replace("", None).drop_nulls()
        if not texts.is_empty():
            facts[_to_heading(name)] = _format_value_counts(texts)
    facts["Columns"] = ", ".join(table.columns)
    return facts


def _describe_model(path: Path) -> dict[str, str]:
    model = load_model(path)
    classifier = f"{model.classifier}, adapted" if model.corrections else model.classifier
    training = [f"{name}: {value}" for name, value in model.training.items() if value != ""]
    metrics = [
        f"{name} {value:.4g}" if isinstance(value, float) else f"{name} {value}"
        for name, value in model.metrics.items()
    ]
    return {
        "Model": str(path),
        "Classifier": classifier,
        "Features": f"{', '.join(model.graph.features)} (version {model.feature_version})",
        "Threshold": f"{model.threshold:.4f}",
        "Valid for": ", ".join(model.formats) or "every format",
        "Trained on": ", ".join(training) or "not recorded",
        "Cross-validated": ", ".join(metrics) or "not recorded",
    }


def _to_heading(column_name: str) -> str:
    return column_name.replace("_", " ").capitalize()


def _format_value_counts(column: pl.Series) -> str:
    """Return a column's commonest values, each with its count, as in "pfd (63), phcx (2)"."""
    # The space keeps the name of the counts apart from that of any column.
    counts = column.value_counts(sort=True, name=" count").head(_MOST_LISTED)
    return ", ".join(f"{value} ({count:,})" for value, count in counts.iter_rows())
