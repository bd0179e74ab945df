"""Converting a user's own estimator, and the model as an object and as a file."""

import pickle
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

import candsift
from candsift import CandsiftError, model_from_estimator
from candsift.scoring.model import parse_model

IS_PULSAR = np.arange(90) % 3 == 0
X = np.random.default_rng(0).standard_normal((90, 2)) + 5 * IS_PULSAR[:, None]
TABLE = pl.DataFrame(X, ["a", "b"])


@pytest.mark.parametrize("kind", [LogisticRegression, RandomForestClassifier])
@pytest.mark.parametrize(
    ("pulsar", "other", "positive"),
    [("pulsar", "rfi", None), (1, -1, None), (True, False, None), ("a", "b", "a"), (2, 1, 2)],
)
def test_pulsars_rank_first_whatever_their_class_is_called(tmp_path, kind, pulsar, other, positive):
    estimator = kind().fit(X, np.where(IS_PULSAR, pulsar, other))
    model_from_estimator(estimator, ["a", "b"], positive=positive).save(tmp_path / "m.joblib")
    assert ((candsift.load_model(tmp_path / "m.joblib").score(TABLE) > 0.5) == IS_PULSAR).all()


@pytest.mark.parametrize(
    ("estimator", "cause"),
    [
        (SVC().fit(X, IS_PULSAR), "no probabilities"),
        (LogisticRegression().fit(X, np.arange(90) % 3), "two classes"),
        (LogisticRegression().fit(X, IS_PULSAR + 1), "positive="),
        (LogisticRegression().fit(X[:, :1], IS_PULSAR), "takes 1 features"),
        (LogisticRegression().fit(TABLE.select("b", "a"), IS_PULSAR), "order b, a"),
        (LogisticRegression(), "not a fitted"),
    ],
)
def test_estimator_that_would_rank_wrongly_is_refused(estimator, cause):
    with pytest.raises(CandsiftError, match=cause):
        model_from_estimator(estimator, ["a", "b"])


def test_conversion_is_checked_against_the_estimator():
    estimator = LogisticRegression().fit(X, IS_PULSAR)
    own = estimator.predict_proba
    estimator.predict_proba = lambda rows: own(-rows)
    with pytest.raises(CandsiftError, match="other scores"):
        model_from_estimator(estimator, ["a", "b"])


def test_a_flipped_bit_anywhere_is_noticed(tmp_path):
    estimator = LogisticRegression().fit(X, IS_PULSAR)
    model_from_estimator(estimator, ["a", "b"], 0.778).save(tmp_path / "m.joblib")
    data = (tmp_path / "m.joblib").read_bytes()
    for bit in range(8 * len(data)):
        flipped = bytearray(data)
        flipped[bit // 8] ^= 1 << bit % 8
        with pytest.raises(CandsiftError):
            parse_model(bytes(flipped))


def test_model_pickles_and_prints_as_a_line(pointing):
    model = candsift.load_model()
    scores = model.score(pointing)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).score(pointing), scores)
    assert len(repr(model)) < 100


def test_broken_skl2onnx_stops_only_training(tmp_path):
    (tmp_path / "skl2onnx.py").write_text("raise AttributeError('made for another scikit-learn')")
    TABLE.with_columns(label=IS_PULSAR.astype(int)).write_csv(tmp_path / "t.csv")

    def run(*arguments):
        command = [sys.executable, *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert run("-m", "candsift", "select", "t.csv", "--selector", "cfs").returncode == 0
    assert run("-c", "import candsift.experiments.report").returncode == 0
    assert "needs skl2onnx" in run("-m", "candsift", "train", "t.csv").stderr
