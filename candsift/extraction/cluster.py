"""Run batches on a Dask cluster."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, NamedTuple

from candsift.errors import CandsiftError
from candsift.extraction.batches import Item, Rows, measure_batch
from candsift.extras import require

log = logging.getLogger(__name__)

# A cluster whose jobs are still queued has no threads yet, but must be given batches to wait for.
_FEWEST_THREADS_ASSUMED = 4
_CLOSE_TIMEOUT_S = 5


class DaskCluster:
    """The workers of the Dask scheduler at an address."""

    def __init__(self, address: str) -> None:
        distributed = require("distributed", extra="cluster", purpose="--scheduler")
        self._address = address
        self.death_errors: tuple[type[BaseException], ...] = (distributed.KilledWorker,)
        try:
            self._client = distributed.Client(address, set_as_default=False)
        except (OSError, ValueError) as error:
            raise CandsiftError(f"{address}: no Dask scheduler answers: {error}") from error
        if not self._client.nthreads():
            log.info("Waiting for the first worker of %s.", address)

    @property
    def count(self) -> int:
        """The number of threads that the cluster has at present."""
        with self._explain_failures():
            n_threads = self._client.scheduler_info().get("total_threads", 0)
        return max(n_threads, _FEWEST_THREADS_ASSUMED)

    def submit(self, batch: list[Item]) -> Any:
        """Send a batch to the cluster, and return an object whose `result()` gives its rows."""
        with self._explain_failures():
            future = self._client.submit(_Task(batch), pure=False)
        return _PendingBatch(future, self._explain_failures)

    def close(self) -> None:
        """Disconnect from the scheduler. The cluster itself keeps running."""
        with suppress(OSError, TimeoutError):
            self._client.close(timeout=_CLOSE_TIMEOUT_S)

    @contextmanager
    def _explain_failures(self) -> Iterator[None]:
        """Turn an exception into a one-line error about the cluster.

        A batch catches the faults of its own files, so whatever is raised here is the cluster's.
        """
        try:
            yield
        except self.death_errors:
            raise
        except Exception as error:
            first_line, _, _ = str(error).partition("\n")
            cause = f"the Dask cluster failed ({type(error).__name__}: {first_line})"
            if isinstance(error, ImportError) or "deserializ" in first_line:
                cause = "the scheduler and its workers all need this version of candsift installed"
            raise CandsiftError(f"{self._address}: {cause}") from error


class _PendingBatch(NamedTuple):
    future: Any
    explain_failures: Callable[[], AbstractContextManager[None]]

    def result(self) -> Rows:
        """Wait for the batch's rows, as a future's `result` does."""
        with self.explain_failures():
            return self.future.result()


class _Task:
    """A batch that Dask cannot look into. In a list, it would test each path for a task's name."""

    def __init__(self, batch: list[Item]) -> None:
        self._batch = batch

    def __call__(self) -> Rows:
        return measure_batch(self._batch)
