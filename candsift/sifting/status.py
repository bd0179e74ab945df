"""Give each candidate or source the one word that says whether it needs a look."""

import polars as pl

from candsift.labels.words import DISPUTED

RFI_FLAGS = ("multibeam_rfi", "mains", "recurring_rfi", "birdie")
STATUSES = ("known", "labelled", "probably_known", "flagged", "new", "below_threshold")


def is_flagged_rfi() -> pl.Expr:
    """Return an expression that is true for the rows whose `flags` include one of `RFI_FLAGS`."""
    return pl.col("flags").str.contains_any(list(RFI_FLAGS)).fill_null(False)


def choose_status(passes: pl.Expr) -> pl.Expr:
    """Return the first of STATUSES that is true of each row. Only a row that `passes` is new."""
    # A label that reviewers disagree on settles nothing.
    is_labelled = ~pl.col("label").is_in(["", DISPUTED])
    return (
        pl.when(pl.col("known_pulsar") != "")
        .then(pl.lit("known"))
        .when(is_labelled)
        .then(pl.lit("labelled"))
        .when(pl.col("probably_known") != "")
        .then(pl.lit("probably_known"))
        .when(is_flagged_rfi())
        .then(pl.lit("flagged"))
        .when(passes)
        .then(pl.lit("new"))
        .otherwise(pl.lit("below_threshold"))
    )
