"""The features M1 to M6, after Morello et al. (2014)."""

from typing import NamedTuple

import numpy as np

from candsift.compiling import step
from candsift.features.rows import UnmaskedRows
from candsift.features.view import View
from candsift.features.window import Window, compute_excess_and_variance


class Morello(NamedTuple):
    """The six features. `registry` says what each means, and docs/features.md defines it."""

    M1: float
    M2: float
    M3: float
    M4: float
    M5: float
    M6: float


@step
def _intrinsic_duty_cycle(window: Window, mean: float, smearing_turns: float) -> float:
    """Return M2 = Σ(p − μ)/((1 − μ)·N) − Δτ/P."""
    n_bins = len(window.marks)
    mean_outside = mean - window.excess / n_bins
    known_smearing = smearing_turns if smearing_turns > 0 else 0.0
    return window.excess / ((1 - mean_outside) * n_bins) - known_smearing


@step
def _persistence(subints: UnmaskedRows, window: Window) -> float:
    """Return M5, the mean of χ(s), where s is each sub-integration's S/N in the window."""
    n_rows, n_bins = subints.centred.shape
    benchmark, result = 16 / np.sqrt(float(n_rows)), 0.0
    for row in range(n_rows):
        inside = inside_power = 0.0
        for i in range(n_bins):
            value = subints.centred[row, i] * window.marks[i]
            inside += value
            inside_power += value * value
        power = subints.sds[row] * subints.sds[row] * n_bins
        excess, variance = compute_excess_and_variance(
            inside, inside_power, power, window.width, n_bins
        )
        s = excess / np.sqrt(variance * window.width) / benchmark
        result += 1 - np.exp(-s) if s >= 0 else s
    return result / n_rows


@step
def _shape_scatter(profile: UnmaskedRows, subints: UnmaskedRows, window: Window) -> float:
    """Return M6, the root mean square of (profile − sub-integration) in the window."""
    n_rows, n_bins = subints.centred.shape
    power = 0.0
    for row in range(n_rows):
        offset = profile.means[0] - subints.means[row]
        for i in range(n_bins):
            difference = profile.centred[0, i] - subints.centred[row, i] + offset
            power += difference * difference * window.marks[i]
    return np.sqrt(power / (n_rows * window.width))


@step
def morello_features(view: View) -> Morello:
    """Return M1 to M6. M1, M2, M5 and M6 are measured in the profile's best window."""
    smearing_turns = view.smearing_s / view.period_s
    return Morello(
        M1=np.log(view.window.snr),
        M2=_intrinsic_duty_cycle(view.window, view.profile.means[0], smearing_turns),
        M3=np.log(view.period_s / np.maximum(view.dm, 0.01)),
        M4=np.tanh(view.dm - 2),
        M5=_persistence(view.subints, view.window),
        M6=_shape_scatter(view.profile, view.subints, view.window),
    )
