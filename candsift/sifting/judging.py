"""What a model says of each row: its score, its reasons, and whether to trust them."""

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
from candsift.sifting.reasons import Share, make_reasons, mention_adaptation, mention_few_bins
from candsift.tables.columns import get_numbers, make_feature_matrix

log = logging.getLogger(__name__)

_ROWS_AT_ONCE = 20_000


class Judged(NamedTuple):
    scores: Floats
    is_pulsar: np.ndarray
    is_unfamiliar: np.ndarray
    reasons: pl.Series


def judge(model: Model, table: pl.DataFrame, measured: Measurements, jobs: int) -> Judged:
    def of_slice(start: int) -> Judged:
        rows = slice(start, start + _ROWS_AT_ONCE)
        return _judged(model, table[rows], measured.part(rows))

    list(model.shares(table))  # So that a refusal counts the rows of the whole table.
    with ThreadPoolExecutor(jobs) as threads:
        *arrays, texts = zip(
            *threads.map(of_slice, range(0, len(table), _ROWS_AT_ONCE)), strict=True
        )
    if count := int(model.falls_back(table).sum()):
        log.warning(
            "%s rows have had no second look, so they were scored without it. "
            "Run candsift extract on their files, or on this table, to improve that.",
            f"{count:,}",
        )
    scores, is_pulsar, is_unfamiliar = map(np.concatenate, arrays)
    return Judged(scores, is_pulsar, is_unfamiliar, pl.concat(texts))


def _judged(model: Model, table: pl.DataFrame, measured: Measurements) -> Judged:
    scores, unadapted = model.scores(table)
    is_pulsar, is_unfamiliar = scores >= model.threshold, np.isnan(scores)
    shares = [
        Share(rows, own, make_feature_matrix(inputs, own.graph.features))
        for rows, own, inputs in model.shares(table)
    ]
    for rows, own, X in shares:
        if own.familiarity is not None:
            is_unfamiliar[rows] |= own.familiarity.is_unfamiliar(X)
    if not (model.corrections and model.training.get("adapted_nonpulsars")):
        is_unfamiliar |= ~is_pulsar & _is_bright_and_dispersed(measured)
    why = mention_adaptation(
        make_reasons(model, shares, measured, is_pulsar), unadapted, is_pulsar, model.threshold
    )
    n_bins = get_numbers(table, "n_bins")
    has_few_bins = n_bins < FEWEST_BINS
    # Coarse samples could leave so few bins to a real millisecond pulsar.
    is_unfamiliar[has_few_bins] = measured.period[has_few_bins] > tolerances.FASTEST_PULSAR_S
    return Judged(scores, is_pulsar, is_unfamiliar, mention_few_bins(why, n_bins, has_few_bins))


def _is_bright_and_dispersed(measured: Measurements) -> np.ndarray:
    """Such a signal is never rejected in silence, unless the user's own labels say so."""
    return (
        (measured.log_snr > np.log1p(tolerances.BRIGHT_SNR))
        & (np.fmin(measured.band_coverage, measured.time_coverage) > tolerances.FULL_COVERAGE)
        & (measured.zero_dm_ratio < tolerances.DISPERSED_RATIO)
    )
