"""The table of classifiers. Every one accepts NaN, and can be converted to ONNX."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import (
    AdaBoostClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from candsift.extras import require
from candsift.selection.kfrg import quick_boosted_trees
from candsift.training.recipe import NO_ROW_LIMIT


@dataclass(frozen=True)
class Classifier:
    """How to make one kind of classifier, and how many rows it can be fitted on in good time."""

    make: Callable[[int], Any]
    """Makes an unfitted estimator from a random seed."""
    make_light: Callable[[int], Any] | None = None
    """Makes a faster version, for the hundreds of trial fits that feature selection takes."""
    max_trial_rows: int = 12_000
    """The most rows that one of those trials is fitted on."""
    max_rows: int = NO_ROW_LIMIT
    """Beyond this many rows, the final fit is too slow, and the larger class is subsampled."""

    def make_for_trials(self, seed: int) -> Any:
        """Return the faster version of the estimator, or the usual one if there is none."""
        if self.make_light is None:
            return self.make(seed)
        return self.make_light(seed)


def _make_imputing_pipeline(*steps: Any) -> Pipeline:
    """Return a pipeline that replaces NaN by the feature's median, and then runs these steps."""
    return make_pipeline(SimpleImputer(strategy="median", keep_empty_features=True), *steps)


def _make_decision_tree(seed: int) -> Pipeline:
    tree = DecisionTreeClassifier(
        criterion="entropy", min_samples_leaf=5, max_depth=8, random_state=seed
    )
    return _make_imputing_pipeline(tree)


def _make_logistic_regression(seed: int) -> Pipeline:
    return _make_imputing_pipeline(StandardScaler(), LogisticRegression(C=10, max_iter=500))


def _make_svm(seed: int) -> Pipeline:
    calibrated = CalibratedClassifierCV(SVC(C=3), ensemble=False, cv=2)
    return _make_imputing_pipeline(StandardScaler(), calibrated)


def _make_uncalibrated_svm(seed: int) -> Pipeline:
    return _make_imputing_pipeline(StandardScaler(), SVC(C=3))


def _make_adaboost(seed: int, n_stumps: int = 60) -> Pipeline:
    stumps = AdaBoostClassifier(n_estimators=n_stumps, learning_rate=0.7, random_state=seed)
    return _make_imputing_pipeline(stumps)


def _make_random_forest(seed: int, n_trees: int = 100) -> Pipeline:
    forest = RandomForestClassifier(n_trees, min_samples_leaf=2, random_state=seed)
    return _make_imputing_pipeline(forest)


def _make_gbdt(seed: int) -> HistGradientBoostingClassifier:
    return HistGradientBoostingClassifier(
        max_iter=250,
        learning_rate=0.05,
        max_depth=4,
        min_samples_leaf=5,
        l2_regularization=3.0,
        max_features=0.5,
        early_stopping=False,
        random_state=seed,
    )


def _make_xgboost(seed: int, n_trees: int = 150, learning_rate: float = 0.08) -> Any:
    xgboost = require("xgboost", extra="xgboost", purpose="--classifier xgboost")
    return xgboost.XGBClassifier(
        n_estimators=n_trees,
        learning_rate=learning_rate,
        max_depth=4,
        random_state=seed,
        base_score=0.5,
    )


def _make_naive_bayes(seed: int) -> Pipeline:
    return _make_imputing_pipeline(StandardScaler(), GaussianNB(var_smoothing=1e-3))


CLASSIFIERS = {
    "dt": Classifier(_make_decision_tree),
    "lr": Classifier(_make_logistic_regression),
    "svm": Classifier(_make_svm, _make_uncalibrated_svm, max_trial_rows=2_500, max_rows=30_000),
    "adaboost": Classifier(
        _make_adaboost, partial(_make_adaboost, n_stumps=20), max_trial_rows=4_000
    ),
    "gbdt": Classifier(_make_gbdt, quick_boosted_trees),
    "xgboost": Classifier(_make_xgboost, partial(_make_xgboost, n_trees=30, learning_rate=0.3)),
    "rf": Classifier(
        _make_random_forest, partial(_make_random_forest, n_trees=20), max_trial_rows=4_000
    ),
    "nb": Classifier(_make_naive_bayes),
}
PAPER_CLASSIFIERS = tuple(name for name in CLASSIFIERS if name != "nb")
"""The seven that the KFRG paper compares."""
