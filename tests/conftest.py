import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import settings

import candsift

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "data_samples"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    """Compile before any test, so that all processes run the same machine code. One that compiles
    for itself may order its sums otherwise, and some tests compare the last bit."""
    if not hasattr(config, "workerinput"):
        command = [sys.executable, "-m", "candsift", "score", SAMPLES]
        subprocess.run(command, capture_output=True)


@pytest.fixture(scope="session")
def outside_data():
    """Other people's data, which may not be copied into the project."""
    folder = Path(os.environ.get("CANDSIFT_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        problem = "the real test data is absent; CANDSIFT_TEST_DATA names its folder"
        if os.environ.get("CI"):
            pytest.fail(problem)
        pytest.skip(problem)
    return folder


@pytest.fixture(scope="session")
def samples():
    return SAMPLES


@pytest.fixture(scope="session")
def pointing():
    """The features of the simulated seven-beam pointing, with its truth."""
    truth = pl.read_csv(SAMPLES / "pointing/truth.csv")
    table = candsift.extract([SAMPLES / "pointing" / name for name in truth["file"]])
    return table.hstack(truth.drop("file"))


@pytest.fixture(scope="session")
def make_folds(pointing):
    """Return a function that copies a sample fold's row. Give a value for all, or for each."""

    def make(hz, source="A_bright", **columns):
        template = pointing.filter(source=source, harmonic="1/1").sort("snr")[-1]
        columns = {
            "ra": 180.0,
            "dec": -30.0,
            "mjd": 60000.0,
            "duration_s": 600.0,
            "dm": 46.5,
        } | columns
        columns |= {"period": 1 / np.asarray(hz, float), "period_derivative": 0.0}
        columns = dict(
            zip(columns, np.broadcast_arrays(*map(np.atleast_1d, columns.values())), strict=True)
        )
        columns = {name: values.astype(float) for name, values in columns.items()}
        rows = template[[0] * len(columns["period"])].with_columns(**columns)
        refined = [name for name in columns if f"refined_{name}" in rows.columns]
        names = pl.struct("period", "mjd", "ra", "dec").hash().cast(pl.String).str.zfill(20)
        return rows.with_columns(
            pl.col(refined).name.prefix("refined_"),
            topo_period_s="period",
            id="c" + names,
            path="/" + names,
        )

    return make


@pytest.fixture(scope="session")
def real(outside_data):
    """The features of the real candidates, with their labels."""
    labels = pl.read_csv(outside_data / "real/labels.csv")
    table = candsift.extract([outside_data / "real" / name for name in labels["path"]])
    return table.hstack(labels.select("label", "harmonic", true_name="known_pulsar"))


@pytest.fixture(scope="session")
def ghrss(outside_data, tmp_path_factory):
    """The features of four nights of a real survey, with their labels."""
    folder = tmp_path_factory.mktemp("ghrss")
    subprocess.run([sys.executable, outside_data / "ghrss/rebuild.py", folder], check=True)
    data = candsift.attach_labels(candsift.extract(folder), folder / "labels.csv")
    shutil.rmtree(folder)
    return data


@pytest.fixture(autouse=True)
def no_catalogue_from_the_environment(monkeypatch):
    for name in ("PSRCAT_FILE", "PSRCAT_DIR", "PSRCAT_RUNDIR", "PRESTO"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def candsift_cli(tmp_path):
    """Run the command in a process of its own, in the test's folder, and check its exit status."""

    def run(*arguments, status=0, **options):
        command = [sys.executable, "-m", "candsift", *map(str, arguments)]
        options.setdefault("cwd", tmp_path)
        done = subprocess.run(command, capture_output=True, text=True, **options)
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == status, done.stderr
        return done

    return run
