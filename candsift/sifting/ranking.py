"""Turn a feature table into the ranked list. `rank` calls each step of sifting in turn."""

from collections.abc import Mapping, Sequence

import polars as pl

from candsift import provenance
from candsift.catalog.birdies import Birdie
from candsift.catalog.pulsars import Catalog
from candsift.errors import CandsiftError
from candsift.labels.files import LabelFiles, match_labels
from candsift.scoring.model import Model, load_model
from candsift.sifting.comparing import compare_candidates
from candsift.sifting.detections import make_detections
from candsift.sifting.judging import judge
from candsift.sifting.list_columns import make_comparison_columns, make_own_columns
from candsift.sifting.measurements import read_identities, read_measurements
from candsift.sifting.source_labels import add_labels
from candsift.sifting.source_names import name_sources
from candsift.sifting.status import choose_status
from candsift.tables.cands import read_search_columns
from candsift.tables.columns import RANKED_COLUMNS, SCHEMA
from candsift.tables.incomplete_rows import drop_unreadable_rows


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

    `radius_deg` is how far from a beam a pulsar is looked for; by default it depends on the
    observing frequency. `moved` maps the folders that `labels` name to where they are now.
    """
    model = model or load_model()
    table = drop_unreadable_rows(table)
    if table.is_empty():
        raise CandsiftError("none of the input could be read, so there is nothing to score")

    # Each `del` frees what is no longer needed, or a million rows would need twice the memory.
    measured = read_measurements(table)
    judged = judge(model, table, measured, jobs)
    identities = read_identities(table)
    del table

    detections = make_detections(measured, judged.is_pulsar, radius_deg)
    columns = make_own_columns(identities, measured, judged, detections)
    header = measured.header
    del measured

    compared = compare_candidates(detections, catalog, birdies, jobs)
    names = name_sources(detections, compared, identities.id, header.period)
    columns |= make_comparison_columns(compared, names, detections, judged, catalog)
    del identities, header, judged, detections, compared, names

    ranked = _sort_best_first(columns)
    ranked = ranked.with_columns(read_search_columns(ranked))
    ranked = _add_provenance(ranked, model, catalog)
    ranked = _add_label_columns(ranked, labels, moved or {})
    ranked = ranked.with_columns(status=choose_status(pl.col("verdict") == "pulsar"))
    return ranked.select(name for name in RANKED_COLUMNS if name in ranked.columns)


def make_empty_list() -> pl.DataFrame:
    """Return a ranked list with no rows, and with the columns and types of any other."""
    one_row = pl.DataFrame(schema=SCHEMA).clear(1).with_columns(pl.col(pl.Float64).fill_null(1.0))
    return rank(one_row).clear()


def _sort_best_first(columns: dict[str, pl.Series]) -> pl.DataFrame:
    """Sort by score, then S/N, then path, and number the rows and the groups in that order.

    This empties `columns`, so that only one column at a time is in memory twice.
    """
    keys = pl.DataFrame({name: columns[name] for name in ("score", "snr", "path")})
    by_rank = pl.arg_sort_by(
        keys.columns, descending=[True, True, False], nulls_last=True, maintain_order=True
    )
    order = keys.select(by_rank).to_series()
    ranked = pl.DataFrame({name: columns.pop(name).gather(order) for name in list(columns)})
    ranked = ranked.with_row_index("rank", offset=1)
    return ranked.with_columns(group=pl.first("rank").over("group").rank("dense"))


def _add_provenance(ranked: pl.DataFrame, model: Model, catalog: Catalog | None) -> pl.DataFrame:
    """Record what made the list. It is in every row, so that any selection of rows keeps it."""
    return ranked.with_columns(
        candsift_version=pl.lit(provenance.get_version()),
        model=pl.lit(model.source),
        threshold=pl.lit(round(model.threshold, 6)),
        catalogs=pl.lit(catalog.source if catalog else ""),
    )


def _add_label_columns(
    ranked: pl.DataFrame, labels: LabelFiles | None, moved: Mapping[str, str]
) -> pl.DataFrame:
    """Add `label` and `label_note`, which are empty for a candidate with no label."""
    ranked = ranked.with_columns(label=pl.lit(""), label_note=pl.lit(""))
    if not labels:
        return ranked
    matched = match_labels(labels, ranked, moved.items(), must_match=False)
    return add_labels(ranked, matched["label"])
