"""How kernels are compiled, and where the machine code is kept.

numba takes a third of a second to start, so nothing loads it until a kernel is called.
"""

import logging
import os
import re
import tempfile
import threading
import zlib
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache, wraps
from pathlib import Path
from typing import Any, TypeVar, cast

import platformdirs

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {
    # Sums may be reordered, which lets them use vector instructions. NaN keeps its meaning.
    "fastmath": {"reassoc", "contract", "nsz"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}
_unregistered_steps: list[tuple[Callable[..., Any], dict[str, Any]]] = []
_preparing = threading.Lock()
_FEATURES = "candsift.features.driver"
_IMPORT = re.compile(r"^from (candsift[\w.]*) import (\([^)]*|.*)", re.MULTILINE)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and keep the result on disk."""

    @wraps(function)
    def call(*arguments: Any) -> Any:
        return _dispatcher(function)(*arguments)

    return cast(Function, call)


def step(function: Function, **options: Any) -> Function:
    """Compile a function that kernels call. It is cached as part of them."""
    _unregistered_steps.append((function, _OPTIONS | options))
    return function


def finite_step(function: Function) -> Function:
    """A step that never meets NaN, so that its minima and maxima can be vectorised too."""
    return step(function, fastmath=True)


def exact_step(function: Function) -> Function:
    """A step whose arithmetic is done as written, for results that hang on the last bit."""
    return step(function, fastmath=False)


def inner_step(function: Function) -> Function:
    """A step that is called very often and allocates nothing. It does not count references to the
    arrays that it is given, which would take longer than its work."""
    return step(function, _nrt=False, forceinline=True)


def combine_steps(
    steps: Mapping[Callable[[Any], Any], Iterable[str]],
) -> Callable[[Any], tuple[float, ...]]:
    """A step that gives each of these steps its argument, and returns their values of these names.

    A step returns a NamedTuple, or one number under its own name. numba cannot loop over functions
    or names, so the calls are written out.
    """
    calls = [f"of_{each.__name__} = {each.__name__}(argument)" for each in steps]
    values = [
        f"of_{each.__name__}" + ("" if name == each.__name__ else f".{name}")
        for each, names in steps.items()
        for name in names
    ]
    scope: dict[str, Any] = {"__name__": __name__} | {each.__name__: each for each in steps}
    exec(f"def all_steps(argument): {'; '.join(calls)}; return ({', '.join(values)},)", scope)
    return step(scope["all_steps"])


def can_keep_kernels() -> bool:
    return bool(_cache_folder(_FEATURES))


def is_first_run() -> bool:
    return not can_keep_kernels() or not any(Path(_cache_folder(_FEATURES)).rglob("*.nbi"))


@cache
def announce_first_run() -> None:
    """Say so if the kernels have yet to be compiled, as that takes some seconds."""
    if is_first_run():
        later = (
            "later runs reuse them" if can_keep_kernels() else "set NUMBA_CACHE_DIR to keep them"
        )
        logging.getLogger("candsift").info("Compiling the kernels; %s.", later)


@cache
def _dispatcher(function: Callable[..., Any]) -> Callable[..., Any]:
    import numba.extending

    config: Any = numba.config
    with _preparing:
        while _unregistered_steps:
            part, options = _unregistered_steps.pop()
            numba.extending.register_jitable(**options)(part)
        users_folder = config.CACHE_DIR
        config.CACHE_DIR = folder = _cache_folder(function.__module__)
        try:
            dispatcher: Any = numba.njit(cache=bool(folder), nogil=True, **_OPTIONS)(function)
        finally:
            config.CACHE_DIR = users_folder
    if folder and not config.DISABLE_JIT:
        dispatcher._cache = _OptionalCache(dispatcher._cache)
    return dispatcher


class _OptionalCache:
    """numba's cache of one kernel, whose faults cost only the time to compile again.

    numba itself raises them from the kernel's call, where they would pass for a candidate's fault.
    """

    def __init__(self, numbas_cache: Any) -> None:
        self._cache = numbas_cache

    def __getattr__(self, name: str) -> Any:
        return getattr(self._cache, name)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """The compiled kernel, or None if it has to be compiled."""
        try:
            return self._cache.load_overload(signature, context)
        except Exception:  # A damaged pickle can raise almost anything.
            self._delete_files()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Keep the compiled kernel, if that can be done."""
        try:
            self._cache.save_overload(signature, compiled)
        except Exception:  # A full disk, or an index that was damaged meanwhile.
            self._delete_files()

    def _delete_files(self) -> None:
        """All of this kernel's, so that a new index cannot point to old machine code."""
        with suppress(OSError):
            for path in Path(self._cache.cache_path).glob(f"{self._cache._impl.filename_base}.*"):
                path.unlink(missing_ok=True)


def find_source_files(module: str) -> set[Path]:
    """The module's file, and those of all that it imports from candsift, directly or not."""
    root, sources, unread = Path(__file__).parent.parent, set(), {module}
    while unread:
        source = root / (unread.pop().replace(".", "/") + ".py")
        if source not in sources and source.is_file():
            sources.add(source)
            for origin, names in _IMPORT.findall(source.read_text(encoding="utf-8")):
                unread |= {origin, *(f"{origin}.{name}" for name in re.findall(r"\w+", names))}
    return sources


@cache
def _cache_folder(module: str) -> str:
    """A writable folder named after the module's sources, or "" where there is none.

    numba notices a change to a kernel's own file, but not to its steps' or its constants'.
    """
    checksum = 0
    for source in sorted(find_source_files(module)):
        checksum = zlib.crc32(source.read_bytes(), checksum)
    for base in (os.environ.get("NUMBA_CACHE_DIR"), platformdirs.user_cache_dir("candsift")):
        if base:
            folder = os.path.join(base, f"{module}-{checksum:08x}")
            try:
                os.makedirs(folder, exist_ok=True)
                tempfile.TemporaryFile(dir=folder).close()
            except OSError:
                continue
            return folder
    return ""
