"""Remove a real candidate's own signal from its fold, to leave its noise and RFI.

Whatever is steady at the candidate's period is subtracted, and each sub-integration is then
rotated by a random phase. The same data would look like that if folded at an unrelated period.

Most files hold a cube, which is an array of [sub-integration, sub-band, bin]. A cell is the profile
of one sub-integration of one sub-band. Some files hold only the two panels of a diagnostic plot:
phase against time, and phase against frequency. A row is one profile of a panel. A cell's
"spectrum" is the Fourier transform of its profile, so it has one value for each harmonic.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import fft

from candsift.candidate import Candidate, Floats, SpinOffsets
from candsift.dispersion import compute_delays_per_dm
from candsift.errors import UnreadableError
from candsift.phase_model import compute_phase_lead_turns
from candsift.simulation.folding import Noise
from candsift.simulation.search import make_cube_with_panels, roll_rows
from candsift.simulation.signal import Source, make_dedispersion_factors, make_delay_factors
from candsift.simulation.survey import Survey, infer_survey
from candsift.statistics import zero_rounding_ripple

# With fewer sub-integrations or sub-bands, a steady signal cannot be told from the noise.
_FEWEST_ROWS = 4
# Data with less than this fraction of the usual noise are taken to be masked.
_MASKED_NOISE_FRACTION = 0.05
# The second look gives less weight to a sub-integration with this many times the usual power, so
# such a sub-integration is left out of the noise that sets an injection's S/N.
_OUTLIER_POWER_RATIO = 3.0
# The variance at a harmonic is averaged over about this many values, from neighbouring harmonics.
_VALUES_PER_VARIANCE = 64
# No harmonic's variance is put below this fraction of the median, or it would dominate the S/N.
_LEAST_VARIANCE_FRACTION = 1e-3
# A fold counts as searched if its DM curve, at the file's DM, reaches this fraction of its peak.
_SEARCHED_PEAK_FRACTION = 0.95
# Noise is uniform if its power scatters as white noise's does, to this many standard deviations.
_UNIFORM_NOISE_SIGMAS = 5.0
_TIME_AXIS, _BAND_AXIS, _HARMONIC_AXIS = 0, 1, 2


class Panels(NamedTuple):
    """The two sums of a cube that a diagnostic plot shows."""

    subints: Floats
    """[sub-integration, bin]"""
    subbands: Floats
    """[sub-band, bin]"""


@dataclass(frozen=True)
class Background:
    """A host's noise and RFI, with its sub-bands in ascending order of frequency."""

    survey: Survey
    levels: Floats
    """[sub-integration, sub-band]: the noise's standard deviation. About 1, or 0 where masked."""
    is_searched: bool
    """Whether the folding program searched the host for its best period and DM."""
    variances: Floats | None
    """[sub-integration, sub-band]: the variances that the host's file gives, if it gives any. They
    are in the units of `levels` squared."""
    noise: np.ndarray | Panels
    """The cells' spectra, [sub-integration, sub-band, harmonic], not dedispersed. Where the host
    has no true cube, its two panels instead."""

    def draw_noise(self, random: Generator, source: Source) -> Noise:
        """Return the background with new random phases, dedispersed at the source's DM."""
        survey = self.survey
        if isinstance(self.noise, Panels):
            spectra = _to_spectra(self._draw_cube(random, self.noise))
        else:
            phases_turns = random.random(survey.subints)
            spectra = self.noise * make_delay_factors(phases_turns, survey)[:, None]
            spectra *= make_dedispersion_factors(source, survey)
        return Noise(self.levels, spectra, _estimate_profile_variance(spectra))

    def _draw_cube(self, random: Generator, panels: Panels) -> np.ndarray:
        """Rotate each row of the panels at random, and return a cube that sums to them."""
        n_bins = self.survey.bins
        subints = roll_rows(panels.subints, random.integers(n_bins, size=len(panels.subints)))
        subbands = roll_rows(panels.subbands, random.integers(n_bins, size=len(panels.subbands)))
        is_unmasked = self.levels.max(axis=_TIME_AXIS) > 0
        # Both panels must sum to the same profile. The sub-bands are changed to match the
        # sub-integrations, because those show the bursts of RFI.
        subbands[is_unmasked] += (subints.sum(axis=0) - subbands.sum(axis=0)) / is_unmasked.sum()
        return make_cube_with_panels(random, subints, subbands, is_unmasked, noise_level=1.0)


class _ScaledNoise(NamedTuple):
    """A `Background`'s noise and levels, and the number that the host's data were divided by."""

    noise: np.ndarray | Panels
    levels: Floats
    unit: float


def make_background(host: Candidate, random: Generator) -> Background:
    """Return the host's noise and RFI. Raise `UnreadableError` if it has no noise."""
    survey = infer_survey(host)
    band_order = np.argsort(host.subband_freqs_mhz) if survey.subbands > 1 else slice(None)
    has_panels = min(survey.subints, survey.subbands) >= _FEWEST_ROWS
    if has_panels and (host.cube is None or _is_rebuilt_from_panels(host, survey)):
        survey = replace(survey, keeps_only_panels=host.cube is not None)
        scaled = _take_noise_from_panels(host, band_order)
    else:
        scaled = _take_noise_from_cells(host, survey, band_order, random)

    variances = None
    if host.cube and host.cube.variances is not None and host.cube.variances.any():
        variances = host.cube.variances[:, band_order] / scaled.unit**2
    is_searched = survey.keeps_only_panels or _is_searched(host)
    return Background(survey, scaled.levels, is_searched, variances, scaled.noise)


def _take_noise_from_panels(host: Candidate, band_order: np.ndarray | slice) -> _ScaledNoise:
    """Return the host's panels without its signal, scaled so that a cell's noise would be 1."""
    subints = _subtract_mean_row(host.subints, host.rows_rescaled)
    subbands = _subtract_mean_row(host.subbands[band_order], host.rows_rescaled)
    levels = np.outer(subints.any(axis=1), subbands.any(axis=1)).astype(float)
    n_unmasked_subints = np.count_nonzero(levels.any(axis=_BAND_AXIS))
    n_unmasked_subbands = np.count_nonzero(levels.any(axis=_TIME_AXIS))
    # A row is the sum of n cells, so it has √n times a cell's noise.
    unit = _find_usual_level(subbands.std(axis=1)) / math.sqrt(n_unmasked_subints)
    subint_unit = _find_usual_level(subints.std(axis=1)) / math.sqrt(n_unmasked_subbands)
    if not host.rows_rescaled:  # The two panels are on one scale, and stay so.
        subint_unit = unit
    return _ScaledNoise(Panels(subints / subint_unit, subbands / unit), levels, unit)


def _take_noise_from_cells(
    host: Candidate, survey: Survey, band_order: np.ndarray | slice, random: Generator
) -> _ScaledNoise:
    """Return the spectra of the host's cells without its signal, scaled to a usual noise of 1."""
    spectra = _subtract_steady_signal(host, survey, random)[:, band_order]
    cell_noise = np.sqrt(_compute_power(spectra[:, :, 1:]).mean(axis=_HARMONIC_AXIS) / 2)
    unit = _find_usual_level(cell_noise)
    bandpass = np.median(cell_noise, axis=_TIME_AXIS) / unit
    is_band_unmasked = bandpass > _MASKED_NOISE_FRACTION
    is_cell_unmasked = cell_noise > _MASKED_NOISE_FRACTION * bandpass * unit
    levels = np.where(is_band_unmasked & is_cell_unmasked, bandpass, 0)
    return _ScaledNoise(spectra / np.float32(unit), levels, unit)


def _subtract_mean_row(rows: Floats, is_rescaled: bool) -> Floats:
    """Return a panel, [row, bin], less the profile that its rows share. Masked rows become 0."""
    noise = _estimate_noise(rows)
    zero_rounding_ripple(noise, rows[:, 0])
    is_unmasked = noise > _MASKED_NOISE_FRACTION * _find_usual_level(noise)
    unmasked = rows[is_unmasked] - rows[is_unmasked].mean(axis=1, keepdims=True)
    if is_rescaled:
        unmasked /= noise[is_unmasked, None]
    # Subtracting the mean of n rows also removes 1/n of the noise's variance, which is restored.
    restoring = math.sqrt(len(unmasked) / max(len(unmasked) - 1, 1))
    result = np.zeros_like(rows)
    result[is_unmasked] = (unmasked - unmasked.mean(axis=0)) * restoring
    return result


def _subtract_steady_signal(host: Candidate, survey: Survey, random: Generator) -> np.ndarray:
    """Return the cells' spectra, less each sub-band's mean over time at the host's best period.

    If the fold is too small for that, return the spectra of white noise of the same strength.
    """
    shape = survey.subints, survey.subbands, survey.bins
    cells = host.cube.cells if host.cube else np.broadcast_to(host.subints[:, None], shape)
    if survey.subints < _FEWEST_ROWS or (host.cube is None and survey.subbands > 1):
        return _to_spectra(_estimate_noise(cells)[:, :, None] * random.standard_normal(shape))
    # Subtracting the first bin makes a masked cell, which is flat, exactly 0.
    spectra = _to_spectra(cells - cells[:, :, :1])
    spin = host.cube.stored_spin if host.cube else SpinOffsets()
    leads = [compute_phase_lead_turns(spin, time - 0.5) for time in survey.middle_times]
    spectra *= make_delay_factors(np.array(leads), survey)[:, None]
    is_unmasked = spectra.any(axis=_HARMONIC_AXIS, keepdims=True)
    count = np.maximum(is_unmasked.sum(axis=_TIME_AXIS), 2).astype(np.float32)
    # The lost variance is restored, as in `_subtract_mean_row`.
    restoring = np.where(is_unmasked, np.sqrt(count / (count - 1)), 0)
    return (spectra - spectra.sum(axis=_TIME_AXIS) / count) * restoring


def _is_rebuilt_from_panels(host: Candidate, survey: Survey) -> bool:
    """Return whether the host's cube was made from two panels and white noise, as from a plot.

    Such a cube is folded at its best period. Once both panels are subtracted, what is left has the
    same power at every time and frequency. A real receiver's noise is never that uniform.
    """
    assert host.cube is not None
    # An offset of over 1e-3 turns means that the cube was not folded at its best period.
    if host.cube.variances is None or np.abs(host.cube.stored_spin).max() > 1e-3:
        return False
    freqs_mhz = host.subband_freqs_mhz
    period_s = host.period if math.isnan(host.topo_period_s) else host.topo_period_s
    delays_bins = host.dm * compute_delays_per_dm(freqs_mhz, freqs_mhz[-1], survey.bins / period_s)
    spectra = _to_spectra(host.cube.cells - host.cube.cells[:, :, :1])
    spectra *= make_delay_factors(-np.floor(delays_bins + 0.5) / survey.bins, survey)
    is_band_unmasked = spectra.any(axis=(_TIME_AXIS, _HARMONIC_AXIS))
    residuals = spectra[:, is_band_unmasked, 1:]
    residuals -= residuals.mean(axis=_TIME_AXIS)
    power = _compute_power(residuals - residuals.mean(axis=_BAND_AXIS, keepdims=True))
    is_uniform_in_band = _is_uniform(power, averaged_axis=_TIME_AXIS)
    return is_uniform_in_band and _is_uniform(power, averaged_axis=_BAND_AXIS)


def _is_uniform(power: np.ndarray, averaged_axis: int) -> bool:
    """Return whether the power, averaged over the harmonics and one more axis, is flat.

    In white noise, a mean of n powers has a variance of (mean power)² / n. A variance that is
    measured from m such means has a relative error of √(2/m).
    """
    means = power.mean(axis=(averaged_axis, _HARMONIC_AXIS))
    variance_times_n = np.var(means) * power.shape[averaged_axis] * power.shape[_HARMONIC_AXIS]
    tolerance = 1 + _UNIFORM_NOISE_SIGMAS * math.sqrt(2 / len(means))
    return bool(variance_times_n < power.mean() ** 2 * tolerance)


def _is_searched(host: Candidate) -> bool:
    """Return whether the folding program seems to have searched for the best period and DM."""
    if host.cube and np.abs(host.cube.stored_spin).max() > 1e-3:
        return True
    if not len(host.dm_curve):
        return host.cube is None
    at_stored_dm = host.dm_curve[np.abs(host.dm_trials - host.aligned_dm).argmin()]
    return bool(at_stored_dm >= _SEARCHED_PEAK_FRACTION * host.dm_curve.max())


def _estimate_profile_variance(spectra: np.ndarray) -> Floats:
    """Return the summed profile's variance at each harmonic, from the sub-integrations' power.

    That of harmonic 0, the baseline, is infinite, so that it adds nothing to an S/N.
    """
    powers = _compute_power(spectra.sum(axis=_BAND_AXIS)[:, 1:]).astype(float) / 2
    totals = powers.sum(axis=1)
    is_ordinary = (totals > 0) & (totals <= _OUTLIER_POWER_RATIO * _find_usual_level(totals))
    mean_powers = powers[is_ordinary].mean(axis=0)

    # Take a running mean over the harmonics. Red noise falls steeply, so the window is narrower
    # for the first ones.
    indices = np.arange(len(mean_powers))
    widest_half_window = _VALUES_PER_VARIANCE // np.count_nonzero(is_ordinary) // 2
    half_windows = np.minimum((indices + 1) // 2, widest_half_window)
    starts = indices - half_windows
    ends = np.minimum(indices + half_windows + 1, len(indices))
    cumulative = np.append(0, np.cumsum(mean_powers))
    n_unmasked_subints = np.count_nonzero(totals)
    variance = n_unmasked_subints * (cumulative[ends] - cumulative[starts]) / (ends - starts)
    return np.append(np.inf, np.maximum(variance, _LEAST_VARIANCE_FRACTION * np.median(variance)))


def _to_spectra(cube: np.ndarray) -> np.ndarray:
    """Return each cell's spectrum, without its baseline.

    White noise of variance 1 gives real and imaginary parts of variance 1, so the mean power is 2.
    """
    n_bins = cube.shape[-1]
    spectra = fft.rfft((cube / math.sqrt(n_bins / 2)).astype(np.float32))
    spectra[:, :, 0] = 0
    return spectra


def _compute_power(spectra: np.ndarray) -> np.ndarray:
    return spectra.real**2 + spectra.imag**2


def _estimate_noise(profiles: Floats) -> Floats:
    """Return the standard deviation of each profile's noise, from the steps between its bins.

    The mean absolute step is 2σ/√π in Gaussian noise, and a pulse barely changes it.
    """
    return np.abs(np.diff(profiles)).mean(axis=-1) * math.sqrt(math.pi) / 2


def _find_usual_level(levels: np.ndarray) -> float:
    """Return the median of the noise levels or powers, leaving out the masked ones, which are 0."""
    if not (levels > 0).any():
        raise UnreadableError("has no noise to inject a pulsar into")
    return float(np.median(levels[levels > 0]))
