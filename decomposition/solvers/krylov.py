"""Block Lanczos iteration, run until the residuals show that the energy has been found."""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...core import EigenposeWarning
from ...render.dataset.contents import chunk_slices
from .rules import StoppingRule

# V -> (A V, A^T A V)
Products = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]

NULL_SHARE = 1e-11  # of the strongest direction's energy; single precision leaves as much behind
_EXACT = 1e-8  # of the weakest vector's energy
_MOST_STEPS = 200
_GRAM_ROWS = 1024  # widened at a time, to stay in the cache


class Ritz(NamedTuple):
    """Orthonormal vectors, the strongest first; a few more than the rule asks for."""

    vectors: np.ndarray  # (n_pixels, p)
    products: np.ndarray  # (n_images, p): A times them
    energies: np.ndarray  # (p,)


class _Space(NamedTuple):
    """Where the search has been."""

    basis: np.ndarray  # V, orthonormal
    products: np.ndarray  # A V
    images: np.ndarray  # A^T A V

    @classmethod
    def spanned_by(cls, basis: np.ndarray, multiply: Products) -> "_Space":
        return cls(basis, *multiply(basis))


def with_spares(k: int) -> int:
    """The vectors to iterate for the sake of `k`: spares speed up the last of them."""
    return (k + k // 6 + 13) // 8 * 8


def gram(vectors: np.ndarray) -> np.ndarray:
    """V^T V in double precision."""
    total = np.zeros((vectors.shape[1], vectors.shape[1]))
    for rows in chunk_slices(len(vectors), _GRAM_ROWS):
        part = vectors[rows].astype(float)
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


def straightened(vectors: np.ndarray) -> np.ndarray:
    """Nearly orthonormal columns made so in order, since rounding bends the last ones most."""
    return vectors @ np.linalg.inv(np.linalg.cholesky(gram(vectors)).T).astype(np.float32)


def shortfall(energies: np.ndarray, residual_gram: np.ndarray, k: int) -> float:
    """The most by which the first `k` Ritz values can sum to less than the eigenvalues.

    In the basis of the Ritz vectors and the rest, A^T A is [[diag(energies), R^T], [R, B]]. If
    nothing in the rest is stronger than the middle spare vector, putting that one's energy in
    place of B can only raise the eigenvalues.
    """
    values, turn = np.linalg.eigh(residual_gram)
    coupling = turn * np.sqrt(values.clip(min=0))
    rest = energies[(k + len(energies) - 1) // 2] * np.eye(len(energies))
    raised = np.linalg.eigvalsh(np.block([[np.diag(energies), coupling], [coupling.T, rest]]))
    return float(raised[-k:].sum() - energies[:k].sum())


def refine(
    multiply: Products,
    start: np.ndarray,
    rule: StoppingRule,
    total: Callable[[], float],
    tolerance: float | None,
    *,
    transposed: bool = False,
) -> Ritz:
    """The leading right singular vectors of A, to within `tolerance` of the `total` energy.

    With no tolerance, they are as exact as single precision allows.
    `total` is a function because a matrix that streams knows it only after its first product.
    If `transposed`, then `start` and `multiply` belong to A^T. A's vectors are then found from
    those of A^T, which gains half a step for nothing.
    """
    rng, space = np.random.default_rng(0), _Space.spanned_by(orthonormal(start), multiply)
    explored, steps, before, missed = False, 0, 0.0, np.inf
    while True:
        energies, turn = falling_eigenpairs(gram(space.products))
        k = rule.wanted(energies / total())
        width, found = with_spares(k), min(k, len(energies))
        leading, strengths = turn[:, :width].astype(np.float32), energies[:width]
        residuals = space.images @ leading - space.basis @ (leading * strengths.astype(np.float32))
        inner = gram(residuals)
        missing = shortfall(strengths, inner, found) if found else 0.0
        if transposed:
            norms = np.sqrt(strengths)
            better, spin = falling_eigenpairs(np.diag(strengths) + inner / norms / norms[:, None])
            gain = better[:found].sum() - strengths[:found].sum()
            missing = max(missing - gain, gain)  # a large gain belies the bound's premise
            strengths, leading = better, (turn[:, :width] / norms @ spin).astype(np.float32)

        allowed = (tolerance or 0) * total() or _EXACT * strengths[:found].min(initial=total())
        # Among equal singular values the bound sticks at rounding, though nothing more is gained.
        stalled = missing <= 1e-6 * total() and strengths[:found].sum() - before <= allowed
        # Rounding can also hide a gain, so a bound that is still falling is followed further.
        stalled, missed = stalled and missing > missed / 2, missing
        settled, before = (missing <= allowed or stalled) and k == found, strengths[:found].sum()
        explored |= k > found and energies.sum() >= (1 - 3e-7) * total()  # nothing is left to find
        if settled or explored or (steps := steps + 1) == _MOST_STEPS:
            break

        if len(energies) > 3 * width:  # restart, to bound the memory
            space = _Space(*(part @ turn[:, : 2 * width].astype(np.float32) for part in space))
        # Vectors that have converged would add only their rounding.
        fresh = residuals[:, np.diag(inner) > (0.1 * allowed / width) ** 2]
        if (lacking := width - len(energies) - fresh.shape[1]) > 0:
            noise = rng.standard_normal((len(fresh), lacking), np.float32)
            fresh = np.hstack([fresh, multiply(noise)[1]])
        added = _Space.spanned_by(orthonormal(fresh, space.basis), multiply)
        new_energy = np.einsum("ij,ij->j", added.products, added.products).max(initial=0)
        explored = new_energy <= NULL_SHARE * energies.max(initial=0)
        space = _Space(*map(np.hstack, zip(space, added, strict=True)))
    if not (settled or explored):
        warnings.warn(
            f"The solver stopped up to {100 * missing / total():.2g} points short of convergence.",
            EigenposeWarning,
            stacklevel=2,
        )
    vectors, products = space[1:] if transposed else space[:2]
    # Stored vector by vector, as eigenimages are.
    return Ritz((leading.T @ vectors.T).T, products @ leading, strengths)
