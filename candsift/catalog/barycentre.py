"""Compute a telescope's motion about the Solar System's barycentre, with ERFA and no download."""

import warnings
from typing import NamedTuple

import erfa
import numpy as np

from candsift.candidate import LIGHT_M_PER_S, Floats
from candsift.readers.telescopes import find_telescope

# The speed of the Earth's rotation, which is left out for a telescope that is not listed.
UNKNOWN_SITE_V_OVER_C = 1.55e-6


class Motion(NamedTuple):
    """A telescope's motion at one moment, as it affects a source's pulses."""

    v_over_c: float
    """The speed towards the source, over that of light."""
    bary_mjd: float
    """When a pulse that reaches the telescope at that moment passes the barycentre, in TDB."""


def find_site(telescope: str) -> tuple[float, float] | None:
    """Return the east longitude and latitude in degrees of a name, alias or tempo site code."""
    found = find_telescope(telescope)
    return (found.longitude_deg, found.latitude_deg) if found else None


def compute_motion(utc_mjd: float, direction: Floats, site: tuple[float, float] | None) -> Motion:
    """Return the motion towards the unit vector `direction`.

    `site` is as `find_site` returns it. With None, the motion is that of the Earth's centre.
    """
    with warnings.catch_warnings():
        # ERFA warns of any year past its table of leap seconds.
        warnings.simplefilter("ignore", erfa.ErfaWarning)
        # ERFA holds a Julian date as the sum of two parts.
        zero_jd, tt_mjd = erfa.taitt(*erfa.utctai(erfa.DJM0, utc_mjd))
        _heliocentric, earth = erfa.epv00(zero_jd, tt_mjd)
    position_m = earth["p"] * erfa.DAU
    velocity_m_per_s = earth["v"] * erfa.DAU / erfa.DAYSEC
    if site:
        longitude, latitude = np.radians(site)
        rotation_angle = erfa.era00(erfa.DJM0, utc_mjd)
        # The site's height and the motion of the pole are too small to matter.
        from_centre = erfa.pvtob(longitude, latitude, hm=0, xp=0, yp=0, sp=0, theta=rotation_angle)
        to_icrs = erfa.c2i06a(zero_jd, tt_mjd).T
        position_m = position_m + to_icrs @ from_centre["p"]
        velocity_m_per_s = velocity_m_per_s + to_icrs @ from_centre["v"]
    delay_days = position_m @ direction / LIGHT_M_PER_S / erfa.DAYSEC
    return Motion(
        v_over_c=float(velocity_m_per_s @ direction) / LIGHT_M_PER_S,
        bary_mjd=float(zero_jd - erfa.DJM0 + tt_mjd + delay_days),
    )
