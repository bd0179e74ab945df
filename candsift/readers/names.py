"""What a file's name says: where it is, and whether it is likely to be a candidate."""

import os
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import takewhile

from candsift.readers import compression
from candsift.readers.formats import ENDINGS, SHARED_ENDINGS, is_recognised, is_surely_candidate

PICTURE_ENDINGS = ("png", "ps", "eps", "pdf", "jpg", "jpeg")
STEM_ENDINGS = (*ENDINGS, *SHARED_ENDINGS, *compression.ENDINGS, *PICTURE_ENDINGS)
"""What may differ between the names of a candidate, its packed copy and its plot."""
START_BYTES = 8640
"""Enough of a file to tell its kind: a PSRFITS header can fill three blocks."""

# What searches, folding programs and we ourselves leave beside candidates.
_NOTE_ENDINGS = (
    *("bestprof", "dmcurve", "polycos", "inf", "cands", "candfile", "cand", "txtcand", "par"),
    *("md", "log", "html", "joblib", "db", "md5", "meta", "birds", "zaplist"),
)
_TABLE_ENDINGS = ("txt", "csv", "tsv", "arff", "jsonl", "parquet", "h5", "hdf5")
_LONGEST_ENDING = 24
_PACKED = rf"(\.({'|'.join(compression.ENDINGS)}))?\Z"
_CANDIDATE = re.compile(rf"\.({'|'.join(ENDINGS)}){_PACKED}", re.IGNORECASE)
_PERHAPS = re.compile(rf"\.({'|'.join(ENDINGS)})[^a-z/][^/]*\Z", re.IGNORECASE)
_SIDE_FILE = re.compile(
    rf"\.({'|'.join(PICTURE_ENDINGS + _NOTE_ENDINGS + _TABLE_ENDINGS)}){_PACKED}", re.IGNORECASE
)
_SHARED = re.compile(rf"\.({'|'.join(SHARED_ENDINGS)}){_PACKED}", re.IGNORECASE)
# riptide's own names. Even an empty or a packed file of such a name is meant as a candidate.
_NUMBERED = re.compile(rf"/candidate_\d+\.json{_PACKED}")
_CONTAINER = re.compile(rf"\.(tar{_PACKED}|(tgz|tbz2?|txz|zip)\Z)", re.IGNORECASE)
_ENDING = re.compile(rf"\.[^./]{{1,{_LONGEST_ENDING}}}{_PACKED}", re.IGNORECASE)


def has_candidate_extension(path: str) -> bool:
    return _CANDIDATE.search(path[-_LONGEST_ENDING:]) is not None and not _is_apple_double(path)


def has_container_extension(path: str) -> bool:
    return _CONTAINER.search(path[-_LONGEST_ENDING:]) is not None and not _is_apple_double(path)


def is_side_file(path: str) -> bool:
    """A plot, a note or a table, which in a folder is passed over without a word."""
    is_macos_note = _is_apple_double(path) or path.endswith("/.DS_Store")
    return _SIDE_FILE.search(path[-_LONGEST_ENDING:]) is not None or is_macos_note


def is_plot_or_note(path: str) -> bool:
    return path.rpartition(".")[2].lower() in PICTURE_ENDINGS + _NOTE_ENDINGS


def is_candidate_by_content(path: str, start: bytes) -> bool:
    """For another ending, such as x.pfd.36scrunch or any that PSRCHIVE's `-e` gives."""
    if _SHARED.search(path):
        return is_surely_candidate(start) or _NUMBERED.search(path) is not None
    return is_surely_candidate(start) or (
        _PERHAPS.search(path) is not None and is_recognised(start)
    )


def note_passed_over(path: str, counts: Counter[str]) -> None:
    """By its ending, unless that is also a table's."""
    if not _SHARED.search(path):
        match = _ENDING.search(os.path.basename(path))
        counts[match[0] if match else "with no ending"] += 1


def make_plot_name(path: str, is_shared: bool) -> str:
    """What `plot` calls a candidate's picture, less .png. `is_shared` if another has its name."""
    return os.path.basename(path) + f".{zlib.crc32(path.encode()):08x}" * is_shared


def make_absolute(path: str) -> str:
    """A path that finds the file from any folder, and keeps the names that the user chose."""
    if ".." not in path:
        return os.path.abspath(path)
    folder, name = os.path.split(path)  # After a link, ".." does not undo the last step.
    return os.path.abspath(os.path.join(os.path.realpath(folder), name))


def resolve_folder(path: str) -> str:
    """The same for every way of reaching one name in one folder.

    A link to a file is not followed: it has a name, and perhaps a label, of its own.
    """
    folder, _, name = path.rpartition(os.sep)
    real = _real_folder(folder)
    return path if real == folder else real + os.sep + name


def count_common_parts(paths: Iterable[Sequence[str]]) -> int:
    """How many leading parts all the paths share."""
    return sum(1 for _ in takewhile(lambda parts: len(set(parts)) == 1, zip(*paths, strict=False)))


def _is_apple_double(path: str) -> bool:
    """macOS leaves a "._name" beside each file that it copies."""
    return path.startswith("._", path.rfind("/") + 1)


@lru_cache(maxsize=4096)
def _real_folder(folder: str) -> str:
    return os.path.realpath(folder) if os.path.isabs(folder) else folder
