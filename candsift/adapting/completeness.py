"""Measure a model's completeness: the fraction of injected pulsars that it calls pulsars.

That fraction is also called the recall. As a function of S/N, period and so on, it is the
selection function of the survey's sifting.
"""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import polars as pl

from candsift.adapting.hosts import plan_at_pulsar_periods, weigh_beams_equally
from candsift.adapting.injection import run_injections
from candsift.cores import count_workers
from candsift.errors import CandsiftError
from candsift.labels.labelled import make_unlabelled
from candsift.scoring.model import Model, load_model

# A pulsar is "clear" from this S/N up. Only the table of recall against S/N counts fainter ones.
CLEAR_SNR = 10.0
# Periods are in s, DMs in pc/cm³ and accelerations in m/s².
BIN_EDGES = {
    "snr": (7, 8, 9, 10, 12, 15, 20, 30, 100, 1000, math.inf),
    "period": (0, 0.002, 0.004, 0.01, 0.03, 0.1, 0.3, 1, 3, math.inf),
    "dm": (0, 3, 10, 30, 60, 100, 200, 400, 800, math.inf),
    "duty_cycle": (0, 0.02, 0.04, 0.07, 0.12, 0.2, 0.3, 1),
    "acceleration": (0, 1, 10, 50, 200, math.inf),
}
_THRESHOLDS = (0.01, 0.03, 0.1, 0.2, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95)
# The half-width of each confidence interval, in standard deviations, by its percentage.
_INTERVAL_SIGMAS = {"68": 1.0, "95": 1.96}
# This is joined to the seed. Adapting uses another number, so that a model is not tested on the
# injections that it learnt from.
_RANDOM_STREAM = 1


def completeness(
    table: pl.DataFrame,
    model: Model | None = None,
    *,
    count: int = 6000,
    seed: int = 0,
    jobs: int | None = None,
) -> "Completeness":
    """Inject `count` pulsars into a survey's candidates, and measure the model's recall.

    `table` is the survey's feature table. Its candidates' files are read again, to inject into.
    The default model is the bundled one.
    """
    model = model or load_model()
    jobs = count_workers(jobs)
    table = make_unlabelled(table).table
    survey_scores = model.score(table, jobs)
    random = np.random.default_rng([seed, _RANDOM_STREAM])
    plan = plan_at_pulsar_periods(random, table, weigh_beams_equally(table), count)
    pulsars = run_injections(random, table, [plan], jobs)
    if pulsars.is_empty() or not (pulsars["true_snr"] >= CLEAR_SNR).any():
        raise CandsiftError(
            "completeness needs the candidates' files, and no pulsar could be injected into them. "
            "Check that the files are still where the table says."
        )
    pulsars = pulsars.with_columns(host=table["path"].gather(pulsars["host"]))
    return Completeness.from_pulsars(model, pulsars, survey_scores)


@dataclass(frozen=True)
class Completeness:
    """A model's scores for injected pulsars, and tables of its recall.

    Each recall comes with the numbers `injected` and `found`, and with the ends of its confidence
    intervals: `low_68`, `high_68`, `low_95` and `high_95`.
    """

    injections: pl.DataFrame
    """Each pulsar's true `snr`, `period`, `dm`, `duty_cycle` and `acceleration`, with its `kind`,
    its `score`, whether it was `found`, and its `host`."""
    survey_scores: np.ndarray
    """The scores of the survey's own candidates."""
    threshold: float

    @classmethod
    def from_pulsars(cls, model: Model, pulsars: pl.DataFrame, survey_scores: np.ndarray) -> Self:
        """Score a feature table of simulated pulsars, which has their true values and `host`."""
        injections = pulsars.with_columns(score=np.nan_to_num(model.score(pulsars))).select(
            snr="true_snr",
            period="true_period",
            dm="true_dm",
            duty_cycle="true_width_turns",
            acceleration=pl.col("true_acceleration").abs(),
            kind="kind",
            score="score",
            found=pl.col("score") >= model.threshold,
            host="host",
        )
        return cls(injections, survey_scores, model.threshold)

    def overall(self) -> dict[str, float]:
        """Return the recall of all the pulsars of S/N 10 or more."""
        return _compute_recall(self._select_clear_pulsars())

    def recall_by(self, quantity: str) -> pl.DataFrame:
        """Return the recall in bins of `snr`, `period`, `dm`, `duty_cycle` or `acceleration`.

        Empty bins are left out. Except for `snr`, only pulsars of S/N 10 or more are counted.
        """
        pulsars = self.injections if quantity == "snr" else self._select_clear_pulsars()
        rows = []
        for low, high in pairwise(BIN_EDGES[quantity]):
            in_bin = pulsars.filter(pl.col(quantity).is_between(low, high, closed="left"))
            if not in_bin.is_empty():
                row = {"from": float(low), "to": float(high), "median": in_bin[quantity].median()}
                rows.append(row | _compute_recall(in_bin))
        return pl.DataFrame(rows)

    def by_threshold(self) -> pl.DataFrame:
        """Return, for several thresholds, the recall and how many real candidates would pass."""
        pulsars = self._select_clear_pulsars()
        rows = []
        for threshold in sorted({*_THRESHOLDS, self.threshold}):
            passes = self.survey_scores >= threshold
            row = {"threshold": threshold, "candidates": int(passes.sum()), "share": passes.mean()}
            recall = _compute_recall(pulsars.with_columns(found=pl.col("score") >= threshold))
            rows.append(row | recall)
        return pl.DataFrame(rows)

    def _select_clear_pulsars(self) -> pl.DataFrame:
        return self.injections.filter(pl.col("snr") >= CLEAR_SNR)


def _compute_recall(injections: pl.DataFrame) -> dict[str, float]:
    """Return the fraction of the injections that were found, with Wilson's confidence intervals."""
    n_found = int(injections["found"].sum())
    recall = n_found / len(injections)
    figures = {"injected": len(injections), "found": n_found, "recall": recall}
    n = _count_independent_injections(injections, recall)
    for percent, z in _INTERVAL_SIGMAS.items():
        denominator = 1 + z * z / n
        centre = (recall + z * z / (2 * n)) / denominator
        half_width = z * math.sqrt(recall * (1 - recall) / n + (z / (2 * n)) ** 2) / denominator
        figures[f"low_{percent}"] = max(centre - half_width, 0.0)
        figures[f"high_{percent}"] = min(centre + half_width, 1.0)
    return figures


def _count_independent_injections(injections: pl.DataFrame, recall: float) -> float:
    """Return the effective number of injections, for error bars.

    Injections into one host share its RFI, so they tend to be found or missed together. Their
    number is divided by the design effect: the variance of the number found, as measured from host
    to host, over the variance that independent injections would give.
    """
    count = len(injections)
    binomial_variance = count * recall * (1 - recall)
    if binomial_variance == 0:
        return count
    excess_by_host = injections.group_by("host").agg((pl.col("found") - recall).sum())["found"]
    design_effect = np.square(excess_by_host.to_numpy()).sum() / binomial_variance
    return count / max(float(design_effect), 1)
