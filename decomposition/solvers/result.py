"""What every solver returns."""

from dataclasses import dataclass

import numpy as np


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
    power: np.ndarray | None = None  # share of the energy at each degree or frequency, from 0 up
    n_harmonics: int | None = None  # the harmonic images that `harmonic` kept
