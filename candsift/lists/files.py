"""Write a ranked list to a file, and check and tidy one that has been read back."""

from collections.abc import Callable
from pathlib import Path
from typing import IO

import polars as pl

from candsift.atomic import replace_atomically
from candsift.errors import CandsiftError
from candsift.lists.headers import LIST_COLUMNS
from candsift.lists.joining import sort_best_first
from candsift.readers.names import has_candidate_extension
from candsift.tables.delimited import write_delimited
from candsift.tables.values import get_texts

_NUMBER_COLUMNS = ("rank", "score", "period", "dm", "snr", "group", "group_best", "group_size")
_WRITERS_BY_EXTENSION: dict[str, Callable[[pl.DataFrame, IO[bytes]], object]] = {
    ".tsv": lambda ranked, stream: write_delimited(stream, [ranked], "\t"),
    ".json": lambda ranked, stream: stream.write(ranked.write_json().encode()),
    ".jsonl": pl.DataFrame.write_ndjson,
    ".parquet": pl.DataFrame.write_parquet,
}
# A file with one of these extensions is expected to hold a format that we do not write lists in.
_EXTENSIONS_OF_OTHER_FORMATS = (
    *(".h5", ".hdf5", ".arff", ".joblib", ".xlsx", ".xls", ".ods", ".html", ".xml", ".png"),
    *(".gz", ".bz2", ".xz", ".zip", ".tar", ".feather", ".arrow", ".npy", ".npz", ".pkl"),
)


def is_name_for_a_list(path: Path) -> bool:
    """Return whether a list may have this name, which is so unless it suggests another format."""
    if has_candidate_extension(str(path)):
        return False
    return path.suffix.lower() not in _EXTENSIONS_OF_OTHER_FORMATS


def write_ranked(ranked: pl.DataFrame, path: Path) -> None:
    """Write a list as .tsv, .json, .jsonl or .parquet, or as CSV for any other file extension."""
    write = _WRITERS_BY_EXTENSION.get(path.suffix.lower())
    with replace_atomically(path) as scratch, scratch.open("wb") as stream:
        if write:
            write(ranked, stream)
        else:
            write_delimited(stream, [ranked])


def is_ranked(table: pl.DataFrame) -> bool:
    """Return whether a table is a ranked list or a list of sources."""
    return set(table.columns) >= LIST_COLUMNS


def parse_ranked(table: pl.DataFrame, file: Path) -> pl.DataFrame:
    """Return the rows of a list that name a candidate, best first, however they had been sorted.

    `file` is where the table was read from, and is named in errors.
    """
    if not is_ranked(table):
        raise CandsiftError(
            f"{file}: is not a ranked list, because it lacks the column path or the column score. "
            "Make one with: candsift score INPUT -o ranked.csv"
        )
    has_path = get_texts(table, "path") != ""
    if not has_path.all():
        table = table.filter(has_path)
    if table.is_empty():
        raise CandsiftError(
            f"{file}: lists no candidate files, because its column path is empty. "
            "Score the candidate files, or a feature table that names them."
        )
    numbers = pl.col(name for name in _NUMBER_COLUMNS if name in table.columns)
    return sort_best_first(
        table.with_columns(numbers.cast(pl.Float64, strict=False).fill_nan(None))
    )
