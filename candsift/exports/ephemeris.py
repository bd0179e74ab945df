"""A .par file for folding a candidate's next observation.

It has no F1. What one fold measures is noise or an orbit, and either would carry F0 far from the
pulsar within a day.
"""

import math
import textwrap
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from candsift import tolerances
from candsift.candidate import LIGHT_M_PER_S, SECONDS_PER_DAY
from candsift.catalog.barycentre import find_site
from candsift.catalog.pulsars import are_one_pulsar
from candsift.catalog.records import ORBIT_NOTE, PAR_TITLE
from candsift.errors import CandsiftError, WouldReplaceError
from candsift.exports.spin import (
    Observation,
    Spin,
    allow_for_unknown_site,
    describe_observation,
    measure_spin,
    to_barycentric,
    to_topocentric,
)
from candsift.features.refined_fold import Refined
from candsift.readers.reader import MIDDLE, START
from candsift.readers.sky import format_sexagesimal

# UTC begins in 1960, and ERFA's series end in 2100.
_FIRST_MJD, _LAST_MJD = 36934, 88069
_RANGE_SIGMAS, _RANGE_DAYS = 3, 31
# PRESTO reads a line of 80 characters or more as two, and the second would be no comment.
_COMMENT_WIDTH = 78
_CHECKSUM_LINE = "# Checksum {:08x}: candsift replaces this file only if it is unedited.\n"
_MOST_PAR_BYTES = 1 << 16

POSITION_DOPPLER_ERROR = 2 * tolerances.EARTH_V_OVER_C * math.radians(tolerances.BEAM_DEG)
"""An error in the position changes the Doppler correction, oppositely half a year later."""


@dataclass(frozen=True)
class SourceFindings:
    """What all the detections of a source add to the comments of one fold's ephemeris."""

    notes: list[str]
    lowest_hz: float
    highest_hz: float
    """These span the detections' barycentric frequencies, with harmonics scaled to F0."""
    orbit_evidence: str
    """Why it is probably in an orbit. It is empty if nothing shows one."""


@dataclass(frozen=True)
class Ephemeris:
    """What one fold says of a pulsar. A value that it cannot give is NaN."""

    candidate_id: str
    observation: Observation
    barycentric: Spin
    """At `epoch_mjd`."""
    epoch_mjd: float
    topocentric: Spin
    """At the middle of the observation."""
    dm: float
    dm_error: float
    width_turns: float
    source: SourceFindings | None = None
    """It is given if the source has other detections, which the DM and position then include."""

    @property
    def most_f0_error_hz(self) -> float:
        """The most that the barycentric F0 is likely to be off."""
        spin = self.barycentric
        # A pulse that changes shape can hide a drift of its own width, which the fit misses.
        drift_hz = self.width_turns / max(self.observation.duration_s, 1 / spin.f0)
        return float(_RANGE_SIGMAS * np.nan_to_num(spin.f0_error) + drift_hz)

    @property
    def name(self) -> str:
        """The J name of its position."""
        ra, dec = self.position_text
        return f"J{ra[:5]}{dec[:6]}".replace(":", "")

    @property
    def position_text(self) -> tuple[str, str]:
        """RA and Dec, in sexagesimal."""
        ra, dec = self.observation.position
        return format_sexagesimal(ra / 15, 3), format_sexagesimal(dec, 2, "+")


def make_ephemeris(
    refined: Refined, telescope: str = "", position: tuple[float, float] | None = None
) -> Ephemeris:
    """Barycentre a refined fold. `telescope` and `position` take the place of the file's own."""
    stored, numbers = refined.stored, refined.numbers
    beam = None if math.isnan(stored.ra) else (stored.ra, stored.dec)
    position = position or beam
    if position is None:
        raise CandsiftError("gives no position; give it with --position RA DEC")
    if not _FIRST_MJD < stored.mjd < _LAST_MJD:
        raise CandsiftError("gives no date of observation, so its period cannot be dated")
    site = find_site(telescope or stored.telescope)
    observation = describe_observation(refined, position, site)

    topocentric = measure_spin(refined)
    if stored.barycentric:
        # The folding program barycentred at the beam's position, which may not be the pulsar's.
        as_folded = describe_observation(refined, beam or position, site)
        topocentric = to_topocentric(topocentric, as_folded)
    barycentric, epoch = to_barycentric(topocentric, observation), MIDDLE
    if stored.folded_with_ephemeris:
        # Such a file gives the period at the start, but not how its ephemeris changed that.
        at_start = measure_spin(refined).after(-observation.duration_s / 2)
        doppler = 1.0 if stored.barycentric else observation.doppler(START)
        barycentric, epoch = Spin(at_start.f0 / doppler, at_start.f0_error, 0.0, math.nan), START
    if not (stored.barycentric or site):
        barycentric = allow_for_unknown_site(barycentric)
    return Ephemeris(
        candidate_id=stored.id,
        observation=observation,
        barycentric=barycentric,
        epoch_mjd=observation.barycentric_mjd(epoch),
        topocentric=topocentric,
        dm=numbers["refined_dm"] if stored.is_radio else math.nan,
        dm_error=numbers["refined_dm_error"],
        width_turns=float(np.fmin(numbers["refined_duty_cycle"], 0.5)),
    )


def format_par(ephemeris: Ephemeris) -> str:
    """Return the text of the .par file, for tempo, tempo2, PINT and PRESTO."""
    ra, dec = ephemeris.position_text
    values = {
        "PSRJ": ephemeris.name,
        "RAJ": ra,
        "DECJ": dec,
        "F0": _format_with_error(
            f"{ephemeris.barycentric.f0:.15g}", ephemeris.barycentric.f0_error
        ),
        "PEPOCH": f"{ephemeris.epoch_mjd:.10f}",
        "DM": _format_with_error(f"{ephemeris.dm:z.4f}", ephemeris.dm_error),
        "UNITS": "TDB",
    }
    notes = [
        *_describe_origin(ephemeris),
        *_describe_acceleration(ephemeris.barycentric),
        *_describe_orbit(ephemeris),
        *_describe_ranges(ephemeris),
    ]
    if math.isnan(ephemeris.dm):
        del values["DM"]
        notes.append("The fold gives no DM. Add one before you fold radio data.")
    lines = [f"{PAR_TITLE}: {ephemeris.candidate_id}"]
    for note in notes:
        lines += textwrap.wrap(
            note,
            _COMMENT_WIDTH,
            initial_indent="# ",
            subsequent_indent="# ",
            break_on_hyphens=False,
        )
    lines += [f"{key:<8}{text}" for key, text in values.items()]
    return _append_checksum("\n".join(lines) + "\n")


def check_par_replaceable(path: Path, new_text: str) -> None:
    """Refuse to replace a file, unless it is our own unedited .par file of the same pulsar."""
    if not path.is_file() or not path.stat().st_size:
        return
    with path.open(encoding="ascii", errors="replace") as stream:
        old_text = stream.read(_MOST_PAR_BYTES)
    old_lines = old_text.splitlines(keepends=True)
    if old_text != _append_checksum("".join(old_lines[:-1])):
        cause = "may have been edited" if PAR_TITLE in old_text else "is not candsift's ephemeris"
    elif new_text.startswith(old_lines[0]) or are_one_pulsar(old_text, new_text):
        return
    else:
        cause = "is of another pulsar"
    raise WouldReplaceError(f"{path}: exists, and {cause}; choose another name, or give --force")


def _append_checksum(text: str) -> str:
    return text + _CHECKSUM_LINE.format(zlib.crc32(text.encode()))


def _format_with_error(value: str, error: float) -> str:
    """Return a value and its error. The 0 between them is tempo's flag for "not fitted"."""
    return f"{value:<24} 0  {error:.2e}" if error > 0 else value


def _describe_origin(ephemeris: Ephemeris) -> list[str]:
    if ephemeris.source is None:
        return ["The position is the beam's, unless it was given."]
    position = "The position is the S/N-weighted mean of the beams, unless it was given."
    return [*ephemeris.source.notes, position]


def _describe_acceleration(spin: Spin) -> list[str]:
    if math.isnan(spin.f1_error):
        return ["This fold does not measure the acceleration."]
    acceleration = -LIGHT_M_PER_S * spin.f1 / spin.f0
    error = LIGHT_M_PER_S * spin.f1_error / spin.f0
    return [f"Acceleration: {acceleration:z.4g} +/- {error:.2g} m/s^2 (F1 = {spin.f1:z.3e})."]


def _describe_orbit(ephemeris: Ephemeris) -> list[str]:
    # ORBIT_NOTE must start a line, as --catalog would not find it if it were wrapped.
    in_orbit = f"{ORBIT_NOTE}, so F0 will be different on another day."
    if ephemeris.source and ephemeris.source.orbit_evidence:
        return [in_orbit, f"The evidence is that {ephemeris.source.orbit_evidence}."]
    if ephemeris.barycentric.f1_sigmas > tolerances.ORBIT_SIGMAS:
        return [in_orbit]
    if math.isnan(ephemeris.barycentric.f1_error):
        return []
    return ["That is not significant, but it does not rule out an orbit."]


def _describe_ranges(ephemeris: Ephemeris) -> list[str]:
    f0, source = ephemeris.barycentric.f0, ephemeris.source
    seen_hz = (source.lowest_hz, source.highest_hz) if source else (f0, f0)
    spin_down = tolerances.FAST_SPIN_DOWN_PER_S * _RANGE_DAYS * SECONDS_PER_DAY
    isolated_hz = ephemeris.most_f0_error_hz + f0 * (POSITION_DOPPLER_ERROR + spin_down)
    binary_hz = isolated_hz + f0 * tolerances.WIDEST_ORBIT_SWING
    return [
        f"If isolated, search F0 from {_format_range(*seen_hz, isolated_hz)} Hz for a month.",
        f"If in an orbit, search F0 from {_format_range(*seen_hz, binary_hz)} Hz.",
    ]


def _format_range(lowest: float, highest: float, reach: float) -> str:
    decimals = max(2 - math.floor(math.log10(reach)), 0)
    return f"{lowest - reach:.{decimals}f} to {highest + reach:.{decimals}f}"
