"""List the frequency ratios a/b at which a search finds one signal again, and compute with them.

A ratio is held as the pair (a, b), in lowest terms. Its complexity is a × b.
"""

import math

import numpy as np
import polars as pl

from candsift import tolerances
from candsift.compiling import inner_step

LARGEST_TERM = 32
# A fold at a/b shows b peaks. Noise can hide some of them, and an interpulse doubles them.
_FEWEST_PEAKS_OVER_B, _MOST_PEAKS_OVER_B = 0.75, 2.0


def _list_ratios() -> np.ndarray:
    terms = range(1, LARGEST_TERM + 1)
    ratios = [(a, b) for b in terms for a in terms if math.gcd(a, b) == 1]
    return np.array(sorted(ratios, key=math.prod))


def _tabulate_ratios_as_simple(ratios: np.ndarray) -> np.ndarray:
    a, b = ratios.T
    counts = np.zeros((LARGEST_TERM + 1, LARGEST_TERM + 1), np.int64)
    counts[a, b] = np.searchsorted(a * b, a * b, side="right")
    return counts


RATIOS = _list_ratios()
"""[ratio, (a, b)], simplest first."""
_N_AS_SIMPLE = _tabulate_ratios_as_simple(RATIOS)


@inner_step
def count_ratios_as_simple(a: int, b: int) -> int:
    """Return how many of RATIOS are at least as simple as a/b, or 0 if it is not one of them."""
    return _N_AS_SIMPLE[a, b]


@inner_step
def count_trials(a: int, b: int, peak_count: float) -> float:
    """Return how many ratios were as likely as a/b to fit a fold with this many peaks."""
    if b == 1:
        return float(a)
    if _FEWEST_PEAKS_OVER_B * b <= peak_count <= _MOST_PEAKS_OVER_B * b:
        return count_ratios_as_simple(a, b) * tolerances.PEAKS_AS_EXPECTED
    # Without its peaks, it may be that both are harmonics of a frequency b times lower.
    penalty = min(tolerances.UNSEEN_FUNDAMENTAL_PENALTY * b, tolerances.PEAKS_PENALTY)
    return count_ratios_as_simple(a, b) * penalty


def make_unit_ratios(count: int) -> np.ndarray:
    """Return [row, (a, b)] ratios that are all 1/1."""
    return np.ones((count, 2), np.int32)


def invert_ratios(ratios: np.ndarray) -> np.ndarray:
    """Return b/a for each of these [row, (a, b)] ratios."""
    return ratios[:, ::-1]


def multiply_ratios(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the products of two arrays of [row, (a, b)] ratios, in lowest terms."""
    product = first * second
    a, b = product.T
    return product // np.gcd(a, b)[:, None]


def divide_ratios(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the quotients of two arrays of [row, (a, b)] ratios, in lowest terms."""
    return multiply_ratios(first, invert_ratios(second))


def format_ratios(ratios: np.ndarray) -> pl.Series:
    """Return [row, (a, b)] ratios as texts such as "3/2"."""
    a, b = ratios.T
    return pl.Series(a).cast(pl.String) + "/" + pl.Series(b).cast(pl.String)
