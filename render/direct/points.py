"""From the nearest face at each sample to a list of surface points, shared by all the lights."""

import numpy as np

from ...scenes.color import LUMINANCE
from .kernels import (
    BLOCK,
    BLOCK_SIZE,
    COLOR,
    FACE_NORMAL,
    NORMAL,
    POSITION,
    at,
    f32,
    fast,
    inline,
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
    SCALE_X,
    SCALE_Y,
    SHIFT_X,
    SHIFT_Y,
)
from .textures import N_LEVELS, blend, footprint


@inline
def _dot(records: np.ndarray, face: int, k: int, x: float, y: float, z: float) -> float:
    return records[face, at(k)] * x + records[face, at(k + 1)] * y + records[face, at(k + 2)] * z


@fast
def collect_points(
    records: np.ndarray,
    texels: np.ndarray,
    levels: np.ndarray,
    view: np.ndarray,
    first_line: int,
    samples: int,
    offsets: np.ndarray,
    keys: np.ndarray,
    box: tuple[int, int, int, int],
    points: np.ndarray,
    pixels: np.ndarray,
) -> int:
    """List every covered sample's surface point and pixel, and leave `keys` empty again."""
    width, channels, one = keys.shape[1], texels.shape[1], f32(1)
    per_column, per_line = one / view[SCALE_X], one / view[SCALE_Y]
    per_step, nearness, blur = one / view[DEPTH_SCALE], view[NEARNESS], view[BLUR]
    r0, r1, r2, r3, r4 = view[0], view[1], view[2], view[3], view[4]
    r5, r6, r7, r8 = view[5], view[6], view[7], view[8]
    eye_x, eye_y, eye_z, eye_w = view[EYE], view[EYE + 1], view[EYE + 2], view[EYE + 3]
    shift_x, shift_y = view[SHIFT_X], view[SHIFT_Y]
    count = 0
    for row in range(max(box[0], 0), box[1]):
        down = (f32(first_line + row) - view[CENTER_Y]) * per_line
        start_x = offsets[row] - view[CENTER_X]
        first_pixel = (first_line + row) // samples * width
        for column in range(max(box[2], 0), box[3]):
            key = keys[row, column]
            if key == EMPTY:
                continue
            keys[row, column] = EMPTY
            face, depth = at(key & 0xFFFFFFFF), f32(key >> 32) * per_step
            spread = one / (one - depth * nearness)
            qx = (f32(column) + start_x) * per_column * spread - shift_x
            qy, qz = down * spread - shift_y, depth * spread
            x, y, z = (
                r0 * qx + r3 * qy + r6 * qz,
                r1 * qx + r4 * qy + r7 * qz,
                r2 * qx + r5 * qy + r8 * qz,
            )
            dx = x - records[face, CORNER]
            dy = y - records[face, CORNER + 1]
            dz = z - records[face, CORNER + 2]
            s = min(max(_dot(records, face, TO_SECOND, dx, dy, dz), f32(0)), one)
            t = min(max(_dot(records, face, TO_THIRD, dx, dy, dz), f32(0)), one - s)
            gx, gy = records[face, PLANE_NORMAL], records[face, PLANE_NORMAL + 1]
            gz = records[face, PLANE_NORMAL + 2]
            above = gx * dx + gy * dy + gz * dz  # rounding only, but shadows would show it
            facing = gx * (eye_x - eye_w * x) + gy * (eye_y - eye_w * y) + gz * (eye_z - eye_w * z)
            side = one if facing >= 0 else -one
            i = slot(count)
            store3(points, i + POSITION, x - above * gx, y - above * gy, z - above * gz)
            store3(points, i + FACE_NORMAL, side * gx, side * gy, side * gz)
            for k in range(3):
                normal = _dot(records, face, NORMALS + 3 * k, one, s, t)
                points[at(i + NORMAL + k * BLOCK)] = side * normal
            texture = np.int64(records[face, TEXTURE])
            if texture < 0:
                for k in range(min(channels, 3)):
                    color = _dot(records, face, COLORS + 3 * k, one, s, t)
                    points[at(i + COLOR + k * BLOCK)] = color
            else:
                level = np.int64(min(max(records[face, DETAIL] + blur, f32(0)), f32(N_LEVELS - 1)))
                u, v = _dot(records, face, UV, one, s, t), _dot(records, face, UV + 3, one, s, t)
                four = footprint(levels, texture * N_LEVELS + level, u, v)
                for k in range(min(channels, 3)):
                    color = _dot(records, face, COLORS + 3 * k, one, s, t)
                    points[at(i + COLOR + k * BLOCK)] = color * blend(texels, four, k)
            pixels[at(count)] = first_pixel + column
            count += 1
    # The rest of the last block gets no face normal, so that no light can reach it.
    for spare in range(count, (count + BLOCK - 1) // BLOCK * BLOCK):
        store3(points, slot(spare) + FACE_NORMAL, f32(0), f32(0), f32(0))
        store3(points, slot(spare) + POSITION, f32(0), f32(0), f32(0))
        store3(points, slot(spare) + COLOR, f32(0), f32(0), f32(0))
        store3(points, slot(spare) + NORMAL, one, f32(0), f32(0))
    return count


def make_grey(points: np.ndarray, count: int) -> None:
    """Put each point's luminance in its first colour channel."""
    colors = point_blocks(points, count)[:, COLOR // BLOCK :][:, :3]
    colors[:, 0] = sum(weight * colors[:, k] for k, weight in enumerate(LUMINANCE))


def point_blocks(points: np.ndarray, count: int) -> np.ndarray:
    """The blocks that hold `count` points, as (block, field, point in the block)."""
    return points[: -(-count // BLOCK) * BLOCK_SIZE].reshape(-1, BLOCK_SIZE // BLOCK, BLOCK)
