"""Every later release reads all that an earlier one stored, and gives it the same meaning."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from conftest import ROOT

import candsift
from candsift.features.registry import FEATURES
from candsift.readers.formats import READERS
from candsift.tables import read_table, write_table

VERSION_1 = ROOT / "tests/released/1"
VERSION_2 = ROOT / "tests/released/2"
VERSION_3 = ROOT / "tests/released/3"
GOLDEN = pl.read_csv(VERSION_1 / "golden.csv")
GOLDEN_3 = pl.read_csv(VERSION_3 / "golden.csv", infer_schema_length=None)
SCORES = pl.read_csv(VERSION_1 / "models/scores.csv").drop("path")


@pytest.fixture(scope="module")
def measured_now():
    return candsift.extract([ROOT / path for path in GOLDEN["path"]])


@pytest.mark.parametrize("column", GOLDEN.drop("path", "format", "feature_version").columns)
def test_version_1_columns_keep_their_definitions(measured_now, column):
    assert GOLDEN[column].drop_nans().n_unique() > 1
    np.testing.assert_allclose(measured_now[column], GOLDEN[column], rtol=1e-6, atol=1e-7)


@pytest.fixture(scope="module")
def every_format_now():
    return candsift.extract([ROOT / path for path in GOLDEN_3["path"]])


def test_every_feature_and_format_has_golden_values():
    assert set(FEATURES) <= set(GOLDEN_3.columns)
    assert set(GOLDEN_3["format"]) == set(READERS)


@pytest.mark.parametrize("column", GOLDEN_3.drop("path", "format").columns)
def test_version_3_columns_keep_their_definitions(every_format_now, column):
    golden = GOLDEN_3[column].drop_nans()
    assert golden.n_unique() > 1
    # Period derivatives and their errors are tiny, so the floor follows the column's own scale.
    floor = 1e-7 * min(golden.filter(golden != 0).abs().median(), 1)
    np.testing.assert_allclose(every_format_now[column], GOLDEN_3[column], rtol=1e-6, atol=floor)


@pytest.mark.parametrize("sample", ["pointing", "pulsarx"])
def test_the_samples_keep_their_ranks_groups_flags_and_sources(samples, sample):
    catalog = candsift.read_catalog(samples / "psrcat.db") if sample == "pointing" else None
    ranked = candsift.rank(candsift.extract(samples / sample), catalog=catalog)
    for now, name in ((ranked, "ranked"), (candsift.list_sources(ranked), "sources")):
        # A reason may be reworded, and the files lay elsewhere.
        then = pl.read_csv(VERSION_3 / f"{name}_{sample}.csv", infer_schema_length=None)
        then = then.drop("reason", "path", "model", "catalog", "version", strict=False)
        # A match must stay, but its false-alarm probability follows today's test of two signals.
        then = then.drop("known_chance", strict=False)
        for column in then.iter_columns():
            if column.dtype.is_float():
                np.testing.assert_allclose(now[column.name], column, 1e-5, err_msg=column.name)
            else:
                assert to_text(now[column.name]) == to_text(column), column.name


def to_text(column):
    return column.cast(pl.String).fill_null("").to_list()


@pytest.mark.parametrize("name", SCORES.columns)
def test_version_1_models_keep_their_scores(tmp_path, name):
    model = candsift.load_model(VERSION_1 / f"models/{name}.joblib")
    model.save(tmp_path / "again.joblib")
    for each in (model, candsift.load_model(tmp_path / "again.joblib")):
        np.testing.assert_allclose(each.score(GOLDEN), SCORES[name], atol=1e-5)


@pytest.mark.parametrize("extension", ["h5", "csv", "arff"])
def test_files_of_format_version_1_are_read_in_full(extension):
    table = read_table(VERSION_1 / f"features.{extension}")
    data = candsift.attach_labels(table, VERSION_1 / "labels.csv")
    assert (table.width, data.y.tolist()) == (60, [1, 0, 0])
    scores = candsift.load_model(VERSION_1 / "model.joblib").score(data.table)
    assert scores == pytest.approx(np.loadtxt(VERSION_1 / "scores.txt"), abs=1e-5)


def test_an_adapted_model_of_version_2_keeps_its_scores(tmp_path, measured_now):
    candsift.load_model(VERSION_2 / "adapted.joblib").save(tmp_path / "again.joblib")
    scores = pl.read_csv(VERSION_2 / "scores.csv")
    for model in map(
        candsift.load_model, (VERSION_2 / "adapted.joblib", tmp_path / "again.joblib")
    ):
        np.testing.assert_allclose(model.score(measured_now), scores["second_look"], atol=1e-5)
        np.testing.assert_allclose(model.score(GOLDEN), scores["version_1"], atol=1e-5)


def test_a_table_with_ids_and_labels_of_version_2_are_read_in_full():
    table = read_table(VERSION_2 / "features.csv")
    data = candsift.attach_labels(table, VERSION_2 / "labels.csv")
    assert (table.width, data.y.tolist()) == (104, [1, 0, 0])


def test_a_model_and_labels_of_version_3_are_read_in_full(measured_now):
    scores = candsift.load_model(VERSION_3 / "adapted.joblib").score(measured_now)
    np.testing.assert_allclose(scores, pl.read_csv(VERSION_3 / "scores.csv")["score"], atol=1e-5)
    data = candsift.attach_labels(read_table(VERSION_2 / "features.csv"), VERSION_3 / "labels.csv")
    assert data.y.tolist() == [1, 0]


def test_the_bundled_model_gives_a_version_1_table_its_old_verdicts(caplog):
    old, new = candsift.load_model(VERSION_1 / "models/adapted.joblib"), candsift.load_model()
    verdicts = replace(old, corrections=[]).score(GOLDEN) >= old.threshold
    assert 0 < verdicts.sum() < len(verdicts)
    assert ((new.score(GOLDEN) >= new.threshold) == verdicts).all()
    candsift.rank(GOLDEN)
    assert "Run candsift extract" in caplog.text


def test_extract_gives_a_version_1_table_its_second_look(tmp_path, candsift_cli):
    old = GOLDEN.tail(6)
    paths = [str(ROOT / path) for path in old["path"]]
    write_table(tmp_path / "features.h5", [old.with_columns(path=pl.Series(paths))])
    candsift_cli("extract", "features.h5")
    new = read_table(tmp_path / "features.h5")
    assert new["path"].sort().to_list() == sorted(paths)
    assert new["refined_snr"].is_finite().all()
    assert "second look" not in candsift_cli("score").stderr
