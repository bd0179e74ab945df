"""Format what commands print, and end a command whose inputs could not all be used."""

import json
import logging
import math
from collections.abc import Mapping
from typing import Any

import typer

log = logging.getLogger(__name__)

EXIT_SOME_INPUTS_UNUSABLE = 3


def exit_if_problems(problem_count: int) -> None:
    """Exit with status 3 if any inputs were unreadable, missing or out of date."""
    if problem_count:
        log.warning(
            "%s %s unreadable, missing or out of date. The messages above give the details.",
            format_count(problem_count, "input"),
            "is" if problem_count == 1 else "are",
        )
        raise typer.Exit(EXIT_SOME_INPUTS_UNUSABLE)


def format_count(count: int, noun: str) -> str:
    """Return a count with its noun, as in "1 source" or "1,200 sources"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def remove_unprintable(text: str) -> str:
    """Remove control characters, with which a file's name or header could upset the terminal."""
    return "".join(filter(str.isprintable, text))


def print_json(values: Mapping[str, Any]) -> None:
    """Print values as a JSON object, with null for NaN, which JSON does not have."""
    printable = {
        name: None if isinstance(value, float) and math.isnan(value) else value
        for name, value in values.items()
    }
    print(json.dumps(printable, indent=2))


def format_metrics(metrics_by_heading: Mapping[str, Mapping[str, float]]) -> str:
    """Return a table with a row for each metric, and a column for each set of metrics.

    If the only set has the heading "", the table has no row of headings.
    """
    lines = []
    if any(metrics_by_heading):
        lines.append(_format_row("", list(metrics_by_heading)))
    metric_sets = list(metrics_by_heading.values())
    for name in metric_sets[0]:
        lines.append(_format_row(name, [_format_metric(metrics[name]) for metrics in metric_sets]))
    return "\n".join(lines)


def _format_row(name: str, cells: list[str]) -> str:
    return f"{name:<18}" + "".join(f"{cell:>10}" for cell in cells)


def _format_metric(value: float) -> str:
    if isinstance(value, int):
        return f"{value:,}"
    return "-" if math.isnan(value) else f"{value:.4f}"
