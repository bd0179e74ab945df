"""Carry the columns that a user added to a table, such as labels, over to the rewritten table.

A value follows its candidate's content, never its file's name.
"""

from collections.abc import Iterable

import polars as pl

from candsift.tables.columns import SCHEMA

NO_CONTENT = 0
"""What is given in place of the hash of a content, for a file that could not be read."""

# Working columns, under names that no user's column is likely to have.
_CONTENT = "__content"
_IS_FOUND = "__found"


class UsersColumns:
    """The values in a user's own columns, which can be looked up by content."""

    def __init__(self, chunks: Iterable[pl.DataFrame], contents: pl.Series) -> None:
        """Collect the values. `contents` has the hash of the content of each row of the chunks."""
        collected = [pl.DataFrame(schema={_CONTENT: contents.dtype, "path": pl.String})]
        start = 0
        for chunk in chunks:
            names = [name for name in chunk.columns if name not in SCHEMA]
            if names:
                content = contents.slice(start, len(chunk)).alias(_CONTENT)
                collected.append(chunk.select(content, "path", *names))
            start += len(chunk)
        rows = pl.concat(collected, how="diagonal_relaxed")
        self._names = rows.drop(_CONTENT, "path").columns
        self._by_content_and_path = rows.unique([_CONTENT, "path"], keep="last").with_columns(
            pl.lit(True).alias(_IS_FOUND)
        )
        readable = rows.filter(pl.col(_CONTENT) != NO_CONTENT)
        self._by_content = readable.unique(_CONTENT, keep="last").drop("path")

    def count_lost(self, contents_kept: pl.Series) -> int:
        """Return how many candidates had values, but are not among those that are kept."""
        is_kept = self._by_content[_CONTENT].is_in(contents_kept.implode())
        return int((~is_kept).sum())

    def add_to(self, rows: pl.DataFrame, contents: pl.Series) -> pl.DataFrame:
        """Return the rows with the user's columns. Two copies of a file keep their own values."""
        if not self._names:
            return rows
        keys = rows.select("path", contents.alias(_CONTENT))
        at_same_path = keys.join(
            self._by_content_and_path, on=[_CONTENT, "path"], how="left", maintain_order="left"
        )
        at_any_path = keys.join(self._by_content, on=_CONTENT, how="left", maintain_order="left")
        was_at_same_path = at_same_path[_IS_FOUND].fill_null(False)
        return rows.with_columns(
            at_same_path[name].zip_with(was_at_same_path, at_any_path[name]) for name in self._names
        )
