"""The rule for which rows are kept when rows of several runs or tables meet.

It is the same in memory and on disk. With the rows in order from oldest to newest:

1. A row is dropped if a later row has the same path and the same candidate.
2. A row that records an error is dropped if any later row has the same path.
3. A table on disk holds one row for each path, so there only the latest is kept. The exception is
   an error that says that the file is missing: a deleted file keeps the row that it had.
4. A row whose file is no longer at its path is dropped if the same candidate has another row,
   whose file is still there. The file has then moved.

Two rows are of the same candidate if they have the same ID. See `_identify_candidates` for rows
that have no ID, and for rows that a user has edited.
"""

from collections.abc import Callable

import polars as pl

from candsift.readers.names import resolve_folder
from candsift.tables.values import get_ids, get_numbers, get_texts

# Every release has written these, and two different candidates never agree in all of them.
_IDENTIFYING_COLUMNS = ("period", "dm", "L2")
# The last digits of a measurement may depend on the machine that made it.
_SIGNIFICANT_FIGURES = 8
KEY_COLUMNS = ("path", "id", "error", "file_bytes", *_IDENTIFYING_COLUMNS)
"""The columns of a table that `extract_keys` reads."""


def extract_keys(rows: pl.DataFrame) -> pl.DataFrame:
    """Return the little that the rule needs to know of each row of a table."""
    measurements = pl.DataFrame({name: get_numbers(rows, name) for name in _IDENTIFYING_COLUMNS})
    rounded = measurements.select(pl.all().round_sig_figs(_SIGNIFICANT_FIGURES))
    paths = map(resolve_folder, get_texts(rows, "path").to_list())
    return pl.DataFrame(
        {
            "path": pl.Series(paths, dtype=pl.String),
            "id": get_ids(rows),
            "measurements_hash": rounded.hash_rows(),
            "has_features": measurements["L2"].is_not_nan(),
            "has_error": get_texts(rows, "error") != "",
            "was_missing": get_numbers(rows, "file_bytes") < 0,
        }
    )


def add_contents(keys: pl.DataFrame) -> pl.DataFrame:
    """Number all the rows as `row`, and add `content`, which says what each one's file held.

    It is the ID, or null for a file that could not be read. A row from before there were IDs takes
    the ID of a row with the same measurements, or else the hash of those measurements.
    """
    content = pl.col("id").replace("", None)
    if not keys.filter(content.is_null(), ~pl.col("has_error")).is_empty():
        content = pl.coalesce(
            content,
            content.max().over("measurements_hash"),
            pl.col("measurements_hash").cast(pl.String),
        )
    keys = keys.with_columns(content=pl.when(~pl.col("has_error")).then(content))
    return keys.with_row_index("row")


def choose_rows_to_keep(
    keys: pl.DataFrame,
    find_departed: Callable[[pl.DataFrame], pl.Series],
    *,
    one_row_per_path: bool,
) -> pl.DataFrame:
    """Apply the rule at the top of this file, and return the keys of the rows that are kept.

    `keys` come from `add_contents`, with a column `origin` that numbers the table or run that each
    row came from. `find_departed` is given some of the keys, and says for each whether its file is
    no longer at its path. That may mean reading the file, so it is asked only where it matters.
    """
    keys = _identify_candidates(keys)
    keys = _drop_repeats(keys)
    keys = _drop_superseded_errors(keys)
    if one_row_per_path:
        keys = _keep_latest_at_each_path(keys)
    return _drop_moved_rows(keys, find_departed)


def _identify_candidates(keys: pl.DataFrame) -> pl.DataFrame:
    """Add `candidate`, which is equal in rows of one candidate, and null in rows of errors."""
    content, path = pl.col("content"), pl.col("path")
    candidate = content
    content_and_measurements = content + " " + pl.col("measurements_hash").cast(pl.String)

    # If one table gives a content two sets of measurements, a user has made new rows by editing.
    # Between tables that says nothing, as another release may have measured the file.
    versions = keys.filter(content.is_duplicated()).unique(
        ["origin", "content", "measurements_hash"]
    )
    edited = versions.filter(pl.struct("origin", "content").is_duplicated())["content"].drop_nulls()
    if not edited.is_empty():
        is_edited = content.is_in(edited.implode())
        candidate = pl.when(is_edited).then(content_and_measurements).otherwise(candidate)

    # Someone else's table may have neither IDs nor our features. Its rows can then be recognised
    # only by their paths, and a row with no path is taken to be like no other.
    is_anonymous = (pl.col("id") == "") & ~pl.col("has_features")
    if not keys.filter(is_anonymous, ~pl.col("has_error")).is_empty():
        has_borrowed_id = content != pl.col("measurements_hash").cast(pl.String)
        where = pl.when(path != "").then(path).otherwise(pl.col("row").cast(pl.String))
        candidate = (
            pl.when(is_anonymous & ~has_borrowed_id)
            .then(content + " " + where)
            .otherwise(candidate)
        )
    return keys.with_columns(candidate=candidate)


def _drop_repeats(keys: pl.DataFrame) -> pl.DataFrame:
    return keys.filter(pl.struct("path", "candidate").is_last_distinct())


def _drop_superseded_errors(keys: pl.DataFrame) -> pl.DataFrame:
    if not keys["has_error"].any():
        return keys
    return keys.filter(~pl.col("has_error") | pl.col("path").is_last_distinct())


def _keep_latest_at_each_path(keys: pl.DataFrame) -> pl.DataFrame:
    path = pl.col("path")
    says_file_is_missing = pl.col("has_error") & pl.col("was_missing")
    if not keys.filter(says_file_is_missing).is_empty():
        keys = keys.filter(~(says_file_is_missing & path.is_duplicated()))
    return keys.filter(path.is_last_distinct() | (path == ""))


def _drop_moved_rows(
    keys: pl.DataFrame, find_departed: Callable[[pl.DataFrame], pl.Series]
) -> pl.DataFrame:
    candidate, has_departed = pl.col("candidate"), pl.col("has_departed")
    at_several_paths = keys.filter(candidate.is_not_null(), candidate.is_duplicated())
    at_several_paths = at_several_paths.with_columns(has_departed=find_departed(at_several_paths))
    still_there = at_several_paths.filter(~has_departed)["candidate"]
    moved = at_several_paths.filter(has_departed, candidate.is_in(still_there.implode()))
    return keys.filter(~pl.col("row").is_in(moved["row"].implode()))
