"""A trained model, which holds everything that scoring needs as plain data."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from candsift.atomic import replace_atomically
from candsift.errors import CandsiftError
from candsift.features.registry import FEATURE_VERSION, FEATURES, FEWEST_BINS, FORMAT_BOUND_FEATURES
from candsift.provenance import name_with_checksum
from candsift.scoring.correction import Correction
from candsift.scoring.explanation import Effects
from candsift.scoring.familiarity import Familiarity
from candsift.scoring.graph import Graph
from candsift.scoring.model_file import decode_model, encode_model, find_model_file
from candsift.scoring.top_scale import TopScale
from candsift.tables.column_names import normalise_name
from candsift.tables.incomplete_rows import find_rows_lacking
from candsift.tables.values import get_numbers, get_texts

# A model is read into memory whole, so a huge file that was named by mistake is refused unread.
_MAX_FILE_MIB = 1024
_MIN_ROWS_PER_THREAD = 10_000


class Scores(NamedTuple):
    """Each row's score from 0 to 1, after and before the corrections that adapting added."""

    final: np.ndarray
    unadapted: np.ndarray


@dataclass(frozen=True, repr=False)
class Model:
    """A classifier, its threshold, and a record of how it was trained."""

    classifier: str
    """The name of the kind of classifier, such as `gbdt`."""
    graph: Graph
    threshold: float
    """A score at or above this has the verdict `pulsar`."""
    formats: list[str] = field(default_factory=list)
    """The only file formats that the model is valid for, or empty if it is valid for all."""
    feature_version: int = FEATURE_VERSION
    training: dict[str, Any] = field(default_factory=dict)
    """Facts about its training, such as the number of pulsars and the seed."""
    metrics: dict[str, float] = field(default_factory=dict)
    """Recall, precision and so on, measured on out-of-fold or held-out scores."""
    effects: Effects | None = None
    familiarity: Familiarity | None = None
    corrections: list[Correction] = field(default_factory=list)
    top_scale: TopScale | None = None
    fallback: "Model | None" = None
    """The model for rows that an older release extracted, which lack features of `graph`."""
    by_format: dict[str, "Model"] = field(default_factory=dict)
    """Models for formats whose files hold different data. Each has this model's threshold."""
    source: str = ""
    """The name of its file, and the start of that file's SHA-256."""

    def __repr__(self) -> str:
        count = len(self.features)
        return f"<Model {self.classifier}: {count} features, threshold {self.threshold:.4g}>"

    @property
    def features(self) -> list[str]:
        """The names of the features that the classifier and its corrections use, each once."""
        parts: list[Graph | Correction] = [self.graph, *self.corrections]
        return list(dict.fromkeys(name for part in parts for name in part.features))

    @property
    def is_bundled(self) -> bool:
        """Whether this is the model that comes with candsift, not adapted to any survey."""
        return self.training.get("data") == "simulated" and "adapted_pulsars" not in self.training

    def score(self, table: pl.DataFrame, jobs: int = 1) -> np.ndarray:
        """Return a score from 0 to 1 for each row, or NaN if the row has none of the features."""
        return self.compute_scores(table, jobs).final

    def compute_scores(self, table: pl.DataFrame, jobs: int = 1) -> Scores:
        """Return each row's score both with and without the corrections, using `jobs` threads."""
        final, unadapted = np.empty(len(table)), np.empty(len(table))
        for rows, model, inputs in self.assign_rows(table):
            own = model._score_in_threads(inputs, jobs)
            final[rows] = _rescale(own.final, model.threshold, self.threshold)
            unadapted[rows] = _rescale(own.unadapted, model.threshold, self.threshold)
        has_too_few_bins = get_numbers(table, "n_bins") < FEWEST_BINS
        final[has_too_few_bins] = 0
        unadapted[has_too_few_bins] = 0
        return Scores(final, unadapted)

    def assign_rows(
        self, table: pl.DataFrame
    ) -> Iterator[tuple[np.ndarray, "Model", pl.DataFrame]]:
        """Divide the rows among the fallback, the models for single formats, and this model.

        For each model that has rows, yield a mask of them, the model, and its input columns.
        """
        if table.is_empty():
            # An empty table with the wrong columns is still refused.
            yield np.zeros(0, bool), self, self._select_inputs(table)
            return
        is_unassigned = np.ones(len(table), bool)
        for is_suited, model in self._list_models_by_priority(table):
            rows = is_suited & is_unassigned
            if rows.any():
                own_rows = table if rows.all() else table.filter(rows)
                yield rows, model, model._select_inputs(own_rows)
                is_unassigned &= ~rows

    def needs_fallback(self, table: pl.DataFrame) -> np.ndarray:
        """Return a mask of the rows that lack a feature which only the fallback can do without."""
        if self.fallback is None:
            return np.zeros(len(table), bool)
        newer = [name for name in self.graph.features if name not in self.fallback.features]
        columns = {normalise_name(name) for name in table.columns}
        if any(normalise_name(name) not in columns for name in newer):
            return np.ones(len(table), bool)
        return find_rows_lacking(table, newer)

    def save(self, path: str | Path) -> None:
        """Write the model to a file, replacing any that is there."""
        data = encode_model(self)
        parse_model(data)  # Never replace a model with one that would not load.
        with replace_atomically(path) as scratch:
            scratch.write_bytes(data)

    def _list_models_by_priority(self, table: pl.DataFrame) -> list[tuple[np.ndarray, "Model"]]:
        """Return each model with a mask of the rows that it suits. The first that suits is used."""
        models = []
        if self.fallback is not None:
            models.append((self.needs_fallback(table), self.fallback))
        for file_format, model in self.by_format.items():
            is_suited = (get_texts(table, "format") == file_format).to_numpy()
            if "dm" in table.columns:
                # With no DM there is no DM curve, so the fold is judged as any time series is.
                is_suited = is_suited & ~np.isnan(get_numbers(table, "dm"))
            models.append((is_suited, replace(model, corrections=self.corrections)))
        models.append((np.ones(len(table), bool), self))
        return models

    def _select_inputs(self, table: pl.DataFrame) -> pl.DataFrame:
        """Return the model's columns of the table. Refuse a table that it is not valid for."""
        columns = self._find_columns(table)
        self._check_rows_are_complete(table)
        self._check_formats(table)
        self._check_feature_version(table)
        return table.select(table[column].alias(feature) for feature, column in columns.items())

    def _find_columns(self, table: pl.DataFrame) -> dict[str, str]:
        """Return the name of the column that holds each feature. An exact spelling is preferred."""
        numeric = [name for name, dtype in table.schema.items() if dtype.is_numeric()]
        spellings = {normalise_name(name): name for name in numeric}
        spellings.update({name: name for name in numeric})
        columns, missing = {}, []
        for feature in self.features:
            column = spellings.get(feature, spellings.get(normalise_name(feature)))
            if column is None:
                missing.append(feature)
            else:
                columns[feature] = column
        if missing:
            raise CandsiftError(
                f"the model needs features that are missing from the input: {', '.join(missing)}. "
                "Score candidate files, or train a model on this table's own columns"
            )
        return columns

    def _check_rows_are_complete(self, table: pl.DataFrame) -> None:
        n_incomplete = int(find_rows_lacking(table, self.features).sum())
        if n_incomplete:
            names = [name for name in self.features if find_rows_lacking(table, [name]).any()]
            raise CandsiftError(
                f"the model needs {', '.join(names)}, which {n_incomplete:,} rows of the input "
                "lack; extract their files again"
            )

    def _check_formats(self, table: pl.DataFrame) -> None:
        if not self.formats or "format" not in table.columns:
            return
        other_formats = set(table["format"].drop_nulls().unique()) - {*self.formats, ""}
        if other_formats:
            names = [name for name in self.features if name in FORMAT_BOUND_FEATURES]
            raise CandsiftError(
                f"the model uses {', '.join(names)}, learnt from {', '.join(self.formats)} files; "
                f"L5 to L8 mean something else in the input's {', '.join(sorted(other_formats))} "
                "format. Train a model on files of that format"
            )

    def _check_feature_version(self, table: pl.DataFrame) -> None:
        uses_our_features = any(name in FEATURES for name in self.features)
        if not uses_our_features or "feature_version" not in table.columns:
            return
        versions = set(table["feature_version"].drop_nulls().unique())
        other_versions = versions - {self.feature_version}
        if other_versions:
            raise CandsiftError(
                f"the model was trained on version {self.feature_version} of the features, but the "
                f"input has version {max(other_versions)}; extract or train again"
            )

    def _score_in_threads(self, inputs: pl.DataFrame, jobs: int) -> Scores:
        if inputs.is_empty():
            return Scores(final=np.empty(0), unadapted=np.empty(0))
        rows_per_thread = max(len(inputs) // jobs + 1, _MIN_ROWS_PER_THREAD)
        with ThreadPoolExecutor(jobs) as threads:
            parts = list(threads.map(self._score_inputs, inputs.iter_slices(rows_per_thread)))
        return Scores(
            final=np.concatenate([part.final for part in parts]),
            unadapted=np.concatenate([part.unadapted for part in parts]),
        )

    def _score_inputs(self, inputs: pl.DataFrame) -> Scores:
        unadapted = self.graph.compute_probabilities(inputs)
        if self.top_scale is not None:
            unadapted = self.top_scale.apply(unadapted, inputs)
        final = unadapted
        for correction in self.corrections:
            final = correction.apply(final, inputs)
        is_measured = pl.all().cast(pl.Float64).is_finite().fill_null(False)
        has_features = inputs.select(pl.any_horizontal(is_measured)).to_series().to_numpy()
        return Scores(
            final=np.where(has_features, final, np.nan),
            unadapted=np.where(has_features, unadapted, np.nan),
        )


def load_model(path: str | Path | None = None) -> Model:
    """Load a model file, or the bundled model of that name. No code from the file is run."""
    file = find_model_file(path)
    try:
        if file.stat().st_size > _MAX_FILE_MIB * 2**20:
            raise CandsiftError(f"is larger than the limit of {_MAX_FILE_MIB:,} MiB for a model")
        data = file.read_bytes()
        model = parse_model(data)
        model.graph.check()
        return replace(model, source=name_with_checksum(file, data))
    except OSError as error:
        raise CandsiftError(f"{file}: cannot be read: {error.strerror}") from error
    except CandsiftError as error:
        raise CandsiftError(f"{file}: {error}") from error


def parse_model(data: bytes) -> Model:
    """Return the model that a file's bytes hold, or raise `CandsiftError` with the cause."""
    return decode_model(data, Model)


def _rescale(scores: np.ndarray, old_threshold: float, new_threshold: float) -> np.ndarray:
    """Stretch the scores so that they keep their order and their verdicts at a new threshold."""
    if old_threshold == new_threshold:
        return scores
    return np.interp(scores, [0, old_threshold, 1], [0, new_threshold, 1])
