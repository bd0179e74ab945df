"""Find and read the candidate files that the rows of a table or a list name."""

import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from candsift.candidate import Candidate
from candsift.errors import UnreadableError
from candsift.readers.files import content_of, contents, parse_named
from candsift.readers.moves import Moves
from candsift.readers.names import absolute
from candsift.readers.stamps import NO_STAMP, stamp_of
from candsift.tables.columns import LIST_FILE, sought_in, texts_in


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
