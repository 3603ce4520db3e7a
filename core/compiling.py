"""How loops are compiled. Every Numba function in eigenpose uses one of these decorators."""

import gc
import os
import stat
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numba import config, njit, types
from numba.core.caching import FunctionCache, NullCache
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher

from .precompiling import name_of, schedules

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


class _ExpendableCache(FunctionCache):
    """A cache only saves time, so a damaged file or a full disk costs a compilation and no more."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._loop = name_of(function)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        for schedule in schedules:
            schedule.claim(self._loop, sig)
        try:
            found = super().load_overload(sig, target_context)
        except Exception:  # unpickling damaged bytes can raise anything
            with suppress(OSError):
                self.flush()
            found = None
        for schedule in schedules if found is None else ():
            schedule.missed(self._loop)
        return found

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):  # it reads the index first
            # Numba writes a new index before the code, so a kill could leave it naming old code.
            if not self._cache_file._load_index():
                Path(self.cache_path, self._cache_file._data_name(1)).unlink(missing_ok=True)
            super().save_overload(sig, data)


def _private_folder() -> Path:
    """Among the temporary files. A cache holds code, so nobody else may be able to write there."""
    if sys.platform == "win32":  # where each user has their own
        return Path(tempfile.gettempdir(), "eigenpose-cache")
    folder = Path(tempfile.gettempdir(), f"eigenpose-cache-{os.getuid()}")
    folder.mkdir(0o700, exist_ok=True)
    found = folder.lstat()
    if found.st_uid != os.getuid() or not stat.S_ISDIR(found.st_mode) or found.st_mode & 0o022:
        raise PermissionError(folder)
    return folder


def _cache_for(function: Callable[..., Any]) -> Any:
    with suppress(RuntimeError):  # neither the install nor the home folder can be written
        return _ExpendableCache(function)
    settings: Any = config
    chosen = settings.CACHE_DIR
    try:
        settings.CACHE_DIR = str(_private_folder())
        return _ExpendableCache(function)
    except (OSError, RuntimeError):
        return NullCache()
    finally:
        settings.CACHE_DIR = chosen


class _Loop(CPUDispatcher):
    def compile(self, sig: Any) -> Any:
        """With no garbage collection, which would walk Numba's objects again and again."""
        with global_compiler_lock:
            collecting, misses = gc.isenabled(), self.stats.cache_misses.total()
            gc.disable()
            try:
                return super().compile(sig)
            finally:
                if schedules and self.stats.cache_misses.total() > misses:
                    gc.freeze()  # a command soon ends, so the compiler's garbage can stay
                if collecting:
                    gc.enable()


def _cached(**options: Any) -> Decorator:
    # Numba would take what is unset from whichever loop it was compiling when it came to this one.
    options = {"fastmath": False, "_nrt": True, "forceinline": False} | options
    options["no_cfunc_wrapper"] = True  # no loop is handed to C

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        loop: Any = njit(nogil=True, error_model="numpy", **options)(function)
        loop._cache = _cache_for(function)  # all that `cache=True` does, with Numba's own class
        if isinstance(loop, CPUDispatcher):  # it is not where Numba is switched off
            loop.__class__ = _Loop
        return loop

    return decorate


# `exact` keeps IEEE arithmetic, so that two triangles compute their shared edge alike and leave
# no crack. `fast` lets LLVM reorder and fuse, for shading.
exact = _cached()
fast = _cached(fastmath=True)
# As `exact`, for a loop that makes no array. It counts no references, and compiles sooner.
plain = _cached(_nrt=False)


class _Helper(CPUDispatcher):
    """Compiled only to be part of other loops, which saves a third of the time to compile them."""

    def get_call_template(self, args: Any, kws: Any) -> Any:
        """One version serves every constant argument: LLVM folds them once it is inlined."""
        return super().get_call_template(tuple(map(types.unliteral, args)), kws)

    @cached_property
    def _for_python(self) -> Any:
        return njit(error_model="numpy")(self.py_func)

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        return self._for_python(*args, **keywords)


def _helper(function: Callable[..., Any], forceinline: bool) -> Any:
    bare: dict[str, Any] = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    helper = njit(error_model="numpy", forceinline=forceinline, **bare)(function)
    if isinstance(helper, CPUDispatcher):  # it is not where Numba is switched off
        helper.__class__ = _Helper
    return helper


def inline(function: Callable[..., Any]) -> Any:
    """For the small functions that loops call."""
    return _helper(function, forceinline=True)


def subroutine(function: Callable[..., Any]) -> Any:
    """For a larger one that is called from several places, and would be compiled at each."""
    return _helper(function, forceinline=False)


f32: Any = np.float32
# Numba tests every signed index for wrap-around; an unsigned one costs nothing.
at: Any = np.uint64
