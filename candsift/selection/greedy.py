"""Greedy forward selection: Algorithm 2 of the KFRG paper."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed

from candsift.progress import show_progress
from candsift.selection.validation import SubsetScorer, Trial


class GainRule(NamedTuple):
    """What a further feature must bring. The defaults are the paper's: any rise in F1."""

    min_gain: float = 0.0
    significance: float | None = None
    """By how many standard errors the rows' losses must also fall."""

    def accepts(self, scorer: SubsetScorer, before: Trial, after: Trial) -> bool:
        """Return whether adding a feature improved the trial by enough to keep the feature."""
        if not after.score > before.score + self.min_gain:
            return False
        if self.significance is None or not scorer.ranks_two_classes:
            return True
        # F1 rests on too few rows to tell a gain from luck.
        falls = scorer.losses(before) - scorer.losses(after)
        return falls.mean() * np.sqrt(len(falls)) / (falls.std() or np.inf) > self.significance


def greedy_selection(
    scorer: SubsetScorer,
    maxlen: int,
    rule: GainRule,
    *,
    trial_of: Callable[[tuple[int, ...]], Trial] | None = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> tuple[list[int], list[float]]:
    """Return the scorer's columns in the order chosen, and the F1 after each choice.

    Ties go to the earlier column. `trial_of` replaces the scorer's `trial`, so that several
    searches can share their fits.
    """
    trial_of, n_features = trial_of or scorer.trial, scorer.X.shape[1]
    chosen: list[int] = []
    history: list[Trial] = []
    most_trials = sum(n_features - size for size in range(min(maxlen, n_features)))
    with (
        Parallel(n_jobs, return_as="generator") as parallel,
        show_progress("Greedy selection", most_trials, shown=verbose) as advance,
    ):
        while len(chosen) < maxlen:
            unchosen = [feature for feature in range(n_features) if feature not in chosen]
            results = parallel(delayed(trial_of)((*chosen, feature)) for feature in unchosen)
            trials = {}
            for feature, trial in zip(unchosen, results, strict=True):
                trials[feature] = trial
                advance(1)
            for feature, trial in sorted(trials.items(), key=lambda each: -each[1].score):
                if not history or rule.accepts(scorer, history[-1], trial):
                    chosen.append(feature)
                    history.append(trial)
                    break
            else:
                break
    return chosen, [trial.score for trial in history]
