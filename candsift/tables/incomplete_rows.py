"""Handle rows that lack some columns, or that have no numbers because their file was unreadable."""

from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from candsift.features.registry import MEASURED_COLUMNS
from candsift.tables.columns import SCHEMA


def stack_tables(tables: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Return the tables one under another.

    If a table lacks a measured column that another has, its rows name that in `missing_columns`.
    """
    all_columns = set().union(*(table.columns for table in tables))
    measured = [name for name in MEASURED_COLUMNS if name in all_columns]
    noted = [_note_missing_columns(table, measured) for table in tables]
    return pl.concat(noted, how="diagonal_relaxed", rechunk=False)


def _note_missing_columns(table: pl.DataFrame, expected: list[str]) -> pl.DataFrame:
    present = set(table.columns)
    missing = [name for name in expected if name not in present]
    if not missing:
        return table
    earlier_note = pl.col("missing_columns") if "missing_columns" in present else pl.lit("")
    note = earlier_note.fill_null("") + " " + " ".join(missing)
    return table.with_columns(missing_columns=note.str.strip_chars())


def add_missing_columns(table: pl.DataFrame) -> pl.DataFrame:
    """Return the table with every column of SCHEMA. Those that it lacked are null."""
    return stack_tables([pl.DataFrame(schema=SCHEMA), rename_user_ids(table)])


def rename_user_ids(table: pl.DataFrame) -> pl.DataFrame:
    """Rename a user's own column `id` to `user_id`. In version 1 tables that name was free."""
    if "id" not in table.columns or table["id"].dtype == pl.Null:
        return table
    is_ours = table["id"].dtype == pl.String and "real_path" in table.columns
    return table if is_ours else table.rename({"id": "user_id"})


def find_rows_lacking(table: pl.DataFrame, names: Iterable[str]) -> np.ndarray:
    """Return, for each row, whether it came without any of these columns."""
    if table.schema.get("missing_columns") != pl.String:
        return np.zeros(len(table), bool)
    wanted = set(names)
    notes = table["missing_columns"]
    relevant = [note for note in notes.unique().drop_nulls() if wanted.intersection(note.split())]
    return notes.is_in(relevant).fill_null(False).to_numpy()


def drop_unreadable_rows(table: pl.DataFrame) -> pl.DataFrame:
    """Return the table without the rows that record an error."""
    if "error" not in table.columns or table.schema["error"] != pl.String:
        return table
    is_readable = table["error"].fill_null("") == ""
    return table if is_readable.all() else table.filter(is_readable)
