"""The one input of sifting: what it reads of a feature table, and what it does without."""

import logging
from dataclasses import dataclass
from typing import Annotated, NamedTuple, Self

import numpy as np
import polars as pl

from candsift.candidate import Floats
from candsift.features.registry import BOTH_FOLDS_FEATURES
from candsift.tables.columns import find_rows_lacking, get_numbers, get_period_epochs, has_numbers

log = logging.getLogger(__name__)

_NO_POSITION = (
    "beams cannot be told apart, so multibeam_rfi is off, nights are not joined, "
    "and known pulsars are sought over the whole sky"
)
_NO_BAND = "DM tolerances are those of a 350 MHz band at 1.4 GHz"
# More than a spreadsheet's rounding.
_EDITED = 1e-5
_POSITIVE = ("duration_s", "centre_freq_mhz")
_REFINED = {"width_turns": "refined_duty_cycle"} | {
    name: f"refined_{name}"
    for name in ("period", "period_derivative", "dm", "snr", *BOTH_FOLDS_FEATURES)
}
_PLAINER = "reasons and flags have less to go on"


class Without(NamedTuple):
    effect: str
    """What follows if a table lacks the column."""
    stand_in: float = np.nan
    """For a value that is not known."""


@dataclass(frozen=True)
class Measurements:
    """One array for each column of the same name, or its `refined_` one where a row has that."""

    period: Annotated[Floats, Without("nothing is matched, grouped or flagged by frequency")]
    dm: Annotated[Floats, Without("matches and groups take no notice of DM")]
    snr: Annotated[Floats, Without("no harmonics are grouped, and multibeam_rfi is off")]
    ra: Annotated[Floats, Without(_NO_POSITION)]
    dec: Annotated[Floats, Without(_NO_POSITION)]
    mjd: Annotated[
        Floats, Without("all are taken for one observation, and pulsars' slowing is ignored")
    ]
    barycentric: Annotated[Floats, Without("periods are taken as topocentric", 0.0)]
    topo_period_s: Annotated[
        Floats, Without("mains and birdies allow for the Earth's whole motion")
    ]
    period_derivative: Annotated[Floats, Without("periods are taken as constant", 0.0)]
    duration_s: Annotated[Floats, Without("tolerances are those of a 10-minute observation", 600.0)]
    centre_freq_mhz: Annotated[Floats, Without(_NO_BAND, 1400.0)]
    bandwidth_mhz: Annotated[Floats, Without(_NO_BAND)]
    width_turns: Annotated[Floats, Without("tolerances are those of a 10% duty cycle", 0.1)]
    peak_count: Annotated[Floats, Without("a sub-harmonic may stand for its group", 1.0)]
    time_coverage: Annotated[Floats, Without(_PLAINER)]
    band_coverage: Annotated[Floats, Without(_PLAINER)]
    zero_dm_ratio: Annotated[Floats, Without(_PLAINER)]
    whiteness: Annotated[Floats, Without(_PLAINER)]
    log_snr: Annotated[Floats, Without(_PLAINER)]
    log_sweep_widths: Annotated[Floats, Without(_PLAINER)]
    log_dm: Annotated[Floats, Without("photon events are taken for radio signals of DM 0")]
    period_epoch: Floats
    """When `period` holds, as a share of the observation."""
    is_refined: np.ndarray
    """False where a row has had no second look, or a user's edit overrules it."""
    has_dm: np.ndarray
    """False for photon events."""
    doppler: Floats
    """The stored period over the topocentric one."""
    second: "SecondLookColumns"

    @classmethod
    def of(cls, table: pl.DataFrame) -> Self:
        """Logs, once, what the table lacks and what follows from that."""
        columns, lacking = {}, {}
        is_refined = _is_refined(table)
        for name, kind in cls.__annotations__.items():
            for without in getattr(kind, "__metadata__", ()):
                values = get_numbers(table, name)
                if name in _REFINED:
                    refined = get_numbers(table, _REFINED[name])
                    values = np.where(is_refined, refined, values)
                is_known = values > 0 if name in _POSITIVE else ~np.isnan(values)
                columns[name] = np.where(is_known, values, without.stand_in)
                if not has_numbers(table, name) or find_rows_lacking(table, [name]).any():
                    lacking[name] = without.effect
        has_dm = ~np.isnan(columns["log_dm"]) | ("log_dm" in lacking)
        if "format" not in table.columns:
            lacking["format"] = "periods are taken to hold at mid-observation"
        with np.errstate(all="ignore"):
            doppler = get_numbers(table, "period") / columns["topo_period_s"]
        _report(lacking, np.isnan(columns["ra"] + columns["dec"]))
        return cls(
            **columns,
            period_epoch=get_period_epochs(table),
            is_refined=is_refined,
            has_dm=has_dm,
            doppler=doppler,
            second=SecondLookColumns.of(table),
        )

    def part(self, rows: slice) -> Self:
        arrays = {name: values[rows] for name, values in vars(self).items() if name != "second"}
        return type(self)(
            **arrays, second=SecondLookColumns(*(values[rows] for values in self.second))
        )


class SecondLookColumns(NamedTuple):
    """What reasons tell of the second look, and of the stored fold beside it."""

    log_snr_gain: Floats
    log_timing_scatter: Floats
    log_least_acceleration: Floats
    refined_dm_error: Floats
    refined_log_noise_excess: Floats
    dropped_subbands: Floats
    snr: Floats
    band_coverage: Floats

    @classmethod
    def of(cls, table: pl.DataFrame) -> Self:
        return cls(**{name: get_numbers(table, name) for name in cls._fields})


def _is_refined(table: pl.DataFrame) -> np.ndarray:
    """Not where a user has edited the period or the DM and left the refined one behind."""
    is_refined = ~np.isnan(get_numbers(table, "refined_period"))
    with np.errstate(all="ignore"):
        for name, logarithm in (("period", np.log), ("dm", lambda dm: np.log1p(np.maximum(dm, 0)))):
            now, refined = (logarithm(get_numbers(table, each)) for each in (name, _REFINED[name]))
            measured = get_numbers(table, f"log_{name}")
            is_edited = np.abs(now - measured) > _EDITED
            is_refined &= ~(is_edited & (np.abs(refined - measured) < np.abs(refined - now)))
    return is_refined


def _report(lacking: dict[str, str], has_no_position: np.ndarray) -> None:
    if "period" in lacking:  # Then nothing else matters.
        lacking = {"period": lacking["period"]}
    elif has_no_position.any() and not lacking.keys() & {"ra", "dec"}:
        count = f"{has_no_position.sum():,} of {len(has_no_position):,}"
        log.warning("%s candidates have no position. For them, %s.", count, _NO_POSITION)
    for effect in dict.fromkeys(lacking.values()):
        names = ", ".join(name for name, own in lacking.items() if own == effect)
        log.warning("The input lacks %s: %s.", names, effect)
