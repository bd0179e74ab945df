"""Candidates that are not pulsars: kinds of radio interference, and peaks in the noise."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from candsift.candidate import LIGHT_M_PER_S, Floats
from candsift.simulation.signal import (
    Signal,
    Source,
    draw_on_off_pattern,
    draw_smooth_noise,
    make_gaussian_pulse,
)
from candsift.simulation.survey import Survey, draw_log_normal, draw_log_uniform


def noise_peak(random: Generator, survey: Survey) -> Source:
    """No signal: the fold gives it the excess for which a search of many trials chose it."""
    shortest, longest = ((7e-4, 0.02), (0.003, 0.5), (0.1, 15))[
        random.choice(3, p=[0.45, 0.42, 0.13])
    ]
    period = max(draw_log_uniform(random, shortest, longest), 4 * survey.sample_time_s)
    return Source("noise", period, _any_dm(random, survey))


def red_noise(random: Generator, survey: Survey) -> Source:
    """A wandering baseline, with another phase in every row, folded at a long period."""
    period = draw_log_uniform(random, 0.15, 20)
    width = random.uniform(0.1, 0.5)
    drift = random.normal(0, draw_log_uniform(random, 0.08, 1), survey.subints)
    gains = np.outer(random.rayleigh(size=survey.subints), _band(random, survey, 1.0))
    return _undispersed(
        random, survey, "red_noise", period, width, _any_dm(random, survey), gains, drift
    )


def zero_dm(random: Generator, survey: Survey) -> Source:
    return _periodic(random, survey, "zero_dm", _rfi_period(random), 0.0)


def false_dm(random: Generator, survey: Survey) -> Source:
    """Undispersed, but found at a trial DM whose sweep it is wide or bright enough to survive."""
    period = _rfi_period(random)
    dm = min(
        draw_log_uniform(random, 0.02, 4) * period / survey.sweep_s,
        survey.highest_dm * random.random(),
    )
    # A search of one time series reports the trial where the signal was strongest.
    return _periodic(random, survey, "false_dm", period, dm if survey.subbands > 1 else 0.0)


def mains(random: Generator, survey: Survey) -> Source:
    frequency_hz = (
        random.choice([50, 60])
        * random.normal(1, 5e-4)
        * random.geometric(0.4)
        / random.geometric(0.7)
    )
    source = _periodic(random, survey, "mains", 1 / frequency_hz, 0.0)
    return _wandering(random, survey, source, draw_log_uniform(random, 0.03, 1.5))


def drifting(random: Generator, survey: Survey) -> Source:
    source = _periodic(random, survey, "drifting", _rfi_period(random), 0.0)
    return _wandering(random, survey, source, draw_log_uniform(random, 0.15, 2))


def narrow_band(random: Generator, survey: Survey) -> Source:
    """In so few channels that any DM fits it."""
    if survey.subbands == 1:
        return zero_dm(random, survey)
    gains = np.zeros(survey.subbands)
    for _ in range(random.geometric(0.65) if survey.subbands >= 16 else 1):
        first = random.integers(survey.subbands)
        count = round(
            survey.subbands * draw_log_uniform(random, 0.005, 0.16) + 0.5 * random.random()
        )
        gains[first : first + max(count, 1)] = draw_log_normal(random, 1, 0.7)
    is_lit = gains > 0
    gains *= np.exp(random.normal(0, 0.5, survey.subbands))
    dm = _any_dm(random, survey) if random.random() < 0.8 else 0.0
    source = _periodic(random, survey, "narrow_band", _rfi_period(random), dm, gains, is_lit.mean())
    return _wandering(random, survey, source, draw_log_uniform(random, 0.002, 1))


def burst(random: Generator, survey: Survey) -> Source:
    """Periodic while it lasts, or a few lone spikes."""
    period = draw_log_uniform(random, 0.005, 15)
    is_lone = random.random() < 0.5
    share_on = draw_log_uniform(random, 0.01, 0.12) if is_lone else random.uniform(0.08, 0.6)
    in_time = draw_on_off_pattern(random, survey.subints, share_on) * random.lognormal(
        0, 0.7, survey.subints
    )
    gains = np.outer(in_time, _band(random, survey, random.choice([1, 1, random.uniform(0.05, 1)])))
    drift = random.random(survey.subints) * (is_lone and random.random() < 0.7)
    width = draw_log_uniform(random, 0.005, 0.3)
    dm = min(abs(random.normal(0, 2 * width)) * period / survey.sweep_s, survey.highest_dm)
    dm = dm if random.random() < 0.5 and (is_lone or survey.subbands > 1) else 0.0
    return _undispersed(random, survey, "burst", period, width, dm, gains, drift)


def impulsive(random: Generator, survey: Survey) -> Source:
    """What a zero-DM filter leaves of bursts: as much below 0 as above, in some part of the band.

    They come at any phase. A wide search in Ṗ and DM lines up the few strongest.
    """
    period, width = draw_log_uniform(random, 0.2, 10), draw_log_uniform(random, 0.01, 0.4)
    strengths = random.lognormal(0, random.uniform(0.3, 1.5), survey.subints)
    scales = (draw_log_uniform(random, 0.01, 1), draw_log_uniform(random, 0.1, 1))
    spectra = draw_smooth_noise(random, (survey.subints, survey.subbands), scales)
    if survey.subbands > 1:
        spectra -= spectra.mean(axis=1, keepdims=True)
    drift = random.normal(0, draw_log_uniform(random, 0.15, 1), survey.subints)
    dm = min(draw_log_uniform(random, 0.2, 6) * width * period / survey.sweep_s, survey.highest_dm)
    source = _undispersed(
        random, survey, "impulsive", period, width, dm, strengths[:, None] * spectra, drift
    )
    return replace(source, snr=draw_log_uniform(random, 4, 200))


def ramp(random: Generator, survey: Survey) -> Source:
    """A baseline that keeps rising or falling, which folds into a sawtooth at any long period."""
    period = draw_log_uniform(random, 0.5, 15)
    dm = min(draw_log_uniform(random, 0.02, 1) * period / survey.sweep_s, survey.highest_dm)
    slopes = random.normal(0, 1) + draw_smooth_noise(random, (survey.subints,), (0.2,))
    shape = np.exp(2j * np.pi * np.outer(dm * survey.delays_s / period, survey.harmonics))
    shape *= 1j / np.maximum(survey.harmonics, 1)
    signal = Signal(shape, np.outer(slopes, _band(random, survey, 1.0)), np.zeros(survey.subints))
    return Source("ramp", period, dm, signal, draw_log_uniform(random, 5, 300), 0.4)


def comb(random: Generator, survey: Survey) -> Source:
    """Lines all across the band, which some trial DM lines up, from a poor clock like the mains."""
    if survey.subbands < 8:
        return drifting(random, survey)
    gains = random.lognormal(0, random.uniform(1.3, 2.8), survey.subbands)
    period = draw_log_uniform(random, 0.002, 0.3)
    source = _periodic(random, survey, "comb", period, _any_dm(random, survey), gains, 0.5)
    return _wandering(random, survey, source, draw_log_uniform(random, 0.25, 2.5))


def swept_radar(random: Generator, survey: Survey) -> Source:
    """A chirp that passes for dispersion. It is kept out of training, to test adapting on."""
    period = random.choice([0.0412, 0.0824, 0.1236, 0.2060]) * random.normal(1, 0.01)
    width = random.uniform(0.08, 0.2)
    chirp = random.normal(0, 0.03) * np.linspace(-1, 1, survey.subbands) ** 2
    square = np.sinc(survey.harmonics * width) * np.exp(
        -2j * np.pi * survey.harmonics * random.random()
    )
    shape = square * np.exp(-2j * np.pi * np.outer(chirp, survey.harmonics))
    gains = np.outer(np.ones(survey.subints), _band(random, survey, random.uniform(0.6, 1)))
    signal = Signal(shape, gains, random.normal(0, 0.01, survey.subints))
    dm = draw_log_normal(random, 0.03, 0.25) / survey.sweep_s
    return Source("swept_radar", period, dm, signal, draw_log_uniform(random, 10, 80), width)


KINDS: dict[Callable[[Generator, Survey], Source], float] = {
    noise_peak: 0.5,
    zero_dm: 0.06,
    false_dm: 0.07,
    narrow_band: 0.1,
    burst: 0.06,
    drifting: 0.03,
    mains: 0.03,
    red_noise: 0.05,
    impulsive: 0.05,
    ramp: 0.01,
    comb: 0.04,
}
# Signals that keep their frequency are mostly found with no acceleration.
_STEADY_KINDS = ("zero_dm", "false_dm", "narrow_band", "mains", "comb")


def draw_non_pulsar(random: Generator, survey: Survey) -> Source:
    make = list(KINDS)[random.choice(len(KINDS), p=list(KINDS.values()))]
    source = (noise_peak if survey.is_events else make)(random, survey)
    if source.kind in _STEADY_KINDS and random.random() < 0.7:
        return source
    # z is the drift of the highest harmonic summed, and is ḟ·T² for that harmonic.
    z = random.uniform(-1, 1) * survey.highest_z / 2 ** random.integers(4)
    return replace(source, acceleration=z * LIGHT_M_PER_S * source.period_s / survey.duration_s**2)


def draw_added_rfi(random: Generator, survey: Survey) -> tuple[str, Signal]:
    """Undispersed interference that has nothing to do with the fold's period, and its kind."""
    n_subints = survey.subints
    # In a time series, a periodic signal would be the candidate, and at DM 0.
    kinds = ["bursts", "gain"] + ["periodic", "hum"] * (survey.subbands >= 8)
    kind = kinds[random.integers(len(kinds))]
    in_time, drift = np.ones(n_subints), random.random(n_subints)
    in_band = _band(random, survey, 1.0)
    shape = np.tile(
        _waveform(random, survey, draw_log_uniform(random, 0.05, 0.5))[0], (survey.subbands, 1)
    )
    if kind == "bursts":
        in_time = np.zeros(n_subints)
        count = min(random.geometric(0.3), n_subints // 4 + 1)
        in_time[random.integers(n_subints, size=count)] = random.lognormal(0, 0.7, count)
        shape[:] = make_gaussian_pulse(survey.harmonics, draw_log_uniform(random, 0.01, 0.2))
    elif kind == "gain":
        slopes = np.maximum(survey.harmonics, 1) ** -random.uniform(0.8, 2)
        jumble = random.standard_normal((n_subints, len(slopes), 2)) @ [1, 1j]
        gains = np.outer(in_time, in_band ** random.random())
        return kind, Signal(np.ones_like(shape), gains, drift, jumble * slopes)
    else:  # Near enough to the fold's period for its search to lock on.
        drift = random.normal(0, 0.8) * survey.times
        drift += draw_log_uniform(random, 0.003, 0.2) * draw_smooth_noise(
            random, (n_subints,), (0.3,)
        )
    if kind == "hum":
        in_band = np.zeros(survey.subbands)
        count = min(int(random.integers(1, 4)), survey.subbands // 6)
        in_band[random.integers(survey.subbands, size=count)] = random.lognormal(0, 0.4, count)
        if random.random() < 0.6:
            shape *= np.exp(
                -2j * np.pi * np.outer(random.random(survey.subbands), survey.harmonics)
            )
    return kind, Signal(shape, np.outer(in_time, in_band), drift)


def _rfi_period(random: Generator) -> float:
    return draw_log_uniform(random, 8e-4, 15)


def _any_dm(random: Generator, survey: Survey) -> float:
    if survey.is_events:
        return 0.0
    if random.random() < 0.5:
        return random.uniform(0, 0.6 * survey.highest_dm)
    return draw_log_uniform(random, 0.5, survey.highest_dm)


def _band(random: Generator, survey: Survey, share_lit: float) -> Floats:
    ripple = random.uniform(0, 1) * draw_smooth_noise(
        random, (survey.subbands,), (draw_log_uniform(random, 0.02, 1),)
    )
    return np.exp(ripple) * draw_on_off_pattern(random, survey.subbands, share_lit)


def _waveform(random: Generator, survey: Survey, width: float) -> tuple[np.ndarray, float]:
    """A pulse, a square wave, a sine or a jumble; perhaps inverted, perhaps several to the turn."""
    peaks = 1
    if random.random() < 0.25:
        peaks = min(round(draw_log_uniform(random, 2, 30)), survey.bins // 3)
    own = survey.harmonics / peaks
    match random.choice(4, p=[0.4, 0.2, 0.2, 0.2]):
        case 0:
            shape = make_gaussian_pulse(own, width)
        case 1:
            shape = np.sinc(own * width) + 0j
        case 2:
            shape, width = (own == 1) + (own == 2) * random.normal(0, 0.2) + 0j, 0.5
        case _:
            jumble = random.standard_normal(len(own)) + 1j * random.standard_normal(len(own))
            shape = jumble * np.maximum(own, 1) ** -random.uniform(0.5, 2)
    shape = shape * (survey.harmonics % peaks == 0) * np.exp(-2j * np.pi * own * random.random())
    return shape * (-1 if random.random() < 0.15 else 1), width / peaks


def _periodic(
    random: Generator,
    survey: Survey,
    kind: str,
    period_s: float,
    dm: float,
    in_band: Floats | None = None,
    share_lit: float = 1.0,
) -> Source:
    if in_band is None:
        in_band = _band(random, survey, 1.0 if random.random() < 0.7 else random.uniform(0.2, 1))
    in_time = np.exp(
        draw_log_uniform(random, 0.03, 1) * draw_smooth_noise(random, (survey.subints,), (0.1,))
    )
    if random.random() < 0.2:
        in_time *= draw_on_off_pattern(random, survey.subints, random.uniform(0.2, 1))
    is_radar = random.random() < 0.12
    width = (
        draw_log_uniform(random, 0.005, 0.08)
        if is_radar
        else min(draw_log_normal(random, 0.2, 0.9), 0.5)
    )
    drift = random.normal(0, width * draw_log_uniform(random, 0.005, 0.3), survey.subints)
    gains = np.outer(in_time, in_band)
    return _undispersed(random, survey, kind, period_s, width, dm, gains, drift, share_lit < 1)


def _undispersed(
    random: Generator,
    survey: Survey,
    kind: str,
    period_s: float,
    width: float,
    dm: float,
    gains: Floats,
    drift: Floats,
    is_narrow: bool = False,
) -> Source:
    """A signal of DM 0 in a cube that was dedispersed at `dm`."""
    waveform, width = _waveform(random, survey, width)
    if dm == 0:  # The trial that wins is within the signal's own DM resolution of 0.
        resolution = width * period_s / survey.sweep_s
        is_exact = random.random() < (0.7 if survey.subbands == 1 else 0.4)
        dm = 0.0 if is_exact else min(abs(random.normal(0, 0.1 * resolution)), survey.highest_dm)
    turns = -dm * survey.delays_s / period_s
    # Filters and reflections delay some frequencies a little, which passes for a small DM.
    seen_width = max(width, 1 / survey.bins)
    turns += (
        seen_width
        * draw_log_uniform(random, 0.003, 0.17)
        * draw_smooth_noise(random, turns.shape, (0.4,))
    )
    within_subband = dm * survey.sweep_s / survey.subbands / period_s
    if is_narrow:  # One line is not smeared by dedispersing the sub-band around it.
        within_subband *= random.choice([0, 0.1, 1]) / max(within_subband, 1)
        if random.random() < 0.5:  # Of many trial DMs, some happen to line its parts up.
            turns = random.normal(0, 0.3 * width, survey.subbands)
    smeared = waveform * np.sinc(within_subband * survey.harmonics)
    shape = smeared * np.exp(-2j * np.pi * np.outer(turns, survey.harmonics))
    snr = 6 * min(random.random() ** (-1 / 0.75), 3000)
    return Source(kind, period_s, dm, Signal(shape, gains, drift), snr, seen_width)


def _wandering(random: Generator, survey: Survey, source: Source, turns: float) -> Source:
    assert source.signal is not None
    path = draw_smooth_noise(random, (survey.subints,), (draw_log_uniform(random, 0.05, 0.5),))
    if random.random() < 0.3:  # The frequency itself wanders, so the phase can run away.
        path = (
            np.cumsum(path * draw_on_off_pattern(random, survey.subints, random.uniform(0.3, 1)))
            / 4
        )
    drift = source.signal.drift_turns + turns * path * math.sqrt(source.width_turns / 0.5)
    return replace(source, signal=replace(source.signal, drift_turns=drift))
