"""Measure how well scores separate pulsars from other candidates."""

import math

import numpy as np

from candsift.labels.labelled import Labelled
from candsift.labels.words import UNLABELLED
from candsift.scoring.model import Model


def evaluate_model(model: Model, data: Labelled) -> dict[str, float]:
    """Return the metrics on the labelled rows, at the model's own threshold.

    A row that the model cannot score counts as rejected.
    """
    data.require_pulsar_labels()
    data = data.subset(np.flatnonzero(data.y != UNLABELLED))
    metrics = compute_metrics(data.y, np.nan_to_num(model.score(data.table)), model.threshold)
    return metrics | {"threshold": model.threshold}


def compute_metrics(
    is_pulsar: np.ndarray, scores: np.ndarray, threshold: float
) -> dict[str, float]:
    """Return recall, precision, F1, the false-positive rate and average precision, as fractions.

    `tp`, `fp`, `fn` and `tn` count the true and false positives and negatives. A fraction whose
    denominator is 0 is NaN, except that precision is 0 if there are pulsars and nothing passes.
    """
    is_pulsar = is_pulsar.astype(bool)
    passes = scores >= threshold
    tp = int((passes & is_pulsar).sum())
    fp = int((passes & ~is_pulsar).sum())
    fn = int((~passes & is_pulsar).sum())
    tn = int((~passes & ~is_pulsar).sum())

    precision = _divide(tp, tp + fp)
    average_precision = math.nan
    if is_pulsar.any():
        recalls, precisions = compute_precision_recall(is_pulsar, scores)
        average_precision = float(np.diff(recalls, prepend=0) @ precisions)
        if not passes.any():
            precision = 0.0
    return {
        "recall": _divide(tp, tp + fn),
        "precision": precision,
        "f1": _divide(2 * tp, 2 * tp + fp + fn),
        "fpr": _divide(fp, fp + tn),
        "average_precision": average_precision,
        "tp": tp,
        "fp": fp,
        "fn": fn,
        "tn": tn,
    }


def compute_precision_recall(
    is_pulsar: np.ndarray, scores: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the recalls and precisions with each distinct score as threshold, highest first."""
    order = np.argsort(-scores, kind="stable")
    last_of_each_score = np.flatnonzero(np.diff(scores[order], append=-np.inf))
    true_positives = np.cumsum(is_pulsar[order])[last_of_each_score]
    n_pulsars, n_passing = true_positives[-1], last_of_each_score + 1
    return true_positives / max(n_pulsars, 1), true_positives / n_passing


def find_threshold_for_recall(is_pulsar: np.ndarray, scores: np.ndarray, recall: float) -> float:
    """Return the highest threshold that this fraction of future pulsars is expected to pass."""
    lowest_first = np.sort(scores[is_pulsar.astype(bool)])
    # Of n scores, the k-th lowest is expected to lie above k/(n + 1) of all future ones.
    k = max(int((1 - recall) * (len(lowest_first) + 1)), 1)
    return float(lowest_first[k - 1])


def _divide(numerator: int, denominator: int) -> float:
    return numerator / denominator if denominator else math.nan
