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
from candsift.readers.sky import to_unit_vectors
from candsift.sifting.detections import number_observations
from candsift.sifting.source_names import SHORT_NAME_PATTERN
from candsift.tables.columns import get_ids, get_numbers, get_refined_numbers, get_texts

log = logging.getLogger(__name__)

IS_POINTING_SPLIT = "is_pointing_split"
"""In memory only: whether the row's observation came in several lists, which share no groups."""

COMPARED_COLUMNS = (
    *("rank", "score", "verdict", "path", "id", "period", "dm", "ra", "dec", "mjd", "known_pulsar"),
    *("refined_period", "refined_dm", "refined_dm_error", "source", "source_chance"),
    *("source_aliases", "group", "group_best", "group_size", "group_harmonic"),
)
"""What `join_lists` goes by, of the columns that a list has."""

_LIST, _WAS_JOINED = "__list", "__was_joined"
# No group of one list is this many times wider than the tolerances below.
_SURELY_APART = 7.0
_DM_SIGMAS = 3.0
# A source takes in detections at up to this multiple of its frequency or its period.
_MOST_SOURCE_HARMONIC = 3
# Of more signals than this under one number or name, the rest are left as single rows.
_MOST_SIGNALS_A_KEY = 100


def sort_best_first(ranked: pl.DataFrame) -> pl.DataFrame:
    """However the list has been sorted. Joined lists repeat ranks, so the score comes first."""
    keys = pl.DataFrame({name: get_numbers(ranked, name) for name in ("score", "rank")})
    by_score = pl.arg_sort_by(-pl.col("score"), "rank", nulls_last=True, maintain_order=True)
    order = keys.fill_nan(None).select(by_score).to_series()
    return ranked if order.is_sorted() else ranked[order]


def join_lists(lists: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Best first, and such that a rank, a group or a source's name means one thing.

    One list that shows no sign of having been joined keeps all its values.
    """
    lists = [sort_best_first(each) for each in lists]
    were_joined = [_was_joined(each) for each in lists]
    if were_joined == [False]:
        return lists[0]
    log.info("The input holds several lists, so their rows are ranked and grouped anew.")
    marked = (
        each.with_columns(pl.lit(number).alias(_LIST), pl.lit(was_joined).alias(_WAS_JOINED))
        for number, (each, was_joined) in enumerate(zip(lists, were_joined, strict=True))
    )
    rows = sort_best_first(pl.concat(marked, how="diagonal_relaxed"))
    is_copy = ~_keys(rows, "path", "id", "source", "rank", "group", "score").is_first_distinct()
    rows = rows.filter(~is_copy)
    signals = _Signals.of(rows)
    groups = _groups(rows, signals)
    if "source" in rows.columns:
        rows = _with_sources_apart(rows, signals, groups)
    if "group" in rows.columns:
        numbers = pl.Series(groups).rank("dense")
        rows = rows.with_columns(group=pl.when(pl.col("group").is_not_null()).then(numbers))
    starts = pl.DataFrame({"start": signals.observation, "rank": get_numbers(rows, "rank")})
    is_split = starts.select(pl.struct("start", "rank").is_duplicated().any().over("start"))
    rows = rows.with_columns(is_split.to_series().alias(IS_POINTING_SPLIT))
    return rows.drop(_LIST, _WAS_JOINED, "rank", strict=False).with_row_index("rank", 1)


class _Signals(NamedTuple):
    """What a list says of each row's signal. Numbers are NaN where it does not say."""

    fundamental_hz: Floats
    """The frequency of its group's best, as this row measures it."""
    dm: Floats
    dm_error: Floats
    direction: Floats
    observation: np.ndarray
    is_pulsar: np.ndarray
    known_pulsar: pl.Series

    @classmethod
    def of(cls, rows: pl.DataFrame) -> Self:
        harmonics = get_texts(rows, "group_harmonic").replace("", "1/1")
        terms = harmonics.str.split_exact("/", 1).struct.unnest().cast(pl.Float64, strict=False)
        a, b = terms.to_numpy().T
        with np.errstate(all="ignore"):
            fundamental_hz = b / a / get_refined_numbers(rows, "period")
        return cls(
            fundamental_hz,
            get_refined_numbers(rows, "dm"),
            np.nan_to_num(get_numbers(rows, "refined_dm_error")),
            to_unit_vectors(get_numbers(rows, "ra"), get_numbers(rows, "dec")),
            number_observations(get_numbers(rows, "mjd")),
            (get_texts(rows, "verdict") == "pulsar").to_numpy(),
            get_texts(rows, "known_pulsar"),
        )

    def differ(
        self, these: np.ndarray, those: np.ndarray, *, slack: float = 1.0, most_harmonic: int = 1
    ) -> np.ndarray:
        """For each pair of rows, whether they are further apart than one signal's detections."""
        are_pulsars = self.is_pulsar[these] & self.is_pulsar[those]
        with np.errstate(all="ignore"):
            ratio = self.fundamental_hz[these] / self.fundamental_hz[those]
            ratio = np.maximum(ratio, 1 / ratio)
            offset = np.abs(ratio / np.minimum(np.rint(ratio), most_harmonic) - 1)
        # Each of the two may be off from the strongest detection, to either side.
        allowed_offset = 2 * np.where(
            are_pulsars, tolerances.GROUP_MOST_PULSAR_ERROR, tolerances.GROUP_MOST_ERROR
        )
        dm = np.maximum(self.dm[these], self.dm[those])
        allowed_dm = 2 * (tolerances.GROUP_DM_SHARE * dm + tolerances.GROUP_LEAST_DM_ERROR)
        allowed_dm += _DM_SIGMAS * (self.dm_error[these] + self.dm_error[those])
        # Within an observation, the folds of one signal can settle on quite different DMs.
        are_together = self.observation[these] == self.observation[those]
        allowed_dm += np.where(are_together, tolerances.MOST_DM_SHARE * dm, 0)
        cosine = (self.direction[these] * self.direction[those]).sum(axis=1)
        is_apart = (
            (offset > slack * allowed_offset)
            | (are_pulsars & (np.abs(self.dm[these] - self.dm[those]) > slack * allowed_dm))
            | (cosine < np.cos(np.radians(slack * tolerances.SIDE_LOBE_DEG)))
        )
        one, other = self.known_pulsar.gather(these), self.known_pulsar.gather(those)
        are_named = ((one != "") & (other != "")).to_numpy()
        return np.where(are_named, (one != other).to_numpy(), is_apart)

    def agree(self, these: np.ndarray, those: np.ndarray, most_harmonic: int = 1) -> np.ndarray:
        """Rows that cannot be compared do not agree."""
        have_frequencies = ~np.isnan(self.fundamental_hz[these] + self.fundamental_hz[those])
        have_positions = ~np.isnan(self.direction[these, 0] + self.direction[those, 0])
        are_together = self.observation[these] == self.observation[those]
        can_compare = have_frequencies & (have_positions | are_together)
        return can_compare & ~self.differ(these, those, most_harmonic=most_harmonic)


def _was_joined(rows: pl.DataFrame) -> bool:
    """Whether these rows, which are best first, hold anything that one list could not."""
    ranks = get_numbers(rows, "rank")[~np.isnan(get_numbers(rows, "score"))]
    if (np.diff(ranks[~np.isnan(ranks)]) <= 0).any():
        return True
    return _has_mixed_groups(rows) or _has_mixed_sources(rows)


def _has_mixed_groups(rows: pl.DataFrame) -> bool:
    groups = pl.Series(get_numbers(rows, "group"), nan_to_null=True)
    rows = rows.filter(groups.is_duplicated() & groups.is_not_null())
    if rows.is_empty():
        return False
    firsts = _first_rows(_keys(rows, "group"))
    return bool(
        (firsts != _first_rows(_keys(rows, "group", "group_size", "source"))).any()
        or _is_overfull(rows, firsts).any()
        or _Signals.of(rows).differ(np.arange(len(rows)), firsts, slack=_SURELY_APART).any()
    )


def _has_mixed_sources(rows: pl.DataFrame) -> bool:
    """In one list, a group that shares another's short name has a `source_chance`."""
    rows = rows.filter(_has_short_name(rows) & np.isnan(get_numbers(rows, "source_chance")))
    if rows.is_empty():
        return False
    firsts, groups = _first_rows(_keys(rows, "source")), get_numbers(rows, "group")
    others = np.flatnonzero((groups != groups[firsts]) & (firsts != np.arange(len(rows))))
    signals = _Signals.of(rows)
    return bool(signals.differ(others, firsts[others], most_harmonic=_MOST_SOURCE_HARMONIC).any())


def _groups(rows: pl.DataFrame, signals: _Signals) -> np.ndarray:
    """For each row, the first row of its group."""
    was_joined = rows[_WAS_JOINED].to_numpy()
    has_group = ~np.isnan(get_numbers(rows, "group"))

    def belongs(these: np.ndarray, firsts: np.ndarray) -> np.ndarray:
        return ~was_joined[these] | signals.agree(these, firsts)

    keys = _keys(rows, _LIST, "group", "group_size", "source")
    groups = _claim(keys, np.flatnonzero(has_group), belongs)
    # Like signals of several lists can still be in one group. It is split until each part could
    # have come from one list: by observation, then by beam, then into single rows.
    for part in (signals.observation, _keys(rows, "ra", "dec").to_numpy(), np.arange(len(rows))):
        parts = pl.DataFrame({"group": groups, "part": part * _is_overfull(rows, groups)})
        groups = _first_rows(parts.hash_rows())
    return groups


def _is_overfull(rows: pl.DataFrame, groups: np.ndarray) -> np.ndarray:
    """Whether each row's group has more rows than its size, or two bests, or one rank twice."""
    ranks = pl.DataFrame({"group": groups, "rank": get_numbers(rows, "rank")}).fill_nan(None)
    is_repeat = (ranks.hash_rows().is_duplicated() & ranks["rank"].is_not_null()).to_numpy()
    return (
        (np.bincount(groups)[groups] > get_numbers(rows, "group_size"))
        | (np.bincount(groups, get_numbers(rows, "group_best") == 1)[groups] > 1)
        | (np.bincount(groups, is_repeat)[groups] > 0)
    )


def _with_sources_apart(rows: pl.DataFrame, signals: _Signals, groups: np.ndarray) -> pl.DataFrame:
    """Signals that share a short name each get a long one, and keep the short one as an alias.

    None keeps the short name, or `--source` would take that signal and silently miss the others.
    """
    # These rows are surely of one source: a group, or a source of a list that was not joined.
    wholes = np.where(rows[_WAS_JOINED], groups, _first_rows(_keys(rows, _LIST, "source")))
    heads = np.flatnonzero(_has_short_name(rows) & (wholes == np.arange(len(rows))))
    names = _keys(rows, "source")

    def belongs(these: np.ndarray, firsts: np.ndarray) -> np.ndarray:
        return signals.agree(these, firsts, _MOST_SOURCE_HARMONIC)

    sources = _claim(names, heads, belongs)[wholes]
    parts = pl.DataFrame(
        {
            "name": get_texts(rows, "source"),
            "aliases": get_texts(rows, "source_aliases").replace("", None),
            "is_short": _has_short_name(rows),
            "first": sources,
            "letters": get_ids(rows).gather(sources).str.tail(6).replace("", None),
        }
    )
    is_shared = pl.col("is_short") & (pl.col("first").n_unique().over("name") > 1)
    letters = pl.col("letters").fill_null((pl.col("first") + 1).cast(pl.String))
    aliases = pl.concat_str(
        pl.when(is_shared).then("name"), "aliases", separator=";", ignore_nulls=True
    )
    return rows.with_columns(
        parts.select(
            source=pl.when(is_shared).then(pl.col("name") + "_" + letters).otherwise("name"),
            source_aliases=aliases,
        )
    )


def _claim(
    keys: pl.Series, left: np.ndarray, belongs: Callable[[np.ndarray, np.ndarray], np.ndarray]
) -> np.ndarray:
    """For each row, the row that claimed it, or else itself.

    Of the rows `left`, the first of each key claims those of that key that belong with it. Then the
    first of the rest does, and so on.
    """
    claimants = np.arange(len(keys))
    for _ in range(_MOST_SIGNALS_A_KEY):
        if not len(left):
            break
        firsts = left[_first_rows(keys.gather(left))]
        is_claimed = (left == firsts) | belongs(left, firsts)
        claimants[left[is_claimed]] = firsts[is_claimed]
        left = left[~is_claimed]
    return claimants


def _has_short_name(rows: pl.DataFrame) -> np.ndarray:
    """A catalogue's name, or one with letters of an ID, means the same in every list."""
    return get_texts(rows, "source").str.contains(f"^{SHORT_NAME_PATTERN}$").to_numpy()


def _keys(rows: pl.DataFrame, *names: str) -> pl.Series:
    """A number for each row, shared by those that are alike in whichever of these columns exist."""
    present = [name for name in names if name in rows.columns]
    return (
        rows.select(present).hash_rows() if present else pl.zeros(len(rows), pl.UInt64, eager=True)
    )


def _first_rows(keys: pl.Series) -> np.ndarray:
    """For each row, the first row with its key."""
    numbered = keys.to_frame("key").with_row_index("row")
    return numbered.select(pl.first("row").over("key").cast(pl.Int64)).to_series().to_numpy()
