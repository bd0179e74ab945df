"""`plot` of a list of sources draws a page for each, and its numbers can go into a proposal."""

import re
import shutil
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from astropy import units
from astropy.coordinates import SkyCoord, get_body_barycentric_posvel
from astropy.time import Time
from conftest import ROOT, SAMPLES
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.image import imread
from typer.testing import CliRunner

import candsift
from candsift.cli import app
from candsift.lists.files import write_ranked
from candsift.plots.source_page import MAX_SHOWN_DETECTIONS, draw_source_page
from candsift.plots.source_values import find_simplest_ratio, gather_source

KNOWN, FAST = "J1913+2155", "16.4ms_19h+20"


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def sources(pointing):
    catalog = candsift.read_catalog(SAMPLES / "psrcat.db")
    return candsift.list_sources(candsift.rank(pointing, catalog=catalog))


@pytest.fixture(scope="module")
def fast(sources):
    return sources.filter(source=FAST)


@pytest.fixture(scope="module")
def fold(fast):
    return candsift.read(fast["path"].item())


def plot(rows, *options, status=0):
    """Run the command on a list of these rows."""
    write_ranked(rows, Path("sources.csv"))
    done = CliRunner().invoke(
        app, ["plot", "sources.csv", "-j", "1", *options], catch_exceptions=False
    )
    assert done.exit_code == status, done.output


def list_names(folder):
    return sorted(path.name for path in folder.glob("*.png"))


def read_page(figure):
    """Return all the words on a page, apart from those on its axes."""
    texts = [*figure.texts, *(text for axes in figure.axes for text in axes.texts)]
    titles = [axes.get_title() for axes in figure.axes]
    return " ".join(" ".join([*(text.get_text() for text in texts), *titles]).split())


def gather(row, *folds):
    return gather_source(row, [(f"{index}.pfd", each) for index, each in enumerate(folds)])


def test_a_page_gives_the_values_and_counts_what_it_leaves_out(sources):
    row = sources.filter(source=KNOWN)
    figure = candsift.plot(row)
    words = read_page(figure)
    assert f"{KNOWN}: known pulsar" in words
    assert row["position"].item() in words
    assert "on 1 day, in 1 of 1 visit, in 3 beams" in words
    assert f"{15 - MAX_SHOWN_DETECTIONS} of the 15 detections are not shown" in words
    assert sum(len(axes.images) for axes in figure.axes) == 2 * MAX_SHOWN_DETECTIONS
    periods, beams = figure.axes[:2]
    assert "scaled from harmonic" in periods.get_legend().get_texts()[-1].get_text()
    assert len(beams.collections) == 3
    assert beams.texts[0].get_text() == f"{row['snr'].item():.0f}"


def test_harmonics_are_scaled_to_the_suggested_period(sources):
    row = sources.filter(source=KNOWN).with_columns(suggested_period=2 * pl.col("period"))
    fold = candsift.read(row["path"].item())
    third = replace(fold, period=fold.period * 2 / 3)
    source = gather(row, fold, third)
    assert [each.harmonic for each in source.periods] == [2, 3]
    # The sample's pulsar was simulated at 1.4 Hz.
    assert [each.period_s for each in source.periods] == pytest.approx([2 / 1.4] * 2, rel=1e-5)
    words = read_page(draw_source_page(source))
    assert "Suggested period 1428.49" in words
    assert "harmonic 3/1" in words


@pytest.mark.parametrize("ratio", ["1", "2", "1/2", "7/2", "19", "23/8", "1/17"])
def test_an_orbit_does_not_change_a_harmonic(ratio):
    assert find_simplest_ratio(float(Fraction(ratio)) * 1.001, 2.3e-3) == Fraction(ratio)


def test_topocentric_folds_months_apart_give_one_barycentric_period(fast, fold):
    towards = SkyCoord(fold.ra, fold.dec, unit="deg").cartesian
    folds = []
    for mjd in (60412.0, 60590.0):
        _, velocity = get_body_barycentric_posvel("earth", Time(mjd, format="mjd", scale="tdb"))
        doppler = 1 + velocity.dot(towards).to_value(units.m / units.s) / 299_792_458
        folds.append(replace(fold, period=fold.period / doppler, mjd=mjd, barycentric=False))
    assert abs(folds[0].period / folds[1].period - 1) > 1e-4
    first, second = gather(fast, *folds).periods
    # What is left is the Earth's turning, which the folds were made without.
    assert second.period_s == pytest.approx(first.period_s, rel=3e-6)


def test_a_fold_with_no_position_and_no_sub_bands(fast):
    fold = candsift.read(SAMPLES / "prepfold/dat_topo.pfd")
    fold = replace(fold, ra=np.nan, dec=np.nan)
    source = gather(fast.select("source", "path", "detections", "reason"), fold)
    words = read_page(draw_source_page(source))
    for expected in ("Topocentric period", "no sub-bands", "No file gives the position"):
        assert expected in words
    assert source.periods[0].error_s > 1e-4 * fold.period


def test_a_list_from_an_earlier_release_gives_a_page():
    rows = pl.read_csv(ROOT / "tests/released/3/sources_pointing.csv")
    path = pl.col("path").str.replace("/survey", str(SAMPLES), literal=True)
    words = read_page(candsift.plot(rows.with_columns(path)[0]))
    for expected in (f"{KNOWN}: known pulsar", "19:13:34.60 +21:54:29.2", "names only the best"):
        assert expected in words
    assert "Period 714.248" in words
    assert "It is dispersed" in words


def test_long_values_stay_in_their_places(fast, fold):
    names = ";".join(["1130ms_17h-50_f326fb × 4/1"] * 9)
    long = dict.fromkeys(("source", "possible", "nearby_pulsars", "flags"), pl.lit(names))
    figure = draw_source_page(gather(fast.with_columns(**long, orbit_hint=1), fold))
    FigureCanvasAgg(figure)
    boxes = [text.get_window_extent() for text in figure.texts if text.get_text()]
    boxes += [axes.get_tightbbox() for axes in figure.axes]
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())


def test_a_file_that_has_gone_is_reported_and_the_page_is_drawn(tmp_path, fast):
    gone = fast.with_columns(path=pl.lit("gone.pfd"), id=pl.lit(""))
    plot(gone, status=3)
    assert list_names(tmp_path / "plots") == [f"0002_{FAST}.png"]
    words = read_page(candsift.plot(gone))
    assert "This page lacks 1 file (gone.pfd" in words
    assert "Period 16.4175" in words


def test_file_names_are_safe_and_sort_by_rank(tmp_path, fast):
    odd = fast.with_columns(rank=9, source=pl.lit(r"../$\a b$/é:" + 300 * "x"))
    plot(pl.concat([odd, fast.with_columns(rank=10_000)]))
    first, second = list_names(tmp_path / "plots")
    assert re.fullmatch(r"00009_a_b_x{60,80}\.png", first)
    assert second == f"10000_{FAST}.png"


def test_stale_pages_are_set_aside_and_the_users_files_are_kept(tmp_path, fast):
    folder, page = tmp_path / "plots", f"0002_{FAST}.png"
    plot(fast)
    assert imread(folder / page).std() > 0.1
    shutil.copy(folder / page, folder / "0002_for_the_proposal.png")
    plot(fast, "--min-score", "1")
    assert list_names(folder) == [page, "0002_for_the_proposal.png"]

    (folder / f"0001_{FAST}.png").write_text("someone else's plot")
    plot(fast.with_columns(rank=1))
    assert (folder / f"0001_{FAST}.png").read_text() == "someone else's plot"
    assert list_names(folder / "earlier") == [page]
    assert list_names(folder) == [
        f"0001_{FAST}.candsift.png",
        f"0001_{FAST}.png",
        "0002_for_the_proposal.png",
    ]
