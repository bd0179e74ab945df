"""No output destroys another kind of file, and a ranked list is read back as it was meant."""

import json
import shutil

import polars as pl
import pytest
from conftest import ROOT, SAMPLES
from typer.testing import CliRunner

import candsift
from candsift.cli import app
from candsift.lists.files import parse_ranked, write_ranked
from candsift.tables import read_table

FOLD = SAMPLES / "prepfold/topo.pfd"


@pytest.fixture(scope="module")
def ranked():
    return candsift.rank(candsift.extract(SAMPLES / "pulsarx"))


@pytest.fixture
def run(tmp_path, monkeypatch, ranked):
    """Return a function that runs a command in a folder that has one file of each kind."""
    monkeypatch.chdir(tmp_path)
    shutil.copyfile(FOLD, "a.pfd")
    for name in ("features.h5", "features.csv", "labels.csv", "model.joblib"):
        shutil.copyfile(ROOT / "tests/released/1" / name, name)
    write_ranked(ranked, tmp_path / "ranked.csv")
    write_ranked(ranked.with_columns(mine=1), tmp_path / "labelled.csv")
    (tmp_path / "report.html").write_text("<!doctype html><title>Mine</title>")
    return lambda words: CliRunner().invoke(app, words.format(fold=FOLD)).exit_code


@pytest.mark.parametrize(
    "words",
    [
        *(f"score {{fold}} -o {name}" for name in ("labels.csv", "features.csv", "labelled.csv")),
        *(f"extract {{fold}} -o {name}" for name in ("labels.csv", "ranked.csv")),
        *(
            f"review ranked.csv -o {name}"
            for name in ("labels.csv", "features.h5", "a.pfd", "report.html")
        ),
        *(
            f"score {{fold}} --{how} {name}"
            for how in ("pics", "candyjar")
            for name in ("a.pfd", "labels.csv")
        ),
        *(
            f"train features.h5 --labels labels.csv -o {name}"
            for name in ("features.h5", "features.csv")
        ),
        "train --labels labels.csv --adapt -o features.h5",
        "select features.h5 --selector ga --fitness-plot a.pfd",
        "simulate -n 1 -o .",
        "study features.h5 -o .",
        "score {fold} -o new.csv --pics new.csv",
        "score features.csv -o features.csv --force",
    ],
)
def test_a_file_of_another_kind_is_not_replaced(run, tmp_path, words):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert run(words) != 0
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    "words",
    [
        *(
            f"score {{fold}} -o new.{extension}"
            for extension in ("csv", "tsv", "json", "jsonl", "parquet")
        ),
        *(f"extract {{fold}} -o new.{extension}" for extension in ("csv", "arff", "h5")),
        "score {fold} --pics new.txt",
        "score {fold} --candyjar new.csv",
        "review ranked.csv -o new.html",
    ],
)
def test_an_empty_file_its_own_kind_or_with_force_any_is_replaced(run, tmp_path, words):
    output = tmp_path / words.split()[-1]
    output.touch()
    assert (run(words), run(words)) == (0, 0)
    output.write_text("mine")
    assert (run(words), run(words + " --force")) == (2, 0)
    assert output.stat().st_size > 30


@pytest.mark.parametrize("extension", ["json", "jsonl", "parquet", "tsv"])
def test_each_format_is_what_its_name_says_and_is_read_back(tmp_path, ranked, extension):
    path = tmp_path / f"r.{extension}"
    write_ranked(ranked, path)
    readers = {
        "json": lambda: pl.DataFrame(json.loads(path.read_text())),
        "jsonl": lambda: pl.DataFrame(map(json.loads, path.read_text().splitlines())),
        "parquet": lambda: pl.read_parquet(path),
        "tsv": lambda: pl.read_csv(path, separator="\t"),
    }
    for table in (readers[extension](), parse_ranked(read_table(path), path)):
        assert table.select("id", "score").equals(ranked.select("id", "score"))


@pytest.mark.parametrize("form", ["sorted by DM", "total first", "total as path"])
def test_a_list_that_was_through_a_spreadsheet_gives_the_best_first(tmp_path, ranked, form):
    path = tmp_path / "ranked.csv"
    write_ranked(ranked.sort("dm"), path)
    header, *lines = path.read_text().splitlines()
    lines += {"total first": ["Total,7.5"], "total as path": [",7.5,,Total"]}.get(form, [])
    path.write_text("\n".join([header, *lines]))
    assert parse_ranked(read_table(path), path)["id"].to_list() == ranked["id"].to_list()


def test_a_list_says_what_made_it(tmp_path, candsift_cli):
    candsift_cli("score", FOLD, "--catalog", SAMPLES / "psrcat.db", "-o", "ranked.csv")
    row = pl.read_csv(tmp_path / "ranked.csv").row(0, named=True)
    assert row["candsift_version"] == candsift.__version__
    assert row["threshold"] == pytest.approx(candsift.load_model().threshold, abs=1e-6)
    assert row["model"].startswith("gbdt.joblib sha256:")
    assert row["catalogs"].startswith("psrcat.db sha256:")


def test_a_beam_with_no_candidates(tmp_path, candsift_cli, ranked):
    (tmp_path / "beam").mkdir()
    candsift_cli("score", "beam", status=1)
    exports = ["--pics", "pics.txt", "--candyjar", "jar.csv"]
    done = candsift_cli("score", "beam", "--allow-empty", *exports)
    assert done.stdout == ",".join(ranked.columns) + "\n"
    candsift_cli("extract", "beam", "--allow-empty")
    assert candsift_cli("score", "--allow-empty").stdout == done.stdout
    candsift_cli("score", "baem", "--allow-empty", status=1)
