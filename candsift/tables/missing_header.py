"""Recognise a ranked list or a list of sources that has lost its header line.

Read as an ordinary table, such a list would have its ranks and scores taken for features, or the
model's verdicts taken for labels.
"""

import csv
import re
from pathlib import Path

from candsift.errors import CandsiftError

_SEPARATORS = ",\t;|"
# This is enough to get past a title or some comments.
_LINES_EXAMINED = 20
# A row with more cells may be a header, even above much longer rows. That happens where a later
# release's list has been joined to an earlier one's.
_MOST_CELLS_IN_A_TITLE = 3

# grep can put a file's name and a line number before the rank, each with a colon.
_RANK = r"(.*:)?\d+([.,]0*)?"
_SCORE = r"([01]([.,]\d*)?|\d([.,]\d*)?e-\d+)?"
_VERDICT = r"(non)?pulsar"
_NOT_A_NUMBER = r"(?![-+.,\de]+$).*"
_COUNT = r"\d+([.,]0*)?"
# The lists of every release begin with these cells.
_RANKED_LIST_CELLS = (_RANK, _SCORE, _VERDICT, _NOT_A_NUMBER)  # The last is the path.
_SOURCE_LIST_CELLS = (_RANK, _NOT_A_NUMBER, _SCORE, _VERDICT, _COUNT, _COUNT, _COUNT)


def refuse_list_without_header(path: Path, start: bytes) -> None:
    """Raise an error if `start`, the file's first bytes, has a list's row in place of a header."""
    lines = start.decode("utf-8-sig", "replace").splitlines()[:_LINES_EXAMINED]
    for separator in _SEPARATORS:
        rows = [[cell.strip() for cell in row] for row in csv.reader(lines, delimiter=separator)]
        has_rank_in_place_of_header = _begins_with(_find_first_full_row(rows), (_RANK,))
        # Any row may show that this is a list, since the user may have typed into the first.
        if has_rank_in_place_of_header and any(map(_is_list_row, rows)):
            raise CandsiftError(
                f"{path}: holds rows of a list from candsift score or sources, but the header line "
                "is missing from its top, as happens after grep, tail or sort. Put the whole "
                "list's first line back at the top, for example: "
                "(head -n 1 ranked.csv; grep J1913 ranked.csv) > part.csv"
            )


def _find_first_full_row(rows: list[list[str]]) -> list[str]:
    """Return the cells of the row where a header belongs, which is the first below any title."""
    filled_counts = [len(row) - row.count("") for row in rows]
    for row, filled in zip(rows, filled_counts, strict=True):
        if filled > _MOST_CELLS_IN_A_TITLE or filled > max(filled_counts) / 2:
            return row
    return []


def _is_list_row(cells: list[str]) -> bool:
    return _begins_with(cells, _RANKED_LIST_CELLS) or _begins_with(cells, _SOURCE_LIST_CELLS)


def _begins_with(cells: list[str], patterns: tuple[str, ...]) -> bool:
    return len(cells) >= len(patterns) and all(
        re.fullmatch(pattern, cell, re.IGNORECASE)
        for pattern, cell in zip(patterns, cells, strict=False)
    )
