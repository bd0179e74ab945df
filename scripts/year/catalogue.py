"""The known pulsars as a psrcat.db, which is as imperfect as the ATNF's.

Most have a timing solution from years ago. The rest have only what their discovery gave: a rounded
period, a beam's position and a rough DM. The fractions and the errors follow the real catalogue.
"""

import math

from astropy.coordinates import Angle
from numpy.random import Generator

from year import telescope
from year.sky import Pulsar, draw_log_uniform
from year.telescope import DAY_S, FIRST_MJD, Position

TIMED_FRACTION = 0.67
# The earliest, the most common and the latest.
TIMING_EPOCHS_MJD = (46_500, 59_000, 59_900)
DISCOVERY_EPOCHS_MJD = (50_000, 59_500, 60_000)
UNTIMED_WITH_EPOCH = 0.25
UNTIMED_WITH_DM_ERROR = 0.45
UNTIMED_WITH_ORBIT = 0.2
# How many decimals a period in seconds has, if there is no timing solution.
SLOW_PERIOD_DECIMALS = (3, 4, 4, 5, 5, 5, 6, 6)
FAST_PERIOD_DECIMALS = (5, 5, 6, 7)
DISCOVERY_DRIFT_TURNS = 0.003
WITH_FLUX_DENSITY = 0.65
MJY_PER_SNR = 0.022

YEAR_S = 365.25 * DAY_S
GLITCHING_AGE_S = 3e5 * YEAR_S
# On average, glitches undo about 1% of a young pulsar's spin-down.
GLITCH_ACTIVITY = 0.01
TIMING_NOISE_OF_F1 = 1e-3
# DMs change over the years, and depend a little on the band and on how pulses were aligned.
DM_CHANGE = 3e-4


def format_catalogue(random: Generator, pulsars: list[Pulsar]) -> str:
    """Return the text of a psrcat.db that lists the known pulsars."""
    lines = ["#CATALOGUE simulated", "# None of these pulsars is on the real sky."]
    for pulsar in pulsars:
        if not pulsar.is_known:
            continue
        is_timed = pulsar.population == "bright" or random.random() < TIMED_FRACTION
        describe = _describe_timing if is_timed else _describe_discovery
        entry = {"PSRJ": pulsar.name} | describe(random, pulsar)
        if pulsar.population == "bright" or random.random() < WITH_FLUX_DENSITY:
            entry["S1400"] = f"{pulsar.snr * MJY_PER_SNR * random.lognormal(0, 0.3):.2f}"
        if pulsar.population == "cluster":
            entry["ASSOC"] = "GC:Simulated"
        lines += [f"{key:<9}{text}" for key, text in entry.items()]
        lines.append("@" + "-" * 65)
    return "\n".join(lines) + "\n"


def _describe_timing(random: Generator, pulsar: Pulsar) -> dict[str, str]:
    epoch_mjd = round(random.triangular(*TIMING_EPOCHS_MJD))
    f0 = pulsar.compute_spin_hz(epoch_mjd)
    spin_down_hz = f0 - pulsar.f0
    is_recycled = pulsar.family in ("millisecond", "mildly_recycled")
    if not is_recycled:
        f0 += spin_down_hz * random.normal(0, TIMING_NOISE_OF_F1)
        if pulsar.f0 / (2 * abs(pulsar.f1)) < GLITCHING_AGE_S:
            f0 -= spin_down_hz * random.exponential(GLITCH_ACTIVITY)
    f1_error = abs(pulsar.f1) * min(10 ** random.normal(-3.25, 1.4), 0.5)
    relative_dm_error = min(10 ** random.normal(-4.7 if is_recycled else -3.05, 0.9), 0.06)
    dm = pulsar.dm * random.normal(1, DM_CHANGE)
    return {
        **_describe_position(pulsar.position, fields=3),
        "F0": _format_measurement(random, f0, 10 ** random.normal(-10.5, 1)),
        "F1": _format_measurement(random, pulsar.f1, f1_error, exponent=True),
        "PEPOCH": str(epoch_mjd),
        "DM": _format_measurement(random, dm, dm * relative_dm_error),
        **_describe_orbit(pulsar),
    }


def _describe_discovery(random: Generator, pulsar: Pulsar) -> dict[str, str]:
    epoch_mjd = random.triangular(*DISCOVERY_EPOCHS_MJD)
    has_orbit = random.random() < UNTIMED_WITH_ORBIT
    if has_orbit:
        frequency_hz = pulsar.compute_spin_hz(epoch_mjd)
    else:
        frequency_hz = pulsar.compute_apparent_hz(epoch_mjd)
    period_s = 1 / (frequency_hz + random.normal(0, DISCOVERY_DRIFT_TURNS / telescope.DURATION_S))
    decimals = random.choice(SLOW_PERIOD_DECIMALS if period_s > 0.1 else FAST_PERIOD_DECIMALS)

    position = pulsar.position
    if pulsar.population != "cluster":
        sigma_deg = draw_log_uniform(random, 0.01, telescope.BEAM_FWHM_DEG / 3)
        position = telescope.draw_position_near(random, position, sigma_deg)
    entry = _describe_position(position, fields=2) | {"P0": f"{period_s:.{decimals}f}"}
    if random.random() < UNTIMED_WITH_EPOCH:
        entry["PEPOCH"] = f"{epoch_mjd:.0f}"
    relative_dm_error = min(10 ** random.normal(-2.06 if period_s > 0.1 else -3.4, 0.65), 0.15)
    if random.random() < UNTIMED_WITH_DM_ERROR:
        entry["DM"] = _format_measurement(random, pulsar.dm, pulsar.dm * relative_dm_error)
    else:
        entry["DM"] = f"{pulsar.dm * random.normal(1, relative_dm_error):.1f}"
    return entry | _describe_orbit(pulsar) if has_orbit else entry


def _describe_position(position: Position, fields: int) -> dict[str, str]:
    """`fields` is 3 for a declination with arcseconds, and 2 for one without."""
    ra, dec = Angle(position.ra / 15, "hourangle"), Angle(position.dec, "deg")
    return {
        "RAJ": ra.to_string(sep=":", pad=True, precision=2 if fields == 3 else 0),
        "DECJ": dec.to_string(sep=":", pad=True, alwayssign=True, fields=fields, precision=1),
    }


def _describe_orbit(pulsar: Pulsar) -> dict[str, str]:
    if not pulsar.is_binary:
        return {}
    orbits_ago = round((FIRST_MJD - TIMING_EPOCHS_MJD[-1]) / pulsar.orbit_days)
    return {
        "BINARY": "BT",
        "PB": f"{pulsar.orbit_days:.9f}",
        "A1": f"{pulsar.axis_light_s:.6f}",
        "ECC": f"{pulsar.eccentricity:.7f}",
        "OM": f"{pulsar.periastron_deg:.3f}",
        "T0": f"{pulsar.periastron_mjd - orbits_ago * pulsar.orbit_days:.6f}",
    }


def _format_measurement(
    random: Generator, value: float, error: float, exponent: bool = False
) -> str:
    """Return a value with noise of this size, and then its error in units of its last digit."""
    measured, suffix = random.normal(value, error), ""
    if exponent:
        power = math.floor(math.log10(abs(measured)))
        measured, error, suffix = measured / 10**power, error / 10**power, f"E{power}"
    decimals = max(-math.floor(math.log10(error)), 0)
    text = f"{measured:.{decimals}f}{suffix}"
    return f"{text:<25} {math.ceil(error * 10**decimals)}"
