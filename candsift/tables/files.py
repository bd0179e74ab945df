"""Read a table by its content, and write one by its name's ending."""

import csv
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO

import polars as pl

from candsift.atomic import replace_atomically
from candsift.errors import CandsiftError
from candsift.tables.arff import read_arff, write_arff
from candsift.tables.columns import (
    RANKED_COLUMNS_OF_0_2,
    RANKED_TEXTS,
    SHARD,
    standardise_list_names,
)
from candsift.tables.delimited import read_delimited, write_delimited

HDF5_MAGIC = b"\x89HDF\r\n\x1a\n"
HDF5_ENDINGS = (".h5", ".hdf5", ".hdf")
Writer = Callable[[IO[bytes], Iterable[pl.DataFrame]], None]


def read_table(path: str | Path) -> pl.DataFrame:
    """A table in HDF5, Parquet, JSON or ARFF, or text with any usual separator."""
    path = Path(path)
    try:
        with path.open("rb") as stream:
            start = stream.read(1 << 16)
        if start.startswith(HDF5_MAGIC):
            from candsift.tables.hdf5 import read_hdf5

            return read_hdf5(path)
        if start.startswith(b"PAR1"):
            return _with_list_names(pl.scan_parquet(path, glob=False)).collect()
        if match := re.match(rb'\s*(\[)?\s*(\{\s*"|\]\s*$)', start):
            table = _read_json(path) if match[1] else pl.read_ndjson(path, infer_schema_length=None)
            return _with_list_names(table.lazy()).collect()
        if b"\0" in start:
            raise UnicodeError
        if re.search(rb"(?i)(^|[\r\n\xbf])[ \t]*@(relation|attribute)\s", start):
            return read_arff(path)
        return read_delimited(path)
    except OSError as error:
        raise CandsiftError(f"{path}: cannot be read: {error.strerror}") from error
    except UnicodeError as error:
        raise CandsiftError(
            f"{path}: is neither HDF5 nor UTF-8 text; from a spreadsheet, save it as CSV UTF-8"
        ) from error
    except (pl.exceptions.PolarsError, csv.Error) as error:
        cause = str(error).partition("\n")[0]
        raise CandsiftError(f"{path}: cannot be read as a table: {cause}") from error


def _read_json(path: Path) -> pl.DataFrame:
    """An array of rows, or several that were joined with `cat`."""
    try:
        return pl.read_json(path, infer_schema_length=None)
    except pl.exceptions.PolarsError:
        text = re.sub(rb"\[\s*\](?=\s*(\[|$))", b"", path.read_bytes())
        return pl.read_json(re.sub(rb"\}\s*\]\s*\[\s*\{", b"},{", text), infer_schema_length=None)


def _with_list_names(table: pl.LazyFrame) -> pl.LazyFrame:
    names = table.collect_schema().names()
    return table.rename(dict(zip(names, standardise_list_names(names), strict=True)))


def read_columns(path: Path, wanted: Sequence[str]) -> pl.DataFrame:
    """Those of them that a table has. Of a ranked list as we wrote it, only they are parsed."""
    with suppress(OSError, pl.exceptions.PolarsError), path.open("rb") as stream:
        start = stream.read(2000)
        if start.startswith(b"PAR1"):
            return (
                _with_list_names(pl.scan_parquet(path, glob=False))
                .select(pl.selectors.by_name(wanted, require_all=False))
                .collect()
            )
        if start.startswith(",".join(RANKED_COLUMNS_OF_0_2).encode()) and b"\n" in start:
            scanned = pl.scan_csv(path, infer_schema=False, glob=False)
            names = [name for name in scanned.collect_schema() if name in wanted]
            typed = (
                pl.col(name) if name in RANKED_TEXTS else pl.col(name).cast(pl.Float64)
                for name in names
            )
            return scanned.select(typed).collect(engine="streaming")
    table = read_table(path)
    is_unnamed = "column_1" in table.columns
    return table.select(name for name in table.columns if name in wanted or is_unnamed)


def write_table(path: str | Path, chunks: Iterable[pl.DataFrame], shards: str = "") -> None:
    """Replace the file with the chunks' rows, holding one chunk at a time."""
    write: Callable[..., None] = choose_writer(path)
    if shards and Path(path).suffix.lower() in HDF5_ENDINGS:
        write = partial(write, shards=shards)
    elif shards:
        chunks = (chunk.with_columns(pl.lit(shards).alias(SHARD)) for chunk in chunks)
    with replace_atomically(path) as scratch, scratch.open("wb+") as stream:
        write(stream, chunks)


def choose_writer(path: str | Path) -> Writer:
    ending = Path(path).suffix.lower()
    if ending in HDF5_ENDINGS:
        from candsift.tables.hdf5 import write_hdf5

        return write_hdf5
    if ending in (".csv", ".arff"):
        return write_delimited if ending == ".csv" else write_arff
    raise CandsiftError(f"{path}: a table's name must end in .h5, .csv or .arff")
