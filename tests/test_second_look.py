"""Cleaning, searching again and timing, on cubes whose truth is known."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from conftest import SAMPLES
from hypothesis import given
from hypothesis import strategies as st

import candsift
from candsift.candidate import Candidate, Cube
from candsift.features.driver import measure
from candsift.simulation.candidates import Plan, simulate_table

PERIOD_S, SPAN_S, DM, WIDTH = 0.5, 600.0, 80.0, 0.04
FREQS = np.linspace(350, 400, 16)
DELAYS = (FREQS**-2 - FREQS[-1] ** -2) / 2.41e-4 / PERIOD_S
TIMES, PHASES = (np.arange(32) + 0.5) / 32, np.arange(64) / 64
seeds = st.integers(0, 2**32)


def pulse(snr, dm=DM, drift=0.0, curve=0.0, width=WIDTH):
    """A Gaussian that runs ahead of the fold by drift·t + curve·t², with this matched S/N."""
    centres = dm * DELAYS[:, None] - (drift * TIMES + curve * TIMES**2)[:, None, None]
    cube = np.exp(-0.5 * (((PHASES - centres + 0.5) % 1 - 0.5) * 2.355 / width) ** 2)
    cube -= cube.mean(axis=2, keepdims=True)
    return snr * cube / np.linalg.norm(cube)


def noise(seed):
    return np.random.default_rng(seed).standard_normal((32, 16, 64))


def folded(cube, /, dm=DM, **changes):
    """As an unsearched fold stores it."""
    shifts = np.round(dm * DELAYS * 64).astype(int)
    aligned = np.stack([np.roll(cube[:, k], -shift, axis=1) for k, shift in enumerate(shifts)], 1)
    rows, nothing = (
        (aligned.sum(axis=(0, 1)), aligned.sum(axis=1), aligned.sum(axis=0)),
        np.empty(0),
    )
    stored = Candidate("pfd", *rows, FREQS, nothing, nothing, PERIOD_S, dm, period_derivative=0.0)
    return replace(stored, **{"duration_s": SPAN_S, "cube": Cube(cube, dm)} | changes)


def assert_within(found, errors, **truths):
    for name, truth in truths.items():
        assert abs(found[f"refined_{name}"] - truth) < errors * found[f"refined_{name}_error"], name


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
def test_a_misfolded_pulsar_is_found_again(seed, drift_widths, dm_widths, curve_widths):
    curve = 4 * curve_widths * WIDTH
    drift = drift_widths * WIDTH - curve
    stored_dm = DM + dm_widths * WIDTH / DELAYS[0]
    found = measure(folded(noise(seed) + pulse(20, DM, drift, curve), stored_dm))
    assert found["refined_snr"] > 14
    period = 1 / (1 / PERIOD_S + drift / SPAN_S)
    assert_within(
        found, 5, dm=DM, period=period, period_derivative=-2 * curve * (PERIOD_S / SPAN_S) ** 2
    )


def test_with_no_cube_each_panel_is_searched_and_the_period_is_the_middle_one():
    for drift, stored_dm in ((3 * WIDTH, DM), (0.0, DM + 3 * WIDTH / DELAYS[0])):
        found = measure(
            folded(noise(0) + pulse(25, drift=drift), stored_dm, cube=None, format="phcx")
        )
        assert found["refined_snr"] > 1.2 * found["snr"]
        assert_within(found, 3, dm=DM, period=1 / (1 / PERIOD_S + drift / SPAN_S))


@pytest.mark.parametrize(
    ("kind", "column", "count"),
    [
        ("hum", "dropped_subbands", 2),
        ("bursts", "zero_dm_subints", 3),
        ("gain", "zero_dm_subints", 32),
        ("cells", "loud_cells", 20),
    ],
)
def test_interference_is_cleaned_and_counted(kind, column, count):
    random, cube = np.random.default_rng(1), noise(0) + pulse(15)
    if kind == "hum":
        cube[:, [3, 9]] += 3 * np.sin(2 * np.pi * PHASES)
    elif kind == "bursts":
        cube[[2, 11, 30], :, [5, 20, 41]] += 100 * random.lognormal(0, 0.5, 16)
    elif kind == "gain":
        cube += 5 * np.sin(2 * np.pi * (PHASES + random.random((32, 1, 1))))
    else:
        cube[np.arange(20), np.arange(20) % 16] *= 30
    found = measure(folded(cube))
    assert found[column] == pytest.approx(count, abs=1 if kind == "cells" else 0)
    assert found["refined_snr"] > 11.5
    assert_within(found, 4, dm=DM, period=PERIOD_S)


def test_a_bright_pulsar_of_low_dm_keeps_its_flux():
    found = measure(folded(noise(0) + pulse(300, dm=3, width=0.2), 3))
    assert found["zero_dm_subints"] == 0 < found["cleaned_share"]
    assert found["refined_snr"] == pytest.approx(found["snr"], rel=0.05)
    assert_within(found, 3, dm=3)


def test_noise_is_neither_cleaned_nor_made_a_detection():
    found = [measure(folded(noise(seed))) for seed in range(100)]
    assert max(each["refined_snr"] for each in found) < 5.5
    assert np.mean([each["cleaned_share"] > 0 for each in found]) < 0.05


@given(seeds, st.floats(1e-20, 1e20), st.floats(-1e3, 1e3))
def test_refined_values_ignore_gain_and_offset(seed, gain, offset):
    cube = noise(seed) + pulse(20, drift=0.05)
    before, after = measure(folded(cube)), measure(folded(gain * (cube + offset)))
    for name in ("refined_period", "refined_dm", "refined_snr"):
        assert after[name] == pytest.approx(before[name], rel=1e-4)


def test_an_orbit_that_the_fold_missed_is_taken_out():
    x = TIMES - 0.5
    shifts = np.round(64 * 1.3 * (x**3 - 0.15 * x)).astype(int)
    cube = np.stack(
        [np.roll(rows, shift, axis=1) for rows, shift in zip(pulse(60), shifts, strict=True)]
    )
    found = measure(folded(noise(0) + cube))
    assert found["refined_snr"] > max(1.15 * found["snr"], 48)


def test_the_dm_peak_is_sharp_for_a_pulsar_and_flat_for_a_line():
    line = np.zeros((32, 16, 64))
    line[:, 5:7] = 100 * pulse(30)[:, 5:7]
    sharpness = [measure(folded(noise(0) + each))["dm_sharpness"] for each in (pulse(30), line)]
    assert sharpness[0] > 0.4 > 0.25 > sharpness[1]


def test_acceleration_is_what_was_injected():
    # binary_unmodelled.pfd is 6 minutes past the node of an 1800 s orbit of 0.5 light-seconds.
    expected = 0.5 * 299_792_458 * (2 * np.pi / 1800) ** 2 * np.sin(2 * np.pi * 365 / 1800)
    found = measure(candsift.read(SAMPLES / "prepfold/binary_unmodelled.pfd"))
    assert np.expm1(found["log_acceleration"]) == pytest.approx(expected, rel=0.1)


def test_noise_excess_is_the_noise_over_the_folds_own_figure():
    found = measure(folded(3 * (noise(0) + pulse(20)), profile_variance=32.0 * 16))
    assert np.exp(found["log_noise_excess"]) == pytest.approx(3, rel=0.15)


@given(seeds, st.integers(1, 12), st.integers(1, 12), st.integers(4, 40), st.booleans())
def test_any_shape_and_any_mask_give_finite_refined_values(seed, parts, bands, bins, has_cube):
    random = np.random.default_rng(seed)
    cube = random.standard_normal((parts, bands, bins)) * random.lognormal(0, 2, (parts, bands, 1))
    cube[:, :, random.integers(bins)] += random.choice([0, 5, 1e6])
    cube[1:] *= random.random((parts - 1, bands, 1)) > random.choice([0, 0.5, 1])
    count = bands * (bands > 1)
    rows = cube.sum(axis=(0, 1)), cube.sum(axis=1), cube.sum(axis=0)[:count]
    dms = np.arange(5.0 * (bands > 1))
    stored = Candidate("pfd", *rows, FREQS[:count], dms, dms, PERIOD_S, 2.0, duration_s=SPAN_S)
    found = measure(replace(stored, cube=Cube(cube, np.nan, (0.3, 0, 0)) if has_cube else None))
    assert np.isfinite([found[f"refined_{name}"] for name in ("period", "dm", "snr")]).all()
    assert not np.isinf(list(found.values())).any()


def test_a_second_look_never_loses_most_of_a_stored_pulse():
    table = simulate_table(Plan(9, 1.0, case="plain"), 500).filter(
        pl.col("log_weakest_snr") > np.log1p(7), pl.col("snr") < 30
    )
    assert len(table) > 200
    assert (table["refined_log_weakest_snr"].exp() - 1).min() > 4.5
