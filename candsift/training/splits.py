"""Hold rows out of a classifier's training: as a test set, or in cross-validation folds."""

from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.spatial import KDTree
from sklearn.model_selection import GroupShuffleSplit, train_test_split

from candsift.errors import CandsiftError
from candsift.labels.labelled import Labelled
from candsift.readers.sky import to_unit_vectors
from candsift.tables.values import get_numbers, get_refined_numbers

FOLDS = 5
TEST_FRACTION = 0.3
# Two candidates may be of one source if they are within both of these: the distance to which a
# side lobe reaches, and a difference of about 20% in DM. They are the units of `_locate_rows`.
_NEAR_DEG = 5.0
_NEAR_LOG_DM = 0.2
# In those units, a fold takes all the rows within this distance of a high-scoring candidate.
_CLUSTER_RADIUS = 2
_UNASSIGNED = -1
# Each class needs two groups to be cross-validated on, and one to be tested on.
_MIN_TRAINING_GROUPS = 2
_MIN_GROUPS = _MIN_TRAINING_GROUPS + 1
_MAX_SPLITS_TRIED = 200


class Folds(NamedTuple):
    """A division of a table's rows for cross-validation."""

    own: np.ndarray
    """[row]: the number of the fold in which the row is scored."""
    is_hidden: np.ndarray
    """[fold, row]: the rows that the fold's classifier must not be fitted on."""


def split_by_source(table: pl.DataFrame, scores: np.ndarray, is_passing: np.ndarray) -> Folds:
    """Make folds such that no pulsar can teach a classifier to reject that same pulsar.

    A pulsar's harmonics and repeats, and a globular cluster's pulsars, have one sky position and
    one DM. So every row that is near a passing candidate in both is held out together with it.
    Candidates with no position are all taken to be at the same one.
    """
    points = _locate_rows(table)
    fold_of_row = _assign_clusters_to_folds(points, scores)
    is_hidden = _mask_each_fold(fold_of_row)
    for fold in range(FOLDS):
        # Rounding merges the many repeats of one source, which would make the search slow.
        passing = np.unique(points[is_hidden[fold] & is_passing].round(1), axis=0)
        distances, _ = KDTree(passing).query(points, distance_upper_bound=1)
        is_hidden[fold] |= distances < 1
    return Folds(fold_of_row, is_hidden)


def split_by_group(groups: np.ndarray) -> Folds:
    """Make folds that keep together the rows with the same value in `groups`."""
    _, group_numbers = np.unique(groups, return_inverse=True)
    fold_of_row = group_numbers % FOLDS
    return Folds(fold_of_row, _mask_each_fold(fold_of_row))


def split_70_30(data: Labelled, seed: int) -> tuple[Labelled, Labelled]:
    """Return a training set and a test set: stratified, or of whole groups if the data has any."""
    rows = np.arange(len(data.y))
    if data.groups is None:
        train, test = train_test_split(
            rows, test_size=TEST_FRACTION, stratify=data.y, random_state=seed
        )
        return data.subset(train), data.subset(test)
    if len(np.unique(data.groups)) >= _MIN_GROUPS:
        splitter = GroupShuffleSplit(_MAX_SPLITS_TRIED, test_size=TEST_FRACTION, random_state=seed)
        for train, test in splitter.split(rows, groups=data.groups):
            if _has_every_class(data, data.groups, train, test):
                return data.subset(train), data.subset(test)
    raise CandsiftError(
        f"{data.source}: a grouped study needs each class in at least {_MIN_GROUPS} groups"
    )


def _locate_rows(table: pl.DataFrame) -> np.ndarray:
    """Return [row, 4] coordinates of sky position and DM, in which near rows are within 1."""
    directions = to_unit_vectors(get_numbers(table, "ra"), get_numbers(table, "dec"))
    log_dm = np.log1p(np.maximum(get_refined_numbers(table, "dm"), 0))
    points = np.column_stack([directions / np.radians(_NEAR_DEG), log_dm / _NEAR_LOG_DM])
    return np.nan_to_num(points)


def _assign_clusters_to_folds(points: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Return each row's fold. The best row left, with those around it, goes to the next fold."""
    tree = KDTree(points)
    fold_of_row = np.full(len(points), _UNASSIGNED)
    n_clusters = 0
    for row in np.argsort(-scores):
        if fold_of_row[row] == _UNASSIGNED:
            near = np.array(tree.query_ball_point(points[row], _CLUSTER_RADIUS))
            cluster = near[fold_of_row[near] == _UNASSIGNED]
            fold_of_row[cluster] = n_clusters % FOLDS
            n_clusters += 1
    return fold_of_row


def _mask_each_fold(fold_of_row: np.ndarray) -> np.ndarray:
    """Return a [fold, row] mask of each fold's own rows."""
    return fold_of_row == np.arange(FOLDS)[:, None]


def _has_every_class(
    data: Labelled, groups: np.ndarray, train: np.ndarray, test: np.ndarray
) -> bool:
    """Return whether each class is among the test rows, and in enough of the training groups."""
    for label in range(len(data.classes)):
        training_groups = np.unique(groups[train][data.y[train] == label])
        if len(training_groups) < _MIN_TRAINING_GROUPS or label not in data.y[test]:
            return False
    return True
