"""Show the top of a ranked list, or of a list of sources, as a table that fits the terminal."""

import os

import polars as pl

from candsift.cli.messages import format_count, remove_unprintable
from candsift.lists.filters import Filters
from candsift.tables.values import use_refined_values

_DEFAULT_ROW_COUNT = 20
# The widths below are in characters.
_WIDTH_FOR_TWO_NOTES = 150
_COLUMN_GAP = 2
_LONGEST_SOURCE_NAME = 21
_SHORTEST_CUT_NOTE = 10
_SHORTEST_CUT_FILE_NAME = 9

Columns = dict[str, list[str]]
"""This maps each column's heading to its cells."""


def show_candidates(ranked: pl.DataFrame, top: int | None) -> None:
    """Show the best member of each of the `top` groups."""
    groups = Filters(one_per_group=True).apply(ranked)
    rows = use_refined_values(groups.head(top or _DEFAULT_ROW_COUNT))
    other_members = [f"+{size - 1}" if size > 1 else "" for size in rows["group_size"]]
    file_names = [os.path.basename(path or "") for path in rows["path"]]
    footer = ""
    if len(rows) < len(ranked):
        footer = (
            f"This shows the best member of {len(rows):,} of {format_count(len(groups), 'group')}. "
            "To list every candidate, give -o ranked.csv."
        )
    _print_table(rows, {"Group": other_members}, file_names, footer)


def show_sources(sources: pl.DataFrame, top: int | None) -> None:
    """Show the `top` sources."""
    rows = sources.head(top or _DEFAULT_ROW_COUNT)
    counts = {name.title(): [str(count) for count in rows[name]] for name in ("days", "visits")}
    footer = ""
    if len(rows) < len(sources):
        footer = (
            f"This shows {len(rows):,} of {format_count(len(sources), 'source')}. "
            "To list them all, give -o sources.csv."
        )
    # A known pulsar's name is the source's own, so the notes need not repeat it.
    rows = rows.with_columns(
        known_pulsar=pl.lit(""),
        reason=pl.concat_str(
            pl.when(pl.col("status").is_in(["known", "new"])).then("status"),
            pl.when(confirmed=1, status="new").then(pl.lit("confirmed")),
            pl.when(orbit_hint=1).then(pl.lit("orbit?")),
            separator=", ",
            ignore_nulls=True,
        ),
    )
    _print_table(rows, counts, file_names=None, footer=footer)


def _print_table(
    rows: pl.DataFrame, counts: Columns, file_names: list[str] | None, footer: str
) -> None:
    """Print the rows, with likely pulsars in green. With no `file_names`, sources are named."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    console = Console()
    note_count = 2 if console.width >= _WIDTH_FOR_TWO_NOTES else 1
    columns = {
        "Rank": [str(rank) for rank in rows["rank"]],
        "Score": _format_numbers(rows["score"], decimals=3),
        "P (ms)": _format_numbers(1000 * rows["period"], decimals=3),
        "DM": _format_numbers(rows["dm"], decimals=1),
        "S/N": _format_numbers(rows["snr"], decimals=1),
        **counts,
        "Notes": ["; ".join(_list_notes(row)[:note_count]) for row in rows.iter_rows(named=True)],
    }
    columns = {heading: cells for heading, cells in columns.items() if any(cells)}
    name_width = _make_room_for_names(columns, console.width)
    name_heading, names = _choose_names(file_names, rows["source"].to_list(), name_width)
    columns[name_heading] = names

    table = Table(box=None, pad_edge=False)
    for heading in columns:
        is_text = heading in ("Notes", name_heading)
        table.add_column(heading, justify="left" if is_text else "right", no_wrap=True)
    for verdict, *cells in zip(rows["verdict"], *columns.values(), strict=True):
        # As Text, a file name such as [red]x.pfd is not taken for markup.
        texts = [Text(remove_unprintable(cell)) for cell in cells]
        table.add_row(*texts, style="green" if verdict == "pulsar" else None)
    console.print(table)
    if footer:
        console.print(footer, style="dim", highlight=False)


def _make_room_for_names(columns: Columns, terminal_width: int) -> int:
    """Shorten the notes if a source's name would not fit beside them, and return the width left."""
    widths = {heading: max(map(len, [heading, *cells])) for heading, cells in columns.items()}
    width_left = terminal_width - sum(widths.values()) - _COLUMN_GAP * len(widths)
    shortfall = _LONGEST_SOURCE_NAME - width_left
    if shortfall <= 0 or "Notes" not in columns:
        return width_left
    old_width = widths["Notes"]
    new_width = max(old_width - shortfall, min(old_width, _SHORTEST_CUT_NOTE))
    columns["Notes"] = [_keep_start(note, new_width) for note in columns["Notes"]]
    return width_left + old_width - new_width


def _choose_names(
    file_names: list[str] | None, sources: list[str], width: int
) -> tuple[str, list[str]]:
    """Return the heading and the cells of the column that names each row.

    A long file name is cut to its end. If that makes two names alike, each long name is replaced by
    that of its source.
    """
    if file_names is None:
        return "Source", sources
    ends = [_keep_end(name, width) for name in file_names]
    if len(set(ends)) == len(set(file_names)):
        return "File", ends
    names = [
        file_name if len(file_name) <= width else source
        for file_name, source in zip(file_names, sources, strict=True)
    ]
    heading = "Source" if names == sources else "File or source"
    return heading, names


def _keep_start(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def _keep_end(file_name: str, width: int) -> str:
    if len(file_name) <= width:
        return file_name
    kept = max(width, _SHORTEST_CUT_FILE_NAME) - 1
    return "…" + file_name[-kept:]


def _format_numbers(values: pl.Series, decimals: int) -> list[str]:
    return ["" if value is None else f"{value:z.{decimals}f}" for value in values]


def _list_notes(row: dict[str, str]) -> list[str]:
    """Return what there is to say of a row, with the most important first."""
    known_pulsar = row["known_pulsar"]
    if known_pulsar and row["known_harmonic"] != "1/1":
        known_pulsar += f" × {row['known_harmonic']}"
    if row["probably_known"]:
        known_pulsar = f"probably {row['probably_known']}"
    possible = f"possible {row['possible']}" if row["possible"] else ""
    first_sentence = (row["reason"] or "").partition(". ")[0].removesuffix(".")
    notes = row["label"], known_pulsar, row["flags"], possible, first_sentence
    return [note for note in notes if note]
