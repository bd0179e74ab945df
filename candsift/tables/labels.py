"""What a label's words mean, and which column holds them."""

import os
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl

from candsift.errors import CandsiftError
from candsift.readers.names import common_length
from candsift.tables.cells import MISSING
from candsift.tables.columns import SCHEMA, label_columns, plain
from candsift.tables.numerals import with_decimal_points

PULSAR, NONPULSAR = "pulsar", "nonpulsar"
UNLABELLED = -1
_PULSAR_WORDS = re.compile(
    r"pulsars?|psrs?|yes|y|true|t|pos(itives?)?|known(psr|pulsars?)?|nbpsr|t[12]cand|tier[12]"
)
_OTHER_WORDS = re.compile(r"(non?|nota?)(pulsars?|psrs?)|rfi|noise|no|n|false|f|neg(atives?)?")
_NO_VERDICT_WORDS = re.compile(r"unknown|disputed|uncat|unlabell?ed|unsure|uncertain|maybe")
_MOST_CLASSES = 30


def meaning(label: object) -> str | None:
    """PULSAR, NONPULSAR, None where there is no verdict, or else the label in a standard form."""
    text = "" if label is None else str(label).strip().strip("'\"").lower()
    word = re.sub(r"[\W_]", "", text)
    if text in MISSING or _NO_VERDICT_WORDS.fullmatch(word):
        return None
    if whole := re.fullmatch(r"([-+]?\d+)(\.0*)?", with_decimal_points(text)):
        text = str(int(whole[1]))
    if text == "1" or _PULSAR_WORDS.fullmatch(word):
        return PULSAR
    return NONPULSAR if text == "0" or _OTHER_WORDS.fullmatch(word) else text


def folder_labels(paths: Sequence[str]) -> list[str | None]:
    """For each file, the meaning of the nearest folder named like `pulsars` or `RFI`.

    Folders that hold all the files, as /data/pulsar/ might, label none of them.
    """
    folders = [os.path.dirname(path or "") for path in paths]
    parts = {folder: folder.split(os.sep) for folder in set(folders)}
    shared = common_length(list(parts.values()))
    for first in (shared, shared - 1):
        found = {folder: _nearest_label(names[first:]) for folder, names in parts.items()}
        if any(found.values()):
            break
    return [found[folder] for folder in folders]


def _nearest_label(folders: list[str]) -> str | None:
    words = (meaning(name) for name in reversed(folders) if len(name) > 2 and not name.isdigit())
    return next((word for word in words if word in (PULSAR, NONPULSAR)), None)


def choose_label_column(table: pl.DataFrame, wanted: str | None, source: str) -> str | None:
    """The column asked for, or the one named like a label, or the last unless it is ours."""
    names = table.columns
    if wanted is None:
        fallback = [] if names[-1] in SCHEMA else names[-1:]
        return next(iter(label_columns(names) or fallback), None)
    by_name = {plain(name): name for name in names}
    if plain(wanted) in by_name and not wanted.startswith("-"):
        return by_name[plain(wanted)]
    number = {"first": "1", "0": "1", "last": "-1"}.get(wanted.lower(), wanted)
    if re.fullmatch(r"-?[1-9]\d*", number) and abs(int(number)) <= len(names):
        return names[int(number) - (int(number) > 0)]
    raise CandsiftError(f"{source}: has no column {wanted!r}; it has {_some(names)}")


def column_labels(table: pl.DataFrame, name: str, source: str) -> list[str | None]:
    """A column's labels by their meaning. Refuses a column that holds measurements."""
    column = table[name]
    if not _could_be_labels(column):
        likely = [place for place, other in enumerate(table, 1) if _is_two_valued(other)]
        hint = f"--label-column {likely[0]}" if likely else "--label-column or --labels"
        raise CandsiftError(
            f"{source}: column {name} has {column.n_unique():,} different values, "
            f"so it holds no labels; try {hint}"
        )
    meanings = {value: meaning(value) for value in column.drop_nulls().unique() if value == value}
    return [meanings.get(value) for value in column]


def class_numbers(
    labels: Sequence[str | None], positive: str | None, source: str
) -> tuple[np.ndarray, tuple[str, ...]]:
    """A class number for each label, and the classes' names. A pulsar's number is 1."""
    counts = Counter(label for label in labels if label is not None)
    if not counts:
        raise CandsiftError(f"{source}: no candidate has a label; every one is empty or unknown")
    if positive is not None:
        if meaning(positive) not in counts:
            raise CandsiftError(f"{source}: no label is {positive!r}; they are {_some(counts)}")
        numbers = {label: int(label == meaning(positive)) for label in counts}
    elif set(counts) <= {PULSAR, NONPULSAR} or set(counts) == {PULSAR, "-1"}:
        numbers = {label: int(label == PULSAR) for label in counts}
    else:
        strays = [label for label in counts if label not in (PULSAR, NONPULSAR)]
        if len(strays) < len(counts) and not all(re.fullmatch(r"-?\d+", s) for s in strays):
            raise CandsiftError(
                f"{source}: cannot tell whether these labels mean a pulsar: {_some(strays)}; "
                "correct them, or name the pulsars' label with --positive"
            )
        order = sorted(counts, key=lambda label: {PULSAR: "1", NONPULSAR: "0"}.get(label, label))
        names = tuple({PULSAR: "1", NONPULSAR: "0"}.get(label, label) for label in order)
        return _numbered(labels, {label: place for place, label in enumerate(order)}), names
    return _numbered(labels, numbers), (NONPULSAR, PULSAR)


def _numbered(labels: Sequence[str | None], numbers: dict[str, int]) -> np.ndarray:
    return np.array([UNLABELLED if label is None else numbers[label] for label in labels])


def _could_be_labels(column: pl.Series) -> bool:
    if column.dtype.is_float() and (column.drop_nans() % 1 != 0).any():
        return False
    return column.n_unique() <= _MOST_CLASSES


def _is_two_valued(column: pl.Series) -> bool:
    return column.drop_nulls().n_unique() == 2 and column.name not in SCHEMA


def _some(names: Sequence[str] | Counter[str]) -> str:
    listed = list(names)
    return ", ".join(listed[:12]) + (", …" if len(listed) > 12 else "")
