"""Labels in a ranked list: a candidate's own, or else that of the pulsar that it detects."""

import polars as pl

from candsift.labels.words import DISPUTED, PULSAR, interpret_label

_OWN, _OF_ITS_SOURCE = " from its own review", " from another detection of its source"


def add_labels(ranked: pl.DataFrame, own: pl.Series) -> pl.DataFrame:
    """`label_note` repeats the label, so that one which a user has typed in can be told."""
    pulsar_words = [word for word in own.drop_nulls().unique() if interpret_label(word) == PULSAR]
    label = pl.col("label")
    # The first release's lists name no sources, and there a group stands for one.
    source = "source", pl.when(pl.col("source").is_null()).then("group")
    of_source = label.filter(label.is_in(pulsar_words)).first().over(source)
    return ranked.with_columns(label=own).with_columns(
        label=pl.coalesce(label, of_source, pl.lit("")),
        label_note=pl.coalesce(label + _OWN, of_source + _OF_ITS_SOURCE, pl.lit("")),
    )


def is_our_note(label: pl.Expr, note: pl.Expr) -> pl.Expr:
    """Whether a label and its note are just as `add_labels` wrote them."""
    is_empty = (label == "") & (note == "")
    return is_empty | (note == label + _OWN) | (note == label + _OF_ITS_SOURCE)


def was_looked_at() -> pl.Expr:
    """What reviewers disagree on needs another look."""
    return pl.col("label_note").str.ends_with(_OWN) & (pl.col("label") != DISPUTED)
