"""The features, against reference values and on folds whose truth is known."""

from dataclasses import replace
from typing import get_type_hints

import numpy as np
import polars as pl
import pytest
from conftest import SAMPLES
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.ndimage import uniform_filter1d

import candsift
from candsift import Candidate
from candsift.compiling import find_source_files
from candsift.dispersion import compute_power_against_dm
from candsift.features import registry
from candsift.features.driver import measure
from candsift.features.registry import MEASURED_COLUMNS, PAPER_FEATURES

AS_STORED = [
    name
    for family in (registry.OF_THE_STORED_FOLD | registry.OF_BOTH_FOLDS).values()
    for name in family
]
seeds = st.integers(0, 2**32)


def make_candidate(cube, dm=50.0):
    freqs = np.linspace(300, 400, cube.shape[1])
    rows = (cube.sum(axis=(0, 1)), cube.sum(axis=1), cube.sum(axis=0))
    return Candidate("pfd", *rows, freqs, np.arange(3.0), np.array([1.0, 3, 2]), 0.5, dm)


def make_noise_and_pulse(snr, seed=0, shape=(32, 16, 64), starts=(10,), width=4):
    """Return a cube of unit noise, and one of square pulses that have this S/N in all."""
    pulse = np.zeros(shape[2])
    for start in starts:
        pulse[start : start + width] = 1
    pulse *= snr / np.sqrt(shape[0] * shape[1] * pulse.sum() * (1 - pulse.mean()))
    return np.random.default_rng(seed).standard_normal(shape), np.broadcast_to(pulse, shape).copy()


def assert_equal_expected(folder, leave_out=()):
    expected = pl.read_csv(folder / "expected_features.csv").filter(
        ~pl.col("path").is_in(leave_out)
    )
    table = candsift.extract([folder / name for name in expected["path"]])
    wanted = expected.select(pl.col(PAPER_FEATURES).cast(pl.Float64)).to_numpy()
    scale = np.fmax(np.abs(wanted), 1)
    np.testing.assert_allclose(
        table[list(PAPER_FEATURES)].to_numpy() / scale, wanted / scale, atol=1e-4
    )


def test_features_equal_the_reference():
    assert_equal_expected(SAMPLES / "prepfold", leave_out=["dat_bary.pfd"])


def test_real_features_equal_the_reference(outside_data):
    assert_equal_expected(outside_data / "real")


def test_half_bin_tie_follows_prepfold_not_the_reference():
    # One row of dat_bary.pfd drifts by 4.5 bins. The reference rounds it up, and prepfold down.
    profile = np.loadtxt(SAMPLES / "prepfold/dat_bary.pfd.bestprof")[:, 1]
    scaled = 255 * (profile - profile.min()) / np.ptp(profile)
    found = measure(candsift.read(SAMPLES / "prepfold/dat_bary.pfd"))
    expected = [scaled.mean(), scaled.std(), stats.kurtosis(scaled), stats.skew(scaled)]
    assert [found[name] for name in ("L1", "L2", "L3", "L4")] == pytest.approx(expected, rel=5e-4)


@given(seeds, st.integers(1, 63), st.floats(1e-3, 1e3), st.floats(-1e3, 1e3))
def test_features_ignore_phase_gain_and_offset(seed, shift, gain, offset):
    cube = sum(make_noise_and_pulse(15, seed))
    before, after = (
        measure(make_candidate(cube)),
        measure(make_candidate(np.roll(gain * (cube + offset), shift, 2))),
    )
    assert [after[name] for name in AS_STORED] == pytest.approx(
        [before[name] for name in AS_STORED], rel=1e-5, abs=1e-5, nan_ok=True
    )


@given(seeds)
def test_masked_rows_change_nothing(seed):
    candidate = make_candidate(sum(make_noise_and_pulse(15, seed)))
    masked = replace(candidate, subints=np.vstack([np.full((5, 64), 3.0), candidate.subints]))
    before, after = measure(candidate), measure(masked)
    assert [after[name] for name in AS_STORED] == pytest.approx(
        [before[name] for name in AS_STORED], nan_ok=True
    )


@pytest.mark.parametrize("shape", [(10, 4, 32), (32, 16, 64), (128, 64, 256), (1, 64, 128)])
@pytest.mark.parametrize("starts", [(3,), (3, 13, 23)])
def test_snr_is_what_was_injected_whatever_the_shape(shape, starts):
    found = [
        measure(make_candidate(sum(make_noise_and_pulse(25, seed, shape, starts, 2))))
        for seed in range(6)
    ]
    assert np.mean([each["snr"] for each in found]) == pytest.approx(25, rel=0.1)
    assert np.median([each["peak_count"] for each in found]) == len(starts)
    assert np.mean([each["band_coverage"] for each in found]) > 0.9


def test_correlated_bins_do_not_make_noise_a_pulse():
    cubes = (
        uniform_filter1d(make_noise_and_pulse(0, seed)[0], 8, mode="wrap") for seed in range(40)
    )
    found = [measure(make_candidate(cube)) for cube in cubes]
    assert max(np.exp(each["M1"]) for each in found) > 10
    assert max(each["snr"] for each in found) < 4.5


@pytest.mark.parametrize(("axis", "name"), [(0, "time_coverage"), (1, "band_coverage")])
def test_coverage_is_the_fraction_of_rows_with_signal(axis, name):
    noise, signal = make_noise_and_pulse(120)
    np.moveaxis(signal, axis, 0)[signal.shape[axis] // 4 :] = 0
    assert measure(make_candidate(noise + signal))[name] == pytest.approx(0.25, abs=0.1)


def test_dm_0_is_ruled_out_only_by_a_sweep():
    cube = sum(make_noise_and_pulse(30))
    assert measure(make_candidate(cube, dm=50))["zero_dm_ratio"] < 0.3
    assert measure(make_candidate(cube, dm=0))["zero_dm_ratio"] == 1


@pytest.mark.parametrize("kind", ["noisy sub-integration", "noisy sub-band", "red baseline"])
def test_pulse_is_found_under_rfi(kind):
    noise, signal = make_noise_and_pulse(25)
    random = np.random.default_rng(1)
    if kind == "red baseline":
        noise += np.sin(2 * np.pi * (np.arange(64) / 64 + random.random((32, 1, 1))))
    elif kind == "noisy sub-integration":
        noise[5] *= 40
    else:
        noise[:, 5] *= 40
    found = measure(make_candidate(noise + signal))
    assert found["snr"] > 14
    assert found["duty_cycle"] < 0.1


def test_rows_that_do_not_fit_never_reach_a_kernel():
    with pytest.raises(candsift.UnreadableError):
        measure(replace(make_candidate(sum(make_noise_and_pulse(9))), subints=np.ones((3, 8))))


def test_each_family_returns_the_names_that_the_registry_gives_it():
    families = registry.OF_THE_STORED_FOLD | registry.OF_BOTH_FOLDS | registry.OF_THE_SECOND_LOOK
    for family, entries in families.items():
        returned = get_type_hints(family)["return"]
        assert getattr(returned, "_fields", (family.__name__,)) == tuple(entries)
    assert set(measure(make_candidate(sum(make_noise_and_pulse(9))))) == set(MEASURED_COLUMNS)


def test_compile_cache_follows_steps_and_constants_in_other_files():
    names = {path.name for path in find_source_files("candsift.features.driver")}
    assert {"statistics.py", "dispersion.py", "compiling.py"} <= names
    assert "tolerances.py" in {path.name for path in find_source_files("candsift.sifting.known")}


@given(seeds, st.integers(4, 300), st.floats(0, 30), st.floats(0.01, 0.5), st.booleans())
def test_m1_is_the_highest_snr_of_every_window(seed, n_bins, height, width, is_coarse):
    profile = np.random.default_rng(seed).standard_normal(n_bins)
    profile += height * np.exp(-((np.linspace(-1, 1, n_bins) / width) ** 2))
    profile = (profile - profile.min()) / np.ptp(profile)
    profile = np.round(profile * 15) / 15 if is_coarse else profile
    turns = np.lib.stride_tricks.sliding_window_view(np.tile(profile, 2), n_bins)
    highest = max(
        (
            (turns[:, :w].sum(axis=1) - w * turns[:, w:].mean(axis=1))
            / (np.maximum(turns[:, w:].std(axis=1), 0.001) * np.sqrt(w))
        ).max()
        for w in range(1, n_bins // 2 + 1)
    )
    assert measure(make_candidate(profile[None, None]))["M1"] == pytest.approx(
        np.log(highest), abs=1e-6
    )


@pytest.mark.parametrize("n_bins", [50, 447, 448, 1001])
def test_the_dm_curve_is_the_power_of_the_shifted_sum_by_either_method(n_bins):
    random = np.random.default_rng(n_bins)
    rows, delays, dms = (
        random.normal(3, 1, (5, n_bins)),
        random.normal(0, 9, 5),
        np.arange(-9, 99.0),
    )
    shifts = np.floor(np.outer(dms, delays) + 0.5).astype(int)
    expected = [np.square(sum(map(np.roll, rows, -each)) - 14).sum() for each in shifts]
    assert compute_power_against_dm(rows, delays, dms, 14.0) == pytest.approx(expected, rel=1e-10)
