"""How a result names what it was made with."""

import hashlib
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path


def get_version() -> str:
    return metadata.version("candsift")


def name_with_checksum(path: str | Path, data: bytes) -> str:
    return f"{Path(path).name} sha256:{hashlib.sha256(data).hexdigest()[:12]}"


def name_inputs(inputs: Sequence[str]) -> str:
    """One file is named with its checksum, and several by the first."""
    if len(inputs) == 1 and Path(inputs[0]).is_file():
        with open(inputs[0], "rb") as file:
            return f"{inputs[0]} sha256:{hashlib.file_digest(file, 'sha256').hexdigest()[:12]}"
    return inputs[0] + f" and {len(inputs) - 1:,} more" * (len(inputs) > 1)
