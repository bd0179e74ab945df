"""Where a candidate lies in the Galaxy, and the most DM that the Galaxy has in that direction."""

from functools import cache
from pathlib import Path

import numpy as np

from candsift.candidate import Floats
from candsift.readers.sky import to_angles

# ICRS to Galactic unit vectors (Hipparcos, ESA 1997, volume 1, equation 1.5.11).
_TO_GALACTIC = np.array(
    [
        [-0.0548755604, -0.8734370902, -0.4838350155],
        [+0.4941094279, -0.4448296300, +0.7469822445],
        [-0.8676661490, -0.1980763734, +0.4559837762],
    ]
)


def to_galactic(direction: Floats) -> tuple[Floats, Floats]:
    """Longitudes and latitudes in degrees, from [position, 3] unit vectors."""
    return to_angles(direction @ _TO_GALACTIC.T)


def look_up_max_dm(longitude: Floats, latitude: Floats) -> Floats:
    """By NE2025, from the map that scripts/build_dm_map.py makes. NaN for an unknown place."""
    latitudes, log_dms = _map()
    row = np.interp(np.nan_to_num(latitude), latitudes, np.arange(len(latitudes)))
    column = np.nan_to_num(longitude) / 360 * (log_dms.shape[1] - 1)
    top = np.minimum(row.astype(int), len(latitudes) - 2)
    left = np.minimum(column.astype(int), log_dms.shape[1] - 2)
    down, right = row - top + 0 * latitude, column - left
    upper, lower = (
        log_dms[each, left] * (1 - right) + log_dms[each, left + 1] * right
        for each in (top, top + 1)
    )
    return np.exp(upper * (1 - down) + lower * down)


@cache
def _map() -> tuple[Floats, Floats]:
    """The latitudes, and [latitude, longitude] with 360° repeating 0°."""
    table = np.loadtxt(Path(__file__).with_name("ne2025_max_dm.csv"), delimiter=",")
    return table[:, 0], np.log(np.column_stack([table[:, 1:], table[:, 1]]))
