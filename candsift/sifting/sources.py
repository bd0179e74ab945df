"""Join the groups of different observations that are one source, and name it.

Nothing is stored between runs, so a name must follow from the detections alone. It is the period
and the place of the earliest, both so coarse that the others would mostly give the same.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from candsift.candidate import Floats
from candsift.compiling import kernel, step
from candsift.readers.sky import angles
from candsift.sifting import tolerances
from candsift.sifting.detections import Detections, cosine_between, share_a_dm
from candsift.sifting.grouping import merit

# This bounds the work for each group, however crowded its frequency is.
_MOST_NEIGHBOURS = 500
# On another night, a search may find only one of these multiples of a likely pulsar's frequency.
_MULTIPLES = (1.0, 2.0, 1 / 2, 3.0, 1 / 3)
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
        _link(ordered, likely_first, _rivals(ordered), claims)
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
    ).with_columns(long=pl.concat_str("short", "key", separator="_"))
    # The earliest likely pulsar has first claim on a short name.
    is_first = pl.col("source").is_first_distinct()
    may_be_short = is_first & pl.col("is_pulsar") & pl.col("known").is_null()
    is_short = may_be_short & pl.when(may_be_short).then("short").is_first_distinct()
    groups = groups.with_columns(name=pl.coalesce("known", pl.when(is_short).then("short"), "long"))
    firsts = groups.filter(is_first)
    place = np.zeros(len(sources), np.int64)
    place[firsts["source"]] = np.arange(len(firsts))
    names = firsts["name"].scatter(
        place[(own := groups.drop_nulls("known"))["source"]], own["known"]
    )

    is_telling = pl.col("source").is_duplicated() | pl.col("is_pulsar")
    others = groups.with_columns(name=names.gather(place[groups["source"]])).filter(is_telling)
    wants_long = ~pl.col("is_pulsar") | (pl.col("name").str.count_matches("_") > 1)
    alone = pl.when(pl.col("is_pulsar")).then("short"), pl.when(wants_long).then("long")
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


@step
def _chance(
    found: Detections, seed: int, other: int, offset: float, error: float, rivals: Floats
) -> float:
    """1 where they do not fit. A bright pulsar is seen further off than a faint signal."""
    are_pulsars = found.is_pulsar[seed] and found.is_pulsar[other]
    cosine = cosine_between(found.direction, seed, found.direction, other)
    # 1 − cos θ goes as θ², and a main beam is a third as wide as the side lobes' reach.
    least = (
        found.reach_cosine[seed]
        if found.is_pulsar[seed]
        else 1 - (1 - found.reach_cosine[seed]) / 9
    )
    if not (cosine > least and share_a_dm(found, seed, other)):
        return 1.0
    if found.is_pulsar[seed] and found.is_local[other] and found.snr[other] > tolerances.NOISE_SNR:
        return 1.0
    count = max(rivals[seed, int(are_pulsars)], rivals[other, int(are_pulsars)])
    return count * 2 * max(offset, error / 4) / tolerances.SOURCE_LOG_RANGE


@kernel
def _link(found: Detections, order: np.ndarray, rivals: Floats, claims: Links) -> None:
    """`found` is in order of frequency. A source takes one group of an observation: the nearest."""
    frequency_hz = found.frequency_hz
    taken_by = np.full(found.observation.max() + 1, -1)
    for seed in order:
        if claims.source[seed] >= 0:
            continue
        claims.source[seed] = taken_by[found.observation[seed]] = seed
        frame = (
            tolerances.BETWEEN_DAYS_ERROR
            if found.is_barycentric[seed]
            else 2 * tolerances.EARTH_V_OVER_C
        )
        error = min(2 * found.frequency_error[seed], tolerances.GROUP_MOST_ERROR) + frame
        for place in range(len(_MULTIPLES) if found.is_pulsar[seed] else 1):
            centre_hz = frequency_hz[seed] * _MULTIPLES[place]
            reach = error + tolerances.SOURCE_ORBIT_SWING * (found.is_pulsar[seed] and place == 0)
            reach += tolerances.EARTH_V_OVER_C * found.is_barycentric[seed]
            above = int(np.searchsorted(frequency_hz, centre_hz))
            below = above - 1
            for _ in range(_MOST_NEIGHBOURS):  # Outwards, so that the nearest comes first.
                up = frequency_hz[above] / centre_hz - 1 if above < len(order) else np.inf
                down = 1 - frequency_hz[below] / centre_hz if below >= 0 else np.inf
                if min(up, down) > reach:
                    break
                other = above if up < down else below
                above, below = above + (up < down), below - (up >= down)
                if claims.source[other] >= 0 or taken_by[found.observation[other]] == seed:
                    continue
                chance = _chance(found, seed, other, min(up, down), error, rivals) * (
                    1 + 9 * (place > 0)
                )
                most = (
                    tolerances.SOURCE_PULSAR_CHANCE
                    if found.is_pulsar[other]
                    else tolerances.SOURCE_CHANCE
                )
                if chance < most:
                    claims.source[other], claims.chance[other] = seed, chance
                    taken_by[found.observation[other]] = seed
