"""How good a set of estimated eigenimages is. Images and bases are stacks: (n, ...)."""

from math import sqrt
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ..core import EigenposeError
from ..render import Dataset
from ..render.dataset import as_dataset
from .eigenspace import Eigenspace, load_eigenspace
from .harmonics.transforms import transform_for
from .queries import normalized_images
from .shapes import flattened, numbers
from .solvers.result import Decomposition

BasisLike = np.ndarray | Decomposition | Eigenspace | str | Path


def _stored(images: Any) -> np.ndarray:
    """An array as it is, or all of a dataset's images."""
    if not isinstance(images, Dataset | str | PathLike):
        return numbers(images, "Images")
    stored = as_dataset(images).read("images")
    return stored.reshape(-1, *stored.shape[2:])


def _eigenimages(basis: BasisLike) -> np.ndarray:
    basis = load_eigenspace(basis) if isinstance(basis, str | PathLike) else basis
    has_own = isinstance(basis, Decomposition | Eigenspace)
    return basis.eigenimages if has_own else numbers(basis, "A basis")


def _rows(stack: np.ndarray) -> np.ndarray:
    if stack.ndim < 2 or not stack.size:
        raise EigenposeError(f"Images are stacked as (n, ...), not as {stack.shape}.")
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


def energy_change(images: Any, basis: BasisLike, *, center: bool = False) -> np.ndarray:
    """The share of the images' energy along each basis image.

    With a decomposition or an eigenspace as `basis`, the images are normalised and centred as its
    own were. With a bare stack, they are taken as they are, less their mean if `center` is set.
    """
    if isinstance(basis, Eigenspace | str | PathLike):
        space = load_eigenspace(basis)
        batches, mean = normalized_images(space, images, None)[0], space.mean.ravel()
        rows = space.eigenimages.reshape(space.k, -1)
    elif isinstance(basis, Decomposition):
        flat = flattened(_stored(images), basis.image_shape)
        batches, mean, rows = [flat.reshape(-1, flat.shape[-1])], basis.mean, basis.basis
    else:
        flat, rows = _rows(images := _stored(images)), _basis(_eigenimages(basis), images)
        batches, mean = [flat], flat.mean(axis=0) * center
    along, total = np.zeros(len(rows)), 0.0
    for batch in batches:
        centered = np.subtract(batch, mean, dtype=float)
        along += np.sum((centered @ rows.T) ** 2, axis=0)
        total += np.vdot(centered, centered)
    if not total:
        raise EigenposeError("The images have no energy to recover; give some that differ.")
    return along / total


def energy_recovery(images: Any, basis: BasisLike, *, center: bool = False) -> np.ndarray:
    """The share of the images' energy in the span of the first 1, 2, ... basis images.

    The arguments are those of `energy_change`.
    """
    return np.cumsum(energy_change(images, basis, center=center))


def subspace_criterion(true: BasisLike, estimated: BasisLike) -> float:
    """1 if the estimated eigenimages span the true ones, 0 if they are orthogonal to them."""
    true, estimated = _eigenimages(true), _eigenimages(estimated)
    overlap = _basis(estimated, true) @ _basis(true, estimated).T
    return float(np.linalg.norm(overlap)) / sqrt(len(true))


def residue(true: BasisLike, estimated: BasisLike, *, normalized: bool = False) -> float:
    """The distance between two bases once one is best rotated onto the other.

    `normalized` scales it to run from 0, for the same span, to 1, for orthogonal spans.
    """
    true, estimated = _eigenimages(true), _eigenimages(estimated)
    k = len(true)
    if len(estimated) != k:
        raise EigenposeError(f"The residue needs bases of one size, not {k} and {len(estimated)}.")
    cosines = np.linalg.svd(_basis(estimated, true) @ _basis(true, estimated).T, compute_uv=False)
    squared = max(0.0, 2 * (k - cosines.sum()))  # rounding takes equal spans below zero
    return sqrt(squared / (2 * k) if normalized else squared)


def power_spectrum(space: Eigenspace | str | Path, index: int = 0) -> np.ndarray | None:
    """The share of one object's energy at each harmonic degree of the pose, from 0 up.

    Only the energy within the eigenspace is seen. None if the views follow no regular grid.
    """
    space = load_eigenspace(space)
    grid = space.objects[space.index_of(index)].grid
    if grid is None or grid.kind == "random":
        return None
    transform = transform_for(grid)
    by_view = space.coordinates[space.images_of(index)].reshape(len(grid), -1)
    total = transform.weights @ np.einsum("ij,ij->i", by_view, by_view, dtype=float)
    return transform.power(transform.forward(by_view)) / total * space.energy[-1]
