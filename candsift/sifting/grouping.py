"""Gather the detections of one signal: across DM trials, beams, harmonics and observations.

The strongest candidate not yet in a group starts one, and claims those at its frequency or a
simple ratio of it. Members never claim others, so no chain can join two different pulsars.
"""

from typing import NamedTuple

import numpy as np

from candsift import tolerances
from candsift.candidate import Floats
from candsift.compiling import inner_step, kernel
from candsift.sifting.detections import Detections, compute_cosine, have_consistent_dms
from candsift.sifting.harmonics import AS_SIMPLE, RATIOS, count_trials

# These bound the work for each candidate, however crowded an observation is.
_MOST_MISSES = 100
_MOST_RIVALS = 100
_RATIOS_AN_OBSERVATION = 20_000


class Groups(NamedTuple):
    seed: np.ndarray
    """For each candidate, the row of the one that claimed it, or its own."""
    ratio: np.ndarray
    """[candidate, (a, b)]: its frequency over its seed's."""
    chance: Floats
    """That an unrelated signal would have fitted as well; 0 for a seed."""
    doubted_seed: np.ndarray
    """A seed that nearly claimed it, or −1."""
    doubted_ratio: np.ndarray

    @classmethod
    def of_one_each(cls, count: int) -> "Groups":
        ratios = np.ones((2, count, 2), np.int32)
        return cls(np.arange(count), ratios[0], np.zeros(count), np.full(count, -1), ratios[1])


def compute_merit(detections: Detections) -> Floats:
    """Highest for the fundamental: a harmonic is weaker, and a sub-harmonic has several peaks."""
    return detections.snr / np.sqrt(detections.peaks)


def group_within_observations(detections: Detections) -> Groups:
    groups = Groups.of_one_each(len(detections.frequency_hz))
    rows = np.flatnonzero(~np.isnan(detections.frequency_hz))
    # One observation can be folded in both frames. Each of two folds then has half the difference.
    observation, is_barycentric = detections.observation, detections.is_barycentric
    mixed = np.intersect1d(observation[is_barycentric], observation[~is_barycentric])
    frame_error = np.isin(observation, mixed) * tolerances.EARTH_V_OVER_C / 2
    loose = detections._replace(frequency_error=detections.frequency_error + frame_error)
    _claim_among(loose, rows, observation, RATIOS, groups)
    return groups


def group_across_observations(detections: Detections, groups: Groups) -> Groups:
    """Join the groups of a likely pulsar that was seen again, at the same place, DM and period."""
    is_seed = groups.seed == np.arange(len(groups.seed))
    rows = np.flatnonzero(
        is_seed
        & detections.is_pulsar
        & ~np.isnan(detections.frequency_hz + detections.direction[:, 0])
    )
    frame_error = np.where(
        detections.is_barycentric, tolerances.BETWEEN_DAYS_ERROR, tolerances.EARTH_V_OVER_C
    )
    loose = detections._replace(frequency_error=detections.frequency_error + frame_error)
    joined = Groups.of_one_each(len(is_seed))
    _claim_among(loose, rows, np.zeros_like(detections.observation), RATIOS[:1], joined)
    return groups._replace(seed=joined.seed[groups.seed])


def _claim_among(
    detections: Detections, rows: np.ndarray, parts: np.ndarray, ratios: np.ndarray, groups: Groups
) -> None:
    if len(rows) < 2:
        return
    rows = rows[np.lexsort((detections.frequency_hz[rows], parts[rows]))]
    # Gathered in order of frequency, so that a search reads neighbouring memory.
    ordered = Detections(*(values[rows] for values in detections))
    bounds = np.append(np.flatnonzero(np.diff(parts[rows], prepend=-1)), len(rows))
    strongest_first = np.lexsort((-compute_merit(ordered), parts[rows]))
    claims = Groups.of_one_each(len(rows))._replace(seed=np.full(len(rows), -1))
    _claim(ordered, bounds, strongest_first, ratios, AS_SIMPLE, claims)
    groups.seed[rows], groups.ratio[rows] = rows[claims.seed], claims.ratio
    groups.chance[rows], groups.doubted_ratio[rows] = claims.chance, claims.doubted_ratio
    groups.doubted_seed[rows] = np.where(claims.doubted_seed < 0, -1, rows[claims.doubted_seed])


@inner_step
def _next_free(links: np.ndarray, place: int) -> int:
    """Follow links past the candidates already in a group, shortening the way for next time."""
    while links[place] != place:
        links[place] = links[links[place]]
        place = links[place]
    return place


@inner_step
def find_first_at_least(values: np.ndarray, low: int, high: int, wanted: float) -> int:
    """A binary search with no branch on the values, which the processor could not foresee."""
    count = high - low
    while count > 1:
        half = count >> 1
        low += half * (values[np.uint64(low + half - 1)] < wanted)
        count -= half
    return low + (count == 1 and values[low] < wanted)


@inner_step
def _fits_dm(detections: Detections, seed: int, other: int) -> bool:
    if detections.is_pulsar_like[seed] or detections.is_pulsar_like[other]:
        # A pulsar's faint detections can seem local, but they have its DM and do not outshine it.
        return not detections.is_local[seed] and have_consistent_dms(detections, seed, other)
    # Interference in a few channels fits any DM.
    return (
        detections.is_narrow_band[seed]
        or detections.is_narrow_band[other]
        or have_consistent_dms(detections, seed, other)
    )


@inner_step
def _is_too_faint(detections: Detections, seed: int, other: int, a: int) -> bool:
    """A fold at a/b keeps every a-th harmonic of the pulse, and so 1/a of its S/N²."""
    is_resolved = a * detections.width_turns[seed] < tolerances.RESOLVED_HARMONIC_TURNS
    is_one_beam = (
        compute_cosine(detections.direction, seed, detections.direction, other) > 1 - 1e-12
    )
    least_snr = tolerances.FAINTEST_HARMONIC_SHARE * detections.snr[seed] / np.sqrt(a)
    return is_resolved and is_one_beam and detections.snr[other] < least_snr


@inner_step
def _chance(
    detections: Detections,
    seed: int,
    other: int,
    a: int,
    b: int,
    rivals: int,
    as_simple: np.ndarray,
) -> float:
    """That an unrelated signal would be as near a/b of one of `rivals` seeds; 1 if it is not."""
    is_pulsar_like = detections.is_pulsar_like[seed] or detections.is_pulsar_like[other]
    most = tolerances.GROUP_MOST_PULSAR_ERROR if is_pulsar_like else tolerances.GROUP_MOST_ERROR
    error = min(detections.frequency_error[seed] + detections.frequency_error[other], most)
    offset = abs(detections.frequency_hz[other] * b / (detections.frequency_hz[seed] * a) - 1)
    if offset > error or not _fits_dm(detections, seed, other):
        return 1.0
    if (
        compute_cosine(detections.direction, seed, detections.direction, other)
        < detections.reach_cosine[seed]
    ):
        return 1.0
    window = 2 * max(offset, tolerances.CLOSEST_FIT * error) / tolerances.LOG_FREQUENCY_RANGE
    if a == b:
        return window
    if not is_pulsar_like:
        return (
            rivals * as_simple[a, b] * 2 * max(offset, error / 2) / tolerances.LOG_FREQUENCY_RANGE
        )
    doubt = tolerances.PEAKS_DOUBT if _is_too_faint(detections, seed, other, a) else 1.0
    return rivals * count_trials(a, b, detections.peaks[other], as_simple) * doubt * window


@inner_step
def _claims(
    claims: Groups, detections: Detections, seed: int, other: int, a: int, b: int, chance: float
) -> bool:
    """Record the claim, or the doubt."""
    most = (
        tolerances.GROUP_PULSAR_CHANCE
        if detections.is_pulsar_like[other]
        else tolerances.GROUP_CHANCE
    )
    if chance < most:
        claims.seed[other], claims.chance[other] = seed, chance
        claims.ratio[other, 0], claims.ratio[other, 1] = a, b
        claims.doubted_seed[other] = -1
    elif chance < tolerances.POSSIBLE_CHANCE and claims.doubted_seed[other] < 0:
        claims.doubted_seed[other] = seed
        claims.doubted_ratio[other, 0], claims.doubted_ratio[other, 1] = a, b
    return chance < most


@kernel
def _claim(
    detections: Detections,
    bounds: np.ndarray,
    strongest_first: np.ndarray,
    ratios: np.ndarray,
    as_simple: np.ndarray,
    claims: Groups,
) -> None:
    """`detections` are in order of frequency between each pair of `bounds`."""
    count = len(detections.frequency_hz)
    # Place p is entry p + 1 of both, so that each ends in an entry that is always free.
    upward, downward = np.arange(count + 2), np.arange(count + 2)
    bright_seeds = np.empty(count, np.int64)
    for part in range(len(bounds) - 1):
        first, end, n_bright = bounds[part], bounds[part + 1], 0
        for seed in strongest_first[first:end]:
            if claims.seed[seed] >= 0:
                continue
            claims.seed[seed] = seed
            upward[seed + 1], downward[seed + 1] = seed + 2, seed
            n_ratios, rivals = 1, 1
            if detections.snr[seed] >= tolerances.NOISE_SNR and len(ratios) > 1:
                for earlier in bright_seeds[max(n_bright - _MOST_RIVALS, 0) : n_bright]:
                    rivals += _fits_dm(detections, earlier, seed)
                bright_seeds[n_bright] = seed
                n_bright += 1
                n_ratios = max(min(len(ratios), _RATIOS_AN_OBSERVATION // n_bright), 1)
            most_complex = (
                detections.snr[seed] * detections.snr[seed] / tolerances.SNR2_PER_COMPLEXITY
            )
            for ratio in range(n_ratios):
                a, b = ratios[ratio, 0], ratios[ratio, 1]
                # Only a bright signal is found again at a complex ratio.
                if a * b > max(most_complex, tolerances.SIMPLE_COMPLEXITY):
                    break
                frequency_hz = detections.frequency_hz[seed] * a / b
                widest = (
                    tolerances.GROUP_MOST_DRIFT_TURNS / (frequency_hz * detections.duration_s[seed])
                    + 2 * detections.frequency_error[seed]
                )
                window = frequency_hz * min(widest, tolerances.GROUP_MOST_ERROR)
                centre = find_first_at_least(detections.frequency_hz, first, end, frequency_hz)
                for is_up in (True, False):
                    links, place, misses = (upward if is_up else downward), centre + is_up, 0
                    while misses < _MOST_MISSES:
                        place = _next_free(links, place)
                        other = place - 1
                        if (
                            not first <= other < end
                            or abs(detections.frequency_hz[other] - frequency_hz) > window
                        ):
                            break
                        chance = _chance(detections, seed, other, a, b, rivals, as_simple)
                        if _claims(claims, detections, seed, other, a, b, chance):
                            upward[place], downward[place] = place + 1, place - 1
                        else:
                            misses += 1
                            place += 1 if is_up else -1
