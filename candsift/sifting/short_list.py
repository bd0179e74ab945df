"""The filters on a ranked list. Each drops a row only on firm evidence."""

import polars as pl

from candsift.sifting.source_labels import was_looked_at

RFI_FLAGS = ("multibeam_rfi", "mains", "recurring_rfi", "birdie")


def is_flagged_rfi() -> pl.Expr:
    return pl.col("flags").str.contains_any(list(RFI_FLAGS)).fill_null(False)


def short_list(
    ranked: pl.DataFrame,
    *,
    one_per_group: bool = False,
    new_only: bool = False,
    unflagged: bool = False,
    unlabelled: bool = False,
    min_score: float | None = None,
    top: int | None = None,
) -> pl.DataFrame:
    """The rows that pass every option. Each keeps its rank in the whole list."""
    if min_score is not None:
        ranked = ranked.filter(pl.col("score") >= min_score)
    if new_only:
        ranked = ranked.filter(pl.col("known_pulsar") == "")
    if unflagged:
        ranked = ranked.filter(~is_flagged_rfi())
    if unlabelled:
        ranked = ranked.filter(~was_looked_at())
    if one_per_group:
        # Where a group's best was cut above, its next member stands for it.
        best_first = ranked.sort("group_best", descending=True, maintain_order=True)
        ranked = best_first.unique("group", keep="first", maintain_order=True).sort("rank")
    return ranked if top is None else ranked.head(top)
