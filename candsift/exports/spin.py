"""The spin frequency that one fold measures, at the telescope and at the barycentre."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from candsift.candidate import LIGHT_M_PER_S, SECONDS_PER_DAY, Floats, SpinOffsets
from candsift.catalog.barycentre import UNKNOWN_SITE_V_OVER_C, Motion, compute_motion
from candsift.features.refined_fold import Refined
from candsift.phase_model import to_frequency_offsets
from candsift.readers.formats import READERS
from candsift.readers.reader import MIDDLE
from candsift.readers.sky import to_unit_vectors

# The Earth's turning accelerates a telescope by up to this, in m/s².
_UNKNOWN_SITE_ACCELERATION = 0.034
_LONGEST_FOLD_S = 1e8


@dataclass(frozen=True)
class Spin:
    """A frequency in Hz and its derivatives. An error is NaN if the fold cannot measure it."""

    f0: float
    f0_error: float
    f1: float
    f1_error: float
    f2: float = 0.0

    @property
    def f1_sigmas(self) -> float:
        """The size of F1 in standard errors. It is 0 if the fold does not measure F1."""
        return abs(self.f1) / self.f1_error if self.f1_error > 0 else 0.0

    def after(self, seconds: float) -> "Spin":
        """Return the spin this long after the middle of the observation."""
        f0 = self.f0 + self.f1 * seconds + self.f2 * seconds**2 / 2
        f0_error = math.hypot(self.f0_error, np.nan_to_num(self.f1_error) * seconds)
        return replace(self, f0=f0, f0_error=f0_error, f1=self.f1 + self.f2 * seconds)


@dataclass(frozen=True)
class Observation:
    """When and where a fold was observed, and the telescope's motion towards the source."""

    start_mjd: float
    """UTC at the telescope."""
    duration_s: float
    position: tuple[float, float]
    """RA and Dec in degrees."""
    site: tuple[float, float] | None

    def doppler(self, fraction: float) -> float:
        """Return the topocentric frequency over the barycentric, this far into the observation."""
        return 1 + _compute_motion_at(self.utc_mjd(fraction), self.position, self.site).v_over_c

    def doppler_rate(self) -> float:
        """Return the mean change of `doppler` in a second."""
        return (self.doppler(1) - self.doppler(0)) / self.duration_s if self.duration_s else 0.0

    def utc_mjd(self, fraction: float) -> float:
        """Return the time at the telescope, this far into the observation."""
        return self.start_mjd + fraction * self.duration_s / SECONDS_PER_DAY

    def barycentric_mjd(self, fraction: float) -> float:
        """Return the time at the barycentre in TDB, this far into the observation."""
        return _compute_motion_at(self.utc_mjd(fraction), self.position, self.site).bary_mjd


@lru_cache(maxsize=256)  # A beam's candidates share their times and their position.
def _compute_motion_at(
    utc_mjd: float, position: tuple[float, float], site: tuple[float, float] | None
) -> Motion:
    return compute_motion(utc_mjd, to_unit_vectors(*np.array(position))[0], site)


def describe_observation(
    refined: Refined, position: tuple[float, float], site: tuple[float, float] | None
) -> Observation:
    """Return a fold's observation, as if the source were at this position."""
    stored = refined.stored
    observation = Observation(stored.mjd, _get_duration_s(refined), position, site)
    if stored.mjd != stored.bary_mjd:
        return observation
    # A barycentred time series gives only the time at the barycentre.
    delay_days = observation.barycentric_mjd(0) - stored.mjd
    return replace(observation, start_mjd=stored.mjd - delay_days)


def move_to_middle(
    period_s: Floats,
    period_error_s: Floats,
    derivative: Floats,
    derivative_error: Floats,
    to_middle_s: Floats,
) -> tuple[Floats, Floats, Floats, Floats]:
    """Turn periods that hold this long before the middle into F0, F1 and their errors there.

    F0 is best measured at the middle, where its error owes nothing to the error of F1.
    """
    f0 = 1 / period_s
    f1, f1_error = -np.nan_to_num(derivative) * f0**2, derivative_error * f0**2
    variance = (period_error_s * f0**2) ** 2 - (np.nan_to_num(f1_error) * to_middle_s) ** 2
    return f0 + f1 * to_middle_s, np.sqrt(np.abs(variance)), f1, f1_error


def measure_spin(refined: Refined) -> Spin:
    """Return the refined spin at the middle of the observation, in the frame of the file."""
    stored, numbers, duration_s = refined.stored, refined.numbers, _get_duration_s(refined)
    to_middle_s = (MIDDLE - READERS[stored.format].period_epoch) * duration_s
    f0, f0_error, f1, f1_error = move_to_middle(
        np.asarray(numbers["refined_period"]),
        np.asarray(numbers["refined_period_error"]),
        np.asarray(numbers["refined_period_derivative"]),
        np.asarray(numbers["refined_period_derivative_error"]),
        np.asarray(to_middle_s),
    )
    # The refined columns leave out F2, both the stored one and what the second look added.
    f0, f1, f2 = f0 + stored.f2 * to_middle_s**2 / 2, f1 + stored.f2 * to_middle_s, stored.f2
    if duration_s:
        cubic_term = SpinOffsets(f2_turns=refined.f2_turns)
        at_middle = to_frequency_offsets(cubic_term, x=0.0, duration_s=duration_s)
        f0 = f0 + at_middle.f0
        f2 += at_middle.f2
    return Spin(float(f0), float(f0_error), float(f1), float(f1_error), f2)


def to_topocentric(spin: Spin, observation: Observation) -> Spin:
    """Return a barycentric spin as the telescope saw it."""
    doppler = observation.doppler(MIDDLE)
    f1 = spin.f1 * doppler**2 + spin.f0 * observation.doppler_rate()
    return replace(spin, f0=spin.f0 * doppler, f1=f1)


def to_barycentric(spin: Spin, observation: Observation) -> Spin:
    """Return a topocentric spin with the telescope's motion taken out."""
    doppler = observation.doppler(MIDDLE)
    f0 = spin.f0 / doppler
    return replace(spin, f0=f0, f1=(spin.f1 - f0 * observation.doppler_rate()) / doppler**2)


def allow_for_unknown_site(spin: Spin) -> Spin:
    """Add the Earth's turning to the errors, where it could not be taken out."""
    return replace(
        spin,
        f0_error=math.hypot(spin.f0_error, UNKNOWN_SITE_V_OVER_C * spin.f0),
        f1_error=math.hypot(spin.f1_error, _UNKNOWN_SITE_ACCELERATION / LIGHT_M_PER_S * spin.f0),
    )


def _get_duration_s(refined: Refined) -> float:
    duration_s = refined.stored.duration_s
    return duration_s if 0 < duration_s < _LONGEST_FOLD_S else 0.0
