"""A candidate beside its refined fold, for the plots, the review page and the exports."""

import math
from dataclasses import dataclass, replace

from candsift.candidate import Candidate
from candsift.features.driver import examine

# A fold whose `log_moved_widths` is no more than this has moved by at most half a pulse width, and
# looks the same.
_LOG_MOVED_WIDTHS = math.log(0.6)


@dataclass(frozen=True)
class Refined:
    """A candidate before and after its second look."""

    stored: Candidate
    fold: Candidate
    """The candidate with the refined profile, sub-integrations, sub-bands, period and DM."""
    numbers: dict[str, float]
    """Its row of the feature table."""
    is_sharpest_in_band: bool
    """Whether the sub-bands show the pulse better than the sub-integrations do."""
    f2_turns: float
    """The cubic term that the second look added to the phase, as in `SpinOffsets`."""

    @property
    def differs(self) -> bool:
        """Whether the refined fold was cleaned, or moved enough to look different."""
        return bool(self.cleaning) or self.numbers["log_moved_widths"] > _LOG_MOVED_WIDTHS

    @property
    def cleaning(self) -> str:
        """A short account of what was cleaned. It is empty if nothing was."""
        dropped = self.numbers["dropped_subbands"]
        zero_dm = self.numbers["zero_dm_subints"]
        outliers = self.numbers["loud_cells"]
        parts = []
        if dropped:
            parts.append(f"{dropped:.0f} of {len(self.fold.subbands)} sub-bands dropped")
        if zero_dm:
            parts.append(f"zero-DM RFI in {zero_dm:.0f} of {len(self.fold.subints)} sub-ints")
        if outliers:
            parts.append(f"{outliers:.0f} outlier cells")
        return ", ".join(parts)


def refine(stored: Candidate) -> Refined:
    """Give a candidate its second look, and return both folds with the candidate's numbers."""
    numbers, look = examine(stored)
    fold = replace(
        stored,
        profile=look.profile,
        subints=look.subints,
        subbands=look.subbands,
        period=numbers["refined_period"],
        dm=numbers["refined_dm"],
    )
    return Refined(stored, fold, numbers, look.is_sharpest_in_band, look.offsets.spin.f2_turns)
