import numpy as np
import polars as pl
import pytest

import candsift
from candsift.features.registry import PAPER_FEATURES
from candsift.simulation import interference
from candsift.simulation.candidates import Plan, simulate, simulate_table, write_simulated
from candsift.simulation.survey import HELD_OUT_MHZ, Survey, draw_survey


@pytest.fixture(scope="module")
def table():
    return simulate_table(Plan(seed=7, pulsar_fraction=0.4), 600)


def test_a_seed_fixes_each_candidate():
    assert (
        simulate(Plan(3), 5).content == simulate(Plan(3), 5).content != simulate(Plan(4), 5).content
    )


def test_every_kind_occurs(table):
    rfi_kinds = {
        "zero_dm", "false_dm", "narrow_band", "burst", "drifting", "mains", "red_noise",
        "impulsive", "ramp", "comb",
    }  # fmt: skip
    non_pulsar_kinds = rfi_kinds | {"noise"}
    assert len(non_pulsar_kinds) == len(interference.KINDS)
    assert set(table["kind"]) == non_pulsar_kinds | {"pulsar", "pulsar_harmonic"}
    assert (table["label"] == "pulsar").sum() == 240


def test_measured_snr_follows_the_injected(table):
    plain = table.filter(pl.col("true_snr").is_between(10, 50), label="pulsar", case="plain")
    assert 0.8 < (plain["log_snr"].exp() / (1 + plain["true_snr"])).median() < 1.05


def test_searched_noise_is_as_strong_as_real_noise(table, real):
    simulated, observed = (
        table.filter(kind="noise", case="plain"),
        real.filter(pl.col("snr") < 10, label="nonpulsar"),
    )
    for fraction in (0.25, 0.5, 0.9):
        assert simulated["log_snr"].quantile(fraction) == pytest.approx(
            observed["log_snr"].quantile(fraction), abs=0.15
        )


@pytest.mark.parametrize("file_format", ["pfd", "phcx"])
def test_search_recovers_a_pulsars_dm(file_format):
    survey = Survey(
        format=file_format,
        centre_mhz=350,
        bandwidth_mhz=100,
        channels=4096,
        sample_time_s=1e-4,
        duration_s=300,
        bins=64,
        subbands=16,
        subints=16,
    )
    found = simulate_table(Plan(0, 1.0, lambda _: survey, case="plain"), 40)
    assert (found["dm"] / found["true_dm"] - 1).abs().median() < 0.02


def test_training_never_sees_the_held_out_settings():
    random = np.random.default_rng(0)
    trained, unseen = (
        [draw_survey(random, held_out=flag) for _ in range(500)] for flag in (False, True)
    )
    assert not any(HELD_OUT_MHZ[0] <= survey.centre_mhz <= HELD_OUT_MHZ[1] for survey in trained)
    assert not {survey.bins for survey in trained} & {survey.bins for survey in unseen}


def test_files_give_the_features_that_training_saw(tmp_path):
    labels = write_simulated(Plan(7), 12, tmp_path)
    written = candsift.extract([tmp_path / name for name in pl.read_csv(labels)["path"]])
    names = [name for name in PAPER_FEATURES if name != "M2"] + ["log_weakest_snr"]
    np.testing.assert_array_equal(written[names], simulate_table(Plan(7), 12)[names])
    assert (
        candsift.attach_labels(written).y.tolist()
        == candsift.attach_labels(written, labels).y.tolist()
    )


def test_errors_hold_two_thirds_of_the_true_values():
    plain = simulate_table(Plan(8, 1.0, case="plain"), 700).filter(pl.col("true_snr") >= 10)
    for name in ("period", "dm"):
        misses = (plain[f"refined_{name}"] - plain[f"true_{name}"]).abs()
        assert 0.6 <= (misses / plain[f"refined_{name}_error"]).drop_nans().lt(1).mean() <= 0.76
