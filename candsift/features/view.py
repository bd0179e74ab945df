"""The record from which every feature of one fold is computed."""

from typing import NamedTuple

from candsift.candidate import Floats
from candsift.features.pulse import Pulse
from candsift.features.rows import UnmaskedRows
from candsift.features.window import Window


class View(NamedTuple):
    """One fold, with the work that several features share already done."""

    profile: UnmaskedRows
    """The profile, as a single row."""
    subints: UnmaskedRows
    subbands: UnmaskedRows
    dm_curve: Floats
    window: Window
    """Morello's best boxcar, judged by the profile's own scatter. Only the stored fold has one."""
    pulse: Pulse
    """The pulse with all its peaks, judged by the scatter between rows."""
    clear_subints: UnmaskedRows
    """The sub-integrations in which `pulse` was found. A red baseline may have been removed."""
    clear_subbands: UnmaskedRows
    """The sub-bands, treated in the same way."""
    delays_bins: Floats
    """Each sub-band's delay for a DM of 1. The masked sub-bands are included."""
    period_s: float
    dm: float
    is_radio: bool
    """Photon events have no DM, so the 0 in their file is no sign of RFI."""
    smearing_s: float
    """The smearing by dispersion within one channel."""
    sample_time_s: float
    profile_variance: float
    """The variance of one bin by the folding program's own statistics, or NaN if it keeps none."""
