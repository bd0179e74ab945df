"""Work out from its first lines how a text table is laid out: its separator, title and header."""

import csv
import math
import re
from collections import Counter
from pathlib import Path
from statistics import mode
from typing import NamedTuple

from candsift.errors import CandsiftError
from candsift.readers.names import has_candidate_extension
from candsift.tables.cells import is_missing
from candsift.tables.column_names import (
    is_label_column,
    is_path_column,
    list_later_columns,
    standardise_names,
)
from candsift.tables.numerals import is_number

COMMENT_PATTERN = r"^#(#|\s|$)"
"""A first cell that starts a comment. "#DIV/0!" and "#1.pfd" do not."""
TOTALS_PATTERN = r"(?i)^\s*(grand |sub)?(total|sum|average|mean|count)s?:?\s*$"
"""A cell that marks a spreadsheet's row of totals."""
HEADER_CELLS_COMPARED = 4
"""A row that starts with this many of the header's cells is the header again."""
BYTE_ORDER_MARK = "\ufeff"

_SEPARATORS = "\t;,| "
_MAX_COLUMNS = 100_000
# Separators are compared to the nearest fifth of the rows, so that a title does not decide.
_AGREEMENT_STEPS = 5
# pandas names unnamed columns 0, 1, 2 and so on. A shorter row of that kind could well be data.
_FEWEST_NUMBERED_COLUMNS = 4


class Layout(NamedTuple):
    """Where a text table starts in its file, and what its columns are."""

    separator: str
    first_line: int
    """The index of the header's line, or of the first row's if there is no header."""
    header: list[str]
    """It is empty if there is none, and otherwise ends with `later_columns`."""
    later_columns: list[str]
    """If this is an earlier release's list, the columns added since. A newer list that has them
    may have been joined on with `cat`."""
    n_columns: int
    names: dict[int, str]
    """Each column's name by its index, leaving out the empty columns that spreadsheets add."""
    sample_rows: list[list[str]]
    """The cells of the first rows of data."""


class _Row(NamedTuple):
    line: int
    """The index of the line on which the row starts."""
    cells: list[str]


class _Fit(NamedTuple):
    """How well a separator suits a table. Larger is better, and the first field counts most."""

    agreement: int
    """The fraction of the rows that have the usual number of cells, in fifths."""
    tie_break: float
    """This is needed when, for example, every row's `reason` holds two semicolons."""


def find_layout(lines: list[str], path: Path) -> Layout:
    """Return the layout of the table that starts with these lines. `path` is named in errors."""
    separator = max(_SEPARATORS, key=lambda choice: _measure_fit(lines, choice))
    rows = _drop_title_and_comments(_split_rows(lines, separator))
    if not rows:
        raise CandsiftError(f"{path}: is empty")
    n_columns = max(len(row.cells) for row in rows)
    if n_columns > _MAX_COLUMNS:
        raise CandsiftError(f"{path}: has more than the limit of {_MAX_COLUMNS:,} columns")

    first, *others = rows
    later_columns = list_later_columns(first.cells)
    first_cells = first.cells + later_columns
    n_columns = max(n_columns, len(first_cells))
    for row in others:
        if any(row.cells[len(first_cells) :]):
            raise CandsiftError(
                f"{path}, line {row.line + 1}: has {len(row.cells)} cells, where the first row has "
                f"{len(first_cells)}; a cell that holds {separator!r} needs quotes"
            )

    if _is_header(first, others):
        header = first_cells
        body = [row.cells for row in others if not _is_header_again(row.cells, header)]
    else:
        header = []
        body = [row.cells for row in rows]
    without_totals = [cells for cells in body if not _is_row_of_totals(cells)]
    return Layout(
        separator=separator,
        first_line=first.line,
        header=header,
        later_columns=later_columns,
        n_columns=n_columns,
        names=_name_columns(header, n_columns, body, path),
        sample_rows=without_totals or body,
    )


def get_column(rows: list[list[str]], index: int) -> list[str]:
    """Return one column's cells, from the rows that are long enough to have it."""
    return [cells[index] for cells in rows if index < len(cells)]


def _split_rows(lines: list[str], separator: str) -> list[_Row]:
    """Return the rows that hold anything."""
    if separator == " ":
        lines = [line.strip() for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = []
    line = 0
    for padded_cells in reader:
        cells = [cell.strip() for cell in padded_cells]
        if any(cells):
            rows.append(_Row(line, cells))
        line = reader.line_num
    return rows


def _measure_fit(lines: list[str], separator: str) -> _Fit:
    rows = _split_rows(lines, separator)
    widths = [len(row.cells) for row in rows if len(row.cells) > 1]
    usual_width = mode(widths) if widths else 0
    usual_rows = [row for row in rows if len(row.cells) == usual_width]
    agreement = round(_AGREEMENT_STEPS * len(usual_rows) / max(len(rows), 1))
    if separator == " ":
        return _Fit(agreement, tie_break=0)
    # A header holds no separator but the true one.
    if any(not re.search(r"[\t;,|]", "".join(row.cells)) for row in usual_rows):
        return _Fit(agreement, tie_break=math.inf)
    if separator == ",":
        # Decimal commas cut a row of numbers into one more piece than it has cells.
        return _Fit(agreement, tie_break=usual_width - 1)
    return _Fit(agreement, tie_break=usual_width)


def _drop_title_and_comments(rows: list[_Row]) -> list[_Row]:
    """Return the rows from the first that looks like a header or like data."""
    if not rows:
        return []
    # Of two widths that are equally common, `mode` takes the first, and a title is at the top.
    usual_width = mode(len(row.cells) for row in reversed(rows))
    rows = _drop_comments(rows, usual_width)
    most_filled = max((_count_filled(row.cells) for row in rows), default=0)
    for index, row in enumerate(rows):
        n_filled = _count_filled(row.cells)
        is_header_with_paths = n_filled > 1 and any(map(is_path_column, row.cells))
        looks_like_data = n_filled > most_filled / 2 or _count_numbers(row.cells) > 1
        if is_header_with_paths or (len(row.cells) >= usual_width and looks_like_data):
            return rows[index:]
    return rows


def _drop_comments(rows: list[_Row], usual_width: int) -> list[_Row]:
    """Drop the comments, except that the last one above the data is kept if it is the header."""
    kept = [row for row in rows if not _is_comment(row.cells)]
    if not kept or kept[0] is rows[0]:
        return kept
    first, *others = kept
    last_comment = rows[rows.index(first) - 1]
    if len(last_comment.cells) == usual_width and not _is_header(first, others):
        return [last_comment, *kept]
    return kept


def _is_comment(cells: list[str]) -> bool:
    first, *others = cells
    return bool(re.match(COMMENT_PATTERN, first)) or (first.startswith("#") and not any(others))


def _is_row_of_totals(cells: list[str]) -> bool:
    return any(re.match(TOTALS_PATTERN, cell) for cell in cells)


def _is_header(row: _Row, rows_below: list[_Row]) -> bool:
    cells = row.cells
    if any(map(has_candidate_extension, cells)):
        return False
    if any(map(is_path_column, cells)):
        return True
    if len(cells) >= _FEWEST_NUMBERED_COLUMNS and cells == [str(i) for i in range(len(cells))]:
        return True
    if not rows_below:
        return not any(map(is_number, cells))
    body = [below.cells for below in rows_below]
    return any(_is_column_name(cell, get_column(body, index)) for index, cell in enumerate(cells))


def _is_column_name(cell: str, cells_below: list[str]) -> bool:
    """Return whether a cell is a word above numbers, or a name such as "class" above labels."""
    values = [value for value in cells_below if not is_missing(value)]
    if not values or is_missing(cell) or is_number(cell):
        return False
    if _count_numbers(values) > len(values) / 2:
        return True
    # "Pulsar" could be the name of a column of labels, but is more likely to be a label.
    return is_label_column(cell) and cell not in values and "pulsar" not in cell.lower()


def _is_header_again(cells: list[str], header: list[str]) -> bool:
    """Return whether a row is the header of the next of some files that were joined with `cat`."""
    start = [cell.strip(BYTE_ORDER_MARK + '"').lower() for cell in cells[:HEADER_CELLS_COMPARED]]
    return start == [name.lower() for name in header[:HEADER_CELLS_COMPARED]]


def _name_columns(
    header: list[str], n_columns: int, body: list[list[str]], path: Path
) -> dict[int, str]:
    """Return each column's name by its index, leaving out those with neither name nor values."""
    if header:
        given = {index: cell.lstrip("# ") for index, cell in enumerate(header)}
        default_name = "unnamed"
    else:
        given = _find_path_column(body[0])
        default_name = "column"
    names = {}
    for index in range(n_columns):
        if given.get(index):
            names[index] = given[index]
        elif any(get_column(body, index)):
            names[index] = f"{default_name}_{index + 1}"

    names = dict(zip(names, standardise_names(list(names.values())), strict=True))
    for name, count in Counter(names.values()).items():
        if count > 1:
            raise CandsiftError(f"{path}: has {count} columns named {name}; rename all but one")
    # polars would take "*", or a name that starts with "^", for a pattern.
    return {
        index: "star" if name == "*" else name.removeprefix("^") for index, name in names.items()
    }


def _find_path_column(cells: list[str]) -> dict[int, str]:
    """Return the name `path` for the first cell that names a candidate's file, if any does."""
    for index, cell in enumerate(cells):
        if has_candidate_extension(cell):
            return {index: "path"}
    return {}


def _count_filled(cells: list[str]) -> int:
    return len(cells) - cells.count("")


def _count_numbers(cells: list[str]) -> int:
    return len([cell for cell in cells if is_number(cell)])
