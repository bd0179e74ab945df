"""Compare the candidates with each other, with the known pulsars and with known RFI.

Each comparison has a module of its own. This one runs them, and combines their groups.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import polars as pl

from candsift import tolerances
from candsift.candidate import Floats
from candsift.catalog.birdies import Birdie
from candsift.catalog.pulsars import Catalog
from candsift.sifting.claims import NO_SEED, Claims, Ties
from candsift.sifting.detections import Detections, Suspicion
from candsift.sifting.fundamentals import suggest_periods
from candsift.sifting.grouping import compute_merit, group_within_observations
from candsift.sifting.harmonics import divide_ratios, multiply_ratios
from candsift.sifting.known import (
    FIRM,
    Matches,
    get_names,
    make_empty_matches,
    match_known,
    match_through_groups,
    match_through_possible_ties,
    share_probable_matches,
)
from candsift.sifting.multibeam import find_multibeam_rfi
from candsift.sifting.recurring import Recurrences, find_recurrences
from candsift.sifting.rfi_lines import find_mains_rfi, is_birdie
from candsift.sifting.sources import link_sources

# Each comparison holds large arrays, so no more than this many run at once.
_MOST_THREADS = 2


class Doubts(NamedTuple):
    """Pairs of candidates that may be one signal, but were left in different sources."""

    row: np.ndarray
    seed: np.ndarray
    ratio: np.ndarray
    """[pair, (a, b)]: the row's frequency over the seed's."""


class Comparisons(NamedTuple):
    """What the comparisons found. Each array has one entry for each candidate."""

    observation_seed: np.ndarray
    """The row of the seed of its group within its observation."""
    group: np.ndarray
    """The same number for each member of a group, once groups are joined across observations."""
    group_best: np.ndarray
    """The row of the best member of that group."""
    group_ratio: np.ndarray
    """[candidate, (a, b)]: its frequency over that of the best member."""
    source: np.ndarray
    """The row that represents its source."""
    source_false_alarm: Floats
    suggested_period_s: Floats
    """The fundamental of its source, if no detection was folded at that. Otherwise NaN."""
    doubts: Doubts
    matches: Matches
    known_pulsar: pl.Series
    """The name of the pulsar that it firmly matches, or an empty text."""
    multibeam: Suspicion
    mains: Suspicion
    recurrences: Recurrences
    is_birdie: np.ndarray


def compare_candidates(
    detections: Detections, catalog: Catalog | None, birdies: Sequence[Birdie], jobs: int
) -> Comparisons:
    """Find each candidate's group, source, known pulsar and signs of RFI."""
    with ThreadPoolExecutor(min(jobs, _MOST_THREADS)) as threads:
        recurrences = threads.submit(find_recurrences, detections)
        mains = threads.submit(find_mains_rfi, detections)
        on_birdie = threads.submit(is_birdie, detections, birdies)

        matches = _match_catalog(detections, catalog)
        groups = group_within_observations(detections, matches.get_pulsars(FIRM))
        match_through_groups(matches, groups)
        seed = groups.firm.seed
        multibeam = threads.submit(find_multibeam_rfi, detections, seed)
        is_isolated = _find_isolated(matches, catalog)
        links = link_sources(detections, seed, matches.get_pulsars(FIRM), is_isolated)
    match_through_possible_ties(matches, links.possible, tolerances.SOURCE_FALSE_ALARM)
    share_probable_matches(matches, groups.firm)

    # A group follows its seed. So a named candidate that an unnamed one has claimed stays with it.
    is_known = matches.is_firm[seed]
    # Other groups are numbered by a row, so those of known pulsars start after the last row.
    group = np.where(is_known, len(seed) + matches.pulsar, _join_repeats(detections, links)[seed])
    ratio = np.where(is_known[:, None], matches.ratio, groups.firm.ratio)
    best = _find_best_members(detections, group, is_known & (ratio.prod(axis=1) == 1))
    source = np.where(is_known, best, links.firm.seed[seed])
    ratio_to_source = multiply_ratios(groups.firm.ratio, links.firm.ratio[seed])
    return Comparisons(
        observation_seed=seed,
        group=group,
        group_best=best,
        group_ratio=divide_ratios(ratio, ratio[best]),
        source=source,
        source_false_alarm=links.firm.false_alarm[seed],
        suggested_period_s=suggest_periods(detections, source, ratio_to_source, is_known),
        doubts=_list_doubts([groups.possible, links.possible], source),
        matches=matches,
        known_pulsar=get_names(catalog.names if catalog else [], matches.get_pulsars(FIRM)),
        multibeam=multibeam.result(),
        mains=mains.result(),
        recurrences=recurrences.result(),
        is_birdie=on_birdie.result(),
    )


def _match_catalog(detections: Detections, catalog: Catalog | None) -> Matches:
    if catalog is None:
        return make_empty_matches(len(detections.dm))
    return match_known(detections, catalog.pulsars)


def _find_isolated(matches: Matches, catalog: Catalog | None) -> np.ndarray:
    """Return which candidates are known pulsars whose timing leaves no room for a large orbit."""
    if catalog is None:
        return matches.is_firm
    is_steady = catalog.pulsars.frequency_error < tolerances.UNTIMED_ERROR
    return matches.is_firm & is_steady[matches.pulsar]


def _join_repeats(detections: Detections, links: Claims) -> np.ndarray:
    """Return each seed's group, once a likely pulsar's repeats at one frequency are joined."""
    link = links.firm
    is_repeat = (
        detections.is_pulsar
        & (link.ratio.prod(axis=1) == 1)
        & ~link.needs_orbit
        & (link.false_alarm < tolerances.GROUP_PULSAR_FALSE_ALARM)
    )
    return np.where(is_repeat, link.seed, np.arange(len(link.seed)))


def _list_doubts(possible_ties: Sequence[Ties], source: np.ndarray) -> Doubts:
    parts = []
    for ties in possible_ties:
        rows = np.flatnonzero((ties.seed != NO_SEED) & (source[ties.seed] != source))
        parts.append(Doubts(rows, ties.seed[rows], ties.ratio[rows]))
    return Doubts._make(map(np.concatenate, zip(*parts, strict=True)))


def _find_best_members(
    detections: Detections, group: np.ndarray, is_known_fundamental: np.ndarray
) -> np.ndarray:
    """Return, for each candidate, the row of its group's best member.

    The verdict `pulsar` counts first, so that a likely pulsar is never hidden behind a rejected
    candidate. Then comes a known pulsar's fundamental, and then merit.
    """
    keys = compute_merit(detections), is_known_fundamental, detections.is_pulsar
    worst_first = np.lexsort(keys)
    last_index_of_group = np.zeros(group.max() + 1, int)
    np.maximum.at(last_index_of_group, group[worst_first], np.arange(len(group)))
    return worst_first[last_index_of_group[group]]
