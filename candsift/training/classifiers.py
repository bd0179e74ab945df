"""The classifiers, one row each. All take NaN, and all convert to ONNX."""

from collections.abc import Callable
from dataclasses import dataclass, field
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


@dataclass(frozen=True)
class Classifier:
    make: Callable[[int], Any]
    """From a seed."""
    make_trial: Callable[[int], Any] | None = None
    """A lighter one for the hundreds of fits that selection takes."""
    trial_rows: int = 12_000
    most_rows: int = field(default=10**9)
    """Beyond this many rows, fitting is too slow and the majority class is thinned."""

    def trial(self, seed: int) -> Any:
        return (self.make_trial or self.make)(seed)


def _filled(*steps: Any) -> Pipeline:
    return make_pipeline(SimpleImputer(strategy="median", keep_empty_features=True), *steps)


def _tree(seed: int) -> Pipeline:
    return _filled(
        DecisionTreeClassifier(
            criterion="entropy", min_samples_leaf=5, max_depth=8, random_state=seed
        )
    )


def _svm(seed: int) -> Pipeline:
    return _filled(StandardScaler(), CalibratedClassifierCV(SVC(C=3), ensemble=False, cv=2))


def _adaboost(seed: int, stumps: int = 60) -> Pipeline:
    return _filled(AdaBoostClassifier(n_estimators=stumps, learning_rate=0.7, random_state=seed))


def _forest(seed: int, trees: int = 100) -> Pipeline:
    return _filled(RandomForestClassifier(trees, min_samples_leaf=2, random_state=seed))


def _gbdt(seed: int) -> HistGradientBoostingClassifier:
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


def _xgboost(seed: int, trees: int = 150, rate: float = 0.08) -> Any:
    xgboost = require("xgboost", extra="xgboost", purpose="--classifier xgboost")
    return xgboost.XGBClassifier(
        n_estimators=trees, learning_rate=rate, max_depth=4, random_state=seed, base_score=0.5
    )


CLASSIFIERS = {
    "dt": Classifier(_tree),
    "lr": Classifier(lambda _: _filled(StandardScaler(), LogisticRegression(C=10, max_iter=500))),
    "svm": Classifier(_svm, lambda _: _filled(StandardScaler(), SVC(C=3)), 2_500, 30_000),
    "adaboost": Classifier(_adaboost, lambda seed: _adaboost(seed, 20), 4_000),
    "gbdt": Classifier(_gbdt, quick_boosted_trees),
    "xgboost": Classifier(_xgboost, lambda seed: _xgboost(seed, 30, 0.3)),
    "rf": Classifier(_forest, lambda seed: _forest(seed, 20), 4_000),
    "nb": Classifier(lambda _: _filled(StandardScaler(), GaussianNB(var_smoothing=1e-3))),
}
PAPER_CLASSIFIERS = tuple(name for name in CLASSIFIERS if name != "nb")
