"""Join the groups of different observations that are one source."""

from typing import NamedTuple

import numpy as np
import polars as pl

from candsift import tolerances
from candsift.candidate import Floats
from candsift.compiling import inner_step, kernel
from candsift.sifting.detections import Detections, have_consistent_dms
from candsift.sifting.grouping import compute_merit, find_first_at_least

# This bounds the work for each group, on each side, however crowded its frequency is.
_MOST_NEIGHBOURS = 300
# On another night, a search may find only one of these multiples of a likely pulsar's frequency.
_MULTIPLES = (1.0, 2.0, 1 / 2, 3.0, 1 / 3)
_MULTIPLE_DOUBT = 10.0
_DM_CELL = 0.15


class Links(NamedTuple):
    source: np.ndarray
    """For each row, the row of its source's strongest group."""
    chance: Floats
    """That an unrelated signal would have fitted that group as well; NaN for that group itself."""


def link_sources(detections: Detections, seeds: np.ndarray) -> Links:
    """`seeds` are the groups within observations."""
    links = Links(np.arange(len(seeds)), np.full(len(seeds), np.nan))
    is_placed = ~np.isnan(detections.frequency_hz + detections.direction[:, 0])
    rows = np.flatnonzero((seeds == links.source) & is_placed)
    if len(rows) and np.ptp(detections.observation[rows]):
        rows = rows[np.argsort(detections.frequency_hz[rows])]
        ordered = Detections(*(values[rows] for values in detections))
        claims = Links(np.full(len(rows), -1), links.chance[rows])
        likely_first = np.lexsort((-compute_merit(ordered), ~ordered.is_pulsar))
        _link(ordered, ordered.direction.T.copy(), likely_first, _rivals(ordered), claims)
        links.source[rows], links.chance[rows] = rows[claims.source], claims.chance
    return Links(links.source[seeds], links.chance[seeds])


def _rivals(detections: Detections) -> Floats:
    """[group, (any, likely pulsars)]: those of other observations at about its place and DM."""
    dm_cell = np.rint(np.log1p(np.maximum(detections.dm, 0)) / _DM_CELL)
    counts = []
    for is_counted, size_deg in (
        (np.ones(len(dm_cell)), 2 * tolerances.BEAM_DEG),
        (detections.is_pulsar, tolerances.SIDE_LOBE_DEG),
    ):
        cells = np.column_stack([np.rint(detections.direction / np.radians(size_deg)), dm_cell])
        table = pl.DataFrame(
            {
                "cell": pl.DataFrame(cells, orient="row").hash_rows(),
                "observation": detections.observation,
                "n": 1.0 * is_counted,
            }
        )
        elsewhere = pl.sum("n").over("cell") - pl.sum("n").over("cell", "observation")
        counts.append(table.select(elsewhere).to_series().to_numpy())
    return np.maximum(np.column_stack(counts), 1)


@inner_step
def _least_cosine(detections: Detections, seed: int) -> float:
    """A likely pulsar is seen in side lobes, and a faint signal only in a main beam, which is a
    third as wide. 1 − cos θ goes as θ²."""
    return 1 - (1 - detections.reach_cosine[seed]) / (1 if detections.is_pulsar[seed] else 9)


@inner_step
def _chance(
    detections: Detections, seed: int, other: int, offset: float, error: float, rivals: Floats
) -> float:
    """Of two that are near on the sky; 1 where they do not fit."""
    are_pulsars = detections.is_pulsar[seed] and detections.is_pulsar[other]
    if not have_consistent_dms(detections, seed, other):
        return 1.0
    if (
        detections.is_pulsar[seed]
        and detections.is_local[other]
        and detections.snr[other] > tolerances.NOISE_SNR
    ):
        return 1.0
    count = max(rivals[seed, int(are_pulsars)], rivals[other, int(are_pulsars)])
    return count * 2 * max(offset, error / 4) / tolerances.SOURCE_LOG_RANGE


@inner_step
def _near_on_the_sky(
    axes: Floats, seed: int, first: int, end: int, least_cosine: float, near: np.ndarray
) -> int:
    """Fill `near` from these rows of [axis, row] directions, and return how many there are."""
    x, y, z, count = axes[0, seed], axes[1, seed], axes[2, seed], 0
    for other in range(first, end):
        near[count] = other
        count += x * axes[0, other] + y * axes[1, other] + z * axes[2, other] > least_cosine
    return count


@kernel
def _link(
    detections: Detections, axes: Floats, order: np.ndarray, rivals: Floats, claims: Links
) -> None:
    """`detections` are in order of frequency. A source takes the nearest group of each
    observation."""
    frequency_hz, near = detections.frequency_hz, np.empty(2 * _MOST_NEIGHBOURS + 1, np.int64)
    taken_by = np.full(detections.observation.max() + 1, -1)
    for seed in order:
        if claims.source[seed] >= 0:
            continue
        claims.source[seed] = taken_by[detections.observation[seed]] = seed
        error = min(2 * float(detections.frequency_error[seed]), tolerances.GROUP_MOST_ERROR)
        is_barycentric, is_pulsar = detections.is_barycentric[seed], detections.is_pulsar[seed]
        error += tolerances.BETWEEN_DAYS_ERROR if is_barycentric else 2 * tolerances.EARTH_V_OVER_C
        for place in range(len(_MULTIPLES) if is_pulsar else 1):
            centre_hz = float(frequency_hz[seed]) * _MULTIPLES[place]
            reach = error + tolerances.SOURCE_ORBIT_SWING * (is_pulsar and place == 0)
            reach += tolerances.EARTH_V_OVER_C * is_barycentric
            middle = find_first_at_least(frequency_hz, 0, len(order), centre_hz) if place else seed
            first, end = (
                max(middle - _MOST_NEIGHBOURS, 0),
                min(middle + _MOST_NEIGHBOURS, len(order)),
            )
            first = find_first_at_least(frequency_hz, first, middle, centre_hz * (1 - reach))
            end = find_first_at_least(frequency_hz, middle, end, centre_hz * (1 + reach))
            count = _near_on_the_sky(axes, seed, first, end, _least_cosine(detections, seed), near)
            above = find_first_at_least(near, 0, count, middle)
            below = above - 1
            for _ in range(count):  # Outwards, so that the nearest comes first.
                up = frequency_hz[near[above]] - centre_hz if above < count else np.inf
                down = centre_hz - frequency_hz[near[below]] if below >= 0 else np.inf
                other = near[above if up < down else below]
                above, below = above + (up < down), below - (up >= down)
                if claims.source[other] >= 0 or taken_by[detections.observation[other]] == seed:
                    continue
                chance = _chance(detections, seed, other, min(up, down) / centre_hz, error, rivals)
                chance *= _MULTIPLE_DOUBT if place else 1.0
                most = (
                    tolerances.SOURCE_PULSAR_CHANCE
                    if detections.is_pulsar[other]
                    else tolerances.SOURCE_CHANCE
                )
                if chance < most:
                    claims.source[other], claims.chance[other] = seed, chance
                    taken_by[detections.observation[other]] = seed
