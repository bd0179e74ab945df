"""The strongest evidence for each verdict, with its numbers, and then the main doubt."""

from typing import NamedTuple

import numpy as np
import polars as pl

from candsift import tolerances
from candsift.features.registry import FEATURES
from candsift.scoring.model import Model
from candsift.sifting.evidence import Number, Statement, list_evidence_against, list_evidence_for
from candsift.sifting.measurements import Measurements

_MOST_PIECES = 3
_NOTHING = -1


class Share(NamedTuple):
    """The rows that one classifier scores, and its features' values in them."""

    rows: np.ndarray
    model: Model
    X: np.ndarray


def make_reasons(
    model: Model, shares: list[Share], measured: Measurements, is_pulsar: np.ndarray
) -> pl.Series:
    """Evidence for a pulsar is in the order of its weight in the score. Where nothing plain can be
    said, as of a table of other features, the model's weightiest feature is named."""
    favouring, opposing = list_evidence_for(measured), list_evidence_against(measured)
    weights = np.zeros((len(is_pulsar), len(favouring)), np.float32)
    weightiest = pl.repeat(None, len(is_pulsar), dtype=pl.String, eager=True)
    for rows, own, X in shares:
        if own.effects is not None:
            names = own.graph.features
            pulls = own.effects.pulls(X, is_pulsar[rows])
            rests = [[_rests_on(each, name) for each in favouring] for name in names]
            weights[rows] = pulls @ np.array(rests, np.float32) * is_pulsar[rows, None]
            usual = own.effects.usual_values[1 - is_pulsar[rows].astype(int)]
            weightiest.scatter(np.flatnonzero(rows), _weightiest(names, X, pulls, usual))

    pros = _weightiest_true(favouring, weights)
    cons = _weightiest_true(opposing, np.zeros((1, len(opposing)), np.float32))
    cons[cons != _NOTHING] += len(favouring)
    pieces, doubt = (
        np.where(is_pulsar[:, None], pros, cons),
        np.where(is_pulsar, cons[:, 0], pros[:, 0]),
    )
    doubt[~is_pulsar & ~(measured.log_snr >= np.log1p(tolerances.NOISE_SNR))] = _NOTHING
    if not set(model.graph.features) <= set(FEATURES):
        pieces[:], doubt[:] = _NOTHING, _NOTHING
    statements = favouring + opposing
    evidence = pl.concat_str(
        (_worded(statements, each) for each in pieces.T), separator="; ", ignore_nulls=True
    )
    evidence = evidence.replace("", None).fill_null(weightiest)
    parts = evidence, pl.lit("but ") + _worded(statements, doubt)
    return pl.select(
        pl.concat_str(parts, separator="; ", ignore_nulls=True).str.strip_prefix("but ")
    ).to_series()


def mention_adaptation(
    why: pl.Series, unadapted: np.ndarray, is_pulsar: np.ndarray, threshold: float
) -> pl.Series:
    """Where adapting changed the verdict, that is the first reason."""
    changed = np.flatnonzero(is_pulsar != (unadapted >= threshold))
    likeness = pl.Series(["this survey's interference", "pulsars that were labelled"])
    words = pl.format(
        "like {} (score {} before adapting); {}",
        likeness.gather(is_pulsar[changed].astype(int)),
        _figures((unadapted, 3), changed),
        why.gather(changed).fill_null("").alias("why"),
    )
    return why.scatter(changed, pl.select(words.str.strip_suffix("; ")).to_series())


def mention_few_bins(why: pl.Series, n_bins: np.ndarray, has_few: np.ndarray) -> pl.Series:
    rows = np.flatnonzero(has_few)
    words = pl.format("only {} phase bins, too few to show a pulse", _figures((n_bins, 0), rows))
    return why.scatter(rows, pl.select(words).to_series())


def _rests_on(statement: Statement, feature: str) -> bool:
    return any(part in feature for part in statement.rests_on)


def _can_be_said(statement: Statement) -> np.ndarray:
    """The rows of which it is true, and for which all its numbers are known."""
    are_known = [np.isfinite(values) for values, _ in statement.numbers]
    return np.logical_and.reduce([statement.is_true, *are_known])


def _weightiest_true(statements: list[Statement], weights: np.ndarray) -> np.ndarray:
    """[row, place]: the weightiest true statements, or _NOTHING. Ties go to the earlier."""
    keys = np.where(np.column_stack([_can_be_said(each) for each in statements]), weights, -np.inf)
    chosen, rows = np.empty((len(keys), _MOST_PIECES), np.int8), np.arange(len(keys))
    for place in range(_MOST_PIECES):
        best = keys.argmax(axis=1)
        chosen[:, place] = np.where(keys[rows, best] > -np.inf, best, _NOTHING)
        keys[rows, best] = -np.inf
    return chosen


def _worded(statements: list[Statement], choices: np.ndarray) -> pl.Series:
    """Each row's statement with its numbers; null where it has none."""
    order = np.argsort(choices, kind="stable")
    bounds = np.searchsorted(choices[order], np.arange(len(statements) + 1))
    texts = [pl.repeat(None, int(bounds[0]), dtype=pl.String, eager=True)]
    for statement, start, end in zip(statements, bounds, bounds[1:], strict=False):
        if end > start:
            numbers = (_figures(number, order[start:end]) for number in statement.numbers)
            texts.append(pl.select(pl.format(statement.words, *numbers)).to_series())
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    return pl.concat(text.alias("") for text in texts).gather(places)


def _figures(number: Number, rows: np.ndarray) -> pl.Series:
    values, decimals = pl.Series(number[0][rows]).round(number[1]), number[1]
    return (values if decimals else values.cast(pl.Int64, strict=False)).cast(pl.String)


def _weightiest(names: list[str], X: np.ndarray, pulls: np.ndarray, usual: np.ndarray) -> pl.Series:
    # A feature that was not measured is neither high nor low.
    rows, feature = np.arange(len(X)), np.where(np.isnan(X), -np.inf, pulls).argmax(axis=1)
    phrases = pl.Series([phrase for name in names for phrase in _phrases(name)])
    return phrases.gather(2 * feature + (X[rows, feature] > usual[rows, feature]))


def _phrases(name: str) -> tuple[str, str]:
    feature = FEATURES.get(name)
    return (feature.when_low, feature.when_high) if feature else (f"low {name}", f"high {name}")
