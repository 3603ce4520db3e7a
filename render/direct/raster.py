"""Primary rays. They share an origin, so visibility is settled triangle by triangle.

Each of a pixel's samples has a scan line of its own, shifted sideways by that sample's offset.
A sample's key is its depth in the high bits and its face in the low bits, so the depth test is a
minimum and the order of the faces cannot matter.
"""

from functools import cache
from math import gcd

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from .kernels import at, exact, f32, faces_towards

EMPTY = np.iinfo(np.int64).max
LANES = 16  # scan lines taken at once
PADDING = 8  # unused keys on each line: lines a power of two apart would share cache sets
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
    left, right, top, bottom = f32(width), f32(0), f32(np.inf), f32(-np.inf)
    for i in range(vertices.shape[1]):
        x, y, z = vertices[0, i], vertices[1, i], vertices[2, i]
        depth = view[6] * x + view[7] * y + view[8] * z
        w = f32(1) / (f32(1) + depth * view[NEARNESS])
        across = view[0] * x + view[1] * y + view[2] * z + view[SHIFT_X]
        down = view[3] * x + view[4] * y + view[5] * z + view[SHIFT_Y]
        column = across * w * view[SCALE_X] + view[CENTER_X]
        line = down * w * view[SCALE_Y] + view[CENTER_Y]
        screen[i, 0], screen[i, 1], screen[i, 2] = column, line, depth * w * view[DEPTH_SCALE]
        left, right = min(left, column), max(right, column)
        top, bottom = min(top, line), max(bottom, line)

    low, high, last = f32(first_line), f32(first_line + n_lines), f32(width)
    count = faces_towards(planes, view[EYE], view[EYE + 1], view[EYE + 2], view[EYE + 3], chosen)
    for n in range(count):
        face = chosen[n]
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        ya, yb, yc = screen[a, 1], screen[b, 1], screen[c, 1]
        start = np.int64(np.ceil(max(min(ya, yb, yc), low)))
        stop = np.int64(np.ceil(min(max(ya, yb, yc), high)))
        if start >= stop:
            continue
        a, b, ya, yb = (b, a, yb, ya) if yb < ya else (a, b, ya, yb)
        b, c, yb, yc = (c, b, yc, yb) if yc < yb else (b, c, yb, yc)
        a, b, ya, yb = (b, a, yb, ya) if yb < ya else (a, b, ya, yb)
        xa, xb, xc = screen[a, 0], screen[b, 0], screen[c, 0]
        da, db, dc = screen[a, 2], screen[b, 2], screen[c, 2]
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
