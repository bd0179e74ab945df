"""Read candidates from containers: tar files, plain or compressed, and zip files.

A container is read as a stream, and may hold other containers. A member's path is night.tar/member.
If two members have the same name, the second has `#2` after it.
"""

import lzma
import os
import posixpath
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO, NamedTuple

from candsift.errors import UnreadableError
from candsift.readers import limits, names

Member = tuple[str, bytes | UnreadableError]
# zipfile raises the last three for a password, a compression that it lacks, and a garbled name.
_DAMAGE = (
    *(tarfile.TarError, zipfile.BadZipFile, EOFError, OSError, zlib.error, lzma.LZMAError),
    *(RuntimeError, NotImplementedError, ValueError),
)
_ZIP_MAGICS = (b"PK\x03\x04", b"PK\x05\x06")
_ENCRYPTED_FLAG = 0x1


class _Entry(NamedTuple):
    name: str
    size: int
    open: Callable[[], IO[bytes] | None]
    link_to: str = ""


def is_container(path: str) -> bool:
    """Return whether the file's content is a tar or a zip file, whatever its name."""
    try:
        with open(path, "rb") as stream:
            # A file that starts with a block of zeros opens as a tar of nothing.
            return _is_zip(stream) or tarfile.open(fileobj=stream).next() is not None
    except _DAMAGE:
        return False


def find_container(path: str) -> str | None:
    """Return the container that a path such as night.tar/member passes through, or None."""
    while (parent := os.path.dirname(path)) != path:
        path = parent
        if os.path.exists(path):
            return path if os.path.isfile(path) else None
    return None


def read_members(
    path: str, wanted: Callable[[str], bool], passed_over: Counter[str] | None = None
) -> Iterator[Member]:
    """Yield the path of each wanted candidate, with its content or the reason that it has none.

    Damage to the container itself is yielded under the container's path. Members that are not
    candidates are counted in `passed_over`. Without that counter, `wanted` alone decides, so other
    files, such as a .cands, can be read too.
    """
    try:
        with open(path, "rb") as stream:
            yield from _read_stream(path, stream, wanted, passed_over, 1)
    except OSError as error:
        yield path, UnreadableError(f"cannot be read: {error.strerror}")


def _read_stream(
    root: str,
    stream: IO[bytes],
    wanted: Callable[[str], bool],
    passed_over: Counter[str] | None,
    depth: int,
) -> Iterator[Member]:
    is_zip = _is_zip(stream)
    kind, entries = ("zip file", _list_zip_entries) if is_zip else ("tar", _list_tar_entries)
    uses: Counter[str] = Counter()
    try:
        for entry in entries(stream):
            # The leading "/" stops a name with ".." from leading out of the container.
            name = root + posixpath.normpath("/" + entry.name.lstrip("/"))
            if passed_over is not None and names.is_side_file(name):
                continue
            uses[name] += 1
            path = name if uses[name] == 1 else f"{name}#{uses[name]}"
            try:
                if names.has_container_extension(name):
                    yield from _read_nested(path, entry, wanted, passed_over, depth)
                elif passed_over is None or names.has_candidate_extension(name):
                    if wanted(path):
                        yield path, _open_entry(entry, limits.MAX_FILE_BYTES).read()
                elif entry.link_to:
                    passed_over["links"] += 1
                else:
                    content = _open_entry(entry, limits.MAX_NESTED_BYTES)
                    start = content.read(names.START_BYTES)
                    if not names.is_candidate_by_content(name, start):
                        names.note_passed_over(name, passed_over)
                    elif wanted(path):
                        limits.check_bytes("is", entry.size, limits.MAX_FILE_BYTES)
                        yield path, start + content.read()
            except UnreadableError as error:
                yield path, error
            except _DAMAGE as error:
                if not is_zip:  # A tar is one stream, so nothing after the damage can be found.
                    raise
                cause = f"cannot be unpacked from its zip file: {str(error) or 'it is cut short'}"
                yield path, UnreadableError(cause)
    except _DAMAGE as error:
        cause = f"is a damaged or cut-short {kind}, so members may be missing: {error}"
        yield root, UnreadableError(cause)


def _read_nested(
    path: str,
    entry: _Entry,
    wanted: Callable[[str], bool],
    passed_over: Counter[str] | None,
    depth: int,
) -> Iterator[Member]:
    if depth >= limits.MAX_NESTING:
        raise UnreadableError(f"is packed more than the limit of {limits.MAX_NESTING} deep")
    # Going back in a compressed stream would inflate it again from its start.
    with tempfile.SpooledTemporaryFile(limits.MAX_INFLATED_BYTES) as copy:
        shutil.copyfileobj(_open_entry(entry, limits.MAX_NESTED_BYTES), copy)
        copy.seek(0)
        yield from _read_stream(path, copy, wanted, passed_over, depth + 1)


def _open_entry(entry: _Entry, most_bytes: int) -> IO[bytes]:
    limits.check_bytes("is", entry.size, most_bytes)
    if (stream := entry.open()) is None:
        raise UnreadableError(
            f"is a link to {entry.link_to}, not a file; "
            "pack it with: tar --dereference --hard-dereference"
        )
    return stream


def _is_zip(stream: IO[bytes]) -> bool:
    is_zip = stream.read(4) in _ZIP_MAGICS
    # If its first member's header is damaged, the index at its end still tells. A tar whose last
    # member is a zip file has such an index too.
    if not is_zip and zipfile.is_zipfile(stream):
        stream.seek(0)
        is_zip = not tarfile.is_tarfile(stream)
    stream.seek(0)
    return is_zip


def _list_zip_entries(stream: IO[bytes]) -> Iterator[_Entry]:
    with zipfile.ZipFile(stream) as packed:
        for member in packed.infolist():
            if not member.is_dir():
                yield _Entry(member.filename, member.file_size, partial(_unzip, packed, member))


def _unzip(packed: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    if member.flag_bits & _ENCRYPTED_FLAG:
        raise UnreadableError("needs a password; unpack its zip file first")
    if member.filename.lower().endswith(".zip"):
        # Its members have checksums of their own, which tell the damaged ones from the rest.
        member.CRC = None  # type: ignore[assignment]
    return packed.open(member)


def _list_tar_entries(stream: IO[bytes]) -> Iterator[_Entry]:
    with tarfile.open(fileobj=stream) as tar:
        while (member := tar.next()) is not None:
            tar.members.clear()  # type: ignore[attr-defined]  # tarfile would keep them all.
            if member.isfile():
                yield _Entry(member.name, member.size, partial(tar.extractfile, member))
            elif not member.isdir():
                yield _Entry(member.name, 0, lambda: None, member.linkname or "a device")
        _check_end(tar)


def _check_end(tar: tarfile.TarFile) -> None:
    """Refuse a tar that does not end in zeros. tarfile stops silently at a bad header."""
    stream = tar.fileobj
    assert stream is not None
    if stream.tell() - tar.offset < tarfile.BLOCKSIZE:
        raise tarfile.ReadError("it has no proper end")
    while rest := stream.read(1 << 20):
        if rest.strip(b"\0"):
            raise tarfile.ReadError("it has no proper end, or another tar follows it")
