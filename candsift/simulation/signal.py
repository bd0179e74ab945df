"""Describe a periodic signal in a fold by its harmonics, and draw the patterns that shape one."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.ndimage import gaussian_filter

from candsift.candidate import Floats
from candsift.simulation.survey import Survey, draw_log_uniform

# A Gaussian's full width at half maximum, in standard deviations: 2√(2 ln 2).
_FWHM_PER_SIGMA = 2.355
# A Gaussian filter averages over 2√π σ independent values.
_VALUES_PER_SIGMA = 3.545
_LEAST_SMOOTHING_SIGMA = 0.3


@dataclass(frozen=True)
class Signal:
    """A source's signal, as it is once the cube has been dedispersed at the source's DM."""

    shape: np.ndarray
    """[sub-band, harmonic], complex: the profile in each sub-band."""
    gains: Floats
    """[sub-integration, sub-band]: its relative strength in each cell."""
    residuals_turns: Floats
    """[sub-integration]: how late it arrives."""
    shape_changes: np.ndarray | None = None
    """[sub-integration, harmonic], complex: factors for a profile that changes with time."""

    def make_spectra(self, survey: Survey) -> np.ndarray:
        """Return the signal as complex values, [sub-integration, sub-band, harmonic]."""
        in_time = make_delay_factors(self.residuals_turns, survey)
        if self.shape_changes is not None:
            in_time *= self.shape_changes
        spectra = in_time[:, None, :] * self.shape.astype(np.complex64)
        spectra *= self.gains.astype(np.float32)[:, :, None]
        return spectra


@dataclass(frozen=True)
class Source:
    """What a search found and folded: a pulsar, RFI or a peak in the noise."""

    kind: str
    """It is written in the `kind` column of a simulation's labels."""
    period_s: float
    dm: float
    signal: Signal | None = None
    """None for a peak in the noise."""
    snr: float = 0.0
    """What a matched filter would find in the fold."""
    width_turns: float = 0.2
    """The full width at half maximum, after smearing."""
    acceleration: float = 0.0
    """In m/s², as the search found it and the fold allowed for it."""

    @property
    def is_pulsar(self) -> bool:
        """Whether it is a pulsar, folded at its own period or at a harmonic."""
        return self.kind.startswith("pulsar")


def make_delay_factors(turns: Floats, survey: Survey) -> np.ndarray:
    """Return the factors, [row, harmonic], that delay each row's profile by its number of turns."""
    angles = (-2 * np.pi * np.outer(turns % 1, survey.harmonics)).astype(np.float32)
    return np.cos(angles) + 1j * np.sin(angles)


def make_dedispersion_factors(source: Source, survey: Survey) -> np.ndarray:
    """Return the factors, [sub-band, harmonic], that dedisperse a fold at the source's DM."""
    return make_delay_factors(-source.dm * survey.delays_s_per_dm / source.period_s, survey)


def delay_subbands(shape: np.ndarray, turns: Floats, survey: Survey) -> np.ndarray:
    """Return a profile's harmonics, [sub-band, harmonic], with each sub-band delayed by its turns.

    Unlike `make_delay_factors`, which is used on whole cubes, this works in double precision.
    """
    return shape * np.exp(-2j * np.pi * np.outer(turns, survey.harmonics))


def make_gaussian_pulse(harmonics: Floats, width_turns: float, phase: float = 0.0) -> np.ndarray:
    """Return the harmonics of a Gaussian pulse of this full width at half maximum.

    Its height does not depend on its width, and its peak is at `phase`, in turns.
    """
    sigma = width_turns / _FWHM_PER_SIGMA
    return sigma * np.exp(-2 * (np.pi * sigma * harmonics) ** 2 - 2j * np.pi * harmonics * phase)


def draw_smooth_noise(
    random: Generator, size: tuple[int, ...], scales: tuple[float, ...]
) -> Floats:
    """Return Gaussian noise of variance 1 that is correlated over these fractions of each axis."""
    sigmas, n_averaged = [], []
    for scale, length in zip(scales, size, strict=True):
        sigma = max(scale * length / 2, _LEAST_SMOOTHING_SIGMA)
        sigmas.append(sigma)
        n_averaged.append(min(max(_VALUES_PER_SIGMA * sigma, 1), length))
    smoothed = gaussian_filter(random.standard_normal(size), sigmas, mode="wrap", truncate=3)
    return smoothed * np.sqrt(np.prod(n_averaged))


def draw_smooth_curve(random: Generator, length: int, scale: float) -> Floats:
    """Return smooth noise along one axis, correlated over the fraction `scale` of its length."""
    return draw_smooth_noise(random, (length,), (scale,))


def draw_on_off_pattern(random: Generator, length: int, fraction_on: float) -> Floats:
    """Return runs of 1 and 0, of which about this fraction of the values are 1."""
    curve = draw_smooth_curve(random, length, draw_log_uniform(random, 0.01, 0.4))
    lowest_on = np.sort(curve)[int((1 - fraction_on) * length) % length]
    return np.where(curve >= lowest_on, 1.0, 0.0)
