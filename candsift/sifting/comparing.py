"""Compare the candidates with each other, with the known pulsars and with known RFI.

Each comparison has a module of its own. This one runs them, and combines their groups.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import polars as pl

from candsift.candidate import Floats
from candsift.catalog.birdies import Birdie
from candsift.catalog.pulsars import Catalog
from candsift.sifting.detections import Detections, Suspicion
from candsift.sifting.grouping import (
    Groups,
    compute_merit,
    group_across_observations,
    group_within_observations,
)
from candsift.sifting.harmonics import divide_ratios
from candsift.sifting.known import (
    Matches,
    get_names,
    make_empty_matches,
    match_known,
    match_through_groups,
)
from candsift.sifting.multibeam import find_multibeam_rfi
from candsift.sifting.recurring import Recurrences, find_recurrences
from candsift.sifting.rfi_lines import find_mains_rfi, is_birdie
from candsift.sifting.sources import link_sources

# Each comparison holds large arrays, so no more than this many run at once.
_MOST_THREADS = 2


class Comparisons(NamedTuple):
    """What the comparisons found. Each array has one entry for each candidate."""

    observation_groups: Groups
    """The groups within each observation."""
    group: np.ndarray
    """The same number for each member of a group, once groups are joined across observations."""
    group_best: np.ndarray
    """The row of the best member of that group."""
    group_ratio: np.ndarray
    """[candidate, (a, b)]: its frequency over that of the best member."""
    source: np.ndarray
    """The row that represents its source."""
    source_false_alarm: Floats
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
        grouping = threads.submit(group_within_observations, detections)
        recurrences = threads.submit(find_recurrences, detections)
        mains = threads.submit(find_mains_rfi, detections)
        on_birdie = threads.submit(is_birdie, detections, birdies)

        groups = grouping.result()
        linking = threads.submit(link_sources, detections, groups.seed)
        matching = threads.submit(_match_catalog, detections, groups, catalog)
        multibeam = threads.submit(find_multibeam_rfi, detections, groups.seed)
        joining = threads.submit(group_across_observations, detections, groups)

    links, matches = linking.result(), matching.result()
    group, ratio = _merge_groups_of_known_pulsars(joining.result(), matches)
    best = _find_best_members(detections, group, matches)
    return Comparisons(
        observation_groups=groups,
        group=group,
        group_best=best,
        group_ratio=divide_ratios(ratio, ratio[best]),
        source=_choose_sources(links.source, groups.seed, best, matches),
        source_false_alarm=links.false_alarm,
        matches=matches,
        known_pulsar=get_names(catalog.names if catalog else [], matches.firm_pulsar),
        multibeam=multibeam.result(),
        mains=mains.result(),
        recurrences=recurrences.result(),
        is_birdie=on_birdie.result(),
    )


def _match_catalog(detections: Detections, groups: Groups, catalog: Catalog | None) -> Matches:
    if catalog is None:
        return make_empty_matches(len(detections.dm))
    matches = match_known(detections, catalog.pulsars)
    return match_through_groups(matches, groups, detections, catalog.pulsars)


def _merge_groups_of_known_pulsars(
    groups: Groups, matches: Matches
) -> tuple[np.ndarray, np.ndarray]:
    """Make one group of each known pulsar's groups, including members that only possibly match it.

    Return each candidate's group, and its frequency as a ratio (a, b) of a frequency that is
    common to that group.
    """
    seed = groups.seed
    follows_known_seed = matches.is_firm[seed] & (matches.pulsar == matches.pulsar[seed])
    is_known = matches.is_firm | follows_known_seed
    # Other groups are numbered by a row, so those of known pulsars start after the last row.
    group = np.where(is_known, len(seed) + matches.pulsar, seed)
    return group, np.where(is_known[:, None], matches.ratio, groups.ratio)


def _find_best_members(detections: Detections, group: np.ndarray, matches: Matches) -> np.ndarray:
    """Return, for each candidate, the row of its group's best member.

    The verdict `pulsar` counts first, so that a likely pulsar is never hidden behind a rejected
    candidate. Then comes a known pulsar's fundamental, and then merit.
    """
    is_fundamental = matches.is_firm & (matches.ratio.prod(axis=1) == 1)
    worst_first = np.lexsort((compute_merit(detections), is_fundamental, detections.is_pulsar))
    last_index_of_group = np.zeros(group.max() + 1, int)
    np.maximum.at(last_index_of_group, group[worst_first], np.arange(len(group)))
    return worst_first[last_index_of_group[group]]


def _choose_sources(
    linked_to: np.ndarray, seeds: np.ndarray, best: np.ndarray, matches: Matches
) -> np.ndarray:
    """Return, for each candidate, the row that represents its source.

    A group is never split between sources, and two known pulsars are never one source.
    """
    is_known = matches.is_firm[best]
    # A known pulsar that a stronger signal has claimed does not give its name to that signal.
    gives_name = is_known & is_known[seeds]
    representative = np.arange(len(linked_to))
    representative[linked_to[gives_name]] = best[gives_name]
    return np.where(is_known, best, representative[linked_to[best]])
