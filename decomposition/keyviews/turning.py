"""The angle about an axis, and the rotation that faces a line of sight."""

import numpy as np

OPTICAL_AXIS = np.array([0.0, 0.0, 1.0])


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
