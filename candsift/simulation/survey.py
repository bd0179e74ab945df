"""Randomised surveys: the telescope's set-up and the shape that candidates are folded to."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.random import Generator

from candsift.candidate import Candidate, Floats
from candsift.dispersion import compute_delay_s, compute_sweep_s

# Training never sees this band or these shapes, so that they can stand for an unknown telescope.
HELD_OUT_MHZ = (560.0, 720.0)
_HELD_OUT_SHAPES = {"bins": (40, 80, 160), "subbands": (12, 24, 48), "subints": (14, 28, 45)}
_SHAPES = {
    "bins": (12, 16, 24, 32, 32, 50, 50, 64, 64, 64, 64, 100, 100, 128, 128, 128, 200, 256),
    "subbands": (4, 8, 16, 16, 16, 16, 32, 32, 32, 32, 36, 64, 64, 96, 128),
    "subints": (10, 12, 16, 16, 18, 20, 30, 32, 32, 32, 40, 40, 60, 64, 64, 128),
}


@dataclass(frozen=True)
class Survey:
    format: str
    centre_mhz: float
    bandwidth_mhz: float
    channels: int
    sample_time_s: float
    duration_s: float
    bins: int
    subbands: int
    subints: int
    is_events: bool = False
    """Photon arrival times, which have no frequency and no DM."""
    is_coherent: bool = False
    """Dedispersed within each channel, so pulses are sharper than the header suggests."""
    highest_z: float = 0.0
    """The most Fourier bins that the survey's acceleration search lets a signal drift by."""
    search_reach: int = 1
    """How many times the narrowest range the fold's own search covers."""
    keeps_only_panels: bool = False
    """The cube was made again from its sub-integrations and sub-bands, as from a plot."""

    @property
    def shortest_period_s(self) -> float:
        """A fast folding search is for slow pulsars, and its bins must be wider than a sample."""
        return max(0.05, self.bins * self.sample_time_s) if self.format == "riptide" else 0.0

    @property
    def channel_width_mhz(self) -> float:
        return self.bandwidth_mhz / self.channels

    @property
    def lowest_channel_mhz(self) -> float:
        return self.centre_mhz - (self.bandwidth_mhz - self.channel_width_mhz) / 2

    @property
    def highest_dm(self) -> float:
        return 1800 * (self.centre_mhz / 1400) ** 0.7

    @cached_property
    def freqs_mhz(self) -> Floats:
        """Each sub-band's top channel, ascending."""
        tops = (np.arange(self.subbands) + 1) * (self.channels // self.subbands) - 1
        return self.lowest_channel_mhz + tops * self.channel_width_mhz

    @cached_property
    def delays_s(self) -> Floats:
        """Each sub-band's lag behind the highest, for a DM of 1."""
        return compute_delay_s(1.0, self.freqs_mhz, self.freqs_mhz[-1])

    @property
    def sweep_s(self) -> float:
        """The delay across the whole band, for a DM of 1."""
        return compute_sweep_s(1.0, self.centre_mhz, self.bandwidth_mhz)

    @cached_property
    def times(self) -> Floats:
        """Each sub-integration's start, as a share of the observation."""
        return np.arange(self.subints) / self.subints

    @cached_property
    def middle_times(self) -> Floats:
        return self.times + 0.5 / self.subints

    @cached_property
    def harmonics(self) -> Floats:
        return np.arange(self.bins // 2 + 1.0)


def draw_log_uniform(random: Generator, low: float, high: float) -> float:
    return math.exp(random.uniform(math.log(low), math.log(high)))


def draw_log_normal(random: Generator, median: float, sigma: float) -> float:
    return median * math.exp(sigma * random.standard_normal())


def guess_channel_count(centre_mhz: float) -> float:
    return 900 * (centre_mhz / 1400) ** -0.6


def guess_sample_time_s(centre_mhz: float) -> float:
    return 75e-6 * (centre_mhz / 1400) ** -0.6


def infer_survey(candidate: Candidate) -> Survey:
    """The set-up that made a candidate, with usual values for what its file does not give."""
    subbands, freqs_mhz = len(candidate.subbands) or 1, candidate.subband_freqs_mhz
    centre = _known(candidate.centre_freq_mhz, 1400.0)
    span = (
        np.ptp(freqs_mhz) * subbands / (subbands - 1) if subbands > 1 else candidate.bandwidth_mhz
    )
    bandwidth = min(_known(float(span), centre / 4), 1.8 * centre)
    channels = min(
        _known(bandwidth / (candidate.channel_width_mhz or math.nan), guess_channel_count(centre)),
        1e6,
    )
    file_format = "riptide" if candidate.format == "riptide" else "pfd"
    if candidate.cube is None and subbands > 1:
        file_format = "phcx"
    return Survey(
        format=file_format,
        centre_mhz=centre,
        bandwidth_mhz=bandwidth,
        channels=subbands * max(round(channels / subbands), 1),
        sample_time_s=_known(candidate.sample_time_s, guess_sample_time_s(centre)),
        duration_s=_known(candidate.duration_s, 600.0),
        bins=len(candidate.profile),
        subbands=subbands,
        subints=len(candidate.subints),
        is_events=candidate.format == "pfd"
        and subbands == 1
        and candidate.dm == 0
        and math.isnan(candidate.centre_freq_mhz),
        search_reach=3 if len(candidate.dm_trials) > 4 * len(candidate.profile) else 1,
    )


def _known(value: float, usual: float) -> float:
    return value if 0 < value < math.inf else usual


def draw_survey(
    random: Generator, file_format: str | None = None, held_out: bool = False
) -> Survey:
    file_format = file_format or ("phcx" if random.random() < 0.35 else "pfd")
    centre = random.uniform(*HELD_OUT_MHZ)
    while not held_out and HELD_OUT_MHZ[0] <= centre <= HELD_OUT_MHZ[1]:
        is_l_band = random.random() < 0.4
        centre = random.uniform(1100, 1600) if is_l_band else draw_log_uniform(random, 100, 2000)
    shapes = _HELD_OUT_SHAPES if held_out else _SHAPES
    bins, subbands, subints = (sizes[random.integers(len(sizes))] for sizes in shapes.values())
    is_series = file_format == "pfd" and random.random() < 0.15
    if is_series:
        subbands = 1
    elif file_format == "pfd" and not held_out and random.random() < 0.04:
        subints = int(random.choice([1, 1, 2, 4, 6, 8]))  # Short folds and scrunched archives.
    channels = draw_log_normal(random, guess_channel_count(centre), 0.8)
    share_of_centre = (
        random.uniform(0.15, 0.6) if random.random() < 0.85 else random.uniform(0.04, 0.15)
    )
    return Survey(
        format=file_format,
        centre_mhz=centre,
        bandwidth_mhz=centre * share_of_centre,
        channels=subbands * max(round(channels / subbands), 1),
        sample_time_s=draw_log_normal(random, guess_sample_time_s(centre), 0.5),
        duration_s=draw_log_uniform(random, 100, 7200),
        bins=bins,
        subbands=subbands,
        subints=subints,
        is_events=is_series and random.random() < 0.1,
        is_coherent=random.random() < 0.1,
        highest_z=random.choice([0, 0, 50, 50, 200]),
        search_reach=3 if file_format == "pfd" and random.random() < 0.4 else 1,
        keeps_only_panels=file_format == "pfd" and not is_series and random.random() < 0.15,
    )


def draw_fast_folding_survey(random: Generator, held_out: bool = False) -> Survey:
    """One that riptide searches. Its sub-bands serve only to give the S/N at other DMs."""
    survey = draw_survey(random, "phcx", held_out)
    bins = int(random.choice([64, 128, 256, 256, 256, 512, 512, 1024]))
    subbands = 8 if bins > 256 else 16
    return replace(
        survey,
        format="riptide",
        bins=bins,
        subbands=subbands,
        subints=int(random.choice([1, 8, 16, 16, 32, 32, 32, 32, 32, 32, 32, 64])),
        channels=subbands * max(survey.channels // subbands, 1),
    )
