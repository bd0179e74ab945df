"""Decide whether an output may replace a file that already exists.

An output replaces only an empty file or a file of its own kind, unless the user gives --force.
"""

import re
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from candsift.catalog.records import PAR_TITLE
from candsift.errors import WouldReplaceError
from candsift.lists.hand_edits import is_unedited
from candsift.lists.headers import START_BYTES, read_column_names, read_start
from candsift.scoring.model_file import is_model_file
from candsift.tables.columns import RANKED_COLUMNS, SCHEMA, SHARD, SOURCE_COLUMNS
from candsift.tables.files import HDF5_EXTENSIONS, HDF5_MAGIC

# Files from earlier releases are recognised by these texts, so they must not be reworded.
PICTURE_SIGNATURE = "candsift sheet"
ZAPLIST_TITLE = "# Recurring interference, found by candsift"

# In a file that candsift wrote, the identifying text lies within this many bytes of the start.
_PAGE_TITLE_BYTES = 2000
_PICTURE_SIGNATURE_BYTES = 512
_LABELS_HEADER_BYTES = 60


class Kind(NamedTuple):
    """Describes one kind of output, and how to recognise a file of that kind."""

    name: str
    """This completes the sentence "The file is not ..."."""
    recognises: Callable[[Path, bytes], bool]
    """This is given the file's path and its first bytes."""


def check_replaceable(path: Path, kind: Kind, *, force: bool) -> bool:
    """Raise an error if writing to `path` would replace a file of another kind, unless forced.

    Return whether such a file is there, and will be replaced because of `force`.
    """
    if path.is_dir():
        raise WouldReplaceError(f"{path}: is a folder. Give the name of a file.")
    if not path.is_file() or path.stat().st_size == 0 or is_of_kind(path, kind):
        return False
    if not force:
        raise WouldReplaceError(
            f"{path}: already exists, and is not {kind.name}. "
            "Choose another name, or give --force to replace it."
        )
    return True


def is_of_kind(path: Path, kind: Kind) -> bool:
    """Return whether `path` is a file of this kind. An empty file is of no kind."""
    start = read_start(path)
    return bool(start) and kind.recognises(path, start)


def _has_our_columns(path: Path, start: bytes, needed: set[str], allowed: Iterable[str]) -> bool:
    """Return whether a table has the needed columns, and none that a user has added."""
    return needed <= set(read_column_names(path, start)) <= set(allowed)


def _is_feature_table(path: Path, start: bytes) -> bool:
    has_hdf5_extension = path.suffix.lower() in HDF5_EXTENSIONS
    if start.startswith(HDF5_MAGIC):
        from candsift.tables.hdf5 import is_rewritable

        return has_hdf5_extension and is_rewritable(path)
    if has_hdf5_extension:  # Rows would be added to it, which needs it to be HDF5.
        return False
    return _has_our_columns(path, start, {"path", "M1"}, [*SCHEMA, SHARD])


def _is_unedited_list(path: Path, start: bytes, columns: tuple[str, ...]) -> bool:
    has_our_header = _has_our_columns(path, start, {"rank", "score"}, columns)
    return has_our_header and is_unedited(path, start, columns)


def _is_pics_list(path: Path, start: bytes) -> bool:
    """Return whether each line is a file's name and a score."""
    lines = start.splitlines()
    if len(start) == START_BYTES:
        lines.pop()  # The file goes on, so this line may be incomplete.
    return all(re.fullmatch(rb"[^\0]* [01]\.\d{3,}(e-\d+)?", line) for line in lines)


def _is_page(path: Path, start: bytes, title: str) -> bool:
    return start.startswith(b"<!doctype html>") and title.encode() in start[:_PAGE_TITLE_BYTES]


FEATURE_TABLE = Kind("a candsift table that can be added to or replaced", _is_feature_table)
RANKED_LIST = Kind(
    "a ranked list with nothing typed into it", partial(_is_unedited_list, columns=RANKED_COLUMNS)
)
SOURCE_LIST = Kind(
    "a list of sources with nothing typed into it",
    partial(_is_unedited_list, columns=SOURCE_COLUMNS),
)
PICS_LIST = Kind("a list of PICS scores", _is_pics_list)
ZAPLIST = Kind(
    "a zap list that candsift wrote", lambda path, start: start.startswith(ZAPLIST_TITLE.encode())
)
CANDYJAR_TABLE = Kind("a CandyJar table", lambda path, start: b"png_path" in start.lower())
MODEL = Kind("a candsift model", lambda path, start: is_model_file(start))
REVIEW_PAGE = Kind("a review page", partial(_is_page, title=" · candsift</title>"))
STUDY_REPORT = Kind("a study's report", partial(_is_page, title="<title>candsift study"))
COMPLETENESS_REPORT = Kind(
    "a completeness report", partial(_is_page, title="<title>candsift completeness")
)
EPHEMERIS = Kind(
    "an ephemeris that candsift wrote", lambda path, start: start.startswith(PAR_TITLE.encode())
)
PICTURE = Kind(
    "a picture that candsift drew",
    lambda path, start: PICTURE_SIGNATURE.encode() in start[:_PICTURE_SIGNATURE_BYTES],
)
SIMULATED_LABELS = Kind(
    "a label file that candsift simulate wrote",
    lambda path, start: b",label,kind,true_snr," in start[:_LABELS_HEADER_BYTES],
)
