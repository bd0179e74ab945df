"""Test the model on real pulsars that are made faint, and then put under RFI or misfolded.

Run python scripts/hard_cases.py. Each file's cube is scaled to a noise of 1, made fainter by adding
noise, and searched again by χ², as prepfold would. The RFI shares no code with the simulator's.
"""

import argparse
import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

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

CubeShape = tuple[int, ...]
"""The numbers of sub-integrations, sub-bands and bins."""

_BYTES_PER_DOUBLE = 8
# Where a bin's mean and variance are among prepfold's statistics of a cell.
_BIN_MEAN, _BIN_VARIANCE = 4, 5
# A sub-band with less than this fraction of the usual noise is taken to be masked.
_MASKED_NOISE_FRACTION = 0.05
_LEAST_RFI_SNR, _MOST_RFI_SNR = 20, 200


def draw_bursts(random: Generator, shape: CubeShape) -> Floats:
    """Return a cube with a broadband spike in each of one to five sub-integrations."""
    n_subints, n_subbands, n_bins = shape
    rfi, phases = np.zeros(shape), np.arange(n_bins) / n_bins
    for subint in random.choice(n_subints, random.integers(1, 6), replace=False):
        offsets = (phases - random.random() + 0.5) % 1 - 0.5
        pulse = np.exp(-0.5 * (offsets / random.uniform(0.005, 0.04)) ** 2)
        rfi[subint] += np.outer(random.lognormal(0, 0.5, n_subbands), pulse)
    return rfi


def draw_wandering_gain(random: Generator, shape: CubeShape) -> Floats:
    """Return a cube of red noise that all the sub-bands share."""
    n_subints, n_subbands, n_bins = shape
    amplitudes = np.arange(1, n_bins // 2 + 1) ** -random.uniform(1, 2)
    spectra = random.standard_normal((n_subints, len(amplitudes), 2)) @ [1, 1j] * amplitudes
    wander = np.fft.irfft(np.pad(spectra, ((0, 0), (1, 0))), n_bins)
    return wander[:, None] * random.lognormal(0, 0.15, (n_subbands, 1))


def draw_narrow_band_rfi(random: Generator, shape: CubeShape) -> Floats:
    """Return a cube with a sine wave, near the fold's period, in one to three sub-bands."""
    n_subints, n_subbands, n_bins = shape
    rfi, phases = np.zeros(shape), np.arange(n_bins) / n_bins
    leads_turns = np.linspace(0, random.normal(0, 0.7), n_subints)[:, None]
    for band in random.choice(n_subbands, random.integers(1, 4), replace=False):
        harmonic = random.integers(1, 3)
        rfi[:, band] = np.sin(2 * np.pi * (harmonic * (phases + leads_turns) + random.random()))
    return rfi


class Case(NamedTuple):
    """What is done to a real pulsar's fold."""

    pulsar_snr: float
    draw_rfi: Callable[[Generator, CubeShape], Floats] | None = None
    is_misfolded: bool = False


CASES = {
    "clean": Case(15),
    "under bursts": Case(15, draw_bursts),
    "under a wandering gain": Case(15, draw_wandering_gain),
    "under narrow-band RFI": Case(15, draw_narrow_band_rfi),
    "1.5 to 3 widths off": Case(15, is_misfolded=True),
    "clean, S/N 10": Case(10),
    "clean, S/N 8": Case(8),
    "noise alone": Case(0),
    "bursts alone": Case(0, draw_bursts),
    "gain alone": Case(0, draw_wandering_gain),
    "narrow-band RFI alone": Case(0, draw_narrow_band_rfi),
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
        self.cube = cube / np.where(
            levels > _MASKED_NOISE_FRACTION * np.median(levels), levels, np.inf
        )
        numbers = measure(self.replace_cube(self.cube))
        self.snr, self.width_turns = numbers["snr"], numbers["width_turns"]

    def replace_cube(
        self, cube: Floats, offset_turns: float = 0.0, dm_offset: float = 0.0
    ) -> Candidate:
        """Return the candidate with this cube, and with its best frequency and DM offset.

        `offset_turns` is the offset in frequency, times the observation's length.
        """
        values, counts, candidate = self.header.values, self.header.counts, self.candidate
        factor = 1 / (1 + offset_turns * candidate.period / candidate.duration_s)
        values = values._replace(
            topo_p=values.topo_p * factor, bary_p=values.bary_p * factor, dm=values.dm + dm_offset
        )
        packed, start = struct.pack("<" + pfd_header.VALUES, *values), self.header.arrays_start
        cube_start = start + _BYTES_PER_DOUBLE * (counts.dms + counts.periods + counts.pdots)
        stats = (
            np.frombuffer(self.data, offset=cube_start + cube.nbytes)
            .reshape(*cube.shape[:2], -1)
            .copy()
        )
        stats[:, :, _BIN_MEAN] = 0
        stats[:, :, _BIN_VARIANCE] = 1
        head = self.data[: start - len(packed)] + packed + self.data[start:cube_start]
        return parse(head + cube.tobytes() + stats.tobytes())

    def search(self, cube: Floats) -> Candidate:
        """Return the candidate with this cube, at the period and DM that maximise χ²."""
        offset_turns = dm_offset = 0.0
        for _ in range(2):
            candidate = self.replace_cube(cube, offset_turns, dm_offset)
            trials_turns = np.linspace(-1, 1, len(candidate.profile) + 1)
            turns = np.outer(
                trials_turns, np.arange(len(candidate.subints)) / len(candidate.subints)
            )
            spectra = np.fft.rfft(candidate.subints)[:, 1:]
            factors = np.exp(-2j * np.pi * turns[:, :, None] * np.arange(1, spectra.shape[1] + 1))
            powers = (np.abs((factors * spectra).sum(axis=1)) ** 2).sum(axis=1)
            offset_turns += trials_turns[powers.argmax()]
            candidate = self.replace_cube(cube, offset_turns, dm_offset)
            dm_offset = candidate.dm_trials[candidate.dm_curve.argmax()] - self.candidate.dm
        return self.replace_cube(cube, offset_turns, dm_offset)

    def draw_case(self, random: Generator, case: Case) -> Candidate:
        """Return the candidate with the case's S/N, and with its RFI or its misfolding."""
        kept_fraction = case.pulsar_snr / self.snr
        cube = kept_fraction * self.cube + np.sqrt(1 - kept_fraction**2) * random.standard_normal(
            self.cube.shape
        )
        if case.is_misfolded:
            offset_turns, sweep_turns = (
                self.width_turns * random.uniform(1.5, 3, 2) * random.choice([-1, 1], 2)
            )
            sweep_s_per_dm = DISPERSION_S_MHZ2 * np.ptp(self.candidate.subband_freqs_mhz**-2)
            return self.replace_cube(
                cube, offset_turns, sweep_turns * self.candidate.period / sweep_s_per_dm
            )
        if case.draw_rfi:
            rfi = case.draw_rfi(random, cube.shape)
            rfi -= rfi.mean(axis=2, keepdims=True)
            strength = np.sqrt((rfi.sum(axis=(0, 1)) ** 2).sum() / cube[..., 0].size)
            if case.draw_rfi is draw_narrow_band_rfi:
                # It may cancel at the fold's own period and DM, so its power is used instead.
                strength = np.sqrt((rfi**2).sum() * (rfi != 0).any(axis=2).mean())
            cube += (
                rfi
                * np.exp(random.uniform(np.log(_LEAST_RFI_SNR), np.log(_MOST_RFI_SNR)))
                / strength
            )
        return self.search(cube)


def measure_cases(draws: int, seed: int) -> Iterator[dict[str, object]]:
    """Yield the features of each real pulsar, in each case that it is bright enough for."""
    labels = pl.read_csv(outside("real/labels.csv")).filter(label="pulsar")
    paths = [outside("real") / name for name in labels["path"] if ".pfd" in name]
    random = np.random.default_rng(seed)
    for path in paths:
        if not len(candsift.read(path).subbands):
            continue
        pfd = Pfd(path)
        for name, case in CASES.items():
            if case.pulsar_snr <= pfd.snr:
                for _ in range(draws):
                    yield {"case": name, "path": path.name} | measure(pfd.draw_case(random, case))


def tabulate_passes(table: pl.DataFrame, models: dict[str, Model]) -> pl.DataFrame:
    """Return the fraction of the folds of each case that each model calls pulsars."""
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
        print(tabulate_passes(pl.DataFrame(measure_cases(arguments.draws, arguments.seed)), models))
