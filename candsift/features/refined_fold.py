"""A candidate as its second look left it."""

import math
from dataclasses import dataclass, replace

from candsift.candidate import Candidate
from candsift.features.driver import examine

# A fold that moved by less than this many pulse widths looks the same.
_LOG_MOVED_WIDTHS = math.log(0.6)


@dataclass(frozen=True)
class Refined:
    stored: Candidate
    fold: Candidate
    """With the refined rows, period and DM."""
    numbers: dict[str, float]
    is_sharpest_in_band: bool
    cubic_turns: float
    """The coefficient of the cubic term that the second look added to the phase."""

    @property
    def differs(self) -> bool:
        return bool(self.cleaning) or self.numbers["log_moved_widths"] > _LOG_MOVED_WIDTHS

    @property
    def cleaning(self) -> str:
        numbers = self.numbers
        parts = (
            (
                numbers["dropped_subbands"],
                f"{{:.0f}} of {len(self.fold.subbands)} sub-bands dropped",
            ),
            (numbers["zero_dm_subints"], f"zero DM in {{:.0f}} of {len(self.fold.subints)} rows"),
            (numbers["loud_cells"], "{:.0f} loud cells"),
        )
        return ", ".join(words.format(count) for count, words in parts if count)


def refine(stored: Candidate) -> Refined:
    numbers, look = examine(stored)
    fold = replace(
        stored,
        profile=look.profile,
        subints=look.subints,
        subbands=look.subbands,
        period=numbers["refined_period"],
        dm=numbers["refined_dm"],
    )
    return Refined(stored, fold, numbers, look.is_sharpest_in_band, look.offsets[2])
