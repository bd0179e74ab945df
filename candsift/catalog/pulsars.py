"""Known pulsars, from any number of catalogues, with how well each one's frequency is known."""

import csv
import logging
import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from candsift import tolerances
from candsift.candidate import Floats
from candsift.catalog.records import (
    NUMBERS,
    ORBIT_NOTE,
    PAR_TITLE,
    Record,
    measure_last_digit,
    parse_finite_number,
    parse_records,
)
from candsift.errors import CandsiftError
from candsift.provenance import name_with_checksum
from candsift.readers.sky import parse_typed_angle, to_angles, to_unit_vectors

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
# Several of our .par files may have been joined into one.
_OUR_PAR_START = re.compile(rf"^(?={PAR_TITLE})", re.MULTILINE)
# Version 0.2.0 ended its title so. Its files have a fold's F1, sometimes with no error.
_TITLE_WITH_F1 = re.compile(rf"{PAR_TITLE}: \w*\. The position")


class Pulsars(NamedTuple):
    """In order of declination."""

    direction: Floats
    frequency_hz: Floats
    frequency_derivative: Floats
    frequency_derivative_error: Floats
    """In Hz/s: the most that it is likely to be off."""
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
    """One pulsar. From `frequency_hz` on, the fields are those of `Pulsars`."""

    name: str
    alias: str
    is_named_by_beam: bool
    """So that other pulsars in the same beam have the same name."""
    ra: float
    dec: float
    frequency_hz: float
    frequency_derivative: float
    frequency_derivative_error: float
    epoch_mjd: float
    frequency_error: float
    dm: float
    dm_error: float
    brightness: float


class _Origin(NamedTuple):
    """What the comments of a .par file say, if we wrote it."""

    is_one_fold: bool
    has_folds_f1: bool
    is_in_orbit: bool

    @classmethod
    def from_text(cls, text: str) -> "_Origin":
        is_one_fold = text.startswith(PAR_TITLE) and text.count("PSRJ") == 1
        return cls(
            is_one_fold,
            has_folds_f1=is_one_fold and _TITLE_WITH_F1.match(text) is not None,
            is_in_orbit=is_one_fold and ORBIT_NOTE in text,
        )


def choose_catalog(given: Sequence[Path] | None) -> Catalog | None:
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
        sources.append(name_with_checksum(path, b"".join(contents)))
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
    entries: list[_Entry] = []
    try:
        for part in _OUR_PAR_START.split(text):
            origin = _Origin.from_text(part)
            entries += filter(
                None, (_entry(record, origin, faults) for record in parse_records(part))
            )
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
    by_name: dict[str, _Entry] = {}
    for entry in entries:
        entry = entry._replace(name=j_names.get(entry.name.lstrip("JB"), entry.name))
        earlier = by_name.get(entry.name.removeprefix("J"))
        if earlier and not _is_same_signal(earlier, entry):
            if entry.is_named_by_beam:
                entry = _with_period_in_name(entry)
            elif earlier.is_named_by_beam:
                earlier = _with_period_in_name(earlier)
                by_name[earlier.name.removeprefix("J")] = earlier
        by_name[entry.name.removeprefix("J")] = entry
    ordered = sorted(by_name.values(), key=lambda entry: entry.dec)
    columns = {
        name: np.array([getattr(entry, name) for entry in ordered])
        for name in ("ra", "dec", *Pulsars._fields[1:])
    }
    pulsars = Pulsars(to_unit_vectors(columns.pop("ra"), columns.pop("dec")), **columns)
    aliases = {entry.name: entry.alias for entry in entries if entry.alias not in ("", entry.name)}
    return Catalog([entry.name for entry in ordered], pulsars, "", aliases)


def _with_period_in_name(entry: _Entry) -> _Entry:
    return entry._replace(name=f"{entry.name}_{1000 / entry.frequency_hz:.5g}ms")


def are_one_pulsar(first_par: str, second_par: str) -> bool:
    """Return whether the texts of two .par files agree in position, frequency and DM."""
    (first,), (second,) = _entries(first_par, "the old file"), _entries(second_par, "the new file")
    one, other = to_unit_vectors(np.array([first.ra, second.ra]), np.array([first.dec, second.dec]))
    is_near = one @ other > math.cos(math.radians(2 * tolerances.BEAM_DEG))
    return bool(is_near) and _is_same_signal(first, second)


def _is_same_signal(first: _Entry, second: _Entry) -> bool:
    frequency_offset = abs(first.frequency_hz / second.frequency_hz - 1)
    dm_tolerance = first.dm_error + second.dm_error + tolerances.KNOWN_DM_SHARE * first.dm
    dms_differ = abs(first.dm - second.dm) > dm_tolerance + tolerances.KNOWN_LEAST_DM_ERROR
    return frequency_offset <= first.frequency_error + second.frequency_error and not dms_differ


def _entry(record: Record, origin: _Origin, faults: list[str]) -> _Entry | None:
    names = [record[key][0] for key in ("PSRJ", "NAME", "PSRB") if key in record]
    name, alias = [*names, "", ""][:2]
    value = dict.fromkeys(NUMBERS, math.nan)
    for key in (key for key in NUMBERS if key in record):
        value[key] = parse_finite_number(record[key][0])
        if math.isnan(value[key]):
            faults.append(f"the {key} of {name[:40]} is {record[key][0][:40]!r}, so it is not used")
    spin = "F0" if value["F0"] > 0 else "P0"
    ra, dec = _position(record, value)
    if name and "RAJ" in record and not (0 <= ra <= 360 and abs(dec) <= 90):
        faults.append(f"the position of {name[:40]} cannot be read, so it is left out")
    if not (name and value[spin] > 1e-9 and 0 <= ra <= 360 and abs(dec) <= 90):
        return None
    frequency_hz = value["F0"] if spin == "F0" else 1 / value["P0"]
    f1, f1_error = _read_f1(record, value, frequency_hz)
    is_in_orbit = origin.is_in_orbit
    if origin.has_folds_f1 or f1_error > tolerances.FAST_SPIN_DOWN_PER_S * frequency_hz:
        # One fold's F1 is noise or an orbit, so it cannot carry F0 to another day.
        is_in_orbit |= 0 < tolerances.ORBIT_SIGMAS * f1_error < abs(f1)
        f1, f1_error = math.nan, 0.0

    text, stated_error = record[spin]
    error = min(
        tolerances.CATALOG_SIGMAS * stated_error / value[spin], tolerances.MOST_CATALOG_ERROR
    )
    if math.isnan(f1):
        error += tolerances.UNTIMED_ERROR
    if not stated_error and f1 != 0:
        error += _rounding(text, value[spin], is_frequency=spin == "F0")
    orbit_error = _orbital_v_over_c(record, value)
    if is_in_orbit and not orbit_error:
        orbit_error = tolerances.WIDEST_ORBIT_SWING
    fluxes = value["S400"] / tolerances.BRIGHT_S400, value["S1400"] / tolerances.BRIGHT_S1400
    return _Entry(
        name=name,
        alias=alias,
        is_named_by_beam=origin.is_one_fold,
        ra=ra,
        dec=dec,
        frequency_hz=frequency_hz,
        frequency_derivative=0.0 if math.isnan(f1) else f1,
        frequency_derivative_error=tolerances.CATALOG_SIGMAS * f1_error,
        epoch_mjd=value["PEPOCH"],
        frequency_error=error + orbit_error,
        dm=value["DM"],
        dm_error=tolerances.CATALOG_SIGMAS * record["DM"][1] if "DM" in record else 0.0,
        brightness=max((flux for flux in fluxes if not math.isnan(flux)), default=0.0),
    )


def _read_f1(record: Record, value: dict[str, float], frequency_hz: float) -> tuple[float, float]:
    """Return F1 and its error in Hz/s. They are NaN and 0 where they are not given."""
    if "F1" in record:
        return value["F1"], record["F1"][1]
    if "P1" not in record:
        return math.nan, 0.0
    unit = 1e-15 if abs(value["P1"]) > 1e-6 else 1.0  # tempo gives P1 in units of 1e-15.
    return -value["P1"] * unit * frequency_hz**2, record["P1"][1] * unit * frequency_hz**2


def _rounding(text: str, value: float, *, is_frequency: bool) -> float:
    """Half the last digit, as a share. F0 3.174603 is a period of 0.315 s, and no better."""
    unit, shares = measure_last_digit(text), [0.0]
    for digits in range(tolerances.FEWEST_PERIOD_DIGITS, 10) if is_frequency else ():
        period = f"{1 / value:.{digits - 1}e}"
        if abs(1 / float(period) - value) <= 0.51 * unit:
            shares.append(measure_last_digit(period) * value)
            break
    coarsest = measure_last_digit(f"{value:.{tolerances.FEWEST_PERIOD_DIGITS - 1}e}")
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
        return 15 * parse_typed_angle(record["RAJ"][0]), parse_typed_angle(record["DECJ"][0])
    x, y, z = to_unit_vectors(np.array([value["ELONG"]]), np.array([value["ELAT"]]))[0]
    cos, sin = math.cos(_OBLIQUITY), math.sin(_OBLIQUITY)
    ra_deg, dec_deg = to_angles(np.array([x, cos * y - sin * z, sin * y + cos * z]))
    return float(ra_deg), float(dec_deg)
