"""Feed batches to workers, keep their order, and outlive the death of any worker."""

import logging
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from contextlib import suppress

from candsift.errors import UnreadableError
from candsift.extraction.batches import Item, Member, Rows, get_path, measure_batch
from candsift.extraction.workers import Workers
from candsift.readers.stamps import read_stamp

log = logging.getLogger(__name__)

_BATCH_SECONDS = 0.1
_MOST_BATCH_FILES = 1000
_MOST_BATCH_BYTES = 8 << 20
_TRIES_ALONE = 2


def measure_in_order(items: Iterable[Item], workers: Workers) -> Iterator[Rows]:
    """Every item's row, in the items' order, with only a few batches in hand at once."""
    source, size = iter(items), 4
    pending: deque[tuple[list[Item], Future[Rows]]] = deque()
    while True:
        room = 3 * workers.count
        while len(pending) < room and (batch := _take(source, size)):
            pending.append((batch, workers.submit(batch)))
        if not pending:
            return
        batch, future = pending.popleft()
        try:
            rows = future.result()
        except workers.deaths:
            log.warning("A worker died; its files are being tried one at a time.")
            yield from (_alone(item, workers) for item in batch)
            continue
        fitting = _BATCH_SECONDS * len(batch) / max(rows.seconds, 1e-6)
        size = int(min(max(fitting, 1), 2 * size, _MOST_BATCH_FILES))
        yield rows


def _take(source: Iterator[Item], size: int) -> list[Item]:
    batch, held_bytes = [], 0
    for item in source:
        batch.append(item)
        if not isinstance(item, str) and isinstance(item.content, bytes):
            held_bytes += len(item.content)
        if len(batch) >= size or held_bytes >= _MOST_BATCH_BYTES:
            break
    return batch


def _alone(item: Item, workers: Workers) -> Rows:
    """A file is blamed only if workers keep dying with nothing else to do."""
    for _ in range(_TRIES_ALONE):
        with suppress(*workers.deaths):
            return workers.submit([item]).result()
    cause = "killed the worker that read it (out of memory, or a crash)"
    return measure_batch([Member(path := get_path(item), read_stamp(path), UnreadableError(cause))])
