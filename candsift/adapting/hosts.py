"""A table of pulsars injected into a survey's candidates: which hosts, at which periods."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from joblib import Parallel, delayed
from numpy.random import Generator

from candsift.adapting.injection import measure_injections
from candsift.candidate import Candidate, Floats
from candsift.errors import UnreadableError
from candsift.features.registry import FEWEST_BINS
from candsift.labels.labelled import Labelled
from candsift.labels.words import UNLABELLED
from candsift.progress import show_progress
from candsift.simulation.pulsars import SHORTEST_FOLD_S, draw_spin_period
from candsift.tables.candidate_files import read_candidates
from candsift.tables.columns import get_numbers

log = logging.getLogger(__name__)

Placing = tuple[np.ndarray, Floats]
"""Each injection's row of the table, and its period."""

# Of a larger survey, a random sample of this size says as much.
MOST_CANDIDATES = 100_000
# A fold's bins and its red noise go with its period, so a host is among those nearest in period.
_NEAREST_SHARE, _FEWEST_NEAREST = 0.05, 8
# Preparing a host costs as much as an injection, so each serves for several.
_PERIODS_A_HOST, _PERIOD_SPREAD = 3, 0.15
_INJECTIONS_WORTH_WORKERS = 500
# So that a few hosts still keep every core busy.
_INJECTIONS_A_TASK = 100


def sample_candidates(survey: Labelled, seed: int) -> Labelled:
    """At most `MOST_CANDIDATES`, with labelled ones first to stay."""
    if len(survey.y) <= MOST_CANDIDATES:
        return survey
    log.info("Using %s of %s candidates, at random.", f"{MOST_CANDIDATES:,}", f"{len(survey.y):,}")
    keys = np.random.default_rng(seed).random(len(survey.y)) + (survey.y == UNLABELLED)
    return survey.subset(np.sort(np.argsort(keys)[:MOST_CANDIDATES]))


def weigh_beams_equally(table: pl.DataFrame) -> Floats:
    """Weights by which each beam counts alike, through its fainter candidates. Those share the
    beam's interference, but are not mostly a signal of their own period."""
    beam = pl.struct(pl.col("ra", "dec", "mjd").round(3))
    rows = pl.DataFrame({name: get_numbers(table, name) for name in ("ra", "dec", "mjd", "snr")})
    is_faint = pl.col("snr").rank("ordinal") <= (pl.len() + 1) // 2
    return rows.select((is_faint / is_faint.sum()).over(beam)).to_series().to_numpy()


def weigh_faintest_most(table: pl.DataFrame) -> Floats:
    """Weights that are much as if the faintest of five were taken."""
    return (1 - np.argsort(np.argsort(get_numbers(table, "snr"))) / len(table)) ** 4


def plan_at_pulsar_periods(
    random: Generator, table: pl.DataFrame, weights: Floats, count: int
) -> Placing:
    """At pulsars' periods, in candidates of like period that are drawn by these weights."""
    wanted = np.array([draw_spin_period(random) for _ in range(-(-count // _PERIODS_A_HOST))])
    periods, rows = get_numbers(table, "period"), np.flatnonzero(weights * _can_host(table))
    rows = rows if len(rows) else np.flatnonzero(weights)
    rows = rows[np.argsort(periods[rows])]
    width = min(max(int(_NEAREST_SHARE * len(rows)), _FEWEST_NEAREST), len(rows))
    firsts = np.clip(np.searchsorted(periods[rows], wanted) - width // 2, 0, len(rows) - width)
    sums = np.append(0, np.cumsum(weights[rows]))
    places = np.searchsorted(sums[1:-1], random.uniform(sums[firsts], sums[firsts + width]))
    return _spread(random, rows[places], wanted, count)


def plan_at_host_periods(
    random: Generator, table: pl.DataFrame, weights: Floats, count: int
) -> Placing:
    """In candidates drawn by these weights, at about their own periods."""
    periods = get_numbers(table, "period")
    weights = weights * (periods > SHORTEST_FOLD_S) * _can_host(table) + 1e-12
    hosts = random.choice(len(table), -(-count // _PERIODS_A_HOST), p=weights / weights.sum())
    return _spread(random, hosts, np.fmax(periods[hosts], SHORTEST_FOLD_S), count)


def run_injections(
    random: Generator,
    table: pl.DataFrame,
    placings: Sequence[Placing],
    jobs: int,
    rfi_share: float = 0.0,
) -> pl.DataFrame:
    """A feature table with each injection's truth, and its host's row as `host`.

    It is empty if no host's file can be read.
    """
    rows, periods = (np.concatenate(each) for each in zip(*placings, strict=True))
    hosts, seed, unread = np.unique(rows), int(random.integers(2**62)), []

    def tasks() -> Any:
        for place, candidate in read_candidates(table[hosts]):
            if isinstance(candidate, UnreadableError):
                unread.append(candidate)
            else:
                own = periods[rows == (host := int(hosts[place]))]
                for start in range(0, len(own), _INJECTIONS_A_TASK):
                    some = own[start : start + _INJECTIONS_A_TASK]
                    yield delayed(_of_one_host)(
                        candidate, host, some, (seed, host, start), rfi_share
                    )

    workers = jobs if len(rows) >= _INJECTIONS_WORTH_WORKERS else 1
    injected: list[dict[str, Any]] = []
    with show_progress("Injecting", len(rows)) as advance:
        for made in Parallel(workers, return_as="generator", max_nbytes=None)(tasks()):
            injected += made
            advance(len(made))
    if unread:
        log.warning("%d of %d hosts cannot be read, such as %s", len(unread), len(hosts), unread[0])
    if not injected:
        return pl.DataFrame()
    return pl.DataFrame(injected, infer_schema_length=None).sort("host", maintain_order=True)


def _of_one_host(
    candidate: Candidate, host: int, periods: Floats, seed: Sequence[int], rfi_share: float
) -> list[dict[str, Any]]:
    return [
        {"host": host} | row
        for row in measure_injections(candidate, periods.tolist(), seed, rfi_share)
    ]


def _can_host(table: pl.DataFrame) -> np.ndarray:
    return ~(get_numbers(table, "n_bins") < FEWEST_BINS)


def _spread(random: Generator, hosts: np.ndarray, periods: Floats, count: int) -> Placing:
    factors = random.lognormal(0, _PERIOD_SPREAD, count)
    return hosts.repeat(_PERIODS_A_HOST)[:count], periods.repeat(_PERIODS_A_HOST)[:count] * factors
