"""Sum the cells of a cube at any spin and DM.

The cell of sub-integration j and sub-band k is moved later by N · (φ(x_j) − DM · d_k) bins, where N
is the number of bins, φ is the phase lead of `candsift.phase_model`, and d_k is `delays_turns[k]`.
"""

from typing import NamedTuple

import numpy as np
from numpy import uintp

from candsift.candidate import Floats, SpinOffsets
from candsift.compiling import exact_step, step
from candsift.dispersion import round_to_bin
from candsift.phase_model import compute_phase_lead_turns


class Solution(NamedTuple):
    """A spin and a DM at which to sum the cells.

    The same fields hold the difference between two solutions, and the errors of one.
    """

    spin: SpinOffsets
    dm: float
    """In pc/cm³. If the cells are already dedispersed, it is the offset from their DM."""


NO_OFFSETS = Solution(SpinOffsets(), dm=0.0)


class Cells(NamedTuple):
    """A cube that is ready to be summed."""

    values: np.ndarray
    """[sub-integration, sub-band, bin] of float32. Each cell has a mean of 0."""
    weights: Floats
    """[sub-integration, sub-band]. A masked cell has a weight of 0."""
    times: Floats
    """[sub-integration]: x at its middle, between −1/2 and 1/2."""
    delays_turns: Floats
    """[sub-band]: its dispersion delay for a DM of 1, less the mean of those delays."""


@exact_step  # The last bit can decide which way a shift of half a bin is rounded.
def add_solutions(first: Solution, second: Solution) -> Solution:
    """Return the first solution, moved by the offsets in the second."""
    spin = SpinOffsets(
        first.spin.f0_turns + second.spin.f0_turns,
        first.spin.f1_turns + second.spin.f1_turns,
        first.spin.f2_turns + second.spin.f2_turns,
    )
    return Solution(spin, first.dm + second.dm)


@exact_step
def subtract_solutions(first: Solution, second: Solution) -> Solution:
    """Return the offsets of the first solution from the second."""
    spin = SpinOffsets(
        first.spin.f0_turns - second.spin.f0_turns,
        first.spin.f1_turns - second.spin.f1_turns,
        first.spin.f2_turns - second.spin.f2_turns,
    )
    return Solution(spin, first.dm - second.dm)


@step
def compute_sweep_turns(delays_turns: Floats) -> float:
    """Return the delay between the first sub-band and the last, for a DM of 1."""
    return abs(float(delays_turns[0]) - float(delays_turns[-1]))


@step
def compute_shift_bins(cells: Cells, solution: Solution, subint: int, band: int) -> float:
    """Return how much later a cell must be moved to line up with the rest."""
    n_bins = cells.values.shape[2]
    lead_turns = compute_phase_lead_turns(solution.spin, cells.times[subint])
    return (lead_turns - solution.dm * cells.delays_turns[band]) * n_bins


@step
def sum_cells(cells: Cells, solution: Solution, n_times: int, n_freqs: int) -> np.ndarray:
    """Weight and align the cells, and sum them into `n_times` × `n_freqs` blocks of neighbours.

    Returns [block, 2 × bin] of float32, where block = time × `n_freqs` + frequency. The first half
    of each row is the block's profile, and the second half is only working space.
    """
    values, weights = cells.values, cells.weights
    n_subints, n_bands, n_bins = values.shape
    shifts, freq_blocks = np.empty(n_bands, np.int64), np.empty(n_bands, np.int64)
    for band in range(n_bands):
        freq_blocks[band] = band * n_freqs // n_bands

    # Each cell is added to a row of two turns, so that the inner loop need not wrap round.
    sums = np.zeros((n_times * n_freqs, 2 * n_bins), np.float32)
    for subint in range(n_subints):
        time_block = subint * n_times // n_subints
        for band in range(n_bands):
            shifts[band] = round_to_bin(compute_shift_bins(cells, solution, subint, band), n_bins)
        for band in range(n_bands):
            weight, shift = np.float32(weights[subint, band]), shifts[band]
            block = uintp(time_block * n_freqs + freq_blocks[band])
            if weight != 0:
                for i in range(n_bins):
                    sums[block, uintp(shift + i)] += weight * values[subint, band, i]

    for row in range(len(sums)):
        for i in range(n_bins):
            sums[row, i] += sums[row, uintp(n_bins + i)]
    return sums
