"""Primary rays. They share an origin, so visibility is settled triangle by triangle.

Each of a pixel's samples has a scan line of its own, shifted sideways by that sample's offset.
A sample's key is its depth in the high bits and its face in the low bits, so the depth test is a
minimum and the order of the faces cannot matter.
"""

from functools import cache, lru_cache
from math import gcd

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from ...core.compiling import at, exact, f32, inline
from .culling import add_facing, may_face
from .kernels import corners

EMPTY = np.iinfo(np.int64).max
LANES = 16  # scan lines taken at once
PADDING = 8  # unused keys on each line: lines a power of two apart would share cache sets
_SLACK = f32(0.01)  # columns: more than rounding can move an edge
DEPTH_STEPS = 2.0**30  # a key's depth runs from minus to plus this over the bounding sphere

# A view, as one row of float32: rotation (9), then these. With q the rotated point,
# w = 1 / (1 + q.z * NEARNESS), a sample's column is (q.x + SHIFT_X) * w * SCALE_X + CENTER_X,
# and depth is q.z * w * DEPTH_SCALE: linear across the image, and precise at any distance.
SHIFT_X, SHIFT_Y, NEARNESS, SCALE_X, SCALE_Y, CENTER_X, CENTER_Y, DEPTH_SCALE = range(9, 17)
EYE, BLUR = 17, 21  # the homogeneous eye point (4); log2 of the length that a texel may span
VIEW_SIZE = 22


@cache
def sample_offsets(samples: int) -> np.ndarray:
    """Each scan line's shift from the pixel's centre: the lattice whose points are most apart."""

    def spacing(columns: np.ndarray) -> float:
        rows = np.arange(1, 40)[:, None]  # a point's nearest neighbour is never further down
        gaps = np.abs(columns - columns[(np.arange(samples) + rows) % samples])
        return (rows**2 + np.minimum(gaps, samples - gaps) ** 2).min()

    # Modulo one more than the count gives, for four samples, the classic rotated grid.
    lattices = [
        np.argsort(np.argsort(np.arange(1, samples + 1) * stride % modulus))
        for modulus in (samples + 1, samples)
        for stride in range(min(modulus // 2, 64), 0, -1)
        if gcd(stride, modulus) == 1
    ]
    return ((max(lattices, key=spacing) + 0.5) / samples - 0.5).astype(np.float32)


@lru_cache(maxsize=256)
def line_offsets(samples: int, rows: int) -> np.ndarray:
    """The shifts of all the scan lines of a band, and of enough more to fill the last lanes."""
    return np.tile(sample_offsets(samples), rows + LANES)


@inline
def _project(vertices: np.ndarray, view: np.ndarray, screen: np.ndarray) -> None:
    r0, r1, r2, r3, r4 = view[0], view[1], view[2], view[3], view[4]
    r5, r6, r7, r8, depth_scale = view[5], view[6], view[7], view[8], view[DEPTH_SCALE]
    shift_x, shift_y, nearness = view[SHIFT_X], view[SHIFT_Y], view[NEARNESS]
    scale_x, scale_y = view[SCALE_X], view[SCALE_Y]
    center_x, center_y = view[CENTER_X], view[CENTER_Y]
    for i in range(vertices.shape[1]):
        x, y, z = vertices[0, i], vertices[1, i], vertices[2, i]
        depth = r6 * x + r7 * y + r8 * z
        w = f32(1) / (f32(1) + depth * nearness)
        screen[0, i] = (r0 * x + r1 * y + r2 * z + shift_x) * w * scale_x + center_x
        screen[1, i] = (r3 * x + r4 * y + r5 * z + shift_y) * w * scale_y + center_y
        screen[2, i] = depth * w * depth_scale


@inline
def _may_cover(xs: tuple, ys: tuple, low: float, high: float, offsets: np.ndarray) -> bool:
    """Whether a face's box may hold a sample on the lines from `low` up to `high`."""
    y, limit = np.ceil(min(max(min(ys), low), high)), min(max(ys), high)
    offset = offsets[at(np.int64(y - low))]
    x = np.ceil(min(xs) - offset - _SLACK) + offset
    return (y < limit) & ((y + f32(1) < limit) | (x <= max(xs) + _SLACK))


@inline
def _fill(
    face: int,
    faces: np.ndarray,
    screen: np.ndarray,
    first_line: int,
    offsets: np.ndarray,
    spans: np.ndarray,
    keys: np.ndarray,
) -> None:
    """Lower the keys of the samples that one face covers."""
    a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
    ya, yb, yc = corners(screen, faces, face, 1)
    start = np.int64(np.ceil(max(min(ya, yb, yc), f32(first_line))))
    stop = np.int64(np.ceil(min(max(ya, yb, yc), f32(first_line + len(keys)))))
    if start >= stop:
        return
    a, b, ya, yb = (b, a, yb, ya) if yb < ya else (a, b, ya, yb)
    b, c, yb, yc = (c, b, yc, yb) if yc < yb else (b, c, yb, yc)
    a, b, ya, yb = (b, a, yb, ya) if yb < ya else (a, b, ya, yb)
    xa, xb, xc = screen[0, a], screen[0, b], screen[0, c]
    da, db, dc = screen[2, a], screen[2, b], screen[2, c]
    slope_ab, slope_bc = (xb - xa) / (yb - ya), (xc - xb) / (yc - yb)
    slope_ac, sink_ac = (xc - xa) / (yc - ya), (dc - da) / (yc - ya)
    # Across the face, depth changes as it does from the long edge to the middle corner.
    gap = xb - xa - (yb - ya) * slope_ac
    sink = (db - da - (yb - ya) * sink_ac) / (gap if abs(gap) > f32(1e-12) else f32(1))
    nearest, farthest, width = min(da, db, dc), max(da, db, dc), f32(keys.shape[1] - PADDING)
    for group in range(start, stop, LANES):
        # Most lines miss a small or thin face. A vectorised pass notes the others as bits.
        hits, row = np.int32(0), group - first_line
        for lane in range(LANES):
            y, offset = f32(group) + f32(np.int32(lane)), offsets[at(row + lane)]
            long_edge = xa + (y - ya) * slope_ac
            upper, lower = xa + (y - ya) * slope_ab, xb + (y - yb) * slope_bc
            short_edge = upper if y < yb else lower
            begin = np.ceil(max(min(long_edge, short_edge) - offset, f32(0)))
            end = np.ceil(min(max(long_edge, short_edge) - offset, width))
            depth = da + (y - ya) * sink_ac + (begin + offset - long_edge) * sink
            spans[lane], spans[LANES + lane], spans[2 * LANES + lane] = begin, end, depth
            hits = np.int32(hits | (begin < end) << lane)
        hits &= (1 << min(stop - group, LANES)) - 1
        while hits:
            lane = trailing_zeros(hits)  # pyright: ignore[reportCallIssue]
            hits &= hits - 1
            begin, end = spans[at(lane)], spans[at(LANES + lane)]
            column, line = begin, at(row + lane)
            while column < end:
                depth = spans[at(2 * LANES + lane)] + (column - begin) * sink
                key = np.int64(min(max(depth, nearest), farthest)) << 32 | face
                i = at(np.int64(column))
                keys[line, i] = min(keys[line, i], key)
                column += f32(1)


@exact
def rasterize(
    vertices: np.ndarray,
    faces: np.ndarray,
    planes: np.ndarray,
    bounds: np.ndarray,
    view: np.ndarray,
    first_line: int,
    offsets: np.ndarray,
    screen: np.ndarray,
    chosen: np.ndarray,
    keys: np.ndarray,
) -> tuple[int, int, int, int]:
    """Lower `keys` (line, column) to the nearest face. Returns the box that may have changed."""
    _project(vertices, view, screen)
    low, high, width = f32(first_line), f32(first_line + len(keys)), f32(keys.shape[1] - PADDING)
    count, eye = 0, (view[EYE], view[EYE + 1], view[EYE + 2], view[EYE + 3])
    for cluster in range(len(bounds)):
        if may_face(bounds, cluster, *eye):
            facing = add_facing(planes, cluster, eye, chosen, count)
            # Where faces outnumber samples, most miss them all, and their boxes show it cheaply.
            count = count if len(faces) > keys.size else facing
            for n in range(count, facing):
                face = chosen[at(count)] = chosen[at(n)]
                xs, ys = corners(screen, faces, face, 0), corners(screen, faces, face, 1)
                count += _may_cover(xs, ys, low, high, offsets)

    spans = np.empty(3 * LANES, np.float32)
    left, right, top, bottom = width, f32(0), high, low
    for face in chosen[:count]:
        xs, ys = corners(screen, faces, face, 0), corners(screen, faces, face, 1)
        left, right = min(left, min(xs)), max(right, max(xs))
        top, bottom = min(top, min(ys)), max(bottom, max(ys))
        _fill(face, faces, screen, first_line, offsets, spans, keys)
    rows = int(max(top, low)) - first_line, int(min(bottom + f32(1), high)) - first_line
    return rows[0], rows[1], int(max(left - f32(1), f32(0))), int(min(right + f32(2), width))
