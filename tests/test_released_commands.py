"""Every command works on what each release stored, with and without the candidates' files."""

import json
import shutil
from functools import cache

import polars as pl
import pytest
from conftest import ROOT, SAMPLES
from typer.testing import CliRunner

import candsift
from candsift import outputs
from candsift.adapting import adapt
from candsift.cli import app
from candsift.scoring import model
from candsift.tables import read_table

RELEASED = ROOT / "tests/released"
SOME_UNREADABLE = 3


def find_released(*patterns):
    paths = (path for pattern in patterns for path in RELEASED.glob(pattern))
    return sorted(str(path.relative_to(RELEASED)) for path in paths)


def with_and_without_files(*patterns):
    """Try the pointing's files both ways. The others differ from them only in their format."""
    names = find_released(*patterns)
    cases = [(name, "with files") for name in names]
    cases += [(name, "without") for name in names if "pointing" in name]
    return pytest.mark.parametrize(("name", "has_files"), cases, indirect=["has_files"])


_read_model = cache(model.parse_model)


@pytest.fixture(autouse=True)
def make_commands_quick(tmp_path, monkeypatch):
    """Work in an empty folder, simulate few pulsars, and parse each model only once."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(model, "parse_model", _read_model)
    for name in ("_FEWEST_INJECTIONS", "_MOST_INJECTIONS", "_SIMULATED", "_FEWEST_SIMULATED"):
        monkeypatch.setattr(adapt, name, 40)


@pytest.fixture(params=["with files", "without"])
def has_files(request, tmp_path):
    """The files have moved here with their table, or are gone."""
    if request.param == "with files":
        for path in ("pointing", "pulsarx", "prepfold/topo.pfd", "prepfold/noise.pfd", "."):
            (tmp_path / (SAMPLES / path).name).symlink_to(SAMPLES / path)
    return request.param == "with files"


def run(words, status=0):
    jobs = "" if words.startswith("info") else " -j 1"
    done = CliRunner().invoke(app, words + jobs, catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done.stdout


def copy_released(name):
    return shutil.copy(RELEASED / name, ".")


def label_the_pointing():
    """Write labels with the paths that the released files have, and return their option."""
    truth = pl.read_csv(SAMPLES / "pointing/truth.csv")
    truth.select(path="/survey/pointing/" + pl.col("file"), label="label").write_csv("truth.csv")
    return "--labels truth.csv"


@with_and_without_files("*/features.*", "*/pointing.h5", "*/pulsarx.*")
def test_a_table_is_ranked_and_reviewed(name, has_files):
    table = copy_released(name)
    count = int((read_table(table)["error"].fill_null("") == "").sum())
    # These keep a row for a file that could not be read.
    status = SOME_UNREADABLE if name.startswith("1/features") else 0
    assert "Table" in run(f"info {table}")
    assert len(pl.read_csv(run(f"score {table}", status).encode())) == count
    assert pl.read_csv(run(f"sources {table}", status).encode())["detections"].sum() == count
    run(f"review {table} --top 1", status if has_files else SOME_UNREADABLE)


# These commands are slow, so they get only the oldest table and the newest.
@pytest.mark.parametrize("release", "13")
class TestThePointingsTable:
    def test_its_labels_are_learnt_from(self, release):
        given = f"{copy_released(f'{release}/pointing.h5')} {label_the_pointing()}"
        assert json.loads(run(f"evaluate {given} --json"))["tp"] >= 15
        assert run(f"select {given} --selector cfs").split()
        run(f"train {given} --classifier lr --selector cfs -o ours.joblib")
        assert candsift.load_model("ours.joblib").metrics["f1"] > 0.7

    def test_a_model_adapted_to_it_scores_it(self, release, has_files):
        table = copy_released(f"{release}/pointing.h5")
        run(f"train {table} --adapt {label_the_pointing()} -o ours.joblib")
        ranked = pl.read_csv(run(f"score {table} --model ours.joblib").encode())
        assert len(ranked.filter(verdict="pulsar")) >= 15

    def test_commands_that_need_its_files(self, tmp_path, release, has_files):
        table = copy_released(f"{release}/pointing.h5")
        run(f"plot {table} --top 1", 0 if has_files else SOME_UNREADABLE)
        assert len(list(tmp_path.glob("plots/*.png"))) == (1 if has_files else 0)
        if has_files:
            assert "injected pulsars" in run(f"completeness {table} -n 100")
        else:
            with pytest.raises(candsift.CandsiftError, match="needs the candidates' files"):
                run(f"completeness {table} -n 100")
        run(f"extract {table} -o new.csv")
        assert len(read_table("new.csv")) == 63


def test_a_model_adapts_to_tables_of_several_releases():
    tables = f"{copy_released('1/pointing.h5')} {copy_released('3/pulsarx.csv')}"
    run(f"train {tables} --adapt {label_the_pointing()} -o ours.joblib")
    assert len(pl.read_csv(run(f"score {tables} --model ours.joblib").encode())) == 73


@with_and_without_files("*/ranked_*", "*/sources_*")
def test_a_list_is_reviewed_and_may_be_replaced(tmp_path, name, has_files):
    file = copy_released(name)
    assert "List" in run(f"info {file}")
    filters = "--one-per-group --new-only --unflagged --top 1"
    run(f"review {file} {filters}", 0 if has_files else SOME_UNREADABLE)
    assert ('"profile":{' in (tmp_path / "review.html").read_text()) == has_files
    kind = outputs.RANKED_LIST if "ranked" in name else outputs.SOURCE_LIST
    assert outputs.is_of_kind(tmp_path / file, kind)


@pytest.mark.parametrize("name", find_released("*/*_pointing.csv"))
def test_a_list_is_plotted(tmp_path, name, has_files):
    run(f"plot {copy_released(name)} --top 1", 0 if has_files else SOME_UNREADABLE)
    # A source's page gives the list's values even if its files have gone.
    is_drawn = has_files or "sources" in name
    assert len(list(tmp_path.glob("plots/*.png"))) == (1 if is_drawn else 0)


@with_and_without_files("1/pointing.h5", "3/*_pointing.csv")
def test_an_ephemeris_is_made_by_a_sources_name(name, has_files):
    words = f"ephemeris {copy_released(name)} --source J1913+2155 --catalog {SAMPLES / 'psrcat.db'}"
    if has_files:
        assert "F0" in run(words)
    else:
        with pytest.raises(candsift.CandsiftError, match="No such file"):
            run(words)


@pytest.mark.parametrize("name", find_released("**/*.joblib"))
def test_a_model_scores_the_oldest_and_the_newest_table(name):
    assert "Classifier" in run(f"info {RELEASED / name}")
    # That small model has no fallback for a table with no second look.
    for release in "3" if name == "3/adapted.joblib" else "13":
        ranked = run(f"score {RELEASED / release}/pointing.h5 --model {RELEASED / name}")
        assert pl.read_csv(ranked.encode())["score"].count() == 63


@pytest.mark.parametrize("release", "123")
def test_labels_reach_their_candidates(tmp_path, release, has_files):
    table = copy_released("1/features.h5" if release == "1" else "3/pointing.h5")
    given = f"{table} --labels {copy_released(f'{release}/labels.csv')}"
    status = SOME_UNREADABLE if release == "1" else 0
    assert "T1_CAND from its own review" in run(f"score {given}", status)
    assert "T1_CAND" in run(f"sources {given}", status)
    figures = json.loads(run(f"evaluate {given} --json", status))
    assert figures["tp"] + figures["fn"] == 1
    run(f"review {given} --top 1", status if has_files else SOME_UNREADABLE)
    assert '"label":"T1_CAND"' in (tmp_path / "review.html").read_text()
