"""Measure a model's completeness on a survey's feature table."""

import numpy as np
import polars as pl

from candsift.cores import worker_count
from candsift.errors import CandsiftError
from candsift.learning.completeness import CLEAR_SNR, Completeness
from candsift.learning.model import Model, load_model
from candsift.pipeline.injections import beam_by_beam, injections, like_the_sky
from candsift.tables.labelled import unlabelled


def completeness(
    table: pl.DataFrame,
    model: Model | None = None,
    *,
    count: int = 6000,
    seed: int = 0,
    jobs: int | None = None,
) -> Completeness:
    """Its candidates' files are read again, to inject `count` pulsars into."""
    model, jobs, table = model or load_model(), worker_count(jobs), unlabelled(table).table
    scores = model.score(table, jobs)
    # Another stream than adapting's, so that a model never meets the pulsars that it learnt from.
    random = np.random.default_rng([seed, 1])
    made = injections(
        random, table, [like_the_sky(random, table, beam_by_beam(table), count)], jobs
    )
    if made.is_empty() or not (made["true_snr"] >= CLEAR_SNR).any():
        raise CandsiftError(
            "completeness needs the candidates' files, and no pulsar could be injected into them"
        )
    return Completeness.of(
        model, made.with_columns(host=table["path"].gather(made["host"])), scores
    )
