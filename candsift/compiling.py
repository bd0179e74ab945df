"""Compile the numerical functions with numba, and keep their machine code on disk.

A `@kernel` is a compiled function that Python calls. A `@step` is one that kernels call. Python can
call a step too, and then runs it uncompiled.

In their hot loops, indices are made unsigned with `uintp`. numba then leaves out its test for a
negative index, and the loop can be vectorised (made to work on several values at once).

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
# Every candidate needs this module's kernel, so its cache shows whether this is a first run.
_FEATURES_MODULE = "candsift.features.driver"
# This matches the module and the names in `from candsift.module import names`.
_IMPORT = re.compile(r"^from (candsift[\w.]*) import (\([^)]*|.*)", re.MULTILINE)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and keep the result on disk."""

    @wraps(function)
    def call(*arguments: Any, **named_arguments: Any) -> Any:
        return _make_dispatcher(function)(*arguments, **named_arguments)

    return cast(Function, call)


def step(function: Function, **options: Any) -> Function:
    """Compile a function that kernels call. It is cached as part of them."""
    _unregistered_steps.append((function, _OPTIONS | options))
    return function


def finite_step(function: Function) -> Function:
    """Compile a step that is never given NaN, so that minima and maxima can be vectorised too."""
    return step(function, fastmath=True)


def exact_step(function: Function) -> Function:
    """Compile a step with its arithmetic as written, for results that depend on the last bit."""
    return step(function, fastmath=False)


def inner_step(function: Function) -> Function:
    """Compile a step that is called very often and allocates no arrays.

    It does not count references to the arrays that it is given, which would take longer than its
    own work.
    """
    return step(function, _nrt=False, forceinline=True)


def combine_steps(
    steps: Mapping[Callable[[Any], Any], Iterable[str]],
) -> Callable[[Any], tuple[float, ...]]:
    """Return one step that calls each of these steps, and returns all their values in one tuple.

    Each step is listed with the names of its values. It returns a NamedTuple with those fields, or
    one number if the only name is its own. numba cannot loop over functions or names, so the source
    of the combined step is written out, like this:

        def all_steps(argument):
            of_measure_shape = measure_shape(argument)
            of_log_period = log_period(argument)
            return (of_measure_shape.duty_cycle, of_measure_shape.peak_count, of_log_period,)
    """
    lines = ["def all_steps(argument):"]
    values = []
    scope: dict[str, Any] = {"__name__": __name__}
    for function, names in steps.items():
        scope[function.__name__] = function
        result = f"of_{function.__name__}"
        lines.append(f"    {result} = {function.__name__}(argument)")
        for name in names:
            values.append(result if name == function.__name__ else f"{result}.{name}")
    lines.append(f"    return ({', '.join(values)},)")
    exec("\n".join(lines), scope)
    return step(scope["all_steps"])


def can_keep_kernels() -> bool:
    """Return whether there is a writable folder for the compiled kernels."""
    return bool(_make_cache_folder(_FEATURES_MODULE))


def is_first_run() -> bool:
    """Return whether the kernels have yet to be compiled."""
    if not can_keep_kernels():
        return True
    index_files = Path(_make_cache_folder(_FEATURES_MODULE)).rglob("*.nbi")
    return not any(index_files)


@cache
def announce_first_run() -> None:
    """Tell the user, once, if the kernels have yet to be compiled, as that takes some seconds."""
    if is_first_run():
        later = (
            "later runs reuse them" if can_keep_kernels() else "set NUMBA_CACHE_DIR to keep them"
        )
        logging.getLogger("candsift").info("Compiling the kernels; %s.", later)


@cache
def _make_dispatcher(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return numba's version of a kernel, which is compiled or loaded when it is first called."""
    import numba.extending

    config: Any = numba.config
    with _preparing:
        while _unregistered_steps:
            step_function, options = _unregistered_steps.pop()
            numba.extending.register_jitable(**options)(step_function)
        # numba takes the folder only from its global setting, so that is changed for a moment.
        folder = _make_cache_folder(function.__module__)
        users_folder = config.CACHE_DIR
        config.CACHE_DIR = folder
        try:
            dispatcher: Any = numba.njit(cache=bool(folder), nogil=True, **_OPTIONS)(function)
        finally:
            config.CACHE_DIR = users_folder
    if folder and not config.DISABLE_JIT:
        dispatcher._cache = _OptionalCache(dispatcher._cache)
    return dispatcher


class _OptionalCache:
    """A wrapper of numba's cache of one kernel, so that a fault in it only means compiling again.

    numba itself raises such a fault from the kernel's call, where a candidate would be blamed.
    """

    def __init__(self, numbas_cache: Any) -> None:
        self._cache = numbas_cache

    def __getattr__(self, name: str) -> Any:
        return getattr(self._cache, name)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Return the compiled kernel, or None if it has to be compiled."""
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
        """Delete all of this kernel's files, so that a new index cannot point to old code."""
        with suppress(OSError):
            for path in Path(self._cache.cache_path).glob(f"{self._cache._impl.filename_base}.*"):
                path.unlink(missing_ok=True)


def find_source_files(module: str) -> set[Path]:
    """Return the module's file, and those of all that it imports from candsift, directly or not."""
    root = Path(__file__).parent.parent
    sources: set[Path] = set()
    unread = {module}
    while unread:
        source = root / (unread.pop().replace(".", "/") + ".py")
        if source not in sources and source.is_file():
            sources.add(source)
            for origin, names in _IMPORT.findall(source.read_text(encoding="utf-8")):
                unread.add(origin)
                # An imported name may itself be a module.
                unread.update(f"{origin}.{name}" for name in re.findall(r"\w+", names))
    return sources


@cache
def _make_cache_folder(module: str) -> str:
    """Return a writable folder for the module's kernels, or "" if none can be made.

    It is named after a checksum of all their source files. numba notices a change to a kernel's own
    file, but not to the files that hold its steps or its constants.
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
