"""The ephemeris of a source with several detections, from folds of pulsars that we know."""

import re
import sys
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from conftest import ROOT

import candsift
from candsift.catalog.entries import Origin
from candsift.exports.mean_dm import average_dms

sys.path.append(str(ROOT / "scripts"))
from year import folds, telescope
from year.commands import COMMAND_LINE
from year.sky import Pulsar

ISOLATED = Pulsar(
    *("new", False, "field", "slow"),
    ra=270.0,
    dec=-10.0,
    f0=41.3,
    f1=0.0,
    dm=80.0,
    snr=20.0,
    width_turns=0.04,
    second_phase_turns=0.5,
    second_height=0.0,
    scattering_s=0.0,
    spectral_index=0.0,
)
# This orbit is too wide for one fold to show its acceleration.
BINARY = replace(
    ISOLATED, orbit_days=60.0, companion_suns=0.3, axis_light_s=30.0, periastron_mjd=60400.0
)
FIRST_MJD = 60400.7


@pytest.fixture(autouse=True)
def in_own_folder_without_rfi(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(folds, "CASE_FRACTIONS", {"plain": 1.0})


def fold(name, pulsar=ISOLATED, day=0, snr=20, harmonic="1", north_deg=0.0):
    """Write a topocentric fold, and return the pulsar's true barycentric frequency then."""
    mjd, beam = FIRST_MJD + day, telescope.Position(pulsar.ra, pulsar.dec + north_deg)
    motion = telescope.compute_motions(np.array([mjd]))[0]
    pointing = telescope.Pointing(0, day, 0, mjd, beam, False, motion)
    random = np.random.default_rng([day, snr])
    made = folds.fold_pulsar(random, pulsar, Fraction(harmonic), snr, pointing, beam)
    Path(name).write_bytes(made.content)
    return pulsar.compute_apparent_hz(pointing.compute_barycentric_mjd(pulsar.position))


def write_lists(best="a.pfd"):
    """Rank the folds as one source whose best detection is `best`, and return its row."""
    ranked = candsift.rank(candsift.extract(sorted(Path().glob("*.pfd")), jobs=1))
    is_best = pl.col("path").str.ends_with(best).cast(pl.Int8)
    ranked = ranked.with_columns(source=pl.lit("it"), group_best=is_best)
    ranked.write_csv("ranked.csv")
    sources = candsift.list_sources(ranked)
    sources.write_csv("sources.csv")
    return sources


def run_ephemeris(*words):
    arguments = ["ephemeris", *words, "-o", "it.par", "--force", "--jobs", "1"]
    assert not COMMAND_LINE(arguments, standalone_mode=False)
    text = Path("it.par").read_text()
    assert max(map(len, text.splitlines())) < 80
    return text


def par_of_source(listed="ranked.csv", *options):
    return run_ephemeris(listed, "--source", "it", *options)


def comments_in(text):
    return text.replace("\n# ", " ")


def value_in(text, key):
    return re.search(rf"(?m)^{key} +(\S+)", text)[1]


def isolated_range_in(text):
    return tuple(
        map(float, re.search(r"isolated, search F0 from (\S+) to (\S+) Hz", text).groups())
    )


def test_an_isolated_pulsar_gets_its_dm_and_position_from_every_detection(capsys):
    fold("a.pfd", snr=30, north_deg=0.1)
    fold("b.pfd", day=90, snr=30, north_deg=-0.1)
    fold("c.pfd", day=90, harmonic="2", north_deg=-0.1)
    fold("d.pfd", replace(ISOLATED, dm=86.0), day=180, snr=25)
    write_lists()
    run_ephemeris("a.pfd")
    commands_of_best = capsys.readouterr().out
    text = par_of_source()
    assert capsys.readouterr().out == commands_of_best
    assert par_of_source("sources.csv") == text

    assert "4 detections on 3 days." in text
    assert "mean of 2 independent folds. It leaves out 1 fold" in comments_in(text)
    dm, _, error = map(float, re.search(r"(?m)^DM +(.*)", text)[1].split())
    assert abs(dm - ISOLATED.dm) < 3 * error < 1
    assert value_in(text, "DECJ")[:6] in ("-10:00", "-09:59")
    assert not Origin.from_text(text).is_in_orbit
    position = value_in(text, "RAJ"), value_in(text, "DECJ")
    of_best = run_ephemeris("a.pfd", "--position", *position)
    assert float(value_in(text, "F0")) == pytest.approx(float(value_in(of_best, "F0")), rel=1e-10)
    given = par_of_source("ranked.csv", "--position", "270", "-10.5")
    assert value_in(given, "DECJ") == "-10:30:00.00"


def test_a_change_of_frequency_shows_an_orbit_and_widens_the_ranges():
    true_hz = [fold("a.pfd", BINARY), fold("b.pfd", BINARY, day=30, harmonic="2")]
    write_lists()
    assert not Origin.from_text(run_ephemeris("a.pfd")).is_in_orbit
    text = par_of_source()
    assert Origin.from_text(text).is_in_orbit
    lowest_hz, highest_hz = isolated_range_in(text)
    assert lowest_hz < min(true_hz) < max(true_hz) < highest_hz < 1.001 * lowest_hz


@pytest.mark.parametrize(
    ("best", "other", "words"),
    [
        ("1/3", "1", "folded at 1/3 times F0 (a sub-harmonic, with 3 peaks)"),
        ("2", "1", "folded at 2 times F0 (a harmonic)"),
        ("3/2", "1", "folded at 3/2 times F0"),
        ("1", "1/2", "2 detections"),
        ("1", "2", "2 detections"),
    ],
)
def test_f0_is_from_the_fundamental(best, other, words):
    fold("a.pfd", harmonic=best, snr=30)
    fold("b.pfd", harmonic=other, day=3)
    write_lists()
    text = par_of_source()
    assert float(value_in(text, "F0")) == pytest.approx(ISOLATED.f0, rel=1e-5)
    assert words in comments_in(text)


def test_an_interpulse_is_not_taken_for_a_sub_harmonic():
    pulsar = replace(ISOLATED, second_height=0.65)
    fold("a.pfd", pulsar, snr=60)
    fold("b.pfd", pulsar, harmonic="2", snr=50)
    write_lists()
    assert float(value_in(par_of_source(), "F0")) == pytest.approx(pulsar.f0, rel=1e-5)


def test_a_fundamental_that_was_never_folded_is_only_mentioned():
    fold("a.pfd", harmonic="1/2")
    fold("b.pfd", harmonic="1/2", day=3)
    write_lists().with_columns(suggested_period=0.25).write_csv("sources.csv")
    text = par_of_source("sources.csv")
    assert float(value_in(text, "F0")) == pytest.approx(ISOLATED.f0 / 2, rel=1e-5)
    assert "has 2 equal peaks" in text
    assert "suggests a period of 0.25 s" in text


def test_one_detection_gives_the_file_of_that_fold():
    fold("a.pfd", harmonic="1/2")
    write_lists()
    assert par_of_source() == par_of_source("sources.csv") == run_ephemeris("a.pfd")


def test_files_that_cannot_be_read_are_named_and_their_periods_still_covered(candsift_cli):
    fold("a.pfd", BINARY)
    fold("b.pfd", BINARY, day=1)
    fold("cut.pfd", BINARY, day=2)
    missing_hz = fold("gone.pfd", BINARY, day=20)
    write_lists()
    Path("cut.pfd").write_bytes(Path("cut.pfd").read_bytes()[:500])
    Path("gone.pfd").unlink()
    done = candsift_cli("ephemeris", "sources.csv", "--source", "it")
    assert "cut.pfd" in done.stderr
    assert "gone.pfd" in done.stderr
    assert "2 detections on 2 days, of the source's 4" in done.stdout
    lowest_hz, highest_hz = isolated_range_in(done.stdout)
    assert lowest_hz < missing_hz < highest_hz


def test_thousands_of_detections_are_not_all_read():
    for day in range(2):
        fold(f"{'ab'[day]}.pfd", day=day)
    write_lists()
    ranked = pl.read_csv("ranked.csv")
    copies = [ranked.filter(group_best=0).with_columns(rank=rank) for rank in range(3, 2001)]
    many = pl.concat([ranked, *copies], how="vertical_relaxed")
    many.with_columns(group="rank").write_csv("ranked.csv")
    assert "13 detections on 2 days, of the source's 2000" in par_of_source()


def test_a_list_of_sources_from_0_2_0_still_works():
    fold("a.pfd")
    fold("b.pfd", day=3)
    released = pl.read_csv(ROOT / "tests/released/3/sources_pointing.csv").columns
    write_lists().select(released).write_csv("sources.csv")
    assert "1 detection on 1 day, of the source's 2" in par_of_source("sources.csv")


def test_the_mean_dm_has_an_honest_error():
    random = np.random.default_rng(0)
    errors = np.array([0.5, 1.0, 1.0, 2.0])
    means = [average_dms(random.normal(50, errors), errors, 10 / errors) for _ in range(500)]
    assert 0.8 < np.std([(mean.dm - 50) / mean.error for mean in means]) < 1.1


def test_many_folds_of_a_scattered_pulsar_do_not_make_its_dm_too_sure():
    pulsar = replace(ISOLATED, f0=1.5, width_turns=0.02, scattering_s=0.004)
    for day, name in enumerate("abcdefgh"):
        fold(f"{name}.pfd", pulsar, day=day, snr=80)
    write_lists()
    dm, _, error = map(float, re.search(r"(?m)^DM +(.*)", par_of_source())[1].split())
    assert 0 < dm - pulsar.dm < 3 * error


def test_a_bad_dm_is_left_out_even_if_its_error_is_the_smallest():
    mean = average_dms(np.array([60.0, 50.2, 49.8]), np.array([0.01, 0.5, 0.5]), np.full(3, 15))
    assert mean.dm == pytest.approx(50)


def test_two_dms_that_disagree_give_the_better_one_with_a_wide_error():
    mean = average_dms(np.array([50.0, 60.0]), np.array([0.5, 0.1]), np.full(2, 15))
    assert mean.dm == 50
    assert mean.error > 5
