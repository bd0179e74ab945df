"""Folds as .pfd files. This is the only part that uses candsift's simulator.

The simulator adds the noise, searches as prepfold does, and writes the file. A pulsar's period,
acceleration and pulse shape are worked out here.
"""

import math
import struct
from dataclasses import replace
from fractions import Fraction
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from candsift.readers import pfd_header
from candsift.simulation import writers
from candsift.simulation.folding import fold_source
from candsift.simulation.interference import draw_non_pulsar
from candsift.simulation.search import convert_offsets_to_spin, search_fold
from candsift.simulation.signal import Signal, Source
from candsift.simulation.survey import Survey
from year import telescope
from year.sky import SCATTERING_INDEX, Pulsar, compute_channel_smearing_s, draw_choice
from year.telescope import DURATION_S, LIGHT_M_PER_S, Pointing, Position

SUBBANDS = 16
SUBINTS = 16
FAST_BINS = 64
SLOW_BINS = 128
SLOW_PERIOD_S = 0.1
HIGHEST_Z = 200
FWHM_PER_SIGMA = 2.355
# `under` is beneath RFI that is stronger than the pulsar. `misfolded` was never searched.
CASE_FRACTIONS = {"plain": 0.9, "mild_rfi": 0.06, "misfolded": 0.02, "under": 0.02}


class PulsarFold(NamedTuple):
    """A file, with the true period (s) and acceleration (m/s²) in its frame, at its start."""

    content: bytes
    case: str
    period_s: float
    acceleration: float


class OtherFold(NamedTuple):
    """A topocentric file of noise or RFI, with the kind and the period (s) of what is in it."""

    content: bytes
    kind: str
    period_s: float


@cache
def _make_survey(bins: int) -> Survey:
    return Survey(
        format="pfd",
        centre_mhz=telescope.CENTRE_MHZ,
        bandwidth_mhz=telescope.BANDWIDTH_MHZ,
        channels=telescope.CHANNELS,
        sample_time_s=telescope.SAMPLE_TIME_S,
        duration_s=DURATION_S,
        bins=bins,
        subbands=SUBBANDS,
        subints=SUBINTS,
        highest_z=HIGHEST_Z,
    )


def _choose_survey(period_s: float) -> Survey:
    return _make_survey(SLOW_BINS if period_s > SLOW_PERIOD_S else FAST_BINS)


@cache
def _compute_profile(pulsar: Pulsar, harmonic: Fraction) -> np.ndarray:
    """Return the Fourier coefficients, [sub-band, harmonic], of a fold at a/b times the spin.

    Only every a-th harmonic of the pulsar survives in it, as every b-th harmonic of the fold.
    """
    survey = _choose_survey(1 / (pulsar.f0 * harmonic))
    of_pulsar = survey.harmonics * float(harmonic)
    survives = (survey.harmonics % harmonic.denominator == 0) & (survey.harmonics > 0)
    gaussian = np.exp(-2 * (np.pi * of_pulsar * pulsar.width_turns / FWHM_PER_SIGMA) ** 2)
    second = pulsar.second_height * np.exp(-2j * np.pi * of_pulsar * pulsar.second_phase_turns)

    frequencies_hz = of_pulsar * pulsar.f0
    channel_s = [compute_channel_smearing_s(pulsar.dm, each) for each in survey.freqs_mhz]
    tail_s = pulsar.scattering_s * (survey.freqs_mhz / telescope.CENTRE_MHZ) ** SCATTERING_INDEX
    smearing = np.sinc(np.outer(channel_s, frequencies_hz))
    smearing *= np.sinc(telescope.SAMPLE_TIME_S * frequencies_hz)
    scattering = 1 / (1 + 2j * np.pi * np.outer(tail_s, frequencies_hz))
    return survives * gaussian * (1 + second) * smearing * scattering


def compute_snr_fraction(pulsar: Pulsar, harmonic: Fraction) -> float:
    """Return the S/N of a fold at this multiple of the spin frequency, over the fundamental's."""

    def measure_strength(ratio: Fraction) -> float:
        profile = _compute_profile(pulsar, ratio).mean(axis=0)
        binning = np.sinc(np.linspace(0, 0.5, len(profile)))
        return float(np.linalg.norm(profile * binning))

    return measure_strength(harmonic) / measure_strength(Fraction(1))


def fold_pulsar(
    random: Generator,
    pulsar: Pulsar,
    harmonic: Fraction,
    snr: float,
    pointing: Pointing,
    beam: Position,
) -> PulsarFold:
    """Return the fold of a pulsar in one beam, at this multiple of its spin frequency."""
    survey = _choose_survey(1 / (pulsar.f0 * harmonic))
    times_s = survey.middle_times * DURATION_S
    turns = float(harmonic) * _compute_pulse_phases(pulsar, pointing, times_s)
    # The search finds a frequency and its derivative. The rest of an orbit stays in the fold.
    fit = np.polyfit(times_s, turns, 2)
    late_turns = np.polyval(fit, times_s) - turns
    period_s = 1 / fit[1]
    acceleration = -2 * fit[0] * period_s * LIGHT_M_PER_S

    width_turns = min(pulsar.smeared_width_turns * harmonic, 0.5 / harmonic.denominator)
    width_turns = max(width_turns, 1 / survey.bins)
    # Single pulses vary in strength and in phase, which averages out over many of them.
    single_pulse_noise = 1 / math.sqrt(max(DURATION_S / SUBINTS * pulsar.f0, 1))
    late_turns += random.normal(0, 0.3 * width_turns * single_pulse_noise, SUBINTS)
    in_time = random.lognormal(0, math.hypot(single_pulse_noise, 0.1), SUBINTS)
    in_band = (survey.freqs_mhz / telescope.CENTRE_MHZ) ** pulsar.spectral_index
    signal = Signal(
        _compute_profile(pulsar, harmonic), np.outer(in_time, in_band), late_turns + random.random()
    )
    source = Source("pulsar", period_s, pulsar.dm, signal, snr, width_turns, acceleration)
    case = draw_choice(random, CASE_FRACTIONS)
    content = _fold_and_encode(random, survey, source, case, beam, pointing.mjd)
    if pointing.is_barycentred:
        content = _barycentre_header(content, pointing, beam)
        period_s, acceleration = _barycentre(period_s, acceleration, pointing, beam)
    return PulsarFold(content, case, period_s, acceleration)


def fold_noise_or_rfi(random: Generator, pointing: Pointing) -> OtherFold:
    """Return a fold of one of the simulator's kinds of noise and RFI."""
    while True:
        survey = _make_survey(int(random.choice([FAST_BINS, SLOW_BINS])))
        source = draw_non_pulsar(random, survey)
        if survey is _choose_survey(source.period_s):
            break
    content = _fold_and_encode(random, survey, source, "plain", pointing.centre, pointing.mjd)
    return OtherFold(content, source.kind, source.period_s)


def _compute_pulse_phases(pulsar: Pulsar, pointing: Pointing, times_s: np.ndarray) -> np.ndarray:
    """Return the pulsar's phase in turns, at these times after the start at the telescope."""
    towards_pulsar = telescope.compute_direction(*pulsar.position) / LIGHT_M_PER_S
    from_middle_s = times_s - DURATION_S / 2
    at_barycentre_s = times_s + pointing.motion.velocity @ towards_pulsar * times_s
    at_barycentre_s += pointing.motion.acceleration @ towards_pulsar * from_middle_s**2 / 2
    start_mjd = pointing.compute_barycentric_mjd(pulsar.position)
    at_pulsar_s = at_barycentre_s - pulsar.compute_orbit_delays_s(start_mjd, at_barycentre_s)
    return pulsar.compute_spin_hz(start_mjd) * at_pulsar_s + pulsar.f1 * at_pulsar_s**2 / 2


def _fold_and_encode(
    random: Generator, survey: Survey, source: Source, case: str, beam: Position, mjd: float
) -> bytes:
    folded = fold_source(random, survey, source, case)
    # The simulator folds at the source's period and lets the signal drift. Here the source's period
    # is the truth, so it is the fold's period that must be off.
    period_s, acceleration = convert_offsets_to_spin(survey, folded, folded.spin_error)
    folded = replace(folded, period_s=period_s, acceleration=acceleration)
    where = writers.Pointing(beam.ra, beam.dec, mjd)
    content = writers.encode_pfd(survey, folded, search_fold(survey, folded), where)
    return content.replace(_encode_text("Simulated"), _encode_text(telescope.TELESCOPE), 1)


def _encode_text(text: str) -> bytes:
    return struct.pack("<i", len(text)) + text.encode()


def _barycentre(
    period_s: float, acceleration: float, pointing: Pointing, beam: Position
) -> tuple[float, float]:
    """Return a period and acceleration at the start, corrected for the beam's position.

    A pulsar in a side lobe is therefore corrected slightly wrongly, as it is by prepfold.
    """
    of_earth = float(pointing.motion.acceleration @ telescope.compute_direction(*beam))
    doppler = pointing.compute_doppler(beam) - of_earth * DURATION_S / 2 / LIGHT_M_PER_S
    return period_s * doppler, acceleration + of_earth


def _barycentre_header(content: bytes, pointing: Pointing, beam: Position) -> bytes:
    """Add the barycentric date and period that prepfold gives beside the topocentric ones."""
    header = pfd_header.read_header(content, "<")
    values = header.values
    acceleration = values.topo_pd / values.topo_p * LIGHT_M_PER_S
    period_s, acceleration = _barycentre(values.topo_p, acceleration, pointing, beam)
    values = values._replace(
        bary_mjd=pointing.compute_barycentric_mjd(beam),
        bary_p=period_s,
        bary_pd=acceleration * period_s / LIGHT_M_PER_S,
    )
    packed = struct.pack("<" + pfd_header.VALUES, *values)
    end = header.arrays_start
    return content[: end - len(packed)] + packed + content[end:]
