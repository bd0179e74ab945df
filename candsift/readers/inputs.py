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
    """The inputs by kind. Each path is absolute and appears once, in the order given."""

    files: list[str] = field(default_factory=list)
    containers: list[str] = field(default_factory=list)
    tables: list[str] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)
    unreadable: list[UnreadableError] = field(default_factory=list)
    passed_over: Counter[str] = field(default_factory=Counter)
    """How many files of each extension, in folders and containers, were not recognised."""

    @property
    def has_candidates(self) -> bool:
        """Whether any input is, or may be, a candidate file."""
        return bool(self.files or self.containers or self.unreadable)


Classified = Iterator[tuple[list[str], str]]
"""Pairs of the `Inventory` list that a path belongs in, and the path."""
_HDF5_AND_PARQUET_MAGICS = (b"\x89HDF", b"PAR1")
_UTF16_MARKS = (b"\xff\xfe", b"\xfe\xff")


def find_inputs(inputs: Inputs) -> Inventory:
    """Find every file that the inputs name, and sort them by kind.

    Each input is a file, a folder, a pattern, `@list.txt`, or `-` for a list on standard input.
    """
    inventory, seen = Inventory(), set()
    for given in _expand_lists(list_inputs(inputs)):
        path = names.make_absolute(given)
        if not os.path.lexists(path) and (matches := sorted(glob.glob(given, recursive=True))):
            paths = _classify_matches(given, list(map(names.make_absolute, matches)), inventory)
        else:
            paths = _classify_named(path, inventory)
        for kind, each in paths:
            if (key := names.resolve_folder(each)) not in seen:
                seen.add(key)
                kind.append(each)
    return inventory


def list_inputs(inputs: Inputs) -> list[str]:
    """Return one path or several as a list of strings."""
    several = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    return [os.fspath(each) for each in several]


def _expand_lists(inputs: list[str]) -> Iterator[str]:
    for given in inputs:
        if given == "-":
            yield from _read_listed_paths(sys.stdin, "")
        elif given.startswith("@") and not os.path.exists(given):
            try:
                with open(given[1:], encoding="utf-8-sig", errors="surrogateescape") as stream:
                    yield from _read_listed_paths(stream, os.path.dirname(given[1:]))
            except OSError as error:
                raise CandsiftError(f"{given[1:]}: cannot be read: {error.strerror}") from error
        else:
            yield given


def _read_listed_paths(stream: Iterable[str], folder: str) -> Iterator[str]:
    """Yield a list's paths, relative to the working folder or, failing that, to the list."""
    for line in stream:
        if "\0" in line:
            raise CandsiftError("a list of files must be UTF-8 text, with one path a line")
        path = line.strip().lstrip("\ufeff").strip('"')
        if path and (not path.startswith("#") or os.path.exists(path)):
            beside = os.path.join(folder, path)
            is_beside = beside != path and not os.path.lexists(path) and os.path.lexists(beside)
            yield beside if is_beside else path


def _classify_named(path: str, inventory: Inventory) -> Classified:
    if os.path.isdir(path):
        yield from _walk(path, inventory)
    else:
        yield _choose_list(path, inventory), path


def _classify_matches(pattern: str, matches: list[str], inventory: Inventory) -> Classified:
    """Treat `night/*` as the folder `night`, but `features.*.h5` as if each file had been named."""
    is_all_side_files = all(map(names.is_side_file, matches))
    for path in matches:
        if is_all_side_files or not pattern.endswith("*") or os.path.isdir(path):
            yield from _classify_named(path, inventory)
        else:
            yield from _classify_folder_files([path], inventory)


def _choose_list(path: str, inventory: Inventory) -> list[str]:
    """Return the list for a named file. An unknown file goes to the readers, which say why not."""
    if names.has_candidate_extension(path) or not os.path.isfile(path):
        return inventory.files
    start = _read_start(path)
    if start.startswith(_HDF5_AND_PARQUET_MAGICS):
        return inventory.tables
    if names.has_container_extension(path) or containers.is_container(path):
        return inventory.containers
    if names.is_candidate_by_content(path, start):
        return inventory.files
    is_text = b"\0" not in start or start.startswith(_UTF16_MARKS)
    is_table = is_text and not is_recognised(start) and not names.is_plot_or_note(path)
    return inventory.tables if is_table else inventory.files


def _walk(top: str, inventory: Inventory) -> Classified:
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
        yield from _classify_folder_files((prefix + name for name in sorted(files)), inventory)


def _classify_folder_files(paths: Iterable[str], inventory: Inventory) -> Classified:
    for path in paths:
        if names.has_candidate_extension(path):
            yield inventory.files, path
        elif names.has_container_extension(path):
            yield inventory.containers, path
        elif names.is_side_file(path):
            continue
        elif not os.path.exists(path) and os.path.islink(path):  # It may have been a folder.
            cause = f"is a link to {os.readlink(path)}, which is missing"
            inventory.unreadable.append(UnreadableError(cause, path))
        elif names.is_candidate_by_content(path, _read_start(path)):
            yield inventory.files, path
        else:
            names.note_passed_over(path, inventory.passed_over)


def _read_start(path: str) -> bytes:
    try:
        if not os.path.isfile(path):
            return b""
        with Path(path).open("rb") as stream:
            return stream.read(names.START_BYTES)
    except OSError:
        return b""
