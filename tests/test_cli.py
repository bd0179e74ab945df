"""The command line works from end to end, explains itself and starts quickly."""

import ast
import io
import json
import os
import pty
import shutil
import subprocess
import sys
from contextlib import suppress
from itertools import count
from types import SimpleNamespace

import polars as pl
import pytest
import typer
from conftest import ROOT
from typer.testing import CliRunner

import candsift
from candsift.cli import COMMANDS, app
from candsift.progress import show_progress

RANKED_COLUMNS = "rank,score,verdict,path,period,dm,snr,known_pulsar,known_harmonic,group,flags"


def list_imported_modules(*arguments):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "candsift", *arguments],
        capture_output=True,
        text=True,
        check=True,
    )
    return {line.split("|")[-1].strip() for line in done.stderr.splitlines()}


def test_extract_then_score(tmp_path, samples, candsift_cli):
    candsift_cli("extract", *samples.glob("prepfold/*.pfd"))
    done = candsift_cli("score", "--model", "gbdt.joblib")
    assert done.stdout.startswith(RANKED_COLUMNS)
    ranked = pl.read_csv(io.StringIO(done.stdout))
    assert ranked["rank"].to_list() == list(range(1, 19))
    assert ranked.equals(ranked.sort("score", "snr", descending=True))
    assert done.stderr.count("--catalog") == 1


def test_all_real_candidates_are_ranked(outside_data, candsift_cli):
    assert len(candsift_cli("score", outside_data / "real").stdout.splitlines()) == 1 + 186


def test_bad_file_is_named_and_the_rest_go_on(tmp_path, samples, candsift_cli):
    (tmp_path / "bad.pfd").write_bytes(b"")
    candsift_cli("extract", "bad.pfd", samples / "prepfold/topo.pfd", status=3)
    done = candsift_cli("score", status=3)
    assert "bad.pfd: is empty" in done.stderr
    assert len(done.stdout.splitlines()) == 2
    candsift_cli("score", "bad.pfd", status=1)


@pytest.mark.parametrize(
    "arguments",
    [
        "score",
        "train",
        "extract a.pfd --shard 3/2",
        "score a.csv -o a.csv",
        "score a.csv -o b.pfd",
        "score a.csv --new-only",
        "train a.csv --classifier magic",
    ],
)
def test_wrong_usage(tmp_path, monkeypatch, arguments):
    (tmp_path / "a.csv").write_text("mine")
    monkeypatch.chdir(tmp_path)
    assert CliRunner().invoke(app, arguments).exit_code == 2
    assert (tmp_path / "a.csv").read_text() == "mine"


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(command):
    assert (
        f"Example:\n    candsift {command} " in CliRunner().invoke(app, [command, "--help"]).output
    )


@pytest.mark.parametrize("command", COMMANDS)
def test_every_option_has_a_sentence_of_help(command):
    for parameter in typer.main.get_command(app).commands[command].params:
        sentences, _, _ = parameter.help.partition(" [default")
        assert sentences[0].isupper() and sentences.endswith("."), parameter.name


def test_no_module_imports_a_command():
    commands = {f"candsift.cli.{name}" for name in COMMANDS}
    for path in ROOT.glob("candsift/cli/*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom):
                imported = {node.module, *(f"{node.module}.{each.name}" for each in node.names)}
                assert not imported & commands, path


def test_version_and_completion(candsift_cli):
    assert candsift_cli("--version").stdout == f"candsift {candsift.__version__}\n"
    asking = {"_CANDSIFT_COMPLETE": "complete_bash", "COMP_WORDS": "candsift sc", "COMP_CWORD": "1"}
    assert candsift_cli(env=os.environ | asking).stdout == "score\n"


def test_help_and_scoring_stay_light(samples):
    assert not {"numpy", "polars"} & list_imported_modules("--help")
    scoring = list_imported_modules("score", samples / "prepfold/topo.pfd")
    assert "onnxruntime" in scoring
    assert not {"sklearn", "matplotlib", "astropy"} & scoring


def test_onnxruntime_starts_no_telemetry(tmp_path, samples):
    table = samples.parent / "tests/released/1/features.csv"
    code = f"import candsift as c; c.load_model().score(c.extract({str(table)!r}))"
    home = {"HOME": str(tmp_path), "PATH": os.environ["PATH"]}
    subprocess.run([sys.executable, "-c", code], env=home, check=True)
    # With telemetry on, it stores a device's identity in the home folder.
    assert list(tmp_path.iterdir()) == []


def test_closed_pipe_is_quiet(samples):
    command = [sys.executable, "-m", "candsift", "score", samples / "pointing"]
    job = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    job.stdout.close()
    assert "pipe" not in job.stderr.read().lower()
    assert job.wait() == 0


def test_terminal_shows_groups_and_names_as_text(tmp_path, samples):
    shutil.copy(samples / "prepfold/topo.pfd", tmp_path / "[red]x.pfd")
    reader, writer = pty.openpty()
    command = [sys.executable, "-m", "candsift", "score", samples / "pointing", tmp_path]
    job = subprocess.Popen(
        command, stdout=writer, stderr=writer, env=os.environ | {"COLUMNS": "100", "TERM": "xterm"}
    )
    os.close(writer)
    screen = b""
    with suppress(OSError):
        while piece := os.read(reader, 4096):
            screen += piece
    assert job.wait() == 0
    for expected in ("Extracting", "P (ms)", "+14", "[red]x.pfd", "multibeam_rfi"):
        assert expected.encode() in screen


def test_missing_extra_says_how_to_install_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(candsift.CandsiftError, match=r'pip install "\.\[cluster\]"'):
        candsift.extract(tmp_path / "a.pfd", scheduler="tcp://127.0.0.1:1")


def test_simulate_train_evaluate_select_info(candsift_cli):
    candsift_cli("simulate", "-n", 240, "-o", "made", "--format", "phcx")
    candsift_cli("simulate", "-n", 120, "-o", "unseen", "--format", "phcx", "--seed", 5)
    candsift_cli("train", "made", "--classifier", "lr", "-o", "own.joblib")
    found = json.loads(candsift_cli("evaluate", "unseen", "--model", "own.joblib", "--json").stdout)
    assert found["tp"] + found["fn"] == 30
    assert found["average_precision"] > 0.7
    chosen = json.loads(
        candsift_cli("select", "--labels", "made/labels.csv", "--selector", "cfs", "--json").stdout
    )
    assert chosen["selected"]
    assert set(chosen["selected"]) < set(chosen["scores"])
    assert "pulsars: 60" in candsift_cli("info", "own.joblib").stdout
    assert "label" in candsift_cli("info", "made/labels.csv").stdout.lower()
    assert "Period" in candsift_cli("info", "made/pulsars/sim0_0000000.phcx").stdout


def test_a_log_shows_the_progress_of_long_work_only(caplog, monkeypatch):
    caplog.set_level("INFO", "candsift")
    monkeypatch.setattr("candsift.progress.time", SimpleNamespace(monotonic=count(0, 20).__next__))
    with show_progress("Extracting", 3000) as advance:
        for _ in range(3):
            advance(1000)
    assert caplog.messages == ["Extracting: 2,000 of 3,000, after 40 s."]
