"""Turn what the user named into lists of candidate files, tars and tables."""

import glob
import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from candsift.errors import CandsiftError, UnreadableError
from candsift.readers import names, tars
from candsift.readers.formats import is_recognised

Inputs = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


@dataclass
class Found:
    """Absolute paths, each once, in the order given."""

    files: list[str] = field(default_factory=list)
    tars: list[str] = field(default_factory=list)
    tables: list[str] = field(default_factory=list)
    unreadable: list[UnreadableError] = field(default_factory=list)
    tars_passed_over: int = 0


def find_inputs(inputs: Inputs) -> Found:
    """Each input is a file, a folder, a pattern, `@list.txt`, or `-` for standard input."""
    found, seen = Found(), set()
    for given in _with_lists_read(listed(inputs)):
        path = names.absolute(given)
        if os.path.isdir(path):
            kind, paths = found.files, _walk(path, found)
        elif not os.path.lexists(path) and (matches := sorted(glob.glob(given, recursive=True))):
            kind, paths = found.files, _files_among(matches, found)
        else:
            kind, paths = _list_for(path, found), iter([path])
        for each in paths:
            if (key := names.identity(each)) not in seen:
                seen.add(key)
                kind.append(each)
    return found


def listed(inputs: Inputs) -> list[str]:
    several = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    return [os.fspath(each) for each in several]


def _with_lists_read(inputs: list[str]) -> Iterator[str]:
    for given in inputs:
        if given == "-":
            yield from _lines(sys.stdin, "")
        elif given.startswith("@") and not os.path.exists(given):
            try:
                with open(given[1:], encoding="utf-8-sig", errors="surrogateescape") as stream:
                    yield from _lines(stream, os.path.dirname(given[1:]))
            except OSError as error:
                raise CandsiftError(f"{given[1:]}: cannot be read: {error.strerror}") from error
        else:
            yield given


def _lines(stream: Iterable[str], folder: str) -> Iterator[str]:
    """Paths in a list are relative to the working folder or, failing that, to the list."""
    for line in stream:
        if "\0" in line:
            raise CandsiftError("a list of files must be UTF-8 text, with one path a line")
        path = line.strip().lstrip("\ufeff").strip('"')
        if path and (not path.startswith("#") or os.path.exists(path)):
            beside = os.path.join(folder, path)
            is_beside = beside != path and not os.path.lexists(path) and os.path.lexists(beside)
            yield beside if is_beside else path


def _list_for(path: str, found: Found) -> list[str]:
    """Where a named file belongs. Whatever is nothing else goes to the readers, which say why."""
    if names.has_candidate_ending(path) or names.is_companion(path) or not os.path.isfile(path):
        return found.files
    start = _start_of(path)
    if start.startswith(b"\x89HDF"):
        return found.tables
    if tars.is_tar(path):
        return found.tars
    is_text = b"\0" not in start or start.startswith((b"\xff\xfe", b"\xfe\xff"))
    return found.tables if is_text and not is_recognised(start) else found.files


def _walk(top: str, found: Found) -> Iterator[str]:
    visited = set()

    def note(error: OSError) -> None:
        found.unreadable.append(
            UnreadableError(f"cannot be read: {error.strerror}", error.filename)
        )

    for folder, subfolders, files in os.walk(top, onerror=note, followlinks=True):
        if (real := os.path.realpath(folder)) in visited:
            subfolders.clear()
            continue
        visited.add(real)
        subfolders.sort()
        prefix = os.path.join(folder, "")
        yield from _candidates_among((prefix + name for name in sorted(files)), found)


def _files_among(matches: list[str], found: Found) -> Iterator[str]:
    for path in map(names.absolute, matches):
        yield from _walk(path, found) if os.path.isdir(path) else _candidates_among([path], found)


def _candidates_among(paths: Iterable[str], found: Found) -> Iterator[str]:
    for path in paths:
        if names.has_candidate_ending(path):
            yield path
        elif names.has_tar_ending(path):
            found.tars_passed_over += 1
        elif names.may_be_candidate(path) and is_recognised(_start_of(path)):
            yield path


def _start_of(path: str) -> bytes:
    try:
        if not os.path.isfile(path):
            return b""
        with Path(path).open("rb") as stream:
            return stream.read(2048)
    except OSError:
        return b""
