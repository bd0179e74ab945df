"""Whether a list holds only what candsift writes, so that replacing it loses nothing of a user's.

A number or a `reason` that was changed into another cannot be told from ours.
"""

from pathlib import Path

import polars as pl

from candsift.errors import CandsiftError
from candsift.lists.filters import FLAGS
from candsift.readers.formats import ID_PATTERN
from candsift.sifting.source_labels import is_our_note
from candsift.sifting.source_names import SHORT_NAME_PATTERN
from candsift.tables.columns import RANKED_TEXTS
from candsift.tables.files import read_table

_RATIO = r"\d+/\d+"
_FLAG = "|".join(FLAGS)
_MADE_UP_NAME = rf"{SHORT_NAME_PATTERN}(_[0-9a-f]*)?"
_DOUBT = rf"{_FLAG}|[^;]+ × {_RATIO}"
# All that a cell of these columns can hold, if it is not empty.
_PATTERNS = {
    "verdict": "pulsar|nonpulsar",
    "flags": f"({_FLAG})(;({_FLAG}))*",
    "possible": f"({_DOUBT})(;({_DOUBT}))*",
    "known_harmonic": _RATIO,
    "group_harmonic": _RATIO,
    "period_frame": "barycentric|topocentric",
    "source_aliases": f"{_MADE_UP_NAME}(;{_MADE_UP_NAME})*",
    "id": ID_PATTERN,
}
# A score and the threshold are each rounded to six places.
_ROUNDING = 2e-6


def is_untouched(path: Path, start: bytes, allowed: tuple[str, ...]) -> bool:
    """`start` is the file's first bytes, and `allowed` are the columns of its kind of list."""
    try:
        cells = _scan_cells(path, start)
        schema = cells.collect_schema()
        if not schema or not set(schema) <= set(allowed):
            return not schema
        is_blank = pl.all_horizontal(pl.all().is_null())
        is_ours = pl.all_horizontal(_checks(schema)) | is_blank
        return bool(cells.select(is_ours.all()).collect(engine="streaming").item())
    except (CandsiftError, pl.exceptions.PolarsError):  # Such as for a cell past the last column.
        return False


def _scan_cells(path: Path, start: bytes) -> pl.LazyFrame:
    """With the comments and totals that `read_table` would leave out."""
    if start.startswith(b"PAR1"):
        return pl.scan_parquet(path, glob=False)
    if start.lstrip().startswith((b"[", b"{")):
        return read_table(path).lazy()
    header = start.splitlines()[0].decode(errors="replace")
    separator = max(",;\t", key=header.count)
    cells = pl.scan_csv(path, separator=separator, infer_schema=False, glob=False)
    if separator == ";":  # A spreadsheet that saves with semicolons writes decimal commas.
        return cells.with_columns(pl.exclude(RANKED_TEXTS).str.replace(",", ".", literal=True))
    return cells


def _checks(schema: pl.Schema) -> list[pl.Expr]:
    def text(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.String).fill_null("") if name in schema else pl.lit("")

    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Float64, strict=False)

    checks = [number("rank").is_not_null(), is_our_note(text("label"), text("label_note"))]
    for name, kind in schema.items():
        if name in _PATTERNS:
            checks.append(text(name).str.contains(f"^(|{_PATTERNS[name]})$"))
        elif name not in RANKED_TEXTS and kind == pl.String:
            checks.append(number(name).is_not_null() | (text(name) == ""))
    if {"score", "threshold"} <= set(schema):
        margin = number("score") - number("threshold")
        is_pulsar = text("verdict") == "pulsar"
        checks.append(pl.when(is_pulsar).then(margin).otherwise(-margin).fill_null(0) > -_ROUNDING)
    is_known = text("known_pulsar") != ""
    if "group" in schema and "known_harmonic" in schema:
        checks.append(is_known == (text("known_harmonic") != ""))
    # Only a catalogue gives a name of another form.
    has_catalog = is_known | (text("catalogs") != "")
    checks.append(has_catalog | text("source").str.contains(f"^(|{_MADE_UP_NAME})$"))
    return checks
