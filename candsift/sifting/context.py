"""What the other candidates and the catalogue say of each: flags, groups, names and doubts."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import polars as pl

from candsift import tolerances
from candsift.catalog.birdies import Birdie
from candsift.catalog.pulsars import Catalog
from candsift.sifting import grouping, nearby_pulsars
from candsift.sifting.detections import Detections, Suspicion
from candsift.sifting.harmonics import divide_ratios, format_ratios
from candsift.sifting.judging import Judged
from candsift.sifting.known import Matches, make_empty_matches, match_known, match_through_groups
from candsift.sifting.measurements import Measurements
from candsift.sifting.multibeam import is_multibeam
from candsift.sifting.recurring import Recurrences, find_recurrences
from candsift.sifting.rfi_lines import is_birdie, is_mains
from candsift.sifting.source_names import name_sources
from candsift.sifting.sources import link_sources


class Lines(NamedTuple):
    """Which candidates lie on a frequency of interference."""

    mains: Suspicion
    recurring: Recurrences
    is_birdie: np.ndarray


def find_groups_and_rfi_lines(
    measured: Measurements, detections: Detections, birdies: Sequence[Birdie], jobs: int
) -> tuple[grouping.Groups, Lines]:
    """Side by side, as these are the slowest."""
    with ThreadPoolExecutor(min(jobs, 2)) as threads:
        groups = threads.submit(grouping.group_within_observations, detections)
        recurring = threads.submit(find_recurrences, measured, detections)
        mains = threads.submit(is_mains, measured, detections)
        listed = threads.submit(is_birdie, measured, detections, list(birdies))
    return groups.result(), Lines(mains.result(), recurring.result(), listed.result())


def make_context_columns(
    groups: grouping.Groups,
    lines: Lines,
    detections: Detections,
    judged: Judged,
    own: dict[str, pl.Series],
    catalog: Catalog | None,
    jobs: int,
) -> dict[str, pl.Series]:
    """`own` has the ranked list's other columns."""
    count, (mains, recurring, is_a_birdie) = len(detections.dm), lines
    with ThreadPoolExecutor(min(jobs, 2)) as threads:
        linking = threads.submit(link_sources, detections, groups.seed)
        matching = threads.submit(match_known, detections, catalog.pulsars) if catalog else None
        in_beams = threads.submit(is_multibeam, detections, groups.seed)
        joining = threads.submit(grouping.group_across_observations, detections, groups)
    links, multibeam = linking.result(), in_beams.result()
    matches = make_empty_matches(count)
    if catalog and matching:
        matches = match_through_groups(matching.result(), groups, detections, catalog.pulsars)
    names = pl.Series(["", *(catalog.names if catalog else [])])
    known = names.gather(places := (matches.pulsar + 1) * matches.is_firm)
    flags = {
        "multibeam_rfi": multibeam.is_firm,
        "mains": mains.is_firm,
        "recurring_rfi": ~np.isnan(recurring.chance),
        "birdie": is_a_birdie,
        "beyond_galaxy": detections.dm
        > tolerances.BEYOND_GALAXY * own["galactic_max_dm"].to_numpy(),
        "unfamiliar": judged.is_unfamiliar,
    }
    seeds, ratios = _with_known_pulsars(joining.result(), matches)
    best = _best_of_each(detections, seeds, matches)
    sources = _sources(links.source, groups.seed, best, matches)
    source, aliases = name_sources(
        detections, sources, groups.seed == np.arange(count), known, _keys(own)
    )
    doubts = [
        _possible_pulsars(matches, names),
        _possible_harmonics(groups, matches, source),
        _joined({"multibeam_rfi": multibeam.is_possible, "mains": mains.is_possible}),
    ]
    numbers = {
        "group": seeds,
        "group_best": (best == np.arange(count)).astype(np.int8),
        "group_size": np.bincount(seeds)[seeds],
        "known_chance": np.where(matches.is_firm, matches.chance, np.nan),
        "known_separation_deg": np.degrees(
            np.arccos(np.where(matches.is_firm, matches.cosine.clip(-1, 1), np.nan))
        ).round(4),
        "source_chance": links.chance,
        "recurring_chance": recurring.chance,
        "recurring_hz": recurring.frequency_hz,
        "recurring_width_hz": recurring.width_hz,
    }
    return {name: pl.Series(values, nan_to_null=True) for name, values in numbers.items()} | {
        "known_pulsar": known,
        "known_alias": names.replace_strict(
            catalog.aliases if catalog else {}, default="", return_dtype=pl.String
        ).gather(places),
        "known_harmonic": _shown(format_ratios(matches.ratio), matches.is_firm),
        "group_harmonic": _shown(
            format_ratios(divide_ratios(ratios, ratios[best])), ~np.isnan(detections.frequency_hz)
        ),
        "flags": _joined(flags),
        "possible": pl.select(
            pl.concat_str(
                (each.replace("", None) for each in doubts), separator=";", ignore_nulls=True
            )
        ).to_series(),
        "source": source,
        "source_aliases": aliases,
        "nearby_pulsars": _nearby(detections, judged, matches, catalog),
    }


def _with_known_pulsars(groups: grouping.Groups, matches: Matches) -> tuple[np.ndarray, np.ndarray]:
    """Groups of one known pulsar become one, with their members that are only possibly it.

    Returns each candidate's group, and its frequency over a frequency common to that group.
    """
    count = len(groups.seed)
    is_its = matches.is_firm | (
        matches.is_firm[groups.seed] & (matches.pulsar == matches.pulsar[groups.seed])
    )
    seeds = np.where(is_its, count + matches.pulsar, groups.seed)
    return seeds, np.where(is_its[:, None], matches.ratio, groups.ratio)


def _best_of_each(detections: Detections, seeds: np.ndarray, matches: Matches) -> np.ndarray:
    """For each candidate, its group's best row. One with the verdict `pulsar` is never hidden."""
    is_fundamental = matches.is_firm & (matches.ratio.prod(axis=1) == 1)
    worst_first = np.lexsort(
        (grouping.compute_merit(detections), is_fundamental, detections.is_pulsar)
    )
    places = np.zeros(seeds.max() + 1, int)
    np.maximum.at(places, seeds[worst_first], np.arange(len(seeds)))
    return worst_first[places[seeds]]


def _sources(
    links: np.ndarray, seeds: np.ndarray, best: np.ndarray, matches: Matches
) -> np.ndarray:
    """A row for each source. A group is never split, and two known pulsars are never one source."""
    is_known, leaders = matches.is_firm[best], np.arange(len(links))
    # A known pulsar that a stronger signal has claimed does not give that one its name.
    gives_name = is_known & is_known[seeds]
    leaders[links[gives_name]] = best[gives_name]
    return np.where(is_known, best, leaders[links[best]])


def _keys(own: dict[str, pl.Series]) -> pl.Series:
    """A few letters of each row's ID or, where it has none, of its period."""
    digits = pl.col("period").cast(pl.String).str.replace_all(r"\D", "").str.tail(6).fill_null("")
    columns = pl.DataFrame({name: own[name] for name in ("id", "period")})
    return columns.select(pl.col("id").str.tail(6).replace("", None).fill_null(digits)).to_series()


def _possible_pulsars(matches: Matches, names: pl.Series) -> pl.Series:
    rows = np.flatnonzero((matches.pulsar >= 0) & ~matches.is_firm)
    texts = names.gather(matches.pulsar[rows] + 1) + " × " + format_ratios(matches.ratio[rows])
    return pl.repeat("", len(matches.pulsar), eager=True).scatter(rows, texts)


def _possible_harmonics(groups: grouping.Groups, matches: Matches, sources: pl.Series) -> pl.Series:
    rows = np.flatnonzero((groups.doubted_seed >= 0) & (matches.pulsar < 0))
    texts = (
        sources.gather(groups.doubted_seed[rows])
        + " × "
        + format_ratios(groups.doubted_ratio[rows])
    )
    return pl.repeat("", len(sources), eager=True).scatter(rows, texts)


def _nearby(
    detections: Detections, judged: Judged, matches: Matches, catalog: Catalog | None
) -> pl.Series:
    if catalog is None:
        return pl.repeat("", len(detections.dm), eager=True)
    unnamed = np.flatnonzero(~matches.is_firm)
    best_first = unnamed[np.argsort(-judged.scores[unnamed], kind="stable")]
    return nearby_pulsars.describe_nearby_pulsars(
        detections, best_first[: nearby_pulsars.MOST_ROWS], catalog
    )


def _shown(texts: pl.Series, is_shown: np.ndarray) -> pl.Series:
    return texts.zip_with(pl.Series(is_shown), pl.Series([""]))


def _joined(flags: dict[str, np.ndarray]) -> pl.Series:
    codes = sum(is_set.astype(int) << place for place, is_set in enumerate(flags.values()))
    texts = [
        ";".join(name for place, name in enumerate(flags) if code >> place & 1)
        for code in range(1 << len(flags))
    ]
    return pl.Series(texts).gather(codes)
