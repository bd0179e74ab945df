"""Classifiers that tell a survey's misjudged candidates from those that must be left alone.

Each fold has one that never saw it, and a score is changed only if all of them agree. So a
candidate that they learnt from is treated no worse than one that they did not.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from joblib import Parallel, delayed
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier, VotingClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from threadpoolctl import threadpool_limits

from candsift.scoring.graph import Graph
from candsift.tables.columns import make_feature_matrix
from candsift.training.conversion import convert_estimator
from candsift.training.monotonic import list_monotonic_constraints
from candsift.training.splits import Folds

_FEWEST_OF_A_CLASS = 2
_LEVELS = 62


class Examples(NamedTuple):
    table: pl.DataFrame
    is_pulsar: np.ndarray
    weights: np.ndarray
    """A row of weight 0 is only judged."""
    folds: Folds


@dataclass(frozen=True)
class Committee:
    members: list[Any]
    features: list[str]
    out_of_fold: np.ndarray
    """Each example's chance of being a pulsar."""

    def graphs(self, of_class: int, probes: pl.DataFrame, jobs: int) -> list[Graph]:
        return Parallel(jobs)(
            delayed(convert_estimator)(member, self.features, of_class, probes)
            for member in self.members
        )


def fit_committee(
    examples: Examples, features: list[str], seed: int, jobs: int
) -> Committee | None:
    """None if some fold holds all of one class."""
    table, y, weights, folds = examples
    X, seen = make_feature_matrix(table, features), ~folds.is_hidden & (weights > 0)
    if min(np.bincount(y[rows], minlength=2).min() for rows in seen) < _FEWEST_OF_A_CLASS:
        return None
    members = Parallel(jobs)(
        delayed(_fitted)(X[rows], y[rows].astype(int), weights[rows], features, seed + fold)
        for fold, rows in enumerate(seen)
    )
    chances = np.empty(len(y))
    with threadpool_limits(1):
        for fold in np.unique(folds.own):
            chances[folds.own == fold] = members[fold].predict_proba(X[folds.own == fold])[:, 1]
    return Committee(members, features, chances)


def _fitted(X: np.ndarray, y: np.ndarray, weights: np.ndarray, names: list[str], seed: int) -> Any:
    """Boosted and randomised trees each misjudge the odd real pulsar, but seldom the same one."""
    boosted = HistGradientBoostingClassifier(
        max_depth=4,
        l2_regularization=3,
        max_features=0.5,
        max_bins=_LEVELS + 1,  # Filling the gaps can add one.
        monotonic_cst=list_monotonic_constraints(names),
        early_stopping=False,
        random_state=seed,
    )
    randomised = ExtraTreesClassifier(60, min_samples_leaf=3, max_features=0.5, random_state=seed)
    both = VotingClassifier(
        [("boosted", boosted), ("randomised", randomised)], voting="soft", flatten_transform=False
    )
    filling = SimpleImputer(strategy="median", keep_empty_features=True)
    with threadpool_limits(1):
        pipeline = Pipeline([("fill", filling), ("both", both)])
        return pipeline.fit(_coarsened(X, weights), y, both__sample_weight=weights)


def _coarsened(X: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each value as the nearest of its column's quantiles. Left to bin weighted rows itself,
    scikit-learn sorts the column again for each bin, which takes most of the fit."""
    coarse, shares = X.copy(), (np.arange(_LEVELS) + 0.5) / _LEVELS
    for column in coarse.T:
        if (is_known := ~np.isnan(column)).any():
            known = column[is_known]
            levels = np.quantile(known, shares, weights=weights[is_known], method="inverted_cdf")
            column[is_known] = levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, known)]
    return coarse
