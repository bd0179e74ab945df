"""A small, seeded version of scripts/survey_year.py: from a survey's folds to its new sources."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.stats import binom

SCRIPT = Path(__file__).parent.parent / "scripts" / "survey_year.py"
NIGHTS = 15
# So few cases cannot show that a rate is under 0.2%. A test fails if there are more faults than a
# sifter that just met the target would make in this fraction of such years.
CONFIDENCE = 0.95


@pytest.fixture(scope="module")
def year(tmp_path_factory):
    """The work folder of a year that has been through every stage."""
    folder = tmp_path_factory.mktemp("year")
    command = [sys.executable, SCRIPT, folder, "--seed", "0", "--nights", str(NIGHTS)]
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return folder


@pytest.fixture(scope="module")
def candidates(year):
    """The ranked list, with each candidate's truth."""
    ranked = pl.read_parquet(year / "ranked.parquet")
    ranked = ranked.with_columns(file=pl.col("path").str.split("/").list.last())
    return pl.read_parquet(year / "truth/candidates.parquet").join(ranked, "file")


def assert_rate_is_met(figures_file, name, subset, rate, fewest_cases):
    figure = pl.read_csv(figures_file).filter(name=name, subset=subset).row(0, named=True)
    assert figure["cases"] >= fewest_cases
    assert figure["faults"] <= binom.ppf(CONFIDENCE, figure["cases"], rate), figure


@pytest.mark.parametrize(
    ("name", "subset", "rate", "fewest_cases"),
    [
        ("New pulsars not listed as new", "all", 0.01, 60),
        ("New pulsars merged with another pulsar", "all", 0.002, 60),
        ("New pulsars split", "isolated", 0.02, 40),
        ("Known pulsars' detections neither named nor probably known", "all", 0.02, 300),
        ("Unrelated signals beside a bright pulsar, named or probably known", "all", 0.005, 300),
        ("Sources raised past the threshold falsely", "of all candidates", 1e-5, 10_000),
    ],
)
def test_the_year_meets_its_target(year, name, subset, rate, fewest_cases):
    assert_rate_is_met(year / "figures.csv", name, subset, rate, fewest_cases)


@pytest.mark.parametrize(
    "name",
    [
        "Later frequency outside the .par file's range",
        "Later detection not matched to its .par file",
    ],
)
def test_a_new_pulsar_is_found_again_with_its_par_file(year, name):
    subset = "best detection is the fundamental"
    assert_rate_is_met(year / "follow_up/figures.csv", name, subset, 0.02, 50)


@pytest.mark.parametrize("frame", ["barycentric", "topocentric"])
def test_folds_show_their_true_periods(candidates, frame):
    folds = candidates.filter(kind="pulsar", case="plain", period_frame=frame)
    sigmas = (folds["refined_period"] - folds["true_period"]) / folds["refined_period_error"]
    assert len(folds) > 50
    assert (sigmas.abs() < 3).mean() > 0.95


def test_barycentred_periods_are_the_spin_periods_of_isolated_pulsars(year, candidates):
    pulsars = pl.read_csv(year / "truth/pulsars.csv").filter(orbit_days=0)
    folds = candidates.filter(harmonic="1/1", period_frame="barycentric")
    folds = folds.join(pulsars.select("f0", "f1", pulsar="name"), "pulsar")
    first_mjd, day_s, earth_v_over_c = 60310, 86400, 1.02e-4
    spin_hz = folds["f0"] + folds["f1"] * (folds["mjd"] - first_mjd) * day_s
    # The correction is for the beam's position, which is not quite the pulsar's.
    allowed = earth_v_over_c * np.radians(folds["offset_deg"])
    assert len(folds) > 50
    assert ((folds["true_period"] * spin_hz - 1).abs() < allowed + 1e-8).all()


def test_binaries_show_their_true_accelerations(candidates):
    folds = candidates.filter(
        pl.col("true_acceleration").abs() > 5,
        pl.col("true_period") < 0.01,
        pl.col("true_snr") > 10,
        case="plain",
    )
    assert len(folds) >= 5
    assert (folds["acceleration"] / folds["true_acceleration"]).median() == pytest.approx(1, 0.1)


def test_copied_noise_and_rfi_have_their_own_ids_periods_and_dms(candidates):
    assert candidates["id"].is_unique().all()
    copies = candidates.filter(pl.col("kind") != "pulsar")
    # A list leaves the refined values out where the columns of a row contradict each other.
    assert copies["refined_period"].null_count() == 0
    assert (copies["refined_period"] / copies["true_period"] - 1).abs().median() < 2e-4
    assert (copies["refined_dm"] - copies["true_dm"]).abs().median() < 0.01
