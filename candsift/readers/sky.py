"""Read and write sky positions, and convert them to and from unit vectors."""

import math
import re
from functools import lru_cache

import numpy as np

from candsift.candidate import Floats

_SEXAGESIMAL = re.compile(r"\s*([+-]?)(\d+(?:\.\d*)?)(?::(\d+(?:\.\d*)?))?(?::(\d+(?:\.\d*)?))?\s*")


def parse_sexagesimal(text: str) -> float:
    """Return the value of `[-]a[:mm[:ss.s]]` in units of `a`, or NaN.

    astropy's Angle would cost more than the rest of a file's extraction.
    """
    match = _SEXAGESIMAL.fullmatch(text)
    if not match:
        return math.nan
    sign, whole, minutes, seconds = match.groups("0")
    value = float(whole) + float(minutes) / 60 + float(seconds) / 3600
    return -value if sign == "-" else value


def parse_typed_angle(text: str) -> float:
    """Parse an angle as people type it: 12:30:00, 12 30 00, 12h30m00s, −10°30′00″ or 12,5."""
    text = text.strip().lower().replace(",", ".").replace("−", "-")
    return parse_sexagesimal(re.sub(r"[\shdms°'′\"″]+", ":", text).rstrip(":"))


def parse_typed_position(ra: str, dec: str) -> tuple[float, float]:
    """Return a typed RA and Dec in degrees. An RA that is one number is already in degrees."""
    is_degrees = re.fullmatch(r"\s*[\d.,]+\s*", ra)
    return validate_position(
        parse_typed_angle(ra) * (1 if is_degrees else 15), parse_typed_angle(dec)
    )


def format_sexagesimal(value: float, decimals: int, plus: str = "") -> str:
    """Return `[-]aa:mm:ss.s`, with `plus` in front of a value that is not negative."""
    minutes, seconds = divmod(round(abs(value) * 3600, decimals), 60)
    sign = "-" if value < 0 else plus
    return f"{sign}{minutes // 60:02.0f}:{minutes % 60:02.0f}:{seconds:0{decimals + 3}.{decimals}f}"


def validate_position(ra_deg: float, dec_deg: float) -> tuple[float, float]:
    """Return the position, or two NaNs if it is off the sky or is (0, 0), which means unset."""
    if not (0 <= ra_deg <= 360 and -90 <= dec_deg <= 90) or ra_deg == dec_deg == 0:
        return math.nan, math.nan
    return ra_deg, dec_deg


@lru_cache(maxsize=256)  # A beam's candidates share one position.
def parse_position(ra_hms: str, dec_dms: str) -> tuple[float, float]:
    """Return the RA and Dec of a file's header in degrees, or two NaNs."""
    return validate_position(15 * parse_sexagesimal(ra_hms), parse_sexagesimal(dec_dms))


def to_unit_vectors(ra_deg: Floats, dec_deg: Floats) -> Floats:
    """Return [position, 3] unit vectors. A vector is NaN where either angle is."""
    ra, dec = np.radians(ra_deg), np.radians(dec_deg)
    z = np.where(np.isnan(ra), np.nan, np.sin(dec))
    return np.column_stack([np.cos(dec) * np.cos(ra), np.cos(dec) * np.sin(ra), z])


def to_angles(vectors: Floats) -> tuple[Floats, Floats]:
    """Return the longitudes and latitudes in degrees of [..., 3] vectors of any length."""
    x, y, z = vectors.T
    return np.degrees(np.arctan2(y, x)) % 360, np.degrees(np.arctan2(z, np.hypot(x, y)))
