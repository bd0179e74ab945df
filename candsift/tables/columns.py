"""What a column's name says about its role."""

import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import polars as pl

from candsift.features.registry import FEATURES, MEASURED_COLUMNS
from candsift.readers.formats import ID_PATTERN, READERS
from candsift.readers.moves import Sought
from candsift.readers.reader import MIDDLE
from candsift.readers.stamps import Stamp

SCHEMA = pl.Schema(
    {"path": pl.String(), "format": pl.String()}
    | dict.fromkeys(MEASURED_COLUMNS, pl.Float64())
    | dict.fromkeys(("feature_version", *Stamp._fields), pl.Int64())
    | dict.fromkeys(("id", "real_path", "missing_columns", "error"), pl.String())
)
"""An extracted table. `error` is empty, or says why the file has no numbers.
`missing_columns` names those that a row came without, where NaN would hide that."""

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
RANKED_TEXTS = {
    *("verdict", "path", "known_pulsar", "known_harmonic", "flags", "reason", "group_harmonic"),
    *("format", "id", "real_path", "candsift_version", "model", "catalogs", "source", "label"),
    *("possible", "label_note", "source_aliases", "nearby_pulsars", "period_frame", "beam"),
    "known_alias",
}
SOURCE_COLUMNS = (
    *("rank", "source", "score", "verdict", "detections", "epochs", "beams", "snr", "period", "dm"),
    *("known_pulsar", "label", "flags", "possible", "best_score", "chance", "period_spread"),
    *("orbit_hint", "ra", "dec", "gl", "gb", "galactic_max_dm", "first_mjd", "last_mjd"),
    *("period_frame", "period_epoch_mjd", "nearby_pulsars", "source_aliases", "label_note"),
    *("path", "id", "reason", "known_harmonic"),
)


def _columns_up_to(columns: tuple[str, ...], last: str) -> tuple[str, ...]:
    return columns[: columns.index(last) + 1]


# A new column goes after the others, so each earlier release's header is the start of today's.
RANKED_COLUMNS_OF_0_2 = _columns_up_to(RANKED_COLUMNS, "ymw16_max_dm")
_EARLIER_HEADERS = {
    _columns_up_to(RANKED_COLUMNS, "period_derivative"): RANKED_COLUMNS,
    _columns_up_to(RANKED_COLUMNS, "recurring_width_hz"): RANKED_COLUMNS,
    RANKED_COLUMNS_OF_0_2: RANKED_COLUMNS,
    _columns_up_to(SOURCE_COLUMNS, "id"): SOURCE_COLUMNS,
}
LIST_FILE = "list_file"
"""In memory only: the list that a row was read from, near which its candidate is sought."""
FORMER_PATH = "former_path"
"""In memory only: where a table had a file that has been found somewhere else."""
SHARD = "shard"
TEXT_COLUMNS = {name for name, kind in SCHEMA.items() if kind == pl.String} | {
    "candsift_version",
    "reviewer",
    "comment",
}

_SPELLINGS = {name.lower(): name for name in (*SCHEMA, *RANKED_COLUMNS[:13])}
_LIST_COLUMNS = {*RANKED_COLUMNS, *SOURCE_COLUMNS}
_PATH_NAMES = re.compile(
    r"png(_path)?|(file|cand|candidate|pfd|archive)_?(name|path|file)?|name", re.IGNORECASE
)
_LABEL_NAMES = re.compile(
    r"(.*_)?(labels?|class|classification|target)|y|truth|(is_?)?pulsar|is_\w+|verdict|category"
)
_BOOKKEEPING_NAMES = re.compile(
    # Not any index: a spectral index or a modulation index is a measurement.
    r"((row|cand|candidate|file|beam|pointing|obs|sample|orig|original)_?)?(index|idx)"
    r"|index_level_\d+|(.*_)?(id|version)|row|no|number|unnamed.*|rank|score|group|fold|split"
    r"|(beam|survey|pointing|obs|observation|telescope|source)(_?(id|name|no|num|number))?"
    r"|(ra|dec|raj|decj|gl|gb|glon|glat|mjd|epoch|utc|date)(_.*|2000|deg)?"
    r"|right_ascension|declination|known_.*"
)


def normalise_name(name: str) -> str:
    """Lower case, with one underscore for each run of anything but letters and digits."""
    return re.sub(r"[\W_]+", "_", name.lower()).strip("_")


def standardise_names(names: list[str]) -> list[str]:
    """Our own columns in our own spelling, and the column of file names as `path`."""
    names = [_SPELLINGS.get(normalise_name(name), name) for name in names]
    if "path" not in names:
        of_files = next((name for name in names if is_path_column(name)), None)
        names = ["path" if name == of_files else name for name in names]
    return standardise_list_names(names)


def standardise_list_names(names: list[str]) -> list[str]:
    """If this is the header of a ranked list or a list of sources, our columns in our spelling.

    In any other table, a `Source` or a `Label` is the user's own.
    """
    plain_names = [normalise_name(name) for name in names]
    if not {"path", "score"} <= set(plain_names):
        return names
    return [
        ours if ours in _LIST_COLUMNS and plain_names.count(ours) == 1 else name
        for name, ours in zip(names, plain_names, strict=True)
    ]


def list_later_columns(header: list[str]) -> list[str]:
    """If this is the header of an earlier release's list, the columns added since then."""
    return list(_EARLIER_HEADERS.get(tuple(map(normalise_name, header)), ())[len(header) :])


def is_path_column(name: str) -> bool:
    return normalise_name(name) == "path" or _PATH_NAMES.fullmatch(normalise_name(name)) is not None


def find_label_columns(names: list[str]) -> list[str]:
    """The columns named like a label, likeliest first."""
    last_first = [name for name in reversed(names) if _LABEL_NAMES.fullmatch(normalise_name(name))]
    return sorted(
        last_first, key=lambda name: not re.search("label|class|target", normalise_name(name))
    )


def find_feature_columns(table: pl.DataFrame) -> list[str]:
    """The columns that a classifier may see: numbers, but no labels, names, times or positions."""
    left_out = {*find_label_columns(table.columns), *find_bookkeeping_columns(table)}
    return [
        name
        for name, kind in table.schema.items()
        if kind.is_numeric() and (name in FEATURES or name not in SCHEMA) and name not in left_out
    ]


def find_bookkeeping_columns(table: pl.DataFrame) -> list[str]:
    """The user's own columns of numbers that are named like an ID, a time or a position."""
    return [
        name
        for name, kind in table.schema.items()
        if kind.is_numeric()
        and name not in SCHEMA
        and _BOOKKEEPING_NAMES.fullmatch(normalise_name(name))
    ]


def stack_tables(tables: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """One table under another. A row that lacks a measurement of the others' says so."""
    given = set().union(*(table.columns for table in tables))
    noted = []
    for table in tables:
        own = set(table.columns)
        if absent := [name for name in MEASURED_COLUMNS if name in given and name not in own]:
            earlier = pl.col("missing_columns") if "missing_columns" in own else pl.lit("")
            names = earlier.fill_null("") + " " + " ".join(absent)
            table = table.with_columns(missing_columns=names.str.strip_chars())
        noted.append(table)
    return pl.concat(noted, how="diagonal_relaxed", rechunk=False)


def add_missing_columns(table: pl.DataFrame) -> pl.DataFrame:
    return stack_tables([pl.DataFrame(schema=SCHEMA), rename_user_ids(table)])


def rename_user_ids(table: pl.DataFrame) -> pl.DataFrame:
    """Version 1 left the name `id` to users, so what they put there is kept as `user_id`."""
    if "id" not in table.columns or table["id"].dtype == pl.Null:
        return table
    is_ours = table["id"].dtype == pl.String and "real_path" in table.columns
    return table if is_ours else table.rename({"id": "user_id"})


def get_ids(table: pl.DataFrame) -> pl.Series:
    """Each row's fingerprint, or "". Someone's own serial numbers are none."""
    ids = get_texts(table, "id").str.strip_chars().str.to_lowercase()
    return ids.zip_with(ids.str.contains(ID_PATTERN), pl.Series([""]))


def get_texts(table: pl.DataFrame, name: str) -> pl.Series:
    if name not in table.columns:
        return pl.repeat("", len(table), eager=True).alias(name)
    return table[name].cast(pl.String).fill_null("")


def get_numbers(table: pl.DataFrame, name: str) -> np.ndarray:
    """A column as floats, with NaN for whatever is not a finite number."""
    if not has_numbers(table, name):
        return np.full(len(table), np.nan)
    values = table[name].cast(pl.Float64).to_numpy()
    return np.where(np.isfinite(values), values, np.nan)


def make_feature_matrix(table: pl.DataFrame, names: list[str]) -> np.ndarray:
    """float32, as a saved model computes in, with NaN for anything that is not finite."""
    matrix = np.empty((len(table), len(names)), np.float32)
    for place, name in enumerate(names):
        matrix[:, place] = table[name].cast(pl.Float32).to_numpy()
    matrix[np.isinf(matrix)] = np.nan
    return matrix


def get_refined_numbers(table: pl.DataFrame, name: str) -> np.ndarray:
    """The second look's value of a column, or the stored one where a row has had none."""
    refined = get_numbers(table, f"refined_{name}")
    return np.where(np.isnan(refined), get_numbers(table, name), refined)


def use_refined_values(table: pl.DataFrame) -> pl.DataFrame:
    """In place of the stored period, DM and S/N."""
    return table.with_columns(
        pl.Series(name, get_refined_numbers(table, name), nan_to_null=True)
        for name in ("period", "dm", "snr")
    )


def has_numbers(table: pl.DataFrame, name: str) -> bool:
    return name in table.columns and (
        table[name].dtype.is_numeric() or table[name].dtype == pl.Boolean
    )


def get_period_epochs(table: pl.DataFrame) -> np.ndarray:
    """When each row's period holds, as a share of its observation."""
    epochs = {name: reader.period_epoch for name, reader in READERS.items()}
    formats = get_texts(table, "format")
    return formats.replace_strict(epochs, default=MIDDLE, return_dtype=pl.Float64).to_numpy()


def list_sought_files(table: pl.DataFrame) -> Iterator[Sought]:
    """What it takes to find each row's file, and to know it."""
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


def find_own_columns(names: Sequence[str]) -> set[str]:
    """Those that candsift wrote. Outside a ranked list, a `verdict` is someone's own."""
    is_ranked = "score" in names and "verdict" in names
    ours = {*SCHEMA, FORMER_PATH, SHARD, "labels_version", *RANKED_COLUMNS * is_ranked}
    return set(names) & ours - {"label"}


def find_rows_lacking(table: pl.DataFrame, names: Iterable[str]) -> np.ndarray:
    """Which rows came without one of these columns."""
    if table.schema.get("missing_columns") != pl.String:
        return np.zeros(len(table), bool)
    notes, wanted = table["missing_columns"], set(names)
    telling = [note for note in notes.unique().drop_nulls() if wanted & set(note.split())]
    return notes.is_in(telling).fill_null(False).to_numpy()


def drop_unreadable_rows(table: pl.DataFrame) -> pl.DataFrame:
    if "error" not in table.columns or table.schema["error"] != pl.String:
        return table
    is_readable = table["error"].fill_null("") == ""
    return table if is_readable.all() else table.filter(is_readable)
