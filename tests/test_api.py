"""`evaluate` and `plot` work from Python on files, tables and candidates."""

import json
import subprocess
import sys

import pytest
from conftest import SAMPLES

import candsift

TRUTH = SAMPLES / "pointing/truth.csv"


def test_evaluate_gives_what_the_command_does_from_files_or_a_table(pointing, candsift_cli):
    printed = json.loads(candsift_cli("evaluate", "--labels", TRUTH, "--json").stdout)
    assert printed["tp"] + printed["fn"] == 17
    for figures in (
        candsift.evaluate(SAMPLES / "pointing", labels=TRUTH),
        candsift.evaluate(pointing, "gbdt.joblib"),
        candsift.evaluate(candsift.attach_labels(pointing), candsift.load_model()),
    ):
        assert figures == pytest.approx(printed)


def test_unlabelled_rows_are_not_counted_as_pulsars(pointing, tmp_path):
    (tmp_path / "one.csv").write_text(f"id,label\n{pointing['id'][0]},rfi\n")
    data = candsift.attach_labels(pointing, tmp_path / "one.csv", keep_unlabelled=True)
    assert [candsift.evaluate(data)[name] for name in ("tp", "fp", "fn", "tn")] == [0, 0, 0, 1]


def test_plot_takes_a_path_a_candidate_or_a_row(pointing):
    best = candsift.rank(pointing)[0]
    path = best["path"].item()
    figures = [
        candsift.plot(each) for each in (path, candsift.read(path), best, best.row(0, named=True))
    ]
    for figure in figures:
        assert f"Score {best['score'].item():.3f}: pulsar" in figure.texts[1].get_text()
    assert len(set(figures)) == 4
    with pytest.raises(candsift.CandsiftError, match="one row"):
        candsift.plot(pointing)


def test_a_notebook_can_show_a_plot_without_pyplot():
    code = (
        "import sys, candsift;"
        f"png = candsift.plot({str(SAMPLES / 'prepfold/topo.pfd')!r})._repr_png_();"
        "sys.exit(png[1:4] != b'PNG' or 'matplotlib.pyplot' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
