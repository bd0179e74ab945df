"""Put a source into a receiver's noise, and fold it at slightly wrong values, as a search does."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import fft, special

from candsift.candidate import Floats
from candsift.simulation import interference
from candsift.simulation.signal import (
    Source,
    draw_on_off_pattern,
    draw_smooth_noise,
    make_delay_factors,
    make_gaussian_pulse,
)
from candsift.simulation.survey import Survey, draw_log_normal, draw_log_uniform


@dataclass(frozen=True)
class Fold:
    cube: np.ndarray
    """[sub-integration, sub-band, bin], with the sub-bands not yet aligned to each other."""
    variances: Floats
    """[sub-integration, sub-band]: a bin's white noise. 0 where masked."""
    period_s: float
    dm: float
    snr: float
    """The source's, once interference on top of it is counted as noise."""
    case: str
    """`plain`, `mild_rfi`, `misfolded`, or `under_` a kind of interference that is the stronger."""
    acceleration: float
    late_turns: tuple[float, float]
    """The source lags the fold by these times t and t², for t from 0 to 1."""

    @property
    def is_searched(self) -> bool:
        return self.case != "misfolded"


class Noise(NamedTuple):
    """What a fold holds besides its source, once it has been dedispersed at the source's DM."""

    levels: Floats
    """[sub-integration, sub-band]: about 1, or 0 where masked."""
    spectra: np.ndarray
    """[sub-integration, sub-band, harmonic]"""
    variance: Floats
    """Of each harmonic in the summed profile."""


# How often a pulsar or a peak in the noise meets each case.
_CASES = {"plain": 0.62, "mild_rfi": 0.11, "misfolded": 0.1, "under": 0.17}


def fold(random: Generator, survey: Survey, source: Source, case: str | None = None) -> Fold:
    levels = _noise_levels(random, survey)
    response = _sample_response(survey, source.period_s)
    spectra = _white(random, (*levels.shape, len(response)))
    spectra *= levels.astype(np.float32)[:, :, None]
    spectra *= response.astype(np.float32)
    variance = (levels**2).sum() * response**2
    variance += _add_red_noise(random, survey, source, levels, spectra)
    noise = Noise(levels, spectra, variance)
    return fold_into(random, survey, source, noise, case or _case(random, survey, source))


def fold_into(random: Generator, survey: Survey, source: Source, noise: Noise, case: str) -> Fold:
    """The noise's spectra are used up."""
    levels, spectra, variance = noise
    snr, is_live = source.snr, (levels > 0).astype(np.float32)
    if source.signal is None:
        _select_noise_peak(random, survey, source, levels, variance, spectra)
        signal = np.zeros((1, 1, 1))
    else:
        spectra += (signal := _scaled(survey, source, levels, variance))
    if case == "mild_rfi":
        spectra += (mild := _interloper(random, survey, source, levels, variance))
        snr = _matched_snr(signal.sum(axis=(0, 1)), variance + _scatter(mild.sum(axis=1)) / 2)

    # Undo the alignment.
    late_turns, dm = _fold_errors(random, survey, source, case == "misfolded")
    drift = late_turns[0] * survey.middle_times + late_turns[1] * survey.middle_times**2
    spectra *= make_delay_factors(drift, survey)[:, None, :] * is_live[:, :, None]
    spectra *= make_delay_factors(source.dm * survey.delays_s / source.period_s, survey)
    if case == "under":
        kind, loud = _louder(random, survey, source, levels, variance)
        spectra += loud
        case = f"under_{kind}"
    spectra[:, :, 0] = 0
    cube = fft.irfft(spectra, survey.bins) * np.float32(math.sqrt(survey.bins / 2))
    # A folding program's own idea of the noise is often off, and now and then far off.
    variances = levels**2 * draw_log_normal(random, 1, 0.25 if random.random() < 0.75 else 1.1)
    return Fold(cube, variances, source.period_s, dm, snr, case, source.acceleration, late_turns)


def _case(random: Generator, survey: Survey, source: Source) -> str:
    case = list(_CASES)[random.choice(len(_CASES), p=list(_CASES.values()))]
    if case == "misfolded":
        return case
    return "plain" if survey.is_events or not (source.is_pulsar or source.signal is None) else case


def _fold_errors(
    random: Generator, survey: Survey, source: Source, is_misfolded: bool
) -> tuple[tuple[float, float], float]:
    """How the source lags the fold, and the fold's DM. A search gives them to about a width."""
    blur = source.width_turns * 0.5
    drift, curve = random.normal(0, blur), random.normal(0, blur) * (survey.format == "pfd")
    sweep_turns = random.normal(0, 0.3 * blur) * source.is_pulsar
    if is_misfolded and source.is_pulsar:
        far = source.width_turns * random.uniform(-3.5, 3.5, 2)
        drift, sweep_turns = far[0], far[1] * (survey.subbands > 1)
    dm = source.dm + sweep_turns * source.period_s / survey.sweep_s
    dm = float(np.clip(dm, 0.5 * source.dm, 1.5 * source.dm))
    if source.is_pulsar and survey.subbands == 1 and random.random() < 0.02:
        dm = 0.0  # Older files leave a time series' DM out.
    return (drift, curve), dm


def _louder(
    random: Generator, survey: Survey, source: Source, levels: Floats, variance: Floats
) -> tuple[str, np.ndarray]:
    """Interference that the fold's search will prefer to the source, and its kind."""
    kind, signal = interference.draw_added_rfi(random, survey)
    snr = max(min(source.snr, 100), 7) * draw_log_uniform(random, 1, 12)
    spectra = _scaled(survey, Source(kind, source.period_s, 0, signal, snr), levels, variance)
    if kind != "hum":  # Each sub-band was dedispersed within itself, which smears the rest.
        lags = np.abs(np.gradient(survey.delays_s)) if survey.subbands > 1 else [survey.sweep_s]
        turns = (
            np.outer(lags, survey.harmonics) * source.dm / source.period_s * random.choice([0, 1])
        )
        spectra *= (np.sinc(turns) * np.exp(-1j * np.pi * turns)).astype(np.complex64)
    return kind, spectra


def _white(random: Generator, size: tuple[int, ...]) -> np.ndarray:
    return random.standard_normal((*size, 2), np.float32).view(np.complex64)[..., 0]


def _noise_levels(random: Generator, survey: Survey) -> Floats:
    """[sub-integration, sub-band]: the bandpass, loud rows and the mask."""
    in_band = np.exp(random.uniform(0, 0.3) * draw_smooth_noise(random, (survey.subbands,), (0.3,)))
    in_time = np.exp(random.uniform(0, 0.06) * random.standard_normal(survey.subints))
    for row in (in_band, in_time):
        if len(row) >= 8 and random.random() < 0.12:
            row[random.integers(len(row), size=random.integers(1, 3))] *= draw_log_uniform(
                random, 1.3, 5
            )
        if len(row) >= 8 and random.random() < (0.45 if row is in_band else 0.12):
            row *= draw_on_off_pattern(random, len(row), random.uniform(0.65, 0.97))
    levels = np.outer(in_time, in_band)
    if levels.size >= 64 and random.random() < 0.3:
        levels *= random.random(levels.shape) > random.uniform(0, 0.12)
    return levels


def _sample_response(survey: Survey, period_s: float) -> Floats:
    """prepfold spreads a sample over the bins that it spans, which correlates them."""
    if survey.format != "pfd" or survey.is_events:
        return np.ones(len(survey.harmonics))
    # Aliasing fills in the nulls.
    return np.maximum(np.abs(np.sinc(survey.harmonics * survey.sample_time_s / period_s)), 0.2)


def _add_red_noise(
    random: Generator, survey: Survey, source: Source, levels: Floats, spectra: np.ndarray
) -> Floats:
    """Gain changes are common to the whole band. Returns their variance in the summed profile."""
    if survey.is_events or random.random() < 0.4:
        return np.zeros(len(survey.harmonics))
    knee_hz = draw_log_normal(random, 0.5, 1.3)
    frequency_hz = np.maximum(survey.harmonics, 1) / source.period_s
    strengths = np.minimum((frequency_hz / knee_hz) ** -random.uniform(0.5, 1.2), 30) / math.sqrt(
        survey.subbands
    )
    in_time = (_white(random, (survey.subints, len(frequency_hz))) * strengths).astype(np.complex64)
    in_band = make_delay_factors(-source.dm * survey.delays_s / source.period_s, survey)
    in_band *= np.sinc(source.dm * survey.sweep_s / survey.subbands * frequency_hz).astype(
        np.float32
    )
    spectra += in_time[:, None, :] * in_band * levels.astype(np.float32)[:, :, None]
    return (np.abs(levels @ in_band) ** 2).sum(axis=0) * strengths**2


def _matched_snr(harmonics: np.ndarray, variance: Floats) -> float:
    return math.sqrt((np.abs(harmonics) ** 2 / variance)[1:].sum())


def _scatter(rows: np.ndarray) -> Floats:
    """The power at each harmonic when rows add with random phases."""
    return (np.abs(rows) ** 2).sum(axis=0)


def _scaled(survey: Survey, source: Source, levels: Floats, variance: Floats) -> np.ndarray:
    """The source's signal, at the strength that gives the summed profile its S/N."""
    assert source.signal is not None
    signal = source.signal.spectra(survey)
    signal *= np.minimum(levels, 1.3).astype(np.float32)[:, :, None]
    signal *= np.sinc(survey.harmonics / survey.bins).astype(np.float32)
    # Where the cells cancel, what they leave is at least their random sum.
    scattered = np.sqrt(_scatter(signal.reshape(levels.size, -1)))
    snr = _matched_snr(np.maximum(np.abs(signal.sum(axis=(0, 1))), scattered), variance)
    return signal * np.float32(source.snr / snr if snr > 1e-9 else 0)


def _interloper(
    random: Generator, survey: Survey, source: Source, levels: Floats, variance: Floats
) -> np.ndarray:
    """Interference of another period on top of a pulsar: it has a new phase in every row."""
    other = (interference.burst, interference.narrow_band, interference.zero_dm)[
        random.integers(3)
    ](random, survey)
    loud = Source("", source.period_s, 0, other.signal, 1.0)
    signal = _scaled(survey, loud, levels, variance)
    signal *= make_delay_factors(random.random(survey.subints), survey)[:, None, :]
    signal *= make_delay_factors(-source.dm * survey.delays_s / source.period_s, survey)
    rows_snr = _matched_snr(np.sqrt(_scatter(signal.sum(axis=1))), variance)
    # Were it stronger than the pulsar, the search would have found it instead.
    wanted = min(max(source.snr, 6) * random.uniform(0.3, 1.2), draw_log_uniform(random, 4, 400))
    return signal * np.float32(wanted / max(rows_snr, 0.3))


def _select_noise_peak(
    random: Generator,
    survey: Survey,
    source: Source,
    levels: Floats,
    variance: Floats,
    spectra: np.ndarray,
) -> None:
    """Make the noise what it is known to be, given that it won a search of many trials."""
    is_fast_folded = survey.format == "riptide"
    count = min(2 ** int(random.integers(8 if is_fast_folded else 5)), survey.bins // 2 - 1)
    count = max(min(count, int(source.period_s / (2 * survey.sample_time_s))), 1)
    frequency_hz = 1 / source.period_s
    dm_trials = max(survey.highest_dm * survey.sweep_s * frequency_hz * count, 1)
    trials = (
        frequency_hz * survey.duration_s * count * min(dm_trials, 3000) * random.choice([1, 30])
    )
    # Surveys fold dozens of peaks a beam, and the strongest of many beams lie further out.
    chance = min(math.exp(random.uniform(0, 5.5) - random.exponential()) / trials, 0.01)
    chosen = slice(1, count + 1)
    # A sum of harmonic powers ignores their phases.
    if random.random() < 0.85 and not is_fast_folded:
        direction = _white(random, (count,))
        length = math.sqrt(special.chdtri(2 * count, chance))
    else:  # A fast folding search looks for a pulse.
        direction = make_gaussian_pulse(survey.harmonics[chosen], 0.5 / count, random.random())
        length = -special.ndtri(chance)
    # The fold takes another path through the data than the search, and keeps only part of it.
    kept = random.uniform(0.75, 1)
    if is_fast_folded:  # Here the search is the fold, and its threshold is about 6.
        length, kept = max(length, random.uniform(5.5, 7)), 1.0
    present = spectra[:, :, chosen].sum(axis=(0, 1))
    peak = length * direction / np.linalg.norm(direction) * np.sqrt(variance[chosen])
    change = kept * peak + (math.sqrt(1 - kept**2) - 1) * present
    spectra[:, :, chosen] += (levels**2 / (levels**2).sum())[:, :, None] * change
