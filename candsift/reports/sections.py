"""A report's folder: one HTML page, with each section's table and figure beside it."""

import base64
import io
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import polars as pl
from matplotlib.figure import Figure

from candsift.atomic import replacing
from candsift.reports import own_files
from candsift.tables import write_table

_MOST_ROWS_SHOWN = 60
Section = tuple[str, str, str, pl.DataFrame | None, Figure | None]
"""A file's name, a title, a caption, and a table, a figure or both."""


def check_report_folder(
    folder: Path, kind: own_files.Kind, file_names: re.Pattern[str], *, force: bool
) -> None:
    """The files beside a report are its own. In any other folder, none may be replaced."""
    report = folder / "report.html"
    own_files.check_replaceable(report, kind, force=force)
    if folder.is_dir() and not report.is_file():
        someone_elses = own_files.Kind("of an earlier report", lambda path, start: False)
        for path in folder.iterdir():
            if file_names.fullmatch(path.name):
                own_files.check_replaceable(path, someone_elses, force=force)


def written(
    folder: Path, section: Section, cell: Callable[[dict[str, Any], str], str]
) -> dict[str, Any]:
    """Write its files, and return what the page shows. `cell` words a row's value in a column."""
    name, title, caption, table, figure = section
    shown: dict[str, Any] = {
        "title": title,
        "caption": caption,
        "file": None,
        "image": None,
        "rows": None,
    }
    if figure is not None:
        figure.savefig(picture := io.BytesIO(), format="png")
        with replacing(folder / f"{name}.png") as scratch:
            scratch.write_bytes(picture.getvalue())
        shown["image"] = base64.b64encode(picture.getvalue()).decode()
    if table is None:
        return shown
    write_table(folder / f"{name}.csv", [table])
    columns = [column for column in table.columns if not column.endswith("_sd")]
    some = table.head(0 if figure else _MOST_ROWS_SHOWN).iter_rows(named=True)
    rows = [[cell(row, column) for column in columns] for row in some]
    return shown | {"file": f"{name}.csv", "columns": columns, "rows": rows}
