"""Find the folding period of each sub-integration of a PSRFITS archive."""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import chebyshev, polynomial

from candsift.candidate import SECONDS_PER_DAY, Floats
from candsift.errors import UnreadableError
from candsift.readers.fits_tables import Unit

_DAY_MINUTES = 1440
# These bound the work that a damaged file can ask for.
_MOST_POLYCO_TERMS, _MOST_CHEBYSHEV_TERMS = 64, 1024
# tempo gives P1 in units of 1e-15. No pulsar has so large a derivative in s/s.
_LARGEST_PLAIN_P1, _TEMPO_P1_UNIT = 1e-7, 1e-15


def compute_row_periods(
    units: dict[str, Unit],
    rows: np.ndarray,
    mjds: Floats,
    freq_mhz: float,
    history: dict[str, float],
) -> tuple[Floats, bool]:
    """Return each sub-integration's period in seconds, and whether those are barycentric."""
    if "PERIOD" in (rows.dtype.names or ()) and (rows["PERIOD"] > 0).all():
        return rows["PERIOD"].astype(float).reshape(len(rows)), False
    sources: dict[str, Callable[[np.ndarray], Floats]] = {
        "POLYCO": lambda table: _evaluate_polycos_hz(table, mjds),
        "T2PREDICT": lambda table: _evaluate_predictor_hz(_split_lines(table), mjds, freq_mhz),
        "PSRPARAM": lambda table: _evaluate_ephemeris_hz(_split_lines(table), mjds),
    }
    for name, frequencies in sources.items():
        if name in units and units[name].count("NAXIS2"):
            try:
                return 1 / frequencies(units[name].rows()), name == "PSRPARAM"
            except (KeyError, IndexError, ValueError, TypeError) as error:
                raise UnreadableError(f"has a damaged {name} table: {error}") from error
    # This is all that `pam -a PSRFITS` leaves of a Timer file's period.
    if (period_s := history.get("TBIN", 0) * history.get("NBIN", 0)) > 0:
        return np.full(len(rows), period_s), False
    raise UnreadableError("gives no period: no PERIOD column, polycos, predictor or ephemeris")


def read_ephemeris_value(units: dict[str, Unit], key: str) -> float:
    """Return a parameter of the file's ephemeris, or NaN if there is none."""
    has_rows = "PSRPARAM" in units and units["PSRPARAM"].count("NAXIS2")
    lines = _split_lines(units["PSRPARAM"].rows()) if has_rows else []
    return float(_parse_parameters(lines, [key]).get(key, np.nan))


def _evaluate_polycos_hz(table: np.ndarray, mjds: Floats) -> Floats:
    frequencies = np.empty(len(mjds))
    for row, mjd in enumerate(mjds):
        nearest = table[np.abs(table["REF_MJD"] - mjd).argmin()]
        minutes = (mjd - nearest["REF_MJD"]) * _DAY_MINUTES
        phase = np.atleast_1d(nearest["COEFF"])[: min(int(nearest["NCOEF"]), _MOST_POLYCO_TERMS)]
        turns_per_minute = polynomial.polyval(minutes, polynomial.polyder(phase))
        frequencies[row] = nearest["REF_F0"] + turns_per_minute / 60
    return frequencies


def _evaluate_predictor_hz(lines: list[list[str]], mjds: Floats, freq_mhz: float) -> Floats:
    """Return the rate of change of tempo2's Chebyshev phase, from the segment nearest in time."""
    segments: list[dict[str, list[float]]] = []
    for words in lines:
        if words[:2] == ["ChebyModel", "BEGIN"]:
            segments.append({"COEFFS": []})
        elif words[0] in ("TIME_RANGE", "FREQ_RANGE", "NCOEFF_TIME", "NCOEFF_FREQ", "COEFFS"):
            segments[-1].setdefault(words[0], []).extend(map(float, words[1:]))
        elif not words[0][0].isalpha():  # A long COEFFS line goes on without its label.
            segments[-1]["COEFFS"].extend(map(float, words))
    frequencies, distances = np.empty(len(mjds)), np.full(len(mjds), np.inf)
    if not segments:
        raise ValueError("no ChebyModel")
    for segment in segments:
        start, end = segment["TIME_RANGE"]
        low, high = segment["FREQ_RANGE"]
        time_terms = int(segment["NCOEFF_TIME"][0] % _MOST_CHEBYSHEV_TERMS)
        phase = np.reshape(segment["COEFFS"], (time_terms, -1))
        phase[:, 0] /= 2  # tempo2 halves the constant term of each series.
        x = 2 * (mjds - start) / (end - start) - 1
        y = np.clip(2 * (np.float64(freq_mhz) - low) / (high - low) - 1, -1, 1)
        slope = chebyshev.chebval(x, chebyshev.chebder(chebyshev.chebval(y, phase.T)))
        nearer = ~(np.abs(x) >= distances)
        frequencies[nearer] = (2 * slope / ((end - start) * SECONDS_PER_DAY))[nearer]
        distances[nearer] = np.abs(x)[nearer]
    return frequencies


def _parse_parameters(lines: list[list[str]], keys: list[str]) -> dict[str, np.float64]:
    texts = {words[0].upper(): words[1] for words in lines if len(words) > 1}
    return {key: np.float64(texts[key].upper().replace("D", "E")) for key in keys if key in texts}


def _evaluate_ephemeris_hz(lines: list[list[str]], mjds: Floats) -> Floats:
    par = _parse_parameters(lines, ["F0", "F1", "P0", "P1", "P", "PEPOCH"])
    elapsed_s = (mjds - par.get("PEPOCH", mjds[0])) * SECONDS_PER_DAY
    if "F0" in par:
        return par["F0"] + par.get("F1", 0.0) * elapsed_s
    period_derivative = par.get("P1", 0.0)
    if abs(period_derivative) > _LARGEST_PLAIN_P1:
        period_derivative *= _TEMPO_P1_UNIT
    return 1 / (par["P0" if "P0" in par else "P"] + period_derivative * elapsed_s)


def _split_lines(table: np.ndarray) -> list[list[str]]:
    column = table[(table.dtype.names or ("",))[0]]
    texts = (bytes(row).partition(b"\0")[0].decode(errors="replace") for row in column)
    return [words for text in texts if (words := text.split())]
