"""Read and write HDF5 tables. Each column is a plain dataset at the top level of the file."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import h5py
import numpy as np
import polars as pl

from candsift.errors import CandsiftError
from candsift.features.registry import FEATURES

FORMAT_VERSION = 1
_VERSION_ATTRIBUTE = "candsift_format_version"
_SHARDS_ATTRIBUTE = "candsift_shards"
_ROWS_READ_AT_ONCE = 50_000
# HDF5 stores a dataset in blocks. Small ones keep a small table small, and large ones are quicker.
_FEWEST_BLOCK_ROWS = 256
_MOST_BLOCK_ROWS = 8192
# These are numpy's codes for kinds of data: bytes and objects; booleans, integers and floats.
_TEXT_KINDS = "SO"
_NUMBER_KINDS = "biuf"
# HDF5 has no null, and an integer cannot be NaN.
_MISSING_INTEGER = -1


def read_hdf5(path: Path) -> pl.DataFrame:
    """Return the whole table."""
    with _open_table(path) as (file, columns):
        return pl.DataFrame([_read_column(name, file[name]) for name in columns])


def read_hdf5_chunks(path: Path, is_wanted: Callable[[str], bool]) -> Iterator[pl.DataFrame]:
    """Yield the table some rows at a time, and always at least one chunk.

    A column that is not wanted is filled with nulls, which still shows that the table has it.
    """
    with _open_table(path) as (file, columns):
        unwanted = [pl.lit(None).alias(name) for name in columns if not is_wanted(name)]
        datasets = {name: file[name] for name in filter(is_wanted, columns)}
        for rows in _split_into_chunks(len(file[columns[0]])):
            chunk = pl.DataFrame(
                [_read_rows(name, dataset, rows) for name, dataset in datasets.items()]
            )
            yield chunk.with_columns(unwanted)


def read_hdf5_shards(path: Path) -> str:
    """Return the table's record of the shards that it holds, or "" if it has none."""
    with _open_table(path) as (file, _):
        return str(file.attrs.get(_SHARDS_ATTRIBUTE, ""))


def is_rewritable(path: Path) -> bool:
    """Return whether a file is a table of ours, with nothing that rewriting it would lose."""
    try:
        with _open_table(path) as (file, columns):
            attributes = set(file.attrs) - {_SHARDS_ATTRIBUTE}
            has_only_columns = set(file) == set(columns)
            return attributes == {_VERSION_ATTRIBUTE} and has_only_columns and "path" in columns
    except CandsiftError:
        return False


def write_hdf5(stream: IO[bytes], chunks: Iterable[pl.DataFrame], shards: str = "") -> None:
    """Write the chunks' rows as one table, with `shards` as its record of the shards it holds."""
    with h5py.File(stream, "w", track_order=True, rdcc_nbytes=0) as file:
        file.attrs[_VERSION_ATTRIBUTE] = FORMAT_VERSION
        if shards:
            file.attrs[_SHARDS_ATTRIBUTE] = shards
        for chunk in chunks:
            for column in chunk:
                _append_to_column(file, column)


def _append_to_column(file: h5py.File, column: pl.Series) -> None:
    values = _to_storable(column)
    name = column.name.replace("/", "_")  # A slash would make an HDF5 group.
    if name not in file:
        dtype = h5py.string_dtype() if column.dtype == pl.String else values.dtype
        block_rows = min(max(len(values), _FEWEST_BLOCK_ROWS), _MOST_BLOCK_ROWS)
        file.create_dataset(name, shape=(0,), dtype=dtype, maxshape=(None,), chunks=(block_rows,))
        if name in FEATURES:
            file[name].attrs["meaning"] = FEATURES[name].meaning
    dataset = file[name]
    start = len(dataset)
    dataset.resize((start + len(values),))
    dataset[start:] = values


def _to_storable(column: pl.Series) -> np.ndarray:
    """Return a column's values with no nulls, and with booleans as 0 and 1."""
    if column.dtype == pl.String:
        return column.fill_null("").to_numpy()
    if column.dtype.is_float():
        return column.fill_null(np.nan).to_numpy()
    if column.dtype == pl.Boolean:
        column = column.cast(pl.Int8)
    return column.fill_null(_MISSING_INTEGER).to_numpy()


@contextmanager
def _open_table(path: Path) -> Iterator[tuple[h5py.File, list[str]]]:
    """Yield the open file and the names of its columns, which are the datasets of equal length."""
    try:
        # Tables are only ever replaced whole, so HDF5's locks, which NFS often lacks, can be off.
        with h5py.File(path, "r", locking=False) as file:
            version = file.attrs.get(_VERSION_ATTRIBUTE, FORMAT_VERSION)
            if version > FORMAT_VERSION:
                raise CandsiftError(
                    f"{path}: has format version {version}, which is too new to read; "
                    "upgrade candsift"
                )
            lengths = {name: len(item) for name, item in file.items() if _may_be_column(item)}
            if not lengths:
                raise CandsiftError(f"{path}: is HDF5, but has no columns at its top level")
            n_rows = lengths.get("path", max(lengths.values()))
            yield file, [name for name, length in lengths.items() if length == n_rows]
    except (OSError, KeyError, RuntimeError, TypeError, UnicodeError) as error:
        raise CandsiftError(f"{path}: is not a readable HDF5 file: {error}") from error


def _may_be_column(item: object) -> bool:
    return (
        isinstance(item, h5py.Dataset)
        and item.ndim == 1
        and item.dtype.kind in _NUMBER_KINDS + _TEXT_KINDS
    )


def _split_into_chunks(n_rows: int) -> list[slice]:
    """Return slices that cover the rows. A table with no rows gets one too."""
    starts = range(0, max(n_rows, 1), _ROWS_READ_AT_ONCE)
    return [slice(start, start + _ROWS_READ_AT_ONCE) for start in starts]


def _read_column(name: str, dataset: h5py.Dataset) -> pl.Series:
    if dataset.dtype.kind not in _TEXT_KINDS:
        return _read_rows(name, dataset, slice(None))
    # Text passes through Python objects, which would take much memory all at once.
    return pl.concat(_read_rows(name, dataset, rows) for rows in _split_into_chunks(len(dataset)))


def _read_rows(name: str, dataset: h5py.Dataset, rows: slice) -> pl.Series:
    values = dataset[rows]
    if values.dtype.kind in _TEXT_KINDS:
        return pl.Series(name, values.tolist(), pl.Binary).cast(pl.String)
    in_native_byte_order = values.astype(values.dtype.newbyteorder("="), copy=False)
    return pl.Series(name, in_native_byte_order)
