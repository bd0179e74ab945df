"""Adapt the bundled model to a survey: inject pulsars into its candidates, then fit corrections."""

import logging
from functools import partial

import numpy as np
import polars as pl
from numpy.random import Generator

from candsift.adapting.corrections import Adapted, Simulations, fit_corrections
from candsift.adapting.hosts import (
    plan_at_host_periods,
    plan_at_pulsar_periods,
    sample_candidates,
    weigh_by_score,
    weigh_faintest_most,
)
from candsift.adapting.injection import run_injections
from candsift.candidate import Candidate
from candsift.cores import count_workers
from candsift.errors import CandsiftError
from candsift.labels.labelled import Labelled, make_unlabelled
from candsift.labels.words import UNLABELLED
from candsift.scoring.model import Model, load_model
from candsift.simulation.candidates import Plan, simulate_table
from candsift.tables.candidate_files import read_candidates
from candsift.training.conversion import require_converter

log = logging.getLogger(__name__)

# Fewer injections would save some seconds, but the adapted model would then let more RFI pass, and
# miss more pulsars.
_INJECTIONS_PER_CANDIDATE = 100
_FEWEST_INJECTIONS = 2000
_MOST_INJECTIONS = 6000
# The limit on injections × sub-integrations × sub-bands × bins. A survey with large folds gets
# fewer injections, so that injecting takes about half a minute on two cores.
_MOST_CUBE_VALUES = 6e8
# The size of a usual fold is estimated from the hosts of this many injections.
_INJECTIONS_TO_SIZE_FOLDS = 60
# The fraction of injections that get simulated RFI as well, because a real pulsar can lie under
# worse RFI than a faint host has.
_ADDED_RFI_FRACTION = 0.25
# Wholly simulated candidates have simulated noise too. This many stand in for the injections if
# none can be made. Simulated non-pulsars also bring a small survey up to this many candidates, and
# at least `_FEWEST_SIMULATED` of them are made.
_SIMULATED = 2000
_FEWEST_SIMULATED = 500
# This is joined to the seed, so that adapting and completeness inject different pulsars.
_RANDOM_STREAM = 0


def adapt(survey: pl.DataFrame | Labelled, *, seed: int = 0, jobs: int | None = None) -> Adapted:
    """Adapt the bundled model to a survey, and return it with its results before and after.

    `survey` is a feature table or, to use labels too, the result of
    `attach_labels(table, labels, keep_unlabelled=True)`. The candidates' files are read again, to
    inject pulsars into.
    """
    if not isinstance(survey, Labelled):
        survey = make_unlabelled(survey)
    survey.require_pulsar_labels()
    require_converter()
    bundled = load_model()
    jobs = count_workers(jobs)
    survey = sample_candidates(survey, seed)

    pulsars = _inject_pulsars(bundled, survey.table, seed, jobs)
    are_injected = not pulsars.is_empty()
    if not are_injected:
        if (survey.y == UNLABELLED).all():
            raise CandsiftError(
                f"{survey.source}: adapting with no labels needs the candidates' files, and no "
                "pulsar could be injected into them. Check that the files are still where the "
                "table says, or give labels."
            )
        log.warning(
            "No pulsar could be injected into the candidates' files, so the model learns from the "
            "labelled candidates only."
        )
        pulsars = simulate_table(Plan(seed, pulsar_fraction=1.0), _SIMULATED, jobs)

    # A small survey has few non-pulsars of its own, so simulated ones make up the number.
    n_non_pulsars = max(_SIMULATED - len(survey.table), _FEWEST_SIMULATED)
    make_non_pulsars = partial(simulate_table, Plan(seed, pulsar_fraction=0.0), n_non_pulsars, jobs)
    simulations = Simulations(pulsars, are_injected, make_non_pulsars)
    return fit_corrections(bundled, survey, simulations, seed, jobs)


def _inject_pulsars(model: Model, table: pl.DataFrame, seed: int, jobs: int) -> pl.DataFrame:
    """Return the feature table of pulsars injected into the candidates of this table.

    Half lie at the periods of pulsars in general. The other half go into the high-scoring
    candidates by preference, near those candidates' periods. Without that second half, the
    classifiers would learn that the RFI's period, or its kind of fold, is itself a sign of RFI.
    They would then reject a real pulsar that happened to share it.
    """
    random = np.random.default_rng([seed, _RANDOM_STREAM])
    scores = np.nan_to_num(model.score(table, jobs))
    half = _choose_injection_count(random, table) // 2
    plans = [
        plan_at_host_periods(random, table, weigh_by_score(scores), half),
        plan_at_pulsar_periods(random, table, weigh_faintest_most(table), half),
    ]
    return run_injections(random, table, plans, jobs, _ADDED_RFI_FRACTION)


def _choose_injection_count(random: Generator, table: pl.DataFrame) -> int:
    """Return how many pulsars to inject, from the number of candidates and their folds' size."""
    plan = plan_at_pulsar_periods(random, table, np.ones(len(table)), _INJECTIONS_TO_SIZE_FOLDS)
    cube_sizes = [
        host.subints.size * max(len(host.subbands), 1)
        for _, host in read_candidates(table[plan.host_rows])
        if isinstance(host, Candidate)
    ]
    count: float = _INJECTIONS_PER_CANDIDATE * len(table)
    if cube_sizes:
        count = min(count, _MOST_CUBE_VALUES / float(np.mean(cube_sizes)))
    return int(np.clip(count, _FEWEST_INJECTIONS, _MOST_INJECTIONS))
