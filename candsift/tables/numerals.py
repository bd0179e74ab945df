"""Parse numbers as people type them: with decimal commas, thousands separators or a true minus."""

import math
import re
from collections.abc import Iterable

import polars as pl

from candsift.errors import CandsiftError

# Besides a point or a comma, thousands are set off by an apostrophe or by any of three spaces.
_OTHER_THOUSANDS_MARKS = "' \xa0\u202f"
_NUMBER = re.compile(
    rf"[-+−]?(\d[\d.,{_OTHER_THOUSANDS_MARKS}]*|[.,]\d+)([eE][-+−]?\d+)?|[-+]?inf(inity)?",
    re.IGNORECASE,
)
# A number such as 1,234 is either just over one or just over a thousand.
_AMBIGUOUS_NUMBER = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")


def is_number(cell: str) -> bool:
    """Return whether a cell looks like a number, in any of the usual ways of writing one."""
    return _NUMBER.fullmatch(cell.strip()) is not None


def uses_decimal_comma(cells: Iterable[str], separator: str, source: str) -> bool:
    """Return whether a table has decimal commas, going by its unambiguous numbers.

    If its commas could all be of either kind, that is an error which names `source`.
    """
    numbers = [cell.strip() for cell in cells if is_number(cell)]
    decimal_marks = {_find_decimal_mark(number) for number in numbers} - {None}
    if decimal_marks:
        return "," in decimal_marks
    with_comma = [number for number in numbers if "," in number]
    if not with_comma:
        return False
    if separator == ";":  # Spreadsheets use semicolons where the comma is the decimal mark.
        return True
    raise CandsiftError(
        f"{source}: {with_comma[0]!r} could have a decimal comma or a thousands separator; "
        "save the table with decimal points and no thousands separators"
    )


def _find_decimal_mark(number: str) -> str | None:
    """Return the point or comma that can only be this number's decimal mark, if there is one."""
    marks = re.findall("[.,]", number)
    if not marks or _AMBIGUOUS_NUMBER.fullmatch(number):
        return None
    last_mark = marks[-1]
    return last_mark if marks.count(last_mark) == 1 else None


def parse_numbers(texts: pl.Series, decimal_comma: bool) -> pl.Series:
    """Return a column's values as floats, with null for each cell that is not a number."""
    decimal_mark = "," if decimal_comma else "."
    other_mark = "." if decimal_comma else ","
    thousands_mark = f"[{other_mark}{_OTHER_THOUSANDS_MARKS}]"
    texts = texts.str.replace_all("−", "-")
    # Marks are removed only where they set off groups of three digits, so that a typo is noticed.
    has_thousands = texts.str.contains(
        rf"^[-+]?\d{{1,3}}({thousands_mark}\d{{3}})+([{decimal_mark}]\d*)?$"
    )
    texts = texts.str.replace_all(thousands_mark, "").zip_with(
        has_thousands.fill_null(False), texts
    )
    return texts.str.replace(decimal_mark, ".", literal=True).cast(pl.Float64, strict=False)


def replace_decimal_commas(text: str) -> str:
    """Return the text with decimal points and ASCII minus signs.

    This is for formats that never set off thousands, where a comma can only be a decimal mark.
    """
    return text.replace(",", ".").replace("−", "-")


def parse_number(text: str) -> float:
    """Return a value that has no thousands separators, or NaN. Fortran's D may stand for E."""
    try:
        return float(replace_decimal_commas(text).replace("D", "E"))
    except ValueError:
        return math.nan
