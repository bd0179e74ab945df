"""The colours and conventions that a candidate's plot and a source's page have in common."""

import numpy as np
from matplotlib import colormaps

from candsift.candidate import Floats

BLACK = "#111111"
DARK_GREY = "#555555"
LIGHT_GREY = "#9ca3af"
RED = "#c2410c"
GREEN = "#166534"
_MASKED_BLUE = "#dbe7f3"
GREY_SCALE = colormaps["gray_r"].with_extremes(bad=_MASKED_BLUE)


def repeat_turn(values: Floats) -> Floats:
    """Return two turns of phase, so that a pulse that wraps round is seen whole."""
    return np.tile(values, 2)


def choose_beam_colours(snr: Floats) -> Floats:
    """Return a colour for each beam, from white where its S/N is NaN to orange for the best."""
    relative_snr = np.nan_to_num(snr / np.nanmax([*snr, 1]))
    # The darkest colours are left unused, so that black numbers can be read on any beam.
    return colormaps["Oranges"](relative_snr / 1.6)
