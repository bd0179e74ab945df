"""Fold-mode PSRFITS archives, as PulsarX, dspsr and PSRCHIVE write them."""

import math
import re

import numpy as np

from candsift.candidate import Candidate
from candsift.errors import UnreadableError
from candsift.readers.archive import Archive, Intensity, build_candidate, check_shape
from candsift.readers.fits_tables import Unit, read_primary, read_units
from candsift.readers.psrfits_period import compute_row_periods, read_ephemeris_value
from candsift.readers.reader import MIDDLE, Reader
from candsift.readers.sky import parse_position

_FOLD_MODE = re.compile(rb"OBS_MODE= *'(PSR|FOLD)")


def _recognises(data: bytes) -> bool:
    return data.startswith(b"SIMPLE  =")


def _refuse_unless_folded(start_of_file: bytes) -> None:
    primary = read_primary(start_of_file)
    if primary.text("OBS_MODE").upper().startswith(("SEARCH", "SRCH")):
        raise UnreadableError(
            "is search-mode PSRFITS (raw data), not a folded candidate; "
            "fold it first with prepfold, psrfold_fil or dspsr"
        )


def _parse(data: bytes) -> Candidate:
    _refuse_unless_folded(data)
    units = read_units(data)
    if "SUBINT" not in units:
        raise UnreadableError("is FITS, but has no SUBINT table: not PSRFITS, or cut short")
    try:
        with np.errstate(all="ignore"):
            return build_candidate(_read_archive(units), READER.name)
    except (ValueError, TypeError, OverflowError) as error:
        raise UnreadableError(f"has a damaged SUBINT table: {error}") from error


def _read_archive(units: dict[str, Unit]) -> Archive:
    primary, table = units["PRIMARY"], units["SUBINT"]
    n_bands = table.count("NCHAN")
    check_shape(table.count("NAXIS2"), n_bands, table.count("NBIN"))
    rows, history = table.rows(), _read_last_history(units)
    freqs = rows["DAT_FREQ"].astype(float).reshape(len(rows), n_bands)
    start_s = primary.number("STT_SMJD", 0) + primary.number("STT_OFFS", 0)
    mjd = primary.number("STT_IMJD", 0) + start_s / 86400
    row_mjds = mjd + rows["OFFS_SUB"].astype(float).reshape(len(rows)) / 86400
    periods, is_barycentric = compute_row_periods(
        units, rows, row_mjds, float(freqs[0].mean()), history
    )
    return Archive(
        intensity=_read_total_intensity(table, rows, n_bands),
        freqs_mhz=freqs,
        periods_s=periods,
        mjds=row_mjds,
        durations_s=rows["TSUBINT"].astype(float).reshape(len(rows)),
        start_mjd=mjd,
        dm=_read_dm(units, history),
        reference_mhz=table.number("REFFREQ", 0),
        bandwidth_mhz=primary.number("OBSBW"),
        is_dedispersed=history.get("DEDISP") == 1,
        position=_read_position(primary),
        telescope=primary.text("TELESCOP"),
        source=primary.text("SRC_NAME"),
        is_barycentric=is_barycentric,
        may_be_pulsarx=not (history and primary.text("TELESCOP")),
    )


def _read_dm(units: dict[str, Unit], history: dict[str, float]) -> float:
    """Return the DM, or NaN if there is none. As in PSRCHIVE, a DM of 0 gives way to any other."""
    in_table, in_history = units["SUBINT"].number("DM"), history.get("DM", math.nan)
    for dm in (in_table, in_history):
        if abs(dm) > 0:
            return dm
    in_ephemeris = read_ephemeris_value(units, "DM")
    if abs(in_ephemeris) > 0:
        return in_ephemeris
    # CHAN_DM is what was taken out within each channel, so its 0 says nothing of the source.
    in_channels = units["PRIMARY"].number("CHAN_DM")
    if math.isnan(in_table) and abs(in_channels) > 0:
        return in_channels
    return 0.0 if 0 in (in_table, in_history, in_ephemeris) else math.nan


def _read_last_history(units: dict[str, Unit]) -> dict[str, float]:
    if "HISTORY" not in units or not units["HISTORY"].count("NAXIS2"):
        return {}
    last = units["HISTORY"].rows()[-1]
    return {
        name: float(last[name])
        for name in ("DEDISP", "DM", "TBIN", "NBIN")
        if name in last.dtype.names
    }


def _read_position(primary: Unit) -> tuple[float, float]:
    position = parse_position(primary.text("RA"), primary.text("DEC"))
    is_equatorial = not primary.text("COORD_MD").upper().startswith(("GAL", "ECL"))
    if math.isnan(position[0]) and is_equatorial:
        return parse_position(primary.text("STT_CRD1"), primary.text("STT_CRD2"))
    return position


def _read_total_intensity(table: Unit, rows: np.ndarray, n_bands: int) -> Intensity:
    n_subints = len(rows)
    n_bins, n_pols = table.count("NBIN"), table.count("NPOL", 1)
    if not (n_pols and rows["DATA"][0].size == n_pols * n_bands * n_bins):
        raise UnreadableError("has a DATA column that is not NPOL × NCHAN × NBIN")
    n_summed = 1 if table.text("POL_TYPE").upper().startswith(("I", "STOKE")) else min(n_pols, 2)
    samples = rows["DATA"].reshape(n_subints, n_pols, n_bands, n_bins)
    scales = rows["DAT_SCL"].reshape(n_subints, -1, n_bands).astype(float)
    scales = np.broadcast_to(scales, (n_subints, n_pols, n_bands))
    weights = rows["DAT_WTS"].reshape(n_subints, n_bands).astype(float)
    gains = (weights[:, None] * scales)[..., None]
    cells = samples[:, 0].astype(float, order="C")
    cells *= gains[:, 0]
    if n_summed > 1:
        cells += samples[:, 1] * gains[:, 1]
    cells[weights == 0] = 0  # A masked cell can hold anything, NaN included.
    baselines = np.zeros((n_subints, n_bands))
    if "DAT_OFFS" in (rows.dtype.names or ()):
        offsets = rows["DAT_OFFS"].reshape(n_subints, -1, n_bands)
        baselines = weights * offsets[:, :n_summed].sum(axis=1)
    steps = np.abs(gains[:, :n_summed, :, 0]).sum(axis=1)
    return Intensity(
        cells, baselines, steps if samples.dtype.kind in "iu" else np.zeros_like(steps)
    )


READER = Reader(
    name="psrfits",
    title="PSRFITS",
    endings=("ar", "ar2", "rf", "cf", "fit", "fits", "psrfits"),
    period_epoch=MIDDLE,
    dm_curve="Reduced χ²",
    recognises=_recognises,
    parse=_parse,
    is_sure=lambda start: _FOLD_MODE.search(start) is not None,
    check_start=_refuse_unless_folded,
)
