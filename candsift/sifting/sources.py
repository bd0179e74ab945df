"""Link the groups of different observations that are one source.

Each group is represented by its seed. Likely pulsars claim first, and then the strongest groups.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from candsift import tolerances
from candsift.candidate import Floats
from candsift.compiling import inner_step, kernel
from candsift.sifting.detections import (
    Detections,
    has_frequency_and_position,
    have_consistent_dms,
)
from candsift.sifting.grouping import NO_SEED, compute_merit, find_first_at_least

# This bounds the work for each group, on each side, however crowded its frequency is.
_MOST_NEIGHBOURS = 300
# On another night, a search may find only one of these multiples of a likely pulsar's frequency.
_MULTIPLES = (1.0, 2.0, 1 / 2, 3.0, 1 / 3)
# The false-alarm probability is multiplied by this for any multiple but 1.
_HARMONIC_PENALTY = 10.0
# Groups count as having about the same DM if they are in one bin of this width in ln(1 + DM).
_LOG_DM_BIN = 0.15
_SIDE_LOBES_OVER_MAIN_BEAM = 3
# A fit that is closer than this fraction of the frequencies' error is only luck.
_CLOSEST_FIT = 0.25


class Links(NamedTuple):
    """Each candidate's source."""

    source: np.ndarray
    """The row of the seed of its source's strongest group."""
    false_alarm: Floats
    """The probability that an unrelated signal would fit that group as well. NaN in that group."""


class _Rivals(NamedTuple):
    """For each group, how many groups of other observations have about its position and DM."""

    of_any_kind: Floats
    likely_pulsars: Floats


def link_sources(detections: Detections, seeds: np.ndarray) -> Links:
    """Return each candidate's source. `seeds` gives its group within its observation."""
    source = np.arange(len(seeds))
    false_alarm = np.full(len(seeds), np.nan)
    is_seed = seeds == np.arange(len(seeds))
    rows = np.flatnonzero(is_seed & has_frequency_and_position(detections))
    has_several_observations = len(rows) > 0 and np.ptp(detections.observation[rows]) > 0
    if has_several_observations:
        rows = rows[np.argsort(detections.frequency_hz[rows])]
        groups = detections.select_rows(rows)
        rivals = _Rivals(
            of_any_kind=_count_rivals(groups, np.ones(len(rows), bool), 2 * tolerances.BEAM_DEG),
            likely_pulsars=_count_rivals(groups, groups.is_pulsar, tolerances.SIDE_LOBE_DEG),
        )
        best_first = np.lexsort((-compute_merit(groups), ~groups.is_pulsar))
        claims = Links(np.full(len(rows), NO_SEED), np.full(len(rows), np.nan))
        _link_all(groups, groups.direction.T.copy(), best_first, rivals, claims)
        source[rows] = rows[claims.source]
        false_alarm[rows] = claims.false_alarm
    return Links(source[seeds], false_alarm[seeds])


def _count_rivals(groups: Detections, is_counted: np.ndarray, patch_deg: float) -> Floats:
    """Count the groups of other observations in each one's patch of sky and DM bin, or else 1."""
    patch = np.rint(groups.direction / np.radians(patch_deg))
    dm_bin = np.rint(np.log1p(np.maximum(groups.dm, 0)) / _LOG_DM_BIN)
    table = pl.DataFrame(
        {
            "bin": pl.DataFrame(np.column_stack([patch, dm_bin]), orient="row").hash_rows(),
            "observation": groups.observation,
            "count": is_counted.astype(float),
        }
    )
    elsewhere = pl.sum("count").over("bin") - pl.sum("count").over("bin", "observation")
    return np.maximum(table.select(elsewhere).to_series().to_numpy(), 1)


@inner_step
def _compute_least_cosine(groups: Detections, seed: int) -> float:
    """Return the cosine of the largest angle at which the seed's source could be seen again.

    A likely pulsar is seen in side lobes, but a faint signal only in a main beam.
    """
    # For a small angle θ, 1 − cos θ is proportional to θ².
    reach = 1 - groups.side_lobe_cosine[seed]
    if not groups.is_pulsar[seed]:
        reach /= _SIDE_LOBES_OVER_MAIN_BEAM**2
    return 1 - reach


@inner_step
def _compute_false_alarm(
    groups: Detections, seed: int, other: int, offset: float, error: float, rivals: _Rivals
) -> float:
    """Return the probability that an unrelated group fits as well, or 1 if this one does not fit.

    The two are near on the sky. `offset` and `error` are fractions of the frequency.
    """
    if not have_consistent_dms(groups, seed, other):
        return 1.0
    is_clearly_rfi = groups.is_rfi_like[other] and groups.snr[other] > tolerances.NOISE_SNR
    if groups.is_pulsar[seed] and is_clearly_rfi:
        return 1.0
    if groups.is_pulsar[seed] and groups.is_pulsar[other]:
        n_rivals = max(rivals.likely_pulsars[seed], rivals.likely_pulsars[other])
    else:
        n_rivals = max(rivals.of_any_kind[seed], rivals.of_any_kind[other])
    return n_rivals * 2 * max(offset, _CLOSEST_FIT * error) / tolerances.SOURCE_LOG_RANGE


@inner_step
def _gather_nearby(
    axes: Floats, seed: int, first: int, end: int, least_cosine: float, nearby: np.ndarray
) -> int:
    """Put the rows from `first` to before `end` that are near the seed on the sky into `nearby`.

    Return how many there are. `axes` holds the directions as [axis, row], which is faster here.
    """
    x, y, z = axes[0, seed], axes[1, seed], axes[2, seed]
    count = 0
    for other in range(first, end):
        cosine = x * axes[0, other] + y * axes[1, other] + z * axes[2, other]
        # Writing every row, and keeping only the near ones, spares the loop a branch.
        nearby[count] = other
        count += 1 if cosine > least_cosine else 0
    return count


@inner_step
def _claim_at_multiple(
    groups: Detections,
    axes: Floats,
    seed: int,
    multiple: float,
    rivals: _Rivals,
    nearby: np.ndarray,
    last_claimant: np.ndarray,
    claims: Links,
) -> None:
    """Claim the group of each observation that is nearest to this multiple of the seed's frequency.

    `last_claimant` holds, for each observation, the last seed that took one of its groups.
    """
    frequency_hz = groups.frequency_hz
    centre_hz = frequency_hz[seed] * multiple
    error = min(2 * groups.frequency_error[seed], tolerances.GROUP_MOST_ERROR)
    if groups.is_barycentric[seed]:
        error += tolerances.BETWEEN_DAYS_ERROR
    else:
        error += 2 * tolerances.EARTH_V_OVER_C
    reach = error
    if groups.is_pulsar[seed] and multiple == 1:
        reach += tolerances.SOURCE_ORBIT_SWING
    if groups.is_barycentric[seed]:
        # The other group may be topocentric.
        reach += tolerances.EARTH_V_OVER_C

    middle = seed
    if multiple != 1:
        middle = find_first_at_least(frequency_hz, 0, len(frequency_hz), centre_hz)
    first = max(middle - _MOST_NEIGHBOURS, 0)
    first = find_first_at_least(frequency_hz, first, middle, centre_hz * (1 - reach))
    end = min(middle + _MOST_NEIGHBOURS, len(frequency_hz))
    end = find_first_at_least(frequency_hz, middle, end, centre_hz * (1 + reach))
    count = _gather_nearby(axes, seed, first, end, _compute_least_cosine(groups, seed), nearby)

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
        if claims.source[other] != NO_SEED or last_claimant[groups.observation[other]] == seed:
            continue
        offset = min(up_hz, down_hz) / centre_hz
        false_alarm = _compute_false_alarm(groups, seed, other, offset, error, rivals)
        if multiple != 1:
            false_alarm *= _HARMONIC_PENALTY
        limit = tolerances.SOURCE_CHANCE
        if groups.is_pulsar[other]:
            limit = tolerances.SOURCE_PULSAR_CHANCE
        if false_alarm < limit:
            claims.source[other] = seed
            claims.false_alarm[other] = false_alarm
            last_claimant[groups.observation[other]] = seed


@kernel
def _link_all(
    groups: Detections, axes: Floats, best_first: np.ndarray, rivals: _Rivals, claims: Links
) -> None:
    """Fill in `claims`. The groups are in order of frequency."""
    nearby = np.empty(2 * _MOST_NEIGHBOURS + 1, np.int64)
    last_claimant = np.full(groups.observation.max() + 1, NO_SEED)
    for seed in best_first:
        if claims.source[seed] != NO_SEED:
            continue
        claims.source[seed] = seed
        last_claimant[groups.observation[seed]] = seed
        for multiple in _MULTIPLES:
            if multiple == 1 or groups.is_pulsar[seed]:
                _claim_at_multiple(
                    groups, axes, seed, multiple, rivals, nearby, last_claimant, claims
                )
