"""Put labels into a ranked list: a candidate's own, or else its source's if that is a pulsar."""

import polars as pl

from candsift.labels.words import DISPUTED, PULSAR, interpret_label

# Stored lists are recognised by these words, so they must not change.
_OWN = " from its own review"
_OF_ITS_SOURCE = " from another detection of its source"


def add_labels(ranked: pl.DataFrame, own: pl.Series) -> pl.DataFrame:
    """Set `label` and `label_note`, given each row's own label or null.

    The note repeats the label, so that a label which a user types in later can be recognised.
    """
    pulsar_words = [word for word in own.drop_nulls().unique() if interpret_label(word) == PULSAR]
    label = pl.col("label")
    # The first release's lists name no sources, so there each group counts as one.
    group_if_no_source = pl.when(pl.col("source").is_null()).then("group")
    of_source = label.filter(label.is_in(pulsar_words)).first().over("source", group_if_no_source)
    return ranked.with_columns(label=own).with_columns(
        label=pl.coalesce(label, of_source, pl.lit("")),
        label_note=pl.coalesce(label + _OWN, of_source + _OF_ITS_SOURCE, pl.lit("")),
    )


def is_our_note(label: pl.Expr, note: pl.Expr) -> pl.Expr:
    """Return whether a label and its note are just as `add_labels` wrote them."""
    is_empty = (label == "") & (note == "")
    return is_empty | (note == label + _OWN) | (note == label + _OF_ITS_SOURCE)


def was_looked_at() -> pl.Expr:
    """Return whether a row has a label of its own. A disputed one needs another look."""
    return pl.col("label_note").str.ends_with(_OWN) & (pl.col("label") != DISPUTED)
