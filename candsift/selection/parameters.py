"""What each parameter may be. scikit-learn's own way to declare this is private."""

from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np


class Rule(NamedTuple):
    """A test of a parameter's value, with the words that describe it in an error."""

    words: str
    allows: Callable[[Any], bool]

    def or_none(self) -> "Rule":
        """Return a rule that also allows None."""
        return Rule(f"{self.words}, or None", lambda value: value is None or self.allows(value))


def count_from(least: int) -> Rule:
    """Return a rule that allows any integer of at least `least`."""
    return Rule(f"an integer from {least}", lambda n: isinstance(n, Integral) and int(n) >= least)


def between(low: float, high: float) -> Rule:
    """Return a rule that allows any number from `low` to `high`, inclusive."""
    return Rule(f"from {low} to {high}", lambda x: isinstance(x, Real) and low <= float(x) <= high)


def one_of(*names: str) -> Rule:
    """Return a rule that allows only these strings."""
    return Rule(" or ".join(map(repr, names)), lambda name: isinstance(name, str) and name in names)


SHARE = Rule("above 0 and at most 1", lambda x: between(0, 1).allows(x) and x > 0)
JOBS = Rule("an integer", lambda n: isinstance(n, Integral)).or_none()
CLASSIFIER = Rule(
    "a classifier", lambda it: hasattr(it, "fit") and hasattr(it, "predict")
).or_none()
DISCRETE = Rule(
    "'auto', True, False, a mask or a list of columns",
    lambda it: one_of("auto").allows(it) or isinstance(it, bool | np.bool_) or np.ndim(it) == 1,
)


def check_parameters(estimator: Any, rules: dict[str, Rule]) -> None:
    """Raise `ValueError` for the first of the estimator's parameters that breaks its rule."""
    for name, value in estimator.get_params(deep=False).items():
        if name in rules and not rules[name].allows(value):
            owner = type(estimator).__name__
            raise ValueError(f"{owner}'s {name} must be {rules[name].words}, not {value!r}.")
