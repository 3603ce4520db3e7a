"""Whether the model explains measured depth better than any plain surface would.

Something flat fits many models' flat faces, and so is no evidence for any of them.
"""

import numpy as np

from ...core.compiling import f32, fast
from ..least_squares import solve_weighted
from . import tallies as t

# Rows of the working memory: how surely a point is the one measured, its measured depth and its gap
# from the model, both in tolerances, and the terms of a quadric across the image.
WEIGHT, MEASURED, GAP, TERMS = range(4)
N_ROWS = TERMS + 6
_LEAST_VARIANCE = f32(0.2**2)


@fast
def fit_relief(n: int, rows: np.ndarray, facts: np.ndarray) -> None:
    """From the first three terms: 1, x and y."""
    weights, x, y, total = rows[WEIGHT, :n], rows[TERMS + 1], rows[TERMS + 2], f32(1e-3)
    for i in range(n):
        rows[TERMS + 3, i], rows[TERMS + 4, i] = x[i] * x[i], y[i] * y[i]
        rows[TERMS + 5, i], total = x[i] * y[i], total + weights[i]
    ridge = np.full(6, 1e-5 * total)
    for fact, size in ((t.BEYOND_PLANE, 3), (t.BEYOND_QUADRIC, 6)):
        gains, floor = np.empty(size), _LEAST_VARIANCE * (total + f32(size))
        for row in (MEASURED, GAP):
            solve_weighted(rows[TERMS:], rows[row], weights, ridge, gains)
            left = floor
            for i in range(n):
                miss = rows[row, i]
                for k in range(size):
                    miss -= f32(gains[k]) * rows[TERMS + k, i]
                left += weights[i] * miss * miss
            facts[fact] += np.log(left) if row == MEASURED else -np.log(left)
