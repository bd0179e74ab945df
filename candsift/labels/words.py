"""What a label's words mean, and which column holds them."""

import os
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl

from candsift.errors import CandsiftError
from candsift.readers.names import count_common_parts
from candsift.tables.cells import MISSING
from candsift.tables.columns import SCHEMA, find_label_columns, find_own_columns, normalise_name
from candsift.tables.numerals import replace_decimal_commas

PULSAR, NONPULSAR = "pulsar", "nonpulsar"
DISPUTED = "disputed"
UNLABELLED = -1
_PULSAR_WORDS = re.compile(
    r"pulsars?|psrs?|yes|y|true|t|pos(itives?)?|known(psr|pulsars?)?|nbpsr|t[12]cand|tier[12]"
)
_OTHER_WORDS = re.compile(r"(non?|nota?)(pulsars?|psrs?)|rfi|noise|no|n|false|f|neg(atives?)?")
_NO_VERDICT_WORDS = re.compile(r"unknown|disputed|uncat|unlabell?ed|unsure|uncertain|maybe")
_YES_OR_NO = re.compile(r"[01](\.0*)?|y(es)?|no?|t(rue)?|f(alse)?|pos(itive)?|neg(ative)?")
_CONTRARY_NAMES = re.compile(
    r"rfi|noise|interference|junk|bad|fake|false|reject|spurious|(^|_|is)no[nt]"
)
_OTHER_QUESTIONS = re.compile(r"(is|has|was)_(?!(a_)?(pulsar|psr|real|good|true|positive|cand))\w+")
_MOST_CLASSES = 30


def get_word_patterns() -> dict[str, object]:
    """What `interpret_label` goes by, for the review page."""
    patterns = {PULSAR: _PULSAR_WORDS, NONPULSAR: _OTHER_WORDS, "": _NO_VERDICT_WORDS}
    return {"missing": MISSING, "patterns": {name: each.pattern for name, each in patterns.items()}}


def interpret_label(label: object) -> str | None:
    """PULSAR, NONPULSAR, None where there is no verdict, or else the label in a standard form."""
    text = "" if label is None else str(label).strip().strip("'\"").lower()
    word = re.sub(r"[\W_]", "", text)
    if text in MISSING or _NO_VERDICT_WORDS.fullmatch(word):
        return None
    if whole := re.fullmatch(r"([-+]?\d+)(\.0*)?", replace_decimal_commas(text)):
        text = str(int(whole[1]))
    if text == "1" or _PULSAR_WORDS.fullmatch(word):
        return PULSAR
    return NONPULSAR if text == "0" or _OTHER_WORDS.fullmatch(word) else text


def infer_folder_labels(paths: Sequence[str]) -> list[str | None]:
    """For each file, the meaning of the nearest folder named like `pulsars` or `RFI`.

    Folders that hold all the files, as /data/pulsar/ might, label none of them.
    """
    folders = [os.path.dirname(path or "") for path in paths]
    parts = {folder: folder.split(os.sep) for folder in set(folders)}
    shared = count_common_parts(list(parts.values()))
    for first in (shared, shared - 1):
        by_folder = {folder: _nearest_label(names[first:]) for folder, names in parts.items()}
        if any(by_folder.values()):
            break
    return [by_folder[folder] for folder in folders]


def _nearest_label(folders: list[str]) -> str | None:
    words = (
        interpret_label(name) for name in reversed(folders) if len(name) > 2 and not name.isdigit()
    )
    return next((word for word in words if word in (PULSAR, NONPULSAR)), None)


def choose_label_column(table: pl.DataFrame, wanted: str | None, source: str) -> str | None:
    """The column asked for, or else the only one that can be meant. It is never one of ours."""
    names = table.columns
    if wanted is None:
        return _evident_column(table, source)
    by_name = {normalise_name(name): name for name in names}
    if normalise_name(wanted) in by_name and not wanted.startswith("-"):
        return by_name[normalise_name(wanted)]
    number = {"first": "1", "0": "1", "last": "-1"}.get(wanted.lower(), wanted)
    if re.fullmatch(r"-?[1-9]\d*", number) and abs(int(number)) <= len(names):
        return names[int(number) - (int(number) > 0)]
    raise CandsiftError(f"{source}: has no column {wanted!r}; it has {_some(names)}")


def _evident_column(table: pl.DataFrame, source: str) -> str | None:
    ours = find_own_columns(table.columns)
    if "label_note" in ours and "label" in table.columns and not _has_any(table["label"]):
        ours.add("label")  # A ranked list has the column, for anyone to fill in.
    theirs = [name for name in table.columns if name not in ours]
    named = find_label_columns(theirs)
    choices = [
        name for name in named if normalise_name(name) in ("label", "classification")
    ] or named
    if not choices and ours & {"score", "feature_version", "labels_version"}:
        choices = [
            name for name in theirs if _could_be_labels(table[name]) and _has_any(table[name])
        ]
    elif not choices and theirs and theirs[-1] == table.columns[-1]:
        # Beside file names, any column of verdicts could be it. Among features, it is the last.
        rivals = [name for name in theirs[:-1] if "path" in ours and _are_verdicts(table[name])]
        choices = [theirs[-1], *rivals * _could_be_labels(table[theirs[-1]])]
    if len(choices) > 1 and len({tuple(_meanings(table[name])) for name in choices}) > 1:
        raise CandsiftError(
            f"{source}: the labels could be in any of the columns {_some(choices)}, which differ; "
            "name one with --label-column"
        )
    return next(iter(choices), None)


def check_sense(column: pl.Series, positive: str | None, source: str) -> None:
    """A yes or a 1 means a pulsar, unless the column's name says that it means something else."""
    name = normalise_name(column.name)
    is_contrary = _CONTRARY_NAMES.search(name) or _OTHER_QUESTIONS.fullmatch(name)
    words = {str(value).strip().lower() for value in column.drop_nulls().unique()}
    if positive is None and is_contrary and any(map(_YES_OR_NO.fullmatch, words)):
        raise CandsiftError(
            f"{source}: cannot tell whether a yes or a 1 in column {column.name} means a pulsar; "
            "give the pulsars' value with --positive, such as --positive 0"
        )


def read_column_labels(table: pl.DataFrame, name: str, source: str) -> list[str | None]:
    """A column's labels by their meaning. Refuses a column that holds measurements."""
    column = table[name]
    if not _could_be_labels(column):
        likely = [place for place, other in enumerate(table, 1) if _is_two_valued(other)]
        hint = f"--label-column {likely[0]}" if likely else "--label-column or --labels"
        raise CandsiftError(
            f"{source}: column {name} has {column.n_unique():,} different values, "
            f"so it holds no labels; try {hint}"
        )
    return _meanings(column)


def _meanings(column: pl.Series) -> list[str | None]:
    meanings = {
        value: interpret_label(value) for value in column.drop_nulls().unique() if value == value
    }
    return [meanings.get(value) for value in column]


def _has_any(column: pl.Series) -> bool:
    return any(map(interpret_label, column.drop_nulls().unique()))


def _are_verdicts(column: pl.Series) -> bool:
    if not _could_be_labels(column):
        return False
    return set(map(interpret_label, column.drop_nulls().unique())) - {None} == {PULSAR, NONPULSAR}


def number_classes(
    labels: Sequence[str | None], positive: str | None, source: str
) -> tuple[np.ndarray, tuple[str, ...]]:
    """A class number for each label, and the classes' names. A pulsar's number is 1."""
    counts = Counter(label for label in labels if label is not None)
    if not counts:
        raise CandsiftError(f"{source}: no candidate has a label; every one is empty or unknown")
    if positive is not None:
        if interpret_label(positive) not in counts:
            raise CandsiftError(f"{source}: no label is {positive!r}; they are {_some(counts)}")
        numbers = {label: int(label == interpret_label(positive)) for label in counts}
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
