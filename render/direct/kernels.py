"""The memory layout that the engine's loops share."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ...core.compiling import at, inline

# Visible points are kept in blocks: BLOCK values of one field, then of the next. Constant
# offsets let LLVM vectorise a loop over a block without checking for overlap.
BLOCK = 64
POSITION, NORMAL, FACE_NORMAL, COLOR = 0, 3 * BLOCK, 6 * BLOCK, 9 * BLOCK
# For the light in hand: n.l (zero if unlit), the highlight, and the place in the light's frame.
DIFFUSE, SPECULAR, IN_LIGHT = 12 * BLOCK, 13 * BLOCK, 14 * BLOCK
BLOCK_SIZE = 17 * BLOCK
# A stage's points have no light in hand, and keep their material there.
ROUGHNESS, METALNESS = DIFFUSE, SPECULAR


def aligned(n_rows: int, width: int) -> np.ndarray:
    """Empty float32 rows, the first of which starts a cache line."""
    memory = np.empty(n_rows * width + 16, np.float32)
    return memory[-memory.ctypes.data % 64 // 4 :][: n_rows * width].reshape(n_rows, width)


@intrinsic
def _prefetch(_: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        data = context.make_array(array)(context, builder, values[0]).data
        place = builder.bitcast(builder.gep(data, [values[1]]), ir.IntType(8).as_pointer())
        read, keep, data_cache = (ir.IntType(32)(flag) for flag in (0, 3, 1))
        kind = ir.FunctionType(ir.VoidType(), [place.type, *[read.type] * 3])
        function = builder.module.declare_intrinsic("llvm.prefetch", [place.type], kind)
        builder.call(function, [place, read, keep, data_cache])

    return types.none(array, index), emit


prefetch: Any = _prefetch  # (array, flat index): starts to bring that element into the cache


def empty_points(size: int) -> np.ndarray:
    return np.empty((size // BLOCK + 1) * BLOCK_SIZE, np.float32)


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
