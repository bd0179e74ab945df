"""A figure is a count of faults among cases. Some figures have a target."""

from typing import NamedTuple

import polars as pl


class Figure(NamedTuple):
    """How often something went wrong."""

    name: str
    subset: str
    faults: int
    cases: int
    target: float | None = None
    """The fraction of the cases that faults should stay under."""


def count_faults(
    name: str,
    rows: pl.DataFrame,
    is_fault: pl.Expr,
    subsets: dict[str, pl.Expr],
    targets: dict[str, float] | None = None,
) -> list[Figure]:
    """Return a figure for all the rows, and one for each subset. `targets` go by subset."""
    figures = []
    for subset, is_in_subset in ({"all": pl.lit(True)} | subsets).items():
        cases = rows.filter(is_in_subset)
        target = (targets or {}).get(subset)
        figures.append(Figure(name, subset, len(cases.filter(is_fault)), len(cases), target))
    return figures


def format_figures(figures: list[Figure]) -> str:
    """Return the figures as a table for the terminal."""
    lines, last_name = [], ""
    for name, subset, faults, cases, target in figures:
        if name != last_name:
            lines.append(name)
            last_name = name
        line = f"    {subset:<44}{faults:>7,} of {cases:>7,}"
        if cases:
            line += f"  {100 * faults / cases:>8.3g}%"
        if cases and target:
            verdict = "met" if faults / cases < target else "MISSED"
            line += f"   target under {100 * target:g}%: {verdict}"
        lines.append(line)
    return "\n".join(lines)
