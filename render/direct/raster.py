"""Primary rays. They share an origin, so visibility is settled triangle by triangle.

Each of a pixel's samples has a scan line of its own, shifted sideways by that sample's offset.
A sample's key is its depth in the high bits and its face in the low bits, so the depth test is a
minimum and the order of the faces cannot matter.
"""

from functools import cache
from math import gcd

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from .culling import add_facing, may_face
from .kernels import at, exact, f32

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
    steps = np.arange(1, samples + 1)

    def spacing(ranks: np.ndarray) -> int:
        rows = np.minimum(steps[:-1], samples - steps[:-1])
        columns = np.array([np.abs(ranks - np.roll(ranks, row)).min() for row in steps[:40][:-1]])
        wrapped = [np.abs(ranks - np.roll(ranks, row)).max() for row in steps[:40][:-1]]
        columns = np.minimum(columns, samples - np.array(wrapped))
        return (rows[: len(columns)] ** 2 + columns**2).min(initial=samples**2)

    # Modulo one more than the count gives, for four samples, the classic rotated grid.
    candidates = [
        np.argsort(np.argsort(steps * stride % modulus))
        for modulus in (samples, samples + 1)
        for stride in range(1, min(modulus // 2, 64) + 1)
        if gcd(stride, modulus) == 1
    ]
    return ((max(candidates, key=spacing) + 0.5) / samples - 0.5).astype(np.float32)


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
    n_lines, width = len(keys), keys.shape[1] - PADDING
    spans = np.empty(3 * LANES, np.float32)
    r0, r1, r2, r3, r4, r5, r6, r7, r8 = view[:9]
    shift_x, shift_y, nearness, scale_x, scale_y, center_x, center_y, depth_scale = view[
        SHIFT_X:EYE
    ]
    for i in range(vertices.shape[1]):
        x, y, z = vertices[0, i], vertices[1, i], vertices[2, i]
        depth = r6 * x + r7 * y + r8 * z
        w = f32(1) / (f32(1) + depth * nearness)
        across = r0 * x + r1 * y + r2 * z + shift_x
        down = r3 * x + r4 * y + r5 * z + shift_y
        column = across * w * scale_x + center_x
        line = down * w * scale_y + center_y
        screen[0, i], screen[1, i], screen[2, i] = column, line, depth * w * depth_scale

    low, high, last = f32(first_line), f32(first_line + n_lines), f32(width)
    count, eye = 0, (view[EYE], view[EYE + 1], view[EYE + 2], view[EYE + 3])
    for cluster in range(len(bounds)):
        if not may_face(bounds, cluster, *eye):
            continue
        facing = add_facing(planes, cluster, eye, chosen, count)
        # Where faces outnumber samples, most miss them all, and their boxes show it cheaply.
        count = count if len(faces) > keys.size else facing
        for n in range(count, facing):
            face = chosen[at(n)]
            a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
            xa, xb, xc, ya, yb, yc = (
                screen[0, a],
                screen[0, b],
                screen[0, c],
                screen[1, a],
                screen[1, b],
                screen[1, c],
            )
            y, limit = np.ceil(min(max(min(ya, yb, yc), low), high)), min(max(ya, yb, yc), high)
            offset = offsets[at(np.int64(y) - first_line)]
            x = np.ceil(min(xa, xb, xc) - offset - _SLACK) + offset
            chosen[at(count)] = face
            count += (y < limit) & ((y + f32(1) < limit) | (x <= max(xa, xb, xc) + _SLACK))

    left, right, top, bottom = last, f32(0), high, low
    for n in range(count):
        face = chosen[n]
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        ya, yb, yc = screen[1, a], screen[1, b], screen[1, c]
        start = np.int64(np.ceil(max(min(ya, yb, yc), low)))
        stop = np.int64(np.ceil(min(max(ya, yb, yc), high)))
        if start >= stop:
            continue
        a, b, ya, yb = (b, a, yb, ya) if yb < ya else (a, b, ya, yb)
        b, c, yb, yc = (c, b, yc, yb) if yc < yb else (b, c, yb, yc)
        a, b, ya, yb = (b, a, yb, ya) if yb < ya else (a, b, ya, yb)
        xa, xb, xc = screen[0, a], screen[0, b], screen[0, c]
        da, db, dc = screen[2, a], screen[2, b], screen[2, c]
        left, right = min(left, xa, xb, xc), max(right, xa, xb, xc)
        top, bottom = min(top, ya), max(bottom, yc)
        slope_ab, slope_bc = (xb - xa) / (yb - ya), (xc - xb) / (yc - yb)
        slope_ac, sink_ac = (xc - xa) / (yc - ya), (dc - da) / (yc - ya)
        # Across the face, depth changes as it does from the long edge to the middle corner.
        gap = xb - xa - (yb - ya) * slope_ac
        sink = (db - da - (yb - ya) * sink_ac) / (gap if abs(gap) > f32(1e-12) else f32(1))
        nearest, farthest = min(da, db, dc), max(da, db, dc)
        for group in range(start, stop, LANES):
            # Most lines miss a small or thin face. A vectorised pass notes the others as bits.
            hits, row, y0 = np.int32(0), group - first_line, f32(group)
            for lane in range(LANES):
                y = y0 + f32(np.int32(lane))
                long_edge = xa + (y - ya) * slope_ac
                upper, lower = xa + (y - ya) * slope_ab, xb + (y - yb) * slope_bc
                short_edge = upper if y < yb else lower
                offset = offsets[at(row + lane)]
                begin = np.ceil(max(min(long_edge, short_edge) - offset, f32(0)))
                end = np.ceil(min(max(long_edge, short_edge) - offset, last))
                spans[lane], spans[LANES + lane] = begin, end
                spans[2 * LANES + lane] = (
                    da + (y - ya) * sink_ac + (begin + offset - long_edge) * sink
                )
                hits = np.int32(hits | (begin < end) << lane)
            hits &= (1 << min(stop - group, LANES)) - 1
            while hits:
                lane = trailing_zeros(hits)  # pyright: ignore[reportCallIssue]
                hits &= hits - 1
                column, end = np.int64(spans[at(lane)]), np.int64(spans[at(LANES + lane)])
                depth, line = spans[at(2 * LANES + lane)], at(row + lane)
                while True:
                    key = np.int64(min(max(depth, nearest), farthest)) << 32 | face
                    keys[line, at(column)] = min(keys[line, at(column)], key)
                    column += 1
                    if column >= end:
                        break
                    depth = spans[at(2 * LANES + lane)] + (f32(column) - spans[at(lane)]) * sink
    return (
        int(min(max(top, low), high)) - first_line,
        int(min(max(bottom + f32(1), low), high)) - first_line,
        int(max(left - f32(1), f32(0))),
        int(min(right + f32(2), last)),
    )
