"""What every solver returns."""

from dataclasses import dataclass

import numpy as np

from ..shapes import ending_in, flattened


@dataclass(frozen=True, eq=False)
class Decomposition:
    """The leading eigenimages of a set of images, each flattened to `m` values.

    Images run dataset by dataset, view by view, with the light changing fastest.
    """

    basis: np.ndarray  # (k, m) float32, orthonormal rows, the strongest first
    mean: np.ndarray  # (m,) float32, zeros if not centred
    singular_values: np.ndarray  # (k,)
    energy: np.ndarray  # (k,) cumulative energy recovery, 0 to 1, measured on the matrix itself
    coordinates: np.ndarray  # (n_images, k) float32, basis @ (image - mean)
    method: str  # "auto", "harmonic" or "svd"
    centered: bool
    image_shape: tuple[int, ...]  # of one image, as it was given
    total_energy: float  # the squared norm of the matrix, of which `energy` gives shares
    solver: str  # the route taken: "lanczos", "steerable", "gram" or "harmonic"
    power: np.ndarray | None = None  # share of the energy at each degree or frequency, from 0 up
    n_harmonics: int | None = None  # the harmonic images that `harmonic` kept

    @property
    def k(self) -> int:
        return len(self.basis)

    @property
    def eigenimages(self) -> np.ndarray:
        """`basis` as images, (k, *image_shape)."""
        return self.basis.reshape(-1, *self.image_shape)

    def transform(self, images: np.ndarray) -> np.ndarray:
        """The coordinates (..., k) of images (..., *image_shape), or of flattened ones."""
        return (flattened(images, self.image_shape) - self.mean) @ self.basis.T

    def inverse_transform(self, coordinates: np.ndarray) -> np.ndarray:
        """The images (..., *image_shape) at coordinates (..., k)."""
        flat = ending_in(coordinates, (self.k,), "Coordinates") @ self.basis + self.mean
        return flat.reshape(*flat.shape[:-1], *self.image_shape)
