"""Load the kernels before they are needed. The first time, two processes share the compiling."""

from functools import cache

import numpy as np

from candsift.candidate import Candidate, Cube
from candsift.compiling import announce_first_run, can_keep_kernels, is_first_run
from candsift.cores import count_workers
from candsift.extraction.processes import start_child_process
from candsift.features.driver import load_kernel
from candsift.refining.looks import make_looks


def load_kernels() -> None:
    _load_features()
    _load_second_look()


@cache
def compile_once(jobs: int | None) -> None:
    """Otherwise each worker would compile everything, one kernel after another."""
    announce_first_run()
    if is_first_run() and can_keep_kernels() and count_workers(jobs) > 1:
        for process in [
            start_child_process(_load_features),
            start_child_process(_load_second_look),
        ]:
            process.join()


def _load_features() -> None:
    load_kernel(_example())


def _load_second_look() -> None:
    make_looks(_example())


def _example() -> Candidate:
    """A fold with a burst in it and no folded DM, for which every kernel is called."""
    cells, dms = np.random.default_rng(0).random((4, 4, 8)), np.arange(4.0)
    cells[0, :, 0] = 100
    rows = cells.sum(axis=(0, 1)), cells.sum(axis=1), cells.sum(axis=0)
    return Candidate("pfd", *rows, 1000 + dms, dms, dms, 1.0, 1.0, cube=Cube(cells, np.nan))
