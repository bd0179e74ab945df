"""Choose the rows of a list that the user asked for. A row is dropped only on firm evidence."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from candsift.errors import CandsiftError
from candsift.sifting.source_labels import was_looked_at
from candsift.sifting.status import RFI_FLAGS, is_flagged_rfi
from candsift.tables.values import get_texts

FLAGS = (*RFI_FLAGS, "beyond_galaxy", "unfamiliar")
_GROUP_COLUMNS = {"rank", "group", "group_best"}
# A source is sought by its name, then an earlier name, then its B name, then a candidate's ID.
_NAME_COLUMNS = ("source", "source_aliases", "known_alias", "id")
_MOST_SOURCES_IN_A_MESSAGE = 10


@dataclass(frozen=True, kw_only=True)
class Filters:
    """Says which rows of a ranked list, or of a list of sources, to keep. By default, all are."""

    new_only: bool = False
    """Drop known pulsars."""
    unflagged: bool = False
    """Drop what is flagged as RFI."""
    unlabelled: bool = False
    """Drop what has a label of its own, unless reviewers disagree on it."""
    min_score: float | None = None
    """Drop lower scores."""
    sources: Sequence[str] | None = None
    """Keep only the sources with these names, or the candidates with these IDs."""
    one_per_group: bool = False
    """Keep only the best remaining member of each group."""
    top: int | None = None
    """Keep only this many of the rows that pass the other filters."""

    def apply(self, ranked: pl.DataFrame) -> pl.DataFrame:
        """Return the rows that pass every filter. Each keeps the rank that it had in `ranked`."""
        if self.sources:
            matches = [_match_source(ranked, name) for name in self.sources]
            ranked = ranked.filter(pl.any_horizontal(matches))
        if self.min_score is not None:
            ranked = ranked.filter(pl.col("score") >= self.min_score)
        if self.new_only:
            ranked = ranked.filter(get_texts(ranked, "known_pulsar") == "")
        if self.unflagged:
            ranked = ranked.filter(_evaluate_on_texts(ranked, ~is_flagged_rfi()))
        if self.unlabelled:
            ranked = ranked.filter(_evaluate_on_texts(ranked, ~was_looked_at()))
        if self.one_per_group and set(ranked.columns) >= _GROUP_COLUMNS:
            ranked = _keep_best_of_each_group(ranked)
        if self.top is not None:
            ranked = ranked.head(self.top)
        return ranked


def _keep_best_of_each_group(ranked: pl.DataFrame) -> pl.DataFrame:
    """Keep each group's best member or, if another filter has dropped that, its next one."""
    best_first = ranked.sort("group_best", descending=True, nulls_last=True, maintain_order=True)
    group = pl.col("group")
    return best_first.filter(group.is_first_distinct() | group.is_null()).sort("rank")


def _evaluate_on_texts(ranked: pl.DataFrame, condition: pl.Expr) -> pl.Series:
    """Evaluate a condition on columns of text, taking a missing column or a null as empty text.

    A list that was read from a file can have either.
    """
    names = set(condition.meta.root_names())
    texts = pl.DataFrame([get_texts(ranked, name) for name in names])
    return texts.select(condition).to_series()


def _match_source(ranked: pl.DataFrame, wanted: str) -> pl.Series:
    """Return whether each row has the wanted name. Refuse a name of no source, or of several."""
    name = wanted.strip().lower()
    for column in _NAME_COLUMNS:
        is_match = get_texts(ranked, column).str.to_lowercase().str.split(";").list.contains(name)
        if not name or not is_match.any():
            continue
        sources = get_texts(ranked, "source").filter(is_match).unique().sort()
        if len(sources) > 1:
            choices = " or ".join(sources.head(_MOST_SOURCES_IN_A_MESSAGE))
            raise CandsiftError(f"{wanted} could be {choices}. Give one of those names instead.")
        return is_match
    raise CandsiftError(
        f"no source is named {wanted!r}. Names depend on the input, the model and the catalogue, "
        "so give the same ones that you gave to candsift sources."
    )
