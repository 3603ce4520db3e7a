"""How the engine's loops are compiled, and the memory layout that they share."""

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

# Visible points are kept in blocks: BLOCK values of one field, then of the next. Constant
# offsets let LLVM vectorise a loop over a block without checking for overlap.
BLOCK = 64
POSITION, NORMAL, FACE_NORMAL, COLOR = 0, 3 * BLOCK, 6 * BLOCK, 9 * BLOCK
# For the light in hand: n.l (zero if unlit), the highlight, and the place in the light's frame.
DIFFUSE, SPECULAR, IN_LIGHT = 12 * BLOCK, 13 * BLOCK, 14 * BLOCK
BLOCK_SIZE = 17 * BLOCK


@inline
def slot(point: int) -> int:
    """Where a point's first field is."""
    return (point >> 6) * BLOCK_SIZE + (point & (BLOCK - 1))


@inline
def load3(points: np.ndarray, i: int) -> tuple[float, float, float]:
    return points[at(i)], points[at(i + BLOCK)], points[at(i + 2 * BLOCK)]


@inline
def store3(points: np.ndarray, i: int, x: float, y: float, z: float) -> None:
    points[at(i)], points[at(i + BLOCK)], points[at(i + 2 * BLOCK)] = x, y, z


@inline
def corners(
    placed: np.ndarray, faces: np.ndarray, face: int, axis: int
) -> tuple[float, float, float]:
    """One coordinate of a face's three corners."""
    return placed[axis, faces[face, 0]], placed[axis, faces[face, 1]], placed[axis, faces[face, 2]]
