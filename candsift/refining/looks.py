"""Make a candidate's looks: one at its data as they are, and one at them cleaned of RFI.

A look is the fold at the best spin and DM that a search and a timing fit can find.
`candsift.features.second_look` chooses which look becomes the refined fold.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from candsift.candidate import Candidate, Cube, Floats, SpinOffsets
from candsift.dispersion import compute_delay_s
from candsift.phase_model import F1_SPAN
from candsift.refining.cleaning import Cleaning, clean, weight_cube
from candsift.refining.folding import (
    NO_OFFSETS,
    Cells,
    Solution,
    compute_sweep_turns,
    subtract_solutions,
)
from candsift.refining.search import (
    FEWEST_ROWS,
    NOISE_SNR,
    SearchResult,
    find_strongest_dm,
    is_significant_gain,
    search_grid,
)
from candsift.refining.timing import TimingFit, fit_arrival_times

# A search, and then a fit, is repeated from its own result at most this many times.
_MOST_SEARCHES = 3
_MOST_FITS = 3
# A fit that moves the pulse by less than this many widths is not worth summing the cells again for.
_SETTLED_WIDTHS = 0.4
# Below this S/N there is no pulse to time, and a fit would follow the noise.
_LEAST_SNR_TO_FIT = 4.0
# The template of the fit may be up to this many times as wide as the best boxcar of the search.
_WIDEST_TEMPLATE_BOXCARS = 3
# Outliers that held no more than this fraction of the noise are not worth a cleaned look.
_LEAST_OUTLIER_NOISE_FRACTION = 0.05
# One search covers another start that lies within either of these distances.
_NEAR_TURNS = 0.04
_NEAR_BINS = 5
# A DM is unresolved if its error is over this fraction of it. It then stays as stored, unless the
# fit differs from that by this many errors.
_UNRESOLVED_DM_FRACTION = 0.15
_UNRESOLVED_DM_SIGMAS = 2.0

# The remaining limits are for a candidate with no cube.
# Below this S/N, stretching each row to the same range has left the rows' weights as good as ever.
_FAINT_SNR = 10.0
# The profile is taken from the sub-bands if they give this many times the S/N of the
# sub-integrations, at a DM that is this many errors from the stored one.
_SHARPER_IN_BAND_FACTOR = 1.3
_SHARPER_IN_BAND_SIGMAS = 3

_UNKNOWN_ERRORS = Solution(SpinOffsets(math.inf, math.inf, math.inf), dm=math.inf)
_NO_CLEANING = Cleaning()
# This is the time of a single sub-integration, and the delay of a single sub-band.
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
    """With no cube, the sub-integrations cannot be summed at a new DM. This says that the sub-bands
    therefore show the pulse better, and that the profile is their sum."""
    is_as_stored: bool = False
    """Whether it shows nothing that the stored fold does not, and so need not be measured again."""


class _BestFold(NamedTuple):
    """The result of searching some cells and then fitting them."""

    fit: TimingFit
    """The last fit, which holds the rows and the errors."""
    solution: Solution
    """The solution that was accepted, which need not be that of the fit."""
    snr: float
    """The S/N of the search."""
    is_shifted: bool
    """Whether the rows were summed at another solution than the stored one."""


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

    # A time series needs no DM, and may have none.
    stored_dm = 0.0 if math.isnan(candidate.aligned_dm) else candidate.aligned_dm
    is_folded_dm_known = not math.isnan(cube.folded_dm)
    stored = Solution(cube.stored_spin, stored_dm)
    folded = Solution(NO_OFFSETS.spin, cube.folded_dm if is_folded_dm_known else stored_dm)

    def make_look(cleaning: Cleaning) -> Look:
        starts = [stored, folded]
        # A fold that was not searched can peak far from its stored DM. The file's DM curve shows
        # where, but only for the uncleaned data.
        if len(candidate.dm_curve) and cleaning == _NO_CLEANING:
            peak_dm = candidate.dm_trials.item(candidate.dm_curve.argmax())
            starts.append(Solution(stored.spin, peak_dm))
        elif len(candidate.dm_trials) and not is_folded_dm_known:
            starts.append(Solution(folded.spin, find_strongest_dm(cells, candidate.dm_trials)))
        best = _search_and_fit(cells, starts, least_dm=min(stored_dm, 0.0))

        profile_variance = math.nan
        if cube.variances is not None:
            squared_weights = cells.weights * cells.weights
            profile_variance = float(np.vdot(squared_weights, cube.variances)) * scale**2
        return Look(
            best.fit.profile,
            best.fit.subints,
            best.fit.subbands if len(candidate.subbands) else candidate.subbands,
            offsets=subtract_solutions(best.solution, stored),
            errors=best.fit.errors,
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
    in_time = _search_and_fit(time_cells, [NO_OFFSETS], least_dm=0.0)
    if band_cells is None:
        return Look(
            in_time.fit.profile,
            in_time.fit.subints,
            candidate.subbands,
            offsets=in_time.solution,
            errors=in_time.fit.errors,
            sweep_turns=0.0,
            cleaning=cleaning,
        )

    least_dm_offset = -math.inf if math.isnan(candidate.dm) else min(-candidate.dm, 0.0)
    in_band = _search_and_fit(band_cells, [NO_OFFSETS], least_dm_offset)
    is_sharpest_in_band = (
        in_band.snr > _SHARPER_IN_BAND_FACTOR * in_time.snr
        and in_band.snr > NOISE_SNR
        and abs(in_band.solution.dm) > _SHARPER_IN_BAND_SIGMAS * in_band.fit.errors.dm
    )
    is_faint = max(in_time.snr, in_band.snr) < _FAINT_SNR
    is_changed = in_time.is_shifted or in_band.is_shifted or cleaning != _NO_CLEANING
    return Look(
        in_band.fit.profile if is_sharpest_in_band else in_time.fit.profile,
        in_time.fit.subints,
        in_band.fit.subbands,
        offsets=Solution(in_time.solution.spin, in_band.solution.dm),
        errors=Solution(in_time.fit.errors.spin, in_band.fit.errors.dm),
        sweep_turns=compute_sweep_turns(band_cells.delays_turns),
        cleaning=cleaning,
        is_sharpest_in_band=is_sharpest_in_band,
        is_as_stored=is_faint and not is_changed,
    )


def _is_worth_a_look(cleaning: Cleaning, outlier_noise_fraction: float) -> bool:
    """Return whether cleaning changed the data enough to search them again."""
    if cleaning.dropped_subbands > 0 or cleaning.zero_dm_subints > 0:
        return True
    return cleaning.loud_cells > 0 and outlier_noise_fraction > _LEAST_OUTLIER_NOISE_FRACTION


def _search_and_fit(cells: Cells, starts: list[Solution], least_dm: float) -> _BestFold:
    """Search from each start, and fit the best result. The first start is the stored solution."""
    stored = starts[0]
    found = _search_from_each(cells, starts, least_dm)
    solution = found.solution
    for _ in range(_MOST_FITS):
        is_shifted = solution != stored
        fit = fit_arrival_times(cells, solution, _WIDEST_TEMPLATE_BOXCARS * found.width_bins)
        if found.snr < _LEAST_SNR_TO_FIT:
            break
        previous = solution
        solution = Solution(fit.solution.spin, _choose_dm(fit, stored.dm, least_dm))
        if fit.moved_widths < _SETTLED_WIDTHS or solution == previous:
            break
    return _BestFold(fit, solution, found.snr, is_shifted)


def _search_from_each(cells: Cells, starts: list[Solution], least_dm: float) -> SearchResult:
    """Return the result from the first start, unless a later one gives a significant gain."""
    n_subints, n_bands, n_bins = cells.values.shape
    if max(n_subints, n_bands) < FEWEST_ROWS:
        return SearchResult(snr=0.0, width_bins=n_bins, solution=starts[0], has_moved=False)
    best = _search_until_still(cells, starts[0], least_dm)
    for index in range(1, len(starts)):
        start, earlier_starts = starts[index], starts[:index]
        if start in earlier_starts or any(
            _is_near(cells, start, earlier) for earlier in earlier_starts
        ):
            continue
        found = _search_until_still(cells, start, least_dm)
        if is_significant_gain(found.snr, best.snr):
            best = found
    return best


def _search_until_still(cells: Cells, start: Solution, least_dm: float) -> SearchResult:
    """Repeat the search from its own result, for as long as that moves.

    A smeared pulse is first seen by a wide boxcar. From there, a narrower one can find it.
    """
    for _ in range(_MOST_SEARCHES):
        found = search_grid(cells, start, least_dm)
        if not found.has_moved:
            break
        start = found.solution
    return found


def _is_near(cells: Cells, first: Solution, second: Solution) -> bool:
    """Return whether a search from one solution would cover the other too."""
    apart = subtract_solutions(first, second)
    apart_turns = max(
        abs(apart.spin.f0_turns),
        2 * F1_SPAN * abs(apart.spin.f1_turns),  # The grid reaches half as far in this direction.
        abs(apart.dm) * compute_sweep_turns(cells.delays_turns),
    )
    n_bins = cells.values.shape[2]
    is_far = apart_turns > max(_NEAR_TURNS, _NEAR_BINS / n_bins)
    return not is_far  # A distance of NaN counts as near, so such a start is not searched.


def _choose_dm(fit: TimingFit, stored_dm: float, least_dm: float) -> float:
    """Return the fitted DM, or the stored one where the band hardly resolves the DM."""
    fitted_dm, error = fit.solution.dm, fit.errors.dm
    is_unresolved = error > _UNRESOLVED_DM_FRACTION * (stored_dm - least_dm)
    if is_unresolved and abs(fitted_dm - stored_dm) < _UNRESOLVED_DM_SIGMAS * error:
        return stored_dm
    return max(fitted_dm, least_dm)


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
