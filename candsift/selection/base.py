"""What every selector shares: input checks, and which features count as discrete."""

from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from candsift.selection.parameters import DISCRETE, JOBS, Rule, check_parameters

_MOST_CATEGORIES = 10


class Selector(SelectorMixin, BaseEstimator):
    """A supervised selector that allows NaN. `fit` sets `support_`."""

    _rules: ClassVar[dict[str, Rule]] = {
        "discrete_features": DISCRETE,
        "n_jobs": JOBS,
    }
    support_: np.ndarray

    def _checked(self, X: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
        """X as floats, and y as class numbers from 0."""
        check_parameters(self, self._rules)
        X, y = validate_data(self, X, y, dtype=np.float64, ensure_all_finite="allow-nan")
        check_classification_targets(y)
        classes, codes = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise ValueError("Selection needs two or more classes, but y has only one class.")
        return X, codes

    def _keep(self, features: Any) -> None:
        self.support_ = np.zeros(self.n_features_in_, bool)
        self.support_[features] = True

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.required = True
        return tags


def discrete_mask(X: np.ndarray, choice: Any) -> np.ndarray:
    """Return a mask of the discrete columns. "auto" takes those with at most ten whole values."""
    if isinstance(choice, str):
        levels = (np.unique(column[~np.isnan(column)]) for column in X.T)
        return np.array([len(seen) <= _MOST_CATEGORIES and not (seen % 1).any() for seen in levels])
    mask = np.zeros(X.shape[1], bool)
    mask[choice if np.size(choice) else []] = True
    return mask


def with_no_empty_column(X: np.ndarray) -> np.ndarray:
    """Return X with 0 in any column that is all NaN, since boosted trees fail on such a column.

    A sparse feature can be all NaN in one fold. A constant column is just as uninformative.
    """
    is_empty = np.isnan(X).all(axis=0)
    return np.where(is_empty, 0, X) if is_empty.any() else X


def gaps_filled(X: np.ndarray) -> np.ndarray:
    """Return a copy with each NaN replaced by its column's median, or by 0 in an empty column."""
    filled = X.copy()
    for column in np.flatnonzero(np.isnan(X).any(axis=0)):
        missing = np.isnan(X[:, column])
        known = X[~missing, column]
        filled[missing, column] = np.quantile(known, 0.5, method="lower") if len(known) else 0
    return filled
