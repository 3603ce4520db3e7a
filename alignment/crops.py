"""The part of a frame round an object: without distortion, and small enough to read quickly."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..core import Lens
from ..core.compiling import at, f32, fast

_LEAST_SIDE = 16
_GRID_STEP = 8  # pixels between the places at which distortion is computed exactly

Rectangle = tuple[int, int, int, int]  # left, top, width and height, in pixels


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
    if depth is not None:
        middles = np.s_[factor // 2 :: factor, factor // 2 :: factor]
        if lens.distortion:
            columns, rows = np.moveaxis(np.rint(_sources(lens, window)[middles]).astype(int), 2, 0)
            depth = depth[rows.clip(0, lens.height - 1), columns.clip(0, lens.width - 1)]
        else:
            depth = _cut(depth, window)[middles]
    return Crop(crop(srgb, window, factor, lens), cropped_lens(lens, window, factor), depth)


def crop(image: np.ndarray, window: Rectangle, factor: int, lens: Lens | None = None) -> np.ndarray:
    """A `window` on an image (y, x, channels) of uint8 or float32, once the distortion of its
    `lens` is undone, with each square of `factor` pixels averaged. The frame's edges go on."""
    rounding = f32(0.5 if image.dtype == np.uint8 else 0)
    if lens and lens.distortion:
        image = _sampled(np.ascontiguousarray(image), _sources(lens, window), rounding)
    else:
        image = np.ascontiguousarray(_cut(image, window))
    return image if factor == 1 else _averaged(image, factor, rounding)


def cropped_lens(lens: Lens, window: Rectangle, factor: int) -> Lens:
    """The lens of what `crop` gives."""
    cropped = lens.pinhole.cropped(*window)
    return cropped if factor == 1 else cropped.resized(window[2] // factor, window[3] // factor)


def _cut(image: np.ndarray, window: Rectangle) -> np.ndarray:
    left, top, width, height = window
    inside = image[max(top, 0) : top + height, max(left, 0) : left + width]
    if inside.shape[:2] == (height, width) and min(left, top) >= 0:
        return inside
    rows, columns = np.arange(top, top + height), np.arange(left, left + width)
    return image.take(rows, 0, mode="clip").take(columns, 1, mode="clip")


def _sources(lens: Lens, window: Rectangle) -> np.ndarray:
    """(y, x, 2): where the lens shows each pixel of a window on its pinhole's image."""
    left, top, width, height = window
    (first_x, x), (first_y, y) = divmod(left, _GRID_STEP), divmod(top, _GRID_STEP)
    columns = range(first_x, (left + width) // _GRID_STEP + 2)
    rows = range(first_y, (top + height) // _GRID_STEP + 2)
    return _undistorted_places(_source_grid(lens, columns, rows), x, y, width, height)


@lru_cache(maxsize=4)
def _source_grid(lens: Lens, columns: range, rows: range) -> np.ndarray:
    pixels = _GRID_STEP * np.stack(np.meshgrid(columns, rows), -1)
    return lens.project(lens.pinhole.rays(pixels)).astype(np.float32)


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
def _sampled(image: np.ndarray, places: np.ndarray, rounding: float) -> np.ndarray:
    sampled = np.empty((places.shape[0], places.shape[1], image.shape[2]), image.dtype)
    last_x, last_y = f32(image.shape[1] - 1.01), f32(image.shape[0] - 1.01)
    for y in range(places.shape[0]):
        for x in range(places.shape[1]):
            u, v = (
                min(max(places[y, x, 0], f32(0)), last_x),
                min(max(places[y, x, 1], f32(0)), last_y),
            )
            i, j, k, m = at(u), at(v), at(u) + at(1), at(v) + at(1)
            u, v = u - f32(i), v - f32(j)
            for c in range(image.shape[2]):
                above = (f32(1) - u) * f32(image[j, i, c]) + u * f32(image[j, k, c])
                below = (f32(1) - u) * f32(image[m, i, c]) + u * f32(image[m, k, c])
                sampled[y, x, c] = above + v * (below - above) + rounding
    return sampled


@fast
def _averaged(image: np.ndarray, factor: int, rounding: float) -> np.ndarray:
    height, width, channels = image.shape
    small = np.empty((height // factor, width // factor, channels), image.dtype)
    sums, squares = np.empty(width * channels, np.float32), np.empty(width * channels, np.float32)
    share, stride = f32(1 / factor**2), factor * channels
    for y in range(len(small)):
        sums[:] = squares[:] = 0
        for j in range(factor):
            row = image[factor * y + j].ravel()
            for i in range(len(sums)):
                sums[i] += row[i]
        for j in range(factor):
            shifted = sums[j * channels :]
            for i in range(len(shifted)):
                squares[i] += shifted[i]
        line = small[y].ravel()
        for c in range(channels):
            for x in range(small.shape[1]):
                line[at(x * channels + c)] = squares[at(x * stride + c)] * share + rounding
    return small
