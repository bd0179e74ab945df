"""Read the names of a table's columns from its first bytes, without reading the whole table."""

import re
from pathlib import Path

import polars as pl

from candsift.tables.column_names import standardise_list_names

START_BYTES = 1 << 16
"""How much of a file is read to tell what kind of file it is."""

PARQUET_MAGIC = b"PAR1"
LIST_COLUMNS = {"path", "score"}
"""A table with these columns is a ranked list or a list of sources."""


def read_start(path: Path) -> bytes:
    """Return the first `START_BYTES` of a file, or no bytes if it is not a regular file."""
    if not path.is_file():
        return b""
    with path.open("rb") as stream:
        return stream.read(START_BYTES)


def is_list_file(path: Path) -> bool:
    """Return whether a file begins with the header of a list, even one that a user has edited."""
    names = standardise_list_names(read_column_names(path, read_start(path)))
    return set(names) >= LIST_COLUMNS


def read_column_names(path: Path, start: bytes) -> list[str]:
    """Return the column names of a Parquet, ARFF, JSON or CSV file that begins with `start`."""
    if start.startswith(PARQUET_MAGIC):
        try:
            return list(pl.read_parquet_schema(path))
        except pl.exceptions.PolarsError:
            return []
    text = start.decode("utf-8-sig", "replace").lstrip()
    if text.startswith("@relation"):
        return re.findall(r"(?m)^@attribute (\S+)", text)
    if text.startswith(("[", "{")):
        return _find_json_keys(text)
    first_line = re.split(r"[\r\n]", text, maxsplit=1)[0]
    return [name.strip('" ') for name in re.split(r"[,;\t]", first_line)]


def _find_json_keys(text: str) -> list[str]:
    """Return the keys of the first row. The text may be cut short, so it cannot be parsed."""
    if text.strip() == "[]":
        # This is how a list with no rows is written, and it names no columns.
        return ["rank", "score", "path"]
    # Text values are removed first, because they can hold braces and colons.
    without_texts = re.sub(r':\s*"(\\.|[^"\\])*"', ":", text)
    first_row, _, _ = without_texts.partition("}")
    return re.findall(r'"([^"]*)"\s*:', first_row)
