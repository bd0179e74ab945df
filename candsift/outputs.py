"""The one rule for outputs: only an empty file or one of the output's own kind is replaced."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import polars as pl

from candsift.catalog.records import PAR_TITLE
from candsift.errors import WouldReplaceError
from candsift.lists.hand_edits import is_untouched
from candsift.scoring.model_file import is_model_file
from candsift.tables.columns import (
    RANKED_COLUMNS,
    SCHEMA,
    SHARD,
    SOURCE_COLUMNS,
    standardise_list_names,
)
from candsift.tables.files import HDF5_ENDINGS, HDF5_MAGIC

PICTURE_SIGNATURE = "candsift sheet"
ZAPLIST_TITLE = "# Recurring interference, found by candsift"
_START_BYTES = 1 << 16


class Kind(NamedTuple):
    name: str
    recognises: Callable[[Path, bytes], bool]
    """From a file and its first bytes."""


def check_replaceable(path: Path, kind: Kind, *, force: bool) -> bool:
    """Refuse a file of another kind, unless forced. Returns whether one will be replaced."""
    if path.is_dir():
        raise WouldReplaceError(f"{path}: is a folder")
    if not path.is_file() or not path.stat().st_size or is_of_kind(path, kind):
        return False
    if not force:
        raise WouldReplaceError(
            f"{path}: exists, and is not {kind.name}; choose another name, or give --force"
        )
    return True


def is_of_kind(path: Path, kind: Kind) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        start = stream.read(_START_BYTES)
    return bool(start) and kind.recognises(path, start)


def is_a_list(path: Path) -> bool:
    """Whether its header is that of candidates or sources with scores, whoever has edited it."""

    def has_its_columns(path: Path, start: bytes) -> bool:
        return {"path", "score"} <= set(standardise_list_names(_columns(path, start)))

    return is_of_kind(path, Kind("", has_its_columns))


def _columns(path: Path, start: bytes) -> list[str]:
    if start.startswith(b"PAR1"):
        try:
            return list(pl.read_parquet_schema(path))
        except pl.exceptions.PolarsError:
            return []
    text = start.decode("utf-8-sig", "replace").lstrip()
    if text.startswith("@relation"):
        return re.findall(r"(?m)^@attribute (\S+)", text)
    if text.startswith(("[", "{")):
        first_row = re.sub(r':\s*"(\\.|[^"\\])*"', ":", text).partition("}")[0]
        if text.strip() == "[]":  # An empty list names no columns.
            return ["rank", "score", "path"]
        return re.findall(r'"([^"]*)"\s*:', first_row)
    return [name.strip('" ') for name in re.split(r"[,;\t]", re.split(r"[\r\n]", text)[0])]


def _has_only(columns: list[str], needed: set[str], allowed: Iterable[str]) -> bool:
    """A column that a user has added, such as labels, makes the file theirs."""
    return needed <= set(columns) <= set(allowed)


def _is_feature_table(path: Path, start: bytes) -> bool:
    if not start.startswith(HDF5_MAGIC):
        is_added_to = path.suffix.lower() in HDF5_ENDINGS
        return not is_added_to and _has_only(
            _columns(path, start), {"path", "M1"}, [*SCHEMA, SHARD]
        )
    from candsift.tables.hdf5 import is_rewritable

    return path.suffix.lower() in HDF5_ENDINGS and is_rewritable(path)


def _is_list_of(allowed: tuple[str, ...]) -> Callable[[Path, bytes], bool]:
    def recognises(path: Path, start: bytes) -> bool:
        has_our_header = _has_only(_columns(path, start), {"rank", "score"}, allowed)
        return has_our_header and is_untouched(path, start, allowed)

    return recognises


def _is_pics_list(path: Path, start: bytes) -> bool:
    lines = start.splitlines()[: -1 if len(start) == _START_BYTES else None]
    return all(re.fullmatch(rb"[^\0]* [01]\.\d{3,}(e-\d+)?", line) for line in lines)


def _is_page(title: bytes) -> Callable[[Path, bytes], bool]:
    return lambda path, start: start.startswith(b"<!doctype html>") and title in start[:2000]


FEATURE_TABLE = Kind("a candsift table that can be added to or replaced", _is_feature_table)
RANKED_LIST = Kind("a ranked list with nothing typed into it", _is_list_of(RANKED_COLUMNS))
SOURCE_LIST = Kind("a list of sources with nothing typed into it", _is_list_of(SOURCE_COLUMNS))
PICS_LIST = Kind("a list of PICS scores", _is_pics_list)
ZAPLIST = Kind(
    "a zap list of candsift's", lambda path, start: start.startswith(ZAPLIST_TITLE.encode())
)
CANDYJAR_TABLE = Kind("a CandyJar table", lambda path, start: b"png_path" in start.lower())
MODEL = Kind("a candsift model", lambda path, start: is_model_file(start))
REVIEW_PAGE = Kind("a review page", _is_page(" · candsift</title>".encode()))
STUDY_REPORT = Kind("a study's report", _is_page(b"<title>candsift study"))
COMPLETENESS_REPORT = Kind("a completeness report", _is_page(b"<title>candsift completeness"))
EPHEMERIS = Kind(
    "an ephemeris of candsift's", lambda path, start: start.startswith(PAR_TITLE.encode())
)
PICTURE = Kind(
    "a picture of candsift's", lambda path, start: PICTURE_SIGNATURE.encode() in start[:512]
)
SIMULATED_LABELS = Kind(
    "a simulation's labels", lambda path, start: b",label,kind,true_snr," in start[:60]
)
