"""Exact nearest neighbours, in memory that grows only with the rows."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from joblib import effective_n_jobs
from scipy.spatial import KDTree

_MOST_FEATURES_FOR_A_TREE = 8
# A block of distances this size stays in a core's own cache.
_QUERIES_AT_ONCE, _ROWS_AT_ONCE = 128, 768


def nearest(
    among: np.ndarray, asked: np.ndarray, own_rows: np.ndarray | None, n_jobs: int | None
) -> np.ndarray:
    """Return the row of `among` nearest each asked row, other than its own in `own_rows`."""
    jobs = effective_n_jobs(n_jobs)
    if len(among) == 1:
        return among
    if among.shape[1] <= _MOST_FEATURES_FOR_A_TREE:
        # Copies would fill one leaf, and make the search quadratic.
        distinct, counts = np.unique(among, axis=0, return_counts=True)
        places = KDTree(distinct).query(asked, [1, min(2, len(distinct))], workers=jobs)[1]
        is_alone = (counts[places[:, 0]] == 1) & (own_rows is not None)
        return distinct[np.where(is_alone, places[:, 1], places[:, 0])]

    # |a − b|² less |a|² is one matrix product. scikit-learn's search does the same, but its heap
    # of neighbours makes it three times slower for only one.
    targets = np.column_stack([among, np.einsum("ij,ij->i", among, among)])
    queries = np.column_stack([-2 * asked, np.ones(len(asked))])

    def search(first: int) -> np.ndarray:
        some = slice(first, first + _QUERIES_AT_ONCE)
        return _nearest_places(queries[some], targets, None if own_rows is None else own_rows[some])

    with ThreadPoolExecutor(jobs) as threads:
        return among[
            np.concatenate(list(threads.map(search, range(0, len(asked), _QUERIES_AT_ONCE))))
        ]


def _nearest_places(
    queries: np.ndarray, targets: np.ndarray, own_rows: np.ndarray | None
) -> np.ndarray:
    rows, places, distances = np.arange(len(queries)), [], []
    for first in range(0, len(targets), _ROWS_AT_ONCE):
        block = queries @ targets[first : first + _ROWS_AT_ONCE].T
        if own_rows is not None:
            inside = (own_rows >= first) & (own_rows < first + _ROWS_AT_ONCE)
            block[rows[inside], own_rows[inside] - first] = np.inf
        best = block.argmin(axis=1)
        places.append(first + best)
        distances.append(block[rows, best])
    return np.array(places)[np.argmin(distances, axis=0), rows]
