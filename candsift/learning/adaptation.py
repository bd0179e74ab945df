"""Adapt the bundled model to a survey with a few labels, without unlearning the rest.

The model itself is left alone. Beside it go two small classifiers: one that knows the survey's
false alarms from simulated pulsars, and one that knows its missed pulsars from simulated
non-pulsars. Each may act only where it leaves nearly all of those simulated candidates as they
were, so labels of one class, or a few wrong ones, cannot wreck the model.
"""

from dataclasses import replace

import numpy as np
import polars as pl
from scipy.special import expit
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GroupKFold, KFold
from sklearn.pipeline import make_pipeline

from candsift.errors import CandsiftError
from candsift.learning.export import graph_from_estimator
from candsift.learning.graph import log_odds
from candsift.learning.metrics import metrics
from candsift.learning.model import CORRECTION_STEEPNESS, Correction, Model
from candsift.selection.validation import thinned
from candsift.tables.labelled import Labelled, feature_matrix

# The share of simulated pulsars, or of non-pulsars, whose verdict a correction may change.
_MOST_HARM = 0.0003
_FOLDS = 5
# With more, training a model of the survey's own is the better course.
_MOST_LABELS = 10_000


def adapt(base: Model, data: Labelled, seed: int = 0) -> Model:
    """`base` with corrections learnt from the labels, in place of any that it had."""
    data.require_pulsar_labels()
    if base.reference is None:
        raise CandsiftError("only the bundled model, or one adapted from it, can be adapted")
    base, counts = replace(base, corrections=[]), np.bincount(data.y, minlength=2)
    data = data.subset(thinned(np.arange(len(data.y)), data.y, _MOST_LABELS, seed))
    scores = base.score(data.table)
    # Near misses count too: they show what the survey's next errors will look like.
    is_trouble = np.where(data.y, scores < base.threshold, scores > base.threshold / 2)
    corrections = [
        _correction(base, data, is_trouble & (data.y == label), label, seed)
        for label in (0, 1)
        if (is_trouble & (data.y == label)).any()
    ]
    learnt = {"adapted_pulsars": int(counts[1]), "adapted_nonpulsars": int(counts[0])}
    return replace(base, corrections=corrections, training=base.training | learnt)


def compare(base: Model, data: Labelled, seed: int = 0) -> dict[str, dict[str, float]]:
    """The metrics of the model as it is, and as adapted to the labels of the other folds."""
    base = replace(base, corrections=[])
    before = base.score(data.table)
    after = before.copy()
    n_folds = min(_FOLDS, len(data.y) if data.groups is None else len(np.unique(data.groups)))
    if n_folds > 1:
        splitter = (KFold if data.groups is None else GroupKFold)(
            n_folds, shuffle=True, random_state=seed
        )
        for rows, held_out in splitter.split(data.y, groups=data.groups):
            after[held_out] = adapt(base, data.subset(rows), seed).score(data.table[held_out])
    return {
        name: metrics(data.y, scores, base.threshold)
        for name, scores in (("bundled", before), ("adapted", after))
    }


def _correction(base: Model, data: Labelled, rows: np.ndarray, label: int, seed: int) -> Correction:
    """One that pulls the scores of candidates like these rows to their label."""
    assert base.reference is not None
    features = [name for name in base.reference.columns if name != "label"]
    if missing := set(features) - set(data.table.columns):
        raise CandsiftError(
            f"adapting needs features that the input lacks: {', '.join(sorted(missing))}"
        )
    own = feature_matrix(data.table, features)
    simulated = feature_matrix(base.reference.filter(pl.col("label") != label), features)
    to_spare = np.vstack([simulated, own[data.y != label]])
    X, y = np.vstack([to_spare, own[rows]]), np.repeat([0, 1], [len(to_spare), rows.sum()])
    # The survey's own candidates of the other class say most about what must be spared. Weights
    # are chances of being drawn, so larger ones would leave a row with no out-of-bag score.
    weights = np.repeat(
        [1.0, 2.5, 2.5], [len(simulated), len(to_spare) - len(simulated), rows.sum()]
    )
    forest = ExtraTreesClassifier(
        150, max_features=0.4, min_samples_leaf=2, bootstrap=True, oob_score=True, random_state=seed
    )
    pipeline = make_pipeline(SimpleImputer(strategy="median", keep_empty_features=True), forest)
    pipeline.fit(X, y, extratreesclassifier__sample_weight=weights)
    spared = forest.oob_decision_function_[y == 0, 1]
    cut = max(np.quantile(spared, 1 - _MOST_HARM), spared[len(simulated) :].max(initial=0), 0.1)
    # Placed so that it is the verdict, not the score's halfway point, that changes at the cut.
    shift = log_odds(np.array(base.threshold)) / CORRECTION_STEEPNESS * (-1 if label else 1)
    cut = float(expit(log_odds(np.array(cut)) + shift))
    return Correction(graph_from_estimator(pipeline, features, rows=data.table), cut, float(label))
