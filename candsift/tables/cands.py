"""PulsarX's .cands files, which hold what the search knew of the archives beside them."""

import logging

import numpy as np
import polars as pl

from candsift.errors import UnreadableError
from candsift.readers import limits
from candsift.readers.files import contents
from candsift.tables.columns import numbers_in, texts_in

log = logging.getLogger(__name__)

_MAX_BYTES = 64 << 20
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


def parse_cands(data: bytes) -> pl.DataFrame:
    """One row for each candidate, with the header's values too, under PulsarX's names."""
    limits.check_bytes("is", len(data), _MAX_BYTES)
    header: dict[str, str] = {}
    names, words = [], []
    for number, line in enumerate(data.decode("utf-8-sig", "replace").splitlines(), 1):
        key, *rest = line.split() or [""]
        if key.lower() == "#id":
            names = ["id", *map(str.lower, rest)]
        elif key.startswith("#"):
            header[key[1:].lower()] = " ".join(rest)
        elif key and names:
            if len(rest) + 1 != len(names):
                raise UnreadableError(f"line {number} has {len(rest) + 1} values, not {len(names)}")
            words += [key, *rest]
    if lacking := [name for name in _ROW_NUMBERS if name not in names]:
        raise UnreadableError(f"is not PulsarX's output: it has no column {lacking[0]}")
    try:
        columns = dict(zip(names, np.array(words, float).reshape(-1, len(names)).T, strict=True))
        numbers = {name: float(header.get(name) or "nan") for name in _HEADER_NUMBERS}
    except ValueError as error:
        raise UnreadableError(f"has a damaged value: {error}") from error
    texts = {name: header.get(name, "") for name in _HEADER_TEXTS}
    rows = pl.DataFrame({name: columns[name] for name in ("id", *_ROW_NUMBERS)})
    return rows.with_columns(pl.lit(value).alias(name) for name, value in (numbers | texts).items())


def cands_of(table: pl.DataFrame) -> pl.DataFrame:
    """Each row's line of the .cands beside its archive, in a folder or a tar; else nulls."""
    rows = np.flatnonzero(texts_in(table, "format") == "psrfits")
    named = texts_in(table, "path").gather(rows).str.extract_groups(_ARCHIVE_NAME).struct.unnest()
    named = named.select(
        file=pl.col("stem") + ".cands",
        id=pl.col("id").cast(pl.Float64),
        row=rows,
        period=numbers_in(table, "period")[rows],
        dm=numbers_in(table, "dm")[rows],
    ).drop_nulls("file")
    lines = [pl.DataFrame(schema=_SCHEMA).with_columns(file=pl.lit(""))]
    for path, content in contents(named["file"].unique(maintain_order=True)):
        try:
            if not isinstance(content, UnreadableError):
                lines.append(parse_cands(content).with_columns(file=pl.lit(path)))
        except UnreadableError as error:
            log.warning("%s: %s. It is not used.", path, error.cause)
    matched = named.join(pl.concat(lines), ["file", "id"]).filter(
        (pl.col("f0_new") * pl.col("period") - 1).abs() < _SAME_FOLD,
        (pl.col("dm_new") - pl.col("dm")).abs() < _SAME_FOLD * (pl.col("dm").abs() + 1),
    )
    if matched.is_empty():
        return pl.DataFrame(schema=_SCHEMA).clear(len(table))
    places = pl.repeat(None, len(table), dtype=pl.UInt32, eager=True)
    return matched.select(*_SCHEMA)[places.scatter(matched["row"], np.arange(len(matched)))]


def search_columns(table: pl.DataFrame) -> pl.DataFrame:
    """For a ranked list. PulsarX writes 0 for what it does not know."""
    return cands_of(table).select(
        "beam",
        search_snr=pl.col("s/n").replace(0, None),
        search_acceleration="acc_old",
        fold_period_error=pl.col("f0_err") / pl.col("f0_new") ** 2,
        fold_dm_error="dm_err",
        ymw16_distance_pc=pl.col("dist_ymw16").replace(0, None),
        ymw16_max_dm=pl.col("maxdm_ymw16").replace(0, None),
    )
