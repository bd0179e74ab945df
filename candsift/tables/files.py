"""Read a table in the format that its content shows, and write one in that of its extension."""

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
from candsift.tables.column_names import standardise_list_names
from candsift.tables.columns import RANKED_COLUMNS_OF_0_2, RANKED_TEXTS, SHARD
from candsift.tables.delimited import read_delimited, write_delimited
from candsift.tables.missing_header import refuse_list_without_header

HDF5_MAGIC = b"\x89HDF\r\n\x1a\n"
HDF5_EXTENSIONS = (".h5", ".hdf5", ".hdf")
Writer = Callable[[IO[bytes], Iterable[pl.DataFrame]], None]

_PARQUET_MAGIC = b"PAR1"
# A JSON table is an array of rows, perhaps empty, or else has one row on each line.
_JSON_START = re.compile(rb'\s*(?P<array>\[)?\s*(\{\s*"|\]\s*$)')
# The keyword starts a line, or follows a byte order mark, whose last byte is BF.
_ARFF_KEYWORD = re.compile(rb"(^|[\r\n\xbf])[ \t]*@(relation|attribute)\s", re.IGNORECASE)
# This much of a file tells its format, even if an ARFF file opens with long comments.
_START_BYTES = 2**16
# This much holds the whole header of one of our ranked lists.
_RANKED_HEADER_BYTES = 2000


def read_table(path: str | Path) -> pl.DataFrame:
    """Return the table in an HDF5, Parquet, JSON or ARFF file, or in CSV or the like."""
    path = Path(path)
    try:
        return _read_by_content(path)
    except OSError as error:
        raise CandsiftError(f"{path}: cannot be read: {error.strerror}") from error
    except UnicodeError as error:
        raise CandsiftError(
            f"{path}: is neither HDF5 nor UTF-8 text; from a spreadsheet, save it as CSV UTF-8"
        ) from error
    except (pl.exceptions.PolarsError, csv.Error) as error:
        cause, _, _ = str(error).partition("\n")
        raise CandsiftError(f"{path}: cannot be read as a table: {cause}") from error


def read_columns(path: Path, wanted: Sequence[str]) -> pl.DataFrame:
    """Return those of the wanted columns that a table has, or all its columns if it has no header.

    This is quick for a ranked list as we wrote it, since its other columns are not parsed.
    """
    # If the quick way fails, `read_table` either copes or says what is wrong.
    with suppress(OSError, pl.exceptions.PolarsError), path.open("rb") as stream:
        start = stream.read(_RANKED_HEADER_BYTES)
        if start.startswith(_PARQUET_MAGIC):
            columns = pl.selectors.by_name(wanted, require_all=False)
            return _scan_parquet(path).select(columns).collect()
        if start.startswith(",".join(RANKED_COLUMNS_OF_0_2).encode()) and b"\n" in start:
            return _read_ranked_csv_columns(path, wanted)
    table = read_table(path)
    return table.select(name for name in table.columns if name in wanted)


def write_table(path: str | Path, chunks: Iterable[pl.DataFrame], shards: str = "") -> None:
    """Replace the file with the chunks' rows, holding one chunk at a time.

    `shards` is the record of the shards that the table holds. HDF5 keeps it in an attribute, and
    the other formats in a column.
    """
    write: Callable[..., None] = choose_writer(path)
    if shards and Path(path).suffix.lower() in HDF5_EXTENSIONS:
        write = partial(write, shards=shards)
    elif shards:
        chunks = (chunk.with_columns(pl.lit(shards).alias(SHARD)) for chunk in chunks)
    with replace_atomically(path) as scratch, scratch.open("wb+") as stream:
        write(stream, chunks)


def choose_writer(path: str | Path) -> Writer:
    """Return the function that writes the format of the path's file extension."""
    extension = Path(path).suffix.lower()
    if extension in HDF5_EXTENSIONS:
        from candsift.tables.hdf5 import write_hdf5

        return write_hdf5
    if extension == ".csv":
        return write_delimited
    if extension == ".arff":
        return write_arff
    raise CandsiftError(f"{path}: a table's name must end in .h5, .csv or .arff")


def _read_by_content(path: Path) -> pl.DataFrame:
    with path.open("rb") as stream:
        start = stream.read(_START_BYTES)
    if start.startswith(HDF5_MAGIC):
        from candsift.tables.hdf5 import read_hdf5

        return read_hdf5(path)
    if start.startswith(_PARQUET_MAGIC):
        return _scan_parquet(path).collect()
    json_start = _JSON_START.match(start)
    if json_start:
        if json_start["array"]:
            table = _read_json_arrays(path)
        else:
            table = pl.read_ndjson(path, infer_schema_length=None)
        return _standardise_list_header(table.lazy()).collect()
    if b"\0" in start:  # The file is binary, or is UTF-16.
        raise UnicodeError
    if _ARFF_KEYWORD.search(start):
        return read_arff(path)
    refuse_list_without_header(path, start)
    return read_delimited(path)


def _read_json_arrays(path: Path) -> pl.DataFrame:
    """Read an array of rows, or several that were joined with `cat`."""
    try:
        return pl.read_json(path, infer_schema_length=None)
    except pl.exceptions.PolarsError:
        without_empty_arrays = re.sub(rb"\[\s*\](?=\s*(\[|$))", b"", path.read_bytes())
        one_array = re.sub(rb"\}\s*\]\s*\[\s*\{", b"},{", without_empty_arrays)
        return pl.read_json(one_array, infer_schema_length=None)


def _read_ranked_csv_columns(path: Path, wanted: Sequence[str]) -> pl.DataFrame:
    texts = pl.scan_csv(path, infer_schema=False, glob=False)
    columns = [
        pl.col(name) if name in RANKED_TEXTS else pl.col(name).cast(pl.Float64)
        for name in texts.collect_schema()
        if name in wanted
    ]
    return texts.select(columns).collect(engine="streaming")


def _scan_parquet(path: Path) -> pl.LazyFrame:
    return _standardise_list_header(pl.scan_parquet(path, glob=False))


def _standardise_list_header(table: pl.LazyFrame) -> pl.LazyFrame:
    names = table.collect_schema().names()
    return table.rename(dict(zip(names, standardise_list_names(names), strict=True)))
