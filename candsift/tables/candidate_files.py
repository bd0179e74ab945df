"""Find and read the candidate files that the rows of a table or a list name."""

import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from candsift.candidate import Candidate
from candsift.errors import UnreadableError
from candsift.readers.files import parse_named, read_content, read_contents
from candsift.readers.moves import Moves, Sought
from candsift.readers.names import make_absolute
from candsift.readers.stamps import NO_STAMP, read_stamp
from candsift.tables.columns import LIST_FILE
from candsift.tables.values import get_texts, list_sought_files


def locate_files(ranked: pl.DataFrame, source: Path) -> pl.DataFrame:
    """Return the rows with paths that work from here, even if they were relative or have moved.

    A file is sought near the list that its row was read from, or else near `source`.
    """
    list_files = get_texts(ranked, LIST_FILE).replace("", str(source))
    moves_by_list = {file: Moves(Path(file)) for file in list_files.unique()}
    paths = [
        _locate_file(sought, list_file, moves_by_list[list_file])
        for sought, list_file in zip(list_sought_files(ranked), list_files, strict=True)
    ]
    return ranked.with_columns(path=pl.Series(paths, dtype=pl.String))


def _locate_file(sought: Sought, list_file: str, moves: Moves) -> str:
    """Return the absolute path where the file is now, or where it was if it cannot be found."""
    path = sought.path
    if not os.path.exists(path):
        path = os.path.join(os.path.dirname(list_file), path)
    path = make_absolute(path)
    if sought.id and os.path.isfile(path):
        is_there = sought.is_in(read_content(path))
    else:
        # A member of a tar is not read here, as each would mean going through the tar again.
        is_there = read_stamp(path) != NO_STAMP
    if is_there:
        return path
    return moves.new_path(sought._replace(path=path)) or path


def read_candidates(ranked: pl.DataFrame) -> Iterator[tuple[int, Candidate | UnreadableError]]:
    """Yield each row's index and its candidate, in any order.

    A row gets an error instead if its file cannot be read, or now holds another candidate.
    """
    # The files of a list with no IDs are not checked, as its periods and DMs may have been rounded.
    sought = list(list_sought_files(ranked.drop("period", "dm", strict=False)))
    rows_by_path = defaultdict(list)
    for row, each in enumerate(sought):
        rows_by_path[each.path].append(row)
    for path, content in read_contents(rows_by_path):
        try:
            candidate = parse_named(path, content)
        except UnreadableError as error:
            for row in rows_by_path[path]:
                yield row, error
            continue
        for row in rows_by_path[path]:
            if sought[row].is_it(candidate):
                yield row, candidate
            else:
                cause = "now holds another candidate than the one that was ranked"
                yield row, UnreadableError(cause, path)


def read_first_candidate(ranked: pl.DataFrame, source: Path) -> tuple[str, Candidate]:
    """Return the first row's present path and its candidate, or raise UnreadableError."""
    first = locate_files(ranked.head(1), source)
    _, candidate = next(read_candidates(first))
    if isinstance(candidate, UnreadableError):
        raise candidate
    return first["path"].item(), candidate
