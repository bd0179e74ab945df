"""A ranked list on disk, and its candidates' files."""

from collections.abc import Callable
from pathlib import Path
from typing import IO

import polars as pl

from candsift.atomic import replace_atomically
from candsift.errors import CandsiftError
from candsift.lists.joining import sort_best_first
from candsift.readers.names import has_candidate_extension
from candsift.tables.columns import RANKED_COLUMNS, SOURCE_COLUMNS, get_texts
from candsift.tables.delimited import write_delimited

_NUMBERS = ("rank", "score", "period", "dm", "snr", "group", "group_best", "group_size")
_WRITERS: dict[str, Callable[[pl.DataFrame, IO[bytes]], object]] = {
    ".tsv": lambda ranked, stream: write_delimited(stream, [ranked], "\t"),
    ".json": lambda ranked, stream: stream.write(ranked.write_json().encode()),
    ".jsonl": pl.DataFrame.write_ndjson,
    ".parquet": pl.DataFrame.write_parquet,
}
# Endings that promise another format than CSV.
_NOT_WRITTEN = (
    *(".h5", ".hdf5", ".arff", ".joblib", ".xlsx", ".xls", ".ods", ".html", ".xml", ".png"),
    *(".gz", ".bz2", ".xz", ".zip", ".tar", ".feather", ".arrow", ".npy", ".npz", ".pkl"),
)


def can_write(path: Path) -> bool:
    return not has_candidate_extension(str(path)) and path.suffix.lower() not in _NOT_WRITTEN


def write_ranked(ranked: pl.DataFrame, path: Path) -> None:
    """In the format of its ending; CSV for any other."""
    with replace_atomically(path) as scratch, scratch.open("wb") as stream:
        if write := _WRITERS.get(path.suffix.lower()):
            write(ranked, stream)
        else:
            write_delimited(stream, [ranked])


def with_header(table: pl.DataFrame) -> pl.DataFrame:
    """A list that `head`, `grep` or `tail` took the header from is known by its first columns."""
    for header in (RANKED_COLUMNS, SOURCE_COLUMNS):
        # An empty column is left out as it is read, so each is named by its number.
        names = {f"column_{number}": name for number, name in enumerate(header, 1)}
        verdicts = get_texts(table, f"column_{header.index('verdict') + 1}")
        if "path" in table.columns and len(table) and verdicts.is_in(["pulsar", "nonpulsar"]).all():
            return table.rename(names, strict=False)
    return table


def is_ranked(table: pl.DataFrame) -> bool:
    return {"path", "score"} <= set(table.columns)


def parse_ranked(table: pl.DataFrame, source: Path) -> pl.DataFrame:
    """Its candidates, best first, however the list has been sorted."""
    table = with_header(table)
    if not is_ranked(table):
        raise CandsiftError(
            f"{source}: is not a ranked list, whose header has the columns path and score; "
            "make one with: candsift score INPUT -o ranked.csv"
        )
    if not (is_named := get_texts(table, "path") != "").all():
        table = table.filter(is_named)
    if table.is_empty():
        raise CandsiftError(f"{source}: lists no candidate files")
    numbers = pl.col(name for name in _NUMBERS if name in table.columns)
    return sort_best_first(
        table.with_columns(numbers.cast(pl.Float64, strict=False).fill_nan(None))
    )
