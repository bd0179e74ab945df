"""Turn a fitted estimator into a data-only model."""

import warnings
from collections.abc import Callable, Mapping, Sequence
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
from candsift.tables.columns import make_feature_matrix

_MOST_DESCRIBING_ROWS = 100_000
_PROBE_ROWS = 400
# float32 can put a row on the other side of a split, so a few probes may differ.
_PROBE_TOLERANCE, _PROBES_AGREEING = 0.01, 0.9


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
    """A model from a fitted two-class estimator, whose input columns are `features` in order.

    `positive` names the pulsars' class, if that is not a usual word for it.
    With its training `data`, the model can also give reasons and flag unfamiliar candidates.
    """
    if not 0 <= threshold <= 1:
        raise CandsiftError(f"the threshold is a score from 0 to 1, not {threshold}")
    graph = convert_estimator(estimator, features, positive, data.table if data else None)
    about = dict(training or {})
    formats: list[str] = []
    effects = familiarity = None
    if data is not None:
        seen = sorted(data.table["format"].drop_nulls().unique()) if "format" in data.table else []
        formats = seen if set(features) & set(FORMAT_BOUND_FEATURES) else []
        about = {
            "pulsars": int(data.y.sum()),
            "nonpulsars": int((data.y == 0).sum()),
            "formats": ", ".join(seen),
        } | about
        some = data.subset(thinned(np.arange(len(data.y)), data.y, _MOST_DESCRIBING_ROWS, 0))
        X = make_feature_matrix(some.table, list(features))
        effects = fit_effects(X, graph.probabilities(some.table), some.y)
        familiarity = fit_familiarity(X)
    return Model(
        classifier=name or type(estimator).__name__,
        graph=graph,
        threshold=float(threshold),
        formats=formats,
        training=about,
        metrics=dict(metrics or {}),
        effects=effects,
        familiarity=familiarity,
    )


def convert_estimator(
    estimator: Any,
    features: Sequence[str],
    positive: object = None,
    rows: pl.DataFrame | None = None,
) -> Graph:
    """Checked against the estimator on some of the `rows`, or else on made-up ones."""
    _check_fit(estimator, list(features))
    column = _pulsar_column(list(estimator.classes_), positive)
    graph = Graph(list(features), _converted(estimator, len(features)), column)
    probes = _made_up(features) if rows is None else rows.gather_every(len(rows) // _PROBE_ROWS + 1)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Such as that the probes have no column names.
        expected = estimator.predict_proba(make_feature_matrix(probes, graph.features))[:, column]
    agreeing = np.mean(np.abs(graph.probabilities(probes) - expected) <= _PROBE_TOLERANCE)
    if agreeing < _PROBES_AGREEING:
        raise CandsiftError(
            f"this {type(estimator).__name__} cannot be saved: once converted to ONNX, it gives "
            f"other scores for {1 - agreeing:.0%} of the rows tried"
        )
    return graph


def require_converter() -> Callable[..., Any]:
    """Only saving needs skl2onnx, which a new scikit-learn is apt to break."""
    try:
        from skl2onnx import to_onnx
    except Exception as error:  # A mismatch of versions can raise anything.
        raise CandsiftError(
            f"saving a model needs skl2onnx, which fails to import ({error}); "
            "install candsift again to get versions that fit"
        ) from error
    return to_onnx


def _check_fit(estimator: Any, features: list[str]) -> None:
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


def _pulsar_column(classes: list[Any], positive: object) -> int:
    words, listed = [interpret_label(each) for each in classes], ", ".join(map(str, classes))
    if len(classes) != 2:
        raise CandsiftError(f"a model tells two classes apart, but this estimator has {listed}")
    if positive is not None and interpret_label(positive) in words:
        return words.index(interpret_label(positive))
    if positive is None and set(words) in ({PULSAR, NONPULSAR}, {PULSAR, "-1"}):
        return words.index(PULSAR)
    raise CandsiftError(f"the classes are {listed}; name the pulsars' with positive=")


def _converted(estimator: Any, n_features: int) -> bytes:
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
                target_opset={"": 18, "ai.onnx.ml": 3},
            ).SerializeToString()
    except (RuntimeError, NameError, ValueError, TypeError) as error:
        cause = str(error).partition("\n")[0]
        raise CandsiftError(f"this estimator cannot be converted to ONNX: {cause}") from error


def _made_up(features: Sequence[str]) -> pl.DataFrame:
    """Of many sizes, as the features' own are not known."""
    random = np.random.default_rng(0)
    sizes = 10 ** random.uniform(-1, 2, (_PROBE_ROWS, 1))
    values = sizes * random.standard_normal((_PROBE_ROWS, len(features)))
    return pl.DataFrame(values, list(features), orient="row")
