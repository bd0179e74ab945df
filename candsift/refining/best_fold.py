"""Find the best spin and DM of some cells: search a grid, and then fit arrival times.

This is one kernel, because passing each result on through Python would take longer.
"""

from typing import NamedTuple

from candsift.candidate import Floats
from candsift.compiling import kernel, step
from candsift.phase_model import F1_SPAN
from candsift.refining.folding import Cells, Solution, compute_sweep_turns, subtract_solutions
from candsift.refining.search import FEWEST_ROWS, SearchResult, is_significant_gain, search_grid
from candsift.refining.timing import TimingFit, fit_arrival_times

# A search or a fit starts again from its own result, until it has run this many times in all.
_MOST_SEARCHES = 3
_MOST_FITS = 3
# The fits stop once one of them moves the pulse by less than this many pulse widths.
_SETTLED_WIDTHS = 0.4
# Below this S/N there is no pulse to time, and a fit would follow the noise.
_LEAST_SNR_TO_FIT = 4.0
# The template of the fit may be up to this many times as wide as the best boxcar of the search.
_WIDEST_TEMPLATE_BOXCARS = 3
# A starting solution is skipped if it puts the pulse within either of these distances of where an
# earlier one did.
_NEAR_TURNS = 0.04
_NEAR_BINS = 5
# A DM is unresolved if its error is over this fraction of it. It then stays as stored, unless the
# fit differs from that by this many errors.
_UNRESOLVED_DM_FRACTION = 0.15
_UNRESOLVED_DM_SIGMAS = 2.0


class BestFold(NamedTuple):
    """The result of searching some cells and then fitting them."""

    profile: Floats
    """[bin]. This and the next two are summed at the solution that the last fit started from."""
    subints: Floats
    """[sub-integration, bin]"""
    subbands: Floats
    """[sub-band, bin]"""
    solution: Solution
    errors: Solution
    snr: float
    """The S/N of the search."""
    is_shifted: bool
    """Whether the cells were summed at another solution than the stored one."""


@kernel
def find_best_fold(
    cells: Cells, stored: Solution, folded: Solution, dm_peak: Solution, least_dm: float
) -> BestFold:
    """Search from three starts, and fit the best result. The DM is kept at `least_dm` or more.

    The starts are the stored solution, the folded one, and the one at the peak of the DM curve.
    A later start is searched only if it is far from the earlier ones, and its result is taken only
    for a significant gain.
    """
    n_subints, n_bands, n_bins = cells.values.shape
    best = SearchResult(snr=0.0, width_bins=n_bins, solution=stored, has_moved=False)
    if max(n_subints, n_bands) >= FEWEST_ROWS:
        starts = (stored, folded, dm_peak)
        for index in range(len(starts)):
            is_covered = False
            for earlier in range(index):
                is_covered = is_covered or _is_near(cells, starts[index], starts[earlier])
            if is_covered:
                continue
            # Only a wide boxcar sees a smeared pulse. Moving to its best solution sharpens the
            # pulse, so that the next search can find it with a narrower boxcar and a finer grid.
            start = starts[index]
            for _ in range(_MOST_SEARCHES):
                found = search_grid(cells, start, least_dm)
                if not found.has_moved:
                    break
                start = found.solution
            if index == 0 or is_significant_gain(found.snr, best.snr):
                best = found

    solution = best.solution
    for _ in range(_MOST_FITS):
        summed_at = solution
        fit = fit_arrival_times(cells, summed_at, _WIDEST_TEMPLATE_BOXCARS * best.width_bins)
        if best.snr < _LEAST_SNR_TO_FIT:
            break
        solution = Solution(fit.solution.spin, _choose_dm(fit, stored.dm, least_dm))
        if fit.moved_widths < _SETTLED_WIDTHS or solution == summed_at:
            break
    is_shifted = summed_at != stored
    return BestFold(
        fit.profile, fit.subints, fit.subbands, solution, fit.errors, best.snr, is_shifted
    )


@step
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
    return not is_far


@step
def _choose_dm(fit: TimingFit, stored_dm: float, least_dm: float) -> float:
    """Return the fitted DM, or the stored one where the band hardly resolves the DM."""
    fitted_dm, error = fit.solution.dm, fit.errors.dm
    is_unresolved = error > _UNRESOLVED_DM_FRACTION * (stored_dm - least_dm)
    if is_unresolved and abs(fitted_dm - stored_dm) < _UNRESOLVED_DM_SIGMAS * error:
        return stored_dm
    return max(fitted_dm, least_dm)
