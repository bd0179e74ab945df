"""Fit the corrections that adapt a model's scores to a survey. Its own classifier is not changed.

Nearly all of a survey's candidates are not pulsars. So if some kind of high-scoring candidate is
far commoner in the survey than among the injected pulsars, it is RFI, and one correction lowers
its scores. If the model missed labelled pulsars, a second correction raises the scores of
candidates like them.

A correction has a committee of classifiers (`committee.py`), which gives the probability that a
score is wrong. Where that probability is above a limit, called the `cut`, the score moves to a
fixed value, called the `target`. The change sets in smoothly around the cut.

A correction is kept only if it helps "out of fold". That is cross-validation's term: every
candidate is classified by the member of the committee that was not trained on it.

The "suspects" are the survey's candidates that may be RFI, and that score high enough to be
lowered. A pulsar is "lost" if it passed before a correction, and does not pass after it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import pdtrc

from candsift.adapting.committee import NON_PULSAR, PULSAR, Committee, fit_committee
from candsift.adapting.examples import (
    Examples,
    choose_features,
    join_examples,
    make_simulated_examples,
    make_survey_examples,
)
from candsift.adapting.hosts import weigh_by_score
from candsift.candidate import Floats
from candsift.labels.labelled import Labelled
from candsift.labels.words import UNLABELLED
from candsift.scoring.correction import Correction
from candsift.scoring.metrics import compute_metrics
from candsift.scoring.model import Model
from candsift.tables.values import get_numbers

# In training, a labelled candidate counts as this many unlabelled ones.
_LABEL_WEIGHT = 3.0
# Faint pulsars are the easiest to lose, so injections below this S/N count this many times.
_FAINT_SNR = 8.0
_FAINT_WEIGHT = 3.0
# A rejected candidate is reported as a near miss if it scores over this fraction of the threshold.
_NEAR_MISS_FRACTION = 0.6

# The cuts that are tried for lowering scores, from the most cautious to the least.
_LOWERING_CUTS = np.linspace(0.995, 0.1, 180)
# The fraction of the passing pulsars that lowering may lose. Wholly simulated pulsars are easier
# to keep than injections are, so hardly any of those may be lost.
_MOST_INJECTIONS_LOST = 0.003
_MOST_SIMULATED_LOST = 0.0003
# Losing 1% of the pulsars is worthwhile only if this many percent of the suspects are lowered.
_COST_OF_LOST_PULSARS = 10
# We allow that real pulsars may be lowered by mistake this many times as often as injections are.
_REAL_TO_INJECTED_RATE = 3
# Lowering is kept only if such mistakes would lower so many suspects with less than this
# probability.
_MOST_FALSE_ALARM_PROBABILITY = 0.01

# Scores are raised only if at least this many labelled pulsars were missed.
_FEWEST_MISSED_PULSARS = 3
# The fraction of the rejected non-pulsars that may lie above the cut for raising scores.
_MOST_NON_PULSARS_RAISED = 0.0003
_LEAST_RAISING_CUT = 0.3


@dataclass(frozen=True)
class Simulations:
    """The simulated candidates that a survey's own are compared with."""

    pulsars: pl.DataFrame
    """Their feature table."""
    are_injected: bool
    """Whether the pulsars are injections. If not, they lie in simulated noise, and any real
    candidate can be told from them by its noise alone. Lowering then learns from labelled
    candidates only."""
    make_non_pulsars: Callable[[], pl.DataFrame]
    """Simulates a feature table of RFI and noise. It is called only if scores may be raised."""


@dataclass(frozen=True)
class Adapted:
    """An adapted model, and how well it does out of fold, before and after adapting.

    `before` and `after` hold the numbers of candidates that are `passing` and `near_misses`, the
    `injection_recall` and, if there are labels, the metrics that `candsift evaluate` prints.
    """

    model: Model
    before: dict[str, float]
    after: dict[str, float]

    @property
    def helps(self) -> bool:
        """Whether any correction was kept. If not, the model scores as it did before."""
        return bool(self.model.corrections)


class _Values(NamedTuple):
    """A number for each of the survey's candidates, and one for each simulated pulsar."""

    survey: Floats
    injected: Floats


class _Outcome(NamedTuple):
    """A correction, or None if none helps, and the out-of-fold scores after it."""

    correction: Correction | None
    scores: _Values


def fit_corrections(
    base: Model, survey: Labelled, simulations: Simulations, seed: int = 0, jobs: int = 1
) -> Adapted:
    """Return the model `base` with the corrections that help on this survey.

    `survey` includes its unlabelled candidates.
    """
    has_second_look = not base.needs_fallback(survey.table).any()
    features = choose_features(survey.table, has_second_look)
    scores = _Values(
        survey=np.nan_to_num(base.score(survey.table, jobs)),
        injected=base.score(simulations.pulsars),
    )
    fitter = _Fitter(survey, simulations, scores, base.threshold, features, seed, jobs)
    lowered = fitter.fit_lowering()
    raised = fitter.fit_raising(lowered.scores)
    corrections = [each for each in (lowered.correction, raised.correction) if each is not None]

    before, after = fitter.compute_figures(scores), fitter.compute_figures(raised.scores)
    training = base.training | {
        "adapted_candidates": len(scores.survey),
        "adapted_pulsars": int((survey.y == PULSAR).sum()),
        "adapted_nonpulsars": int((survey.y == NON_PULSAR).sum()),
        "adapted_injections": len(scores.injected),
    }
    model = replace(base, corrections=corrections, training=training, metrics=after)
    if base.fallback and not has_second_look:
        # A table from before the second look is scored by an older classifier, the fallback, so
        # that must have the corrections too.
        model = replace(model, fallback=replace(base.fallback, corrections=corrections))
    return Adapted(model, before, after)


@dataclass(frozen=True)
class _Fitter:
    """Fits the two corrections to one survey."""

    survey: Labelled
    simulations: Simulations
    scores: _Values
    """Before any correction."""
    threshold: float
    features: list[str]
    seed: int
    jobs: int

    def fit_lowering(self) -> _Outcome:
        """Fit the correction that lowers the scores of the survey's RFI."""
        unchanged = _Outcome(None, self.scores)
        # The cut is chosen below. The classifiers (`graphs`) are added if the correction is kept.
        lowering = Correction(graphs=[], cut=0.5, target=self.threshold / 2, lowers=True)

        if self.simulations.are_injected:
            may_be_rfi = self.survey.y != PULSAR
        else:
            may_be_rfi = self.survey.y == NON_PULSAR
        is_suspect = may_be_rfi & lowering.can_change(self.scores.survey)
        if not is_suspect.any():
            return unchanged

        pulsars = self.simulations.pulsars
        pulsar_weights = np.where(_is_faint(pulsars), _FAINT_WEIGHT, 1)
        pulsar_weights[~lowering.can_change(self.scores.injected)] = 0
        committee = self._fit_committee(
            self._weigh_for_lowering(),
            make_simulated_examples(pulsars, pulsar_weights, are_pulsars=True),
        )
        if committee is None:
            return unchanged

        n_candidates = len(self.survey.y)
        rfi_probabilities = _Values(
            survey=1 - committee.pulsar_probabilities[:n_candidates],
            injected=1 - committee.pulsar_probabilities[n_candidates:],
        )
        best = self._choose_lowering_cut(lowering, is_suspect, rfi_probabilities)
        if best.correction is None:
            return unchanged
        if not self._is_significant(best.correction, is_suspect, rfi_probabilities):
            return unchanged
        graphs = committee.to_graphs(NON_PULSAR, self.jobs)
        return _Outcome(replace(best.correction, graphs=graphs), best.scores)

    def fit_raising(self, lowered: _Values) -> _Outcome:
        """Fit the correction that raises the scores of pulsars like the missed, labelled ones.

        `lowered` are the scores after the first correction.
        """
        unchanged = _Outcome(None, lowered)
        y = self.survey.y
        is_rejected = self.scores.survey < self.threshold
        is_missed = is_rejected & (y == PULSAR)
        if is_missed.sum() < _FEWEST_MISSED_PULSARS:
            return unchanged

        weights = np.where(y == UNLABELLED, 1, _LABEL_WEIGHT)
        weights[~is_rejected] = 0
        non_pulsars = self.simulations.make_non_pulsars()
        committee = self._fit_committee(
            weights,
            make_simulated_examples(non_pulsars, np.ones(len(non_pulsars)), are_pulsars=False),
        )
        if committee is None:
            return unchanged

        probabilities = committee.pulsar_probabilities
        must_stay_rejected = np.append(is_rejected & ~is_missed, np.ones(len(non_pulsars), bool))
        cut = np.quantile(
            probabilities[must_stay_rejected], 1 - _MOST_NON_PULSARS_RAISED, method="higher"
        )
        raising = Correction(
            graphs=[],
            cut=max(float(cut), _LEAST_RAISING_CUT),
            target=(1 + 2 * self.threshold) / 3,  # A third of the way from the threshold to 1.
            lowers=False,
        )
        raised = raising.move_scores(lowered.survey, probabilities[: len(y)])
        now_passes = is_rejected & (raised >= self.threshold)
        if (now_passes & is_missed).sum() <= (now_passes & (y == NON_PULSAR)).sum():
            return unchanged
        graphs = committee.to_graphs(PULSAR, self.jobs)
        return _Outcome(replace(raising, graphs=graphs), lowered._replace(survey=raised))

    def compute_figures(self, scores: _Values) -> dict[str, float]:
        """Return the figures that `Adapted` reports, for these scores."""
        passes = scores.survey >= self.threshold
        is_near_miss = ~passes & (scores.survey > _NEAR_MISS_FRACTION * self.threshold)
        figures = {
            "passing": int(passes.sum()),
            "near_misses": int(is_near_miss.sum()),
            "injection_recall": float(np.mean(scores.injected >= self.threshold)),
        }
        is_labelled = self.survey.y != UNLABELLED
        if is_labelled.any():
            labels = self.survey.y[is_labelled]
            figures |= compute_metrics(labels, scores.survey[is_labelled], self.threshold)
        return figures

    def _fit_committee(self, survey_weights: Floats, simulated: Examples) -> Committee | None:
        """Train a committee on the survey's candidates, followed by the simulated ones."""
        real = make_survey_examples(
            self.survey, self.scores.survey, self.threshold, survey_weights, self.seed
        )
        return fit_committee(join_examples([real, simulated], self.features), self.seed, self.jobs)

    def _weigh_for_lowering(self) -> Floats:
        """Return the weight of each of the survey's candidates in learning its RFI."""
        is_labelled = self.survey.y != UNLABELLED
        weights = np.where(self.survey.y == PULSAR, 1, weigh_by_score(self.scores.survey))
        weights[is_labelled] *= _LABEL_WEIGHT
        if self.simulations.are_injected:
            # Faint candidates are mostly noise, which the model knows already. Learning more of
            # it would only lose faint pulsars, which look much the same.
            weights[~is_labelled & _is_faint(self.survey.table)] = 0
        else:
            weights[~is_labelled] = 0
        return weights

    def _choose_lowering_cut(
        self, lowering: Correction, is_suspect: np.ndarray, rfi_probabilities: _Values
    ) -> _Outcome:
        """Return the lowering whose cut best trades the suspects lowered for the pulsars lost."""
        before = self.scores
        is_pulsar = self.survey.y == PULSAR
        most_lost = _MOST_SIMULATED_LOST
        if self.simulations.are_injected:
            # One more loss is assumed than is seen, so that fewer injections make for more caution.
            n_passing = max((before.injected >= self.threshold).sum(), 1)
            most_lost = _MOST_INJECTIONS_LOST - 1 / n_passing
        # This is how far the suspects' scores would fall in total, if all went to the target.
        greatest_fall = (before.survey - lowering.target)[is_suspect].sum()

        best, best_merit = _Outcome(None, before), 0.0
        for cut in _LOWERING_CUTS:
            trial = replace(lowering, cut=float(cut))
            after = _Values(
                survey=trial.move_scores(before.survey, rfi_probabilities.survey),
                injected=trial.move_scores(before.injected, rfi_probabilities.injected),
            )
            injected_lost = self._measure_loss(before.injected, after.injected)
            labelled_lost = self._measure_loss(before.survey[is_pulsar], after.survey[is_pulsar])
            if max(injected_lost, labelled_lost) > most_lost:
                break
            fall = (before.survey - after.survey)[is_suspect].sum()
            merit = fall / greatest_fall - _COST_OF_LOST_PULSARS * injected_lost
            if merit > best_merit:
                best, best_merit = _Outcome(trial, after), merit
        return best

    def _measure_loss(self, before: Floats, after: Floats) -> float:
        """Return the fraction of the scores that passed before, and no longer pass."""
        passed = before >= self.threshold
        return float((after[passed] < self.threshold).sum() / max(passed.sum(), 1))

    def _is_significant(
        self, lowering: Correction, is_suspect: np.ndarray, rfi_probabilities: _Values
    ) -> bool:
        """Return whether more suspects are lowered than would be if they were all pulsars.

        The suspects that pass are tested first, and then all the suspects together.
        """
        passes = self.scores.survey >= self.threshold
        is_lowered = is_suspect & (rfi_probabilities.survey > lowering.cut)
        if (is_lowered & passes & (self.survey.y == NON_PULSAR)).any():
            return True  # A label confirms that a false positive is lowered.

        injection_passes = self.scores.injected >= self.threshold
        injection_nearly_passes = ~injection_passes & lowering.can_change(self.scores.injected)
        n_lowered, n_expected = 0, 0.0
        for candidates, injections in (
            (passes, injection_passes),
            (~passes, injection_nearly_passes),
        ):
            # One is added to both counts, so that the rate is never 0.
            n_injections_lowered = (rfi_probabilities.injected[injections] > lowering.cut).sum()
            rate = (n_injections_lowered + 1) / (injections.sum() + 1)
            n_expected += _REAL_TO_INJECTED_RATE * rate * (is_suspect & candidates).sum()
            n_lowered += (is_lowered & candidates).sum()
            # pdtrc(n - 1, mean) is the Poisson probability of n or more.
            if n_lowered > 1 and pdtrc(n_lowered - 1, n_expected) < _MOST_FALSE_ALARM_PROBABILITY:
                return True
        return False


def _is_faint(table: pl.DataFrame) -> np.ndarray:
    """Return whether each candidate is faint both as stored and after the second look.

    RFI that the second look cleans away is bright as stored, and is still worth learning.
    """
    return np.fmax(get_numbers(table, "snr"), get_numbers(table, "refined_snr")) < _FAINT_SNR
