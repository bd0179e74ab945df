"""Adapt the bundled model to a survey's feature table."""

import logging
from functools import partial

import numpy as np
import polars as pl

from candsift.adapting import corrections
from candsift.adapting.corrections import LEAST_WEIGHT, Adapted, Simulations
from candsift.adapting.hosts import (
    plan_at_host_periods,
    plan_at_pulsar_periods,
    run_injections,
    sample_candidates,
    weigh_faintest_most,
)
from candsift.candidate import Candidate
from candsift.cores import count_workers
from candsift.errors import CandsiftError
from candsift.labels.labelled import Labelled, make_unlabelled
from candsift.labels.words import UNLABELLED
from candsift.scoring.model import load_model
from candsift.simulation.candidates import Plan, simulate_table
from candsift.tables.candidate_files import read_candidates
from candsift.training.conversion import require_converter

log = logging.getLogger(__name__)

# Fewer would save some seconds, but leave more false positives and lose more pulsars.
_INJECTIONS_A_CANDIDATE, _FEWEST_INJECTIONS, _MOST_INJECTIONS = 100, 2000, 6000
# Large folds get fewer, so that injecting takes about half a minute on two cores.
_MOST_CUBE_VALUES = 6e8
# A real pulsar can lie under worse interference than any that a faint host has.
_RFI_SHARE = 0.25
_SIMULATED, _FEWEST_SIMULATED = 2000, 500


def adapt(survey: pl.DataFrame | Labelled, *, seed: int = 0, jobs: int | None = None) -> Adapted:
    """`survey` is a feature table, or `attach_labels(table, labels, keep_unlabelled=True)`.

    Its candidates' files are read again, to inject pulsars into.
    """
    survey = survey if isinstance(survey, Labelled) else make_unlabelled(survey)
    survey.require_pulsar_labels()
    require_converter()
    base, jobs, random = load_model(), count_workers(jobs), np.random.default_rng([seed, 0])
    survey = sample_candidates(survey, seed)
    table = survey.table
    weights = np.nan_to_num(base.score(table, jobs)) + LEAST_WEIGHT
    half = _injection_count(random, table) // 2
    # Every kind of fold and every period that passes has pulsars in it too, or the trees would take
    # that kind or that period for interference.
    placings = (
        plan_at_host_periods(random, table, weights, half),
        plan_at_pulsar_periods(random, table, weigh_faintest_most(table), half),
    )
    pulsars = run_injections(random, table, placings, jobs, _RFI_SHARE)
    if not (are_injected := not pulsars.is_empty()):
        if (survey.y == UNLABELLED).all():
            raise CandsiftError(
                f"{survey.source}: adapting with no labels needs the candidates' files, and no "
                "pulsar could be injected into them"
            )
        log.warning("With no files to inject pulsars into, only the labels are learnt from.")
        pulsars = simulate_table(Plan(seed, 1.0), _SIMULATED, jobs)
    # Simulated non-pulsars make up for a small survey's lack of its own.
    lacking = max(_SIMULATED - len(table), _FEWEST_SIMULATED)
    non_pulsars = partial(simulate_table, Plan(seed, 0.0), lacking, jobs)
    return corrections.fit_corrections(
        base, survey, Simulations(pulsars, are_injected, non_pulsars), seed, jobs
    )


def _injection_count(random: np.random.Generator, table: pl.DataFrame) -> int:
    rows, _ = plan_at_pulsar_periods(random, table, np.ones(len(table)), 60)
    hosts = (each for _, each in read_candidates(table[rows]))
    sizes = [
        candidate.subints.size * (len(candidate.subbands) or 1)
        for candidate in hosts
        if isinstance(candidate, Candidate)
    ]
    wanted = min(_INJECTIONS_A_CANDIDATE * len(table), _MOST_CUBE_VALUES / np.mean(sizes or [1]))
    return int(np.clip(wanted, _FEWEST_INJECTIONS, _MOST_INJECTIONS))
