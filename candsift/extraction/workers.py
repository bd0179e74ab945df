"""Where batches run: in this process, in worker processes, or on a Dask cluster."""

import multiprocessing
import os
import threading
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import Any, Protocol

from candsift.cores import count_workers
from candsift.extraction.batches import Item, Rows, measure_batch
from candsift.extraction.cluster import DaskCluster
from candsift.extraction.first_run import compile_once, load_kernels
from candsift.extraction.processes import start_child_process
from candsift.readers.names import has_candidate_extension

_FILES_WORTH_A_WORKER = 8


class Workers(Protocol):
    deaths: tuple[type[BaseException], ...]
    """What a batch's `result()` raises when its worker has died."""

    @property
    def count(self) -> int: ...
    def submit(self, batch: list[Item]) -> "Future[Rows]": ...
    def close(self) -> None: ...


def start_workers(inputs: Sequence[str], jobs: int | None, scheduler: str | None = None) -> Workers:
    """Call it early. The workers then load their kernels while this process does its own setting
    up, and do not inherit its list of files."""
    if scheduler:
        return DaskCluster(scheduler)
    is_few = len(inputs) < _FILES_WORTH_A_WORKER and all(map(os.path.isfile, inputs))
    if is_few and all(map(has_candidate_extension, inputs)):
        return LocalProcesses(1, jobs, warm=True)
    return LocalProcesses(count_workers(jobs), jobs, warm=not is_few)


class ThisProcess:
    """For a few files from Python, where starting a process would cost more than the work."""

    deaths: tuple[type[BaseException], ...] = ()
    count = 1

    def submit(self, batch: list[Item]) -> "Future[Rows]":
        done: Future[Rows] = Future()
        done.set_result(measure_batch(batch))
        return done

    def close(self) -> None:
        """There is no worker to stop."""


class LocalProcesses:
    """Each worker has a pipe of its own. ProcessPoolExecutor's workers share one, so one death
    fails every batch, and a death in mid-message hangs the pool."""

    deaths: tuple[type[BaseException], ...] = (EOFError, OSError)

    def __init__(self, count: int, jobs: int | None, *, warm: bool) -> None:
        self.count, self._jobs = count, jobs
        self._processes: list[Any] = []
        self._idle: SimpleQueue[Connection] = SimpleQueue()
        self._changing = threading.Lock()
        self._is_closed = False
        if warm:
            compile_once(self._jobs)
        for _ in range(count):
            self._idle.put(self._start(warm))
        self._threads = ThreadPoolExecutor(count)

    def submit(self, batch: list[Item]) -> "Future[Rows]":
        compile_once(self._jobs)
        return self._threads.submit(self._ask, batch)

    def close(self) -> None:
        with self._changing:
            self._is_closed = True
        for process in self._processes:
            process.kill()
        self._threads.shutdown(cancel_futures=True)
        while self._processes:
            self._processes.pop().join()
        while not self._idle.empty():
            self._idle.get().close()

    def _ask(self, batch: list[Item]) -> Rows:
        pipe = self._idle.get()
        try:
            pipe.send(batch)
            return pipe.recv()
        except self.deaths:
            with self._changing:
                if not self._is_closed:
                    pipe = self._start(warm=False)
            raise
        finally:
            self._idle.put(pipe)

    def _start(self, warm: bool) -> Connection:
        ours, theirs = multiprocessing.Pipe()
        with theirs:
            self._processes.append(start_child_process(_serve, theirs, warm))
        return ours


def _serve(pipe: Connection, warm: bool) -> None:
    if warm:
        load_kernels()
    with suppress(EOFError, OSError):
        while True:
            pipe.send(measure_batch(pipe.recv()))
