"""CSV and its relatives, as people save them: any usual separator, a title, empty rows."""

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Iterable
from itertools import chain, islice
from pathlib import Path
from statistics import mode
from typing import IO

import polars as pl

from candsift.errors import CandsiftError
from candsift.readers.names import has_candidate_extension
from candsift.tables.cells import LINE, infer_column_types, is_missing
from candsift.tables.columns import (
    find_label_columns,
    is_path_column,
    list_later_columns,
    standardise_names,
)
from candsift.tables.numerals import is_number, uses_decimal_comma

_SEPARATORS = "\t;,| "
# "#DIV/0!" and "#1.pfd" are cells, not comments.
_COMMENT = r"^#(#|\s|$)"
_TOTALS = r"(?i)^\s*(grand |sub)?(total|sum|average|mean|count)s?:?\s*$"
_BOM = "\ufeff"
_SAMPLE_LINES = 200
_MAX_COLUMNS = 100_000
Row = tuple[int, list[str]]


def read_delimited(path: Path) -> pl.DataFrame:
    with path.open(encoding="utf-8-sig", newline="") as stream:
        lines = list(islice(stream, _SAMPLE_LINES))
    separator = max(_SEPARATORS, key=lambda choice: _fit_of(choice, _split(lines, choice)))
    rows = _below_title(_split(lines, separator))
    if not rows:
        raise CandsiftError(f"{path}: is empty")
    width = max(len(cells) for _, cells in rows)
    if width > _MAX_COLUMNS:
        raise CandsiftError(f"{path}: has more than the limit of {_MAX_COLUMNS:,} columns")
    first_line, first = rows[0]
    has_header = _is_header(first, [cells for _, cells in rows[1:]])
    # A later release's list, with more columns, may have been joined on with `cat`.
    later = list_later_columns(first)
    first, width = first + later, max(width, len(first) + len(later))
    body = [cells for _, cells in rows[has_header:] if not (has_header and _repeats(cells, first))]
    for line, cells in rows:
        if any(cells[len(first) :]):
            raise CandsiftError(
                f"{path}, line {line + 1}: has {len(cells)} cells, where the first row has "
                f"{len(first)}; a cell that holds {separator!r} needs quotes"
            )
    names = _names(first if has_header else [], width, body, path)
    body = [cells for cells in body if not any(re.match(_TOTALS, cell) for cell in cells)] or body
    sample = {name: [row[i] for row in body if i < len(row)] for i, name in names.items()}

    scanned = _scan(path, lines[first_line], separator, first_line, width, len(later))
    scanned = scanned.with_row_index(LINE, first_line + 1)
    scanned = scanned.select(LINE, *(pl.col(str(i)).alias(name) for i, name in names.items()))
    texts = [pl.col(name).str.strip_chars() for name in names.values()]
    is_data = pl.any_horizontal(text != "" for text in texts)
    is_alone = pl.all_horizontal(True, *(text.fill_null("") == "" for text in texts[1:]))
    is_comment = texts[0].str.contains(_COMMENT) | (texts[0].str.starts_with("#") & is_alone)
    is_data &= ~is_comment.fill_null(False)
    if has_header:  # It recurs where tables were joined with `cat`.
        titled = [
            (text, first[i]) for text, i in zip(texts, names, strict=True) if any(first[i : i + 1])
        ]
        is_data &= pl.any_horizontal(
            text.str.strip_chars_start(_BOM + '"')
            .str.strip_chars_end('"')
            .str.to_lowercase()
            .ne_missing(title.lower())
            for text, title in titled[:4]
        )
    if "path" in names.values():  # A spreadsheet's totals, in its first column or among the paths.
        titles = (text.str.contains(_TOTALS) for text in (texts[0], pl.col("path")))
        is_data &= ~pl.any_horizontal(titles).fill_null(False)
    decimal_comma = uses_decimal_comma(chain(*body), separator, str(path))
    table = infer_column_types(scanned.filter(is_data), sample, decimal_comma, str(path))
    return table.drop(name for name in later if not table[name].count())


def write_delimited(
    stream: IO[bytes], chunks: Iterable[pl.DataFrame], separator: str = ","
) -> None:
    for place, chunk in enumerate(chunks):
        # polars would hide why a write failed, such as a closed pipe or a full disk.
        for start in range(0, max(len(chunk), 1), 50_000):
            buffer = io.BytesIO()
            rows = escape_formulas(chunk.slice(start, 50_000)).fill_nan(None)
            rows.write_csv(buffer, include_header=place == start == 0, separator=separator)
            stream.write(buffer.getbuffer())


def escape_formulas(table: pl.DataFrame) -> pl.DataFrame:
    """No text that a spreadsheet would run as a formula. A path still finds its file."""
    texts = pl.col(pl.String)
    table = table.with_columns(pl.when(texts.str.len_bytes() > 0).then(texts))
    # Few columns have any, and looking is much quicker than replacing.
    has_formulas = table.select(texts.str.head(1).is_in(list("=+-@\t\r")).any())
    return table.with_columns(
        pl.col(name).str.replace(r"^([=+\-@\t\r])", "./$1" if name.endswith("path") else "'$1")
        for name in has_formulas.columns
        if has_formulas[name][0]
    )


def _split(lines: list[str], separator: str) -> list[Row]:
    """The rows that hold anything, each with its line's index."""
    if separator == " ":
        lines = [line.strip() for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, start = [], 0
    for cells in reader:
        if any(cells := [cell.strip() for cell in cells]):
            rows.append((start, cells))
        start = reader.line_num
    return rows


def _fit_of(separator: str, rows: list[Row]) -> tuple[int, float]:
    """How many rows share the usual number of cells, to the nearest fifth of the rows; then what
    settles a tie, as when each row's `reason` holds two semicolons."""
    counts = Counter(len(cells) for _, cells in rows if len(cells) > 1)
    width, count = counts.most_common(1)[0] if counts else (0, 0)
    agreement = round(5 * count / max(len(rows), 1))
    if separator == " ":
        return agreement, 0
    # A header holds no separator but the true one.
    if any(len(cells) == width and not re.search(r"[\t;,|]", "".join(cells)) for _, cells in rows):
        return agreement, math.inf
    # Decimal commas cut a row of numbers into one more piece than it has cells.
    return agreement, width - (separator == ",")


def _without_comments(rows: list[Row], width: int) -> list[Row]:
    """A header may start with "#" too, so the last of the leading comments may be kept."""
    start = next((i for i, (_, cells) in enumerate(rows) if not _is_comment(cells)), 0)
    kept = [row for row in rows if not _is_comment(row[1])]
    lines = [cells for _, cells in kept]
    if start and len(rows[start - 1][1]) == width and not _is_header(lines[0], lines[1:]):
        return [rows[start - 1], *kept]
    return kept


def _below_title(rows: list[Row]) -> list[Row]:
    usual = mode([len(cells) for _, cells in reversed(rows)] or [0])
    rows = _without_comments(rows, usual)
    fullest = max((sum(map(bool, cells)) for _, cells in rows), default=0)
    for place, (_, cells) in enumerate(rows):
        filled = sum(map(bool, cells))
        if any(map(is_path_column, cells)) and filled > 1:
            return rows[place:]
        if len(cells) >= usual and (2 * filled > fullest or sum(map(is_number, cells)) > 1):
            return rows[place:]
    return rows


def _repeats(cells: list[str], header: list[str]) -> bool:
    """Whether a row is the header again, as the next of some joined files has it."""
    return [cell.strip(_BOM + '"').lower() for cell in cells[:4]] == [
        title.lower() for title in header[:4]
    ]


def _is_comment(cells: list[str]) -> bool:
    return bool(re.match(_COMMENT, cells[0])) or (cells[0].startswith("#") and not any(cells[1:]))


def _is_header(first: list[str], body: list[list[str]]) -> bool:
    if any(map(has_candidate_extension, first)):
        return False
    counts_up = len(first) > 3 and first == [str(i) for i in range(len(first))]  # As pandas writes.
    if counts_up or any(map(is_path_column, first)):
        return True
    for place, cell in enumerate(first):
        below = [row[place] for row in body if place < len(row) and not is_missing(row[place])]
        if below and not is_missing(cell) and not is_number(cell):
            if 2 * sum(map(is_number, below)) > len(below):
                return True
            if find_label_columns([cell]) and cell not in below and "pulsar" not in cell.lower():
                return True
    return not body and not any(map(is_number, first))


def _names(header: list[str], width: int, body: list[list[str]], path: Path) -> dict[int, str]:
    """Each column's name by its place, leaving out those that a spreadsheet added empty."""
    names: dict[int, str] = {}
    for place in range(width):
        given = header[place].lstrip("# ") if place < len(header) else ""
        if (
            not header
            and "path" not in names.values()
            and has_candidate_extension("".join(body[0][place : place + 1]))
        ):
            given = "path"
        if given or any(place < len(row) and row[place] for row in body):
            names[place] = given or f"{'unnamed' if header else 'column'}_{place + 1}"
    names = dict(zip(names, standardise_names(list(names.values())), strict=True))
    for name, count in Counter(names.values()).items():
        if count > 1:
            raise CandsiftError(f"{path}: has {count} columns named {name}")
    # polars would take a name of this form for a pattern.
    return {
        place: name.removeprefix("^") if name != "*" else "star" for place, name in names.items()
    }


def _scan(
    path: Path, first: str, separator: str, skipped: int, width: int, added: int
) -> pl.LazyFrame:
    """`first` is the first row's line, which is given `added` more cells."""
    source: Path | bytes = path
    if added or separator == " " or first.endswith("\r") or re.search(rf'\{separator} +"', first):
        text = path.read_text(encoding="utf-8-sig")
        header = first.rstrip("\r\n")
        text = text.replace(header, header + f"{separator}later" * added, 1)
        text = re.sub(r"(?m)^ +| +$|(?<= ) +", "", text) if separator == " " else text
        source = re.sub(rf'(?<=\{separator}) +"', '"', text).encode()
    return pl.scan_csv(
        source,
        has_header=False,
        separator=separator,
        skip_lines=skipped,
        schema=dict.fromkeys(map(str, range(width)), pl.String),
        glob=False,
    )
