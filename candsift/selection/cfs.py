"""Correlation-based feature selection (Hall 1999)."""

from typing import Any, ClassVar, Self

import numpy as np
from joblib import Parallel, delayed
from scipy.special import entr

from candsift.progress import show_progress
from candsift.selection.base import Selector, discrete_mask
from candsift.selection.parameters import Rule, count_from

_PATIENCE = 5
_BINS = 10
_VALUES_A_TASK = 1 << 21


class CFS(Selector):
    """Choose features that correlate with the class but not with each other.

    A subset's merit is Σ r(feature, class) / √(k + 2 Σ r(feature, feature)), with r the symmetric
    uncertainty. The search goes forward, and stops after five steps with no gain. It draws no
    random numbers.

    Parameters
    ----------
    n_features : keep this many, in the search's order, not the subset of best merit.
    discrete_features : True, False, "auto", a mask or indices. Other features are cut into ten
        bins, which hold equal fractions of the data once the classes are weighted equally.

    Attributes
    ----------
    scores_ : each feature's symmetric uncertainty with the class.
    ranking_ : the features that the search added, in order.
    merits_ : the merit after each.
    """

    _rules: ClassVar[dict[str, Rule]] = {
        **Selector._rules,
        "n_features": count_from(1).or_none(),
    }

    def __init__(
        self,
        *,
        n_features: int | None = None,
        discrete_features: Any = "auto",
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_features = n_features
        self.discrete_features = discrete_features
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any) -> Self:
        """Choose among the columns of X, [row, feature], given the class of each row."""
        X, y = self._checked(X, y)
        codes = _categories(X, y, discrete_mask(X, self.discrete_features))
        most = min(self.n_features or X.shape[1], X.shape[1])
        order: list[int] = []
        merits: list[float] = []
        self.scores_ = self._uncertainties(codes, y)
        overlap, relevance, redundancy = np.zeros(X.shape[1]), 0.0, 0.0
        with show_progress("CFS", most, shown=self.verbose) as advance:
            while len(order) < most:
                spread = np.sqrt(len(order) + 1 + 2 * (redundancy + overlap))
                trials = (relevance + self.scores_) / spread
                # A feature that says nothing overlaps with nothing, but must still come last.
                trials[self.scores_ < 1e-12] = 0
                trials[order] = -1
                order.append(best := int(trials.argmax()))
                merits.append(trials[best])
                if not self.n_features and len(merits) - np.argmax(merits) > _PATIENCE:
                    break
                relevance += self.scores_[best]
                redundancy += overlap[best]
                overlap += self._uncertainties(codes, codes[best])
                advance(1)
        self.ranking_, self.merits_ = np.array(order), np.array(merits)
        self._keep(order if self.n_features else order[: self.merits_.round(12).argmax() + 1])
        return self

    def _uncertainties(self, codes: np.ndarray, target: np.ndarray) -> np.ndarray:
        blocks = np.array_split(codes, min(codes.size // _VALUES_A_TASK + 1, len(codes)))
        parallel = Parallel(self.n_jobs if len(blocks) > 1 else 1, prefer="threads")
        return np.concatenate(parallel(delayed(_symmetric_uncertainty)(b, target) for b in blocks))


def _categories(X: np.ndarray, y: np.ndarray, is_discrete: np.ndarray) -> np.ndarray:
    """[feature, row] category numbers. NaN is a category of its own."""
    weights = 1 / np.bincount(y)[y]
    codes = np.empty(X.shape[::-1], np.intp)
    for feature, column in enumerate(X.T):
        known = ~np.isnan(column)
        if not is_discrete[feature] and known.any():
            shares = np.arange(1, _BINS) / _BINS
            edges = np.quantile(
                column[known], shares, weights=weights[known], method="inverted_cdf"
            )
            column = np.where(known, np.searchsorted(edges, column), np.nan)
        codes[feature] = np.unique(column, return_inverse=True)[1]
    return codes


def _symmetric_uncertainty(codes: np.ndarray, target: np.ndarray) -> np.ndarray:
    """2·I(feature; target) / (H(feature) + H(target)) for each feature."""
    shape = (len(codes), codes.max() + 1, target.max() + 1)
    cells = (np.arange(len(codes))[:, None] * shape[1] + codes) * shape[2] + target
    joint = np.bincount(cells.ravel(), minlength=np.prod(shape)).reshape(shape) / len(target)
    apart = entr(joint.sum(axis=2)).sum(axis=1) + entr(joint.sum(axis=1)).sum(axis=1)
    return 2 * (apart - entr(joint).sum(axis=(1, 2))) / np.maximum(apart, 1e-12)
