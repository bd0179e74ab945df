"""Read PRESTO's birdie lists and zap lists of frequencies that are known to be RFI."""

import math
import re
from pathlib import Path
from typing import NamedTuple

from candsift.errors import CandsiftError
from candsift.tables.numerals import parse_number

# These stop a damaged file from filling the memory.
_MOST_HARMONICS = 10_000
_MOST_BIRDIES = 2_000_000
_LONGEST_QUOTATION = 60


class Birdie(NamedTuple):
    """A range of frequencies that is RFI, given by its centre and its full width."""

    frequency_hz: float
    width_hz: float
    is_barycentric: bool


class _Line(NamedTuple):
    """The numbers on a line of a .birds file. A .zaplist has only the first two."""

    frequency_hz: float
    width_hz: float
    n_harmonics: float = 1
    width_grows: float = 0
    is_barycentric: float = 0


def read_birdies(path: str | Path) -> list[Birdie]:
    """Read a .birds file (frequency, width, harmonics, grow, barycentric) or a .zaplist."""
    try:
        lines = Path(path).read_text(encoding="utf-8-sig", errors="replace").splitlines()
    except OSError as error:
        raise CandsiftError(f"{path}: cannot be read: {error.strerror}") from error
    birdies: list[Birdie] = []
    for line_number, line in enumerate(lines, 1):
        text = line.partition("#")[0].strip().upper().replace('"', "")
        words = _split_words(text)
        is_title = not birdies and not re.match(r"B?[\s;,]*[-+.\d]", text)
        # A line "P name harmonics" names a pulsar, and those are matched through the catalogue.
        if not words or words[0] == "P" or is_title:
            continue
        try:
            birdies += _parse_harmonics(words)
        except (ValueError, OverflowError):
            raise CandsiftError(
                f"{path}, line {line_number}: {line.strip()[:_LONGEST_QUOTATION]!r} is not a "
                "frequency and a width in Hz; correct the line, or start it with #"
            ) from None
        if len(birdies) > _MOST_BIRDIES:
            raise CandsiftError(
                f"{path}: has more than the limit of {_MOST_BIRDIES:,} frequencies; "
                "list fewer lines or harmonics"
            )
    if not birdies and not all(map(_is_blank_comment_or_pulsar, lines)):
        raise CandsiftError(
            f"{path}: has no line with a frequency and a width; give a .birds file or a .zaplist"
        )
    return birdies


def _is_blank_comment_or_pulsar(line: str) -> bool:
    return not line.strip() or line.strip().startswith(("#", "P", "p"))


def _split_words(text: str) -> list[str]:
    """Split a line. Its commas are decimal marks if it has no points and has other separators."""
    has_decimal_commas = "." not in text and re.search(r"\d[;\s]+\d", text)
    return re.findall(r"[^\s;|]+" if has_decimal_commas else r"[^\s;,|]+", text)


def _parse_harmonics(words: list[str]) -> list[Birdie]:
    """Return a birdie for each harmonic of a line. Raise ValueError if it is not a valid line."""
    # A .zaplist marks a barycentric frequency with a B before it.
    text = " ".join(words)
    numbers = [parse_number(word) for word in text.removeprefix("B").split()[: len(_Line._fields)]]
    if len(numbers) < 2 or math.isnan(sum(numbers)):
        raise ValueError
    line = _Line(*numbers)
    if not (
        0 < line.frequency_hz < math.inf
        and 0 <= line.width_hz < math.inf
        and 0 <= line.n_harmonics <= _MOST_HARMONICS
    ):
        raise ValueError
    return [
        Birdie(
            frequency_hz=harmonic * line.frequency_hz,
            width_hz=harmonic * line.width_hz if line.width_grows else line.width_hz,
            is_barycentric=bool(line.is_barycentric) or text.startswith("B"),
        )
        for harmonic in range(1, max(int(line.n_harmonics), 1) + 1)
    ]
