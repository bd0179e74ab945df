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
    """Load every kernel that extraction uses, compiling any that is not in the cache."""
    _load_features()
    _load_second_look()


@cache
def compile_once(jobs: int | None) -> None:
    """On the first run, compile the kernels into the cache, in two processes at once.

    Otherwise each worker would compile everything, one kernel after another.
    """
    announce_first_run()
    if is_first_run() and can_keep_kernels() and count_workers(jobs) > 1:
        processes = [start_child_process(_load_features), start_child_process(_load_second_look)]
        for process in processes:
            process.join()


def _load_features() -> None:
    load_kernel(_make_example())


def _load_second_look() -> None:
    make_looks(_make_example())


def _make_example() -> Candidate:
    """Return a fold with a burst in it and no folded DM, for which every kernel is called."""
    n_subints, n_subbands, n_bins = 4, 4, 8
    cells = np.random.default_rng(0).random((n_subints, n_subbands, n_bins))
    cells[0, :, 0] = 100  # The burst is in one bin of one sub-integration, in every sub-band.
    ramp = np.arange(float(n_subbands))
    return Candidate(
        format="pfd",
        profile=cells.sum(axis=(0, 1)),
        subints=cells.sum(axis=1),
        subbands=cells.sum(axis=0),
        subband_freqs_mhz=1000 + ramp,
        dm_trials=ramp,
        dm_curve=ramp,
        period=1.0,
        dm=1.0,
        cube=Cube(cells, np.nan),
    )
