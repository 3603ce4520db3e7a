"""A small step of a pose, as every refinement takes it: how it moves a point, and taking it.

A step is a turn about the object's centre (3), a shift across the image (2), and a relative change
of distance. Lengths are in radii, and poses are camera from unit: see `aspects.py`.
"""

import numpy as np

from ..core.compiling import f32, fast, inline
from .evidence import FX, FY

LEAST_DISTANCE = 1.05  # radii: the linear model needs the whole object ahead


@inline
def set_jacobian(jacobian: np.ndarray, i: int, pose: tuple, point: tuple, pull: tuple) -> None:
    """For a residual that grows along `pull` as `point`, in the camera's frame, moves."""
    x, y, z = point[0] - pose[9], point[1] - pose[10], point[2] - pose[11]
    a, b, c = pull
    jacobian[0, i], jacobian[1, i], jacobian[2, i] = y * c - z * b, z * a - x * c, x * b - y * a
    jacobian[3, i], jacobian[4, i] = a, b
    jacobian[5, i] = a * pose[9] + b * pose[10] + c * pose[11]


@inline
def image_pull(frame: tuple, point: tuple, nx: float, ny: float) -> tuple[float, float, float]:
    """The gradient of a point's image position along (nx, ny)."""
    nearness = f32(1) / max(point[2], f32(0.05))
    a, b = frame[FX] * nx * nearness, frame[FY] * ny * nearness
    return a, b, -(a * point[0] + b * point[1]) * nearness


@fast
def move(matrix: np.ndarray, step: np.ndarray) -> None:
    """Take the step, in place."""
    # Cayley's rotation agrees with the exponential to second order.
    x, y, z = step[0] / 2, step[1] / 2, step[2] / 2
    scale = 2 / (1 + x * x + y * y + z * z)
    for k in range(3):
        a, b, c = matrix[0, k], matrix[1, k], matrix[2, k]
        u, v, w = y * c - z * b, z * a - x * c, x * b - y * a
        matrix[0, k] = a + scale * (u + y * w - z * v)
        matrix[1, k] = b + scale * (v + z * u - x * w)
        matrix[2, k] = c + scale * (w + x * v - y * u)
    farther = max(1 + min(max(step[5], -0.3), 0.3), LEAST_DISTANCE / matrix[2, 3])
    matrix[0, 3] = matrix[0, 3] * farther + step[3]
    matrix[1, 3] = matrix[1, 3] * farther + step[4]
    matrix[2, 3] *= farther
