"""The ranked list: every candidate, best first, with all that is known about it."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from candsift import provenance
from candsift.candidate import LIGHT_M_PER_S
from candsift.catalog.birdies import Birdie
from candsift.catalog.galaxy import look_up_max_dm, to_galactic
from candsift.catalog.pulsars import Catalog
from candsift.errors import CandsiftError
from candsift.features.registry import FEATURES, HEADER_COLUMNS
from candsift.labels.files import LabelFiles, match_labels
from candsift.scoring.model import Model, load_model
from candsift.sifting.context import find_groups_and_rfi_lines, make_context_columns
from candsift.sifting.detections import Detections, make_detections
from candsift.sifting.judging import Judged, judge
from candsift.sifting.measurements import Measurements
from candsift.sifting.source_labels import add_labels
from candsift.tables.cands import read_search_columns
from candsift.tables.columns import (
    FORMER_PATH,
    RANKED_COLUMNS,
    SCHEMA,
    drop_unreadable_rows,
    get_ids,
    get_numbers,
    get_period_epochs,
    get_texts,
)

_CARRIED = [name for name in RANKED_COLUMNS if name in HEADER_COLUMNS]


def rank(
    table: pl.DataFrame,
    model: Model | None = None,
    *,
    catalog: Catalog | None = None,
    birdies: Sequence[Birdie] = (),
    radius_deg: float | None = None,
    labels: LabelFiles | None = None,
    moved: Mapping[str, str] | None = None,
    jobs: int = 1,
) -> pl.DataFrame:
    """Score, match, group and flag every readable row of a feature table. Nothing is dropped.

    `radius_deg` is how far from a beam a pulsar is looked for; by default it follows the frequency.
    """
    model = model or load_model()
    table = drop_unreadable_rows(table)
    if table.is_empty():
        raise CandsiftError("none of the input could be read, so there is nothing to score")
    measured = Measurements.of(table)
    judged = judge(model, table, measured, jobs)
    # Each part is let go as soon as it is done with, or a million rows would need twice the memory.
    table = table.drop(FEATURES, strict=False)
    detections = make_detections(measured, judged.is_pulsar, radius_deg)
    groups, lines = find_groups_and_rfi_lines(measured, detections, birdies, jobs)
    is_refined = measured.is_refined
    del measured
    columns = _own_columns(table, judged, detections, is_refined)
    del table
    columns |= make_context_columns(groups, lines, detections, judged, columns, catalog, jobs)
    del detections, judged, groups, lines
    ranked = _best_first(columns)
    ranked = ranked.with_columns(
        *read_search_columns(ranked),
        **_made_by(model, catalog),
        label=pl.lit(""),
        label_note=pl.lit(""),
    )
    if labels:
        own = match_labels(labels, ranked, (moved or {}).items(), must_match=False)
        ranked = add_labels(ranked, own["label"])
    return ranked.select(name for name in RANKED_COLUMNS if name in ranked.columns)


def _own_columns(
    table: pl.DataFrame, judged: Judged, detections: Detections, is_refined: np.ndarray
) -> dict[str, pl.Series]:
    """What follows from each candidate alone."""
    numbers = {name: get_numbers(table, name) for name in _CARRIED}
    # A list has no refined values that an edit overrules, so whatever reads it honours the edit.
    for name in _CARRIED:
        if name.startswith("refined_"):
            numbers[name][~is_refined] = np.nan
    longitude, latitude = to_galactic(detections.direction)
    with np.errstate(all="ignore"):
        slowing = numbers["refined_period_derivative"] / numbers["refined_period"]
    numbers |= {
        # Rounded, so that scores that print alike are the ties that S/N breaks.
        "score": judged.scores.round(6),
        "period_epoch_mjd": numbers["mjd"]
        + get_period_epochs(table) * numbers["duration_s"] / 86400,
        "acceleration": (LIGHT_M_PER_S * slowing).round(3),
        "gl": longitude.round(5),
        "gb": latitude.round(5),
        "galactic_max_dm": look_up_max_dm(longitude, latitude).round(1),
    }
    return {
        **{name: pl.Series(numbers.pop(name), nan_to_null=True) for name in list(numbers)},
        **{name: get_texts(table, name) for name in ("path", "format", "real_path")},
        **({} if "path" in table.columns else {"row": pl.int_range(1, len(table) + 1, eager=True)}),
        # Labels with no ID name the place where a file was before it moved.
        **({FORMER_PATH: table[FORMER_PATH]} if FORMER_PATH in table.columns else {}),
        "id": get_ids(table),
        "verdict": pl.Series(["nonpulsar", "pulsar"]).gather(judged.is_pulsar.astype(int)),
        "reason": judged.reasons,
        "period_frame": pl.Series(["topocentric", "barycentric"]).gather(
            detections.is_barycentric.astype(int)
        ),
    }


def _best_first(columns: dict[str, pl.Series]) -> pl.DataFrame:
    """With ranks, and groups numbered by them. Each column is let go once it is in order."""
    keys = pl.DataFrame({name: columns[name] for name in ("score", "snr", "path")})
    by_rank = pl.arg_sort_by(
        keys.columns, descending=[True, True, False], nulls_last=True, maintain_order=True
    )
    order = keys.select(by_rank).to_series()
    ranked = pl.DataFrame({name: columns.pop(name).gather(order) for name in list(columns)})
    ranked = ranked.with_row_index("rank", 1)
    return ranked.with_columns(group=pl.first("rank").over("group").rank("dense"))


def make_empty_list() -> pl.DataFrame:
    """With the columns and types of any other."""
    row = pl.DataFrame(schema=SCHEMA).clear(1).with_columns(pl.col(pl.Float64).fill_null(1.0))
    return rank(row).clear()


def _made_by(model: Model, catalog: Catalog | None) -> dict[str, pl.Expr]:
    """The same in every row, so that the list stays a plain table and any part of it tells."""
    return {
        "candsift_version": pl.lit(provenance.get_version()),
        "model": pl.lit(model.source),
        "threshold": pl.lit(round(model.threshold, 6)),
        "catalogs": pl.lit(catalog.source if catalog else ""),
    }
