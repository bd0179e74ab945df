"""A ranked list as the review page sees it, and its queries of one too long to send whole."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from candsift.lists.filters import is_flagged_rfi
from candsift.lists.joining import COMPARED_COLUMNS
from candsift.review.panels import to_json_value
from candsift.tables.columns import (
    FORMER_PATH,
    LIST_FILE,
    get_ids,
    get_numbers,
    get_texts,
    use_refined_values,
)

SEARCHED = ("path", "source", "known_pulsar", "known_alias", "possible", "flags", "reason")
_LISTED_TEXTS = (*SEARCHED, "verdict", "known_harmonic", "label", "label_note")
_OTHER_TEXTS = ("real_path", "nearby_pulsars", "source_aliases", LIST_FILE, FORMER_PATH)
_REFINED = ("period", "dm", "snr")
_NUMBERS = ("rank", "score", "group", "group_best")
_OTHER_NUMBERS = ("mjd", "known_chance", "known_separation_deg", "galactic_max_dm", "detections")
_LISTED = (*_LISTED_TEXTS, *_REFINED, *_NUMBERS, "row", "id", "is_rfi", "is_known")
_TESTS = {"is": pl.Expr.eq, "least": pl.Expr.ge, "most": pl.Expr.le}
_ALL_TEXTS = (*_LISTED_TEXTS, *_OTHER_TEXTS)
_ALL_NUMBERS = (*_NUMBERS, *_OTHER_NUMBERS, *_REFINED, *(f"refined_{name}" for name in _REFINED))
REVIEW_COLUMNS = (*_ALL_TEXTS, *_ALL_NUMBERS, *COMPARED_COLUMNS)


def make_review_table(ranked: pl.DataFrame) -> pl.DataFrame:
    """With every column that the page uses, and refined values for the stored ones."""
    table = pl.DataFrame(
        {name: pl.Series(get_numbers(ranked, name), nan_to_null=True) for name in _ALL_NUMBERS}
        | {name: get_texts(ranked, name) for name in _ALL_TEXTS}
        | {"id": get_ids(ranked)}
    )
    row = pl.col("row").cast(pl.Float64)
    return (
        use_refined_values(table)
        .with_row_index("row")
        .with_columns(
            rank=pl.col("rank").fill_null(row + 1),
            group=pl.col("group").fill_null(-row - 1),
            source=pl.col("source").replace("", None),
            is_rfi=is_flagged_rfi(),
            is_known=pl.col("known_pulsar") != "",
        )
    )


def make_list_entries(rows: pl.DataFrame) -> list[dict[str, Any]]:
    """What the list shows of each. Empty values are left out, to keep the page small."""
    return [
        {name: to_json_value(value) for name, value in row.items() if value not in ("", None)}
        for row in rows.select(_LISTED).to_dicts()
    ]


def run_query(table: pl.DataFrame, query: Mapping[str, Any]) -> pl.Series:
    """The rows that pass, in order, with each folded group's members after its best.

    static/listing.js does the same for the rows that a page holds. Of the query, `labels` has what
    each labelled candidate sorts by, and `keys` those that the label filter lets through or, with
    `invert`, does not.
    """
    tests = [
        _TESTS[test](pl.col(_listed(name)), value) for name, test, value in query["conditions"]
    ]
    key = pl.when(pl.col("id") != "").then("id").otherwise("path")
    by = _listed(query["sort"])
    value = (
        key.replace_strict(query["labels"], default=None, return_dtype=pl.String)
        if by == "label"
        else pl.col(by)
    )
    rows = (
        table.lazy()
        .filter(True, *tests, *map(_has_word, query["words"]))
        .select(
            "row",
            "group_best",
            head="group" if query["fold"] else "row",
            value=value,
            passes=key.is_in(pl.Series(query["keys"], dtype=pl.String).implode())
            != query["invert"],
        )
        .collect()
    )
    rows = rows.sort(pl.col("group_best") != 1, maintain_order=True, nulls_last=True)
    rows = rows.with_columns(
        pl.first("value", "passes").over("head"), first=pl.first("row").over("head")
    )
    descending = [bool(query["descending"]), False]
    return rows.filter("passes").sort(
        "value", "first", descending=descending, nulls_last=True, maintain_order=True
    )["row"]


def _listed(name: str) -> str:
    return _LISTED[_LISTED.index(name)]


def _has_word(word: str) -> pl.Expr:
    has_it = pl.col(SEARCHED).str.contains_any([word], ascii_case_insensitive=True)
    return pl.any_horizontal(has_it).fill_null(False)
