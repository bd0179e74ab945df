"""A periodic signal in a fold, as harmonics, and the random processes that shape one."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.ndimage import gaussian_filter

from candsift.candidate import Floats
from candsift.simulation.survey import Survey, draw_log_uniform


@dataclass(frozen=True)
class Signal:
    """As it is once the cube has been dedispersed at the source's DM."""

    shape: np.ndarray
    """[sub-band, harmonic], complex."""
    gains: Floats
    """[sub-integration, sub-band]"""
    drift_turns: Floats
    """[sub-integration]"""
    changes: np.ndarray | None = None
    """[sub-integration, harmonic], complex: factors for a shape that differs from row to row."""

    def spectra(self, survey: Survey) -> np.ndarray:
        """[sub-integration, sub-band, harmonic]"""
        in_time = make_delay_factors(self.drift_turns, survey)
        if self.changes is not None:
            in_time *= self.changes
        cube = in_time[:, None, :] * self.shape.astype(np.complex64)
        cube *= self.gains.astype(np.float32)[:, :, None]
        return cube


@dataclass(frozen=True)
class Source:
    """What a search found, and folded."""

    kind: str
    period_s: float
    dm: float
    signal: Signal | None = None
    snr: float = 0.0
    """What a matched filter would find in the fold."""
    width_turns: float = 0.2
    """Full width at half maximum, after smearing."""
    acceleration: float = 0.0
    """In m/s², as the search found it and the fold allowed for it."""

    @property
    def is_pulsar(self) -> bool:
        return self.kind.startswith("pulsar")


def make_delay_factors(turns: Floats, survey: Survey) -> np.ndarray:
    """[row, harmonic] factors that delay each row."""
    angles = (-2 * np.pi * np.outer(turns % 1, survey.harmonics)).astype(np.float32)
    return np.cos(angles) + 1j * np.sin(angles)


def make_gaussian_pulse(harmonics: Floats, width_turns: float, phase: float = 0.0) -> np.ndarray:
    """The harmonics of a pulse of unit height and this full width at half maximum."""
    sigma = width_turns / 2.355
    return sigma * np.exp(-2 * (np.pi * sigma * harmonics) ** 2 - 2j * np.pi * harmonics * phase)


def draw_smooth_noise(
    random: Generator, size: tuple[int, ...], scales: tuple[float, ...]
) -> Floats:
    """A Gaussian field of unit variance, correlated over these shares of each axis."""
    sigmas = [max(scale * length / 2, 0.3) for scale, length in zip(scales, size, strict=True)]
    field = gaussian_filter(random.standard_normal(size), sigmas, mode="wrap", truncate=3)
    cells = [min(max(3.545 * sigma, 1), length) for sigma, length in zip(sigmas, size, strict=True)]
    return field * np.sqrt(np.prod(cells))


def draw_on_off_pattern(random: Generator, length: int, share_on: float) -> Floats:
    """1 for about this share of the rows, in runs, and 0 for the rest."""
    field = draw_smooth_noise(random, (length,), (draw_log_uniform(random, 0.01, 0.4),))
    return (field >= np.sort(field)[int((1 - share_on) * length) % length]).astype(float)
