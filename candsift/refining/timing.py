"""Fit spin and DM to the pulse's arrival time in each row, as pulsar timing does.

That is good to a fraction of a bin, and the arrival times' scatter gives errors that allow for
jitter and scintillation.
"""

import numpy as np
from numpy import uintp

from candsift.candidate import Floats
from candsift.compiling import kernel, step
from candsift.refining.folding import (
    Cells,
    Solution,
    assign_rows,
    compute_shift_bins,
    compute_spin_terms,
    sum_cells,
)
from candsift.statistics import dot, fill_running_sums, find_extremes

# The template is the part of the smoothed profile above this share of its peak. The rest is noise.
_TEMPLATE_FLOOR = 0.3
# P̈ is fitted only where it stands out by this many errors, in at least this many rows.
_JERK_SIGMAS, _JERK_ROWS = 4.0, 8


@step
def _panel(cells: Cells, solution: Solution, by_time: bool) -> Floats:
    n_subints, n_bands, n_bins = cells.values.shape
    n_times, n_groups = n_subints if by_time else 1, 1 if by_time else n_bands
    subint_rows, bands = assign_rows(n_subints, n_times, 1), assign_rows(n_bands, n_groups, 1)
    wound = sum_cells(cells, solution, subint_rows, bands, n_times * n_groups)
    rows = np.empty((n_times * n_groups, n_bins))
    for row in range(len(rows)):
        for i in range(n_bins):
            rows[row, i] = wound[row, i]
    return rows


@step
def _template(profile: Floats, widest: int) -> tuple[Floats, Floats, int]:
    """The pulse's shape, its slope, and its width in bins."""
    n_bins = len(profile)
    sums, smooth, template = np.empty(2 * n_bins), np.empty(n_bins), np.empty(n_bins)
    fill_running_sums(profile, sums)
    best, best_width, width = -np.inf, 1, 1
    while width <= max(min(widest, n_bins // 2), 1):
        for i in range(n_bins):
            smooth[i] = sums[uintp(i + width)] - sums[i]
        snr = find_extremes(smooth)[1] / np.sqrt(width * (1 - width / n_bins))
        if snr > best:
            best, best_width = snr, width
        width += 1 + width // 3
    half = best_width // 2  # An odd boxcar has a middle bin, so it does not move the pulse.
    half -= half > 0 and 2 * half == best_width
    for i in range(n_bins):
        smooth[i + half - n_bins] = sums[uintp(i + 2 * half + 1)] - sums[i]
    floor = _TEMPLATE_FLOOR * find_extremes(smooth)[1]
    for i in range(n_bins):
        template[i] = max(smooth[i] - floor, 0.0)
    for i in range(n_bins):
        smooth[i] = (template[i + 1 - n_bins] - template[i - 1]) / 2
    return template, smooth, best_width


@step
def _roundings(cells: Cells, solution: Solution, by_time: bool) -> Floats:
    """How late each row was made, on average, by moving its cells by whole bins."""
    n_subints, n_bands = cells.weights.shape
    n_rows, n_others = (n_subints, n_bands) if by_time else (n_bands, n_subints)
    roundings = np.zeros(n_rows)
    for row in range(n_rows):
        for other in range(n_others):
            subint, band = (row, other) if by_time else (other, row)
            shift = compute_shift_bins(cells, solution, subint, band)
            roundings[row] += (np.floor(shift + 0.5) - shift) / n_others
    return roundings


@step
def _arrivals(
    rows: Floats, profile: Floats, template: Floats, slope: Floats, roundings: Floats
) -> tuple[Floats, Floats]:
    """Each row's share of the pulse, and that share times the bins by which its pulse is late.

    A pulse δ late is p − δ·p′, so its product with the template's slope is in proportion to δ.
    """
    n_rows, n_bins = rows.shape
    height, curvature = dot(profile, template) + 1e-300, 1e-300
    for i in range(n_bins):
        curvature += (profile[i + 1 - n_bins] - profile[i - 1]) / 2 * slope[i]
    shares, lates = np.empty(n_rows), np.empty(n_rows)
    live = flicker = 0.0
    for row in range(n_rows):
        shares[row], lates[row] = (
            dot(rows[row], template) / height,
            -dot(rows[row], slope) / curvature,
        )
        live += shares[row] != 0
        flicker += shares[row] * shares[row] if shares[row] < 0 else 0.0
    # A negative share is all noise. The more there is of that, the more the rows are taken alike.
    trust = 1 / (1 + 20 * flicker * live)
    for row in range(n_rows):
        if shares[row] != 0:
            shares[row] = max(trust * shares[row] + (1 - trust) / live, 0.02 / live)
        lates[row] -= shares[row] * roundings[row]
    return shares, lates


@step
def _fitted(terms: Floats, n_terms: int, shares: Floats, lates: Floats) -> Floats:
    """[value or error, term]: least squares of lateness on `terms`, whose first is a constant.

    Each row's error is taken from its own residual. The errors are infinite for too few rows.
    """
    n_rows = len(shares)
    inverse, result = np.zeros((4, 4)), np.zeros((2, 4))
    live = 0
    for row in range(n_rows):
        live += shares[row] > 0
        for j in range(n_terms):
            for k in range(n_terms):
                inverse[j, k] += shares[row] * terms[j, row] * terms[k, row]
    for pivot in range(n_terms):  # Gauss-Jordan elimination, in place.
        per_pivot, inverse[pivot, pivot] = 1 / inverse[pivot, pivot], 1.0
        for k in range(n_terms):
            inverse[pivot, k] *= per_pivot
        for j in range(n_terms):
            if j != pivot:
                factor, inverse[j, pivot] = inverse[j, pivot], 0.0
                for k in range(n_terms):
                    inverse[j, k] -= factor * inverse[pivot, k]
    pulls = np.zeros((4, n_rows))
    for row in range(n_rows):
        for j in range(n_terms):
            for k in range(n_terms):
                pulls[j, row] += inverse[j, k] * terms[k, row]
            result[0, j] += pulls[j, row] * lates[row]
    for row in range(n_rows):
        residual, leverage = lates[row], 0.0
        for j in range(n_terms):
            residual -= shares[row] * result[0, j] * terms[j, row]
            leverage += shares[row] * pulls[j, row] * terms[j, row]
        for j in range(n_terms):
            pulled = pulls[j, row] * residual / max(1 - leverage, 0.1)
            result[1, j] += pulled * pulled
    for j in range(4):
        is_fitted = live > n_terms > j and result[1, j] < np.inf
        result[0, j] = result[0, j] if is_fitted else 0.0
        result[1, j] = np.sqrt(result[1, j]) if is_fitted else np.inf
    return result


@step
def _within(value: float, limit: float) -> float:
    return limit if value > limit else -limit if value < -limit else value


@kernel
def fit_arrival_times(
    cells: Cells, start: Solution, widest: int
) -> tuple[Floats, Floats, Floats, Solution, Solution, float]:
    """The profile, sub-integrations and sub-bands at the start; the solution that their arrival
    times give, and its errors; and the most that it moves a row, in pulse widths."""
    n_subints, n_bands, n_bins = cells.values.shape
    by_time = n_subints > 1 or n_bands == 1
    subints = subbands = _panel(cells, start, by_time)
    if by_time and n_bands > 1:
        subbands = _panel(cells, start, not by_time)
    profile = np.zeros(n_bins)
    for row in range(len(subints)):
        for i in range(n_bins):
            profile[i] += subints[row, i]
    template, slope, width = _template(profile, widest)

    solution, errors, moved = np.zeros(4), np.zeros(4), 0.0
    sweep = abs(cells.delays_turns[0] - cells.delays_turns[n_bands - 1])
    for is_spin in (True, False):
        n_rows = n_subints if is_spin else n_bands
        terms = np.zeros((4, n_rows))
        for row in range(n_rows):
            terms[0, row] = 1.0
            if is_spin:
                for k, term in enumerate(compute_spin_terms(cells.times[row])):
                    terms[k + 1, row] = -term
            else:
                terms[1, row] = cells.delays_turns[row] / sweep
        rows = (subints if is_spin else subbands)[:n_rows]
        shares, lates = _arrivals(rows, profile, template, slope, _roundings(cells, start, is_spin))
        n_terms = (4 if n_rows >= _JERK_ROWS else 3 if n_rows > 4 else 2) if is_spin else 2
        while True:
            fit = _fitted(terms, n_terms, shares, lates)
            if n_terms < 4 or abs(fit[0, 3]) > _JERK_SIGMAS * fit[1, 3]:
                break
            n_terms -= 1
        # From peak to peak, the terms span these shares of their coefficients.
        for k, span in enumerate((1.0, 0.25, 0.1)):
            if is_spin or k == 0:
                place, unit = (k, 1 / n_bins) if is_spin else (3, 1 / (n_bins * sweep + 1e-300))
                change = _within(
                    fit[0, k + 1] * span, 1.5 * width
                )  # Beyond that, it is not linear.
                solution[place], errors[place] = change / span * unit, fit[1, k + 1] * unit
                moved = max(moved, abs(change) / max(width, 2))
    return (
        profile,
        subints,
        subbands,
        (
            start[0] + solution[0],
            start[1] + solution[1],
            start[2] + solution[2],
            start[3] + solution[3],
        ),
        (errors[0], errors[1], errors[2], errors[3]),
        moved,
    )
