"""A classifier in the ONNX format. That is data, so running it runs no code of its author's."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from candsift.errors import CandsiftError
from candsift.tables.values import make_feature_matrix

_ROWS_PER_BATCH = 20_000
# A converted classifier's outputs are the predicted classes, and then the probabilities.
_PROBABILITIES_OUTPUT = 1
_LOG_ONLY_FATAL_ERRORS = 4
# Probabilities are kept this far from 0 and 1, where the log odds are infinite.
_MIN_PROBABILITY = 1e-6


@dataclass(frozen=True)
class Graph:
    """A two-class classifier as an ONNX graph, with the names of its input features in order."""

    features: list[str]
    onnx: bytes = field(repr=False)
    pulsar_column: int = 1
    """Which of its two columns of probabilities is for the pulsar class."""

    def __reduce__(self) -> tuple[Any, ...]:
        # The cached onnxruntime session cannot be pickled, so it is left out.
        return Graph, (self.features, self.onnx, self.pulsar_column)

    def compute_probabilities(self, table: pl.DataFrame) -> np.ndarray:
        """Return each row's probability of being a pulsar."""
        probabilities = np.empty(len(table))
        for start in range(0, len(table), _ROWS_PER_BATCH):
            batch = make_feature_matrix(table.slice(start, _ROWS_PER_BATCH), self.features)
            try:
                input_name = self._session.get_inputs()[0].name
                by_class = self._session.run(None, {input_name: batch})[_PROBABILITIES_OUTPUT]
                probabilities[start : start + len(batch)] = by_class[:, self.pulsar_column]
            except Exception as error:  # onnxruntime's errors have no narrower base class.
                raise CandsiftError(f"the model's classifier cannot be run: {error}") from error
        return np.clip(probabilities, 0, 1)

    def check(self) -> None:
        """Fail now, not after hours of extraction, if this onnxruntime cannot run the graph."""
        self.compute_probabilities(pl.DataFrame(dict.fromkeys(self.features, 0.0)))

    @cached_property
    def _session(self) -> Any:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.log_severity_level = _LOG_ONLY_FATAL_ERRORS
        # onnxruntime would otherwise take every core of the node, whatever the job was granted.
        options.intra_op_num_threads = 1
        return onnxruntime.InferenceSession(self.onnx, options, ["CPUExecutionProvider"])


def to_log_odds(probabilities: np.ndarray) -> np.ndarray:
    """Return ln(p / (1 − p)), limited to about ±14."""
    clipped = np.clip(probabilities, _MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
    return np.log(clipped / (1 - clipped))
