"""A real candidate's noise and interference, without the signal that it was folded for.

Whatever is steady at the candidate's own period is taken out, and each sub-integration then gets a
random phase. That is what the same data would give if folded at an unrelated period.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from scipy import fft

from candsift.candidate import Candidate, Floats
from candsift.dispersion import compute_delays_per_dm
from candsift.errors import UnreadableError
from candsift.refining.folding import compute_phase_lead_turns
from candsift.simulation.folding import Noise
from candsift.simulation.search import make_cube_with_panels, roll_rows
from candsift.simulation.signal import Source, make_delay_factors
from candsift.simulation.survey import Survey, infer_survey
from candsift.statistics import zero_rounding_ripple

# With fewer rows, a steady signal cannot be told from the noise, so white noise stands in.
_FEWEST_ROWS = 4
# A row with less of the usual noise than this is masked.
_DEAD = 0.05
# The second look turns down a sub-integration with this much of the usual power, so an injection's
# S/N does not count it as noise.
_LOUD = 3.0
_VALUES_A_VARIANCE = 64
# A fold's own search leaves it this near the top of its DM curve.
_SEARCHED_SHARE = 0.95
_EVEN_SIGMAS = 5.0


@dataclass(frozen=True)
class Background:
    survey: Survey
    levels: Floats
    """[sub-integration, sub-band]: about 1, or 0 where masked."""
    is_searched: bool
    variances: Floats | None
    """The folding program's own, in the units of `levels`."""
    spectra: np.ndarray | None = None
    """[sub-integration, sub-band, harmonic], with no sub-band shifted; or else the two panels."""
    panels: tuple[Floats, Floats] | None = None

    def noise_for(self, random: Generator, source: Source) -> Noise:
        """A fresh draw, as it would lie under this source."""
        survey = self.survey
        if self.spectra is None:
            spectra = _spectra(self._cube_of_panels(random))
        else:
            spectra = (
                self.spectra * make_delay_factors(random.random(survey.subints), survey)[:, None]
            )
            spectra *= make_delay_factors(-source.dm * survey.delays_s / source.period_s, survey)
        return Noise(self.levels, spectra, _profile_variance(spectra))

    def _cube_of_panels(self, random: Generator) -> np.ndarray:
        assert self.panels is not None
        subints, subbands = (
            roll_rows(rows, random.integers(self.survey.bins, size=len(rows)))
            for rows in self.panels
        )
        is_live = self.levels.max(axis=0) > 0
        # Bursts are in the sub-integrations, so those give the profile.
        subbands[is_live] += (subints.sum(axis=0) - subbands.sum(axis=0)) / is_live.sum()
        return make_cube_with_panels(random, subints, subbands, is_live, 1.0)


def make_background(host: Candidate, random: Generator) -> Background:
    survey = infer_survey(host)
    ascending = np.argsort(host.subband_freqs_mhz) if survey.subbands > 1 else slice(None)
    variances = host.cube.variances if host.cube else None
    has_panels = min(survey.subints, survey.subbands) >= _FEWEST_ROWS
    if has_panels and (host.cube is None or _keeps_only_panels(host, survey)):
        survey = replace(survey, keeps_only_panels=host.cube is not None)
        subints = _unsteady_rows(host.subints, host.rows_rescaled)
        subbands = _unsteady_rows(host.subbands[ascending], host.rows_rescaled)
        levels = np.outer(subints.any(axis=1), subbands.any(axis=1)).astype(float)
        unit = _usual(subbands.std(axis=1)) / math.sqrt(levels.any(axis=1).sum())
        time_unit = _usual(subints.std(axis=1)) / math.sqrt(levels.any(axis=0).sum())
        panels = subints / (time_unit if host.rows_rescaled else unit), subbands / unit
        spectra = None
    else:
        spectra, panels = _unsteady_cells(host, survey, random)[:, ascending], None
        strengths = np.sqrt(_power(spectra[:, :, 1:]).mean(axis=2) / 2)
        unit = _usual(strengths)
        in_band = np.median(strengths, axis=0) / unit
        levels = in_band * (in_band > _DEAD) * (strengths > _DEAD * in_band * unit)
        spectra = spectra / np.float32(unit)
    if variances is not None:
        variances = variances[:, ascending] / unit**2 if variances.any() else None
    is_searched = survey.keeps_only_panels or _is_searched(host)
    return Background(survey, levels, is_searched, variances, spectra, panels)


def _unsteady_rows(rows: Floats, is_rescaled: bool) -> Floats:
    noise = _noise_from_steps(rows)
    zero_rounding_ripple(noise, rows[:, 0])
    is_live = noise > _DEAD * _usual(noise)
    live = rows[is_live] - rows[is_live].mean(axis=1, keepdims=True)
    live /= noise[is_live, None] if is_rescaled else 1.0
    result = np.zeros_like(rows)
    result[is_live] = (live - live.mean(axis=0)) * math.sqrt(len(live) / max(len(live) - 1, 1))
    return result


def _unsteady_cells(host: Candidate, survey: Survey, random: Generator) -> np.ndarray:
    shape = survey.subints, survey.subbands, survey.bins
    cells = host.cube.cells if host.cube else np.broadcast_to(host.subints[:, None], shape)
    if survey.subints < _FEWEST_ROWS or (host.cube is None and survey.subbands > 1):
        return _spectra(_noise_from_steps(cells)[:, :, None] * random.standard_normal(shape))
    spectra = _spectra(cells - cells[:, :, :1])
    solution = (*(host.cube.stored_spin if host.cube else (0.0, 0.0, 0.0)), 0.0)
    leads = [compute_phase_lead_turns(solution, time - 0.5) for time in survey.middle_times]
    spectra *= make_delay_factors(np.array(leads), survey)[:, None]
    is_live = spectra.any(axis=2, keepdims=True)
    count = np.maximum(is_live.sum(axis=0), 2).astype(np.float32)
    return (spectra - spectra.sum(axis=0) / count) * (is_live * np.sqrt(count / (count - 1)))


def _keeps_only_panels(host: Candidate, survey: Survey) -> bool:
    """Such a cube is at its best values, and what its panels leave is evenly loud, as no
    receiver's noise is."""
    assert host.cube is not None
    if host.cube.variances is None or np.abs(host.cube.stored_spin).max() > 1e-3:
        return False
    freqs_mhz = host.subband_freqs_mhz
    period_s = host.period if math.isnan(host.topo_period_s) else host.topo_period_s
    lags = host.dm * compute_delays_per_dm(freqs_mhz, freqs_mhz[-1], survey.bins / period_s)
    spectra = _spectra(host.cube.cells - host.cube.cells[:, :, :1])
    spectra *= make_delay_factors(-np.floor(lags + 0.5) / survey.bins, survey)
    rest = spectra[:, spectra.any(axis=(0, 2)), 1:]
    rest -= rest.mean(axis=0)
    power = _power(rest - rest.mean(axis=1, keepdims=True))
    return all(
        np.var(power.mean(axis=(axis, 2))) * power.shape[axis] * power.shape[2]
        < power.mean() ** 2 * (1 + _EVEN_SIGMAS * math.sqrt(2 / power.shape[1 - axis]))
        for axis in (0, 1)
    )


def _is_searched(host: Candidate) -> bool:
    if host.cube and np.abs(host.cube.stored_spin).max() > 1e-3:
        return True
    if not len(host.dm_curve):
        return host.cube is None
    at_stored = host.dm_curve[np.abs(host.dm_trials - host.aligned_dm).argmin()]
    return bool(at_stored >= _SEARCHED_SHARE * host.dm_curve.max())


def _profile_variance(spectra: np.ndarray) -> Floats:
    """At each harmonic, from the power in the sub-integrations."""
    powers = _power(spectra.sum(axis=1)[:, 1:]).astype(float) / 2
    totals = powers.sum(axis=1)
    quiet = powers[(totals > 0) & (totals <= _LOUD * _usual(totals))]
    # Red noise falls steeply, so the first harmonics are averaged with fewer neighbours.
    places, sums = np.arange(quiet.shape[1]), np.append(0, np.cumsum(quiet.mean(axis=0)))
    reach = np.minimum((places + 1) // 2, _VALUES_A_VARIANCE // len(quiet) // 2)
    lows, highs = places - reach, np.minimum(places + reach + 1, len(places))
    variance = np.count_nonzero(totals) * (sums[highs] - sums[lows]) / (highs - lows)
    return np.append(np.inf, np.maximum(variance, 1e-3 * np.median(variance)))


def _spectra(cube: np.ndarray) -> np.ndarray:
    spectra = fft.rfft((cube / math.sqrt(cube.shape[2] / 2)).astype(np.float32))
    spectra[:, :, 0] = 0
    return spectra


def _power(spectra: np.ndarray) -> np.ndarray:
    return spectra.real**2 + spectra.imag**2


def _noise_from_steps(rows: Floats) -> Floats:
    """A pulse barely moves the usual step from one bin to the next."""
    return np.abs(np.diff(rows)).mean(axis=-1) * math.sqrt(math.pi) / 2


def _usual(values: np.ndarray) -> float:
    if not (values > 0).any():
        raise UnreadableError("has no noise to inject a pulsar into")
    return float(np.median(values[values > 0]))
