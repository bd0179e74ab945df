"""The choices that training takes. Light enough for the command line to import."""

from dataclasses import dataclass
from typing import Literal, get_args

from candsift.errors import CandsiftError

ClassifierName = Literal["dt", "lr", "svm", "adaboost", "gbdt", "xgboost", "rf", "nb"]
SelectorName = Literal["kfrg", "relief", "kfr", "cfs", "ga", "none"]
ResamplerName = Literal["none", "random", "smote", "borderline-smote", "adasyn"]
Objective = Literal["accuracy", "f1"]


@dataclass(frozen=True)
class Recipe:
    classifier: str | None = "gbdt"
    """None, for selection alone, means the selector's own default."""
    selector: str = "kfrg"
    resampler: str = "none"
    recall: float | None = None
    """The recall that the threshold must keep; by default it maximises F1."""
    maxlen: int = 8
    k: int | None = None
    objective: str = "f1"
    """Of the genetic algorithm."""
    discrete: bool = False
    """Whether Relief takes columns of a few whole numbers for categories."""
    folds: int = 5
    most_rows: int = 10**9
    seed: int = 0
    jobs: int = 1
    verbose: bool = False

    def __post_init__(self) -> None:
        for name, value, choices in (
            ("classifier", self.classifier or "gbdt", get_args(ClassifierName)),
            ("selector", self.selector, get_args(SelectorName)),
            ("resampler", self.resampler, get_args(ResamplerName)),
            ("objective", self.objective, get_args(Objective)),
        ):
            if value not in choices:
                raise CandsiftError(
                    f"no {name} is named {value!r}; choose from {', '.join(choices)}"
                )
        for name, count, least in (
            ("maxlen", self.maxlen, 1),
            ("k", 1 if self.k is None else self.k, 1),
            ("folds", self.folds, 2),
        ):
            if count < least:
                raise CandsiftError(f"{name} must be at least {least}, not {count}")
        if self.recall is not None and not 0 < self.recall <= 1:
            raise CandsiftError(f"recall is a share from 0 to 1, not {self.recall}")
