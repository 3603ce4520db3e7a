"""Rotation matrices: to and from view angles, facing a ray, and as users type them."""

import numpy as np

from ..core import EigenposeError

AXES = ("x", "y", "z")
# Turns (right, up, towards the camera) into OpenCV's (right, down, forward), and back.
OPENCV_FROM_OPENGL = np.diag([1.0, -1.0, -1.0])
OPTICAL_AXIS = np.array([0.0, 0.0, 1.0])
_ROUNDING = 0.02  # how far from a rotation two typed decimals can leave one


def object_from_grid(up: str) -> np.ndarray:
    """The rotation that takes a grid's pole to `up` and its azimuth zero to the next axis."""
    if up not in AXES:
        raise EigenposeError(f"The up axis must be x, y or z, not {up!r}.")
    return np.roll(np.eye(3), AXES.index(up) + 1, axis=0)


def _about(axis: int, angle_rad: np.ndarray) -> np.ndarray:
    i, j = (axis + 1) % 3, (axis + 2) % 3
    matrix = np.zeros((*np.shape(angle_rad), 3, 3))
    matrix[..., axis, axis] = 1
    matrix[..., i, i] = matrix[..., j, j] = np.cos(angle_rad)
    matrix[..., j, i] = np.sin(angle_rad)
    matrix[..., i, j] = -np.sin(angle_rad)
    return matrix


def rotation_from_angles(
    azimuth_rad: np.ndarray, colatitude_rad: np.ndarray, roll_rad: np.ndarray, up: str = "z"
) -> np.ndarray:
    """Camera-from-object rotations (..., 3, 3). At zero roll, `up` points up in the image."""
    view = _about(2, azimuth_rad) @ _about(1, colatitude_rad) @ _about(2, roll_rad + np.pi / 2)
    return OPENCV_FROM_OPENGL @ np.swapaxes(object_from_grid(up) @ view, -1, -2)


def angles_from_rotation(
    rotation: np.ndarray, up: str = "z"
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Azimuth, colatitude and roll in radians: the inverse of `rotation_from_angles`."""
    x, y, z = np.moveaxis(-rotation[..., 2, :] @ object_from_grid(up), -1, 0)
    azimuth, colatitude = np.arctan2(y, x), np.arctan2(np.hypot(x, y), z)
    # Roll is whatever turn is left, which stays right at the poles, where azimuth is arbitrary.
    level = rotation_from_angles(azimuth, colatitude, np.zeros_like(azimuth), up)
    turn = rotation @ np.swapaxes(level, -1, -2)
    roll = np.arctan2(turn[..., 1, 0], turn[..., 0, 0])
    return azimuth % (2 * np.pi), colatitude, roll % (2 * np.pi)


def angle_between_deg(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The angle of the rotation that takes each of `a` (..., 3, 3) to each of `b`."""
    # The chord keeps its precision at small angles, where the trace's arccos loses it.
    chord = np.linalg.norm(a - b, axis=(-2, -1)) / np.sqrt(8)
    return np.degrees(2 * np.arcsin(np.minimum(chord, 1)))


def angle_about_rad(rotations: np.ndarray, axis: np.ndarray) -> np.ndarray:
    """How far each rotation turns about a unit `axis`, once its tilt of that axis is undone."""
    sines = (rotations - rotations.swapaxes(-1, -2))[..., (2, 0, 1), (1, 2, 0)]
    cosines = np.trace(rotations, axis1=-2, axis2=-1) - rotations @ axis @ axis
    return np.arctan2(sines @ axis, cosines)


def facing(rays: np.ndarray) -> np.ndarray:
    """The smallest rotations (..., 3, 3) that bring `rays` (..., 3) onto the optical axis."""
    unit = rays / np.sqrt((rays * rays).sum(axis=-1, keepdims=True))
    halfway = unit + OPTICAL_AXIS  # a reflection across this, and one across the image plane
    mirror = np.eye(3) - halfway[..., :, None] * halfway[..., None, :] / halfway[..., 2:, None]
    return mirror * ((1,), (1,), (-1,))


def nearest_rotations(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rotations nearest `matrices` (..., 3, 3), and which are more than rounding from one."""
    finite = np.where(np.isfinite(matrices).all(axis=(-2, -1), keepdims=True), matrices, 0)
    left, scales, right = np.linalg.svd(finite)
    return left @ right, (np.abs(scales - 1).max(axis=-1) > _ROUNDING) | (np.linalg.det(finite) < 0)
