"""Oversampling of the rarer class. It is only ever given rows that a classifier is fitted on."""

import numpy as np

from candsift.extras import require
from candsift.selection.base import gaps_filled

RESAMPLERS = {
    "random": ("RandomOverSampler", None),
    "smote": ("SMOTE", "k_neighbors"),
    "borderline-smote": ("BorderlineSMOTE", "k_neighbors"),
    "adasyn": ("ADASYN", "n_neighbors"),
}


def oversample(X: np.ndarray, y: np.ndarray, name: str, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows as they were, then new ones until the classes are level."""
    module = require("imblearn.over_sampling", extra="resampling", purpose="Oversampling")
    class_name, neighbours = RESAMPLERS[name]
    n_rare = np.bincount(y).min()
    if neighbours and (n_rare < 2 or len(y) <= 10):
        return X, y
    sampler = getattr(module, class_name)(random_state=seed)
    if not neighbours:
        rows = sampler.fit_resample(np.arange(len(y))[:, None], y)[0][:, 0]
        return X[rows], y[rows]
    sampler.set_params(**{neighbours: min(5, n_rare - 1)})
    # Neighbours are found in standard units, or the feature of widest range would decide.
    filled = gaps_filled(X)
    centre, scale = filled.mean(axis=0), filled.std(axis=0) + 1e-30
    try:
        points, labels = sampler.fit_resample((filled - centre) / scale, y)
    except (RuntimeError, ValueError) as error:
        # ADASYN adds rows only where the classes meet, and raises if that comes to none.
        if "Not any neigbours" in str(error) or "No samples will be generated" in str(error):
            return X, y
        raise
    return np.vstack([X, points[len(y) :] * scale + centre]).astype(X.dtype), labels
