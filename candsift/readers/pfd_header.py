"""The byte layout of a PRESTO .pfd file, and its header."""

import struct
from typing import NamedTuple

from candsift.errors import UnreadableError
from candsift.readers import limits

COUNTS = "12i"
POSITION = "16s16s"
# Nine doubles; three of (float32 power, 4 junk bytes, three doubles); the orbit's seven doubles.
VALUES = "9d" + 3 * "f4x3d" + "d48x"
STATS_PER_CELL = 7
_STRINGS_START = struct.calcsize(COUNTS)
_POSITION_BYTES = struct.calcsize(POSITION)
_VALUES_BYTES = struct.calcsize("<" + VALUES)
_MAX_STRING_BYTES = 1 << 14


class Counts(NamedTuple):
    """The integers with which a .pfd starts: its shape, and the steps and ranges of its search."""

    dms: int
    periods: int
    pdots: int
    subbands: int
    subints: int
    bins: int
    channels: int
    period_step: int
    pdot_step: int
    dm_step: int
    dm_range: int
    period_range: int


class Values(NamedTuple):
    """The floating-point numbers of a .pfd header. Periods are in s, and `fold_f` is in Hz."""

    sample_time_s: float
    start_fraction: float
    end_fraction: float
    topo_mjd: float
    bary_mjd: float
    v_over_c: float
    lowest_channel_mhz: float
    channel_width_mhz: float
    dm: float
    topo_power: float
    topo_p: float
    topo_pd: float
    topo_pdd: float
    bary_power: float
    bary_p: float
    bary_pd: float
    bary_pdd: float
    fold_power: float
    fold_f: float
    fold_fd: float
    fold_fdd: float
    orbit_period_s: float


class Header(NamedTuple):
    """Everything before a .pfd's arrays, and the offset in bytes at which they start."""

    byte_order: str
    counts: Counts
    values: Values
    raw_file: str
    candidate_name: str
    telescope: str
    ra_hms: str
    dec_dms: str
    arrays_start: int


def detect_byte_order(data: bytes) -> str | None:
    """Return "<" or ">" if the data start as a .pfd does, and otherwise None."""
    if len(data) >= _STRINGS_START + 4:
        for order in "<>":
            *numbers, name_length = struct.unpack_from(order + COUNTS + "i", data)
            counts = Counts._make(numbers)
            smallest_axis = min(counts.subbands, counts.subints, counts.bins)
            if (
                0 <= name_length <= _MAX_STRING_BYTES
                and min(counts.dms, counts.periods, counts.pdots) >= 0
                and 0 < smallest_axis < limits.MAX_ROWS
            ):
                return order
    return None


def read_header(data: bytes, order: str) -> Header:
    """Return the header, once the sizes in it have been checked against the file's size."""
    counts = Counts._make(struct.unpack_from(order + COUNTS, data))
    at, strings = _STRINGS_START, []
    for _ in range(4):
        length = int.from_bytes(data[at : at + 4], "little" if order == "<" else "big")
        if length > _MAX_STRING_BYTES:
            raise UnreadableError("has a damaged .pfd header")
        strings.append(data[at + 4 : at + 4 + length])
        at += 4 + length
    cells = counts.subints * counts.subbands
    doubles = counts.dms + counts.periods + counts.pdots + cells * (counts.bins + STATS_PER_CELL)
    size = at + _POSITION_BYTES + _VALUES_BYTES + 8 * doubles
    position = data[at : at + _POSITION_BYTES]
    # A current file that lost its last 32 bytes has the size of an old one, but not its content.
    if len(data) == size - _POSITION_BYTES and not _is_position(position):
        position = b""
    elif len(data) != size:
        fault = "is cut short" if len(data) < size else "is longer than its header allows"
        raise UnreadableError(
            f"{fault}: it has {len(data):,} bytes, its .pfd header needs {size:,}"
        )
    limits.check_fold_size(counts.subints, counts.subbands, counts.bins, counts.dms)
    at += len(position)
    raw_file, candidate_name, telescope, _plot_device = strings
    return Header(
        byte_order=order,
        counts=counts,
        values=Values._make(struct.unpack_from(order + VALUES, data, at)),
        raw_file=_decode(raw_file),
        candidate_name=_decode(candidate_name),
        telescope=_decode(telescope),
        ra_hms=_decode(position[: _POSITION_BYTES // 2]),
        dec_dms=_decode(position[_POSITION_BYTES // 2 :]),
        arrays_start=at + _VALUES_BYTES,
    )


def _is_position(field: bytes) -> bool:
    return field.startswith(b"Unknown") or (field[:2].isdigit() and field[2:3] == b":")


def _decode(field: bytes) -> str:
    return field.partition(b"\0")[0].decode(errors="replace")
