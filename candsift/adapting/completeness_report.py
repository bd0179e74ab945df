"""Write a model's completeness as one HTML report, with CSV and PNG files beside it."""

import re
from pathlib import Path
from typing import Any

import polars as pl
from matplotlib.ticker import FuncFormatter

from candsift import outputs
from candsift.adapting.completeness import CLEAR_SNR, Completeness
from candsift.pages.sections import Section, check_report_folder, render_section
from candsift.pages.templates import write_page
from candsift.plots.figures import InlineFigure
from candsift.tables import write_table

_FILE_NAMES = re.compile(r"(recall_by_\w+|thresholds|injections)\.(csv|png)")
_AXIS_LABELS = {
    "snr": "S/N",
    "period": "period (s)",
    "dm": "DM (pc/cm³)",
    "duty_cycle": "duty cycle",
    "acceleration": "acceleration (m/s²)",
}
_BLUE = "#2563eb"
_FIGURE_INCHES, _FIGURE_DPI = (9.5, 3.2), 100
# The line width of each confidence interval's error bar, by its percentage.
_ERROR_BAR_WIDTHS = {"95": 1, "68": 3.5}
# Columns that are not listed here hold counts, or recalls to be shown as percentages.
_COLUMN_FORMATS = {"threshold": ".3f", "share": ".2%"}


def check_folder(folder: Path, *, force: bool) -> None:
    """Raise an error if the report would overwrite files that are not an earlier report's."""
    check_report_folder(folder, outputs.COMPLETENESS_REPORT, _FILE_NAMES, force=force)


def summarise(result: Completeness) -> str:
    """Return two sentences that give the overall recall, and how many candidates pass."""
    overall = result.overall()
    return (
        f"At its threshold of {result.threshold:.3f}, the model finds {overall['recall']:.1%} "
        f"({overall['low_95']:.1%} to {overall['high_95']:.1%}, at 95% confidence) of "
        f"{overall['injected']:,} injected pulsars of S/N {CLEAR_SNR:g} or more. It leaves "
        f"{(result.survey_scores >= result.threshold).sum():,} of "
        f"{len(result.survey_scores):,} candidates to look at."
    )


def write_completeness(result: Completeness, folder: Path, record: str) -> Path:
    """Write the report and its files into `folder`, and return the report's path.

    `record` is a paragraph that says which data, model and seed were used.
    """
    thresholds = Section(
        "thresholds",
        "Recall and candidates to look at, for each threshold",
        f"The recall is for pulsars of S/N {CLEAR_SNR:g} or more.",
        result.by_threshold(),
    )
    sections = [_make_recall_section(result, "snr"), thresholds]
    sections += [_make_recall_section(result, name) for name in _AXIS_LABELS if name != "snr"]
    write_table(folder / "injections.csv", [result.injections.cast({"found": pl.Int8})])
    write_page(
        folder / "report.html",
        Path(__file__).with_name("completeness.html"),
        summary=summarise(result),
        record=record,
        sections=[render_section(section, _format_cell, folder) for section in sections],
    )
    return folder / "report.html"


def _make_recall_section(result: Completeness, quantity: str) -> Section:
    """Return the plot and the table of the recall against one quantity."""
    table, label = result.recall_by(quantity), _AXIS_LABELS[quantity]
    figure = InlineFigure(_FIGURE_INCHES, _FIGURE_DPI, layout="constrained")
    axes = figure.subplots()
    for percent, width in _ERROR_BAR_WIDTHS.items():
        lows, highs = table[f"low_{percent}"], table[f"high_{percent}"]
        axes.vlines(table["median"], lows, highs, color=_BLUE, linewidth=width)
    axes.plot(table["median"], table["recall"], "o-", color=_BLUE, linewidth=1, markersize=5)
    axes.set(xscale="log", xlabel=label, ylabel="recall", ylim=(0, 1.03))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.xaxis.set_minor_formatter("")
    axes.grid(alpha=0.3)
    caption = "" if quantity == "snr" else f"This is for pulsars of S/N {CLEAR_SNR:g} or more."
    return Section(f"recall_by_{quantity}", f"Recall against {label}", caption, table, figure)


def _format_cell(row: dict[str, Any], column: str) -> str:
    value = row[column]
    if isinstance(value, int):
        return f"{value:,}"
    return format(value, _COLUMN_FORMATS.get(column, ".1%"))
