"""Make one list of several, whether they were given one by one or joined with `cat`.

Each list numbers its own ranks and groups from 1, and gives out its own short source names. Rows
do not say which list they came from, so in a joined file they keep a number or a name in common
only if they also agree in frequency, DM and sky position.
"""

import logging
from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from candsift import tolerances
from candsift.candidate import Floats
from candsift.readers.reader import MIDDLE
from candsift.readers.sky import to_unit_vectors
from candsift.sifting.detections import number_observations
from candsift.sifting.source_names import SHORT_NAME_PATTERN
from candsift.tables.values import (
    get_ids,
    get_numbers,
    get_period_epochs,
    get_refined_numbers,
    get_texts,
)

log = logging.getLogger(__name__)

IS_POINTING_SPLIT = "is_pointing_split"
"""This column, which is never written, says whether a row's observation came in several lists.
If so, no group spans all its beams."""

COMPARED_COLUMNS = (
    *("rank", "score", "verdict", "path", "id", "period", "dm", "ra", "dec", "mjd", "known_pulsar"),
    *("refined_period", "refined_dm", "refined_dm_error", "source", "source_chance"),
    *("period_derivative", "refined_period_derivative", "duration_s", "format"),
    *("source_aliases", "group", "group_best", "group_size", "group_harmonic"),
)
"""`join_lists` uses whichever of these columns a list has."""

# While lists are joined, these columns say which input a row is from, and whether that input
# was itself made of several lists.
_INPUT_NUMBER = "__input_number"
_WAS_JOINED = "__was_joined"
# No group of one list is this many times wider than the tolerances for one signal.
_SURELY_APART = 7.0
# A measured DM may lie this many standard errors from the true one.
_DM_SIGMAS = 3.0
# A source takes in detections at up to this multiple of its frequency or its period.
_HIGHEST_SOURCE_HARMONIC = 4
# This limits the time taken. If more signals share a group number or a name, the rows of the
# others are each left alone.
_MOST_SIGNALS_PER_KEY = 100
# A long source name ends in this many characters of an ID.
_ID_CHARACTERS_IN_NAME = 6


def sort_best_first(ranked: pl.DataFrame) -> pl.DataFrame:
    """Sort a list by score and then by rank. Rank is not enough, as joined lists repeat ranks."""
    keys = pl.DataFrame({name: get_numbers(ranked, name) for name in ("score", "rank")})
    by_score = pl.arg_sort_by(-pl.col("score"), "rank", nulls_last=True, maintain_order=True)
    order = keys.fill_nan(None).select(by_score).to_series()
    return ranked if order.is_sorted() else ranked[order]


def join_lists(lists: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Return one list, best first, in which each rank, group and source name means one thing.

    A single list that shows no sign of having been joined keeps all its values.
    """
    lists = [sort_best_first(each) for each in lists]
    were_joined = [_was_joined(each) for each in lists]
    if len(lists) == 1 and not were_joined[0]:
        return lists[0]
    log.info("The input holds several lists, so their rows are given new ranks and group numbers.")
    marked = (
        each.with_columns(
            pl.lit(number).alias(_INPUT_NUMBER), pl.lit(was_joined).alias(_WAS_JOINED)
        )
        for number, (each, was_joined) in enumerate(zip(lists, were_joined, strict=True))
    )
    rows = sort_best_first(pl.concat(marked, how="diagonal_relaxed"))
    # A list that was given twice must not double its rows.
    row_keys = _make_keys(rows, "path", "id", "source", "rank", "group", "score")
    rows = rows.filter(row_keys.is_first_distinct())

    signals = _Signals.from_rows(rows)
    groups = _find_groups(rows, signals)
    if "source" in rows.columns:
        rows = _rename_clashing_sources(rows, signals, groups)
    if "group" in rows.columns:
        group_numbers = pl.Series(groups).rank("dense")
        rows = rows.with_columns(group=pl.when(pl.col("group").is_not_null()).then(group_numbers))
    rows = rows.with_columns(_find_split_pointings(rows, signals).alias(IS_POINTING_SPLIT))
    return rows.drop(_INPUT_NUMBER, _WAS_JOINED, "rank", strict=False).with_row_index("rank", 1)


class _Signals(NamedTuple):
    """Holds what a list says of each row's signal. A number is NaN where the list does not say."""

    fundamental_hz: Floats
    """The frequency of the best member of the row's group, as this row measures it."""
    dm: Floats
    dm_error: Floats
    direction: Floats
    """[row, 3] The unit vector towards the beam."""
    observation: np.ndarray
    """A number that the rows of one observation share."""
    is_pulsar: np.ndarray
    known_pulsar: pl.Series

    @classmethod
    def from_rows(cls, rows: pl.DataFrame) -> Self:
        """Read the signals from the rows of a list."""
        harmonics = get_texts(rows, "group_harmonic").replace("", "1/1")
        terms = harmonics.str.split_exact("/", 1).struct.unnest().cast(pl.Float64, strict=False)
        numerator, denominator = terms.to_numpy().T
        # Ranking compares periods at mid-observation, but a listed one may be that at the start.
        to_middle_s = (MIDDLE - get_period_epochs(rows)) * get_numbers(rows, "duration_s")
        change_s = np.nan_to_num(get_refined_numbers(rows, "period_derivative") * to_middle_s)
        with np.errstate(all="ignore"):
            period_s = get_refined_numbers(rows, "period") + change_s
            fundamental_hz = denominator / numerator / period_s
        return cls(
            fundamental_hz=fundamental_hz,
            dm=get_refined_numbers(rows, "dm"),
            dm_error=np.nan_to_num(get_numbers(rows, "refined_dm_error")),
            direction=to_unit_vectors(get_numbers(rows, "ra"), get_numbers(rows, "dec")),
            observation=number_observations(get_numbers(rows, "mjd")),
            is_pulsar=(get_texts(rows, "verdict") == "pulsar").to_numpy(),
            known_pulsar=get_texts(rows, "known_pulsar"),
        )

    def differ(
        self, these: np.ndarray, those: np.ndarray, *, slack: float = 1.0, highest_harmonic: int = 1
    ) -> np.ndarray:
        """Return whether each pair of rows is further apart than two detections of one signal.

        `these` and `those` are the pairs' row indices. Every tolerance is multiplied by `slack`.
        """
        are_pulsars = self.is_pulsar[these] & self.is_pulsar[those]
        with np.errstate(all="ignore"):
            ratio = self.fundamental_hz[these] / self.fundamental_hz[those]
            ratio = np.maximum(ratio, 1 / ratio)
            nearest_harmonic = np.minimum(np.rint(ratio), highest_harmonic)
            offset = np.abs(ratio / nearest_harmonic - 1)
        # The tolerances are doubled, as the two may lie on either side of the strongest detection.
        allowed_offset = 2 * np.where(
            are_pulsars, tolerances.GROUP_MOST_PULSAR_ERROR, tolerances.GROUP_MOST_ERROR
        )
        differ_in_frequency = offset > slack * allowed_offset

        dm = np.maximum(self.dm[these], self.dm[those])
        allowed_dm = 2 * (tolerances.GROUP_DM_SHARE * dm + tolerances.GROUP_LEAST_DM_ERROR)
        allowed_dm += _DM_SIGMAS * (self.dm_error[these] + self.dm_error[those])
        # Within an observation, the folds of one signal can settle on quite different DMs.
        share_observation = self.observation[these] == self.observation[those]
        allowed_dm += np.where(share_observation, tolerances.MOST_DM_SHARE * dm, 0)
        differ_in_dm = are_pulsars & (np.abs(self.dm[these] - self.dm[those]) > slack * allowed_dm)

        cos_separation = (self.direction[these] * self.direction[those]).sum(axis=1)
        differ_in_position = cos_separation < np.cos(np.radians(slack * tolerances.SIDE_LOBE_DEG))

        # If both rows are known pulsars, their names settle the question.
        name, other_name = self.known_pulsar.gather(these), self.known_pulsar.gather(those)
        return np.where(
            ((name != "") & (other_name != "")).to_numpy(),
            (name != other_name).to_numpy(),
            differ_in_frequency | differ_in_dm | differ_in_position,
        )

    def agree(self, these: np.ndarray, those: np.ndarray, highest_harmonic: int = 1) -> np.ndarray:
        """Return whether each pair of rows can be compared, and is found not to differ."""
        have_frequencies = ~np.isnan(self.fundamental_hz[these] + self.fundamental_hz[those])
        have_positions = ~np.isnan(self.direction[these, 0] + self.direction[those, 0])
        share_observation = self.observation[these] == self.observation[those]
        can_compare = have_frequencies & (have_positions | share_observation)
        return can_compare & ~self.differ(these, those, highest_harmonic=highest_harmonic)


def _was_joined(rows: pl.DataFrame) -> bool:
    """Return whether these rows, which are best first, hold anything that one list could not."""
    ranks = get_numbers(rows, "rank")[~np.isnan(get_numbers(rows, "score"))]
    # In one list, the rank rises as the score falls.
    if (np.diff(ranks[~np.isnan(ranks)]) <= 0).any():
        return True
    return _has_mixed_groups(rows) or _has_mixed_sources(rows)


def _has_mixed_groups(rows: pl.DataFrame) -> bool:
    """Return whether some group number is shared by rows that cannot be of one group."""
    groups = pl.Series(get_numbers(rows, "group"), nan_to_null=True)
    rows = rows.filter(groups.is_duplicated() & groups.is_not_null())
    if rows.is_empty():
        return False
    first_rows = _find_first_rows(_make_keys(rows, "group"))
    # The members of a group all give the same size and the same source.
    if (first_rows != _find_first_rows(_make_keys(rows, "group", "group_size", "source"))).any():
        return True
    if _is_overfull(rows, first_rows).any():
        return True
    signals = _Signals.from_rows(rows)
    return bool(signals.differ(np.arange(len(rows)), first_rows, slack=_SURELY_APART).any())


def _has_mixed_sources(rows: pl.DataFrame) -> bool:
    """Return whether some short source name is shared by groups that are different signals.

    In one list, a group that takes another's name has a `source_chance`, so those are not checked.
    """
    rows = rows.filter(_has_short_name(rows) & np.isnan(get_numbers(rows, "source_chance")))
    if rows.is_empty():
        return False
    first_rows = _find_first_rows(_make_keys(rows, "source"))
    groups = get_numbers(rows, "group")
    is_first = first_rows == np.arange(len(rows))
    in_other_groups = np.flatnonzero((groups != groups[first_rows]) & ~is_first)
    differ = _Signals.from_rows(rows).differ(
        in_other_groups, first_rows[in_other_groups], highest_harmonic=_HIGHEST_SOURCE_HARMONIC
    )
    return bool(differ.any())


def _find_groups(rows: pl.DataFrame, signals: _Signals) -> np.ndarray:
    """Return, for each row, the index of the first row of its group."""
    was_joined = rows[_WAS_JOINED].to_numpy()
    has_group = ~np.isnan(get_numbers(rows, "group"))

    def is_same_group(these: np.ndarray, those: np.ndarray) -> np.ndarray:
        return ~was_joined[these] | signals.agree(these, those)

    keys = _make_keys(rows, _INPUT_NUMBER, "group", "group_size", "source")
    groups = _split_by_signal(keys, np.flatnonzero(has_group), is_same_group)
    # Similar signals from several lists can still be in one group. It is split until each part
    # could have come from one list: by observation, then by beam, then into single rows.
    beams = _make_keys(rows, "ra", "dec").to_numpy()
    for split_by in (signals.observation, beams, np.arange(len(rows))):
        parts = np.where(_is_overfull(rows, groups), split_by, 0)
        groups = _find_first_rows(pl.DataFrame({"group": groups, "part": parts}).hash_rows())
    return groups


def _is_overfull(rows: pl.DataFrame, groups: np.ndarray) -> np.ndarray:
    """Return whether each row's group exceeds its size, or has two best members or a rank twice."""

    def count_in_group(is_counted: np.ndarray) -> np.ndarray:
        return np.bincount(groups[is_counted], minlength=len(groups))[groups]

    ranks = pl.DataFrame({"group": groups, "rank": get_numbers(rows, "rank")}).fill_nan(None)
    repeats_a_rank = (ranks.hash_rows().is_duplicated() & ranks["rank"].is_not_null()).to_numpy()
    return (
        (np.bincount(groups)[groups] > get_numbers(rows, "group_size"))
        | (count_in_group(get_numbers(rows, "group_best") == 1) > 1)
        | (count_in_group(repeats_a_rank) > 0)
    )


def _find_split_pointings(rows: pl.DataFrame, signals: _Signals) -> pl.Series:
    """Return whether each row's observation has a rank twice, and so came in several lists."""
    ranks = pl.DataFrame({"observation": signals.observation, "rank": get_numbers(rows, "rank")})
    is_repeated = pl.struct("observation", "rank").is_duplicated()
    return ranks.select(is_repeated.any().over("observation")).to_series()


def _rename_clashing_sources(
    rows: pl.DataFrame, signals: _Signals, groups: np.ndarray
) -> pl.DataFrame:
    """Give a long name to each of the signals that share a short one, which becomes their alias.

    None keeps the short name, or `--source` would take that signal and silently miss the others.
    """

    def is_same_source(these: np.ndarray, those: np.ndarray) -> np.ndarray:
        return signals.agree(these, those, _HIGHEST_SOURCE_HARMONIC)

    # The rows of a group are surely of one source, and so are those of a source in a list that was
    # not joined. The first row of each such set is compared on behalf of the others.
    first_with_name = _find_first_rows(_make_keys(rows, _INPUT_NUMBER, "source"))
    representatives = np.where(rows[_WAS_JOINED], groups, first_with_name)
    is_representative = representatives == np.arange(len(rows))
    compared = np.flatnonzero(_has_short_name(rows) & is_representative)
    sources = _split_by_signal(_make_keys(rows, "source"), compared, is_same_source)
    first_rows = sources[representatives]

    first_ids = get_ids(rows).gather(first_rows)
    names = pl.DataFrame(
        {
            "name": get_texts(rows, "source"),
            "aliases": get_texts(rows, "source_aliases").replace("", None),
            "is_short": _has_short_name(rows),
            "first_row": first_rows,
            "end_of_id": first_ids.str.tail(_ID_CHARACTERS_IN_NAME).replace("", None),
        }
    )
    clashes = pl.col("is_short") & (pl.col("first_row").n_unique().over("name") > 1)
    # In a list with no IDs, the source's new rank takes the place of the ID.
    suffix = pl.col("end_of_id").fill_null((pl.col("first_row") + 1).cast(pl.String))
    aliases = pl.concat_str(
        pl.when(clashes).then("name"), "aliases", separator=";", ignore_nulls=True
    )
    return rows.with_columns(
        names.select(
            source=pl.when(clashes).then(pl.col("name") + "_" + suffix).otherwise("name"),
            source_aliases=aliases,
        )
    )


def _split_by_signal(
    keys: pl.Series,
    indices: np.ndarray,
    is_same_signal: Callable[[np.ndarray, np.ndarray], np.ndarray],
) -> np.ndarray:
    """Return, for each row, the index of the first row that has its key and is the same signal.

    Only the rows at `indices` are compared, and every other row gets its own index. The first row
    of each key takes all the rows of that key that match it. Then the first of the rest does so.
    """
    first_of_signal = np.arange(len(keys))
    remaining = indices
    for _ in range(_MOST_SIGNALS_PER_KEY):
        if len(remaining) == 0:
            break
        first_rows = remaining[_find_first_rows(keys.gather(remaining))]
        is_match = (remaining == first_rows) | is_same_signal(remaining, first_rows)
        first_of_signal[remaining[is_match]] = first_rows[is_match]
        remaining = remaining[~is_match]
    return first_of_signal


def _has_short_name(rows: pl.DataFrame) -> np.ndarray:
    """Return whether each row's source has a name such as 237ms_19h+20, which two signals can get.

    A catalogue's name, or one that ends in part of an ID, means the same in every list.
    """
    return get_texts(rows, "source").str.contains(f"^{SHORT_NAME_PATTERN}$").to_numpy()


def _make_keys(rows: pl.DataFrame, *names: str) -> pl.Series:
    """Return a number for each row, shared by rows that agree in the named columns, if present."""
    present = [name for name in names if name in rows.columns]
    if not present:
        return pl.zeros(len(rows), pl.UInt64, eager=True)
    return rows.select(present).hash_rows()


def _find_first_rows(keys: pl.Series) -> np.ndarray:
    """Return, for each row, the index of the first row that has the same key."""
    numbered = keys.to_frame("key").with_row_index("row")
    return numbered.select(pl.first("row").over("key").cast(pl.Int64)).to_series().to_numpy()
