"""Find a candidate's Galactic coordinates, and the Galaxy's total DM in that direction."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import erfa
import numpy as np

from candsift.candidate import Floats

# scripts/build_dm_map.py makes this map from the NE2025 model of the Galaxy's electrons.
MAP_FILE = Path(__file__).with_name("ne2025_max_dm.csv")


class _Map(NamedTuple):
    latitudes_deg: Floats
    longitudes_deg: Floats
    log_dms: Floats
    """[latitude, longitude]"""


def to_galactic(direction: Floats) -> tuple[Floats, Floats]:
    """Return the Galactic longitudes and latitudes in degrees of [position, 3] ICRS unit vectors.

    Both are NaN for an unknown position.
    """
    with np.errstate(invalid="ignore"):
        ra, dec = erfa.c2s(direction)
        longitude, latitude = erfa.icrs2g(ra, dec)
    return np.degrees(longitude), np.degrees(latitude)


def look_up_max_dm(longitude_deg: Floats, latitude_deg: Floats) -> Floats:
    """Return the DM in pc/cm³ out to the edge of the Galaxy, or NaN for an unknown position.

    Its logarithm is interpolated along the map's two nearest latitudes, and then between them.
    scipy's RegularGridInterpolator does the same, but importing it slows a small run by 15%.
    """
    latitudes, longitudes, log_dms = _load_map()
    log_dm = np.full(len(latitude_deg), np.nan)
    for south in range(len(latitudes) - 1):
        north = south + 1
        is_between = (latitudes[south] <= latitude_deg) & (latitude_deg <= latitudes[north])
        rows = np.flatnonzero(is_between)
        in_south = np.interp(longitude_deg[rows], longitudes, log_dms[south], period=360)
        in_north = np.interp(longitude_deg[rows], longitudes, log_dms[north], period=360)
        fraction = (latitude_deg[rows] - latitudes[south]) / (latitudes[north] - latitudes[south])
        log_dm[rows] = in_south + fraction * (in_north - in_south)
    return np.exp(log_dm)


@cache
def _load_map() -> _Map:
    """Read the map, in which each row is a latitude and then the DMs at even steps of longitude."""
    table = np.loadtxt(MAP_FILE, delimiter=",")
    latitudes_deg, dms = table[:, 0], table[:, 1:]
    longitudes_deg = np.linspace(0, 360, dms.shape[1], endpoint=False)
    return _Map(latitudes_deg, longitudes_deg, np.log(dms))
