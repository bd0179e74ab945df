"""The ranked list: every candidate, best first, with all that is known about it."""

import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl

from candsift import provenance
from candsift.errors import CandsiftError
from candsift.features.registry import FEATURES, FEWEST_BINS, HEADER_COLUMNS
from candsift.learning.model import Model, load_model
from candsift.sifting import grouping, tolerances
from candsift.sifting.birdies import Birdie, is_birdie, is_mains
from candsift.sifting.catalog import Catalog
from candsift.sifting.detections import Detections, detections
from candsift.sifting.known import Matches, match_known, no_matches
from candsift.sifting.measurements import Measurements
from candsift.sifting.multibeam import is_multibeam
from candsift.sifting.reasons import reasons, with_adaptation, with_few_bins
from candsift.sifting.recurring import recurrences
from candsift.tables.cands import search_columns
from candsift.tables.columns import (
    RANKED_COLUMNS,
    SCHEMA,
    ids_in,
    numbers_in,
    readable_rows,
    texts_in,
)
from candsift.tables.labelled import feature_matrix

log = logging.getLogger(__name__)

_ROWS_AT_ONCE = 30_000
_CARRIED = [name for name in RANKED_COLUMNS if name in HEADER_COLUMNS]


def rank(
    table: pl.DataFrame,
    model: Model | None = None,
    *,
    catalog: Catalog | None = None,
    birdies: Sequence[Birdie] = (),
    radius_deg: float | None = None,
    jobs: int = 1,
) -> pl.DataFrame:
    """Score, match, group and flag every readable row of a feature table. Nothing is dropped.

    `radius_deg` is how far from a beam a pulsar is looked for; by default it follows the frequency.
    """
    model = model or load_model()
    table = readable_rows(table)
    if table.is_empty():
        raise CandsiftError("none of the input could be read, so there is nothing to score")
    exact_scores, unadapted = model.scores(table, jobs)
    is_pulsar = exact_scores >= model.threshold
    _suggest_extract(model, table)
    given = Measurements.of(table)
    is_unfamiliar, why = _explained(model, table, given, is_pulsar, jobs)
    if model.corrections:
        why = with_adaptation(why, unadapted, is_pulsar, model.threshold)
    n_bins = numbers_in(table, "n_bins")
    has_few_bins = n_bins < FEWEST_BINS
    why = with_few_bins(why, n_bins, has_few_bins)
    # Coarse samples could leave so few bins to a real millisecond pulsar.
    is_unfamiliar[has_few_bins] = given.period[has_few_bins] > tolerances.FASTEST_PULSAR_S
    # The features are most of a large table's memory, and are done with.
    table = table.with_columns(row=pl.int_range(1, pl.len() + 1)).drop(FEATURES, strict=False)
    found = detections(given, is_pulsar, radius_deg)
    groups = grouping.within_observations(found)
    recurring = recurrences(given, found)
    flags = {
        "multibeam_rfi": is_multibeam(found, groups.seed),
        "mains": is_mains(given, found),
        "recurring_rfi": ~np.isnan(recurring.chance),
        "birdie": is_birdie(given, found, list(birdies)),
        "unfamiliar": is_unfamiliar
        | np.isnan(exact_scores)
        | (~is_pulsar & _is_bright_and_dispersed(given) & (not _has_rfi_labels(model))),
    }
    del given
    groups = grouping.across_observations(found, groups)
    matches = match_known(found, catalog.pulsars) if catalog else no_matches(len(table))
    seeds, ratios, matches = _with_known_pulsars(groups, matches)
    best = _best_of_each(found, seeds, matches)
    is_known = matches.pulsar >= 0
    ranked = pl.DataFrame(
        {
            # Rounded, so that scores that print alike are the ties that S/N breaks.
            "score": exact_scores.round(6),
            "verdict": pl.Series(["nonpulsar", "pulsar"]).gather(is_pulsar.astype(int)),
            "path": texts_in(table, "path"),
            "known_pulsar": pl.Series(["", *(catalog.names if catalog else [])]).gather(
                matches.pulsar + 1
            ),
            "known_harmonic": _ratio_texts(matches.ratio, is_known),
            "group": seeds,
            "flags": _joined(flags),
            "reason": why,
            "group_best": (best == np.arange(len(table))).astype(np.int8),
            "group_size": np.bincount(seeds)[seeds],
            "group_harmonic": _ratio_texts(
                _quotient(ratios, ratios[best]), ~np.isnan(found.frequency_hz)
            ),
            "known_chance": matches.chance,
            "known_separation_deg": np.degrees(np.arccos(np.minimum(matches.cosine, 1))).round(4),
            "recurring_chance": recurring.chance,
            "recurring_hz": recurring.frequency_hz,
            "recurring_width_hz": recurring.width_hz,
            "format": texts_in(table, "format"),
            **{name: numbers_in(table, name) for name in _CARRIED},
            **search_columns(table).to_dict(),
            "id": ids_in(table),
            "real_path": texts_in(table, "real_path"),
            **({} if "path" in table.columns else {"row": table["row"]}),
        }
    ).fill_nan(None)
    ranked = ranked.sort(
        "score", "snr", "path", descending=[True, True, False], nulls_last=True, maintain_order=True
    )
    ranked = ranked.with_row_index("rank", 1)
    ranked = ranked.with_columns(
        group=pl.first("rank").over("group").rank("dense"), **_made_by(model, catalog)
    )
    return ranked.select(name for name in RANKED_COLUMNS if name in ranked.columns)


def empty_list() -> pl.DataFrame:
    """With the columns and types of any other."""
    row = pl.DataFrame(schema=SCHEMA).clear(1).with_columns(pl.col(pl.Float64).fill_null(1.0))
    return rank(row).clear()


def _made_by(model: Model, catalog: Catalog | None) -> dict[str, pl.Expr]:
    """The same in every row, so that the list stays a plain table and any part of it tells."""
    return {
        "candsift_version": pl.lit(provenance.version()),
        "model": pl.lit(model.source),
        "threshold": pl.lit(round(model.threshold, 6)),
        "catalogs": pl.lit(catalog.source if catalog else ""),
    }


def short_list(
    ranked: pl.DataFrame,
    *,
    one_per_group: bool = False,
    new_only: bool = False,
    unflagged: bool = False,
    min_score: float | None = None,
    top: int | None = None,
) -> pl.DataFrame:
    """The rows that pass every option. Each keeps its rank in the whole list."""
    if min_score is not None:
        ranked = ranked.filter(pl.col("score") >= min_score)
    if new_only:
        ranked = ranked.filter(pl.col("known_pulsar") == "")
    if unflagged:
        ranked = ranked.filter(pl.col("flags").is_in(["", "unfamiliar"]))
    if one_per_group:
        # Where a group's best was cut above, its next member stands for it.
        best_first = ranked.sort("group_best", descending=True, maintain_order=True)
        ranked = best_first.unique("group", keep="first", maintain_order=True).sort("rank")
    return ranked if top is None else ranked.head(top)


def _suggest_extract(model: Model, table: pl.DataFrame) -> None:
    if count := int(model.falls_back(table).sum()):
        log.warning(
            "%s rows have had no second look, so they were scored without it. "
            "Run candsift extract on their files, or on this table, to improve that.",
            f"{count:,}",
        )


def _explained(
    model: Model, table: pl.DataFrame, given: Measurements, is_pulsar: np.ndarray, jobs: int
) -> tuple[np.ndarray, pl.Series]:
    """Which rows are unfamiliar, and their reasons."""

    def of_slice(start: int) -> tuple[np.ndarray, pl.Series]:
        rows = slice(start, start + _ROWS_AT_ONCE)
        why = reasons(model, table[rows], given.part(rows), is_pulsar[rows])
        return _is_unfamiliar(model, table[rows]), why

    with ThreadPoolExecutor(jobs) as threads:
        slices = list(threads.map(of_slice, range(0, len(table), _ROWS_AT_ONCE)))
    return np.concatenate([each for each, _ in slices]), pl.concat(each for _, each in slices)


def _is_unfamiliar(model: Model, table: pl.DataFrame) -> np.ndarray:
    result = np.zeros(len(table), bool)
    for rows, own, inputs in model.shares(table):
        if own.familiarity is not None:
            result[rows] = own.familiarity.is_unfamiliar(feature_matrix(inputs, own.graph.features))
    return result


def _has_rfi_labels(model: Model) -> bool:
    return bool(model.corrections and model.training.get("adapted_nonpulsars"))


def _is_bright_and_dispersed(given: Measurements) -> np.ndarray:
    """Such a signal is never rejected in silence, unless the user's own labels say so."""
    return (
        (given.log_snr > np.log1p(tolerances.BRIGHT_SNR))
        & (np.fmin(given.band_coverage, given.time_coverage) > tolerances.FULL_COVERAGE)
        & (given.zero_dm_ratio < tolerances.DISPERSED_RATIO)
    )


def _with_known_pulsars(
    groups: grouping.Groups, own: Matches
) -> tuple[np.ndarray, np.ndarray, Matches]:
    """A group's members take its seed's match, and groups of one known pulsar become one.

    Returns each candidate's group, its frequency over a frequency common to that group, and
    its match.
    """
    takes_seeds = (own.pulsar < 0) & (own.pulsar[groups.seed] >= 0)
    source = np.where(takes_seeds, groups.seed, np.arange(len(takes_seeds)))
    matches = Matches(*(values[source] for values in own))
    matches.ratio[takes_seeds] = _quotient(matches.ratio, groups.ratio[:, ::-1])[takes_seeds]
    is_known = matches.pulsar >= 0
    seeds = np.where(is_known, len(source) + matches.pulsar, groups.seed)
    return seeds, np.where(is_known[:, None], matches.ratio, groups.ratio), matches


def _best_of_each(found: Detections, seeds: np.ndarray, matches: Matches) -> np.ndarray:
    """For each candidate, its group's best row. One with the verdict `pulsar` is never hidden."""
    is_fundamental = (matches.pulsar >= 0) & (matches.ratio.prod(axis=1) == 1)
    worst_first = np.lexsort((grouping.merit(found), is_fundamental, found.is_pulsar))
    places = np.zeros(seeds.max() + 1, int)
    np.maximum.at(places, seeds[worst_first], np.arange(len(seeds)))
    return worst_first[places[seeds]]


def _quotient(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    product = first * second[:, ::-1]
    return product // np.gcd(product[:, :1], product[:, 1:])


def _ratio_texts(ratios: np.ndarray, is_shown: np.ndarray) -> pl.Series:
    texts = pl.Series(ratios[:, 0]).cast(pl.String) + "/" + pl.Series(ratios[:, 1]).cast(pl.String)
    return texts.zip_with(pl.Series(is_shown), pl.Series([""]))


def _joined(flags: dict[str, np.ndarray]) -> pl.Series:
    codes = sum(is_set.astype(int) << place for place, is_set in enumerate(flags.values()))
    texts = [
        ";".join(name for place, name in enumerate(flags) if code >> place & 1)
        for code in range(1 << len(flags))
    ]
    return pl.Series(texts).gather(codes)
