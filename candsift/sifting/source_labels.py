"""Labels in a ranked list: a candidate's own, or else that of the pulsar that it detects."""

import polars as pl

from candsift.tables.labels import DISPUTED, PULSAR, meaning

_OWN, _OF_ITS_SOURCE = " from its own review", " from another detection of its source"


def with_labels(ranked: pl.DataFrame, own: pl.Series) -> pl.DataFrame:
    """`label_note` repeats the label, so that one which a user has typed in can be told."""
    pulsar_words = [word for word in own.drop_nulls().unique() if meaning(word) == PULSAR]
    label = pl.col("label")
    of_source = label.filter(label.is_in(pulsar_words)).first().over("source")
    return ranked.with_columns(label=own).with_columns(
        label=pl.coalesce(label, of_source, pl.lit("")),
        label_note=pl.coalesce(label + _OWN, of_source + _OF_ITS_SOURCE, pl.lit("")),
    )


def was_looked_at() -> pl.Expr:
    """What reviewers disagree on needs another look."""
    return pl.col("label_note").str.ends_with(_OWN) & (pl.col("label") != DISPUTED)
