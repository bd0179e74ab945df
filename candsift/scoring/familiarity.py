"""Tell whether a candidate resembles any that a model was trained on.

If it does not, its score means little. The training rows are summarised by the centres of their
k-means clusters, called prototypes, and a candidate is unfamiliar if it is far from all of them.
"""

from dataclasses import dataclass

import numpy as np

_MAX_PROTOTYPES = 128
_ROWS_PER_PROTOTYPE = 20
_MAX_ROWS_CLUSTERED = 20_000
_ROWS_PER_BATCH = 20_000
# A missing value counts as an outlier, so it is familiar only if training rows lacked it too.
_Z_SCORE_OF_NAN = -4.0
# Larger z-scores could overflow float32 once they are squared and summed.
_MAX_Z_SCORE = 1e6
# The limit is this quantile of the training rows' squared distances, widened by a factor and a
# margin, since new candidates lie a little further out than those that were clustered.
_LIMIT_QUANTILE = 0.9995
_LIMIT_FACTOR = 1.2
_LIMIT_MARGIN = 0.5


@dataclass(frozen=True)
class Familiarity:
    """A summary of the training rows. The names of the fields are keys in the model file."""

    centre_and_scale: np.ndarray
    """[2, feature]: each feature's mean, then its standard deviation."""
    prototypes: np.ndarray
    """[prototype, feature], as z-scores."""
    reach: np.ndarray
    """[1]: the squared distance from the nearest prototype beyond which a row is unfamiliar."""

    def is_unfamiliar(self, X: np.ndarray) -> np.ndarray:
        """Return a mask of the rows of X, [row, feature], that are far from every prototype."""
        z_scores = _to_z_scores(X, self.centre_and_scale)
        return _compute_squared_distances(z_scores, self.prototypes) > self.reach.item()


def fit_familiarity(X: np.ndarray) -> Familiarity:
    """Summarise a model's training rows. X is [row, feature]."""
    from sklearn.cluster import KMeans

    known = np.ma.masked_invalid(X.astype(float))
    means, deviations = known.mean(axis=0).filled(0), known.std(axis=0).filled(0)
    centre_and_scale = np.array([means, np.where(deviations > 0, deviations, 1)])
    z_scores = _to_z_scores(X, centre_and_scale)

    stride = len(z_scores) // _MAX_ROWS_CLUSTERED + 1
    distinct = np.unique(z_scores[::stride], axis=0)
    n_prototypes = min(_MAX_PROTOTYPES, len(distinct) // _ROWS_PER_PROTOTYPE + 1)
    prototypes = KMeans(n_prototypes, n_init=1, random_state=0).fit(distinct).cluster_centers_

    squared_distances = _compute_squared_distances(z_scores, prototypes)
    limit = _LIMIT_FACTOR * np.quantile(squared_distances, _LIMIT_QUANTILE) + _LIMIT_MARGIN
    return Familiarity(centre_and_scale, prototypes, reach=np.array([limit]))


def _to_z_scores(X: np.ndarray, centre_and_scale: np.ndarray) -> np.ndarray:
    centre, scale = centre_and_scale.astype(np.float32)
    with np.errstate(all="ignore"):
        z_scores = np.nan_to_num((X - centre) / scale, nan=_Z_SCORE_OF_NAN)
        return np.clip(z_scores, -_MAX_Z_SCORE, _MAX_Z_SCORE)


def _compute_squared_distances(points: np.ndarray, prototypes: np.ndarray) -> np.ndarray:
    """Return each point's squared distance from its nearest prototype, as |p|² − 2x·p + |x|²."""
    prototypes = prototypes.astype(np.float32)
    squared_norms = (prototypes**2).sum(axis=1)
    squared_distances = np.empty(len(points))
    for start in range(0, len(points), _ROWS_PER_BATCH):
        batch = points[start : start + _ROWS_PER_BATCH]
        nearest = (squared_norms - 2 * batch @ prototypes.T).min(axis=1) + (batch**2).sum(axis=1)
        squared_distances[start : start + len(batch)] = nearest
    return squared_distances
