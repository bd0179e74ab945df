from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl
import pytest

import candsift
from candsift.adapting import corrections
from candsift.adapting.completeness import Completeness
from candsift.extraction.in_memory import Sample
from candsift.labels.labelled import make_unlabelled
from candsift.simulation import interference
from candsift.simulation.candidates import Plan, simulate_table, write_simulated
from candsift.simulation.survey import Survey
from candsift.tables import write_table
from candsift.training import splits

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
BUNDLED = candsift.load_model()


def draw_radar_or_noise(random, survey):
    if random.random() < 0.3:
        return interference.draw_swept_radar(random, survey)
    return interference.draw_noise_peak(random, survey)


class Passing(NamedTuple):
    pulsars: int
    non_pulsars: int


def count_passing(model, table):
    labels = table["label"].filter(model.score(table) >= model.threshold)
    return Passing((labels == "pulsar").sum(), (labels != "pulsar").sum())


def test_a_survey_with_a_radar(tmp_path):
    """With no labels, the radar is rejected, no pulsar is lost, and completeness is right."""
    plan = Plan(92, 0.2, lambda _: SURVEY, draw_radar_or_noise)
    truth = pl.read_csv(write_simulated(plan, 500, tmp_path)).select("id", "label")
    table = candsift.extract(tmp_path, jobs=1).join(truth, "id")
    adapted = candsift.adapt(table.drop("label"), jobs=1)
    adapted.model.save(tmp_path / "ours.joblib")
    model = candsift.load_model(tmp_path / "ours.joblib")
    before, after = count_passing(BUNDLED, table), count_passing(model, table)
    assert before.non_pulsars >= 5 * max(after.non_pulsars, 10)
    assert after.pulsars == before.pulsars
    assert adapted.before["passing"] == before.pulsars + before.non_pulsars
    assert adapted.after["passing"] == pytest.approx(before.pulsars + after.non_pulsars, abs=10)

    ranked = candsift.rank(table, model)
    lowered = ranked.filter(pl.col("reason").str.starts_with("It resembles this survey's RFI"))
    assert len(lowered) == before.non_pulsars - after.non_pulsars

    own = simulate_table(replace(plan, seed=93, pulsar_fraction=1.0), 800).with_row_index("host")
    true = Completeness.from_pulsars(BUNDLED, own, np.empty(0)).overall()
    reported = candsift.completeness(table, count=800, jobs=1).overall()
    assert reported["low_95"] < true["high_68"]
    assert true["low_68"] < reported["high_95"]


class TestLearning:
    """On tables alone, with the survey's own simulated pulsars standing in for injections."""

    @pytest.fixture(scope="class")
    @classmethod
    def parts(cls):
        def simulate(seed, fraction, count, other=interference.draw_swept_radar):
            return simulate_table(Plan(seed, fraction, lambda _: SURVEY, other), count)

        return {
            "injected": simulate(94, 1.0, 2500),
            "pulsars": simulate(95, 1.0, 200),
            "radar": simulate(96, 0.0, 200),
            "noise": simulate(97, 0.0, 300, interference.draw_noise_peak),
        }

    def adapt(self, parts, table, y=None):
        survey = (
            make_unlabelled(table) if y is None else replace(make_unlabelled(table), y=np.array(y))
        )
        simulations = corrections.Simulations(parts["injected"], True, lambda: parts["noise"])
        return corrections.fit_corrections(BUNDLED, survey, simulations)

    def test_candidates_of_one_position_and_dm_are_never_lowered(self, parts):
        """They could be a globular cluster's pulsars, however odd they look."""
        cluster = parts["radar"].with_columns(ra=20.0, dec=20.0, refined_dm=7.3)
        model = self.adapt(parts, pl.concat([cluster, parts["noise"]])).model
        assert count_passing(model, cluster) == count_passing(BUNDLED, cluster)

    def test_pulsars_and_noise_give_it_nothing_to_learn(self, parts):
        table = pl.concat([parts["pulsars"], parts["noise"]])
        adapted = self.adapt(parts, table)
        assert not adapted.helps
        assert adapted.after == adapted.before

    def test_labels_of_one_class_lower_rfi_at_one_position(self, parts):
        radar = parts["radar"].with_columns(ra=20.0, dec=20.0)
        model = self.adapt(parts, radar.head(40), [0] * 40).model
        assert (
            count_passing(model, radar[40:]).non_pulsars
            < count_passing(BUNDLED, radar[40:]).non_pulsars / 3
        )
        assert (
            count_passing(model, parts["pulsars"]).pulsars
            >= count_passing(BUNDLED, parts["pulsars"]).pulsars - 1
        )

    def test_wholly_wrong_labels_lose_hardly_a_pulsar(self, parts):
        table = pl.concat([parts["pulsars"].head(30), parts["radar"].head(30)])
        model = self.adapt(parts, table, [0] * 30 + [1] * 30).model
        unseen = parts["pulsars"][30:]
        assert count_passing(model, unseen).pulsars >= count_passing(BUNDLED, unseen).pulsars - 1

    def test_labelled_pulsars_that_were_missed_are_found(self, parts):
        odd = parts["pulsars"].filter(pl.col("refined_snr") > 12).with_columns(
            refined_log_dispersed_snr=0.0, log_dispersed_snr=0.0, refined_log_sweep_widths=-4.0,
            refined_log_dm=0.0, log_dm=0.0,
        )  # fmt: skip
        model = self.adapt(
            parts, pl.concat([odd[:20], parts["noise"]]), [1] * 20 + [-1] * 300
        ).model
        assert (
            count_passing(BUNDLED, odd[20:]).pulsars
            < 0.2 * len(odd[20:])
            < 0.8 * len(odd[20:])
            < count_passing(model, odd[20:]).pulsars
        )
        assert (
            count_passing(model, parts["noise"]).non_pulsars
            <= count_passing(BUNDLED, parts["noise"]).non_pulsars
        )


def test_each_passing_candidate_is_held_out_with_all_its_neighbours():
    random = np.random.default_rng(0)
    ra, dm, scores = random.uniform(10, 60, 400), random.uniform(20, 80, 400), random.random(400)
    folds = splits.split_by_source(
        pl.DataFrame({"ra": ra, "dec": 0.0, "dm": dm}), scores, scores > 0.9
    )
    for row in np.flatnonzero(scores > 0.9):
        is_near = (np.abs(ra - ra[row]) < 3) & (np.abs(dm / dm[row] - 1) < 0.1)
        assert folds.is_hidden[folds.own[row], is_near].all()
    assert (~folds.is_hidden).sum(axis=1).min() > 100


def test_no_real_pulsar_is_lost(real, tmp_path, outside_data, candsift_cli):
    done = candsift_cli("train", outside_data / "real", "--adapt", "-o", "ours.joblib", "-j", 1)
    assert "(0 labelled)" in done.stdout
    assert "does not help" in done.stderr
    assert (candsift.load_model(tmp_path / "ours.joblib").score(real) == BUNDLED.score(real)).all()


def test_with_no_labels_the_files_are_needed(pointing):
    with pytest.raises(candsift.CandsiftError, match="needs the candidates' files"):
        candsift.adapt(pointing.with_columns(path=pl.col("path") + ".gone"))


def test_score_suggests_it_for_a_large_survey(pointing, tmp_path, candsift_cli):
    for count, is_suggested in ((100, False), (3000, True)):
        write_table(
            tmp_path / "t.csv", [pointing.drop("path").sample(count, with_replacement=True)]
        )
        assert ("--adapt" in candsift_cli("score", "t.csv").stderr) == is_suggested


def test_a_sample_of_files_keeps_the_labelled_ones():
    files = [f"/night/{number}.pfd" for number in range(1000)]
    drawn = Sample(10, 0, frozenset({"7.pfd"})).draw(files)
    assert "/night/7.pfd" in drawn
    assert len(drawn) in (10, 11)
