"""Textures as pyramids of linear texels, and their bilinear look-up."""

import math
from typing import NamedTuple

import numpy as np

from ...core import Lens
from ...core.color import LINEAR_FROM_BYTE, LUMINANCE
from ...core.compiling import at, f32, fast, inline
from ...scenes import Texture
from ..intrinsics import least, most

N_LEVELS = 16
TEXEL_PER_SAMPLE = 1.2  # the widest filtered texel, in sample spacings: least error on real scans
_WRAPS = ("repeat", "clamp", "mirror")


class Textures(NamedTuple):
    texels: np.ndarray  # (n_texels, channels) uint16, linear; every level of every texture
    levels: np.ndarray  # (n_textures * N_LEVELS, 6): first texel, width, height, wraps, sharp


def blur_level(lens: Lens, zoom: float, samples: int) -> float:
    """log2 of the length that a texel may span, where unit length spans `zoom` at z = 1."""
    spacing = 1 / (max(lens.fx, lens.fy) * zoom * math.sqrt(samples))
    return math.log2(TEXEL_PER_SAMPLE * spacing)


def texture_detail(texel: np.ndarray, to_second: np.ndarray, to_third: np.ndarray) -> np.ndarray:
    """log2 of the texels per unit length on each face, along its least detailed direction.

    `texel` is (u or v, corner, ...), and the others are (axis, ...).
    """
    u, v = (
        (second - first) * to_second + (third - first) * to_third for first, second, third in texel
    )
    uu, vv, uv = (u * u).sum(axis=0), (v * v).sum(axis=0), (u * v).sum(axis=0)
    least = (uu + vv) / 2 - np.hypot((uu - vv) / 2, uv)
    return np.log2(np.maximum(least, 1e-12)) / 2


def pack_textures(textures: tuple[Texture, ...], color: bool) -> Textures:
    levels, total = np.zeros((len(textures), N_LEVELS, 6), np.int64), 0
    for rows, texture in zip(levels, textures, strict=True):
        for level, row in enumerate(rows):
            height, width = (max(side >> level, 1) for side in texture.srgb.shape[:2])
            sharp = texture.nearest and level == 0
            row[:] = total, width, height, *map(_WRAPS.index, texture.wrap), sharp
            total += width * height
    texels = np.empty((total, 3 if color else 1), np.uint16)
    weights = np.ones(3) if color else LUMINANCE
    table = np.rint(np.outer(weights, LINEAR_FROM_BYTE) * 65534).astype(np.uint16)
    for rows, texture in zip(levels, textures, strict=True):
        pyramid = [texels[i : i + w * h].reshape(h, w, -1) for i, w, h in rows[:, :3]]
        source = texture.srgb.ravel()
        source.flags.writeable = False  # one compiled version, whatever the reader gave
        _decode(source, table, pyramid[0].reshape(-1))
        for fine, coarse in zip(pyramid, pyramid[1:], strict=False):  # noqa: RUF007
            _halve(fine, coarse)
    return Textures(texels, levels.reshape(-1, 6))


@fast
def _decode(srgb: np.ndarray, table: np.ndarray, texels: np.ndarray) -> None:
    if len(texels) == len(srgb):
        for i in range(len(texels)):
            texels[i] = table[0, srgb[i]]
    else:
        for i in range(len(texels)):
            red, green, blue = srgb[at(3 * i)], srgb[at(3 * i + 1)], srgb[at(3 * i + 2)]
            texels[i] = table[0, red] + table[1, green] + table[2, blue]


@fast
def _halve(fine: np.ndarray, coarse: np.ndarray) -> None:
    height, width, channels = coarse.shape
    step_y, step_x = fine.shape[0] / height, fine.shape[1] / width  # over 2 where a side is odd
    for y in range(height):
        upper, lower = fine[int((y + 0.25) * step_y)], fine[int((y + 0.75) * step_y)]
        for c in range(channels):
            for x in range(width):
                i, j = at((x + 0.25) * step_x), at((x + 0.75) * step_x)
                coarse[y, x, c] = (upper[i, c] + upper[j, c] + lower[i, c] + lower[j, c] + 2) >> 2


@inline
def _neighbours(position: float, size: int, wrap: int) -> tuple[int, int, float]:
    """The two texels either side of a texture coordinate, and the share of the second."""
    position = least(most(position * f32(size) - f32(0.5), f32(-1e9)), f32(1e9))
    floor = np.floor(position)
    i = np.int64(floor)
    j = i + 1
    if i < 0 or j >= size:
        if wrap == 0:
            i, j = i % size, j % size
        elif wrap == 1:
            i, j = least(most(i, 0), size - 1), least(most(j, 0), size - 1)
        else:
            i, j = i % (2 * size), j % (2 * size)
            i, j = least(i, 2 * size - 1 - i), least(j, 2 * size - 1 - j)
    return i, j, position - floor  # pyright: ignore[reportReturnType]


@inline
def locate(
    levels: np.ndarray,
    row: int,
    u: float,
    v: float,
    corners: np.ndarray,
    shares: np.ndarray,
    j: int,
) -> None:
    """Note at `j` the four texels round (u, v), and the shares of the right and lower ones."""
    first, width = levels[at(row), 0], levels[at(row), 1]
    x0, x1, shares[j, 0] = _neighbours(u, width, levels[at(row), 3])
    y0, y1, shares[j, 1] = _neighbours(f32(1) - v, levels[at(row), 2], levels[at(row), 4])
    if levels[at(row), 5]:
        shares[j, 0], shares[j, 1] = shares[j, 0] >= f32(0.5), shares[j, 1] >= f32(0.5)
    top, bottom = first + y0 * width, first + y1 * width
    corners[j, 0], corners[j, 1] = top + x0, top + x1
    corners[j, 2], corners[j, 3] = bottom + x0, bottom + x1


@inline
def blend(texels: np.ndarray, corners: np.ndarray, shares: np.ndarray, j: int, k: int) -> float:
    """Channel `k` of the texture at the place that `locate` noted."""
    a, b = f32(texels[at(corners[j, 0]), k]), f32(texels[at(corners[j, 1]), k])
    c, d = f32(texels[at(corners[j, 2]), k]), f32(texels[at(corners[j, 3]), k])
    top, bottom = a + shares[j, 0] * (b - a), c + shares[j, 0] * (d - c)
    return (top + shares[j, 1] * (bottom - top)) * f32(1 / 65534)


def mean_colors(textures: Textures) -> np.ndarray:
    """The mean (n_textures, 3) of each texture in colour."""
    return textures.texels[textures.levels[N_LEVELS - 1 :: N_LEVELS, 0]] / 65534


def no_larger_than(textures: Textures, side: int) -> Textures:
    """Without the levels that have a longer side; the next one stands in for them."""
    levels, parts, total = textures.levels.reshape(-1, N_LEVELS, 6).copy(), [textures.texels[:0]], 0
    for rows in levels:
        finest = int((rows[:, 1:3].max(axis=1) > side).sum())
        rows[:finest] = rows[finest]
        parts.append(textures.texels[rows[0, 0] : rows[-1, 0] + rows[-1, 1] * rows[-1, 2]])
        rows[:, 0] += total - rows[0, 0]
        total += len(parts[-1])
    return Textures(np.concatenate(parts), levels.reshape(-1, 6))
