"""PRESTO .pfd files, aligned at the best period and DM exactly as prepfold aligns them."""

import math
from typing import NamedTuple

import numpy as np
from numpy import uintp

from candsift.candidate import Candidate, Cube, Floats
from candsift.compiling import exact_step, kernel, step
from candsift.dispersion import compute_delays_per_dm, compute_power_against_dm, round_to_bin
from candsift.errors import UnreadableError
from candsift.phase_model import FrequencyOffsets, to_spin_offsets
from candsift.readers import limits
from candsift.readers.masks import find_masked_cells, flatten_cells
from candsift.readers.pfd_header import (
    STATS_PER_CELL,
    Header,
    Values,
    detect_byte_order,
    read_header,
)
from candsift.readers.reader import START, Reader
from candsift.readers.sky import parse_position
from candsift.statistics import MASKED_FRACTION_OF_RANGE

# prepfold's correction to the degrees of freedom is a fit with these two constants.
_FREEDOM_FACTOR, _FREEDOM_POWER = 0.96, 1.806
# Indices into the statistics that prepfold stores for each cell.
_SAMPLES, _PROFILE_MEAN, _PROFILE_VARIANCE = 0, 4, 5
# Only a damaged header gives a longer duration, whose cube could overflow.
_LONGEST_DURATION_S = 1e30


class _Aligned(NamedTuple):
    profile: Floats
    subints: Floats
    subbands: Floats
    folded_subbands: Floats
    """At the best period, but not dedispersed."""
    freqs_mhz: Floats
    delays_bins: Floats
    """For a DM of 1."""
    variances: Floats
    profile_variance: float
    level: float
    """The profile's mean, by prepfold's statistics."""
    per_variance: float
    """The factor that turns a sum of squares into a reduced χ²."""
    reduced_chi2: float
    samples: float


def _recognises(data: bytes) -> bool:
    return detect_byte_order(data) is not None


def _parse(data: bytes) -> Candidate:
    header = read_header(data, detect_byte_order(data) or "<")
    counts, values = header.counts, header.values
    doubles = np.frombuffer(data, header.byte_order + "f8", offset=header.arrays_start)
    if not doubles.dtype.isnative:
        doubles = np.frombuffer(doubles.byteswap().tobytes())
    cube_start = counts.dms + counts.periods + counts.pdots
    stats_start = cube_start + counts.subints * counts.subbands * counts.bins

    period = values.bary_p or values.topo_p
    if not period and values.fold_f > 0:
        period = 1 / values.fold_f
    limits.check_spin(period, values.dm)
    if math.isnan(values.dm) and counts.subbands > 1:
        raise UnreadableError("has sub-bands but no DM to align them at")
    if not (0 < values.fold_f < 1 / limits.MIN_PERIOD_S and 0 < values.sample_time_s < math.inf):
        raise UnreadableError("has an impossible folding frequency or sample time")
    is_radio = values.lowest_channel_mhz > 0
    has_bands = counts.subbands > 1
    bandwidth = values.channel_width_mhz * counts.channels
    if has_bands and not (
        is_radio
        and counts.channels >= counts.subbands
        and 0 < values.lowest_channel_mhz + bandwidth < math.inf
        and abs(values.v_over_c) < 0.1
    ):
        raise UnreadableError("has sub-bands but impossible frequencies")
    best_period, frequency_offsets = _find_best_spin(values)
    if not math.isfinite(sum(frequency_offsets)):
        raise UnreadableError("has an impossible period derivative")

    # prepfold dedisperses a sub-band to its top channel.
    subband_width = counts.channels // counts.subbands * values.channel_width_mhz
    first_top = values.lowest_channel_mhz + subband_width - values.channel_width_mhz
    doppler = 1 + values.v_over_c
    dm_trials = doubles[: counts.dms if has_bands else 0].copy()
    cells = doubles[cube_start:stats_start].reshape(counts.subints, counts.subbands, counts.bins)
    stats = doubles[stats_start:].reshape(counts.subints, counts.subbands, STATS_PER_CELL)
    if _has_quiet_cells(stats):
        seconds_per_bin = stats.item(0, 0, _SAMPLES) * values.sample_time_s / counts.bins
        is_masked = find_masked_cells(
            cells,
            variances=stats[:, :, _PROFILE_VARIANCE],
            # A time series' file does not give its bandwidth.
            samples_per_bin=1e6 * abs(subband_width) * seconds_per_bin if has_bands else math.nan,
        )
        cells = flatten_cells(cells, is_masked)
        cells.flags.writeable = False  # As the file's own bytes are, so that one kernel serves.
    aligned = _align(
        cells,
        stats,
        (first_top * doppler, subband_width * doppler),
        values.dm,
        values.fold_f,
        frequency_offsets,
        values.sample_time_s,
        (best_period or period) if is_radio else math.inf,
    )
    dm_curve = compute_power_against_dm(
        aligned.folded_subbands, aligned.delays_bins, dm_trials, aligned.level
    )
    with np.errstate(all="ignore"):
        dm_curve *= aligned.per_variance
    duration_s = aligned.samples * values.sample_time_s
    usable_duration_s = duration_s if 0 < duration_s < _LONGEST_DURATION_S else 0.0
    stored_spin = to_spin_offsets(FrequencyOffsets(*frequency_offsets), usable_duration_s)
    ra, dec = parse_position(header.ra_hms, header.dec_dms)
    centre = values.lowest_channel_mhz + (bandwidth - values.channel_width_mhz) / 2
    return Candidate(
        format=READER.name,
        profile=aligned.profile,
        subints=aligned.subints,
        subbands=aligned.subbands if has_bands else aligned.subbands[:0],
        subband_freqs_mhz=aligned.freqs_mhz if has_bands else aligned.freqs_mhz[:0],
        dm_trials=dm_trials,
        dm_curve=dm_curve,
        period=period,
        dm=values.dm,
        barycentric=bool(values.bary_p),
        topo_period_s=values.topo_p or math.nan,
        period_derivative=values.bary_pd if values.bary_p else values.topo_pd,
        f2=values.fold_fdd + frequency_offsets[2] if math.isfinite(values.fold_fdd) else 0.0,
        ra=ra,
        dec=dec,
        mjd=values.topo_mjd or values.bary_mjd or math.nan,
        bary_mjd=values.bary_mjd or math.nan,
        duration_s=duration_s,
        centre_freq_mhz=centre if is_radio else math.nan,
        bandwidth_mhz=abs(bandwidth) if is_radio and counts.channels > 1 else math.nan,
        channel_width_mhz=abs(values.channel_width_mhz) if is_radio else math.nan,
        sample_time_s=values.sample_time_s if is_radio else math.nan,
        reduced_chi2=aligned.reduced_chi2,
        telescope=header.telescope,
        raw_file=header.raw_file,
        raw_span=_get_raw_span(values),
        folded_with_ephemeris=values.orbit_period_s > 0 or _used_polycos(header),
        source=header.candidate_name,
        cube=Cube(cells, _infer_folded_dm(dm_trials), stored_spin, aligned.variances),
        profile_variance=aligned.profile_variance,
    )


def _get_raw_span(values: Values) -> tuple[float, float]:
    span = values.start_fraction, values.end_fraction
    return span if 0 <= span[0] < span[1] <= 1 else (0.0, 1.0)


def _used_polycos(header: Header) -> bool:
    """Tell a fold with polycos: prepfold names it after the pulsar, with no barycentric period."""
    return header.candidate_name.startswith("PSR_") and not header.values.bary_p


def _find_best_spin(values: Values) -> tuple[float, tuple[float, float, float]]:
    """Return the best period in the fold's frame, and the best f, ḟ and f̈ minus the folded ones."""
    if values.fold_power == 1:  # This is how prepfold marks a fold of barycentred data.
        p, pd, pdd = values.bary_p, values.bary_pd, values.bary_pdd
    else:
        p, pd, pdd = values.topo_p, values.topo_pd, values.topo_pdd
    if p == 0:
        return p, (0.0, 0.0, 0.0)
    f, fd = values.fold_f, values.fold_fd
    fdd_offset = 2 * fd * fd / f - pdd * f * f - values.fold_fdd if pdd else 0.0
    return p, (1 / p - f, -pd / ((1 / f) * (1 / f)) - fd, fdd_offset)


def _infer_folded_dm(trials: Floats) -> float:
    """Return the DM at which the data were folded, which the file does not give, or NaN.

    The trial DMs are centred on it, unless they would then go below 0.
    """
    is_centred = len(trials) and 0 < trials[0] <= trials[len(trials) // 2] <= limits.MAX_DM
    return float(trials[len(trials) // 2]) if is_centred else math.nan


@kernel
def _has_quiet_cells(stats: Floats) -> bool:
    """Return whether prepfold's statistics show any cell that could be masked. This is quick."""
    lowest, highest = np.inf, 0.0
    for subint in range(stats.shape[0]):
        for band in range(stats.shape[1]):
            variance = stats[subint, band, _PROFILE_VARIANCE]
            lowest = variance if variance < lowest else lowest
            highest = variance if variance > highest else highest
    return not lowest > MASKED_FRACTION_OF_RANGE**2 * highest


@step
def _sum_statistic(stats: Floats, which: int, n_bands: int) -> float:
    """Sum one of prepfold's statistics over all the cells of the first `n_bands` sub-bands."""
    total = 0.0
    for subint in range(stats.shape[0]):
        for band in range(n_bands):
            value = stats[subint, band, which]
            total += 0.0 if math.isnan(value) else value  # -ignorechan leaves NaN.
    return total


@exact_step
def _compute_phase_offset_bins(
    offsets: tuple[float, float, float], subint: int, subint_s: float, n_bins: int
) -> float:
    """Return a sub-integration's phase offset in bins: Δf·t + Δḟ·t²/2 + Δf̈·t³/6.

    Trial periods lie on a grid, so offsets of exactly half a bin are common. To round them as
    prepfold does, this uses its float32 times and its order of operations.
    """
    t = np.float64(np.float32(subint * subint_s))
    return (offsets[2] * t * t * t / 6 + offsets[1] * t * t / 2 + offsets[0] * t) * n_bins


@step
def _count_degrees_of_freedom(n_bins: int, samples_per_turn: float) -> float:
    """Return fewer than n_bins − 1, because a sample that spans several bins correlates them."""
    if samples_per_turn == np.inf:
        return n_bins - 1.0
    x = samples_per_turn / n_bins
    return (n_bins - 1) * _FREEDOM_FACTOR * x * (1 + x**_FREEDOM_POWER) ** (-1 / _FREEDOM_POWER)


@step
def _sum_both_turns(two_turns: Floats) -> None:
    """Replace both turns of each row with their sum."""
    n_bins = two_turns.shape[1] // 2
    for row in range(len(two_turns)):
        for i in range(n_bins):
            total = two_turns[row, i] + two_turns[row, uintp(n_bins + i)]
            two_turns[row, i] = two_turns[row, uintp(n_bins + i)] = total


@step
def _rotate_earlier(two_turns: Floats, earlier: Floats) -> Floats:
    """Return one turn of each row, moved earlier by whole bins. Each row holds two equal turns."""
    n_rows, n_bins = two_turns.shape[0], two_turns.shape[1] // 2
    rows = np.empty((n_rows, n_bins))
    for row in range(n_rows):
        shift = round_to_bin(earlier[row], n_bins)
        for i in range(n_bins):
            rows[row, i] = two_turns[row, uintp(shift + i)]
    return rows


@kernel
def _align(
    cube: Floats,
    stats: Floats,
    first_and_step_mhz: tuple[float, float],
    dm: float,
    fold_hz: float,
    frequency_offsets: tuple[float, float, float],
    sample_time_s: float,
    period_s: float,
) -> _Aligned:
    """Align the cube at the best period and DM, and sum it over time and frequency in one pass.

    aligned[j, k, i] = cube[j, k, i + dispersion[k] − subint_shifts[j]]
    """
    n_subints, n_bands, n_bins = cube.shape
    freqs, dispersion, undo_shifts = np.empty(n_bands), np.empty(n_bands), np.empty(n_subints)
    for band in range(n_bands):
        freqs[band] = first_and_step_mhz[0] + band * first_and_step_mhz[1]
    delays = compute_delays_per_dm(freqs, freqs[n_bands - 1], fold_hz * n_bins)
    band_starts = np.empty(n_bands, np.int64)
    for band in range(n_bands):
        dispersion[band] = round_to_bin(dm * delays[band], n_bins)
        band_starts[band] = round_to_bin(-dispersion[band], n_bins)

    # Each row is two turns long, so that a shifted cell can be added without wrapping round.
    by_subint, by_band = np.zeros((n_subints, 2 * n_bins)), np.zeros((n_bands, 2 * n_bins))
    subint_s = sample_time_s * stats[0, 0, _SAMPLES]
    subint_shifts = np.empty(n_subints, np.int64)
    for subint in range(n_subints):
        subint_shifts[subint] = round_to_bin(
            _compute_phase_offset_bins(frequency_offsets, subint, subint_s, n_bins), n_bins
        )
        undo_shifts[subint] = -subint_shifts[subint]
    # Taking two sub-integrations at a time is faster: the processor can then finish storing a row
    # before it has to add to that row again.
    for pair in range(0, n_subints, 2):
        for band in range(n_bands):
            for subint in range(pair, min(pair + 2, n_subints)):
                start, subint_shift = band_starts[band], subint_shifts[subint]
                for i in range(n_bins):
                    value = cube[subint, band, i]
                    by_subint[subint, uintp(start + i)] += value
                    by_band[band, uintp(subint_shift + i)] += value
    _sum_both_turns(by_subint)
    _sum_both_turns(by_band)
    subints, subbands = (
        _rotate_earlier(by_subint, undo_shifts),
        _rotate_earlier(by_band, dispersion),
    )

    level = _sum_statistic(stats, _PROFILE_MEAN, n_bands)
    freedom = _count_degrees_of_freedom(n_bins, period_s / sample_time_s)
    variance = _sum_statistic(stats, _PROFILE_VARIANCE, n_bands)
    variances = np.empty((n_subints, n_bands))
    for subint in range(n_subints):
        for band in range(n_bands):
            value = stats[subint, band, _PROFILE_VARIANCE]
            variances[subint, band] = value if value > 0 else 0.0
    per_variance = 1 / (variance * freedom)
    profile, chi2 = np.empty(n_bins), 0.0
    for i in range(n_bins):
        profile[i] = 0.0
    for band in range(n_bands):
        for i in range(n_bins):
            profile[i] += subbands[band, i]
    for i in range(n_bins):
        chi2 += (profile[i] - level) * (profile[i] - level) * per_variance
    return _Aligned(
        profile=profile,
        subints=subints,
        subbands=subbands,
        folded_subbands=_rotate_earlier(by_band, np.zeros(n_bands)),
        freqs_mhz=freqs,
        delays_bins=delays,
        variances=variances,
        profile_variance=variance,
        level=level,
        per_variance=per_variance,
        reduced_chi2=chi2,
        samples=_sum_statistic(stats, _SAMPLES, 1),
    )


READER = Reader(
    name="pfd",
    title=".pfd",
    endings=("pfd",),
    period_epoch=START,
    dm_curve="Reduced χ²",
    recognises=_recognises,
    parse=_parse,
)
