"""Turn columns of text cells into columns of numbers, however the numbers were typed."""

import polars as pl

from candsift.errors import CandsiftError
from candsift.tables.columns import SCHEMA, TEXT_COLUMNS, find_label_columns
from candsift.tables.numerals import is_number, parse_numbers

MISSING = ("", "?", "-", "--", "*", "na", "n/a", "#n/a", "nan", "null", "none", "<na>")
LINE = "__line"


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in MISSING


def infer_column_types(
    cells: pl.LazyFrame, sample: dict[str, list[str]], decimal_comma: bool, source: str
) -> pl.DataFrame:
    """Numeric columns as numbers and the rest as text. `cells` has a LINE column, for messages."""
    numeric = [name for name, values in sample.items() if _is_numeric(name, values)]
    texts = {name: pl.col(name).str.strip_chars() for name in sample}
    cast = {name: texts[name].cast(pl.Float64, strict=False) for name in numeric}
    # Most tables need no more than this cast; the columns that it fails on get a second look.
    doubts = [(cast[name].is_null() & (texts[name] != "")).alias(f"?{name}") for name in numeric]
    table = cells.select(*(texts | cast).values(), *doubts).collect(engine="streaming")
    doubtful = [name for name in numeric if table[f"?{name}"].any()]
    table = table.select(pl.nth(range(len(sample))))
    if doubtful:
        again = cells.select(LINE, *(texts[name] for name in doubtful)).collect()
        table = table.with_columns(
            _as_typed(again[name], again[LINE], sample[name], decimal_comma, source)
            for name in doubtful
        )
    whole = [name for name in numeric if SCHEMA.get(name) == pl.Int64]
    return table.with_columns(pl.col(whole).cast(pl.Int64, strict=False))


def _is_numeric(name: str, values: list[str]) -> bool:
    if name in TEXT_COLUMNS:
        return False
    given = [value for value in values if not is_missing(value)]
    count = sum(map(is_number, given))
    return count == len(given) if find_label_columns([name]) else 2 * count >= len(given)


def _as_typed(
    texts: pl.Series, lines: pl.Series, sample: list[str], decimal_comma: bool, source: str
) -> pl.Series:
    values = parse_numbers(texts, decimal_comma)
    wrong = values.is_null() & ~texts.str.to_lowercase().is_in(MISSING)
    if not wrong.any():
        return values
    if find_label_columns([texts.name]) or all(map(is_missing, sample)) or values.is_null().all():
        return texts
    place = wrong.arg_true()[0]
    raise CandsiftError(
        f"{source}, line {lines[place]}: {texts[place]!r} in column {texts.name} is not a number"
    )
