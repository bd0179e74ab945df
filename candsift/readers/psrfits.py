"""Fold-mode PSRFITS archives, as PulsarX, dspsr and PSRCHIVE write them."""

import math
import re
import struct

import numpy as np

from candsift.candidate import Candidate, Cube, Floats
from candsift.compiling import kernel
from candsift.dispersion import DISPERSION_S_MHZ2, chi2_against_dm, delays_per_dm, two_turns
from candsift.errors import UnreadableError
from candsift.readers import limits
from candsift.readers.fits_tables import Unit, read_primary, read_units
from candsift.readers.psrfits_period import row_periods
from candsift.readers.reader import MIDDLE, Reader
from candsift.readers.sky import position_from_text

# prepfold's default search: 2 × 3 × bins + 1 trial DMs, 2 bins apart at the lowest frequency.
_DM_RANGE, _DM_STEP_BINS = 3, 2
_FOLD_MODE = re.compile(rb"OBS_MODE= *'(PSR|FOLD)")
_VALUES_AT_ONCE = 1 << 20


def _recognises(data: bytes) -> bool:
    return data.startswith(b"SIMPLE  =")


def is_timer_archive(data: bytes) -> bool:
    """The Timer format has no magic number, but has its start day at a fixed place (timer.h)."""
    if len(data) < 1024:
        return False
    day_fraction, mjd = struct.unpack_from(">di", data, 0x68)
    return 0 <= day_fraction < 1 and 40000 < mjd < 100000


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
            return _candidate(units)
    except (ValueError, TypeError, OverflowError) as error:
        raise UnreadableError(f"has a damaged SUBINT table: {error}") from error


def _candidate(units: dict[str, Unit]) -> Candidate:
    primary, table = units["PRIMARY"], units["SUBINT"]
    n_bands, n_bins = table.count("NCHAN"), table.count("NBIN")
    n_dms = 2 * _DM_RANGE * n_bins + 1 if n_bands > 1 else 0
    limits.check_fold_size(table.count("NAXIS2"), n_bands, n_bins, n_dms)
    rows = table.rows()
    freqs = rows["DAT_FREQ"].astype(float).reshape(len(rows), n_bands)
    if n_bands > 1 and not (freqs.min() > 0 and freqs.max() < 1e8):
        raise UnreadableError("has impossible frequencies in DAT_FREQ")
    centre = float(freqs[0].mean())
    start_s = primary.number("STT_SMJD", 0) + primary.number("STT_OFFS", 0)
    mjd = primary.number("STT_IMJD", 0) + start_s / 86400
    row_mjds = mjd + rows["OFFS_SUB"].astype(float).reshape(len(rows)) / 86400
    periods, barycentric = row_periods(units, rows, row_mjds, centre)
    period = float(periods.mean())
    dm = table.number("DM", primary.number("CHAN_DM", 0.0))
    limits.check_spin(float(periods.min()), dm)

    reference_mhz = table.number("REFFREQ", 0)
    reference_mhz = reference_mhz if reference_mhz > 0 else centre
    lags_s = DISPERSION_S_MHZ2 * dm * (freqs**-2 - np.float64(reference_mhz) ** -2)
    lags_turns = np.nan_to_num(lags_s / periods[:, None], posinf=0, neginf=0) * (n_bands > 1)
    cells = _total_intensity(table, rows, n_bands)
    if _is_dedispersed(units):
        subints, subbands = _dedispersed(cells, np.zeros_like(freqs))
        _disperse(cells, lags_turns[0])
    else:
        subints, subbands = _dedispersed(cells, lags_turns)
    profile = subints.sum(axis=0)
    variance = _profile_variance(subbands if n_bands > 1 else subints)
    dm_trials = dm_curve = np.empty(0)
    if n_bands > 1:
        dm_step = _DM_STEP_BINS * freqs[0].min() ** 2 * period / (DISPERSION_S_MHZ2 * n_bins)
        dm_trials = max(dm - n_dms // 2 * dm_step, 0) + dm_step * np.arange(n_dms)
        dm_curve = _dm_curve(subbands, freqs[0], dm_trials - dm, period, variance)
    span_s = float(row_mjds[-1] - row_mjds[0]) * 86400
    ra, dec = position_from_text(primary.text("RA"), primary.text("DEC"))
    band = np.ptp(freqs[0]) * n_bands / (n_bands - 1) if n_bands > 1 else primary.number("OBSBW")
    return Candidate(
        format=READER.name,
        profile=profile,
        subints=subints,
        subbands=subbands if n_bands > 1 else subbands[:0],
        subband_freqs_mhz=freqs[0, : n_bands if n_bands > 1 else 0].copy(),
        dm_trials=dm_trials,
        dm_curve=dm_curve,
        period=period,
        dm=dm,
        barycentric=barycentric,
        topo_period_s=math.nan if barycentric else period,
        period_derivative=float(periods[-1] - periods[0]) / span_s if span_s else math.nan,
        ra=ra,
        dec=dec,
        mjd=mjd or math.nan,
        duration_s=float(rows["TSUBINT"].sum()),
        centre_freq_mhz=centre if centre > 0 else math.nan,
        bandwidth_mhz=abs(float(band)) or math.nan,
        reduced_chi2=float(profile @ profile / (variance * (n_bins - 1))),
        telescope=primary.text("TELESCOP"),
        source=primary.text("SRC_NAME"),
        cube=Cube(cells, dm),
    )


def _is_dedispersed(units: dict[str, Unit]) -> bool:
    if "HISTORY" not in units or not units["HISTORY"].count("NAXIS2"):
        return False
    history = units["HISTORY"].rows()
    return "DEDISP" in (history.dtype.names or ()) and bool(history["DEDISP"][-1] == 1)


def _total_intensity(table: Unit, rows: np.ndarray, n_bands: int) -> Floats:
    """[sub-integration, sub-band, bin], weighted. DAT_OFFS only moves a baseline."""
    n_rows = len(rows)
    n_bins, n_pols = table.count("NBIN"), table.count("NPOL", 1)
    if not (n_pols and rows["DATA"][0].size == n_pols * n_bands * n_bins):
        raise UnreadableError("has a DATA column that is not NPOL × NCHAN × NBIN")
    n_summed = 1 if table.text("POL_TYPE").upper().startswith(("I", "STOKE")) else min(n_pols, 2)
    samples = rows["DATA"].reshape(n_rows, n_pols, n_bands, n_bins)
    scales = rows["DAT_SCL"].reshape(n_rows, -1, n_bands).astype(float)
    scales = np.broadcast_to(scales, (n_rows, n_pols, n_bands))
    weights = rows["DAT_WTS"].reshape(n_rows, n_bands).astype(float)
    gains = (weights[:, None] * scales)[..., None]
    cells = samples[:, 0].astype(float, order="C")
    cells *= gains[:, 0]
    if n_summed > 1:
        cells += samples[:, 1] * gains[:, 1]
    cells[weights == 0] = 0  # A masked cell can hold anything, NaN included.
    return cells


def _dedispersed(cells: Floats, lags_turns: Floats) -> tuple[Floats, Floats]:
    """Sub-integrations and sub-bands, each with a mean of 0."""
    n_rows, n_bands, n_bins = cells.shape
    by_row = np.zeros((n_rows, n_bins // 2 + 1), complex)
    by_band = np.zeros((n_bands, n_bins // 2 + 1), complex)
    rows_at_once = max(_VALUES_AT_ONCE // (n_bands * n_bins), 1)
    for first in range(0, n_rows, rows_at_once):
        some = slice(first, first + rows_at_once)
        _add_rotated(np.fft.rfft(cells[some]), lags_turns[some], n_bins, by_row[some], by_band)
    return np.fft.irfft(by_row, n_bins), np.fft.irfft(by_band, n_bins)


def _disperse(cells: Floats, lags_turns: Floats) -> None:
    """Put the delays back, so that interference lines up across the band again."""
    for band, lag in enumerate(lags_turns - lags_turns.mean()):
        cells[:, band] = np.roll(cells[:, band], round(lag % 1 * cells.shape[2]), axis=1)


def _profile_variance(rows: Floats) -> np.float64:
    """The noise in a bin of the rows' sum, from steps between bins, which a pulse barely moves."""
    steps = np.abs(np.diff(rows))
    steps.sort()
    return np.square(steps[:, steps.shape[1] // 2] / 0.9539).sum()


@kernel
def _add_rotated(
    spectra: np.ndarray,
    lags_turns: Floats,
    n_bins: int,
    by_row: np.ndarray,
    by_band: np.ndarray,
) -> None:
    """Move each cell earlier by a Fourier rotation, and add it to its row and its sub-band."""
    n_rows, n_bands, n_harmonics = spectra.shape
    for row in range(n_rows):
        for band in range(n_bands):
            angle = 2 * np.pi * lags_turns[row, band]
            turn = complex(math.cos(angle), math.sin(angle))
            factor = complex(1.0, 0.0)
            for harmonic in range(1, n_harmonics):
                factor *= turn
                if 2 * harmonic == n_bins:  # PSRCHIVE leaves the Nyquist term unrotated.
                    factor = complex(1.0, 0.0)
                value = spectra[row, band, harmonic] * factor
                by_row[row, harmonic] += value
                by_band[band, harmonic] += value


@kernel
def _dm_curve(
    subbands: Floats, freqs_mhz: Floats, dm_offsets: Floats, period_s: float, variance: float
) -> Floats:
    n_bins = subbands.shape[1]
    top_mhz = max(freqs_mhz[0], freqs_mhz[len(freqs_mhz) - 1])
    delays = delays_per_dm(freqs_mhz, top_mhz, n_bins / period_s)
    per_variance = 1 / (variance * (n_bins - 1))
    return chi2_against_dm(two_turns(subbands), delays, dm_offsets, 0.0, per_variance)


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
