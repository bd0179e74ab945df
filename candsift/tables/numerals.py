"""Numbers as people type them: with a decimal comma, thousands separators or a true minus sign."""

import math
import re
from collections.abc import Iterable

import polars as pl

from candsift.errors import CandsiftError

_NUMBER = re.compile(
    r"[-+−]?(\d[\d.,' \xa0\u202f]*|[.,]\d+)([eE][-+−]?\d+)?|[-+]?inf(inity)?", re.I
)
_EITHER = r"[-+−]?[1-9]\d{0,2}[.,]\d{3}"


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell.strip()) is not None


def uses_decimal_comma(cells: Iterable[str], separator: str, source: str) -> bool:
    """Decided by the numbers that can be read only one way."""
    numbers = [cell.strip() for cell in cells if is_number(cell)]
    marks = {
        own_marks[-1]
        for cell in numbers
        if not re.fullmatch(_EITHER, cell)
        and (own_marks := re.findall("[.,]", cell))
        and own_marks.count(own_marks[-1]) == 1
    }
    unclear = next((cell for cell in numbers if "," in cell), None)
    if not marks and unclear and separator != ";":
        raise CandsiftError(
            f"{source}: {unclear!r} could have a decimal comma or a thousands separator; "
            "save the table with decimal points and no thousands separators"
        )
    return "," in marks or (not marks and unclear is not None)


def parse_numbers(texts: pl.Series, decimal_comma: bool) -> pl.Series:
    """A column's values, and null for what is no number."""
    thousands, point = (".", ",") if decimal_comma else (",", ".")
    cleaned = texts.str.replace_all("−", "-")
    grouped = cleaned.str.contains(
        rf"^[-+]?\d{{1,3}}([{thousands}' \xa0\u202f]\d{{3}})+([{point}]\d*)?$"
    )
    bare = cleaned.str.replace_all(rf"[{thousands}' \xa0\u202f]", "")
    cleaned = bare.zip_with(grouped.fill_null(False), cleaned).str.replace(point, ".", literal=True)
    return cleaned.cast(pl.Float64, strict=False)


def replace_decimal_commas(text: str) -> str:
    """For formats that never group thousands, so that a comma in a value can only be decimal."""
    return text.replace(",", ".").replace("−", "-")


def parse_number(text: str) -> float:
    """One value of such a format, perhaps with Fortran's D for E; NaN if it is no number."""
    try:
        return float(replace_decimal_commas(text).replace("D", "E"))
    except ValueError:
        return math.nan
