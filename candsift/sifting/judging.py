"""Ask the model about each candidate: its score, its verdict, why, and whether to trust them."""

import logging
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import polars as pl

from candsift import tolerances
from candsift.candidate import Floats
from candsift.features.registry import FEWEST_BINS
from candsift.scoring.model import Model
from candsift.sifting.measurements import Measurements
from candsift.sifting.reasons import ScoredRows, make_reasons
from candsift.tables.values import make_feature_matrix

log = logging.getLogger(__name__)

# A large table is judged in batches, which bounds the memory and lets threads divide the work.
_ROWS_AT_ONCE = 20_000


class Judged(NamedTuple):
    """What the model says of each row."""

    scores: Floats
    is_pulsar: np.ndarray
    is_unfamiliar: np.ndarray
    """True where the score should not be trusted."""
    reasons: pl.Series


def judge(model: Model, table: pl.DataFrame, measured: Measurements, jobs: int) -> Judged:
    """Score and explain each row in `jobs` threads. The model reads its features from `table`."""

    def judge_batch_from(start: int) -> Judged:
        rows = slice(start, start + _ROWS_AT_ONCE)
        return _judge_batch(model, table[rows], measured.select_rows(rows))

    # The model checks the whole table first, so that an error counts all the faulty rows.
    list(model.assign_rows(table))
    with ThreadPoolExecutor(jobs) as threads:
        batches = list(threads.map(judge_batch_from, range(0, len(table), _ROWS_AT_ONCE)))
    if count := int(model.needs_fallback(table).sum()):
        log.warning(
            "%s rows have had no second look, so they were scored without it. "
            "Run candsift extract on their files, or on this table, to improve that.",
            f"{count:,}",
        )
    return Judged(
        scores=np.concatenate([batch.scores for batch in batches]),
        is_pulsar=np.concatenate([batch.is_pulsar for batch in batches]),
        is_unfamiliar=np.concatenate([batch.is_unfamiliar for batch in batches]),
        reasons=pl.concat([batch.reasons for batch in batches]),
    )


def _judge_batch(model: Model, table: pl.DataFrame, measured: Measurements) -> Judged:
    scores = model.compute_scores(table)
    is_pulsar = scores.final >= model.threshold
    parts = [
        ScoredRows(is_scored, classifier, make_feature_matrix(inputs, classifier.graph.features))
        for is_scored, classifier, inputs in model.assign_rows(table)
    ]
    return Judged(
        scores=scores.final,
        is_pulsar=is_pulsar,
        is_unfamiliar=_find_unfamiliar(model, parts, measured, scores.final),
        reasons=make_reasons(model, parts, measured, is_pulsar, scores.unadapted),
    )


def _find_unfamiliar(
    model: Model, parts: list[ScoredRows], measured: Measurements, scores: Floats
) -> np.ndarray:
    """Return which rows have a score that means little."""
    is_unfamiliar = np.isnan(scores)
    for part in parts:
        if part.model.familiarity is not None:
            is_unfamiliar[part.is_scored] |= part.model.familiarity.is_unfamiliar(part.features)
    # A bright, dispersed signal is never rejected unflagged, unless the user's labels taught that.
    has_learnt_local_rfi = model.corrections and model.training.get("adapted_nonpulsars")
    if not has_learnt_local_rfi:
        is_unfamiliar |= (scores < model.threshold) & _is_bright_and_dispersed(measured)
    # Coarse sampling could leave a real millisecond pulsar with this few bins.
    has_few_bins = measured.n_bins < FEWEST_BINS
    is_unfamiliar[has_few_bins] = measured.period_s[has_few_bins] > tolerances.FASTEST_PULSAR_S
    return is_unfamiliar


def _is_bright_and_dispersed(measured: Measurements) -> np.ndarray:
    return (
        (measured.log_snr > np.log1p(tolerances.BRIGHT_SNR))
        & (np.fmin(measured.band_coverage, measured.time_coverage) > tolerances.FULL_COVERAGE)
        & (measured.zero_dm_ratio < tolerances.DISPERSED_RATIO)
    )
