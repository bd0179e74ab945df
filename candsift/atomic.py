"""Replace an output file whole or not at all, so that a crash never leaves half of one."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from candsift.errors import CandsiftError

NAME_CHARACTERS_KEPT = 100
"""How much of an output's name is in its scratch file's, which must fit in 255 bytes."""


@contextmanager
def replace_atomically(path: str | Path) -> Iterator[Path]:
    """Yield a scratch path to write to, which becomes `path` if the block succeeds."""
    if os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path):
        yield Path(path)  # A pipe or device, such as /dev/stdout, must not be renamed over.
        return
    target = Path(os.path.realpath(path))
    random_tag = os.urandom(4).hex()
    scratch = target.with_name(f".{target.name[-NAME_CHARACTERS_KEPT:]}.{random_tag}.tmp")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        if target.exists():
            shutil.copymode(target, scratch)
        scratch.replace(target)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise CandsiftError(f"{path}: cannot be written: {cause}") from error
    finally:
        if scratch.exists():
            scratch.unlink()
