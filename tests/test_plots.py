import shutil
import tarfile

import numpy as np
import pytest
from conftest import ROOT
from matplotlib.image import imread

import candsift
from candsift.features.refined_fold import refine
from candsift.plots import diagnostic_plot
from candsift.plots.captions import describe_signal
from candsift.plots.panels import compute_panels, compute_spin_plane


def test_diagnostic_plots_for_every_kind_of_fold(tmp_path, samples, candsift_cli):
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
        diagnostic_plot.write_diagnostic_plot(
            candsift.read(samples / "prepfold" / name), {"path": name}, tmp_path / "s.png"
        )
        return (tmp_path / "s.png").read_bytes()

    diagnostic_plot._get_reused_plot.cache_clear()
    first = draw("mask.pfd")
    assert draw("events.pfd") != first
    assert draw("mask.pfd") == first


@pytest.mark.parametrize("length", [100, 250, 400])
def test_a_long_reason_fits_above_the_panels(samples, length):
    clause = "DM 1234.5 ± 0.01 sweeps 72.8 pulse widths; S/N 23.5 is low for a pulsar; "
    reason = (10 * clause)[:length].strip()
    row = {"path": "a.pfd", "score": 0.123, "verdict": "nonpulsar", "reason": reason}
    plot = diagnostic_plot._get_reused_plot()
    plot.show(refine(candsift.read(samples / "prepfold/mask.pfd")), row)
    box = plot.verdict.get_window_extent()
    assert f"nonpulsar. {reason}" in plot.verdict.get_text().replace("\n", " ")
    assert box.x1 < plot.figure.bbox.x1
    assert plot.profile.bbox.y1 < box.y0 < box.y1 < plot.title.get_window_extent().y0


def test_panels_show_the_pulse_and_the_mask(samples):
    panels = compute_panels(refine(candsift.read(samples / "prepfold/ignorechan.pfd")), 64, 64)
    assert abs(panels.profile.argmax() - 32) <= 1
    assert np.flatnonzero(np.isnan(panels.subbands).all(axis=1)).tolist() == [2, 3]
    assert panels.band_mhz == (300, 400)
    plane = compute_spin_plane(panels, with_derivative=True)
    assert np.unravel_index(plane.argmax(), plane.shape) == pytest.approx((20, 20), abs=1)


def test_a_wide_pulse_is_drawn_against_the_off_pulse_noise():
    random = np.random.default_rng(0)
    profile_in_sigmas = 32 * (1 + np.sin(2 * np.pi * np.arange(64) / 64))
    rows = profile_in_sigmas / np.sqrt(32) + random.standard_normal((32, 64))
    nothing = np.empty(0)
    wide = candsift.Candidate(
        "pfd", rows.sum(axis=0), rows, rows[:0], nothing, nothing, nothing, 1.0, 9.0
    )
    assert np.ptp(compute_panels(refine(wide), 64, 64).profile) == pytest.approx(64, rel=0.12)


def test_what_was_cleaned_and_stored_is_shown_only_where_it_differs(samples):
    refined = refine(candsift.read(samples / "hard/under_line.pfd"))
    values, panels = describe_signal(refined, {}), compute_panels(refined, 64, 64)
    assert values["Cleaned"] == "2 of 32 sub-bands dropped"
    assert "DM 66.58" in values["Stored"]
    assert np.isnan(panels.subbands).all(axis=1).sum() == 2
    assert panels.dm_trials[panels.dm_curve.argmax()] == pytest.approx(60, abs=0.2)
    plain = describe_signal(refine(candsift.read(samples / "prepfold/nosearch.pfd")), {})
    assert not {"Cleaned", "Stored"} & set(plain)


def test_a_probably_known_pulsar_is_named_as_such(samples):
    refined = refine(candsift.read(samples / "prepfold/nosearch.pfd"))
    values = describe_signal(refined, {"known_pulsar": None, "probably_known": "J1909+1102"})
    assert values["Probably known"] == "J1909+1102"
    assert "Known pulsar" not in values
