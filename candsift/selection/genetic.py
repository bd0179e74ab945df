"""The hybrid genetic algorithm of Koul and Chhikara."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from joblib import Parallel, delayed
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from candsift.progress import show_progress
from candsift.selection.base import Selector, discrete_mask
from candsift.selection.cfs import CFS
from candsift.selection.naive_bayes import NaiveBayes
from candsift.selection.parameters import CLASSIFIER, Rule, between, count_from, one_of
from candsift.selection.relief import Relief
from candsift.selection.validation import SubsetScorer, make_folds

_MOST_BITS_FLIPPED = 3
_MOST_ROWS = 12_000


class HybridGA(Selector):
    """Evolve subsets of the features that Relief and CFS rank highest.

    Fitness is w·accuracy + (1 − w)/size, with accuracy cross-validated inside the data given to
    `fit`. Parents are drawn by roulette, crossed at one point and mutated. The fittest subset
    always survives.

    Parameters
    ----------
    estimator : the classifier; by default `NaiveBayes`.
    objective : "accuracy", or "f1" for imbalanced classes.
    w : the weight of the objective against smallness.
    pool_size : how many features Relief and CFS each put in the pool.
    mutation_rate : the probability that a child has one to three bits flipped.

    Attributes
    ----------
    pool_ : the features that the search could choose from.
    best_fitness_, mean_fitness_ : by generation.
    """

    _rules: ClassVar[dict[str, Rule]] = {
        **Selector._rules,
        "estimator": CLASSIFIER,
        "objective": one_of("accuracy", "f1"),
        "w": between(0, 1),
        "pool_size": count_from(1),
        "population": count_from(2),
        "generations": count_from(1),
        "crossover_rate": between(0, 1),
        "mutation_rate": between(0, 1),
        "cv": count_from(2),
    }

    def __init__(
        self,
        estimator: Any = None,
        *,
        objective: str = "accuracy",
        w: float = 0.95,
        pool_size: int = 20,
        population: int = 40,
        generations: int = 40,
        crossover_rate: float = 0.8,
        mutation_rate: float = 0.4,
        cv: int = 5,
        discrete_features: Any = "auto",
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.estimator = estimator
        self.objective = objective
        self.w = w
        self.pool_size = pool_size
        self.population = population
        self.generations = generations
        self.crossover_rate = crossover_rate
        self.mutation_rate = mutation_rate
        self.cv = cv
        self.discrete_features = discrete_features
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Choose among the columns of X. Rows with one value of `groups` stay in one fold."""
        X, y = self._checked(X, y)
        random = check_random_state(self.random_state)
        seed = random.randint(2**31 - 1)
        is_discrete = discrete_mask(X, self.discrete_features)
        shared: dict[str, Any] = {"discrete_features": is_discrete, "n_jobs": self.n_jobs}
        by_relief = Relief(random_state=seed, **shared).fit(X, y).ranking_[: self.pool_size]
        by_cfs = CFS(n_features=self.pool_size, **shared).fit(X, y).ranking_
        self.pool_ = np.union1d(by_relief, by_cfs)

        folds = make_folds(y, self.cv, groups, seed)
        pooled = X[:, self.pool_]
        scorer = SubsetScorer(self.estimator, pooled, y, folds, self.objective, _MOST_ROWS, seed)
        if self.estimator is None:
            best = self._evolve(_naive_bayes_scorer(scorer, is_discrete[self.pool_]), 1, random)
        else:
            best = self._evolve(scorer, self.n_jobs, random)
        self._keep(self.pool_[best])
        return self

    def plot_fitness(self, axes: Any = None) -> Any:
        """Draw the best and the mean fitness by generation, and return the matplotlib axes."""
        check_is_fitted(self)
        if axes is None:
            from matplotlib.figure import Figure

            axes = Figure(figsize=(6, 3.5), layout="constrained").subplots()
        generations = np.arange(1, len(self.best_fitness_) + 1)
        axes.plot(generations, self.best_fitness_, label="best")
        axes.plot(generations, self.mean_fitness_, label="mean")
        axes.set(xlabel="Generation", ylabel="Fitness")
        axes.legend()
        return axes

    def _evolve(
        self, score: Callable[[Any], float], n_jobs: int | None, random: np.random.RandomState
    ) -> np.ndarray:
        densities = random.uniform(0.05, 0.6, (self.population, 1))
        genes = random.random_sample((self.population, len(self.pool_))) < densities
        known: dict[bytes, float] = {}
        self.best_fitness_, self.mean_fitness_ = [], []
        with (
            threadpool_limits(1),
            Parallel(n_jobs) as parallel,
            show_progress("Genetic algorithm", self.generations, shown=self.verbose) as advance,
        ):
            for _ in range(self.generations):
                for empty in np.flatnonzero(~genes.any(axis=1)):
                    genes[empty, random.randint(genes.shape[1])] = True
                new = {bits.tobytes(): bits for bits in genes if bits.tobytes() not in known}
                scores = parallel(delayed(score)(np.flatnonzero(bits)) for bits in new.values())
                known.update(zip(new, scores, strict=True))
                objective = np.array([known[bits.tobytes()] for bits in genes])
                fitness = self.w * objective + (1 - self.w) / genes.sum(axis=1)
                self.best_fitness_.append(float(fitness.max()))
                self.mean_fitness_.append(float(fitness.mean()))
                genes = self._offspring(genes, fitness, random)
                advance(1)
        return genes[0]

    def _offspring(
        self, genes: np.ndarray, fitness: np.ndarray, random: np.random.RandomState
    ) -> np.ndarray:
        """The next generation. Its first member is this one's fittest, unchanged."""
        size, n_bits = genes.shape
        # Fitnesses lie within a few per cent of each other, so the wheel is of their excesses.
        wheel = fitness - fitness.min() + 1e-9
        parents = genes[random.choice(size, (2, size), p=wheel / wheel.sum())]
        is_crossed = random.random_sample(size) < self.crossover_rate
        points = np.where(is_crossed, random.randint(1, max(n_bits, 2), size), n_bits)
        children = np.where(np.arange(n_bits) < points[:, None], parents[0], parents[1])
        for child in np.flatnonzero(random.random_sample(size) < self.mutation_rate):
            flipped = random.permutation(n_bits)[: random.randint(1, _MOST_BITS_FLIPPED + 1)]
            children[child, flipped] ^= True
        children[0] = genes[fitness.argmax()]
        return children


def _naive_bayes_scorer(scorer: SubsetScorer, is_discrete: np.ndarray) -> Callable[[Any], float]:
    """Naive Bayes adds up its features, so one fit a fold serves every subset."""
    terms, priors = [], []
    for train, test in scorer.folds:
        fitted = NaiveBayes(discrete_features=is_discrete).fit(scorer.X[train], scorer.y[train])
        terms.append(fitted.log_likelihoods(scorer.X[test]))
        priors.append(np.tile(fitted.log_priors_, (len(test), 1)))
    all_terms, all_priors = np.concatenate(terms, axis=1), np.concatenate(priors)
    if is_two_classes := all_priors.shape[1] == 2:  # Then only their difference counts.
        all_terms, all_priors = np.diff(all_terms)[..., 0], np.diff(all_priors)[:, 0]

    def score(features: Any) -> float:
        evidence = sum((all_terms[feature] for feature in features), all_priors)
        if scorer.ranks_two_classes:
            return scorer.judge(evidence)
        return scorer.judge(evidence > 0 if is_two_classes else evidence.argmax(axis=1))

    return score
