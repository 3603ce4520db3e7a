"""The light that a stage's visible points send to the camera."""

import numpy as np

from ....core.compiling import at, f32, fast, inline
from ...reflectance import DIELECTRIC_F0, N_COSINES, N_ROUGHNESSES
from ..kernels import (
    BLOCK,
    BLOCK_SIZE,
    COLOR,
    FACE_NORMAL,
    METALNESS,
    NORMAL,
    POSITION,
    ROUGHNESS,
    load3,
    store3,
)
from ..shading import facet_reflection
from .lighting import rebounding
from .occlusion import N_SHARES, likeness
from .panoramas import N_WIDTHS, ROWS, look_up, map_place
from .shadow_maps import light_frame, map_point

_F0 = f32(DIELECTRIC_F0)
_LEAST_OPENNESS = f32(0.1)  # of what a point sees, however shut in the point itself is
# The fields of a block's working memory. Light is summed for the matt base, and for the facets in
# two parts: the one that f0 multiplies, and the rest.
_VIEW, _N_V, _PER_GAP, _LOBE, _PLACES, _MATT, _PER_F0, _FIXED, _SHARES, _WORK_SIZE = (
    BLOCK * k for k in (0, 3, 4, 5, 10, 14, 17, 20, 23, 27)
)


@inline
def _aim(
    points: np.ndarray, i: int, eye: tuple, pixel_rad: float, work: np.ndarray, j: int
) -> None:
    (x, y, z), (nx, ny, nz) = load3(points, i + POSITION), load3(points, i + NORMAL)
    x, y, z = eye[0] - x, eye[1] - y, eye[2] - z
    per_length = f32(1) / np.sqrt(x * x + y * y + z * z + f32(1e-20))
    store3(work, j + _VIEW, x * per_length, y * per_length, z * per_length)
    work[at(j + _N_V)] = (x * nx + y * ny + z * nz) * per_length
    work[at(j + _PER_GAP)] = per_length / pixel_rad


@inline
def _find_lobe(points: np.ndarray, i: int, table: np.ndarray, work: np.ndarray, j: int) -> None:
    row = np.uint32(np.sqrt(points[at(i + ROUGHNESS)]) * f32(N_ROUGHNESSES - 1) + f32(0.5))
    place = min(max(work[at(j + _N_V)], f32(0)), f32(0.9999)) * f32(N_COSINES - 1)
    column, kind = np.uint32(place), at(points[at(i + METALNESS)] > f32(0.2))
    for k in range(5):
        low, high = table[kind, row, column, k], table[kind, row, column + at(1), k]
        work[at(j + _LOBE + k * BLOCK)] = low + (place - f32(column)) * (high - low)


@inline
def _find_places(points: np.ndarray, i: int, work: np.ndarray, j: int) -> None:
    (nx, ny, nz), (vx, vy, vz) = load3(points, i + NORMAL), load3(work, j + _VIEW)
    a, b = work[at(j + _LOBE + 2 * BLOCK)], work[at(j + _LOBE + 3 * BLOCK)]
    size = f32(ROWS), f32(2 * ROWS)
    work[at(j + _PLACES)], work[at(j + _PLACES + BLOCK)] = map_place(nx, ny, nz, *size)
    place = map_place(a * nx + b * vx, a * ny + b * vy, a * nz + b * vz, *size)
    work[at(j + _PLACES + 2 * BLOCK)], work[at(j + _PLACES + 3 * BLOCK)] = place


@inline
def _likest(
    points: np.ndarray, i: int, per_gap: float, surfaces: np.ndarray, width: int, pixel: int
) -> int:
    """The pixel, or its neighbour, whose centre best stands for a point."""
    point, normal = load3(points, i + POSITION), load3(points, i + NORMAL)
    best, most = pixel, likeness(surfaces, at(pixel), point, normal, per_gap)
    for k in range(9 if most < f32(0.5) else 0):
        row = min(max(pixel // width + k // 3 - 1, 0), surfaces.shape[1] // width - 1)
        other = row * width + min(max(pixel % width + k % 3 - 1, 0), width - 1)
        like = likeness(surfaces, at(other), point, normal, per_gap)
        best, most = (other, like) if like > most else (best, most)
    return best


@inline
def _look_around(maps: np.ndarray, work: np.ndarray, j: int) -> None:
    """The soft light on the matt base and on the facets, as if nothing stood in its way."""
    r, g, b = look_up(maps, N_WIDTHS, work[at(j + _PLACES)], work[at(j + _PLACES + BLOCK)])
    store3(work, j + _MATT, r, g, b)
    column, row = work[at(j + _PLACES + 2 * BLOCK)], work[at(j + _PLACES + 3 * BLOCK)]
    level = work[at(j + _LOBE + 4 * BLOCK)]
    sharp, share = look_up(maps, int(level), column, row), level - np.floor(level)
    soft = look_up(maps, int(level) + 1, column, row) if share > 0 else sharp
    for k in range(3):
        work[at(j + _FIXED + k * BLOCK)] = sharp[k] + share * (soft[k] - sharp[k])


@inline
def _occlude(radiance: float, color: float, work: np.ndarray, j: int, k: int) -> None:
    """Where objects hide the soft light, their own comes instead: the less, the more they hide."""
    i, on_facets = j + k * BLOCK, work[at(j + _SHARES + 3 * BLOCK)]
    on_base = work[at(i + _SHARES)]
    instead = radiance * rebounding(color, max(on_base, _LEAST_OPENNESS))
    work[at(i + _MATT)] = instead + on_base * (work[at(i + _MATT)] - instead)
    light = instead + on_facets * (work[at(i + _FIXED)] - instead)
    work[at(i + _PER_F0)] = light * work[at(j + _LOBE)]
    work[at(i + _FIXED)] = light * work[at(j + _LOBE + BLOCK)]


@inline
def _unshadowed(depths: np.ndarray, first: int, stride: int, work: np.ndarray, j: int) -> float:
    """How much of the four texels round a point's place in a shadow map lie beyond it."""
    column, row, depth = load3(work, j + _PLACES)
    i = first + int(row) * stride + int(column)
    s, t = column - np.floor(column), row - np.floor(row)
    a, b = f32(depths[at(i)] > depth), f32(depths[at(i + 1)] > depth)
    c, d = f32(depths[at(i + stride)] > depth), f32(depths[at(i + stride + 1)] > depth)
    return (a + s * (b - a)) * (f32(1) - t) + (c + s * (d - c)) * t


@inline
def _lamp_light(points: np.ndarray, i: int, lamp: tuple, work: np.ndarray, j: int) -> None:
    towards, power, widening, on_base = lamp
    (nx, ny, nz), (vx, vy, vz) = load3(points, i + NORMAL), load3(work, j + _VIEW)
    (lx, ly, lz), roughness = towards, points[at(i + ROUGHNESS)]
    n_l, v_l = max(nx * lx + ny * ly + nz * lz, f32(0)), vx * lx + vy * ly + vz * lz
    sharpness = f32(1) / (roughness * roughness + widening)
    facets, masking, grazing, n_v = facet_reflection(n_l, work[at(j + _N_V)], v_l, sharpness)
    seen, fresnel = work[at(j + _PLACES)], grazing * (grazing * grazing) * (grazing * grazing)
    highlight = seen * facets * masking / (f32(4) * n_v)
    for k in range(3):
        work[at(j + _MATT + k * BLOCK)] += power[k] * on_base * seen * n_l
        work[at(j + _PER_F0 + k * BLOCK)] += power[k] * highlight * (f32(1) - fresnel)
        work[at(j + _FIXED + k * BLOCK)] += power[k] * highlight * fresnel


@inline
def _combine(points: np.ndarray, i: int, work: np.ndarray, j: int) -> None:
    metal = points[at(i + METALNESS)]
    left = (f32(1) - metal) * (f32(1) - _F0 * work[at(j + _LOBE)] - work[at(j + _LOBE + BLOCK)])
    for k in range(3):
        color, field = points[at(i + COLOR + k * BLOCK)], j + k * BLOCK
        facets = (_F0 + metal * (color - _F0)) * work[at(field + _PER_F0)] + work[
            at(field + _FIXED)
        ]
        work[at(field + _MATT)] = color * left * work[at(field + _MATT)] + facets


@fast
def shade_points(
    points: np.ndarray,
    pixels: np.ndarray,
    weights: np.ndarray,
    lift: float,
    maps: np.ndarray,
    table: np.ndarray,
    last_whole: float,
    lamps: np.ndarray,
    indirect: np.ndarray,
    eye: np.ndarray,
    pixel_rad: float,
    surfaces: np.ndarray,
    shares: np.ndarray,
    depths: np.ndarray,
    frames: np.ndarray,
    layouts: np.ndarray,
    image: np.ndarray,
) -> None:
    """Add each point's radiance, times its weight, to its pixel of `image` (y, x, 3).

    `lamps` are direction, power and width. Those without a shadow map are the highlights.
    `indirect` holds the mean radiance round the stage, the objects' mean colour, and the share of
    what hides a point's sky that has the point's own colour.

    Arithmetic and look-ups take turns over a block, so that the arithmetic vectorises.
    """
    work, eye_point = np.zeros(_WORK_SIZE, np.float32), (eye[0], eye[1], eye[2])
    width, flat = image.shape[1], image.reshape(-1, 3)
    for block in range((len(pixels) + BLOCK - 1) // BLOCK):
        first, size = block * BLOCK_SIZE, min(len(pixels) - block * BLOCK, BLOCK)
        for j in range(BLOCK):
            _aim(points, first + j, eye_point, pixel_rad, work, j)
        for j in range(size):
            _find_lobe(points, first + j, table, work, j)
        for j in range(BLOCK):
            _find_places(points, first + j, work, j)
        for j in range(size):
            pixel, per_gap = np.int64(pixels[at(block * BLOCK + j)]), work[at(j + _PER_GAP)]
            pixel = _likest(points, first + j, per_gap, surfaces, width, pixel)
            for k in range(N_SHARES):
                work[at(j + _SHARES + k * BLOCK)] = shares[k, at(pixel)]
            _look_around(maps, work, j)
        for k in range(3):
            radiance, color, own = indirect[0, k], indirect[1, k], indirect[2, k]
            for j in range(BLOCK):
                hiding = color + own * (
                    min(points[at(first + j + COLOR + k * BLOCK)], f32(1)) - color
                )
                _occlude(radiance, hiding, work, j, k)
        for lamp in range(len(lamps)):
            if lamp < len(frames):
                frame, start, stride = (
                    light_frame(frames, layouts, lamp),
                    layouts[lamp, 0],
                    layouts[lamp, 1],
                )
                for j in range(BLOCK):
                    x, y, z = load3(points, first + j + POSITION)
                    gx, gy, gz = load3(points, first + j + FACE_NORMAL)
                    x, y, z = map_point(frame, x + lift * gx, y + lift * gy, z + lift * gz)
                    store3(work, j + _PLACES, x, y, z)
                for j in range(size):
                    work[at(j + _PLACES)] = _unshadowed(depths, start, stride, work, j)
            elif lamp == len(frames):
                for j in range(BLOCK):
                    lacking = min(max(work[at(j + _LOBE + 4 * BLOCK)] - last_whole, f32(0)), f32(1))
                    work[at(j + _PLACES)] = lacking * work[at(j + _SHARES + 3 * BLOCK)]
            row = lamps[lamp]
            light = (
                (row[0], row[1], row[2]),
                (row[3], row[4], row[5]),
                row[6] * row[6] / f32(2),
                f32(lamp < len(frames)),
            )
            for j in range(BLOCK):
                _lamp_light(points, first + j, light, work, j)
        for j in range(BLOCK):
            _combine(points, first + j, work, j)
        for j in range(size):
            pixel, weight = pixels[at(block * BLOCK + j)], weights[at(block * BLOCK + j)]
            for k in range(3):
                flat[pixel, k] += weight * work[at(j + _MATT + k * BLOCK)]
