"""Read PRESTO's birdie lists and zap lists of frequencies that are known to be RFI."""

import math
import re
from pathlib import Path
from typing import NamedTuple

from candsift.errors import CandsiftError
from candsift.tables.numerals import parse_number

_MOST_HARMONICS = 10_000
_MOST_BIRDIES = 2_000_000


class Birdie(NamedTuple):
    frequency_hz: float
    width_hz: float
    is_barycentric: bool


def read_birdies(path: str | Path) -> list[Birdie]:
    """A .birds file (frequency, width, harmonics, grow, barycentric) or a .zaplist."""
    try:
        lines = Path(path).read_text(encoding="utf-8-sig", errors="replace").splitlines()
    except OSError as error:
        raise CandsiftError(f"{path}: cannot be read: {error.strerror}") from error
    birdies: list[Birdie] = []
    for line_number, line in enumerate(lines, 1):
        text = line.partition("#")[0].strip().upper().replace('"', "")
        commas_separate = "." in text or not re.search(r"\d[;\s]+\d", text)
        words = re.findall(r"[^\s;,|]+" if commas_separate else r"[^\s;|]+", text)
        # "P name harmonics" names a pulsar, which is the catalogue's business.
        is_title = not birdies and not re.match(r"B?[\s;,]*[-+.\d]", text)
        if words and words[0] != "P" and not is_title:
            try:
                birdies += _harmonics_of(words)
            except (ValueError, OverflowError):
                cause = f"{line.strip()[:60]!r} is not a frequency and a width"
                raise CandsiftError(f"{path}, line {line_number}: {cause}") from None
        if len(birdies) > _MOST_BIRDIES:
            raise CandsiftError(f"{path}: has more than the limit of {_MOST_BIRDIES:,} frequencies")
    if not birdies and any(line.strip() and line.strip()[0] not in "#Pp" for line in lines):
        raise CandsiftError(f"{path}: has no line with a frequency and a width")
    return birdies


def _harmonics_of(words: list[str]) -> list[Birdie]:
    numbers = [parse_number(word) for word in " ".join(words).removeprefix("B").split()[:5]]
    frequency_hz, width, count, grows, is_barycentric = (
        numbers + [1, 0, 0][len(numbers) - 2 :] if len(numbers) > 1 else []
    )
    if math.isnan(sum(numbers)) or not (
        0 < frequency_hz < math.inf and 0 <= width < math.inf and 0 <= count <= _MOST_HARMONICS
    ):
        raise ValueError
    is_barycentric = is_barycentric or words[0].startswith("B")
    return [
        Birdie(n * frequency_hz, n * width if grows else width, bool(is_barycentric))
        for n in range(1, max(int(count), 1) + 1)
    ]
