"""Make a committee's training set from a survey's candidates and simulated ones.

An example is one row of that set. For cross-validation the examples are split into five parts,
which are also called folds. In this file, only "stored fold" and "refined fold" mean a candidate's
folded data: as its file has them, and after the second look.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from candsift.candidate import Floats
from candsift.features.registry import BOTH_FOLDS_FEATURES
from candsift.labels.labelled import Labelled
from candsift.labels.words import UNLABELLED
from candsift.tables.incomplete_rows import find_rows_lacking
from candsift.tables.values import has_numbers
from candsift.training.splits import FOLDS, Folds, split_by_group, split_by_source

# The stored fold shows how the survey's own program searched it, which an injection only imitates.
# So of the stored fold's features, only the period and the profile's shape are used.
# L1 to L4 are statistics of the profile, which docs/features.md defines.
_SHAPE_FEATURES = ("log_period", "L1", "L2", "L3", "L4")
_REFINED_FEATURES = (
    *(f"refined_{name}" for name in BOTH_FOLDS_FEATURES),
    "log_cleaned_snr",
    "log_dm_significance",
    "log_timing_scatter",
    "cleaned_share",
    "log_acceleration",
    "log_least_acceleration",
)
# To save time, at most about this many of the survey's candidates are trained on.
_MOST_TRAINED_ON = 8000
# Avoids 0/0 for a candidate of weight 0.
_TINY_PROBABILITY = 1e-9


class Examples(NamedTuple):
    """A training set. Each array has one value for each row of `table`."""

    table: pl.DataFrame
    """Its columns are the features to learn from."""
    is_pulsar: np.ndarray
    weights: Floats
    """A row of weight 0 is classified, but not trained on."""
    folds: Folds


def choose_features(table: pl.DataFrame, has_second_look: bool) -> list[str]:
    """Return the names of the features to learn from in this survey's feature table."""
    wanted = [*_SHAPE_FEATURES, *(_REFINED_FEATURES if has_second_look else BOTH_FOLDS_FEATURES)]
    # A table of an earlier release lacks the features that have been added since.
    return [
        name
        for name in wanted
        if has_numbers(table, name) and not find_rows_lacking(table, [name]).any()
    ]


def make_survey_examples(
    survey: Labelled, scores: Floats, threshold: float, weights: Floats, seed: int
) -> Examples:
    """Return the survey's candidates as examples. Unlabelled ones count as non-pulsars."""
    return Examples(
        table=survey.table,
        is_pulsar=survey.y == 1,
        weights=_subsample_weights(weights, seed),
        folds=_split_survey(survey, scores, threshold),
    )


def make_simulated_examples(table: pl.DataFrame, weights: Floats, are_pulsars: bool) -> Examples:
    """Return simulated candidates, which are all of one class, as examples."""
    count = len(table)
    # Injections into one host are next to each other and share its noise, so each fold is one run
    # of consecutive rows.
    folds = split_by_group(np.arange(count) * FOLDS // count)
    return Examples(table, np.full(count, are_pulsars), weights, folds)


def join_examples(parts: list[Examples], features: list[str]) -> Examples:
    """Return the parts one after another, with only these features in the table."""
    return Examples(
        table=pl.concat(part.table.select(pl.col(features).cast(pl.Float64)) for part in parts),
        is_pulsar=np.concatenate([part.is_pulsar for part in parts]),
        weights=np.concatenate([part.weights for part in parts]),
        folds=Folds(
            np.concatenate([part.folds.own for part in parts]),
            np.hstack([part.folds.is_hidden for part in parts]),
        ),
    )


def _subsample_weights(weights: Floats, seed: int) -> Floats:
    """Draw rows in proportion to their weights, and set the weights of the others to 0.

    A drawn row's weight is divided by its probability of being drawn, so the sample is unbiased.
    """
    probabilities = np.minimum(_MOST_TRAINED_ON * weights / max(weights.sum(), 1), 1)
    is_drawn = np.random.default_rng(seed).random(len(weights)) < probabilities
    return np.where(is_drawn, weights / np.maximum(probabilities, _TINY_PROBABILITY), 0)


def _split_survey(survey: Labelled, scores: Floats, threshold: float) -> Folds:
    """Split the survey's candidates into folds for cross-validation.

    An unlabelled candidate that passes may be a pulsar, although it is trained on as a non-pulsar.
    So it is held out together with all that share its sky position and DM, such as its harmonics.
    A labelled candidate's class is known, so it is held out alone, or with its group if the user
    gave groups with --group-by.
    """
    is_labelled = survey.y != UNLABELLED
    folds = split_by_source(survey.table, scores, ~is_labelled & (scores >= threshold))
    groups = survey.groups
    if groups is None:
        # Number them in order of class and then of score. They are dealt out to the folds in turn,
        # so each fold gets about as many of the model's errors.
        groups = np.argsort(np.lexsort((scores, survey.y)))
    labelled_folds = split_by_group(groups[is_labelled])
    folds.own[is_labelled] = labelled_folds.own
    folds.is_hidden[:, is_labelled] = labelled_folds.is_hidden
    return folds
