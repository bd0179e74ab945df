"""Unattended runs: adding to a table, killed jobs, full disks, dying workers and clusters."""

import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress

import h5py
import polars as pl
import psutil
import pytest
from conftest import SAMPLES
from distributed import Client, LocalCluster
from polars.testing import assert_frame_equal

import candsift
from candsift.cores import count_workers
from candsift.extraction.shards import Shard
from candsift.tables import read_table, write_table

FOLDS = sorted(SAMPLES.glob("pointing/*.pfd"))
# The same command, but slowed and saving often, so that a short run can be cut anywhere.
SLOWED = """
import time, candsift.cli, candsift.extraction.store as store, candsift.readers.files as files
store._SAVE_EVERY_S = 0.05
read = files.read_file_bytes
files.read_file_bytes = lambda path: time.sleep(0.004) or read(path)
candsift.cli.main()
"""


def link_night(folder, count):
    """Fill a folder with `count` links to the sample folds, and one broken file."""
    folder.mkdir()
    for number in range(count):
        (folder / f"{number:05d}.pfd").symlink_to(FOLDS[number % len(FOLDS)])
    (folder / "00007-broken.pfd").write_bytes(b"broken")
    return folder


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    return link_night(tmp_path_factory.mktemp("survey") / "night", 1500)


@pytest.fixture(scope="module")
def uninterrupted(night):
    """The table that one run over the night gives, if nothing goes wrong."""
    candsift.extract_to_file(night, night.parent / "uninterrupted.h5")
    return read_table(night.parent / "uninterrupted.h5")


def start_slowed(*arguments):
    command = [sys.executable, "-c", SLOWED, "extract", "-j", "2", *map(str, arguments)]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def count_parts(table):
    return len(list(table.parent.glob(f"{table.name}.parts/*.arrow")))


def test_adding_skips_unchanged_files_and_redoes_changed_ones(tmp_path, candsift_cli):
    for name, fold in zip("abc", FOLDS, strict=False):
        shutil.copyfile(fold, tmp_path / f"{name}.pfd")
    candsift_cli("extract", "a.pfd", "b.pfd")
    with h5py.File(tmp_path / "features.h5", "a") as file:
        file["mine"] = [1.5, 2.5]
    shutil.copyfile(FOLDS[9], tmp_path / "b.pfd")
    summary = candsift_cli("extract", ".").stderr
    assert "Extracted 2 candidates into features.h5. Of those, 1 had changed" in summary
    assert "Skipped 1 unchanged candidate." in summary
    table = read_table(tmp_path / "features.h5")
    assert table["dm"].to_list() == [candsift.read(FOLDS[i]).dm for i in (0, 9, 2)]
    assert table["mine"].fill_nan(None).to_list() == [1.5, None, None]

    (tmp_path / "a.pfd").unlink()
    candsift_cli("extract", "a.pfd", status=3)
    assert_frame_equal(read_table(tmp_path / "features.h5"), table)
    assert sorted(os.listdir(tmp_path)) == ["b.pfd", "c.pfd", "features.h5"]


@pytest.mark.parametrize("column", ["log_snr", "ra", "file_bytes"])
def test_a_row_that_lacks_a_column_is_stale(tmp_path, column):
    path = tmp_path / "features.h5"
    candsift.extract_to_file(FOLDS[:3], path)
    whole = read_table(path)
    with h5py.File(path, "a") as file:
        del file[column]
    # The rows that this run is not given stay stale, although the column is back.
    assert candsift.extract_to_file(FOLDS[0], path).changed == 1
    assert candsift.extract_to_file(FOLDS[:3], path).changed == 2
    assert_frame_equal(read_table(path), whole)


def test_a_row_that_lacks_a_feature_is_not_scored_as_if_it_were_unknown(tmp_path):
    table = candsift.extract(FOLDS[:4])
    write_table(tmp_path / "a.csv", [table.head(1)])
    write_table(tmp_path / "b.csv", [table.tail(3).drop("log_period")])
    with pytest.raises(candsift.CandsiftError, match="log_period, which 3 rows"):
        candsift.rank(candsift.extract([tmp_path / "a.csv", tmp_path / "b.csv"]))


def test_a_shard_may_be_given_as_text(tmp_path):
    done = [candsift.extract_to_file(FOLDS, tmp_path / "t.h5", shard=f"{n}/2") for n in (1, 2)]
    assert 0 < done[0].extracted == len(FOLDS) - done[1].extracted
    with pytest.raises(candsift.CandsiftError, match="I/N"):
        candsift.extract_to_file(FOLDS, tmp_path / "t.h5", shard="half")


def test_a_mistyped_name_does_not_empty_a_csv(tmp_path):
    (tmp_path / "table.csv").write_text("path,M1")
    with pytest.raises(candsift.CandsiftError, match="left as it was"):
        candsift.extract_to_file(tmp_path / "typo.pfd", tmp_path / "table.csv")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["path,M1"]


def test_shard_with_no_files_writes_an_empty_table(tmp_path):
    for number in (0, 1):
        candsift.extract_to_file(FOLDS[0], tmp_path / f"{number}.h5", shard=Shard(number, 2))
    assert len(candsift.extract([tmp_path / "0.h5", tmp_path / "1.h5"])) == 1


def test_someone_elses_hdf5_file_is_not_overwritten(tmp_path):
    with h5py.File(tmp_path / "theirs.h5", "w") as file:
        file["data"] = [1, 2]
    with pytest.raises(candsift.CandsiftError, match="not a candsift table"):
        candsift.extract_to_file(FOLDS[0], tmp_path / "theirs.h5")


def test_unreadable_file_is_recorded(uninterrupted):
    assert len(uninterrupted) == 1501
    unreadable = uninterrupted.filter(pl.col("error") != "")
    assert unreadable["path"].item().endswith("broken.pfd")


def test_killed_at_random_moments(tmp_path, night, uninterrupted):
    table, rng = tmp_path / "features.h5", random.Random(0)
    for kill in (signal.SIGKILL, signal.SIGINT, signal.SIGKILL, signal.SIGTERM):
        before, job = count_parts(table), start_slowed(night, "-o", table)
        wait_until(lambda before=before: count_parts(table) > before)
        time.sleep(rng.uniform(0, 0.25))
        assert len(psutil.Process(job.pid).children()) >= 2
        (os.killpg if kill == signal.SIGINT else os.kill)(job.pid, kill)
        # The pipe closes only once the workers, which share it, have ended too.
        assert "Traceback" not in job.communicate(timeout=60)[1]
        assert job.returncode not in (0, 3)
    summary = candsift.extract_to_file(night, table)
    assert summary.resumed
    assert 0 < summary.unchanged < 1500
    assert_frame_equal(read_table(table), uninterrupted, check_exact=True)
    assert os.listdir(tmp_path) == ["features.h5"]


def test_killed_while_the_table_is_being_replaced(tmp_path, night, uninterrupted):
    table = tmp_path / "features.h5"
    candsift.extract_to_file(night / "00000.pfd", table)
    die = "import os, candsift.tables.hdf5 as h; h._append_to_column = lambda *_: os._exit(9)"
    command = [sys.executable, "-c", die + SLOWED, "extract", night, "-o", table]
    assert subprocess.run(command).returncode == 9
    assert len(read_table(table)) == 1
    assert candsift.extract_to_file(night, table).unchanged > 1000
    assert_frame_equal(read_table(table), uninterrupted)
    assert os.listdir(tmp_path) == ["features.h5"]


def test_a_full_disk_leaves_the_old_table(tmp_path, night, uninterrupted, candsift_cli):
    candsift_cli("extract", night / "00000.pfd")
    size = (tmp_path / "features.h5").stat().st_size + 1000
    full = candsift_cli(
        "extract",
        night,
        status=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size)),
    )
    assert "cannot be written" in full.stderr
    assert len(read_table(tmp_path / "features.h5")) == 1
    candsift_cli("extract", night, status=3)
    assert_frame_equal(read_table(tmp_path / "features.h5"), uninterrupted)


def test_two_jobs_writing_one_table(tmp_path, night, uninterrupted):
    table = tmp_path / "features.h5"
    jobs = [start_slowed(night, "-o", table, "--shard", f"{number}/2") for number in (1, 2)]
    assert "Waiting for another job" in "".join(job.communicate()[1] for job in jobs)
    assert_frame_equal(read_table(table).sort("path"), uninterrupted.sort("path"))


@pytest.mark.skipif(sys.platform != "linux", reason="workers inherit the fault only by fork")
def test_dying_worker_costs_only_the_file_that_killed_it(monkeypatch, night, uninterrupted):
    from candsift.readers import files

    read = files.read_file_bytes
    monkeypatch.setattr(
        files, "read_file_bytes", lambda path: os._exit(1) if "00100" in path else read(path)
    )
    table = candsift.extract(night, jobs=2)
    is_killer = pl.col("path").str.contains("00100")
    assert "killed the worker" in table.filter(is_killer)["error"].item()
    assert_frame_equal(
        table.filter(~is_killer).sort("path"), uninterrupted.filter(~is_killer).sort("path")
    )


def test_dask_cluster_that_loses_a_worker(tmp_path):
    night = link_night(tmp_path / "night", 8000)
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        Client(cluster) as client,
    ):
        victim, pid = client.run(os.getpid).popitem()
        command = [
            "extract",
            night,
            "-o",
            tmp_path / "dask.h5",
            "--scheduler",
            cluster.scheduler_address,
        ]
        job = subprocess.Popen([sys.executable, "-m", "candsift", *command])
        wait_until(
            lambda: cluster.scheduler.n_tasks > 20 and cluster.scheduler.workers[victim].processing
        )
        os.kill(pid, signal.SIGKILL)
        assert job.poll() is None
        assert job.wait(120) == 3
    candsift.extract_to_file(night, tmp_path / "local.h5")
    assert_frame_equal(read_table(tmp_path / "dask.h5"), read_table(tmp_path / "local.h5"))


@pytest.mark.parametrize("first", [0, 1])
def test_every_file_is_in_exactly_one_shard(first):
    paths = [f"/night/cand_{number}.pfd" for number in range(4000)]
    shards = [set(filter(Shard(first + number, 4).includes, paths)) for number in range(4)]
    assert sum(map(len, shards)) == len(set().union(*shards)) == 4000
    assert min(map(len, shards)) > 900


def test_score_groups_across_shards(tmp_path, samples, candsift_cli):
    for number in (1, 2):
        candsift_cli("extract", samples / "pointing", "--shard", f"{number}/2")
    sharded = candsift_cli("score", "features.1-of-2.h5", "features.2-of-2.h5")
    assert sharded.stdout == candsift_cli("score", samples / "pointing").stdout


@pytest.mark.parametrize("extension", ["h5", "csv"])
def test_a_missing_or_mismatched_shard_is_named(tmp_path, samples, candsift_cli, extension):
    def extract_shard(name, number, folder="pointing"):
        candsift.extract_to_file(samples / folder, tmp_path / f"{name}.{extension}", shard=number)
        return f"{name}.{extension}"

    some = [extract_shard("a", "1/3"), extract_shard("c", "3/3")]
    assert "Shard 2/3 is missing" in candsift_cli("score", *some, status=3).stderr
    for odd in (extract_shard("b", "2/4"), extract_shard("d", "2/3", "prepfold")):
        assert "do not match" in candsift_cli("score", *some, odd, status=3).stderr
    candsift_cli("extract", *some, "-o", "joined.h5", status=3)
    candsift_cli("score", "joined.h5", status=3)
    assert (
        len(candsift_cli("score", "joined.h5", extract_shard("e", "2/3")).stdout.splitlines()) == 64
    )


@pytest.mark.parametrize(
    "words",
    [
        "simulate -n 5000",
        "plot {samples}/pointing",
        "study {samples}/pointing --labels {samples}/pointing/truth.csv",
    ],
)
def test_sigterm_ends_the_workers_too(tmp_path, samples, words):
    command = [sys.executable, "-m", "candsift", *words.format(samples=samples).split(), "-j", "2"]
    job = subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True)

    def list_busy_workers():
        with suppress(psutil.Error):
            children = psutil.Process(job.pid).children()
            return [
                c for c in children if "Loky" in " ".join(c.cmdline()) and c.cpu_times().user > 0.5
            ]

    wait_until(list_busy_workers)
    family = psutil.Process(job.pid).children(recursive=True)
    job.terminate()
    # The pipe closes only once all that share it have ended.
    assert "Traceback" not in job.communicate(timeout=30)[1]
    assert job.returncode == 128 + signal.SIGTERM
    wait_until(lambda: not any(c.is_running() and c.status() != "zombie" for c in family), 10)


@pytest.mark.parametrize("fault", ["dies", "lacks candsift"])
def test_a_failing_dask_scheduler_is_one_line(tmp_path, fault):
    night = link_night(tmp_path / "night", 8000)
    hide = "" if fault == "dies" else "import sys; sys.modules['candsift'] = None\n"
    serve = (
        "import time, distributed\n"
        "cluster = distributed.LocalCluster(n_workers=1, processes=False, protocol='tcp',"
        " host='127.0.0.1', dashboard_address=None)\n"
        "print(cluster.scheduler_address, flush=True)\n"
        "while cluster.scheduler.n_tasks < 9: time.sleep(0.01)\n"
    )
    code = hide + serve + ("import os; os._exit(1)" if fault == "dies" else "time.sleep(99)")
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    with subprocess.Popen([sys.executable, "-c", code], cwd=tmp_path, **options) as cluster:
        address = cluster.stdout.readline().strip()
        command = [sys.executable, "-m", "candsift", "extract", night, "--scheduler", address]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
        cluster.kill()
    lines = [line for line in done.stderr.splitlines() if "broken.pfd" not in line]
    assert (done.returncode, len(lines)) == (1, 1), done.stderr
    assert address in lines[0]
    assert ("candsift installed" in lines[0]) == (fault != "dies")


def test_worker_count_respects_the_allocation(monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    assert (count_workers(), count_workers(3)) == (1, 3)


def test_many_processes_on_a_cold_cache_leave_the_package_untouched(tmp_path):
    package = shutil.copytree(
        candsift.__path__[0], tmp_path / "candsift", ignore=shutil.ignore_patterns("__pycache__")
    )
    before = set(package.rglob("*"))
    # A cache under a plain file cannot be made, even by root.
    caches = [tmp_path / "cache", tmp_path / "cache", package / "errors.py"]
    environment = os.environ | {"NUMBA_CACHE_DIR": "", "PYTHONDONTWRITEBYTECODE": "1"}
    jobs = [
        subprocess.Popen(
            [sys.executable, "-m", "candsift", "extract", FOLDS[0], "-o", f"{number}.csv"],
            cwd=tmp_path,
            env=environment | {"XDG_CACHE_HOME": str(cache)},
            stderr=subprocess.PIPE,
            text=True,
        )
        for number, cache in enumerate(caches)
    ]
    for job in jobs:
        assert "Compiling" in job.communicate()[1]
        assert job.returncode == 0
    assert len({(tmp_path / f"{number}.csv").read_text() for number in range(3)}) == 1
    assert set(package.rglob("*")) == before
