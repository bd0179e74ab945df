"""The ATNF pulsar catalogue, as psrcat.db or as PRESTO's psr_catalog.txt."""

import csv
import logging
import math
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from candsift.candidate import Floats
from candsift.errors import CandsiftError
from candsift.provenance import named_with_checksum
from candsift.readers.sky import directions, sexagesimal
from candsift.sifting import tolerances
from candsift.tables.numerals import number, with_decimal_points

log = logging.getLogger(__name__)

_MAX_BYTES = 64 << 20
_MOST_FAULTS_NAMED = 20
_OBLIQUITY = math.radians(23.4392911)
_USUAL_PLACES = (
    ("PSRCAT_FILE", ""),
    ("PSRCAT_DIR", "psrcat.db"),
    ("PSRCAT_RUNDIR", "psrcat.db"),
    ("PRESTO", "lib/psr_catalog.txt"),
)
_NUMBERS = ("F0", "F1", "P0", "P1", "PEPOCH", "DM", "PB", "FB0", "A1", "ECC", "ELONG", "ELAT")
_TEXTS = ("PSRJ", "PSRB", "NAME", "RAJ", "DECJ", "BINARY")
Record = dict[str, tuple[str, float]]
"""Each key's value as text, and its absolute error."""


class Pulsars(NamedTuple):
    """In order of declination."""

    direction: Floats
    frequency_hz: Floats
    frequency_derivative: Floats
    epoch_mjd: Floats
    frequency_error: Floats
    """As a share of the frequency: the catalogue's own error, and the orbit's Doppler shift."""
    dm: Floats
    dm_error: Floats


@dataclass(frozen=True)
class Catalog:
    names: list[str]
    pulsars: Pulsars
    source: str = ""


def chosen_catalog(given: Path | None) -> Catalog | None:
    """The one given, or else the user's own, where psrcat's or PRESTO's variables point to one."""
    paths = (Path(os.environ[name], rest) for name, rest in _USUAL_PLACES if os.environ.get(name))
    path = given or next((path for path in paths if path.is_file()), None)
    return read_catalog(path) if path else None


def read_catalog(path: str | Path) -> Catalog:
    """Every pulsar that has a name, a position and a spin frequency."""
    try:
        if os.path.getsize(path) > _MAX_BYTES:
            raise CandsiftError(f"is past the limit of {_MAX_BYTES >> 20} MiB for a catalogue")
        data = Path(path).read_bytes()
        catalog = parse_catalog(data.decode("utf-8-sig", "replace"), path)
        return replace(catalog, source=named_with_checksum(path, data))
    except OSError as error:
        raise CandsiftError(f"{path}: cannot be read: {error.strerror}") from error
    except CandsiftError as error:
        raise CandsiftError(f"{path}: {error}") from error


def parse_catalog(text: str, source: object = "the catalogue") -> Catalog:
    lines, faults = text.splitlines(), list[str]()
    header = next(
        (i for i, line in enumerate(lines[:50]) if re.search(r"(?i)RAJ\W.*DECJ|DECJ\W.*RAJ", line)),
        None,
    )
    try:
        records = _database_records(lines) if header is None else _table_records(lines[header:])
        entries = [entry for record in records if (entry := _entry(record, faults))]
    except csv.Error as error:
        raise CandsiftError(f"is a damaged catalogue: {error}") from error
    for fault in faults[:_MOST_FAULTS_NAMED]:
        log.warning("%s: %s, so that value is not used.", source, fault)
    if len(faults) > _MOST_FAULTS_NAMED:
        log.warning("%s: %d more values are not numbers.", source, len(faults) - _MOST_FAULTS_NAMED)
    if not entries:
        raise CandsiftError(
            "holds no pulsar with a name, position and period; "
            "give psrcat.db or PRESTO's psr_catalog.txt, as UTF-8 text"
        )
    entries.sort(key=lambda entry: entry[1][1])
    ra, dec, *rest = np.array([numbers for _, numbers in entries]).T.copy()
    return Catalog([name for name, _ in entries], Pulsars(directions(ra, dec), *rest))


def _table_records(lines: list[str]) -> Iterator[Record]:
    """A name stands over its value, and an unnamed field after it holds the error."""
    rows = csv.reader(lines, delimiter=max(";,\t|", key=lines[0].count))
    names = [name.strip().upper() for name in next(rows)] + ["END"]
    places = {name: place for place, name in enumerate(names) if name in _NUMBERS + _TEXTS}
    for row in rows:
        row += [""] * (len(names) - len(row))
        if re.match(r"\s*\d", row[places.get("RAJ", -1)]):
            yield {
                name: (text, 0.0 if names[place + 1] else _error(row[place + 1]))
                for name, place in places.items()
                if (text := row[place].strip()) not in ("", "*")
            }


def _database_records(lines: list[str]) -> Iterator[Record]:
    """Lines of `KEY value [error] [reference]`, the error in units of the value's last digit."""
    record: Record = {}
    for line in [*lines, "@"]:
        key, *words = line.split() or [""]
        if key.startswith("@") or (key.upper() == "PSRJ" and "PSRJ" in record):
            yield record
            record = {}
        if words and key.upper() in _NUMBERS + _TEXTS:
            digits = re.fullmatch(r"[-+]?\d*\.?(\d*)(?:[eEdD]([-+]?\d{1,2}))?", words[0][:60])
            unit = 10.0 ** (int(digits[2] or 0) - len(digits[1])) if digits else 0.0
            record.setdefault(key.upper(), (words[0], unit * _error("".join(words[1:2]))))


def _number(text: str) -> float:
    value = number(text)
    return value if abs(value) < 1e30 else math.nan


def _error(text: str) -> float:
    return value if (value := _number(text)) > 0 else 0.0


def _entry(record: Record, faults: list[str]) -> tuple[str, list[float]] | None:
    name = next((record[key][0] for key in ("PSRJ", "NAME", "PSRB") if key in record), "")
    value = dict.fromkeys(_NUMBERS, math.nan)
    for key in value.keys() & record.keys():
        value[key] = _number(record[key][0])
        if math.isnan(value[key]):
            faults.append(f"the {key} of {name[:40]} is {record[key][0][:40]!r}, not a number")
    spin = "F0" if "F0" in record else "P0"
    ra, dec = _position(record, value)
    if not (name and value[spin] > 1e-9 and 0 <= ra <= 360 and abs(dec) <= 90):
        return None
    frequency_hz = value["F0"] if spin == "F0" else 1 / value["P0"]
    slowing = value["F1"] if "F1" in record else -value["P1"] * frequency_hz**2
    error = tolerances.CATALOG_SIGMAS * record[spin][1] / value[spin]
    error += tolerances.UNTIMED_ERROR if math.isnan(slowing) else 0
    return name, [
        ra,
        dec,
        frequency_hz,
        0.0 if math.isnan(slowing) else slowing,
        value["PEPOCH"],
        min(error, tolerances.MOST_CATALOG_ERROR) + _orbital_v_over_c(record, value),
        value["DM"],
        tolerances.CATALOG_SIGMAS * record["DM"][1] if "DM" in record else 0.0,
    ]


def _orbital_v_over_c(record: Record, value: dict[str, float]) -> float:
    turns_per_s = 1 / (86400 * value["PB"]) if value["PB"] > 0 else value["FB0"]
    eccentricity = value["ECC"] if 0 < value["ECC"] < 1 else 0.0
    speed = 2 * math.pi * value["A1"] * turns_per_s
    if speed > 0:
        at_periastron = speed * math.sqrt((1 + eccentricity) / (1 - eccentricity))
        return min(at_periastron, tolerances.MOST_ORBIT_V_OVER_C)
    return tolerances.USUAL_ORBIT_V_OVER_C if "BINARY" in record or "PB" in record else 0.0


def _position(record: Record, value: dict[str, float]) -> tuple[float, float]:
    if "RAJ" in record and "DECJ" in record:
        ra, dec = (sexagesimal(with_decimal_points(record[key][0])) for key in ("RAJ", "DECJ"))
        return 15 * ra, dec
    x, y, z = directions(np.array([value["ELONG"]]), np.array([value["ELAT"]]))[0]
    cos, sin = math.cos(_OBLIQUITY), math.sin(_OBLIQUITY)
    y, z = cos * y - sin * z, sin * y + cos * z
    return math.degrees(math.atan2(y, x)) % 360, math.degrees(math.atan2(z, math.hypot(x, y)))
