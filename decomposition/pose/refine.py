"""Fitting queries on the manifold of key views, by Gauss-Newton from several starting poses."""

import numpy as np
from numba import njit

from ..appearance import FREQUENCIES, RINGS, SHADING
from ..keys import KeyViews

# The cost of a pose is a weighted sum of the logarithms of the layers' misfits, as if each had
# noise of unknown strength. So a layer that the light has spoilt loses its say by itself.
LAYER_WEIGHTS = np.array([1.5, 1.0, 1.0, 1.0])
_PERFECT = np.array([3e-5, 1e-3, 1e-3, 1e-3])  # misfits below these mean nothing
_SIZE = RINGS * 2 * FREQUENCIES


def cost_of(misfits: np.ndarray) -> np.ndarray:
    """From the share (..., 4) of the outline, edges, texture and shading left unexplained."""
    return np.log(misfits + _PERFECT) @ LAYER_WEIGHTS


def improve(
    keys: KeyViews, queries: np.ndarray, rotations: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The misfits at `rotations` (n_queries, n_candidates, 3, 3), and the poses one step on.

    Each layer has a free gain, and so has each picture's shading: that solves for the light.
    """
    flat = rotations.reshape(-1, 3, 3)
    chart = keys.manifold.chart(flat)
    misfits = np.empty((len(flat), SHADING + 1))
    curvature, slope = np.zeros((len(flat), 3, 3)), np.zeros((len(flat), 3))
    for layer in range(SHADING + 1):
        n = 1 if layer < SHADING else keys.layers.shape[1] - SHADING
        gram = np.empty((len(flat), 4 * n + 1, 4 * n + 1))
        _fill_gram(keys.layers, layer, *chart, queries, gram)
        views, cross = gram[:, :n, :n] + 1e-7 * np.eye(n), gram[:, :n, n:]
        if n == 1:  # a negative of the view is no match
            solved = cross / views * (cross[..., -1:] > 0)
        else:
            solved = np.linalg.solve(views, cross)
        rest, gains = gram[:, n:, n:] - cross.swapaxes(1, 2) @ solved, solved[..., -1]
        misfits[:, layer] = np.maximum(rest[:, -1, -1], 0)
        say = LAYER_WEIGHTS[layer] / (misfits[:, layer] + _PERFECT[layer])
        second = rest[:, :-1, :-1].reshape(-1, 3, n, 3, n)
        curvature += np.einsum("c,ciajb,ca,cb->cij", say, second, gains, gains)
        slope += np.einsum("c,cia,ca->ci", say, rest[:, :-1, -1].reshape(-1, 3, n), gains)
    free = len(keys.manifold.motions)
    steps = np.linalg.solve(curvature[:, :free, :free] + np.eye(free), slope[:, :free, None])
    moved = keys.manifold.moved(flat, steps[..., 0])
    return misfits.reshape(*rotations.shape[:2], -1), moved.reshape(rotations.shape)


@njit(nogil=True, cache=True, fastmath=True)
def _fill_gram(
    spectra: np.ndarray,
    first: int,
    neighbours: np.ndarray,
    turns: np.ndarray,
    weights: np.ndarray,
    queries: np.ndarray,
    gram: np.ndarray,
) -> None:
    """For each candidate, the dot products of n blended layers from `first` on, of their slopes
    along the chart's two axes and along roll, and of the query's layer, in that order."""
    n = gram.shape[1] // 4
    per_query = len(gram) // len(queries)
    rows = np.empty((4 * n + 1, RINGS, 2, FREQUENCIES), np.float32)
    flat = rows.reshape(4 * n + 1, _SIZE)
    spare, flat_spare = rows[4 * n], flat[4 * n]
    cos, sin = np.empty(FREQUENCIES, np.float32), np.empty(FREQUENCIES, np.float32)
    for c in range(len(gram)):
        flat[:] = 0
        for j in range(neighbours.shape[1]):
            step, phase = np.exp(-1j * turns[c, j]), 1.0 + 0j
            for m in range(FREQUENCIES):
                cos[m], sin[m] = phase.real, phase.imag
                phase *= step
            for layer in range(n):
                key = spectra[neighbours[c, j], first + layer]
                for r in range(RINGS):
                    for m in range(FREQUENCIES):
                        real, imaginary = key[r, 0, m], key[r, 1, m]
                        spare[r, 0, m] = real * cos[m] - imaginary * sin[m]
                        spare[r, 1, m] = real * sin[m] + imaginary * cos[m]
                for d in range(3):
                    weight, blend = np.float32(weights[c, d, j]), flat[d * n + layer]
                    for i in range(_SIZE):
                        blend[i] += weight * flat_spare[i]
        query = queries[c // per_query, first]
        for r in range(RINGS):
            for layer in range(n):
                for m in range(FREQUENCIES):
                    rows[3 * n + layer, r, 0, m] = np.float32(m) * rows[layer, r, 1, m]
                    rows[3 * n + layer, r, 1, m] = np.float32(-m) * rows[layer, r, 0, m]
            for m in range(FREQUENCIES):
                spare[r, 0, m], spare[r, 1, m] = query[r, 0, m], query[r, 1, m]
        for a in range(4 * n + 1):
            for b in range(a + 1):
                total = np.float32(0)
                for i in range(_SIZE):
                    total += flat[a, i] * flat[b, i]
                gram[c, a, b] = gram[c, b, a] = total
