"""Find, write and read model files.

A model file is a joblib dump of dicts, lists, text, numbers and bytes, followed by the SHA-256 of
that dump. Since it holds no objects, it can be read without running any code of its author's.
"""

import hashlib
import io
import pickle
import pickletools
import re
from dataclasses import asdict, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from candsift.errors import CandsiftError
from candsift.scoring.correction import Correction
from candsift.scoring.explanation import N_BINS, Effects
from candsift.scoring.familiarity import Familiarity
from candsift.scoring.graph import Graph
from candsift.scoring.top_scale import TopScale

if TYPE_CHECKING:
    from candsift.scoring.model import Model

FORMAT = "candsift model"
FORMAT_VERSION = 3
DEFAULT_MODEL = "gbdt.joblib"

_PICKLE_PROTOCOL = 4
_PICKLE_START = pickle.PROTO + bytes([_PICKLE_PROTOCOL])
# FORMAT is the first value that is written, so it lies within this many bytes of the start.
_HEADER_BYTES = 100
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_ARRAY_DTYPE = "<f8"
# Features are float32, whose largest value is a little above this.
_MAX_ARRAY_VALUE = 1e38
# The pickle instructions that build plain data. None of them can import or call anything.
_DATA_OPCODE = re.compile(
    r"PROTO|FRAME|STOP|MARK|MEMOIZE|(LONG_)?BINGET|NONE|NEW(TRUE|FALSE)|BININT[12]?|LONG1|BINFLOAT"
    r"|(SHORT_)?BIN(UNICODE|BYTES)|EMPTY_(LIST|DICT)|APPENDS?|SETITEMS?"
)
_PICKLE_ERRORS = (
    ValueError,
    TypeError,
    AttributeError,
    OverflowError,
    EOFError,
    pickle.PickleError,
)

Record = dict[str, Any]
"""A model, or a part of one, as the plain data that the file holds."""
Value = TypeVar("Value")


def find_model_file(path: str | Path | None) -> Path:
    """Return `path` if it exists, or else the bundled model of that name. None is the default."""
    if path is not None and Path(path).exists():
        return Path(path)
    # A wheel has the models inside the package; a checkout has them beside it.
    package = Path(__file__).parent.parent
    folder = package / "models"
    if not folder.is_dir():
        folder = package.parent / "models"
    bundled = {file.name: file for file in folder.glob("*.joblib")}
    name = str(path or DEFAULT_MODEL)
    for spelling in (name, f"{name}.joblib"):
        if spelling in bundled:
            return bundled[spelling]
    raise CandsiftError(f"{name}: no such model file; the bundled models are: {', '.join(bundled)}")


def is_model_file(start: bytes) -> bool:
    """Return whether a file that starts with these bytes is a model. 100 bytes are enough."""
    return start.startswith(_PICKLE_START) and FORMAT.encode() in start[:_HEADER_BYTES]


def encode_model(model: "Model") -> bytes:
    """Return the bytes of the model's file."""
    import joblib

    record = {"format": FORMAT, "format_version": FORMAT_VERSION} | _store_model(model)
    buffer = io.BytesIO()
    joblib.dump(record, buffer, protocol=_PICKLE_PROTOCOL)
    dump = buffer.getvalue()
    return dump + hashlib.sha256(dump).digest()


def decode_model(data: bytes, model_class: type["Model"]) -> "Model":
    """Return the model in a file of any version. Every value's type is checked.

    The class is passed in because its module imports this one, for `Model.save`.
    """
    try:
        return _restore_model(_read_record(data), model_class)
    except (KeyError, ValueError, TypeError, RecursionError) as error:
        raise CandsiftError(f"is a damaged model file ({type(error).__name__}: {error})") from error


# From the file's bytes to a record


def _read_record(data: bytes) -> Record:
    """Check the checksum, and return what the file holds in the layout of the current version."""
    record, checksum = _unpickle_plain_data(data)
    is_intact = checksum == hashlib.sha256(data[:-_CHECKSUM_BYTES]).digest()
    version = record["format_version"]
    if version > FORMAT_VERSION and (is_intact or not checksum):
        raise CandsiftError(f"has the newer format version {version}; upgrade candsift")
    if version == 1 and not checksum:
        record = _upgrade_version_1(record)
    elif not is_intact:
        raise ValueError("its checksum is wrong")
    if version <= 2:
        record = _upgrade_version_2(record)
    return record


def _unpickle_plain_data(data: bytes) -> tuple[Record, bytes]:
    """Return the pickle's content and the bytes after it. Refuse a pickle that could run code."""
    record = None
    stream = io.BytesIO(data)
    try:
        if all(_DATA_OPCODE.fullmatch(opcode.name) for opcode, _, _ in pickletools.genops(stream)):
            record = pickle.loads(data)
    except _PICKLE_ERRORS as error:
        if is_model_file(data):
            raise CandsiftError(f"is a damaged or truncated model file ({error})") from error
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        raise CandsiftError(
            "is not a candsift model. Other pickles are refused, as loading one can run code. "
            "Convert an estimator that you trust in Python with: "
            'candsift.model_from_estimator(joblib.load(FILE), ["M1", ...]).save("new.joblib")'
        )
    return record, stream.read()


def _upgrade_version_1(record: Record) -> Record:
    """Convert to version 2. Version 1 has a checksum for each classifier, and none for the file."""
    for graph in (record, *record["corrections"]):
        content = graph["onnx"] + "\n".join(graph["features"]).encode()
        if graph["sha256"] != hashlib.sha256(content).hexdigest():
            raise ValueError("the classifier's checksum is wrong")
        graph["pulsar_column"] = 1
    return record | {"top_scale": None, "fallback": None}


def _upgrade_version_2(record: Record) -> Record:
    """Convert to version 3.

    In version 2, a correction had one classifier, and lowered scores only if its target was 0.
    The model's corrections applied to its fallback too.
    """
    corrections = [
        {"graphs": [old], "cut": old["cut"], "target": old["target"], "lowers": not old["target"]}
        for old in record["corrections"]
    ]
    added = {"corrections": corrections, "by_format": {}}
    upgraded = record | added
    if record["fallback"]:
        upgraded["fallback"] = record["fallback"] | added
    return upgraded


# From a model to a record. The keys, and their order, are the file format.


def _store_model(model: "Model") -> Record:
    return {
        "classifier": model.classifier,
        **_store_graph(model.graph),
        "feature_version": model.feature_version,
        "threshold": model.threshold,
        "formats": model.formats,
        "training": model.training,
        "metrics": model.metrics,
        "effects": _store_arrays(model.effects),
        "familiarity": _store_arrays(model.familiarity),
        "corrections": [_store_correction(correction) for correction in model.corrections],
        "top_scale": None if model.top_scale is None else asdict(model.top_scale),
        "fallback": None if model.fallback is None else _store_model(model.fallback),
        "by_format": {name: _store_model(own) for name, own in model.by_format.items()},
    }


def _store_graph(graph: Graph) -> Record:
    return {"features": graph.features, "onnx": graph.onnx, "pulsar_column": graph.pulsar_column}


def _store_correction(correction: Correction) -> Record:
    return {
        "graphs": [_store_graph(graph) for graph in correction.graphs],
        "cut": correction.cut,
        "target": correction.target,
        "lowers": correction.lowers,
    }


def _store_arrays(part: Effects | Familiarity | None) -> Record | None:
    """Return the bytes of each of the part's arrays, under the name of its field."""
    if part is None:
        return None
    return {
        field.name: getattr(part, field.name).astype(_ARRAY_DTYPE).tobytes()
        for field in fields(part)
    }


# From a record to a model


def _restore_model(record: Record, model_class: type["Model"]) -> "Model":
    graph = _restore_graph(record)
    fallback = record["fallback"]
    by_format = _expect_dict(record["by_format"], dict)
    return model_class(
        classifier=_expect(record["classifier"], str),
        graph=graph,
        threshold=_expect_fraction(record["threshold"]),
        formats=_expect_names(record["formats"]),
        feature_version=_expect(record["feature_version"], int),
        training=_expect_dict(record["training"], str | int | float),
        metrics=_expect_dict(record["metrics"], int | float),
        effects=_restore_effects(record["effects"], len(graph.features)),
        familiarity=_restore_familiarity(record["familiarity"], len(graph.features)),
        corrections=[_restore_correction(each) for each in _expect(record["corrections"], list)],
        top_scale=_restore_top_scale(record["top_scale"], graph.features),
        fallback=None if fallback is None else _restore_model(fallback, model_class),
        by_format={name: _restore_model(own, model_class) for name, own in by_format.items()},
    )


def _restore_graph(record: Record) -> Graph:
    return Graph(
        features=_expect_names(record["features"]),
        onnx=_expect(record["onnx"], bytes),
        pulsar_column=_expect(record["pulsar_column"], int),
    )


def _restore_correction(record: Record) -> Correction:
    graphs = [_restore_graph(each) for each in _expect(record["graphs"], list)]
    if not graphs:
        raise ValueError("a correction has no classifier")
    return Correction(
        graphs,
        cut=_expect_fraction(record["cut"]),
        target=_expect_fraction(record["target"]),
        lowers=_expect(record["lowers"], bool),
    )


def _restore_effects(record: Record | None, n_features: int) -> Effects | None:
    if record is None:
        return None
    return Effects(
        edges=_restore_array(record, "edges", (n_features, N_BINS - 1)),
        heights=_restore_array(record, "heights", (n_features, N_BINS + 1)),
        usual_heights=_restore_array(record, "usual_heights", (2, n_features)),
        usual_values=_restore_array(record, "usual_values", (2, n_features)),
    )


def _restore_familiarity(record: Record | None, n_features: int) -> Familiarity | None:
    if record is None:
        return None
    return Familiarity(
        centre_and_scale=_restore_array(record, "centre_and_scale", (2, n_features)),
        prototypes=_restore_array(record, "prototypes", (-1, n_features)),
        reach=_restore_array(record, "reach", (1,)),
    )


def _restore_top_scale(record: Record | None, features: list[str]) -> TopScale | None:
    if record is None:
        return None
    if record["log_snr_feature"] not in features:
        raise ValueError("log_snr_feature is not one of the model's features")
    return TopScale(_expect_fraction(record["start"]), record["log_snr_feature"])


def _restore_array(record: Record, key: str, shape: tuple[int, ...]) -> np.ndarray:
    array = np.frombuffer(_expect(record[key], bytes), _ARRAY_DTYPE).reshape(shape)
    if not array.size or not (np.abs(array) < _MAX_ARRAY_VALUE).all():
        raise ValueError(f"the array {key} is empty or holds impossible numbers")
    return array


def _expect_names(value: Any) -> list[str]:
    return [_expect(name, str) for name in _expect(value, list)]


def _expect_dict(value: Any, item_type: Any) -> dict[str, Any]:
    items = _expect(value, dict).items()
    return {_expect(key, str): _expect(item, item_type) for key, item in items}


def _expect_fraction(value: Any) -> float:
    if not 0 <= _expect(value, float) <= 1:
        raise ValueError(f"{value} is not from 0 to 1")
    return value


def _expect(value: Any, expected_type: type[Value]) -> Value:
    """Return the value, or raise `TypeError` if it is not of this type."""
    if not isinstance(value, expected_type):
        raise TypeError(f"found {type(value).__name__} in place of {expected_type}")
    return value
