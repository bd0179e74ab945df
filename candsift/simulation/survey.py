"""Describe a survey's set-up and fold size. Draw one at random, or infer one from a candidate."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.random import Generator

from candsift.candidate import Candidate, Floats
from candsift.dispersion import compute_delay_s, compute_sweep_s

Key = TypeVar("Key")

# Usual values are given for a survey at this frequency, and scaled to others by a power law.
L_BAND_MHZ = 1400.0
_L_BAND_HIGHEST_DM = 1800
_L_BAND_CHANNELS = 900
_L_BAND_SAMPLE_TIME_S = 75e-6

_USUAL_DURATION_S = 600.0
_USUAL_FRACTIONAL_BANDWIDTH = 0.25
# Limits on what a damaged header may claim. The band must stay above 0 MHz.
_WIDEST_FRACTIONAL_BANDWIDTH = 1.8
_MOST_CHANNELS = 1e6
_SHORTEST_FAST_FOLDING_PERIOD_S = 0.05
# The `search_range` of a wide search.
_WIDE_SEARCH_RANGE = 3


class _FoldSizes(NamedTuple):
    """The sizes to draw from. A size that is listed twice is drawn twice as often."""

    bins: tuple[int, ...]
    subbands: tuple[int, ...]
    subints: tuple[int, ...]


_FOLD_SIZES = _FoldSizes(
    bins=(12, 16, 24, 32, 32, 50, 50, 64, 64, 64, 64, 100, 100, 128, 128, 128, 200, 256),
    subbands=(4, 8, 16, 16, 16, 16, 32, 32, 32, 32, 36, 64, 64, 96, 128),
    subints=(10, 12, 16, 16, 18, 20, 30, 32, 32, 32, 40, 40, 60, 64, 64, 128),
)
# Training never sees this band or these sizes, so they test the model on an unknown telescope.
HELD_OUT_MHZ = (560.0, 720.0)
_HELD_OUT_FOLD_SIZES = _FoldSizes(bins=(40, 80, 160), subbands=(12, 24, 48), subints=(14, 28, 45))


@dataclass(frozen=True)
class Survey:
    """How a survey observes, searches and folds."""

    format: str
    """That of its candidates' files: pfd, phcx or riptide."""
    centre_mhz: float
    bandwidth_mhz: float
    channels: int
    sample_time_s: float
    duration_s: float
    bins: int
    subbands: int
    """1 for the fold of a time series."""
    subints: int
    is_events: bool = False
    """Whether the data are photon arrival times, which have no radio frequency and no DM."""
    is_coherent: bool = False
    """Whether each channel is dedispersed, so that pulses are sharper than the header suggests."""
    highest_z: float = 0.0
    """The most Fourier bins that the survey's acceleration search lets a signal drift by."""
    search_range: int = 1
    """The range of the folding program's search, as a multiple of the narrowest."""
    keeps_only_panels: bool = False
    """Whether the cube was rebuilt from its sub-integrations and sub-bands, as from a plot."""

    @property
    def shortest_period_s(self) -> float:
        """The shortest period searched, or 0 if there is no limit.

        A fast folding search is for slow pulsars, and its bins must be wider than a sample.
        """
        if self.format == "riptide":
            return max(_SHORTEST_FAST_FOLDING_PERIOD_S, self.bins * self.sample_time_s)
        return 0.0

    @property
    def channel_width_mhz(self) -> float:
        """The width of a raw channel, not of a sub-band."""
        return self.bandwidth_mhz / self.channels

    @property
    def lowest_channel_mhz(self) -> float:
        """The centre frequency of the lowest channel."""
        return self.centre_mhz - (self.bandwidth_mhz - self.channel_width_mhz) / 2

    @property
    def highest_dm(self) -> float:
        """The highest DM searched, in pc/cm³. Low-frequency surveys stop sooner."""
        return _L_BAND_HIGHEST_DM * (self.centre_mhz / L_BAND_MHZ) ** 0.7

    @cached_property
    def freqs_mhz(self) -> Floats:
        """The frequency of each sub-band's top channel, in ascending order."""
        top_channels = (np.arange(self.subbands) + 1) * (self.channels // self.subbands) - 1
        return self.lowest_channel_mhz + top_channels * self.channel_width_mhz

    @cached_property
    def delays_s_per_dm(self) -> Floats:
        """Each sub-band's dispersion delay behind the highest, for a DM of 1 pc/cm³."""
        return compute_delay_s(1.0, self.freqs_mhz, self.freqs_mhz[-1])

    @property
    def sweep_s_per_dm(self) -> float:
        """The dispersion delay across the whole band, for a DM of 1 pc/cm³."""
        return compute_sweep_s(1.0, self.centre_mhz, self.bandwidth_mhz)

    @cached_property
    def start_times(self) -> Floats:
        """Each sub-integration's start, as a fraction of the observation."""
        return np.arange(self.subints) / self.subints

    @cached_property
    def middle_times(self) -> Floats:
        """Each sub-integration's middle, as a fraction of the observation."""
        return self.start_times + 0.5 / self.subints

    @cached_property
    def harmonics(self) -> Floats:
        """The numbers of a profile's harmonics: 0, 1, ... up to half the number of bins."""
        return np.arange(self.bins // 2 + 1.0)


def draw_log_uniform(random: Generator, low: float, high: float) -> float:
    """Return a number between `low` and `high` whose logarithm is uniformly distributed."""
    return math.exp(random.uniform(math.log(low), math.log(high)))


def draw_log_normal(random: Generator, median: float, sigma: float) -> float:
    """Return a number whose natural logarithm is normal, with standard deviation `sigma`."""
    return median * math.exp(sigma * random.standard_normal())


def draw_key(random: Generator, probabilities: dict[Key, float]) -> Key:
    """Return one of the keys, each with the probability that is its value."""
    index = random.choice(len(probabilities), p=list(probabilities.values()))
    return list(probabilities)[index]


def infer_survey(candidate: Candidate) -> Survey:
    """Return the set-up that made a candidate, with usual values for what its file leaves out."""
    subbands = max(len(candidate.subbands), 1)
    centre_mhz = _replace_unknown(candidate.centre_freq_mhz, L_BAND_MHZ)

    bandwidth_mhz = candidate.bandwidth_mhz
    if subbands > 1:
        bandwidth_mhz = float(np.ptp(candidate.subband_freqs_mhz) * subbands / (subbands - 1))
    bandwidth_mhz = _replace_unknown(bandwidth_mhz, _USUAL_FRACTIONAL_BANDWIDTH * centre_mhz)
    bandwidth_mhz = min(bandwidth_mhz, _WIDEST_FRACTIONAL_BANDWIDTH * centre_mhz)

    channel_width_mhz = _replace_unknown(candidate.channel_width_mhz, math.nan)
    channels = _replace_unknown(bandwidth_mhz / channel_width_mhz, _guess_channel_count(centre_mhz))

    if candidate.cube is None and subbands > 1:
        file_format = "phcx"
    elif candidate.format == "riptide":
        file_format = "riptide"
    else:
        file_format = "pfd"
    is_events = (
        candidate.format == "pfd"
        and subbands == 1
        and candidate.dm == 0
        and math.isnan(candidate.centre_freq_mhz)
    )
    # prepfold tries 2 × range × bins + 1 DMs.
    is_widely_searched = len(candidate.dm_trials) > 4 * len(candidate.profile)
    return Survey(
        format=file_format,
        centre_mhz=centre_mhz,
        bandwidth_mhz=bandwidth_mhz,
        channels=_round_to_whole_subbands(min(channels, _MOST_CHANNELS), subbands),
        sample_time_s=_replace_unknown(candidate.sample_time_s, _guess_sample_time_s(centre_mhz)),
        duration_s=_replace_unknown(candidate.duration_s, _USUAL_DURATION_S),
        bins=len(candidate.profile),
        subbands=subbands,
        subints=len(candidate.subints),
        is_events=is_events,
        search_range=_WIDE_SEARCH_RANGE if is_widely_searched else 1,
    )


def draw_survey(
    random: Generator, file_format: str | None = None, held_out: bool = False
) -> Survey:
    """Return a random survey that writes .pfd or PHCX files.

    With `held_out`, it has a band and a fold size that the bundled model was not trained on.
    """
    if not file_format:
        file_format = "phcx" if random.random() < 0.35 else "pfd"
    is_pfd = file_format == "pfd"
    centre_mhz = _draw_centre_mhz(random, held_out)
    sizes = _HELD_OUT_FOLD_SIZES if held_out else _FOLD_SIZES
    bins = sizes.bins[random.integers(len(sizes.bins))]
    subbands = sizes.subbands[random.integers(len(sizes.subbands))]
    subints = sizes.subints[random.integers(len(sizes.subints))]
    is_time_series = is_pfd and random.random() < 0.15
    if is_time_series:
        subbands = 1
    elif is_pfd and not held_out and random.random() < 0.04:
        subints = int(random.choice([1, 1, 2, 4, 6, 8]))  # Short folds and scrunched archives.
    channels = draw_log_normal(random, _guess_channel_count(centre_mhz), 0.8)
    is_wide_band = random.random() < 0.85
    fractional_bandwidth = random.uniform(0.15, 0.6) if is_wide_band else random.uniform(0.04, 0.15)
    return Survey(
        format=file_format,
        centre_mhz=centre_mhz,
        bandwidth_mhz=centre_mhz * fractional_bandwidth,
        channels=_round_to_whole_subbands(channels, subbands),
        sample_time_s=draw_log_normal(random, _guess_sample_time_s(centre_mhz), 0.5),
        duration_s=draw_log_uniform(random, 100, 7200),
        bins=bins,
        subbands=subbands,
        subints=subints,
        is_events=is_time_series and random.random() < 0.1,
        is_coherent=random.random() < 0.1,
        highest_z=random.choice([0, 0, 50, 50, 200]),
        search_range=_WIDE_SEARCH_RANGE if is_pfd and random.random() < 0.4 else 1,
        keeps_only_panels=is_pfd and not is_time_series and random.random() < 0.15,
    )


def draw_fast_folding_survey(random: Generator, held_out: bool = False) -> Survey:
    """Return a random survey that riptide searches.

    riptide's files have no sub-bands. They are simulated only to give the S/N at other DMs.
    """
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


def _draw_centre_mhz(random: Generator, held_out: bool) -> float:
    """Return a centre frequency inside the held-out band, or else outside it."""
    low_mhz, high_mhz = HELD_OUT_MHZ
    centre_mhz = random.uniform(low_mhz, high_mhz)
    while not held_out and low_mhz <= centre_mhz <= high_mhz:
        is_l_band = random.random() < 0.4
        if is_l_band:
            centre_mhz = random.uniform(1100, 1600)
        else:
            centre_mhz = draw_log_uniform(random, 100, 2000)
    return centre_mhz


def _guess_channel_count(centre_mhz: float) -> float:
    return _L_BAND_CHANNELS * (centre_mhz / L_BAND_MHZ) ** -0.6


def _guess_sample_time_s(centre_mhz: float) -> float:
    return _L_BAND_SAMPLE_TIME_S * (centre_mhz / L_BAND_MHZ) ** -0.6


def _round_to_whole_subbands(channels: float, subbands: int) -> int:
    """Return the nearest number of channels that divides evenly among the sub-bands."""
    return subbands * max(round(channels / subbands), 1)


def _replace_unknown(value: float, usual: float) -> float:
    """Return the value if it is positive and finite, and otherwise the usual one."""
    return value if 0 < value < math.inf else usual
