"""Fitting queries on the manifold of key views, by Gauss-Newton from several starting poses."""

import numpy as np

from ...core.compiling import inline, plain
from ...core.lanes import LANES, aligned, load, spread, store, total
from ..keyviews.keys import KeyViews
from ..keyviews.layers import FREQUENCIES, HUE, RINGS, SHADING
from .tuning import REFINEMENT

_TERMS = RINGS * FREQUENCIES
_FREQUENCIES = np.arange(FREQUENCIES, dtype=np.float32)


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
    alone, shading = np.empty((len(flat), keys.n_plain, 6, 6)), np.empty((len(flat), size, size))
    known, asked = (each.reshape(*each.shape[:-3], -1) for each in (keys.layers, queries))
    assert asked.shape[1:] == (2, keys.n_plain + 1, 2 * _TERMS) and known.shape[2] == 2 * _TERMS
    blend = np.ascontiguousarray(chart.keys), chart.turns, chart.weights.astype(np.float32)
    scratch = aligned(chart.keys.shape[1], 2, FREQUENCIES), aligned(6, *known.shape[1:])
    _fill_grams(known, asked, blend, *scratch, alone, shading)
    alike = [np.hstack([alone, shading[:, None]])] if size == 6 else [alone, shading[:, None]]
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


@plain
def _fill_grams(
    keys: np.ndarray,
    queries: np.ndarray,
    chart: tuple[np.ndarray, np.ndarray, np.ndarray],
    waves: np.ndarray,
    rows: np.ndarray,
    alone: np.ndarray,
    shading: np.ndarray,
) -> None:
    """For each candidate and layer, the dot products among the blend of the key views, its slopes
    along the chart's two axes and along roll, the query and its thickening.

    Shading's layers count as one. `waves` and `rows` (6, layers, 2 * _TERMS) are working memory.
    """
    neighbours, turns, weights = chart
    n_layers, n_plain, per_query = keys.shape[1], alone.shape[1], len(alone) // len(queries)
    kind = n_layers * 2 * _TERMS  # values from one of the six to the next
    for c in range(len(alone)):
        for j in range(neighbours.shape[1]):
            step, phase = complex(np.cos(turns[c, j]), -np.sin(turns[c, j])), 1.0 + 0j
            for m in range(FREQUENCIES):
                waves[j, 0, m], waves[j, 1, m] = phase.real, phase.imag
                phase *= step
        for layer in range(n_layers):
            for term in range(0, _TERMS, LANES):
                i, m = layer * 2 * _TERMS + term, term % FREQUENCIES
                x = y = x_first = y_first = x_second = y_second = spread(0)
                for j in range(neighbours.shape[1]):
                    key, wave = neighbours[c, j] * kind + i, 2 * j * FREQUENCIES + m
                    cos, sin = load(waves, wave), load(waves, wave + FREQUENCIES)
                    real, imaginary = load(keys, key), load(keys, key + _TERMS)
                    u, v = real * cos - imaginary * sin, real * sin + imaginary * cos
                    own, first, second = weights[c, 0, j], weights[c, 1, j], weights[c, 2, j]
                    x, x_first, x_second = x + own * u, x_first + first * u, x_second + second * u
                    y, y_first, y_second = y + own * v, y_first + first * v, y_second + second * v
                roll = load(_FREQUENCIES, m)
                parts = x, y, x_first, y_first, x_second, y_second, roll * y, 0 - roll * x
                for k in range(8):
                    store(rows, k // 2 * kind + k % 2 * _TERMS + i, parts[k])
        asked = (n_plain + 1) * 2 * _TERMS
        for i in range(0, 2 * asked, LANES):
            value = load(queries, c // per_query * 2 * asked + i)
            store(rows, 4 * kind + i + (kind - asked) * (i >= asked), value)
        for layer in range(n_plain + 1):
            gram, n = (alone[c, layer], 1) if layer < n_plain else (shading[c], n_layers - n_plain)
            for a in range(4 * n + 2):
                for b in range(a + 1):
                    one, other = _start(a, n, layer, kind), _start(b, n, layer, kind)
                    real = imaginary = spread(0)
                    for i in range(0, _TERMS, LANES):
                        real = real + load(rows, one + i) * load(rows, other + i)
                        imaginary = imaginary + (
                            load(rows, one + _TERMS + i) * load(rows, other + _TERMS + i)
                        )
                    gram[a, b] = gram[b, a] = total(real + imaginary)


@inline
def _start(row: int, n: int, layer: int, kind: int) -> int:
    """Where a Gram matrix's row begins in `rows`, for `n` layers from `layer` on."""
    which, later = (row // n, row % n) if row < 4 * n else (row - 4 * n + 4, 0)
    return which * kind + (layer + later) * 2 * _TERMS
