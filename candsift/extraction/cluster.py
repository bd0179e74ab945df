"""Batches on a Dask cluster."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, NamedTuple

from candsift.errors import CandsiftError
from candsift.extraction.batches import Item, Rows, measure_batch
from candsift.extras import require

log = logging.getLogger(__name__)


class DaskCluster:
    def __init__(self, address: str) -> None:
        distributed = require("distributed", extra="cluster", purpose="--scheduler")
        self._address = address
        self.deaths: tuple[type[BaseException], ...] = (distributed.KilledWorker,)
        try:
            self._client = distributed.Client(address, set_as_default=False)
        except (OSError, ValueError) as error:
            raise CandsiftError(f"{address}: no Dask scheduler answers: {error}") from error
        if not self._client.nthreads():
            log.info("Waiting for the first worker of %s.", address)

    @property
    def count(self) -> int:
        with self._faults_named():
            return max(self._client.scheduler_info().get("total_threads", 0), 4)

    def submit(self, batch: list[Item]) -> Any:
        with self._faults_named():
            return _Pending(self._client.submit(_Task(batch), pure=False), self._faults_named)

    def close(self) -> None:
        with suppress(OSError, TimeoutError):
            self._client.close(timeout=5)

    @contextmanager
    def _faults_named(self) -> Iterator[None]:
        """A batch catches its own files' faults, so whatever else is raised is the cluster's."""
        try:
            yield
        except self.deaths:
            raise
        except Exception as error:
            first_line = str(error).partition("\n")[0]
            cause = f"the Dask cluster failed ({type(error).__name__}: {first_line})"
            if isinstance(error, ImportError) or "deserializ" in first_line:
                cause = "the scheduler and its workers all need this version of candsift installed"
            raise CandsiftError(f"{self._address}: {cause}") from error


class _Pending(NamedTuple):
    future: Any
    faults_named: Callable[[], AbstractContextManager[None]]

    def result(self) -> Rows:
        with self.faults_named():
            return self.future.result()


class _Task:
    """Keeps a batch whole. Dask would search a list's every path for the name of a task."""

    def __init__(self, batch: list[Item]) -> None:
        self._batch = batch

    def __call__(self) -> Rows:
        return measure_batch(self._batch)
