"""The ranked list in a file, in a pipe and on a terminal, and the summary of it."""

import logging
import os
import shlex
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import polars as pl
from typer import BadParameter

from candsift.cli.steps import format_count
from candsift.lists.files import can_write, write_ranked
from candsift.lists.filters import filter_list
from candsift.tables.columns import use_refined_values
from candsift.tables.delimited import write_delimited

log = logging.getLogger(__name__)

_ROWS_ON_A_TERMINAL = 20
_WIDE_TERMINAL = 150
_LONGEST_SOURCE_NAME = 21
Columns = dict[str, list[str]]


def check_output_name(path: Path | None) -> None:
    """A slip such as `-o *.pfd` or `-o features.h5` must not cost a file."""
    if path and not can_write(path):
        formats = "CSV, .tsv, .json, .jsonl or .parquet"
        raise BadParameter(
            f"a ranked list is {formats}, so {path} is no name for it", param_hint="-o"
        )


def write(ranked: pl.DataFrame, path: Path) -> None:
    if str(path) == "-":
        pipe(ranked)
    else:
        write_ranked(ranked, path)


def print_list(listed: pl.DataFrame, on_a_terminal: Callable[[], None]) -> None:
    if sys.stdout.isatty():
        on_a_terminal()
    else:
        pipe(listed)


def pipe(ranked: pl.DataFrame) -> None:
    try:
        write_delimited(sys.stdout.buffer, [ranked])
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as `head`, has what it wanted.
        with suppress(OSError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def show(ranked: pl.DataFrame, top: int | None) -> None:
    groups = filter_list(ranked, one_per_group=True)
    rows = use_refined_values(groups.head(top or _ROWS_ON_A_TERMINAL))
    sizes = [f"+{size - 1}" if size > 1 else "" for size in rows["group_size"]]
    closing = f"The best of {len(rows):,} of {format_count(len(groups), 'group')}. "
    closing += "-o ranked.csv writes every candidate."
    names = [os.path.basename(path or "") for path in rows["path"]]
    _print_table(rows, {"Group": sizes}, names, closing * (len(rows) < len(ranked)))


def show_sources(sources: pl.DataFrame, top: int | None) -> None:
    rows = sources.head(top or _ROWS_ON_A_TERMINAL)
    counts = {name.title(): [str(n) for n in rows[name]] for name in ("epochs", "beams")}
    closing = (
        f"{len(rows):,} of {format_count(len(sources), 'source')}. -o sources.csv writes them all."
    )
    rows = rows.with_columns(
        known_pulsar=pl.lit(""), reason=pl.when(orbit_hint=1).then(pl.lit("orbit?"))
    )
    _print_table(rows, counts, None, closing * (len(rows) < len(sources)))


def _print_table(
    rows: pl.DataFrame, counts: Columns, files: list[str] | None, closing: str
) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    console = Console()
    has_room = console.width >= _WIDE_TERMINAL
    cells = {
        "Rank": [str(rank) for rank in rows["rank"]],
        "Score": _fixed(rows["score"], 3),
        "P (ms)": _fixed(1000 * rows["period"], 3),
        "DM": _fixed(rows["dm"], 1),
        "S/N": _fixed(rows["snr"], 1),
        **counts,
        "Notes": [_notes(row, has_room) for row in rows.iter_rows(named=True)],
    }
    cells = {name: texts for name, texts in cells.items() if any(texts)}
    room = _make_room(cells, console.width)
    cells |= _names(files, rows["source"].to_list(), room)
    table = Table(box=None, pad_edge=False)
    for name in cells:
        table.add_column(
            name, justify="left" if name in ("Notes", [*cells][-1]) else "right", no_wrap=True
        )
    for verdict, *texts in zip(rows["verdict"], *cells.values(), strict=True):
        printable = ("".join(filter(str.isprintable, text)) for text in texts)
        table.add_row(*map(Text, printable), style="green" if verdict == "pulsar" else None)
    console.print(table)
    if closing:
        console.print(closing, style="dim", highlight=False)


def _make_room(cells: Columns, width: int) -> int:
    """Cut the notes short if a source's name would not fit beside them. Returns the room left."""
    widths = {title: max(map(len, [title, *texts])) for title, texts in cells.items()}
    room = width - sum(widths.values()) - 2 * len(widths)
    if room < _LONGEST_SOURCE_NAME and "Notes" in cells:
        most = max(widths["Notes"] + room - _LONGEST_SOURCE_NAME, min(widths["Notes"], 10))
        cells["Notes"] = [n if len(n) <= most else n[: most - 1] + "…" for n in cells["Notes"]]
        room += widths["Notes"] - most
    return room


def _names(files: list[str] | None, sources: list[str], room: int) -> Columns:
    """A long file name is cut to its end. If those ends are alike, sources stand in for them."""
    if files is None:
        return {"Source": sources}
    ends = [name if len(name) <= room else "…" + name[-max(room - 1, 8) :] for name in files]
    if len(set(ends)) == len(set(files)):
        return {"File": ends}
    names = [file if len(file) <= room else own for file, own in zip(files, sources, strict=True)]
    return {"Source" if names == sources else "File or source": names}


def note_aliases(ranked: pl.DataFrame) -> None:
    names = ranked.select("source", "source_aliases", "verdict")
    merged = names.filter(pl.col("source_aliases") != "", verdict="pulsar")
    if len(merged):
        log.info(
            "%s would have had other names on fewer nights, such as %s (%s); see source_aliases.",
            format_count(merged["source"].n_unique(), "likely pulsar"),
            merged["source"][0],
            merged["source_aliases"][0].partition(";")[0],
        )


def note_no_catalog(ranked: pl.DataFrame) -> None:
    if ranked["period"].is_not_null().any():
        log.info(
            "No catalogue, so known pulsars are not named. Give --catalog the ATNF's psrcat.db "
            "(www.atnf.csiro.au/research/pulsar/psrcat) or PRESTO's lib/psr_catalog.txt."
        )


def note_written(path: Path | None, next_step: str) -> None:
    """`next_step` has {} for the file."""
    if path and path.is_file():
        log.info("Wrote %s. %s", path, next_step.format(shlex.quote(str(path))))


def summarise(ranked: pl.DataFrame, listed: int, threshold: float, has_catalog: bool) -> None:
    likely = ranked.select("verdict", "group", "known_pulsar").filter(verdict="pulsar")
    log.info(
        "%s: %s with the verdict pulsar (score ≥ %.3f), in %s.",
        format_count(len(ranked), "candidate"),
        f"{len(likely):,}",
        threshold,
        format_count(likely["group"].n_unique(), "group"),
    )
    if has_catalog:
        known = ranked["known_pulsar"].filter(ranked["known_pulsar"] != "").n_unique()
        new = likely.filter(known_pulsar="")["group"].n_unique()
        log.info(
            "Found %s; that leaves %s to look at.",
            format_count(known, "known pulsar"),
            format_count(new, "new group"),
        )
    else:
        note_no_catalog(ranked)
    flags = ranked["flags"].value_counts().with_columns(pl.col("flags").str.split(";"))
    flags = flags.explode("flags").filter(pl.col("flags") != "").group_by("flags").sum()
    if len(flags):
        counts = flags.sort("flags").iter_rows()
        log.info("Flags: %s.", ", ".join(f"{count:,} {name}" for name, count in counts))
    if "unfamiliar" in flags["flags"]:
        log.info("Unfamiliar candidates are unlike the model's training data: look at them.")
    if repeats := int((ranked["label_note"].str.contains("another detection")).sum()):
        log.info(
            "%s of sources that are labelled as pulsars.", format_count(repeats, "new detection")
        )
    note_aliases(ranked)
    if listed < len(ranked):
        log.info("The options kept %s.", format_count(listed, "row"))


def _fixed(values: pl.Series, places: int) -> list[str]:
    return ["" if value is None else f"{value:z.{places}f}" for value in values]


def _notes(row: dict[str, str], has_room: bool) -> str:
    known = row["known_pulsar"]
    if known and row["known_harmonic"] != "1/1":
        known += f" × {row['known_harmonic']}"
    possible = row["possible"] and f"possible {row['possible']}"
    notes = [row["label"], known, row["flags"], possible, *(row["reason"] or "").split("; ")]
    notes = [note for note in notes if note]
    return "; ".join(notes[: 2 if has_room else 1])
