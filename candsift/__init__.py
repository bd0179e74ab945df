"""Rank folded pulsar candidates."""

import os
from typing import Any

import lazy_loader

# onnxruntime's own builds report their use to Microsoft, unless this is set before they load.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

# Each name in __init__.pyi is imported on first use, so that `candsift --help` starts quickly.
_import_name, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        from candsift.provenance import get_version

        return get_version()
    return _import_name(name)
