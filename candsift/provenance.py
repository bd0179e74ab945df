"""How a result names what it was made with."""

import hashlib
from importlib import metadata
from pathlib import Path


def version() -> str:
    return metadata.version("candsift")


def named_with_checksum(path: str | Path, data: bytes) -> str:
    return f"{Path(path).name} sha256:{hashlib.sha256(data).hexdigest()[:12]}"
