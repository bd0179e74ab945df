"""Put simulated pulsars into real candidates' data, and measure them as `extract` would."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from joblib import Parallel, delayed
from numpy.random import Generator

from candsift.adapting.background import Background, make_background
from candsift.adapting.hosts import InjectionPlan
from candsift.candidate import Candidate, Floats
from candsift.errors import UnreadableError
from candsift.features.driver import measure
from candsift.features.registry import FEWEST_BINS
from candsift.progress import show_progress
from candsift.readers.formats import parse
from candsift.simulation.candidates import Simulated, search_and_encode
from candsift.simulation.folding import MILD_RFI, MISFOLDED, PLAIN, UNDER_RFI, fold_into_noise
from candsift.simulation.pulsars import draw_pulsar_at_period
from candsift.tables.candidate_files import read_candidates

log = logging.getLogger(__name__)

# With fewer injections, starting worker processes takes more time than it saves.
_INJECTIONS_WORTH_WORKERS = 500
# A host's injections are split into tasks of this size, so that a few hosts keep every core busy.
_INJECTIONS_PER_TASK = 100
# Where simulated RFI is added, it is stronger than the pulsar in this fraction of the cases.
_STRONG_RFI_FRACTION = 0.6


def run_injections(
    random: Generator,
    table: pl.DataFrame,
    plans: Sequence[InjectionPlan],
    jobs: int,
    rfi_fraction: float = 0.0,
) -> pl.DataFrame:
    """Make the planned injections into the candidates of `table`, and return their feature table.

    It also has each pulsar's true values, and the row of its host in the column `host`. It is
    empty if no host's file can be read. `rfi_fraction` is as for `measure_injections`.
    """
    host_rows = np.concatenate([plan.host_rows for plan in plans])
    periods_s = np.concatenate([plan.periods_s for plan in plans])
    distinct_rows = np.unique(host_rows)
    seed = int(random.integers(2**62))
    errors: list[UnreadableError] = []

    def make_tasks() -> Iterator[Any]:
        for index, host in read_candidates(table[distinct_rows]):
            if isinstance(host, UnreadableError):
                errors.append(host)
                continue
            row = int(distinct_rows[index])
            host_periods_s = periods_s[host_rows == row]
            for start in range(0, len(host_periods_s), _INJECTIONS_PER_TASK):
                batch = host_periods_s[start : start + _INJECTIONS_PER_TASK]
                yield delayed(_run_task)(host, row, batch, (seed, row, start), rfi_fraction)

    workers = jobs if len(host_rows) >= _INJECTIONS_WORTH_WORKERS else 1
    injections: list[dict[str, Any]] = []
    with show_progress("Injecting", len(host_rows)) as advance:
        for measured in Parallel(workers, return_as="generator", max_nbytes=None)(make_tasks()):
            injections += measured
            advance(len(measured))
    if errors:
        log.warning(
            "%d of the %d candidates chosen for injection cannot be read, such as %s",
            len(errors),
            len(distinct_rows),
            errors[0],
        )
    if not injections:
        return pl.DataFrame()
    return pl.DataFrame(injections, infer_schema_length=None).sort("host", maintain_order=True)


def _run_task(
    host: Candidate, host_row: int, periods_s: Floats, seed: Sequence[int], rfi_fraction: float
) -> list[dict[str, Any]]:
    """Measure some injections into one host, and mark each with that host's row."""
    injections = measure_injections(host, periods_s.tolist(), seed, rfi_fraction)
    return [{"host": host_row} | injection for injection in injections]


def measure_injections(
    host: Candidate, periods_s: Sequence[float], seed: Sequence[int], rfi_fraction: float = 0.0
) -> list[dict[str, Any]]:
    """Inject one pulsar at each period in turn, and return each one's true values and features.

    A period at which the survey could hardly find a pulsar is skipped. A fraction `rfi_fraction`
    of the injections get simulated RFI as well as the host's own.
    """
    if len(host.profile) < FEWEST_BINS:
        return []
    random = np.random.default_rng(seed)
    rows = []
    try:
        background = make_background(host, random)
        for period_s in periods_s:
            injected = _inject_pulsar(random, background, period_s, rfi_fraction)
            if injected is not None:
                candidate = _match_host_header(parse(injected.content), host)
                rows.append({"format": host.format} | injected.truth | measure(candidate))
    except UnreadableError:  # For example, the host is a fold of a test signal with no noise.
        return []
    return rows


def _inject_pulsar(
    random: Generator, background: Background, period_s: float, rfi_fraction: float
) -> Simulated | None:
    """Return a simulated candidate file that holds a pulsar in this background.

    Return None if the survey could hardly find a pulsar at this period.
    """
    survey = background.survey
    pulsar = draw_pulsar_at_period(random, survey, period_s)
    if pulsar is None:
        return None
    # If the survey does not search its folds, a pulsar is folded somewhat off its period and DM.
    case = PLAIN if background.is_searched else MISFOLDED
    if random.random() < rfi_fraction and not survey.is_events:
        case = UNDER_RFI if random.random() < _STRONG_RFI_FRACTION else MILD_RFI
    fold = fold_into_noise(random, survey, pulsar, background.draw_noise(random, pulsar), case)
    variances = background.levels**2 if background.variances is None else background.variances
    return search_and_encode(random, survey, pulsar, replace(fold, variances=variances))


def _match_host_header(injected: Candidate, host: Candidate) -> Candidate:
    """Return the injected candidate with just the information that the host's file gives.

    Otherwise a classifier could tell injections from real candidates by what their files leave
    out. For example, it would learn that only pulsars have a DM.
    """
    host_has_variances = host.cube is not None and host.profile_variance > 0
    if injected.cube is not None and not host_has_variances:
        cube = None if host.cube is None else injected.cube._replace(variances=None)
        injected = replace(injected, cube=cube, profile_variance=math.nan)
    if math.isnan(host.aligned_dm):
        injected = replace(injected, dm=math.nan)
        if injected.cube is not None:
            injected = replace(injected, cube=injected.cube._replace(folded_dm=math.nan))
        if len(host.dm_curve) == 0:
            injected = replace(injected, dm_trials=host.dm_trials, dm_curve=host.dm_curve)
    return replace(
        injected,
        centre_freq_mhz=host.centre_freq_mhz,
        bandwidth_mhz=host.bandwidth_mhz,
        channel_width_mhz=host.channel_width_mhz,
        sample_time_s=host.sample_time_s,
    )
