"""The frequency ratios at which a search finds one signal again."""

import math

import numpy as np
import polars as pl

from candsift import tolerances
from candsift.compiling import inner_step

LARGEST_TERM = 32
# Beyond this, ratios lie so close together that one of them fits almost anything.
_MOST_COMPLEX = 128

# [ratio, (a, b)], simplest first. A ratio's complexity is a × b.
RATIOS = np.array(
    sorted(
        (
            (a, b)
            for a in range(1, LARGEST_TERM + 1)
            for b in range(1, LARGEST_TERM + 1)
            if math.gcd(a, b) == 1 and a * b <= _MOST_COMPLEX
        ),
        key=lambda ratio: (ratio[0] * ratio[1], ratio[1]),
    )
)
_complexities = RATIOS.prod(axis=1)

# [a, b]: how many ratios are at least as simple as a/b; 0 where a/b is not one of them.
AS_SIMPLE = np.zeros((LARGEST_TERM + 1, LARGEST_TERM + 1), np.int64)
AS_SIMPLE[RATIOS[:, 0], RATIOS[:, 1]] = np.searchsorted(_complexities, _complexities, side="right")


@inner_step
def count_trials(a: int, b: int, peaks: float, as_simple: np.ndarray) -> float:
    """How many ratios had as good a chance as a/b of fitting a fold with this many peaks."""
    if b == 1:
        return float(a)
    has_its_peaks = 0.75 * b <= peaks <= 2 * b
    return as_simple[a, b] * (
        tolerances.PEAKS_AS_EXPECTED if has_its_peaks else tolerances.PEAKS_DOUBT
    )


def divide_ratios(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Of [row, (a, b)] ratios, in lowest terms."""
    product = first * second[:, ::-1]
    return product // np.gcd(product[:, :1], product[:, 1:])


def format_ratios(ratios: np.ndarray) -> pl.Series:
    return pl.Series(ratios[:, 0]).cast(pl.String) + "/" + pl.Series(ratios[:, 1]).cast(pl.String)
