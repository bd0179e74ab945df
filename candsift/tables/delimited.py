"""Read CSV and its relatives as people save them, and write CSV."""

import io
import re
from collections.abc import Iterable
from itertools import chain, islice
from pathlib import Path
from typing import IO

import polars as pl

from candsift.tables.cells import LINE, SAMPLE_ROWS, infer_column_types
from candsift.tables.numerals import uses_decimal_comma
from candsift.tables.text_layout import (
    BYTE_ORDER_MARK,
    COMMENT_PATTERN,
    HEADER_CELLS_COMPARED,
    TOTALS_PATTERN,
    Layout,
    find_layout,
    get_column,
)

_ROWS_WRITTEN_AT_ONCE = 50_000
# A spreadsheet takes a cell that starts with one of these for a formula.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def read_delimited(path: Path) -> pl.DataFrame:
    """Return the table in a text file, which may have any usual separator, a title and comments."""
    with path.open(encoding="utf-8-sig", newline="") as stream:
        lines = list(islice(stream, SAMPLE_ROWS))
    layout = find_layout(lines, path)
    cells = _scan_cells(path, layout, lines[layout.first_line]).filter(_is_data_row(layout))
    sample = {name: get_column(layout.sample_rows, index) for index, name in layout.names.items()}
    decimal_comma = uses_decimal_comma(chain(*layout.sample_rows), layout.separator, str(path))
    table = infer_column_types(cells, sample, decimal_comma=decimal_comma, source=str(path))
    return table.drop(name for name in layout.later_columns if table[name].is_null().all())


def write_delimited(
    stream: IO[bytes], chunks: Iterable[pl.DataFrame], separator: str = ","
) -> None:
    """Write the chunks' rows under one header. NaN is written as an empty cell."""
    needs_header = True
    for chunk in chunks:
        # Even a chunk with no rows is written, for the sake of its header.
        for start in range(0, max(len(chunk), 1), _ROWS_WRITTEN_AT_ONCE):
            rows = escape_formulas(chunk.slice(start, _ROWS_WRITTEN_AT_ONCE)).fill_nan(None)
            # polars would hide why a write to the stream failed, such as a full disk.
            buffer = io.BytesIO()
            rows.write_csv(buffer, include_header=needs_header, separator=separator)
            stream.write(buffer.getbuffer())
            needs_header = False


def escape_formulas(table: pl.DataFrame) -> pl.DataFrame:
    """Return the table with no text that a spreadsheet would run as a formula.

    Such text gets a leading "'". A path gets "./" instead, so that it still finds its file.
    Empty text becomes null, which is written without quotes.
    """
    texts = pl.col(pl.String)
    table = table.with_columns(pl.when(texts.str.len_bytes() > 0).then(texts))
    # Few columns have any formulas, and looking is much quicker than replacing.
    has_formulas = table.select(_is_formula(texts).any())
    escaped = []
    for name in has_formulas.columns:
        if has_formulas[name].item():
            text = pl.col(name)
            prefix = "./" if name.endswith("path") else "'"
            escaped.append(
                pl.when(_is_formula(text)).then(prefix + text).otherwise(text).alias(name)
            )
    return table.with_columns(escaped)


def _is_formula(text: pl.Expr) -> pl.Expr:
    return text.str.head(1).is_in(_FORMULA_STARTS)


def _scan_cells(path: Path, layout: Layout, first_line: str) -> pl.LazyFrame:
    """Return every line from the table's first as text cells, with its line number in LINE."""
    cells = pl.scan_csv(
        _tidy_for_polars(path, layout, first_line),
        has_header=False,
        separator=layout.separator,
        skip_lines=layout.first_line,
        schema={str(index): pl.String for index in range(layout.n_columns)},
        glob=False,
    )
    named = [pl.col(str(index)).alias(name) for index, name in layout.names.items()]
    return cells.with_row_index(LINE, offset=layout.first_line + 1).select(LINE, *named)


def _tidy_for_polars(path: Path, layout: Layout, first_line: str) -> Path | bytes:
    """Return the path if polars can read the file as it is, or else its text, tidied."""
    separator = layout.separator
    spaces_before_quote = re.compile(rf'(?<={re.escape(separator)}) +"')
    needs_tidying = (
        layout.later_columns
        or separator == " "
        or first_line.endswith("\r")
        or spaces_before_quote.search(first_line)
    )
    if not needs_tidying:
        return path
    text = path.read_text(encoding="utf-8-sig")  # This turns any line ending into "\n".
    # polars needs the first line to have as many cells as any other.
    header = first_line.rstrip("\r\n")
    text = text.replace(header, separator.join([header, *layout.later_columns]), 1)
    if separator == " ":
        # Spaces at either end of a line are removed, and a run of spaces becomes one.
        text = re.sub(r"(?m)^ +| +$|(?<= ) +", "", text)
    return spaces_before_quote.sub('"', text).encode()


def _is_data_row(layout: Layout) -> pl.Expr:
    """Return a test that a row is not empty, a comment, a header or a row of totals."""
    cells = {index: pl.col(name).str.strip_chars() for index, name in layout.names.items()}
    first, *others = cells.values()
    is_data = pl.any_horizontal(cell != "" for cell in cells.values())

    are_others_empty = pl.all_horizontal(True, *(cell.fill_null("") == "" for cell in others))
    is_comment = first.str.contains(COMMENT_PATTERN) | (
        first.str.starts_with("#") & are_others_empty
    )
    is_data &= ~is_comment.fill_null(False)

    if layout.header:
        is_data &= _differs_from_header(cells, layout.header)

    if "path" in layout.names.values():
        # A spreadsheet's totals are marked in its first column, or among the paths.
        is_total = first.str.contains(TOTALS_PATTERN) | pl.col("path").str.contains(TOTALS_PATTERN)
        is_data &= ~is_total.fill_null(False)
    return is_data


def _differs_from_header(cells: dict[int, pl.Expr], header: list[str]) -> pl.Expr:
    """Return a test that a row is not the header, which recurs in tables joined with `cat`."""
    titled = [index for index, title in enumerate(header) if title and index in cells]
    differences = []
    for index in titled[:HEADER_CELLS_COMPARED]:
        unquoted = (
            cells[index].str.strip_chars_start(BYTE_ORDER_MARK + '"').str.strip_chars_end('"')
        )
        differences.append(unquoted.str.to_lowercase().ne_missing(header[index].lower()))
    return pl.any_horizontal(differences)
