"""Blurring, shrinking and sampling small stacks of float32 pictures (..., y, x)."""

from functools import lru_cache

import numpy as np

from .compiling import fast


def blurred(pictures: np.ndarray, sigma: float) -> np.ndarray:
    """A Gaussian blur, on black."""
    stack = np.require(pictures.reshape(-1, *pictures.shape[-2:]), np.float32, ["C", "W"])
    smooth = np.empty_like(stack)
    _blur(stack, _taps(sigma), smooth)
    return smooth.reshape(pictures.shape)


@lru_cache(maxsize=64)
def _taps(sigma: float) -> np.ndarray:
    """The middle one, then an even number to one side."""
    bell = np.exp(-0.5 * (np.arange(int(7 * sigma) + 3) / sigma) ** 2)
    kept = bell > 1e-4
    return (bell * kept / (2 * bell.sum() - 1))[: kept.sum() | 1].astype(np.float32)


@fast
def _blur(pictures: np.ndarray, taps: np.ndarray, smooth: np.ndarray) -> None:
    """The rows lie end to end with black between them, so that each pass is one long loop."""
    n, height, width = pictures.shape
    reach = len(taps) - 1
    stride = width + reach
    size, first = height * stride, reach * stride + reach
    padded = np.zeros(size + 2 * first + stride, np.float32)
    halfway = np.zeros(len(padded), np.float32)
    for k in range(n):
        for y in range(height):
            row = padded[first + y * stride :]
            for x in range(width):
                row[x] = pictures[k, y, x]
        for source, result, step in ((padded, halfway, 1), (halfway, padded, stride)):
            middle, target, own = source[first:], result[first:], taps[0]
            for i in range(size):
                target[i] = own * middle[i]
            for t in range(1, reach, 2):
                a, b, near = source[first - t * step :], source[first + t * step :], taps[t]
                c, d, far = source[first - (t + 1) * step :], b[step:], taps[t + 1]
                for i in range(size):
                    target[i] += near * (a[i] + b[i]) + far * (c[i] + d[i])
        for y in range(height):
            row = padded[first + y * stride :]
            for x in range(width):
                smooth[k, y, x] = row[x]
            for x in range(width, stride):
                row[x] = 0


def shrunk(pictures: np.ndarray, factor: int) -> np.ndarray:
    """The means of squares of `factor` pixels a side. Rows and columns left over are dropped."""
    if factor == 1:
        return pictures
    height, width = (side // factor * factor for side in pictures.shape[-2:])
    rows = np.add.reduce([pictures[..., start:height:factor, :] for start in range(factor)])
    return np.add.reduce([rows[..., start:width:factor] for start in range(factor)]) / factor**2


def sampled(pictures: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Values (n, ...) of pictures (n, y, x) at positions (..., 2), bilinear; edges go on."""
    flat = np.require(positions.reshape(-1, 2), float, ["C", "W"])
    values = np.empty((len(pictures), len(flat)), np.float32)
    _sample(np.require(pictures, np.float32, ["C", "W"]), flat, values)
    return values.reshape(len(pictures), *positions.shape[:-1])


@fast
def _sample(pictures: np.ndarray, positions: np.ndarray, values: np.ndarray) -> None:
    n, height, width = pictures.shape
    for i in range(len(positions)):
        x, y = positions[i, 0], positions[i, 1]
        left, top = min(max(int(x), 0), width - 1), min(max(int(y), 0), height - 1)
        right, bottom = min(left + 1, width - 1), min(top + 1, height - 1)
        across, down = min(max(x - left, 0.0), 1.0), min(max(y - top, 0.0), 1.0)
        for k in range(n):
            upper = (1 - across) * pictures[k, top, left] + across * pictures[k, top, right]
            lower = (1 - across) * pictures[k, bottom, left] + across * pictures[k, bottom, right]
            values[k, i] = (1 - down) * upper + down * lower


def onto_outline(smooth: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Points (n, 2) moved, by a pixel at most, onto a blurred mask's edge; and inward normals."""
    level, *slopes = sampled(np.stack([smooth, *np.gradient(smooth, axis=(1, 0))]), points)
    steepness = np.hypot(*slopes)[:, None] + 1e-6
    inward = np.transpose(slopes) / steepness
    return points + inward * np.clip((0.5 - level[:, None]) / steepness, -1, 1), inward
