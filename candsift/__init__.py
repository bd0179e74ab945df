"""Rank folded pulsar candidates."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from candsift.candidate import Candidate as Candidate
    from candsift.errors import CandsiftError as CandsiftError
    from candsift.errors import UnreadableError as UnreadableError
    from candsift.learning.export import model_from_estimator as model_from_estimator
    from candsift.learning.model import load_model as load_model
    from candsift.learning.recipe import Recipe as Recipe
    from candsift.learning.training import train as train
    from candsift.pipeline.adapting import adapt as adapt
    from candsift.pipeline.completeness_run import completeness as completeness
    from candsift.pipeline.extraction import extract as extract
    from candsift.pipeline.notebook import evaluate as evaluate
    from candsift.pipeline.notebook import plot as plot
    from candsift.pipeline.notebook import study as study
    from candsift.pipeline.to_file import extract_to_file as extract_to_file
    from candsift.readers.files import read as read
    from candsift.sifting.birdies import read_birdies as read_birdies
    from candsift.sifting.catalog import read_catalog as read_catalog
    from candsift.sifting.ranking import rank as rank
    from candsift.sifting.source_list import list_sources as list_sources
    from candsift.tables.labelled import attach_labels as attach_labels

# onnxruntime's own builds report their use to Microsoft, unless this is set before they load.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

# Resolved on first use, so that `candsift --help` loads no numerical library.
_HOMES = {
    "Candidate": "candidate",
    "CandsiftError": "errors",
    "Recipe": "learning.recipe",
    "UnreadableError": "errors",
    "adapt": "pipeline.adapting",
    "attach_labels": "tables.labelled",
    "completeness": "pipeline.completeness_run",
    "evaluate": "pipeline.notebook",
    "extract": "pipeline.extraction",
    "extract_to_file": "pipeline.to_file",
    "list_sources": "sifting.source_list",
    "load_model": "learning.model",
    "model_from_estimator": "learning.export",
    "plot": "pipeline.notebook",
    "rank": "sifting.ranking",
    "read": "readers.files",
    "read_birdies": "sifting.birdies",
    "read_catalog": "sifting.catalog",
    "study": "pipeline.notebook",
    "train": "learning.training",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("candsift.provenance").version()
    if name == "selection":
        return import_module("candsift.selection")
    if name in _HOMES:
        globals()[name] = getattr(import_module(f"candsift.{_HOMES[name]}"), name)
        return globals()[name]
    raise AttributeError(f"module 'candsift' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "selection"]
