"""The settings of training. This imports no scikit-learn, so the command line starts quickly."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

from candsift.errors import CandsiftError

ClassifierName = Literal["dt", "lr", "svm", "adaboost", "gbdt", "xgboost", "rf", "nb"]
SelectorName = Literal["kfrg", "relief", "kfr", "cfs", "ga", "none"]
ResamplerName = Literal["none", "random", "smote", "borderline-smote", "adasyn"]
Objective = Literal["accuracy", "f1"]

DEFAULT_CLASSIFIER = "gbdt"
NO_ROW_LIMIT = 10**9


@dataclass(frozen=True)
class Recipe:
    """How to select features, which classifier to fit, and how to choose its threshold."""

    classifier: str | None = DEFAULT_CLASSIFIER
    """When only selecting features, None means the selector's own default classifier."""
    selector: str = "kfrg"
    resampler: str = "none"
    """How the rarer class is oversampled."""
    recall: float | None = None
    """The recall that the threshold must keep. By default the threshold maximises F1."""
    maxlen: int = 8
    """The most features that KFRG chooses."""
    k: int | None = None
    """The number of balanced sets in K-fold Relief. By default it is the ratio of the classes."""
    objective: str = "f1"
    """What the genetic algorithm maximises."""
    discrete: bool = False
    """Whether Relief treats a column with only a few whole numbers as categories."""
    folds: int = 5
    """The number of cross-validation folds on which the threshold is chosen."""
    most_rows: int = NO_ROW_LIMIT
    """Beyond this many rows, the larger class is subsampled before fitting."""
    seed: int = 0
    jobs: int = 1
    verbose: bool = False

    def __post_init__(self) -> None:
        _check_choice("classifier", self.classifier or DEFAULT_CLASSIFIER, ClassifierName)
        _check_choice("selector", self.selector, SelectorName)
        _check_choice("resampler", self.resampler, ResamplerName)
        _check_choice("objective", self.objective, Objective)
        _check_minimum("maxlen", self.maxlen, minimum=1)
        if self.k is not None:
            _check_minimum("k", self.k, minimum=1)
        _check_minimum("folds", self.folds, minimum=2)
        if self.recall is not None and not 0 < self.recall <= 1:
            raise CandsiftError(f"recall must be above 0 and at most 1, not {self.recall}")


def _check_choice(setting: str, value: str, literal_type: Any) -> None:
    choices = get_args(literal_type)
    if value not in choices:
        raise CandsiftError(f"no {setting} is named {value!r}; choose from {', '.join(choices)}")


def _check_minimum(setting: str, value: int, minimum: int) -> None:
    if value < minimum:
        raise CandsiftError(f"{setting} must be at least {minimum}, not {value}")
