"""Convert a fitted scikit-learn or XGBoost estimator to a model that holds only data."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from candsift.errors import CandsiftError
from candsift.extras import require
from candsift.features.registry import FORMAT_BOUND_FEATURES
from candsift.labels.labelled import Labelled
from candsift.labels.words import NONPULSAR, PULSAR, interpret_label
from candsift.scoring.explanation import fit_effects
from candsift.scoring.familiarity import fit_familiarity
from candsift.scoring.graph import Graph
from candsift.scoring.model import Model
from candsift.selection.validation import thinned
from candsift.tables.values import make_feature_matrix

# The effects of the features, and what is familiar, are fitted on at most this many rows.
_MAX_SUMMARISED_ROWS = 100_000
# A converted classifier must give the estimator's own scores on this many rows. Rounding to
# float32 can put a row on the other side of a tree's split, so a few of them may differ.
_CHECKED_ROWS = 400
_SCORE_TOLERANCE = 0.01
_MIN_FRACTION_AGREEING = 0.9
_ONNX_OPSETS = {"": 18, "ai.onnx.ml": 3}


def model_from_estimator(
    estimator: Any,
    features: Sequence[str],
    threshold: float = 0.5,
    *,
    positive: object = None,
    data: Labelled | None = None,
    name: str | None = None,
    training: Mapping[str, Any] | None = None,
    metrics: Mapping[str, float] | None = None,
) -> Model:
    """Make a model from a fitted two-class estimator, whose input columns are `features` in order.

    `positive` names the pulsars' class, if that is not a usual word for it. Given the training
    `data`, the model can also give reasons and flag unfamiliar candidates. `name`, `training` and
    `metrics` are only recorded in the model.
    """
    if not 0 <= threshold <= 1:
        raise CandsiftError(f"the threshold must be a score from 0 to 1, not {threshold}")
    model = Model(
        classifier=name or type(estimator).__name__,
        graph=convert_estimator(estimator, features, positive, data.table if data else None),
        threshold=float(threshold),
        training=dict(training or {}),
        metrics=dict(metrics or {}),
    )
    if data is None:
        return model
    return _add_training_summary(model, data)


def convert_estimator(
    estimator: Any,
    features: Sequence[str],
    positive: object = None,
    rows: pl.DataFrame | None = None,
) -> Graph:
    """Convert the estimator to ONNX, and check that the two give the same scores.

    They are compared on some of the `rows`, or on random rows if none are given.
    """
    _check_estimator(estimator, list(features))
    pulsar_column = _find_pulsar_column(list(estimator.classes_), positive)
    graph = Graph(list(features), _convert_to_onnx(estimator, len(features)), pulsar_column)
    if rows is None:
        checked_rows = _make_random_rows(features)
    else:
        checked_rows = rows.gather_every(len(rows) // _CHECKED_ROWS + 1)
    _check_scores_agree(estimator, graph, checked_rows)
    return graph


def require_converter() -> Callable[..., Any]:
    """Import and return skl2onnx's converter, or raise `CandsiftError` if that fails.

    It is imported only to save a model, because a new release of scikit-learn often breaks it.
    """
    try:
        from skl2onnx import to_onnx
    except Exception as error:  # A mismatch of versions can raise anything.
        raise CandsiftError(
            f"saving a model needs skl2onnx, which fails to import ({error}); "
            "install candsift again to get compatible versions"
        ) from error
    return to_onnx


def _add_training_summary(model: Model, data: Labelled) -> Model:
    """Return the model with its counts of rows, its valid formats, its effects and familiarity."""
    features = model.graph.features
    formats = []
    if "format" in data.table:
        formats = sorted(data.table["format"].drop_nulls().unique())
    depends_on_format = any(name in FORMAT_BOUND_FEATURES for name in features)
    summary = {
        "pulsars": int(data.y.sum()),
        "nonpulsars": int((data.y == 0).sum()),
        "formats": ", ".join(formats),
    }
    sample = data.subset(thinned(np.arange(len(data.y)), data.y, _MAX_SUMMARISED_ROWS, seed=0))
    X = make_feature_matrix(sample.table, features)
    return replace(
        model,
        formats=formats if depends_on_format else [],
        training=summary | model.training,
        effects=fit_effects(X, model.graph.compute_probabilities(sample.table), sample.y),
        familiarity=fit_familiarity(X),
    )


def _check_estimator(estimator: Any, features: list[str]) -> None:
    """Refuse an estimator that is unfitted, gives no probabilities, or takes other features."""
    kind = type(estimator).__name__
    if not hasattr(estimator, "classes_"):
        raise CandsiftError(f"this {kind} is not a fitted classifier")
    if not hasattr(estimator, "predict_proba"):
        raise CandsiftError(
            f"this {kind} gives no probabilities; fit it inside CalibratedClassifierCV"
        )
    count = getattr(estimator, "n_features_in_", len(features))
    if count != len(features):
        raise CandsiftError(f"this {kind} takes {count} features, but {len(features)} are named")
    fitted_on = list(getattr(estimator, "feature_names_in_", features))
    if fitted_on != features and set(fitted_on) == set(features):
        raise CandsiftError(f"this {kind} takes its features in the order {', '.join(fitted_on)}")


def _check_scores_agree(estimator: Any, graph: Graph, rows: pl.DataFrame) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # It may warn that the matrix has no column names.
        by_class = estimator.predict_proba(make_feature_matrix(rows, graph.features))
    differences = np.abs(graph.compute_probabilities(rows) - by_class[:, graph.pulsar_column])
    fraction_agreeing = np.mean(differences <= _SCORE_TOLERANCE)
    if fraction_agreeing < _MIN_FRACTION_AGREEING:
        raise CandsiftError(
            f"this {type(estimator).__name__} cannot be saved: once converted to ONNX, it gives "
            f"other scores for {1 - fraction_agreeing:.0%} of the rows tried"
        )


def _find_pulsar_column(classes: list[Any], positive: object) -> int:
    """Return the index of the pulsars' class among an estimator's two classes."""
    class_names = ", ".join(map(str, classes))
    if len(classes) != 2:
        raise CandsiftError(f"a model needs two classes, but this estimator has {class_names}")
    labels = [interpret_label(each) for each in classes]
    if positive is not None and interpret_label(positive) in labels:
        return labels.index(interpret_label(positive))
    if positive is None and set(labels) in ({PULSAR, NONPULSAR}, {PULSAR, "-1"}):
        return labels.index(PULSAR)
    raise CandsiftError(f"the classes are {class_names}; name the pulsars' class with positive=")


def _convert_to_onnx(estimator: Any, n_features: int) -> bytes:
    if type(estimator).__module__.startswith("xgboost"):
        tools = require("onnxmltools", extra="xgboost", purpose="Saving an XGBoost model")
        inputs = [("X", tools.convert.common.data_types.FloatTensorType([None, n_features]))]
        return tools.convert_xgboost(estimator, "candsift", inputs).SerializeToString()
    to_onnx = require_converter()
    try:
        with warnings.catch_warnings():
            # skl2onnx reads attributes that scikit-learn has deprecated.
            warnings.simplefilter("ignore", FutureWarning)
            return to_onnx(
                estimator,
                np.zeros((1, n_features), np.float32),
                name="candsift",
                options={"zipmap": False},
                target_opset=dict(_ONNX_OPSETS),
            ).SerializeToString()
    except (RuntimeError, NameError, ValueError, TypeError) as error:
        cause = str(error).split("\n")[0]
        raise CandsiftError(f"this estimator cannot be converted to ONNX: {cause}") from error


def _make_random_rows(features: Sequence[str]) -> pl.DataFrame:
    """Return rows whose scales run from 0.1 to 100, since the features' own are not known."""
    random = np.random.default_rng(0)
    scales = 10 ** random.uniform(-1, 2, (_CHECKED_ROWS, 1))
    values = scales * random.standard_normal((_CHECKED_ROWS, len(features)))
    return pl.DataFrame(values, list(features), orient="row")
