"""A telescope's motion about the barycentre, from ERFA's own series, with no download."""

import warnings
from typing import NamedTuple

import erfa
import numpy as np

from candsift.candidate import LIGHT_M_PER_S, Floats
from candsift.readers.telescopes import find_telescope

# The Earth's turning, which is left out for a telescope that is not listed.
UNKNOWN_SITE_V_OVER_C = 1.55e-6
_MJD_0 = 2400000.5


class Motion(NamedTuple):
    v_over_c: float
    """Towards the source."""
    bary_mjd: float
    """When what arrives now passes the barycentre, in TDB."""


def find_site(telescope: str) -> tuple[float, float] | None:
    """East longitude and latitude in degrees, from a name, an alias or a tempo site code."""
    found = find_telescope(telescope)
    return (found.longitude_deg, found.latitude_deg) if found else None


def compute_motion(utc_mjd: float, direction: Floats, site: tuple[float, float] | None) -> Motion:
    with warnings.catch_warnings():
        # It warns of a year past its table of leap seconds.
        warnings.simplefilter("ignore", erfa.ErfaWarning)
        day, tt_mjd = erfa.taitt(*erfa.utctai(_MJD_0, utc_mjd))
        earth = erfa.epv00(day, tt_mjd)[1]
    position, velocity = earth["p"] * erfa.DAU, earth["v"] * erfa.DAU / erfa.DAYSEC
    if site:
        turning = erfa.pvtob(*np.radians(site), 0, 0, 0, 0, erfa.era00(_MJD_0, utc_mjd))
        to_sky = erfa.c2i06a(day, tt_mjd).T
        position, velocity = position + to_sky @ turning["p"], velocity + to_sky @ turning["v"]
    delay_days = position @ direction / LIGHT_M_PER_S / erfa.DAYSEC
    return Motion(
        float(velocity @ direction) / LIGHT_M_PER_S, float(day - _MJD_0 + tt_mjd + delay_days)
    )
