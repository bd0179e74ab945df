"""What one more file costs, against merely reading it, the first release and pdmp."""

import os
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from astropy.io import fits
from outside_data import ROOT, outside

import candsift
from benchmarks.harness import (
    cpu_each,
    drop_from_cache,
    extract,
    files_of,
    linked,
    report,
    run,
    seconds,
)
from candsift.dispersion import DISPERSION_S_MHZ2
from candsift.features.driver import measure
from candsift.simulation.candidates import Plan, simulate
from candsift.simulation.survey import Survey

_FEW, _MANY, _ROUNDS = 1000, 10_000, 3
_FIRST_RELEASE = "70c9d34"
_KINDS = ("LOTAAS", "Medlat", "HTRU", "PulsarX")


def timer_beside_psrfits(folder: Path) -> None:
    """One real archive, in both formats."""
    converted = outside("real-timer/converted_by_pam.fits")
    paths = [min(converted.parent.glob("*.ar2")), converted]
    assert len({candsift.read(path).subints.shape for path in paths}) == 1
    rounds = [
        [cpu_each(lambda file: measure(candsift.read(file)), [path] * 200) for path in paths]
        for _ in range(1 + _ROUNDS)
    ]
    timer, psrfits = (median(column) for column in zip(*rounds[1:], strict=True))
    report("Timer", f"{1e3 * timer:.2f} ms = {timer / psrfits:.2f} × the same as PSRFITS")


def two_cores(folder: Path) -> None:
    small, large = (linked(files_of("LOTAAS"), n, folder / str(n)) for n in (_FEW, _MANY))

    def net_s(jobs: int) -> float:
        return extract(large, jobs).wall_s - extract(small, jobs).wall_s

    gain = median(net_s(1) / net_s(2) for _ in range(_ROUNDS))
    report("LOTAAS, two workers, less start-up", f"{gain:.2f} × one")


def shapes(folder: Path) -> None:
    for subints, subbands, bins in (
        (16, 1, 12),
        (64, 1, 1024),
        (64, 32, 64),
        (32, 128, 256),
        (16, 1024, 12),
        (16, 1024, 128),
        (16, 32, 1024),
        (16, 32, 4096),
        (16, 32, 16384),
        (8, 1024, 1024),
    ):
        survey = Survey("pfd", 1300, 400, 4096, 1e-4, 600, bins, subbands, subints)
        path = folder / "fold.pfd"
        path.write_bytes(simulate(Plan(survey=lambda _, own=survey: own), 0).content)  # type: ignore[misc]
        texts = []
        for state, prepare in (("warm", Path.read_bytes), ("cold", drop_from_cache)):
            ours, theirs = (
                median(_after(prepare, work, path) for _ in range(9))
                for work in (lambda file: measure(candsift.read(file)), Path.read_bytes)
            )
            texts.append(f"{state} {1e3 * ours:7.2f} ms = {ours / theirs:4.1f} × reading")
        report(f"{subints} × {subbands} × {bins}", ", ".join(texts))


def _after(prepare: Callable[[Path], Any], work: Callable[[Path], Any], path: Path) -> float:
    prepare(path)
    return seconds(lambda: work(path), time.perf_counter)


def beside_version_1(folder: Path) -> None:
    """What the second look costs, against the first release's code in the same run."""
    (first := folder / "first").mkdir()
    packed = subprocess.run(
        ["git", "archive", _FIRST_RELEASE], cwd=ROOT, capture_output=True, check=True
    )
    subprocess.run(["tar", "-x"], input=packed.stdout, cwd=first, check=True)
    versions = os.environ | {"PYTHONPATH": str(ROOT)}, os.environ | {"PYTHONPATH": str(first)}
    for kind in _KINDS:
        small, large = (
            linked(files_of(kind), n, folder / f"{kind}{n}") for n in (_FEW, _MANY // 2)
        )

        def each(env: dict[str, str], small: Path = small, large: Path = large) -> float:
            more, fewer = (extract(files, 1, env=env).cpu_s for files in (large, small))
            return (more - fewer) / (_MANY // 2 - _FEW)

        for env in versions:
            extract(small, 1, env=env)
        rounds = [[each(env) for env in versions] for _ in range(_ROUNDS)]
        now, then = (median(column) for column in zip(*rounds, strict=True))
        report(
            kind, f"{1e3 * now:.3f} ms = {now / then:.2f} × the first release ({1e3 * then:.3f} ms)"
        )


def beside_pdmp(folder: Path) -> None:
    """Needs PSRCHIVE's pdmp, with its environment activated."""
    with fits.open(
        ROOT / "data_samples/pulsarx/desc_60000.5000000000_cfbf00001_00001.ar"
    ) as archive:
        archive["SUBINT"] = _reshaped(archive["SUBINT"], 64, 16, 128)
        archive["PRIMARY"].header["TELESCOP"] = "MeerKAT"
        archive.writeto(path := folder / "fold.ar")
    small, large = (linked([path], n, folder / str(n)) for n in (200, 2200))
    extract(small, 1)
    ours = median(
        (extract(large, 1).cpu_s - extract(small, 1).cpu_s) / 2000 for _ in range(_ROUNDS)
    )
    theirs = run(["pdmp", "-g", "/null", path], folder).cpu_s
    if not (folder / "pdmp.per").exists():
        raise SystemExit("pdmp exits with 0 but gave no result; run it by hand to see why")
    report(
        "64 × 16 × 128 archive",
        f"{1e3 * ours:.2f} ms; pdmp takes {theirs:.1f} s, {theirs / ours:,.0f} × as long",
    )


def _reshaped(table: Any, n_subints: int, n_subbands: int, n_bins: int) -> Any:
    """A SUBINT table of the same observation, holding noise and a pulse in another shape."""
    cube = np.random.default_rng(0).normal(0, 100, (n_subints, 1, n_subbands, n_bins))
    freqs = np.linspace(table.data["DAT_FREQ"].max(), table.data["DAT_FREQ"].min(), n_subbands)
    period_s, row_s = table.data["PERIOD"].mean(), table.data["TSUBINT"].sum() / n_subints
    for band, lag_s in enumerate(DISPERSION_S_MHZ2 * table.header["DM"] / freqs**2):
        cube[:, 0, band, (round(lag_s / period_s * n_bins) + np.arange(6)) % n_bins] += 25
    rows = np.ones((n_subints, 1))
    columns = [
        fits.Column("TSUBINT", "D", array=row_s * rows),
        fits.Column("OFFS_SUB", "D", array=row_s * (np.arange(n_subints) + 0.5)),
        fits.Column("PERIOD", "D", array=period_s * rows),
        fits.Column("DAT_FREQ", f"{n_subbands}D", array=rows * freqs),
        *(
            fits.Column(name, f"{n_subbands}E", array=np.full((n_subints, n_subbands), value))
            for name, value in (("DAT_WTS", 1.0), ("DAT_OFFS", 0.0), ("DAT_SCL", 1.0))
        ),
        fits.Column(
            "DATA",
            f"{cube[0].size}I",
            dim=f"({n_bins},{n_subbands},1)",
            array=cube.astype(np.int16),
        ),
    ]
    reshaped = fits.BinTableHDU.from_columns(columns, table.header)
    reshaped.header.update(NCHAN=n_subbands, NBIN=n_bins, CHAN_BW=freqs[1] - freqs[0])
    return reshaped
