"""Tell whether a user has typed into a list, in which case replacing it would lose their work.

Each cell is compared with what candsift could have written there. A number that was changed to
another number, or a `reason` that was reworded, cannot be detected.
"""

from pathlib import Path

import polars as pl

from candsift.errors import CandsiftError
from candsift.lists.filters import FLAGS
from candsift.lists.headers import PARQUET_MAGIC
from candsift.readers.formats import ID_PATTERN
from candsift.sifting.source_labels import is_our_note
from candsift.sifting.source_names import SHORT_NAME_PATTERN
from candsift.sifting.status import STATUSES
from candsift.tables.columns import RANKED_TEXTS
from candsift.tables.files import read_table

_RATIO = r"\d+/\d+"
_FLAG = "|".join(FLAGS)
_GENERATED_NAME = rf"{SHORT_NAME_PATTERN}(_[0-9a-f]*)?"
_POSSIBLE_FLAG_OR_MATCH = rf"{_FLAG}|[^;]+ × {_RATIO}"
# A cell that candsift wrote in one of these columns is empty, or matches the column's pattern.
_PATTERNS_BY_COLUMN = {
    "verdict": "pulsar|nonpulsar",
    "flags": f"({_FLAG})(;({_FLAG}))*",
    "possible": f"({_POSSIBLE_FLAG_OR_MATCH})(;({_POSSIBLE_FLAG_OR_MATCH}))*",
    "known_harmonic": _RATIO,
    "group_harmonic": _RATIO,
    "period_frame": "barycentric|topocentric",
    "source_aliases": f"{_GENERATED_NAME}(;{_GENERATED_NAME})*",
    "id": ID_PATTERN,
    "status": "|".join(STATUSES),
    "position": r"\d\d:\d\d:[\d.]+ [+-]\d\d:\d\d:[\d.]+",
}
# A score and the threshold are each rounded to six decimal places.
_ROUNDING_ERROR = 2e-6


def is_unedited(path: Path, start: bytes, allowed_columns: tuple[str, ...]) -> bool:
    """Return whether candsift could have written every cell of a list.

    `start` is the file's first bytes, and `allowed_columns` are those of its kind of list.
    """
    try:
        cells = _scan_cells(path, start)
        schema = cells.collect_schema()
        if not schema:  # A JSON list with no rows has no columns either.
            return True
        if not set(schema) <= set(allowed_columns):
            return False
        is_blank = pl.all_horizontal(pl.all().is_null())
        is_ours = pl.all_horizontal(_make_row_checks(schema)) | is_blank
        return bool(cells.select(is_ours.all()).collect(engine="streaming").item())
    except (CandsiftError, pl.exceptions.PolarsError):
        # A note that was typed past the last column, for example, makes the file unreadable.
        return False


def _scan_cells(path: Path, start: bytes) -> pl.LazyFrame:
    """Scan every row, including the comments and totals that `read_table` would leave out."""
    if start.startswith(PARQUET_MAGIC):
        return pl.scan_parquet(path, glob=False)
    if start.lstrip().startswith((b"[", b"{")):
        return read_table(path).lazy()
    header = start.splitlines()[0].decode(errors="replace")
    separator = max(",;\t", key=header.count)
    cells = pl.scan_csv(path, separator=separator, infer_schema=False, glob=False)
    if separator == ";":  # A spreadsheet that saves with semicolons writes decimal commas.
        return cells.with_columns(pl.exclude(RANKED_TEXTS).str.replace(",", ".", literal=True))
    return cells


def _make_row_checks(schema: pl.Schema) -> list[pl.Expr]:
    """Return conditions that are all true of a row that candsift wrote."""

    def to_text(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.String).fill_null("") if name in schema else pl.lit("")

    def to_number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Float64, strict=False)

    checks = [to_number("rank").is_not_null(), is_our_note(to_text("label"), to_text("label_note"))]
    for name, dtype in schema.items():
        if name in _PATTERNS_BY_COLUMN:
            checks.append(to_text(name).str.contains(f"^(|{_PATTERNS_BY_COLUMN[name]})$"))
        elif name not in RANKED_TEXTS and dtype == pl.String:
            checks.append(to_number(name).is_not_null() | (to_text(name) == ""))
    if {"score", "threshold"} <= set(schema):
        # The score must be on the side of the threshold that the verdict says.
        excess = to_number("score") - to_number("threshold")
        margin = pl.when(to_text("verdict") == "pulsar").then(excess).otherwise(-excess)
        checks.append(margin.fill_null(0) > -_ROUNDING_ERROR)
    is_known = to_text("known_pulsar") != ""
    if "group" in schema and "known_harmonic" in schema:
        checks.append(is_known == (to_text("known_harmonic") != ""))
    # Without a catalogue, every source has a name that candsift generated.
    has_catalog = is_known | (to_text("catalogs") != "")
    checks.append(has_catalog | to_text("source").str.contains(f"^(|{_GENERATED_NAME})$"))
    return checks
