"""A candidate's fresh looks: one at its data as they are, and one at them cleaned."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from candsift.candidate import Candidate, Floats
from candsift.dispersion import compute_delay_s
from candsift.refining.cleaning import clean, compute_weights
from candsift.refining.folding import DM, NOWHERE, Cells, Solution
from candsift.refining.search import CHANCE_GAIN, LEAST_SNR, find_strongest_dm, search
from candsift.refining.timing import fit_arrival_times

_MOST_SEARCHES, _MOST_FITS = 3, 3
# A fit that moves the rows by less than this many pulse widths is not worth summing them again for.
_SETTLED_WIDTHS = 0.4
# Nor are loud cells that held less of the noise than this worth a look of their own.
_NOISE_WORTH_A_LOOK = 0.05
# One search covers another start that lies within either of these.
_NEAR_TURNS, _NEAR_BINS = 0.04, 5
_FEWEST_ROWS = 3
_VAGUE_DM_SHARE, _VAGUE_DM_ERRORS = 0.15, 2.0
# With no pulse to time, a fit would follow the noise.
_WORTH_FITTING_SNR = 4.0
# Below this, stretching each row to one range has left the rows' weights as good as they were.
_FAINT_SNR = 10.0
UNKNOWN: Solution = (math.inf, math.inf, math.inf, math.inf)
_ONE_ROW = np.zeros(1)


class Cleaning(NamedTuple):
    dropped_subbands: int = 0
    zero_dm_subints: int = 0
    loud_cells: int = 0


class Look(NamedTuple):
    profile: Floats
    subints: Floats
    subbands: Floats
    offsets: Solution
    """From the stored values."""
    errors: Solution
    """Infinite where the data cannot tell."""
    sweep_turns: float
    """The delay across the band, for a DM of 1."""
    cleaning: Cleaning = Cleaning()
    profile_variance: float = math.nan
    """Of a bin, by the file's own statistics."""
    is_sharpest_in_band: bool = False
    """The sub-integrations could not be summed at the new DM, so the sub-bands show more."""
    is_as_stored: bool = False
    """Its rows show nothing that the stored ones do not."""


class _Fit(NamedTuple):
    profile: Floats
    subints: Floats
    subbands: Floats
    solution: Solution
    errors: Solution
    snr: float
    is_shifted: bool


def make_looks(candidate: Candidate) -> list[Look]:
    """The plain look, then the cleaned one if there was anything to clean."""
    return _looks_at_panels(candidate) if candidate.cube is None else _looks_at_cube(candidate)


def _looks_at_cube(candidate: Candidate) -> list[Look]:
    assert candidate.cube is not None
    scale = 1 / float(
        np.abs(candidate.profile - candidate.profile[0]).max()
    )  # So that float32 can hold it.
    values, variances, weights, steady = compute_weights(
        _read_only(candidate.cube.cells), scale, False
    )
    cells = Cells(values, weights, _middle_times(len(values)), _delays_turns(candidate))
    # A time series needs no DM, and may have none.
    dm = 0.0 if math.isnan(candidate.aligned_dm) else candidate.aligned_dm
    stored: Solution = (*candidate.cube.stored_spin, dm)
    sweep, is_dm_lost = _sweep_turns(cells), math.isnan(candidate.cube.folded_dm)
    folded: Solution = (0.0, 0.0, 0.0, dm if is_dm_lost else candidate.cube.folded_dm)

    def look(cleaning: Cleaning) -> Look:
        assert candidate.cube is not None
        starts = [stored, folded]
        if len(candidate.dm_curve) and cleaning == Cleaning():
            # A fold that was not searched can peak far from its stored DM.
            starts.append(
                (*candidate.cube.stored_spin, candidate.dm_trials.item(candidate.dm_curve.argmax()))
            )
        elif len(candidate.dm_trials) and is_dm_lost:
            starts.append((0.0, 0.0, 0.0, find_strongest_dm(cells, candidate.dm_trials)))
        fit = _best_fit(cells, starts, min(dm, 0.0))
        noise = candidate.cube.variances
        return Look(
            fit.profile,
            fit.subints if len(values) > 1 else fit.profile[None],
            fit.subbands if len(candidate.subbands) else candidate.subbands,
            _difference(fit.solution, stored),
            fit.errors,
            sweep,
            cleaning,
            math.nan if noise is None else float(np.vdot(weights * weights, noise)) * scale**2,
        )

    plain = look(Cleaning())
    dropped, filtered, loud, noise_share = clean(values, variances, weights, steady)
    if dropped or filtered or (loud and noise_share > _NOISE_WORTH_A_LOOK):
        return [plain, look(Cleaning(dropped, filtered, loud))]
    return [plain]


def _looks_at_panels(candidate: Candidate) -> list[Look]:
    """With no cube, the period is sought in the sub-integrations and the DM in the sub-bands."""
    in_time = compute_weights(_read_only(candidate.subints[:, None]), 1.0, candidate.rows_rescaled)
    time_cells = Cells(in_time[0], in_time[2], _middle_times(len(candidate.subints)), _ONE_ROW)
    has_bands = len(candidate.subbands) > 1
    if has_bands:
        in_band = compute_weights(
            _read_only(candidate.subbands[None]), 1.0, candidate.rows_rescaled
        )
        band_cells = Cells(in_band[0], in_band[2], _ONE_ROW, _delays_turns(candidate))

    def look(cleaning: Cleaning) -> Look:
        spin = _best_fit(time_cells, [NOWHERE], 0.0)
        if not has_bands:
            return Look(
                spin.profile,
                spin.subints,
                candidate.subbands,
                spin.solution,
                spin.errors,
                0.0,
                cleaning,
            )
        least_dm_offset = -math.inf if math.isnan(candidate.dm) else min(-candidate.dm, 0.0)
        dm = _best_fit(band_cells, [NOWHERE], least_dm_offset)
        is_faint = max(spin.snr, dm.snr) < _FAINT_SNR
        is_sharpest_in_band = (
            dm.snr > 1.3 * spin.snr
            and dm.snr > LEAST_SNR
            and (abs(dm.solution[DM]) > 3 * dm.errors[DM])
        )
        return Look(
            (dm if is_sharpest_in_band else spin).profile,
            spin.subints,
            dm.subbands,
            (*spin.solution[:3], dm.solution[DM]),
            (*spin.errors[:3], dm.errors[DM]),
            _sweep_turns(band_cells),
            cleaning,
            is_sharpest_in_band=is_sharpest_in_band,
            is_as_stored=is_faint and not (spin.is_shifted or dm.is_shifted or any(cleaning)),
        )

    plain = look(Cleaning())
    _, _, loud, noise_share = clean(*in_time)
    dropped = clean(*in_band)[0] if has_bands else 0
    if dropped:
        _project_out(time_cells.values[:, 0], band_cells.values[0, band_cells.weights[0] == 0])
    if dropped or (loud and noise_share > _NOISE_WORTH_A_LOOK):
        return [plain, look(Cleaning(dropped, 0, loud))]
    return [plain]


def _best_fit(cells: Cells, starts: list[Solution], least_dm: float) -> _Fit:
    snr, width, solution = 0.0, cells.values.shape[2], starts[0]
    if max(cells.weights.shape) >= _FEWEST_ROWS:
        for place, start in enumerate(starts):
            if place and any(_is_near(cells, start, earlier) for earlier in starts[:place]):
                continue
            other = _searched(cells, start, least_dm)
            if not place or (other[0] > LEAST_SNR and other[0] ** 2 > snr**2 + CHANCE_GAIN):
                snr, width, solution = other
    for _ in range(_MOST_FITS):
        is_shifted = solution != starts[0]
        profile, subints, subbands, fitted, errors, moved = fit_arrival_times(
            cells, solution, 3 * width
        )
        if snr < _WORTH_FITTING_SNR:
            break
        solution = (*fitted[:3], _settled_dm(fitted[DM], errors[DM], starts[0][DM], least_dm))
        if moved < _SETTLED_WIDTHS:
            break
    return _Fit(profile, subints, subbands, solution, errors, snr, is_shifted)


def _settled_dm(fitted: float, error: float, stored: float, least: float) -> float:
    """Where the band hardly resolves the DM, the fit is no better than the survey's own value."""
    is_vague = error > _VAGUE_DM_SHARE * (stored - least)
    return (
        stored
        if is_vague and abs(fitted - stored) < _VAGUE_DM_ERRORS * error
        else max(fitted, least)
    )


def _is_near(cells: Cells, first: Solution, second: Solution) -> bool:
    drift, curve, _, dm = _difference(first, second)
    apart_turns = max(abs(drift), abs(curve) / 2, abs(dm) * _sweep_turns(cells))
    return not apart_turns > max(_NEAR_TURNS, _NEAR_BINS / cells.values.shape[2])


def _searched(cells: Cells, solution: Solution, least_dm: float) -> tuple[float, int, Solution]:
    """A smeared pulse is first seen by a wide boxcar; from there, a narrower one goes on."""
    for _ in range(_MOST_SEARCHES):
        snr, width, solution, has_moved = search(cells, solution, least_dm)
        if not has_moved:
            break
    return snr, width, solution


def _project_out(subints: np.ndarray, hums: np.ndarray) -> None:
    """A hum that is seen in a few sub-bands is in every sub-integration too, at any phase."""
    spectrum = np.fft.rfft(hums.sum(axis=0))
    for phase in (1, 1j):
        shape = np.fft.irfft(phase * spectrum, subints.shape[1])
        subints -= np.outer(subints @ shape / (shape @ shape or 1), shape)


@lru_cache(maxsize=64)
def _middle_times(n_subints: int) -> Floats:
    return (np.arange(n_subints) + 0.5) / n_subints - 0.5


def _sweep_turns(cells: Cells) -> float:
    return abs(cells.delays_turns.item(0) - cells.delays_turns.item(-1))


def _delays_turns(candidate: Candidate) -> Floats:
    if len(candidate.subbands) < 2:
        return _ONE_ROW
    return _delays_s(candidate.subband_freqs_mhz.tobytes()) / candidate.period


@lru_cache(maxsize=64)  # A survey's candidates share their sub-bands.
def _delays_s(freqs_mhz: bytes) -> Floats:
    with np.errstate(all="ignore"):
        delays = compute_delay_s(1.0, np.frombuffer(freqs_mhz), np.inf)
        return np.nan_to_num(delays - delays.mean(), posinf=0, neginf=0)


def _read_only(cube: Floats) -> Floats:
    """As a file's own bytes are. numba would compile a kernel again for a writable array."""
    view = cube.view()
    view.flags.writeable = False
    return view


def _difference(first: Solution, second: Solution) -> Solution:
    return first[0] - second[0], first[1] - second[1], first[2] - second[2], first[3] - second[3]
