"""The leading eigenimages of a matrix: a cheap first guess, then iteration until it is proved."""

import numpy as np

from ..matrix import ImageMatrix
from .krylov import Ritz, falling_eigenpairs, orthonormal, refine, with_spares
from .rules import StoppingRule

AUTO_TOLERANCE = 5e-4  # 0.05 points of energy
EXACT_TOLERANCE = 1e-7  # the rounding of single precision
_DIRECT_IMAGES = 1500  # up to which a dense eigenproblem is the quickest way to an exact answer
_SKETCH_PIXELS = 2048
_SKETCH_STEPS = 3


def leading_vectors(
    matrix: ImageMatrix, rule: StoppingRule, tolerance: float, start: np.ndarray | None = None
) -> Ritz:
    """The vectors that `rule` asks for, improving on `start` (n_pixels, p) if there is one."""
    if start is None:
        held = matrix if matrix.held else matrix.sample()
        start = _first_guess(held, rule, exact=matrix.held and tolerance < AUTO_TOLERANCE)
        del held
    return refine(matrix.both_products, start, rule, lambda: matrix.energy, tolerance)


def _first_guess(matrix: ImageMatrix, rule: StoppingRule, *, exact: bool) -> np.ndarray:
    """Eigenimages from the way that the images combine, which a share of the pixels shows."""
    if exact and matrix.n_images <= _DIRECT_IMAGES:
        left = _left_vectors_direct(matrix.columns(np.flatnonzero(matrix.pixel_energy)), rule)
    else:
        n_pixels = _SKETCH_PIXELS
        left = _left_vectors(_sketch(matrix, n_pixels), rule)
    return matrix.transposed_times(left)


def _sketch(matrix: ImageMatrix, size: int) -> np.ndarray:
    """Scaled columns S of A for which S S^T is A A^T on average, whatever the images are.

    A pixel's chance follows its energy, so nothing strong is passed over.
    """
    pixels = np.flatnonzero(matrix.pixel_energy)
    if len(pixels) <= size:
        return matrix.columns(pixels)
    energy = matrix.pixel_energy[pixels]
    marks = (np.arange(size) + np.random.default_rng(0).random(size)) / size
    drawn = np.searchsorted(np.cumsum(energy), marks * energy.sum()).clip(max=len(pixels) - 1)
    drawn, counts = np.unique(drawn, return_counts=True)
    sketch = matrix.columns(pixels[drawn])
    sketch *= np.sqrt(counts * energy.sum() / (size * energy[drawn])).astype(np.float32)
    return sketch


def _left_vectors_direct(array: np.ndarray, rule: StoppingRule) -> np.ndarray:
    wide = array.shape[0] <= array.shape[1]
    inner = array @ array.T if wide else array.T @ array
    energies, vectors = falling_eigenpairs(inner.astype(float))
    vectors = vectors[:, : with_spares(rule.wanted(energies / energies.sum()))].astype(np.float32)
    return vectors if wide else array @ vectors


def _left_vectors(array: np.ndarray, rule: StoppingRule) -> np.ndarray:
    """Rough leading left singular vectors, by subspace iteration."""
    rng = np.random.default_rng(0)
    total = float(np.vdot(array, array))
    left = np.zeros((len(array), 0), np.float32)
    width = with_spares(rule.wanted(np.zeros(0)))
    while 3 * width < min(array.shape):
        fresh = rng.standard_normal((len(array), width - left.shape[1]), np.float32)
        right = array.T @ np.hstack([left, fresh])
        for _ in range(_SKETCH_STEPS):
            left = orthonormal(array @ right)
            right = array.T @ left
        energies, turn = falling_eigenpairs((right.T @ right).astype(float))
        left = left @ turn.astype(np.float32)
        k = rule.wanted(energies / total)
        if k <= len(energies) or len(energies) < width:
            return left[:, : with_spares(k)]
        width = with_spares(k)
    return _left_vectors_direct(array, rule)
