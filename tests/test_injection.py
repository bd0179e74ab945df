from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import candsift
from candsift.adapting.background import make_background
from candsift.adapting.completeness import Completeness
from candsift.adapting.injection import measure_injections
from candsift.features.driver import measure
from candsift.readers.formats import parse
from candsift.simulation.candidates import Plan, simulate
from candsift.simulation.interference import draw_noise_peak
from candsift.simulation.survey import Survey

SURVEY = Survey(
    format="pfd",
    centre_mhz=640,
    bandwidth_mhz=128,
    channels=512,
    sample_time_s=1e-4,
    duration_s=600,
    bins=64,
    subbands=16,
    subints=16,
)
HOSTS = [
    "prepfold/default.pfd",
    "prepfold/mask.pfd",
    "prepfold/dat_bary.pfd",
    "pulsarx/*00001.ar",
    "../tests/released/1/folds/simulated_0.phcx.gz",
    "../tests/psrchive/one_row.ar",
]


def read_host(samples, pattern):
    return candsift.read(sorted(samples.glob(pattern))[0])


@pytest.mark.parametrize("pattern", HOSTS)
def test_an_injection_has_the_strength_and_the_dm_that_it_was_given(samples, pattern):
    host = read_host(samples, pattern)
    rows = pl.DataFrame(measure_injections(host, [0.2] * 60, [0]))
    clear = rows.filter(pl.col("true_snr").is_between(10, 40))
    assert (clear["refined_snr"] / clear["true_snr"]).median() == pytest.approx(0.88, abs=0.17)
    assert (clear["refined_dm"] / clear["true_dm"]).median() == pytest.approx(1, abs=0.03)
    assert rows["format"].unique().to_list() == [host.format]
    unknown = {name for name, value in measure(host).items() if np.isnan(value)}
    assert ("log_noise_excess" in unknown) == rows["log_noise_excess"].is_nan().all()


@pytest.mark.parametrize("pattern", HOSTS)
def test_nothing_is_left_of_the_hosts_own_pulsar(samples, monkeypatch, pattern):
    host = read_host(samples, pattern)
    monkeypatch.setattr("candsift.simulation.pulsars._draw_snr", lambda *_: 0.01)
    rows = pl.DataFrame(measure_injections(host, [host.period] * 20, [0]))
    assert measure(host)["snr"] > 8
    assert rows["refined_snr"].median() < 5


@pytest.mark.parametrize("keeps_only_panels", [False, True])
def test_a_cube_made_from_two_panels_is_recognised(keeps_only_panels):
    survey = replace(SURVEY, keeps_only_panels=keeps_only_panels)
    plan, random = (
        Plan(0, 0.0, lambda _: survey, draw_noise_peak, "plain"),
        np.random.default_rng(0),
    )
    hosts = [parse(simulate(plan, index).content) for index in range(30)]
    fraction = np.mean([make_background(host, random).survey.keeps_only_panels for host in hosts])
    assert fraction == pytest.approx(float(keeps_only_panels), abs=0.1)


def test_a_host_with_no_noise_gives_no_injections(samples):
    host = read_host(samples, HOSTS[0])
    silent = replace(host, cube=host.cube._replace(cells=np.ones_like(host.cube.cells)))
    assert measure_injections(silent, [0.2], [0]) == []


class TestErrorBars:
    def compute_overall(self, found, hosts):
        injections = pl.DataFrame({"snr": 20.0, "found": found, "host": hosts})
        return Completeness(injections, np.empty(0), 0.5).overall()

    def test_they_are_wilsons(self):
        # Newcombe (1998), Table II: 81 of 263.
        figures = self.compute_overall(np.arange(263) < 81, np.arange(263))
        assert (figures["low_95"], figures["high_95"]) == pytest.approx((0.2553, 0.3662), abs=1e-4)

    def test_injections_that_are_found_or_missed_together_count_once(self):
        once = self.compute_overall(np.arange(40) < 30, np.arange(40))
        tenfold = self.compute_overall(np.arange(400) < 300, np.arange(400) // 10)
        assert tenfold["low_95"] == pytest.approx(once["low_95"])


def test_the_report_and_its_folder(samples, tmp_path, candsift_cli):
    name = tmp_path / "<b>night"
    name.symlink_to(samples / "pointing")
    assert "sifting only" in candsift_cli("completeness", name, "-n", 300, "-o", "out").stdout
    page = (tmp_path / "out/report.html").read_text()
    assert "sifting only, not the search" in page
    assert "<b>" not in page
    injections = pl.read_csv(tmp_path / "out/injections.csv")
    for quantity in ("snr", "period", "dm", "duty_cycle", "acceleration"):
        counted = injections if quantity == "snr" else injections.filter(pl.col("snr") >= 10)
        table = pl.read_csv(tmp_path / f"out/recall_by_{quantity}.csv")
        assert table.select("injected", "found").sum().row(0) == (
            len(counted),
            counted["found"].sum(),
        )
    ranked = candsift.rank(candsift.extract(name))
    left = pl.read_csv(tmp_path / "out/thresholds.csv").filter(threshold=0.5)["candidates"].item()
    assert left == (ranked["score"] >= 0.5).sum()

    (tmp_path / "out/report.html").unlink()
    candsift_cli("completeness", name, "-o", "out", status=2)
