"""Read known pulsars from any number of catalogues, with how well each one's frequency is known."""

import csv
import logging
import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from candsift import tolerances
from candsift.candidate import Floats
from candsift.catalog.entries import Entry, Origin, make_entry
from candsift.catalog.records import PAR_TITLE, parse_records
from candsift.errors import CandsiftError
from candsift.provenance import name_with_checksum
from candsift.readers.sky import to_unit_vectors

log = logging.getLogger(__name__)

# This is many times the size of psrcat.db.
_MAX_MIB = 64
_MOST_FAULTS_NAMED = 20
_NO_PULSAR = (
    "holds no pulsar with a name, position and period; give psrcat.db, PRESTO's psr_catalog.txt, "
    ".par files, or a CSV of name, ra, dec, period and dm, as UTF-8 text"
)
# The environment variables of psrcat and PRESTO, and where each one's catalogue is below it.
_USUAL_LOCATIONS = {
    "PSRCAT_FILE": "",
    "PSRCAT_DIR": "psrcat.db",
    "PSRCAT_RUNDIR": "psrcat.db",
    "PRESTO": "lib/psr_catalog.txt",
}
_PAR_EXTENSIONS = (".par", ".eph")
# Several of our .par files may have been joined into one.
_OUR_PAR_START = re.compile(rf"^(?={PAR_TITLE})", re.MULTILINE)


class Pulsars(NamedTuple):
    """A catalogue's numbers, with one entry for each pulsar, in order of declination."""

    direction: Floats
    """[pulsar, 3] unit vectors towards its sky position."""
    frequency_hz: Floats
    frequency_derivative: Floats
    """In Hz/s, or 0 if it is not known."""
    frequency_derivative_error: Floats
    """In Hz/s: the most that it is likely to be off."""
    epoch_mjd: Floats
    frequency_error: Floats
    """As a fraction of the frequency: the catalogue's own error, and the orbit's Doppler shift."""
    dm: Floats
    dm_error: Floats
    brightness: Floats
    """1 or more for a pulsar that side lobes often pick up, and 0 if its flux is not known."""


@dataclass(frozen=True)
class Catalog:
    """Known pulsars, as `rank` takes them. `names` and `pulsars` are in the same order."""

    names: list[str]
    pulsars: Pulsars
    source: str = ""
    """The names and checksums of the files that it was read from."""
    aliases: dict[str, str] = field(default_factory=dict)
    """The B name of each pulsar that has one."""


def choose_catalog(given: Sequence[Path] | None) -> Catalog | None:
    """Read the given catalogues, or else the first that psrcat's or PRESTO's variables name."""
    if given:
        return read_catalog(*given)
    for variable, below in _USUAL_LOCATIONS.items():
        location = os.environ.get(variable)
        if location and Path(location, below).is_file():
            return read_catalog(Path(location, below))
    return None


def read_catalog(*paths: str | Path) -> Catalog:
    """Read the pulsars in these files, and in the .par files of these folders.

    A pulsar needs a name, a position and a period or frequency. Of two that have one name, the
    one that is given later is kept.
    """
    entries, sources = [], []
    for path in map(Path, paths):
        contents = {file: _read_bytes(file) for file in _list_files(path)}
        own_entries = []
        for file, data in contents.items():
            in_file = _parse_entries(data.decode("utf-8-sig", "replace"), str(file))
            if not in_file and file != path:
                log.warning("%s: has no name, position or period, so it is not used.", file)
            own_entries += in_file
        if not own_entries:
            raise CandsiftError(f"{path}: {_NO_PULSAR}")
        entries += own_entries
        sources.append(name_with_checksum(path, b"".join(contents.values())))
    return _make_catalog(entries, source=";".join(sources))


def parse_catalog(text: str) -> Catalog:
    """Return the pulsars in the text of one catalogue file."""
    entries = _parse_entries(text, "the catalogue")
    if not entries:
        raise CandsiftError(_NO_PULSAR)
    return _make_catalog(entries, source="")


def are_one_pulsar(first_par: str, second_par: str) -> bool:
    """Return whether the texts of two .par files agree in position, frequency and DM."""
    (first,) = _parse_entries(first_par, "the old file")
    (second,) = _parse_entries(second_par, "the new file")
    one, other = _compute_directions([first, second])
    is_near = one @ other > math.cos(math.radians(2 * tolerances.BEAM_DEG))
    return bool(is_near) and _is_same_signal(first, second)


def _list_files(path: Path) -> list[Path]:
    """Return the .par files in or below a folder, except hidden ones, or else the file itself."""
    if not path.is_dir():
        return [path]
    return sorted(each for each in path.rglob("[!.]*") if each.suffix.lower() in _PAR_EXTENSIONS)


def _read_bytes(path: Path) -> bytes:
    try:
        if os.path.getsize(path) > _MAX_MIB * 2**20:
            raise CandsiftError(
                f"{path}: is past the limit of {_MAX_MIB} MiB for a catalogue; "
                "check that it is the right file, or split it"
            )
        return path.read_bytes()
    except OSError as error:
        raise CandsiftError(f"{path}: cannot be read: {error.strerror}") from error


def _parse_entries(text: str, file_name: str) -> list[Entry]:
    """Return the usable pulsars of one file, and warn of the values that cannot be read."""
    faults: list[str] = []
    entries = []
    try:
        for part in _OUR_PAR_START.split(text):
            origin = Origin.from_text(part)
            for record in parse_records(part):
                if entry := make_entry(record, origin, faults):
                    entries.append(entry)
    except (csv.Error, CandsiftError) as error:
        raise CandsiftError(f"{file_name}: {error}") from error
    for fault in faults[:_MOST_FAULTS_NAMED]:
        log.warning("%s: %s.", file_name, fault)
    if len(faults) > _MOST_FAULTS_NAMED:
        log.warning("%s: has %d more such faults.", file_name, len(faults) - _MOST_FAULTS_NAMED)
    return entries


def _make_catalog(entries: list[Entry], source: str) -> Catalog:
    ordered = sorted(_drop_repeats(entries), key=lambda entry: entry.dec_deg)
    columns = {
        name: np.array([getattr(entry, name) for entry in ordered])
        for name in Pulsars._fields
        if name != "direction"
    }
    return Catalog(
        names=[entry.name for entry in ordered],
        pulsars=Pulsars(direction=_compute_directions(ordered), **columns),
        source=source,
        aliases={each.name: each.alias for each in entries if each.alias not in ("", each.name)},
    )


def _compute_directions(entries: list[Entry]) -> Floats:
    ra_deg = np.array([entry.ra_deg for entry in entries])
    dec_deg = np.array([entry.dec_deg for entry in entries])
    return to_unit_vectors(ra_deg, dec_deg)


def _drop_repeats(entries: list[Entry]) -> list[Entry]:
    """Keep the last entry of each name. A .par file may use the B name, or leave out the J."""
    j_names = {entry.alias.lstrip("JB"): entry.name for entry in entries if entry.alias}
    by_name: dict[str, Entry] = {}
    for entry in entries:
        entry = entry._replace(name=j_names.get(entry.name.lstrip("JB"), entry.name))
        earlier = by_name.get(entry.name.removeprefix("J"))
        if earlier and not _is_same_signal(earlier, entry):
            # Two pulsars of one beam have one name, so the one named after the beam is renamed.
            if entry.is_named_by_beam:
                entry = _add_period_to_name(entry)
            elif earlier.is_named_by_beam:
                earlier = _add_period_to_name(earlier)
                by_name[earlier.name.removeprefix("J")] = earlier
        by_name[entry.name.removeprefix("J")] = entry
    return list(by_name.values())


def _add_period_to_name(entry: Entry) -> Entry:
    return entry._replace(name=f"{entry.name}_{1000 / entry.frequency_hz:.5g}ms")


def _is_same_signal(first: Entry, second: Entry) -> bool:
    """Return whether the frequencies and the DMs agree. An unknown DM fits any."""
    frequency_offset = abs(first.frequency_hz / second.frequency_hz - 1)
    dm_tolerance = first.dm_error + second.dm_error + tolerances.KNOWN_DM_SHARE * first.dm
    dms_differ = abs(first.dm - second.dm) > dm_tolerance + tolerances.KNOWN_LEAST_DM_ERROR
    return frequency_offset <= first.frequency_error + second.frequency_error and not dms_differ
