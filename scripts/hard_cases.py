"""Real pulsars, faded and then hidden under interference or misfolded: python scripts/hard_cases.py

Each file's cube is given unit noise, faded by adding more, and searched again by χ², as prepfold
would. None of this shares code with the simulator's interference.
"""

import argparse
import struct
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import polars as pl
from numpy.random import Generator
from outside_data import outside

import candsift
from candsift.candidate import Candidate, Floats
from candsift.dispersion import DISPERSION_S_MHZ2
from candsift.features.driver import measure
from candsift.readers import pfd_header
from candsift.readers.formats import parse
from candsift.scoring.model import Model

Interference = Callable[[Generator, tuple[int, ...]], Floats]


def bursts(random: Generator, shape: tuple[int, ...]) -> Floats:
    rfi, phases = np.zeros(shape), np.arange(shape[2]) / shape[2]
    for part in random.choice(shape[0], random.integers(1, 6), replace=False):
        offsets = (phases - random.random() + 0.5) % 1 - 0.5
        pulse = np.exp(-0.5 * (offsets / random.uniform(0.005, 0.04)) ** 2)
        rfi[part] += np.outer(random.lognormal(0, 0.5, shape[1]), pulse)
    return rfi


def gain(random: Generator, shape: tuple[int, ...]) -> Floats:
    harmonics = np.arange(1, shape[2] // 2 + 1) ** -random.uniform(1, 2)
    spectra = random.standard_normal((shape[0], len(harmonics), 2)) @ [1, 1j] * harmonics
    wander = np.fft.irfft(np.pad(spectra, ((0, 0), (1, 0))), shape[2])
    return wander[:, None] * random.lognormal(0, 0.15, (shape[1], 1))


def hum(random: Generator, shape: tuple[int, ...]) -> Floats:
    rfi, phases = np.zeros(shape), np.arange(shape[2]) / shape[2]
    drift = np.linspace(0, random.normal(0, 0.7), shape[0])[:, None]
    for band in random.choice(shape[1], random.integers(1, 4), replace=False):
        rfi[:, band] = np.sin(
            2 * np.pi * (random.integers(1, 3) * (phases + drift) + random.random())
        )
    return rfi


# Each with the S/N of the pulsar, what lies on it, and whether it is misfolded.
CASES: dict[str, tuple[float, Interference | None, bool]] = {
    "clean": (15, None, False),
    "under bursts": (15, bursts, False),
    "under a wandering gain": (15, gain, False),
    "under a hum": (15, hum, False),
    "1.5 to 3 widths off": (15, None, True),
    "clean, S/N 10": (10, None, False),
    "clean, S/N 8": (8, None, False),
    "noise alone": (0, None, False),
    "bursts alone": (0, bursts, False),
    "gain alone": (0, gain, False),
    "hum alone": (0, hum, False),
}


class Pfd:
    """A real .pfd whose cube and best values can be replaced."""

    def __init__(self, path: Path) -> None:
        self.data = path.read_bytes()
        self.header = pfd_header.read_header(self.data, "<")
        self.candidate = parse(self.data)
        assert self.candidate.cube is not None
        cube = self.candidate.cube.cells - self.candidate.cube.cells.mean(axis=2, keepdims=True)
        levels = np.median(cube.std(axis=2), axis=0)[:, None]
        self.cube = cube / np.where(levels > 0.05 * np.median(levels), levels, np.inf)
        numbers = measure(self.with_cube(self.cube))
        self.snr, self.width_turns = numbers["snr"], numbers["width_turns"]

    def with_cube(self, cube: Floats, drift: float = 0.0, dm_offset: float = 0.0) -> Candidate:
        """With the stored values moved by this drift, in turns, and this DM."""
        values, counts, c = self.header.values, self.header.counts, self.candidate
        factor = 1 / (1 + drift * c.period / c.duration_s)
        values = values._replace(
            topo_p=values.topo_p * factor, bary_p=values.bary_p * factor, dm=values.dm + dm_offset
        )
        packed, start = struct.pack("<" + pfd_header.VALUES, *values), self.header.arrays_start
        cube_at = start + 8 * (counts.dms + counts.periods + counts.pdots)
        stats = (
            np.frombuffer(self.data, offset=cube_at + cube.nbytes)
            .reshape(*cube.shape[:2], -1)
            .copy()
        )
        stats[:, :, 4:6] = 0, 1
        head = self.data[: start - len(packed)] + packed + self.data[start:cube_at]
        return parse(head + cube.tobytes() + stats.tobytes())

    def searched(self, cube: Floats) -> Candidate:
        drift = dm_offset = 0.0
        for _ in range(2):
            c = self.with_cube(cube, drift, dm_offset)
            drifts = np.linspace(-1, 1, len(c.profile) + 1)
            turns = np.outer(drifts, np.arange(len(c.subints)) / len(c.subints))
            spectra = np.fft.rfft(c.subints)[:, 1:]
            factors = np.exp(-2j * np.pi * turns[:, :, None] * np.arange(1, spectra.shape[1] + 1))
            drift += drifts[(np.abs((factors * spectra).sum(axis=1)) ** 2).sum(axis=1).argmax()]
            c = self.with_cube(cube, drift, dm_offset)
            dm_offset = c.dm_trials[c.dm_curve.argmax()] - self.candidate.dm
        return self.with_cube(cube, drift, dm_offset)

    def made(self, random: Generator, case: str) -> Candidate:
        snr, interference, is_misfolded = CASES[case]
        kept = snr / self.snr
        cube = kept * self.cube + np.sqrt(1 - kept**2) * random.standard_normal(self.cube.shape)
        if is_misfolded:
            drift, sweep = self.width_turns * random.uniform(1.5, 3, 2) * random.choice([-1, 1], 2)
            sweep_s = DISPERSION_S_MHZ2 * np.ptp(self.candidate.subband_freqs_mhz**-2)
            return self.with_cube(cube, drift, sweep * self.candidate.period / sweep_s)
        if interference:
            rfi = interference(random, cube.shape)
            rfi -= rfi.mean(axis=2, keepdims=True)
            strength = np.sqrt((rfi.sum(axis=(0, 1)) ** 2).sum() / cube[..., 0].size)
            if interference is hum:  # It may cancel at the fold's own period and DM.
                strength = np.sqrt((rfi**2).sum() * (rfi != 0).any(axis=2).mean())
            cube += rfi * np.exp(random.uniform(np.log(20), np.log(200))) / strength
        return self.searched(cube)


def rows(draws: int, seed: int) -> Iterator[dict[str, object]]:
    labels = pl.read_csv(outside("real/labels.csv")).filter(label="pulsar")
    paths = [outside("real") / name for name in labels["path"] if ".pfd" in name]
    random = np.random.default_rng(seed)
    for path in paths:
        if not len(candsift.read(path).subbands):
            continue
        pfd = Pfd(path)
        for case in (case for case, (snr, _, _) in CASES.items() if snr <= pfd.snr):
            for _ in range(draws):
                yield {"case": case, "path": path.name} | measure(pfd.made(random, case))


def report(table: pl.DataFrame, models: dict[str, Model]) -> pl.DataFrame:
    passes = {name: model.score(table) >= model.threshold for name, model in models.items()}
    return (
        table.with_columns(**passes)
        .group_by("case", maintain_order=True)
        .agg(pl.len(), pl.col("path").n_unique().alias("pulsars"), pl.col(*models).mean().round(3))
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    bundled = candsift.load_model()
    assert bundled.fallback
    models = {"bundled": bundled, "0.1.0": bundled.fallback}
    with pl.Config(tbl_rows=-1):
        print(report(pl.DataFrame(rows(arguments.draws, arguments.seed)), models))
