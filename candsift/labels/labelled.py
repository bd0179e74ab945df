"""Join a table to its labels. Feature selection, training and evaluation start from the result."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from candsift.errors import CandsiftError
from candsift.features.registry import FORMAT_BOUND_FEATURES
from candsift.labels.files import LabelFiles, match_labels, read_label_files
from candsift.labels.words import (
    NONPULSAR,
    PULSAR,
    UNLABELLED,
    choose_label_column,
    infer_folder_labels,
    interpret_label,
    number_classes,
    read_column_labels,
    refuse_ambiguous_yes,
)
from candsift.tables.column_names import (
    find_bookkeeping_columns,
    find_feature_columns,
    normalise_name,
)
from candsift.tables.columns import FORMER_PATH
from candsift.tables.incomplete_rows import drop_unreadable_rows
from candsift.tables.values import get_ids, get_numbers, get_texts, make_feature_matrix

log = logging.getLogger(__name__)

_FLOAT32_MAX = float(np.finfo(np.float32).max)
# Candidates are of one beam if their RA, Dec (degrees) and MJD agree to this many decimals.
_BEAM_DECIMALS = 3


@dataclass(frozen=True)
class Labelled:
    """A table of candidates, with the class of each and the features that a classifier may use."""

    table: pl.DataFrame
    """It has only the rows that have a verdict, unless the others were asked for."""
    features: list[str]
    y: np.ndarray
    """Each row's index into `classes`, or UNLABELLED."""
    classes: tuple[str, ...]
    groups: np.ndarray | None = None
    """Each row's group number. Cross-validation keeps a group's rows together."""
    source: str = "the labels"
    """What error messages call the place where the labels came from."""

    @property
    def X(self) -> np.ndarray:
        """The features' values, as float32 of shape [candidate, feature]."""
        return make_feature_matrix(self.table, self.features)

    @property
    def is_pulsar_data(self) -> bool:
        """Whether the classes are non-pulsar (0) and pulsar (1)."""
        return self.classes == (NONPULSAR, PULSAR)

    def subset(self, rows: np.ndarray) -> "Labelled":
        """Return a copy that has only the rows with these indices."""
        groups = None if self.groups is None else self.groups[rows]
        return replace(self, table=self.table[rows], y=self.y[rows], groups=groups)

    def require_pulsar_labels(self) -> None:
        """Raise an error unless it is known which class the pulsars are."""
        if not self.is_pulsar_data:
            raise CandsiftError(
                f"{self.source}: the classes are {', '.join(self.classes)}; "
                "name the one to look for with --positive"
            )

    def require_enough(self, least: int, way_out: str = "") -> None:
        """Raise an error if there are no features, or fewer than `least` rows of some class.

        `way_out` is added to the message about too few rows.
        """
        counts = np.bincount(self.y, minlength=len(self.classes))
        if np.count_nonzero(counts) < 2:
            raise CandsiftError(
                f"{self.source}: only one class: all {len(self.y):,} labelled candidates are "
                f"{self.classes[counts.argmax()]}, and two classes are needed{way_out}"
            )
        if counts.min() < least:
            raise CandsiftError(
                f"{self.source}: too few labels: class {self.classes[counts.argmin()]} has "
                f"{counts.min()}, and each class needs {least}{way_out}"
            )
        if not self.features:
            raise CandsiftError(f"{self.source}: the table has no numeric feature that varies")


def make_unlabelled(table: pl.DataFrame, source: str = "the input") -> Labelled:
    """Return the table's readable rows, with no labels and no features chosen."""
    table = drop_unreadable_rows(table)
    if table.is_empty():
        raise CandsiftError(f"{source}: has no readable candidates")
    y = np.full(len(table), UNLABELLED)
    return Labelled(table, features=[], y=y, classes=(NONPULSAR, PULSAR), source=source)


def attach_labels(
    table: pl.DataFrame,
    label_file: LabelFiles | None = None,
    *,
    label_column: str | None = None,
    positive: str | None = None,
    group_by: str | None = None,
    moved: Mapping[str, str] | None = None,
    source: str = "the input",
    keep_unlabelled: bool = False,
) -> Labelled:
    """Return the table with its labels: from the label files, else a column, else folder names.

    `moved` maps a folder that a label file names to where that folder is now. With
    `keep_unlabelled`, rows with no verdict are kept, and there need be no labels at all.
    """
    unlabelled = make_unlabelled(table, source)
    table = unlabelled.table
    table_to_group = table
    column = None if label_file else choose_label_column(table, label_column, source)
    if label_file:
        if "path" not in table.columns:
            raise CandsiftError(f"{source}: has no column of file names to match the labels to")
        files = read_label_files(label_file, label_column, positive)
        matched = match_labels(files, table, (moved or {}).items())
        meanings = [interpret_label(label) for label in matched["label"]]
        source = ", ".join(str(file.path) for file in files)
        # The column to group by may be one of the label file's.
        table_to_group = table.with_columns(matched.drop("path", "id"))
    elif column:
        refuse_ambiguous_yes(table[column], positive, source)
        log.info("Labels: column %s of %s.", column, source)
        meanings = _unlabel_repeated_files(table, read_column_labels(table, column, source), source)
    else:
        meanings = infer_folder_labels(_list_stored_paths(table))
        if not any(meanings):
            if keep_unlabelled:
                return unlabelled
            raise CandsiftError(
                f"{source}: has no labels. Give --labels FILE, a table with a label column, "
                "or folders named pulsars/ and RFI/"
            )
        log.info("Labels: the folders' names.")

    y, classes = number_classes(meanings, positive, source)
    groups, group_column = None, None
    if group_by:
        groups, group_column = _number_groups(table_to_group, group_by, source)
    data = Labelled(table, features=[], y=y, classes=classes, groups=groups, source=source)
    if keep_unlabelled:
        return data
    data = _drop_unlabelled(data)
    return replace(data, features=_choose_features(data.table, excluded={column, group_column}))


def _list_stored_paths(table: pl.DataFrame) -> list[str]:
    """Return the paths as the table stored them, even for files that have moved since."""
    former_paths = get_texts(table, FORMER_PATH).replace("", None)
    return former_paths.fill_null(get_texts(table, "path")).to_list()


def _unlabel_repeated_files(
    table: pl.DataFrame, meanings: list[str | None], source: str
) -> list[str | None]:
    """Return the labels' meanings, with None for each later row of a file that is listed twice.

    Such a file could otherwise be in both the training set and the test set.
    """
    if "path" not in table.columns:
        return meanings
    kept = list(meanings)
    first_meanings: dict[tuple[str, str], str] = {}
    for row, (path, file_id, meaning) in enumerate(
        zip(table["path"], get_ids(table), meanings, strict=True)
    ):
        if not path or not meaning:
            continue
        first = first_meanings.get((path, file_id))
        if first is None:
            first_meanings[path, file_id] = meaning
        elif first == meaning:
            kept[row] = None
        else:
            raise CandsiftError(
                f"{source}: contradictory labels: {path} is both {first} and {meaning}; "
                "remove one of them"
            )
    return kept


def _drop_unlabelled(data: Labelled) -> Labelled:
    count = np.count_nonzero(data.y == UNLABELLED)
    if not count:
        return data
    log.info("Left out %s candidates with no label, or an unsure one.", f"{count:,}")
    return data.subset(np.flatnonzero(data.y != UNLABELLED))


def _choose_features(table: pl.DataFrame, excluded: set[str | None]) -> list[str]:
    """Return the columns that a classifier can learn from, and log why others are left out."""
    bookkeeping = [name for name in find_bookkeeping_columns(table) if name not in excluded]
    if bookkeeping:
        log.warning(
            "These columns are named like an ID, time or position, so they are not used as "
            "features: %s.",
            ", ".join(bookkeeping),
        )
    names = [name for name in find_feature_columns(table) if name not in excluded]
    if "format" in table.columns and table["format"].n_unique() > 1:
        names = [name for name in names if name not in FORMAT_BOUND_FEATURES]
        log.info("Left out L5 to L8, which differ in meaning between the input's formats.")
    too_large = [name for name in names if (np.abs(get_numbers(table, name)) > _FLOAT32_MAX).any()]
    if too_large:
        log.warning("Values beyond ±3.4e38 count as missing, in: %s.", ", ".join(too_large))
    return [name for name in names if _has_different_values(table, name)]


def _has_different_values(table: pl.DataFrame, name: str) -> bool:
    values = make_feature_matrix(table, [name])
    values = values[~np.isnan(values)]
    return len(values) > 0 and values.min() < values.max()


def _number_groups(table: pl.DataFrame, wanted: str, source: str) -> tuple[np.ndarray, str | None]:
    """Return each row's group number, and the column that they came from, if there is one."""
    column = next(
        (name for name in table.columns if normalise_name(name) == normalise_name(wanted)), None
    )
    key: pl.Expr
    if column:
        key = pl.col(column)
    elif wanted == "folder" and "path" in table.columns:
        key = pl.col("path").str.replace(r"[^/]*$", "")
    elif wanted == "beam" and {"ra", "dec", "mjd"} <= set(table.columns):
        rounded = pl.col("ra", "dec", "mjd").round(_BEAM_DECIMALS)
        key = pl.concat_str(rounded, separator=" ", ignore_nulls=True)
    else:
        raise CandsiftError(f"{source}: has no column {wanted!r} to group by")
    texts = table.select(key.cast(pl.String).fill_null("")).to_series()
    return texts.rank("dense").to_numpy(), column
