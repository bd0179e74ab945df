"""Whether a candidate is like any that a model was trained on. If not, its score means little."""

from dataclasses import dataclass

import numpy as np

_PROTOTYPES = 128
_MISSING = -4.0
_ROWS_AT_ONCE = 20_000


@dataclass(frozen=True)
class Familiarity:
    centre_and_scale: np.ndarray
    """[2, feature]"""
    prototypes: np.ndarray
    """[prototype, feature], in standard units."""
    reach: np.ndarray
    """[1]: the squared distance from the nearest prototype that nearly all training rows are in."""

    def is_unfamiliar(self, X: np.ndarray) -> np.ndarray:
        return _distances(_standard(X, self.centre_and_scale), self.prototypes) > self.reach[0]


def fit_familiarity(X: np.ndarray) -> Familiarity:
    from sklearn.cluster import KMeans

    known = np.ma.masked_invalid(X.astype(float))
    scale = known.std(axis=0).filled(0)
    units = np.array([known.mean(axis=0).filled(0), np.where(scale > 0, scale, 1)])
    points = _standard(X, units)
    distinct = np.unique(points[:: len(points) // 20_000 + 1], axis=0)
    count = min(_PROTOTYPES, len(distinct) // 20 + 1)
    prototypes = KMeans(count, n_init=1, random_state=0).fit(distinct).cluster_centers_
    reach = 1.2 * np.quantile(_distances(points, prototypes), 0.9995) + 0.5
    return Familiarity(units, prototypes, np.array([reach]))


def _standard(X: np.ndarray, centre_and_scale: np.ndarray) -> np.ndarray:
    centre, scale = centre_and_scale.astype(np.float32)
    with np.errstate(all="ignore"):
        return np.clip(np.nan_to_num((X - centre) / scale, nan=_MISSING), -1e6, 1e6)


def _distances(points: np.ndarray, prototypes: np.ndarray) -> np.ndarray:
    prototypes = prototypes.astype(np.float32)
    nearest, norms = np.empty(len(points)), (prototypes**2).sum(axis=1)
    for start in range(0, len(points), _ROWS_AT_ONCE):
        some = points[start : start + _ROWS_AT_ONCE]
        squares = (norms - 2 * some @ prototypes.T).min(axis=1) + (some**2).sum(axis=1)
        nearest[start : start + len(some)] = squares
    return nearest
