"""Join the groups of different observations that are one source, and name it.

Nothing is stored between runs, so a name must follow from the detections alone. It is the period
and the place of the earliest, both so coarse that the others would mostly give the same.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from candsift.candidate import Floats
from candsift.compiling import inner_step, kernel
from candsift.readers.sky import angles
from candsift.sifting import tolerances
from candsift.sifting.detections import Detections, share_a_dm
from candsift.sifting.grouping import first_at_least, merit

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


def linked(found: Detections, seeds: np.ndarray) -> Links:
    """`seeds` are the groups within observations."""
    links = Links(np.arange(len(seeds)), np.full(len(seeds), np.nan))
    is_placed = ~np.isnan(found.frequency_hz + found.direction[:, 0])
    rows = np.flatnonzero((seeds == links.source) & is_placed)
    if len(rows) and np.ptp(found.observation[rows]):
        rows = rows[np.argsort(found.frequency_hz[rows])]
        ordered = Detections(*(values[rows] for values in found))
        claims = Links(np.full(len(rows), -1), links.chance[rows])
        likely_first = np.lexsort((-merit(ordered), ~ordered.is_pulsar))
        _link(ordered, ordered.direction.T.copy(), likely_first, _rivals(ordered), claims)
        links.source[rows], links.chance[rows] = rows[claims.source], claims.chance
    return Links(links.source[seeds], links.chance[seeds])


def source_names(
    found: Detections, sources: np.ndarray, is_seed: np.ndarray, known: pl.Series, keys: pl.Series
) -> tuple[pl.Series, pl.Series]:
    """Each row's source's name, and the other names that some of its nights alone would give.

    `known` is each row's catalogue name, and `keys` tells its content from any other's.
    """
    rows = np.flatnonzero(is_seed | (sources == np.arange(len(sources))))
    rows = rows[np.lexsort((-found.snr[rows], found.observation[rows], ~found.is_pulsar[rows]))]
    groups = pl.DataFrame(
        {
            "source": sources[rows],
            "is_pulsar": found.is_pulsar[rows],
            "known": known.gather(rows).replace("", None),
            "short": _short_names(found.frequency_hz[rows], found.direction[rows]),
            "key": keys.gather(rows),
        }
    )
    long = pl.concat_str("short", "key", separator="_")
    # The earliest likely pulsar has first claim on a short name.
    is_first = pl.col("source").is_first_distinct()
    may_be_short = is_first & pl.col("is_pulsar") & pl.col("known").is_null()
    is_short = may_be_short & pl.when(may_be_short).then("short").is_first_distinct()
    groups = groups.with_columns(name=pl.coalesce("known", pl.when(is_short).then("short"), long))
    firsts = groups.select("source", "name").filter(is_first)
    groups = groups.drop("name")
    place = np.zeros(len(sources), np.int64)
    place[firsts["source"]] = np.arange(len(firsts))
    names = firsts["name"].scatter(
        place[(own := groups.drop_nulls("known"))["source"]], own["known"]
    )

    is_telling = pl.col("source").is_duplicated() | pl.col("is_pulsar")
    others = groups.with_columns(name=names.gather(place[groups["source"]])).filter(is_telling)
    wants_long = ~pl.col("is_pulsar") | (pl.col("name").str.count_matches("_") > 1)
    alone = pl.when(pl.col("is_pulsar")).then("short"), pl.when(wants_long).then(long)
    others = others.filter(pl.col("known").is_null())
    aliases = (
        pl.concat(others.select("source", "name", alias=each) for each in alone)
        .filter(pl.col("alias") != pl.col("name"))
        .unique(maintain_order=True)
        .group_by("source")
        .agg(pl.col("alias").str.join(";"))
    )
    texts = pl.repeat("", len(firsts), eager=True).scatter(
        place[aliases["source"]], aliases["alias"]
    )
    return names.gather(place[sources]), texts.gather(place[sources])


def _short_names(frequency_hz: Floats, direction: Floats) -> pl.Series:
    """Such as 714ms_19h+20: three figures of the period, the nearest hour and ten degrees."""
    ra, dec = angles(direction)
    parts = pl.DataFrame(
        {"ms": 1000 / frequency_hz, "hour": np.rint(ra / 15) % 24, "dec": np.rint(dec / 10) * 10}
    )
    period = pl.col("ms").round_sig_figs(3).cast(pl.String).str.strip_suffix(".0")
    hour, degrees = (
        pl.col(name).abs().cast(pl.Int32).cast(pl.String).str.zfill(2) for name in ("hour", "dec")
    )
    sign = pl.when(pl.col("dec") < 0).then(pl.lit("-")).otherwise(pl.lit("+"))
    place = pl.format("{}h{}{}", hour, sign, degrees).fill_null("nowhere")
    return (
        parts.fill_nan(None)
        .select(pl.format("{}ms_{}", period, place).fill_null("unknown_signal"))
        .to_series()
    )


def _rivals(found: Detections) -> Floats:
    """[group, (any, likely pulsars)]: those of other observations at about its place and DM."""
    dm_cell = np.rint(np.log1p(np.maximum(found.dm, 0)) / _DM_CELL)
    counts = []
    for is_counted, size_deg in (
        (np.ones(len(dm_cell)), 2 * tolerances.BEAM_DEG),
        (found.is_pulsar, tolerances.SIDE_LOBE_DEG),
    ):
        cells = np.column_stack([np.rint(found.direction / np.radians(size_deg)), dm_cell])
        table = pl.DataFrame(
            {
                "cell": pl.DataFrame(cells, orient="row").hash_rows(),
                "observation": found.observation,
                "n": 1.0 * is_counted,
            }
        )
        elsewhere = pl.sum("n").over("cell") - pl.sum("n").over("cell", "observation")
        counts.append(table.select(elsewhere).to_series().to_numpy())
    return np.maximum(np.column_stack(counts), 1)


@inner_step
def _least_cosine(found: Detections, seed: int) -> float:
    """A likely pulsar is seen in side lobes, and a faint signal only in a main beam, which is a
    third as wide. 1 − cos θ goes as θ²."""
    return 1 - (1 - found.reach_cosine[seed]) / (1 if found.is_pulsar[seed] else 9)


@inner_step
def _chance(
    found: Detections, seed: int, other: int, offset: float, error: float, rivals: Floats
) -> float:
    """Of two that are near on the sky; 1 where they do not fit."""
    are_pulsars = found.is_pulsar[seed] and found.is_pulsar[other]
    if not share_a_dm(found, seed, other):
        return 1.0
    if found.is_pulsar[seed] and found.is_local[other] and found.snr[other] > tolerances.NOISE_SNR:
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
    found: Detections, axes: Floats, order: np.ndarray, rivals: Floats, claims: Links
) -> None:
    """`found` is in order of frequency. A source takes one group of an observation: the nearest."""
    frequency_hz, near = found.frequency_hz, np.empty(2 * _MOST_NEIGHBOURS + 1, np.int64)
    taken_by = np.full(found.observation.max() + 1, -1)
    for seed in order:
        if claims.source[seed] >= 0:
            continue
        claims.source[seed] = taken_by[found.observation[seed]] = seed
        error = min(2 * float(found.frequency_error[seed]), tolerances.GROUP_MOST_ERROR)
        is_barycentric, is_pulsar = found.is_barycentric[seed], found.is_pulsar[seed]
        error += tolerances.BETWEEN_DAYS_ERROR if is_barycentric else 2 * tolerances.EARTH_V_OVER_C
        for place in range(len(_MULTIPLES) if is_pulsar else 1):
            centre_hz = float(frequency_hz[seed]) * _MULTIPLES[place]
            reach = error + tolerances.SOURCE_ORBIT_SWING * (is_pulsar and place == 0)
            reach += tolerances.EARTH_V_OVER_C * is_barycentric
            middle = first_at_least(frequency_hz, 0, len(order), centre_hz) if place else seed
            first, end = (
                max(middle - _MOST_NEIGHBOURS, 0),
                min(middle + _MOST_NEIGHBOURS, len(order)),
            )
            first = first_at_least(frequency_hz, first, middle, centre_hz * (1 - reach))
            end = first_at_least(frequency_hz, middle, end, centre_hz * (1 + reach))
            count = _near_on_the_sky(axes, seed, first, end, _least_cosine(found, seed), near)
            above = first_at_least(near, 0, count, middle)
            below = above - 1
            for _ in range(count):  # Outwards, so that the nearest comes first.
                up = frequency_hz[near[above]] - centre_hz if above < count else np.inf
                down = centre_hz - frequency_hz[near[below]] if below >= 0 else np.inf
                other = near[above if up < down else below]
                above, below = above + (up < down), below - (up >= down)
                if claims.source[other] >= 0 or taken_by[found.observation[other]] == seed:
                    continue
                chance = _chance(found, seed, other, min(up, down) / centre_hz, error, rivals)
                chance *= _MULTIPLE_DOUBT if place else 1.0
                most = (
                    tolerances.SOURCE_PULSAR_CHANCE
                    if found.is_pulsar[other]
                    else tolerances.SOURCE_CHANCE
                )
                if chance < most:
                    claims.source[other], claims.chance[other] = seed, chance
                    taken_by[found.observation[other]] = seed
