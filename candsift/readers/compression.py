"""Decompress a candidate file that is packed with gzip, bzip2 or xz.

The libraries' decompressors are called directly, as their file objects take a third longer.
"""

import bz2
import lzma
from collections.abc import Callable
from typing import Any

from isal import isal_zlib

from candsift.errors import UnreadableError
from candsift.readers import limits

_GZIP_WINDOW_BITS = 31
_MOST_STREAMS = 4096
_BY_MAGIC: dict[bytes, tuple[str, Callable[[], Any]]] = {
    b"\x1f\x8b": ("gzip", lambda: isal_zlib.decompressobj(_GZIP_WINDOW_BITS)),
    b"BZh": ("bzip2", bz2.BZ2Decompressor),
    b"\xfd7zXZ\0": ("xz", lambda: lzma.LZMADecompressor(memlimit=limits.MAX_FILE_BYTES)),
}
_MAGICS = tuple(_BY_MAGIC)
ENDINGS = ("gz", "bz2", "xz")


def is_compressed(start: bytes) -> bool:
    """Return whether a file's first bytes are those of gzip, bzip2 or xz."""
    return start.startswith(_MAGICS)


def decompress(data: bytes) -> bytes:
    """Return the decompressed content, or the data themselves if they are not compressed."""
    if not data.startswith(_MAGICS):
        return data
    kind, new_stream = next(how for magic, how in _BY_MAGIC.items() if data.startswith(magic))
    pieces, size = [], 0
    while data:
        stream = new_stream()
        try:
            pieces.append(stream.decompress(data, limits.MAX_INFLATED_BYTES + 1 - size))
        except (OSError, lzma.LZMAError, isal_zlib.error) as error:  # type: ignore[misc]
            raise UnreadableError(f"is a damaged {kind} file: {error}") from error
        size += len(pieces[-1])
        limits.check_bytes("inflates to", size, limits.MAX_INFLATED_BYTES)
        if not stream.eof or len(pieces) > _MOST_STREAMS:
            raise UnreadableError(f"is a damaged {kind} file: it is cut short, or has no end")
        data = stream.unused_data.lstrip(b"\0")
    return b"".join(pieces)
