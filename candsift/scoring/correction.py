"""A correction, learnt by adapting to one survey, that lowers or raises some of the scores."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from candsift.scoring.graph import Graph, to_log_odds

# How sharply the correction sets in as the probability passes the cut, per unit of log odds.
_STEEPNESS = 6.0


@dataclass(frozen=True)
class Correction:
    """Classifiers that recognise misjudged candidates, whose scores then move towards a target."""

    graphs: list[Graph]
    """Each gives the probability that a candidate is misjudged. The lowest of them is used."""
    cut: float
    """The probability at which a score moves half way to the target."""
    target: float
    """The score that a candidate gets if it is certainly misjudged."""
    lowers: bool
    """True if it acts on the scores above the target, and False if on those below."""

    @property
    def features(self) -> list[str]:
        """The names of the features that its classifiers use, each once."""
        return list(dict.fromkeys(name for graph in self.graphs for name in graph.features))

    def can_change(self, scores: np.ndarray) -> np.ndarray:
        """Return a mask of the scores that this correction can change."""
        return scores > self.target if self.lowers else scores < self.target

    def apply(self, scores: np.ndarray, table: pl.DataFrame) -> np.ndarray:
        """Return the corrected scores of the table's rows."""
        can_change = self.can_change(scores)
        inputs = table.select(self.features).filter(can_change)
        by_graph = [graph.compute_probabilities(inputs) for graph in self.graphs]
        probabilities = np.zeros(len(scores))
        probabilities[can_change] = np.min(by_graph, axis=0)
        return self.move_scores(scores, probabilities)

    def move_scores(self, scores: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """Return the scores moved towards the target, given the probability that each is wrong."""
        excess_log_odds = to_log_odds(probabilities) - to_log_odds(np.array(self.cut))
        fraction_moved = 1 / (1 + np.exp(-_STEEPNESS * excess_log_odds))
        fraction_moved = np.where(self.can_change(scores), fraction_moved, 0)
        return scores + fraction_moved * (self.target - scores)
