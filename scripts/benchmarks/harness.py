"""Timing of commands and of functions, and inputs of any size."""

import os
import resource
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil
from outside_data import ROOT, outside

CANDSIFT = (sys.executable, "-m", "candsift")


class Usage(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float
    """The resident memory of all its processes, added up."""


def run(
    command: Sequence[object],
    folder: Path,
    *,
    memory: bool = False,
    env: Mapping[str, str] | None = None,
) -> Usage:
    before, started, peak = _children_cpu_s(), time.perf_counter(), 0
    with (folder / "log").open("w") as log:
        job = subprocess.Popen(
            list(map(str, command)), cwd=folder, stdout=subprocess.DEVNULL, stderr=log, env=env
        )
        while memory and job.poll() is None:
            with suppress(psutil.Error):
                parent = psutil.Process(job.pid)
                family = [parent, *parent.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            time.sleep(0.05)
        if job.wait():
            raise SystemExit((folder / "log").read_text())
    return Usage(time.perf_counter() - started, _children_cpu_s() - before, peak / 1e6)


def extract(
    inputs: Path, jobs: int, *, memory: bool = False, env: Mapping[str, str] | None = None
) -> Usage:
    (inputs.parent / "features.h5").unlink(missing_ok=True)
    return run([*CANDSIFT, "extract", inputs, "-j", jobs], inputs.parent, memory=memory, env=env)


def seconds(work: Callable[[], Any], clock: Callable[[], float] = time.perf_counter) -> float:
    started = clock()
    work()
    return clock() - started


def cpu_each(work: Callable[[Path], Any], paths: Sequence[Path]) -> float:
    started = time.process_time()
    for path in paths:
        work(path)
    return (time.process_time() - started) / len(paths)


def drop_from_cache(path: Path) -> None:
    with path.open("rb") as stream:
        os.fsync(stream.fileno())
        os.posix_fadvise(stream.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def linked(sources: Iterable[Path], count: int, folder: Path) -> Path:
    """A folder of `count` hard links to copies of the sources, a thousand to a subfolder."""
    (originals := folder.parent / "originals").mkdir(exist_ok=True)
    copies = [originals / source.name for source in sources]
    for source, copy in zip(sources, copies, strict=True):
        if not copy.exists():
            shutil.copyfile(source, copy)
    for number in range(count):
        if number % 1000 == 0:
            (subfolder := folder / f"{number // 1000:04d}").mkdir(parents=True)
        copy = copies[number % len(copies)]
        os.link(copy, f"{subfolder}/{number:07d}_{copy.name}")
    return folder


def files_of(kind: str) -> list[Path]:
    if kind == "PulsarX":
        return sorted(ROOT.glob("data_samples/pulsarx/*.ar"))
    if kind == "mixed":
        return [path for each in ("LOTAAS", "Medlat", "HTRU", "PulsarX") for path in files_of(each)]
    paths = sorted(outside("real/" + {"HTRU": "htru-s"}.get(kind, kind.lower())).iterdir())
    return [path for path in paths if kind != "LOTAAS" or path.stat().st_size > 820_000]


def report(name: str, text: str) -> None:
    print(f"{name:<50} {text}", flush=True)


def _children_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
