"""Match candidates to known pulsars, where chance is unlikely to explain the match.

Calling a new pulsar known loses a discovery. So each match carries the number of matches at
least as good that an unrelated frequency would find, counting every pulsar that is as near and
fits the DM, and every ratio that is as simple.
"""

import math
from typing import NamedTuple

import numpy as np

from candsift.candidate import Floats
from candsift.compiling import kernel, step
from candsift.sifting import tolerances
from candsift.sifting.catalog import Pulsars
from candsift.sifting.detections import Detections
from candsift.sifting.harmonics import AS_SIMPLE, LARGEST_TERM

_BEAM_COSINE = math.cos(math.radians(tolerances.BEAM_DEG))
_BEAM_SINES = np.radians([-tolerances.BEAM_DEG, tolerances.BEAM_DEG])


class Matches(NamedTuple):
    pulsar: np.ndarray
    """Each candidate's place in the catalogue, or -1."""
    ratio: np.ndarray
    """[candidate, (a, b)]: its frequency over the pulsar's."""
    chance: Floats
    cosine: Floats
    """Of its angle from the pulsar."""


def no_matches(count: int) -> Matches:
    unknown = np.full(count, np.nan)
    return Matches(np.full(count, -1), np.ones((count, 2), np.int64), unknown, unknown.copy())


def match_known(found: Detections, pulsars: Pulsars) -> Matches:
    matches = no_matches(len(found.frequency_hz))
    sines = pulsars.direction[:, 2]
    dec, reach = np.arcsin(found.direction[:, 2]), np.arccos(found.reach_cosine)
    # A candidate with no position is compared with the whole sky.
    lowest = np.nan_to_num(np.sin(np.maximum(dec - reach, -np.pi / 2)), nan=-1)
    highest = np.nan_to_num(np.sin(np.minimum(dec + reach, np.pi / 2)), nan=1)
    strips = np.searchsorted(sines, np.column_stack([lowest, highest + 1e-12]))
    _match(found, pulsars, strips, AS_SIMPLE, matches)

    # Some pipelines lose the sign of a southern declination.
    mirrored = found._replace(
        direction=found.direction * [1, 1, -1], reach_cosine=np.full(len(dec), _BEAM_COSINE)
    )
    strips = np.searchsorted(sines, np.nan_to_num(-found.direction[:, 2:]) + _BEAM_SINES)
    strips[~(dec > 0) | (matches.pulsar >= 0)] = 0
    _match(mirrored, pulsars, strips, np.where(AS_SIMPLE == 1, 1, 0), matches)
    return matches


@step
def _simplest_ratio(ratio: float, tolerance: float, as_simple: np.ndarray) -> tuple[int, int]:
    """(a, b) within the tolerance of the ratio, or (0, 0)."""
    for b in range(1, LARGEST_TERM + 1):
        a = np.floor(ratio * b + 0.5)
        if not a <= LARGEST_TERM:
            break
        if a >= 1 and abs(ratio * b - a) <= tolerance * a and as_simple[int(a), b]:
            return int(a), b
    return 0, 0


@step
def _fits_dm(found: Detections, row: int, pulsars: Pulsars, pulsar: int) -> bool:
    """An unknown DM, on either side, rules nothing out."""
    dm = pulsars.dm[pulsar]
    allowed = min(found.dm_error[row], tolerances.MOST_DM_SHARE * dm) + pulsars.dm_error[pulsar]
    allowed += tolerances.KNOWN_DM_SHARE * dm + tolerances.KNOWN_LEAST_DM_ERROR
    return not abs(found.dm[row] - dm) > allowed


@kernel
def _match(
    found: Detections, pulsars: Pulsars, strips: np.ndarray, as_simple: np.ndarray, matches: Matches
) -> None:
    near = np.empty(len(pulsars.frequency_hz), np.int64)
    cosines, frequency_hz, allowed = np.empty(len(near)), np.empty(len(near)), np.empty(len(near))
    for row in range(len(found.frequency_hz)):
        own_error = found.frequency_error[row] + tolerances.KNOWN_LEAST_ERROR
        frame_error = 0.0 if found.is_barycentric[row] else tolerances.EARTH_V_OVER_C
        count = 0
        for pulsar in range(strips[row, 0], strips[row, 1]):
            cosine = 0.0
            for axis in range(3):
                cosine += found.direction[row, axis] * pulsars.direction[pulsar, axis]
            if cosine < found.reach_cosine[row] or not _fits_dm(found, row, pulsars, pulsar):
                continue
            elapsed_s = (found.mjd[row] - pulsars.epoch_mjd[pulsar]) * 86400
            change = pulsars.frequency_derivative[pulsar] * (
                elapsed_s if elapsed_s == elapsed_s else 0.0
            )
            near[count], cosines[count], frequency_hz[count] = (
                pulsar,
                cosine,
                pulsars.frequency_hz[pulsar] + change,
            )
            glitches = tolerances.GLITCH_SHARE * abs(change) / pulsars.frequency_hz[pulsar]
            allowed[count] = own_error + frame_error + pulsars.frequency_error[pulsar] + glitches
            count += 1

        least_chance = tolerances.KNOWN_CHANCE
        for one in range(count):
            ratio = found.frequency_hz[row] / frequency_hz[one]
            a, b = _simplest_ratio(ratio, allowed[one], as_simple)
            if a == 0:
                continue
            offset, windows = max(abs(ratio * b / a - 1), own_error), 0.0
            for other in range(count):
                if not cosines[other] < min(cosines[one], _BEAM_COSINE):
                    windows += 2 * min(allowed[other], offset)
            chance = as_simple[a, b] * windows / tolerances.LOG_FREQUENCY_RANGE
            if chance < least_chance and (a == b or chance < tolerances.KNOWN_HARMONIC_CHANCE):
                least_chance = matches.chance[row] = chance
                matches.pulsar[row], matches.cosine[row] = near[one], cosines[one]
                matches.ratio[row, 0], matches.ratio[row, 1] = a, b
