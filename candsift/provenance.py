"""Name the version and the files that a result was made with."""

import hashlib
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

# This many hex digits tell files apart, and still fit in a table's cell.
_CHECKSUM_DIGITS = 12


def get_version() -> str:
    """Return the version of candsift that is installed."""
    return metadata.version("candsift")


def name_with_checksum(path: str | Path, data: bytes) -> str:
    """Return a file's name, without its folder, and the start of the SHA-256 of its `data`."""
    return _append_checksum(Path(path).name, hashlib.sha256(data).hexdigest())


def name_inputs(inputs: Sequence[str]) -> str:
    """Return a single file's path with its checksum, or else the first input and a count."""
    first = inputs[0]
    if len(inputs) > 1:
        return f"{first} and {len(inputs) - 1:,} more"
    if not Path(first).is_file():
        return first
    with open(first, "rb") as file:
        return _append_checksum(first, hashlib.file_digest(file, "sha256").hexdigest())


def _append_checksum(name: str, sha256: str) -> str:
    return f"{name} sha256:{sha256[:_CHECKSUM_DIGITS]}"
