"""PulsarX's .cands files, which hold what the search knew of the archives beside them."""

import logging

import numpy as np
import polars as pl

from candsift.errors import UnreadableError
from candsift.readers import limits
from candsift.readers.files import read_contents
from candsift.tables.columns import get_numbers, get_texts

log = logging.getLogger(__name__)

_MAX_BYTES = 64 << 20
# What dmffdot writes for the file name and the epoch.
_NOT_KNOWN = "--"
_ARCHIVE_NAME = r"^(?<stem>.*_[ci]fbf\d+)_(?<id>\d{1,9})\.[^/]*$"
_ROW_NUMBERS = (
    *("dm_old", "dm_new", "dm_err", "dist_ymw16", "f0_old", "f0_new", "f0_err", "f1_old", "f1_new"),
    *("f1_err", "acc_old", "acc_new", "acc_err", "s/n", "s/n_new"),
)
_HEADER_NUMBERS = ("maxdm_ymw16", "pepoch")
_HEADER_TEXTS = ("beam", "filename", "source_name", "telescope")
_SCHEMA = pl.Schema(
    dict.fromkeys(("id", *_ROW_NUMBERS, *_HEADER_NUMBERS), pl.Float64())
    | dict.fromkeys(_HEADER_TEXTS, pl.String())
)
# A row whose frequency or DM is further than this share from the archive's is of another fold.
_SAME_FOLD = 2e-3


def parse_cands(data: bytes, path: str = "A .cands file") -> pl.DataFrame:
    """One row for each candidate, with the header's values too, under PulsarX's names.

    Damaged lines are left out, with a warning that names `path`.
    """
    limits.check_bytes("is", len(data), _MAX_BYTES)
    header: dict[str, str] = {}
    names, lines = [], {}
    for number, line in enumerate(data.decode("utf-8-sig", "replace").splitlines(), 1):
        key, *rest = line.split() or [""]
        if key.lower() == "#id":
            names = ["id", *map(str.lower, rest)]
        elif key.startswith("#"):
            header[key[1:].lower()] = "" if rest == [_NOT_KNOWN] else " ".join(rest)
        elif key and names:
            lines[number] = [key, *rest]
    if lacking := [name for name in _ROW_NUMBERS if name not in names]:
        raise UnreadableError(f"is not PulsarX's output: it has no column {lacking[0]}")
    # dmffdot keeps the header of a file that it rewrites, but writes only the usual columns.
    usual_names = ["id", *_ROW_NUMBERS]
    if len(names) > len(usual_names) and all(
        len(words) == len(usual_names) for words in lines.values()
    ):
        names = usual_names
    columns = dict(zip(names, _parse_lines(lines, len(names), path).T, strict=True))
    return pl.DataFrame({name: columns[name] for name in usual_names}).with_columns(
        *(
            pl.lit(header.get(name, ""))
            .cast(pl.Float64, strict=False)
            .fill_null(np.nan)
            .alias(name)
            for name in _HEADER_NUMBERS
        ),
        *(pl.lit(header.get(name, "")).alias(name) for name in _HEADER_TEXTS),
    )


def _parse_lines(lines: dict[int, list[str]], n_columns: int, path: str) -> np.ndarray:
    """[line, column], from the words on each numbered line."""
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
    """Each row's line of the .cands beside its archive, in a folder or a tar; else nulls."""
    rows = np.flatnonzero(get_texts(table, "format") == "psrfits")
    named = get_texts(table, "path").gather(rows).str.extract_groups(_ARCHIVE_NAME).struct.unnest()
    named = named.select(
        file=pl.col("stem") + ".cands",
        id=pl.col("id").cast(pl.Float64),
        row=rows,
        period=get_numbers(table, "period")[rows],
        dm=get_numbers(table, "dm")[rows],
    ).drop_nulls("file")
    lines = [pl.DataFrame(schema=_SCHEMA).with_columns(file=pl.lit(""))]
    for path, content in read_contents(named["file"].unique(maintain_order=True)):
        try:
            if not isinstance(content, UnreadableError):
                lines.append(parse_cands(content, path).with_columns(file=pl.lit(path)))
        except UnreadableError as error:
            log.warning("%s: %s. It is not used.", path, error.cause)
    matched = _match_lines(named, pl.concat(lines))
    if matched.is_empty():
        return pl.DataFrame(schema=_SCHEMA).clear(len(table))
    places = pl.repeat(None, len(table), dtype=pl.UInt32, eager=True)
    return matched.select(*_SCHEMA)[places.scatter(matched["row"], np.arange(len(matched)))]


def _match_lines(archives: pl.DataFrame, lines: pl.DataFrame) -> pl.DataFrame:
    """Each archive with the line of its own number or, failing that, of its own frequency.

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
    """Whether these columns of a line hold the archive's frequency and, if it has one, its DM."""
    dm = pl.col("dm")
    has_frequency = (pl.col(frequency_column) * pl.col("period") - 1).abs() < _SAME_FOLD
    has_dm = (pl.col(dm_column) - dm).abs() < _SAME_FOLD * (dm.abs() + 1)
    return has_frequency & (has_dm | dm.is_nan())


def read_search_columns(table: pl.DataFrame) -> pl.DataFrame:
    """For a ranked list. PulsarX writes 0 for what it does not know."""
    return find_cands_rows(table).select(
        "beam",
        search_snr=pl.col("s/n").replace(0, None),
        search_acceleration="acc_old",
        fold_period_error=pl.col("f0_err") / pl.col("f0_new") ** 2,
        fold_dm_error="dm_err",
        ymw16_distance_pc=pl.col("dist_ymw16").replace(0, None),
        ymw16_max_dm=pl.col("maxdm_ymw16").replace(0, None),
    )
