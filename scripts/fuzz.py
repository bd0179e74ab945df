"""Fuzz one reader with atheris: python scripts/fuzz.py pfd [-runs=100000]

Give a format's name, cands, catalog or model. Anything but a CandsiftError is a fault.
The kernels are compiled with bounds checks, so an index that a header led astray is one too.
"""

import gzip
import inspect
import os
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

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
from candsift.sifting.measurements import Measurements
from candsift.simulation.candidates import Plan, simulate
from candsift.simulation.survey import Survey
from candsift.tables import cands

_LIMITS = ["-runs=100000", "-seed=1", "-timeout=30", "-rss_limit_mb=2048", "-len_control=0"]


def _small_fold(file_format: str, subbands: int) -> bytes:
    survey = Survey(file_format, 1382, 400, 64, 1e-4, 100, 8, subbands, 3)
    return simulate(Plan(survey=lambda _: survey), 0).content


def _target(name: str) -> tuple[Callable[[bytes], object], list[bytes]]:
    """What to call, and the files to start from."""
    if name == "cands":
        return cands.parse_cands, [
            path.read_bytes() for path in ROOT.glob("data_samples/*/*.cands")
        ]
    if name in ("catalog", "model"):
        table = candsift.extract(ROOT / "tests/released/1/features.csv")
        stored = (ROOT / "tests/released/1/model.joblib").read_bytes()
        if name == "model":
            return lambda data: candsift.rank(table, parse_model(data)), [stored]
        exported = b"#;PSRJ;RAJ;DECJ;F0;;F1;DM;PB;A1;ECC\n1;J1;18:00;-10:00;8.1;1e-3;*;60;2;3;0.1"
        detections = make_detections(
            Measurements.of(table), np.ones(len(table), bool), radius_deg=180
        )
        return (
            lambda data: match_known(
                detections, parse_catalog(data.decode(errors="replace")).pulsars
            ),
            [(ROOT / "data_samples/psrcat.db").read_bytes(), exported],
        )
    made = [
        _small_fold("pfd", 1),
        _small_fold("pfd", 4),
        _small_fold("phcx", 4),
        _small_fold("riptide", 4),
    ]
    samples = (path.read_bytes() for path in ROOT.glob("tests/*/*") if path.is_file())
    seeds = [data for data in (*made, *samples) if reader_of(data) is READERS[name]]
    return lambda data: measure(parse(data)), [*seeds, gzip.compress(seeds[0])]


def _instrument() -> None:
    """Trace the readers' Python. numba reads its kernels' bytecode, so that must stay as it is."""
    steps = {function for function, _ in compiling._unregistered_steps}
    readers = [
        module for name, module in sys.modules.items() if name.startswith("candsift.readers.")
    ]
    for module in (*readers, cands, pulsars, model, model_file, model_file):
        for _, function in inspect.getmembers(module, inspect.isfunction):
            is_compiled = function in steps or hasattr(function, "__wrapped__")
            if function.__module__ == module.__name__ and not is_compiled:
                atheris.instrument_func(function)


def main() -> None:
    folder = tempfile.TemporaryDirectory()
    os.environ.update(NUMBA_BOUNDSCHECK="1", NUMBA_CACHE_DIR=folder.name)
    _instrument()
    work, seeds = _target(sys.argv[1])
    (corpus := Path(folder.name, "corpus")).mkdir()
    for number, seed in enumerate(seeds):
        work(seed)
        (corpus / str(number)).write_bytes(seed)

    def attempt(data: bytes) -> None:
        with suppress(candsift.CandsiftError):
            work(data)

    atheris.Setup([sys.argv[0], str(corpus), *_LIMITS, *sys.argv[2:]], attempt)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
