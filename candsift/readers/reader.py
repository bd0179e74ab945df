"""What a format's module declares about itself, as its `READER`."""

from collections.abc import Callable
from dataclasses import dataclass

from candsift.candidate import Candidate

START, MIDDLE = 0.0, 0.5


@dataclass(frozen=True)
class Reader:
    name: str
    """In the `format` column."""
    title: str
    """In messages."""
    endings: tuple[str, ...]
    """Of the files to look at in a folder, in lower case and without the dot."""
    period_epoch: float
    """When the file's period holds, as a share of the observation."""
    dm_curve: str
    """What its DM curve is a curve of."""
    recognises: Callable[[bytes], bool]
    """From the start of a file."""
    parse: Callable[[bytes], Candidate]
    shared_endings: tuple[str, ...] = ()
    """Of its files and of others too, so that only the content can tell."""
    is_sure: Callable[[bytes], bool] = lambda start: False
    """Whether a start that it recognises can only be a candidate's, whatever the file's name."""
    check_start: Callable[[bytes], None] | None = None
    """Refuses a large file by its first bytes, so that the rest need not be read."""
