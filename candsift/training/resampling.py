"""Oversample the rarer class. This is done only to rows that a classifier is fitted on."""

from typing import NamedTuple

import numpy as np

from candsift.extras import require
from candsift.selection.base import gaps_filled

# Borderline-SMOTE looks at each row's ten nearest neighbours, of either class.
_MIN_ROWS_TO_INTERPOLATE = 11
_MAX_NEIGHBOURS = 5
# This keeps a constant feature from being divided by zero.
_MIN_SCALE = 1e-30


class Resampler(NamedTuple):
    """One of imbalanced-learn's oversamplers."""

    class_name: str
    neighbours_parameter: str | None
    """Its name for the number of neighbours, or None if it only repeats rows."""


RESAMPLERS = {
    "random": Resampler("RandomOverSampler", None),
    "smote": Resampler("SMOTE", "k_neighbors"),
    "borderline-smote": Resampler("BorderlineSMOTE", "k_neighbors"),
    "adasyn": Resampler("ADASYN", "n_neighbors"),
}


def oversample(X: np.ndarray, y: np.ndarray, name: str, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return X, [row, feature], and y, with new rows added until the classes are equal in size."""
    module = require("imblearn.over_sampling", extra="resampling", purpose="Oversampling")
    resampler = RESAMPLERS[name]
    sampler = getattr(module, resampler.class_name)(random_state=seed)
    if resampler.neighbours_parameter is None:
        # It is given the rows' indices, so that NaN in the features does not matter.
        indices, _ = sampler.fit_resample(np.arange(len(y))[:, None], y)
        rows = indices.ravel()
        return X[rows], y[rows]

    n_rare = np.bincount(y).min()
    if n_rare < 2 or len(y) < _MIN_ROWS_TO_INTERPOLATE:
        return X, y
    sampler.set_params(**{resampler.neighbours_parameter: min(_MAX_NEIGHBOURS, n_rare - 1)})
    # Neighbours are found by z-score, or else the feature with the widest range would decide.
    filled = gaps_filled(X)
    centre, scale = filled.mean(axis=0), filled.std(axis=0) + _MIN_SCALE
    try:
        z_scores, labels = sampler.fit_resample((filled - centre) / scale, y)
    except (RuntimeError, ValueError) as error:
        # ADASYN adds rows only where the classes meet, and raises an error if they never do.
        if "Not any neigbours" in str(error) or "No samples will be generated" in str(error):
            return X, y
        raise
    new_rows = z_scores[len(y) :] * scale + centre
    return np.vstack([X, new_rows]).astype(X.dtype), labels
