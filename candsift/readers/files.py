"""Read candidates by path, from plain files and from inside tars and zip files."""

import os
import stat
from collections import defaultdict
from collections.abc import Iterable, Iterator

from candsift.candidate import Candidate
from candsift.errors import UnreadableError
from candsift.readers import containers, limits
from candsift.readers.formats import parse, reader_of

# Without O_NONBLOCK, opening a named pipe would wait for ever.
_OPEN_FLAGS = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)
_LARGE_BYTES = 64 << 20
_HEADER_BYTES = 1 << 18


def read(path: str | os.PathLike[str]) -> Candidate:
    """Read a candidate's file, or `night.tar/member`, aligned at its best values.

    Raises UnreadableError, which names the file and the cause.
    """
    name = os.fspath(path)
    return parse_named(name, read_content(name))


def parse_named(path: str, content: bytes | UnreadableError) -> Candidate:
    """Return the candidate in a file's content. Any error is raised with the file's path."""
    try:
        if isinstance(content, UnreadableError):
            raise content
        return parse(content)
    except UnreadableError as error:
        raise UnreadableError(error.cause, path) from error


def read_content(path: str) -> bytes | UnreadableError:
    """Return the bytes of a file or a container's member, or the reason that there are none."""
    try:
        return read_file_bytes(path)
    except UnreadableError:
        _, content = next(read_contents([path]))
        return content


def read_contents(paths: Iterable[str]) -> Iterator[containers.Member]:
    """Yield each path with its bytes, or the reason that there are none.

    Members of containers come last, so that each container is read only once.
    """
    packed: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for path in paths:
        try:
            yield path, read_file_bytes(path)
        except UnreadableError as error:
            if tar := containers.find_container(path):
                packed[tar][tar + os.path.normpath(path[len(tar) :])] = path
            else:
                yield path, error
    for tar, wanted in packed.items():
        causes: dict[str, str] = {}
        for member, content in containers.read_members(tar, wanted.__contains__):
            if member not in wanted:
                inside = [path for path in wanted if path.startswith(member + "/")]
                causes = dict.fromkeys(inside, f"lies in a file that {content!s}") | causes
                continue
            yield wanted.pop(member), content
            if not wanted:
                break
        for member, path in wanted.items():
            yield path, UnreadableError(causes.get(member, f"is not in {tar}"))


def read_file_bytes(path: str) -> bytes:
    """Return the bytes of an ordinary file, or raise UnreadableError."""
    try:
        descriptor = os.open(path, _OPEN_FLAGS)
        try:
            return _read_whole(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        raise UnreadableError(f"cannot be read: {error.strerror}") from error


def _read_whole(descriptor: int) -> bytes:
    status = os.fstat(descriptor)
    if not stat.S_ISREG(status.st_mode):
        raise UnreadableError("is not a regular file")
    if status.st_size < _LARGE_BYTES:
        data = os.read(descriptor, status.st_size)
        if len(data) == status.st_size:
            return data
    # A file of raw data can be gigabytes long, and can be refused from its header alone.
    with open(descriptor, "rb", closefd=False) as stream:
        stream.seek(0)
        start = stream.read(_HEADER_BYTES)
        reader = reader_of(start)
        if reader and reader.check_start:
            reader.check_start(start)
        limits.check_bytes("is", status.st_size, limits.MAX_FILE_BYTES)
        stream.seek(0)
        return stream.read()
