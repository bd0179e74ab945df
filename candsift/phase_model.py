"""The phase model: how offsets in spin move a pulse during an observation.

docs/second-look.md ("The phase model") gives the same formulas, with the same names. Time is
x = t/T − 1/2, which runs from −1/2 to 1/2 over an observation of T seconds. The pulse runs ahead of
the fold by this many turns:

    φ(x) = f0_turns · x + f1_turns · (x² − 1/12) + f2_turns · (x³ − 3x/20)

The three terms are orthogonal and have a mean of 0. So each can be fitted without changing the
others, and without moving the pulse in the profile.
"""

import math
from typing import NamedTuple

from candsift.candidate import SpinOffsets
from candsift.compiling import step

# From its lowest value to its highest, each term of φ spans this fraction of its coefficient.
F0_SPAN = 1.0
F1_SPAN = 1 / 4
F2_SPAN = 1 / 10


class FrequencyOffsets(NamedTuple):
    """Offsets in the spin frequency and its derivatives at one moment, or their errors."""

    f0: float
    """Δf, in Hz."""
    f1: float
    """Δḟ, in Hz/s."""
    f2: float
    """Δf̈, in Hz/s²."""


@step
def compute_f1_term(x: float) -> float:
    """Return the term of φ that `f1_turns` multiplies."""
    return x * x - 1 / 12


@step
def compute_f2_term(x: float) -> float:
    """Return the term of φ that `f2_turns` multiplies."""
    return x * x * x - 3 / 20 * x


@step
def compute_phase_lead_turns(spin: SpinOffsets, x: float) -> float:
    """Return φ(x), the turns by which the pulse runs ahead of the fold."""
    return (
        spin.f0_turns * x + spin.f1_turns * compute_f1_term(x) + spin.f2_turns * compute_f2_term(x)
    )


def to_frequency_offsets(spin: SpinOffsets, x: float, duration_s: float) -> FrequencyOffsets:
    """Return Δf, Δḟ and Δf̈ at the time x. They are the first three time derivatives of φ."""
    slope = spin.f0_turns + 2 * x * spin.f1_turns + (3 * x * x - 3 / 20) * spin.f2_turns
    return FrequencyOffsets(
        f0=slope / duration_s,
        f1=(2 * spin.f1_turns + 6 * x * spin.f2_turns) / duration_s**2,
        f2=6 * spin.f2_turns / duration_s**3,
    )


def to_frequency_errors(errors: SpinOffsets, x: float, duration_s: float) -> FrequencyOffsets:
    """Return the errors of Δf and Δḟ at the time x, without the cubic term, and the error of Δf̈.

    A coefficient that was not fitted has an infinite error. If that is so of `f1_turns`, it is held
    fixed, and adds nothing to the error of Δf.
    """
    slope_error = errors.f0_turns
    if errors.f1_turns < math.inf:
        slope_error = math.hypot(errors.f0_turns, 2 * x * errors.f1_turns)
    return FrequencyOffsets(
        f0=slope_error / duration_s,
        f1=2 * errors.f1_turns / duration_s**2,
        f2=6 * errors.f2_turns / duration_s**3,
    )


def to_spin_offsets(at_start: FrequencyOffsets, duration_s: float) -> SpinOffsets:
    """Return the coefficients of φ, given Δf, Δḟ and Δf̈ at the start of the observation.

    prepfold writes the phase as Δf·t + Δḟ·t²/2 + Δf̈·t³/6. This rearranges that into the terms of φ,
    and drops the constant.
    """
    linear = at_start.f0 * duration_s
    quadratic = at_start.f1 * duration_s**2 / 2
    cubic = at_start.f2 * duration_s**3 / 6
    return SpinOffsets(
        f0_turns=linear + quadratic + 9 / 10 * cubic,
        f1_turns=quadratic + 3 / 2 * cubic,
        f2_turns=cubic,
    )
