"""A model's recall on pulsars injected into a survey: the selection function of its sifting."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import polars as pl

from candsift.adapting.hosts import plan_at_pulsar_periods, run_injections, weigh_beams_equally
from candsift.cores import count_workers
from candsift.errors import CandsiftError
from candsift.labels.labelled import make_unlabelled
from candsift.scoring.model import Model, load_model

# The curves other than that against S/N are for pulsars at least this strong.
CLEAR_SNR = 10.0
EDGES = {
    "snr": (7, 8, 9, 10, 12, 15, 20, 30, 100, 1000, math.inf),
    "period": (0, 0.002, 0.004, 0.01, 0.03, 0.1, 0.3, 1, 3, math.inf),
    "dm": (0, 3, 10, 30, 60, 100, 200, 400, 800, math.inf),
    "duty_cycle": (0, 0.02, 0.04, 0.07, 0.12, 0.2, 0.3, 1),
    "acceleration": (0, 1, 10, 50, 200, math.inf),
}
_THRESHOLDS = (0.01, 0.03, 0.1, 0.2, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95)
_INTERVALS = {"68": 1.0, "95": 1.96}


@dataclass(frozen=True)
class Completeness:
    injections: pl.DataFrame
    """The true values under the names of `EDGES`, with `kind`, `score`, `found` and `host`."""
    survey_scores: np.ndarray
    threshold: float

    @classmethod
    def of(cls, model: Model, pulsars: pl.DataFrame, survey_scores: np.ndarray) -> Self:
        """From a feature table of simulated pulsars, with their truth and their `host`."""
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
        """For pulsars of `CLEAR_SNR` or more."""
        return _recall(self.injections.filter(pl.col("snr") >= CLEAR_SNR))

    def recall_by(self, quantity: str) -> pl.DataFrame:
        """One row for each bin of a quantity in `EDGES` that has injections."""
        some, edges = self.injections, EDGES[quantity]
        some = some if quantity == "snr" else some.filter(pl.col("snr") >= CLEAR_SNR)
        rows = []
        for low, high in pairwise(edges):
            if len(inside := some.filter(pl.col(quantity).is_between(low, high, "left"))):
                place = {"from": float(low), "to": float(high), "median": inside[quantity].median()}
                rows.append(place | _recall(inside))
        return pl.DataFrame(rows)

    def by_threshold(self) -> pl.DataFrame:
        """How many of the survey's candidates each threshold leaves, and at what recall."""
        clear, rows = self.injections.filter(pl.col("snr") >= CLEAR_SNR), []
        for threshold in sorted({*_THRESHOLDS, self.threshold}):
            is_left = self.survey_scores >= threshold
            rows.append(
                {"threshold": threshold, "candidates": int(is_left.sum()), "share": is_left.mean()}
                | _recall(clear.with_columns(found=pl.col("score") >= threshold))
            )
        return pl.DataFrame(rows)


def _recall(injections: pl.DataFrame) -> dict[str, float]:
    """With Wilson's intervals. Injections that share a host count for less if they fare alike."""
    count, recovered = len(injections), int(injections["found"].sum())
    recall = recovered / count
    excesses = injections.group_by("host").agg((pl.col("found") - recall).sum())["found"]
    design_effect = np.square(excesses.to_numpy()).sum() / (count * recall * (1 - recall) or np.inf)
    n = count / max(float(design_effect), 1)
    figures = {"injected": count, "found": recovered, "recall": recall}
    for name, z in _INTERVALS.items():
        centre = (recall + z * z / (2 * n)) / (1 + z * z / n)
        reach = z * math.sqrt(recall * (1 - recall) / n + (z / (2 * n)) ** 2) / (1 + z * z / n)
        figures |= {
            f"low_{name}": max(centre - reach, 0.0),
            f"high_{name}": min(centre + reach, 1.0),
        }
    return figures


def completeness(
    table: pl.DataFrame,
    model: Model | None = None,
    *,
    count: int = 6000,
    seed: int = 0,
    jobs: int | None = None,
) -> Completeness:
    """Its candidates' files are read again, to inject `count` pulsars into."""
    model, jobs, table = model or load_model(), count_workers(jobs), make_unlabelled(table).table
    scores = model.score(table, jobs)
    # Another stream than adapting's, so that a model never meets the pulsars that it learnt from.
    random = np.random.default_rng([seed, 1])
    made = run_injections(
        random,
        table,
        [plan_at_pulsar_periods(random, table, weigh_beams_equally(table), count)],
        jobs,
    )
    if made.is_empty() or not (made["true_snr"] >= CLEAR_SNR).any():
        raise CandsiftError(
            "completeness needs the candidates' files, and no pulsar could be injected into them"
        )
    return Completeness.of(
        model, made.with_columns(host=table["path"].gather(made["host"])), scores
    )
