"""The model file: a joblib dump of dicts, lists, text, numbers and bytes, then its SHA-256."""

import hashlib
import io
import pickle
import pickletools
import re
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from candsift.errors import CandsiftError
from candsift.scoring.correction import Correction
from candsift.scoring.graph import Graph

FORMAT = "candsift model"
FORMAT_VERSION = 3
DEFAULT_MODEL = "gbdt.joblib"
_CHECKSUM_BYTES = hashlib.sha256().digest_size
# The pickle instructions that build plain data. None of them can import or call anything.
_DATA_OPCODE = re.compile(
    r"PROTO|FRAME|STOP|MARK|MEMOIZE|(LONG_)?BINGET|NONE|NEW(TRUE|FALSE)|BININT[12]?|LONG1|BINFLOAT"
    r"|(SHORT_)?BIN(UNICODE|BYTES)|EMPTY_(LIST|DICT)|APPENDS?|SETITEMS?"
)
_PICKLE_FAULTS = (
    ValueError,
    TypeError,
    AttributeError,
    OverflowError,
    EOFError,
    pickle.PickleError,
)


def find_model(path: str | Path | None) -> Path:
    if path is not None and Path(path).exists():
        return Path(path)
    # A wheel has the models inside the package; a checkout has them beside it.
    package = Path(__file__).parent.parent
    folder = package / "models" if (package / "models").is_dir() else package.parent / "models"
    bundled = {file.name: file for file in folder.glob("*.joblib")}
    name = str(path or DEFAULT_MODEL)
    if file := bundled.get(name) or bundled.get(name + ".joblib"):
        return file
    raise CandsiftError(f"{name}: no such model file; bundled models: {', '.join(bundled)}")


def is_model_file(start: bytes) -> bool:
    return start.startswith(b"\x80\x04") and FORMAT.encode() in start[:100]


def pack(stored: dict[str, Any]) -> bytes:
    import joblib

    buffer = io.BytesIO()
    joblib.dump({"format": FORMAT, "format_version": FORMAT_VERSION} | stored, buffer, protocol=4)
    return buffer.getvalue() + hashlib.sha256(buffer.getvalue()).digest()


def unpack(data: bytes) -> dict[str, Any]:
    """What the file holds, in the layout of the current version."""
    stored, checksum = _plain_data(data)
    is_intact = checksum == hashlib.sha256(data[:-_CHECKSUM_BYTES]).digest()
    version = stored["format_version"]
    if version > FORMAT_VERSION and (is_intact or not checksum):
        raise CandsiftError(f"has format version {version}; upgrade candsift")
    if version == 1 and not checksum:
        stored = _from_version_1(stored)
    elif not is_intact:
        raise ValueError("its checksum is wrong")
    return _from_version_2(stored) if version <= 2 else stored


def _from_version_1(stored: dict[str, Any]) -> dict[str, Any]:
    """Its checksums cover only its classifiers."""
    for graph in (stored, *stored["corrections"]):
        content = graph["onnx"] + "\n".join(graph["features"]).encode()
        if graph["sha256"] != hashlib.sha256(content).hexdigest():
            raise ValueError("the classifier's checksum is wrong")
        graph["pulsar_column"] = 1
    return stored | {"top_scale": None, "fallback": None}


def _from_version_2(stored: dict[str, Any]) -> dict[str, Any]:
    """A correction was one classifier, and the model's served for its fallback too."""
    corrections = [
        {
            "graphs": [each],
            "cut": each["cut"],
            "target": each["target"],
            "lowers": not each["target"],
        }
        for each in stored["corrections"]
    ]
    added = {"corrections": corrections, "by_format": {}}
    return stored | added | {"fallback": stored["fallback"] and stored["fallback"] | added}


def _plain_data(data: bytes) -> tuple[dict[str, Any], bytes]:
    """The pickle's content, and the bytes that follow it."""
    stored, stream = None, io.BytesIO(data)
    try:
        if all(_DATA_OPCODE.fullmatch(opcode.name) for opcode, _, _ in pickletools.genops(stream)):
            stored = pickle.loads(data)
    except _PICKLE_FAULTS as error:
        if is_model_file(data):
            raise CandsiftError(f"is a damaged or cut-short model file ({error})") from error
    if not isinstance(stored, dict) or stored.get("format") != FORMAT:
        raise CandsiftError(
            "is not a candsift model. Other pickles are refused, as loading one can run code. "
            "Convert an estimator that you trust in Python with: "
            'candsift.model_from_estimator(joblib.load(FILE), ["M1", ...]).save("new.joblib")'
        )
    return stored, stream.read()


Kind = TypeVar("Kind")


def store_graph(graph: Graph) -> dict[str, Any]:
    return {"features": graph.features, "onnx": graph.onnx, "pulsar_column": graph.pulsar_column}


def restore_graph(stored: dict[str, Any]) -> Graph:
    features = [expect(name, str) for name in expect(stored["features"], list)]
    return Graph(features, expect(stored["onnx"], bytes), expect(stored["pulsar_column"], int))


def store_correction(correction: Correction) -> dict[str, Any]:
    return vars(correction) | {"graphs": [store_graph(graph) for graph in correction.graphs]}


def restore_correction(stored: dict[str, Any]) -> Correction:
    if not (graphs := [restore_graph(each) for each in expect(stored["graphs"], list)]):
        raise ValueError("a correction has no classifier")
    cut, target = expect_fraction(stored["cut"]), expect_fraction(stored["target"])
    return Correction(graphs, cut, target, expect(stored["lowers"], bool))


def store_arrays(record: Any) -> dict[str, bytes] | None:
    if record is None:
        return None
    return {
        item.name: getattr(record, item.name).astype("<f8").tobytes() for item in fields(record)
    }


def restore_arrays(kind: Any, stored: Any, *shapes: tuple[int, ...]) -> Any:
    if stored is None:
        return None
    arrays = [
        np.frombuffer(expect(stored[item.name], bytes), "<f8").reshape(shape)
        for item, shape in zip(fields(kind), shapes, strict=True)
    ]
    if not all(array.size and (np.abs(array) < 1e38).all() for array in arrays):
        raise ValueError(f"{kind.__name__} holds impossible numbers")
    return kind(*arrays)


def expect_flat_dict(stored: Any, kind: Any) -> dict[str, Any]:
    return {expect(key, str): expect(value, kind) for key, value in expect(stored, dict).items()}


def expect_fraction(value: Any) -> float:
    if not 0 <= expect(value, float) <= 1:
        raise ValueError(f"{value} is not from 0 to 1")
    return value


def expect(value: Any, kind: type[Kind]) -> Kind:
    if not isinstance(value, kind):
        raise TypeError(f"{type(value).__name__} in place of {kind}")
    return value
