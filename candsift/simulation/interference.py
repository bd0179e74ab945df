"""Draw the candidates that are not pulsars: the kinds of RFI, and peaks in the noise."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from candsift.candidate import LIGHT_M_PER_S, Floats
from candsift.simulation.signal import (
    Signal,
    Source,
    delay_subbands,
    draw_on_off_pattern,
    draw_smooth_curve,
    draw_smooth_noise,
    make_gaussian_pulse,
)
from candsift.simulation.survey import Survey, draw_key, draw_log_normal, draw_log_uniform

_MAINS_HZ = (50, 60)
_SWEPT_RADAR_PERIODS_S = (0.0412, 0.0824, 0.1236, 0.2060)
# The number of RFI signals above an S/N falls as S/N to the power of minus this slope.
_FAINTEST_RFI_SNR = 6
_RFI_SNR_COUNTS_SLOPE = 0.75
# With fewer sub-bands, RFI cannot be given a structure across the band.
_FEWEST_SUBBANDS_FOR_LINES = 8
_SINE_WIDTH_TURNS = 0.5
# A noise peak's period is drawn from one of these ranges. Most trials are at short periods.
_NOISE_PERIOD_RANGES_S = ((7e-4, 0.02), (0.003, 0.5), (0.1, 15))
_NOISE_PERIOD_PROBABILITIES = (0.45, 0.42, 0.13)
_WAVEFORM_PROBABILITIES = {"pulse": 0.4, "square": 0.2, "sine": 0.2, "irregular": 0.2}
# These kinds keep their frequency, so they are mostly found with no acceleration.
_STEADY_KINDS = ("zero_dm", "false_dm", "narrow_band", "mains", "comb")
# The kind of added RFI that is narrow-band and periodic, as the `case` column spells it.
NARROW_BAND_ADDED_RFI = "hum"


class _Waveform(NamedTuple):
    harmonics: np.ndarray
    """[harmonic], complex."""
    width_turns: float
    """Of one peak."""


def draw_noise_peak(random: Generator, survey: Survey) -> Source:
    """Return a source with no signal. Folding adds the excess for which a search chose it."""
    ranges_s = _NOISE_PERIOD_RANGES_S
    shortest_s, longest_s = ranges_s[random.choice(len(ranges_s), p=_NOISE_PERIOD_PROBABILITIES)]
    period_s = max(draw_log_uniform(random, shortest_s, longest_s), 4 * survey.sample_time_s)
    return Source("noise", period_s, _draw_any_dm(random, survey))


def draw_red_noise(random: Generator, survey: Survey) -> Source:
    """Return a wandering baseline at a long period, with another phase in each sub-integration."""
    period_s = draw_log_uniform(random, 0.15, 20)
    width_turns = random.uniform(0.1, 0.5)
    residuals_turns = random.normal(0, draw_log_uniform(random, 0.08, 1), survey.subints)
    gains = np.outer(random.rayleigh(size=survey.subints), _draw_band_gains(random, survey))
    dm = _draw_any_dm(random, survey)
    return _draw_undispersed(
        random, survey, "red_noise", period_s, dm, width_turns, gains, residuals_turns
    )


def draw_zero_dm(random: Generator, survey: Survey) -> Source:
    """Return broadband periodic RFI that was found at, or very near, DM 0."""
    return _draw_periodic(random, survey, "zero_dm", _draw_rfi_period(random), dm=0.0)


def draw_false_dm(random: Generator, survey: Survey) -> Source:
    """Return undispersed RFI found at a DM whose smearing it is wide or bright enough to bear."""
    period_s = _draw_rfi_period(random)
    dm = _convert_sweep_to_dm(survey, draw_log_uniform(random, 0.02, 4), period_s)
    dm = min(dm, survey.highest_dm * random.random())
    if survey.subbands == 1:
        dm = 0.0  # A search of time series reports the trial DM where the signal was strongest.
    return _draw_periodic(random, survey, "false_dm", period_s, dm)


def draw_mains(random: Generator, survey: Survey) -> Source:
    """Return RFI at a harmonic or sub-harmonic of the mains, whose frequency wanders."""
    mains_hz = random.choice(_MAINS_HZ) * random.normal(1, 5e-4)
    frequency_hz = mains_hz * random.geometric(0.4) / random.geometric(0.7)
    source = _draw_periodic(random, survey, "mains", 1 / frequency_hz, dm=0.0)
    return _add_phase_wander(random, survey, source, draw_log_uniform(random, 0.03, 1.5))


def draw_drifting(random: Generator, survey: Survey) -> Source:
    """Return periodic RFI at DM 0 whose phase wanders far."""
    source = _draw_periodic(random, survey, "drifting", _draw_rfi_period(random), dm=0.0)
    return _add_phase_wander(random, survey, source, draw_log_uniform(random, 0.15, 2))


def draw_narrow_band(random: Generator, survey: Survey) -> Source:
    """Return periodic RFI in so few channels that any DM fits it."""
    if survey.subbands == 1:
        return draw_zero_dm(random, survey)
    gains = np.zeros(survey.subbands)
    n_lines = random.geometric(0.65) if survey.subbands >= 16 else 1
    for _ in range(n_lines):
        first = random.integers(survey.subbands)
        band_fraction = draw_log_uniform(random, 0.005, 0.16)
        count = round(survey.subbands * band_fraction + 0.5 * random.random())
        gains[first : first + max(count, 1)] = draw_log_normal(random, 1, 0.7)
    has_gaps = not gains.all()
    gains *= np.exp(random.normal(0, 0.5, survey.subbands))
    dm = _draw_any_dm(random, survey) if random.random() < 0.8 else 0.0
    period_s = _draw_rfi_period(random)
    source = _draw_periodic(random, survey, "narrow_band", period_s, dm, gains, is_narrow=has_gaps)
    return _add_phase_wander(random, survey, source, draw_log_uniform(random, 0.002, 1))


def draw_burst(random: Generator, survey: Survey) -> Source:
    """Return RFI that is on for part of the time: periodic while it lasts, or a few spikes."""
    period_s = draw_log_uniform(random, 0.005, 15)
    is_spikes = random.random() < 0.5
    fraction_on = draw_log_uniform(random, 0.01, 0.12) if is_spikes else random.uniform(0.08, 0.6)
    in_time = draw_on_off_pattern(random, survey.subints, fraction_on)
    in_time *= random.lognormal(0, 0.7, survey.subints)
    band_fraction = random.choice([1, 1, random.uniform(0.05, 1)])
    gains = np.outer(in_time, _draw_band_gains(random, survey, band_fraction))
    residuals_turns = random.random(survey.subints)
    has_random_phases = is_spikes and random.random() < 0.7
    if not has_random_phases:
        residuals_turns[:] = 0
    width_turns = draw_log_uniform(random, 0.005, 0.3)
    dm = _convert_sweep_to_dm(survey, abs(random.normal(0, 2 * width_turns)), period_s)
    has_false_dm = random.random() < 0.5 and (is_spikes or survey.subbands > 1)
    if not has_false_dm:
        dm = 0.0
    return _draw_undispersed(
        random, survey, "burst", period_s, dm, width_turns, gains, residuals_turns
    )


def draw_impulsive(random: Generator, survey: Survey) -> Source:
    """Return what a zero-DM filter leaves of bursts, whose mean over the band it makes 0.

    The bursts come at any phase. A wide search in Ṗ and DM lines up the few strongest.
    """
    period_s = draw_log_uniform(random, 0.2, 10)
    width_turns = draw_log_uniform(random, 0.01, 0.4)
    strengths = random.lognormal(0, random.uniform(0.3, 1.5), survey.subints)
    scales = (draw_log_uniform(random, 0.01, 1), draw_log_uniform(random, 0.1, 1))
    gains = draw_smooth_noise(random, (survey.subints, survey.subbands), scales)
    if survey.subbands > 1:
        gains -= gains.mean(axis=1, keepdims=True)
    gains *= strengths[:, None]
    residuals_turns = random.normal(0, draw_log_uniform(random, 0.15, 1), survey.subints)
    dm = _convert_sweep_to_dm(survey, draw_log_uniform(random, 0.2, 6) * width_turns, period_s)
    source = _draw_undispersed(
        random, survey, "impulsive", period_s, dm, width_turns, gains, residuals_turns
    )
    return replace(source, snr=draw_log_uniform(random, 4, 200))


def draw_ramp(random: Generator, survey: Survey) -> Source:
    """Return a baseline that keeps rising or falling, which folds into a sawtooth at any period."""
    period_s = draw_log_uniform(random, 0.5, 15)
    dm = _convert_sweep_to_dm(survey, draw_log_uniform(random, 0.02, 1), period_s)
    slopes = random.normal(0, 1) + draw_smooth_curve(random, survey.subints, 0.2)
    sawtooth = 1j / np.maximum(survey.harmonics, 1)
    signal = Signal(
        shape=delay_subbands(sawtooth, -dm * survey.delays_s_per_dm / period_s, survey),
        gains=np.outer(slopes, _draw_band_gains(random, survey)),
        residuals_turns=np.zeros(survey.subints),
    )
    snr = draw_log_uniform(random, 5, 300)
    return Source("ramp", period_s, dm, signal, snr, width_turns=0.4)


def draw_comb(random: Generator, survey: Survey) -> Source:
    """Return lines all across the band, which some trial DM happens to align.

    They come from a poor clock, such as the mains, so their phase wanders.
    """
    if survey.subbands < _FEWEST_SUBBANDS_FOR_LINES:
        return draw_drifting(random, survey)
    gains = random.lognormal(0, random.uniform(1.3, 2.8), survey.subbands)
    period_s = draw_log_uniform(random, 0.002, 0.3)
    dm = _draw_any_dm(random, survey)
    source = _draw_periodic(random, survey, "comb", period_s, dm, gains, is_narrow=True)
    return _add_phase_wander(random, survey, source, draw_log_uniform(random, 0.25, 2.5))


def draw_swept_radar(random: Generator, survey: Survey) -> Source:
    """Return a radar whose sweep in frequency looks like dispersion.

    It is left out of `KINDS`, and so out of training, in order to test adapting on.
    """
    period_s = random.choice(_SWEPT_RADAR_PERIODS_S) * random.normal(1, 0.01)
    width_turns = random.uniform(0.08, 0.2)
    # The sweep follows the dispersion law only roughly.
    departures_turns = random.normal(0, 0.03) * np.linspace(-1, 1, survey.subbands) ** 2
    phase_factors = np.exp(-2j * np.pi * survey.harmonics * random.random())
    square_wave = np.sinc(survey.harmonics * width_turns) * phase_factors
    band_gains = _draw_band_gains(random, survey, random.uniform(0.6, 1))
    signal = Signal(
        shape=delay_subbands(square_wave, departures_turns, survey),
        gains=np.outer(np.ones(survey.subints), band_gains),
        residuals_turns=random.normal(0, 0.01, survey.subints),
    )
    sweep_s = draw_log_normal(random, 0.03, 0.25)
    dm = sweep_s / survey.sweep_s_per_dm
    snr = draw_log_uniform(random, 10, 80)
    return Source("swept_radar", period_s, dm, signal, snr, width_turns)


# The fraction of the non-pulsars that each function draws.
KINDS: dict[Callable[[Generator, Survey], Source], float] = {
    draw_noise_peak: 0.5,
    draw_zero_dm: 0.06,
    draw_false_dm: 0.07,
    draw_narrow_band: 0.1,
    draw_burst: 0.06,
    draw_drifting: 0.03,
    draw_mains: 0.03,
    draw_red_noise: 0.05,
    draw_impulsive: 0.05,
    draw_ramp: 0.01,
    draw_comb: 0.04,
}


def draw_non_pulsar(random: Generator, survey: Survey) -> Source:
    """Return a source of one of the `KINDS`, at the acceleration at which a search found it."""
    draw_source = draw_key(random, KINDS)
    if survey.is_events:  # Photons suffer no RFI.
        draw_source = draw_noise_peak
    source = draw_source(random, survey)
    if source.kind in _STEADY_KINDS and random.random() < 0.7:
        return source
    # The search limits z = ḟ T², in Fourier bins, for the highest of 1, 2, 4 or 8 summed harmonics.
    z = random.uniform(-1, 1) * survey.highest_z / 2 ** random.integers(4)
    return replace(source, acceleration=z * LIGHT_M_PER_S * source.period_s / survey.duration_s**2)


def draw_added_rfi(random: Generator, survey: Survey) -> tuple[str, Signal]:
    """Return the kind and the signal of undispersed RFI, to add on top of another source.

    It is broadband bursts, a wandering gain, or periodic RFI that is broadband or narrow-band.
    """
    kinds = ["bursts", "gain"]
    # In a time series, periodic RFI would itself be the candidate, at DM 0.
    if survey.subbands >= _FEWEST_SUBBANDS_FOR_LINES:
        kinds += ["periodic", NARROW_BAND_ADDED_RFI]
    kind = kinds[random.integers(len(kinds))]

    # Start from a steady waveform with a random phase in each sub-integration.
    n_subints = survey.subints
    in_time = np.ones(n_subints)
    residuals_turns = random.random(n_subints)
    in_band = _draw_band_gains(random, survey)
    waveform = _draw_waveform(random, survey, draw_log_uniform(random, 0.05, 0.5))
    shape = np.tile(waveform.harmonics, (survey.subbands, 1))
    shape_changes = None

    if kind == "bursts":
        in_time = np.zeros(n_subints)
        count = min(random.geometric(0.3), n_subints // 4 + 1)
        strengths = random.lognormal(0, 0.7, count)
        in_time[random.integers(n_subints, size=count)] = strengths
        shape[:] = make_gaussian_pulse(survey.harmonics, draw_log_uniform(random, 0.01, 0.2))
    elif kind == "gain":
        red_spectrum = np.maximum(survey.harmonics, 1) ** -random.uniform(0.8, 2)
        complex_noise = random.standard_normal((n_subints, len(red_spectrum), 2)) @ [1, 1j]
        shape, shape_changes = np.ones_like(shape), complex_noise * red_spectrum
        in_band = in_band ** random.random()
    else:
        # Its period is so near the fold's that the folding program's search will settle on it.
        residuals_turns = random.normal(0, 0.8) * survey.start_times
        wander_turns = draw_log_uniform(random, 0.003, 0.2)
        residuals_turns += wander_turns * draw_smooth_curve(random, n_subints, 0.3)

    if kind == NARROW_BAND_ADDED_RFI:
        in_band = np.zeros(survey.subbands)
        count = min(int(random.integers(1, 4)), survey.subbands // 6)
        strengths = random.lognormal(0, 0.4, count)
        in_band[random.integers(survey.subbands, size=count)] = strengths
        if random.random() < 0.6:  # Each line has a phase of its own.
            shape = delay_subbands(shape, random.random(survey.subbands), survey)
    return kind, Signal(shape, np.outer(in_time, in_band), residuals_turns, shape_changes)


def _draw_rfi_period(random: Generator) -> float:
    """Return a period in seconds, from anywhere in the range that surveys search."""
    return draw_log_uniform(random, 8e-4, 15)


def _draw_any_dm(random: Generator, survey: Survey) -> float:
    """Return a trial DM of the survey's search, for a source that fits any DM equally well."""
    if survey.is_events:
        return 0.0
    if random.random() < 0.5:
        return random.uniform(0, 0.6 * survey.highest_dm)
    return draw_log_uniform(random, 0.5, survey.highest_dm)


def _convert_sweep_to_dm(survey: Survey, sweep_turns: float, period_s: float) -> float:
    """Return the DM that gives this delay across the band, or at most the survey's highest."""
    return min(sweep_turns * period_s / survey.sweep_s_per_dm, survey.highest_dm)


def _draw_band_gains(random: Generator, survey: Survey, band_fraction: float = 1.0) -> Floats:
    """Return the RFI's strength in each sub-band. It fills about this fraction of the band."""
    ripple_depth = random.uniform(0, 1)
    ripple = draw_smooth_curve(random, survey.subbands, draw_log_uniform(random, 0.02, 1))
    on_off = draw_on_off_pattern(random, survey.subbands, band_fraction)
    return np.exp(ripple_depth * ripple) * on_off


def _draw_waveform(random: Generator, survey: Survey, width_turns: float) -> _Waveform:
    """Return a pulse, or a square, sine or irregular wave. It may repeat, or be upside down."""
    peaks = 1
    if random.random() < 0.25:
        peaks = min(round(draw_log_uniform(random, 2, 30)), survey.bins // 3)
    own_harmonics = survey.harmonics / peaks
    count = len(own_harmonics)
    match draw_key(random, _WAVEFORM_PROBABILITIES):
        case "pulse":
            shape = make_gaussian_pulse(own_harmonics, width_turns)
        case "square":
            shape = np.sinc(own_harmonics * width_turns).astype(complex)
        case "sine":
            shape = np.zeros(count, complex)
            shape[own_harmonics == 1] = 1
            shape[own_harmonics == 2] = random.normal(0, 0.2)
            width_turns = _SINE_WIDTH_TURNS
        case _:
            complex_noise = random.standard_normal(count) + 1j * random.standard_normal(count)
            shape = complex_noise * np.maximum(own_harmonics, 1) ** -random.uniform(0.5, 2)
    shape[survey.harmonics % peaks != 0] = 0
    shape = shape * np.exp(-2j * np.pi * own_harmonics * random.random())
    is_upside_down = random.random() < 0.15
    return _Waveform(-shape if is_upside_down else shape, width_turns / peaks)


def _draw_periodic(
    random: Generator,
    survey: Survey,
    kind: str,
    period_s: float,
    dm: float,
    band_gains: Floats | None = None,
    is_narrow: bool = False,
) -> Source:
    """Return undispersed periodic RFI that was found at this period and DM.

    It is broadband unless `band_gains` gives its strength in each sub-band.
    """
    if band_gains is None:
        band_fraction = 1.0 if random.random() < 0.7 else random.uniform(0.2, 1)
        band_gains = _draw_band_gains(random, survey, band_fraction)
    modulation = draw_log_uniform(random, 0.03, 1)
    in_time = np.exp(modulation * draw_smooth_curve(random, survey.subints, 0.1))
    is_intermittent = random.random() < 0.2
    if is_intermittent:
        in_time *= draw_on_off_pattern(random, survey.subints, random.uniform(0.2, 1))
    is_radar = random.random() < 0.12
    if is_radar:
        width_turns = draw_log_uniform(random, 0.005, 0.08)
    else:
        width_turns = min(draw_log_normal(random, 0.2, 0.9), _SINE_WIDTH_TURNS)
    jitter_turns = width_turns * draw_log_uniform(random, 0.005, 0.3)
    residuals_turns = random.normal(0, jitter_turns, survey.subints)
    gains = np.outer(in_time, band_gains)
    return _draw_undispersed(
        random, survey, kind, period_s, dm, width_turns, gains, residuals_turns, is_narrow
    )


def _draw_undispersed(
    random: Generator,
    survey: Survey,
    kind: str,
    period_s: float,
    dm: float,
    width_turns: float,
    gains: Floats,
    residuals_turns: Floats,
    is_narrow: bool = False,
) -> Source:
    """Return a signal whose true DM is 0, as it appears in a cube that was dedispersed at `dm`.

    `gains` and `residuals_turns` are as in `Signal`. `is_narrow` is for RFI in narrow lines.
    """
    waveform = _draw_waveform(random, survey, width_turns)
    if dm == 0:
        dm = _draw_dm_near_zero(random, survey, period_s, waveform.width_turns)
    delays_turns = -dm * survey.delays_s_per_dm / period_s
    # Filters and reflections delay some frequencies a little, which looks like a small DM.
    seen_width_turns = max(waveform.width_turns, 1 / survey.bins)
    ripple_turns = seen_width_turns * draw_log_uniform(random, 0.003, 0.17)
    delays_turns += ripple_turns * draw_smooth_curve(random, survey.subbands, 0.4)
    subband_smearing_turns = dm * survey.sweep_s_per_dm / survey.subbands / period_s
    if is_narrow:  # One line is not smeared by dedispersing the sub-band around it.
        subband_smearing_turns *= random.choice([0, 0.1, 1]) / max(subband_smearing_turns, 1)
        if random.random() < 0.5:  # Of many trial DMs, some happen to align the lines.
            delays_turns = random.normal(0, 0.3 * waveform.width_turns, survey.subbands)
    smeared = waveform.harmonics * np.sinc(subband_smearing_turns * survey.harmonics)
    signal = Signal(delay_subbands(smeared, delays_turns, survey), gains, residuals_turns)
    snr = _FAINTEST_RFI_SNR * min(random.random() ** (-1 / _RFI_SNR_COUNTS_SLOPE), 3000)
    return Source(kind, period_s, dm, signal, snr, seen_width_turns)


def _draw_dm_near_zero(
    random: Generator, survey: Survey, period_s: float, width_turns: float
) -> float:
    """Return the trial DM at which a search finds a signal of DM 0: within its resolution of 0."""
    is_exact = random.random() < (0.7 if survey.subbands == 1 else 0.4)
    if is_exact:
        return 0.0
    dm_resolution = width_turns * period_s / survey.sweep_s_per_dm
    return min(abs(random.normal(0, 0.1 * dm_resolution)), survey.highest_dm)


def _add_phase_wander(
    random: Generator, survey: Survey, source: Source, size_turns: float
) -> Source:
    """Return the source with a phase that wanders by about this much, or less if it is narrow."""
    assert source.signal is not None
    path = draw_smooth_curve(random, survey.subints, draw_log_uniform(random, 0.05, 0.5))
    if random.random() < 0.3:  # The frequency itself wanders, so the phase error accumulates.
        on_off = draw_on_off_pattern(random, survey.subints, random.uniform(0.3, 1))
        path = np.cumsum(path * on_off) / 4
    wander_turns = size_turns * path * math.sqrt(source.width_turns / _SINE_WIDTH_TURNS)
    residuals_turns = source.signal.residuals_turns + wander_turns
    return replace(source, signal=replace(source.signal, residuals_turns=residuals_turns))
