"""Draw pulsars: their spin, their pulse shapes, and what the interstellar medium does to them."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from candsift.candidate import Floats
from candsift.dispersion import compute_channel_smearing_s
from candsift.simulation.signal import (
    Signal,
    Source,
    delay_subbands,
    draw_on_off_pattern,
    draw_smooth_curve,
    draw_smooth_noise,
    make_gaussian_pulse,
)
from candsift.simulation.survey import L_BAND_MHZ, Survey, draw_log_normal, draw_log_uniform

SHORTEST_FOLD_S = 8e-4
_FASTEST_SPIN_S = 0.0013
_SLOWEST_SPIN_S = 25
_FAINTEST_SNR = 7.0
# The number of pulsars above an S/N falls as S/N to the power of minus this.
_SNR_COUNTS_SLOPE = 0.95
_LEAST_DM = 1.5
_L_BAND_MEDIAN_DM = 150
# The median duty cycle at a period of 1 s, and the power of the period that it scales with.
_DUTY_CYCLE_AT_1_S = 0.022
_DUTY_CYCLE_INDEX = -0.25
# Flux density goes as frequency to the power of the spectral index.
_SPECTRAL_INDEX_MEAN = -1.2
_SPECTRAL_INDEX_SIGMA = 1.4
# Bhat et al. (2004) give the scattering time τ to within a factor of about 6:
# log₁₀(τ/ms) = a + b log₁₀ DM + c (log₁₀ DM)² + index × log₁₀(ν/GHz).
_SCATTERING_A, _SCATTERING_B, _SCATTERING_C = -6.46, 0.154, 1.07
_SCATTERING_FREQUENCY_INDEX = -3.86
# The scintillation bandwidth at L band and a DM of 10 pc/cm³, and its Kolmogorov power laws.
_SCINTILLATION_BANDWIDTH_MHZ = 150
_SCINTILLATION_REFERENCE_DM = 10
_SCINTILLATION_DM_INDEX = -2.2
_SCINTILLATION_FREQUENCY_INDEX = 4.4
# Coherent dedispersion leaves this fraction of the smearing in a channel.
_COHERENT_SMEARING_FRACTION = 0.02
# A pulsar that is smeared to less than this fraction of its S/N would seldom be found.
_LEAST_SURVIVING_FRACTION = 0.2
_MOST_TRIES = 30


class _FoldRatio(NamedTuple):
    """A fold at `harmonic / peaks` times the spin frequency, whose profile has `peaks` peaks."""

    harmonic: int
    peaks: int


def draw_pulsar(random: Generator, survey: Survey) -> Source:
    """Return a random pulsar that this survey could find."""
    while True:
        pulsar = _try_to_draw_pulsar(random, survey, None)
        if pulsar is not None:
            return pulsar


def draw_pulsar_at_period(random: Generator, survey: Survey, period_s: float) -> Source | None:
    """Return a random pulsar folded at this period, or None if the survey could hardly find one."""
    for _ in range(_MOST_TRIES):
        pulsar = _try_to_draw_pulsar(random, survey, period_s)
        if pulsar is not None:
            return pulsar
    return None


def draw_spin_period(random: Generator) -> float:
    """Return the spin period of a random pulsar, in seconds."""
    percentile = random.random()
    if percentile < 0.2:  # Millisecond pulsars.
        period_s = draw_log_normal(random, 0.004, 0.5)
        # A period below the limit is reflected about it, in its logarithm.
        return max(period_s, _FASTEST_SPIN_S**2 / period_s)
    if percentile < 0.32:  # Young and mildly recycled pulsars.
        return draw_log_uniform(random, 0.008, 0.15)
    if percentile < 0.98:  # Ordinary pulsars.
        return min(draw_log_normal(random, 0.55, 0.85), _SLOWEST_SPIN_S)
    return draw_log_uniform(random, 2, _SLOWEST_SPIN_S)


def _try_to_draw_pulsar(
    random: Generator, survey: Survey, wanted_fold_period_s: float | None
) -> Source | None:
    """Draw one pulsar, and return it unless it is too fast or too smeared for the survey."""
    spin_period_s = wanted_fold_period_s or draw_spin_period(random)
    dm = _draw_dm(random, survey)
    width_turns = _draw_intrinsic_width(random, spin_period_s)
    ratio = _draw_fold_ratio(random, width_turns)
    if wanted_fold_period_s:
        spin_period_s *= ratio.harmonic / ratio.peaks
    fold_period_s = spin_period_s * ratio.peaks / ratio.harmonic

    # Harmonic k of the fold is harmonic k × ratio of the spin. It is empty unless that is whole.
    spin_harmonics = survey.harmonics * ratio.harmonic / ratio.peaks
    is_present = (survey.harmonics % ratio.peaks == 0) & (spin_harmonics > 0)
    profile = _draw_profile(random, spin_harmonics, width_turns, spin_period_s)
    intrinsic = np.where(is_present, profile, 0)
    smearing, smearing_turns = _draw_smearing(random, survey, spin_harmonics, spin_period_s, dm)
    shape = intrinsic * smearing * _draw_high_pass_filter(random, survey)
    # The tiny term avoids 0/0 where the fold has too few bins to hold any of the harmonics.
    surviving = np.linalg.norm(shape.mean(axis=0)) / (np.linalg.norm(intrinsic) + 1e-300)
    is_findable = surviving > random.uniform(_LEAST_SURVIVING_FRACTION, 0.6)
    if not (is_findable and fold_period_s > SHORTEST_FOLD_S):
        return None

    seen_width_turns = math.hypot(width_turns, smearing_turns) * ratio.harmonic / ratio.peaks
    seen_width_turns = max(min(seen_width_turns, 0.5 / ratio.peaks), 1 / survey.bins)
    is_harmonic = ratio.harmonic != ratio.peaks
    delays_turns = _draw_subband_delays(random, survey, seen_width_turns, is_harmonic)
    signal = Signal(
        shape=delay_subbands(shape, delays_turns, survey),
        gains=_draw_gains(random, survey, spin_period_s, dm),
        residuals_turns=_draw_timing_residuals(random, survey, spin_period_s, seen_width_turns),
    )
    return Source(
        kind="pulsar_harmonic" if is_harmonic else "pulsar",
        period_s=fold_period_s,
        dm=dm,
        signal=signal,
        snr=_draw_snr(random, ratio.peaks),
        width_turns=seen_width_turns,
        acceleration=_draw_acceleration(random, spin_period_s),
    )


def _draw_dm(random: Generator, survey: Survey) -> float:
    """Return a DM in pc/cm³. Surveys at higher frequencies find more distant pulsars."""
    if survey.is_events:
        return 0.0
    is_nearby = random.random() < 0.05
    if is_nearby:
        return draw_log_uniform(random, _LEAST_DM, 20)
    median_dm = _L_BAND_MEDIAN_DM * (survey.centre_mhz / L_BAND_MHZ) ** 0.65
    return min(max(draw_log_normal(random, median_dm, 0.9), _LEAST_DM), survey.highest_dm)


def _draw_intrinsic_width(random: Generator, period_s: float) -> float:
    """Return the main component's full width at half maximum, in turns, before smearing."""
    is_unusually_wide = random.random() < 0.06 and period_s < 2
    if is_unusually_wide:
        return random.uniform(0.08, 0.35)
    median_turns = _DUTY_CYCLE_AT_1_S * period_s**_DUTY_CYCLE_INDEX
    return min(draw_log_normal(random, median_turns, 0.55), 0.4)


def _draw_fold_ratio(random: Generator, width_turns: float) -> _FoldRatio:
    """Return the harmonic or sub-harmonic at which the search found the pulsar."""
    is_fundamental = random.random() < 0.8
    if is_fundamental:
        return _FoldRatio(harmonic=1, peaks=1)
    highest_harmonic = max(int(0.5 / width_turns), 1)  # A wide pulse has few harmonics.
    harmonic = min(int(random.geometric(0.35)), highest_harmonic)
    has_few_peaks = random.random() < 0.85
    peaks = int(random.geometric(0.5) if has_few_peaks else random.integers(4, 13))
    common_factor = math.gcd(harmonic, peaks)
    return _FoldRatio(harmonic // common_factor, peaks // common_factor)


def _draw_profile(
    random: Generator, harmonics: Floats, width_turns: float, period_s: float
) -> np.ndarray:
    """Return these harmonics of a profile that has Gaussian components and a random phase."""
    profile = make_gaussian_pulse(harmonics, width_turns)
    n_side_components = random.choice(4, p=[0.5, 0.25, 0.15, 0.1])
    for _ in range(n_side_components):
        component_width = width_turns * draw_log_normal(random, 0.9, 0.5)
        phase = random.normal(0, 1.3 * width_turns)
        profile += random.uniform(0.1, 1) * make_gaussian_pulse(harmonics, component_width, phase)
    interpulse_probability = 0.25 if period_s < 0.06 else 0.03
    for _ in range(2):
        if random.random() < interpulse_probability:
            is_opposite = random.random() < 0.5
            phase = random.normal(0.5, 0.04) if is_opposite else random.uniform(0.15, 0.85)
            height = random.uniform(0.1, 1)
            component_width = width_turns * draw_log_normal(random, 1, 0.4)
            profile += height * make_gaussian_pulse(harmonics, component_width, phase)
    return profile * np.exp(-2j * np.pi * harmonics * random.random())


def _draw_smearing(
    random: Generator, survey: Survey, harmonics: Floats, period_s: float, dm: float
) -> tuple[np.ndarray, float]:
    """Return the effect of dispersion within a channel, of sampling and of scattering.

    That is a complex factor for each [sub-band, harmonic], and the total smearing in turns.
    """
    if survey.is_events:
        return np.ones((1, len(harmonics))), 0.0
    freqs_mhz = survey.freqs_mhz - survey.bandwidth_mhz / survey.subbands / 2
    channel_s = compute_channel_smearing_s(dm, survey.channel_width_mhz, freqs_mhz)
    if survey.is_coherent:
        channel_s *= _COHERENT_SMEARING_FRACTION
    log_dm = math.log10(dm)
    log_scattering_ms = _SCATTERING_A + _SCATTERING_B * log_dm + _SCATTERING_C * log_dm**2
    log_scattering_ms += random.normal(-0.2, 0.8)
    freqs_ghz = freqs_mhz / 1000
    scattering_s = 1e-3 * 10**log_scattering_ms * freqs_ghz**_SCATTERING_FREQUENCY_INDEX

    # A boxcar of width t multiplies a harmonic of frequency f by sinc(f t), and an exponential
    # tail of length τ divides it by 1 + 2πi f τ.
    harmonics_hz = harmonics / period_s
    channel_loss = np.sinc(np.outer(channel_s, harmonics_hz))
    sampling_loss = np.sinc(survey.sample_time_s * harmonics_hz)
    factors = channel_loss * sampling_loss / (1 + 2j * np.pi * np.outer(scattering_s, harmonics_hz))
    total_s = math.hypot(np.median(channel_s), np.median(scattering_s), survey.sample_time_s)
    return factors, total_s / period_s


def _draw_high_pass_filter(random: Generator, survey: Survey) -> Floats:
    """Return a factor for each harmonic, for the dips that filtering leaves beside a pulse.

    Baseline removal and zero-DM filtering both do that. Without them, only harmonic 0 is removed.
    """
    is_filtered = random.random() < 0.12
    corner_harmonic = draw_log_uniform(random, 0.3, 4) if is_filtered else 1e-3
    return 1 - np.exp(-((survey.harmonics / corner_harmonic) ** 2))


def _draw_subband_delays(
    random: Generator, survey: Survey, width_turns: float, is_harmonic: bool
) -> Floats:
    """Return each sub-band's misalignment in turns, from a fold at a harmonic or a wrong DM."""
    slight_widths = 0.8 if is_harmonic else 0.25
    spread_widths = random.choice([0, slight_widths, 1.2], p=[0.67, 0.3, 0.03])
    across_band_turns = random.normal(0, min(width_turns * spread_widths, 0.15))
    exponent = random.integers(1, 3)  # A straight line or a parabola.
    return across_band_turns * np.linspace(-0.5, 0.5, survey.subbands) ** exponent


def _draw_gains(random: Generator, survey: Survey, period_s: float, dm: float) -> Floats:
    """Return the pulsar's relative brightness in each cell, [sub-integration, sub-band]."""
    pulses_per_subint = max(survey.duration_s / survey.subints / period_s, 1)
    modulation = min(draw_log_normal(random, 0.8, 0.6) / math.sqrt(pulses_per_subint), 1.2)
    in_time = np.exp(modulation * random.standard_normal(survey.subints))
    if random.random() < 0.3:  # Slow scintillation, the ionosphere, or drifting through the beam.
        in_time *= np.exp(random.uniform(0.1, 0.7) * draw_smooth_curve(random, survey.subints, 0.3))
    if random.random() < 0.12:  # Nulls and eclipses.
        in_time *= draw_on_off_pattern(random, survey.subints, random.uniform(0.25, 0.95))
    spectral_index = random.normal(_SPECTRAL_INDEX_MEAN, _SPECTRAL_INDEX_SIGMA)
    spectrum = (survey.freqs_mhz / survey.centre_mhz) ** spectral_index
    return np.outer(in_time, spectrum) * _draw_scintillation(random, survey, dm)


def _draw_scintillation(random: Generator, survey: Survey, dm: float) -> Floats:
    """Return the gain from diffractive scintillation in each cell, [sub-integration, sub-band]."""
    size = (survey.subints, survey.subbands)
    dm_factor = (max(dm, 1) / _SCINTILLATION_REFERENCE_DM) ** _SCINTILLATION_DM_INDEX
    frequency_factor = (survey.centre_mhz / L_BAND_MHZ) ** _SCINTILLATION_FREQUENCY_INDEX
    scintle_mhz = draw_log_normal(random, _SCINTILLATION_BANDWIDTH_MHZ * dm_factor, 1.2)
    scintle_mhz *= frequency_factor
    # A sub-band that holds n scintles is modulated by 1/√n.
    depth = math.sqrt(min(scintle_mhz * survey.subbands / survey.bandwidth_mhz, 1))
    if depth <= 0.1 or survey.is_events:
        return np.ones(size)
    scales = (draw_log_uniform(random, 0.1, 2), min(scintle_mhz / survey.bandwidth_mhz, 1))
    real = draw_smooth_noise(random, size, scales)
    imaginary = draw_smooth_noise(random, size, scales)
    intensity = (real**2 + imaginary**2) / 2  # Exponentially distributed, with a mean of 1.
    return 1 + 0.95 * depth * (intensity - 1)


def _draw_timing_residuals(
    random: Generator, survey: Survey, period_s: float, width_turns: float
) -> Floats:
    """Return how late the pulse is in each sub-integration, in turns.

    That is pulse jitter, and the part of an orbit that the fold's P and Ṗ do not remove.
    """
    jitter_turns = width_turns * draw_log_uniform(random, 0.01, 0.2)
    residuals_turns = random.normal(0, jitter_turns, survey.subints)
    orbit_probability = 0.3 if period_s < 0.1 else 0.08
    if random.random() < orbit_probability:
        n_orbits = random.uniform(0.3, 1.6)
        wave = np.sin(2 * np.pi * (n_orbits * survey.start_times + random.random()))
        residuals_turns += min(width_turns * draw_log_uniform(random, 0.1, 1.5), 0.15) * wave
    return residuals_turns


def _draw_snr(random: Generator, peaks: int) -> float:
    """Return an S/N from a power law or, now and then, that of a bright known pulsar."""
    # A fold with many peaks is only ever found because the pulsar is bright.
    faintest = _FAINTEST_SNR * peaks**0.3
    if random.random() < 0.85:
        return faintest * min(random.random() ** (-1 / _SNR_COUNTS_SLOPE), 3000)
    return draw_log_uniform(random, 30, 20_000)


def _draw_acceleration(random: Generator, period_s: float) -> float:
    """Return an acceleration in m/s².

    Tight orbits are the most valuable finds, so they are far commoner here than in the sky.
    """
    is_fast = period_s < 0.2
    is_in_tight_orbit = random.random() < (0.3 if is_fast else 0.04)
    if is_in_tight_orbit:
        return random.choice([-1, 1]) * draw_log_uniform(random, 3, 2000 if is_fast else 400)
    return random.normal(0, 0.3)
