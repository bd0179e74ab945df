"""Record which signal has claimed which. Groups and sources are both made this way.

The strongest signal that is still unclaimed becomes a "seed", and claims those that agree with it.
A claimed signal never claims others, so no chain of candidates can join two different pulsars.
"""

from typing import NamedTuple

import numpy as np

from candsift import tolerances
from candsift.candidate import Floats
from candsift.compiling import inner_step
from candsift.sifting.harmonics import make_unit_ratios
from candsift.sifting.same_signal import Agreement

NO_SEED = -1


class Ties(NamedTuple):
    """For each row, the seed that it is tied to, and how."""

    seed: np.ndarray
    """The seed's row, or NO_SEED."""
    ratio: np.ndarray
    """[row, (a, b)]: its frequency over the seed's."""
    false_alarm: Floats
    """The probability that an unrelated signal would have agreed as well. NaN for a seed."""
    needs_orbit: np.ndarray


class Claims(NamedTuple):
    """The result of claiming."""

    firm: Ties
    """Every row has one. A seed's is itself."""
    possible: Ties
    """The seed that came nearest to claiming the row, without doing so."""


def make_claims(count: int) -> Claims:
    """Return the claims of this many rows, none of which has been claimed."""
    return Claims(_make_ties(count), _make_ties(count))


def spread_claims(claims: Claims, rows: np.ndarray, count: int) -> Claims:
    """Turn the claims among these rows into claims among `count`. Every other row is a seed."""
    spread = make_claims(count)
    spread.firm.seed[:] = np.arange(count)
    for some, everyone in zip(claims, spread, strict=True):
        everyone.seed[rows] = np.where(some.seed == NO_SEED, NO_SEED, rows[some.seed])
        everyone.ratio[rows] = some.ratio
        everyone.false_alarm[rows] = some.false_alarm
        everyone.needs_orbit[rows] = some.needs_orbit
    return spread


def _make_ties(count: int) -> Ties:
    return Ties(
        seed=np.full(count, NO_SEED),
        ratio=make_unit_ratios(count),
        false_alarm=np.full(count, np.nan),
        needs_orbit=np.zeros(count, bool),
    )


@inner_step
def tie(ties: Ties, seed: int, row: int, a: int, b: int, agreement: Agreement) -> None:
    """Tie a row to a seed, at a/b of its frequency."""
    ties.seed[row] = seed
    ties.ratio[row, 0], ties.ratio[row, 1] = a, b
    ties.false_alarm[row] = agreement.false_alarm
    ties.needs_orbit[row] = agreement.needs_orbit


@inner_step
def note_possible(
    claims: Claims, seed: int, row: int, a: int, b: int, agreement: Agreement
) -> None:
    """Record that a row may be the seed's signal, unless another seed fits it better."""
    is_best = not agreement.false_alarm >= claims.possible.false_alarm[row]
    if is_best and agreement.false_alarm < tolerances.POSSIBLE_FALSE_ALARM:
        tie(claims.possible, seed, row, a, b, agreement)


@inner_step
def count_rivals_in(agreement: Agreement, n_rivals: float) -> Agreement:
    """Return the agreement, given that this many signals could have matched instead."""
    return Agreement(n_rivals * agreement.false_alarm, agreement.offset, agreement.needs_orbit)


@inner_step
def find_first_at_least(values: np.ndarray, low: int, high: int, wanted: float) -> int:
    """Return the first index from `low` whose value is at least `wanted`, or else `high`.

    The values are in ascending order. This form of binary search compiles to a loop with no
    branch on the values, which the processor could not predict.
    """
    count = high - low
    while count > 1:
        half = count >> 1
        # An unsigned index spares numba its test for a negative one.
        is_below = values[np.uint64(low + half - 1)] < wanted
        low += half if is_below else 0
        count -= half
    if count == 1 and values[low] < wanted:
        return low + 1
    return low
