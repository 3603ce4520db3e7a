"""The memory layout that the engine's loops share."""

import numpy as np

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
