"""The leading eigenimages of a matrix: a cheap first guess, then iteration until it holds up."""

import numpy as np

from ..matrix import ImageMatrix
from .krylov import Ritz, refine
from .rules import StoppingRule
from .sketch import left_vectors, sketch

_PROMISE = 5e-4  # 0.05 points of energy
# The residuals bound the error only once the search has met every strong direction. Where the
# first guess saw too little of the matrix to vouch for that, they must fall further.
_WARY = 1.5e-4
_SEEN_ENOUGH = 0.75


def leading_vectors(matrix: ImageMatrix, rule: StoppingRule, *, exact: bool) -> Ritz:
    """The vectors that `rule` asks for, and a few more."""
    tolerance = None if exact else _WARY

    def improve(start: np.ndarray) -> Ritz:
        return refine(matrix.both_products, start, rule, lambda: matrix.energy, tolerance)

    # Each pass over a matrix that streams reads every image again, so a sample goes first.
    ritz = _from_sketch(matrix if matrix.held else matrix.sample(), rule, exact and matrix.held)
    # Dividing by a small singular value costs the vectors their orthogonality.
    if exact or not matrix.held or ritz.energies[-1] < 1e-5 * ritz.energies[0]:
        ritz = improve(ritz.vectors)
    probes = _suspects(matrix, ritz, rule)
    return improve(np.hstack([ritz.vectors, probes])) if probes.size else ritz


def _suspects(matrix: ImageMatrix, ritz: Ritz, rule: StoppingRule) -> np.ndarray:
    """Pixels and images left with so much energy that an eigenimage may hide in a few of them.

    A sketch can overlook the first kind, and a sample the second.
    """
    k = min(rule.wanted(ritz.energies / matrix.energy), len(ritz.energies))
    enough = (ritz.energies[k - 1] + _PROMISE * matrix.energy) / 4

    def pick(left: np.ndarray) -> np.ndarray:
        chosen = np.flatnonzero(left > enough)
        chosen = chosen[np.argsort(-left[chosen])[: len(ritz.energies)]]
        return (np.arange(len(left))[:, None] == chosen).astype(np.float32)

    found = pick(matrix.pixel_energy - ritz.vectors**2 @ ritz.energies.astype(np.float32))
    if not matrix.held and (images := pick(matrix.image_energy - np.sum(ritz.products**2, 1))).size:
        return np.hstack([found, matrix.transposed_times(images)])
    return found


def _from_sketch(matrix: ImageMatrix, rule: StoppingRule, exact: bool) -> Ritz:
    def multiply(left: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        right = matrix.transposed_times(left)
        return right, matrix.times(right)

    if not matrix.energy:  # a sample of blank frames
        return Ritz(np.ones((matrix.n_pixels, 1), np.float32), np.zeros(0), np.zeros(1))
    columns = sketch(matrix)
    seen = np.vdot(columns, columns) / matrix.energy
    start = left_vectors(columns, rule)
    del columns
    tolerance = None if exact else _PROMISE if seen > _SEEN_ENOUGH else _WARY
    return refine(multiply, start, rule, lambda: matrix.energy, tolerance, transposed=True)
