"""Cross-validation inside the training data: folds, out-of-fold scores and their best F1."""

from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import logit
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from candsift.selection.base import with_no_empty_column

Folds = list[tuple[np.ndarray, np.ndarray]]


class Trial(NamedTuple):
    """The cross-validated F1 or accuracy of one subset of the features."""

    score: float
    outputs: np.ndarray
    """The classifier's output for each held-out row."""


class Cut(NamedTuple):
    """A threshold on the scores, and the F1 that it gives."""

    threshold: float
    f1: float


def make_folds(y: np.ndarray, n_folds: int, groups: Any, seed: int) -> Folds:
    """Return the training rows and held-out rows of stratified folds that keep groups whole.

    There are fewer than `n_folds` if a class has fewer rows, or if there are fewer groups.
    """
    sizes = np.unique(y, return_counts=True)[1]
    if sizes.min() < 2:
        raise ValueError("Cross-validation needs at least 2 rows of each class, not 1 sample.")
    n_folds = min(n_folds, sizes.min())
    if groups is None:
        return list(StratifiedKFold(n_folds, shuffle=True, random_state=seed).split(y, y))
    n_folds = min(n_folds, len(np.unique(groups)))
    if n_folds > 1:
        splitter = StratifiedGroupKFold(n_folds, shuffle=True, random_state=seed)
        folds = [fold for fold in splitter.split(y, y, groups) if len(fold[1])]
        if all(len(np.unique(y[train])) == len(sizes) for train, _ in folds):
            return folds
    raise ValueError("Grouped validation needs each class to occur in at least 2 groups.")


def thinned(rows: np.ndarray, y: np.ndarray, most_rows: int, seed: int) -> np.ndarray:
    """Return a random sample of at most about `most_rows`. The largest classes are cut first."""
    random = np.random.default_rng(seed)
    classes = sorted((rows[y[rows] == label] for label in np.unique(y[rows])), key=len)
    kept: list[np.ndarray] = []
    for place, members in enumerate(classes):
        room = (most_rows - sum(map(len, kept))) // (len(classes) - place)
        kept.append(random.permutation(members)[: max(room, 2)])
    return np.sort(np.concatenate(kept))


def best_f1_cut(
    is_positive: np.ndarray, scores: np.ndarray, weights: np.ndarray | None = None
) -> Cut:
    """Return the threshold of best F1, after smoothing F1 over neighbouring cuts.

    The raw maximum hangs on a few rows: it flatters the F1, and its threshold carries over badly.
    """
    order = np.argsort(-scores)
    ranked = scores[order]
    weights = np.ones(len(scores)) if weights is None else weights[order]
    true_positives, flagged = np.cumsum(weights * is_positive[order]), np.cumsum(weights)
    # A cut cannot fall between equal scores.
    lasts = np.flatnonzero(np.append(ranked[1:] != ranked[:-1], True))
    ends = lasts.repeat(np.diff(lasts, prepend=-1))
    f1 = (2 * true_positives / (flagged + true_positives[-1]))[ends]
    # As wide as a share of the errors, so that a clean separation is not smoothed at all.
    spread = min(0.4 * (1 - f1.max()) * 2 * is_positive.sum(), 200)
    # Most cuts of a large table lie far past the best, and are not worth smoothing.
    f1 = f1[: np.flatnonzero(f1 >= f1.max() / 2)[-1] + int(8 * spread) + 1]
    smooth = gaussian_filter1d(f1, spread, mode="nearest") if spread > 0.3 else f1
    best = int(smooth.argmax())
    last = ends[best]
    below = ranked[last + 1] if last + 1 < len(ranked) else ranked[last]
    return Cut(float(ranked[last] + below) / 2, float(smooth[best]))


class SubsetScorer:
    """A classifier's cross-validated F1 or accuracy on subsets of the features.

    For F1 on large data, each fold is fitted on a thinned set, and judged on a larger weighted
    one. That is sound because the threshold is free; accuracy keeps the classes' proportions.
    """

    def __init__(
        self,
        estimator: Any,
        X: np.ndarray,
        y: np.ndarray,
        folds: Folds,
        objective: str,
        most_rows: int | None,
        seed: int,
    ) -> None:
        self.estimator, self.X, self.y, self.objective = estimator, X, y, objective
        self.ranks_two_classes = objective == "f1" and y.max() == 1
        self.rare_class = int(np.bincount(y)[1] <= np.bincount(y)[0])
        if most_rows and self.ranks_two_classes:
            folds = [
                (thinned(train, y, most_rows, seed), thinned(test, y, 2 * most_rows, seed))
                for train, test in folds
            ]
        self.folds = folds
        self.truth = np.concatenate([y[test] for _, test in folds])
        self.weights = (np.bincount(y) / np.bincount(self.truth))[self.truth]

    def __call__(self, features: Any) -> float:
        return self.judge(self._outputs(features))

    def trial(self, features: Any) -> Trial:
        """Cross-validate the classifier on the columns with these indices."""
        outputs = self._outputs(features)
        return Trial(self.judge(outputs), outputs)

    def losses(self, trial: Trial) -> np.ndarray:
        """Return each row's weighted log loss, after calibrating the scores."""
        outputs = trial.outputs
        if hasattr(self.estimator, "predict_proba"):
            outputs = logit(np.clip(outputs, 1e-4, 1 - 1e-4))
        scale = LogisticRegression().fit(outputs[:, None], self.truth, self.weights)
        margins = scale.decision_function(outputs[:, None]) * (2 * self.truth - 1)
        return self.weights * np.logaddexp(0, -margins)

    def _outputs(self, features: Any) -> np.ndarray:
        X = self.X[:, list(features)]
        outputs = []
        for train, test in self.folds:
            fitted = clone(self.estimator).fit(with_no_empty_column(X[train]), self.y[train])
            if not self.ranks_two_classes:
                outputs.append(fitted.predict(X[test]))
            elif hasattr(fitted, "predict_proba"):
                outputs.append(fitted.predict_proba(X[test])[:, 1])
            else:
                outputs.append(fitted.decision_function(X[test]))
        return np.concatenate(outputs)

    def judge(self, outputs: np.ndarray) -> float:
        """Return the objective for out-of-fold outputs: scores of class 1, or predicted classes."""
        if self.ranks_two_classes:
            scores = outputs if self.rare_class else -outputs
            return best_f1_cut(self.truth == self.rare_class, scores, self.weights).f1
        if self.objective == "f1":
            return float(f1_score(self.truth, outputs, average="macro"))
        return float(np.mean(self.truth == outputs))
