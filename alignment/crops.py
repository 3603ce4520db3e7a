"""The part of a frame round an object: without distortion, and small enough to read quickly."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..core import Lens
from ..core.compiling import at, f32, fast

_LEAST_SIDE = 16
_GRID_STEP = 8  # pixels between the places at which distortion is computed exactly


class Crop(NamedTuple):
    srgb: np.ndarray  # (y, x, 3) uint8
    lens: Lens  # without distortion
    depth: np.ndarray | None


def crop_frame(
    srgb: np.ndarray, depth: np.ndarray | None, lens: Lens, box: np.ndarray, factor: int
) -> Crop:
    """The `box` (left, top, right, bottom) of the undistorted frame, cut to the frame, with each
    square of `factor` pixels averaged."""
    factor = max(min(factor, min(lens.shape) // _LEAST_SIDE), 1)
    spans = []
    for low, high, side in zip(box[:2].tolist(), box[2:].tolist(), lens.shape[::-1], strict=True):
        # On one grid for all frames, so that a still picture gives the same pixels.
        side, least = side // factor, min(_LEAST_SIDE, side // factor)
        first = int(min(max(low / factor, 0), side - least))
        spans.append((first, int(min(max(high / factor + 1, first + least), side)) - first))
    (left, width), (top, height) = spans
    window = factor * left, factor * top, factor * width, factor * height
    if lens.distortion:
        places = _undistorted_places(_source_grid(lens), *window)
        srgb = _sampled(srgb, places)
        if depth is not None:
            nearest = np.rint(places[factor // 2 :: factor, factor // 2 :: factor]).astype(int)
            rows, columns = nearest[..., 1], nearest[..., 0]
            depth = depth[rows.clip(0, lens.height - 1), columns.clip(0, lens.width - 1)]
    else:
        inside = np.s_[window[1] : window[1] + window[3], window[0] : window[0] + window[2]]
        srgb = np.ascontiguousarray(srgb[inside])
        if depth is not None:
            depth = depth[inside][factor // 2 :: factor, factor // 2 :: factor]
    cropped = lens.pinhole.cropped(*window)
    if factor == 1:
        return Crop(srgb, cropped, depth)
    return Crop(_averaged(srgb, factor), cropped.resized(width, height), depth)


@lru_cache(maxsize=4)
def _source_grid(lens: Lens) -> np.ndarray:
    """Where the lens shows every few pixels of its pinhole's image."""
    steps = [np.arange(0, side + 2 * _GRID_STEP, _GRID_STEP) for side in lens.shape[::-1]]
    return lens.project(lens.pinhole.rays(np.stack(np.meshgrid(*steps), -1))).astype(np.float32)


@fast
def _undistorted_places(
    grid: np.ndarray, left: int, top: int, width: int, height: int
) -> np.ndarray:
    places = np.empty((height, width, 2), np.float32)
    for y in range(height):
        row, v = at((top + y) // _GRID_STEP), f32((top + y) % _GRID_STEP / _GRID_STEP)
        upper, lower = grid[row], grid[row + at(1)]
        for x in range(width):
            i, u = at((left + x) // _GRID_STEP), f32((left + x) % _GRID_STEP / _GRID_STEP)
            for c in range(2):
                above = upper[i, c] + u * (upper[i + at(1), c] - upper[i, c])
                below = lower[i, c] + u * (lower[i + at(1), c] - lower[i, c])
                places[y, x, c] = above + v * (below - above)
    return places


@fast
def _sampled(srgb: np.ndarray, places: np.ndarray) -> np.ndarray:
    sampled = np.empty((places.shape[0], places.shape[1], 3), np.uint8)
    last_x, last_y = f32(srgb.shape[1] - 1.01), f32(srgb.shape[0] - 1.01)
    for y in range(places.shape[0]):
        for x in range(places.shape[1]):
            u, v = (
                min(max(places[y, x, 0], f32(0)), last_x),
                min(max(places[y, x, 1], f32(0)), last_y),
            )
            i, j, k, m = at(u), at(v), at(u) + at(1), at(v) + at(1)
            u, v = u - f32(i), v - f32(j)
            for c in range(3):
                above = (f32(1) - u) * f32(srgb[j, i, c]) + u * f32(srgb[j, k, c])
                below = (f32(1) - u) * f32(srgb[m, i, c]) + u * f32(srgb[m, k, c])
                sampled[y, x, c] = np.int32(above + v * (below - above) + f32(0.5))
    return sampled


@fast
def _averaged(srgb: np.ndarray, factor: int) -> np.ndarray:
    small = np.empty((srgb.shape[0] // factor, srgb.shape[1] // factor, 3), np.uint8)
    sums, share = np.empty(3 * srgb.shape[1], np.int32), f32(1 / factor**2)
    for y in range(small.shape[0]):
        sums[:] = 0
        for j in range(factor):
            row = srgb[factor * y + j].ravel()
            for i in range(len(sums)):
                sums[i] += row[i]
        for x in range(small.shape[1]):
            red = green = blue = 0
            for i in range(3 * factor * x, 3 * factor * (x + 1), 3):
                red, green, blue = (
                    red + sums[at(i)],
                    green + sums[at(i + 1)],
                    blue + sums[at(i + 2)],
                )
            small[y, x, 0] = np.int32(f32(red) * share + f32(0.5))
            small[y, x, 1] = np.int32(f32(green) * share + f32(0.5))
            small[y, x, 2] = np.int32(f32(blue) * share + f32(0.5))
    return small
