"""Relief and K-fold Relief: Equation 1 and the first stage of Algorithm 3 in the KFRG paper."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import check_random_state
from threadpoolctl import ThreadpoolController

from candsift.progress import show_progress
from candsift.selection.base import Selector, discrete_mask, gaps_filled
from candsift.selection.neighbours import nearest
from candsift.selection.parameters import SHARE, Rule, count_from

# Past this many distances (100,000 rows), Equation 1 is averaged over a sample of the rows.
# Their neighbours are still sought among all.
_MOST_DISTANCES = 10**10
# Found once, as looking for the libraries takes as long as a small fit.
_LIBRARY_THREADS = ThreadpoolController()


class Relief(Selector):
    """Keep the features that best tell each row from its nearest row of another class.

    Parameters
    ----------
    share : the fraction of the features to keep.
    min_features : keep at least this many.
    discrete_features : True, False, "auto", a mask or indices. Two values of a discrete feature
        differ by 0 or 1; other features are scaled by their range.

    Attributes
    ----------
    scores_ : each feature's δ of Equation 1.
    ranking_ : feature indices, best first.
    """

    _rules: ClassVar[dict[str, Rule]] = {
        **Selector._rules,
        "share": SHARE,
        "min_features": count_from(1),
    }

    def __init__(
        self,
        *,
        share: float = 0.618,
        min_features: int = 1,
        discrete_features: Any = False,
        random_state: Any = 0,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.share = share
        self.min_features = min_features
        self.discrete_features = discrete_features
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any) -> Self:
        """Score and rank the columns of X, [row, feature], given the class of each row."""
        X, y = self._checked(X, y)
        random = check_random_state(self.random_state)
        points, owners = _as_points(X, discrete_mask(X, self.discrete_features))
        subsets = self._subsets(y, random)
        scores = np.zeros(points.shape[1])
        with (
            _LIBRARY_THREADS.limit(limits=1),
            show_progress("Relief", len(subsets), shown=self.verbose) as advance,
        ):
            for rows in subsets:
                scores += _relief(
                    points[rows], y[rows], _MOST_DISTANCES / len(subsets), random, self.n_jobs
                )
                advance(1)
        self.scores_ = np.bincount(owners, scores / len(subsets))
        # A constant feature scores 0, which would beat a useful one whose score is below 0.
        self.ranking_ = np.lexsort(
            (-self.scores_, np.bincount(owners, np.ptp(points, axis=0)) == 0)
        )
        self._keep(self.ranking_[: max(round(self.share * X.shape[1]), self.min_features)])
        return self

    def _subsets(self, y: np.ndarray, random: np.random.RandomState) -> list[Any]:
        return [slice(None)]


class KFoldRelief(Relief):
    """Relief averaged over K balanced sets, each the whole minority and 1/K of the majority.

    Parameters
    ----------
    k : the number of sets; by default the imbalance ratio. See `Relief` for the rest.
    """

    _rules: ClassVar[dict[str, Rule]] = {
        **Relief._rules,
        "k": count_from(1).or_none(),
    }

    def __init__(
        self,
        *,
        k: int | None = None,
        share: float = 0.618,
        min_features: int = 1,
        discrete_features: Any = False,
        random_state: Any = 0,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        super().__init__(
            share=share,
            min_features=min_features,
            discrete_features=discrete_features,
            random_state=random_state,
            n_jobs=n_jobs,
            verbose=verbose,
        )
        self.k = k

    def _subsets(self, y: np.ndarray, random: np.random.RandomState) -> list[Any]:
        sizes = np.bincount(y)
        self.k_ = int(min(self.k or round(sizes.max() / sizes.min()), sizes.max()))
        # With several classes, those of middling size are cut into fewer parts and reused.
        cuts = np.clip(np.round(sizes / sizes.min()), 1, self.k_).astype(int)
        cuts[sizes.argmax()] = self.k_
        parts = [
            np.array_split(random.permutation(np.flatnonzero(y == label)), count)
            for label, count in enumerate(cuts)
        ]
        return [np.concatenate([own[k % len(own)] for own in parts]) for k in range(self.k_)]


def _as_points(X: np.ndarray, is_discrete: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Coordinates whose squared differences sum to the paper's diff², and each one's feature."""
    points = gaps_filled(X)
    points -= points.min(axis=0)
    spans = points.max(axis=0)
    points /= np.where(spans > 0, spans, 1)
    blocks, owners = [], [np.flatnonzero(~is_discrete)]
    for feature in np.flatnonzero(is_discrete):
        levels = np.unique(points[:, feature])
        blocks.append((points[:, [feature]] == levels) / np.sqrt(2))
        owners.append(np.full(len(levels), feature))
    if blocks:
        points = np.hstack([points[:, ~is_discrete], *blocks])
    return points, np.concatenate(owners)


def _relief(
    points: np.ndarray,
    y: np.ndarray,
    most_distances: float,
    random: np.random.RandomState,
    n_jobs: int | None,
) -> np.ndarray:
    """Equation 1: the mean of diff(x, nearest miss)² − diff(x, nearest hit)²."""
    sampled_share = min(most_distances / len(y) ** 2, 1)
    total = np.zeros(points.shape[1])
    for label in np.unique(y):
        own, others = points[y == label], points[y != label]
        rows = np.arange(len(own))
        if sampled_share < 1:
            rows = random.permutation(rows)[: max(int(sampled_share * len(own)), 1000)]
        asked = own[rows]
        hits, misses = nearest(own, asked, rows, n_jobs), nearest(others, asked, None, n_jobs)
        total += len(own) * ((asked - misses) ** 2 - (asked - hits) ** 2).mean(axis=0)
    return total / len(y)
