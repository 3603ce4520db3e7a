"""Most of the eigenimages of a small matrix, where iteration would have nothing to leave out."""

import numpy as np

from ..matrix import ImageMatrix
from .krylov import Ritz, falling_eigenpairs
from .rules import StoppingRule

_MOST_VALUES = 2**25  # held in double precision
_LEAST_SHARE = 1 / 3  # of the possible eigenimages
_FEW_PIXELS = 100


def is_dense(matrix: ImageMatrix, rule: StoppingRule) -> bool:
    sides = matrix.n_images, matrix.n_pixels
    small = matrix.held and sides[0] * sides[1] <= _MOST_VALUES
    return small and (sides[1] <= _FEW_PIXELS or (rule.k or 0) >= _LEAST_SHARE * min(sides))


def dense_vectors(matrix: ImageMatrix, rule: StoppingRule) -> Ritz:
    """From the products of each image with every other, or of each pixel if those are fewer."""
    pixels = np.flatnonzero(matrix.pixel_energy)
    rows = np.concatenate(list(matrix.map(lambda block: block.at(pixels)))) - matrix.mean[pixels]
    wide = len(rows) <= len(pixels)
    energies, turn = falling_eigenpairs(rows @ rows.T if wide else rows.T @ rows)
    k = rule.count(energies / matrix.energy) or len(energies)
    norms, turn = np.sqrt(energies[:k]), turn[:, :k]
    vectors = np.zeros((k, matrix.n_pixels), np.float32)
    vectors[:, pixels] = (turn / norms).T @ rows if wide else turn.T
    return Ritz(vectors.T, turn * norms if wide else rows @ turn, energies[:k])
