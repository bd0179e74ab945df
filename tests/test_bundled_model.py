from functools import partial

import polars as pl
import pytest

import candsift
from candsift.scoring.metrics import compute_metrics
from candsift.simulation import candidates
from candsift.simulation.survey import Survey, draw_survey
from candsift.training.monotonic import list_monotonic_constraints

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


@pytest.fixture(scope="module")
def model():
    return candsift.load_model()


def test_f1_on_real_candidates(real, model):
    data = candsift.attach_labels(real, label_column="label")
    found = compute_metrics(data.y, model.score(data.table), model.threshold)
    assert (len(data.y), found["fn"]) == (168, 0)
    assert found["f1"] >= 0.98


def test_a_real_survey_at_110_to_1(ghrss, model):
    found = compute_metrics(ghrss.y, model.score(ghrss.table), model.threshold)
    assert (found["tp"], found["fn"]) == (14, 0)
    assert found["fp"] <= 2


def test_the_best_candidates_are_told_apart(real):
    top = candsift.rank(real).head(50)
    assert top["score"].round(3).n_unique() >= 15
    assert top["score"].max() < 0.9995
    assert top["reason"].n_unique() == 50


def test_sample_pulsars_rank_above_noise_and_rfi(samples):
    ranked = candsift.rank(candsift.extract([samples / "prepfold", samples / "pulsarx"]))
    is_other = ranked["path"].str.contains(r"noise\.pfd|/rfi_[^/]*$|12_0000[45]\.ar")
    assert is_other.to_list() == [False] * 23 + [True] * 5
    assert ((ranked["verdict"] == "nonpulsar") == is_other).all()


def test_fundamentals_rank_above_every_non_pulsar(pointing, model):
    scored = pointing.with_columns(score=model.score(pointing))
    fundamentals = scored.filter(label="pulsar", harmonic="1/1")
    assert fundamentals["source"].n_unique() == 3
    assert (
        fundamentals["score"].min()
        > model.threshold
        > scored.filter(label="nonpulsar")["score"].max()
    )


def test_a_very_bright_pulsar_is_found_or_else_flagged(monkeypatch, model):
    monkeypatch.setattr(
        "candsift.simulation.pulsars._draw_snr", lambda random, _: 10 ** random.uniform(2.5, 5)
    )
    table = candidates.simulate_table(candidates.Plan(90, 1.0, lambda _: SURVEY), 200)
    dispersed = table.filter(pl.col("true_dm") > 20, pl.col("period") < 3)
    assert len(dispersed) > 150
    missed = candsift.rank(dispersed, model).filter(verdict="nonpulsar")
    assert len(missed) <= 1
    assert missed["flags"].str.contains("unfamiliar").all()


def test_survey_left_out_of_training(model):
    plan = candidates.Plan(91, 0.3, partial(draw_survey, held_out=True))
    table = candidates.simulate_table(plan, 1200)
    is_clear = (pl.col("true_snr") >= 10) & pl.col("case").is_in(["plain", "mild_rfi"])
    table = table.filter((pl.col("label") == "nonpulsar") | is_clear)
    found = compute_metrics(
        (table["label"] == "pulsar").to_numpy(), model.score(table), model.threshold
    )
    assert found["recall"] > 0.93
    assert found["fpr"] < 0.01


def test_reasons_name_the_cause(pointing):
    ranked = candsift.rank(pointing).join(pointing.select("path", "kind"), "path")
    first = pl.col("reason").str.extract(r"^(.*?)\.( |$)").str.replace_all(r"[\d.]+", "#")
    commonest = dict(ranked.group_by("kind").agg(first.mode().first()).iter_rows())
    assert commonest["mains"] == "It looks like RFI: it is undispersed (DM #)"
    assert commonest["narrowband"] == "It looks like RFI: it covers only #% of the band"
    assert commonest["noise"] == "It could be noise: its S/N is only #"


def test_ranking_in_slices_changes_nothing(pointing, monkeypatch):
    whole = candsift.rank(pointing)
    monkeypatch.setattr("candsift.sifting.judging._ROWS_AT_ONCE", 10)
    assert candsift.rank(pointing, jobs=2).equals(whole)


def test_strange_candidate_is_flagged(pointing, model):
    strange = pointing.head(1).with_columns(**dict.fromkeys(model.graph.features[:3], 140.0))
    assert "unfamiliar" in candsift.rank(strange)["flags"][0]


def test_features_that_count_one_way_never_count_the_other(pointing, model):
    signs = dict(zip(model.features, list_monotonic_constraints(model.features), strict=True))
    assert sum(map(abs, signs.values())) >= 10
    before = model.score(pointing)
    for name, sign in signs.items():
        after = model.score(pointing.with_columns(pl.col(name) + 0.3 * sign))
        assert (after >= before - 1e-6).all(), name
