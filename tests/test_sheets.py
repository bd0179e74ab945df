import shutil
import tarfile

import numpy as np
import pytest
from conftest import ROOT
from matplotlib.image import imread

import candsift
from candsift.reports import sheet
from candsift.reports.panels import panels, spin_plane


def test_sheets_for_every_kind_of_fold(tmp_path, samples, candsift_cli):
    candsift_cli("simulate", "-n", 1, "--format", "phcx", "-o", "night")
    shutil.copy(samples / "prepfold/mask.pfd", tmp_path / r"night/$\bad$.pfd")
    shutil.copy(samples / "prepfold/events.pfd", tmp_path / "night")
    shutil.copy(ROOT / "tests/psrchive/one_row.ar", tmp_path / "night")
    with tarfile.open(tmp_path / "more.tgz", "w:gz") as tar:
        tar.add(samples / "prepfold/dat_topo.pfd", "events.pfd")
    (tmp_path / "plots").mkdir()
    (tmp_path / "plots/one_row.ar.png").write_text("someone else's plot")
    candsift_cli("plot", "night", "more.tgz")
    assert (tmp_path / "plots/one_row.ar.png").read_text() == "someone else's plot"
    drawn = [path for path in (tmp_path / "plots").iterdir() if path.name != "one_row.ar.png"]
    assert len({path.read_bytes() for path in drawn}) == 5
    assert all(imread(path).std() > 0.1 for path in drawn)


def test_reused_figure_keeps_nothing_of_the_last_candidate(tmp_path, samples):
    def draw(name):
        sheet.draw_sheet(
            candsift.read(samples / "prepfold" / name), {"path": name}, tmp_path / "s.png"
        )
        return (tmp_path / "s.png").read_bytes()

    sheet._sheet.cache_clear()
    first = draw("mask.pfd")
    assert draw("events.pfd") != first
    assert draw("mask.pfd") == first


def test_panels_show_the_pulse_and_the_mask(samples):
    shown = panels(candsift.read(samples / "prepfold/ignorechan.pfd"), 64, 64)
    assert abs(shown.profile.argmax() - 32) <= 1
    assert np.flatnonzero(np.isnan(shown.subbands).all(axis=1)).tolist() == [2, 3]
    assert shown.band_mhz == (300, 400)
    plane = spin_plane(shown, with_derivative=True)
    assert np.unravel_index(plane.argmax(), plane.shape) == pytest.approx((20, 20), abs=1)
