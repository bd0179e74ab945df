"""Known pulsars, from any number of catalogues, with how well each one's frequency is known."""

import csv
import logging
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from candsift.candidate import Floats
from candsift.errors import CandsiftError
from candsift.provenance import named_with_checksum
from candsift.readers.sky import angles, directions, typed_angle
from candsift.sifting import tolerances
from candsift.sifting.catalog_records import NUMBERS, Record, finite_number, last_digit, records_in

log = logging.getLogger(__name__)

_MAX_BYTES = 64 << 20
_MOST_FAULTS_NAMED = 20
_NO_PULSAR = (
    "holds no pulsar with a name, position and period; give psrcat.db, PRESTO's psr_catalog.txt, "
    ".par files, or a CSV of name, ra, dec, period and dm, as UTF-8 text"
)
_OBLIQUITY = math.radians(23.4392911)
_USUAL_PLACES = (
    ("PSRCAT_FILE", ""),
    ("PSRCAT_DIR", "psrcat.db"),
    ("PSRCAT_RUNDIR", "psrcat.db"),
    ("PRESTO", "lib/psr_catalog.txt"),
)
_PAR_ENDINGS = (".par", ".eph")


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
    brightness: Floats
    """1 or more for a pulsar that side lobes often pick up; 0 if it is not known."""


@dataclass(frozen=True)
class Catalog:
    names: list[str]
    pulsars: Pulsars
    source: str = ""
    aliases: dict[str, str] = field(default_factory=dict)
    """The B names of those that have one."""


class _Entry(NamedTuple):
    name: str
    alias: str
    numbers: list[float]
    """RA and Dec in degrees, then the rest of `Pulsars`."""


def chosen_catalog(given: Sequence[Path] | None) -> Catalog | None:
    """Those given, or else the user's own, where psrcat's or PRESTO's variables point to one."""
    usual = (Path(os.environ[name], rest) for name, rest in _USUAL_PLACES if os.environ.get(name))
    paths = given or [path for path in usual if path.is_file()][:1]
    return read_catalog(*paths) if paths else None


def read_catalog(*paths: str | Path) -> Catalog:
    """Every pulsar that has a name, a position and a spin frequency, in these files and in the .par
    files of these folders. Of two with one name, the later given counts."""
    entries, sources = [], []
    for path in map(Path, paths):
        files = [path]
        if path.is_dir():
            files = sorted(
                each for each in path.rglob("[!.]*") if each.suffix.lower() in _PAR_ENDINGS
            )
        contents = [_content(file) for file in files]
        own = [
            entry
            for file, data in zip(files, contents, strict=True)
            for entry in _entries(data.decode("utf-8-sig", "replace"), file, in_folder=file != path)
        ]
        if not own:
            raise CandsiftError(f"{path}: {_NO_PULSAR}")
        entries += own
        sources.append(named_with_checksum(path, b"".join(contents)))
    return replace(_catalog(entries), source=";".join(sources))


def parse_catalog(text: str) -> Catalog:
    if not (entries := _entries(text, "the catalogue")):
        raise CandsiftError(_NO_PULSAR)
    return _catalog(entries)


def _content(path: Path) -> bytes:
    try:
        if os.path.getsize(path) > _MAX_BYTES:
            raise CandsiftError(
                f"{path}: is past the limit of {_MAX_BYTES >> 20} MiB for a catalogue"
            )
        return path.read_bytes()
    except OSError as error:
        raise CandsiftError(f"{path}: cannot be read: {error.strerror}") from error


def _entries(text: str, source: object, *, in_folder: bool = False) -> list[_Entry]:
    faults: list[str] = []
    try:
        entries = [entry for record in records_in(text) if (entry := _entry(record, faults))]
    except (csv.Error, CandsiftError) as error:
        raise CandsiftError(f"{source}: {error}") from error
    for fault in faults[:_MOST_FAULTS_NAMED]:
        log.warning("%s: %s.", source, fault)
    if len(faults) > _MOST_FAULTS_NAMED:
        log.warning("%s: has %d more such faults.", source, len(faults) - _MOST_FAULTS_NAMED)
    if in_folder and not entries:
        log.warning("%s: has no name, position or period, so it is not used.", source)
    return entries


def _catalog(entries: list[_Entry]) -> Catalog:
    """A .par file may call a pulsar by its B name, or leave out the J."""
    j_names = {entry.alias.lstrip("JB"): entry.name for entry in entries if entry.alias}
    by_name = {}
    for name, _, numbers in entries:
        name = j_names.get(name.lstrip("JB"), name)
        by_name[name.removeprefix("J")] = name, numbers
    ordered = sorted(by_name.values(), key=lambda entry: entry[1][1])
    ra, dec, *rest = np.array([numbers for _, numbers in ordered]).T.copy()
    aliases = {entry.name: entry.alias for entry in entries if entry.alias not in ("", entry.name)}
    return Catalog([name for name, _ in ordered], Pulsars(directions(ra, dec), *rest), "", aliases)


def _entry(record: Record, faults: list[str]) -> _Entry | None:
    name, alias, *_ = [record[key][0] for key in ("PSRJ", "NAME", "PSRB") if key in record] + [
        "",
        "",
    ]
    value = dict.fromkeys(NUMBERS, math.nan)
    for key in (key for key in NUMBERS if key in record):
        value[key] = finite_number(record[key][0])
        if math.isnan(value[key]):
            faults.append(f"the {key} of {name[:40]} is {record[key][0][:40]!r}, so it is not used")
    spin = "F0" if value["F0"] > 0 else "P0"
    ra, dec = _position(record, value)
    if name and "RAJ" in record and not (0 <= ra <= 360 and abs(dec) <= 90):
        faults.append(f"the position of {name[:40]} cannot be read, so it is left out")
    if not (name and value[spin] > 1e-9 and 0 <= ra <= 360 and abs(dec) <= 90):
        return None
    frequency_hz = value["F0"] if spin == "F0" else 1 / value["P0"]
    # tempo gives P1 in units of 1e-15.
    period_derivative = value["P1"] * (1e-15 if abs(value["P1"]) > 1e-6 else 1)
    slowing = value["F1"] if "F1" in record else -period_derivative * frequency_hz**2
    text, stated_error = record[spin]
    error = min(
        tolerances.CATALOG_SIGMAS * stated_error / value[spin], tolerances.MOST_CATALOG_ERROR
    )
    if math.isnan(slowing):
        error += tolerances.UNTIMED_ERROR
    if not stated_error and slowing != 0:
        error += _rounding(text, value[spin], is_frequency=spin == "F0")
    dm_error = tolerances.CATALOG_SIGMAS * record["DM"][1] if "DM" in record else 0.0
    error += _orbital_v_over_c(record, value)
    fluxes = value["S400"] / tolerances.BRIGHT_S400, value["S1400"] / tolerances.BRIGHT_S1400
    brightness = max((flux for flux in fluxes if not math.isnan(flux)), default=0.0)
    timing = [frequency_hz, 0.0 if math.isnan(slowing) else slowing, value["PEPOCH"], error]
    return _Entry(name, alias, [ra, dec, *timing, value["DM"], dm_error, brightness])


def _rounding(text: str, value: float, *, is_frequency: bool) -> float:
    """Half the last digit, as a share. F0 3.174603 is a period of 0.315 s, and no better."""
    unit, shares = last_digit(text), [0.0]
    for digits in range(tolerances.FEWEST_PERIOD_DIGITS, 10) if is_frequency else ():
        period = f"{1 / value:.{digits - 1}e}"
        if abs(1 / float(period) - value) <= 0.51 * unit:
            shares.append(last_digit(period) * value)
            break
    coarsest = last_digit(f"{value:.{tolerances.FEWEST_PERIOD_DIGITS - 1}e}")
    return max(min(unit, coarsest) / value, *shares) / 2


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
        return 15 * typed_angle(record["RAJ"][0]), typed_angle(record["DECJ"][0])
    x, y, z = directions(np.array([value["ELONG"]]), np.array([value["ELAT"]]))[0]
    cos, sin = math.cos(_OBLIQUITY), math.sin(_OBLIQUITY)
    ra_deg, dec_deg = angles(np.array([x, cos * y - sin * z, sin * y + cos * z]))
    return float(ra_deg), float(dec_deg)
