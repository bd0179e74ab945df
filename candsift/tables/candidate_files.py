"""Find and read the candidate files that the rows of a table or a list name."""

import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from candsift.candidate import Candidate
from candsift.errors import UnreadableError
from candsift.readers.files import parse_named, read_content, read_contents
from candsift.readers.moves import Moves
from candsift.readers.names import make_absolute
from candsift.readers.stamps import NO_STAMP, read_stamp
from candsift.tables.columns import LIST_FILE, get_texts, list_sought_files


def locate_files(ranked: pl.DataFrame, source: Path) -> pl.DataFrame:
    """With paths that work from here, even if they are relative or the files have moved.

    They are sought near `source`, or near the list that a row names as its own.
    """
    lists = get_texts(ranked, LIST_FILE).replace("", str(source))
    moves_by_list, paths = {file: Moves(Path(file)) for file in lists.unique()}, []
    for sought, file in zip(list_sought_files(ranked), lists, strict=True):
        path, moves = sought.path, moves_by_list[file]
        path = make_absolute(
            path if os.path.exists(path) else os.path.join(os.path.dirname(file), path)
        )
        # A member is not read here: each would mean going through its tar again.
        is_there = read_stamp(path) != NO_STAMP
        if sought.id and os.path.isfile(path):
            is_there = sought.is_in(read_content(path))
        paths.append(path if is_there else moves.new_path(sought._replace(path=path)) or path)
    return ranked.with_columns(path=pl.Series(paths, dtype=pl.String))


def read_candidates(ranked: pl.DataFrame) -> Iterator[tuple[int, Candidate | UnreadableError]]:
    """Each row's number and its candidate, in any order. Other content there is refused."""
    # A list with no IDs is taken at its word, as its numbers may have been rounded.
    sought = list(list_sought_files(ranked.drop("period", "dm", strict=False)))
    rows = defaultdict(list)
    for row, each in enumerate(sought):
        rows[each.path].append(row)
    for path, content in read_contents(rows):
        try:
            candidate = parse_named(path, content)
        except UnreadableError as error:
            yield from ((row, error) for row in rows[path])
            continue
        replaced = UnreadableError("now holds another candidate than the one that was ranked", path)
        yield from (
            (row, candidate if sought[row].is_it(candidate) else replaced) for row in rows[path]
        )


def read_first_candidate(ranked: pl.DataFrame, source: Path) -> tuple[str, Candidate]:
    """The first row's path as it now is, and its candidate."""
    first = locate_files(ranked.head(1), source)
    _, candidate = next(read_candidates(first))
    if isinstance(candidate, UnreadableError):
        raise candidate
    return first["path"][0], candidate
