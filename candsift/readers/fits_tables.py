"""The headers and binary tables of a FITS file held in memory.

astropy parses the cards and the column formats. `fits.open` is not used: it builds every
column's object for each file, which costs several times the rest of the extraction, and it
allocates what a header claims before the file's size is checked.
"""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from candsift.errors import UnreadableError

_BLOCK_BYTES = 2880
_CARD_BYTES = 80
_MAX_HEADER_BYTES = 100 * _BLOCK_BYTES
_MAX_EXTENSIONS = 100
_MOST_BITPIX = 64
# A float holds every whole number up to here.
_LARGEST_COUNT = 2**53
_COLUMN_KEY = re.compile(rb"T(TYPE|FORM)\d")


@dataclass(frozen=True)
class Unit:
    """One header and data unit (HDU) of a FITS file."""

    cards: dict[bytes, bytes]
    content: memoryview

    def text(self, key: str) -> str:
        """Return a keyword's value if it is text, and otherwise ""."""
        value = self._value(key)
        return value.strip() if isinstance(value, str) else ""

    def number(self, key: str, default: float = np.nan) -> float:
        """Return a keyword's number, or else the default. PSRFITS writes "*" for unset."""
        value = self._value(key)
        return float(value) if isinstance(value, int | float) else default

    def count(self, key: str, default: int = 0) -> int:
        """Return a keyword's value as a size, and refuse one that cannot be a size."""
        value = self.number(key, default)
        if not 0 <= value < _LARGEST_COUNT:
            raise UnreadableError(f"has an impossible {key} ({value:g})")
        return int(value)

    def rows(self) -> np.ndarray:
        """Return the table as a structured array that shares the file's bytes."""
        layout = _make_row_layout(
            tuple(card for card in self.cards.values() if _COLUMN_KEY.match(card))
        )
        n_rows = self.count("NAXIS2")
        if not layout.itemsize == self.count("NAXIS1") > 0 or (
            n_rows * layout.itemsize > len(self.content)
        ):
            raise UnreadableError(f"has a {self.text('EXTNAME')} table that its columns do not fit")
        return np.frombuffer(self.content, layout, n_rows)

    def _value(self, key: str) -> Any:
        card = self.cards.get(key.encode().ljust(8))
        return _parse_card(card) if card else None


def read_units(data: bytes) -> dict[str, Unit]:
    """Return each unit by its EXTNAME. The first is named PRIMARY."""
    units: dict[str, Unit] = {}
    at = 0
    for _ in range(_MAX_EXTENSIONS):
        cards, at = _read_header_cards(data, at)
        header = Unit(cards, memoryview(b""))
        name = header.text("EXTNAME").upper() if units else "PRIMARY"
        values = header.count("NAXIS1") * header.count("NAXIS2", 1) + header.count("PCOUNT")
        # The remainder keeps a damaged BITPIX from giving more bytes than any real one does.
        bytes_per_value = int(abs(header.number("BITPIX", 8)) % (_MOST_BITPIX + 8)) // 8
        size = values * bytes_per_value
        if at + size > len(data):
            raise UnreadableError(
                f"is cut short: it has {len(data):,} bytes, its {name} table needs {at + size:,}"
            )
        units.setdefault(name, Unit(cards, memoryview(data)[at : at + size]))
        padding = -size % _BLOCK_BYTES
        at += size + padding
        if not data.startswith(b"XTENSION", at):
            break
    return units


def read_primary(data: bytes) -> Unit:
    """Return the first header, without reading the rest of the file."""
    cards, _ = _read_header_cards(data, 0)
    return Unit(cards, memoryview(b""))


def _read_header_cards(data: bytes, start: int) -> tuple[dict[bytes, bytes], int]:
    """Return a header's cards by keyword, and the offset of the data that follow it."""
    cards: dict[bytes, bytes] = {}
    for at in range(start, min(len(data), start + _MAX_HEADER_BYTES), _CARD_BYTES):
        key = data[at : at + 8]
        if key == b"END     ":
            return cards, (at // _BLOCK_BYTES + 1) * _BLOCK_BYTES
        cards[key] = data[at : at + _CARD_BYTES]
    raise UnreadableError("is cut short or damaged: a FITS header has no end")


# A survey's files share one template, so nearly all cards and layouts recur.
@lru_cache(maxsize=4096)
def _parse_card(card: bytes) -> Any:
    from astropy.io import fits

    if card[8:10] != b"= ":
        return None
    try:
        return fits.Card.fromstring(card.decode("ascii", "replace")).value
    except (fits.VerifyError, ValueError):
        return None


@lru_cache(maxsize=256)
def _make_row_layout(column_cards: tuple[bytes, ...]) -> np.dtype:
    from astropy.io import fits

    header = Unit({card[:8]: card for card in column_cards}, memoryview(b""))
    fields: list[tuple[str, np.dtype]] = []
    try:
        while form := header.text(f"TFORM{len(fields) + 1}"):
            name = header.text(f"TTYPE{len(fields) + 1}").upper() or f"_{len(fields)}"
            fields.append((name, fits.Column(name="column", format=form).dtype))
        return np.dtype(fields).newbyteorder(">")
    except (fits.VerifyError, ValueError, TypeError, OverflowError) as error:
        raise UnreadableError(f"has a damaged FITS column: {error}") from error
