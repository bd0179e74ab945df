"""Recognise what a column is from its name, in our own tables and in other people's."""

import re
from collections.abc import Sequence

import polars as pl

from candsift.features.registry import FEATURES
from candsift.tables.columns import (
    FORMER_PATH,
    MAIN_RANKED_COLUMNS,
    RANKED_COLUMNS,
    SCHEMA,
    SHARD,
    SOURCE_COLUMNS,
    TODAYS_HEADER_BY_EARLIER,
)

_OUR_SPELLINGS = {name.lower(): name for name in (*SCHEMA, *MAIN_RANKED_COLUMNS)}
_LIST_COLUMNS = {*RANKED_COLUMNS, *SOURCE_COLUMNS}
PATH_NAMES = re.compile(
    r"png(_path)?|(file|cand|candidate|pfd|archive)_?(name|path|file)?|name", re.IGNORECASE
)
_LABEL_NAMES = re.compile(
    r"(.*_)?(labels?|class|classification|target)|y|truth|(is_?)?pulsar|is_\w+|verdict|category"
)
_LIKELIEST_LABEL_WORDS = re.compile("label|class|target")
_BOOKKEEPING_NAMES = re.compile(
    # Not any index: a spectral index or a modulation index is a measurement.
    r"((row|cand|candidate|file|beam|pointing|obs|sample|orig|original)_?)?(index|idx)"
    r"|index_level_\d+|(.*_)?(id|version)|row|no|number|unnamed.*|rank|score|group|fold|split"
    r"|(beam|survey|pointing|obs|observation|telescope|source)(_?(id|name|no|num|number))?"
    r"|(ra|dec|raj|decj|gl|gb|glon|glat|mjd|epoch|utc|date)(_.*|2000|deg)?"
    r"|right_ascension|declination|known_.*"
)


def normalise_name(name: str) -> str:
    """Return a name in lower case, with an underscore for each run of spaces or punctuation."""
    return re.sub(r"[\W_]+", "_", name.lower()).strip("_")


def standardise_names(names: list[str]) -> list[str]:
    """Return a header with our columns in our spelling, and the column of file names as `path`."""
    names = [_OUR_SPELLINGS.get(normalise_name(name), name) for name in names]
    if "path" not in names:
        path_column = next(filter(is_path_column, names), None)
        names = ["path" if name == path_column else name for name in names]
    return standardise_list_names(names)


def standardise_list_names(names: list[str]) -> list[str]:
    """Return the header of a ranked list, or a list of sources, with our columns in our spelling.

    Any other header is returned as it is, since there a `Source` or a `Label` is the user's own.
    """
    normalised = [normalise_name(name) for name in names]
    if "path" not in normalised or "score" not in normalised:
        return names
    return [
        ours if ours in _LIST_COLUMNS and normalised.count(ours) == 1 else name
        for name, ours in zip(names, normalised, strict=True)
    ]


def is_path_column(name: str) -> bool:
    """Return whether a column is named like one of file names."""
    normalised = normalise_name(name)
    return normalised == "path" or PATH_NAMES.fullmatch(normalised) is not None


def is_label_column(name: str) -> bool:
    """Return whether a column is named like one of labels."""
    return _LABEL_NAMES.fullmatch(normalise_name(name)) is not None


def find_label_columns(names: list[str]) -> list[str]:
    """Return the columns that are named like a label, the likeliest first.

    Names with "label", "class" or "target" are likeliest. Among equals, the later column is.
    """
    last_first = [name for name in reversed(names) if is_label_column(name)]
    likeliest = [name for name in last_first if _LIKELIEST_LABEL_WORDS.search(normalise_name(name))]
    return likeliest + [name for name in last_first if name not in likeliest]


def find_bookkeeping_columns(table: pl.DataFrame) -> list[str]:
    """Return the user's own numeric columns that are named like an ID, a time or a position."""
    return [
        name
        for name, dtype in table.schema.items()
        if dtype.is_numeric()
        and name not in SCHEMA
        and _BOOKKEEPING_NAMES.fullmatch(normalise_name(name))
    ]


def find_feature_columns(table: pl.DataFrame) -> list[str]:
    """Return the columns that a classifier may see: numbers, but no labels, times or positions."""
    left_out = {*find_label_columns(table.columns), *find_bookkeeping_columns(table)}
    return [
        name
        for name, dtype in table.schema.items()
        if dtype.is_numeric() and (name in FEATURES or name not in SCHEMA) and name not in left_out
    ]


def find_own_columns(names: Sequence[str]) -> set[str]:
    """Return the columns that candsift wrote, other than `label`, which holds the user's labels."""
    ours = {*SCHEMA, FORMER_PATH, SHARD, "labels_version"}
    # Outside a ranked list, a column such as `verdict` is someone's own.
    if "score" in names and "verdict" in names:
        ours.update(RANKED_COLUMNS)
    ours.discard("label")
    return ours.intersection(names)


def list_later_columns(header: list[str]) -> list[str]:
    """Return the columns added since, if this is the header of an earlier release's list."""
    normalised = tuple(map(normalise_name, header))
    todays_header = TODAYS_HEADER_BY_EARLIER.get(normalised, ())
    return [name for name in todays_header if name not in normalised]
