"""Which rows a classifier must not see: a test set, or folds for unlabelled candidates."""

from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.spatial import KDTree
from sklearn.model_selection import GroupShuffleSplit, train_test_split

from candsift.errors import CandsiftError
from candsift.labels.labelled import Labelled
from candsift.readers.sky import to_unit_vectors
from candsift.tables.columns import get_numbers, get_refined_numbers

FOLDS = 5
_TEST_SHARE = 0.3
# Within both of these, two candidates may be of one source: a side lobe's reach, and a share of DM.
_NEAR_DEG, _NEAR_LOG_DM = 5.0, 0.2


class Folds(NamedTuple):
    own: np.ndarray
    """Each row's fold."""
    is_hidden: np.ndarray
    """[fold, row]: its own rows, and those near them."""


def split_by_source(table: pl.DataFrame, scores: np.ndarray, is_passing: np.ndarray) -> Folds:
    """Such that no pulsar can teach a classifier to reject itself.

    A pulsar's harmonics and repeats, and a globular cluster's pulsars, share a place and a DM. So
    all that is near a passing candidate in both is held out together with it. Candidates with no
    position are taken to be at one place.
    """
    dm = get_refined_numbers(table, "dm")
    sky = to_unit_vectors(get_numbers(table, "ra"), get_numbers(table, "dec")) / np.radians(
        _NEAR_DEG
    )
    points = np.nan_to_num(np.column_stack([sky, np.log1p(np.maximum(dm, 0)) / _NEAR_LOG_DM]))
    tree, own, count = KDTree(points), np.full(len(table), -1), 0
    for row in np.argsort(-scores):
        if own[row] < 0:
            near = np.array(tree.query_ball_point(points[row], 2))
            own[near[own[near] < 0]] = count % FOLDS
            count += 1
    is_hidden = own == np.arange(FOLDS)[:, None]
    for in_fold in is_hidden:
        passing = KDTree(np.unique(points[in_fold & is_passing].round(1), axis=0))
        in_fold |= passing.query(points, distance_upper_bound=1)[0] < 1
    return Folds(own, is_hidden)


def split_by_group(groups: np.ndarray) -> Folds:
    own = np.unique(groups, return_inverse=True)[1] % FOLDS
    return Folds(own, own == np.arange(FOLDS)[:, None])


def split_70_30(data: Labelled, seed: int) -> tuple[Labelled, Labelled]:
    """Stratified, or by whole groups where the data has them."""
    rows = np.arange(len(data.y))
    if data.groups is None:
        train, test = train_test_split(
            rows, test_size=_TEST_SHARE, stratify=data.y, random_state=seed
        )
        return data.subset(train), data.subset(test)
    if len(np.unique(data.groups)) > 2:
        splitter = GroupShuffleSplit(200, test_size=_TEST_SHARE, random_state=seed)
        for train, test in splitter.split(rows, groups=data.groups):
            if all(
                len(np.unique(data.groups[train][data.y[train] == label])) > 1
                and label in data.y[test]
                for label in range(len(data.classes))
            ):
                return data.subset(train), data.subset(test)
    raise CandsiftError(f"{data.source}: a grouped study needs each class in at least 3 groups")
