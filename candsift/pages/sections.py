"""The sections of a report, which is a folder with one HTML page and each section's files."""

import base64
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from candsift import outputs
from candsift.atomic import replace_atomically
from candsift.plots.figures import InlineFigure
from candsift.tables import write_table

_MAX_ROWS_SHOWN = 70
# A standard deviation, or a published value, is shown in the cell of the column it belongs to.
_MERGED_COLUMN_SUFFIXES = ("_sd", "_paper")

CellFormatter = Callable[[dict[str, Any], str], str]
"""Given a table's row and the name of a column, it returns the text of that cell."""


class Section(NamedTuple):
    """A heading and a caption, with a table, a figure or both."""

    name: str
    """The name of its CSV and PNG files, without the extension."""
    title: str
    caption: str = ""
    table: pl.DataFrame | None = None
    figure: InlineFigure | None = None
    """If there is a figure, the page shows it and only links to the table."""


def check_report_folder(
    folder: Path, kind: outputs.Kind, file_names: re.Pattern[str], *, force: bool
) -> None:
    """Refuse a folder in which writing this kind of report would replace someone's files.

    Files that match `file_names` may be replaced only if an earlier report is beside them.
    """
    report = folder / "report.html"
    outputs.check_replaceable(report, kind, force=force)
    if folder.is_dir() and not report.is_file():
        never_ours = outputs.Kind("of an earlier report", lambda path, start: False)
        for path in folder.iterdir():
            if file_names.fullmatch(path.name):
                outputs.check_replaceable(path, never_ours, force=force)


def render_section(
    section: Section, format_cell: CellFormatter, folder: Path | None
) -> dict[str, Any]:
    """Return the values that report.html shows. Given a folder, also write the section's files."""
    values: dict[str, Any] = {
        "title": section.title,
        "caption": section.caption,
        "file": None,
        "image": None,
        "rows": None,
    }
    if section.figure is not None:
        png = section.figure.png()
        values["image"] = base64.b64encode(png).decode()
        if folder:
            with replace_atomically(folder / f"{section.name}.png") as scratch:
                scratch.write_bytes(png)
    if section.table is not None:
        if folder:
            values["file"] = f"{section.name}.csv"
            write_table(folder / values["file"], [section.table])
        if section.figure is None:
            values |= _format_table(section.table, format_cell)
    return values


def _format_table(table: pl.DataFrame, format_cell: CellFormatter) -> dict[str, Any]:
    columns = [name for name in table.columns if not name.endswith(_MERGED_COLUMN_SUFFIXES)]
    rows = [
        [format_cell(row, column) for column in columns]
        for row in table.head(_MAX_ROWS_SHOWN).iter_rows(named=True)
    ]
    return {"columns": columns, "rows": rows}
