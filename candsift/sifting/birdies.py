"""Frequencies that are known to be interference: the mains, and PRESTO birdie and zap lists."""

import math
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from candsift.candidate import Floats
from candsift.errors import CandsiftError
from candsift.sifting import tolerances
from candsift.sifting.detections import Detections, Suspicion
from candsift.sifting.measurements import Measurements
from candsift.tables.numerals import number

_MAINS_HZ = np.unique(
    [line * a / b for line in (50, 60) for a in range(1, 9) for b in range(1, 5) if a + b < 10]
)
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


def is_birdie(measured: Measurements, detections: Detections, birdies: list[Birdie]) -> np.ndarray:
    flagged = np.zeros(len(measured.period), bool)
    for in_frame, (frequency_hz, error) in enumerate(
        (topocentric(measured, detections), _barycentric(detections))
    ):
        if lines := [birdie for birdie in birdies if birdie.is_barycentric == in_frame]:
            centres, widths, _ = np.array(lines).T
            flagged |= _touches(frequency_hz, error, centres - widths / 2, centres + widths / 2)
    return flagged


def is_mains(measured: Measurements, detections: Detections) -> Suspicion:
    """Near a simple ratio of 50 or 60 Hz and not clearly dispersed, or exactly on the line."""
    frequency_hz, error = topocentric(measured, detections)
    wander = _MAINS_HZ * tolerances.MAINS_WANDER
    is_near = _touches(frequency_hz, error, _MAINS_HZ - wander, _MAINS_HZ + wander)
    offset = np.minimum(np.abs(frequency_hz / 50 - 1), np.abs(frequency_hz / 60 - 1))
    could_be_local = detections.is_local | (measured.zero_dm_ratio > tolerances.DISPERSED_RATIO)
    is_suspect = (offset < tolerances.MAINS_EXACT) | (is_near & could_be_local)
    is_firm = (is_suspect & ~detections.is_pulsar_like) | (
        is_near & (detections.dm < tolerances.LEAST_PULSAR_DM)
    )
    return Suspicion(is_firm, is_suspect & ~is_firm)


def _harmonics_of(words: list[str]) -> list[Birdie]:
    numbers = [number(word) for word in " ".join(words).removeprefix("B").split()[:5]]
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


def topocentric(measured: Measurements, detections: Detections) -> tuple[Floats, Floats]:
    """Each candidate's frequency at the telescope, and its error."""
    is_known = np.abs(measured.doppler - 1) < tolerances.MOST_DOPPLER
    frame_error = np.where(detections.is_barycentric & ~is_known, tolerances.EARTH_V_OVER_C, 0)
    error = np.minimum(detections.frequency_error, tolerances.LINE_MOST_ERROR) + frame_error
    return detections.frequency_hz * np.where(is_known, measured.doppler, 1), error


def _barycentric(detections: Detections) -> tuple[Floats, Floats]:
    frame_error = np.where(detections.is_barycentric, 0, tolerances.EARTH_V_OVER_C)
    return detections.frequency_hz, np.minimum(
        detections.frequency_error, tolerances.LINE_MOST_ERROR
    ) + frame_error


def _touches(frequency_hz: Floats, error: Floats, lows: Floats, highs: Floats) -> np.ndarray:
    order = np.argsort(lows)
    highest_so_far = np.append(-np.inf, np.maximum.accumulate(highs[order]))
    return highest_so_far[
        np.searchsorted(lows[order], frequency_hz * (1 + error))
    ] >= frequency_hz * (1 - error)
