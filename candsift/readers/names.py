"""File names and paths: which may be candidates, and how paths are compared."""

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
"""The extensions by which a candidate, its compressed copy and its plot may differ in name."""
START_BYTES = 8640
"""Enough of a file to tell its kind: a PSRFITS header can fill three blocks."""

# Searches, folding programs and candsift itself leave such files beside the candidates.
_NOTE_EXTENSIONS = (
    *("bestprof", "dmcurve", "polycos", "inf", "cands", "candfile", "cand", "txtcand", "par"),
    *("md", "log", "html", "joblib", "db", "md5", "meta", "birds", "zaplist"),
)
_TABLE_EXTENSIONS = ("txt", "csv", "tsv", "arff", "jsonl", "parquet", "h5", "hdf5")
_LONGEST_EXTENSION = 24
_PACKED = rf"(\.({'|'.join(compression.ENDINGS)}))?\Z"
_CANDIDATE = re.compile(rf"\.({'|'.join(ENDINGS)}){_PACKED}", re.IGNORECASE)
_CANDIDATE_WITH_SUFFIX = re.compile(rf"\.({'|'.join(ENDINGS)})[^a-z/][^/]*\Z", re.IGNORECASE)
_SIDE_FILE = re.compile(
    rf"\.({'|'.join(PICTURE_ENDINGS + _NOTE_EXTENSIONS + _TABLE_EXTENSIONS)}){_PACKED}",
    re.IGNORECASE,
)
_SHARED = re.compile(rf"\.({'|'.join(SHARED_ENDINGS)}){_PACKED}", re.IGNORECASE)
# riptide's own names. Even an empty or a packed file of such a name is meant as a candidate.
_NUMBERED = re.compile(rf"/candidate_\d+\.json{_PACKED}")
_CONTAINER = re.compile(rf"\.(tar{_PACKED}|(tgz|tbz2?|txz|zip)\Z)", re.IGNORECASE)
_EXTENSION = re.compile(rf"\.[^./]{{1,{_LONGEST_EXTENSION}}}{_PACKED}", re.IGNORECASE)


def has_candidate_extension(path: str) -> bool:
    """Return whether the name ends as a candidate's does, such as .pfd or .phcx.gz."""
    return _CANDIDATE.search(path[-_LONGEST_EXTENSION:]) is not None and not _is_apple_double(path)


def has_container_extension(path: str) -> bool:
    """Return whether the name ends as that of a tar or a zip file does."""
    return _CONTAINER.search(path[-_LONGEST_EXTENSION:]) is not None and not _is_apple_double(path)


def is_side_file(path: str) -> bool:
    """Return whether the name is a plot's, a note's or a table's. A folder's are skipped."""
    is_macos_note = _is_apple_double(path) or path.endswith("/.DS_Store")
    return _SIDE_FILE.search(path[-_LONGEST_EXTENSION:]) is not None or is_macos_note


def is_plot_or_note(path: str) -> bool:
    """Return whether the name is that of an image, or of a note such as a .bestprof."""
    return path.rpartition(".")[2].lower() in PICTURE_ENDINGS + _NOTE_EXTENSIONS


def is_candidate_by_content(path: str, start: bytes) -> bool:
    """Return whether a file with an unusual extension is a candidate, from its first bytes.

    Examples are x.pfd.36scrunch, and any extension that PSRCHIVE's `-e` gives.
    """
    if _SHARED.search(path):
        return is_surely_candidate(start) or _NUMBERED.search(path) is not None
    return is_surely_candidate(start) or (
        _CANDIDATE_WITH_SUFFIX.search(path) is not None and is_recognised(start)
    )


def note_passed_over(path: str, counts: Counter[str]) -> None:
    """Count a skipped file under its extension, unless tables have that extension too."""
    if not _SHARED.search(path):
        match = _EXTENSION.search(os.path.basename(path))
        counts[match[0] if match else "with no extension"] += 1


def make_plot_name(path: str, is_shared: bool) -> str:
    """Return the name of a candidate's plot, without .png.

    `is_shared` says that another candidate has the same file name. A checksum of the path is then
    added.
    """
    name = os.path.basename(path)
    return f"{name}.{zlib.crc32(path.encode()):08x}" if is_shared else name


def make_absolute(path: str) -> str:
    """Return a path that works from any folder. Links keep the names that the user chose."""
    if ".." not in path:
        return os.path.abspath(path)
    folder, name = os.path.split(path)  # After a link, ".." does not undo the last step.
    return os.path.abspath(os.path.join(os.path.realpath(folder), name))


def resolve_folder(path: str) -> str:
    """Return the path with the links in its folder resolved, so that paths can be compared.

    A link to a file is not followed: it has a name, and perhaps a label, of its own.
    """
    folder, _, name = path.rpartition(os.sep)
    real = _resolve_links(folder)
    return path if real == folder else real + os.sep + name


def count_common_parts(paths: Iterable[Sequence[str]]) -> int:
    """Return how many leading parts all the paths have in common."""
    return sum(1 for _ in takewhile(lambda parts: len(set(parts)) == 1, zip(*paths, strict=False)))


def _is_apple_double(path: str) -> bool:
    """macOS leaves a "._name" beside each file that it copies."""
    return path.startswith("._", path.rfind("/") + 1)


@lru_cache(maxsize=4096)
def _resolve_links(folder: str) -> str:
    return os.path.realpath(folder) if os.path.isabs(folder) else folder
