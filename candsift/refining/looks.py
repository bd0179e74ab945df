"""Make a candidate's looks: one from its data as they are, and one after cleaning out RFI.

A look is the fold at the best spin and DM that a search and a timing fit can find.
`candsift.features.second_look` chooses which look becomes the refined fold.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from candsift.candidate import Candidate, Cube, Floats, SpinOffsets
from candsift.dispersion import compute_delay_s
from candsift.refining.best_fold import BestFold, find_best_fold
from candsift.refining.cleaning import Cleaning, clean, weight_cube
from candsift.refining.folding import (
    NO_OFFSETS,
    Cells,
    Solution,
    compute_sweep_turns,
    subtract_solutions,
)
from candsift.refining.search import NOISE_SNR, find_strongest_dm

# Outliers that held no more than this fraction of the noise are not worth a cleaned look.
_LEAST_OUTLIER_NOISE_FRACTION = 0.05

# The next three limits are for a candidate with no cube, such as a PHCX file.
# Such a file may have stretched each row to the same range, which takes weight from the rows in
# which the pulse is bright. Below this S/N the range is mostly noise, so that needs no undoing.
_FAINT_SNR = 10.0
# The profile is taken from the sub-bands if they give this many times the S/N of the
# sub-integrations, at a DM that is this many errors from the stored one.
_SHARPER_IN_BAND_FACTOR = 1.3
_SHARPER_IN_BAND_SIGMAS = 3

_UNKNOWN_ERRORS = Solution(SpinOffsets(math.inf, math.inf, math.inf), dm=math.inf)
_NO_CLEANING = Cleaning()
# If there is only one sub-integration, its x is 0. If there is only one sub-band, its delay is 0.
_SINGLE_ZERO = np.zeros(1)


class Look(NamedTuple):
    """A candidate's fold at one spin and DM."""

    profile: Floats
    """[bin]"""
    subints: Floats
    """[sub-integration, bin]"""
    subbands: Floats
    """[sub-band, bin]"""
    offsets: Solution
    """Its spin and DM, less the stored ones."""
    errors: Solution
    """One sigma. An error is infinite where the data cannot give the value."""
    sweep_turns: float
    """The dispersion delay across the band, for a DM of 1."""
    cleaning: Cleaning = _NO_CLEANING
    profile_variance: float = math.nan
    """The variance of one bin of the profile, by the file's own statistics."""
    is_sharpest_in_band: bool = False
    """Whether the profile is the sum of the sub-bands, because they show the pulse better. That can
    happen with no cube, when the sub-integrations cannot be dedispersed at a new DM."""
    is_as_stored: bool = False
    """Whether it shows nothing that the stored fold does not, and so need not be measured again."""


def make_stored_look(candidate: Candidate) -> Look:
    """Return the fold as the file stores it, with no offsets and with unknown errors."""
    return Look(
        candidate.profile,
        candidate.subints,
        candidate.subbands,
        offsets=NO_OFFSETS,
        errors=_UNKNOWN_ERRORS,
        sweep_turns=0.0,
        profile_variance=candidate.profile_variance,
    )


def make_looks(candidate: Candidate) -> list[Look]:
    """Return the uncleaned look, followed by the cleaned one if there was anything to clean."""
    if candidate.cube is None:
        return _make_looks_without_cube(candidate)
    return _make_looks_at_cube(candidate, candidate.cube)


def _make_looks_at_cube(candidate: Candidate, cube: Cube) -> list[Look]:
    """Search spin and DM together, in the whole cube."""
    # The cells are scaled to about 1, so that float32 can hold them.
    scale = 1 / float(np.abs(candidate.profile - candidate.profile[0]).max())
    weighted = weight_cube(_to_read_only(cube.cells), scale, rows_rescaled=False)
    times = _compute_middle_times(len(cube.cells))
    cells = Cells(weighted.values, weighted.weights, times, _compute_delays_turns(candidate))
    sweep_turns = compute_sweep_turns(cells.delays_turns)

    # A time series needs no DM, and may have none. The kernel takes only floats, not integers.
    stored_dm = 0.0 if math.isnan(candidate.aligned_dm) else float(candidate.aligned_dm)
    is_folded_dm_known = not math.isnan(cube.folded_dm)
    stored = Solution(cube.stored_spin, stored_dm)
    folded = Solution(NO_OFFSETS.spin, float(cube.folded_dm) if is_folded_dm_known else stored_dm)

    def make_look(cleaning: Cleaning) -> Look:
        dm_peak = stored
        # A fold that was not searched can peak far from its stored DM. The file's DM curve shows
        # where, but only for the uncleaned data.
        if len(candidate.dm_curve) and cleaning == _NO_CLEANING:
            peak_dm = float(candidate.dm_trials[candidate.dm_curve.argmax()])
            dm_peak = Solution(stored.spin, peak_dm)
        elif len(candidate.dm_trials) and not is_folded_dm_known:
            dm_peak = Solution(folded.spin, find_strongest_dm(cells, candidate.dm_trials))
        best = find_best_fold(cells, stored, folded, dm_peak, least_dm=min(stored_dm, 0.0))

        profile_variance = math.nan
        if cube.variances is not None:
            squared_weights = cells.weights * cells.weights
            profile_variance = float(np.vdot(squared_weights, cube.variances)) * scale**2
        return Look(
            best.profile,
            best.subints,
            best.subbands if len(candidate.subbands) else candidate.subbands,
            offsets=subtract_solutions(best.solution, stored),
            errors=best.errors,
            sweep_turns=sweep_turns,
            cleaning=cleaning,
            profile_variance=profile_variance,
        )

    looks = [make_look(_NO_CLEANING)]
    cleaning, noise_fraction = clean(weighted)  # This changes `cells` too: they share their arrays.
    if _is_worth_a_look(cleaning, noise_fraction):
        looks.append(make_look(cleaning))
    return looks


def _make_looks_without_cube(candidate: Candidate) -> list[Look]:
    """Search the spin in the sub-integrations and the DM in the sub-bands, each by itself.

    The sub-integrations are treated as a cube with one sub-band, and the sub-bands as a cube with
    one sub-integration. Both are already aligned at the stored spin and DM.
    """
    is_rescaled = candidate.rows_rescaled
    in_time = weight_cube(_to_read_only(candidate.subints[:, np.newaxis]), 1.0, is_rescaled)
    times = _compute_middle_times(len(candidate.subints))
    time_cells = Cells(in_time.values, in_time.weights, times, delays_turns=_SINGLE_ZERO)
    band_cells = None
    if len(candidate.subbands) > 1:
        in_band = weight_cube(_to_read_only(candidate.subbands[np.newaxis]), 1.0, is_rescaled)
        delays_turns = _compute_delays_turns(candidate)
        band_cells = Cells(in_band.values, in_band.weights, _SINGLE_ZERO, delays_turns)

    looks = [_make_look_without_cube(candidate, time_cells, band_cells, _NO_CLEANING)]
    cleaning, noise_fraction = clean(in_time)  # This changes the cells too: they share arrays.
    if band_cells is not None:
        band_cleaning, _ = clean(in_band)
        if band_cleaning.dropped_subbands > 0:
            cleaning = cleaning._replace(dropped_subbands=band_cleaning.dropped_subbands)
            _project_out_rfi(time_cells.values[:, 0], band_cells.values[band_cells.weights == 0])
    if _is_worth_a_look(cleaning, noise_fraction):
        looks.append(_make_look_without_cube(candidate, time_cells, band_cells, cleaning))
    return looks


def _make_look_without_cube(
    candidate: Candidate, time_cells: Cells, band_cells: Cells | None, cleaning: Cleaning
) -> Look:
    """Join the best spin of the sub-integrations to the best DM of the sub-bands, if any."""
    in_time = _find_best_offsets(time_cells, least_dm_offset=0.0)
    if band_cells is None:
        return Look(
            in_time.profile,
            in_time.subints,
            candidate.subbands,
            offsets=in_time.solution,
            errors=in_time.errors,
            sweep_turns=0.0,
            cleaning=cleaning,
        )

    least_dm_offset = -math.inf if math.isnan(candidate.dm) else min(-float(candidate.dm), 0.0)
    in_band = _find_best_offsets(band_cells, least_dm_offset)
    is_sharpest_in_band = (
        in_band.snr > _SHARPER_IN_BAND_FACTOR * in_time.snr
        and in_band.snr > NOISE_SNR
        and abs(in_band.solution.dm) > _SHARPER_IN_BAND_SIGMAS * in_band.errors.dm
    )
    is_faint = max(in_time.snr, in_band.snr) < _FAINT_SNR
    is_changed = in_time.is_shifted or in_band.is_shifted or cleaning != _NO_CLEANING
    return Look(
        in_band.profile if is_sharpest_in_band else in_time.profile,
        in_time.subints,
        in_band.subbands,
        offsets=Solution(in_time.solution.spin, in_band.solution.dm),
        errors=Solution(in_time.errors.spin, in_band.errors.dm),
        sweep_turns=compute_sweep_turns(band_cells.delays_turns),
        cleaning=cleaning,
        is_sharpest_in_band=is_sharpest_in_band,
        is_as_stored=is_faint and not is_changed,
    )


def _find_best_offsets(cells: Cells, least_dm_offset: float) -> BestFold:
    """Search and fit cells that are aligned at the stored values, starting only from there."""
    return find_best_fold(cells, NO_OFFSETS, NO_OFFSETS, NO_OFFSETS, least_dm_offset)


def _is_worth_a_look(cleaning: Cleaning, outlier_noise_fraction: float) -> bool:
    """Return whether cleaning changed the data enough to search them again."""
    if cleaning.dropped_subbands > 0 or cleaning.zero_dm_subints > 0:
        return True
    return cleaning.loud_cells > 0 and outlier_noise_fraction > _LEAST_OUTLIER_NOISE_FRACTION


def _project_out_rfi(subints: np.ndarray, rfi_subbands: np.ndarray) -> None:
    """Take the waveform of the dropped sub-bands out of the sub-integrations, in place.

    Narrow-band periodic RFI is in every sub-integration too, but at any phase. So its waveform is
    projected out twice: as it is, and with each harmonic turned by 90°. Both arrays are [row, bin].
    """
    n_bins = subints.shape[1]
    spectrum = np.fft.rfft(rfi_subbands.sum(axis=0))
    for rotation in (1, 1j):
        waveform = np.fft.irfft(rotation * spectrum, n_bins)
        power = waveform @ waveform
        if power != 0:
            subints -= np.outer(subints @ waveform / power, waveform)


@lru_cache(maxsize=64)
def _compute_middle_times(n_subints: int) -> Floats:
    """Return x at the middle of each sub-integration."""
    return (np.arange(n_subints) + 0.5) / n_subints - 0.5


def _compute_delays_turns(candidate: Candidate) -> Floats:
    """Return each sub-band's delay for a DM of 1, less the mean delay."""
    if len(candidate.subbands) < 2:
        return _SINGLE_ZERO
    return _compute_delays_s(candidate.subband_freqs_mhz.tobytes()) / candidate.period


@lru_cache(maxsize=64)  # A survey's candidates share their sub-bands.
def _compute_delays_s(freqs_mhz: bytes) -> Floats:
    """Return each delay for a DM of 1, less the mean. It takes bytes, as arrays cannot be keys."""
    with np.errstate(all="ignore"):
        delays_s = compute_delay_s(1.0, np.frombuffer(freqs_mhz), np.inf)
        return np.nan_to_num(delays_s - delays_s.mean(), posinf=0, neginf=0)


def _to_read_only(cube: Floats) -> Floats:
    """Return a read-only view, as a cube that lies in a file's own bytes already is.

    numba would compile the kernel a second time for a writable array.
    """
    view = cube.view()
    view.flags.writeable = False
    return view
