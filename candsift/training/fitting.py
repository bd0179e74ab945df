"""Selection, fitting and the choice of threshold, all inside the training data."""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from candsift import selection
from candsift.errors import CandsiftError
from candsift.labels.labelled import Labelled
from candsift.scoring.metrics import compute_metrics, find_threshold_for_recall
from candsift.scoring.model import Model
from candsift.selection.base import Selector, with_no_empty_column
from candsift.selection.validation import Folds, best_f1_cut, make_folds, thinned
from candsift.tables.columns import make_feature_matrix
from candsift.training.classifiers import CLASSIFIERS
from candsift.training.conversion import model_from_estimator, require_converter
from candsift.training.recipe import Recipe
from candsift.training.resampling import oversample

log = logging.getLogger(__name__)

FEWEST_OF_A_CLASS = 4
# Below this many rows, starting worker processes costs more than they save.
_ROWS_WORTH_WORKERS = 2000
# However few the rows, the greedy step makes about 20 fits for each feature.
_FEATURES_WORTH_WORKERS = 30


@dataclass(frozen=True)
class Fitted:
    estimator: Any
    features: list[str]
    threshold: float
    out_of_fold_scores: np.ndarray

    def score(self, data: Labelled) -> np.ndarray:
        return self.estimator.predict_proba(make_feature_matrix(data.table, self.features))[:, 1]


def train(data: Labelled, recipe: Recipe = Recipe()) -> Model:  # noqa: B008
    """Select features, fit the classifier and choose its threshold."""
    data.require_pulsar_labels()
    data.require_enough(FEWEST_OF_A_CLASS, "; with few labels, --adapt adjusts the bundled model")
    CLASSIFIERS[recipe.classifier or "gbdt"].make(0)  # A missing extra is best known at once.
    require_converter()
    fitted = fit(data, choose_features(data, recipe), recipe)
    return model_from_estimator(
        fitted.estimator,
        fitted.features,
        fitted.threshold,
        data=data,
        name=recipe.classifier,
        training={"selector": recipe.selector, "resampler": recipe.resampler, "seed": recipe.seed},
        metrics=compute_metrics(data.y, fitted.out_of_fold_scores, fitted.threshold),
    )


def choose_features(data: Labelled, recipe: Recipe) -> list[str]:
    if recipe.selector == "none":
        return data.features
    return list_selected_names(fit_selector(data, recipe), data.features)


def list_selected_names(selector: Selector, names: list[str]) -> list[str]:
    """In the order chosen, where the selector has one."""
    order = getattr(selector, "selected_", getattr(selector, "ranking_", range(len(names))))
    return [names[place] for place in order if selector.support_[place]]


def fit_selector(data: Labelled, recipe: Recipe) -> Selector:
    data.require_enough(2)
    split_into_folds(data, recipe)
    kind = CLASSIFIERS[recipe.classifier or "gbdt"]
    has_many_fits = recipe.selector == "kfrg" and len(data.features) >= _FEATURES_WORTH_WORKERS
    jobs = recipe.jobs if has_many_fits or len(data.y) >= _ROWS_WORTH_WORKERS else 1
    common: dict[str, Any] = {"n_jobs": jobs, "verbose": recipe.verbose}
    seeded: dict[str, Any] = common | {"random_state": recipe.seed}
    relief: dict[str, Any] = seeded | {"discrete_features": "auto" if recipe.discrete else False}
    with threadpool_limits(jobs):
        match recipe.selector:
            case "relief":
                return selection.Relief(**relief).fit(data.X, data.y)
            case "kfr":
                return selection.KFoldRelief(k=recipe.k, **relief).fit(data.X, data.y)
            case "cfs":
                return selection.CFS(**common).fit(data.X, data.y)
            case "ga":
                trial = None if recipe.classifier in (None, "nb") else kind.trial(recipe.seed)
                genetic = selection.HybridGA(trial, objective=recipe.objective, **seeded)
                return genetic.fit(data.X, data.y, data.groups)
            case _:
                relief |= {"maxlen": recipe.maxlen, "k": recipe.k, "max_rows": kind.trial_rows}
                kfrg = selection.KFRG(kind.trial(recipe.seed), **relief)
                return kfrg.fit(data.X, data.y, data.groups)


def fit(data: Labelled, features: list[str], recipe: Recipe) -> Fitted:
    """Fit on all the rows, with a threshold chosen on out-of-fold scores."""
    X, scores = make_feature_matrix(data.table, features), np.empty(len(data.y))
    with threadpool_limits(recipe.jobs if len(data.y) >= _ROWS_WORTH_WORKERS else 1):
        for rows, held_out in split_into_folds(data, recipe):
            estimator = _fit_once(X[rows], data.y[rows], recipe, len(rows) / len(X))
            scores[held_out] = estimator.predict_proba(X[held_out])[:, 1]
        estimator = _fit_once(X, data.y, recipe, 1.0)
    if recipe.recall is None:
        threshold = best_f1_cut(data.y == 1, scores).threshold
    else:
        threshold = find_threshold_for_recall(data.y, scores, recipe.recall)
    return Fitted(estimator, features, threshold, scores)


def _fit_once(X: np.ndarray, y: np.ndarray, recipe: Recipe, share_of_data: float) -> Any:
    kind = CLASSIFIERS[recipe.classifier or "gbdt"]
    # A fold is thinned in proportion, so that its scores are on the final fit's scale.
    most_rows = int(min(kind.most_rows, recipe.most_rows) * share_of_data)
    if len(y) > most_rows:
        rows = thinned(np.arange(len(y)), y, most_rows, recipe.seed)
        X, y = X[rows], y[rows]
    if recipe.resampler != "none":
        X, y = oversample(X, y, recipe.resampler, recipe.seed)
    return kind.make(recipe.seed).fit(with_no_empty_column(X), y)


def split_into_folds(data: Labelled, recipe: Recipe) -> Folds:
    try:
        return make_folds(data.y, recipe.folds, data.groups, recipe.seed)
    except ValueError as error:
        raise CandsiftError(f"{data.source}: {error}") from error
