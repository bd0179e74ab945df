"""Telescopes: where they are, and the names and codes that files give them."""

import re
from typing import NamedTuple


class Telescope(NamedTuple):
    """A telescope's site, and what files call it."""

    name: str
    longitude_deg: float
    """East. A tenth of a degree is 3 parts in 10⁹ of a period."""
    latitude_deg: float
    aliases: str
    """A pattern for its other names, in lower case and without punctuation."""
    tempo_codes: str = ""
    """Each is one character."""
    sigproc_id: int | None = None
    """As PRESTO reads a filterbank's `telescope_id`."""


# The codes 2, 5 and 6 are left out. They are Quabbin, Princeton and the VLA to tempo, but the
# ATCA, Nanshan and Tidbinbilla to tempo2, and a wrong site is worse than an unknown one.
_TELESCOPES = (
    Telescope("Arecibo", -66.753, 18.344, "ao|aoutc|arecebo", "3", 1),
    Telescope("ATA", -121.473, 40.818, "hcro", "", 9),
    Telescope("ATCA", 149.579, -30.313, "narrabri"),
    Telescope("CHIME", -119.624, 49.321, "ch", "y", 20),
    Telescope("Effelsberg", 6.884, 50.525, "ef|eff|effix|effelsbergasterix|leap", "g", 8),
    Telescope("FAST", 106.857, 25.653, "fa", "k", 21),
    Telescope("GB140", -79.836, 38.438, "g1|gb43m|gb140ft", "a"),
    Telescope("GB300", -79.843, 38.429, "g3", "9"),
    Telescope("GB853", -79.843, 38.430, "g8", "b"),
    Telescope("GBT", -79.840, 38.433, "gb|greenbank", "1", 6),
    Telescope("GMRT", 74.050, 19.097, "gm|ugmrt", "r", 7),
    Telescope("Goldstone", -116.890, 35.426, "gs"),
    Telescope("Hartebeesthoek", 27.685, -25.890, "hart"),
    Telescope("Hobart", 147.439, -42.805, "ho|hob", "4"),
    Telescope("IAR", -58.140, -34.866, "iar.*"),
    Telescope("Jodrell", -2.309, 53.237, "jodrell.*|lovell|jbo?(dfb|afb|roach)?", "8", 5),
    Telescope("JB_MKII", -2.304, 53.234, "j2|jbmk(2|ii).*", "h"),
    Telescope("KAT-7", 21.411, -30.721, "k7", "", 65),
    Telescope("LOFAR", 6.870, 52.915, "lf", "t", 11),
    Telescope("LWA1", -107.628, 34.069, "lw|lwa", "x"),
    Telescope("LWA-SV", -106.882, 34.352, "ls"),
    Telescope("Medicina", 11.647, 44.522, "bo|northerncross", "d"),
    Telescope("MeerKAT", 21.444, -30.711, "mk", "m", 64),
    Telescope("Molonglo", 149.424, -35.371, "mo|most|utmost", "e"),
    Telescope("MWA", 116.671, -26.703, "mw", "u", 30),
    Telescope("Nancay", 2.197, 47.380, "nc|ncy|ncyobs|nrt|nuppi|nenufar", "fw", 3),
    Telescope("Nanshan", 87.178, 43.472, "ns|uao"),
    Telescope("Ooty", 76.666, 11.383, "or|ort", "", 2),
    Telescope("Parkes", 148.264, -32.998, "pk|pks|murriyang", "7", 4),
    Telescope("Pico Veleta", -3.393, 37.066, "pv", "v"),
    Telescope("SHAO", 121.136, 31.092, "sh|tianma", "s"),
    Telescope("SRT", 9.245, 39.493, "sr|sardinia", "z", 10),
    Telescope("Tidbinbilla", 148.981, -35.402, "tid43|dss43"),
    Telescope("UTR-2", 36.941, 49.638, "utr"),
    Telescope("VLA", -107.618, 34.079, "vl|jvla", "c", 12),
    Telescope("WSRT", 6.604, 52.915, "ws|we|westerbork", "i"),
)
_BY_TEMPO_CODE = {code: each for each in _TELESCOPES for code in each.tempo_codes}


def find_telescope(name: str) -> Telescope | None:
    """Return the telescope of this name, alias or tempo site code, or None."""
    plain = _strip_punctuation(name)
    for each in _TELESCOPES:
        if plain == _strip_punctuation(each.name) or re.fullmatch(each.aliases, plain):
            return each
    return _BY_TEMPO_CODE.get(plain)


def expand_tempo_code(name: str) -> str:
    """Return the telescope's name for a site code. Any other text is returned as it is."""
    telescope = _BY_TEMPO_CODE.get(name.lower())
    return telescope.name if telescope else name


def expand_sigproc_id(telescope_id: float) -> str:
    """Return the telescope's name, or "" for an unknown number."""
    return next((each.name for each in _TELESCOPES if each.sigproc_id == telescope_id), "")


def _strip_punctuation(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())
