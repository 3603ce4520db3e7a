"""The exact eigenimages of a few very large images, from the products of each with every other.

Iteration would hold hundreds of vectors, each as large as an image. This holds a slab of pixels.
"""

from functools import partial

import numpy as np

from ...render.dataset.contents import chunk_slices
from .. import matrix as matrices
from ..blocks import Block
from ..matrix import ImageMatrix, in_parallel
from .krylov import Ritz, falling_eigenpairs, straightened, with_spares
from .rules import StoppingRule

_MOST_IMAGES = 3000
_LEAST_PIXELS = 2**18
_MOST_ITERATED_VALUES = 2**25  # of the vectors, of which iteration holds some twenty copies
_TILE_PIXELS = 4096  # multiplied at a time, before the products are summed in double precision
_TRUSTED_SHARE = 1e-5  # of the strongest direction's energy, in products of single precision


def is_wide(matrix: ImageMatrix, rule: StoppingRule, exact: bool) -> bool:
    """Iteration that need not be `exact` ends sooner, so it is given up only for its memory."""
    too_large = matrix.n_pixels * with_spares(rule.k or 64) > _MOST_ITERATED_VALUES
    suits = matrix.n_images <= _MOST_IMAGES and matrix.n_pixels >= _LEAST_PIXELS
    return suits and (exact or too_large)


def wide_vectors(matrix: ImageMatrix, rule: StoppingRule) -> Ritz:
    if not matrix.held:
        matrix.survey()
    energies, left = _eigenpairs(matrix, np.float32)
    if rule.count(energies[energies > _TRUSTED_SHARE * energies[0]] / matrix.energy) is None:
        energies, left = _eigenpairs(matrix, np.float64)
    k = rule.count(energies / matrix.energy) or len(energies)
    vectors = matrix.transposed_times((left[:, :k] / np.sqrt(energies[:k])).astype(np.float32))
    vectors = straightened(vectors)
    products = matrix.times(vectors)
    return Ritz(vectors, products, np.einsum("ij,ij->j", products, products, dtype=float))


def _eigenpairs(matrix: ImageMatrix, dtype: type) -> tuple[np.ndarray, np.ndarray]:
    pixels = np.flatnonzero(matrix.pixel_energy)
    slabs = chunk_slices(len(pixels), max(1, matrices.MEMORY_BYTES // (8 * matrix.n_images)))
    inner = np.zeros((matrix.n_images, matrix.n_images))
    for slab in slabs:
        inner += _inner_products(matrix, pixels[slab], dtype)
    return falling_eigenpairs(inner)


def _gather(pixels: np.ndarray, block: Block) -> tuple[slice, np.ndarray]:
    return block.rows, block.at(pixels)


def _inner_products(matrix: ImageMatrix, pixels: np.ndarray, dtype: type) -> np.ndarray:
    slab, mean = np.empty((matrix.n_images, len(pixels)), np.float32), matrix.mean[pixels]
    for rows, values in matrix.map(partial(_gather, pixels)):
        np.subtract(values, mean, out=slab[rows], casting="same_kind")
    total = np.zeros((matrix.n_images, matrix.n_images))

    def multiply(columns: slice) -> np.ndarray:
        tile = slab[:, columns].astype(dtype, copy=False)
        return tile @ tile.T

    for product in in_parallel(multiply, chunk_slices(len(pixels), _TILE_PIXELS), "build"):
        total += product
    return total
