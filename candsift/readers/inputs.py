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
class Inventory:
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
"""Paths, each after the list of `Inventory` that it belongs in."""


def find_inputs(inputs: Inputs) -> Inventory:
    """Each input is a file, a folder, a pattern, `@list.txt`, or `-` for standard input."""
    inventory, seen = Inventory(), set()
    for given in _with_lists_read(list_inputs(inputs)):
        path = names.make_absolute(given)
        if not os.path.lexists(path) and (matches := sorted(glob.glob(given, recursive=True))):
            paths = _matched(given, list(map(names.make_absolute, matches)), inventory)
        else:
            paths = _named(path, inventory)
        for kind, each in paths:
            if (key := names.resolve_folder(each)) not in seen:
                seen.add(key)
                kind.append(each)
    return inventory


def list_inputs(inputs: Inputs) -> list[str]:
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


def _named(path: str, inventory: Inventory) -> Sorted:
    if os.path.isdir(path):
        yield from _walk(path, inventory)
    else:
        yield _list_for(path, inventory), path


def _matched(pattern: str, matches: list[str], inventory: Inventory) -> Sorted:
    """`night/*` is taken as its folder would be, but `features.*.h5` as if each were named."""
    is_all_side_files = all(map(names.is_side_file, matches))
    for path in matches:
        if is_all_side_files or not pattern.endswith("*") or os.path.isdir(path):
            yield from _named(path, inventory)
        else:
            yield from _among([path], inventory)


def _list_for(path: str, inventory: Inventory) -> list[str]:
    """Where a named file belongs. Whatever is nothing else goes to the readers, which say why."""
    if names.has_candidate_extension(path) or not os.path.isfile(path):
        return inventory.files
    start = _start_of(path)
    if start.startswith((b"\x89HDF", b"PAR1")):
        return inventory.tables
    if names.has_container_extension(path) or containers.is_container(path):
        return inventory.containers
    if names.is_candidate_by_content(path, start):
        return inventory.files
    is_text = b"\0" not in start or start.startswith((b"\xff\xfe", b"\xfe\xff"))
    is_table = is_text and not is_recognised(start) and not names.is_plot_or_note(path)
    return inventory.tables if is_table else inventory.files


def _walk(top: str, inventory: Inventory) -> Sorted:
    inventory.folders.append(top)
    visited = set()

    def note(error: OSError) -> None:
        inventory.unreadable.append(
            UnreadableError(f"cannot be read: {error.strerror}", error.filename)
        )

    for folder, subfolders, files in os.walk(top, onerror=note, followlinks=True):
        if (real := os.path.realpath(folder)) in visited:
            subfolders.clear()
            continue
        visited.add(real)
        subfolders.sort()
        prefix = os.path.join(folder, "")
        yield from _among((prefix + name for name in sorted(files)), inventory)


def _among(paths: Iterable[str], inventory: Inventory) -> Sorted:
    for path in paths:
        if names.has_candidate_extension(path):
            yield inventory.files, path
        elif names.has_container_extension(path):
            yield inventory.containers, path
        elif names.is_side_file(path):
            continue
        elif not os.path.exists(path) and os.path.islink(path):  # It may be a whole beam.
            cause = f"is a link to {os.readlink(path)}, which is missing"
            inventory.unreadable.append(UnreadableError(cause, path))
        elif names.is_candidate_by_content(path, _start_of(path)):
            yield inventory.files, path
        else:
            names.note_passed_over(path, inventory.passed_over)


def _start_of(path: str) -> bytes:
    try:
        if not os.path.isfile(path):
            return b""
        with Path(path).open("rb") as stream:
            return stream.read(names.START_BYTES)
    except OSError:
        return b""
