"""Turn what the user named into lists of candidate files, containers and tables."""

import glob
import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from candsift.errors import CandsiftError, UnreadableError
from candsift.readers import containers, names
from candsift.readers.formats import is_recognised

Inputs = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


@dataclass
class Found:
    """Absolute paths, each once, in the order given."""

    files: list[str] = field(default_factory=list)
    containers: list[str] = field(default_factory=list)
    tables: list[str] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)
    unreadable: list[UnreadableError] = field(default_factory=list)
    passed_over: Counter[str] = field(default_factory=Counter)
    """By ending: what lay in folders and containers, and was no candidate or side file."""

    @property
    def has_candidates(self) -> bool:
        return bool(self.files or self.containers or self.unreadable)


Sorted = Iterator[tuple[list[str], str]]
"""Paths, each after the list of `Found` that it belongs in."""


def find_inputs(inputs: Inputs) -> Found:
    """Each input is a file, a folder, a pattern, `@list.txt`, or `-` for standard input."""
    found, seen = Found(), set()
    for given in _with_lists_read(listed(inputs)):
        path = names.absolute(given)
        if not os.path.lexists(path) and (matches := sorted(glob.glob(given, recursive=True))):
            paths = _matched(given, list(map(names.absolute, matches)), found)
        else:
            paths = _named(path, found)
        for kind, each in paths:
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


def _named(path: str, found: Found) -> Sorted:
    if os.path.isdir(path):
        yield from _walk(path, found)
    else:
        yield _list_for(path, found), path


def _matched(pattern: str, matches: list[str], found: Found) -> Sorted:
    """`night/*` is taken as its folder would be, but `features.*.h5` as if each were named."""
    is_all_side_files = all(map(names.is_side_file, matches))
    for path in matches:
        if is_all_side_files or not pattern.endswith("*") or os.path.isdir(path):
            yield from _named(path, found)
        else:
            yield from _among([path], found)


def _list_for(path: str, found: Found) -> list[str]:
    """Where a named file belongs. Whatever is nothing else goes to the readers, which say why."""
    if names.has_candidate_ending(path) or not os.path.isfile(path):
        return found.files
    start = _start_of(path)
    if start.startswith((b"\x89HDF", b"PAR1")):
        return found.tables
    if names.has_container_ending(path) or containers.is_container(path):
        return found.containers
    if names.is_candidate_by_content(path, start):
        return found.files
    is_text = b"\0" not in start or start.startswith((b"\xff\xfe", b"\xfe\xff"))
    is_table = is_text and not is_recognised(start) and not names.is_plot_or_note(path)
    return found.tables if is_table else found.files


def _walk(top: str, found: Found) -> Sorted:
    found.folders.append(top)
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
        yield from _among((prefix + name for name in sorted(files)), found)


def _among(paths: Iterable[str], found: Found) -> Sorted:
    for path in paths:
        if names.has_candidate_ending(path):
            yield found.files, path
        elif names.has_container_ending(path):
            yield found.containers, path
        elif names.is_side_file(path):
            continue
        elif not os.path.exists(path) and os.path.islink(path):  # It may be a whole beam.
            cause = f"is a link to {os.readlink(path)}, which is missing"
            found.unreadable.append(UnreadableError(cause, path))
        elif names.is_candidate_by_content(path, _start_of(path)):
            yield found.files, path
        else:
            names.note_passed_over(path, found.passed_over)


def _start_of(path: str) -> bytes:
    try:
        if not os.path.isfile(path):
            return b""
        with Path(path).open("rb") as stream:
            return stream.read(names.START_BYTES)
    except OSError:
        return b""
