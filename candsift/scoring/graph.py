"""A classifier as an ONNX graph, which is data: running one runs no code of its author's."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from candsift.errors import CandsiftError
from candsift.tables.columns import make_feature_matrix

_ROWS_AT_ONCE = 20_000


@dataclass(frozen=True)
class Graph:
    features: list[str]
    onnx: bytes = field(repr=False)
    pulsar_column: int = 1
    """Which of its two probabilities is the pulsar's."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Graph, (self.features, self.onnx, self.pulsar_column)  # A session cannot be pickled.

    def probabilities(self, table: pl.DataFrame) -> np.ndarray:
        """Each row's probability of being a pulsar."""
        result = np.empty(len(table))
        for start in range(0, len(table), _ROWS_AT_ONCE):
            matrix = make_feature_matrix(table.slice(start, _ROWS_AT_ONCE), self.features)
            try:
                session = self._session
                outputs = session.run(None, {session.get_inputs()[0].name: matrix})
                result[start : start + len(matrix)] = outputs[1][:, self.pulsar_column]
            except Exception as error:  # onnxruntime's errors share no narrower base class.
                raise CandsiftError(f"the model's classifier cannot be run: {error}") from error
        return np.clip(result, 0, 1)

    def check(self) -> None:
        """Fail now, not after hours of extraction, if this onnxruntime cannot run the graph."""
        self.probabilities(pl.DataFrame(dict.fromkeys(self.features, 0.0)))

    @cached_property
    def _session(self) -> Any:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        # onnxruntime would otherwise take every core of the node, whatever the job was granted.
        options.intra_op_num_threads = 1
        return onnxruntime.InferenceSession(self.onnx, options, ["CPUExecutionProvider"])


def to_log_odds(probabilities: np.ndarray) -> np.ndarray:
    clipped = np.clip(probabilities, 1e-6, 1 - 1e-6)
    return np.log(clipped / (1 - clipped))
