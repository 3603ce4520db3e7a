"""The floor and the sky, in whatever part of each pixel the objects leave."""

import numpy as np

from ....core.compiling import at, f32, fast, inline
from ..kernels import (
    BLOCK,
    COLOR,
    FACE_NORMAL,
    METALNESS,
    NORMAL,
    POSITION,
    ROUGHNESS,
    slot,
    store3,
)
from ..rays import pixel_offsets
from ..textures import N_LEVELS, TEXEL_PER_SAMPLE, blend, locate
from .panoramas import look_up, map_place

_TAPS = 4  # of the floor's texture in each pixel; they also find the horizon
_OFFSETS = pixel_offsets(_TAPS).astype(np.float32)
_LEAST_DIP = f32(1e-5)  # of a ray that is taken to meet the floor


@inline
def _turned(turn: np.ndarray, u: float, v: float, w: float) -> tuple[float, float, float]:
    x = turn[0, 0] * u + turn[0, 1] * v + turn[0, 2] * w
    y = turn[1, 0] * u + turn[1, 1] * v + turn[1, 2] * w
    return x, y, turn[2, 0] * u + turn[2, 1] * v + turn[2, 2] * w


@inline
def _level(ray: tuple, across: tuple, down: tuple, n_texels: float) -> int:
    """The pyramid's level for a pixel, from its homogeneous texture coordinates and their steps."""
    (u, v, w), (ua, va, wa), (ud, vd, wd) = ray, across, down
    volume = u * (va * wd - wa * vd) + v * (wa * ud - ua * wd) + w * (ua * vd - va * ud)
    area = abs(volume) / max(w, _LEAST_DIP) ** 3 * n_texels * f32(TEXEL_PER_SAMPLE**2 / _TAPS)
    level = 0
    while area >= 4 and level < N_LEVELS - 1:
        area, level = area * f32(0.25), level + 1
    return level


@fast
def list_backdrop(
    rays: np.ndarray,
    first_row: int,
    n_rows: int,
    uncovered: np.ndarray,
    turn: np.ndarray,
    eye: np.ndarray,
    height: float,
    uv_from_ray: np.ndarray,
    roughness: float,
    texels: np.ndarray,
    levels: np.ndarray,
    sky: np.ndarray,
    image: np.ndarray,
    points: np.ndarray,
    pixels: np.ndarray,
    weights: np.ndarray,
) -> int:
    """Add some rows' sky to `image`, and list their points on the floor, if there are `levels`.

    The `eye` is `height` above the floor. `uv_from_ray` gives homogeneous texture coordinates,
    whose last is how steeply the ray falls.
    """
    count, width = 0, image.shape[1]
    corners, shares = np.empty((1, 4), np.int64), np.empty((1, 2), np.float32)
    n_texels = f32(levels[0, 1] * levels[0, 2] if len(levels) else 0)
    for row in range(at(first_row), at(first_row + n_rows)):
        for column in range(at(width)):
            left = uncovered[row, column]
            if left <= 0:
                continue
            u, v = rays[0, row, column], rays[1, row, column]
            x, y, z = _turned(turn, f32(u), f32(v), f32(1))
            taps, red, green, blue = f32(0), f32(0), f32(0), f32(0)
            if len(levels):
                right, below = column + at(1), row + at(1)
                ray = _turned(uv_from_ray, f32(u), f32(v), f32(1))
                across = _turned(
                    uv_from_ray, f32(rays[0, row, right] - u), f32(rays[1, row, right] - v), f32(0)
                )
                down = _turned(
                    uv_from_ray,
                    f32(rays[0, below, column] - u),
                    f32(rays[1, below, column] - v),
                    f32(0),
                )
                level = _level(ray, across, down, n_texels)
                for tap in range(_TAPS):
                    dx, dy = _OFFSETS[tap, 0], _OFFSETS[tap, 1]
                    dip = ray[2] + dx * across[2] + dy * down[2]
                    if dip > _LEAST_DIP:
                        s = (ray[0] + dx * across[0] + dy * down[0]) / dip
                        t = (ray[1] + dx * across[1] + dy * down[1]) / dip
                        locate(levels, level, s, t, corners, shares, 0)
                        red += blend(texels, corners, shares, 0, 0)
                        green += blend(texels, corners, shares, 0, 1)
                        blue += blend(texels, corners, shares, 0, 2)
                        taps += f32(1)
            if taps:
                i, reach = slot(count), height / max(-z, _LEAST_DIP)
                store3(
                    points, i + POSITION, eye[0] + reach * x, eye[1] + reach * y, eye[2] - height
                )
                store3(points, i + COLOR, red / taps, green / taps, blue / taps)
                pixels[at(count)], weights[at(count)] = (
                    row * at(width) + column,
                    left * taps / _TAPS,
                )
                count += 1
            if taps < _TAPS:
                place = map_place(x, y, z, f32(sky.shape[1] - 2), f32(sky.shape[2] - 2))
                light = look_up(sky, 0, place[0], place[1])
                for k in range(3):
                    image[row, column, k] += left * (f32(1) - taps / _TAPS) * light[k]
    for point in range(0, count, BLOCK):
        for j in range(BLOCK):
            i = slot(point) + j
            store3(points, i + NORMAL, f32(0), f32(0), f32(1))
            store3(points, i + FACE_NORMAL, f32(0), f32(0), f32(1))
            points[at(i + ROUGHNESS)], points[at(i + METALNESS)] = roughness, f32(0)
    return count
