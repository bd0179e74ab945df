"""A candidate's barycentric ephemeris, as a .par file, and the commands that refold with it."""

import math
import re
import shlex
from dataclasses import dataclass

import numpy as np

from candsift.candidate import Candidate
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
    lacks_f1: bool = False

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
        title += "# It was folded with an ephemeris: put that one's F1 here.\n" * self.lacks_f1
        return title + "".join(f"{key:<8}{text}\n" for key, text in values.items())


def ephemeris_of(
    refined: Refined, telescope: str = "", position: tuple[float, float] | None = None
) -> Ephemeris:
    """`telescope` and `position` take the place of the file's own."""
    candidate, numbers = refined.stored, refined.numbers
    ra, dec = position or (candidate.ra, candidate.dec)
    if math.isnan(ra):
        raise CandsiftError("gives no position; give it with --position RA DEC")
    if not 36934 < candidate.mjd < 88069:  # UTC begins in 1960, and ERFA's series end in 2100.
        raise CandsiftError("gives no date of observation, so its period cannot be dated")
    span_s = candidate.duration_s if 0 < candidate.duration_s < 1e8 else 0.0
    f0, elapsed_s = 1 / numbers["refined_period"], READERS[candidate.format].period_epoch * span_s
    f1, f1_error = (numbers[f"refined_period_derivative{end}"] * f0**2 for end in ("", "_error"))
    f1, f0_error = -float(np.nan_to_num(f1)), numbers["refined_period_error"] * f0**2
    f0, f0_error = f0 - f1 * elapsed_s, math.hypot(f0_error, np.nan_to_num(f1_error) * elapsed_s)

    site, direction = (
        site_of(telescope or candidate.telescope),
        directions(np.array(ra), np.array(dec))[0],
    )
    start = motion(candidate.mjd, direction, site)
    if not candidate.barycentric:
        over_s = max(span_s, 1.0)
        end = motion(candidate.mjd + over_s / _DAY_S, direction, site)
        f0 /= 1 + start.v_over_c
        f1 = f1 / (1 + start.v_over_c) ** 2 - f0 * (end.v_over_c - start.v_over_c) / over_s
        f0_error = math.hypot(f0_error, 0 if site else UNKNOWN_SITE_V_OVER_C * f0)
    epoch_mjd = candidate.bary_mjd if candidate.bary_mjd > 0 else start.bary_mjd
    dm, dm_error = numbers["refined_dm"], numbers["refined_dm_error"]
    if lacks_f1 := hides_its_f1(candidate):
        f1, f1_error = 0.0, math.nan
    return Ephemeris(
        ra, dec, epoch_mjd, f0, f0_error, f1, f1_error, dm, dm_error, candidate.id, lacks_f1
    )


def hides_its_f1(candidate: Candidate) -> bool:
    """A fold with polycos keeps only what they left of the derivative."""
    return (
        candidate.format == "pfd"
        and candidate.source.startswith("PSR_")
        and not candidate.barycentric
    )


def refold_commands(refined: Refined, par_file: str, raw_file: str) -> dict[str, str]:
    """By program, for a POSIX shell."""
    # A fold that was rebuilt or converted names itself.
    if not raw_file or re.search(r"\.(pfd|phcx)$", raw_file):
        raw_file = "RAW_DATA.fil"
    par, raw = _as_path(par_file), _as_path(raw_file)
    bins = str(max(len(refined.stored.profile), _LEAST_BINS))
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
