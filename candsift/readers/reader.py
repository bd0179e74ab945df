"""What a format's module declares about itself, as its `READER`."""

from collections.abc import Callable
from dataclasses import dataclass

from candsift.candidate import Candidate

START, MIDDLE = 0.0, 0.5


@dataclass(frozen=True)
class Reader:
    """One candidate format: its names, and the functions that recognise and parse it."""

    name: str
    """The value of the `format` column."""
    title: str
    """The format's name in messages."""
    endings: tuple[str, ...]
    """The file extensions to look for in a folder, in lower case and without the dot."""
    period_epoch: float
    """When the file's period holds, as a fraction of the observation."""
    dm_curve: str
    """The quantity that its DM curve gives, as the label of an axis."""
    recognises: Callable[[bytes], bool]
    """Tells from a file's first bytes whether it has this format."""
    parse: Callable[[bytes], Candidate]
    shared_endings: tuple[str, ...] = ()
    """Extensions that other kinds of file have too, so that only the content can tell."""
    is_sure: Callable[[bytes], bool] = lambda start: False
    """Whether a start that it recognises can only be a candidate's, whatever the file's name."""
    check_start: Callable[[bytes], None] | None = None
    """Refuses a large file by its first bytes, so that the rest need not be read."""
