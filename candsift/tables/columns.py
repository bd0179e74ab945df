"""The columns of candsift's tables.

The sections are: which columns our own tables have; recognising the names in other people's
tables; reading a column's values; and working with rows that lack some columns.
"""

import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import polars as pl

from candsift.features.registry import FEATURES, MEASURED_COLUMNS
from candsift.readers.formats import ID_PATTERN, READERS
from candsift.readers.moves import Sought
from candsift.readers.reader import MIDDLE
from candsift.readers.stamps import Stamp

# Which columns our own tables have.

SCHEMA = pl.Schema(
    {"path": pl.String(), "format": pl.String()}
    | dict.fromkeys(MEASURED_COLUMNS, pl.Float64())
    | dict.fromkeys(("feature_version", *Stamp._fields), pl.Int64())
    | dict.fromkeys(("id", "real_path", "missing_columns", "error"), pl.String())
)
"""The columns of a feature table. `error` is empty, or says why the file has no numbers.
`missing_columns` names the columns that a row came without, where NaN would hide that."""

RANKED_COLUMNS = (
    *("rank", "score", "verdict", "path", "period", "dm", "snr", "known_pulsar", "known_harmonic"),
    *("group", "flags", "reason", "group_best", "group_size", "group_harmonic", "known_chance"),
    *("known_separation_deg", "format", "ra", "dec", "mjd", "duration_s", "period_derivative"),
    *("refined_period", "refined_dm", "refined_snr", "refined_period_error", "refined_dm_error"),
    *("refined_period_derivative", "refined_period_derivative_error"),
    *("dropped_subbands", "zero_dm_subints", "loud_cells", "id", "real_path"),
    *("candsift_version", "model", "threshold", "catalogs"),
    *("recurring_chance", "recurring_hz", "recurring_width_hz"),
    *("source", "label", "possible", "label_note", "source_chance", "source_aliases"),
    *("known_alias", "nearby_pulsars", "period_frame", "period_epoch_mjd", "acceleration"),
    *("gl", "gb", "galactic_max_dm", "centre_freq_mhz", "bandwidth_mhz", "beam", "search_snr"),
    *("search_acceleration", "fold_period_error", "fold_dm_error", "ymw16_distance_pc"),
    *("ymw16_max_dm", "topo_period_s", "row"),
)
"""The columns of a ranked list, in order."""
RANKED_TEXTS = {
    *("verdict", "path", "known_pulsar", "known_harmonic", "flags", "reason", "group_harmonic"),
    *("format", "id", "real_path", "candsift_version", "model", "catalogs", "source", "label"),
    *("possible", "label_note", "source_aliases", "nearby_pulsars", "period_frame", "beam"),
    "known_alias",
}
"""Those that hold text."""
SOURCE_COLUMNS = (
    *("rank", "source", "score", "verdict", "detections", "epochs", "beams", "snr", "period", "dm"),
    *("known_pulsar", "label", "flags", "possible", "best_score", "chance", "period_spread"),
    *("orbit_hint", "ra", "dec", "gl", "gb", "galactic_max_dm", "first_mjd", "last_mjd"),
    *("period_frame", "period_epoch_mjd", "nearby_pulsars", "source_aliases", "label_note"),
    *("path", "id", "reason", "known_harmonic"),
)
"""The columns of a list of sources, in order."""

LIST_FILE = "list_file"
"""In memory only: the list that a row was read from, near which its candidate is sought."""
FORMER_PATH = "former_path"
"""In memory only: the path that a table gave for a file that has since been found elsewhere."""
SHARD = "shard"
"""In CSV and ARFF only: the record of the shards that the table holds."""
TEXT_COLUMNS = {
    *(name for name, dtype in SCHEMA.items() if dtype == pl.String),
    *("candsift_version", "reviewer", "comment"),
}
"""These are read as text, even if their cells look like numbers."""


def _take_columns_up_to(columns: tuple[str, ...], last: str) -> tuple[str, ...]:
    return columns[: columns.index(last) + 1]


# A new column goes after the others, so each earlier release's header is the start of today's.
RANKED_COLUMNS_OF_0_2 = _take_columns_up_to(RANKED_COLUMNS, "ymw16_max_dm")
_TODAYS_HEADER_BY_EARLIER = {
    _take_columns_up_to(RANKED_COLUMNS, "period_derivative"): RANKED_COLUMNS,
    _take_columns_up_to(RANKED_COLUMNS, "recurring_width_hz"): RANKED_COLUMNS,
    RANKED_COLUMNS_OF_0_2: RANKED_COLUMNS,
    _take_columns_up_to(SOURCE_COLUMNS, "id"): SOURCE_COLUMNS,
}


# Recognising the names in other people's tables.

# These are given our spelling in any table. A list's other columns get it only in a list.
_MAIN_RANKED_COLUMNS = _take_columns_up_to(RANKED_COLUMNS, "group_best")
_OUR_SPELLINGS = {name.lower(): name for name in (*SCHEMA, *_MAIN_RANKED_COLUMNS)}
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


def list_later_columns(header: list[str]) -> list[str]:
    """Return the columns added since, if this is the header of an earlier release's list."""
    normalised = tuple(map(normalise_name, header))
    todays_header = _TODAYS_HEADER_BY_EARLIER.get(normalised, ())
    return [name for name in todays_header if name not in normalised]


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


# Reading a column's values. A table that lacks the column gives empty values.


def has_numbers(table: pl.DataFrame, name: str) -> bool:
    """Return whether the table has this column, and it holds numbers or booleans."""
    if name not in table.columns:
        return False
    dtype = table[name].dtype
    return dtype.is_numeric() or dtype == pl.Boolean


def get_numbers(table: pl.DataFrame, name: str) -> np.ndarray:
    """Return a column as floats, with NaN for whatever is missing or is not a finite number."""
    if not has_numbers(table, name):
        return np.full(len(table), np.nan)
    values = table[name].cast(pl.Float64).to_numpy()
    return np.where(np.isfinite(values), values, np.nan)


def get_texts(table: pl.DataFrame, name: str) -> pl.Series:
    """Return a column as text, with "" for whatever is missing."""
    if name not in table.columns:
        return pl.repeat("", len(table), eager=True).alias(name)
    return table[name].cast(pl.String).fill_null("")


def get_ids(table: pl.DataFrame) -> pl.Series:
    """Return each row's candidate ID, or "" if it has none. A user's serial number is not one."""
    ids = get_texts(table, "id").str.strip_chars().str.to_lowercase()
    return ids.zip_with(ids.str.contains(ID_PATTERN), pl.Series([""]))


def get_refined_numbers(table: pl.DataFrame, name: str) -> np.ndarray:
    """Return the second look's value of a column, or the stored value where a row has none."""
    refined = get_numbers(table, f"refined_{name}")
    return np.where(np.isnan(refined), get_numbers(table, name), refined)


def use_refined_values(table: pl.DataFrame) -> pl.DataFrame:
    """Return the table with the second look's period, DM and S/N in place of the stored ones."""
    return table.with_columns(
        pl.Series(name, get_refined_numbers(table, name), nan_to_null=True)
        for name in ("period", "dm", "snr")
    )


def get_period_epochs(table: pl.DataFrame) -> np.ndarray:
    """Return when each row's period holds, as a fraction of its observation: 0 is the start."""
    epochs = {name: reader.period_epoch for name, reader in READERS.items()}
    formats = get_texts(table, "format")
    return formats.replace_strict(epochs, default=MIDDLE, return_dtype=pl.Float64).to_numpy()


def make_feature_matrix(table: pl.DataFrame, names: list[str]) -> np.ndarray:
    """Return these columns, which must exist, as [row, feature], with NaN for what is not finite.

    The type is float32, as that is what a saved model computes in.
    """
    matrix = np.empty((len(table), len(names)), np.float32)
    for index, name in enumerate(names):
        matrix[:, index] = table[name].cast(pl.Float32).to_numpy()
    matrix[np.isinf(matrix)] = np.nan
    return matrix


def list_sought_files(table: pl.DataFrame) -> Iterator[Sought]:
    """Return, for each row, what is needed to find its file and to recognise it."""
    columns = pl.DataFrame(
        {
            "path": get_texts(table, "path"),
            "real_path": get_texts(table, "real_path"),
            "id": get_ids(table),
            "period": get_numbers(table, "period"),
            "dm": get_numbers(table, "dm"),
        }
    )
    return map(Sought._make, columns.select(Sought._fields).iter_rows())


# Working with rows that lack some columns, or all their numbers.


def stack_tables(tables: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Return the tables one under another.

    If a table lacks a measured column that another has, its rows name that in `missing_columns`.
    """
    all_columns = set().union(*(table.columns for table in tables))
    measured = [name for name in MEASURED_COLUMNS if name in all_columns]
    noted = [_note_missing_columns(table, measured) for table in tables]
    return pl.concat(noted, how="diagonal_relaxed", rechunk=False)


def _note_missing_columns(table: pl.DataFrame, expected: list[str]) -> pl.DataFrame:
    present = set(table.columns)
    missing = [name for name in expected if name not in present]
    if not missing:
        return table
    earlier_note = pl.col("missing_columns") if "missing_columns" in present else pl.lit("")
    note = earlier_note.fill_null("") + " " + " ".join(missing)
    return table.with_columns(missing_columns=note.str.strip_chars())


def add_missing_columns(table: pl.DataFrame) -> pl.DataFrame:
    """Return the table with every column of SCHEMA. Those that it lacked are null."""
    return stack_tables([pl.DataFrame(schema=SCHEMA), rename_user_ids(table)])


def rename_user_ids(table: pl.DataFrame) -> pl.DataFrame:
    """Rename a user's own column `id` to `user_id`. In version 1 tables that name was free."""
    if "id" not in table.columns or table["id"].dtype == pl.Null:
        return table
    is_ours = table["id"].dtype == pl.String and "real_path" in table.columns
    return table if is_ours else table.rename({"id": "user_id"})


def find_rows_lacking(table: pl.DataFrame, names: Iterable[str]) -> np.ndarray:
    """Return, for each row, whether it came without any of these columns."""
    if table.schema.get("missing_columns") != pl.String:
        return np.zeros(len(table), bool)
    wanted = set(names)
    notes = table["missing_columns"]
    relevant = [note for note in notes.unique().drop_nulls() if wanted.intersection(note.split())]
    return notes.is_in(relevant).fill_null(False).to_numpy()


def drop_unreadable_rows(table: pl.DataFrame) -> pl.DataFrame:
    """Return the table without the rows that record an error."""
    if "error" not in table.columns or table.schema["error"] != pl.String:
        return table
    is_readable = table["error"].fill_null("") == ""
    return table if is_readable.all() else table.filter(is_readable)
