"""Match candidates to known pulsars, where a coincidence is unlikely to explain the match.

Calling a new pulsar known loses a discovery. So a match is firm, probable or only possible, by
its false-alarm probability. That counts every pulsar that is as near and fits the DM.
"""

import math
from typing import NamedTuple

import numpy as np
import polars as pl

from candsift import tolerances
from candsift.candidate import SECONDS_PER_DAY, Floats
from candsift.catalog.pulsars import Pulsars
from candsift.compiling import inner_step, kernel
from candsift.sifting.claims import NO_SEED, Claims, Ties
from candsift.sifting.detections import Detections, compute_cosine
from candsift.sifting.harmonics import (
    LARGEST_TERM,
    count_ratios_as_simple,
    divide_ratios,
    make_unit_ratios,
    multiply_ratios,
)
from candsift.sifting.same_signal import (
    BEAM_COSINE,
    Signals,
    compare_signals,
    compute_dm_penalty,
    count_dm_sigmas,
    make_signals,
)

NO_PULSAR = -1
# How certain a match is.
UNMATCHED, POSSIBLE, PROBABLE, FIRM = range(4)

_BEAM_RAD = math.radians(tolerances.BEAM_DEG)
# This keeps a pulsar at the very edge of a strip of declination inside it.
_ROUNDING = 1e-12
_LONG_AGO_DAYS = 100.0


class Matches(NamedTuple):
    """Each candidate's best match in the catalogue."""

    pulsar: np.ndarray
    """The pulsar's index in the catalogue, or NO_PULSAR."""
    certainty: np.ndarray
    ratio: np.ndarray
    """[candidate, (a, b)]: its frequency over the pulsar's."""
    false_alarm: Floats

    @property
    def is_firm(self) -> np.ndarray:
        """Which candidates are named as known pulsars."""
        return self.certainty == FIRM

    def get_pulsars(self, certainty: int) -> np.ndarray:
        """Return the pulsar's index where the match has this certainty, and else NO_PULSAR."""
        return np.where(self.certainty == certainty, self.pulsar, NO_PULSAR)


class _Listed(NamedTuple):
    """The catalogue, with two sizes of error on its DMs. The two share their other arrays."""

    strict: Signals
    lenient: Signals
    """For a fold in a pulsar's own beam and at its own frequency, which little else could be."""
    is_untimed: np.ndarray
    """Such a pulsar may be in an orbit that the catalogue does not know of."""


def get_names(names: list[str], pulsar: np.ndarray) -> pl.Series:
    """Return the names at these indices of a catalogue, and an empty text for NO_PULSAR."""
    return pl.Series([*names, ""]).gather(np.where(pulsar == NO_PULSAR, len(names), pulsar))


def make_empty_matches(count: int) -> Matches:
    """Return the matches of this many candidates, none of which is a known pulsar."""
    return Matches(
        pulsar=np.full(count, NO_PULSAR),
        certainty=np.full(count, UNMATCHED, np.int8),
        ratio=make_unit_ratios(count),
        false_alarm=np.full(count, np.nan),
    )


def match_known(detections: Detections, pulsars: Pulsars) -> Matches:
    """Match each candidate to the catalogue by its own sky position, DM and frequency."""
    matches = make_empty_matches(len(detections.frequency_hz))
    frame_error = np.where(detections.is_barycentric, 0, tolerances.EARTH_V_OVER_C)
    folds, listed = make_signals(detections, frame_error), _to_signals(pulsars)

    # The pulsars are in order of declination, so those in reach lie in one strip of the catalogue.
    # A candidate with no position is compared with the whole sky.
    pulsar_sin_dec, sin_dec = pulsars.direction[:, 2], detections.direction[:, 2]
    dec, reach = np.arcsin(sin_dec), np.arccos(detections.side_lobe_cosine)
    lowest = np.nan_to_num(np.sin(np.maximum(dec - reach, -np.pi / 2)), nan=-1)
    highest = np.nan_to_num(np.sin(np.minimum(dec + reach, np.pi / 2)), nan=1)
    firsts = np.searchsorted(pulsar_sin_dec, lowest)
    ends = np.searchsorted(pulsar_sin_dec, highest + _ROUNDING)
    _match_all(folds, pulsars, listed, firsts, ends, LARGEST_TERM, matches)

    # Some pipelines lose the sign of a southern declination. So an unnamed northern candidate is
    # tried in the south too, but only within a beam and at the fundamental.
    mirrored = folds._replace(
        direction=detections.direction * [1, 1, -1],
        side_lobe_cosine=np.full(len(dec), BEAM_COSINE),
    )
    firsts = np.searchsorted(pulsar_sin_dec, -sin_dec - _BEAM_RAD)
    ends = np.searchsorted(pulsar_sin_dec, -sin_dec + _BEAM_RAD)
    ends = np.where((dec > 0) & ~matches.is_firm, ends, firsts)
    _match_all(mirrored, pulsars, listed, firsts, ends, 1, matches)
    return matches


def match_through_groups(matches: Matches, groups: Claims) -> None:
    """Improve the matches of candidates that agree with a named one in the same observation.

    A detection of a pulsar gives its frequency better than a catalogue can. Each member of its
    group has been tested against it, by its own frequency, DM and position.
    """
    is_member = groups.firm.seed != np.arange(len(matches.pulsar))
    rows = np.flatnonzero(is_member & matches.is_firm[groups.firm.seed])
    _adopt_seeds_matches(matches, rows, groups.firm, np.full(len(rows), FIRM))
    match_through_possible_ties(matches, groups.possible, tolerances.PROBABLE_FALSE_ALARM)

    # A named candidate may have been claimed by a stronger, unnamed one. Either that is the same
    # pulsar, perhaps at its true period, or it is a new one at a ratio of it.
    members = np.flatnonzero(matches.is_firm & (matches.certainty[groups.firm.seed] < PROBABLE))
    seeds = groups.firm.seed[members]
    matches.pulsar[seeds] = matches.pulsar[members]
    matches.certainty[seeds] = PROBABLE
    matches.ratio[seeds] = divide_ratios(matches.ratio[members], groups.firm.ratio[members])
    matches.false_alarm[seeds] = matches.false_alarm[members] + groups.firm.false_alarm[members]


def match_through_possible_ties(matches: Matches, ties: Ties, fundamental_limit: float) -> None:
    """Give a possible or probable match to each row that was nearly claimed by a named one.

    At the same frequency, it is probable below the false-alarm probability `fundamental_limit`.
    """
    rows = np.flatnonzero((ties.seed != NO_SEED) & matches.is_firm[ties.seed])
    a, b = ties.ratio[rows].T
    limit = np.where(a == b, fundamental_limit, tolerances.PROBABLE_HARMONIC_FALSE_ALARM)
    certainty = np.where(ties.false_alarm[rows] < limit, PROBABLE, POSSIBLE)
    _adopt_seeds_matches(matches, rows, ties, certainty)


def share_probable_matches(matches: Matches, groups: Ties) -> None:
    """Mark the members of a probably known seed's group as probably known too."""
    is_close = groups.false_alarm < tolerances.GROUP_PULSAR_FALSE_ALARM
    rows = np.flatnonzero(is_close & (matches.certainty[groups.seed] == PROBABLE))
    _adopt_seeds_matches(matches, rows, groups, np.full(len(rows), PROBABLE))


def _adopt_seeds_matches(
    matches: Matches, rows: np.ndarray, ties: Ties, certainty: np.ndarray
) -> None:
    """Give these rows their seeds' pulsars with this certainty, where that is an improvement."""
    is_better = certainty > matches.certainty[rows]
    rows = rows[is_better]
    seeds = ties.seed[rows]
    matches.pulsar[rows] = matches.pulsar[seeds]
    matches.certainty[rows] = certainty[is_better]
    matches.ratio[rows] = multiply_ratios(matches.ratio[seeds], ties.ratio[rows])
    matches.false_alarm[rows] = matches.false_alarm[seeds] + ties.false_alarm[rows]


def _to_signals(pulsars: Pulsars) -> _Listed:
    """Return the catalogue as signals. `_advance` sets their frequencies for each candidate."""
    count = len(pulsars.dm)
    unknown = np.full(count, np.nan)
    stated_sigma = np.nan_to_num(pulsars.dm_error) / tolerances.CATALOG_SIGMAS
    has_no_f1 = pulsars.frequency_derivative == 0
    is_untimed = has_no_f1 & (pulsars.frequency_error >= tolerances.UNTIMED_ERROR)
    is_rough = has_no_f1 & (stated_sigma == 0)
    fraction = np.where(is_rough, tolerances.ROUGH_KNOWN_DM_FRACTION, tolerances.KNOWN_DM_FRACTION)
    floor = np.hypot(fraction * pulsars.dm, tolerances.KNOWN_LEAST_DM_SIGMA)
    strict = Signals(
        frequency_hz=np.empty(count),
        frequency_error=np.zeros(count),
        systematic_error=np.empty(count),
        mjd=np.empty(count),
        observation=np.full(count, -1),
        acceleration=unknown,
        acceleration_sigma=unknown,
        dm=pulsars.dm,
        dm_sigma=np.hypot(stated_sigma, floor),
        direction=pulsars.direction,
        side_lobe_cosine=unknown,
        snr=np.where(pulsars.brightness >= 1, np.inf, np.nan),
        peak_count=unknown,
        width_turns=unknown,
        is_pulsar_like=np.ones(count, bool),
        is_narrow_band=np.zeros(count, bool),
    )
    lenient_sigma = np.hypot(strict.dm_sigma, tolerances.LENIENT_KNOWN_DM_FRACTION * pulsars.dm)
    return _Listed(strict, strict._replace(dm_sigma=lenient_sigma), is_untimed)


@inner_step
def _advance(pulsars: Pulsars, catalog: _Listed, pulsar: int, mjd: float) -> None:
    """Set a pulsar's frequency, and its systematic error, to those of this date."""
    elapsed_s = (mjd - pulsars.epoch_mjd[pulsar]) * SECONDS_PER_DAY
    if np.isnan(elapsed_s):
        elapsed_s = 0.0
    listed = catalog.lenient
    # The date matters only for an untimed pulsar's orbit, which may have been at any phase.
    listed.mjd[pulsar] = mjd - _LONG_AGO_DAYS if catalog.is_untimed[pulsar] else np.nan
    frequency_hz = pulsars.frequency_hz[pulsar]
    change_hz = pulsars.frequency_derivative[pulsar] * elapsed_s
    glitch_error = tolerances.GLITCH_SHARE * abs(change_hz) / frequency_hz
    f1_error = pulsars.frequency_derivative_error[pulsar] / frequency_hz * abs(elapsed_s)
    listed.frequency_hz[pulsar] = frequency_hz + change_hz
    listed.systematic_error[pulsar] = (
        tolerances.KNOWN_LEAST_ERROR
        + pulsars.frequency_error[pulsar]
        + glitch_error
        + min(f1_error, tolerances.MOST_CATALOG_ERROR)
    )


@inner_step
def _add_errors(folds: Signals, row: int, listed: Signals, pulsar: int) -> float:
    """Return the fraction by which a fold's frequency may differ from a pulsar's."""
    own_error = folds.frequency_error[row] + folds.systematic_error[row]
    return own_error + listed.systematic_error[pulsar]


@inner_step
def _find_simplest_ratio(ratio: float, tolerance: float, largest_term: int) -> tuple[int, int]:
    """Return the (a, b) of lowest b that is within the fractional tolerance, or else (0, 0)."""
    for b in range(1, largest_term + 1):
        a = np.floor(ratio * b + 0.5)
        if np.isnan(a) or a > largest_term:
            break
        if a >= 1 and abs(ratio * b - a) <= tolerance * a and count_ratios_as_simple(int(a), b):
            return int(a), b
    return 0, 0


@inner_step
def _count_rivals(
    folds: Signals, row: int, listed: Signals, nearby: np.ndarray, pulsar: int, offset: float
) -> tuple[float, bool]:
    """Count the pulsars that are as near and have the fold's DM, including this one.

    A pulsar counts for less if its DM fits poorly, or its frequency is known to better than
    `offset`. Also return whether this is the beam's only pulsar within 1σ of that DM.
    """
    cosine = compute_cosine(folds.direction, row, listed.direction, pulsar)
    n_rivals = 1.0
    is_alone = cosine > BEAM_COSINE and listed.dm[pulsar] > 0
    for rival in nearby:
        rival_cosine = compute_cosine(folds.direction, row, listed.direction, rival)
        is_further = rival_cosine < min(cosine, BEAM_COSINE)
        if is_further:
            continue
        # Two catalogues may list one pulsar under different names.
        allowed = _add_errors(folds, row, listed, rival)
        difference = abs(listed.frequency_hz[rival] / listed.frequency_hz[pulsar] - 1)
        if difference > allowed + listed.systematic_error[pulsar]:
            dm_sigmas = count_dm_sigmas(listed, rival, folds, row)
            n_rivals += min(allowed / offset, 1.0) / compute_dm_penalty(dm_sigmas)
            if dm_sigmas < 1:
                is_alone = False
    return n_rivals, is_alone


@inner_step
def _grade(false_alarm: float, is_harmonic: bool, is_alone: bool) -> int:
    """Return the certainty of a match."""
    firm_limit = tolerances.KNOWN_FALSE_ALARM
    probable_limit = tolerances.PROBABLE_FALSE_ALARM
    if is_harmonic:
        firm_limit = tolerances.KNOWN_HARMONIC_FALSE_ALARM
        probable_limit = tolerances.PROBABLE_HARMONIC_FALSE_ALARM
    elif is_alone:
        firm_limit = tolerances.KNOWN_ALONE_FALSE_ALARM
    if false_alarm < firm_limit:
        return FIRM
    if false_alarm < probable_limit:
        return PROBABLE
    return POSSIBLE if false_alarm < tolerances.POSSIBLE_FALSE_ALARM else UNMATCHED


@inner_step
def _try_pulsar(
    folds: Signals,
    row: int,
    catalog: _Listed,
    nearby: np.ndarray,
    pulsar: int,
    largest_term: int,
    matches: Matches,
) -> None:
    """Make this pulsar the row's match if it is better: by certainty, and then by probability."""
    listed = catalog.lenient
    ratio = folds.frequency_hz[row] / listed.frequency_hz[pulsar]
    allowed = _add_errors(folds, row, listed, pulsar)
    a, b = _find_simplest_ratio(ratio, allowed, largest_term)
    may_be_binary = catalog.is_untimed[pulsar] and a == 0
    if may_be_binary and abs(ratio - 1) < allowed + tolerances.WIDEST_ORBIT_SWING:
        a = b = 1
    is_bright = listed.snr[pulsar] > 0 or folds.snr[row] > tolerances.BRIGHT_SNR
    if a == 0 or (a * b > tolerances.MOST_USUAL_COMPLEXITY and not is_bright):
        return
    is_far = compute_cosine(folds.direction, row, listed.direction, pulsar) < BEAM_COSINE
    if a != b or (is_far and not listed.snr[pulsar] > 0):
        listed = catalog.strict
    agreement = compare_signals(listed, pulsar, folds, row, a, b, np.inf, may_be_binary)
    if not agreement.false_alarm < tolerances.POSSIBLE_FALSE_ALARM:
        return
    n_rivals, is_alone = _count_rivals(folds, row, listed, nearby, pulsar, agreement.offset)
    false_alarm = n_rivals * agreement.false_alarm
    has_like_dm = count_dm_sigmas(listed, pulsar, folds, row) < tolerances.LIKE_DM_SIGMAS
    certainty = _grade(false_alarm, a != b, is_alone and has_like_dm)
    if may_be_binary or (a != b and not has_like_dm):
        certainty = min(certainty, PROBABLE)
    is_as_certain = certainty == matches.certainty[row]
    if certainty > matches.certainty[row] or (
        is_as_certain and false_alarm < matches.false_alarm[row]
    ):
        matches.pulsar[row] = pulsar
        matches.certainty[row] = certainty
        matches.ratio[row, 0], matches.ratio[row, 1] = a, b
        matches.false_alarm[row] = false_alarm


@kernel
def _match_all(
    folds: Signals,
    pulsars: Pulsars,
    catalog: _Listed,
    firsts: np.ndarray,
    ends: np.ndarray,
    largest_term: int,
    matches: Matches,
) -> None:
    """Improve each row's match, from the pulsars from its `firsts` to before its `ends`."""
    listed = catalog.lenient
    nearby = np.empty(len(pulsars.dm), np.int64)
    for row in range(len(folds.frequency_hz)):
        count = 0
        for pulsar in range(firsts[row], ends[row]):
            cosine = compute_cosine(folds.direction, row, pulsars.direction, pulsar)
            if cosine < folds.side_lobe_cosine[row]:
                continue
            if count_dm_sigmas(listed, pulsar, folds, row) <= tolerances.MOST_DM_SIGMAS:
                _advance(pulsars, catalog, pulsar, folds.mjd[row])
                nearby[count] = pulsar
                count += 1
        for pulsar in nearby[:count]:
            _try_pulsar(folds, row, catalog, nearby[:count], pulsar, largest_term, matches)
