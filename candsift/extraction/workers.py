"""Run batches in this process, in worker processes, or on a Dask cluster."""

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

# Fewer candidate files than this get a single worker.
_FILES_WORTH_SEVERAL_WORKERS = 8


class Workers(Protocol):
    """What each of the ways of running batches offers."""

    death_errors: tuple[type[BaseException], ...]
    """What a batch's `result()` raises when its worker has died."""

    @property
    def count(self) -> int:
        """The number of batches that can be measured at once."""

    def submit(self, batch: list[Item]) -> "Future[Rows]":
        """Start measuring a batch, and return the future that will hold its rows."""

    def close(self) -> None:
        """Stop the workers. It does no harm to call this twice."""


def start_workers(inputs: Sequence[str], jobs: int | None, scheduler: str | None = None) -> Workers:
    """Start the workers that suit these inputs, or connect to the Dask `scheduler`.

    Call it early. The workers then load their kernels while this process sets itself up, and they
    do not inherit its list of files.
    """
    if scheduler:
        return DaskCluster(scheduler)
    is_few = len(inputs) < _FILES_WORTH_SEVERAL_WORKERS and all(map(os.path.isfile, inputs))
    if is_few and all(map(has_candidate_extension, inputs)):
        return LocalProcesses(1, jobs, preload=True)
    # A few other files may all be tables, for which no kernel is needed.
    return LocalProcesses(count_workers(jobs), jobs, preload=not is_few)


class ThisProcess:
    """Measures batches with no workers, where starting one would cost more than the work."""

    death_errors: tuple[type[BaseException], ...] = ()
    count = 1

    def submit(self, batch: list[Item]) -> "Future[Rows]":
        """Measure the batch now, and return a future that already holds its rows."""
        done: Future[Rows] = Future()
        done.set_result(measure_batch(batch))
        return done

    def close(self) -> None:
        """Do nothing, as there is no worker to stop."""


class LocalProcesses:
    """A pool of worker processes on this machine, each with a pipe of its own.

    ProcessPoolExecutor's workers share one pipe, so there one death fails every batch, and a death
    in the middle of a message hangs the pool.
    """

    death_errors: tuple[type[BaseException], ...] = (EOFError, OSError)

    def __init__(self, count: int, jobs: int | None, *, preload: bool) -> None:
        """Start `count` workers. With `preload`, they load their kernels before any batch."""
        self.count, self._jobs = count, jobs
        self._processes: list[Any] = []
        self._idle_pipes: SimpleQueue[Connection] = SimpleQueue()
        self._closing_lock = threading.Lock()
        self._is_closed = False
        if preload:
            compile_once(self._jobs)
        for _ in range(count):
            self._idle_pipes.put(self._start_worker(preload))
        self._threads = ThreadPoolExecutor(count)

    def submit(self, batch: list[Item]) -> "Future[Rows]":
        """Queue a batch for the next idle worker."""
        compile_once(self._jobs)
        return self._threads.submit(self._run_on_idle_worker, batch)

    def close(self) -> None:
        """Kill the workers, and cancel the batches that are still waiting."""
        with self._closing_lock:
            self._is_closed = True
        for process in self._processes:
            process.kill()
        self._threads.shutdown(cancel_futures=True)
        while self._processes:
            self._processes.pop().join()
        while not self._idle_pipes.empty():
            self._idle_pipes.get().close()

    def _run_on_idle_worker(self, batch: list[Item]) -> Rows:
        """Send a batch to a worker and wait for its rows. A worker that dies is replaced."""
        pipe = self._idle_pipes.get()
        try:
            pipe.send(batch)
            return pipe.recv()
        except self.death_errors:
            with self._closing_lock:
                if not self._is_closed:
                    pipe = self._start_worker(preload=False)
            raise
        finally:
            self._idle_pipes.put(pipe)

    def _start_worker(self, preload: bool) -> Connection:
        ours, theirs = multiprocessing.Pipe()
        with theirs:
            self._processes.append(start_child_process(_serve_batches, theirs, preload))
        return ours


def _serve_batches(pipe: Connection, preload: bool) -> None:
    if preload:
        load_kernels()
    with suppress(EOFError, OSError):
        while True:
            pipe.send(measure_batch(pipe.recv()))
