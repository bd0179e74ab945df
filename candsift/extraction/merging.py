"""Which rows stand when rows of several runs meet, so that no candidate is lost or doubled."""

import os
from collections.abc import Callable

import polars as pl

from candsift.readers.files import read_content
from candsift.readers.moves import Sought
from candsift.readers.names import resolve_folder
from candsift.readers.stamps import NO_STAMP, read_stamp
from candsift.tables.columns import get_ids, get_numbers, get_texts

_ALIKE = ("period", "dm", "L2")
KEY_COLUMNS = ("path", "id", "error", "file_bytes", *_ALIKE)


def extract_keys(rows: pl.DataFrame) -> pl.DataFrame:
    """All that merging needs of each row."""
    measured = pl.DataFrame({name: get_numbers(rows, name) for name in _ALIKE})
    return pl.DataFrame(
        {
            "place": pl.Series(
                map(resolve_folder, get_texts(rows, "path").to_list()), dtype=pl.String
            ),
            "id": get_ids(rows),
            "likeness": measured.select(pl.all().round_sig_figs(8)).hash_rows(),
            "has_failed": get_texts(rows, "error") != "",
            "was_absent": get_numbers(rows, "file_bytes") < 0,
        }
    )


def add_content_key(keys: pl.DataFrame) -> pl.DataFrame:
    """Add `content`, which rows of one candidate share; null for a file that could not be read.

    A row from before there were IDs is known by its measurements.
    """
    own = pl.col("id").replace("", None)
    if not keys.filter(own.is_null(), ~pl.col("has_failed")).is_empty():
        own = pl.coalesce(own, own.max().over("likeness"), pl.col("likeness").cast(pl.String))
    return keys.with_columns(content=pl.when(~pl.col("has_failed")).then(own))


def drop_moved_rows(keys: pl.DataFrame, has_left: pl.Expr) -> pl.DataFrame:
    """Drop a row whose file has left its place, if another row has that content where it is."""
    keys = keys.with_columns(has_left=has_left)
    is_elsewhere = ~pl.col("has_left").all().over("content") & pl.col("content").is_not_null()
    return keys.filter(~(pl.col("has_left") & is_elsewhere))


def choose_rows_to_keep(
    keys: pl.DataFrame, unseen: dict[str, int], was_sought: Callable[[str], bool]
) -> pl.Series:
    """The numbers of the rows that a table keeps, of its old ones followed by a run's new ones.

    `unseen` has the hashed stamps of the old rows that this run did not come to. `was_sought` tells
    whether the run would have reported a path that was still unreadable.
    """
    # A file that has since been deleted keeps the row that it had.
    is_deleted = pl.col("has_failed") & pl.col("was_absent")
    keys = keys.sort(is_deleted, descending=True, maintain_order=True)
    keys = keys.filter(pl.col("place").is_last_distinct())

    failed_before = keys.filter("has_failed", "is_old")["place"]
    is_over = [path for path in failed_before if was_sought(path) or not _is_there(path)]
    keys = keys.filter(~(pl.col("is_old") & pl.col("has_failed") & pl.col("place").is_in(is_over)))

    twins = keys.filter(pl.col("content").is_duplicated(), "is_old", bool(unseen))
    left = [
        path
        for path, own_id in twins.select("place", "id").iter_rows()
        if path in unseen and _has_left(path, own_id, unseen[path])
    ]
    return drop_moved_rows(keys, pl.col("is_old") & pl.col("place").is_in(left))["number"]


def _has_left(path: str, own_id: str, hashed_stamp: int) -> bool:
    stamp = read_stamp(path)
    if stamp == NO_STAMP or hash(stamp) == hashed_stamp or not own_id:
        return stamp == NO_STAMP
    return not Sought(path, id=own_id).is_in(read_content(path))


def _is_there(path: str) -> bool:
    return os.path.lexists(path) or read_stamp(path) != NO_STAMP
