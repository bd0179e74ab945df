"""Which pulsars the search finds in each beam, and at which harmonics."""

import math
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import numpy as np
import polars as pl
from numpy.random import Generator

from year import folds, telescope
from year.sky import Pulsar, draw_choice, draw_log_uniform
from year.telescope import Pointing

# The search folds what is above this S/N, which is below what the model accepts.
FAINTEST_FOLDED_SNR = 5.5
FOLDED_PERIODS_S = (0.0008, 20.0)
REFRACTIVE_MODULATION = 0.2
# At this DM, the band holds about two scintles. Their number grows as DM to the power 2.2.
ONE_SCINTLE_DM = 20.0

# The search's own sifting removes most harmonics. More of them are left of a brighter pulsar.
HARMONICS_FROM_SNR = 15.0
HARMONICS_PER_DECADE = 2.0
HARMONIC_FRACTIONS = {"multiple": 0.45, "subharmonic": 0.15, "ratio": 0.4}
HIGHEST_NUMERATOR = 32
HIGHEST_DENOMINATOR = 16
FUNDAMENTAL_LOST = 0.03


def observe_pulsars(
    random: Generator, pulsars: list[Pulsar], pointings: list[Pointing], folder: Path
) -> pl.DataFrame:
    """Write a .pfd file for each detection, into a folder for each night. Return their truth."""
    directions = np.array([telescope.compute_direction(*each.position) for each in pulsars])
    rows: list[dict[str, object]] = []
    for pointing in pointings:
        night_folder = folder / f"night{pointing.night:03d}"
        night_folder.mkdir(parents=True, exist_ok=True)
        beams = pointing.list_beams()
        for beam, pulsar, offset_deg, snr in _find_pulsars(random, pulsars, directions, pointing):
            for harmonic in _draw_harmonics(random, snr):
                period_s = 1 / (pulsar.f0 * harmonic)
                if not FOLDED_PERIODS_S[0] < period_s < FOLDED_PERIODS_S[1]:
                    continue
                fold_snr = snr * folds.compute_snr_fraction(pulsar, harmonic)
                if fold_snr < FAINTEST_FOLDED_SNR:
                    continue
                made = folds.fold_pulsar(random, pulsar, harmonic, fold_snr, pointing, beams[beam])
                file = f"P{pointing.number:04d}_beam{beam:02d}_{len(rows)}.pfd"
                (night_folder / file).write_bytes(made.content)
                rows.append(
                    {
                        "file": file,
                        "pointing": pointing.number,
                        "beam": beam,
                        "kind": "pulsar",
                        "pulsar": pulsar.name,
                        "harmonic": f"{harmonic.numerator}/{harmonic.denominator}",
                        "offset_deg": offset_deg,
                        "case": made.case,
                        "true_snr": fold_snr,
                        "true_period": made.period_s,
                        "true_acceleration": made.acceleration,
                        "true_dm": pulsar.dm,
                    }
                )
    return pl.DataFrame(rows)


def _find_pulsars(
    random: Generator, pulsars: list[Pulsar], directions: np.ndarray, pointing: Pointing
) -> Iterator[tuple[int, Pulsar, float, float]]:
    """Yield the beam's number, the pulsar, its angle from the beam in degrees, and its S/N."""
    beams = telescope.compute_direction(*np.transpose(pointing.list_beams()))
    offsets_deg = np.degrees(np.arccos(np.minimum(beams @ directions.T, 1)))
    scintles = 1 + (np.array([each.dm for each in pulsars]) / ONE_SCINTLE_DM) ** 2.2
    scintillation = random.gamma(scintles, 1 / scintles)
    scintillation *= random.lognormal(0, REFRACTIVE_MODULATION, len(pulsars))
    on_axis = scintillation * [each.snr for each in pulsars]
    snrs = on_axis * telescope.draw_beam_gains(random, offsets_deg)
    for beam, index in np.argwhere(snrs >= FAINTEST_FOLDED_SNR):
        yield int(beam), pulsars[index], float(offsets_deg[beam, index]), float(snrs[beam, index])


def _draw_harmonics(random: Generator, snr: float) -> list[Fraction]:
    """Return the multiples of the spin frequency at which the search reports a pulsar."""

    def draw_whole_number(highest: int) -> int:
        return int(draw_log_uniform(random, 2, highest + 1))

    harmonics = set()
    decades = max(math.log10(snr / HARMONICS_FROM_SNR), 0)
    for _ in range(random.poisson(HARMONICS_PER_DECADE * decades)):
        kind = draw_choice(random, HARMONIC_FRACTIONS)
        numerator = 1 if kind == "subharmonic" else draw_whole_number(HIGHEST_NUMERATOR)
        denominator = 1 if kind == "multiple" else draw_whole_number(HIGHEST_DENOMINATOR)
        harmonics.add(Fraction(numerator, denominator))
    if random.random() < FUNDAMENTAL_LOST:
        harmonics.add(Fraction(2) if random.random() < 0.7 else Fraction(1, 2))
    else:
        harmonics.add(Fraction(1))
    return sorted(harmonics)
