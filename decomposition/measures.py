"""How good a set of estimated eigenimages is. Images and bases are stacks: (n, ...)."""

from math import sqrt

import numpy as np

from ..core import EigenposeError
from .eigenspace import Eigenspace
from .harmonics.transforms import transform_for


def _rows(stack: np.ndarray) -> np.ndarray:
    return np.asarray(stack, float).reshape(len(stack), -1)


def _basis(stack: np.ndarray, like: np.ndarray) -> np.ndarray:
    rows = _rows(stack)
    if rows.shape[1] != np.size(like[0]):
        raise EigenposeError(
            f"Images of shapes {np.shape(stack)[1:]} and {np.shape(like)[1:]} cannot be compared; "
            "stack them along the first axis."
        )
    if not np.allclose(rows @ rows.T, np.eye(len(rows)), atol=1e-3):
        raise EigenposeError("The measures need orthonormal eigenimages, one in each row.")
    return rows


def energy_change(images: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """The share of the images' energy along each basis image. Centre them first if need be."""
    rows = _rows(images)
    return np.sum((rows @ _basis(basis, images).T) ** 2, axis=0) / np.vdot(rows, rows)


def energy_recovery(images: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """The share of the images' energy in the span of the first 1, 2, ... basis images."""
    return np.cumsum(energy_change(images, basis))


def subspace_criterion(true: np.ndarray, estimated: np.ndarray) -> float:
    """1 if the estimated eigenimages span the true ones, 0 if they are orthogonal to them."""
    overlap = _basis(estimated, true) @ _basis(true, estimated).T
    return float(np.linalg.norm(overlap)) / sqrt(len(true))


def residue(true: np.ndarray, estimated: np.ndarray, *, normalized: bool = False) -> float:
    """The distance between two bases once one is best rotated onto the other.

    `normalized` scales it to run from 0, for the same span, to 1, for orthogonal spans.
    """
    k = len(true)
    if len(estimated) != k:
        raise EigenposeError(f"The residue needs bases of one size, not {k} and {len(estimated)}.")
    cosines = np.linalg.svd(_basis(estimated, true) @ _basis(true, estimated).T, compute_uv=False)
    squared = max(0.0, 2 * (k - cosines.sum()))  # rounding takes equal spans below zero
    return sqrt(squared / (2 * k) if normalized else squared)


def power_spectrum(space: Eigenspace, index: int = 0) -> np.ndarray | None:
    """The share of one object's energy at each harmonic degree of the pose, from 0 up.

    Only the energy within the eigenspace is seen. None if the views follow no regular grid.
    """
    grid = space.objects[index].grid
    if grid is None or grid.kind == "random":
        return None
    transform = transform_for(grid)
    by_view = space.coordinates[space.images_of(index)].reshape(len(grid), -1)
    total = transform.weights @ np.einsum("ij,ij->i", by_view, by_view, dtype=float)
    return transform.power(transform.forward(by_view)) / total * space.energy[-1]
