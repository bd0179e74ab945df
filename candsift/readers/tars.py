"""Tars, plain or compressed, read as a stream. A member's path is night.tar/member."""

import lzma
import os
import posixpath
import tarfile
import zlib
from collections.abc import Callable, Iterator

from candsift.errors import UnreadableError
from candsift.readers import limits

Member = tuple[str, bytes | UnreadableError]
_DAMAGE = (tarfile.TarError, EOFError, OSError, zlib.error, lzma.LZMAError)


def is_tar(path: str) -> bool:
    try:
        with tarfile.open(path) as tar:
            # A file that starts with a block of zeros opens as a tar of nothing.
            return tar.next() is not None
    except _DAMAGE:
        return False


def containing_tar(path: str) -> str | None:
    """The file that a member's path passes through, if any."""
    while (parent := os.path.dirname(path)) != path:
        path = parent
        if os.path.exists(path):
            return path if os.path.isfile(path) else None
    return None


def members(tar_path: str, wanted: Callable[[str], bool]) -> Iterator[Member]:
    """The path and content of each wanted file. Damage is given under the tar's own path."""
    try:
        with tarfile.open(tar_path) as tar:
            while (member := tar.next()) is not None:
                tar.members.clear()  # type: ignore[attr-defined]  # Or memory would grow.
                # Rooted first, so that no name leads out of the tar.
                path = tar_path + posixpath.normpath("/" + member.name.lstrip("/"))
                if not member.isdir() and wanted(path):
                    yield path, _content(tar, member)
            _check_end(tar)
    except _DAMAGE as error:
        cause = f"is a damaged or cut-short tar, so members may be missing: {error}"
        yield tar_path, UnreadableError(cause)


def _content(tar: tarfile.TarFile, member: tarfile.TarInfo) -> bytes | UnreadableError:
    try:
        limits.check_bytes("is", member.size, limits.MAX_FILE_BYTES)
    except UnreadableError as error:
        return error
    stream = tar.extractfile(member) if member.isfile() else None
    if stream is None:
        return UnreadableError(
            f"is a link to {member.linkname}, not a file; "
            "pack it with: tar --dereference --hard-dereference"
        )
    return stream.read()


def _check_end(tar: tarfile.TarFile) -> None:
    """tarfile stops in silence at a bad or missing header; a whole tar ends in zeros."""
    stream = tar.fileobj
    assert stream is not None
    read = stream.tell() - tar.offset
    if read < tarfile.BLOCKSIZE or stream.read(1 << 20).strip(b"\0"):
        raise tarfile.ReadError("it has no proper end")
