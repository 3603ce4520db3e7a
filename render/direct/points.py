"""From the nearest face at each sample to a list of surface points, shared by all the lights."""

import numpy as np

from ...core.color import LUMINANCE
from ...core.compiling import at, f32, fast, inline
from ..intrinsics import least, most, on_stack, prefetch
from .kernels import (
    BLOCK,
    BLOCK_SIZE,
    COLOR,
    DIFFUSE,
    FACE_NORMAL,
    NORMAL,
    POSITION,
    load3,
    slot,
    store3,
)
from .mesh import COLORS, CORNER, DETAIL, NORMALS, PLANE_NORMAL, TEXTURE, TO_SECOND, TO_THIRD, UV
from .raster import (
    BLUR,
    CENTER_X,
    CENTER_Y,
    DEPTH_SCALE,
    EMPTY,
    EYE,
    NEARNESS,
    PADDING,
    SCALE_X,
    SCALE_Y,
    SHIFT_X,
    SHIFT_Y,
)
from .textures import N_LEVELS, blend, locate

_AHEAD = 24  # points whose faces' records are fetched before their turn


@inline
def _three(records: np.ndarray, face: int, k: int) -> tuple[float, float, float]:
    return records[face, at(k)], records[face, at(k + 1)], records[face, at(k + 2)]


@inline
def _dot(records: np.ndarray, face: int, k: int, x: float, y: float, z: float) -> float:
    return records[face, at(k)] * x + records[face, at(k + 1)] * y + records[face, at(k + 2)] * z


@fast
def collect_samples(
    first_line: int,
    samples: int,
    offsets: np.ndarray,
    keys: np.ndarray,
    box: tuple[int, int, int, int],
    points: np.ndarray,
    pixels: np.ndarray,
    faces: np.ndarray,
) -> int:
    """List the covered samples, with column, line and depth as POSITION, and empty `keys`."""
    count, width = 0, keys.shape[1] - PADDING
    for row in range(box[0], box[1]):
        line, offset = f32(first_line + row), offsets[row]
        first_pixel = (first_line + row) // samples * width
        for column in range(box[2], box[3]):
            key = keys[at(row), at(column)]
            if key != EMPTY:
                keys[at(row), at(column)] = EMPTY
                store3(points, slot(count) + POSITION, f32(column) + offset, line, f32(key >> 32))
                pixels[at(count)], faces[at(count)] = first_pixel + column, key & 0xFFFFFFFF
                count += 1
    return count


@fast
def place_points(view: np.ndarray, count: int, points: np.ndarray) -> None:
    """Turn each listed sample's column, line and depth into its position in the object's frame."""
    one = f32(1)
    per_column, per_line = one / view[SCALE_X], one / view[SCALE_Y]
    per_step, nearness = one / view[DEPTH_SCALE], view[NEARNESS]
    center_x, center_y = view[CENTER_X], view[CENTER_Y]
    shift_x, shift_y = view[SHIFT_X], view[SHIFT_Y]
    r0, r1, r2, r3, r4 = view[0], view[1], view[2], view[3], view[4]
    r5, r6, r7, r8 = view[5], view[6], view[7], view[8]
    for block in range((count + BLOCK - 1) // BLOCK):
        first = block * BLOCK_SIZE
        for j in range(BLOCK):
            column, line, depth = load3(points, first + j + POSITION)
            spread = one / (one - depth * per_step * nearness)
            qx = (column - center_x) * per_column * spread - shift_x
            qy, qz = (line - center_y) * per_line * spread - shift_y, depth * per_step * spread
            x, y = r0 * qx + r3 * qy + r6 * qz, r1 * qx + r4 * qy + r7 * qz
            store3(points, first + j + POSITION, x, y, r2 * qx + r5 * qy + r8 * qz)


@fast
def describe_points(
    records: np.ndarray,
    texels: np.ndarray,
    levels: np.ndarray,
    view: np.ndarray,
    count: int,
    points: np.ndarray,
    faces: np.ndarray,
) -> None:
    """Give each placed point its normals and colour, in the object's frame.

    Several short loops per block, not one long one, so that their cache misses overlap.
    """
    channels, one, blur = least(texels.shape[1], 3), f32(1), view[BLUR]
    eye_x, eye_y, eye_z, eye_w = view[EYE], view[EYE + 1], view[EYE + 2], view[EYE + 3]
    width = records.shape[1]
    corners, shares = on_stack(BLOCK, 4, np.int64), on_stack(BLOCK, 2, np.float32)
    for block in range((count + BLOCK - 1) // BLOCK):
        first, size = block * BLOCK_SIZE, least(count - block * BLOCK, BLOCK)
        for j in range(size):
            i, face = first + j, faces[at(block * BLOCK + j)]
            coming = np.int64(faces[at(least(block * BLOCK + j + _AHEAD, count - 1))]) * width
            prefetch(records, coming)
            prefetch(records, coming + width - 1)
            x, y, z = load3(points, i + POSITION)
            ax, ay, az = _three(records, face, CORNER)
            gx, gy, gz = _three(records, face, PLANE_NORMAL)
            dx, dy, dz = x - ax, y - ay, z - az
            s = least(most(_dot(records, face, TO_SECOND, dx, dy, dz), f32(0)), one)
            t = least(most(_dot(records, face, TO_THIRD, dx, dy, dz), f32(0)), one - s)
            above = gx * dx + gy * dy + gz * dz  # rounding only, but shadows would show it
            facing = gx * (eye_x - eye_w * x) + gy * (eye_y - eye_w * y) + gz * (eye_z - eye_w * z)
            side = np.copysign(one, facing)
            store3(points, i + POSITION, x - above * gx, y - above * gy, z - above * gz)
            store3(points, i + FACE_NORMAL, side * gx, side * gy, side * gz)
            for k in range(3):
                points[at(i + NORMAL + k * BLOCK)] = side * _dot(
                    records, face, NORMALS + 3 * k, one, s, t
                )
            points[at(i + COLOR)] = _dot(records, face, COLORS, one, s, t)
            if channels == 3:
                points[at(i + COLOR + BLOCK)] = _dot(records, face, COLORS + 3, one, s, t)
                points[at(i + COLOR + 2 * BLOCK)] = _dot(records, face, COLORS + 6, one, s, t)
            shares[j, 0], shares[j, 1] = s, t
        for j in range(size if len(levels) else 0):
            face, s, t = faces[at(block * BLOCK + j)], shares[j, 0], shares[j, 1]
            texture = np.int64(records[face, TEXTURE])
            corners[j, 0] = -1
            if texture >= 0:
                level = np.int64(
                    least(most(records[face, DETAIL] + blur, f32(0)), f32(N_LEVELS - 1))
                )
                u, v = _dot(records, face, UV, one, s, t), _dot(records, face, UV + 3, one, s, t)
                locate(levels, texture * N_LEVELS + level, u, v, corners, shares, j)
        for k in range(channels if len(levels) else 0):
            for j in range(size):
                if corners[j, 0] >= 0:
                    points[at(first + j + COLOR + k * BLOCK)] *= blend(
                        texels, corners, shares, j, k
                    )
        # The rest of the last block gets no face normal, so that no light can reach it.
        for j in range(size, BLOCK):
            for field in range(DIFFUSE // BLOCK):
                points[at(first + j + field * BLOCK)] = 0


def make_grey(points: np.ndarray, count: int) -> None:
    """Put each point's luminance in its first colour channel."""
    blocks = points[: -(-count // BLOCK) * BLOCK_SIZE].reshape(-1, BLOCK_SIZE // BLOCK, BLOCK)
    colors = blocks[:, COLOR // BLOCK :]
    colors[:, 0] = sum(weight * colors[:, k] for k, weight in enumerate(LUMINANCE))


@fast
def add_geometry(
    points: np.ndarray,
    pixels: np.ndarray,
    view: np.ndarray,
    weight: float,
    center_depth: float,
    radius: float,
    planar: bool,
    depth: np.ndarray,
    normals: np.ndarray,
    color: np.ndarray,
) -> None:
    """Add each point's depth, camera-frame normal and colour to its pixel, times `weight`.

    The arrays are flat. Each holds a pixel's values together, or is `planar`: one image a value.
    """
    share, channels, step = f32(weight), len(color) // len(depth), len(depth) if planar else 1
    for point in range(len(pixels)):
        i, pixel = slot(point), np.int64(pixels[point])
        x, y, z = load3(points, i + POSITION)
        relief = view[6] * x + view[7] * y + view[8] * z
        depth[at(pixel)] += weight * (center_depth + radius * relief)
        x, y, z = load3(points, i + NORMAL)
        per_length = share / np.sqrt(x * x + y * y + z * z + f32(1e-20))
        for k in range(3):
            turned = view[3 * k] * x + view[3 * k + 1] * y + view[3 * k + 2] * z
            normals[at((pixel if planar else 3 * pixel) + k * step)] += turned * per_length
        for k in range(channels):
            value = points[at(i + COLOR + k * BLOCK)]
            color[at((pixel if planar else channels * pixel) + k * step)] += share * value
