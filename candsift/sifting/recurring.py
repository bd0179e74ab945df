"""Find RFI that recurs: one topocentric frequency, far apart on the sky, at unrelated DMs.

A "witness" is another signal near a candidate's frequency that cannot be the same pulsar. Each flag
has a false-alarm probability: that an unrelated frequency would have as many witnesses, given how
crowded the frequencies around it are.
"""

import math
from typing import NamedTuple

import numpy as np
import polars as pl

from candsift import tolerances
from candsift.candidate import Floats
from candsift.compiling import inner_step, kernel
from candsift.sifting.detections import Detections, compute_cosine, has_frequency_and_position
from candsift.sifting.rfi_lines import compute_topocentric_frequencies

# These bound the work for each candidate, however crowded its frequency is.
_MOST_STEPS = 1024
_WITNESSES_COMPARED = 8
_NEGLIGIBLE_PROBABILITY = 1e-12
# The count of witnesses is tested at each distance, which gives about this many independent trials.
_TRIALS = 5
# An excess of less than this is never unlikely enough.
_FEWEST_SIGMAS = 2.0
# The first and roughest test raises the count by this fraction at each step.
_ROUGH_GROWTH = 0.4
# This keeps the logarithm of an error of 0 finite.
_LEAST_ERROR = 1e-12


class Recurrences(NamedTuple):
    """The line of RFI that each candidate is part of. Each field is NaN if there is none."""

    false_alarm: Floats
    frequency_hz: Floats
    """The line's topocentric centre."""
    width_hz: Floats


class _Signals(NamedTuple):
    """Candidates in order of topocentric frequency."""

    log_hz: Floats
    frequency_error: Floats
    dm: Floats
    is_dispersed: np.ndarray
    direction: Floats
    side_lobe_cosine: Floats

    def select_rows(self, rows: np.ndarray) -> "_Signals":
        return _Signals._make(values[rows] for values in self)


class _Side(NamedTuple):
    """The witnesses on one side of a candidate's frequency."""

    centre: float
    """The candidate's ln f."""
    margin: float
    """Witnesses this near to it in ln f count on both sides."""
    density: float
    """The number of witnesses that is expected in each unit of ln f."""
    start: int
    """The index of the first witness."""
    step: int
    """1 for the side above, and -1 for the side below."""


def find_recurrences(detections: Detections) -> Recurrences:
    """Return the recurring line of RFI, if any, that each candidate lies on."""
    count = len(detections.dm)
    found = Recurrences._make(np.full(count, np.nan) for _ in Recurrences._fields)
    rows = np.flatnonzero(has_frequency_and_position(detections))
    if len(rows) <= tolerances.RECURRING_WITNESSES:
        return found
    frequencies = compute_topocentric_frequencies(detections)
    rows = rows[np.argsort(frequencies.hz[rows])]
    signals = _Signals(
        log_hz=np.log(frequencies.hz),
        frequency_error=frequencies.error,
        dm=detections.dm,
        is_dispersed=detections.may_be_dispersed,
        direction=detections.direction,
        side_lobe_cosine=detections.side_lobe_cosine,
    ).select_rows(rows)
    witnesses = _choose_witnesses(signals)
    densities = _measure_densities(signals, witnesses)
    is_clean_pulse = signals.is_dispersed & detections.is_pulsar_like[rows]
    limit = min(tolerances.RECURRING_CHANCE, tolerances.RECURRING_FALSE_LINES / len(rows))
    false_alarms = _compute_false_alarms(signals, is_clean_pulse, witnesses, densities, limit)

    recurs = false_alarms < limit
    if recurs.any():
        rows = rows[recurs]
        found.false_alarm[rows] = false_alarms[recurs]
        centre_hz, width_hz = _merge_into_lines(frequencies.hz[rows], frequencies.error[rows])
        found.frequency_hz[rows] = centre_hz
        found.width_hz[rows] = width_hz
    return found


def _choose_witnesses(signals: _Signals) -> _Signals:
    """Keep one signal of each frequency in each patch of sky.

    Otherwise one pointing's hundreds of beams and DM trials would count as hundreds of witnesses.
    """
    step = 2 ** np.floor(np.log2(signals.frequency_error + _LEAST_ERROR))
    rounded_log_hz = np.round(signals.log_hz / step) * step
    patch = np.round(signals.direction / math.radians(tolerances.SIDE_LOBE_DEG))
    keys = np.column_stack([rounded_log_hz, patch, signals.is_dispersed])
    is_first = pl.DataFrame(keys, orient="row").hash_rows().is_first_distinct().to_numpy()
    return signals.select_rows(is_first)


def _measure_densities(signals: _Signals, witnesses: _Signals) -> Floats:
    """Return the witnesses in each unit of ln f, beyond a line's width on the more crowded side."""

    def count_between(low: float, high: float) -> np.ndarray:
        first = np.searchsorted(witnesses.log_hz, signals.log_hz + low)
        return np.searchsorted(witnesses.log_hz, signals.log_hz + high) - first

    near, far = tolerances.RECURRING_FLANKS
    return (np.maximum(count_between(-far, -near), count_between(near, far)) + 1) / (far - near)


def _merge_into_lines(frequency_hz: Floats, error: Floats) -> tuple[Floats, Floats]:
    """Return, for each of these ascending frequencies, the centre and width of its line in Hz."""
    lows, highs = frequency_hz * (1 - error), frequency_hz * (1 + error)
    previous_highs = np.append(0, highs[:-1])
    starts_line = lows > previous_highs * (1 + tolerances.RECURRING_GAP)
    firsts, line = np.flatnonzero(starts_line), np.cumsum(starts_line) - 1
    low, high = np.minimum.reduceat(lows, firsts), np.maximum.reduceat(highs, firsts)
    return ((low + high) / 2)[line], (high - low)[line]


@inner_step
def _compute_poisson_tail(count: int, expected: float) -> float:
    """Return an upper bound on the probability of at least this count. A small one is close."""
    if count <= expected:
        return 1.0
    exactly = math.exp(count * math.log(expected) - expected - math.lgamma(count + 1))
    return exactly / (1 - expected / (count + 1))


@inner_step
def _count_expected(side: _Side, distance: float) -> float:
    """Return the number of unrelated witnesses that is expected out to this distance in ln f."""
    return side.density * (side.margin + max(distance, side.margin))


@inner_step
def _are_unrelated(these: _Signals, one: int, those: _Signals, other: int) -> bool:
    """Return whether two signals cannot be one pulsar, not even in a far side lobe."""
    cosine = compute_cosine(these.direction, one, those.direction, other)
    larger_dm = max(these.dm[one], those.dm[other])
    dm_tolerance = tolerances.KNOWN_DM_SHARE * larger_dm + tolerances.KNOWN_LEAST_DM_ERROR
    dms_differ = abs(these.dm[one] - those.dm[other]) >= dm_tolerance
    are_dispersed = these.is_dispersed[one] and those.is_dispersed[other]
    return cosine < these.side_lobe_cosine[one] and (dms_differ or not are_dispersed)


@inner_step
def _is_independent(witnesses: _Signals, other: int, recent: np.ndarray, count: int) -> bool:
    """Return whether a witness is unrelated to the last few of the `count` that were accepted."""
    index = 0
    end = min(count, len(recent))
    while index < end and _are_unrelated(witnesses, recent[index], witnesses, other):
        index += 1
    return index == end


@inner_step
def _test_side(
    signals: _Signals,
    row: int,
    is_clean_pulse: bool,
    witnesses: _Signals,
    side: _Side,
    recent: np.ndarray,
) -> float:
    """Return the false-alarm probability of the least likely run of witnesses on one side."""
    least = 1.0
    count = 0
    end = min(max(side.start + side.step * _MOST_STEPS, -1), len(witnesses.dm))
    for other in range(side.start, end, side.step):
        distance = side.step * (witnesses.log_hz[other] - side.centre)
        if distance > tolerances.MAINS_WANDER + side.margin or least < _NEGLIGIBLE_PROBABILITY:
            break
        # Only dispersed signals count against a clean, dispersed pulse.
        if is_clean_pulse and not witnesses.is_dispersed[other]:
            continue
        if not _are_unrelated(signals, row, witnesses, other):
            continue
        if not _is_independent(witnesses, other, recent, count):
            continue
        recent[count % len(recent)] = other
        count += 1
        false_alarm = _compute_poisson_tail(count, _count_expected(side, distance))
        if count < tolerances.RECURRING_WITNESSES:
            false_alarm = max(false_alarm, tolerances.RECURRING_CHANCE)
        least = min(least, false_alarm)
    return least


@inner_step
def _has_excess(log_hz: Floats, side: _Side, limit: float, growth: float) -> bool:
    """Return whether a side has an unlikely run of witnesses, if even related ones are counted.

    After each length of run, the next that is tried is longer by 1 and the fraction `growth`.
    """
    count = tolerances.RECURRING_WITNESSES
    while count <= _MOST_STEPS:
        last = side.start + side.step * (count - 1)
        if not 0 <= last < len(log_hz):
            break
        distance = side.step * (log_hz[last] - side.centre)
        if distance > tolerances.MAINS_WANDER + side.margin:
            break
        expected = _count_expected(side, distance)
        is_high = count > expected + _FEWEST_SIGMAS * math.sqrt(expected)
        if is_high and _compute_poisson_tail(count, expected) < limit:
            return True
        count += 1 + int(growth * count)
    return False


@inner_step
def _is_worth_testing(log_hz: Floats, side: _Side, limit: float) -> bool:
    """Return whether a side passes two quick tests, the first of them rough and lenient."""
    if not _has_excess(log_hz, side, math.sqrt(limit), _ROUGH_GROWTH):
        return False
    return _has_excess(log_hz, side, limit / _TRIALS, 0.0)


@kernel
def _compute_false_alarms(
    signals: _Signals,
    is_clean_pulse: np.ndarray,
    witnesses: _Signals,
    densities: Floats,
    limit: float,
) -> Floats:
    """Return each signal's false-alarm probability, or 1 if it is clearly not below `limit`.

    A line can wander further than a fold's error. So a candidate needs witnesses on both sides,
    which show that it is in the line and not merely beside it.
    """
    false_alarms = np.ones(len(densities))
    recent = np.empty(_WITNESSES_COMPARED, np.int64)
    log_hz = witnesses.log_hz
    for row in range(len(false_alarms)):
        centre, margin = signals.log_hz[row], 2 * signals.frequency_error[row]
        lowest = np.searchsorted(log_hz, centre - margin)
        highest = np.searchsorted(log_hz, centre + margin) - 1
        above = _Side(centre, margin, densities[row], start=lowest, step=1)
        below = _Side(centre, margin, densities[row], start=highest, step=-1)
        is_worth_testing = False
        for side in (above, below):
            is_worth_testing |= _is_worth_testing(log_hz, side, limit)
        if not is_worth_testing:
            continue
        stronger, weaker = 1.0, 0.0
        for side in (above, below):
            false_alarm = _test_side(signals, row, is_clean_pulse[row], witnesses, side, recent)
            stronger, weaker = min(stronger, false_alarm), max(weaker, false_alarm)
        if weaker < tolerances.RECURRING_WEAKER_SIDE:
            false_alarms[row] = _TRIALS * stronger
    return false_alarms
