"""Cleaning, searching again and timing, on cubes whose truth is known."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from conftest import SAMPLES
from hypothesis import given
from hypothesis import strategies as st

import candsift
from candsift.candidate import Candidate, Cube, SpinOffsets
from candsift.features.driver import measure
from candsift.phase_model import (
    FrequencyOffsets,
    compute_phase_lead_turns,
    to_frequency_offsets,
    to_spin_offsets,
)
from candsift.simulation.candidates import Plan, simulate_table

PERIOD_S, SPAN_S, DM, WIDTH = 0.5, 600.0, 80.0, 0.04
FREQS = np.linspace(350, 400, 16)
DELAYS = (FREQS**-2 - FREQS[-1] ** -2) / 2.41e-4 / PERIOD_S
TIMES, PHASES = (np.arange(32) + 0.5) / 32, np.arange(64) / 64
seeds = st.integers(0, 2**32)


def make_pulse(snr, dm=DM, linear=0.0, quadratic=0.0, width=WIDTH):
    """Return a Gaussian of this S/N, which leads the fold by linear·t + quadratic·t² turns."""
    centres = dm * DELAYS[:, None] - (linear * TIMES + quadratic * TIMES**2)[:, None, None]
    cube = np.exp(-0.5 * (((PHASES - centres + 0.5) % 1 - 0.5) * 2.355 / width) ** 2)
    cube -= cube.mean(axis=2, keepdims=True)
    return snr * cube / np.linalg.norm(cube)


def make_noise(seed):
    return np.random.default_rng(seed).standard_normal((32, 16, 64))


def make_candidate(cube, /, dm=DM, **changes):
    """Return the cube as a fold that was not searched would store it."""
    shifts = np.round(dm * DELAYS * 64).astype(int)
    aligned = np.stack([np.roll(cube[:, k], -shift, axis=1) for k, shift in enumerate(shifts)], 1)
    rows = aligned.sum(axis=(0, 1)), aligned.sum(axis=1), aligned.sum(axis=0)
    nothing = np.empty(0)
    stored = Candidate("pfd", *rows, FREQS, nothing, nothing, PERIOD_S, dm, period_derivative=0.0)
    return replace(stored, **{"duration_s": SPAN_S, "cube": Cube(cube, dm)} | changes)


def assert_within(found, errors, **truths):
    for name, truth in truths.items():
        assert abs(found[f"refined_{name}"] - truth) < errors * found[f"refined_{name}_error"], name


def test_the_phase_model_is_prepfolds_taylor_series_but_for_a_constant():
    at_start = FrequencyOffsets(f0=2e-4, f1=-3e-6, f2=5e-9)
    spin, t = to_spin_offsets(at_start, SPAN_S), TIMES * SPAN_S
    taylor_turns = at_start.f0 * t + at_start.f1 * t**2 / 2 + at_start.f2 * t**3 / 6
    assert np.ptp(compute_phase_lead_turns(spin, TIMES - 0.5) - taylor_turns) < 1e-12
    assert to_frequency_offsets(spin, -0.5, SPAN_S) == pytest.approx(at_start, rel=1e-9, abs=0)


@pytest.mark.parametrize(
    ("name", "topocentric_s", "dm"),
    [
        ("wrong_dm", 0.1234567, 60),
        ("under_line", 0.1234567, 60),
        ("under_bursts", 0.7142381, 46.3),
        ("under_gain", 0.7142381, 46.3),
    ],
)
def test_hidden_pulsars_are_found_with_their_true_values(name, topocentric_s, dm):
    table = candsift.extract(SAMPLES / f"hard/{name}.pfd")
    row = table.row(0, named=True)
    assert_within(row, 3, dm=dm, period=topocentric_s * row["period"] / row["topo_period_s"])
    assert row["refined_snr"] > 12
    assert candsift.rank(table)["verdict"][0] == "pulsar"


@given(seeds, st.floats(-3, 3), st.floats(-3, 3), st.floats(-2, 2))
def test_a_misfolded_pulsar_is_found_again(seed, f0_widths, dm_widths, f1_widths):
    quadratic = 4 * f1_widths * WIDTH
    linear = f0_widths * WIDTH - quadratic
    stored_dm = DM + dm_widths * WIDTH / DELAYS[0]
    found = measure(
        make_candidate(make_noise(seed) + make_pulse(20, DM, linear, quadratic), stored_dm)
    )
    assert found["refined_snr"] > 14
    period = 1 / (1 / PERIOD_S + linear / SPAN_S)
    assert_within(
        found, 5, dm=DM, period=period, period_derivative=-2 * quadratic * (PERIOD_S / SPAN_S) ** 2
    )


def test_with_no_cube_time_and_band_are_searched_apart_and_the_period_is_the_middle_one():
    for linear, stored_dm in ((3 * WIDTH, DM), (0.0, DM + 3 * WIDTH / DELAYS[0])):
        found = measure(
            make_candidate(
                make_noise(0) + make_pulse(25, linear=linear), stored_dm, cube=None, format="phcx"
            )
        )
        assert found["refined_snr"] > 1.2 * found["snr"]
        assert_within(found, 3, dm=DM, period=1 / (1 / PERIOD_S + linear / SPAN_S))


@pytest.mark.parametrize(
    ("kind", "column", "count"),
    [
        ("narrow band", "dropped_subbands", 2),
        ("bursts", "zero_dm_subints", 3),
        ("gain", "zero_dm_subints", 32),
        ("cells", "loud_cells", 20),
    ],
)
def test_rfi_is_cleaned_and_counted(kind, column, count):
    random, cube = np.random.default_rng(1), make_noise(0) + make_pulse(15)
    if kind == "narrow band":
        cube[:, [3, 9]] += 3 * np.sin(2 * np.pi * PHASES)
    elif kind == "bursts":
        cube[[2, 11, 30], :, [5, 20, 41]] += 100 * random.lognormal(0, 0.5, 16)
    elif kind == "gain":
        cube += 5 * np.sin(2 * np.pi * (PHASES + random.random((32, 1, 1))))
    else:
        cube[np.arange(20), np.arange(20) % 16] *= 30
    found = measure(make_candidate(cube))
    assert found[column] == pytest.approx(count, abs=1 if kind == "cells" else 0)
    assert found["refined_snr"] > 11.5
    assert_within(found, 4, dm=DM, period=PERIOD_S)


def test_a_bright_pulsar_of_low_dm_keeps_its_flux():
    found = measure(make_candidate(make_noise(0) + make_pulse(300, dm=3, width=0.2), 3))
    assert found["zero_dm_subints"] == 0 < found["cleaned_share"]
    assert found["refined_snr"] == pytest.approx(found["snr"], rel=0.05)
    assert_within(found, 3, dm=3)


def test_noise_is_neither_cleaned_nor_made_a_detection():
    found = [measure(make_candidate(make_noise(seed))) for seed in range(100)]
    assert max(each["refined_snr"] for each in found) < 5.5
    assert np.mean([each["cleaned_share"] > 0 for each in found]) < 0.05


@given(seeds, st.floats(1e-20, 1e20), st.floats(-1e3, 1e3))
def test_refined_values_ignore_gain_and_offset(seed, gain, offset):
    cube = make_noise(seed) + make_pulse(20, linear=0.05)
    before, after = measure(make_candidate(cube)), measure(make_candidate(gain * (cube + offset)))
    for name in ("refined_period", "refined_dm", "refined_snr"):
        assert after[name] == pytest.approx(before[name], rel=1e-4)


def test_an_orbit_that_the_fold_missed_is_taken_out():
    x = TIMES - 0.5
    shifts = np.round(64 * 1.3 * (x**3 - 0.15 * x)).astype(int)
    cube = np.stack(
        [np.roll(rows, shift, axis=1) for rows, shift in zip(make_pulse(60), shifts, strict=True)]
    )
    found = measure(make_candidate(make_noise(0) + cube))
    assert found["refined_snr"] > max(1.15 * found["snr"], 48)


def test_the_dm_peak_is_sharp_for_a_pulsar_and_flat_for_narrow_band_rfi():
    rfi = np.zeros((32, 16, 64))
    rfi[:, 5:7] = 100 * make_pulse(30)[:, 5:7]
    sharpness = [
        measure(make_candidate(make_noise(0) + each))["dm_sharpness"]
        for each in (make_pulse(30), rfi)
    ]
    assert sharpness[0] > 0.4 > 0.25 > sharpness[1]


def test_acceleration_is_what_was_injected():
    # binary_unmodelled.pfd is 6 minutes past the node of an 1800 s orbit of 0.5 light-seconds.
    expected = 0.5 * 299_792_458 * (2 * np.pi / 1800) ** 2 * np.sin(2 * np.pi * 365 / 1800)
    found = measure(candsift.read(SAMPLES / "prepfold/binary_unmodelled.pfd"))
    assert np.expm1(found["log_acceleration"]) == pytest.approx(expected, rel=0.1)


def test_noise_excess_is_the_noise_over_the_folds_own_figure():
    found = measure(
        make_candidate(3 * (make_noise(0) + make_pulse(20)), profile_variance=32.0 * 16)
    )
    assert np.exp(found["log_noise_excess"]) == pytest.approx(3, rel=0.15)


@given(seeds, st.integers(1, 12), st.integers(1, 12), st.integers(4, 40), st.booleans())
def test_any_shape_and_any_mask_give_finite_refined_values(seed, subints, bands, bins, has_cube):
    random = np.random.default_rng(seed)
    cube = random.standard_normal((subints, bands, bins)) * random.lognormal(
        0, 2, (subints, bands, 1)
    )
    cube[:, :, random.integers(bins)] += random.choice([0, 5, 1e6])
    cube[1:] *= random.random((subints - 1, bands, 1)) > random.choice([0, 0.5, 1])
    count = bands if bands > 1 else 0
    rows = cube.sum(axis=(0, 1)), cube.sum(axis=1), cube.sum(axis=0)[:count]
    dms = np.arange(5.0) if bands > 1 else np.empty(0)
    stored = Candidate("pfd", *rows, FREQS[:count], dms, dms, PERIOD_S, 2.0, duration_s=SPAN_S)
    found = measure(
        replace(stored, cube=Cube(cube, np.nan, SpinOffsets(f0_turns=0.3)) if has_cube else None)
    )
    assert np.isfinite([found[f"refined_{name}"] for name in ("period", "dm", "snr")]).all()
    assert not np.isinf(list(found.values())).any()


def test_a_second_look_never_loses_most_of_a_stored_pulse():
    table = simulate_table(Plan(9, 1.0, case="plain"), 500).filter(
        pl.col("log_weakest_snr") > np.log1p(7), pl.col("snr") < 30
    )
    assert len(table) > 200
    assert (table["refined_log_weakest_snr"].exp() - 1).min() > 4.5
