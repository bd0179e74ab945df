"""Choose the hosts, which are the real candidates to inject pulsars into, and the periods."""

import logging
import math
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.random import Generator

from candsift.candidate import Floats
from candsift.features.registry import FEWEST_BINS
from candsift.labels.labelled import Labelled
from candsift.labels.words import UNLABELLED
from candsift.simulation.pulsars import SHORTEST_FOLD_S, draw_spin_period
from candsift.tables.values import get_numbers

log = logging.getLogger(__name__)

# A larger survey is cut down to a random sample of this size, which shows its RFI well enough.
MOST_CANDIDATES = 100_000
# Even a candidate that scores 0 has this weight, since it still shows what the RFI is like.
_LEAST_WEIGHT = 0.02
# Added to every weight, so that a host can be drawn even if no candidate is suitable.
_TINY_WEIGHT = 1e-12
# A fold's number of bins and its red noise depend on its period. So the host of an injection is
# drawn from the candidates that are nearest to it in period: this fraction, or at least this many.
_NEAREST_FRACTION = 0.05
_FEWEST_NEAREST = 8
# Preparing a host takes as long as an injection, so each host that is drawn gets this many.
_INJECTIONS_PER_HOST = 3
# The standard deviation of ln(period) among those injections.
_LOG_PERIOD_SCATTER = 0.15
# Candidates are of one beam if their RA, Dec (degrees) and MJD agree to this many decimals.
_BEAM_DECIMALS = 3


class InjectionPlan(NamedTuple):
    """A list of injections to make. Both arrays have one value for each injection."""

    host_rows: np.ndarray
    """The host's row in the survey's feature table."""
    periods_s: Floats


def sample_candidates(survey: Labelled, seed: int) -> Labelled:
    """Return at most `MOST_CANDIDATES` of a survey, at random. Labelled ones are kept first."""
    count = len(survey.y)
    if count <= MOST_CANDIDATES:
        return survey
    log.info("Using %s of the %s candidates, at random.", f"{MOST_CANDIDATES:,}", f"{count:,}")
    sort_keys = np.random.default_rng(seed).random(count)
    sort_keys[survey.y == UNLABELLED] += 1
    return survey.subset(np.sort(np.argsort(sort_keys)[:MOST_CANDIDATES]))


def weigh_by_score(scores: Floats) -> Floats:
    """Return weights that favour the candidates which look most like pulsars to the model."""
    return scores + _LEAST_WEIGHT


def weigh_beams_equally(table: pl.DataFrame) -> Floats:
    """Return weights that add up to 1 over the fainter half of each beam, and are 0 elsewhere.

    Faint candidates have their beam's RFI, but are not dominated by a signal at their own period.
    """
    rows = pl.DataFrame({name: get_numbers(table, name) for name in ("ra", "dec", "mjd", "snr")})
    beam = pl.struct(pl.col("ra", "dec", "mjd").round(_BEAM_DECIMALS))
    is_faint = pl.col("snr").rank("ordinal") <= (pl.len() + 1) // 2
    weight = pl.when(is_faint).then(1 / is_faint.sum()).otherwise(0.0)
    return rows.select(weight.over(beam)).to_series().to_numpy()


def weigh_faintest_most(table: pl.DataFrame) -> Floats:
    """Return weights that act like drawing five candidates and taking the faintest of them."""
    snr_ranks = np.argsort(np.argsort(get_numbers(table, "snr")))
    fraction_brighter = 1 - snr_ranks / len(table)
    return fraction_brighter**4  # The probability that the other four are all brighter.


def plan_at_pulsar_periods(
    random: Generator, table: pl.DataFrame, weights: Floats, count: int
) -> InjectionPlan:
    """Plan `count` injections at periods that are drawn from the pulsar population.

    Each host is drawn, by `weights`, from the candidates that are nearest to that period.
    """
    n_hosts = math.ceil(count / _INJECTIONS_PER_HOST)
    pulsar_periods_s = np.array([draw_spin_period(random) for _ in range(n_hosts)])

    rows = np.flatnonzero((weights != 0) & _has_enough_bins(table))
    if len(rows) == 0:
        rows = np.flatnonzero(weights)
    periods_s = get_numbers(table, "period")
    rows = rows[np.argsort(periods_s[rows])]

    # The candidates nearest to each pulsar's period are rows[start : start + n_nearest].
    n_nearest = min(max(int(_NEAREST_FRACTION * len(rows)), _FEWEST_NEAREST), len(rows))
    centres = np.searchsorted(periods_s[rows], pulsar_periods_s)
    starts = np.clip(centres - n_nearest // 2, 0, len(rows) - n_nearest)

    # A uniform draw from the cumulative weights picks each of them in proportion to its weight.
    cumulative = np.append(0, np.cumsum(weights[rows]))
    draws = random.uniform(cumulative[starts], cumulative[starts + n_nearest])
    chosen = np.searchsorted(cumulative[1:-1], draws)
    return _repeat_hosts(random, rows[chosen], pulsar_periods_s, count)


def plan_at_host_periods(
    random: Generator, table: pl.DataFrame, weights: Floats, count: int
) -> InjectionPlan:
    """Plan `count` injections into hosts that are drawn by `weights`, near their own periods."""
    periods_s = get_numbers(table, "period")
    is_suitable = (periods_s > SHORTEST_FOLD_S) & _has_enough_bins(table)
    weights = np.where(is_suitable, weights, 0) + _TINY_WEIGHT
    n_hosts = math.ceil(count / _INJECTIONS_PER_HOST)
    rows = random.choice(len(table), n_hosts, p=weights / weights.sum())
    return _repeat_hosts(random, rows, np.fmax(periods_s[rows], SHORTEST_FOLD_S), count)


def _has_enough_bins(table: pl.DataFrame) -> np.ndarray:
    """Return whether each fold has enough bins to be measured. An unknown number is accepted."""
    n_bins = get_numbers(table, "n_bins")
    return np.isnan(n_bins) | (n_bins >= FEWEST_BINS)


def _repeat_hosts(
    random: Generator, rows: np.ndarray, periods_s: Floats, count: int
) -> InjectionPlan:
    """Plan several injections for each host, at periods scattered about the one given for it."""
    factors = random.lognormal(0, _LOG_PERIOD_SCATTER, count)
    return InjectionPlan(
        host_rows=rows.repeat(_INJECTIONS_PER_HOST)[:count],
        periods_s=periods_s.repeat(_INJECTIONS_PER_HOST)[:count] * factors,
    )
