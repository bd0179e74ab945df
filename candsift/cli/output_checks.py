"""Check the names of a command's outputs before any work is done, so that no file is lost."""

import os
from collections.abc import Iterable
from pathlib import Path

from typer import BadParameter

from candsift.errors import WouldReplaceError
from candsift.outputs import Kind, check_replaceable


def is_standard_output(path: Path) -> bool:
    """Return whether an output's name is "-", which means that the result is to be printed."""
    return str(path) == "-"


def check_outputs(
    outputs: Iterable[tuple[Path | None, Kind]], inputs: Iterable[str | Path | None], force: bool
) -> None:
    """Refuse an output that would replace a file of another kind, an input or another output.

    `force` allows only the first of these. A path of None is an option that was not given.
    """
    paths_in_use = {os.path.realpath(each) for each in inputs if each}
    for path, kind in outputs:
        if path is None or is_standard_output(path):
            continue
        real_path = os.path.realpath(path)
        # Several outputs may go to /dev/null, and a folder gets a message of its own below.
        is_device_or_folder = real_path.startswith("/dev/") or os.path.isdir(real_path)
        if real_path in paths_in_use and not is_device_or_folder:
            raise BadParameter(
                f"{path} is also an input, or another output. Choose another name for this output."
            )
        paths_in_use.add(real_path)
        try:
            check_replaceable(path, kind, force=force)
        except WouldReplaceError as error:
            raise BadParameter(str(error)) from error
