"""A candidate's barycentric ephemeris, as a .par file, and the commands that refold with it."""

import math
import shlex
from dataclasses import dataclass

import numpy as np

from candsift.errors import CandsiftError
from candsift.readers.formats import READERS
from candsift.readers.sky import directions, sexagesimal_text
from candsift.reports.own_files import PAR_TITLE
from candsift.reports.refined import Refined
from candsift.sifting.barycentre import UNKNOWN_SITE_V_OVER_C, motion, site_of

_DAY_S = 86400.0
_LEAST_BINS = 64


@dataclass(frozen=True)
class Ephemeris:
    """At the start of the observation. An error that the fold cannot give is NaN."""

    ra: float
    dec: float
    epoch_mjd: float
    f0: float
    f0_error: float
    f1: float
    f1_error: float
    dm: float
    dm_error: float
    candidate_id: str

    @property
    def name(self) -> str:
        ra, dec = sexagesimal_text(self.ra / 15, 2), sexagesimal_text(self.dec, 1, "+")
        return f"J{ra[:5]}{dec[:6]}".replace(":", "")

    def par_text(self) -> str:
        def fitted(value: str, error: float) -> str:
            return f"{value:<24} 0  {error:.2e}" if error > 0 else value

        values = {
            "PSRJ": self.name,
            "RAJ": sexagesimal_text(self.ra / 15, 3),
            "DECJ": sexagesimal_text(self.dec, 2, "+"),
            "F0": fitted(f"{self.f0:.15g}", self.f0_error),
            "F1": fitted(f"{self.f1:z.8e}", self.f1_error),
            "PEPOCH": f"{self.epoch_mjd:.10f}",
            "DM": fitted(f"{self.dm:z.4f}", self.dm_error),
            "UNITS": "TDB",
        }
        title = (
            f"{PAR_TITLE}: {self.candidate_id}. The position is the beam's, unless it was given.\n"
        )
        return title + "".join(f"{key:<8}{text}\n" for key, text in values.items())


def ephemeris_of(
    seen: Refined, telescope: str = "", position: tuple[float, float] | None = None
) -> Ephemeris:
    """`telescope` and `position` take the place of the file's own."""
    c, numbers = seen.stored, seen.numbers
    ra, dec = position or (c.ra, c.dec)
    if math.isnan(ra):
        raise CandsiftError("gives no position; give it with --position RA DEC")
    if not 36934 < c.mjd < 88069:  # UTC begins in 1960, and ERFA's series end in 2100.
        raise CandsiftError("gives no date of observation, so its period cannot be dated")
    span_s = c.duration_s if 0 < c.duration_s < 1e8 else 0.0
    f0, elapsed_s = 1 / numbers["refined_period"], READERS[c.format].period_epoch * span_s
    f1, f1_error = (numbers[f"refined_period_derivative{end}"] * f0**2 for end in ("", "_error"))
    f1, f0_error = -float(np.nan_to_num(f1)), numbers["refined_period_error"] * f0**2
    f0, f0_error = f0 - f1 * elapsed_s, math.hypot(f0_error, np.nan_to_num(f1_error) * elapsed_s)

    site, direction = site_of(telescope or c.telescope), directions(np.array(ra), np.array(dec))[0]
    start = motion(c.mjd, direction, site)
    if not c.barycentric:
        over_s = max(span_s, 1.0)
        end = motion(c.mjd + over_s / _DAY_S, direction, site)
        f0 /= 1 + start.v_over_c
        f1 = f1 / (1 + start.v_over_c) ** 2 - f0 * (end.v_over_c - start.v_over_c) / over_s
        f0_error = math.hypot(f0_error, 0 if site else UNKNOWN_SITE_V_OVER_C * f0)
    epoch_mjd = c.bary_mjd if c.bary_mjd > 0 else start.bary_mjd
    dm, dm_error = numbers["refined_dm"], numbers["refined_dm_error"]
    return Ephemeris(ra, dec, epoch_mjd, f0, f0_error, f1, f1_error, dm, dm_error, c.id)


def refold_commands(seen: Refined, par_file: str, raw_file: str) -> dict[str, str]:
    """By program, for a POSIX shell."""
    par, raw = (_as_path(name) for name in (par_file, raw_file or "RAW_DATA.fil"))
    bins = str(max(len(seen.stored.profile), _LEAST_BINS))
    commands = {
        "PRESTO": ["prepfold", "-par", par, "-n", bins, "-noxwin", raw],
        "PulsarX": [
            "psrfold_fil",
            "--parfile",
            par,
            "-b",
            bins,
            "--template",
            "fold.template",
            "-f",
            raw,
        ],
        "dspsr": ["dspsr", "-E", par, "-b", bins, "-L", "10", "-A", "-O", "refolded", raw],
    }
    return {name: shlex.join(words) for name, words in commands.items()}


def _as_path(name: str) -> str:
    """Not an option, and with nothing that a terminal would obey."""
    name = "".join(letter if letter.isprintable() else "?" for letter in name)
    return "./" + name if name.startswith("-") else name
