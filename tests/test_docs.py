"""Every `sh` and `python` block in docs/ is run, in order, in a folder that has data_samples/."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import ROOT, SAMPLES

from candsift.features.registry import FEATURES

PAGES = sorted((ROOT / "docs").glob("*.md"))
BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
# Stand-ins for SLURM that run a job here, so that the cluster example can be run.
SLURM = {
    "sbatch": 'job=$(cat "$1")\nsetsid bash -c "$job" &>/dev/null &\necho "Submitted job $!"',
    "scancel": 'kill -- "-$1"',
}


@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text())], ids=lambda p: p.stem
)
def test_examples_run(tmp_path, page):
    (tmp_path / "data_samples").symlink_to(SAMPLES)
    (tmp_path / "bin").mkdir()
    for name, script in SLURM.items():
        (tmp_path / "bin" / name).write_text(f"#!/usr/bin/env bash\n{script}\n")
        (tmp_path / "bin" / name).chmod(0o755)
    environment = os.environ | {
        "PATH": os.pathsep.join(
            [str(tmp_path / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]]
        ),
        "DASK_JOBQUEUE__SLURM__SCHEDULER_OPTIONS": str(LOOPBACK),
        "DASK_JOBQUEUE__SLURM__WORKER_EXTRA_ARGS": "['--host', '127.0.0.1', '--no-dashboard']",
    }
    for language, code in BLOCK.findall(page.read_text()):
        command = ["bash", "-euc", code] if language == "sh" else [sys.executable, "-c", code]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=150
        )
        assert done.returncode == 0, f"{code}\n{done.stderr}"
    if page.stem == "tutorial":
        texts = (tmp_path / "new.par").read_text(), page.read_text()
        written, shown = (
            re.findall(r"^(?:F0|F1|DM) +(-?\d\S+)", each, re.MULTILINE) for each in texts
        )
        assert list(map(float, written)) == pytest.approx(list(map(float, shown)), rel=1e-4)
        assert len(written) == 2
        assert "T1_CAND" in (tmp_path / "sources.csv").read_text()


def test_every_feature_is_documented():
    text = (ROOT / "docs/features.md").read_text()
    assert [
        name for name in FEATURES if not re.search(rf"\b{name.removeprefix('refined_')}\b", text)
    ] == []


@pytest.mark.parametrize("page", [ROOT / "README.md", *PAGES], ids=lambda p: p.stem)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []
