"""HDF5 tables: one plain dataset a column, at the top of the file."""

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
_CHUNK_ROWS = 50_000


def read_hdf5(path: Path) -> pl.DataFrame:
    with _opened(path) as (file, columns):
        return pl.DataFrame([_column(name, file[name]) for name in columns])


def read_hdf5_chunks(path: Path, is_wanted: Callable[[str], bool]) -> Iterator[pl.DataFrame]:
    """A column that is not wanted is left empty, so it still shows that the table has it."""
    with _opened(path) as (file, columns):
        unwanted = [pl.lit(None).alias(name) for name in columns if not is_wanted(name)]
        datasets = {name: file[name] for name in filter(is_wanted, columns)}
        for start in range(0, max(len(file[columns[0]]), 1), _CHUNK_ROWS):
            rows = slice(start, start + _CHUNK_ROWS)
            chunk = pl.DataFrame(
                [_slice(name, dataset, rows) for name, dataset in datasets.items()]
            )
            yield chunk.with_columns(unwanted)


def read_hdf5_shards(path: Path) -> str:
    with _opened(path) as (file, _):
        return str(file.attrs.get(_SHARDS_ATTRIBUTE, ""))


def is_rewritable(path: Path) -> bool:
    """Whether it is a table of ours, and holds nothing that rewriting it would lose."""
    try:
        with _opened(path) as (file, columns):
            attributes = set(file.attrs) - {_SHARDS_ATTRIBUTE}
            return attributes == {_VERSION_ATTRIBUTE} and {"path"} <= set(file) == set(columns)
    except CandsiftError:
        return False


def write_hdf5(stream: IO[bytes], chunks: Iterable[pl.DataFrame], shards: str = "") -> None:
    with h5py.File(stream, "w", track_order=True, rdcc_nbytes=0) as file:
        file.attrs[_VERSION_ATTRIBUTE] = FORMAT_VERSION
        if shards:
            file.attrs[_SHARDS_ATTRIBUTE] = shards
        for chunk in chunks:
            for column in chunk:
                _append(file, column)


def _append(file: h5py.File, column: pl.Series) -> None:
    column = column.cast(pl.Int8) if column.dtype == pl.Boolean else column
    is_text = column.dtype == pl.String
    values = column.fill_null(
        "" if is_text else np.nan if column.dtype.is_float() else -1
    ).to_numpy()
    name = column.name.replace("/", "_")
    if name not in file:
        kind = h5py.string_dtype() if is_text else values.dtype
        chunk_rows = min(max(len(values), 256), 8192)
        file.create_dataset(name, (0,), kind, maxshape=(None,), chunks=(chunk_rows,))
        if name in FEATURES:
            file[name].attrs["meaning"] = FEATURES[name].meaning
    dataset = file[name]
    start = len(dataset)
    dataset.resize((start + len(values),))
    dataset[start:] = values


@contextmanager
def _opened(path: Path) -> Iterator[tuple[h5py.File, list[str]]]:
    """The file and the names of its columns."""
    try:
        # Tables are only ever replaced whole, so HDF5's locks, which NFS often lacks, can be off.
        with h5py.File(path, "r", locking=False) as file:
            version = file.attrs.get(_VERSION_ATTRIBUTE, FORMAT_VERSION)
            if version > FORMAT_VERSION:
                raise CandsiftError(f"{path}: has format version {version}; upgrade candsift")
            lengths = {
                name: len(item)
                for name, item in file.items()
                if isinstance(item, h5py.Dataset) and item.ndim == 1 and item.dtype.kind in "biufSO"
            }
            if not lengths:
                raise CandsiftError(f"{path}: is HDF5, but has no columns at its top level")
            n_rows = lengths.get("path", max(lengths.values()))
            yield file, [name for name, length in lengths.items() if length == n_rows]
    except (OSError, KeyError, RuntimeError, TypeError, UnicodeError) as error:
        raise CandsiftError(f"{path}: is not a readable HDF5 file: {error}") from error


def _column(name: str, dataset: h5py.Dataset) -> pl.Series:
    if dataset.dtype.kind not in "SO":
        return _slice(name, dataset, slice(None))
    starts = range(0, max(len(dataset), 1), _CHUNK_ROWS)
    return pl.concat(_slice(name, dataset, slice(i, i + _CHUNK_ROWS)) for i in starts)


def _slice(name: str, dataset: h5py.Dataset, rows: slice) -> pl.Series:
    values = dataset[rows]
    if values.dtype.kind in "SO":
        return pl.Series(name, values.tolist(), pl.Binary).cast(pl.String)
    return pl.Series(name, values.astype(values.dtype.newbyteorder("="), copy=False))
