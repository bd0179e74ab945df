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
_TITLES = {
    "snr": "S/N",
    "period": "period (s)",
    "dm": "DM (pc/cm³)",
    "duty_cycle": "duty cycle",
    "acceleration": "acceleration (m/s²)",
}
_BLUE = "#2563eb"


def check_folder(folder: Path, *, force: bool) -> None:
    check_report_folder(folder, outputs.COMPLETENESS_REPORT, _FILE_NAMES, force=force)


def summarise(result: Completeness) -> str:
    overall = result.overall()
    return (
        f"At its threshold of {result.threshold:.3f}, the model finds {overall['recall']:.1%} "
        f"({overall['low_95']:.1%} to {overall['high_95']:.1%}, at 95% confidence) of "
        f"{overall['injected']:,} injected pulsars of S/N {CLEAR_SNR:g} or more. It leaves "
        f"{(result.survey_scores >= result.threshold).sum():,} of "
        f"{len(result.survey_scores):,} candidates to look at."
    )


def write_completeness(result: Completeness, folder: Path, record: str) -> Path:
    """`record` says what was measured. Returns the report's path."""
    sections = [_curve(result, quantity) for quantity in _TITLES]
    caption = f"Recall is for S/N {CLEAR_SNR:g} or more."
    sections.insert(
        1,
        Section("thresholds", "What a threshold leaves to look at", caption, result.by_threshold()),
    )
    write_table(folder / "injections.csv", [result.injections.cast({"found": pl.Int8})])
    write_page(
        folder / "report.html",
        Path(__file__).with_name("completeness.html"),
        summary=summarise(result),
        record=record,
        sections=[render_section(section, _cell, folder) for section in sections],
    )
    return folder / "report.html"


def _curve(result: Completeness, quantity: str) -> Section:
    table, figure = result.recall_by(quantity), InlineFigure((9.5, 3.2), 100, layout="constrained")
    axes = figure.subplots()
    for interval, width in (("95", 1), ("68", 3.5)):
        ends = table[f"low_{interval}"], table[f"high_{interval}"]
        axes.vlines(table["median"], *ends, color=_BLUE, linewidth=width)
    axes.plot(table["median"], table["recall"], "o-", color=_BLUE, linewidth=1, markersize=5)
    axes.set(xscale="log", xlabel=_TITLES[quantity], ylabel="recall", ylim=(0, 1.03))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.xaxis.set_minor_formatter("")
    axes.grid(alpha=0.3)
    caption = "" if quantity == "snr" else f"For S/N {CLEAR_SNR:g} or more."
    return Section(
        f"recall_by_{quantity}", f"Recall against {_TITLES[quantity]}", caption, table, figure
    )


def _cell(row: dict[str, Any], name: str) -> str:
    value = row[name]
    if isinstance(value, int):
        return f"{value:,}"
    return format(value, {"threshold": ".3f", "share": ".2%"}.get(name, ".1%"))
