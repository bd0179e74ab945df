"""Turn one pulsar's parameters into its position, frequency and DM, and their uncertainties."""

import math
import re
from typing import NamedTuple

import erfa
import numpy as np

from candsift import tolerances
from candsift.catalog.records import (
    DEG_PER_HOUR,
    NUMBER_KEYS,
    ORBIT_NOTE,
    PAR_TITLE,
    Record,
    measure_last_digit,
    parse_finite_number,
)
from candsift.readers.sky import parse_typed_angle, to_angles, to_unit_vectors

# The tilt of the ecliptic to the equator at J2000.
_OBLIQUITY_RAD = math.radians(23.4392911)
# A period in s or a frequency in Hz below this can only come from a damaged file.
_SMALLEST_SPIN = 1e-9
# tempo gives P1 in a unit of its own. No pulsar's P1 is as large as the second value in s/s.
_TEMPO_P1_UNIT, _LARGEST_P1 = 1e-15, 1e-6
# A period with more digits than this is too precise for its rounding to matter.
_MOST_PERIOD_DIGITS = 9
# Rounding moves a number by up to half its last digit, and arithmetic by a little more.
_MOST_ROUNDING = 0.51
_LONGEST_QUOTATION = 40
# Version 0.2.0 ended its title so. Its files have a fold's F1, sometimes with no error.
_TITLE_WITH_F1 = re.compile(rf"{PAR_TITLE}: \w*\. The position")


class Entry(NamedTuple):
    """One pulsar. The fields from `frequency_hz` on are described in `pulsars.Pulsars`."""

    name: str
    alias: str
    is_named_by_beam: bool
    """True if its name is a beam's position, which other pulsars in that beam have too."""
    ra_deg: float
    dec_deg: float
    frequency_hz: float
    frequency_derivative: float
    frequency_derivative_error: float
    epoch_mjd: float
    frequency_error: float
    dm: float
    dm_error: float
    brightness: float


class Origin(NamedTuple):
    """What the comments of a .par file say, if candsift wrote it."""

    is_one_fold: bool
    has_f1_of_fold: bool
    is_in_orbit: bool

    @classmethod
    def from_text(cls, text: str) -> "Origin":
        """Read the comments of one file. Every field is false for another program's file."""
        is_one_fold = text.startswith(PAR_TITLE) and text.count("PSRJ") == 1
        return cls(
            is_one_fold=is_one_fold,
            has_f1_of_fold=is_one_fold and _TITLE_WITH_F1.match(text) is not None,
            is_in_orbit=is_one_fold and ORBIT_NOTE in text,
        )


def make_entry(record: Record, origin: Origin, faults: list[str]) -> Entry | None:
    """Return the pulsar, or None if it lacks a name, a position or a period.

    For each value that cannot be read, a sentence is added to `faults`.
    """
    names = (record[key].text for key in ("PSRJ", "NAME", "PSRB") if key in record)
    name = next(names, "")
    alias = next(names, "")
    short_name = name[:_LONGEST_QUOTATION]
    values = _parse_numbers(record, short_name, faults)
    ra_deg, dec_deg = _parse_position(record, values)
    is_on_sky = 0 <= ra_deg <= 360 and abs(dec_deg) <= 90
    if name and "RAJ" in record and not is_on_sky:
        faults.append(f"the position of {short_name} cannot be read, so it is left out")
    spin_key = "F0" if values["F0"] > 0 else "P0"
    if not (name and is_on_sky and values[spin_key] > _SMALLEST_SPIN):
        return None

    frequency_hz = values["F0"] if spin_key == "F0" else 1 / values["P0"]
    f1, f1_error = _read_f1(record, values, frequency_hz)
    is_in_orbit = origin.is_in_orbit
    if origin.has_f1_of_fold or f1_error > tolerances.FAST_SPIN_DOWN_PER_S * frequency_hz:
        # One fold's F1 is noise or an orbit, so it cannot predict F0 on another day.
        is_in_orbit |= 0 < tolerances.ORBIT_SIGMAS * f1_error < abs(f1)
        f1, f1_error = math.nan, 0.0
    orbit_error = _compute_orbital_v_over_c(record, values)
    if is_in_orbit and orbit_error == 0:
        orbit_error = tolerances.WIDEST_ORBIT_SWING

    return Entry(
        name=name,
        alias=alias,
        is_named_by_beam=origin.is_one_fold,
        ra_deg=ra_deg,
        dec_deg=dec_deg,
        frequency_hz=frequency_hz,
        frequency_derivative=0.0 if math.isnan(f1) else f1,
        frequency_derivative_error=tolerances.CATALOG_SIGMAS * f1_error,
        epoch_mjd=values["PEPOCH"],
        frequency_error=_compute_spin_error(record, spin_key, values[spin_key], f1) + orbit_error,
        dm=values["DM"],
        dm_error=tolerances.CATALOG_SIGMAS * record["DM"].error if "DM" in record else 0.0,
        brightness=_compute_brightness(values),
    )


def _parse_numbers(record: Record, name: str, faults: list[str]) -> dict[str, float]:
    """Return the value of every numeric key, which is NaN if it is absent or unreadable."""
    values = dict.fromkeys(NUMBER_KEYS, math.nan)
    for key in NUMBER_KEYS:
        if key in record:
            values[key] = parse_finite_number(record[key].text)
            if math.isnan(values[key]):
                text = record[key].text[:_LONGEST_QUOTATION]
                faults.append(f"the {key} of {name} is {text!r}, so it is not used")
    return values


def _parse_position(record: Record, values: dict[str, float]) -> tuple[float, float]:
    """Return the RA and Dec in degrees, from equatorial or else ecliptic coordinates."""
    if "RAJ" in record and "DECJ" in record:
        ra_hours = parse_typed_angle(record["RAJ"].text)
        return DEG_PER_HOUR * ra_hours, parse_typed_angle(record["DECJ"].text)
    x, y, z = to_unit_vectors(np.array([values["ELONG"]]), np.array([values["ELAT"]]))[0]
    cos, sin = math.cos(_OBLIQUITY_RAD), math.sin(_OBLIQUITY_RAD)
    ra_deg, dec_deg = to_angles(np.array([x, cos * y - sin * z, sin * y + cos * z]))
    return float(ra_deg), float(dec_deg)


def _read_f1(record: Record, values: dict[str, float], frequency_hz: float) -> tuple[float, float]:
    """Return F1 and its error in Hz/s. They are NaN and 0 where they are not given."""
    if "F1" in record:
        return values["F1"], record["F1"].error
    if "P1" not in record:
        return math.nan, 0.0
    unit = _TEMPO_P1_UNIT if abs(values["P1"]) > _LARGEST_P1 else 1.0
    return -values["P1"] * unit * frequency_hz**2, record["P1"].error * unit * frequency_hz**2


def _compute_spin_error(record: Record, key: str, value: float, f1: float) -> float:
    """Return the fraction by which the value of the key F0 or P0 may be off, orbit aside."""
    stated = record[key]
    error = min(tolerances.CATALOG_SIGMAS * stated.error / value, tolerances.MOST_CATALOG_ERROR)
    if math.isnan(f1):
        error += tolerances.UNTIMED_ERROR
    if stated.error == 0 and f1 != 0:
        error += _measure_rounding(stated.text, value, is_frequency=key == "F0")
    return error


def _measure_rounding(text: str, value: float, *, is_frequency: bool) -> float:
    """Return half the last digit of a period or frequency, as a fraction of it.

    A frequency may come from a rounded period: F0 3.174603 is 0.315 s, and is known no better.
    """
    last_digit = measure_last_digit(text)
    coarsest_digit = measure_last_digit(_format_digits(value, tolerances.FEWEST_PERIOD_DIGITS))
    fraction = min(last_digit, coarsest_digit) / value
    if is_frequency:
        for n_digits in range(tolerances.FEWEST_PERIOD_DIGITS, _MOST_PERIOD_DIGITS + 1):
            period = _format_digits(1 / value, n_digits)
            if abs(1 / float(period) - value) <= _MOST_ROUNDING * last_digit:
                fraction = max(fraction, measure_last_digit(period) * value)
                break
    return fraction / 2


def _format_digits(value: float, n_digits: int) -> str:
    return f"{value:.{n_digits - 1}e}"


def _compute_orbital_v_over_c(record: Record, values: dict[str, float]) -> float:
    """Return the largest Doppler shift of the orbit, or 0 for an isolated pulsar."""
    orbits_per_s = 1 / (erfa.DAYSEC * values["PB"]) if values["PB"] > 0 else values["FB0"]
    eccentricity = values["ECC"] if 0 < values["ECC"] < 1 else 0.0
    # A1 is in light-seconds, so this is a fraction of the speed of light.
    speed = 2 * math.pi * values["A1"] * orbits_per_s
    if speed > 0:
        at_periastron = speed * math.sqrt((1 + eccentricity) / (1 - eccentricity))
        return min(at_periastron, tolerances.MOST_ORBIT_V_OVER_C)
    is_binary = "BINARY" in record or "PB" in record
    return tolerances.USUAL_ORBIT_V_OVER_C if is_binary else 0.0


def _compute_brightness(values: dict[str, float]) -> float:
    """Return the flux over the least that side lobes pick up, in the band where that is highest."""
    ratios = values["S400"] / tolerances.BRIGHT_S400, values["S1400"] / tolerances.BRIGHT_S1400
    return max((ratio for ratio in ratios if not math.isnan(ratio)), default=0.0)
