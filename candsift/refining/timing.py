"""Fit spin and DM to the pulse's arrival times, as pulsar timing does.

The spin is fitted to the sub-integrations and the DM to the sub-bands. A "row" is either of those.
The fit is good to a fraction of a bin. Its errors come from the scatter of the timing residuals, so
they allow for jitter and scintillation.
"""

from typing import NamedTuple

import numpy as np
from numpy import uintp

from candsift.candidate import Floats, SpinOffsets
from candsift.compiling import exact_step, step
from candsift.phase_model import F0_SPAN, F1_SPAN, F2_SPAN, compute_f1_term, compute_f2_term
from candsift.refining.folding import (
    Cells,
    Solution,
    add_solutions,
    compute_shift_bins,
    compute_sweep_turns,
    sum_cells,
)
from candsift.statistics import TINY, dot, fill_running_sums, find_highest

# The template is what the smoothed profile has above this fraction of its peak. The rest is noise.
_TEMPLATE_FLOOR = 0.3
# Each boxcar that is tried for the template is a third wider than the one before, plus one bin.
_WIDTH_GROWTH_DIVISOR = 3
# A row is weighted by its amplitude, which is the fraction of the pulse that it holds. If the
# amplitudes are noisy, the weights are made more equal. They are half-way to equal when the squares
# of the negative amplitudes add up to 1/20 of what n equal amplitudes would give, which is 1/n.
_AMPLITUDE_NOISE_FACTOR = 20
# Every unmasked row has at least this fraction of an equal weight.
_LEAST_WEIGHT_FRACTION = 0.02
# A fit absorbs part of each row's noise, so the row's residual is divided by the fraction that is
# left. That would be 0 for a row that decides the fit alone, so it is taken to be at least this.
_LEAST_RESIDUAL_FRACTION = 0.1
# A timing residual is measured well only while it is small, so one fit moves the pulse by at most
# this many widths in each term.
_MOST_CHANGE_WIDTHS = 1.5
# The cells are shifted by whole bins, so a change is judged against a width of at least this.
_LEAST_WIDTH_BINS = 2

# The first and second frequency derivatives are fitted only in this many sub-integrations or more.
_FEWEST_ROWS_FOR_F1 = 5
_FEWEST_ROWS_FOR_F2 = 8
# The second derivative is kept only if it is this many times its error.
_F2_SIGMAS = 4.0

# These are the indices of the terms in a fit of spin, and in a fit of DM. Both begin with a
# constant phase.
_PHASE, _F0, _F1, _F2 = 0, 1, 2, 3
_DM = 1
_MOST_TERMS = 4


class TimingFit(NamedTuple):
    """The fold at the solution that a fit started from, and the better solution that it gives."""

    profile: Floats
    """[bin]"""
    subints: Floats
    """[sub-integration, bin]"""
    subbands: Floats
    """[sub-band, bin]"""
    solution: Solution
    errors: Solution
    """One sigma. The error of a value that was not fitted is infinite."""
    moved_widths: float
    """The most that any one term of the fit moves the pulse, in pulse widths."""


class _Template(NamedTuple):
    """The shape of the pulse, against which each row is timed."""

    values: Floats
    """[bin]"""
    slopes: Floats
    """[bin]: the change in `values` per bin."""
    width_bins: int


class _Residuals(NamedTuple):
    """The rows' timing residuals, which say how late the pulse is in each row."""

    weights: Floats
    """[row]: about the fraction of the pulse that is in the row. A masked row has 0."""
    weighted_bins: Floats
    """[row]: the residual times the weight. Unlike the residual, it stays small in a faint row."""


class _LinearFit(NamedTuple):
    """The coefficient of each term and its error, in bins. An unfitted term has 0 ± ∞."""

    coefficients: Floats
    errors: Floats


@step
def fit_arrival_times(cells: Cells, start: Solution, widest_bins: int) -> TimingFit:
    """Sum the cells at `start`, and fit a better solution to the rows' timing residuals.

    The template is smoothed with a boxcar of at most `widest_bins`.
    """
    n_subints, n_bands, n_bins = cells.values.shape
    if n_bands == 1:
        subints = _sum_into_rows(cells, start, n_subints, 1)
        subbands = whole = _sum_into_one_row(subints)
    elif n_subints == 1:
        subbands = _sum_into_rows(cells, start, 1, n_bands)
        subints = whole = _sum_into_one_row(subbands)
    else:
        subints = _sum_into_rows(cells, start, n_subints, 1)
        subbands = _sum_into_rows(cells, start, 1, n_bands)
        whole = _sum_into_one_row(subints)
    profile = whole[0]
    template = _make_template(profile, widest_bins)

    subint_roundings, band_roundings = _compute_roundings(cells, start)
    sweep_turns = compute_sweep_turns(cells.delays_turns)
    spin_fit = _fit_spin(
        cells.times, _measure_residuals(subints, profile, template, subint_roundings)
    )
    dm_fit = _fit_dm(
        cells.delays_turns,
        sweep_turns,
        _measure_residuals(subbands, profile, template, band_roundings),
    )

    # Find how far each term moves the pulse from one extreme to the other, in bins.
    limit_bins = _MOST_CHANGE_WIDTHS * template.width_bins
    f0_bins = _clip(spin_fit.coefficients[_F0] * F0_SPAN, limit_bins)
    f1_bins = _clip(spin_fit.coefficients[_F1] * F1_SPAN, limit_bins)
    f2_bins = _clip(spin_fit.coefficients[_F2] * F2_SPAN, limit_bins)
    dm_bins = _clip(dm_fit.coefficients[_DM], limit_bins)
    moved_bins = max(abs(f0_bins), abs(f1_bins), abs(f2_bins), abs(dm_bins))

    turns_per_bin = 1 / n_bins
    dm_per_bin = 1 / (n_bins * sweep_turns + TINY)
    spin_change = SpinOffsets(
        f0_bins / F0_SPAN * turns_per_bin,
        f1_bins / F1_SPAN * turns_per_bin,
        f2_bins / F2_SPAN * turns_per_bin,
    )
    spin_errors = SpinOffsets(
        spin_fit.errors[_F0] * turns_per_bin,
        spin_fit.errors[_F1] * turns_per_bin,
        spin_fit.errors[_F2] * turns_per_bin,
    )
    return TimingFit(
        profile,
        subints,
        subbands,
        solution=add_solutions(start, Solution(spin_change, dm_bins * dm_per_bin)),
        errors=Solution(spin_errors, dm_fit.errors[_DM] * dm_per_bin),
        moved_widths=moved_bins / max(template.width_bins, _LEAST_WIDTH_BINS),
    )


@step
def _sum_into_rows(cells: Cells, solution: Solution, n_times: int, n_freqs: int) -> Floats:
    """Return the profiles of `sum_cells` as [row, bin] of float64."""
    n_bins = cells.values.shape[2]
    sums = sum_cells(cells, solution, n_times, n_freqs)
    rows = np.empty((len(sums), n_bins))
    for row in range(len(rows)):
        for i in range(n_bins):
            rows[row, i] = sums[row, i]
    return rows


@step
def _sum_into_one_row(rows: Floats) -> Floats:
    """Return the sum of the rows, as [1, bin]."""
    n_rows, n_bins = rows.shape
    whole = np.zeros((1, n_bins))
    for row in range(n_rows):
        for i in range(n_bins):
            whole[0, i] += rows[row, i]
    return whole


@step
def _make_template(profile: Floats, widest_bins: int) -> _Template:
    """Smooth the profile with the boxcar of highest S/N, and keep the top of the pulse."""
    n_bins = len(profile)
    sums, smoothed = np.empty(2 * n_bins), np.empty(n_bins)
    fill_running_sums(profile, sums)
    best_snr, best_width, width = -np.inf, 1, 1
    while width <= max(min(widest_bins, n_bins // 2), 1):
        for i in range(n_bins):
            smoothed[i] = sums[uintp(i + width)] - sums[i]
        snr = find_highest(smoothed) / np.sqrt(width * (1 - width / n_bins))
        if snr > best_snr:
            best_snr, best_width = snr, width
        width += 1 + width // _WIDTH_GROWTH_DIVISOR

    # A boxcar of odd width has a middle bin, so it does not move the pulse.
    odd_width = best_width if best_width % 2 == 1 else best_width - 1
    for i in range(n_bins):
        middle = i + odd_width // 2 - n_bins  # A negative index counts from the end, so this wraps.
        smoothed[middle] = sums[uintp(i + odd_width)] - sums[i]
    floor = _TEMPLATE_FLOOR * find_highest(smoothed)
    values = np.empty(n_bins)
    for i in range(n_bins):
        values[i] = max(smoothed[i] - floor, 0.0)
    return _Template(values, _compute_slopes(values), best_width)


@step
def _compute_slopes(profile: Floats) -> Floats:
    """Return the slope at each bin: half the difference between its two neighbours."""
    n_bins = len(profile)
    slopes = np.empty(n_bins)
    for i in range(n_bins):  # A negative index counts from the end, so both neighbours wrap round.
        slopes[i] = (profile[i + 1 - n_bins] - profile[i - 1]) / 2
    return slopes


@step
def _compute_roundings(cells: Cells, solution: Solution) -> tuple[Floats, Floats]:
    """Return how late each sub-integration, and each sub-band, was made by rounding the shifts.

    The cells move by whole bins. Each value is the mean rounding error of a row's cells, in bins.
    """
    n_subints, n_bands = cells.weights.shape
    of_subints, of_bands = np.zeros(n_subints), np.zeros(n_bands)
    for subint in range(n_subints):
        subint_sum = 0.0
        for band in range(n_bands):
            shift = compute_shift_bins(cells, solution, subint, band)
            rounding = np.floor(shift + 0.5) - shift
            subint_sum += rounding
            of_bands[band] += rounding / n_subints
        of_subints[subint] = subint_sum / n_bands
    return of_subints, of_bands


@step
def _measure_residuals(
    rows: Floats, profile: Floats, template: _Template, roundings: Floats
) -> _Residuals:
    """Time the pulse in each row against the template s.

    A row that holds a fraction A of the profile p, δ bins late, is about A · (p − δ · p′). So its
    amplitude is A = (row · s)/(p · s), and A · δ = −(row · s′)/(p′ · s′).
    """
    n_rows = len(rows)
    height = dot(profile, template.values) + TINY
    steepness = dot(_compute_slopes(profile), template.slopes) + TINY
    amplitudes, weighted_bins = np.empty(n_rows), np.empty(n_rows)
    n_unmasked, negative_power = 0, 0.0
    for row in range(n_rows):
        amplitudes[row] = dot(rows[row], template.values) / height
        weighted_bins[row] = -dot(rows[row], template.slopes) / steepness
        if amplitudes[row] != 0:
            n_unmasked += 1
        if amplitudes[row] < 0:
            negative_power += amplitudes[row] * amplitudes[row]

    # A negative amplitude can only be noise. The more of that there is, the less the amplitudes
    # can be trusted, and the nearer to equal the weights are made.
    trust = 1 / (1 + _AMPLITUDE_NOISE_FACTOR * negative_power * n_unmasked)
    weights = np.zeros(n_rows)
    for row in range(n_rows):
        if amplitudes[row] != 0:
            weight = trust * amplitudes[row] + (1 - trust) / n_unmasked
            weights[row] = max(weight, _LEAST_WEIGHT_FRACTION / n_unmasked)
        weighted_bins[row] -= weights[row] * roundings[row]
    return _Residuals(weights, weighted_bins)


@step
def _fit_spin(times: Floats, residuals: _Residuals) -> _LinearFit:
    """Fit the sub-integrations' residuals with a constant minus φ(x).

    The sign is negative because a pulse that runs ahead of the fold arrives early.
    """
    n_subints = len(times)
    terms = np.empty((_MOST_TERMS, n_subints))
    for subint in range(n_subints):
        x = times[subint]
        terms[_PHASE, subint] = 1.0
        terms[_F0, subint] = -x
        terms[_F1, subint] = -compute_f1_term(x)
        terms[_F2, subint] = -compute_f2_term(x)
    if n_subints >= _FEWEST_ROWS_FOR_F2:
        fit = _fit_least_squares(terms, _F2, residuals)
        if abs(fit.coefficients[_F2]) > _F2_SIGMAS * fit.errors[_F2]:
            return fit
    last_term = _F1 if n_subints >= _FEWEST_ROWS_FOR_F1 else _F0
    return _fit_least_squares(terms, last_term, residuals)


@step
def _fit_dm(delays_turns: Floats, sweep_turns: float, residuals: _Residuals) -> _LinearFit:
    """Fit the sub-bands' residuals with a constant and a dispersion sweep across the band."""
    terms = np.empty((_DM + 1, len(delays_turns)))
    for band in range(len(delays_turns)):
        terms[_PHASE, band] = 1.0
        terms[_DM, band] = delays_turns[band] / sweep_turns
    return _fit_least_squares(terms, _DM, residuals)


# With reordered sums, freshly compiled code and cached code gave different last digits here.
@exact_step
def _fit_least_squares(terms: Floats, last_term: int, residuals: _Residuals) -> _LinearFit:
    """Fit the residuals δ with the terms up to `last_term`, by weighted least squares.

    `terms` is X, as [term, row], and W holds the weights. The coefficients are G · Wδ, with the
    gains G = (X W Xᵀ)⁻¹ X. Each row's error is taken from what the fit leaves of its own residual.
    Nothing is fitted unless there are more unmasked rows than terms.
    """
    weights, weighted_bins = residuals.weights, residuals.weighted_bins
    n_terms, n_rows = last_term + 1, len(weights)
    coefficients, errors = np.zeros(_MOST_TERMS), np.empty(_MOST_TERMS)
    for j in range(_MOST_TERMS):
        errors[j] = np.inf
    n_unmasked = 0
    for row in range(n_rows):
        if weights[row] > 0:
            n_unmasked += 1
    if n_unmasked <= n_terms:
        return _LinearFit(coefficients, errors)

    matrix = np.zeros((n_terms, n_terms))
    for row in range(n_rows):
        for j in range(n_terms):
            for k in range(n_terms):
                matrix[j, k] += weights[row] * terms[j, row] * terms[k, row]
    _invert_in_place(matrix)

    gains = np.zeros((n_terms, n_rows))
    for row in range(n_rows):
        for j in range(n_terms):
            for k in range(n_terms):
                gains[j, row] += matrix[j, k] * terms[k, row]
            coefficients[j] += gains[j, row] * weighted_bins[row]

    variances = np.zeros(n_terms)
    for row in range(n_rows):
        # The leverage is the fraction of a row's own noise that the fit has taken up.
        left_over, leverage = weighted_bins[row], 0.0
        for j in range(n_terms):
            left_over -= weights[row] * coefficients[j] * terms[j, row]
            leverage += weights[row] * gains[j, row] * terms[j, row]
        row_error = left_over / max(1 - leverage, _LEAST_RESIDUAL_FRACTION)
        for j in range(n_terms):
            error = gains[j, row] * row_error
            variances[j] += error * error

    for j in range(n_terms):
        if variances[j] < np.inf:
            errors[j] = np.sqrt(variances[j])
        else:  # The matrix was singular.
            coefficients[j] = 0.0
    return _LinearFit(coefficients, errors)


@exact_step
def _invert_in_place(matrix: Floats) -> None:
    """Invert a small matrix by Gauss-Jordan elimination. A singular one gives infinity or NaN."""
    size = len(matrix)
    for pivot in range(size):
        scale = 1 / matrix[pivot, pivot]
        matrix[pivot, pivot] = 1.0
        for k in range(size):
            matrix[pivot, k] *= scale
        for j in range(size):
            if j != pivot:
                factor = matrix[j, pivot]
                matrix[j, pivot] = 0.0
                for k in range(size):
                    matrix[j, k] -= factor * matrix[pivot, k]


@step
def _clip(value: float, limit: float) -> float:
    """Return the nearest number to `value` between −limit and limit."""
    return min(max(value, -limit), limit)
