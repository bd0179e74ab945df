"""What every feature is computed from."""

from typing import NamedTuple

from candsift.candidate import Floats
from candsift.features.pulse import Pulse
from candsift.features.rows import LiveRows
from candsift.features.window import Window


class View(NamedTuple):
    profile: LiveRows
    """One row."""
    subints: LiveRows
    subbands: LiveRows
    dm_curve: Floats
    window: Window
    """Morello's: the best boxcar against the profile's own scatter."""
    pulse: Pulse
    """Ours: all the peaks, against the scatter between rows."""
    clear_subints: LiveRows
    """As `pulse` was found in them: without their baseline, if that was red."""
    clear_subbands: LiveRows
    delays_bins: Floats
    """Each sub-band's delay for a DM of 1."""
    period_s: float
    dm: float
    is_radio: bool
    """Photon events have no DM, so their file's 0 does not mean interference."""
    smearing_s: float
    """By dispersion within a channel."""
    sample_time_s: float
    profile_variance: float
    """Of a bin, by the folding program's own statistics; NaN if it keeps none."""
