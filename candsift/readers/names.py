"""What a file's name says: where it is, and whether it is likely to be a candidate."""

import os
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import takewhile

from candsift.readers.formats import ENDINGS

PICTURE_ENDINGS = ("png", "ps", "eps", "pdf", "jpg", "jpeg")
STEM_ENDINGS = (*ENDINGS, "gz", *PICTURE_ENDINGS)
"""What may differ between the names of a candidate, its packed copy and its plot."""

_NOTE_ENDINGS = ("bestprof", "dmcurve", "polycos", "json", "inf", "cands", "md", "log")
_LONGEST_ENDING = 24
_CANDIDATE = re.compile(rf"\.({'|'.join(ENDINGS)})(\.gz)?\Z", re.IGNORECASE)
_PERHAPS = re.compile(rf"\.({'|'.join(ENDINGS)})[^a-z/][^/]*\Z", re.IGNORECASE)
_COMPANION = re.compile(rf"\.({'|'.join(PICTURE_ENDINGS + _NOTE_ENDINGS)})(\.gz)?\Z", re.IGNORECASE)
_TAR = re.compile(r"\.(tar(\.\w+)?|tgz|tbz2?|txz)\Z", re.IGNORECASE)


def has_candidate_ending(path: str) -> bool:
    return _CANDIDATE.search(path[-_LONGEST_ENDING:]) is not None and not _is_apple_double(path)


def may_be_candidate(path: str) -> bool:
    """A name such as x.pfd.36scrunch, which only the content can settle."""
    return (
        _PERHAPS.search(path) is not None and not is_companion(path) and not _is_apple_double(path)
    )


def is_companion(path: str) -> bool:
    """A plot or a note that folding programs leave beside a candidate."""
    return _COMPANION.search(path[-_LONGEST_ENDING:]) is not None


def has_tar_ending(path: str) -> bool:
    return _TAR.search(path[-_LONGEST_ENDING:]) is not None


def absolute(path: str) -> str:
    """A path that finds the file from any folder, and keeps the names that the user chose."""
    if ".." not in path:
        return os.path.abspath(path)
    folder, name = os.path.split(path)  # After a link, ".." does not undo the last step.
    return os.path.abspath(os.path.join(os.path.realpath(folder), name))


def identity(path: str) -> str:
    """The same for every way of reaching one name in one folder.

    A link to a file is not followed: it has a name, and perhaps a label, of its own.
    """
    folder, _, name = path.rpartition(os.sep)
    real = _real_folder(folder)
    return path if real == folder else real + os.sep + name


def common_length(paths: Iterable[Sequence[str]]) -> int:
    """How many leading parts all the paths share."""
    return sum(1 for _ in takewhile(lambda parts: len(set(parts)) == 1, zip(*paths, strict=False)))


def _is_apple_double(path: str) -> bool:
    """macOS leaves a "._name" beside each file that it copies."""
    return path.startswith("._", path.rfind("/") + 1)


@lru_cache(maxsize=4096)
def _real_folder(folder: str) -> str:
    return os.path.realpath(folder) if os.path.isabs(folder) else folder
