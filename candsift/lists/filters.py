"""The filters on a ranked list. Each drops a row only on firm evidence."""

from collections.abc import Sequence

import polars as pl

from candsift.errors import CandsiftError
from candsift.sifting.source_labels import was_looked_at
from candsift.tables.columns import get_texts

RFI_FLAGS = ("multibeam_rfi", "mains", "recurring_rfi", "birdie")
FLAGS = (*RFI_FLAGS, "beyond_galaxy", "unfamiliar")
_GROUP_COLUMNS = {"rank", "group", "group_best"}


def is_flagged_rfi() -> pl.Expr:
    return pl.col("flags").str.contains_any(list(RFI_FLAGS)).fill_null(False)


def filter_list(
    ranked: pl.DataFrame,
    *,
    one_per_group: bool = False,
    new_only: bool = False,
    unflagged: bool = False,
    unlabelled: bool = False,
    min_score: float | None = None,
    sources: Sequence[str] = (),
    top: int | None = None,
) -> pl.DataFrame:
    """The rows that pass every option. Each keeps its rank in the whole list."""
    if sources:
        ranked = ranked.filter(pl.any_horizontal(_is_of_source(ranked, name) for name in sources))
    if min_score is not None:
        ranked = ranked.filter(pl.col("score") >= min_score)
    if new_only:
        ranked = ranked.filter(get_texts(ranked, "known_pulsar") == "")
    if unflagged:
        ranked = ranked.filter(_passing(ranked, ~is_flagged_rfi()))
    if unlabelled:
        ranked = ranked.filter(_passing(ranked, ~was_looked_at()))
    if one_per_group and set(ranked.columns) >= _GROUP_COLUMNS:
        # Where a group's best was cut above, its next member stands for it.
        best_first = ranked.sort(
            "group_best", descending=True, nulls_last=True, maintain_order=True
        )
        group = pl.col("group")
        ranked = best_first.filter(group.is_first_distinct() | group.is_null()).sort("rank")
    return ranked if top is None else ranked.head(top)


def _passing(ranked: pl.DataFrame, test: pl.Expr) -> pl.Series:
    """A list that was read from a file can lack a column of text, or have nulls in it."""
    texts = pl.DataFrame([get_texts(ranked, name) for name in set(test.meta.root_names())])
    return texts.select(test).to_series()


def _is_of_source(ranked: pl.DataFrame, wanted: str) -> pl.Series:
    """By its name or, failing that, by a name that it had, its B name, or a candidate's ID."""
    for column in ("source", "source_aliases", "known_alias", "id"):
        names = get_texts(ranked, column).str.to_lowercase().str.split(";")
        if wanted.strip() and (is_it := names.list.contains(wanted.strip().lower())).any():
            if len(sources := get_texts(ranked, "source").filter(is_it).unique().sort()) > 1:
                raise CandsiftError(f"{wanted} could be {' or '.join(sources[:10])}")
            return is_it
    raise CandsiftError(
        f"no source is named {wanted!r}. Names follow from the input, the model and the catalogue, "
        "so give the same as to candsift sources"
    )
