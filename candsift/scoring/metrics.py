"""How well scores separate pulsars from the rest."""

import math

import numpy as np

from candsift.labels.labelled import Labelled
from candsift.labels.words import UNLABELLED
from candsift.scoring.model import Model


def evaluate_model(model: Model, data: Labelled) -> dict[str, float]:
    """At the model's own threshold. A row that it cannot score counts as rejected."""
    data.require_pulsar_labels()
    data = data.subset(np.flatnonzero(data.y != UNLABELLED))
    figures = compute_metrics(data.y, np.nan_to_num(model.score(data.table)), model.threshold)
    return figures | {"threshold": model.threshold}


def compute_metrics(
    is_pulsar: np.ndarray, scores: np.ndarray, threshold: float
) -> dict[str, float]:
    """Fractions and counts at the threshold. A fraction of nothing is NaN."""
    is_pulsar, flagged = is_pulsar.astype(bool), scores >= threshold
    tp, fp = int((flagged & is_pulsar).sum()), int((flagged & ~is_pulsar).sum())
    fn, tn = int(is_pulsar.sum()) - tp, int((~is_pulsar).sum()) - fp
    recalls, precisions = compute_precision_recall(is_pulsar, scores)
    return {
        "recall": _share(tp, fn),
        "precision": _share(tp, fp) if tp + fp or not fn else 0.0,
        "f1": _share(2 * tp, fp + fn),
        "fpr": _share(fp, tn),
        "average_precision": float(np.diff(recalls, prepend=0) @ precisions)
        if tp + fn
        else math.nan,
        "tp": tp,
        "fp": fp,
        "fn": fn,
        "tn": tn,
    }


def compute_precision_recall(
    is_pulsar: np.ndarray, scores: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Recall and precision at each distinct score, highest first."""
    order = np.argsort(-scores, kind="stable")
    ends = np.flatnonzero(np.diff(scores[order], append=-np.inf))
    true_positives = np.cumsum(is_pulsar[order])[ends]
    return true_positives / max(true_positives[-1], 1), true_positives / (ends + 1)


def find_threshold_for_recall(is_pulsar: np.ndarray, scores: np.ndarray, recall: float) -> float:
    """The highest threshold at which a further pulsar is expected to pass with this chance."""
    lowest_first = np.sort(scores[is_pulsar.astype(bool)])
    # Of n scores, the k-th lowest is expected to lie above k/(n + 1) of all future ones.
    return float(lowest_first[max(int((1 - recall) * (len(lowest_first) + 1)) - 1, 0)])


def _share(part: int, rest: int) -> float:
    return part / (part + rest) if part + rest else math.nan
