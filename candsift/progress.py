"""Show progress: as a bar if standard error is a terminal, or else as a line now and then."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

log = logging.getLogger(__name__)


@contextmanager
def show_progress(
    description: str, total: int | None, *, shown: bool = True, log_every_s: float = 30.0
) -> Iterator[Callable[[int], None]]:
    """Yield a function to call with the number of steps that have just been done.

    `total` is the number of steps in all, or None if that is not known.
    """
    if not shown:
        yield lambda steps: None
    elif not sys.stderr.isatty():
        yield _make_progress_logger(description, total, log_every_s)
    else:
        from rich.console import Console
        from rich.progress import MofNCompleteColumn, Progress

        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        with Progress(
            *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
        ) as bar:
            task = bar.add_task(description, total=total)
            yield lambda steps: bar.advance(task, steps)


def _make_progress_logger(
    description: str, total: int | None, every_s: float
) -> Callable[[int], None]:
    started = logged_at = time.monotonic()
    done = 0
    out_of = f" of {total:,}" if total else ""

    def advance(steps: int) -> None:
        nonlocal done, logged_at
        done += steps
        now = time.monotonic()
        if now - logged_at >= every_s:
            log.info("%s: %s%s, after %.0f s.", description, f"{done:,}", out_of, now - started)
            logged_at = now

    return advance
