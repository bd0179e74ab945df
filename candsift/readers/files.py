"""Read candidates by path, from plain files and from inside tars."""

import os
import stat
from collections import defaultdict
from collections.abc import Iterable, Iterator

from candsift.candidate import Candidate
from candsift.errors import UnreadableError
from candsift.readers import limits, tars
from candsift.readers.formats import parse, reader_of

# Without O_NONBLOCK, opening a named pipe would wait for ever.
_OPEN_FLAGS = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)
_LARGE_BYTES = 64 << 20


def read(path: str | os.PathLike[str]) -> Candidate:
    """Read a candidate's file, or `night.tar/member`, aligned at its best values.

    Raises UnreadableError, which names the file and the cause.
    """
    name = os.fspath(path)
    return parse_named(name, content_of(name))


def read_each(paths: Iterable[str]) -> Iterator[tuple[str, Candidate | UnreadableError]]:
    """Read many candidates, in any order, going through each tar once."""
    for path, content in contents(paths):
        try:
            yield path, parse_named(path, content)
        except UnreadableError as error:
            yield path, error


def parse_named(path: str, content: bytes | UnreadableError) -> Candidate:
    try:
        if isinstance(content, UnreadableError):
            raise content
        return parse(content)
    except UnreadableError as error:
        raise UnreadableError(error.cause, path) from error


def content_of(path: str) -> bytes | UnreadableError:
    try:
        return file_bytes(path)
    except UnreadableError:
        return next(contents([path]))[1]


def contents(paths: Iterable[str]) -> Iterator[tars.Member]:
    """Each path's bytes, or why there are none. Members of tars come last."""
    in_tars: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for path in paths:
        try:
            yield path, file_bytes(path)
        except UnreadableError as error:
            if tar := tars.containing_tar(path):
                in_tars[tar][tar + os.path.normpath(path[len(tar) :])] = path
            else:
                yield path, error
    for tar, wanted in in_tars.items():
        cause = f"is not in the tar {tar}"
        for member, content in tars.members(tar, wanted.__contains__):
            if member not in wanted:
                cause = f"lies in a file that {content!s}"
                break
            yield wanted.pop(member), content
            if not wanted:
                break
        for path in wanted.values():
            yield path, UnreadableError(cause)


def file_bytes(path: str) -> bytes:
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
    # Raw data can run to gigabytes; its header is enough to say so.
    with open(descriptor, "rb", closefd=False) as stream:
        stream.seek(0)
        reader = reader_of(start := stream.read(1 << 18))
        if reader and reader.check_start:
            reader.check_start(start)
        limits.check_bytes("is", status.st_size, limits.MAX_FILE_BYTES)
        stream.seek(0)
        return stream.read()
