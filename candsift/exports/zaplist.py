"""Recurring RFI as a zap list, for PRESTO's zapbirds and for our own `--birdies`."""

from pathlib import Path

import polars as pl

from candsift.atomic import replace_atomically
from candsift.outputs import ZAPLIST_TITLE

# PRESTO crashes on a list with no frequency in it. It skips one that is above the data's highest.
_HARMLESS_LINE = "# None was found. PRESTO needs a line, so this one zaps nothing.\n1000000 0.001\n"


def write_zaplist(ranked: pl.DataFrame, path: Path) -> None:
    """Write the frequency and the width, in Hz, of each line of recurring RFI in a ranked list."""
    lines = ranked.drop_nulls("recurring_hz").group_by("recurring_hz", "recurring_width_hz").len()
    text = f"{ZAPLIST_TITLE}\n# Topocentric frequency (Hz), full width (Hz)\n"
    for frequency_hz, width_hz, count in lines.sort("recurring_hz").iter_rows():
        text += f"# {count} candidates\n{frequency_hz:20.9f} {width_hz:16.9f}\n"
    if lines.is_empty():
        text += _HARMLESS_LINE
    with replace_atomically(path) as scratch:
        scratch.write_text(text, encoding="ascii")
