"""A ranked list on disk, and its candidates' files."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

import polars as pl

from candsift.atomic import replacing
from candsift.candidate import Candidate
from candsift.errors import CandsiftError, UnreadableError
from candsift.readers.files import content_of, contents, parse_named
from candsift.readers.moves import Moves
from candsift.readers.names import absolute, has_candidate_ending
from candsift.readers.stamps import NO_STAMP, stamp_of
from candsift.sifting.joined_lists import best_first
from candsift.tables.columns import LIST_FILE, RANKED_COLUMNS, SOURCE_COLUMNS, sought_in, texts_in
from candsift.tables.delimited import write_delimited

_NUMBERS = ("rank", "score", "period", "dm", "snr", "group", "group_best", "group_size")
_WRITERS: dict[str, Callable[[pl.DataFrame, IO[bytes]], object]] = {
    ".tsv": lambda ranked, stream: write_delimited(stream, [ranked], "\t"),
    ".json": lambda ranked, stream: stream.write(ranked.write_json().encode()),
    ".jsonl": pl.DataFrame.write_ndjson,
    ".parquet": pl.DataFrame.write_parquet,
}
# Endings that promise another format than CSV.
_NOT_WRITTEN = (
    *(".h5", ".hdf5", ".arff", ".joblib", ".xlsx", ".xls", ".ods", ".html", ".xml", ".png"),
    *(".gz", ".bz2", ".xz", ".zip", ".tar", ".feather", ".arrow", ".npy", ".npz", ".pkl"),
)


def can_write(path: Path) -> bool:
    return not has_candidate_ending(str(path)) and path.suffix.lower() not in _NOT_WRITTEN


def write_ranked(ranked: pl.DataFrame, path: Path) -> None:
    """In the format of its ending; CSV for any other."""
    with replacing(path) as scratch, scratch.open("wb") as stream:
        if write := _WRITERS.get(path.suffix.lower()):
            write(ranked, stream)
        else:
            write_delimited(stream, [ranked])


def write_pics(ranked: pl.DataFrame, path: Path) -> None:
    """As PICS's clfresult.txt."""
    lines = (
        f"{name} {score or 0:.6f}" for name, score in ranked.select("path", "score").iter_rows()
    )
    with replacing(path) as scratch:
        scratch.write_text("\n".join(lines), encoding="utf-8")


def with_header(table: pl.DataFrame) -> pl.DataFrame:
    """A list that `head`, `grep` or `tail` took the header from is known by its first columns."""
    for header in (RANKED_COLUMNS, SOURCE_COLUMNS):
        # An empty column is left out as it is read, so each is named by its number.
        names = {f"column_{number}": name for number, name in enumerate(header, 1)}
        verdicts = texts_in(table, f"column_{header.index('verdict') + 1}")
        if "path" in table.columns and len(table) and verdicts.is_in(["pulsar", "nonpulsar"]).all():
            return table.rename(names, strict=False)
    return table


def is_ranked(table: pl.DataFrame) -> bool:
    return {"path", "score"} <= set(table.columns)


def checked_ranked(table: pl.DataFrame, source: Path) -> pl.DataFrame:
    """Its candidates, best first, however the list has been sorted."""
    table = with_header(table)
    if not is_ranked(table):
        raise CandsiftError(
            f"{source}: is not a ranked list, whose header has the columns path and score; "
            "make one with: candsift score INPUT -o ranked.csv"
        )
    if not (is_named := texts_in(table, "path") != "").all():
        table = table.filter(is_named)
    if table.is_empty():
        raise CandsiftError(f"{source}: lists no candidate files")
    numbers = pl.col(name for name in _NUMBERS if name in table.columns)
    return best_first(table.with_columns(numbers.cast(pl.Float64, strict=False).fill_nan(None)))


def with_files_found(ranked: pl.DataFrame, source: Path) -> pl.DataFrame:
    """With paths that work from here, even if they are relative or the files have moved.

    They are sought near `source`, or near the list that a row names as its own.
    """
    lists = texts_in(ranked, LIST_FILE).replace("", str(source))
    moves_by_list, paths = {file: Moves(Path(file)) for file in lists.unique()}, []
    for sought, file in zip(sought_in(ranked), lists, strict=True):
        path, moves = sought.path, moves_by_list[file]
        path = absolute(path if os.path.exists(path) else os.path.join(os.path.dirname(file), path))
        # A member is not read here: each would mean going through its tar again.
        is_there = stamp_of(path) != NO_STAMP
        if sought.id and os.path.isfile(path):
            is_there = sought.is_in(content_of(path))
        paths.append(path if is_there else moves.new_path(sought._replace(path=path)) or path)
    return ranked.with_columns(path=pl.Series(paths, dtype=pl.String))


def candidates_of(ranked: pl.DataFrame) -> Iterator[tuple[int, Candidate | UnreadableError]]:
    """Each row's number and its candidate, in any order. Other content there is refused."""
    # A list with no IDs is taken at its word, as its numbers may have been rounded.
    sought = list(sought_in(ranked.drop("period", "dm", strict=False)))
    rows = defaultdict(list)
    for row, each in enumerate(sought):
        rows[each.path].append(row)
    for path, content in contents(rows):
        try:
            candidate = parse_named(path, content)
        except UnreadableError as error:
            yield from ((row, error) for row in rows[path])
            continue
        replaced = UnreadableError("now holds another candidate than the one that was ranked", path)
        yield from (
            (row, candidate if sought[row].is_it(candidate) else replaced) for row in rows[path]
        )


def candidate_of(ranked: pl.DataFrame, source: Path) -> tuple[str, Candidate]:
    """The first row's path as it now is, and its candidate."""
    first = with_files_found(ranked.head(1), source)
    _, candidate = next(candidates_of(first))
    if isinstance(candidate, UnreadableError):
        raise candidate
    return first["path"][0], candidate
