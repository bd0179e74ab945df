"""Write CandyJar's candidates.csv, or add our scores and candidates to an existing one.

CandyJar splits each line at every comma and skips comments. If the header is repeated, each repeat
must be the same.
"""

import logging
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from candsift.atomic import replace_atomically
from candsift.errors import CandsiftError
from candsift.exports.candyjar_meta import write_meta_files
from candsift.exports.candyjar_rows import ID_COLUMN, NOTHING, OUR_COLUMN, make_candyjar_rows
from candsift.tables.candidate_index import CandidateIndex, Moved
from candsift.tables.numerals import parse_number
from candsift.tables.values import get_ids

log = logging.getLogger(__name__)

# CandyJar shows only four columns as scores. These two are optional, so one may be free.
_OPTIONAL_SCORES = (
    "pics_meerkat_l_sband_combined_best_recall",
    "pics_palfa_meerkat_l_sband_best_fscore",
)
# CandyJar fails on an empty number, and takes NaN for the highest.
_UNSCORED = "0"
# CandyJar reads a pointing's number as a Java int, and there must be room to count on from it.
_HIGHEST_POINTING_ID = 2**30


@dataclass
class _Table:
    """An existing CandyJar file, kept as text so that it can be written back unchanged."""

    names: list[str]
    lines: list[str | list[str]]
    """A comment's text, a row's cells, or `names` itself for each header."""

    @property
    def rows(self) -> list[list[str]]:
        return [line for line in self.lines if isinstance(line, list) and line is not self.names]

    @property
    def column_indices(self) -> dict[str, int]:
        return {_unquote(name).lower(): column for column, name in enumerate(self.names)}

    def to_records(self) -> list[dict[str, str]]:
        column_indices = self.column_indices
        return [
            {name: _unquote(row[column]) for name, column in column_indices.items()}
            for row in self.rows
        ]


def write_candyjar(listed: pl.DataFrame, path: Path) -> None:
    """Write a new CandyJar file of these ranked candidates, with its meta files beside it."""
    rows = write_meta_files(make_candyjar_rows(listed, path), listed, path)
    with replace_atomically(path) as scratch:
        scratch.write_text(rows.write_csv(quote_style="never"), encoding="utf-8")


def add_to_candyjar(
    ranked: pl.DataFrame, path: Path, moved: Moved = (), listed: pl.DataFrame | None = None
) -> None:
    """Add our scores to an existing CandyJar file, without changing anyone else's values.

    Each row that names a candidate of `ranked` gets its score. Each candidate of `listed` that has
    no row gets a new one.
    """
    table, index = _read(path), CandidateIndex(ranked, moved)
    records, ids = table.to_records(), get_ids(ranked).replace("", NOTHING)
    matches = [_match_record(record, index, path) for record in records]
    if unmatched := matches.count([]):
        log.warning(
            "%s: %d rows got no new score, because they match no candidate or several. "
            "If their files have moved, give --moved OLD=NEW.",
            path,
            unmatched,
        )
    scores = [str(score or 0.0) for score in ranked["score"]]
    for name in (*_choose_score_columns(table, path), ID_COLUMN):
        values = ids.to_list() if name == ID_COLUMN else scores
        nothing = NOTHING if name == ID_COLUMN else _UNSCORED
        if name not in table.column_indices:
            table.names.append(name)
            for row in table.rows:
                row.append(nothing)
        column = table.column_indices[name]
        for row, matched in zip(table.rows, matches, strict=True):
            row[column] = values[matched[0]] if matched else row[column].replace("NaN", nothing)

    have_rows = ranked["rank"].gather([row for matched in matches for row in matched])
    new = (ranked if listed is None else listed).filter(~pl.col("rank").is_in(have_rows.implode()))
    if len(new):
        table.lines += _make_new_lines(table, records, new, path)
        log.info("%s: added %s candidates that had no row.", path, f"{len(new):,}")
    with replace_atomically(path) as scratch:
        texts = (line if isinstance(line, str) else ",".join(line) for line in table.lines)
        scratch.write_text("\n".join(texts) + "\n", encoding="utf-8", errors="surrogateescape")


def _read(path: Path) -> _Table:
    table = _Table([], [])
    text = path.read_text(encoding="utf-8-sig", errors="surrogateescape")
    for line_number, line in enumerate(text.split("\n"), 1):
        cells = line.split(",")
        if line.startswith("#"):
            table.lines.append(line)
        elif not line.strip(", \t"):
            continue
        elif not table.names or "png_path" in line.lower().replace('"', "").split(","):
            table.names = table.names or cells
            if "png_path" not in table.column_indices or cells != table.names:
                raise CandsiftError(
                    f"{path}, line {line_number}: a CandyJar table starts with a header that has "
                    "png_path, with commas between the names, and each repeat must be the same"
                )
            table.lines.append(table.names)
        elif len(cells) == len(table.names):
            table.lines.append(cells)
        else:
            raise CandsiftError(
                f"{path}, line {line_number}: has {len(cells)} values, but the header has "
                f"{len(table.names)}; CandyJar splits a line at every comma"
            )
    if not table.names:
        raise CandsiftError(f"{path}: has no header with png_path, so it is not a CandyJar table")
    return table


def _match_record(record: dict[str, str], index: CandidateIndex, table: Path) -> list[int]:
    """Return the ranked rows that a CandyJar row names, or none if they differ in content."""
    if record.get(ID_COLUMN, NOTHING) not in (NOTHING, ""):
        return index.find_by_id(record[ID_COLUMN])
    matched = index.find_by_path(
        record["png_path"], table.parent, parse_number(record.get("mjd_start", ""))
    )
    return matched if index.are_one_candidate(matched) else []


def _make_new_lines(
    table: _Table, records: list[dict[str, str]], new: pl.DataFrame, path: Path
) -> list[list[str]]:
    """Return rows for new candidates. A pointing already there keeps its number and meta file."""
    known = {record.get("utc_start", ""): record for record in records}
    numbers = [parse_number(record.get("pointing_id", "")) for record in known.values()]
    first_free = int(max((n for n in numbers if 0 <= n < _HIGHEST_POINTING_ID), default=-1)) + 1
    rows = write_meta_files(make_candyjar_rows(new, path, list(known)), new, path)
    lines = []
    for row in rows.with_columns(pl.col("pointing_id") + first_free).cast(pl.String).to_dicts():
        earlier = known.get(row["utc_start"], {})
        kept = ("pointing_id", "metafile_path")
        row |= {name: earlier[name] for name in kept if earlier.get(name, NOTHING) != NOTHING}
        # A cut on another classifier's column must not hide what that classifier never saw.
        row |= {name: row[OUR_COLUMN] for name in table.column_indices if name.startswith("pics_")}
        lines.append([row.get(_unquote(name).lower(), NOTHING) for name in table.names])
    return lines


def _choose_score_columns(table: _Table, path: Path) -> list[str]:
    """Return our own column, and those of CandyJar's that already hold our scores or are free."""
    column_indices, rows = table.column_indices, table.rows
    ours = [
        name
        for name, column in column_indices.items()
        if name.startswith("pics_")
        and OUR_COLUMN in column_indices
        and all(row[column] == row[column_indices[OUR_COLUMN]] for row in rows)
    ]
    free = [name for name in _OPTIONAL_SCORES if name not in column_indices]
    if free and not ours:
        ours = [free[0]]
    if ours:
        log.info("%s: CandyJar shows our score as %s.", path, ours[0])
    else:
        log.warning(
            "%s: all four scores that CandyJar shows are taken; ours is in %s.", path, OUR_COLUMN
        )
    return [*ours, OUR_COLUMN]


def _unquote(cell: str) -> str:
    return cell.strip(' "')
