"""Sum a cube at any spin and DM.

A solution is (drift, curve, jerk, DM). The first three are the turns by which the signal runs ahead
of the fold, as multiples of x, x² − 1/12 and x³ − 3x/20, where x goes from −1/2 to 1/2 over the
observation. Those three are orthogonal and have no mean, so each can change without the others, and
without moving the pulse.
"""

from typing import NamedTuple

import numpy as np
from numpy import uintp

from candsift.candidate import Floats
from candsift.compiling import step
from candsift.dispersion import round_to_bin

Solution = tuple[float, float, float, float]
DRIFT, DM = 0, 3
NOWHERE: Solution = (0.0, 0.0, 0.0, 0.0)


class Cells(NamedTuple):
    values: np.ndarray
    """[sub-integration, sub-band, bin] of float32; each cell's mean is 0."""
    weights: Floats
    """[sub-integration, sub-band]"""
    times: Floats
    """Each sub-integration's x."""
    delays_turns: Floats
    """Each sub-band's delay for a DM of 1, less the mean delay."""


@step
def compute_spin_terms(x: float) -> tuple[float, float, float]:
    return x, x * x - 1 / 12, x * x * x - 0.15 * x


@step
def compute_phase_lead_turns(solution: Solution, x: float) -> float:
    linear, quadratic, cubic = compute_spin_terms(x)
    return solution[0] * linear + solution[1] * quadratic + solution[2] * cubic


@step
def compute_shift_bins(cells: Cells, solution: Solution, subint: int, band: int) -> float:
    """How much later a cell must be moved to line up with the rest."""
    turns = (
        compute_phase_lead_turns(solution, cells.times[subint])
        - solution[3] * cells.delays_turns[band]
    )
    return turns * cells.values.shape[2]


@step
def sum_cells(
    cells: Cells, solution: Solution, subint_rows: np.ndarray, band_rows: np.ndarray, n_rows: int
) -> np.ndarray:
    """[row, bin]: each cell, weighted and aligned, is added to row
    subint_rows[j] + band_rows[k]."""
    values, weights = cells.values, cells.weights
    n_subints, n_bands, n_bins = values.shape
    starts, wound = np.empty(n_bands, np.int64), np.zeros((n_rows, 2 * n_bins), np.float32)
    for subint in range(n_subints):
        for band in range(n_bands):
            starts[band] = round_to_bin(compute_shift_bins(cells, solution, subint, band), n_bins)
        for band in range(n_bands):
            weight, row = (
                np.float32(weights[subint, band]),
                uintp(subint_rows[subint] + band_rows[band]),
            )
            start = starts[band]
            for i in range(n_bins if weight else 0):
                wound[row, uintp(start + i)] += weight * values[subint, band, i]
    for each in range(n_rows):
        for i in range(n_bins):
            wound[each, i] += wound[each, uintp(n_bins + i)]
    return wound


@step
def assign_rows(count: int, n_groups: int, stride: int) -> np.ndarray:
    """For `sum_cells`: which of `n_groups` runs of neighbours each row is in, times `stride`."""
    numbers = np.empty(count, np.int64)
    for row in range(count):
        numbers[row] = row * n_groups // count * stride
    return numbers
