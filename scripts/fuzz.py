"""Fuzz one reader with atheris: python scripts/fuzz.py pfd [-runs=100000]

The argument is a format's name, or cands, catalog or model. Any exception but a CandsiftError is a
fault. The kernels are compiled with bounds checks, so an index out of range is found too.
"""

import gzip
import inspect
import os
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import atheris
import numpy as np
from outside_data import ROOT

import candsift
from candsift import compiling
from candsift.catalog import pulsars
from candsift.catalog.pulsars import parse_catalog
from candsift.features.driver import measure
from candsift.readers.formats import READERS, parse, reader_of
from candsift.scoring import model, model_file
from candsift.scoring.model import parse_model
from candsift.sifting.detections import make_detections
from candsift.sifting.known import match_known
from candsift.sifting.measurements import read_measurements
from candsift.simulation.candidates import Plan, simulate
from candsift.simulation.survey import Survey
from candsift.tables import cands

_LIMITS = ["-runs=100000", "-seed=1", "-timeout=30", "-rss_limit_mb=2048", "-len_control=0"]
_RELEASED = ROOT / "tests/released/1"
_EXPORTED_CATALOG = b"#;PSRJ;RAJ;DECJ;F0;;F1;DM;PB;A1;ECC\n1;J1;18:00;-10:00;8.1;1e-3;*;60;2;3;0.1"


class _Target(NamedTuple):
    """What to call on each mutated file, and the valid files that mutation starts from."""

    read: Callable[[bytes], object]
    seeds: list[bytes]


def _make_target(name: str) -> _Target:
    if name == "cands":
        seeds = [path.read_bytes() for path in ROOT.glob("data_samples/*/*.cands")]
        return _Target(cands.parse_cands, seeds)
    if name == "model":
        return _make_model_target()
    if name == "catalog":
        return _make_catalog_target()
    return _make_reader_target(name)


def _make_model_target() -> _Target:
    table = candsift.extract(_RELEASED / "features.csv")
    seeds = [(_RELEASED / "model.joblib").read_bytes()]
    return _Target(lambda data: candsift.rank(table, parse_model(data)), seeds)


def _make_catalog_target() -> _Target:
    table = candsift.extract(_RELEASED / "features.csv")
    detections = make_detections(
        read_measurements(table), np.ones(len(table), bool), radius_deg=180
    )

    def read_and_match(data: bytes) -> object:
        return match_known(detections, parse_catalog(data.decode(errors="replace")).pulsars)

    seeds = [(ROOT / "data_samples/psrcat.db").read_bytes(), _EXPORTED_CATALOG]
    return _Target(read_and_match, seeds)


def _make_reader_target(file_format: str) -> _Target:
    simulated = [
        _simulate_small_fold("pfd", n_subbands=1),
        _simulate_small_fold("pfd", n_subbands=4),
        _simulate_small_fold("phcx", n_subbands=4),
        _simulate_small_fold("riptide", n_subbands=4),
    ]
    samples = [path.read_bytes() for path in ROOT.glob("tests/*/*") if path.is_file()]
    seeds = [data for data in simulated + samples if reader_of(data) is READERS[file_format]]
    return _Target(lambda data: measure(parse(data)), [*seeds, gzip.compress(seeds[0])])


def _simulate_small_fold(file_format: str, n_subbands: int) -> bytes:
    survey = Survey(
        file_format,
        centre_mhz=1382,
        bandwidth_mhz=400,
        channels=64,
        sample_time_s=1e-4,
        duration_s=100,
        bins=8,
        subbands=n_subbands,
        subints=3,
    )
    return simulate(Plan(survey=lambda _: survey), 0).content


def _instrument() -> None:
    """Let atheris trace the readers, except for the kernels, whose bytecode numba has to read."""
    steps = {function for function, _ in compiling._unregistered_steps}
    readers = [
        module for name, module in sys.modules.items() if name.startswith("candsift.readers.")
    ]
    for module in (*readers, cands, pulsars, model, model_file):
        for _, function in inspect.getmembers(module, inspect.isfunction):
            is_compiled = function in steps or hasattr(function, "__wrapped__")
            if function.__module__ == module.__name__ and not is_compiled:
                atheris.instrument_func(function)


def main() -> None:
    """Fuzz the target that the first argument names. The other arguments go to atheris."""
    folder = tempfile.TemporaryDirectory()
    os.environ.update(NUMBA_BOUNDSCHECK="1", NUMBA_CACHE_DIR=folder.name)
    _instrument()
    target = _make_target(sys.argv[1])
    corpus = Path(folder.name, "corpus")
    corpus.mkdir()
    for number, seed in enumerate(target.seeds):
        target.read(seed)
        (corpus / str(number)).write_bytes(seed)

    def attempt(data: bytes) -> None:
        with suppress(candsift.CandsiftError):
            target.read(data)

    atheris.Setup([sys.argv[0], str(corpus), *_LIMITS, *sys.argv[2:]], attempt)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
