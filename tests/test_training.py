import os
import pickle
from dataclasses import replace
from typing import get_args

import joblib
import numpy as np
import polars as pl
import pytest
from conftest import ROOT
from sklearn import metrics as reference
from sklearn.linear_model import LogisticRegression

import candsift
from candsift import CandsiftError, Recipe
from candsift.scoring.metrics import compute_metrics
from candsift.training import fitting, recipe
from candsift.training.classifiers import CLASSIFIERS
from candsift.training.resampling import RESAMPLERS
from candsift.training.splits import split_70_30


def make_labelled_data(rows=1500, separation=2.0, seed=0, **columns):
    random = np.random.default_rng(seed)
    y = (random.random(rows) < 0.15).astype(int)
    X = (random.standard_normal((rows, 3)) + separation * y[:, None]) * [1, 1e3, 1e-3] + [0, 5e3, 0]
    X[random.random(X.shape) < 0.05] = np.nan
    return candsift.attach_labels(
        pl.DataFrame(X, ["M1", "L5", "T1"]).with_columns(**columns, label=y)
    )


def test_every_choice_on_the_command_line_exists():
    assert set(get_args(recipe.ClassifierName)) == set(CLASSIFIERS)
    assert set(get_args(recipe.ResamplerName)) == {"none", *RESAMPLERS}


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_saved_model_scores_as_the_fitted_estimator_does(tmp_path, name):
    data, unseen = make_labelled_data(), make_labelled_data(20_000, seed=1)
    fitted = fitting.fit(data, data.features, Recipe(name, folds=2))
    candsift.model_from_estimator(fitted.estimator, fitted.features).save(tmp_path / "m.joblib")
    scores = candsift.load_model(tmp_path / "m.joblib").score(unseen.table)
    known = ~np.isnan(scores)
    assert scores[known] == pytest.approx(fitted.score(unseen)[known], abs=1e-5)
    assert known.mean() > 0.99
    assert compute_metrics(unseen.y, np.nan_to_num(scores), fitted.threshold)["f1"] > 0.8


@pytest.mark.parametrize("resampler", RESAMPLERS)
def test_oversampling_does_not_leak(resampler):
    # With labels that mean nothing, only a leak lets a forest beat random guessing out of fold.
    data = make_labelled_data(600, separation=0)
    fitted = fitting.fit(data, data.features, Recipe("rf", resampler=resampler, folds=3))
    assert reference.roc_auc_score(data.y, fitted.out_of_fold_scores) < 0.6
    assert fitted.out_of_fold_scores.mean() > 1.3 * data.y.mean()


def test_threshold_for_recall_holds_on_unseen_rows():
    unseen = make_labelled_data(20_000, seed=1)
    model = candsift.train(make_labelled_data(6000), Recipe("lr", "none", recall=0.99))
    found = compute_metrics(unseen.y, np.nan_to_num(model.score(unseen.table)), model.threshold)
    assert found["recall"] == pytest.approx(0.99, abs=0.008)


def test_metrics_agree_with_scikit_learns():
    random = np.random.default_rng(0)
    y = random.integers(0, 2, 300)
    scores = (y + 2 * random.random(300)).round(1)
    found = compute_metrics(y, scores, 1.5)
    assert found["f1"] == pytest.approx(reference.f1_score(y, scores >= 1.5))
    assert found["average_precision"] == pytest.approx(reference.average_precision_score(y, scores))
    assert [found[key] for key in ("tn", "fp", "fn", "tp")] == list(
        reference.confusion_matrix(y, scores >= 1.5).ravel()
    )


def test_default_training_on_real_medlat_features(outside_data):
    table = candsift.extract(outside_data / "tables/medlat_lyon8.csv")
    train, test = split_70_30(candsift.attach_labels(table), 0)
    model = candsift.train(train)
    assert compute_metrics(test.y, model.score(test.table), model.threshold)["f1"] > 0.92


class TestRefusals:
    @pytest.fixture(scope="class")
    @classmethod
    def data(cls):
        return make_labelled_data(300, format=pl.lit("pfd"), feature_version=1)

    @pytest.fixture(scope="class")
    @classmethod
    def model(cls, data):
        return candsift.train(data, Recipe("lr", "none"))

    def test_missing_features(self, model, data):
        with pytest.raises(CandsiftError, match="missing from the input: T1"):
            model.score(data.table.drop("T1"))

    def test_dm_curve_features_of_another_format(self, model, data):
        with pytest.raises(CandsiftError, match=r"uses L5.*pfd.*phcx"):
            model.score(data.table.with_columns(format=pl.lit("phcx")))

    def test_another_version_of_the_features(self, model, data):
        with pytest.raises(CandsiftError, match="version 2"):
            model.score(data.table.with_columns(feature_version=2))

    def test_newer_or_damaged_file(self, model, tmp_path):
        model.save(path := tmp_path / "m.joblib")
        stored = joblib.load(path)
        for change, cause in (({"format_version": 99}, "upgrade"), ({"onnx": b"x"}, "checksum")):
            joblib.dump(stored | change, path, protocol=4)
            with pytest.raises(CandsiftError, match=cause):
                candsift.load_model(path)

    def test_row_with_no_features_gets_no_score(self, model, data):
        empty = data.table.head(2).with_columns(pl.col("M1", "L5", "T1") * pl.Series([1.0, np.nan]))
        ranked = candsift.rank(empty, model)
        assert (ranked["score"][1], ranked["flags"][1]) == (None, "unfamiliar")

    def test_too_few_labels(self, data):
        with pytest.raises(CandsiftError, match=r"too few labels.*--adapt"):
            candsift.train(replace(data, y=(np.arange(300) < 2).astype(int)))


def test_loading_a_pickle_runs_nothing(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (tmp_path / "trap.joblib").write_bytes(pickle.dumps({"format": "candsift model", "x": Trap()}))
    joblib.dump(LogisticRegression(), tmp_path / "estimator.joblib", compress=3)
    for name in ("trap", "estimator"):
        with pytest.raises(CandsiftError, match="model_from_estimator"):
            candsift.load_model(tmp_path / f"{name}.joblib")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "choice", [{"resampler": "smot"}, {"selector": "x"}, {"classifier": "x"}, {"recall": 99}]
)
def test_wrong_recipe_is_named(choice):
    with pytest.raises(CandsiftError, match=next(iter(choice))):
        Recipe(**choice)


@pytest.mark.parametrize("classifier", ["gbdt", "lr", "rf"])
@pytest.mark.parametrize("selector", ["none", "kfrg"])
@pytest.mark.parametrize(
    ("name", "group_by"),
    [("sparse", None), ("huge_values", None), ("feature_in_one_survey", "survey")],
)
def test_a_feature_that_some_fold_lacks(name, group_by, selector, classifier):
    data = candsift.attach_labels(
        candsift.extract(ROOT / f"tests/awkward/{name}.csv"), group_by=group_by
    )
    model = candsift.train(data, Recipe(classifier, selector))
    assert reference.roc_auc_score(data.y, np.nan_to_num(model.score(data.table))) > 0.75
