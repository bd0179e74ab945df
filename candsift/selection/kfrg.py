"""K-fold Relief-Greedy selection: Algorithm 3 of Lin and Li, arXiv:2312.16366."""

import math
from typing import Any, ClassVar, Self

from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.utils import check_random_state
from threadpoolctl import threadpool_limits

from candsift.selection.base import Selector
from candsift.selection.greedy import GainRule, greedy_selection
from candsift.selection.parameters import CLASSIFIER, Rule, between, count_from
from candsift.selection.relief import KFoldRelief
from candsift.selection.validation import SubsetScorer, make_folds

SIGNIFICANCE = 1.5


def quick_boosted_trees(seed: int) -> HistGradientBoostingClassifier:
    """Return unfitted boosted trees that are small enough to fit hundreds of times."""
    return HistGradientBoostingClassifier(
        max_iter=40,
        learning_rate=0.2,
        max_depth=3,
        min_samples_leaf=5,
        l2_regularization=3.0,
        max_bins=127,
        early_stopping=False,
        random_state=seed,
    )


class KFRG(Selector):
    """Drop irrelevant features by K-fold Relief, then add the rest one by one while F1 rises.

    F1 is that of the rarer class at its best threshold (macro F1 for several classes), on
    out-of-fold scores inside the data given to `fit`.

    Parameters
    ----------
    estimator : the classifier whose F1 counts; by default small gradient-boosted trees.
    maxlen : the most features to choose.
    k : Relief's number of balanced sets; by default the imbalance ratio.
    share : the fraction of the features that passes Relief; never fewer than `maxlen`.
    cv : the number of folds.
    min_gain : the rise in F1 that a further feature must bring.
    significance : by how many standard errors it must also lower the out-of-fold loss. With None,
        as in the paper, noise often gets in on a lucky rise in F1.
    max_rows : the most rows that a trial is fitted on; the majority is thinned first.

    Attributes
    ----------
    scores_ : K-fold Relief scores.
    pool_ : the features that passed Relief, best first.
    selected_ : the chosen features, in the order chosen.
    f1_history_ : cross-validated F1 after each choice.
    """

    _rules: ClassVar[dict[str, Rule]] = {
        **KFoldRelief._rules,
        "estimator": CLASSIFIER,
        "maxlen": count_from(1),
        "cv": count_from(2),
        "min_gain": between(-1, 1),
        "significance": between(-math.inf, math.inf).or_none(),
        "max_rows": count_from(10).or_none(),
    }

    def __init__(
        self,
        estimator: Any = None,
        *,
        maxlen: int = 8,
        k: int | None = None,
        share: float = 0.618,
        cv: int = 3,
        min_gain: float = 0.0,
        significance: float | None = SIGNIFICANCE,
        max_rows: int | None = 12_000,
        discrete_features: Any = False,
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.estimator = estimator
        self.maxlen = maxlen
        self.k = k
        self.share = share
        self.cv = cv
        self.min_gain = min_gain
        self.significance = significance
        self.max_rows = max_rows
        self.discrete_features = discrete_features
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Choose among the columns of X. Rows with one value of `groups` stay in one fold."""
        X, y = self._checked(X, y)
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        relief = KFoldRelief(
            k=self.k,
            share=self.share,
            min_features=self.maxlen,
            discrete_features=self.discrete_features,
            random_state=self.random_state,
            n_jobs=self.n_jobs,
            verbose=self.verbose,
        ).fit(X, y)
        self.scores_, self.k_ = relief.scores_, relief.k_
        self.pool_ = relief.ranking_[: relief.support_.sum()]

        estimator = quick_boosted_trees(seed) if self.estimator is None else self.estimator
        folds = make_folds(y, self.cv, groups, seed)
        scorer = SubsetScorer(estimator, X[:, self.pool_], y, folds, "f1", self.max_rows, seed)
        # Fits this small only lose by threads of their own; `n_jobs` runs them side by side.
        with threadpool_limits(1):
            chosen, self.f1_history_ = greedy_selection(
                scorer,
                self.maxlen,
                GainRule(self.min_gain, self.significance),
                n_jobs=self.n_jobs,
                verbose=self.verbose,
            )
        self.selected_ = self.pool_[chosen]
        self._keep(self.selected_)
        return self
