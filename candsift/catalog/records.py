"""Parse the texts that list pulsars: psrcat.db, .par files, the ATNF's tables and a survey's CSV.

Each pulsar becomes a record, whose keys are psrcat's names for its parameters.
"""

import csv
import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from candsift.errors import CandsiftError
from candsift.readers.sky import format_sexagesimal
from candsift.tables.column_names import normalise_name
from candsift.tables.numerals import is_number, parse_number

# The first line of our own .par files, and their comment on a significant acceleration.
PAR_TITLE = "# From one fold, by candsift"
ORBIT_NOTE = "It is probably in an orbit"

DEG_PER_HOUR = 15
NUMBER_KEYS = (
    *("F0", "F1", "P0", "P1", "PEPOCH", "DM", "PB", "FB0", "A1", "ECC", "ELONG", "ELAT"),
    *("S400", "S1400"),
)
_KEYS = (*NUMBER_KEYS, "PSRJ", "PSRB", "NAME", "RAJ", "DECJ", "BINARY")
_PAR_SYNONYMS = {
    "PSR": "NAME",
    "RA": "RAJ",
    "DEC": "DECJ",
    "LAMBDA": "ELONG",
    "BETA": "ELAT",
    "P": "P0",
    "F": "F0",
    "E": "ECC",
}
_COLUMN_PATTERNS = {
    "NAME": r"(source_?|pulsar_?|psr_?|j_?)?name|psr|pulsar|source",
    "RAJ": r"(raj?d?|right_ascension)(_?j?2000)?(_(deg|degrees|hms|hh_mm_ss))?",
    "DECJ": r"(decj?d?|declination)(_?j?2000)?(_(deg|degrees|dms|dd_mm_ss))?",
    "P0": r"(spin_)?(period|p0?)(_(m?s|m?sec|seconds))?",
    "F0": r"(f0|(spin_)?frequency)(_hz)?",
    "DM": r"dm(_(pc|cm).*)?",
}
# A table's header may follow a title or comments, but is within this many lines of the start.
_MOST_LINES_BEFORE_HEADER = 50
# Few pulsars' periods are this many seconds, so a column that is mostly above it must be in ms.
_LIKE_MILLISECONDS = 30
# Only a damaged file has a number that is longer or larger than these.
_LONGEST_NUMBER = 60
_LARGEST_NUMBER = 1e30


class Parameter(NamedTuple):
    """One value of a pulsar. It is kept as text, whose digits tell how it was rounded."""

    text: str
    error: float = 0.0
    """In the value's own unit, or 0 if none is given."""


Record = dict[str, Parameter]


def parse_records(text: str) -> list[Record]:
    """Return a record for each pulsar of a table, or of a text with a key on each line."""
    lines = text.splitlines()
    for index, line in enumerate(lines[:_MOST_LINES_BEFORE_HEADER]):
        separators = [";", ",", "\t", "|"]
        # A comment's words could otherwise be mistaken for the names of columns.
        if not line.startswith("#"):
            separators.append(" ")
        for separator in separators:
            if _is_header(line, separator):
                return _parse_table(lines[index:], separator)
    return list(_parse_keyed_lines(lines))


def _is_header(line: str, separator: str) -> bool:
    """Return whether the line names columns for a position and for a period or a frequency."""
    columns = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    keys = {_to_key(column) for column in columns}
    return "RAJ" in keys and "DECJ" in keys and ("P0" in keys or "F0" in keys)


def _to_key(column: str) -> str:
    name = normalise_name(column)
    for key, pattern in _COLUMN_PATTERNS.items():
        if re.fullmatch(pattern, name):
            return key
    return name.upper()


def _parse_table(lines: list[str], separator: str) -> list[Record]:
    """Parse a table whose first line is its header."""
    if separator == " ":
        lines = [line.strip() for line in lines]
    columns, *rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    keys = [_to_key(column) for column in columns]
    index_of_key = {key: keys.index(key) for key in keys if key in _KEYS}
    # In the ATNF's tables, a column with no name holds the error of the column before it.
    error_indices = {index for index, key in enumerate(keys) if not key}
    records = []
    for row in rows:
        row += [""] * (len(keys) - len(row))
        if row[0].startswith("#") or not re.match(r"\s*\d", row[index_of_key["RAJ"]]):
            continue
        record = {}
        for key, index in index_of_key.items():
            text = row[index].strip()
            if text not in ("", "*"):
                error = _parse_error(row[index + 1]) if index + 1 in error_indices else 0.0
                record[key] = Parameter(text, error)
        _convert_ra_to_hours(record)
        records.append(record)
    if "P0" in index_of_key:
        with_period = [record for record in records if "P0" in record]
        _convert_periods_to_seconds(with_period, columns[index_of_key["P0"]])
    return records


def _convert_ra_to_hours(record: Record) -> None:
    """Rewrite an RA that is a single number, and so is in degrees, as hh:mm:ss."""
    ra = record["RAJ"].text
    if is_number(ra) and not re.search(r"\s", ra) and 0 <= parse_number(ra) <= 360:
        record["RAJ"] = Parameter(format_sexagesimal(parse_number(ra) / DEG_PER_HOUR, 4))


def _convert_periods_to_seconds(records: list[Record], column: str) -> None:
    """Convert periods from ms if the column's name says so. Refuse those that only seem to be."""
    name = normalise_name(column)
    if name.endswith(("_ms", "_msec")):
        for record in records:
            record["P0"] = Parameter(record["P0"].text + "e-3", record["P0"].error / 1000)
    elif name in ("period", "p", "spin_period") and records:
        periods = [parse_number(record["P0"].text) for record in records]
        long_periods = [period for period in periods if period > _LIKE_MILLISECONDS]
        if len(long_periods) >= len(periods) / 2:
            raise CandsiftError(
                f"its column {column} seems to be in ms; name it period_ms, or else period_s"
            )


def _parse_keyed_lines(lines: list[str]) -> Iterator[Record]:
    """Parse lines of `KEY value`, which may have an error after the value.

    A record ends at a line that starts with @, as in psrcat.db, or where a name is given again.
    """
    record: Record = {}
    for line in lines:
        if not line.split():
            continue
        key, *words = line.split()
        key = _PAR_SYNONYMS.get(key.upper(), key.upper())
        if key.startswith("@") or (key in ("PSRJ", "NAME") and key in record):
            yield record
            record = {}
        if words and key in _KEYS:
            record.setdefault(key, _parse_parameter(*words))
    yield record


def _parse_parameter(value: str, first: str = "", second: str = "", *_others: str) -> Parameter:
    """Parse the words after a key."""
    # A .par file may have a fit flag before the error.
    if first in ("0", "1") and _parse_error(second):
        return Parameter(value, _parse_error(second))
    # psrcat.db gives the error in units of the value's last digit.
    if first.isdigit():
        return Parameter(value, _parse_error(first) * measure_last_digit(value))
    return Parameter(value, _parse_error(first))


def measure_last_digit(text: str) -> float:
    """Return what a number's last digit is worth, such as 0.01 for "3.25", or 0 if it is none."""
    pattern = r"[-+]?\d*[.,]?(?P<decimals>\d*)(?:[eEdD](?P<exponent>[-+]?\d{1,2}))?"
    match = re.fullmatch(pattern, text[:_LONGEST_NUMBER])
    if match is None:
        return 0.0
    parts = match.groupdict(default="0")
    return 10.0 ** (int(parts["exponent"]) - len(parts["decimals"]))


def parse_finite_number(text: str) -> float:
    """Return the number, or NaN if the text is none or is absurdly large."""
    value = parse_number(text)
    return value if abs(value) < _LARGEST_NUMBER else math.nan


def _parse_error(text: str) -> float:
    error = parse_finite_number(text)
    return error if error > 0 else 0.0
