"""Write each candidate's `reason`: why it got its verdict, with the numbers, then the main doubt.

evidence.py holds what can be said. This module chooses from it and makes the sentences. It works on
whole columns, because a table may have a million rows.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from candsift.candidate import Floats
from candsift.features.registry import FEATURES, FEWEST_BINS
from candsift.scoring.model import Model
from candsift.sifting.evidence import (
    QUANTITIES,
    STRENGTH_FEATURES,
    Number,
    Quantity,
    Statement,
    list_evidence_against,
    list_evidence_for,
)
from candsift.sifting.measurements import Measurements

_NO_STATEMENT = -1


class ScoredRows(NamedTuple):
    """The rows that one of a model's classifiers scores."""

    is_scored: np.ndarray
    """True for those rows of the table."""
    model: Model
    features: np.ndarray
    """[scored row, feature]"""


class _Sentences(NamedTuple):
    """The two parts of some rows' reasons. Each is null where there is nothing to say."""

    cause: pl.Series
    doubt: pl.Series


def make_reasons(
    model: Model,
    parts: list[ScoredRows],
    measured: Measurements,
    is_pulsar: np.ndarray,
    unadapted_scores: Floats,
) -> pl.Series:
    """Return each row's reason.

    Where no plain evidence explains a verdict, as for a model of a user's own features, the reason
    gives the feature that weighs most in the score.
    """
    cause, doubt = _make_nulls(len(is_pulsar)), _make_nulls(len(is_pulsar))
    if set(model.graph.features) <= set(FEATURES):
        favouring, opposing = list_evidence_for(measured), list_evidence_against(measured)
        accepted, rejected = np.flatnonzero(is_pulsar), np.flatnonzero(~is_pulsar)
        weights = _weigh_evidence(favouring, parts, is_pulsar)
        for rows, sentences in (
            (accepted, _explain_pulsars(favouring, opposing, accepted, weights)),
            (rejected, _explain_rejections(favouring, opposing, rejected)),
        ):
            cause.scatter(rows, sentences.cause)
            doubt.scatter(rows, sentences.doubt)

    # Where adapting changed the verdict, that is the first cause.
    rows = np.flatnonzero(is_pulsar != (unadapted_scores >= model.threshold))
    adapting = _describe_adapting(is_pulsar, unadapted_scores, rows)
    cause.scatter(rows, _join_sentences(adapting, cause.gather(rows)))

    is_unexplained = cause.is_null().to_numpy()
    for part in parts:
        rows = np.flatnonzero(is_unexplained & part.is_scored)
        features = part.features[is_unexplained[part.is_scored]]
        cause.scatter(rows, _describe_weightiest_features(part.model, features, is_pulsar[rows]))

    # A doubt is never given alone, where it would read as the cause.
    rows = np.flatnonzero((cause.is_null() & doubt.is_not_null()).to_numpy())
    cause.scatter(rows, "No single measurement explains its score.")
    reasons = _join_sentences(cause, doubt)

    rows = np.flatnonzero(measured.n_bins < FEWEST_BINS)
    n_bins = _format_number(Number(measured.n_bins, decimals=0), rows)
    return reasons.scatter(rows, _fill_in("Its {} phase bins are too few to show a pulse.", n_bins))


def _explain_pulsars(
    favouring: list[Statement], opposing: list[Statement], rows: np.ndarray, weights: Floats
) -> _Sentences:
    """Give the three signs of a pulsar that weigh most, and the plainest sign against one."""
    first, second, third = _choose_statements(favouring, rows, 3, weights)
    (objection,) = _choose_statements(opposing, rows, 1)
    opening = pl.concat_str(
        _write_statements(favouring, rows, first, "It is {words}"),
        _write_statements(favouring, rows, second, " and {words}").fill_null(""),
        pl.lit("."),
    )
    addition = _write_statements(favouring, rows, third, "It is also {words}.")
    return _Sentences(
        cause=_join_sentences(pl.select(opening).to_series(), addition).replace("", None),
        doubt=_write_statements(opposing, rows, objection, "But {words}."),
    )


def _explain_rejections(
    favouring: list[Statement], opposing: list[Statement], rows: np.ndarray
) -> _Sentences:
    """Give the two plainest signs of RFI or noise, and the S/N if it is above the noise."""
    first, second = _choose_statements(opposing, rows, 2)
    opening = _write_statements(opposing, rows, first, "{conclusion}: {words}.")
    addition = _write_statements(opposing, rows, second, "{Words}.")
    # Noise can seem dispersed or broadband, so only its strength speaks for a rejected candidate.
    strengths = [each for each in favouring if each.features == STRENGTH_FEATURES]
    (strength,) = _choose_statements(strengths, rows, 1)
    return _Sentences(
        cause=_join_sentences(opening, addition).replace("", None),
        doubt=_write_statements(strengths, rows, strength, "But it is {words}."),
    )


def _weigh_evidence(
    statements: list[Statement], parts: list[ScoredRows], is_pulsar: np.ndarray
) -> Floats:
    """Return [likely pulsar, statement]: how much the features behind each raise the score."""
    weights = np.zeros((np.count_nonzero(is_pulsar), len(statements)))
    for part in parts:
        if part.model.effects is None:
            continue
        features = part.features[is_pulsar[part.is_scored]]
        pulls = part.model.effects.compute_contributions(features, np.ones(len(features), bool))
        is_behind = [
            [any(piece in name for piece in statement.features) for statement in statements]
            for name in part.model.graph.features
        ]
        weights[part.is_scored[is_pulsar]] = pulls @ np.array(is_behind, np.float32)
    return weights


def _choose_statements(
    statements: list[Statement], rows: np.ndarray, count: int, weights: Floats | float = 0.0
) -> list[np.ndarray]:
    """Return each row's first choice among the true statements, then its second, up to `count`.

    A choice is an index or _NO_STATEMENT. The greatest weight comes first, and then the earliest.
    """
    can_be_said = np.column_stack([_can_be_said(each)[rows] for each in statements])
    priority = np.where(can_be_said, weights, -np.inf)
    each_row = np.arange(len(rows))
    choices = []
    for _ in range(count):
        best = priority.argmax(axis=1)
        choices.append(np.where(priority[each_row, best] > -np.inf, best, _NO_STATEMENT))
        priority[each_row, best] = -np.inf
    return choices


def _can_be_said(statement: Statement) -> np.ndarray:
    """Return the rows of which it is true, and for which all its numbers are known."""
    are_known = [np.isfinite(number.values) for number in statement.numbers]
    return np.logical_and.reduce([statement.is_true, *are_known])


def _write_statements(
    statements: list[Statement], rows: np.ndarray, choices: np.ndarray, form: str
) -> pl.Series:
    """Return each row's chosen statement with its numbers, or null where it has none.

    `form` is the text around it, and may hold {conclusion}, {words} or, for a capital, {Words}.
    """
    texts = [_make_nulls(1)]
    index_of_text = np.zeros(len(rows), int)
    for index, statement in enumerate(statements):
        chosen = np.flatnonzero(choices == index)
        if not len(chosen):
            continue
        words = statement.words
        template = form.format(
            conclusion=statement.conclusion, words=words, Words=words[0].upper() + words[1:]
        )
        numbers = [_format_number(number, rows[chosen]) for number in statement.numbers]
        index_of_text[chosen] = sum(map(len, texts)) + np.arange(len(chosen))
        texts.append(_fill_in(template, *numbers))
    return pl.concat(texts).gather(index_of_text)


def _describe_adapting(is_pulsar: np.ndarray, old_scores: Floats, rows: np.ndarray) -> pl.Series:
    old_score = _format_number(Number(old_scores, decimals=3), rows)
    raised = "It resembles the labelled pulsars: adapting raised its score from {}."
    lowered = "It resembles this survey's RFI: adapting lowered its score from {}."
    return _fill_in(raised, old_score).zip_with(
        pl.Series(is_pulsar[rows]), _fill_in(lowered, old_score)
    )


def _describe_weightiest_features(
    model: Model, features: np.ndarray, is_pulsar: np.ndarray
) -> pl.Series:
    """Say which of these [row, feature] values does most to give each row its verdict."""
    texts = _make_nulls(len(features))
    if model.effects is None or not len(features):
        return texts
    is_unknown = np.isnan(features)
    pulls = np.where(is_unknown, -np.inf, model.effects.compute_contributions(features, is_pulsar))
    weightiest = pulls.argmax(axis=1)
    usual_of_nonpulsars, usual_of_pulsars = model.effects.usual_values
    for column in np.unique(weightiest):
        for is_accepted, usual in ((True, usual_of_nonpulsars), (False, usual_of_pulsars)):
            rows = np.flatnonzero((weightiest == column) & (is_pulsar == is_accepted))
            if len(rows):
                name, values = model.graph.features[column], features[rows, column]
                texts.scatter(rows, _describe_feature(name, values, usual[column], is_accepted))
    has_no_features = np.flatnonzero(is_unknown.all(axis=1))
    return texts.scatter(has_no_features, "None of the model's features could be measured.")


def _describe_feature(name: str, values: Floats, usual: float, is_accepted: bool) -> pl.Series:
    """Compare these values of a feature with `usual`, the median of the other class in training."""
    quantity = QUANTITIES.get(name.removeprefix("refined_"))
    if quantity is not None:
        opening, _, closing = quantity.words.partition("{}")
        subject = f"Its {opening}" + _format_quantity(quantity, values) + closing
    else:
        quantity = Quantity(name)
        subject = f"Its {name} of " + _format_quantity(quantity, values)
        if name in FEATURES:
            low, high = FEATURES[name].when_low, FEATURES[name].when_high
            subject += " (" + pl.Series(np.where(values > usual, high, low)) + ")"
    usual_text = _format_quantity(quantity, np.array([usual])).item()
    if is_accepted:
        return subject + f" counts most in its favour (a typical non-pulsar's is {usual_text})."
    return subject + f" counts most against it (a typical pulsar's is {usual_text})."


def _format_quantity(quantity: Quantity, feature_values: Floats) -> pl.Series:
    """Return the values to three significant figures, with their unit."""
    with np.errstate(over="ignore"):
        values = pl.Series(quantity.from_feature(feature_values.astype(float)))
    return values.round_sig_figs(3).cast(pl.String).str.strip_suffix(".0") + quantity.unit


def _format_number(number: Number, rows: np.ndarray) -> pl.Series:
    rounded = pl.Series(number.values[rows]).round(number.decimals)
    if number.decimals == 0:
        return rounded.cast(pl.Int64, strict=False).cast(pl.String)
    texts = rounded.cast(pl.String)
    # Polars keeps only one zero after the point, and would write "12.2 ± 0.01".
    for written in range(1, number.decimals):
        texts = texts.str.replace(rf"\.\d{{{written}}}$", "${0}0")
    return texts


def _fill_in(template: str, *texts: pl.Series) -> pl.Series:
    return pl.select(pl.format(template, *texts)).to_series().alias("")


def _join_sentences(first: pl.Series, second: pl.Series) -> pl.Series:
    """Return each row's sentences with a space between them. Two nulls give an empty text."""
    return pl.select(pl.concat_str(first, second, separator=" ", ignore_nulls=True)).to_series()


def _make_nulls(count: int) -> pl.Series:
    return pl.repeat(None, count, dtype=pl.String, eager=True).alias("")
