"""Prepare a ranked list for the review page, and filter and sort it for a served page."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from candsift.lists.filters import is_flagged_rfi
from candsift.lists.joining import COMPARED_COLUMNS
from candsift.review.panels import to_json_value
from candsift.tables.columns import FORMER_PATH, LIST_FILE
from candsift.tables.values import get_ids, get_numbers, get_texts, use_refined_values

SEARCHED_COLUMNS = ("path", "source", "known_pulsar", "known_alias", "possible", "flags", "reason")
"""The columns in which the page's search box looks."""

# The page has the "entry" columns of each row of its list. The others go into the panels.
_ENTRY_TEXTS = (*SEARCHED_COLUMNS, "verdict", "known_harmonic", "label", "label_note")
_OTHER_TEXTS = ("real_path", "nearby_pulsars", "source_aliases", LIST_FILE, FORMER_PATH)
_ENTRY_NUMBERS = ("rank", "score", "group", "group_best", "period", "dm", "snr")
_OTHER_NUMBERS = (
    *("mjd", "known_chance", "known_separation_deg", "galactic_max_dm", "detections"),
    *("refined_period", "refined_dm", "refined_snr"),
)
_ENTRY_COLUMNS = (*_ENTRY_TEXTS, *_ENTRY_NUMBERS, "row", "id", "is_rfi", "is_known")
_TEXTS = (*_ENTRY_TEXTS, *_OTHER_TEXTS)
_NUMBERS = (*_ENTRY_NUMBERS, *_OTHER_NUMBERS)
REVIEW_COLUMNS = (*_TEXTS, *_NUMBERS, *COMPARED_COLUMNS)
"""The columns of a ranked list that have to be read for a review."""

CANDIDATE_KEY = pl.when(pl.col("id") != "").then("id").otherwise("path")
"""What the page keeps a candidate's labels under: its ID, or its path if it has none."""

_COMPARISONS = {"is": pl.Expr.eq, "least": pl.Expr.ge, "most": pl.Expr.le}


def make_review_table(ranked: pl.DataFrame) -> pl.DataFrame:
    """Return the list with every column that the page uses, and each row's index as `row`.

    The period, DM and S/N are the refined ones.
    """
    table = pl.DataFrame(
        {name: pl.Series(get_numbers(ranked, name), nan_to_null=True) for name in _NUMBERS}
        | {name: get_texts(ranked, name) for name in _TEXTS}
        | {"id": get_ids(ranked)}
    )
    row_number = pl.col("row").cast(pl.Float64) + 1
    return (
        use_refined_values(table)
        .with_row_index("row")
        .with_columns(
            rank=pl.col("rank").fill_null(row_number),
            # A row with no group gets one of its own. No real group has a negative number.
            group=pl.col("group").fill_null(-row_number),
            source=pl.col("source").replace("", None),
            is_rfi=is_flagged_rfi(),
            is_known=pl.col("known_pulsar") != "",
        )
    )


def make_list_entries(rows: pl.DataFrame) -> list[dict[str, Any]]:
    """Return what the page's list shows of each row, less empty values, to keep the page small."""
    return [
        {name: to_json_value(value) for name, value in row.items() if value not in ("", None)}
        for row in rows.select(_ENTRY_COLUMNS).to_dicts()
    ]


def run_query(table: pl.DataFrame, query: Mapping[str, Any]) -> pl.Series:
    """Return the `row` of each candidate that passes the page's filters, in the page's order.

    static/listing.js makes the query, and has a copy of these rules for an offline page:

    - `conditions` are each [column, "is" or "least" or "most", value], and all must hold.
    - `words` are in lower case, and each must be in one of the `SEARCHED_COLUMNS`.
    - With `collapse`, a group's members follow its best one, which is sorted and filtered by label
      on behalf of them all.
    - `sort` is a column, and `descending` its direction. Empty values come last. To sort by
      "label", `labels` gives the label for each `CANDIDATE_KEY`.
    - `keys` are those that the label filter lets through or, with `invert`, those that it stops.
    """
    conditions = [
        _COMPARISONS[comparison](_get_entry_column(name), value)
        for name, comparison, value in query["conditions"]
    ]
    conditions += [_contains_word(word) for word in query["words"]]
    if query["sort"] == "label":
        labels = query["labels"]
        sort_value = CANDIDATE_KEY.replace_strict(labels, default=None, return_dtype=pl.String)
    else:
        sort_value = _get_entry_column(query["sort"])
    is_among_keys = CANDIDATE_KEY.is_in(pl.Series(query["keys"], dtype=pl.String).implode())
    rows = (
        table.lazy()
        .filter(pl.all_horizontal(True, *conditions))
        .select(
            "row",
            is_best=pl.col("group_best").eq_missing(1),
            group="group" if query["collapse"] else "row",
            sort_value=sort_value,
            passes_label_filter=~is_among_keys if query["invert"] else is_among_keys,
        )
        .collect()
    )
    best_first = rows.sort("is_best", descending=True, maintain_order=True)
    by_group = best_first.with_columns(
        pl.first("sort_value", "passes_label_filter").over("group"),
        best_row=pl.first("row").over("group"),
    )
    ordered = by_group.filter("passes_label_filter").sort(
        ["sort_value", "best_row"],
        descending=[bool(query["descending"]), False],
        nulls_last=True,
        maintain_order=True,
    )
    return ordered["row"]


def _get_entry_column(name: str) -> pl.Expr:
    if name not in _ENTRY_COLUMNS:
        raise ValueError(f"the page's list has no column {name!r}")
    return pl.col(name)


def _contains_word(word: str) -> pl.Expr:
    texts = pl.col(SEARCHED_COLUMNS)
    # Changing a long list to lower case is slow, and only a word such as "é" needs it.
    if not word.isascii():
        texts = texts.str.to_lowercase()
    in_each_column = texts.str.contains_any([word], ascii_case_insensitive=True)
    return pl.any_horizontal(in_each_column).fill_null(False)
