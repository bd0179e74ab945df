"""Search made-up beams with riptide's own pipeline: python scripts/riptide_search.py DIR [BEAMS]

It needs the riptide-ffa package, and nothing of candsift's, so the candidates owe nothing to our
simulator. DIR/labels.csv says which of them are at a pulsar's period, or a simple ratio of it.
"""

import argparse
import subprocess
import sys
import tempfile
from fractions import Fraction
from json import dumps, loads
from pathlib import Path

import numpy as np
from numpy.random import Generator

SAMPLE_S, SAMPLES, CHANNELS, LOWEST_MHZ, CHANNEL_MHZ = 1e-3, 200_000, 64, 300.0, 0.5
DMS = np.arange(0, 90, 1.5)
TIMES = np.arange(SAMPLES) * SAMPLE_S
DELAYS_S = 4148.8 * ((LOWEST_MHZ + CHANNEL_MHZ * np.arange(CHANNELS)) ** -2 - 332.0**-2)


def pulses(period_s: float, duty_cycle: float, delays_s: np.ndarray, snr: float) -> np.ndarray:
    phases = ((TIMES - delays_s[:, None]) / period_s).astype(np.float32) % 1 - 0.5
    train = np.exp(-0.5 * (2.355 * phases / duty_cycle) ** 2)
    return snr * train / np.sqrt(train.var() * train.size)


def beam(random: Generator) -> tuple[np.ndarray, list[float]]:
    """Two pulsars, periodic RFI at DM 0 and in two channels, a few bursts and red noise."""
    data = random.standard_normal((CHANNELS, SAMPLES), np.float32)
    periods = np.exp(random.uniform(np.log(0.3), np.log(6), 4))
    widths, snrs = np.exp(random.uniform(np.log([[0.015], [9.0]]), np.log([[0.1], [80.0]]), (2, 4)))
    for which in (0, 1):
        dm, turns = random.uniform(10, 80), (TIMES / periods[which]).astype(int)
        flicker = random.lognormal(-0.1, 0.45, turns[-1] + 1)[turns]
        data += flicker * pulses(periods[which], widths[which], dm * DELAYS_S, snrs[which])
    data += pulses(periods[2], widths[2], 0 * DELAYS_S, snrs[2])
    line = random.integers(CHANNELS - 2)
    data[line : line + 2] += pulses(periods[3], 2 * widths[3], np.zeros(2), 4 * snrs[3])
    for start in random.integers(SAMPLES, size=3):
        data[:, start : start + random.integers(3, 60)] += random.uniform(0.1, 0.8)
    return data + np.cumsum(random.normal(0, 5e-4, SAMPLES)), periods[:2].tolist()


def write_trials(data: np.ndarray, folder: Path, number: int) -> None:
    """As PRESTO's prepsubband would."""
    for dm in DMS:
        shifts = np.round(dm * DELAYS_S / SAMPLE_S).astype(int)
        series = np.sum([np.roll(row, -n) for row, n in zip(data, shifts, strict=True)], axis=0)
        series.astype(np.float32).tofile(folder / f"DM{dm:.2f}.dat")
        values = (
            *(f"DM{dm:.2f}", "GMRT", "made up", f"beam{number}", f"18:{number % 60:02d}:00.0"),
            *(
                "-10:00:00.0",
                "none",
                60000.5 + number / 100,
                1,
                SAMPLES,
                SAMPLE_S,
                0,
                "Radio",
                3600,
            ),
            *(dm, LOWEST_MHZ, CHANNELS * CHANNEL_MHZ, CHANNELS, CHANNEL_MHZ, "none"),
        )
        (folder / f"DM{dm:.2f}.inf").write_text("".join(f"{'=':>41} {each}\n" for each in values))


def settings(bins: int, subints: int) -> str:
    ranges = [
        {
            "name": name,
            "ffa_search": {
                "period_min": low,
                "period_max": high,
                "bins_min": n,
                "bins_max": n + 20,
            },
            "find_peaks": {"smin": 6.0},
            "candidates": {"bins": count, "subints": subints},
        }
        for name, low, high, n, count in (
            ("short", 0.28, 1.1, 120, bins),
            ("long", 1.1, 10.0, 480, 4 * bins),
        )
    ]
    return dumps(
        {
            "processes": 1,
            "data": {"format": "presto", "fmin": None, "fmax": None, "nchans": None},
            "dmselect": {"min": 0.0, "max": 90.0, "dmsinb_max": None},
            "dereddening": {"rmed_width": 5.0, "rmed_minpts": 101},
            "ranges": ranges,
            "clustering": {"radius": 0.2},
            "harmonic_flagging": {
                "denom_max": 100,
                "phase_distance_max": 1.0,
                "dm_distance_max": 3.0,
                "snr_distance_max": 3.0,
            },
            "candidate_filters": {
                "dm_min": None,
                "snr_min": 6.5,
                "remove_harmonics": True,
                "max_number": 20,
            },
            "plot_candidates": False,
        }
    )


def label(period_s: float, pulsar_periods: list[float]) -> str:
    for ratio in (period_s / own for own in pulsar_periods):
        simple = Fraction(ratio).limit_denominator(16)
        if simple and abs(ratio / simple - 1) < 0.1 * period_s / TIMES[-1]:
            return "pulsar" if simple == 1 else "unknown"
    return "nonpulsar"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("beams", type=int, nargs="?", default=16)
    parser.add_argument("--first", type=int, default=0, help="the first beam's seed")
    parser.add_argument("--bins", type=int, default=256)
    parser.add_argument("--subints", type=int, default=32)
    arguments, labels = parser.parse_args(), "path,label\n"
    for number in range(arguments.first, arguments.first + arguments.beams):
        data, periods = beam(np.random.default_rng(number))
        (out := arguments.folder / f"beam{number}").mkdir(parents=True)
        with tempfile.TemporaryDirectory() as scratch:
            write_trials(data, Path(scratch), number)
            (config := Path(scratch, "settings.yaml")).write_text(
                settings(arguments.bins, arguments.subints)
            )
            rffa = Path(sys.executable).with_name("rffa")
            trials = sorted(Path(scratch).glob("*.inf"))
            subprocess.run(
                [rffa, "-c", config, "-o", out, "--log-level", "WARNING", *trials], check=True
            )
        for path in sorted(out.glob("candidate_*.json")):
            verdict = label(loads(path.read_text())["params"]["period"], periods)
            labels += f"{path.relative_to(arguments.folder)},{verdict}\n"
    (arguments.folder / "labels.csv").write_text(labels)


if __name__ == "__main__":
    main()
