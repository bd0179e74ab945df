"""Command lines for prepfold, PulsarX's psrfold_fil and dspsr, for a POSIX shell."""

import math
import re
import shlex
from dataclasses import dataclass

from candsift.candidate import LIGHT_M_PER_S, Candidate
from candsift.exports.ephemeris import Ephemeris
from candsift.readers.reader import MIDDLE

NEEDS_TEMPO2 = "To fold with a .par file, all three need tempo2. An older prepfold needs tempo."

_LEAST_BINS = 64
_SUBINTS = 32
_UNKNOWN_RAW_FILE, _NEW_RAW_FILE = "RAW_DATA.fil", "NEW_DATA.fil"
_UNKNOWN_PAR_FILE = "FOLDED_WITH.par"
_PSRFITS = re.compile(r"\.(fits|sf|psrfits)$", re.IGNORECASE)
_FILTERBANK = re.compile(r"\.(fil|fb)$", re.IGNORECASE)
# Of the three programs, only prepfold reads these.
_TIME_SERIES = re.compile(r"\.(s?dat|events)$", re.IGNORECASE)
# dspsr's predictor has no F2, so dspsr is left out where that would smear the pulse by more.
_MOST_SMEARING_TURNS = 0.02


@dataclass(frozen=True)
class _Layout:
    """The shape of a fold."""

    bins: str
    subint_s: str


def format_refold_commands(ephemeris: Ephemeris, candidate: Candidate, raw_file: str) -> list[str]:
    """Return the commands that fold the discovery data again, with the F1 that they showed."""
    is_raw = _PSRFITS.search(raw_file) or _FILTERBANK.search(raw_file)
    raw = _to_safe_path(raw_file) if is_raw else _UNKNOWN_RAW_FILE
    for_prepfold = _to_safe_path(raw_file) if _TIME_SERIES.search(raw_file) else raw
    layout = _choose_layout(candidate, ephemeris.observation.duration_s / _SUBINTS)
    if candidate.folded_with_ephemeris:  # Only that ephemeris knows the acceleration.
        commands = _fold_with_par(_UNKNOWN_PAR_FILE, layout, for_prepfold, raw)
    else:
        commands = [
            _refold_with_prepfold(ephemeris, candidate, layout, for_prepfold),
            _refold_with_pulsarx(ephemeris, candidate, layout, raw),
            *_refold_with_dspsr(ephemeris, candidate, layout, raw),
        ]
    is_photon_data = raw_file.lower().endswith(".events")
    return commands[:1] if is_photon_data else commands


def format_follow_up_commands(candidate: Candidate, par_file: str, raw_file: str) -> list[str]:
    """Return the commands that fold a new observation, in the same format as `raw_file`."""
    new_file = "NEW_DATA.fits" if _PSRFITS.search(raw_file) else _NEW_RAW_FILE
    return _fold_with_par(
        _to_safe_path(par_file), _choose_layout(candidate, 10.0), new_file, new_file
    )


def _choose_layout(candidate: Candidate, subint_s: float) -> _Layout:
    # psrfold_fil works in blocks of 2 s, and a sub-integration should hold two pulses.
    subint_s = 2 * math.ceil(max(subint_s / 2, candidate.period, 1))
    return _Layout(str(max(len(candidate.profile), _LEAST_BINS)), str(subint_s))


def _fold_with_par(par: str, layout: _Layout, for_prepfold: str, raw: str) -> list[str]:
    # The DM is known. To search it too, prepfold would try some 25 million folds.
    prepfold = ["prepfold", "-par", par, "-n", layout.bins, "-nodmsearch", "-noxwin", for_prepfold]
    pulsarx = ["psrfold_fil", "--parfile", par, *_list_pulsarx_options(layout, raw)]
    dspsr = ["dspsr", "-E", par, *_list_dspsr_options(layout, raw)]
    return [shlex.join(words) for words in (prepfold, pulsarx, dspsr)]


def _refold_with_prepfold(
    ephemeris: Ephemeris, candidate: Candidate, layout: _Layout, raw: str
) -> str:
    is_time_series = _TIME_SERIES.search(raw) is not None
    # prepfold folds a time series in the frame that it is in, and takes the spin at the start.
    is_barycentred = is_time_series and candidate.barycentric
    spin = ephemeris.barycentric if is_barycentred else ephemeris.topocentric
    spin = spin.after(-ephemeris.observation.duration_s / 2)
    words = ["prepfold", "-f", f"{spin.f0:.15g}", "-fd", f"{spin.f1:z.8e}"]
    if spin.f2:
        words += ["-fdd", f"{spin.f2:.8e}"]
    if not is_time_series:
        words += ["-topo", "-dm", _format_dm(ephemeris)]
    if candidate.raw_span != (0, 1):
        start, end = candidate.raw_span
        words += ["-start", str(start), "-end", str(end)]
    return shlex.join([*words, "-n", layout.bins, "-nosearch", "-noxwin", raw])


def _refold_with_pulsarx(
    ephemeris: Ephemeris, candidate: Candidate, layout: _Layout, raw: str
) -> str:
    spin, middle_mjd = ephemeris.topocentric, ephemeris.observation.utc_mjd(MIDDLE)
    words = ["psrfold_fil", "--f0", f"{spin.f0:.15g}", "--f1", f"{spin.f1:z.8e}"]
    if spin.f2:
        words += ["--f2", f"{spin.f2:.8e}"]
    words += ["--pepoch", f"{middle_mjd:.10f}", "--dm", _format_dm(ephemeris)]
    if candidate.raw_span != (0, 1):
        words += ["--frac", *map(str, candidate.raw_span)]
    return shlex.join([*words, *_list_pulsarx_options(layout, raw)])


def _refold_with_dspsr(
    ephemeris: Ephemeris, candidate: Candidate, layout: _Layout, raw: str
) -> list[str]:
    """dspsr takes an acceleration only from a file, so the first command writes that."""
    spin, observation = ephemeris.topocentric, ephemeris.observation
    if abs(spin.f2) * observation.duration_s**3 / 48 > _MOST_SMEARING_TURNS:
        return []
    ra, dec = ephemeris.position_text
    predictor = [
        f"SOURCE: {ephemeris.name}",
        f"EPOCH: {observation.utc_mjd(MIDDLE):.10f}",
        f"PERIOD: {1 / spin.f0:.15g}",
        f"ACC: {-LIGHT_M_PER_S * spin.f1 / spin.f0:z.8g}",
        f"DM: {_format_dm(ephemeris)}",
        f"RA: {ra}",
        f"DEC: {dec}",
    ]
    words = ["dspsr", "-P", "refolded.pred"]
    start, end = candidate.raw_span
    if (start, end) != (0, 1):
        seek_s = start / (end - start) * observation.duration_s
        words += ["-S", f"{seek_s:.1f}", "-T", f"{observation.duration_s:.1f}"]
    return [
        shlex.join(["printf", r"%s\n", *predictor]) + " > refolded.pred",
        shlex.join([*words, *_list_dspsr_options(layout, raw)]),
    ]


def _list_pulsarx_options(layout: _Layout, raw: str) -> list[str]:
    # Without this --nbinplan, periods of 0.1 s or more would get 128 bins whatever -b says.
    words = ["-b", layout.bins, "--nbinplan", "0.1", layout.bins, "-L", layout.subint_s]
    if _PSRFITS.search(raw):
        words.append("--psrfits")
    return [*words, "--template", "fold.template", "-f", raw]


def _list_dspsr_options(layout: _Layout, raw: str) -> list[str]:
    return ["-b", layout.bins, "-L", layout.subint_s, "-A", "-O", "refolded", raw]


def _format_dm(ephemeris: Ephemeris) -> str:
    return "DM" if math.isnan(ephemeris.dm) else f"{max(ephemeris.dm, 0):z.4f}"


def _to_safe_path(name: str) -> str:
    """Return the name so that no program takes it for an option, and no terminal obeys it."""
    name = "".join(letter if letter.isprintable() else "?" for letter in name)
    return "./" + name if name.startswith("-") else name
