"""Define the columns of feature tables, ranked lists and lists of sources."""

import polars as pl

from candsift.features.registry import MEASURED_COLUMNS
from candsift.readers.stamps import Stamp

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
    *("ymw16_max_dm", "topo_period_s", "status", "probably_known", "suggested_period", "row"),
)
"""The columns of a ranked list, in order."""
RANKED_TEXTS = {
    *("verdict", "path", "known_pulsar", "known_harmonic", "flags", "reason", "group_harmonic"),
    *("format", "id", "real_path", "candsift_version", "model", "catalogs", "source", "label"),
    *("possible", "label_note", "source_aliases", "nearby_pulsars", "period_frame", "beam"),
    *("known_alias", "status", "probably_known", "position", "detection_paths", "detection_ids"),
}
"""Those that hold text."""
SOURCE_COLUMNS = (
    *("rank", "source", "score", "verdict", "detections", "epochs", "beams", "snr", "period", "dm"),
    *("known_pulsar", "label", "flags", "possible", "best_score", "chance", "period_spread"),
    *("orbit_hint", "ra", "dec", "gl", "gb", "galactic_max_dm", "first_mjd", "last_mjd"),
    *("period_frame", "period_epoch_mjd", "nearby_pulsars", "source_aliases", "label_note"),
    *("path", "id", "reason", "known_harmonic", "status", "probably_known", "days", "visits"),
    *("confirmed", "period_error", "dm_error", "position", "suggested_period"),
    *("detection_paths", "detection_ids"),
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
TODAYS_HEADER_BY_EARLIER = {
    _take_columns_up_to(RANKED_COLUMNS, "period_derivative"): RANKED_COLUMNS,
    _take_columns_up_to(RANKED_COLUMNS, "recurring_width_hz"): RANKED_COLUMNS,
    RANKED_COLUMNS_OF_0_2: RANKED_COLUMNS,
    _take_columns_up_to(SOURCE_COLUMNS, "id"): SOURCE_COLUMNS,
}
# These are given our spelling in any table. A list's other columns get it only in a list.
MAIN_RANKED_COLUMNS = _take_columns_up_to(RANKED_COLUMNS, "group_best")
