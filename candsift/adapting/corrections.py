"""Adapt a model to a survey, with or without labels, and leave its own classifier as it is.

Nearly all of a survey's candidates are not pulsars. So where those that pass are far commoner than
injected pulsars are, they are interference, and a correction lowers their scores. Where labelled
pulsars were missed, another raises scores. Each is kept only if it helps out of fold.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy.special import pdtrc

from candsift.adapting.committee import Examples, fit_committee
from candsift.features.registry import BOTH_FOLDS_FEATURES
from candsift.labels.labelled import Labelled
from candsift.labels.words import UNLABELLED
from candsift.scoring.correction import Correction
from candsift.scoring.metrics import compute_metrics
from candsift.scoring.model import Model
from candsift.tables.columns import find_rows_lacking, get_numbers, has_numbers
from candsift.training.splits import FOLDS, Folds, split_by_group, split_by_source

# The stored fold shows how the survey's own program searched it, which an injection only imitates.
# So of that fold, only the profile's shape is used.
_SHAPE_FEATURES = ("log_period", "L1", "L2", "L3", "L4")
_REFINED_FEATURES = (
    *(f"refined_{name}" for name in BOTH_FOLDS_FEATURES),
    *("log_cleaned_snr", "log_dm_significance", "log_timing_scatter", "cleaned_share"),
    *("log_acceleration", "log_least_acceleration"),
)
# A candidate counts by its score, plus this: the hopeless ones still show what the RFI is like.
LEAST_WEIGHT = 0.02
_LABEL_WEIGHT = 3.0
_FAINT_SNR, _FAINT_WEIGHT = 8.0, 3.0
_MOST_LEARNT = 8000
# The share of the passing injections that may be lost, and of the rejected non-pulsars let in.
_MOST_LOST, _MOST_LET_IN = 0.003, 0.0003
# To lose one share of the pulsars, this many shares of the passing candidates must go.
_PRICE_OF_A_LOSS = 10
# Real pulsars may be lowered this many times as often as injections. Lowering is kept only if
# that could hardly account for what it does to the survey's candidates.
_REAL_OVER_INJECTED, _MOST_CHANCE = 3, 0.01
_CUTS = np.linspace(0.995, 0.1, 180)


@dataclass(frozen=True)
class Simulations:
    pulsars: pl.DataFrame
    are_injected: bool
    """Else they are in made-up noise, from which any real candidate can be told. Then only labelled
    candidates are learnt from, and hardly a pulsar may be lost."""
    non_pulsars: Callable[[], pl.DataFrame]
    """Made only if labelled pulsars were missed."""


@dataclass(frozen=True)
class Adapted:
    model: Model
    before: dict[str, float]
    after: dict[str, float]
    """Out of fold: `passing` and `near_misses` among the candidates, `injection_recall`, and the
    usual metrics on any labels."""

    @property
    def helps(self) -> bool:
        return bool(self.model.corrections)


def fit_corrections(
    base: Model, survey: Labelled, simulations: Simulations, seed: int = 0, jobs: int = 1
) -> Adapted:
    """`survey` has its unlabelled rows too."""
    has_second_look = not base.falls_back(survey.table).any()
    wanted = [*_SHAPE_FEATURES, *(_REFINED_FEATURES if has_second_look else BOTH_FOLDS_FEATURES)]
    # A table of an earlier release lacks the features that have been added since.
    features = [
        name
        for name in wanted
        if has_numbers(survey.table, name) and not find_rows_lacking(survey.table, [name]).any()
    ]
    scores = np.nan_to_num(base.score(survey.table, jobs))
    trial = _Trial(survey, scores, base.threshold, features, seed, jobs)
    injected = base.score(simulations.pulsars)
    lowering, lowered, injected_after = trial.lowering(simulations, injected)
    raising, after = trial.raising(simulations, lowered)
    corrections = [each for each in (lowering, raising) if each]
    figures = [trial.figures(scores, injected), trial.figures(after, injected_after)]
    learnt = {
        "adapted_candidates": len(scores),
        "adapted_pulsars": int((survey.y == 1).sum()),
        "adapted_nonpulsars": int((survey.y == 0).sum()),
        "adapted_injections": len(injected),
    }
    model = replace(
        base, corrections=corrections, training=base.training | learnt, metrics=figures[1]
    )
    if base.fallback and not has_second_look:
        model = replace(model, fallback=replace(base.fallback, corrections=corrections))
    return Adapted(model, *figures)


@dataclass(frozen=True)
class _Trial:
    survey: Labelled
    scores: np.ndarray
    threshold: float
    features: list[str]
    seed: int
    jobs: int

    def lowering(
        self, simulations: Simulations, injected: np.ndarray
    ) -> tuple[Correction | None, np.ndarray, np.ndarray]:
        """The correction, and the survey's and the injections' scores after it, out of fold."""
        y, scores, threshold = self.survey.y, self.scores, self.threshold
        form = Correction([], 0.5, threshold / 2, lowers=True)
        weights = np.where(y == 1, 1, scores + LEAST_WEIGHT) * np.where(
            y == UNLABELLED, simulations.are_injected, _LABEL_WEIGHT
        )
        is_suspect = form.reaches(scores) & (y != 1) & (weights > 0)
        # The model knows noise already, and a faint pulsar is much like it.
        weights *= (y != UNLABELLED) | ~_is_faint(self.survey.table)
        spared = form.reaches(injected) * np.where(_is_faint(simulations.pulsars), _FAINT_WEIGHT, 1)
        examples = self._examples(weights, simulations.pulsars, spared, True)
        committee = is_suspect.any() and fit_committee(
            examples, self.features, self.seed, self.jobs
        )
        if not committee:
            return None, scores, injected
        chances = np.split(1 - committee.out_of_fold, [len(scores)])
        # One more loss is assumed than is seen, so that fewer injections make for more caution.
        one_more = 1 / max((injected >= threshold).sum(), 1)
        most_lost = _MOST_LOST - one_more if simulations.are_injected else _MOST_LET_IN
        best: tuple[float, Correction | None, np.ndarray, np.ndarray] = 0, None, scores, injected
        for trial in (replace(form, cut=float(cut)) for cut in _CUTS):
            after, injected_after = map(trial.pulled, (scores, injected), chances)
            lost = self._share_crossing(injected, injected_after)
            if max(lost, self._share_crossing(scores[y == 1], after[y == 1])) > most_lost:
                break
            gain = (scores - after)[is_suspect].sum() / (scores - form.target)[is_suspect].sum()
            if (merit := gain - _PRICE_OF_A_LOSS * lost) > best[0]:
                best = merit, trial, after, injected_after
        _, chosen, after, injected_after = best
        if not (chosen and self._beats_chance(chosen.cut, is_suspect, injected, *chances)):
            return None, scores, injected
        graphs = committee.graphs(0, examples.table, self.jobs)
        return replace(chosen, graphs=graphs), after, injected_after

    def raising(
        self, simulations: Simulations, scores: np.ndarray
    ) -> tuple[Correction | None, np.ndarray]:
        """The correction, and the survey's scores after it, out of fold."""
        y, is_rejected = self.survey.y, self.scores < self.threshold
        is_missed = is_rejected & (y == 1)
        if is_missed.sum() < 3:
            return None, scores
        weights = is_rejected * np.where(y == UNLABELLED, 1, _LABEL_WEIGHT)
        others = simulations.non_pulsars()
        examples = self._examples(weights, others, np.ones(len(others)), False)
        if not (committee := fit_committee(examples, self.features, self.seed, self.jobs)):
            return None, scores
        is_spared = np.append(is_rejected & ~is_missed, np.ones(len(others), bool))
        highest = np.quantile(committee.out_of_fold[is_spared], 1 - _MOST_LET_IN, method="higher")
        chosen = Correction(
            [], max(float(highest), 0.3), (1 + 2 * self.threshold) / 3, lowers=False
        )
        after = chosen.pulled(scores, committee.out_of_fold[: len(scores)])
        is_let_in = is_rejected & (after >= self.threshold)
        if (is_let_in & is_missed).sum() <= (is_let_in & (y == 0)).sum():
            return None, scores
        return replace(chosen, graphs=committee.graphs(1, examples.table, self.jobs)), after

    def figures(self, scores: np.ndarray, injected: np.ndarray) -> dict[str, float]:
        y, is_passing = self.survey.y, scores >= self.threshold
        figures = {
            "passing": int(is_passing.sum()),
            "near_misses": int((~is_passing & (scores > 0.6 * self.threshold)).sum()),
            "injection_recall": float(np.mean(injected >= self.threshold)),
        }
        if (is_labelled := y != UNLABELLED).any():
            figures |= compute_metrics(y[is_labelled], scores[is_labelled], self.threshold)
        return figures

    def _examples(
        self, weights: np.ndarray, made: pl.DataFrame, made_weights: np.ndarray, are_pulsars: bool
    ) -> Examples:
        """The survey's rows, then the simulated ones."""
        survey, count = self.survey, len(made)
        chances = np.minimum(_MOST_LEARNT * weights / max(weights.sum(), 1), 1)
        is_drawn = np.random.default_rng(self.seed).random(len(weights)) < chances
        # Neighbouring injections share a host, so they share a fold.
        parts = self._folds(), split_by_group(np.arange(count) * FOLDS // count)
        return Examples(
            pl.concat(
                each.select(pl.col(self.features).cast(pl.Float64)) for each in (survey.table, made)
            ),
            np.append(survey.y == 1, np.full(count, are_pulsars)),
            np.append(is_drawn * weights / np.maximum(chances, 1e-9), made_weights),
            Folds(*(np.hstack(each) for each in zip(*parts, strict=True))),
        )

    def _folds(self) -> Folds:
        """A labelled candidate needs no shelter from its neighbours."""
        survey, is_labelled = self.survey, self.survey.y != UNLABELLED
        own, is_hidden = split_by_source(
            survey.table, self.scores, ~is_labelled & (self.scores >= self.threshold)
        )
        # By score, so that each fold has its share of the errors.
        groups = (
            np.argsort(np.lexsort((self.scores, survey.y)))
            if survey.groups is None
            else survey.groups
        )
        own[is_labelled], is_hidden[:, is_labelled] = split_by_group(groups[is_labelled])
        return Folds(own, is_hidden)

    def _share_crossing(self, before: np.ndarray, after: np.ndarray) -> float:
        is_passing = before >= self.threshold
        return float((after[is_passing] < self.threshold).sum() / max(is_passing.sum(), 1))

    def _beats_chance(
        self,
        cut: float,
        is_suspect: np.ndarray,
        injected: np.ndarray,
        chances: np.ndarray,
        injected_chances: np.ndarray,
    ) -> bool:
        """Whether more of the survey is lowered than would be if it were all pulsars."""
        is_lowered, is_passing = is_suspect & (chances > cut), self.scores >= self.threshold
        if (is_lowered & is_passing & (self.survey.y == 0)).any():
            return True
        lowered, expected = 0, 0.0
        for passes in (True, False):  # Those that pass alone, and then with the near misses.
            alike = ((injected >= self.threshold) == passes) & (injected > self.threshold / 2)
            rate = ((injected_chances[alike] > cut).sum() + 1) / (alike.sum() + 1)
            expected += _REAL_OVER_INJECTED * rate * (is_suspect & (is_passing == passes)).sum()
            lowered += (is_lowered & (is_passing == passes)).sum()
            if lowered > 1 and pdtrc(lowered - 1, expected) < _MOST_CHANCE:
                return True
        return False


def _is_faint(table: pl.DataFrame) -> np.ndarray:
    """In both folds: interference that the second look cleans away is worth learning."""
    return np.fmax(get_numbers(table, "snr"), get_numbers(table, "refined_snr")) < _FAINT_SNR
