"""Match candidates to known pulsars, where a coincidence is unlikely to explain the match.

Calling a new pulsar known loses a discovery. So each match has a false-alarm probability: the
number of matches at least as good that an unrelated frequency would find. It counts every pulsar
that is as near and fits the DM, and every ratio that is as simple.
"""

import math
from typing import NamedTuple

import numpy as np
import polars as pl

from candsift import tolerances
from candsift.candidate import Floats
from candsift.catalog.pulsars import Pulsars
from candsift.compiling import inner_step, kernel
from candsift.sifting.detections import SECONDS_PER_DAY, Detections, compute_cosine
from candsift.sifting.grouping import Groups
from candsift.sifting.harmonics import (
    LARGEST_TERM,
    N_AS_SIMPLE,
    count_trials,
    make_unit_ratios,
    multiply_ratios,
)

NO_PULSAR = -1

_BEAM_RAD = math.radians(tolerances.BEAM_DEG)
_BEAM_COSINE = math.cos(_BEAM_RAD)
# This keeps a pulsar at the very edge of a strip of declination inside it.
_ROUNDING = 1e-12
# The errors of the DMs are about three sigma, and a close DM is within one.
_SIGMAS_IN_DM_ERROR = 3


class Matches(NamedTuple):
    """Each candidate's best match in the catalogue."""

    pulsar: np.ndarray
    """The pulsar's index in the catalogue, or NO_PULSAR."""
    is_firm: np.ndarray
    """False if there is no match, or only a possible one."""
    ratio: np.ndarray
    """[candidate, (a, b)]: its frequency over the pulsar's."""
    false_alarm: Floats
    cosine: Floats
    """The cosine of its angle from the pulsar."""

    @property
    def firm_pulsar(self) -> np.ndarray:
        """The pulsar's index where the match is firm, and else NO_PULSAR."""
        return np.where(self.is_firm, self.pulsar, NO_PULSAR)


class _Nearby(NamedTuple):
    """Space for the pulsars that fit one candidate's sky position and DM."""

    pulsar: np.ndarray
    cosine: Floats
    frequency_hz: Floats
    """The pulsar's frequency when the candidate was observed."""
    tolerance: Floats
    """The fraction by which the candidate's frequency may differ from that."""


def get_names(names: list[str], pulsar: np.ndarray) -> pl.Series:
    """Return the names at these indices of a catalogue, and an empty text for NO_PULSAR."""
    return pl.Series([*names, ""]).gather(np.where(pulsar == NO_PULSAR, len(names), pulsar))


def make_empty_matches(count: int) -> Matches:
    """Return the matches of this many candidates, none of which is a known pulsar."""
    return Matches(
        pulsar=np.full(count, NO_PULSAR),
        is_firm=np.zeros(count, bool),
        ratio=make_unit_ratios(count),
        false_alarm=np.full(count, np.nan),
        cosine=np.full(count, np.nan),
    )


def match_known(detections: Detections, pulsars: Pulsars) -> Matches:
    """Match each candidate to the catalogue by its own sky position, DM and frequency."""
    matches = make_empty_matches(len(detections.frequency_hz))
    n_pulsars = len(pulsars.dm)
    nearby = _Nearby(
        pulsar=np.empty(n_pulsars, np.int64),
        cosine=np.empty(n_pulsars),
        frequency_hz=np.empty(n_pulsars),
        tolerance=np.empty(n_pulsars),
    )

    # The pulsars are in order of declination, so those in reach lie in one strip of the catalogue.
    # A candidate with no position is compared with the whole sky.
    pulsar_sin_dec, sin_dec = pulsars.direction[:, 2], detections.direction[:, 2]
    dec, reach = np.arcsin(sin_dec), np.arccos(detections.side_lobe_cosine)
    lowest = np.nan_to_num(np.sin(np.maximum(dec - reach, -np.pi / 2)), nan=-1)
    highest = np.nan_to_num(np.sin(np.minimum(dec + reach, np.pi / 2)), nan=1)
    firsts = np.searchsorted(pulsar_sin_dec, lowest)
    ends = np.searchsorted(pulsar_sin_dec, highest + _ROUNDING)
    _match_all(detections, pulsars, firsts, ends, N_AS_SIMPLE, nearby, matches)

    # Some pipelines lose the sign of a southern declination. So an unnamed northern candidate is
    # tried in the south too, but only within a beam and at the fundamental.
    mirrored = detections._replace(
        direction=detections.direction * [1, 1, -1],
        side_lobe_cosine=np.full(len(dec), _BEAM_COSINE),
    )
    firsts = np.searchsorted(pulsar_sin_dec, -sin_dec - _BEAM_RAD)
    ends = np.searchsorted(pulsar_sin_dec, -sin_dec + _BEAM_RAD)
    ends = np.where((dec > 0) & ~matches.is_firm, ends, firsts)
    only_the_fundamental = np.zeros_like(N_AS_SIMPLE)
    only_the_fundamental[1, 1] = 1
    _match_all(mirrored, pulsars, firsts, ends, only_the_fundamental, nearby, matches)
    return matches


def match_through_groups(
    matches: Matches, groups: Groups, detections: Detections, pulsars: Pulsars
) -> Matches:
    """Extend a seed's firm match to the members of its group, in place, and return `matches`.

    A detection of a pulsar gives its frequency better than a catalogue can. So a member is named
    too if it is unlikely to be in the group by coincidence. The two false-alarm probabilities add.
    """
    rows = np.flatnonzero(~matches.is_firm & matches.is_firm[groups.seed])
    seeds = groups.seed[rows]
    pulsar = matches.pulsar[seeds]
    matches.pulsar[rows] = pulsar
    matches.false_alarm[rows] = matches.false_alarm[seeds] + groups.false_alarm[rows]
    matches.is_firm[rows] = groups.false_alarm[rows] < tolerances.GROUP_PULSAR_CHANCE
    matches.ratio[rows] = multiply_ratios(matches.ratio[seeds], groups.ratio[rows])
    matches.cosine[rows] = (detections.direction[rows] * pulsars.direction[pulsar]).sum(axis=1)
    return matches


@inner_step
def _find_simplest_ratio(
    ratio: float, tolerance: float, n_as_simple: np.ndarray
) -> tuple[int, int]:
    """Return the (a, b) of lowest b that is within the fractional tolerance, or else (0, 0)."""
    for b in range(1, LARGEST_TERM + 1):
        a = np.floor(ratio * b + 0.5)
        if np.isnan(a) or a > LARGEST_TERM:
            break
        if a >= 1 and abs(ratio * b - a) <= tolerance * a and n_as_simple[int(a), b] > 0:
            return int(a), b
    return 0, 0


@inner_step
def _add_dm_errors(detections: Detections, row: int, pulsars: Pulsars, pulsar: int) -> float:
    own_error = min(detections.dm_error[row], tolerances.MOST_DM_SHARE * pulsars.dm[pulsar])
    return own_error + pulsars.dm_error[pulsar]


@inner_step
def _fits_dm(detections: Detections, row: int, pulsars: Pulsars, pulsar: int) -> bool:
    """Return whether the DMs could be the same. An unknown DM, on either side, fits any."""
    dm = pulsars.dm[pulsar]
    allowed = _add_dm_errors(detections, row, pulsars, pulsar) + tolerances.KNOWN_DM_SHARE * dm
    return not abs(detections.dm[row] - dm) > allowed + tolerances.KNOWN_LEAST_DM_ERROR


@inner_step
def _fits_dm_closely(detections: Detections, row: int, pulsars: Pulsars, pulsar: int) -> bool:
    """Return whether the DMs are as close as those of most true matches, or either is unknown."""
    dm = pulsars.dm[pulsar]
    error = _add_dm_errors(detections, row, pulsars, pulsar) / _SIGMAS_IN_DM_ERROR
    allowed = error + tolerances.CLOSE_DM_SHARE * dm
    return not abs(detections.dm[row] - dm) > allowed + tolerances.KNOWN_LEAST_DM_ERROR


@inner_step
def _gather_nearby(
    detections: Detections, row: int, pulsars: Pulsars, first: int, end: int, nearby: _Nearby
) -> int:
    """Fill `nearby` from the pulsars from `first` to before `end`, and return how many fit."""
    own_error = detections.frequency_error[row] + tolerances.KNOWN_LEAST_ERROR
    if not detections.is_barycentric[row]:
        own_error += tolerances.EARTH_V_OVER_C
    count = 0
    for pulsar in range(first, end):
        cosine = compute_cosine(detections.direction, row, pulsars.direction, pulsar)
        if cosine < detections.side_lobe_cosine[row]:
            continue
        if not _fits_dm(detections, row, pulsars, pulsar):
            continue
        elapsed_s = (detections.mjd[row] - pulsars.epoch_mjd[pulsar]) * SECONDS_PER_DAY
        if np.isnan(elapsed_s):
            elapsed_s = 0.0
        frequency_hz = pulsars.frequency_hz[pulsar]
        change_hz = pulsars.frequency_derivative[pulsar] * elapsed_s
        glitch_error = tolerances.GLITCH_SHARE * abs(change_hz) / frequency_hz
        f1_error = pulsars.frequency_derivative_error[pulsar] / frequency_hz * abs(elapsed_s)
        spin_down_error = glitch_error + min(f1_error, tolerances.MOST_CATALOG_ERROR)
        nearby.pulsar[count] = pulsar
        nearby.cosine[count] = cosine
        nearby.frequency_hz[count] = frequency_hz + change_hz
        nearby.tolerance[count] = own_error + pulsars.frequency_error[pulsar] + spin_down_error
        count += 1
    return count


@inner_step
def _sum_windows(nearby: _Nearby, count: int, one: int, offset: float) -> float:
    """Return the fraction of all frequencies that would fit a pulsar as near as `one` as well."""
    total = 0.0
    for other in range(count):
        is_further = nearby.cosine[other] < min(nearby.cosine[one], _BEAM_COSINE)
        if not is_further:
            total += 2 * min(nearby.tolerance[other], offset)
    return total / tolerances.LOG_FREQUENCY_RANGE


@inner_step
def _is_alone_in_beam(
    detections: Detections, row: int, pulsars: Pulsars, nearby: _Nearby, count: int, one: int
) -> bool:
    """Return whether `one` is the beam's only pulsar at that DM.

    A pulsar at the same frequency does not count, since two catalogues may list one pulsar.
    """
    for other in range(count):
        offset = abs(nearby.frequency_hz[other] / nearby.frequency_hz[one] - 1)
        is_another = offset > nearby.tolerance[one] + nearby.tolerance[other]
        is_rival = is_another and nearby.cosine[other] > _BEAM_COSINE
        if is_rival and _fits_dm_closely(detections, row, pulsars, nearby.pulsar[other]):
            return False
    return nearby.cosine[one] > _BEAM_COSINE and pulsars.dm[nearby.pulsar[one]] > 0


@inner_step
def _is_better_match(matches: Matches, row: int, is_firm: bool, false_alarm: float) -> bool:
    """Return whether to replace the row's match. Firmness counts first, and then probability."""
    if is_firm != matches.is_firm[row]:
        return is_firm
    return matches.pulsar[row] == NO_PULSAR or false_alarm < matches.false_alarm[row]


@kernel
def _match_all(
    detections: Detections,
    pulsars: Pulsars,
    firsts: np.ndarray,
    ends: np.ndarray,
    n_as_simple: np.ndarray,
    nearby: _Nearby,
    matches: Matches,
) -> None:
    """Improve each row's match, from the pulsars from its `firsts` to before its `ends`."""
    for row in range(len(detections.frequency_hz)):
        own_error = detections.frequency_error[row]
        count = _gather_nearby(detections, row, pulsars, firsts[row], ends[row], nearby)
        for one in range(count):
            pulsar = nearby.pulsar[one]
            ratio = detections.frequency_hz[row] / nearby.frequency_hz[one]
            a, b = _find_simplest_ratio(ratio, nearby.tolerance[one], n_as_simple)
            if a == 0:
                continue

            # A fit that is closer than the errors of the catalogue and the frame is only luck.
            other_errors = nearby.tolerance[one] - own_error + tolerances.KNOWN_LEAST_ERROR
            least_offset = other_errors / 2 + tolerances.CLOSEST_FIT * own_error
            offset = max(abs(ratio * b / a - 1), least_offset)
            n_trials = count_trials(a, b, detections.peak_count[row], n_as_simple)
            false_alarm = n_trials * _sum_windows(nearby, count, one, offset)
            if nearby.cosine[one] < _BEAM_COSINE and pulsars.brightness[pulsar] < 1:
                false_alarm *= tolerances.FAR_DOUBT
            has_close_dm = _fits_dm_closely(detections, row, pulsars, pulsar)
            if not has_close_dm:
                false_alarm *= tolerances.LOOSE_DM_DOUBT

            if a != b:
                limit = tolerances.KNOWN_HARMONIC_CHANCE
            elif has_close_dm and _is_alone_in_beam(detections, row, pulsars, nearby, count, one):
                limit = tolerances.KNOWN_ALONE_CHANCE
            else:
                limit = tolerances.KNOWN_CHANCE
            is_firm = false_alarm < limit
            is_possible = false_alarm < tolerances.POSSIBLE_CHANCE
            if is_possible and _is_better_match(matches, row, is_firm, false_alarm):
                matches.pulsar[row] = pulsar
                matches.is_firm[row] = is_firm
                matches.ratio[row, 0], matches.ratio[row, 1] = a, b
                matches.false_alarm[row] = false_alarm
                matches.cosine[row] = nearby.cosine[one]
