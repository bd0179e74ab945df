"""Link the groups of different observations that are one source.

Each group is represented by its seed. Likely pulsars claim first, and then the strongest groups.
A known pulsar claims nothing, as its name must not pass to a group that does not match it itself.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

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
from candsift.sifting.detections import Detections, compute_cosine, has_frequency_and_position
from candsift.sifting.grouping import compute_merit
from candsift.sifting.harmonics import RATIOS
from candsift.sifting.known import NO_PULSAR
from candsift.sifting.same_signal import (
    BEAM_COSINE,
    Agreement,
    Signals,
    combine_dm_sigmas,
    compare_signals,
    is_doubtful_harmonic,
    make_signals,
)

# This bounds the work for each group, on each side, however crowded its frequency is.
_MOST_NEIGHBOURS = 300
# On another night, a search may find a likely pulsar only at a ratio a/b of its frequency. Those up
# to this a × b are tried for each, and more complex ones for a bright one.
_SIMPLE_COMPLEXITY = 6
# This bounds the number of complex ratios that are tried in all, however many pulsars are bright.
_MOST_COMPLEX_SEARCHES = 3_000_000
# Groups have about the same DM if they are in one bin of this width in ln(1 + DM). A survey's
# candidates spread over about this many bins.
_LOG_DM_BIN, _N_DM_BINS = 0.15, 30
# Likely pulsars in one bin of this width in ln(frequency) may all be one pulsar.
_LOG_FREQUENCY_BIN = 0.005
_SIDE_LOBES_OVER_MAIN_BEAM = 3


class _Groups(NamedTuple):
    """The groups' seeds, in order of frequency."""

    signals: Signals
    axes: Floats
    """Their directions as [axis, row], which is faster to search."""
    is_pulsar: np.ndarray
    is_clearly_rfi: np.ndarray
    is_known: np.ndarray
    may_be_binary: np.ndarray
    rival_pulsars: Floats
    """How many other likely pulsars have about its position and DM. It is at least 1."""
    rivals_in_dm_bin: Floats
    """How many groups of other observations are expected at about its position and DM."""


def link_sources(
    detections: Detections, seeds: np.ndarray, known_pulsar: np.ndarray, is_isolated: np.ndarray
) -> Claims:
    """Return the claims among the groups' seeds. Every other row is left as its own seed.

    `known_pulsar` is each row's firm match. `is_isolated` marks those whose pulsar has no orbit.
    """
    is_seed = seeds == np.arange(len(seeds))
    rows = np.flatnonzero(is_seed & has_frequency_and_position(detections))
    if len(rows) == 0 or np.ptp(detections.observation[rows]) == 0:
        return spread_claims(make_claims(0), rows[:0], len(seeds))
    rows = rows[np.argsort(detections.frequency_hz[rows])]
    frame_error = np.where(
        detections.is_barycentric, tolerances.BETWEEN_DAYS_ERROR / 2, tolerances.EARTH_V_OVER_C
    )
    signals = make_signals(detections, frame_error).select_rows(rows)
    is_pulsar = detections.is_pulsar[rows]
    groups = _Groups(
        signals=signals,
        axes=signals.direction.T.copy(),
        is_pulsar=is_pulsar,
        is_clearly_rfi=detections.is_rfi_like[rows] & (signals.snr > tolerances.NOISE_SNR),
        is_known=known_pulsar[rows] != NO_PULSAR,
        may_be_binary=is_pulsar & ~is_isolated[rows],
        rival_pulsars=_count_rival_pulsars(signals, is_pulsar),
        rivals_in_dm_bin=_count_rival_groups(signals),
    )
    best_first = np.lexsort((-compute_merit(signals), ~is_pulsar, ~groups.is_known))
    # Only a known pulsar's best detection is compared, or each would be a trial for a coincidence.
    is_first = pl.Series(known_pulsar[rows][best_first]).is_first_distinct().to_numpy()
    best_first = best_first[is_first | ~groups.is_known[best_first]]
    claims = make_claims(len(rows))
    claims.firm.seed[groups.is_known] = np.flatnonzero(groups.is_known)
    _link_all(groups, best_first, _count_ratios(signals, is_pulsar), RATIOS, claims)
    del groups, signals
    return spread_claims(claims, rows, len(seeds))


def _count_ratios(signals: Signals, is_pulsar: np.ndarray) -> np.ndarray:
    """Return how many of RATIOS to try for each group."""
    complexities = RATIOS.prod(axis=1)
    is_bright = is_pulsar & (signals.snr > tolerances.BRIGHT_SNR)
    most_complex = np.where(is_bright, signals.snr**2 / tolerances.SNR2_PER_COMPLEXITY, 0)
    n_complex = np.searchsorted(complexities, most_complex, side="right")
    n_complex = np.minimum(n_complex, _MOST_COMPLEX_SEARCHES // max(is_bright.sum(), 1))
    n_simple = np.count_nonzero(complexities <= _SIMPLE_COMPLEXITY)
    return np.where(is_pulsar, np.maximum(n_complex, n_simple), 1)


def _assign_bins(direction: Floats, dm: Floats, patch_deg: float) -> pl.DataFrame:
    """Return each group's `patch` of the sky, and its `dm_bin`."""
    patch = np.rint(direction / np.radians(patch_deg)) + 0.0  # Adding 0 turns −0 into 0.
    dm_bin = np.rint(np.log1p(np.maximum(dm, 0)) / _LOG_DM_BIN)
    return pl.DataFrame({"patch": pl.DataFrame(patch, orient="row").hash_rows(), "dm_bin": dm_bin})


def _count_rival_pulsars(signals: Signals, is_pulsar: np.ndarray) -> Floats:
    """Count the other likely pulsars near each one. Repeats of one pulsar count once."""
    log_hz = np.log(signals.frequency_hz[is_pulsar])
    bins = _assign_bins(
        signals.direction[is_pulsar], signals.dm[is_pulsar], tolerances.SIDE_LOBE_DEG
    ).with_columns(frequency=np.rint(log_hz / _LOG_FREQUENCY_BIN), factor_of_e=np.floor(log_hz))
    n_pulsars = pl.n_unique("frequency").cast(pl.Float64)
    n_others = n_pulsars.over("patch", "dm_bin") - 1
    # A cluster's pulsars crowd into a small part of the range of frequencies, so each counts for
    # more there. Two are left out, as one pulsar can fall on both sides of a bin's edge.
    n_crowding = n_pulsars.over("patch", "dm_bin", "factor_of_e") - 2
    n_rivals = pl.max_horizontal(n_others, n_crowding * tolerances.LOG_FREQUENCY_RANGE, 1)
    counts = np.ones(len(is_pulsar))
    counts[is_pulsar] = bins.select(n_rivals).to_series().to_numpy()
    return counts


def _count_rival_groups(signals: Signals) -> Floats:
    """Estimate how many unrelated groups of other observations lie in each one's patch and DM bin.

    One group in the bin may be the signal itself, so it is left out. The patch's mean count for a
    bin is added, so that the estimate is never 0.
    """
    bins = _assign_bins(signals.direction, signals.dm, 2 * tolerances.BEAM_DEG)

    def count_elsewhere(*keys: str) -> pl.Expr:
        return (pl.len().over(keys) - pl.len().over(*keys, "observation")).cast(pl.Float64)

    in_bin = (count_elsewhere("patch", "dm_bin") - 1).clip(0)
    in_usual_bin = count_elsewhere("patch").clip(1) / _N_DM_BINS
    counts = bins.with_columns(observation=signals.observation).select(in_bin + in_usual_bin)
    return counts.to_series().to_numpy(writable=True)


@inner_step
def _count_rivals(groups: _Groups, seed: int, other: int) -> float:
    """Return how many groups could have agreed with the seed as the other does."""
    signals = groups.signals
    if groups.is_pulsar[seed] and groups.is_pulsar[other]:
        # Beyond one beam, the number of pulsars that are as near grows with the area.
        cosine = compute_cosine(signals.direction, seed, signals.direction, other)
        n_beams = max((1 - cosine) / (1 - BEAM_COSINE), 1.0)
        return max(groups.rival_pulsars[seed], groups.rival_pulsars[other], n_beams)
    difference = abs(signals.dm[seed] - signals.dm[other])
    dm_window = 2 * max(difference, combine_dm_sigmas(signals, seed, signals, other))
    n_bins = dm_window / (_LOG_DM_BIN * (1 + abs(signals.dm[seed])))
    if not n_bins < _N_DM_BINS:
        n_bins = _N_DM_BINS
    return n_bins * max(groups.rivals_in_dm_bin[seed], groups.rivals_in_dm_bin[other])


@inner_step
def _compare(groups: _Groups, seed: int, other: int, a: int, b: int) -> Agreement:
    """Return how well the other group agrees with a/b of the seed's frequency."""
    signals = groups.signals
    # With an orbit to spare, some complex ratio would fit almost any frequency.
    may_be_binary = groups.may_be_binary[seed] and a * b <= _SIMPLE_COMPLEXITY
    most_error = tolerances.GROUP_MOST_ERROR
    # The stronger fold need not be the fundamental, so a fold with one peak may be that instead.
    if a < b and signals.peak_count[other] < b and not groups.is_known[seed]:
        seed, other, a, b = other, seed, b, a
    agreement = compare_signals(signals, seed, signals, other, a, b, most_error, may_be_binary)
    return count_rivals_in(agreement, _count_rivals(groups, seed, other))


@inner_step
def _gather_nearby(groups: _Groups, seed: int, first: int, end: int, nearby: np.ndarray) -> int:
    """Put the rows from `first` to before `end` that are near the seed on the sky into `nearby`.

    Return how many there are. A likely pulsar is seen in side lobes, but a faint signal only in a
    main beam.
    """
    # For a small angle θ, 1 − cos θ is proportional to θ².
    reach = 1 - groups.signals.side_lobe_cosine[seed]
    if not groups.is_pulsar[seed]:
        reach /= _SIDE_LOBES_OVER_MAIN_BEAM**2
    axes = groups.axes
    x, y, z = axes[0, seed], axes[1, seed], axes[2, seed]
    count = 0
    for other in range(first, end):
        cosine = x * axes[0, other] + y * axes[1, other] + z * axes[2, other]
        # Writing every row, and keeping only the near ones, spares the loop a branch.
        nearby[count] = other
        count += 1 if cosine > 1 - reach else 0
    return count


@inner_step
def _try_to_claim(groups: _Groups, seed: int, other: int, a: int, b: int, claims: Claims) -> bool:
    """Record a firm claim or a possible one, and return whether it is firm."""
    if groups.is_pulsar[seed] and groups.is_clearly_rfi[other]:
        return False
    # A rejected fold at a harmonic would add little to a source, and may be another pulsar.
    if a != b and not (groups.is_pulsar[other] or groups.is_known[seed]):
        return False
    agreement = _compare(groups, seed, other, a, b)
    limit = tolerances.SOURCE_FALSE_ALARM if a == b else tolerances.SOURCE_HARMONIC_FALSE_ALARM
    is_firm = agreement.false_alarm < limit and not groups.is_known[seed]
    if is_firm and not is_doubtful_harmonic(groups.signals, seed, other, a, b):
        tie(claims.firm, seed, other, a, b, agreement)
        return True
    if groups.signals.is_pulsar_like[seed] and groups.signals.is_pulsar_like[other]:
        note_possible(claims, seed, other, a, b, agreement)
    return False


@inner_step
def _claim_at_ratio(
    groups: _Groups,
    seed: int,
    a: int,
    b: int,
    search: int,
    nearby: np.ndarray,
    last_claim: np.ndarray,
    claims: Claims,
) -> None:
    """Claim the group of each observation that is nearest to a/b of the seed's frequency.

    Each call has its own number, `search`. `last_claim` holds, for each observation, the number of
    the last search that took a group there.
    """
    frequency_hz = groups.signals.frequency_hz
    centre_hz = frequency_hz[seed] * a / b
    reach = min(2 * groups.signals.frequency_error[seed], tolerances.GROUP_MOST_ERROR)
    reach += groups.signals.systematic_error[seed] + tolerances.EARTH_V_OVER_C
    if groups.is_pulsar[seed] and a * b <= _SIMPLE_COMPLEXITY:
        reach += tolerances.WIDEST_ORBIT_SWING

    middle = seed
    if a != b:
        middle = find_first_at_least(frequency_hz, 0, len(frequency_hz), centre_hz)
    first = max(middle - _MOST_NEIGHBOURS, 0)
    first = find_first_at_least(frequency_hz, first, middle, centre_hz * (1 - reach))
    end = min(middle + _MOST_NEIGHBOURS, len(frequency_hz))
    end = find_first_at_least(frequency_hz, middle, end, centre_hz * (1 + reach))
    count = _gather_nearby(groups, seed, first, end, nearby)

    # Work outwards from the centre, so that the nearest frequency comes first.
    above = find_first_at_least(nearby, 0, count, middle)
    below = above - 1
    for _ in range(count):
        up_hz = frequency_hz[nearby[above]] - centre_hz if above < count else np.inf
        down_hz = centre_hz - frequency_hz[nearby[below]] if below >= 0 else np.inf
        if up_hz < down_hz:
            other = nearby[above]
            above += 1
        else:
            other = nearby[below]
            below -= 1
        observation = groups.signals.observation[other]
        if claims.firm.seed[other] != NO_SEED or observation == groups.signals.observation[seed]:
            continue
        if last_claim[observation] != search and _try_to_claim(groups, seed, other, a, b, claims):
            last_claim[observation] = search


@kernel
def _link_all(
    groups: _Groups,
    best_first: np.ndarray,
    n_ratios: np.ndarray,
    ratios: np.ndarray,
    claims: Claims,
) -> None:
    """Fill in `claims`, in which the known pulsars' groups are seeds already."""
    nearby = np.empty(2 * _MOST_NEIGHBOURS + 1, np.int64)
    last_claim = np.full(groups.signals.observation.max() + 1, -1)
    for seed in best_first:
        if claims.firm.seed[seed] != NO_SEED and not groups.is_known[seed]:
            continue
        claims.firm.seed[seed] = seed
        for index in range(n_ratios[seed]):
            a, b = ratios[index, 0], ratios[index, 1]
            search = seed * len(ratios) + index
            _claim_at_ratio(groups, seed, a, b, search, nearby, last_claim, claims)
