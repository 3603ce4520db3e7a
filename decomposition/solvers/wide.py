"""The exact eigenimages of a few very large images, from the products of each with every other.

Iteration would hold hundreds of vectors, each as large as an image. This holds a slab of pixels.
"""

from functools import partial

import numpy as np

from ...render.dataset.contents import chunk_slices
from .. import matrix as matrices
from ..blocks import Block
from ..matrix import ImageMatrix, in_parallel
from .krylov import Ritz, falling_eigenpairs, straightened
from .rules import StoppingRule

_MOST_IMAGES = 3000
_LEAST_PIXELS = 2**18
_TILE_PIXELS = 4096  # multiplied in single precision, before the products are summed in double


def is_wide(n_images: int, n_pixels: int) -> bool:
    return n_images <= _MOST_IMAGES and n_pixels >= _LEAST_PIXELS


def wide_vectors(matrix: ImageMatrix, rule: StoppingRule) -> Ritz:
    if not matrix.held:
        matrix.survey()
    pixels = np.flatnonzero(matrix.pixel_energy)
    slabs = chunk_slices(len(pixels), max(1, matrices.MEMORY_BYTES // (8 * matrix.n_images)))
    inner = np.zeros((matrix.n_images, matrix.n_images))
    for slab in slabs:
        inner += _inner_products(matrix, pixels[slab])
    energies, left = falling_eigenpairs(inner)
    k = rule.count(energies / matrix.energy) or len(energies)
    vectors = matrix.transposed_times((left[:, :k] / np.sqrt(energies[:k])).astype(np.float32))
    vectors = straightened(vectors)
    products = matrix.times(vectors)
    return Ritz(vectors, products, np.einsum("ij,ij->j", products, products, dtype=float))


def _gather(pixels: np.ndarray, block: Block) -> tuple[slice, np.ndarray]:
    return block.rows, block.at(pixels)


def _inner_products(matrix: ImageMatrix, pixels: np.ndarray) -> np.ndarray:
    slab, mean = np.empty((matrix.n_images, len(pixels)), np.float32), matrix.mean[pixels]
    for rows, values in matrix.map(partial(_gather, pixels)):
        np.subtract(values, mean, out=slab[rows], casting="same_kind")
    total = np.zeros((matrix.n_images, matrix.n_images))
    tiles = [slab[:, tile] for tile in chunk_slices(len(pixels), _TILE_PIXELS)]
    for product in in_parallel(lambda tile: tile @ tile.T, tiles, "build"):
        total += product
    return total
