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
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

SAMPLE_S = 1e-3
SAMPLES = 200_000
CHANNELS = 64
LOWEST_MHZ = 300.0
CHANNEL_MHZ = 0.5
TOP_MHZ = LOWEST_MHZ + CHANNELS * CHANNEL_MHZ
DISPERSION_S_MHZ2 = 4148.8
FWHM_PER_SIGMA = 2.355
DMS = np.arange(0, 90, 1.5)
TIMES = np.arange(SAMPLES) * SAMPLE_S
FREQS_MHZ = LOWEST_MHZ + CHANNEL_MHZ * np.arange(CHANNELS)
# Each channel's delay for a DM of 1 pc/cm³.
DELAYS_S = DISPERSION_S_MHZ2 * (FREQS_MHZ**-2 - TOP_MHZ**-2)


class Signal(NamedTuple):
    """A periodic signal: a pulsar, or RFI."""

    period_s: float
    duty_cycle: float
    snr: float


def make_pulse_train(signal: Signal, delays_s: np.ndarray) -> np.ndarray:
    """Return Gaussian pulses, [channel, sample], that have the signal's S/N in noise of 1."""
    phases = ((TIMES - delays_s[:, None]) / signal.period_s).astype(np.float32) % 1 - 0.5
    train = np.exp(-0.5 * (FWHM_PER_SIGMA * phases / signal.duty_cycle) ** 2)
    return signal.snr * train / np.sqrt(train.var() * train.size)


def simulate_beam(random: Generator) -> tuple[np.ndarray, list[float]]:
    """Return a beam's data, [channel, sample], and the periods of its two pulsars in seconds.

    It also has periodic RFI at DM 0 and in two channels, a few bursts, and red noise.
    """
    data = random.standard_normal((CHANNELS, SAMPLES), np.float32)

    def draw_four(low: float, high: float) -> np.ndarray:
        return np.exp(random.uniform(np.log(low), np.log(high), 4))

    periods_s, duty_cycles, snrs = draw_four(0.3, 6), draw_four(0.015, 0.1), draw_four(9, 80)
    *pulsars, broadband, narrow_band = map(Signal, periods_s, duty_cycles, snrs)
    for pulsar in pulsars:
        dm = random.uniform(10, 80)
        pulse_numbers = (TIMES / pulsar.period_s).astype(int)
        pulse_strengths = random.lognormal(-0.1, 0.45, pulse_numbers[-1] + 1)
        data += pulse_strengths[pulse_numbers] * make_pulse_train(pulsar, dm * DELAYS_S)
    data += make_pulse_train(broadband, np.zeros(CHANNELS))
    channel = random.integers(CHANNELS - 2)
    narrow_band = Signal(narrow_band.period_s, 2 * narrow_band.duty_cycle, 4 * narrow_band.snr)
    data[channel : channel + 2] += make_pulse_train(narrow_band, np.zeros(2))
    for start in random.integers(SAMPLES, size=3):
        data[:, start : start + random.integers(3, 60)] += random.uniform(0.1, 0.8)
    red_noise = np.cumsum(random.normal(0, 5e-4, SAMPLES))
    return data + red_noise, [float(pulsar.period_s) for pulsar in pulsars]


def write_trials(data: np.ndarray, folder: Path, number: int) -> None:
    """Write a time series and its .inf file for each trial DM, as PRESTO's prepsubband would."""
    for dm in DMS:
        shifts = np.round(dm * DELAYS_S / SAMPLE_S).astype(int)
        series = np.sum([np.roll(row, -n) for row, n in zip(data, shifts, strict=True)], axis=0)
        series.astype(np.float32).tofile(folder / f"DM{dm:.2f}.dat")
        # riptide reads the lines of an .inf file by their order, so the names are not written.
        header = {
            "file": f"DM{dm:.2f}",
            "telescope": "GMRT",
            "instrument": "made up",
            "object": f"beam{number}",
            "ra": f"18:{number % 60:02d}:00.0",
            "dec": "-10:00:00.0",
            "observer": "none",
            "mjd": 60000.5 + number / 100,
            "is_barycentred": 1,
            "samples": SAMPLES,
            "sample_time_s": SAMPLE_S,
            "has_breaks": 0,
            "band": "Radio",
            "beam_arcsec": 3600,
            "dm": dm,
            "lowest_channel_mhz": LOWEST_MHZ,
            "bandwidth_mhz": CHANNELS * CHANNEL_MHZ,
            "channels": CHANNELS,
            "channel_width_mhz": CHANNEL_MHZ,
            "analyst": "none",
        }
        lines = [f"{'=':>41} {value}\n" for value in header.values()]
        (folder / f"DM{dm:.2f}.inf").write_text("".join(lines))


def make_settings(bins: int, subints: int) -> str:
    """Return the configuration of riptide's pipeline, as JSON, which is also valid YAML."""
    ranges = [
        {
            "name": "short",
            "ffa_search": {"period_min": 0.28, "period_max": 1.1, "bins_min": 120, "bins_max": 140},
            "find_peaks": {"smin": 6.0},
            "candidates": {"bins": bins, "subints": subints},
        },
        {
            "name": "long",
            "ffa_search": {"period_min": 1.1, "period_max": 10.0, "bins_min": 480, "bins_max": 500},
            "find_peaks": {"smin": 6.0},
            "candidates": {"bins": 4 * bins, "subints": subints},
        },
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


def choose_label(period_s: float, pulsar_periods: list[float]) -> str:
    """Return `pulsar` at a pulsar's period, `unknown` at a simple ratio of it, or `nonpulsar`."""
    for ratio in (period_s / own for own in pulsar_periods):
        simple = Fraction(ratio).limit_denominator(16)
        if simple and abs(ratio / simple - 1) < 0.1 * period_s / TIMES[-1]:
            return "pulsar" if simple == 1 else "unknown"
    return "nonpulsar"


def main() -> None:
    """Simulate and search each beam, and write the candidates' labels."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("beams", type=int, nargs="?", default=16)
    parser.add_argument("--first", type=int, default=0, help="the first beam's seed")
    parser.add_argument("--bins", type=int, default=256)
    parser.add_argument("--subints", type=int, default=32)
    arguments = parser.parse_args()
    labels = "path,label\n"
    for number in range(arguments.first, arguments.first + arguments.beams):
        data, periods = simulate_beam(np.random.default_rng(number))
        out = arguments.folder / f"beam{number}"
        out.mkdir(parents=True)
        with tempfile.TemporaryDirectory() as scratch:
            write_trials(data, Path(scratch), number)
            config = Path(scratch, "settings.yaml")
            config.write_text(make_settings(arguments.bins, arguments.subints))
            rffa = Path(sys.executable).with_name("rffa")
            trials = sorted(Path(scratch).glob("*.inf"))
            subprocess.run(
                [rffa, "-c", config, "-o", out, "--log-level", "WARNING", *trials], check=True
            )
        for path in sorted(out.glob("candidate_*.json")):
            verdict = choose_label(loads(path.read_text())["params"]["period"], periods)
            labels += f"{path.relative_to(arguments.folder)},{verdict}\n"
    (arguments.folder / "labels.csv").write_text(labels)


if __name__ == "__main__":
    main()
