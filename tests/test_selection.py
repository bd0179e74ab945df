import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_iris
from sklearn.metrics import f1_score
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import CategoricalNB, GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

from candsift.selection import CFS, KFRG, HybridGA, KFoldRelief, NaiveBayes, Relief
from candsift.selection.validation import best_f1_cut, make_folds


def planted(seed, positives=200, ratio=75):
    """Columns 0-2 are relevant, 3-5 are near copies of them, and 6-15 are noise."""
    random = np.random.default_rng(seed)
    y = random.permutation(np.repeat([1, 0], [positives, positives * ratio]))
    relevant = random.standard_normal((len(y), 3)) + 2.5 * y[:, None]
    copies = 3 * relevant + 0.05 * random.standard_normal(relevant.shape)
    return np.hstack([relevant, copies, random.standard_normal((len(y), 10))]), y


def equation_1(X, y, discrete=()):
    differences = np.abs(X[:, None] - X[None]) / np.ptp(X, axis=0)
    differences[:, :, discrete] = differences[:, :, discrete] > 0
    distances = (differences**2).sum(axis=2) + np.diag(np.full(len(y), np.inf))
    hits = np.where(y[:, None] == y, distances, np.inf).argmin(axis=1)
    misses = np.where(y[:, None] != y, distances, np.inf).argmin(axis=1)
    rows = np.arange(len(y))
    return (differences[rows, misses] ** 2 - differences[rows, hits] ** 2).mean(axis=0)


@pytest.mark.parametrize(
    "estimator",
    [Relief(), KFoldRelief(), KFRG(maxlen=1, cv=2), CFS(), HybridGA(generations=3), NaiveBayes()],
    ids=lambda estimator: type(estimator).__name__,
)
@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_own_checks(estimator):
    check_estimator(estimator)


@given(st.integers(0, 2**32), st.integers(2, 12), st.integers(2, 4))
def test_relief_is_equation_1(seed, n_features, n_classes):
    random = np.random.default_rng(seed)
    X, y = random.lognormal(size=(60, n_features)), np.arange(60) % n_classes
    X[:, 0] = np.arange(60) % 5
    assert Relief().fit(X, y).scores_ == pytest.approx(equation_1(X, y))
    assert Relief(discrete_features=[0]).fit(X, y).scores_ == pytest.approx(equation_1(X, y, [0]))


@pytest.mark.parametrize("n_features", [3, 10])
def test_relief_with_many_rows_and_copies(n_features):
    X, y = np.random.default_rng(0).random((1000, n_features)), np.arange(1000) % 9 == 0
    X[1:4] = X[4]
    assert Relief().fit(X, y).scores_ == pytest.approx(equation_1(X, y))


def test_k_fold_relief_uses_each_majority_row_once():
    X, y = planted(0, positives=10)
    relief = KFoldRelief().fit(X, y)
    subsets = relief._subsets(y, np.random.RandomState(0))
    assert relief.k_ == len(subsets) == 75
    assert (np.bincount(np.concatenate(subsets)) == np.where(y, 75, 1)).all()
    assert KFoldRelief(k=1).fit(X, y).scores_ == pytest.approx(equation_1(X, y))


@pytest.mark.parametrize("seed", range(3))
def test_kfrg_keeps_the_relevant_and_drops_the_rest_at_75_to_1(seed):
    kfrg = KFRG().fit(*planted(seed))
    assert kfrg.selected_.max() < 6
    assert sorted(kfrg.selected_ % 3) == [0, 1, 2]
    assert len(kfrg.pool_) == round(0.618 * 16)


def test_relief_passes_at_least_maxlen_features():
    X, y = planted(0, 30, 5)
    kfrg = KFRG(DecisionTreeClassifier(random_state=0), min_gain=-1, significance=None).fit(
        X[:, :10], y
    )
    assert len(kfrg.pool_) == len(kfrg.selected_) == 8


def test_cfs_drops_copies_and_noise():
    X, y = planted(0, 300, 3)
    X[:, 3:6] = X[:, :3]
    assert sorted(CFS().fit(X, y).get_support(indices=True) % 3) == [0, 1, 2]


def test_genetic_algorithm_finds_the_planted_features():
    genetic = HybridGA(objective="f1").fit(*planted(0, 100, 30))
    assert sorted(genetic.get_support(indices=True) % 3) == [0, 1, 2]
    assert (np.diff(genetic.best_fitness_) >= 0).all()
    assert genetic.mean_fitness_[-1] > genetic.mean_fitness_[0]
    assert len(genetic.plot_fitness().lines[0].get_xdata()) == genetic.generations


def test_genetic_fitness_is_the_papers_formula():
    y = np.arange(90) % 3
    X = np.column_stack([y == 0, y == 1, np.arange(90) % 7])
    genetic = HybridGA(w=0.8).fit(X, y)
    assert genetic.best_fitness_[-1] == pytest.approx(0.8 * 1 + 0.2 / 2)


def test_shortcut_for_naive_bayes_changes_nothing():
    X, y = load_iris(return_X_y=True)
    plain, quick = HybridGA(NaiveBayes()).fit(X, y), HybridGA().fit(X, y)
    assert plain.mean_fitness_ == pytest.approx(quick.mean_fitness_)


@pytest.mark.parametrize("selector", [Relief, KFoldRelief, KFRG, CFS, HybridGA])
def test_selectors_work_in_a_pipeline_with_several_classes(selector):
    X, y = load_iris(return_X_y=True)
    assert cross_val_score(make_pipeline(selector(), GaussianNB()), X, y, cv=2).mean() > 0.9


def test_parallel_selection_is_the_same():
    X, y = planted(1, 40, 10)
    assert KFRG(n_jobs=2).fit(X, y).f1_history_ == KFRG(n_jobs=1).fit(X, y).f1_history_


@pytest.mark.parametrize(("discrete", "peer"), [(False, GaussianNB), (True, CategoricalNB)])
def test_naive_bayes_agrees_with_scikit_learns(discrete, peer):
    random = np.random.default_rng(0)
    X, y = random.integers(0, 4, (200, 3)), random.integers(0, 3, 200)
    ours = NaiveBayes(discrete_features=discrete).fit(X, y).predict_proba(X)
    assert ours == pytest.approx(peer().fit(X, y).predict_proba(X), abs=1e-6)


@given(st.integers(0, 2**32))
def test_best_cut_is_near_the_best_of_all_cuts(seed):
    random = np.random.default_rng(seed)
    y = np.arange(400) < 100
    scores = (random.standard_normal(400) + 3 * y).round(1)
    best = max(2 * (y & (scores >= cut)).sum() / (100 + (scores >= cut).sum()) for cut in scores)
    assert f1_score(y, scores >= best_f1_cut(y, scores).threshold) > best - 0.025


def test_grouped_folds_never_split_a_group():
    y, groups = np.arange(120) % 2, np.arange(120) // 10
    for train, test in make_folds(y, 4, groups, 0):
        assert not set(groups[train]) & set(groups[test])


@pytest.mark.parametrize(
    "estimator",
    [Relief(share=0), KFRG(maxlen=1.5), CFS(discrete_features="all"), HybridGA(objective="auc")],
    ids=repr,
)
def test_wrong_parameter_is_named(estimator):
    with pytest.raises(ValueError, match=r"'s \w+ must be"):
        estimator.fit(*load_iris(return_X_y=True))
