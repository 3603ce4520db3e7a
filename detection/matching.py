"""Every roll of every template against each window, in the templates' eigenspace."""

import numpy as np

from ..core.compiling import f32, fast
from .templates import DIRECTIONS
from .windows import FREQUENCIES

ROLLS = 32
_ANGLES = np.outer(np.arange(ROLLS) * 2 * np.pi / ROLLS, np.arange(FREQUENCIES))
_COS, _SIN = np.cos(_ANGLES).astype(np.float32), np.sin(_ANGLES).astype(np.float32)
_IMAGINARY = FREQUENCIES * DIRECTIONS


@fast
def match_windows(
    windows: np.ndarray,
    templates: np.ndarray,
    starts: np.ndarray,
    similar: np.ndarray,
    spans: np.ndarray,
    limits: np.ndarray,
    found: np.ndarray,
) -> None:
    """Fill `found` (window, few, 3) with the score, direction and roll of the best templates.

    `similar` (direction, direction) is 1 where one need not be listed beside the other. Only
    directions whose `spans` lie between a window's `limits` are considered.
    """
    products = np.empty(2 * _IMAGINARY, np.float32)
    best = np.empty(DIRECTIONS, np.float32)
    keys = best.view(np.int32)
    for n in range(len(windows)):
        products[:] = 0
        for m in range(FREQUENCIES):
            real, imaginary = products[m * DIRECTIONS :], products[_IMAGINARY + m * DIRECTIONS :]
            for k in range(starts[m], starts[m + 1], 2):
                a, b, c, d = (
                    windows[n, k].real,
                    windows[n, k].imag,
                    windows[n, k + 1].real,
                    windows[n, k + 1].imag,
                )
                t = templates[k : k + 2].ravel()
                for v in range(DIRECTIONS):
                    p, q = t[v], t[DIRECTIONS + v]
                    r, s = t[2 * DIRECTIONS + v], t[3 * DIRECTIONS + v]
                    real[v] += a * p + b * q + c * r + d * s
                    imaginary[v] += b * p - a * q + d * r - c * s
        best[:] = 0
        # A roll, its negative, and the half turns from both share four sums.
        for roll in range(ROLLS // 4 + 1):
            for v in range(DIRECTIONS):
                even_cos = products[v]
                even_sin = odd_cos = odd_sin = f32(0)
                for half in range(FREQUENCIES // 2):
                    m, i = 2 * half + 1, (2 * half + 1) * DIRECTIONS + v
                    odd_cos += _COS[roll, m] * products[i]
                    odd_sin += _SIN[roll, m] * products[_IMAGINARY + i]
                    even_cos += _COS[roll, m + 1] * products[DIRECTIONS + i]
                    even_sin += _SIN[roll, m + 1] * products[_IMAGINARY + DIRECTIONS + i]
                forward = even_cos - even_sin + abs(odd_cos - odd_sin)
                best[v] = max(best[v], forward, even_cos + even_sin + abs(odd_cos + odd_sin))
        low, high = limits[n, 0], limits[n, 1]
        for v in range(DIRECTIONS):
            # Floats of one sign order as their bits do, so one maximum also finds the direction.
            keys[v] = (keys[v] & -512 | v) * ((spans[v] >= low) & (spans[v] <= high))
        for rank in range(found.shape[1]):
            top = np.int32(0)
            for v in range(DIRECTIONS):
                top = max(top, keys[v])
            direction, score, turn = top & 511, f32(-1e9), 0
            for roll in range(ROLLS):
                total = f32(0)
                for m in range(FREQUENCIES):
                    i = m * DIRECTIONS + direction
                    total += _COS[roll, m] * products[i] - _SIN[roll, m] * products[_IMAGINARY + i]
                score, turn = (total, roll) if total > score else (score, turn)
            found[n, rank, 0] = score if top else 0
            found[n, rank, 1], found[n, rank, 2] = direction, turn
            near = similar[direction]
            for v in range(DIRECTIONS):
                keys[v] *= 1 - near[v]
