"""Select features, fit a classifier and choose its threshold, using only the training data."""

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
from candsift.tables.values import make_feature_matrix
from candsift.training.classifiers import CLASSIFIERS, Classifier
from candsift.training.conversion import model_from_estimator, require_converter
from candsift.training.recipe import DEFAULT_CLASSIFIER, Recipe
from candsift.training.resampling import oversample

_MIN_PER_CLASS_TO_TRAIN = 4
_MIN_PER_CLASS_TO_SELECT = 2
# Below this many rows, starting worker processes costs more time than they save.
_MIN_ROWS_FOR_WORKERS = 2000
# However few the rows, KFRG's greedy step makes about 20 fits for each feature.
_MIN_FEATURES_FOR_WORKERS = 30


@dataclass(frozen=True)
class Fitted:
    """A fitted estimator with its threshold, before it is converted to a `Model`."""

    estimator: Any
    features: list[str]
    threshold: float
    out_of_fold_scores: np.ndarray
    """Each training row's score from an estimator that was fitted without that row."""

    def score(self, data: Labelled) -> np.ndarray:
        """Return each row's probability of being a pulsar."""
        return self.estimator.predict_proba(make_feature_matrix(data.table, self.features))[:, 1]


def train(data: Labelled, recipe: Recipe = Recipe()) -> Model:  # noqa: B008
    """Select features, fit the classifier and choose its threshold."""
    data.require_pulsar_labels()
    data.require_enough(
        _MIN_PER_CLASS_TO_TRAIN, "; with few labels, --adapt adjusts the bundled model"
    )
    # A missing library is reported now, and not after a long selection.
    _get_classifier(recipe).make(recipe.seed)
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
    """Return the names of the features that the recipe's selector keeps."""
    if recipe.selector == "none":
        return data.features
    return list_selected_names(fit_selector(data, recipe), data.features)


def list_selected_names(selector: Selector, names: list[str]) -> list[str]:
    """Return the names that a fitted selector kept, in the order that it chose them, if any."""
    if hasattr(selector, "selected_"):
        order = selector.selected_
    elif hasattr(selector, "ranking_"):
        order = selector.ranking_
    else:
        order = range(len(names))
    return [names[index] for index in order if selector.support_[index]]


def fit_selector(data: Labelled, recipe: Recipe) -> Selector:
    """Return the recipe's feature selector, fitted to the data."""
    data.require_enough(_MIN_PER_CLASS_TO_SELECT)
    split_into_folds(data, recipe)  # This refuses groups that cannot be cross-validated.
    classifier = _get_classifier(recipe)
    has_many_fits = recipe.selector == "kfrg" and len(data.features) >= _MIN_FEATURES_FOR_WORKERS
    jobs = recipe.jobs if has_many_fits or len(data.y) >= _MIN_ROWS_FOR_WORKERS else 1

    options: dict[str, Any] = {"n_jobs": jobs, "verbose": recipe.verbose}
    relief_options: dict[str, Any] = options | {
        "random_state": recipe.seed,
        "discrete_features": "auto" if recipe.discrete else False,
    }
    with threadpool_limits(jobs):
        match recipe.selector:
            case "relief":
                return selection.Relief(**relief_options).fit(data.X, data.y)
            case "kfr":
                return selection.KFoldRelief(k=recipe.k, **relief_options).fit(data.X, data.y)
            case "cfs":
                return selection.CFS(**options).fit(data.X, data.y)
            case "ga":
                # With no estimator, the algorithm uses its own naive Bayes, which is much faster.
                estimator = None
                if recipe.classifier not in (None, "nb"):
                    estimator = classifier.make_for_trials(recipe.seed)
                genetic = selection.HybridGA(
                    estimator, objective=recipe.objective, random_state=recipe.seed, **options
                )
                return genetic.fit(data.X, data.y, data.groups)
            case _:
                kfrg = selection.KFRG(
                    classifier.make_for_trials(recipe.seed),
                    maxlen=recipe.maxlen,
                    k=recipe.k,
                    max_rows=classifier.max_trial_rows,
                    **relief_options,
                )
                return kfrg.fit(data.X, data.y, data.groups)


def fit(data: Labelled, features: list[str], recipe: Recipe) -> Fitted:
    """Fit the classifier on all the rows, and choose its threshold on out-of-fold scores."""
    X = make_feature_matrix(data.table, features)
    scores = np.empty(len(data.y))
    with threadpool_limits(recipe.jobs if len(data.y) >= _MIN_ROWS_FOR_WORKERS else 1):
        for rows, held_out in split_into_folds(data, recipe):
            estimator = _fit_estimator(X[rows], data.y[rows], recipe, len(rows) / len(X))
            scores[held_out] = estimator.predict_proba(X[held_out])[:, 1]
        estimator = _fit_estimator(X, data.y, recipe, fraction_of_data=1.0)
    if recipe.recall is None:
        threshold = best_f1_cut(data.y == 1, scores).threshold
    else:
        threshold = find_threshold_for_recall(data.y, scores, recipe.recall)
    return Fitted(estimator, features, threshold, scores)


def split_into_folds(data: Labelled, recipe: Recipe) -> Folds:
    """Return the indices of the training rows and of the held-out rows, for each fold."""
    try:
        return make_folds(data.y, recipe.folds, data.groups, recipe.seed)
    except ValueError as error:
        raise CandsiftError(f"{data.source}: {error}") from error


def _fit_estimator(X: np.ndarray, y: np.ndarray, recipe: Recipe, fraction_of_data: float) -> Any:
    classifier = _get_classifier(recipe)
    # A fold is subsampled in proportion, so that its scores are on the same scale as the final's.
    max_rows = int(min(classifier.max_rows, recipe.most_rows) * fraction_of_data)
    if len(y) > max_rows:
        rows = thinned(np.arange(len(y)), y, max_rows, recipe.seed)
        X, y = X[rows], y[rows]
    if recipe.resampler != "none":
        X, y = oversample(X, y, recipe.resampler, recipe.seed)
    return classifier.make(recipe.seed).fit(with_no_empty_column(X), y)


def _get_classifier(recipe: Recipe) -> Classifier:
    return CLASSIFIERS[recipe.classifier or DEFAULT_CLASSIFIER]
