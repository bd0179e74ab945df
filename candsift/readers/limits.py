"""Sizes past which a file is refused. All are well above what surveys fold."""

from functools import lru_cache

from candsift.errors import UnreadableError

MAX_FILE_BYTES = 2 << 30
MAX_INFLATED_BYTES = 128 << 20
MAX_NESTED_BYTES = 64 << 30
MAX_NESTING = 4
MAX_XML_BYTES = 16 << 20
MAX_JSON_BYTES = 128 << 20
MAX_CUBE_VALUES = 1 << 28
MIN_BINS = 2
MAX_BINS = 1 << 14
MAX_ROWS = 1 << 16
MAX_DM_TRIALS = 1 << 17
MAX_DM_CURVE_SUMS = 1 << 35
MIN_PERIOD_S = 1e-6
MAX_PERIOD_S = 1e7
MAX_DM = 1e6
# A larger number in a header can only be damage, and is read as unknown.
MAX_HEADER_VALUE = 1e30


@lru_cache(maxsize=256)
def check_fold_size(subints: int, subbands: int, bins: int, dm_trials: int = 0) -> None:
    """Refuse a shape that no kernel may see. Call it before allocating anything of that shape."""
    for name, count, least, most in (
        ("phase bins", bins, MIN_BINS, MAX_BINS),
        ("sub-integrations", subints, 1, MAX_ROWS),
        ("sub-bands", subbands, 1, MAX_ROWS),
        ("trial DMs", dm_trials, 0, MAX_DM_TRIALS),
        ("values in its cube", subints * subbands * bins, 1, MAX_CUBE_VALUES),
        ("sums in its DM curve", dm_trials * subbands * bins, 0, MAX_DM_CURVE_SUMS),
    ):
        if not least <= count <= most:
            raise UnreadableError(f"has {count:,} {name}; the limits are {least:,} to {most:,}")


def check_bytes(verb: str, size: int, limit: int) -> None:
    """Refuse a size in bytes that is past the limit. The message starts with `verb`."""
    if size > limit:
        raise UnreadableError(f"{verb} more than the limit of {limit >> 20:,} MiB")


def check_spin(period_s: float, dm: float) -> None:
    """Refuse an impossible period or DM. A DM of NaN passes: it means that the file gives none."""
    if not MIN_PERIOD_S <= period_s <= MAX_PERIOD_S:
        raise UnreadableError(f"has an impossible period ({period_s:g} s)")
    if abs(dm) > MAX_DM:
        raise UnreadableError(f"has an impossible DM ({dm:g})")
