"""A candidate, a table or a model, in words."""

from pathlib import Path

import polars as pl

from candsift.compiling import announce_first_run
from candsift.errors import CandsiftError
from candsift.features.refined_fold import refine
from candsift.features.registry import FEATURES
from candsift.lists.files import is_ranked
from candsift.plots.captions import describe_observation, describe_signal
from candsift.readers.files import read
from candsift.readers.inputs import find_inputs
from candsift.scoring.model import load_model
from candsift.scoring.model_file import is_model_file
from candsift.tables import read_table
from candsift.tables.columns import (
    drop_unreadable_rows,
    find_feature_columns,
    find_label_columns,
    get_texts,
)

_MOST_LISTED = 10


def describe(path: Path) -> dict[str, str]:
    if path.is_dir():
        raise CandsiftError(f"{path}: is a folder; name one file")
    if path.suffix in (".joblib", ".pkl") or _starts_like_a_model(path):
        return _model(path)
    inventory = find_inputs([path])
    if inventory.containers:
        raise CandsiftError(f"{path}: is a tar or a zip file; name a member, as {path}/MEMBER")
    return _table(path) if inventory.tables else _candidate(path)


def _starts_like_a_model(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        return is_model_file(stream.read(100))


def _candidate(path: Path) -> dict[str, str]:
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


def _table(path: Path) -> dict[str, str]:
    table = read_table(path)
    if is_ranked(table):
        return _list(path, table)
    readable, features = drop_unreadable_rows(table), find_feature_columns(table)
    facts = {"Table": str(path), "Candidates": f"{len(readable):,}"}
    for name in ("format", "feature_version", *find_label_columns(table.columns)):
        if name in table.columns:
            facts[name.replace("_", " ").capitalize()] = _counts(readable[name])
    facts["Features"] = f"{len(features)}: {', '.join(features)}"
    facts["Other columns"] = (
        ", ".join(name for name in table.columns if name not in features) or "none"
    )
    if len(readable) < len(table):
        facts["Unreadable"] = f"{len(table) - len(readable):,}, in the column error"
        failures = table.filter(pl.col("error") != "").head(_MOST_LISTED).iter_rows(named=True)
        facts |= {
            f"  {n}": f"{row.get('path')}: {row['error']}" for n, row in enumerate(failures, 1)
        }
    return facts


def _list(path: Path, table: pl.DataFrame) -> dict[str, str]:
    kind = "Sources" if "detections" in table.columns else "Candidates"
    facts = {"List": str(path), kind: f"{len(table):,}"}
    for name in ("verdict", "label", "model", "catalogs", "candsift_version"):
        if len(texts := get_texts(table, name).replace("", None).drop_nulls()):
            facts[name.replace("_", " ").capitalize()] = _counts(texts)
    return facts | {"Columns": ", ".join(table.columns)}


def _counts(column: pl.Series) -> str:
    counts = column.value_counts(sort=True, name=" n").head(_MOST_LISTED).iter_rows()
    return ", ".join(f"{value} ({n:,})" for value, n in counts)


def _model(path: Path) -> dict[str, str]:
    model = load_model(path)
    figures = (
        f"{name} {value:.4g}" if isinstance(value, float) else f"{name} {value}"
        for name, value in model.metrics.items()
    )
    return {
        "Model": str(path),
        "Classifier": model.classifier + ", adapted" * bool(model.corrections),
        "Features": f"{', '.join(model.graph.features)} (version {model.feature_version})",
        "Threshold": f"{model.threshold:.4f}",
        "Valid for": ", ".join(model.formats) or "every format",
        "Trained on": ", ".join(
            f"{name}: {value}" for name, value in model.training.items() if value != ""
        )
        or "not recorded",
        "Cross-validated": ", ".join(figures) or "not recorded",
    }
