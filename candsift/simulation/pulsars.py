"""Pulsars: their spin, pulse shapes and everything that the interstellar medium does to them."""

import math

import numpy as np
from numpy.random import Generator

from candsift.candidate import Floats
from candsift.dispersion import compute_channel_smearing_s
from candsift.simulation.signal import (
    Signal,
    Source,
    draw_on_off_pattern,
    draw_smooth_noise,
    make_gaussian_pulse,
)
from candsift.simulation.survey import Survey, draw_log_normal, draw_log_uniform

FAINTEST_SNR = 7.0
LEAST_DM = 1.5
SHORTEST_FOLD_S = 8e-4
# A pulsar smeared to less than this share of its S/N would seldom be found.
_LEAST_SURVIVING = 0.2
_FASTEST_SPIN_S = 0.0013
_MOST_TRIES = 30


def draw_pulsar(random: Generator, survey: Survey) -> Source:
    while not (source := _if_findable(random, survey, None)):
        pass
    return source


def draw_pulsar_at_period(random: Generator, survey: Survey, period_s: float) -> Source | None:
    """None if this survey could hardly find a pulsar at that period."""
    tries = (_if_findable(random, survey, period_s) for _ in range(_MOST_TRIES))
    return next(filter(None, tries), None)


def _if_findable(random: Generator, survey: Survey, fold_period: float | None) -> Source | None:
    period, dm = fold_period or draw_spin_period(random), _dm(random, survey)
    width = _intrinsic_width(random, period)
    times, peaks = _fold_ratio(random, width)
    if fold_period:
        period *= times / peaks
    fold_period = period * peaks / times
    # Only every `times`-th harmonic of the pulsar survives such a fold, at every `peaks`-th.
    is_kept = survey.harmonics % peaks == 0
    own = survey.harmonics * times / peaks
    intrinsic = _components(random, own, width, period) * is_kept * (own > 0)
    smearing, smeared_turns = _smearing(random, survey, own, period, dm)
    shape = intrinsic * smearing * _high_pass(random, survey)
    surviving = np.linalg.norm(shape.mean(axis=0)) / (np.linalg.norm(intrinsic) + 1e-300)
    if not (surviving > random.uniform(_LEAST_SURVIVING, 0.6) and fold_period > SHORTEST_FOLD_S):
        return None
    seen_width = min(math.hypot(width, smeared_turns) * times / peaks, 0.5 / peaks)
    seen_width = max(seen_width, 1 / survey.bins)
    # A fold at a harmonic, or at a slightly wrong DM, leaves the sub-bands aslant.
    slant_widths = random.choice([0, 0.8 if times + peaks > 2 else 0.25, 1.2], p=[0.67, 0.3, 0.03])
    slant = random.normal(0, min(seen_width * slant_widths, 0.15))
    slants = slant * np.linspace(-0.5, 0.5, survey.subbands) ** random.integers(1, 3)
    shape = shape * np.exp(-2j * np.pi * np.outer(slants, survey.harmonics))
    signal = Signal(
        shape, _gains(random, survey, period, dm), _drift(random, survey, period, seen_width)
    )
    kind = "pulsar" if times == peaks else "pulsar_harmonic"
    snr, acceleration = _snr(random, peaks), _acceleration(random, period)
    return Source(kind, fold_period, dm, signal, snr, seen_width, acceleration)


def _acceleration(random: Generator, period_s: float) -> float:
    """Tight orbits are the best finds, so there are far more of them here than in the sky."""
    if random.random() < (0.3 if period_s < 0.2 else 0.04):
        return random.choice([-1, 1]) * draw_log_uniform(random, 3, 2000 if period_s < 0.2 else 400)
    return random.normal(0, 0.3)


def draw_spin_period(random: Generator) -> float:
    family = random.random()
    if family < 0.2:
        period_s = draw_log_normal(random, 0.004, 0.5)
        return max(period_s, _FASTEST_SPIN_S**2 / period_s)
    if family < 0.32:
        return draw_log_uniform(random, 0.008, 0.15)
    return (
        min(draw_log_normal(random, 0.55, 0.85), 25)
        if family < 0.98
        else draw_log_uniform(random, 2, 25)
    )


def _dm(random: Generator, survey: Survey) -> float:
    if survey.is_events:
        return 0.0
    if random.random() < 0.05:
        return draw_log_uniform(random, LEAST_DM, 20)
    dm = draw_log_normal(random, 150 * (survey.centre_mhz / 1400) ** 0.65, 0.9)
    return min(max(dm, LEAST_DM), survey.highest_dm)


def _intrinsic_width(random: Generator, period_s: float) -> float:
    if random.random() < 0.06 and period_s < 2:
        return random.uniform(0.08, 0.35)
    return min(draw_log_normal(random, 0.022 * period_s**-0.25, 0.55), 0.4)


def _fold_ratio(random: Generator, width_turns: float) -> tuple[int, int]:
    """(a, b) for a fold at a/b times the spin frequency, which shows b peaks."""
    if random.random() < 0.8:
        return 1, 1
    times = min(int(random.geometric(0.35)), max(int(0.5 / width_turns), 1))
    peaks = int(random.geometric(0.5)) if random.random() < 0.85 else int(random.integers(4, 13))
    common = math.gcd(times, peaks)
    return times // common, peaks // common


def _components(random: Generator, harmonics: Floats, width: float, period_s: float) -> np.ndarray:
    shape = make_gaussian_pulse(harmonics, width)
    for _ in range(random.choice(4, p=[0.5, 0.25, 0.15, 0.1])):
        beside = make_gaussian_pulse(
            harmonics, width * draw_log_normal(random, 0.9, 0.5), random.normal(0, 1.3 * width)
        )
        shape += random.uniform(0.1, 1) * beside
    for _ in range(2):
        if random.random() < (0.25 if period_s < 0.06 else 0.03):
            phase = (
                random.normal(0.5, 0.04) if random.random() < 0.5 else random.uniform(0.15, 0.85)
            )
            shape += random.uniform(0.1, 1) * make_gaussian_pulse(
                harmonics, width * draw_log_normal(random, 1, 0.4), phase
            )
    return shape * np.exp(-2j * np.pi * harmonics * random.random())


def _smearing(
    random: Generator, survey: Survey, harmonics: Floats, period_s: float, dm: float
) -> tuple[np.ndarray, float]:
    """[sub-band, harmonic] losses to dispersion in a channel, sampling and scattering."""
    if survey.is_events:
        return np.ones((1, len(harmonics))), 0.0
    freqs_mhz = survey.freqs_mhz - survey.bandwidth_mhz / survey.subbands / 2
    channel_s = compute_channel_smearing_s(dm, survey.channel_width_mhz, freqs_mhz)
    channel_s *= 0.02 if survey.is_coherent else 1
    # Bhat et al. (2004) give the scattering time, in ms, to within a factor of about 6.
    log_dm = math.log10(dm)
    log_tail = -6.46 + 0.154 * log_dm + 1.07 * log_dm**2 + random.normal(-0.2, 0.8)
    tail_s = 1e-3 * 10**log_tail * (freqs_mhz / 1000) ** -3.86
    frequency_hz = harmonics / period_s
    losses = np.sinc(np.outer(channel_s, frequency_hz)) * np.sinc(
        survey.sample_time_s * frequency_hz
    )
    total_s = math.hypot(np.median(channel_s), np.median(tail_s), survey.sample_time_s)
    return losses / (1 + 2j * np.pi * np.outer(tail_s, frequency_hz)), total_s / period_s


def _high_pass(random: Generator, survey: Survey) -> Floats:
    """Baseline removal and zero-DM filtering leave dips beside the pulse."""
    corner = draw_log_uniform(random, 0.3, 4) if random.random() < 0.12 else 1e-3
    return 1 - np.exp(-((survey.harmonics / corner) ** 2))


def _gains(random: Generator, survey: Survey, period_s: float, dm: float) -> Floats:
    size = (survey.subints, survey.subbands)
    pulses_a_row = max(survey.duration_s / survey.subints / period_s, 1)
    flicker = min(draw_log_normal(random, 0.8, 0.6) / math.sqrt(pulses_a_row), 1.2)
    in_time = np.exp(flicker * random.standard_normal(survey.subints))
    if random.random() < 0.3:  # Slow scintillation, the ionosphere, or drifting through the beam.
        in_time *= np.exp(random.uniform(0.1, 0.7) * draw_smooth_noise(random, size[:1], (0.3,)))
    if random.random() < 0.12:  # Nulls and eclipses.
        in_time *= draw_on_off_pattern(random, survey.subints, random.uniform(0.25, 0.95))
    spectrum = (survey.freqs_mhz / survey.centre_mhz) ** random.normal(-1.2, 1.4)
    gains = np.outer(in_time, spectrum)
    scintle_mhz = (
        draw_log_normal(random, 150 * (max(dm, 1) / 10) ** -2.2, 1.2)
        * (survey.centre_mhz / 1400) ** 4.4
    )
    depth = math.sqrt(min(scintle_mhz * survey.subbands / survey.bandwidth_mhz, 1))
    if depth > 0.1 and not survey.is_events:
        scales = (draw_log_uniform(random, 0.1, 2), min(scintle_mhz / survey.bandwidth_mhz, 1))
        field = (
            draw_smooth_noise(random, size, scales) ** 2
            + draw_smooth_noise(random, size, scales) ** 2
        )
        gains *= 1 + 0.95 * depth * (field / 2 - 1)
    return gains


def _drift(random: Generator, survey: Survey, period_s: float, width_turns: float) -> Floats:
    """Pulse jitter, and the part of an orbit that the fold's P and Ṗ leave behind."""
    drift = random.normal(0, width_turns * draw_log_uniform(random, 0.01, 0.2), survey.subints)
    if random.random() < (0.3 if period_s < 0.1 else 0.08):
        orbits = random.uniform(0.3, 1.6)
        wave = np.sin(2 * np.pi * (orbits * survey.times + random.random()))
        drift += min(width_turns * draw_log_uniform(random, 0.1, 1.5), 0.15) * wave
    return drift


def _snr(random: Generator, peaks: int) -> float:
    # A many-peaked fold is only ever found because the pulsar is bright.
    faintest = FAINTEST_SNR * peaks**0.3
    if random.random() < 0.85:
        return faintest * min(random.random() ** (-1 / 0.95), 3000)
    return draw_log_uniform(random, 30, 20_000)
