"""Start child processes that leave Ctrl-C to their parent, and do not outlive it."""

import multiprocessing
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable
from typing import Any


def start_child_process(work: Callable[..., None], *arguments: Any) -> Any:
    """Start a process that calls `work(*arguments)`, and return it."""
    # A fork starts in milliseconds, and asks for no `if __name__` guard in the user's script.
    context: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    process = context.Process(target=_run_as_child, args=(work, *arguments), daemon=True)
    with warnings.catch_warnings():
        # Python warns of forking beside threads. No worker uses what those threads hold.
        warnings.simplefilter("ignore", DeprecationWarning)
        process.start()
    return process


def _run_as_child(work: Callable[..., None], *arguments: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    work(*arguments)


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    if parent:
        parent.join()
        os._exit(1)
