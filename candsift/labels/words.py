"""Decide what a label's words mean, and which column of a table holds the labels.

A label gives a "verdict" unless it is empty or says something like "unknown".
"""

import os
import re
from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from candsift.errors import CandsiftError
from candsift.readers.names import count_common_parts
from candsift.tables.cells import MISSING
from candsift.tables.column_names import find_label_columns, find_own_columns, normalise_name
from candsift.tables.columns import SCHEMA
from candsift.tables.numerals import replace_decimal_commas

PULSAR, NONPULSAR = "pulsar", "nonpulsar"
DISPUTED = "disputed"
UNLABELLED = -1
"""The class number of a candidate that has no verdict."""
LABEL_COLUMN_NAMES = ("label", "classification")
"""Our name and CandyJar's for the column of labels. They are preferred to any other."""

# These three are matched against a label in lower case, with only its letters and digits.
_PULSAR_WORDS = re.compile(
    r"pulsars?|psrs?|yes|y|true|t|pos(itives?)?|known(psr|pulsars?)?|nbpsr|t[12]cand|tier[12]"
)
_NONPULSAR_WORDS = re.compile(r"(non?|nota?)(pulsars?|psrs?)|rfi|noise|no|n|false|f|neg(atives?)?")
_NO_VERDICT_WORDS = re.compile(r"unknown|disputed|uncat|unlabell?ed|unsure|uncertain|maybe")
_WHOLE_NUMBER = re.compile(r"(?P<digits>[-+]?\d+)(\.0*)?")
_YES_OR_NO = re.compile(r"[01](\.0*)?|y(es)?|no?|t(rue)?|f(alse)?|pos(itive)?|neg(ative)?")
# A yes need not mean a pulsar in a column that is named like these: `rfi`, say, or `is_bright`.
_NONPULSAR_COLUMN_NAMES = re.compile(
    r"rfi|noise|interference|junk|bad|fake|false|reject|spurious|(^|_|is)no[nt]"
)
_OTHER_QUESTIONS = re.compile(r"(is|has|was)_(?!(a_)?(pulsar|psr|real|good|true|positive|cand))\w+")
# A column with more different values than this holds measurements.
_MOST_CLASSES = 30
_MOST_NAMES_IN_A_MESSAGE = 12
# A folder named "y" or "no" is unlikely to be meant as a label.
_SHORTEST_FOLDER_LABEL = 3


def get_word_patterns() -> dict[str, object]:
    """Return the words that `interpret_label` knows, so that the review page can use them too."""
    return {
        "missing": MISSING,
        "noVerdict": _NO_VERDICT_WORDS.pattern,
        "pulsar": _PULSAR_WORDS.pattern,
        "nonpulsar": _NONPULSAR_WORDS.pattern,
    }


def reduce_to_word(label: str) -> str:
    """Return only a label's letters and digits, in lower case: "T1_CAND" gives "t1cand"."""
    return re.sub(r"[\W_]", "", label.lower())


def interpret_label(label: object) -> str | None:
    """Return a label's meaning: PULSAR, NONPULSAR, or None if it gives no verdict.

    Any other label is returned in lower case, or as a plain integer if it is a whole number.
    """
    text = "" if label is None else str(label).strip().strip("'\"").lower()
    word = reduce_to_word(text)
    if text in MISSING or _NO_VERDICT_WORDS.fullmatch(word):
        return None
    if number := _WHOLE_NUMBER.fullmatch(replace_decimal_commas(text)):
        text = str(int(number["digits"]))
    if text == "1" or _PULSAR_WORDS.fullmatch(word):
        return PULSAR
    if text == "0" or _NONPULSAR_WORDS.fullmatch(word):
        return NONPULSAR
    return text


def infer_folder_labels(paths: Sequence[str]) -> list[str | None]:
    """Return, for each file, the meaning of the nearest folder named like `pulsars` or `RFI`.

    Folders that hold all the files, as /data/pulsar/ might, label none of them. The innermost of
    those is used only if no other folder gives a label.
    """
    folders = [os.path.dirname(path or "") for path in paths]
    parts = {folder: folder.split(os.sep) for folder in set(folders)}
    common_count = count_common_parts(list(parts.values()))
    for first in (common_count, common_count - 1):
        labels = {folder: _find_innermost_label(names[first:]) for folder, names in parts.items()}
        if any(labels.values()):
            break
    return [labels[folder] for folder in folders]


def _find_innermost_label(folder_names: list[str]) -> str | None:
    for name in reversed(folder_names):
        if len(name) >= _SHORTEST_FOLDER_LABEL and not name.isdigit():
            meaning = interpret_label(name)
            if meaning in (PULSAR, NONPULSAR):
                return meaning
    return None


def choose_label_column(table: pl.DataFrame, wanted: str | None, source: str) -> str | None:
    """Return the name of the column that holds the labels, or None if there is none.

    `wanted` is a name, "first", "last", or a number that counts from 1 (from the end if it is
    negative). If it is None, the column is inferred, and is never one that candsift wrote.
    """
    if wanted is None:
        return _infer_label_column(table, source)
    names = table.columns
    spellings = {normalise_name(name): name for name in names}
    if normalise_name(wanted) in spellings and not wanted.startswith("-"):
        return spellings[normalise_name(wanted)]
    position = {"first": "1", "0": "1", "last": "-1"}.get(wanted.lower(), wanted)
    if re.fullmatch(r"-?[1-9]\d*", position) and abs(int(position)) <= len(names):
        number = int(position)
        return names[number - 1] if number > 0 else names[number]
    raise CandsiftError(f"{source}: has no column {wanted!r}; it has {format_names(names)}")


def _infer_label_column(table: pl.DataFrame, source: str) -> str | None:
    """Return the only column that can be meant. Several are allowed if their labels agree."""
    choices = _list_possible_label_columns(table)
    if not choices:
        return None
    if len(choices) > 1 and len({tuple(_interpret_column(table[name])) for name in choices}) > 1:
        raise CandsiftError(
            f"{source}: the labels could be in any of the columns {format_names(choices)}, "
            "which differ; name one with --label-column"
        )
    return choices[0]


def _list_possible_label_columns(table: pl.DataFrame) -> list[str]:
    our_columns = find_own_columns(table.columns)
    is_ranked_list = "label_note" in our_columns and "label" in table.columns
    if is_ranked_list and not _has_any_verdict(table["label"]):
        our_columns.add("label")  # We wrote the column, and nobody has filled it in.
    user_columns = [name for name in table.columns if name not in our_columns]

    named_like_labels = find_label_columns(user_columns)
    if named_like_labels:
        usual = [name for name in named_like_labels if normalise_name(name) in LABEL_COLUMN_NAMES]
        return usual or named_like_labels

    # In a table of ours, the labels are in whichever column the user has added.
    if our_columns & {"score", "feature_version", "labels_version"}:
        return [
            name
            for name in user_columns
            if _could_be_labels(table[name]) and _has_any_verdict(table[name])
        ]

    # In a table of features they are last. Beside file names, any column of verdicts could be it.
    if not user_columns or user_columns[-1] != table.columns[-1]:
        return []
    *others, last = user_columns
    if "path" in our_columns and _could_be_labels(table[last]):
        return [last, *(name for name in others if _has_both_verdicts(table[name]))]
    return [last]


def refuse_ambiguous_yes(column: pl.Series, positive: str | None, source: str) -> None:
    """Raise an error if a yes or a 1 may not mean a pulsar, as in a column named `is_rfi`."""
    name = normalise_name(column.name)
    asks_another_question = _NONPULSAR_COLUMN_NAMES.search(name) or _OTHER_QUESTIONS.fullmatch(name)
    if positive is not None or not asks_another_question:
        return
    words = {str(value).strip().lower() for value in column.drop_nulls().unique()}
    if any(_YES_OR_NO.fullmatch(word) for word in words):
        raise CandsiftError(
            f"{source}: cannot tell whether a yes or a 1 in column {column.name} means a pulsar; "
            "give the pulsars' value with --positive, such as --positive 0"
        )


def read_column_labels(table: pl.DataFrame, name: str, source: str) -> list[str | None]:
    """Return the meaning of each label in a column. A column of measurements is an error."""
    column = table[name]
    if not _could_be_labels(column):
        likely = [number for number, other in enumerate(table, 1) if _is_two_valued(other)]
        hint = f"--label-column {likely[0]}" if likely else "--label-column or --labels"
        raise CandsiftError(
            f"{source}: column {name} has {column.n_unique():,} different values, "
            f"so it holds no labels; try {hint}"
        )
    return _interpret_column(column)


def number_classes(
    labels: Sequence[str | None], positive: str | None, source: str
) -> tuple[np.ndarray, tuple[str, ...]]:
    """Return a class number for each label's meaning, and the names of the classes.

    If it is known which labels mean a pulsar, their number is 1 and that of all others is 0.
    """
    meanings = [label for label in dict.fromkeys(labels) if label is not None]
    if not meanings:
        raise CandsiftError(f"{source}: no candidate has a label; every one is empty or unknown")
    pulsar_meaning = _find_pulsar_meaning(meanings, positive, source)
    classes: tuple[str, ...]
    if pulsar_meaning is not None:
        numbers = {meaning: 1 if meaning == pulsar_meaning else 0 for meaning in meanings}
        classes = (NONPULSAR, PULSAR)
    else:
        names = _name_other_classes(meanings, source)
        classes = tuple(sorted(names.values()))
        numbers = {meaning: classes.index(name) for meaning, name in names.items()}
    y = np.array([UNLABELLED if label is None else numbers[label] for label in labels])
    return y, classes


def _find_pulsar_meaning(meanings: list[str], positive: str | None, source: str) -> str | None:
    """Return the meaning that marks a pulsar, or None if the labels are of some other classes."""
    if positive is not None:
        if interpret_label(positive) not in meanings:
            raise CandsiftError(
                f"{source}: no label is {positive!r}; they are {format_names(meanings)}"
            )
        return interpret_label(positive)
    if set(meanings) <= {PULSAR, NONPULSAR} or set(meanings) == {PULSAR, "-1"}:
        return PULSAR
    return None


def _name_other_classes(meanings: list[str], source: str) -> dict[str, str]:
    """Return a class name for each meaning, where the classes are not pulsar and non-pulsar.

    An unknown word beside "pulsar" or "RFI" is an error, because it may be a misspelling.
    """
    unknown = [meaning for meaning in meanings if meaning not in (PULSAR, NONPULSAR)]
    are_numbers = all(re.fullmatch(r"-?\d+", meaning) for meaning in unknown)
    if len(unknown) < len(meanings) and not are_numbers:
        raise CandsiftError(
            f"{source}: cannot tell whether these labels mean a pulsar: {format_names(unknown)}; "
            "correct them, or name the pulsars' label with --positive"
        )
    # Among classes numbered 0, 1, 2 and so on, the first two were taken for verdicts.
    as_numbers = {NONPULSAR: "0", PULSAR: "1"}
    return {meaning: as_numbers.get(meaning, meaning) for meaning in meanings}


def format_names(names: Iterable[str]) -> str:
    """Return the first few names, separated by commas, for a message."""
    listed = list(names)
    if len(listed) > _MOST_NAMES_IN_A_MESSAGE:
        listed = [*listed[:_MOST_NAMES_IN_A_MESSAGE], "…"]
    return ", ".join(listed)


def _interpret_column(column: pl.Series) -> list[str | None]:
    if column.dtype.is_float():
        column = column.fill_nan(None)
    meanings = {value: interpret_label(value) for value in column.drop_nulls().unique()}
    return [meanings.get(value) for value in column]


def _has_any_verdict(column: pl.Series) -> bool:
    return any(interpret_label(value) for value in column.drop_nulls().unique())


def _has_both_verdicts(column: pl.Series) -> bool:
    """Return whether the column has pulsars and non-pulsars, and no other class."""
    if not _could_be_labels(column):
        return False
    meanings = {interpret_label(value) for value in column.drop_nulls().unique()}
    return meanings - {None} == {PULSAR, NONPULSAR}


def _could_be_labels(column: pl.Series) -> bool:
    if column.dtype.is_float() and (column.drop_nans() % 1 != 0).any():
        return False
    return column.n_unique() <= _MOST_CLASSES


def _is_two_valued(column: pl.Series) -> bool:
    return column.drop_nulls().n_unique() == 2 and column.name not in SCHEMA
