"""Tell a candidate's format from its content, and check what its reader returns."""

import math
from importlib import import_module

import xxhash

from candsift.candidate import Candidate
from candsift.errors import UnreadableError
from candsift.readers import limits
from candsift.readers.compression import decompress, is_compressed
from candsift.readers.reader import Reader

# A format's module is named here and nowhere else. The last two have no magic number.
_MODULES = ("psrfits", "phcx", "riptide", "pfd", "timer")
_DECLARED: list[Reader] = [import_module(f"candsift.readers.{name}").READER for name in _MODULES]
READERS = {reader.name: reader for reader in _DECLARED}
ENDINGS = tuple(sorted({ending for reader in _DECLARED for ending in reader.endings}))
SHARED_ENDINGS = tuple(ending for reader in _DECLARED for ending in reader.shared_endings)
TITLES = ", ".join(sorted((reader.title for reader in _DECLARED), key=str.lower))
ID_PATTERN = r"^c[0-9a-f]{20}$"


def parse(data: bytes) -> Candidate:
    """Return the candidate in a file's content. Raises UnreadableError with the cause."""
    data = decompress(data)
    if reader := reader_of(data):
        candidate = _checked(reader.parse(data))
        object.__setattr__(candidate, "id", fingerprint(data))  # `replace` would cost 8 µs.
        return candidate
    if not data:
        raise UnreadableError("is empty")
    raise UnreadableError(f"is not in a candidate format ({TITLES})")


def fingerprint(inflated_data: bytes) -> str:
    """Return a candidate's ID: 80 bits of hash, after a letter so that it stays text in Excel."""
    return "c" + xxhash.xxh3_128_hexdigest(inflated_data)[:20]


def reader_of(start: bytes) -> Reader | None:
    """Return the reader that recognises a file's first bytes, or None."""
    for reader in _DECLARED:
        if reader.recognises(start):
            return reader
    return None


def is_recognised(start: bytes) -> bool:
    """Return whether a file that starts like this is meant to be a candidate."""
    return is_compressed(start) or reader_of(start) is not None


def is_surely_candidate(start: bytes) -> bool:
    """Return whether these first bytes can only be a candidate's, not just any XML or FITS."""
    reader = reader_of(start)
    return reader is not None and reader.is_sure(start)


def _checked(candidate: Candidate) -> Candidate:
    limits.check_spin(candidate.period, candidate.dm)
    # Every value of a cube is summed into the profile, so one bad value shows here.
    ordered = candidate.profile.copy()
    ordered.sort()
    low, high = float(ordered[0]), float(ordered[-1])
    if not math.isfinite(high - low) or max(-low, high) > 1e60:
        raise UnreadableError("holds NaN or infinite data")
    if high - low <= 1e-14 * max(-low, high, 1e-40):
        raise UnreadableError("holds only zeros" if high == 0 else "has a flat profile")
    return candidate
