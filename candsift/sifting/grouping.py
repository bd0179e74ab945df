"""Group the detections of one signal across DM trials, beams, harmonics and observations.

The strongest candidate that is not yet in a group becomes the "seed" of a new one. It claims the
candidates at its frequency or at a simple ratio of it. Members never claim others, so no chain of
candidates can join two different pulsars.
"""

from typing import NamedTuple

import numpy as np

from candsift import tolerances
from candsift.candidate import Floats
from candsift.compiling import inner_step, kernel
from candsift.sifting.detections import (
    Detections,
    compute_cosine,
    has_frequency_and_position,
    have_consistent_dms,
)
from candsift.sifting.harmonics import N_AS_SIMPLE, RATIOS, count_trials, make_unit_ratios

NO_SEED = -1

# These bound the work for each candidate, however crowded an observation is.
_MOST_MISSES = 100
_MOST_RIVALS = 100
_RATIOS_PER_OBSERVATION = 20_000
# Two positions are the same beam if their cosine is 1, to within rounding.
_SAME_BEAM_COSINE = 1 - 1e-12


class Groups(NamedTuple):
    """Each candidate's group."""

    seed: np.ndarray
    """The row of the candidate that claimed it, or its own row."""
    ratio: np.ndarray
    """[candidate, (a, b)]: its frequency over its seed's."""
    false_alarm: Floats
    """The probability that an unrelated signal would have fitted as well. It is 0 for a seed."""
    possible_seed: np.ndarray
    """The row of a seed that nearly claimed it, or NO_SEED."""
    possible_ratio: np.ndarray


class _Unclaimed(NamedTuple):
    """Links that let a search skip the candidates that are already in a group.

    Row r is entry r + 1, so that both ends have an entry that is never claimed. An unclaimed
    entry links to itself, and a claimed one to an entry further in that direction.
    """

    upward: np.ndarray
    downward: np.ndarray


def compute_merit(detections: Detections) -> Floats:
    """Return a strength that is highest for a signal's fundamental.

    A harmonic has a lower S/N than the fundamental, and a sub-harmonic has several peaks.
    """
    return detections.snr / np.sqrt(detections.peak_count)


def group_within_observations(detections: Detections) -> Groups:
    """Group each observation's candidates by frequency, DM and sky position."""
    observation, is_barycentric = detections.observation, detections.is_barycentric
    # One observation can be folded in both frames. Each fold then allows for half the difference.
    in_both_frames = np.intersect1d(observation[is_barycentric], observation[~is_barycentric])
    frame_error = np.where(np.isin(observation, in_both_frames), tolerances.EARTH_V_OVER_C / 2, 0)
    widened = detections._replace(frequency_error=detections.frequency_error + frame_error)
    rows = np.flatnonzero(~np.isnan(detections.frequency_hz))
    return _group_rows(widened, rows, RATIOS)


def group_across_observations(detections: Detections, groups: Groups) -> Groups:
    """Join the groups of a likely pulsar that was seen again at one position, DM and period."""
    is_seed = groups.seed == np.arange(len(groups.seed))
    rows = np.flatnonzero(is_seed & detections.is_pulsar & has_frequency_and_position(detections))
    frame_error = np.where(
        detections.is_barycentric, tolerances.BETWEEN_DAYS_ERROR, tolerances.EARTH_V_OVER_C
    )
    as_one_observation = detections._replace(
        frequency_error=detections.frequency_error + frame_error,
        observation=np.zeros_like(detections.observation),
    )
    only_the_fundamental = np.array([[1, 1]])
    joined = _group_rows(as_one_observation, rows, only_the_fundamental)
    return groups._replace(seed=joined.seed[groups.seed])


def _make_groups(seed: np.ndarray) -> Groups:
    count = len(seed)
    return Groups(
        seed=seed,
        ratio=make_unit_ratios(count),
        false_alarm=np.zeros(count),
        possible_seed=np.full(count, NO_SEED),
        possible_ratio=make_unit_ratios(count),
    )


def _group_rows(detections: Detections, rows: np.ndarray, ratios: np.ndarray) -> Groups:
    """Group these rows within each observation. Every other row is a group of its own."""
    groups = _make_groups(seed=np.arange(len(detections.frequency_hz)))
    if len(rows) < 2:
        return groups
    # The rows are copied in order of frequency, so that a search reads neighbouring memory.
    rows = rows[np.lexsort((detections.frequency_hz[rows], detections.observation[rows]))]
    ordered = detections.select_rows(rows)
    observation_starts = np.flatnonzero(np.diff(ordered.observation, prepend=-1))
    bounds = np.append(observation_starts, len(rows))
    strongest_first = np.lexsort((-compute_merit(ordered), ordered.observation))
    claims = _make_groups(seed=np.full(len(rows), NO_SEED))
    _claim_all(ordered, bounds, strongest_first, ratios, N_AS_SIMPLE, claims)

    groups.seed[rows] = rows[claims.seed]
    groups.ratio[rows] = claims.ratio
    groups.false_alarm[rows] = claims.false_alarm
    has_possible_seed = claims.possible_seed != NO_SEED
    groups.possible_seed[rows] = np.where(has_possible_seed, rows[claims.possible_seed], NO_SEED)
    groups.possible_ratio[rows] = claims.possible_ratio
    return groups


@inner_step
def _find_unclaimed(links: np.ndarray, entry: int) -> int:
    """Follow the links to an unclaimed entry, and shorten them for the next search."""
    while links[entry] != entry:
        links[entry] = links[links[entry]]
        entry = links[entry]
    return entry


@inner_step
def _mark_claimed(unclaimed: _Unclaimed, row: int) -> None:
    entry = row + 1
    unclaimed.upward[entry] = entry + 1
    unclaimed.downward[entry] = entry - 1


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


@inner_step
def _fits_dm(detections: Detections, seed: int, other: int) -> bool:
    """Return whether the DMs allow the seed to claim the other candidate."""
    if detections.is_pulsar_like[seed] or detections.is_pulsar_like[other]:
        # A pulsar's faint detections can look like RFI, but have its DM and are never the seed.
        return not detections.is_rfi_like[seed] and have_consistent_dms(detections, seed, other)
    # RFI in a few channels fits any DM.
    return (
        detections.is_narrow_band[seed]
        or detections.is_narrow_band[other]
        or have_consistent_dms(detections, seed, other)
    )


@inner_step
def _is_too_faint(detections: Detections, seed: int, other: int, a: int) -> bool:
    """Return whether the other candidate is far fainter than a harmonic of the seed would be.

    A fold at a/b keeps every a-th harmonic of the pulse, and so 1/a of its S/N².
    """
    is_resolved = a * detections.width_turns[seed] < tolerances.RESOLVED_HARMONIC_TURNS
    cosine = compute_cosine(detections.direction, seed, detections.direction, other)
    least_snr = tolerances.FAINTEST_HARMONIC_SHARE * detections.snr[seed] / np.sqrt(a)
    return is_resolved and cosine > _SAME_BEAM_COSINE and detections.snr[other] < least_snr


@inner_step
def _compute_false_alarm(
    detections: Detections,
    seed: int,
    other: int,
    a: int,
    b: int,
    n_rivals: int,
    n_as_simple: np.ndarray,
) -> float:
    """Return the probability that an unrelated signal is as near to a/b of one of `n_rivals` seeds.

    It is 1 if the other candidate does not fit this seed in frequency, DM or sky position.
    """
    is_pulsar_like = detections.is_pulsar_like[seed] or detections.is_pulsar_like[other]
    limit = tolerances.GROUP_MOST_PULSAR_ERROR if is_pulsar_like else tolerances.GROUP_MOST_ERROR
    error = min(detections.frequency_error[seed] + detections.frequency_error[other], limit)
    offset = abs(detections.frequency_hz[other] * b / (detections.frequency_hz[seed] * a) - 1)
    if offset > error or not _fits_dm(detections, seed, other):
        return 1.0
    cosine = compute_cosine(detections.direction, seed, detections.direction, other)
    if cosine < detections.side_lobe_cosine[seed]:
        return 1.0
    # This is the fraction of all frequencies that lie as near, on either side.
    window = 2 * max(offset, tolerances.CLOSEST_FIT * error) / tolerances.LOG_FREQUENCY_RANGE
    if a == b:
        return window
    if not is_pulsar_like:
        n_trials = n_rivals * n_as_simple[a, b]
        return n_trials * 2 * max(offset, error / 2) / tolerances.LOG_FREQUENCY_RANGE
    penalty = tolerances.PEAKS_DOUBT if _is_too_faint(detections, seed, other, a) else 1.0
    n_ratios = count_trials(a, b, detections.peak_count[other], n_as_simple)
    return n_rivals * n_ratios * penalty * window


@inner_step
def _try_to_claim(
    claims: Groups,
    detections: Detections,
    seed: int,
    other: int,
    a: int,
    b: int,
    false_alarm: float,
) -> bool:
    """Record a firm claim or a possible one, and return whether it is firm."""
    limit = tolerances.GROUP_CHANCE
    if detections.is_pulsar_like[other]:
        limit = tolerances.GROUP_PULSAR_CHANCE
    if false_alarm < limit:
        claims.seed[other] = seed
        claims.false_alarm[other] = false_alarm
        claims.ratio[other, 0], claims.ratio[other, 1] = a, b
        claims.possible_seed[other] = NO_SEED
        return True
    if false_alarm < tolerances.POSSIBLE_CHANCE and claims.possible_seed[other] == NO_SEED:
        claims.possible_seed[other] = seed
        claims.possible_ratio[other, 0], claims.possible_ratio[other, 1] = a, b
    return False


@inner_step
def _claim_at_ratio(
    detections: Detections,
    first: int,
    end: int,
    seed: int,
    a: int,
    b: int,
    n_rivals: int,
    n_as_simple: np.ndarray,
    unclaimed: _Unclaimed,
    claims: Groups,
) -> None:
    """Claim the rows from `first` to before `end` that lie at a/b of the seed's frequency."""
    centre_hz = detections.frequency_hz[seed] * a / b
    n_turns = centre_hz * detections.duration_s[seed]
    widest = tolerances.GROUP_MOST_DRIFT_TURNS / n_turns + 2 * detections.frequency_error[seed]
    window_hz = centre_hz * min(widest, tolerances.GROUP_MOST_ERROR)
    first_above = find_first_at_least(detections.frequency_hz, first, end, centre_hz)
    for step in (1, -1):
        links = unclaimed.upward if step == 1 else unclaimed.downward
        other = first_above if step == 1 else first_above - 1
        n_misses = 0
        while n_misses < _MOST_MISSES:
            other = _find_unclaimed(links, other + 1) - 1
            if not first <= other < end:
                break
            if abs(detections.frequency_hz[other] - centre_hz) > window_hz:
                break
            false_alarm = _compute_false_alarm(detections, seed, other, a, b, n_rivals, n_as_simple)
            if _try_to_claim(claims, detections, seed, other, a, b, false_alarm):
                _mark_claimed(unclaimed, other)
            else:
                n_misses += 1
                other += step


@kernel
def _claim_all(
    detections: Detections,
    bounds: np.ndarray,
    strongest_first: np.ndarray,
    ratios: np.ndarray,
    n_as_simple: np.ndarray,
    claims: Groups,
) -> None:
    """Fill in `claims`. Each observation lies between two `bounds`, in order of frequency."""
    count = len(detections.frequency_hz)
    unclaimed = _Unclaimed(np.arange(count + 2), np.arange(count + 2))
    bright_seeds = np.empty(count, np.int64)
    for observation in range(len(bounds) - 1):
        first, end = bounds[observation], bounds[observation + 1]
        n_bright = 0
        for seed in strongest_first[first:end]:
            if claims.seed[seed] != NO_SEED:
                continue
            claims.seed[seed] = seed
            _mark_claimed(unclaimed, seed)

            # Only a seed that is above the noise claims harmonics. Its rivals are itself and the
            # earlier such seeds of its DM, since a harmonic could have fitted any of them.
            snr = detections.snr[seed]
            n_ratios = n_rivals = 1
            if snr >= tolerances.NOISE_SNR and len(ratios) > 1:
                for earlier in bright_seeds[max(n_bright - _MOST_RIVALS, 0) : n_bright]:
                    if _fits_dm(detections, earlier, seed):
                        n_rivals += 1
                bright_seeds[n_bright] = seed
                n_bright += 1
                n_ratios = max(min(len(ratios), _RATIOS_PER_OBSERVATION // n_bright), 1)

            # Only a bright signal is found again at a complex ratio.
            most_complex = snr * snr / tolerances.SNR2_PER_COMPLEXITY
            for index in range(n_ratios):
                a, b = ratios[index, 0], ratios[index, 1]
                if a * b > max(most_complex, tolerances.SIMPLE_COMPLEXITY):
                    break
                _claim_at_ratio(
                    detections, first, end, seed, a, b, n_rivals, n_as_simple, unclaimed, claims
                )
