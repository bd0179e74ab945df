"""Match candidates to known pulsars, where chance is unlikely to explain the match.

Calling a new pulsar known loses a discovery. So each match carries the number of matches at
least as good that an unrelated frequency would find, counting every pulsar that is as near and
fits the DM, and every ratio that is as simple.
"""

import math
from typing import NamedTuple

import numpy as np

from candsift import tolerances
from candsift.candidate import Floats
from candsift.catalog.pulsars import Pulsars
from candsift.compiling import inner_step, kernel
from candsift.sifting.detections import Detections, compute_cosine
from candsift.sifting.grouping import Groups
from candsift.sifting.harmonics import AS_SIMPLE, LARGEST_TERM, count_trials, divide_ratios

_BEAM_COSINE = math.cos(math.radians(tolerances.BEAM_DEG))
_BEAM_SINES = np.radians([-tolerances.BEAM_DEG, tolerances.BEAM_DEG])


class Matches(NamedTuple):
    pulsar: np.ndarray
    """Each candidate's place in the catalogue, or -1."""
    is_firm: np.ndarray
    """Else the match is only possible."""
    ratio: np.ndarray
    """[candidate, (a, b)]: its frequency over the pulsar's."""
    chance: Floats
    cosine: Floats
    """Of its angle from the pulsar."""


class _Near(NamedTuple):
    """Room for the pulsars that fit one candidate's place and DM."""

    pulsar: np.ndarray
    cosine: Floats
    frequency_hz: Floats
    """When the candidate was observed."""
    allowed: Floats


def make_empty_matches(count: int) -> Matches:
    ratios, unknown = np.ones((count, 2), np.int32), np.full((2, count), np.nan)
    return Matches(np.full(count, -1), np.zeros(count, bool), ratios, *unknown)


def match_known(detections: Detections, pulsars: Pulsars) -> Matches:
    matches = make_empty_matches(len(detections.frequency_hz))
    sines = pulsars.direction[:, 2]
    near = _Near(np.empty(len(sines), np.int64), *np.empty((3, len(sines))))
    dec, reach = np.arcsin(detections.direction[:, 2]), np.arccos(detections.reach_cosine)
    # A candidate with no position is compared with the whole sky.
    lowest = np.nan_to_num(np.sin(np.maximum(dec - reach, -np.pi / 2)), nan=-1)
    highest = np.nan_to_num(np.sin(np.minimum(dec + reach, np.pi / 2)), nan=1)
    strips = np.searchsorted(sines, np.column_stack([lowest, highest + 1e-12]))
    _match(detections, pulsars, strips, AS_SIMPLE, near, matches)

    # Some pipelines lose the sign of a southern declination.
    mirrored = detections._replace(
        direction=detections.direction * [1, 1, -1], reach_cosine=np.full(len(dec), _BEAM_COSINE)
    )
    strips = np.searchsorted(sines, np.nan_to_num(-detections.direction[:, 2:]) + _BEAM_SINES)
    strips[~(dec > 0) | matches.is_firm] = 0
    _match(mirrored, pulsars, strips, np.where(AS_SIMPLE == 1, 1, 0), near, matches)
    return matches


def match_through_groups(
    own: Matches, groups: Groups, detections: Detections, pulsars: Pulsars
) -> Matches:
    """A detection of a pulsar gives its frequency better than a catalogue can. So a member that is
    unlikely to be in that group by chance is named too, with that chance added to its seed's."""
    rows = np.flatnonzero(~own.is_firm & own.is_firm[groups.seed])
    seeds = groups.seed[rows]
    own.pulsar[rows], own.chance[rows] = own.pulsar[seeds], own.chance[seeds] + groups.chance[rows]
    own.is_firm[rows] = groups.chance[rows] < tolerances.GROUP_PULSAR_CHANCE
    own.ratio[rows] = divide_ratios(own.ratio[seeds], groups.ratio[rows, ::-1])
    own.cosine[rows] = (detections.direction[rows] * pulsars.direction[own.pulsar[rows]]).sum(
        axis=1
    )
    return own


@inner_step
def _simplest_ratio(ratio: float, tolerance: float, as_simple: np.ndarray) -> tuple[int, int]:
    """(a, b) within the tolerance of the ratio, or (0, 0)."""
    for b in range(1, LARGEST_TERM + 1):
        a = np.floor(ratio * b + 0.5)
        if not a <= LARGEST_TERM:
            break
        if a >= 1 and abs(ratio * b - a) <= tolerance * a and as_simple[int(a), b]:
            return int(a), b
    return 0, 0


@inner_step
def _fits_dm(
    detections: Detections, row: int, pulsars: Pulsars, pulsar: int, is_close: bool
) -> bool:
    """An unknown DM, on either side, rules nothing out."""
    dm = pulsars.dm[pulsar]
    errors = min(detections.dm_error[row], tolerances.MOST_DM_SHARE * dm) + pulsars.dm_error[pulsar]
    if is_close:
        allowed = errors / 3 + tolerances.CLOSE_DM_SHARE * dm
    else:
        allowed = errors + tolerances.KNOWN_DM_SHARE * dm
    return not abs(detections.dm[row] - dm) > allowed + tolerances.KNOWN_LEAST_DM_ERROR


@inner_step
def _gather(
    detections: Detections, row: int, pulsars: Pulsars, strip: np.ndarray, near: _Near
) -> int:
    """Fill `near`, and return how many there are."""
    own_error = detections.frequency_error[row] + tolerances.KNOWN_LEAST_ERROR
    own_error += 0.0 if detections.is_barycentric[row] else tolerances.EARTH_V_OVER_C
    count = 0
    for pulsar in range(strip[0], strip[1]):
        cosine = compute_cosine(detections.direction, row, pulsars.direction, pulsar)
        if cosine < detections.reach_cosine[row] or not _fits_dm(
            detections, row, pulsars, pulsar, False
        ):
            continue
        elapsed_s = (detections.mjd[row] - pulsars.epoch_mjd[pulsar]) * 86400
        if np.isnan(elapsed_s):
            elapsed_s = 0.0
        change = pulsars.frequency_derivative[pulsar] * elapsed_s
        glitches = tolerances.GLITCH_SHARE * abs(change) / pulsars.frequency_hz[pulsar]
        f1_error = pulsars.frequency_derivative_error[pulsar] / pulsars.frequency_hz[pulsar]
        spin_down_error = glitches + min(f1_error * abs(elapsed_s), tolerances.MOST_CATALOG_ERROR)
        near.pulsar[count], near.cosine[count] = pulsar, cosine
        near.frequency_hz[count] = pulsars.frequency_hz[pulsar] + change
        near.allowed[count] = own_error + pulsars.frequency_error[pulsar] + spin_down_error
        count += 1
    return count


@inner_step
def _windows(near: _Near, count: int, one: int, offset: float) -> float:
    """The share of all frequencies that fit as well, of the pulsars that are as near."""
    total = 0.0
    for other in range(count):
        if not near.cosine[other] < min(near.cosine[one], _BEAM_COSINE):
            total += 2 * min(near.allowed[other], offset)
    return total / tolerances.LOG_FREQUENCY_RANGE


@inner_step
def _is_alone(
    detections: Detections, row: int, pulsars: Pulsars, near: _Near, count: int, one: int
) -> bool:
    """Whether it is the only pulsar in the beam at that DM. Another catalogue may repeat it."""
    for other in range(count):
        apart = abs(near.frequency_hz[other] / near.frequency_hz[one] - 1)
        is_rival = (
            near.cosine[other] > _BEAM_COSINE and apart > near.allowed[one] + near.allowed[other]
        )
        if is_rival and _fits_dm(detections, row, pulsars, near.pulsar[other], True):
            return False
    return near.cosine[one] > _BEAM_COSINE and pulsars.dm[near.pulsar[one]] > 0


@kernel
def _match(
    detections: Detections,
    pulsars: Pulsars,
    strips: np.ndarray,
    as_simple: np.ndarray,
    near: _Near,
    matches: Matches,
) -> None:
    """Keeps a firm match before a possible one, and then the one least likely by chance."""
    for row in range(len(detections.frequency_hz)):
        count = _gather(detections, row, pulsars, strips[row], near)
        for one in range(count):
            ratio = detections.frequency_hz[row] / near.frequency_hz[one]
            a, b = _simplest_ratio(ratio, near.allowed[one], as_simple)
            if a == 0:
                continue
            # To fit more closely than the catalogue and the frame are known to is only luck.
            unknown = (
                near.allowed[one] - detections.frequency_error[row] + tolerances.KNOWN_LEAST_ERROR
            )
            closest = unknown / 2 + tolerances.CLOSEST_FIT * detections.frequency_error[row]
            offset = max(abs(ratio * b / a - 1), closest)
            chance = count_trials(a, b, detections.peaks[row], as_simple) * _windows(
                near, count, one, offset
            )
            is_far = near.cosine[one] < _BEAM_COSINE and pulsars.brightness[near.pulsar[one]] < 1
            chance *= tolerances.FAR_DOUBT if is_far else 1.0
            is_close = _fits_dm(detections, row, pulsars, near.pulsar[one], True)
            chance *= 1.0 if is_close else tolerances.LOOSE_DM_DOUBT
            most = tolerances.KNOWN_CHANCE if a == b else tolerances.KNOWN_HARMONIC_CHANCE
            if a == b and is_close and _is_alone(detections, row, pulsars, near, count, one):
                most = tolerances.KNOWN_ALONE_CHANCE
            is_firm, was_firm = chance < most, matches.is_firm[row]
            is_better = is_firm > was_firm or (
                is_firm == was_firm and not chance >= matches.chance[row]
            )
            if is_better and chance < tolerances.POSSIBLE_CHANCE:
                matches.pulsar[row], matches.cosine[row] = near.pulsar[one], near.cosine[one]
                matches.is_firm[row], matches.chance[row] = is_firm, chance
                matches.ratio[row, 0], matches.ratio[row, 1] = a, b
