"""Interference that comes back: one topocentric frequency, far apart on the sky, at unrelated DMs.

As for known pulsars, each flag carries the chance that an unrelated frequency would have as much
company, given how crowded the frequencies around it are.
"""

import math
from typing import NamedTuple

import numpy as np
import polars as pl

from candsift import tolerances
from candsift.candidate import Floats
from candsift.compiling import inner_step, kernel
from candsift.sifting.detections import Detections, compute_cosine
from candsift.sifting.measurements import Measurements
from candsift.sifting.rfi_lines import compute_topocentric_frequency

# These bound the work for each candidate, however crowded its frequency is.
_MOST_STEPS, _WITNESSES_COMPARED, _CERTAIN = 1024, 8, 1e-12
# The company is tested at each distance, which gives about this many independent tries.
_TRIES = 5
# An excess of less than this is never unlikely enough.
_FEWEST_SIGMAS = 2.0


class Recurrences(NamedTuple):
    """Each is NaN for a candidate that does not recur."""

    chance: Floats
    frequency_hz: Floats
    """The topocentric centre of the line that it is part of."""
    width_hz: Floats


class _Signals(NamedTuple):
    log_hz: Floats
    error: Floats
    dm: Floats
    is_dispersed: np.ndarray
    direction: Floats
    reach_cosine: Floats


def find_recurrences(measured: Measurements, detections: Detections) -> Recurrences:
    result = Recurrences(*np.full((3, len(detections.dm)), np.nan))
    frequency_hz, error = compute_topocentric_frequency(measured, detections)
    rows = np.flatnonzero(~np.isnan(frequency_hz + detections.direction[:, 0]))
    if len(rows) <= tolerances.RECURRING_WITNESSES:
        return result
    rows = rows[np.argsort(frequency_hz[rows])]
    is_dispersed = (measured.zero_dm_ratio < tolerances.DISPERSED_RATIO) | (
        np.isnan(measured.zero_dm_ratio) & (detections.dm >= tolerances.LEAST_PULSAR_DM)
    )
    # A likely pulsar whose file gives no DM may be dispersed, and may have any other's DM.
    is_dispersed |= np.isnan(measured.dm) & np.isnan(measured.zero_dm_ratio) & detections.is_pulsar
    signals = _Signals(
        np.log(frequency_hz),
        error,
        detections.dm,
        is_dispersed,
        detections.direction,
        detections.reach_cosine,
    )
    signals = _Signals(*(values[rows] for values in signals))
    # A clean, dispersed pulse is accused only by others that are dispersed too.
    is_sheltered = (is_dispersed & detections.is_pulsar_like)[rows]
    witnesses = _one_for_each_place(signals)
    most_chance = min(tolerances.RECURRING_CHANCE, tolerances.RECURRING_FALSE_LINES / len(rows))
    chances = _chances(signals, is_sheltered, witnesses, _crowding(signals, witnesses), most_chance)
    if (recurs := chances < most_chance).any():
        rows = rows[recurs]
        result.chance[rows] = chances[recurs]
        result.frequency_hz[rows], result.width_hz[rows] = _lines(frequency_hz[rows], error[rows])
    return result


def _one_for_each_place(signals: _Signals) -> _Signals:
    """Hundreds of beams and DM trials of one pointing are one witness."""
    step = 2 ** np.floor(np.log2(signals.error + 1e-12))
    cells = np.round(signals.direction / math.radians(tolerances.SIDE_LOBE_DEG))
    keys = np.column_stack([np.round(signals.log_hz / step) * step, cells, signals.is_dispersed])
    is_first = pl.DataFrame(keys, orient="row").hash_rows().is_first_distinct().to_numpy()
    return _Signals(*(values[is_first] for values in signals))


def _crowding(signals: _Signals, witnesses: _Signals) -> Floats:
    """Witnesses for each unit of ln f, on the more crowded side beyond a line's reach."""
    near, far = tolerances.RECURRING_FLANKS
    counts = (
        np.searchsorted(witnesses.log_hz, signals.log_hz + high)
        - np.searchsorted(witnesses.log_hz, signals.log_hz + low)
        for low, high in ((-far, -near), (near, far))
    )
    return (np.maximum(*counts) + 1) / (far - near)


def _lines(frequency_hz: Floats, error: Floats) -> tuple[Floats, Floats]:
    """For each of these ascending frequencies, the centre and the width of its line."""
    lows, highs = frequency_hz * (1 - error), frequency_hz * (1 + error)
    is_first = lows > np.append(0, highs[:-1]) * (1 + tolerances.RECURRING_GAP)
    firsts, line = np.flatnonzero(is_first), np.cumsum(is_first) - 1
    low, high = np.minimum.reduceat(lows, firsts), np.maximum.reduceat(highs, firsts)
    return ((low + high) / 2)[line], (high - low)[line]


@inner_step
def _poisson_tail(count: int, expected: float) -> float:
    """An upper bound on the chance of at least this count, and a close one where that is small."""
    if count <= expected:
        return 1.0
    exactly = math.exp(count * math.log(expected) - expected - math.lgamma(count + 1))
    return exactly / (1 - expected / (count + 1))


@inner_step
def _are_unrelated(these: _Signals, one: int, those: _Signals, other: int) -> bool:
    """They cannot be one pulsar, not even in a far side lobe."""
    cosine = compute_cosine(these.direction, one, those.direction, other)
    apart, dm = abs(these.dm[one] - those.dm[other]), max(these.dm[one], those.dm[other])
    is_alike = not apart >= tolerances.KNOWN_DM_SHARE * dm + tolerances.KNOWN_LEAST_DM_ERROR
    return cosine < these.reach_cosine[one] and not (
        is_alike and these.is_dispersed[one] and those.is_dispersed[other]
    )


@inner_step
def _chance_on_one_side(
    signals: _Signals,
    row: int,
    is_sheltered: bool,
    witnesses: _Signals,
    start: int,
    sign: int,
    crowding: float,
    recent: np.ndarray,
) -> float:
    """Of the best run of witnesses, from `start` away from the candidate's frequency."""
    margin, least, count = 2 * signals.error[row], 1.0, 0
    for other in range(start, min(max(start + sign * _MOST_STEPS, -1), len(witnesses.dm)), sign):
        distance = sign * (witnesses.log_hz[other] - signals.log_hz[row])
        if distance > tolerances.MAINS_WANDER + margin or least < _CERTAIN:
            break
        counts = witnesses.is_dispersed[other] or not is_sheltered
        counts = counts and _are_unrelated(signals, row, witnesses, other)
        for earlier in range(min(count, len(recent)) if counts else 0):
            counts = counts and _are_unrelated(witnesses, recent[earlier], witnesses, other)
        if counts:
            recent[count % len(recent)] = other
            count += 1
            chance = _poisson_tail(count, crowding * (margin + max(distance, margin)))
            if count < tolerances.RECURRING_WITNESSES:
                chance = max(chance, tolerances.RECURRING_CHANCE)
            least = min(least, chance)
    return least


@inner_step
def _stands_out(
    log_hz: Floats,
    centre: float,
    margin: float,
    start: int,
    sign: int,
    crowding: float,
    most_chance: float,
    growth: float,
) -> bool:
    """A quick test, in which every neighbour counts, for whether the full one is worth making."""
    count = tolerances.RECURRING_WITNESSES
    while count <= _MOST_STEPS and 0 <= start + sign * (count - 1) < len(log_hz):
        distance = sign * (log_hz[start + sign * (count - 1)] - centre)
        if distance > tolerances.MAINS_WANDER + margin:
            break
        expected = crowding * (margin + max(distance, margin))
        is_high = count > expected + _FEWEST_SIGMAS * math.sqrt(expected)
        if is_high and _poisson_tail(count, expected) < most_chance:
            return True
        count += 1 + int(growth * count)
    return False


@kernel
def _chances(
    signals: _Signals,
    is_sheltered: np.ndarray,
    witnesses: _Signals,
    crowding: Floats,
    most_chance: float,
) -> Floats:
    """A line can wander further than a fold's error. Company on both sides puts a candidate in it,
    and not merely beside it."""
    chances, recent = np.ones(len(crowding)), np.empty(_WITNESSES_COMPARED, np.int64)
    log_hz = witnesses.log_hz
    for row in range(len(chances)):
        margin = 2 * signals.error[row]
        upward = np.searchsorted(log_hz, signals.log_hz[row] - margin)
        downward = np.searchsorted(log_hz, signals.log_hz[row] + margin) - 1
        is_worth_testing = False
        for start, sign in ((upward, 1), (downward, -1)):
            place = log_hz, signals.log_hz[row], margin, start, sign, crowding[row]
            is_worth_testing |= _stands_out(*place, math.sqrt(most_chance), 0.4) and _stands_out(
                *place, most_chance / _TRIES, 0.0
            )
        if not is_worth_testing:
            continue
        stronger, weaker = 1.0, 0.0
        for start, sign in ((upward, 1), (downward, -1)):
            side = _chance_on_one_side(
                signals, row, is_sheltered[row], witnesses, start, sign, crowding[row], recent
            )
            stronger, weaker = min(stronger, side), max(weaker, side)
        if weaker < tolerances.RECURRING_WEAKER_SIDE:
            chances[row] = _TRIES * stronger
    return chances
