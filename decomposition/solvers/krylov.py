"""Block Lanczos iteration, run until the residuals show that the energy has been found."""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...scenes import EigenposeWarning
from .rules import StoppingRule

# V -> (A V, A^T A V)
Products = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]

NULL_SHARE = 1e-11  # of the strongest direction's energy; single precision leaves as much behind
_MOST_STEPS = 200


class Ritz(NamedTuple):
    """Orthonormal vectors, the strongest first; a few more than the rule asks for."""

    vectors: np.ndarray  # (n_pixels, p)
    products: np.ndarray  # (n_images, p): A times them
    energies: np.ndarray  # (p,)


def with_spares(k: int) -> int:
    """The vectors to iterate for the sake of `k`: spares speed up the last of them."""
    return k + 8 + k // 4


def gram(vectors: np.ndarray) -> np.ndarray:
    """V^T V in double precision."""
    rows = max(1, 2**20 // max(1, vectors.shape[1]))
    total = np.zeros((vectors.shape[1], vectors.shape[1]))
    for first in range(0, len(vectors), rows):
        part = vectors[first : first + rows].astype(float)
        total += part.T @ part
    return total


def falling_eigenpairs(symmetric: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Eigenvalues from the largest down and their vectors, without the numerically zero ones."""
    values, vectors = np.linalg.eigh(symmetric)
    kept = np.flatnonzero(values > NULL_SHARE * values.max(initial=0))[::-1]
    return values[kept], vectors[:, kept]


def orthonormal(vectors: np.ndarray, against: np.ndarray | None = None) -> np.ndarray:
    """A basis for the columns' span, less that of `against`; dependent columns are dropped."""
    for _ in range(4):
        before = None
        if against is not None:
            before = np.einsum("ij,ij->j", vectors, vectors)
            vectors = vectors - against @ (against.T @ vectors)
        inner = gram(vectors)
        norms = np.sqrt(np.diag(inner) if before is None else before)
        scale = np.divide(1, norms, out=np.zeros(len(norms)), where=norms > 0)
        values, turn = falling_eigenpairs(inner * scale * scale[:, None])
        values, turn = values[values > NULL_SHARE], turn[:, values > NULL_SHARE]
        vectors = vectors @ (scale[:, None] * turn / np.sqrt(values)).astype(np.float32)
        if values.min(initial=1) > 0.02:  # else rounding was magnified, so go round again
            break
    return vectors


def shortfall(energies: np.ndarray, residual_gram: np.ndarray, k: int) -> float:
    """The most by which the first `k` Ritz values can sum to less than the eigenvalues.

    In the basis of the Ritz vectors and the rest, A^T A is [[diag(energies), R^T], [R, B]]. If
    nothing in the rest is stronger than the k-th vector, putting its energy in place of B can
    only raise the eigenvalues.
    """
    values, turn = np.linalg.eigh(residual_gram)
    coupling = turn * np.sqrt(values.clip(min=0))
    rest = energies[k - 1] * np.eye(len(energies))
    raised = np.linalg.eigvalsh(np.block([[np.diag(energies), coupling], [coupling.T, rest]]))
    return float(raised[-k:].sum() - energies[:k].sum())


def refine(
    multiply: Products,
    start: np.ndarray,
    rule: StoppingRule,
    total: Callable[[], float],
    tolerance: float,
) -> Ritz:
    """The leading right singular vectors of A, to within `tolerance` of the `total` energy.

    `total` is a function because a matrix that streams knows it only after its first product.
    """
    rng = np.random.default_rng(0)
    basis = orthonormal(start)
    products, images = multiply(basis)
    explored = False
    for step in range(_MOST_STEPS):
        energies, turn = falling_eigenpairs(gram(products))
        shares = energies / max(total(), np.finfo(float).tiny)
        k = rule.wanted(shares)
        turn, width = turn.astype(np.float32), with_spares(k)
        ritz = Ritz(basis @ turn[:, :width], products @ turn[:, :width], energies[:width])
        residuals = images @ turn[:, :width] - ritz.vectors * ritz.energies.astype(np.float32)
        inner = gram(residuals)
        missing = shortfall(ritz.energies, inner, min(k, len(inner))) if len(inner) else 0.0
        settled = missing <= tolerance * total()
        if settled and (k <= len(energies) or explored):
            return ritz
        if len(energies) > 3 * width:  # restart, to bound the memory
            basis, products, images = (a @ turn[:, : 2 * width] for a in (basis, products, images))
        # Vectors that have converged would add only their rounding.
        floor = (0.1 * tolerance * total() / width) ** 2
        fresh = residuals[:, np.diag(inner) > floor]
        if (lacking := width - len(energies) - fresh.shape[1]) > 0:
            noise = rng.standard_normal((len(basis), lacking), np.float32)
            fresh = np.hstack([fresh, multiply(noise)[1]])
        fresh = orthonormal(fresh, basis)
        new_products, new_images = multiply(fresh)
        found = np.einsum("ij,ij->", new_products, new_products, dtype=float)
        explored = bool(found <= NULL_SHARE * energies.max(initial=0) * max(1, fresh.shape[1]))
        if explored or step == _MOST_STEPS - 1:
            if not explored:
                warnings.warn(
                    f"The solver stopped up to {100 * missing / total():.2g} points of energy "
                    "short of convergence.",
                    EigenposeWarning,
                    stacklevel=2,
                )
            return ritz
        basis, images = np.hstack([basis, fresh]), np.hstack([images, new_images])
        products = np.hstack([products, new_products])
    raise AssertionError("unreachable")
