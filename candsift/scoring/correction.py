"""A second opinion, learnt from one survey, that pulls some of a model's scores one way."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from candsift.scoring.graph import Graph, to_log_odds

_STEEPNESS = 6.0


@dataclass(frozen=True)
class Correction:
    graphs: list[Graph]
    """Each gives the chance that a candidate is misjudged. The least of them counts."""
    cut: float
    """The chance at which a score is pulled half way."""
    target: float
    lowers: bool
    """Whether it acts on the scores above its target, or on those below."""

    @property
    def features(self) -> list[str]:
        return list(dict.fromkeys(name for graph in self.graphs for name in graph.features))

    def reaches(self, scores: np.ndarray) -> np.ndarray:
        return scores > self.target if self.lowers else scores < self.target

    def applied(self, scores: np.ndarray, table: pl.DataFrame) -> np.ndarray:
        rows, chances = self.reaches(scores), np.zeros(len(scores))
        some = table.select(self.features).filter(rows)
        chances[rows] = np.min([graph.probabilities(some) for graph in self.graphs], axis=0)
        return self.pulled(scores, chances)

    def pulled(self, scores: np.ndarray, chances: np.ndarray) -> np.ndarray:
        excess = to_log_odds(chances) - to_log_odds(np.array(self.cut))
        pull = self.reaches(scores) / (1 + np.exp(-_STEEPNESS * excess))
        return scores + pull * (self.target - scores)
