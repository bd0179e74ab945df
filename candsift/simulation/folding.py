"""Put a source into a receiver's noise, and fold it at the slightly wrong values of a search."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import fft, special

from candsift.candidate import Floats
from candsift.simulation import interference
from candsift.simulation.signal import (
    Signal,
    Source,
    draw_on_off_pattern,
    draw_smooth_curve,
    make_dedispersion_factors,
    make_delay_factors,
    make_gaussian_pulse,
)
from candsift.simulation.survey import Survey, draw_key, draw_log_normal, draw_log_uniform

# The cases of a fold, as the `case` column of a simulation's labels spells them.
PLAIN = "plain"
# There is RFI too, but it is weaker than the source.
MILD_RFI = "mild_rfi"
# The fold is not searched, and a pulsar is folded well off its period and DM.
MISFOLDED = "misfolded"
# There is RFI that is stronger than the source. Its kind is appended, as in `under_bursts`.
UNDER_RFI = "under"
# How often a pulsar or a peak in the noise meets each case.
_CASE_PROBABILITIES = {PLAIN: 0.62, MILD_RFI: 0.11, MISFOLDED: 0.1, UNDER_RFI: 0.17}

_MOST_MISFOLDING_WIDTHS = 3.5
# A signal follows the bandpass up to this level. Higher levels come from RFI, not from gain.
_HIGHEST_GAIN = 1.3
# Aliasing fills in the nulls of a sample's frequency response, up to this level.
_LEAST_SAMPLE_RESPONSE = 0.2
# Masks and outliers are drawn only where there are enough rows or cells to spare.
_FEWEST_ROWS_TO_MASK = 8
_FEWEST_CELLS_TO_MASK = 64
# The most DM trials that count as independent, and the trials of an acceleration search.
_MOST_DM_TRIALS = 3000
_ACCELERATION_TRIALS = 30


class FoldOffsets(NamedTuple):
    """Offsets in spin frequency and its derivative, as the phase that each gives by the end.

    At a fraction t of the observation, the phase is frequency_turns × t + derivative_turns × t².
    """

    frequency_turns: float = 0.0
    """Δf T, for an observation of length T."""
    derivative_turns: float = 0.0
    """Δḟ T² / 2"""


@dataclass(frozen=True)
class Fold:
    """A folded cube, before the folding program has searched it."""

    cube: np.ndarray
    """[sub-integration, sub-band, bin], with the sub-bands not yet aligned to each other."""
    variances: Floats
    """[sub-integration, sub-band]: of a bin's white noise. 0 where masked."""
    period_s: float
    dm: float
    acceleration: float
    """m/s²"""
    snr: float
    """The source's S/N, with any mild RFI counted as noise."""
    case: str
    spin_error: FoldOffsets
    """The fold's spin less the source's."""

    @property
    def is_searched(self) -> bool:
        """Whether the folding program will search it for a better period and DM."""
        return self.case != MISFOLDED


class Noise(NamedTuple):
    """What a fold holds besides its source, once it has been dedispersed at the source's DM."""

    levels: Floats
    """[sub-integration, sub-band]: the standard deviation. About 1, or 0 where masked."""
    spectra: np.ndarray
    """[sub-integration, sub-band, harmonic], complex."""
    variance: Floats
    """[harmonic]: in the summed profile."""


def fold_source(random: Generator, survey: Survey, source: Source, case: str | None = None) -> Fold:
    """Return a fold of the source in simulated noise. If no case is given, one is drawn."""
    noise = _draw_noise(random, survey, source)
    case = case or _draw_case(random, survey, source)
    return fold_into_noise(random, survey, source, noise, case)


def fold_into_noise(
    random: Generator, survey: Survey, source: Source, noise: Noise, case: str
) -> Fold:
    """Return a fold of the source in this noise. To save a copy, `noise.spectra` is overwritten."""
    spectra = noise.spectra
    if source.signal is None:
        _add_noise_peak(random, survey, source, noise)
        profile_harmonics = np.zeros(1)
    else:
        signal = _scale_signal(survey, source.signal, source.snr, noise)
        spectra += signal
        profile_harmonics = signal.sum(axis=(0, 1))
    snr = source.snr
    if case == MILD_RFI:
        rfi = _draw_mild_rfi(random, survey, source, noise)
        spectra += rfi
        rfi_variance = _sum_powers(rfi.sum(axis=1)) / 2
        snr = _compute_matched_snr(profile_harmonics, noise.variance + rfi_variance)

    # So far the source is aligned. Now apply the fold's error in spin, the mask and dispersion.
    spin_error, dm = _draw_fold_errors(random, survey, source, is_misfolded=case == MISFOLDED)
    times = survey.middle_times
    lags_turns = spin_error.frequency_turns * times + spin_error.derivative_turns * times**2
    spectra *= make_delay_factors(lags_turns, survey)[:, None, :]
    spectra[noise.levels <= 0] = 0
    spectra *= make_delay_factors(source.dm * survey.delays_s_per_dm / source.period_s, survey)
    if case == UNDER_RFI:
        kind, rfi = _draw_strong_rfi(random, survey, source, noise)
        spectra += rfi
        case = f"{UNDER_RFI}_{kind}"
    spectra[:, :, 0] = 0
    cube = fft.irfft(spectra, survey.bins) * np.float32(math.sqrt(survey.bins / 2))

    # A folding program's own estimate of the noise is often off, and now and then far off.
    log_error = 0.25 if random.random() < 0.75 else 1.1
    return Fold(
        cube=cube,
        variances=noise.levels**2 * draw_log_normal(random, 1, log_error),
        period_s=source.period_s,
        dm=dm,
        acceleration=source.acceleration,
        snr=snr,
        case=case,
        spin_error=spin_error,
    )


def _draw_case(random: Generator, survey: Survey, source: Source) -> str:
    """Return a random case. No RFI is added to photon events, or to a source that is RFI."""
    case = draw_key(random, _CASE_PROBABILITIES)
    is_rfi = source.signal is not None and not source.is_pulsar
    if case != MISFOLDED and (survey.is_events or is_rfi):
        return PLAIN
    return case


def _draw_fold_errors(
    random: Generator, survey: Survey, source: Source, is_misfolded: bool
) -> tuple[FoldOffsets, float]:
    """Return the fold's error in spin, and its DM. A search gets both to about a pulse width."""
    error_turns = source.width_turns * 0.5
    frequency_turns = random.normal(0, error_turns)
    derivative_turns = random.normal(0, error_turns)
    sweep_turns = random.normal(0, 0.3 * error_turns)
    if survey.format != "pfd":  # Only prepfold searches in Ṗ, and could correct it.
        derivative_turns = 0.0
    if not source.is_pulsar:
        sweep_turns = 0.0
    elif is_misfolded:
        widths = _MOST_MISFOLDING_WIDTHS
        frequency_turns = source.width_turns * random.uniform(-widths, widths)
        sweep_turns = source.width_turns * random.uniform(-widths, widths)
        if survey.subbands == 1:
            sweep_turns = 0.0
    dm = source.dm + sweep_turns * source.period_s / survey.sweep_s_per_dm
    dm = float(np.clip(dm, 0.5 * source.dm, 1.5 * source.dm))
    if source.is_pulsar and survey.subbands == 1 and random.random() < 0.02:
        dm = 0.0  # Older files leave out the DM of a time series.
    return FoldOffsets(frequency_turns, derivative_turns), dm


def _draw_noise(random: Generator, survey: Survey, source: Source) -> Noise:
    """Return a receiver's white and red noise, folded at the source's period and DM."""
    levels = _draw_noise_levels(random, survey)
    response = _compute_sample_response(survey, source.period_s)
    spectra = _draw_complex_noise(random, (*levels.shape, len(response)))
    spectra *= levels.astype(np.float32)[:, :, None]
    spectra *= response.astype(np.float32)
    noise = Noise(levels, spectra, variance=(levels**2).sum() * response**2)
    if not survey.is_events and random.random() >= 0.4:
        _add_red_noise(random, survey, source, noise)
    return noise


def _draw_complex_noise(random: Generator, size: tuple[int, ...]) -> np.ndarray:
    """Return complex white noise, whose real and imaginary parts each have a variance of 1."""
    return random.standard_normal((*size, 2), np.float32).view(np.complex64)[..., 0]


def _draw_noise_levels(random: Generator, survey: Survey) -> Floats:
    """Return the noise in each [sub-integration, sub-band], with a bandpass, outliers and masks."""
    in_band = np.exp(random.uniform(0, 0.3) * draw_smooth_curve(random, survey.subbands, 0.3))
    in_time = np.exp(random.uniform(0, 0.06) * random.standard_normal(survey.subints))
    _add_outliers_and_mask(random, in_band, mask_probability=0.45)
    _add_outliers_and_mask(random, in_time, mask_probability=0.12)
    levels = np.outer(in_time, in_band)
    if levels.size >= _FEWEST_CELLS_TO_MASK and random.random() < 0.3:
        draws = random.random(levels.shape)
        masked_fraction = random.uniform(0, 0.12)
        levels[draws <= masked_fraction] = 0
    return levels


def _add_outliers_and_mask(random: Generator, levels: Floats, mask_probability: float) -> None:
    """Now and then, raise one or two of these rows' noise levels, or set runs of them to 0."""
    if len(levels) < _FEWEST_ROWS_TO_MASK:
        return
    if random.random() < 0.12:
        outliers = random.integers(len(levels), size=random.integers(1, 3))
        levels[outliers] *= draw_log_uniform(random, 1.3, 5)
    if random.random() < mask_probability:
        levels *= draw_on_off_pattern(random, len(levels), random.uniform(0.65, 0.97))


def _compute_sample_response(survey: Survey, period_s: float) -> Floats:
    """Return the factor by which sampling reduces the noise at each harmonic.

    prepfold spreads each sample over the bins that it spans, which correlates those bins.
    """
    if survey.format != "pfd" or survey.is_events:
        return np.ones(len(survey.harmonics))
    response = np.abs(np.sinc(survey.harmonics * survey.sample_time_s / period_s))
    return np.maximum(response, _LEAST_SAMPLE_RESPONSE)


def _add_red_noise(random: Generator, survey: Survey, source: Source, noise: Noise) -> None:
    """Add changes of gain, which the whole band shares, to the noise's spectra and variance."""
    knee_hz = draw_log_normal(random, 0.5, 1.3)  # Below it, red noise is stronger than white.
    harmonics_hz = np.maximum(survey.harmonics, 1) / source.period_s
    amplitudes = np.minimum((harmonics_hz / knee_hz) ** -random.uniform(0.5, 1.2), 30)
    amplitudes /= math.sqrt(survey.subbands)
    in_time = _draw_complex_noise(random, (survey.subints, len(harmonics_hz))) * amplitudes
    # It has a DM of 0, so dedispersion shifts it between sub-bands and smears it within each.
    in_band = make_dedispersion_factors(source, survey)
    subband_smearing_s = source.dm * survey.sweep_s_per_dm / survey.subbands
    in_band *= np.sinc(subband_smearing_s * harmonics_hz).astype(np.float32)
    levels = noise.levels.astype(np.float32)[:, :, None]
    noise.spectra[:] += in_time.astype(np.complex64)[:, None, :] * in_band * levels
    noise.variance[:] += (np.abs(noise.levels @ in_band) ** 2).sum(axis=0) * amplitudes**2


def _compute_matched_snr(profile_harmonics: np.ndarray, variance: Floats) -> float:
    """Return the S/N that a matched filter finds for a profile, in noise of this variance."""
    return math.sqrt((np.abs(profile_harmonics) ** 2 / variance)[1:].sum())


def _sum_powers(rows: np.ndarray) -> Floats:
    """Return the power at each harmonic if the rows, [row, harmonic], add with random phases."""
    return (np.abs(rows) ** 2).sum(axis=0)


def _scale_signal(survey: Survey, signal: Signal, snr: float, noise: Noise) -> np.ndarray:
    """Return the signal's spectra, at the strength that gives the summed profile this S/N."""
    spectra = signal.make_spectra(survey)
    spectra *= np.minimum(noise.levels, _HIGHEST_GAIN).astype(np.float32)[:, :, None]
    spectra *= np.sinc(survey.harmonics / survey.bins).astype(np.float32)  # A bin's own width.
    # Cells that cancel would make the signal huge, so they count as adding with random phases.
    in_phase = np.abs(spectra.sum(axis=(0, 1)))
    at_random = np.sqrt(_sum_powers(spectra.reshape(noise.levels.size, -1)))
    unscaled_snr = _compute_matched_snr(np.maximum(in_phase, at_random), noise.variance)
    is_visible = unscaled_snr > 1e-9  # All of it may lie in masked cells.
    return spectra * np.float32(snr / unscaled_snr if is_visible else 0)


def _draw_mild_rfi(random: Generator, survey: Survey, source: Source, noise: Noise) -> np.ndarray:
    """Return the spectra of RFI at another period, dedispersed at the source's DM.

    It has a new phase in each sub-integration.
    """
    kinds = (interference.draw_burst, interference.draw_narrow_band, interference.draw_zero_dm)
    draw_rfi = kinds[random.integers(len(kinds))]
    signal = draw_rfi(random, survey).signal
    assert signal is not None
    spectra = _scale_signal(survey, signal, 1.0, noise)
    spectra *= make_delay_factors(random.random(survey.subints), survey)[:, None, :]
    spectra *= make_dedispersion_factors(source, survey)
    unscaled_snr = _compute_matched_snr(np.sqrt(_sum_powers(spectra.sum(axis=1))), noise.variance)
    # If it were much stronger than the source, the search would have found it instead.
    snr = min(max(source.snr, 6) * random.uniform(0.3, 1.2), draw_log_uniform(random, 4, 400))
    return spectra * np.float32(snr / max(unscaled_snr, 0.3))


def _draw_strong_rfi(
    random: Generator, survey: Survey, source: Source, noise: Noise
) -> tuple[str, np.ndarray]:
    """Return the kind and the spectra of RFI that the fold's search will prefer to the source."""
    kind, signal = interference.draw_added_rfi(random, survey)
    snr = max(min(source.snr, 100), 7) * draw_log_uniform(random, 1, 12)
    spectra = _scale_signal(survey, signal, snr, noise)
    if kind == interference.NARROW_BAND_ADDED_RFI:
        return kind, spectra
    # Where each sub-band was dedispersed within itself, that smears broadband RFI.
    is_smeared = random.choice([False, True])
    if is_smeared:
        if survey.subbands > 1:
            smearing_s_per_dm = np.abs(np.gradient(survey.delays_s_per_dm))
        else:
            smearing_s_per_dm = np.array([survey.sweep_s_per_dm])
        turns = np.outer(smearing_s_per_dm, survey.harmonics) * source.dm / source.period_s
        spectra *= (np.sinc(turns) * np.exp(-1j * np.pi * turns)).astype(np.complex64)
    return kind, spectra


def _add_noise_peak(random: Generator, survey: Survey, source: Source, noise: Noise) -> None:
    """Raise the first harmonics of the noise to what a search of many trials would pick out."""
    is_fast_folded = survey.format == "riptide"
    # A Fourier search sums up to 16 harmonics, and a fast folding search sees up to 128.
    n_harmonics = 2 ** int(random.integers(8 if is_fast_folded else 5))
    n_below_nyquist = int(source.period_s / (2 * survey.sample_time_s))
    n_harmonics = max(min(n_harmonics, survey.bins // 2 - 1, n_below_nyquist), 1)
    summed = slice(1, n_harmonics + 1)
    false_alarm_probability = _draw_false_alarm_probability(random, survey, source, n_harmonics)

    if random.random() < 0.85 and not is_fast_folded:
        # A sum of harmonic powers ignores their phases, and follows a χ² distribution.
        shape = _draw_complex_noise(random, (n_harmonics,))
        snr = math.sqrt(special.chdtri(2 * n_harmonics, false_alarm_probability))
    else:
        # A fast folding search looks for a pulse, whose S/N follows a normal distribution.
        shape = make_gaussian_pulse(survey.harmonics[summed], 0.5 / n_harmonics, random.random())
        snr = -special.ndtri(false_alarm_probability)
    # The fold takes a slightly different path through the data, and keeps only part of the peak.
    kept_fraction = random.uniform(0.75, 1)
    if is_fast_folded:  # Here the search is the fold, and its threshold is an S/N of about 6.
        snr = max(snr, random.uniform(5.5, 7))
        kept_fraction = 1.0

    # Mix the peak with the present sum, and spread the change over the cells by their variance.
    present = noise.spectra[:, :, summed].sum(axis=(0, 1))
    peak = snr * shape / np.linalg.norm(shape) * np.sqrt(noise.variance[summed])
    change = kept_fraction * peak + (math.sqrt(1 - kept_fraction**2) - 1) * present
    cell_fractions = noise.levels**2 / (noise.levels**2).sum()
    noise.spectra[:, :, summed] += cell_fractions[:, :, None] * change


def _draw_false_alarm_probability(
    random: Generator, survey: Survey, source: Source, n_harmonics: int
) -> float:
    """Return the probability, in a single trial, of a noise peak that the survey would fold."""
    frequency_hz = 1 / source.period_s
    frequency_trials = frequency_hz * survey.duration_s * n_harmonics
    dm_trials = max(survey.highest_dm * survey.sweep_s_per_dm * frequency_hz * n_harmonics, 1)
    acceleration_trials = random.choice([1, _ACCELERATION_TRIALS])
    trials = frequency_trials * min(dm_trials, _MOST_DM_TRIALS) * acceleration_trials
    # Surveys fold dozens of peaks in each beam, and the strongest of many beams are rarer still.
    peaks_per_beam = math.exp(random.uniform(0, 5.5) - random.exponential())
    return min(peaks_per_beam / trials, 0.01)
