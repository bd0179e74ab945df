"""A report's folder: one HTML page, with each section's table and figure beside it."""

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

_MOST_ROWS_SHOWN = 70
Cell = Callable[[dict[str, Any], str], str]
"""Words a row's value in a column."""


class Section(NamedTuple):
    name: str
    """Of its files."""
    title: str
    caption: str = ""
    table: pl.DataFrame | None = None
    figure: InlineFigure | None = None
    """The page shows it in place of the table."""


def check_report_folder(
    folder: Path, kind: outputs.Kind, file_names: re.Pattern[str], *, force: bool
) -> None:
    """The files beside a report are its own. In any other folder, none may be replaced."""
    report = folder / "report.html"
    outputs.check_replaceable(report, kind, force=force)
    if folder.is_dir() and not report.is_file():
        someone_elses = outputs.Kind("of an earlier report", lambda path, start: False)
        for path in folder.iterdir():
            if file_names.fullmatch(path.name):
                outputs.check_replaceable(path, someone_elses, force=force)


def render_section(section: Section, cell: Cell, folder: Path | None) -> dict[str, Any]:
    """What the page shows of it. Given a folder, its files are written there."""
    page: dict[str, Any] = {"title": section.title, "caption": section.caption}
    page |= dict.fromkeys(("file", "image", "rows"))
    if section.figure is not None:
        png = section.figure.png()
        page["image"] = base64.b64encode(png).decode()
        if folder:
            with replace_atomically(folder / f"{section.name}.png") as scratch:
                scratch.write_bytes(png)
    if (table := section.table) is None:
        return page
    if folder:
        page["file"] = f"{section.name}.csv"
        write_table(folder / page["file"], [table])
    # A spread, or a published value, is shown in the cell of the column that it belongs to.
    columns = [name for name in table.columns if not name.endswith(("_sd", "_paper"))]
    some = table.head(0 if section.figure else _MOST_ROWS_SHOWN).iter_rows(named=True)
    return page | {"columns": columns, "rows": [[cell(row, n) for n in columns] for row in some]}
