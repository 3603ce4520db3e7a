"""Blurring, shrinking and sampling small stacks of float32 pictures (..., y, x)."""

from functools import lru_cache

import numpy as np

from .compiling import fast


def blurred(pictures: np.ndarray, sigma: float) -> np.ndarray:
    """A Gaussian blur, on black. It takes time as the cube of the side, so keep that small."""
    height, width = pictures.shape[-2:]
    across = pictures.reshape(-1, width) @ _blur_matrix(width, sigma)
    return _blur_matrix(height, sigma) @ across.reshape(pictures.shape)


@lru_cache(maxsize=1024)
def _blur_matrix(size: int, sigma: float) -> np.ndarray:
    bell = np.exp(-0.5 * ((np.arange(size)[:, None] - np.arange(size)) / sigma) ** 2)
    # Far tails would be denormal numbers, which are slow.
    return (np.where(bell > 1e-4, bell, 0) / bell[size // 2].sum()).astype(np.float32)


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
