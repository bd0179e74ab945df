"""Turn columns of text cells into columns of numbers, however the numbers were typed."""

import polars as pl

from candsift.errors import CandsiftError
from candsift.tables.column_names import is_label_column
from candsift.tables.columns import SCHEMA, TEXT_COLUMNS
from candsift.tables.numerals import is_number, parse_numbers

MISSING = ("", "?", "-", "--", "*", "na", "n/a", "#n/a", "nan", "null", "none", "<na>")
"""The usual marks for a missing value, in lower case."""
LINE = "__line"
"""A working column that holds each row's line number, for messages."""
SAMPLE_ROWS = 200
"""A text table's layout and column types are decided from this many of its first rows."""


def is_missing(cell: str) -> bool:
    """Return whether a cell is empty, or holds a usual mark for a missing value."""
    return cell.strip().lower() in MISSING


def infer_column_types(
    cells: pl.LazyFrame, sample: dict[str, list[str]], *, decimal_comma: bool, source: str
) -> pl.DataFrame:
    """Return the table with its numeric columns as numbers, and the rest as text.

    `cells` are all text, and have a LINE column too. `sample` has the first cells of each column.
    `source` names the file in errors.
    """
    numeric = [name for name, values in sample.items() if _is_numeric_column(name, values)]
    texts = {name: pl.col(name).str.strip_chars() for name in sample}
    numbers = {name: texts[name].cast(pl.Float64, strict=False) for name in numeric}

    # Most tables need no more than this plain cast, which is quick.
    cast_failed = {f"?{name}": numbers[name].is_null() & (texts[name] != "") for name in numeric}
    table = cells.select(*(texts | numbers).values(), **cast_failed).collect(engine="streaming")
    unusual = [name for name in numeric if table[f"?{name}"].any()]
    table = table.drop(*cast_failed)

    # The columns that it fails on are read again, allowing for the ways that people type numbers.
    if unusual:
        again = cells.select(LINE, *(texts[name] for name in unusual)).collect()
        table = table.with_columns(
            _parse_column(again[name], again[LINE], sample[name], decimal_comma, source)
            for name in unusual
        )
    integers = [name for name in numeric if SCHEMA.get(name) == pl.Int64]
    return table.with_columns(pl.col(integers).cast(pl.Int64, strict=False))


def _is_numeric_column(name: str, values: list[str]) -> bool:
    """Return whether half or more of the values are numbers; in a column of labels, all must be."""
    if name in TEXT_COLUMNS:
        return False
    given = [value for value in values if not is_missing(value)]
    numbers = [value for value in given if is_number(value)]
    if is_label_column(name):
        return len(numbers) == len(given)
    return len(numbers) >= len(given) / 2


def _parse_column(
    texts: pl.Series, line_numbers: pl.Series, sample: list[str], decimal_comma: bool, source: str
) -> pl.Series:
    """Return a column as numbers, or as text if it proves to be text. A stray cell is an error."""
    values = parse_numbers(texts, decimal_comma)
    is_stray = values.is_null() & ~texts.str.to_lowercase().is_in(MISSING)
    if not is_stray.any():
        return values
    was_sample_empty = all(map(is_missing, sample))
    if is_label_column(texts.name) or was_sample_empty or values.is_null().all():
        return texts
    row = is_stray.arg_true()[0]
    raise CandsiftError(
        f"{source}, line {line_numbers[row]}: {texts[row]!r} in column {texts.name} is not a "
        "number; correct the cell, or leave it empty"
    )
