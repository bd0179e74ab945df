"""Read a column's values. A table that lacks the column gives empty texts or NaN."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from candsift.readers.formats import ID_PATTERN, READERS
from candsift.readers.moves import Sought
from candsift.readers.reader import MIDDLE


def has_numbers(table: pl.DataFrame, name: str) -> bool:
    """Return whether the table has this column, and it holds numbers or booleans."""
    if name not in table.columns:
        return False
    dtype = table[name].dtype
    return dtype.is_numeric() or dtype == pl.Boolean


def get_numbers(table: pl.DataFrame, name: str) -> np.ndarray:
    """Return a column as floats, with NaN for whatever is missing or is not a finite number."""
    if not has_numbers(table, name):
        return np.full(len(table), np.nan)
    values = table[name].cast(pl.Float64).to_numpy()
    return np.where(np.isfinite(values), values, np.nan)


def get_texts(table: pl.DataFrame, name: str) -> pl.Series:
    """Return a column as text, with "" for whatever is missing."""
    if name not in table.columns:
        return pl.repeat("", len(table), eager=True).alias(name)
    return table[name].cast(pl.String).fill_null("")


def get_ids(table: pl.DataFrame) -> pl.Series:
    """Return each row's candidate ID, or "" if it has none. A user's serial number is not one."""
    ids = get_texts(table, "id").str.strip_chars().str.to_lowercase()
    return ids.zip_with(ids.str.contains(ID_PATTERN), pl.Series([""]))


def get_refined_numbers(table: pl.DataFrame, name: str) -> np.ndarray:
    """Return the second look's value of a column, or the stored value where a row has none."""
    refined = get_numbers(table, f"refined_{name}")
    return np.where(np.isnan(refined), get_numbers(table, name), refined)


def use_refined_values(table: pl.DataFrame) -> pl.DataFrame:
    """Return the table with the second look's period, DM and S/N in place of the stored ones."""
    return table.with_columns(
        pl.Series(name, get_refined_numbers(table, name), nan_to_null=True)
        for name in ("period", "dm", "snr")
    )


def get_period_epochs(table: pl.DataFrame) -> np.ndarray:
    """Return when each row's period holds, as a fraction of its observation: 0 is the start."""
    epochs = {name: reader.period_epoch for name, reader in READERS.items()}
    formats = get_texts(table, "format")
    return formats.replace_strict(epochs, default=MIDDLE, return_dtype=pl.Float64).to_numpy()


def make_feature_matrix(table: pl.DataFrame, names: list[str]) -> np.ndarray:
    """Return these columns, which must exist, as [row, feature], with NaN for what is not finite.

    The type is float32, as that is what a saved model computes in.
    """
    matrix = np.empty((len(table), len(names)), np.float32)
    for index, name in enumerate(names):
        matrix[:, index] = table[name].cast(pl.Float32).to_numpy()
    matrix[np.isinf(matrix)] = np.nan
    return matrix


def list_sought_files(table: pl.DataFrame) -> Iterator[Sought]:
    """Return, for each row, what is needed to find its file and to recognise it."""
    columns = pl.DataFrame(
        {
            "path": get_texts(table, "path"),
            "real_path": get_texts(table, "real_path"),
            "id": get_ids(table),
            "period": get_numbers(table, "period"),
            "dm": get_numbers(table, "dm"),
        }
    )
    return map(Sought._make, columns.select(Sought._fields).iter_rows())
