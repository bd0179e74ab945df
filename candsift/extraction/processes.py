"""Child processes that leave Ctrl-C to their parent, and do not outlive it."""

import multiprocessing
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable
from typing import Any


def start_child_process(work: Callable[..., None], *arguments: Any) -> Any:
    # A fork starts in milliseconds, and asks for no `if __name__` guard in the user's script.
    context: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    process = context.Process(target=_as_worker, args=(work, *arguments), daemon=True)
    with warnings.catch_warnings():
        # Python warns of forking beside threads. No worker uses what those threads hold.
        warnings.simplefilter("ignore", DeprecationWarning)
        process.start()
    return process


def _as_worker(work: Callable[..., None], *arguments: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_follow_parent, daemon=True).start()
    work(*arguments)


def _follow_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
