"""Train a committee: five classifiers that each tell pulsars from non-pulsars.

In this file a "fold" is not a pulsar's fold. It is one of the five parts into which the examples
are split for cross-validation. Each classifier, or member, is trained without one of them.

A correction later changes a score only as far as all the members agree. Suppose that the survey
holds an unknown pulsar, which is trained on as a non-pulsar. One member has never seen it, so it is
treated no worse than a pulsar that was observed later.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from joblib import Parallel, delayed
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier, VotingClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from threadpoolctl import threadpool_limits

from candsift.adapting.examples import Examples
from candsift.candidate import Floats
from candsift.scoring.graph import Graph
from candsift.tables.values import make_feature_matrix
from candsift.training.conversion import convert_estimator
from candsift.training.monotonic import list_monotonic_constraints

# The classes, as they are numbered in labels and in a classifier's output.
NON_PULSAR, PULSAR = 0, 1

_FEWEST_PER_CLASS = 2
# Before training, each feature is rounded so that it takes at most this many different values.
_QUANTILES = 62


@dataclass(frozen=True)
class Committee:
    """The trained classifiers, and what they say of the examples that they did not see."""

    members: list[Pipeline]
    table: pl.DataFrame
    """The examples' features."""
    pulsar_probabilities: Floats
    """For each example, from the member that was trained without it."""

    def to_graphs(self, of_class: int, jobs: int) -> list[Graph]:
        """Return the members as ONNX graphs, which is how a model file stores classifiers.

        Each graph gives the probability of the class `of_class`.
        """
        return Parallel(jobs)(
            delayed(convert_estimator)(member, self.table.columns, of_class, self.table)
            for member in self.members
        )


def fit_committee(examples: Examples, seed: int, jobs: int) -> Committee | None:
    """Train a committee. Return None if some member would have too few examples of a class."""
    features = examples.table.columns
    X = make_feature_matrix(examples.table, features)
    y = examples.is_pulsar.astype(int)
    is_trained_on = ~examples.folds.is_hidden & (examples.weights > 0)  # [fold, example]
    for rows in is_trained_on:
        if np.bincount(y[rows], minlength=2).min() < _FEWEST_PER_CLASS:
            return None
    members = Parallel(jobs)(
        delayed(_fit_member)(X[rows], y[rows], examples.weights[rows], features, seed + fold)
        for fold, rows in enumerate(is_trained_on)
    )
    probabilities = np.empty(len(y))
    with threadpool_limits(1):
        for fold in np.unique(examples.folds.own):
            in_fold = examples.folds.own == fold
            probabilities[in_fold] = members[fold].predict_proba(X[in_fold])[:, PULSAR]
    return Committee(members, examples.table, probabilities)


def _fit_member(
    X: np.ndarray, y: np.ndarray, weights: Floats, features: list[str], seed: int
) -> Pipeline:
    """Train a classifier that averages boosted trees and randomised trees.

    Each kind rejects an occasional real pulsar, but the two seldom reject the same one.
    """
    boosted = HistGradientBoostingClassifier(
        max_depth=4,
        l2_regularization=3,
        max_features=0.5,
        max_bins=_QUANTILES + 1,  # One more bin is for the median that fills missing values.
        monotonic_cst=list_monotonic_constraints(features),
        early_stopping=False,
        random_state=seed,
    )
    randomised = ExtraTreesClassifier(
        n_estimators=60, min_samples_leaf=3, max_features=0.5, random_state=seed
    )
    both = VotingClassifier(
        [("boosted", boosted), ("randomised", randomised)], voting="soft", flatten_transform=False
    )
    imputer = SimpleImputer(strategy="median", keep_empty_features=True)
    with threadpool_limits(1):
        pipeline = Pipeline([("fill", imputer), ("both", both)])
        return pipeline.fit(_round_to_quantiles(X, weights), y, both__sample_weight=weights)


def _round_to_quantiles(X: np.ndarray, weights: Floats) -> np.ndarray:
    """Return X, [example, feature], with each value rounded to a weighted quantile of its column.

    This is for speed. When scikit-learn bins weighted rows itself, it sorts the column again for
    each bin, which takes most of the training time.
    """
    rounded = X.copy()
    fractions = (np.arange(_QUANTILES) + 0.5) / _QUANTILES
    for column in rounded.T:
        is_known = ~np.isnan(column)
        if not is_known.any():
            continue
        known = column[is_known]
        quantiles = np.quantile(known, fractions, weights=weights[is_known], method="inverted_cdf")
        midpoints = (quantiles[1:] + quantiles[:-1]) / 2
        column[is_known] = quantiles[np.searchsorted(midpoints, known)]
    return rounded
