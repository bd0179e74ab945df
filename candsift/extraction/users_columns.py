"""Columns that a user added to a table, such as labels. They follow the content, never the name."""

from collections.abc import Iterable

import polars as pl

from candsift.tables.columns import SCHEMA

_CONTENT, _FOUND = "__content", "__found"


class UsersColumns:
    def __init__(self, chunks: Iterable[pl.DataFrame], contents: pl.Series) -> None:
        """`contents` has a number for each row's content, and 0 for a file that was unreadable."""
        own, start = [], 0
        for chunk in chunks:
            if names := [name for name in chunk.columns if name not in SCHEMA]:
                content = contents.slice(start, len(chunk)).alias(_CONTENT)
                own.append(chunk.select(content, "path", *names))
            start += len(chunk)
        empty = pl.DataFrame(schema={_CONTENT: contents.dtype, "path": pl.String})
        rows = pl.concat([empty, *own], how="diagonal_relaxed")
        self._names = rows.drop(_CONTENT, "path").columns
        self._by_place = rows.unique([_CONTENT, "path"], keep="last").with_columns(
            pl.lit(True).alias(_FOUND)
        )
        self._by_content = (
            rows.filter(pl.col(_CONTENT) != 0).unique(_CONTENT, keep="last").drop("path")
        )

    def count_lost(self, contents_kept: pl.Series) -> int:
        return int((~self._by_content[_CONTENT].is_in(contents_kept.implode())).sum())

    def added_to(self, rows: pl.DataFrame, contents: pl.Series) -> pl.DataFrame:
        """Two copies of one content each keep their own values."""
        if not self._names:
            return rows
        keys = rows.select("path", contents.alias(_CONTENT))
        same = keys.join(self._by_place, [_CONTENT, "path"], "left", maintain_order="left")
        moved = keys.join(self._by_content, _CONTENT, "left", maintain_order="left")
        was_there = same[_FOUND].fill_null(False)
        return rows.with_columns(
            same[name].zip_with(was_there, moved[name]) for name in self._names
        )
