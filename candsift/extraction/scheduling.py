"""Hand batches to the workers, return the results in order, and carry on if a worker dies."""

import logging
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from contextlib import suppress

from candsift.errors import UnreadableError
from candsift.extraction.batches import (
    Item,
    Member,
    Rows,
    count_bytes_held,
    get_path,
    measure_batch,
)
from candsift.extraction.workers import Workers
from candsift.readers.stamps import read_stamp

log = logging.getLogger(__name__)

# A batch should take long enough to repay sending it, but not leave the other workers idle at the
# end. The first are small, as the time that a file takes is not yet known.
_BATCH_SECONDS = 0.1
_FIRST_BATCH_FILES = 4
_MOST_BATCH_FILES = 1000
_MOST_BATCH_BYTES = 8 * 2**20
# Each worker has batches waiting, so that it is not idle while an earlier result is awaited.
_BATCHES_PER_WORKER = 3
# A worker may be killed for another reason than its file, so one death does not condemn the file.
_TRIES_ALONE = 2
# This keeps a clock that has not ticked from causing a division by zero.
_SHORTEST_BATCH_S = 1e-6


def measure_in_order(items: Iterable[Item], workers: Workers) -> Iterator[Rows]:
    """Yield every item's row, in the items' order, holding only a few batches at once."""
    remaining = iter(items)
    batch_size = _FIRST_BATCH_FILES
    pending: deque[tuple[list[Item], Future[Rows]]] = deque()
    while True:
        most_pending = _BATCHES_PER_WORKER * workers.count
        while len(pending) < most_pending:
            batch = _take_batch(remaining, batch_size)
            if not batch:
                break
            pending.append((batch, workers.submit(batch)))
        if not pending:
            return
        batch, future = pending.popleft()
        try:
            rows = future.result()
        except workers.death_errors:
            log.warning("A worker died, so its files are being tried one at a time.")
            for item in batch:
                yield _measure_alone(item, workers)
            continue
        batch_size = _choose_batch_size(batch_size, rows)
        yield rows


def _choose_batch_size(size_so_far: int, latest: Rows) -> int:
    """Return how many files should take `_BATCH_SECONDS`, but at most twice as many as so far."""
    files_per_second = len(latest.paths) / max(latest.seconds, _SHORTEST_BATCH_S)
    ideal_size = max(_BATCH_SECONDS * files_per_second, 1)
    return int(min(ideal_size, 2 * size_so_far, _MOST_BATCH_FILES))


def _take_batch(items: Iterator[Item], size: int) -> list[Item]:
    batch, n_bytes = [], 0
    for item in items:
        batch.append(item)
        n_bytes += count_bytes_held(item)
        if len(batch) >= size or n_bytes >= _MOST_BATCH_BYTES:
            break
    return batch


def _measure_alone(item: Item, workers: Workers) -> Rows:
    """Measure one file as a batch of its own, and record an error if that keeps killing workers."""
    for _ in range(_TRIES_ALONE):
        with suppress(*workers.death_errors):
            return workers.submit([item]).result()
    path = get_path(item)
    error = UnreadableError("killed the worker that read it (out of memory, or a crash)")
    return measure_batch([Member(path, read_stamp(path), error)])
