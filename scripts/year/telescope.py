"""The telescope: its 13 beams, its motion, and its pointings over the year.

It is modelled on the Parkes multibeam receiver, in a survey of the Galactic plane. The Earth's
motion comes from astropy's built-in ephemeris, and none of it from candsift.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from astropy import units
from astropy.coordinates import EarthLocation, SkyCoord, get_body_barycentric_posvel
from astropy.time import Time
from numpy.random import Generator

LIGHT_M_PER_S = 299_792_458.0
DAY_S = 86_400.0

TELESCOPE = "Parkes"
SITE = EarthLocation.from_geodetic(lon=148.2635, lat=-32.9984, height=415)
CENTRE_MHZ = 1352.0
BANDWIDTH_MHZ = 340.0
CHANNELS = 1024
SAMPLE_TIME_S = 64e-6
DURATION_S = 540.0

BEAM_FWHM_DEG = 0.24
INNER_RING_DEG = 0.485
OUTER_RING_DEG = 0.845
BEAMS = 13
# The side lobes of a round dish start at 1.7%, and fall with the cube of the angle.
FIRST_SIDE_LOBE_GAIN = 0.017
FIRST_SIDE_LOBE_DEG = 1.6 * BEAM_FWHM_DEG

FIRST_MJD = 60310
NIGHTS_PER_RUN = 5
RUNS_PER_YEAR = 73
FIELDS_PER_NIGHT = 3
# The surveyed strip grows with the number of nights, so a small year is as crowded as a large one.
LONGITUDE_DEG_PER_NIGHT = 0.5
MIDDLE_LONGITUDE_DEG = -25.0
HIGHEST_LATITUDE_DEG = 5.0
MIDDLE_RA_DEG = 210.0
WIDEST_HOUR_ANGLE_DEG = 30.0
SLOT_S = 600.0

REVISITED_IN_MINUTES = 0.25
REVISITED_IN_DAYS = 0.5
REVISITED_IN_MONTHS = 0.65
# The other revisits are moved by about half a beam, as when a survey fills its grid.
REVISITS_AT_SAME_POSITION = 0.6
CLUSTER_FIELD = 0
CLUSTER_VISITS = 6
BARYCENTRED_NIGHTS = 0.7

TDB_MINUS_UTC_S = 69.184
EARTH_TURNS_PER_DAY = 1.00273781191135448
J2000_MJD = 51544.5
EARTH_ROTATION_AT_J2000_TURNS = 0.779057273264


class Position(NamedTuple):
    """A position on the sky, in degrees (J2000)."""

    ra: float
    dec: float


class Motion(NamedTuple):
    """The telescope relative to the barycentre at the middle of a pointing, as SI vectors."""

    position: np.ndarray
    velocity: np.ndarray
    acceleration: np.ndarray


@dataclass(frozen=True)
class Pointing:
    """One observation of all the beams. `mjd` is its start, in UTC."""

    number: int
    night: int
    field: int
    mjd: float
    centre: Position
    is_barycentred: bool
    motion: Motion

    def list_beams(self) -> list[Position]:
        """Return the position of each beam. The central one is first."""
        beams = [self.centre]
        for radius_deg, first_angle_deg in ((INNER_RING_DEG, 0), (OUTER_RING_DEG, 30)):
            for angle in np.radians(np.arange(first_angle_deg, 360, 60)):
                east_deg, north_deg = radius_deg * math.cos(angle), radius_deg * math.sin(angle)
                beams.append(move(self.centre, east_deg, north_deg))
        return beams

    def compute_doppler(self, position: Position) -> float:
        """Return the topocentric frequency over the barycentric one, at mid-observation."""
        return 1 + float(self.motion.velocity @ compute_direction(*position)) / LIGHT_M_PER_S

    def compute_barycentric_mjd(self, position: Position) -> float:
        """Return when what arrives at the start passes the barycentre, in TDB."""
        at_start = self.motion.position - self.motion.velocity * DURATION_S / 2
        delay_s = float(at_start @ compute_direction(*position)) / LIGHT_M_PER_S
        return self.mjd + (TDB_MINUS_UTC_S + delay_s) / DAY_S


def compute_direction(ra: float | np.ndarray, dec: float | np.ndarray) -> np.ndarray:
    """Return the unit vector of each position, which is given in degrees."""
    ra, dec = np.radians(ra), np.radians(dec)
    return np.array([np.cos(dec) * np.cos(ra), np.cos(dec) * np.sin(ra), np.sin(dec)]).T


def move(position: Position, east_deg: float, north_deg: float) -> Position:
    """Return the position that is a small angle away."""
    ra = position.ra + east_deg / math.cos(math.radians(position.dec))
    return Position(ra % 360, position.dec + north_deg)


def draw_position_near(random: Generator, position: Position, sigma_deg: float) -> Position:
    """Return a position with a Gaussian offset of this size along each axis."""
    return move(position, *random.normal(0, sigma_deg, 2))


def draw_positions_in_strip(random: Generator, nights: int, count: int) -> list[Position]:
    """Return positions spread evenly over the strip that this many nights survey."""
    half_length_deg = nights * LONGITUDE_DEG_PER_NIGHT / 2
    longitudes = MIDDLE_LONGITUDE_DEG + random.uniform(-half_length_deg, half_length_deg, count)
    latitudes = random.uniform(-HIGHEST_LATITUDE_DEG, HIGHEST_LATITUDE_DEG, count)
    sky = SkyCoord(longitudes, latitudes, unit="deg", frame="galactic").icrs
    return [Position(ra, dec) for ra, dec in zip(sky.ra.deg, sky.dec.deg, strict=True)]


def draw_beam_gains(random: Generator, offsets_deg: np.ndarray) -> np.ndarray:
    """Return the gain at each angle from a beam's centre. Side lobes are patchy, so are random."""
    main_lobe = 0.5 ** ((2 * offsets_deg / BEAM_FWHM_DEG) ** 2)
    envelope = FIRST_SIDE_LOBE_GAIN / np.maximum(offsets_deg / FIRST_SIDE_LOBE_DEG, 1) ** 3
    return np.maximum(main_lobe, envelope * random.random(offsets_deg.shape))


def compute_earth_rotation(mjd: float | np.ndarray) -> np.ndarray:
    """Return the right ascension that is on the telescope's meridian, in radians."""
    turns = EARTH_ROTATION_AT_J2000_TURNS + EARTH_TURNS_PER_DAY * (np.asarray(mjd) - J2000_MJD)
    return 2 * np.pi * (turns % 1) + SITE.lon.rad


def compute_motions(start_mjds: np.ndarray) -> list[Motion]:
    """Return the telescope's motion in each pointing that starts at one of these times (UTC)."""
    start_position, start_velocity = _compute_position_and_velocity(start_mjds)
    end_position, end_velocity = _compute_position_and_velocity(start_mjds + DURATION_S / DAY_S)
    positions = (start_position + end_position) / 2
    velocities = (start_velocity + end_velocity) / 2
    accelerations = (end_velocity - start_velocity) / DURATION_S
    return [Motion(*vectors) for vectors in zip(positions, velocities, accelerations, strict=True)]


def _compute_position_and_velocity(mjds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    times = Time(mjds + TDB_MINUS_UTC_S / DAY_S, format="mjd", scale="tdb")
    position, velocity = get_body_barycentric_posvel("earth", times, ephemeris="builtin")
    # astropy would download tables for the Earth's rotation. Without precession, it is 2 m/s off.
    angle, zeros = compute_earth_rotation(mjds), np.zeros(len(mjds))
    radius_m = math.hypot(SITE.x.to_value(units.m), SITE.y.to_value(units.m))
    speed_m_per_s = 2 * np.pi * EARTH_TURNS_PER_DAY / DAY_S * radius_m
    turning = speed_m_per_s * np.column_stack([-np.sin(angle), np.cos(angle), zeros])
    return position.xyz.to_value(units.m).T, velocity.xyz.to_value(units.m / units.s).T + turning


class _Visit(NamedTuple):
    night: int
    field: int
    centre: Position
    slot: int
    """The start that is wanted, in steps of `SLOT_S` from `FIRST_MJD`."""


def schedule_year(random: Generator, nights: int) -> list[Pointing]:
    """Return the year's pointings in time order. Nights are numbered by their day of the year."""
    runs = random.choice(RUNS_PER_YEAR, math.ceil(nights / NIGHTS_PER_RUN), replace=False)
    days = (np.sort(runs)[:, None] * NIGHTS_PER_RUN + np.arange(NIGHTS_PER_RUN)).ravel()[:nights]
    is_barycentred = {day: bool(random.random() < BARYCENTRED_NIGHTS) for day in days}
    centres = draw_positions_in_strip(random, nights, nights * FIELDS_PER_NIGHT)

    by_slot: dict[int, _Visit] = {}
    for field, centre in enumerate(centres):
        for visit in _draw_visits(random, days, field, centre):
            slot = visit.slot
            while slot in by_slot:
                slot += 1
            by_slot[slot] = visit

    slots = sorted(by_slot)
    mjds = FIRST_MJD + np.array(slots) * SLOT_S / DAY_S
    pointings = []
    for number, motion in enumerate(compute_motions(mjds)):
        night, field, centre, _ = by_slot[slots[number]]
        mjd = float(mjds[number])
        pointings.append(Pointing(number, night, field, mjd, centre, is_barycentred[night], motion))
    return pointings


def _draw_visits(random: Generator, days: np.ndarray, field: int, centre: Position) -> list[_Visit]:
    def visit_on(day: int, position: Position) -> _Visit:
        return _Visit(int(day), field, position, _draw_slot(random, day, position))

    def draw_revisit_centre() -> Position:
        if random.random() < REVISITS_AT_SAME_POSITION:
            return centre
        return draw_position_near(random, centre, BEAM_FWHM_DEG / 3)

    if field == CLUSTER_FIELD:
        return [visit_on(day, centre) for day in random.choice(days, CLUSTER_VISITS)]
    first = visit_on(days[field // FIELDS_PER_NIGHT], centre)
    visits = [first]
    if random.random() < REVISITED_IN_MINUTES:
        slot = first.slot + int(random.integers(1, 5))
        visits.append(first._replace(centre=draw_revisit_centre(), slot=slot))
    gaps = np.abs(days - first.night)
    for fraction, other_days in (
        (REVISITED_IN_DAYS, days[(gaps > 0) & (gaps <= 10)]),
        (REVISITED_IN_MONTHS, days[gaps >= 30]),
    ):
        if len(other_days) and random.random() < fraction:
            visits.append(visit_on(random.choice(other_days), draw_revisit_centre()))
    return visits


def _draw_slot(random: Generator, day: int, position: Position) -> int:
    """Return a time near the field's transit. A night is one passage of the Galactic plane."""
    meridian_deg = math.degrees(compute_earth_rotation(FIRST_MJD))
    hour_angle_deg = random.uniform(-WIDEST_HOUR_ANGLE_DEG, WIDEST_HOUR_ANGLE_DEG)
    to_middle_deg = (MIDDLE_RA_DEG - meridian_deg) % 360
    turns = day + (to_middle_deg + position.ra - MIDDLE_RA_DEG + hour_angle_deg) / 360
    return round(turns / EARTH_TURNS_PER_DAY * DAY_S / SLOT_S)
