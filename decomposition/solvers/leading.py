"""The leading eigenimages of a matrix: a cheap first guess, then iteration until it holds up."""

from typing import NamedTuple

import numpy as np

from ..matrix import ImageMatrix
from .krylov import Ritz, refine
from .rules import PROMISE, StoppingRule
from .sketch import Guess, sketched_guess


class _Tuning(NamedTuple):
    """Not fitted; the solvers' tests hold `PROMISE` with them on rendered and hostile matrices.

    The residuals bound the error only once the search has met every strong direction. Where the
    first guess saw too little of the matrix to vouch for that, they must fall further.
    """

    least_sketched_share: float = 0.75  # of the energy
    strict_tolerance: float = 0.3 * PROMISE


_TUNING = _Tuning()


def leading_vectors(
    matrix: ImageMatrix, rule: StoppingRule, *, exact: bool, guess: Guess | None = None
) -> Ritz:
    """The vectors that `rule` asks for, and a few more. A `guess` needs a matrix that is held."""
    tolerance = None if exact else _TUNING.strict_tolerance

    def improve(start: np.ndarray) -> Ritz:
        return refine(matrix.both_products, start, rule, lambda: matrix.energy, tolerance)

    # Each pass over a matrix that streams reads every image again, so a sample goes first.
    ritz = _from_guess(
        matrix if matrix.held else matrix.sample(), rule, exact and matrix.held, guess
    )
    # Dividing by a small singular value costs the vectors their orthogonality.
    if exact or not matrix.held or ritz.energies[-1] < 1e-5 * ritz.energies[0]:
        ritz = improve(ritz.vectors)
    probes = _probes(matrix, ritz, rule)
    return improve(np.hstack([ritz.vectors, probes])) if probes.size else ritz


def _probes(matrix: ImageMatrix, ritz: Ritz, rule: StoppingRule) -> np.ndarray:
    """Pixels and images left with so much energy that an eigenimage may hide in a few of them.

    A sketch can overlook the first kind, and a sample the second.
    """
    k = min(rule.wanted(ritz.energies / matrix.energy), len(ritz.energies))
    enough = (ritz.energies[k - 1] + PROMISE * matrix.energy) / 4

    def pick(left: np.ndarray) -> np.ndarray:
        chosen = np.flatnonzero(left > enough)
        chosen = chosen[np.argsort(-left[chosen])[: len(ritz.energies)]]
        return (np.arange(len(left))[:, None] == chosen).astype(np.float32)

    found = pick(matrix.pixel_energy - ritz.vectors**2 @ ritz.energies.astype(np.float32))
    if not matrix.held and (images := pick(matrix.image_energy - np.sum(ritz.products**2, 1))).size:
        return np.hstack([found, matrix.transposed_times(images)])
    return found


def _from_guess(matrix: ImageMatrix, rule: StoppingRule, exact: bool, guess: Guess | None) -> Ritz:
    def multiply(left: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        right = matrix.transposed_times(left)
        return right, matrix.times(right)

    if not matrix.energy:  # a sample of blank frames
        return Ritz(np.ones((matrix.n_pixels, 1), np.float32), np.zeros(0), np.zeros(1))
    start, seen_energy = guess or sketched_guess(matrix, rule)
    seen = seen_energy / matrix.energy
    allowed = PROMISE if seen > _TUNING.least_sketched_share else _TUNING.strict_tolerance
    tolerance = None if exact else allowed
    return refine(multiply, start, rule, lambda: matrix.energy, tolerance, transposed=True)
