"""Progress: a bar where standard error is a terminal, and a line now and then in a log."""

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
    """Yield a function that advances the work by a number of steps."""
    if not shown:
        yield lambda steps: None
    elif not sys.stderr.isatty():
        yield _logging_advance(description, total, log_every_s)
    else:
        from rich.console import Console
        from rich.progress import MofNCompleteColumn, Progress

        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        with Progress(
            *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
        ) as bar:
            task = bar.add_task(description, total=total)
            yield lambda steps: bar.advance(task, steps)


def _logging_advance(description: str, total: int | None, every_s: float) -> Callable[[int], None]:
    started = logged = time.monotonic()
    done, out_of = 0, f" of {total:,}" if total else ""

    def advance(steps: int) -> None:
        nonlocal done, logged
        done += steps
        if (now := time.monotonic()) - logged >= every_s:
            log.info("%s: %s%s, after %.0f s.", description, f"{done:,}", out_of, now - started)
            logged = now

    return advance
