"""Naive Bayes for a mix of discrete and continuous features, which scikit-learn keeps apart."""

from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from candsift.selection.base import discrete_mask
from candsift.selection.parameters import DISCRETE, Rule, check_parameters


class NaiveBayes(ClassifierMixin, BaseEstimator):
    """Gaussian for continuous features, counts with Laplace's rule for discrete ones.

    NaN, or a category that `fit` never saw, favours no class.
    """

    _rules: ClassVar[dict[str, Rule]] = {"discrete_features": DISCRETE}

    def __init__(self, *, discrete_features: Any = "auto") -> None:
        self.discrete_features = discrete_features

    def fit(self, X: Any, y: Any) -> Self:
        """Fit each class's distribution of each column of X, [row, feature]."""
        check_parameters(self, self._rules)
        X, y = validate_data(self, X, y, dtype=np.float64, ensure_all_finite="allow-nan")
        check_classification_targets(y)
        self.classes_, y = np.unique(y, return_inverse=True)
        self.log_priors_ = np.log(np.bincount(y) / len(y))
        self.is_discrete_ = discrete_mask(X, self.discrete_features)
        self.densities_ = []
        for column, is_discrete in zip(X.T, self.is_discrete_, strict=True):
            known = ~np.isnan(column)
            fit_density = _count_categories if is_discrete else _fit_gaussians
            self.densities_.append(fit_density(column[known], y[known], len(self.classes_)))
        return self

    def log_likelihoods(self, X: Any) -> np.ndarray:
        """Return log likelihoods as [feature, row, class]. A subset's is the sum over it."""
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, ensure_all_finite="allow-nan", reset=False)
        terms = np.empty((X.shape[1], len(X), len(self.classes_)))
        for feature, (first, second) in enumerate(self.densities_):
            column = X[:, [feature]]
            if self.is_discrete_[feature]:
                terms[feature] = (column == first) @ second
            else:
                terms[feature] = -((column - first) ** 2 / second + np.log(second)) / 2
        return np.nan_to_num(terms, copy=False)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probability of each class, as [row, class]."""
        return softmax(self.log_likelihoods(X).sum(axis=0) + self.log_priors_, axis=1)

    def predict(self, X: Any) -> np.ndarray:
        """Return each row's most probable class."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _count_categories(values: np.ndarray, y: np.ndarray, n_classes: int) -> tuple[Any, Any]:
    """The categories, and [category, class] log probabilities."""
    levels, codes = np.unique(values, return_inverse=True)
    counts = np.ones((len(levels), n_classes))
    np.add.at(counts, (codes, y), 1)
    return levels, np.log(counts / counts.sum(axis=0))


def _fit_gaussians(values: np.ndarray, y: np.ndarray, n_classes: int) -> tuple[Any, Any]:
    """Each class's mean and variance."""
    counts = np.bincount(y, minlength=n_classes)
    if not counts.all() or np.ptp(values) == 0:
        return np.zeros(n_classes), np.ones(n_classes)
    means = np.bincount(y, values) / counts
    return means, np.bincount(y, (values - means[y]) ** 2) / counts + 1e-9 * values.var()
