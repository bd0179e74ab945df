import logging
import sys

import numpy as np
import polars as pl
import pytest
from sklearn.datasets import load_iris

import candsift
from candsift.experiments.published import MEASURES, tabulate_published_measures
from candsift.experiments.study import Study, list_feature_sets
from candsift.experiments.tables import tabulate_ablation
from candsift.features.registry import PAPER_FEATURES
from candsift.training.splits import split_70_30


@pytest.fixture
def small_study(monkeypatch):
    """Leave the study with one classifier that is installed, and four generations."""
    monkeypatch.setitem(sys.modules, "xgboost", None)
    monkeypatch.setattr("candsift.experiments.study.PAPER_CLASSIFIERS", ("dt", "xgboost"))
    monkeypatch.setattr(
        "candsift.selection.genetic.HybridGA.__init__.__kwdefaults__",
        {**candsift.selection.HybridGA.__init__.__kwdefaults__, "generations": 4},
    )


def make_table(names, separations):
    """Return 200 rows of noise, in which the pulsars are offset by these many sigmas."""
    random, y = np.random.default_rng(0), np.arange(200) % 5 == 0
    columns = {name: random.normal(separations.get(name, 0) * y) for name in names}
    paths = [f"/medlat/{'pulsars' if label else 'RFI'}/{n}.phcx" for n, label in enumerate(y)]
    return pl.DataFrame(columns | {"path": paths})


def test_candidates_get_the_papers_experiment_and_our_variants(small_study, tmp_path, caplog):
    caplog.set_level(logging.INFO, "candsift")
    table = make_table([*PAPER_FEATURES, "log_snr"], {"M1": 2.5, "log_snr": 9})
    study = candsift.study(table, tmp_path, repeats=2, seed=7, jobs=1)
    assert "Classifiers: 1 of 2" in caplog.text

    runs = study.tables["runs"].with_columns(pl.col("features").str.split(";"))
    is_ours = pl.col("method").str.contains("our.*features")
    assert set(runs.filter(~is_ours)["features"].explode()) == set(PAPER_FEATURES)
    assert runs.filter(is_ours)["features"].list.contains("log_snr").all()
    assert runs.filter(is_ours)["f1"].min() > runs.filter(method="KFRG")["f1"].max()
    for split in (0, 1):
        chosen = dict(runs.filter(split=split).select("method", "features").rows())
        assert len(chosen["Relief"]) == len(chosen["KFR"]) == 12
        assert set(chosen["KFRG"]) | set(chosen["KFRG, our rule"]) <= set(chosen["KFR"])
    never_kept = study.tables["figure3_relief_scores"].filter(kept=0)["feature"]
    assert (
        study.tables["table7_importance"]
        .filter(pl.col("feature").is_in(never_kept.implode()))["chosen"]
        .max()
        == 0
    )

    kfrg = pl.read_csv(tmp_path / "table4_ablation.csv").filter(classifier="dt", method="KFRG")
    assert kfrg["f1_paper"].item() == 0.972
    assert kfrg["f1"].item() == pytest.approx(runs.filter(method="KFRG")["f1"].mean())
    page = (tmp_path / "report.html").read_text()
    assert f"an F1 of {100 * kfrg['f1'].item():.1f} ±" in page.partition("What was run")[0]
    for text in ("[97.2]", "<th>Seed</th><td>7<", f"candsift {candsift.__version__}", "tuned"):
        assert text in page


def test_a_table_of_other_features_is_studied_on_its_own(small_study, tmp_path):
    make_table(["M1", "L1", "L2", "<b>$x"], {"M1": 4}).write_csv(table := tmp_path / "mine.csv")
    study = candsift.study(table, repeats=2, jobs=1)
    page = study.save(tmp_path / "out").read_text()
    for title in [f"Table {n}." for n in range(3, 8)] + [f"Figure {n}." for n in range(2, 6)]:
        assert title in page
    assert "XGBoost was left out" in page
    assert "mine.csv sha256:" in page
    assert "<b>" not in page
    assert "<" not in study._repr_html_().removeprefix("<iframe").removesuffix("</iframe>")
    sets = pl.read_csv(tmp_path / "out/table5_feature_sets.csv").filter(classifier="mean")
    f1 = dict(sets.select("method", "f1").iter_rows())
    assert min(f1["KFRG"], f1["M1"]) > 0.85 > 0.5 > f1["L1-L2"]
    assert study.tables["table7_importance"].row(0)[:3] == ("M1", 2, 2)
    assert len(study.tables["table6_balancing"].drop_nulls("f1_sd")) == 6
    counts = dict(study.tables["table7_importance"]["feature", "chosen"].rows())
    second = max(sorted(counts.values())[-2], 1)
    named = {name for name in counts if f" {name} in {counts[name]}" in repr(study)}
    assert named == {name for name in counts if counts[name] >= second}
    genetic = study.tables["ga_comparison"].filter(selector="Hybrid GA")
    assert f"Its F1 is {genetic['f1'].item():.1%}" in study.findings[-1]


def test_the_same_runs_always_give_the_same_table():
    random = np.random.default_rng(0)
    runs = pl.DataFrame(
        {"split": split, "classifier": "dt", "method": method}
        | {name: random.random() for name in MEASURES}
        for split in range(5)
        for method in ("Relief", "KFR", "KFRG")
    )
    study = Study(data=None, further_features=[], repeats=5, seed=0, runs=runs)
    assert len({tabulate_ablation(study).write_csv() for _ in range(20)}) == 1


def test_a_set_is_named_for_the_features_that_it_has():
    assert list(list_feature_sets(PAPER_FEATURES)) == ["M1-M6", "L1-L8"]
    assert list(list_feature_sets(["M1", "M3", "L1", "L2", "L3", "L4"])) == ["M1+M3", "L1-L4"]


def test_the_published_figures_are_the_papers(outside_data):
    paper = outside_data.parent / "papers/kfrg.txt"
    if not paper.exists():
        pytest.skip("the paper is not beside the test data")
    text, ours = paper.read_text().lower(), tabulate_published_measures()
    tables = [line.split("\t") for line in text.splitlines() if line.count("\t") == 12]
    rows = [row for row in tables if row[0] in ours["classifier"]]
    methods = [("Relief", "KFR", "KFRG")] * 8 + [("M1-M6", "L1-L8", "KFRG")] * 8
    for (classifier, *cells), names in zip(rows, methods, strict=True):
        for method, printed in zip(names, np.array(cells, float).reshape(3, 4), strict=True):
            own = ours.filter(classifier=classifier, method=method).row(0)[-len(MEASURES) :]
            assert own == pytest.approx(printed / 100)


def test_several_classes_get_the_genetic_comparison(tmp_path, candsift_cli):
    X, y = load_iris(return_X_y=True)
    pl.DataFrame(X).with_columns(species=y).write_csv(tmp_path / "iris.csv")
    assert "--positive" in candsift_cli("study", "iris.csv", "--repeats", 1, "-j", 1).stderr
    found = pl.read_csv(tmp_path / "study/ga_comparison.csv").row(
        by_predicate=pl.col("selector") == "Hybrid GA", named=True
    )
    assert found["accuracy"] > 0.9
    assert found["majority_rate"] == pytest.approx(1 / 3)


def test_grouped_split_keeps_groups_apart():
    table = pl.DataFrame(
        {"M1": np.arange(100.0), "beam": np.arange(100) // 10, "label": np.arange(100) % 2}
    )
    train, test = split_70_30(candsift.attach_labels(table, group_by="beam"), 0)
    assert len(test.y) == 30
    assert not set(train.table["beam"]) & set(test.table["beam"])
