"""A table joined to its labels: what selection, training and evaluation start from."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from candsift.errors import CandsiftError
from candsift.features.registry import FORMAT_BOUND_FEATURES
from candsift.labels import files as label_files
from candsift.labels import words as label_words
from candsift.tables.columns import (
    FORMER_PATH,
    drop_unreadable_rows,
    find_bookkeeping_columns,
    find_feature_columns,
    get_ids,
    get_numbers,
    get_texts,
    make_feature_matrix,
    normalise_name,
)

log = logging.getLogger(__name__)

_FLOAT32_MAX = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class Labelled:
    table: pl.DataFrame
    """Only the rows that have a verdict, unless the others were asked for."""
    features: list[str]
    y: np.ndarray
    """Indices into `classes`, or UNLABELLED."""
    classes: tuple[str, ...]
    groups: np.ndarray | None = None
    source: str = "the labels"

    @property
    def X(self) -> np.ndarray:
        return make_feature_matrix(self.table, self.features)

    @property
    def is_pulsar_data(self) -> bool:
        return self.classes == (label_words.NONPULSAR, label_words.PULSAR)

    def subset(self, rows: np.ndarray) -> "Labelled":
        groups = None if self.groups is None else self.groups[rows]
        return replace(self, table=self.table[rows], y=self.y[rows], groups=groups)

    def require_pulsar_labels(self) -> None:
        if not self.is_pulsar_data:
            raise CandsiftError(
                f"{self.source}: the classes are {', '.join(self.classes)}; "
                "name the one to look for with --positive"
            )

    def require_enough(self, least: int, way_out: str = "") -> None:
        """Refuse data that has no features, or fewer than `least` rows of some class."""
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
    table = drop_unreadable_rows(table)
    if table.is_empty():
        raise CandsiftError(f"{source}: has no readable candidates")
    y = np.full(len(table), label_words.UNLABELLED)
    return Labelled(table, [], y, (label_words.NONPULSAR, label_words.PULSAR), source=source)


def attach_labels(
    table: pl.DataFrame,
    label_file: label_files.LabelFiles | None = None,
    *,
    label_column: str | None = None,
    positive: str | None = None,
    group_by: str | None = None,
    moved: Mapping[str, str] | None = None,
    source: str = "the input",
    keep_unlabelled: bool = False,
) -> Labelled:
    """Labels come from the label files if given, else from a column, else from folder names.

    `moved` gives, for a folder that the label file names, where it now is. With `keep_unlabelled`,
    rows with no verdict stay, and there need be no labels at all.
    """
    bare = make_unlabelled(table, source)
    table = bare.table
    column, grouping = None, table
    if label_file:
        if "path" not in table.columns:
            raise CandsiftError(f"{source}: has no column of file names to match the labels to")
        files = label_files.read_label_files(label_file, label_column, positive)
        given = label_files.match_labels(files, table, (moved or {}).items())
        words = [label_words.interpret_label(label) for label in given["label"]]
        source = ", ".join(str(file.path) for file in files)
        grouping = table.with_columns(given.drop("path", "id"))
    elif column := label_words.choose_label_column(table, label_column, source):
        label_words.check_sense(table[column], positive, source)
        log.info("Labels: column %s of %s.", column, source)
        words = label_words.read_column_labels(table, column, source)
        words = _once_per_file(table, words, source)
    else:
        as_stored = (
            get_texts(table, FORMER_PATH).replace("", None).fill_null(get_texts(table, "path"))
        )
        words = label_words.infer_folder_labels(as_stored.to_list())
        if not any(words) and keep_unlabelled:
            return bare
        if not any(words):
            raise CandsiftError(
                f"{source}: has no labels. Give --labels FILE, a table with a label column, "
                "or folders named pulsars/ and RFI/"
            )
        log.info("Labels: the folders' names.")
    y, classes = label_words.number_classes(words, positive, source)
    groups, group_column = _groups(grouping, group_by, source) if group_by else (None, None)
    data = Labelled(table, [], y, classes, groups, source)
    if keep_unlabelled:
        return data
    if left_out := np.count_nonzero(y == label_words.UNLABELLED):
        log.info("Left out %s candidates with no label, or an unsure one.", f"{left_out:,}")
        data = data.subset(np.flatnonzero(y != label_words.UNLABELLED))
    if passed_over := [
        n for n in find_bookkeeping_columns(table) if n not in (column, group_column)
    ]:
        log.warning(
            "Not used as features, being named like an ID, time or position: %s.",
            ", ".join(passed_over),
        )
    names = [
        name for name in find_feature_columns(data.table) if name not in (column, group_column)
    ]
    return replace(data, features=_usable(data.table, names))


def _once_per_file(table: pl.DataFrame, words: list[str | None], source: str) -> list[str | None]:
    """A file listed twice could land on both sides of a split, so only its first row counts."""
    if "path" not in table.columns:
        return words
    first: dict[tuple[str, str], str] = {}
    for row, (path, own_id, word) in enumerate(
        zip(table["path"], get_ids(table), words, strict=True)
    ):
        if path and word:
            if first.get(key := (path, own_id), word) != word:
                raise CandsiftError(
                    f"{source}: contradictory labels: {path} is both {first[key]} and {word}"
                )
            words[row] = None if key in first else word
            first[key] = word
    return words


def _usable(table: pl.DataFrame, names: list[str]) -> list[str]:
    if "format" in table.columns and table["format"].n_unique() > 1:
        names = [name for name in names if name not in FORMAT_BOUND_FEATURES]
        log.info("Left out L5 to L8, which differ in meaning between the input's formats.")
    if huge := [name for name in names if (np.abs(get_numbers(table, name)) > _FLOAT32_MAX).any()]:
        log.warning("Values beyond ±3.4e38 count as missing, in: %s.", ", ".join(huge))
    values = (make_feature_matrix(table, [name]) for name in names)
    return [name for name, own in zip(names, values, strict=True) if _varies(own[~np.isnan(own)])]


def _varies(values: np.ndarray) -> bool:
    return bool(len(values)) and values.min() < values.max()


def _groups(table: pl.DataFrame, wanted: str, source: str) -> tuple[np.ndarray, str | None]:
    """Group numbers, and the column that they came from."""
    column = next(
        (name for name in table.columns if normalise_name(name) == normalise_name(wanted)), None
    )
    key: pl.Expr
    if column:
        key = pl.col(column)
    elif wanted == "folder" and "path" in table.columns:
        key = pl.col("path").str.replace(r"[^/]*$", "")
    elif wanted == "beam" and {"ra", "dec", "mjd"} <= set(table.columns):
        key = pl.concat_str(pl.col("ra", "dec", "mjd").round(3), separator=" ", ignore_nulls=True)
    else:
        raise CandsiftError(f"{source}: has no column {wanted!r} to group by")
    texts = table.select(key.cast(pl.String).fill_null("")).to_series()
    return texts.rank("dense").to_numpy(), column
