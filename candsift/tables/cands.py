"""Read PulsarX's .cands files, which hold what the search knew of the archives beside them."""

import logging
from typing import NamedTuple

import numpy as np
import polars as pl

from candsift.errors import UnreadableError
from candsift.readers import limits
from candsift.readers.files import read_contents
from candsift.tables.values import get_numbers, get_texts

log = logging.getLogger(__name__)

_MAX_BYTES = 64 * 2**20
# What dmffdot writes for the file name and the epoch.
_NOT_KNOWN = "--"
# The archive x_cfbf00001_00007.ar is candidate 7 of x_cfbf00001.cands.
_ARCHIVE_NAME = r"^(?<stem>.*_[ci]fbf\d+)_(?<id>\d{1,9})\.[^/]*$"
_ROW_NUMBERS = (
    *("dm_old", "dm_new", "dm_err", "dist_ymw16", "f0_old", "f0_new", "f0_err", "f1_old", "f1_new"),
    *("f1_err", "acc_old", "acc_new", "acc_err", "s/n", "s/n_new"),
)
_USUAL_COLUMNS = ("id", *_ROW_NUMBERS)
_HEADER_NUMBERS = ("maxdm_ymw16", "pepoch")
_HEADER_TEXTS = ("beam", "filename", "source_name", "telescope")
_SCHEMA = pl.Schema(
    dict.fromkeys((*_USUAL_COLUMNS, *_HEADER_NUMBERS), pl.Float64())
    | dict.fromkeys(_HEADER_TEXTS, pl.String())
)
# A line whose frequency or DM differs from the archive's by this fraction is of another fold.
_SAME_FOLD_TOLERANCE = 2e-3


class _Sections(NamedTuple):
    """The text of a .cands file, split into words."""

    header: dict[str, str]
    column_names: list[str]
    lines: dict[int, list[str]]
    """The words of each candidate's line, by line number."""


def parse_cands(data: bytes, path: str = "A .cands file") -> pl.DataFrame:
    """Return one row for each candidate, with the header's values too, under PulsarX's names.

    Damaged lines are left out, with a warning that names `path`.
    """
    limits.check_bytes("is", len(data), _MAX_BYTES)
    sections = _split_sections(data.decode("utf-8-sig", "replace"))
    names = sections.column_names
    for name in _ROW_NUMBERS:
        if name not in names:
            raise UnreadableError(f"is not PulsarX's output: it has no column {name}")
    # dmffdot keeps the header of a file that it rewrites, but writes only the usual columns.
    has_usual_lines = all(len(words) == len(_USUAL_COLUMNS) for words in sections.lines.values())
    if len(names) > len(_USUAL_COLUMNS) and has_usual_lines:
        names = list(_USUAL_COLUMNS)

    columns = dict(zip(names, _parse_lines(sections.lines, len(names), path).T, strict=True))
    header = {
        name: pl.lit(sections.header.get(name, "")) for name in _HEADER_NUMBERS + _HEADER_TEXTS
    }
    for name in _HEADER_NUMBERS:
        header[name] = header[name].cast(pl.Float64, strict=False).fill_null(np.nan)
    return pl.DataFrame({name: columns[name] for name in _USUAL_COLUMNS}).with_columns(**header)


def _split_sections(text: str) -> _Sections:
    header: dict[str, str] = {}
    column_names: list[str] = []
    lines: dict[int, list[str]] = {}
    for number, line in enumerate(text.splitlines(), start=1):
        words = line.split()
        if not words:
            continue
        first, *rest = words
        if first.lower() == "#id":
            column_names = ["id", *map(str.lower, rest)]
        elif first.startswith("#"):
            header[first.removeprefix("#").lower()] = "" if rest == [_NOT_KNOWN] else " ".join(rest)
        elif column_names:
            lines[number] = words
    return _Sections(header, column_names, lines)


def _parse_lines(lines: dict[int, list[str]], n_columns: int, path: str) -> np.ndarray:
    """Return the numbers as [line, column], leaving out damaged lines with a warning."""
    rows, faults = [], []
    for number, words in lines.items():
        if len(words) != n_columns:
            faults.append(f"line {number} has {len(words)} values, not {n_columns}")
            continue
        try:
            rows.append(list(map(float, words)))
        except ValueError as error:
            faults.append(f"line {number} has a damaged value: {error}")
    if faults:
        log.warning("%s: %s. Lines left out: %d of %d.", path, faults[0], len(faults), len(lines))
    return np.array(rows, float).reshape(-1, n_columns)


def find_cands_rows(table: pl.DataFrame) -> pl.DataFrame:
    """Return, for each row, its line of the .cands file beside its archive, or else nulls.

    The files may be in a folder or in a tar.
    """
    archives = _list_archives(table)
    matched = _match_lines(
        archives, _read_cands_files(archives["file"].unique(maintain_order=True))
    )
    if matched.is_empty():
        return pl.DataFrame(schema=_SCHEMA).clear(len(table))
    match_of_row = pl.repeat(None, len(table), dtype=pl.UInt32, eager=True)
    match_of_row = match_of_row.scatter(matched["row"], np.arange(len(matched)))
    return matched.select(*_SCHEMA)[match_of_row]


def _list_archives(table: pl.DataFrame) -> pl.DataFrame:
    """Return the rows that are named as PulsarX names its archives, each with its .cands `file`."""
    rows = np.flatnonzero(get_texts(table, "format") == "psrfits")
    paths = get_texts(table, "path").gather(rows)
    name_parts = paths.str.extract_groups(_ARCHIVE_NAME).struct.unnest()
    return name_parts.select(
        file=pl.col("stem") + ".cands",
        id=pl.col("id").cast(pl.Float64),
        row=rows,
        period=get_numbers(table, "period")[rows],
        dm=get_numbers(table, "dm")[rows],
    ).drop_nulls("file")


def _read_cands_files(paths: pl.Series) -> pl.DataFrame:
    """Return the lines of those of the files that can be read, each with its `file`."""
    tables = [pl.DataFrame(schema=_SCHEMA).with_columns(file=pl.lit(""))]
    for path, content in read_contents(paths):
        if isinstance(content, UnreadableError):
            continue  # Archives are often kept without their .cands file.
        try:
            tables.append(parse_cands(content, path).with_columns(file=pl.lit(path)))
        except UnreadableError as error:
            log.warning("%s: %s. It is not used.", path, error.cause)
    return pl.concat(tables)


def _match_lines(archives: pl.DataFrame, lines: pl.DataFrame) -> pl.DataFrame:
    """Join each archive to the line of its own number or, failing that, of its own frequency.

    dmffdot numbers its lines in the order in which it was given the archives. Without --update, it
    also leaves the archives at their old values.
    """
    is_same_fold = _has_values("f0_new", "dm_new") | _has_values("f0_old", "dm_old")
    by_number = archives.join(lines, ["file", "id"]).filter(is_same_fold)
    other_archives = archives.join(by_number, "row", how="anti").drop("id")
    other_lines = lines.join(by_number, ["file", "id"], how="anti")
    by_frequency = (
        other_archives.with_columns(frequency_hz=1 / pl.col("period"))
        .sort("frequency_hz")
        .join_asof(
            other_lines.filter(pl.col("f0_new").is_finite()).sort("f0_new"),
            left_on="frequency_hz",
            right_on="f0_new",
            by="file",
            strategy="nearest",
            check_sortedness=False,
        )
        .filter(is_same_fold)
        # A line that fits two archives may be of either.
        .filter(pl.struct("file", "id").is_unique())
    )
    return pl.concat([by_number, by_frequency.select(by_number.columns)])


def _has_values(frequency_column: str, dm_column: str) -> pl.Expr:
    """Return a test that these columns hold the archive's frequency, and its DM if it has one."""
    dm = pl.col("dm")
    has_frequency = (pl.col(frequency_column) * pl.col("period") - 1).abs() < _SAME_FOLD_TOLERANCE
    # The 1 pc/cm³ that is added leaves some tolerance at a DM of 0.
    has_dm = (pl.col(dm_column) - dm).abs() < _SAME_FOLD_TOLERANCE * (dm.abs() + 1)
    return has_frequency & (has_dm | dm.is_nan())


def read_search_columns(table: pl.DataFrame) -> pl.DataFrame:
    """Return the columns of a ranked list that come from .cands files, with a row for each row.

    They are null where there is no line, and where PulsarX wrote 0 for a value it did not know.
    """
    return find_cands_rows(table).select(
        "beam",
        search_snr=pl.col("s/n").replace(0, None),
        search_acceleration="acc_old",
        fold_period_error=pl.col("f0_err") / pl.col("f0_new") ** 2,
        fold_dm_error="dm_err",
        ymw16_distance_pc=pl.col("dist_ymw16").replace(0, None),
        ymw16_max_dm=pl.col("maxdm_ymw16").replace(0, None),
    )
