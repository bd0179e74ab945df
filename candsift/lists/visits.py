"""Count how often each part of the sky was observed."""

import numpy as np
import polars as pl

from candsift import tolerances
from candsift.candidate import Floats

# Beams are put on a grid of this size, so that the hundreds of a tied array count as a few.
_GRID_RAD = np.radians(0.1)


def count_visits(direction: Floats, observation: np.ndarray) -> Floats:
    """Return, for each candidate, how many observations had a candidate within a beam of it.

    `direction` is [candidate, 3] unit vectors. The count is NaN where one is unknown.
    """
    # Only lists of sources need these, and they are slow to import.
    from scipy import sparse
    from scipy.spatial import KDTree

    visits = np.full(len(observation), np.nan)
    rows = np.flatnonzero(~np.isnan(direction[:, 0]))
    if len(rows) == 0:
        return visits
    on_grid = np.rint(direction[rows] / _GRID_RAD).astype(np.int32)
    keys = pl.DataFrame(on_grid, orient="row").hash_rows().to_numpy()
    _, first_rows, point_of_row = np.unique(keys, return_index=True, return_inverse=True)
    points = KDTree(on_grid[first_rows] * _GRID_RAD)
    pairs = points.sparse_distance_matrix(
        points, np.radians(tolerances.BEAM_DEG), output_type="ndarray"
    )
    is_near = sparse.csr_array((np.ones(len(pairs), bool), (pairs["i"], pairs["j"])))
    was_observed = sparse.csr_array((np.ones(len(rows), bool), (point_of_row, observation[rows])))
    visits[rows] = np.diff((is_near @ was_observed).indptr)[point_of_row]
    return visits
