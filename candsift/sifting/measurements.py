"""Read a feature table once, into the named arrays that the rest of sifting uses.

A table may lack any column. Sifting then does without it, and a warning says what follows.
"""

import logging
from typing import NamedTuple

import numpy as np
import polars as pl

from candsift.candidate import Floats
from candsift.tables.columns import FORMER_PATH
from candsift.tables.incomplete_rows import find_rows_lacking
from candsift.tables.values import get_ids, get_numbers, get_period_epochs, get_texts, has_numbers

log = logging.getLogger(__name__)

# These are assumed where a candidate's own value is unknown.
_USUAL_DURATION_S = 600.0
_USUAL_CENTRE_FREQ_MHZ = 1400.0
_USUAL_WIDTH_TURNS = 0.1
# A spreadsheet's rounding changes the logarithm of a period or a DM by less than this.
_SMALLEST_EDIT = 1e-5

_NO_POSITION = (
    "beams cannot be told apart, multibeam_rfi is off, nights are not joined, "
    "and known pulsars are sought over the whole sky"
)
_NO_BAND = "DM tolerances are those of a 350 MHz band at 1.4 GHz"
_LESS_EVIDENCE = "reasons and flags have less evidence to use"
_EFFECT_OF_MISSING_COLUMN = {
    "period": "nothing is matched, grouped or flagged by frequency",
    "dm": "matches and groups ignore the DM",
    "snr": "no harmonics are grouped, and multibeam_rfi is off",
    "ra": _NO_POSITION,
    "dec": _NO_POSITION,
    "mjd": "all candidates count as one observation, and pulsars' spin-down is ignored",
    "barycentric": "periods are taken as topocentric",
    "topo_period_s": "the mains and birdie flags allow for the Earth's whole orbital speed",
    "period_derivative": "periods are taken as constant",
    "duration_s": "tolerances are those of a 10-minute observation",
    "centre_freq_mhz": _NO_BAND,
    "bandwidth_mhz": _NO_BAND,
    "width_turns": "tolerances are those of a 10% duty cycle",
    "peak_count": "a sub-harmonic may be chosen as the best of its group",
    "time_coverage": _LESS_EVIDENCE,
    "band_coverage": _LESS_EVIDENCE,
    "zero_dm_ratio": _LESS_EVIDENCE,
    "whiteness": _LESS_EVIDENCE,
    "log_snr": _LESS_EVIDENCE,
    "log_sweep_widths": _LESS_EVIDENCE,
    "log_dm": "photon events are treated as radio signals of DM 0",
}


class Header(NamedTuple):
    """The columns of numbers that a ranked list repeats, with the table's names and values."""

    period: Floats
    period_derivative: Floats
    topo_period_s: Floats
    dm: Floats
    snr: Floats
    ra: Floats
    dec: Floats
    mjd: Floats
    duration_s: Floats
    centre_freq_mhz: Floats
    bandwidth_mhz: Floats
    refined_period: Floats
    refined_period_error: Floats
    refined_period_derivative: Floats
    refined_period_derivative_error: Floats
    refined_dm: Floats
    refined_dm_error: Floats
    refined_snr: Floats
    dropped_subbands: Floats
    zero_dm_subints: Floats
    loud_cells: Floats


class Identities(NamedTuple):
    """The columns that say which candidate each row is. An unknown text is empty."""

    path: pl.Series
    format: pl.Series
    real_path: pl.Series
    id: pl.Series
    row: pl.Series | None
    """The row's number, from 1. Only a table with no paths needs it."""
    former_path: pl.Series | None
    """Where the file was before it moved, which is how labels with no ID name it."""


class Measurements(NamedTuple):
    """What sifting knows of each candidate. Each array has one value a row, and NaN if unknown.

    The values from `period_s` to `log_sweep_widths` are those of the refined fold where
    `is_refined`, and else those of the stored fold. docs/features.md defines the features.
    """

    header: Header
    is_refined: np.ndarray
    """False where a row has had no second look, or a user's edit overrules it."""

    period_s: Floats
    period_derivative: Floats
    dm: Floats
    snr: Floats
    width_turns: Floats
    peak_count: Floats
    time_coverage: Floats
    band_coverage: Floats
    zero_dm_ratio: Floats
    whiteness: Floats
    log_snr: Floats
    log_sweep_widths: Floats

    duration_s: Floats
    centre_freq_mhz: Floats
    n_bins: Floats
    is_barycentric: np.ndarray
    period_epoch: Floats
    """The time at which `period_s` holds, as a fraction of the observation."""
    has_dm: np.ndarray
    """False for photon events, which are not dispersed."""

    stored_band_coverage: Floats
    log_snr_gain: Floats
    log_timing_scatter: Floats
    log_least_acceleration: Floats
    refined_log_noise_excess: Floats

    def select_rows(self, rows: slice) -> "Measurements":
        """Return the measurements of these rows, without copying them."""
        arrays = self._asdict()
        header = Header._make(values[rows] for values in arrays.pop("header"))
        return Measurements(header, **{name: values[rows] for name, values in arrays.items()})


def read_identities(table: pl.DataFrame) -> Identities:
    """Return the path, format and ID of each row."""
    has_paths = "path" in table.columns
    return Identities(
        path=get_texts(table, "path"),
        format=get_texts(table, "format"),
        real_path=get_texts(table, "real_path"),
        id=get_ids(table),
        row=None if has_paths else pl.int_range(1, len(table) + 1, eager=True),
        former_path=table.get_column(FORMER_PATH, default=None),
    )


def read_measurements(table: pl.DataFrame) -> Measurements:
    """Return the numbers that sifting uses, and warn of the columns that the table lacks."""
    header = Header._make(get_numbers(table, name) for name in Header._fields)
    log_dm = get_numbers(table, "log_dm")
    is_refined = _find_refined_rows(header, get_numbers(table, "log_period"), log_dm)
    missing = _find_missing_columns(table)
    _warn_of_missing_columns(missing, has_no_position=np.isnan(header.ra + header.dec))

    def choose(stored: Floats, refined: Floats) -> Floats:
        return np.where(is_refined, refined, stored)

    def read_feature(name: str) -> Floats:
        return choose(get_numbers(table, name), get_numbers(table, f"refined_{name}"))

    period_derivative = choose(header.period_derivative, header.refined_period_derivative)
    width = choose(get_numbers(table, "width_turns"), get_numbers(table, "refined_duty_cycle"))
    stored_band_coverage = get_numbers(table, "band_coverage")
    has_log_dm = ~np.isnan(choose(log_dm, get_numbers(table, "refined_log_dm")))
    return Measurements(
        header=header,
        is_refined=is_refined,
        period_s=choose(header.period, header.refined_period),
        period_derivative=_fill_unknown(period_derivative, 0.0),
        dm=choose(header.dm, header.refined_dm),
        snr=choose(header.snr, header.refined_snr),
        width_turns=_fill_unknown(width, _USUAL_WIDTH_TURNS),
        peak_count=_fill_unknown(read_feature("peak_count"), 1.0),
        time_coverage=read_feature("time_coverage"),
        band_coverage=choose(stored_band_coverage, get_numbers(table, "refined_band_coverage")),
        zero_dm_ratio=read_feature("zero_dm_ratio"),
        whiteness=read_feature("whiteness"),
        log_snr=read_feature("log_snr"),
        log_sweep_widths=read_feature("log_sweep_widths"),
        duration_s=_fill_unless_positive(header.duration_s, _USUAL_DURATION_S),
        centre_freq_mhz=_fill_unless_positive(header.centre_freq_mhz, _USUAL_CENTRE_FREQ_MHZ),
        n_bins=get_numbers(table, "n_bins"),
        is_barycentric=get_numbers(table, "barycentric") > 0,
        period_epoch=get_period_epochs(table),
        has_dm=has_log_dm | ("log_dm" in missing),
        stored_band_coverage=stored_band_coverage,
        log_snr_gain=get_numbers(table, "log_snr_gain"),
        log_timing_scatter=get_numbers(table, "log_timing_scatter"),
        log_least_acceleration=get_numbers(table, "log_least_acceleration"),
        refined_log_noise_excess=get_numbers(table, "refined_log_noise_excess"),
    )


def _fill_unknown(values: Floats, usual: float) -> Floats:
    return np.where(np.isnan(values), usual, values)


def _fill_unless_positive(values: Floats, usual: float) -> Floats:
    return np.where(values > 0, values, usual)


def _find_refined_rows(header: Header, log_period: Floats, log_dm: Floats) -> np.ndarray:
    """Return which rows have had a second look that no edit of the period or the DM overrules.

    The features `log_period` and `log_dm` still hold the values that were extracted.
    """
    with np.errstate(all="ignore"):
        is_period_edited = _is_edited_alone(
            stored=np.log(header.period),
            refined=np.log(header.refined_period),
            extracted=log_period,
        )
        is_dm_edited = _is_edited_alone(
            stored=np.log1p(np.maximum(header.dm, 0)),
            refined=np.log1p(np.maximum(header.refined_dm, 0)),
            extracted=log_dm,
        )
    return ~np.isnan(header.refined_period) & ~is_period_edited & ~is_dm_edited


def _is_edited_alone(stored: Floats, refined: Floats, extracted: Floats) -> np.ndarray:
    """Return where a user has changed the stored value, but not the refined one to match it."""
    is_edited = np.abs(stored - extracted) > _SMALLEST_EDIT
    return is_edited & (np.abs(refined - extracted) < np.abs(refined - stored))


def _find_missing_columns(table: pl.DataFrame) -> dict[str, str]:
    """Return the columns that some or all rows came without, each with its effect on sifting."""
    missing = {
        name: effect
        for name, effect in _EFFECT_OF_MISSING_COLUMN.items()
        if not has_numbers(table, name) or find_rows_lacking(table, [name]).any()
    }
    if "format" not in table.columns:
        missing["format"] = "periods are taken to hold at mid-observation"
    return missing


def _warn_of_missing_columns(missing: dict[str, str], has_no_position: np.ndarray) -> None:
    """Log one warning for each effect."""
    if "period" in missing:
        # Without periods, the other columns would be of no use anyway.
        missing = {"period": missing["period"]}
    elif has_no_position.any() and "ra" not in missing and "dec" not in missing:
        count = f"{has_no_position.sum():,} of {len(has_no_position):,}"
        log.warning("%s candidates have no position. For them, %s.", count, _NO_POSITION)
    for effect in dict.fromkeys(missing.values()):
        names = ", ".join(name for name in missing if missing[name] == effect)
        log.warning("The input lacks %s, so %s.", names, effect)
