"""A model's parts as the plain data that its file holds, and back, with every value checked."""

from dataclasses import fields
from typing import Any, TypeVar

import numpy as np

from candsift.learning.correction import Correction
from candsift.learning.graph import Graph

Kind = TypeVar("Kind")


def stored_graph(graph: Graph) -> dict[str, Any]:
    return {"features": graph.features, "onnx": graph.onnx, "pulsar_column": graph.pulsar_column}


def graph_from(stored: dict[str, Any]) -> Graph:
    features = [expect(name, str) for name in expect(stored["features"], list)]
    return Graph(features, expect(stored["onnx"], bytes), expect(stored["pulsar_column"], int))


def stored_correction(correction: Correction) -> dict[str, Any]:
    return vars(correction) | {"graphs": [stored_graph(graph) for graph in correction.graphs]}


def correction_from(stored: dict[str, Any]) -> Correction:
    if not (graphs := [graph_from(each) for each in expect(stored["graphs"], list)]):
        raise ValueError("a correction has no classifier")
    cut, target = fraction(stored["cut"]), fraction(stored["target"])
    return Correction(graphs, cut, target, expect(stored["lowers"], bool))


def stored_arrays(record: Any) -> dict[str, bytes] | None:
    if record is None:
        return None
    return {
        item.name: getattr(record, item.name).astype("<f8").tobytes() for item in fields(record)
    }


def arrays_from(kind: Any, stored: Any, *shapes: tuple[int, ...]) -> Any:
    if stored is None:
        return None
    arrays = [
        np.frombuffer(expect(stored[item.name], bytes), "<f8").reshape(shape)
        for item, shape in zip(fields(kind), shapes, strict=True)
    ]
    if not all(array.size and (np.abs(array) < 1e38).all() for array in arrays):
        raise ValueError(f"{kind.__name__} holds impossible numbers")
    return kind(*arrays)


def flat(stored: Any, kind: Any) -> dict[str, Any]:
    return {expect(key, str): expect(value, kind) for key, value in expect(stored, dict).items()}


def fraction(value: Any) -> float:
    if not 0 <= expect(value, float) <= 1:
        raise ValueError(f"{value} is not from 0 to 1")
    return value


def expect(value: Any, kind: type[Kind]) -> Kind:
    if not isinstance(value, kind):
        raise TypeError(f"{type(value).__name__} in place of {kind}")
    return value
