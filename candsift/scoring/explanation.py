"""Estimate how much each feature contributes to a score, for any kind of classifier.

At training, the model's log odds are fitted by a sum of step functions, one for each feature.
Looking those up costs almost nothing, whereas running the model again would cost one pass over
the table for each feature. Class 0 is the non-pulsars, and class 1 the pulsars.
"""

from dataclasses import dataclass

import numpy as np

from candsift.scoring.graph import to_log_odds

N_BINS = 32
"""Each feature is cut at its quantiles into this many bins. One further bin is for NaN."""
_NAN_BIN = N_BINS
# Many small updates let correlated features divide the effect that they have in common.
_FITTING_PASSES = 30
_LEARNING_RATE = 0.3
# This is below zero, so that a missing value ranks after every feature that supports the verdict.
_CONTRIBUTION_OF_NAN = -1e-3
_EMPTY_BIN_WEIGHT = 1e-12


@dataclass(frozen=True)
class Effects:
    """Each feature's step function. The names of the fields are keys in the model file."""

    edges: np.ndarray
    """[feature, N_BINS − 1]: the values at which one bin ends and the next begins."""
    heights: np.ndarray
    """[feature, N_BINS + 1]: the log odds that a value in each bin adds."""
    usual_heights: np.ndarray
    """[class, feature]: the mean height over each class's training rows."""
    usual_values: np.ndarray
    """[class, feature]: the feature's median over each class's training rows."""

    def compute_contributions(self, X: np.ndarray, is_pulsar: np.ndarray) -> np.ndarray:
        """Return how strongly each feature supports each row's verdict, as [row, feature].

        That is the log odds by which it sets the row apart from a typical one of the other class.
        """
        other_class = np.where(is_pulsar, 0, 1)
        sign = np.where(is_pulsar, 1, -1)
        contributions = np.empty(X.shape, np.float32)
        for feature, values in enumerate(X.T):
            heights = self.heights[feature][_find_bins(values, self.edges[feature])]
            support = (heights - self.usual_heights[other_class, feature]) * sign
            contributions[:, feature] = np.where(np.isnan(values), _CONTRIBUTION_OF_NAN, support)
        return contributions


def fit_effects(X: np.ndarray, scores: np.ndarray, y: np.ndarray) -> Effects:
    """Fit the step functions to a model's scores of its training rows. X is [row, feature]."""
    edges = np.array([_compute_bin_edges(values) for values in X.T])
    bins = [_find_bins(values, own_edges) for values, own_edges in zip(X.T, edges, strict=True)]
    equal_class_weights = 1 / np.bincount(y)[y]
    heights = _fit_heights(bins, to_log_odds(scores), equal_class_weights)
    row_heights = np.column_stack([heights[feature][own] for feature, own in enumerate(bins)])
    return Effects(
        edges,
        heights,
        usual_heights=np.array([row_heights[y == label].mean(axis=0) for label in (0, 1)]),
        usual_values=np.array([_compute_medians(X[y == label]) for label in (0, 1)]),
    )


def _fit_heights(bins: list[np.ndarray], log_odds: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Fit each feature in turn to what the others leave unexplained. `bins` is [feature][row]."""
    heights = np.zeros((len(bins), N_BINS + 1))
    residuals = log_odds - np.average(log_odds, weights=weights)
    for _ in range(_FITTING_PASSES):
        for feature, own_bins in enumerate(bins):
            bin_weights = np.bincount(own_bins, weights, N_BINS + 1) + _EMPTY_BIN_WEIGHT
            residual_sums = np.bincount(own_bins, weights * residuals, N_BINS + 1)
            update = _LEARNING_RATE * residual_sums / bin_weights
            heights[feature] += update
            residuals -= update[own_bins]
    return heights


def _compute_bin_edges(values: np.ndarray) -> np.ndarray:
    known = values[~np.isnan(values)]
    if not len(known):
        return np.zeros(N_BINS - 1)
    return np.quantile(known, np.arange(1, N_BINS) / N_BINS)


def _compute_medians(X: np.ndarray) -> np.ndarray:
    """Return the median of each column's finite values, or 0 if it has none."""
    return np.ma.median(np.ma.masked_invalid(X), axis=0).filled(0)


def _find_bins(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(values), _NAN_BIN, np.searchsorted(edges, values))
