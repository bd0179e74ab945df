"""Which feature weighs most in a score, for any classifier.

The model's log odds are fitted once, at training, by a sum of one step function a feature.
Reading those costs almost nothing, where asking the model again would cost a pass a feature.
"""

from dataclasses import dataclass

import numpy as np

from candsift.scoring.graph import to_log_odds

STEPS = 32


@dataclass(frozen=True)
class Effects:
    edges: np.ndarray
    """[feature, STEPS − 1]"""
    heights: np.ndarray
    """[feature, STEPS + 1], in log odds. The last is for NaN."""
    usual_heights: np.ndarray
    """[class, feature]"""
    usual_values: np.ndarray
    """[class, feature]"""

    def pulls(self, X: np.ndarray, is_pulsar: np.ndarray) -> np.ndarray:
        """[row, feature]: how far each feature sets a row apart from the class it was not given."""
        other, sign = 1 - is_pulsar.astype(int), np.where(is_pulsar, 1, -1)
        pulls = np.empty(X.shape, np.float32)
        for feature, column in enumerate(X.T):
            height = self.heights[feature][_steps(column, self.edges[feature])]
            pull = (height - self.usual_heights[other, feature]) * sign
            pulls[:, feature] = np.where(np.isnan(column), -1e-3, pull)
        return pulls


def fit_effects(X: np.ndarray, scores: np.ndarray, y: np.ndarray) -> Effects:
    weights = 1 / np.bincount(y)[y]
    known = [column[~np.isnan(column)] if not np.isnan(column).all() else [0] for column in X.T]
    edges = np.array([np.quantile(values, np.arange(1, STEPS) / STEPS) for values in known])
    steps = [_steps(column, own) for column, own in zip(X.T, edges, strict=True)]
    heights, residual = np.zeros((X.shape[1], STEPS + 1)), to_log_odds(scores)
    residual -= np.average(residual, weights=weights)
    for _ in range(30):  # Short strides let correlated features share what they both explain.
        for feature, step in enumerate(steps):
            totals = np.bincount(step, weights, STEPS + 1)
            stride = 0.3 * np.bincount(step, weights * residual, STEPS + 1) / (totals + 1e-12)
            heights[feature] += stride
            residual -= stride[step]
    by_row = np.column_stack([own[step] for own, step in zip(heights, steps, strict=True)])
    middles = [
        np.ma.median(np.ma.masked_invalid(X[y == label]), axis=0).filled(0) for label in (0, 1)
    ]
    usual_heights = np.array([by_row[y == label].mean(axis=0) for label in (0, 1)])
    return Effects(edges, heights, usual_heights, np.array(middles))


def _steps(column: np.ndarray, edges: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(column), STEPS, np.searchsorted(edges, column))
