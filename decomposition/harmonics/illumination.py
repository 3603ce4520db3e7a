"""The harmonic images of one pose, and the images under other lights that they predict."""

from dataclasses import dataclass
from math import isqrt

import numpy as np

from ...scenes import Grid
from .functions import spherical_harmonics
from .transforms import SphericalTransform


@dataclass(frozen=True, eq=False)
class HarmonicImages:
    """One image for each spherical harmonic of the light's direction."""

    images: np.ndarray  # ((max_degree + 1)^2, ...) with l, m at l^2 + l + m

    @property
    def basis(self) -> np.ndarray:
        """Orthonormal rows that span the flattened images: the illumination subspace."""
        flat = self.images.reshape(len(self.images), -1)
        _, strengths, rows = np.linalg.svd(flat, full_matrices=False)
        return rows[strengths > 1e-6 * strengths[0]]

    def reconstruct(self, images: np.ndarray) -> np.ndarray:
        """The nearest combination of the harmonic images to one image, or to each of several."""
        basis = self.basis
        return (np.reshape(images, (-1, basis.shape[1])) @ basis.T @ basis).reshape(images.shape)

    def relight(self, directions: np.ndarray) -> np.ndarray:
        """The image under lights (n, 3) that shine at once, in the axes of the lights' grid."""
        harmonics = spherical_harmonics(isqrt(len(self.images)) - 1, np.atleast_2d(directions))
        return np.tensordot(harmonics.sum(axis=0), self.images, 1)


def harmonic_images(images: np.ndarray, lights: Grid | str, max_degree: int = 2) -> HarmonicImages:
    """From one pose's images (light, ...) under a sphere of lights.

    Degrees 2, 3, 4 and 5 give 9, 16, 25 and 36 images.
    """
    return HarmonicImages(SphericalTransform(lights, max_degree).forward(images))
