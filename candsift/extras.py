"""Import the optional dependencies, which pip installs as extras."""

from importlib import import_module
from types import ModuleType

from candsift.errors import CandsiftError


def require(module: str, *, extra: str, purpose: str) -> ModuleType:
    """Import an optional module, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise CandsiftError(
            f"{purpose} needs {module}, which is not installed. "
            f'In the candsift source folder, run: pip install ".[{extra}]"'
        ) from error
