"""A trained model: everything that scoring needs, as plain data."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from candsift.atomic import replace_atomically
from candsift.errors import CandsiftError
from candsift.features.registry import FEATURE_VERSION, FEATURES, FEWEST_BINS, FORMAT_BOUND_FEATURES
from candsift.provenance import name_with_checksum
from candsift.scoring import model_file
from candsift.scoring.correction import Correction
from candsift.scoring.explanation import STEPS, Effects
from candsift.scoring.familiarity import Familiarity
from candsift.scoring.graph import Graph
from candsift.scoring.top_scale import TopScale
from candsift.tables.columns import find_rows_lacking, get_numbers, get_texts, normalise_name

_MAX_BYTES = 1 << 30


class Scores(NamedTuple):
    final: np.ndarray
    unadapted: np.ndarray
    """Before any correction."""


@dataclass(frozen=True, repr=False)
class Model:
    classifier: str
    graph: Graph
    threshold: float
    """A score at or above it has the verdict `pulsar`."""
    formats: list[str] = field(default_factory=list)
    """The only formats that the model is valid for; empty if it is valid for all."""
    feature_version: int = FEATURE_VERSION
    training: dict[str, Any] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    """On out-of-fold or held-out scores."""
    effects: Effects | None = None
    familiarity: Familiarity | None = None
    corrections: list[Correction] = field(default_factory=list)
    top_scale: TopScale | None = None
    fallback: "Model | None" = None
    """For the rows of a table from before the features that `graph` needs."""
    by_format: dict[str, "Model"] = field(default_factory=dict)
    """For formats that hold other evidence than `graph` knows. Each has this model's threshold."""
    source: str = ""
    """The name of its file, and the start of that file's SHA-256."""

    def __repr__(self) -> str:
        count = len(self.features)
        return f"<Model {self.classifier}: {count} features, threshold {self.threshold:.4g}>"

    @property
    def features(self) -> list[str]:
        parts: list[Graph | Correction] = [self.graph, *self.corrections]
        return list(dict.fromkeys(name for part in parts for name in part.features))

    @property
    def is_bundled(self) -> bool:
        return self.training.get("data") == "simulated" and "adapted_pulsars" not in self.training

    def score(self, table: pl.DataFrame, jobs: int = 1) -> np.ndarray:
        """A score from 0 to 1 for each row; NaN for a row that has none of the features."""
        return self.scores(table, jobs).final

    def scores(self, table: pl.DataFrame, jobs: int = 1) -> Scores:
        scores = np.empty((2, len(table)))
        for rows, model, inputs in self.shares(table):
            slices = inputs.iter_slices(max(len(inputs) // jobs + 1, 10_000))
            with ThreadPoolExecutor(jobs) as threads:
                own = np.hstack([scores[:, :0], *threads.map(model._scores, slices)])
            scores[:, rows] = _rescaled(own, model.threshold, self.threshold)
        scores[:, get_numbers(table, "n_bins") < FEWEST_BINS] = 0
        return Scores(*scores)

    def shares(self, table: pl.DataFrame) -> Iterator[tuple[np.ndarray, "Model", pl.DataFrame]]:
        """Which rows this model scores and which each stand-in does, with their `inputs`."""
        is_left = np.ones(len(table), bool)
        parts = [(self.falls_back(table), self.fallback)]
        for name, own in self.by_format.items():
            is_own = (get_texts(table, "format") == name).to_numpy()
            if "dm" in table.columns:
                # With no DM there is no DM curve, so the fold is judged as any time series is.
                is_own = is_own & ~np.isnan(get_numbers(table, "dm"))
            parts.append((is_own, replace(own, corrections=self.corrections)))
        for is_own, model in [*parts, (is_left, self)]:
            if model and ((rows := is_own & is_left).any() or (model is self and not len(table))):
                yield rows, model, model.inputs(table if rows.all() else table.filter(rows))
                is_left &= ~rows

    def falls_back(self, table: pl.DataFrame) -> np.ndarray:
        """Which rows lack a feature that only the fallback can do without."""
        if self.fallback is None:
            return np.zeros(len(table), bool)
        newer = [name for name in self.graph.features if name not in self.fallback.features]
        is_absent = not set(map(normalise_name, newer)) <= set(map(normalise_name, table.columns))
        return find_rows_lacking(table, newer) | is_absent

    def inputs(self, table: pl.DataFrame) -> pl.DataFrame:
        """The model's columns of the table. Refuses a table that the model is not valid for."""
        numeric = [name for name, kind in table.schema.items() if kind.is_numeric()]
        spellings = {normalise_name(name): name for name in numeric} | {
            name: name for name in numeric
        }
        columns = {
            name: spellings.get(name, spellings.get(normalise_name(name))) for name in self.features
        }
        if missing := [name for name, column in columns.items() if column is None]:
            raise CandsiftError(
                f"the model needs features that are missing from the input: {', '.join(missing)}. "
                "Score candidate files, or train a model on this table's own columns"
            )
        if lacking := int(find_rows_lacking(table, self.features).sum()):
            names = ", ".join(
                name for name in self.features if find_rows_lacking(table, [name]).any()
            )
            raise CandsiftError(
                f"the model needs {names}, which {lacking:,} rows of the input lack; "
                "extract their files again"
            )
        self._check_meanings(table)
        return table.select(table[str(column)].alias(name) for name, column in columns.items())

    def save(self, path: str | Path) -> None:
        data = model_file.pack(_stored(self))
        parse_model(data)  # Never replace a model with one that would not load.
        with replace_atomically(path) as scratch:
            scratch.write_bytes(data)

    def _scores(self, inputs: pl.DataFrame) -> np.ndarray:
        scores = self.graph.probabilities(inputs)
        if self.top_scale:
            scores = self.top_scale.applied(scores, inputs)
        unadapted = scores
        for correction in self.corrections:
            scores = correction.applied(scores, inputs)
        has_any = pl.any_horizontal(pl.all().cast(pl.Float64).is_finite().fill_null(False))
        return np.where(inputs.select(has_any).to_series().to_numpy(), [scores, unadapted], np.nan)

    def _check_meanings(self, table: pl.DataFrame) -> None:
        if self.formats and "format" in table.columns:
            others = set(table["format"].drop_nulls().unique()) - {*self.formats, ""}
            if others:
                bound = ", ".join(name for name in self.features if name in FORMAT_BOUND_FEATURES)
                raise CandsiftError(
                    f"the model uses {bound}, learnt from {', '.join(self.formats)} files; L5 to "
                    f"L8 mean something else in the input's {', '.join(sorted(others))} format"
                )
        if "feature_version" in table.columns and set(self.features) & set(FEATURES):
            others = set(table["feature_version"].drop_nulls().unique()) - {self.feature_version}
            if others:
                raise CandsiftError(
                    f"the model knows version {self.feature_version} of the features, but the "
                    f"input has version {max(others)}; extract or train again"
                )


def _rescaled(scores: np.ndarray, threshold: float, wanted: float) -> np.ndarray:
    """With the same order and the same verdicts, at another threshold."""
    return scores if threshold == wanted else np.interp(scores, [0, threshold, 1], [0, wanted, 1])


def load_model(path: str | Path | None = None) -> Model:
    """Load a model file, or the bundled model of that name. It runs no code from the file."""
    file = model_file.find_model(path)
    try:
        if file.stat().st_size > _MAX_BYTES:
            raise CandsiftError(f"is past the limit of {_MAX_BYTES >> 20:,} MiB for a model")
        model = parse_model(data := file.read_bytes())
        model.graph.check()
        return replace(model, source=name_with_checksum(file, data))
    except OSError as error:
        raise CandsiftError(f"{file}: cannot be read: {error.strerror}") from error
    except CandsiftError as error:
        raise CandsiftError(f"{file}: {error}") from error


def parse_model(data: bytes) -> Model:
    try:
        return _model(model_file.unpack(data))
    except (KeyError, ValueError, TypeError, RecursionError) as error:
        raise CandsiftError(f"is a damaged model file ({type(error).__name__}: {error})") from error


def _stored(model: Model) -> dict[str, Any]:
    return {
        "classifier": model.classifier,
        **model_file.store_graph(model.graph),
        "feature_version": model.feature_version,
        "threshold": model.threshold,
        "formats": model.formats,
        "training": model.training,
        "metrics": model.metrics,
        "effects": model_file.store_arrays(model.effects),
        "familiarity": model_file.store_arrays(model.familiarity),
        "corrections": [model_file.store_correction(each) for each in model.corrections],
        "top_scale": model.top_scale and asdict(model.top_scale),
        "fallback": model.fallback and _stored(model.fallback),
        "by_format": {name: _stored(own) for name, own in model.by_format.items()},
    }


def _model(stored: dict[str, Any]) -> Model:
    graph = model_file.restore_graph(stored)
    n = len(graph.features)
    effects, familiarity = stored["effects"], stored["familiarity"]
    return Model(
        classifier=model_file.expect(stored["classifier"], str),
        graph=graph,
        threshold=model_file.expect_fraction(stored["threshold"]),
        formats=[
            model_file.expect(name, str) for name in model_file.expect(stored["formats"], list)
        ],
        feature_version=model_file.expect(stored["feature_version"], int),
        training=model_file.expect_flat_dict(stored["training"], str | int | float),
        metrics=model_file.expect_flat_dict(stored["metrics"], int | float),
        effects=model_file.restore_arrays(
            Effects, effects, (n, STEPS - 1), (n, STEPS + 1), (2, n), (2, n)
        ),
        familiarity=model_file.restore_arrays(Familiarity, familiarity, (2, n), (-1, n), (1,)),
        corrections=[
            model_file.restore_correction(each)
            for each in model_file.expect(stored["corrections"], list)
        ],
        top_scale=_top_scale(stored["top_scale"], graph.features),
        fallback=None if stored["fallback"] is None else _model(stored["fallback"]),
        by_format={
            name: _model(own)
            for name, own in model_file.expect_flat_dict(stored["by_format"], dict).items()
        },
    )


def _top_scale(stored: Any, features: list[str]) -> TopScale | None:
    if stored is None:
        return None
    if stored["log_snr_feature"] not in features:
        raise ValueError("the scale's feature is not the model's")
    return TopScale(model_file.expect_fraction(stored["start"]), stored["log_snr_feature"])
