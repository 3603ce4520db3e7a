"""How loops are compiled. Every Numba function in eigenpose uses one of these decorators."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

# `exact` keeps IEEE arithmetic, so that two triangles compute their shared edge alike and leave
# no crack. `fast` lets LLVM reorder and fuse, for shading.
exact: Decorator = njit(nogil=True, cache=True, error_model="numpy")
fast: Decorator = njit(nogil=True, cache=True, error_model="numpy", fastmath=True)
_INLINE: dict[str, Any] = {"forceinline": True, "_nrt": False}
inline: Decorator = njit(error_model="numpy", **_INLINE)

f32: Any = np.float32
# Numba tests every signed index for wrap-around; an unsigned one costs nothing.
at: Any = np.uint64
