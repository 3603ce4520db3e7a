"""Least squares in a few unknowns, inside compiled loops, where LAPACK's call would cost more."""

import numpy as np

from ..core.compiling import f32, fast


@fast
def solve_weighted(
    rows: np.ndarray, wanted: np.ndarray, weights: np.ndarray, ridge: np.ndarray, found: np.ndarray
) -> None:
    """The `found` that brings `found @ rows` nearest `wanted`, for as many columns as `weights`.

    Each unknown also costs its `ridge` times its square.
    """
    size, n = len(found), len(weights)
    system = np.empty((size, size + 1))
    for a in range(size):
        row = rows[a]
        for b in range(a, size + 1):
            other, total = rows[b] if b < size else wanted, f32(0)
            for i in range(n):
                total += weights[i] * row[i] * other[i]
            system[a, b] = total
        system[a, a] += ridge[a]
    for a in range(size):
        for b in range(a + 1, size):
            ratio = system[a, b] / system[a, a]
            for k in range(b, size + 1):
                system[b, k] -= ratio * system[a, k]
    for a in range(size - 1, -1, -1):
        rest = system[a, size]
        for b in range(a + 1, size):
            rest -= system[a, b] * found[b]
        found[a] = rest / system[a, a]
