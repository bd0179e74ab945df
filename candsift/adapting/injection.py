"""Put simulated pulsars into a real candidate's data, and measure them as `extract` would."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator

from candsift.adapting.background import Background, make_background
from candsift.candidate import Candidate
from candsift.errors import UnreadableError
from candsift.features.driver import measure
from candsift.features.registry import FEWEST_BINS
from candsift.readers.formats import parse
from candsift.simulation.candidates import Simulated, search_and_encode
from candsift.simulation.folding import fold_into
from candsift.simulation.pulsars import draw_pulsar_at_period


def measure_injections(
    host: Candidate, periods_s: Sequence[float], seed: Sequence[int], rfi_share: float = 0.0
) -> list[dict[str, Any]]:
    """The truth and the numbers of a pulsar at each period at which the survey could find one.

    A share of them can have simulated interference on top, besides the host's own.
    """
    if len(host.profile) < FEWEST_BINS:
        return []
    random = np.random.default_rng(seed)
    try:
        background = make_background(host, random)
        made = filter(
            None, (inject(random, background, period_s, rfi_share) for period_s in periods_s)
        )
        return [
            {"format": host.format} | each.truth | measure(limit_to_host_metadata(host, each))
            for each in made
        ]
    except UnreadableError:  # Such as a fold of a noiseless test signal.
        return []


def inject(
    random: Generator, background: Background, period_s: float, rfi_share: float
) -> Simulated | None:
    survey = background.survey
    if not (source := draw_pulsar_at_period(random, survey, period_s)):
        return None
    case = "plain" if background.is_searched else "misfolded"
    if random.random() < rfi_share and not survey.is_events:
        case = "under" if random.random() < 0.6 else "mild_rfi"
    folded = fold_into(random, survey, source, background.noise_for(random, source), case)
    variances = background.levels**2 if background.variances is None else background.variances
    return search_and_encode(random, survey, source, replace(folded, variances=variances))


def limit_to_host_metadata(host: Candidate, made: Simulated) -> Candidate:
    """Knowing no more and no less of the instrument than the host's file does."""
    candidate = parse(made.content)
    if candidate.cube and not (host.cube and host.profile_variance > 0):
        cube = host.cube and candidate.cube._replace(variances=None)
        candidate = replace(candidate, cube=cube, profile_variance=math.nan)
    if math.isnan(host.aligned_dm):
        # Otherwise adapting would learn that only pulsars have a DM.
        cube = candidate.cube and candidate.cube._replace(folded_dm=math.nan)
        candidate = replace(candidate, dm=math.nan, cube=cube)
        if not len(host.dm_curve):
            candidate = replace(candidate, dm_trials=host.dm_trials, dm_curve=host.dm_curve)
    return replace(
        candidate,
        centre_freq_mhz=host.centre_freq_mhz,
        bandwidth_mhz=host.bandwidth_mhz,
        channel_width_mhz=host.channel_width_mhz,
        sample_time_s=host.sample_time_s,
    )
