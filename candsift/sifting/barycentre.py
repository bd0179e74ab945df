"""A telescope's motion about the barycentre, from ERFA's own series, with no download."""

import re
import warnings
from typing import NamedTuple

import erfa
import numpy as np

from candsift.candidate import LIGHT_M_PER_S, Floats

# East longitude and latitude in degrees. A tenth of a degree is 3 parts in 10⁹ of a period.
_SITES = {
    "arecibo|ao": (-66.753, 18.344),
    "chime": (-119.624, 49.321),
    "effelsberg|eff": (6.884, 50.525),
    "fast": (106.857, 25.653),
    "gbt|greenbank": (-79.840, 38.433),
    "u?gmrt": (74.050, 19.097),
    "iar.*": (-58.140, -34.866),
    "jodrell.*|lovell|jbo?": (-2.309, 53.237),
    "lofar": (6.870, 52.915),
    "meerkat|mk": (21.444, -30.711),
    "molonglo|(ut)?most|mo": (149.424, -35.371),
    "mwa": (116.671, -26.703),
    "nancay|ncy|nrt|nenufar": (2.197, 47.380),
    "parkes|pks|murriyang": (148.264, -32.998),
    "srt|sardinia": (9.245, 39.493),
    "vla": (-107.618, 34.079),
    "wsrt|westerbork": (6.604, 52.915),
}
# The Earth's turning, which is left out for a telescope that is not listed.
UNKNOWN_SITE_V_OVER_C = 1.55e-6
_MJD_0 = 2400000.5


class Motion(NamedTuple):
    v_over_c: float
    """Towards the source."""
    bary_mjd: float
    """When what arrives now passes the barycentre, in TDB."""


def site_of(telescope: str) -> tuple[float, float] | None:
    name = re.sub(r"[\W_]", "", telescope.lower())
    return next((site for names, site in _SITES.items() if re.fullmatch(names, name)), None)


def motion(utc_mjd: float, direction: Floats, site: tuple[float, float] | None) -> Motion:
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
