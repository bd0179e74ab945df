"""The texts that list pulsars: psrcat.db, .par files, the ATNF's tables and a survey's own CSV."""

import csv
import math
import re
from collections.abc import Iterator

from candsift.errors import CandsiftError
from candsift.readers.sky import format_sexagesimal
from candsift.tables.columns import normalise_name
from candsift.tables.numerals import is_number, parse_number

# The first line of our own .par files, and their comment on a significant acceleration.
PAR_TITLE = "# From one fold, by candsift"
ORBIT_NOTE = "It is probably in an orbit"

NUMBERS = (
    *("F0", "F1", "P0", "P1", "PEPOCH", "DM", "PB", "FB0", "A1", "ECC", "ELONG", "ELAT"),
    *("S400", "S1400"),
)
_TEXTS = ("PSRJ", "PSRB", "NAME", "RAJ", "DECJ", "BINARY")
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
_COLUMNS = {
    "NAME": r"(source_?|pulsar_?|psr_?|j_?)?name|psr|pulsar|source",
    "RAJ": r"(raj?d?|right_ascension)(_?j?2000)?(_(deg|degrees|hms|hh_mm_ss))?",
    "DECJ": r"(decj?d?|declination)(_?j?2000)?(_(deg|degrees|dms|dd_mm_ss))?",
    "P0": r"(spin_)?(period|p0?)(_(m?s|m?sec|seconds))?",
    "F0": r"(f0|(spin_)?frequency)(_hz)?",
    "DM": r"dm(_(pc|cm).*)?",
}
# No pulsar's period is this many seconds, so a column that mostly is must be in ms.
_LIKE_MILLISECONDS = 30
Record = dict[str, tuple[str, float]]
"""Each key's value as text, and its absolute error."""


def parse_records(text: str) -> list[Record]:
    lines = text.splitlines()
    for place, line in enumerate(lines[:50]):
        for separator in ";,\t|" + " " * (not line.startswith("#")):
            names = [
                _key(name)
                for name in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            ]
            if {"RAJ", "DECJ"} <= set(names) and {"P0", "F0"} & set(names):
                return _table_records(lines[place:], separator)
    return list(_keyed_records(lines))


def _key(column: str) -> str:
    name = normalise_name(column)
    return next((key for key, form in _COLUMNS.items() if re.fullmatch(form, name)), name.upper())


def _table_records(lines: list[str], separator: str) -> list[Record]:
    """In the ATNF's tables, an unnamed field after a value holds its error."""
    rows = csv.reader(
        map(str.strip, lines) if separator == " " else lines,
        delimiter=separator,
        skipinitialspace=True,
    )
    columns = next(rows)
    keys = [*map(_key, columns), "END"]
    places = {key: keys.index(key) for key in keys if key in NUMBERS + _TEXTS}
    records = []
    for row in rows:
        row += [""] * (len(keys) - len(row))
        if re.match(r"\s*\d", row[places["RAJ"]]) and not row[0].startswith("#"):
            records.append(
                {
                    key: (text, 0.0 if keys[place + 1] else _error(row[place + 1]))
                    for key, place in places.items()
                    if (text := row[place].strip()) not in ("", "*")
                }
            )
    for record in records:
        if (
            is_number(ra := record["RAJ"][0])
            and not re.search(r"\s", ra)
            and 0 <= parse_number(ra) <= 360
        ):
            record["RAJ"] = format_sexagesimal(parse_number(ra) / 15, 4), 0.0
    if "P0" in places:
        _to_seconds([record for record in records if "P0" in record], columns[places["P0"]])
    return records


def _to_seconds(records: list[Record], column: str) -> None:
    if re.search(r"_ms(ec)?$", normalise_name(column)):
        for record in records:
            record["P0"] = record["P0"][0] + "e-3", record["P0"][1] / 1000
    elif normalise_name(column) in ("period", "p", "spin_period") and (
        2 * sum(parse_number(record["P0"][0]) > _LIKE_MILLISECONDS for record in records)
        >= max(len(records), 1)
    ):
        raise CandsiftError(
            f"its column {column} seems to be in ms; name it period_ms, or else period_s"
        )


def _keyed_records(lines: list[str]) -> Iterator[Record]:
    """Lines of `KEY value`, and then an error."""
    record: Record = {}
    for line in [*lines, "@"]:
        key, *words = line.split() or [""]
        key = _PAR_SYNONYMS.get(key.upper(), key.upper())
        if key.startswith("@") or (key in ("PSRJ", "NAME") and key in record):
            yield record
            record = {}
        if words and key in NUMBERS + _TEXTS:
            record.setdefault(key, (words[0], _keyed_error(*words[:3])))


def _keyed_error(value: str, first: str = "", second: str = "") -> float:
    """A .par file has a fit flag and then the error. psrcat.db counts in the value's last digit."""
    if first in ("0", "1") and _error(second):
        return _error(second)
    return _error(first) * (measure_last_digit(value) if first.isdigit() else 1)


def measure_last_digit(value: str) -> float:
    """What the last digit of a number's text is worth."""
    digits = re.fullmatch(r"[-+]?\d*[.,]?(\d*)(?:[eEdD]([-+]?\d{1,2}))?", value[:60])
    return 10.0 ** (int(digits[2] or 0) - len(digits[1])) if digits else 0.0


def parse_finite_number(text: str) -> float:
    value = parse_number(text)
    return value if abs(value) < 1e30 else math.nan


def _error(text: str) -> float:
    return value if (value := parse_finite_number(text)) > 0 else 0.0
