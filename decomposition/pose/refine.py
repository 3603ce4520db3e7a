"""Fitting queries on the manifold of key views, by Gauss-Newton from several starting poses."""

import numpy as np

from ...core.compiling import fast
from ..keyviews.keys import KeyViews
from ..keyviews.layers import FREQUENCIES, HUE, RINGS, SHADING
from .tuning import REFINEMENT

_TERMS = RINGS * FREQUENCIES


def cost_of(misfits: np.ndarray) -> np.ndarray:
    """From the share (..., 4 or 5) of each layer that is left unexplained."""
    n = misfits.shape[-1]
    return np.log(misfits + REFINEMENT.blending_misfits[:n]) @ REFINEMENT.weights[:n]


def layer_kinds(keys: KeyViews) -> list[int]:
    """What each plain layer of the key views is, and then shading."""
    return [*range(SHADING), *([] if keys.hues is None else [HUE]), SHADING]


def improve(
    keys: KeyViews, queries: np.ndarray, rotations: np.ndarray, without_nearest: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """The misfits at `rotations` (n_queries, n_candidates, 3, 3), and the poses one step on.

    `queries` are from `describe_queries`. Each layer has a free gain, and so has each picture's
    shading, which solves for the light. The thickness of the query's mask is nearly free too.
    """
    flat = rotations.reshape(-1, 3, 3)
    chart = keys.chart(flat, without_nearest)
    size = 4 * (keys.layers.shape[1] - keys.n_plain) + 2
    plain, shading = np.empty((len(flat), keys.n_plain, 6, 6)), np.empty((len(flat), size, size))
    known, asked = (each.reshape(*each.shape[:-3], -1) for each in (keys.layers, queries))
    _fill_grams(known, asked, chart.keys, chart.turns, chart.weights, plain, shading)
    alike = [np.hstack([plain, shading[:, None]])] if size == 6 else [plain, shading[:, None]]
    fitted = zip(*map(_fit_layers, alike), strict=True)
    left, curvatures, slopes = (np.concatenate(each, axis=1) for each in fitted)
    kinds, misfits = layer_kinds(keys), np.empty_like(left)
    misfits[:, kinds] = left
    floors = REFINEMENT.least_misfits[: len(kinds)]
    precision = (REFINEMENT.weights[: len(kinds)] / (misfits + floors))[:, kinds]
    curvature = np.einsum("cl,clij->cij", precision, curvatures)
    slope = np.einsum("cl,cli->ci", precision, slopes)
    free = len(keys.manifold.motions)
    steps = np.linalg.solve(curvature[:, :free, :free] + np.eye(free), slope[:, :free, None])
    if free == 3:
        steps[:, 2] += np.einsum("ca,cax->cx", chart.shear, steps[:, :2])
    moved = keys.manifold.moved(flat, steps[..., 0])
    return misfits.reshape(*rotations.shape[:2], -1), moved.reshape(rotations.shape)


def _fit_layers(grams: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each layer's misfit (candidates, layers) and normal equations, once thickness and gains are
    solved for."""
    shape, gram = grams.shape[:2], grams.reshape(-1, *grams.shape[2:])
    gram[:, -2, -2] = 1  # a blank layer is no match
    n, thickening = gram.shape[1] // 4, gram[:, -1:, :-1]
    give = 1 / (gram[:, -1:, -1:] * (1 + REFINEMENT.thickness_stiffness) + 1e-12)
    gram = gram[:, :-1, :-1] - give * thickening.swapaxes(1, 2) * thickening
    views, cross = gram[:, :n, :n] + 1e-7 * np.eye(n), gram[:, :n, n:]
    # Nor is a negative of the view.
    solved = cross / views * (cross[..., -1:] > 0) if n == 1 else np.linalg.solve(views, cross)
    rest, gains = gram[:, n:, n:] - cross.swapaxes(1, 2) @ solved, solved[..., -1]
    curvature = np.einsum(
        "ciajb,ca,cb->cij", rest[:, :-1, :-1].reshape(-1, 3, n, 3, n), gains, gains
    )
    slope = np.einsum("cia,ca->ci", rest[:, :-1, -1].reshape(-1, 3, n), gains)
    misfits = np.maximum(rest[:, -1, -1], 0)
    return misfits.reshape(shape), curvature.reshape(*shape, 3, 3), slope.reshape(*shape, 3)


@fast
def _fill_grams(
    keys: np.ndarray,
    queries: np.ndarray,
    neighbours: np.ndarray,
    turns: np.ndarray,
    weights: np.ndarray,
    plain: np.ndarray,
    shading: np.ndarray,
) -> None:
    """For each candidate and layer, the dot products among the blend of the key views, its slopes
    along the chart's two axes and along roll, the query and its thickening.

    Shading's layers count as one.
    """
    n_layers, per_query = keys.shape[1], len(plain) // len(queries)
    n_plain = plain.shape[1]
    n_shading = n_layers - n_plain
    blends = np.empty((4, n_layers, 2 * _TERMS), np.float32)
    rolled = np.empty(2 * _TERMS, np.float32)
    cos, sin = np.empty(_TERMS, np.float32), np.empty(_TERMS, np.float32)
    waves = np.empty((2, FREQUENCIES), np.float32)
    for c in range(len(plain)):
        for d in range(3):
            for layer in range(n_layers):
                for i in range(2 * _TERMS):
                    blends[d, layer, i] = 0
        for j in range(neighbours.shape[1]):
            step, phase = complex(np.cos(turns[c, j]), -np.sin(turns[c, j])), 1.0 + 0j
            for m in range(FREQUENCIES):
                waves[0, m], waves[1, m] = phase.real, phase.imag
                phase *= step
            for ring in range(RINGS):
                for m in range(FREQUENCIES):
                    cos[ring * FREQUENCIES + m] = waves[0, m]
                    sin[ring * FREQUENCIES + m] = waves[1, m]
            for layer in range(n_layers):
                key = keys[neighbours[c, j], layer]
                for i in range(_TERMS):
                    real, imaginary = key[i], key[_TERMS + i]
                    rolled[i] = real * cos[i] - imaginary * sin[i]
                    rolled[_TERMS + i] = real * sin[i] + imaginary * cos[i]
                for d in range(3):
                    weight = np.float32(weights[c, d, j])
                    for i in range(2 * _TERMS):
                        blends[d, layer, i] += weight * rolled[i]
        for layer in range(n_layers):
            blend, slope = blends[0, layer], blends[3, layer]
            for i in range(_TERMS):
                m = np.float32(i % FREQUENCIES)
                slope[i], slope[_TERMS + i] = m * blend[_TERMS + i], -m * blend[i]
        query = queries[c // per_query]
        for first in range(n_plain + 1):
            gram, n = (plain[c, first], 1) if first < n_plain else (shading[c], n_shading)
            for a in range(4 * n + 2):
                one = blends[a // n, first + a % n] if a < 4 * n else query[a - 4 * n, first]
                for b in range(a + 1):
                    other = blends[b // n, first + b % n] if b < 4 * n else query[b - 4 * n, first]
                    total = np.float32(0)
                    for i in range(2 * _TERMS):
                        total += one[i] * other[i]
                    gram[a, b] = gram[b, a] = total
