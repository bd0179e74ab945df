"""Group the detections of one signal within an observation: across DM trials, beams and harmonics.

Each seed claims the candidates at its frequency, or at a simple ratio of it.
"""

from typing import NamedTuple

import numpy as np

from candsift import tolerances
from candsift.candidate import Floats
from candsift.compiling import inner_step, kernel
from candsift.sifting.claims import (
    NO_SEED,
    Claims,
    count_rivals_in,
    find_first_at_least,
    make_claims,
    note_possible,
    spread_claims,
    tie,
)
from candsift.sifting.detections import Detections
from candsift.sifting.harmonics import RATIOS
from candsift.sifting.known import NO_PULSAR
from candsift.sifting.same_signal import (
    Signals,
    compare_signals,
    count_dm_sigmas,
    is_doubtful_harmonic,
    make_signals,
)

# These bound the work for each candidate, however crowded an observation is.
_MOST_MISSES = 100
_MOST_RIVALS = 100
_RATIOS_PER_OBSERVATION = 20_000


class _Folds(NamedTuple):
    """The candidates, by observation and then by frequency."""

    signals: Signals
    duration_s: Floats
    is_rfi_like: np.ndarray
    known_pulsar: np.ndarray


class _Unclaimed(NamedTuple):
    """Links that let a search skip the candidates that are already in a group.

    Row r is entry r + 1, so that both ends have an entry that is never claimed. An unclaimed
    entry links to itself, and a claimed one to an entry further in that direction.
    """

    upward: np.ndarray
    downward: np.ndarray


def compute_merit(detections: Detections | Signals) -> Floats:
    """Return a strength that is highest for a signal's fundamental.

    A harmonic has a lower S/N than the fundamental, and a sub-harmonic has several peaks.
    """
    return detections.snr / np.sqrt(detections.peak_count)


def group_within_observations(detections: Detections, known_pulsar: np.ndarray) -> Claims:
    """Group each observation's candidates. `known_pulsar` is each one's own firm match, if any."""
    observation, is_barycentric = detections.observation, detections.is_barycentric
    # One observation can be folded in both frames. Each fold then allows for half the difference.
    in_both_frames = np.intersect1d(observation[is_barycentric], observation[~is_barycentric])
    frame_error = np.where(np.isin(observation, in_both_frames), tolerances.EARTH_V_OVER_C / 2, 0)

    # The rows are copied in order of frequency, so that a search reads neighbouring memory.
    rows = np.flatnonzero(~np.isnan(detections.frequency_hz))
    rows = rows[np.lexsort((detections.frequency_hz[rows], observation[rows]))]
    if len(rows) < 2:
        return spread_claims(make_claims(0), rows[:0], len(observation))
    folds = _Folds(
        signals=make_signals(detections, frame_error).select_rows(rows),
        duration_s=detections.duration_s[rows],
        is_rfi_like=detections.is_rfi_like[rows],
        known_pulsar=known_pulsar[rows],
    )
    bounds = np.append(np.flatnonzero(np.diff(observation[rows], prepend=-1)), len(rows))
    strongest_first = np.lexsort((-compute_merit(folds.signals), observation[rows]))
    claims = make_claims(len(rows))
    _claim_all(folds, bounds, strongest_first, RATIOS, claims)
    del folds
    return spread_claims(claims, rows, len(observation))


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
def _get_limit(folds: _Folds, seed: int, other: int, is_harmonic: bool) -> float:
    """Return the false-alarm probability below which the seed claims the other candidate."""
    is_seed_known = folds.known_pulsar[seed] != NO_PULSAR
    is_other_known = folds.known_pulsar[other] != NO_PULSAR
    if is_seed_known and not is_other_known and is_harmonic:
        # The claim gives it the pulsar's name, so it must be as firm as a match in the catalogue.
        return tolerances.KNOWN_HARMONIC_FALSE_ALARM
    if is_seed_known or is_other_known or folds.signals.is_pulsar_like[other]:
        return tolerances.GROUP_PULSAR_FALSE_ALARM
    if folds.signals.is_pulsar_like[seed] and is_harmonic:
        # A faint fold at a ratio of a pulsar's frequency may be another pulsar.
        return tolerances.GROUP_PULSAR_FALSE_ALARM
    return tolerances.GROUP_FALSE_ALARM


@inner_step
def _try_to_claim(
    folds: _Folds, seed: int, other: int, a: int, b: int, n_rivals: int, claims: Claims
) -> bool:
    """Record a firm claim or a possible one, and return whether it is firm."""
    signals, known_pulsar = folds.signals, folds.known_pulsar
    are_known = known_pulsar[seed] != NO_PULSAR and known_pulsar[other] != NO_PULSAR
    if are_known and known_pulsar[seed] != known_pulsar[other]:
        return False
    most_error = tolerances.GROUP_MOST_ERROR
    if signals.is_pulsar_like[seed] or signals.is_pulsar_like[other]:
        # A pulsar's faint detections can look like RFI, but they are never its strongest.
        if folds.is_rfi_like[seed] or (a != b and not signals.is_pulsar_like[seed]):
            return False
        most_error = tolerances.GROUP_MOST_PULSAR_ERROR

    agreement = compare_signals(signals, seed, signals, other, a, b, most_error, False)
    if a != b:
        agreement = count_rivals_in(agreement, n_rivals)
    is_firm = agreement.false_alarm < _get_limit(folds, seed, other, a != b)
    if is_firm and not is_doubtful_harmonic(signals, seed, other, a, b):
        tie(claims.firm, seed, other, a, b, agreement)
        return True
    note_possible(claims, seed, other, a, b, agreement)
    return False


@inner_step
def _claim_at_ratio(
    folds: _Folds,
    first: int,
    end: int,
    seed: int,
    a: int,
    b: int,
    n_rivals: int,
    unclaimed: _Unclaimed,
    claims: Claims,
) -> None:
    """Claim the rows from `first` to before `end` that lie at a/b of the seed's frequency."""
    signals = folds.signals
    centre_hz = signals.frequency_hz[seed] * a / b
    n_turns = centre_hz * folds.duration_s[seed]
    own_error = signals.frequency_error[seed] + signals.systematic_error[seed]
    widest = tolerances.GROUP_MOST_DRIFT_TURNS / n_turns + 2 * own_error
    window_hz = centre_hz * min(widest, tolerances.GROUP_MOST_ERROR)
    first_above = find_first_at_least(signals.frequency_hz, first, end, centre_hz)
    for step in (1, -1):
        links = unclaimed.upward if step == 1 else unclaimed.downward
        other = first_above if step == 1 else first_above - 1
        n_misses = 0
        while n_misses < _MOST_MISSES:
            other = _find_unclaimed(links, other + 1) - 1
            if not first <= other < end:
                break
            if abs(signals.frequency_hz[other] - centre_hz) > window_hz:
                break
            if _try_to_claim(folds, seed, other, a, b, n_rivals, claims):
                _mark_claimed(unclaimed, other)
            else:
                n_misses += 1
                other += step


@kernel
def _claim_all(
    folds: _Folds,
    bounds: np.ndarray,
    strongest_first: np.ndarray,
    ratios: np.ndarray,
    claims: Claims,
) -> None:
    """Fill in `claims`. Each observation lies between two `bounds`."""
    signals = folds.signals
    count = len(signals.frequency_hz)
    unclaimed = _Unclaimed(np.arange(count + 2), np.arange(count + 2))
    bright_seeds = np.empty(count, np.int64)
    for observation in range(len(bounds) - 1):
        first, end = bounds[observation], bounds[observation + 1]
        n_bright = 0
        for seed in strongest_first[first:end]:
            if claims.firm.seed[seed] != NO_SEED:
                continue
            claims.firm.seed[seed] = seed
            _mark_claimed(unclaimed, seed)

            # Only a seed that is above the noise claims harmonics. Its rivals are itself and the
            # earlier such seeds of its DM, since a harmonic could have fitted any of them.
            snr = signals.snr[seed]
            n_ratios = n_rivals = 1
            if snr >= tolerances.NOISE_SNR:
                for earlier in bright_seeds[max(n_bright - _MOST_RIVALS, 0) : n_bright]:
                    if signals.is_pulsar_like[seed] and folds.is_rfi_like[earlier]:
                        continue
                    if count_dm_sigmas(signals, earlier, signals, seed) < tolerances.LIKE_DM_SIGMAS:
                        n_rivals += 1
                bright_seeds[n_bright] = seed
                n_bright += 1
                n_ratios = max(min(len(ratios), _RATIOS_PER_OBSERVATION // n_bright), 1)

            # Only a bright signal is found again at a complex ratio.
            most_complex = float(snr * snr) / tolerances.SNR2_PER_COMPLEXITY
            if not signals.is_pulsar_like[seed]:
                most_complex = min(most_complex, tolerances.MOST_USUAL_COMPLEXITY)
            for index in range(n_ratios):
                a, b = ratios[index, 0], ratios[index, 1]
                if a * b > max(most_complex, tolerances.SIMPLE_COMPLEXITY):
                    break
                _claim_at_ratio(folds, first, end, seed, a, b, n_rivals, unclaimed, claims)
