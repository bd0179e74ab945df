"""Tell a candidate's format from its content, and check what its reader returns."""

import math
from importlib import import_module

from isal import isal_zlib

from candsift.candidate import Candidate
from candsift.errors import UnreadableError
from candsift.readers import limits, psrfits
from candsift.readers.reader import Reader

# A format's module is named here and nowhere else. .pfd has no magic number, so it comes last.
_MODULES = ("psrfits", "phcx", "pfd")
_DECLARED: list[Reader] = [import_module(f"candsift.readers.{name}").READER for name in _MODULES]
READERS = {reader.name: reader for reader in _DECLARED}
ENDINGS = tuple(ending for reader in reversed(_DECLARED) for ending in reader.endings)
TITLES = ", ".join(reader.title for reader in reversed(_DECLARED))
GZIP_MAGIC = b"\x1f\x8b"
_GZIP_WINDOW_BITS = 31
_MOST_GZIP_MEMBERS = 4096


def parse(data: bytes) -> Candidate:
    """The candidate in a file's content. Raises UnreadableError with the cause."""
    if data.startswith(GZIP_MAGIC):
        data = _inflate(data)
    if reader := reader_of(data):
        return _checked(reader.parse(data))
    if not data:
        raise UnreadableError("is empty")
    if psrfits.is_timer_archive(data):
        raise UnreadableError(
            "is a PSRCHIVE archive in Timer format, not PSRFITS; "
            "convert it with: pam -a PSRFITS -e fits FILE"
        )
    raise UnreadableError(f"is not in a candidate format ({TITLES})")


def reader_of(start: bytes) -> Reader | None:
    for reader in _DECLARED:
        if reader.recognises(start):
            return reader
    return None


def is_recognised(start: bytes) -> bool:
    """Whether a file that starts like this is meant to be a candidate."""
    return start.startswith(GZIP_MAGIC) or reader_of(start) is not None


def _inflate(data: bytes) -> bytes:
    """GzipFile does the same, but takes a third longer over a small file."""
    members, size = [], 0
    while data:
        stream = isal_zlib.decompressobj(_GZIP_WINDOW_BITS)
        try:
            members.append(stream.decompress(data, limits.MAX_INFLATED_BYTES + 1 - size))
        except isal_zlib.error as error:  # type: ignore[misc]
            raise UnreadableError(f"is a damaged gzip file: {error}") from error
        limits.check_bytes(
            "inflates to", size := size + len(members[-1]), limits.MAX_INFLATED_BYTES
        )
        data = stream.unused_data.lstrip(b"\0")
        if not stream.eof or len(members) > _MOST_GZIP_MEMBERS:
            raise UnreadableError("is a damaged gzip file: it is cut short, or has no end")
    return b"".join(members)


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
