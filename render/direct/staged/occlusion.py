"""The share of the soft light that reaches each pixel's surface.

Each pixel looks at a ninth of the lights, and pools what it finds with the neighbours that lie on
the same surface. Only the ratio of shadowed to unshadowed light is kept, so no shading is blurred.
"""

import numpy as np

from ....core.color import LUMINANCE
from ....core.compiling import at, f32, fast, inline
from ..kernels import BLOCK, load3, store3
from .lighting import LIGHTS_A_PHASE, Lights
from .shadow_maps import ShadowMaps, light_frame, map_point
from .stage import FACING, ON_OBJECT, PLACE, SLOPE
from .tuning import TUNING

N_SHARES = 4  # red, green and blue for the matt base, and one for the facets
_SUMS = 2 * N_SHARES  # with shadows, then without
_NARROWEST = f32(0.03)  # a reflection's squared width: the lights cannot resolve a narrower one
# The fields of a block of pixels.
_START, _NORMAL, _MIRROR, _FOCUS, _TEXEL, _DEPTH, _SUM = (
    BLOCK * k for k in (0, 3, 6, 9, 10, 11, 12)
)


class Occlusion:
    """One thread's working memory."""

    def __init__(self, lights: Lights, maps: ShadowMaps, shape: tuple[int, int]) -> None:
        power = lights.power / (lights.power.mean() or 1)
        self._lights = np.column_stack([lights.directions, power, power @ LUMINANCE]).astype(f32)
        self._maps, self._sums = maps, np.empty((2, _SUMS, shape[0] * shape[1]), np.float32)

    def shares(self, surfaces: np.ndarray, eye: np.ndarray, pixel_rad: float) -> np.ndarray:
        """(N_SHARES, pixel) for a `Sight`'s surfaces. The next call overwrites them."""
        sums, spare = self._sums
        width, flat = surfaces.shape[2], surfaces.reshape(len(surfaces), -1)
        lift = f32(TUNING.soft_lift * self._maps.texel)
        _gather(flat, width, eye, self._lights, *self._maps[:3], lift, sums)
        for down in (0, 1, 0, 1):
            _pool(flat, width, eye, f32(pixel_rad), down, sums, spare)
            sums, spare = spare, sums
        sums += f32(1e-12)
        return np.divide(sums[:N_SHARES], sums[N_SHARES:], out=sums[:N_SHARES])


@inline
def _load(
    surfaces: np.ndarray, pixel: int, eye: np.ndarray, lift: float, work: np.ndarray, j: int
) -> None:
    x, y, z = surfaces[PLACE, pixel], surfaces[PLACE + 1, pixel], surfaces[PLACE + 2, pixel]
    nx, ny, nz = surfaces[FACING, pixel], surfaces[FACING + 1, pixel], surfaces[FACING + 2, pixel]
    lift *= surfaces[ON_OBJECT, pixel]  # the floor is in no map, so it cannot shadow itself
    store3(work, j + _START, x + lift * nx, y + lift * ny, z + lift * nz)
    store3(work, j + _NORMAL, nx, ny, nz)
    store3(work, j + _MIRROR, x - eye[0], y - eye[1], z - eye[2])
    work[at(j + _FOCUS)] = surfaces[SLOPE, pixel]


@inline
def _reflect(work: np.ndarray, j: int) -> None:
    (x, y, z), (nx, ny, nz) = load3(work, j + _MIRROR), load3(work, j + _NORMAL)
    per_length = f32(1) / np.sqrt(x * x + y * y + z * z + f32(1e-20))
    twice = f32(2) * (x * nx + y * ny + z * nz)
    x, y, z = x - twice * nx, y - twice * ny, z - twice * nz
    store3(work, j + _MIRROR, x * per_length, y * per_length, z * per_length)
    slope = work[at(j + _FOCUS)]
    work[at(j + _FOCUS)] = f32(0.25) / max(f32(2) * slope * slope, _NARROWEST)


@fast
def _gather(
    surfaces: np.ndarray,
    width: int,
    eye: np.ndarray,
    lights: np.ndarray,
    depths: np.ndarray,
    frames: np.ndarray,
    layouts: np.ndarray,
    lift: float,
    sums: np.ndarray,
) -> None:
    """Sum each pixel's own lights, with shadows and without."""
    work, texels = np.zeros(_SUM + _SUMS * BLOCK, np.float32), np.zeros(BLOCK, np.uint32)
    runs = (width + 3 * BLOCK - 1) // (3 * BLOCK)
    for task in range(surfaces.shape[1] // width * runs * 3):
        row, column = task // (3 * runs), task // 3 % runs * 3 * BLOCK + task % 3
        size, first_pixel = min((width - column + 2) // 3, BLOCK), row * width + column
        for j in range(size):
            _load(surfaces, at(first_pixel + 3 * j), eye, lift, work, j)
        for j in range(BLOCK):
            _reflect(work, j)
        for j in range(_SUMS * BLOCK):
            work[at(_SUM + j)] = 0
        phase = row % 3 * 3 + task % 3
        for light in range(phase * LIGHTS_A_PHASE, (phase + 1) * LIGHTS_A_PHASE):
            frame, stride = light_frame(frames, layouts, light), np.int32(layouts[light, 1])
            for j in range(BLOCK):
                x, y, z = load3(work, j + _START)
                u, v, work[at(j + _DEPTH)] = map_point(frame, x, y, z)
                texels[j] = np.int32(v + f32(0.5)) * stride + np.int32(u + f32(0.5))
            first_texel = at(layouts[light, 0])
            for j in range(size):
                work[at(j + _TEXEL)] = depths[first_texel + texels[j]]
            own = lights[light]
            lx, ly, lz = own[0], own[1], own[2]
            power = own[3], own[4], own[5], own[6]
            for j in range(BLOCK):
                (nx, ny, nz), (x, y, z) = load3(work, j + _NORMAL), load3(work, j + _MIRROR)
                n_l = max(nx * lx + ny * ly + nz * lz, f32(0))
                # Like a reflection's lobe, but with a tail that always finds some light.
                off = f32(1) + work[at(j + _FOCUS)] * (f32(1) - x * lx - y * ly - z * lz)
                lobe = min(f32(8) * n_l, f32(1)) / ((off * off) * (off * off))
                lit = work[at(j + _TEXEL)] > work[at(j + _DEPTH)]
                for k in range(N_SHARES):
                    weight, i = lobe if k == 3 else n_l, j + _SUM + k * BLOCK
                    work[at(i)] += weight * power[k] if lit else f32(0)
                    work[at(i + N_SHARES * BLOCK)] += weight * power[k]
        for k in range(_SUMS):
            for j in range(size):
                sums[k, at(first_pixel + 3 * j)] = work[at(_SUM + k * BLOCK + j)]


@inline
def likeness(
    surfaces: np.ndarray, pixel: int, point: tuple, normal: tuple, per_gap: float
) -> float:
    """From 0 to 1: how well a pixel's surface stands for a point. `per_gap` is pixels a length."""
    (x, y, z), (nx, ny, nz) = point, normal
    x, y, z = (
        surfaces[PLACE, pixel] - x,
        surfaces[PLACE + 1, pixel] - y,
        surfaces[PLACE + 2, pixel] - z,
    )
    turn = (
        surfaces[FACING, pixel] * nx
        + surfaces[FACING + 1, pixel] * ny
        + surfaces[FACING + 2, pixel] * nz
    )
    gap, turn = (x * nx + y * ny + z * nz) * per_gap, max(turn, f32(0))
    return (turn * turn) * (turn * turn) / (f32(1) + (gap * gap) * (gap * gap))


@fast
def _pool(
    surfaces: np.ndarray,
    width: int,
    eye: np.ndarray,
    pixel_rad: float,
    down: int,
    sums: np.ndarray,
    pooled: np.ndarray,
) -> None:
    """Add to each pixel's sums those of its like neighbours: beside it, or above and below."""
    eye_x, eye_y, eye_z, weights = eye[0], eye[1], eye[2], np.empty(width, np.float32)
    for first in range(0, sums.shape[1], width):
        for k in range(_SUMS):
            for j in range(width):
                pooled[k, at(first + j)] = sums[k, at(first + j)]
        for side in range(-1, 2, 2):
            begin, size = first + (side < 0) * (1 - down), width - 1 + down
            other = begin + side * (width if down else 1)
            size *= 0 <= other < sums.shape[1]
            for j in range(size):
                i = at(begin + j)
                x, y, z = surfaces[PLACE, i], surfaces[PLACE + 1, i], surfaces[PLACE + 2, i]
                normal = surfaces[FACING, i], surfaces[FACING + 1, i], surfaces[FACING + 2, i]
                away = np.sqrt((x - eye_x) ** 2 + (y - eye_y) ** 2 + (z - eye_z) ** 2 + f32(1e-12))
                per_gap = f32(1) / (away * pixel_rad)
                weights[j] = likeness(surfaces, at(other + j), (x, y, z), normal, per_gap)
            for k in range(_SUMS):
                for j in range(size):
                    pooled[k, at(begin + j)] += weights[j] * sums[k, at(other + j)]
