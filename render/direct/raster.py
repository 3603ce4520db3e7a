"""Primary rays. They share an origin, so visibility is settled triangle by triangle.

Each of a pixel's samples has a scan line of its own, shifted sideways by that sample's offset.
A sample's key is its depth in the high bits and its face in the low bits, so the depth test is a
minimum and the order of the faces cannot matter.
"""

from functools import cache, lru_cache
from math import gcd

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from ...core import Lens
from ...core.compiling import at, f32, inline, plain
from ..intrinsics import least, most, on_stack
from .culling import add_facing, bound, may_face
from .kernels import corners
from .textures import blur_level

EMPTY = np.iinfo(np.int64).max
LANES = 16  # scan lines taken at once
PADDING = 8  # unused keys on each line: lines a power of two apart would share cache sets
LEAST_DEPTH = 1.01  # radii: a nearer model may reach behind the camera
_SLACK = f32(0.01)  # columns: more than rounding can move an edge
DEPTH_STEPS = 2.0**30  # a key's depth runs from minus to plus this over the bounding sphere

# A view, as one row of float32: rotation (9), then these. With q the rotated point,
# w = 1 / (1 + q.z * NEARNESS), a sample's column is (q.x + SHIFT_X) * w * SCALE_X + CENTER_X,
# and depth is q.z * w * DEPTH_SCALE: linear across the image, and precise at any distance.
SHIFT_X, SHIFT_Y, NEARNESS, SCALE_X, SCALE_Y, CENTER_X, CENTER_Y, DEPTH_SCALE = range(9, 17)
EYE, BLUR = 17, 21  # the homogeneous eye point (4); log2 of the length that a texel may span
VIEW_SIZE = 22


def view_row(lens: Lens, camera_from_unit: np.ndarray, radius: float, samples: int) -> np.ndarray:
    """For a rigid pose with lengths in radii. Python's numbers are quicker here than arrays."""
    (*right, x), (*down, y), (*forward, z), _ = camera_from_unit.tolist()
    nearness = 0.0 if lens.orthographic else 1 / z
    zoom = radius if lens.orthographic else nearness
    axes = zip(right, down, forward, strict=True)
    eye = [-(a * x * nearness + b * y * nearness + c) for a, b, c in axes]
    scales = lens.fx * zoom, lens.fy * zoom * samples
    center = lens.cx, (lens.cy + 0.5) * samples - 0.5
    to_keys = x, y, nearness, *scales, *center, DEPTH_STEPS * (1 - nearness)
    blur = blur_level(lens, zoom, samples)
    return np.array([*right, *down, *forward, *to_keys, *eye, nearness, blur], np.float32)


def _columns(samples: int, stride: int, modulus: int) -> np.ndarray:
    """The place of each of a pixel's lines among as many columns."""
    return (np.arange(1, samples + 1) * stride + samples) % modulus


@cache
def sample_lattice(samples: int) -> tuple[int, int]:
    """The stride and the modulus of the lattice whose points are most apart."""

    def spacing(lattice: tuple[int, int]) -> float:
        columns = _columns(samples, *lattice)
        rows = np.arange(1, 40)[:, None]  # a point's nearest neighbour is never further down
        gaps = np.abs(columns - columns[(np.arange(samples) + rows) % samples])
        return (rows**2 + np.minimum(gaps, samples - gaps) ** 2).min()

    # Modulo one more than the count gives, for four samples, the classic rotated grid.
    lattices = [
        (stride, modulus)
        for modulus in (samples + 1, samples)
        for stride in range(min(modulus // 2, 64), 0, -1)
        if gcd(stride, modulus) == 1
    ]
    return max(lattices, key=spacing)


def sample_offsets(samples: int) -> np.ndarray:
    """Each scan line's shift from the pixel's centre."""
    return ((_columns(samples, *sample_lattice(samples)) + 0.5) / samples - 0.5).astype(np.float32)


@lru_cache(maxsize=256)
def line_offsets(samples: int, rows: int) -> np.ndarray:
    """The shifts of all the scan lines of a band, and of enough more to fill the last lanes."""
    return np.tile(sample_offsets(samples), rows + LANES)


@inline
def projection(view: np.ndarray) -> tuple:
    """What `to_screen` needs of a view, as numbers that can stay in registers."""
    across = view[0], view[1], view[2], view[SHIFT_X], view[SCALE_X], view[CENTER_X]
    down = view[3], view[4], view[5], view[SHIFT_Y], view[SCALE_Y], view[CENTER_Y]
    return across, down, (view[6], view[7], view[8], view[NEARNESS], view[DEPTH_SCALE])


@inline
def to_screen(camera: tuple, x: float, y: float, z: float) -> tuple[float, float, float]:
    """A point's column, line and depth."""
    r0, r1, r2, shift_x, scale_x, center_x = camera[0]
    r3, r4, r5, shift_y, scale_y, center_y = camera[1]
    r6, r7, r8, nearness, depth_scale = camera[2]
    depth = r6 * x + r7 * y + r8 * z
    w = f32(1) / (f32(1) + depth * nearness)
    column = (r0 * x + r1 * y + r2 * z + shift_x) * w * scale_x + center_x
    line = (r3 * x + r4 * y + r5 * z + shift_y) * w * scale_y + center_y
    return column, line, depth * w * depth_scale


@inline
def face_edges(a: tuple, b: tuple, c: tuple) -> tuple:
    """What `span` needs of a face, from its corners on the screen."""
    a, b = (b, a) if b[1] < a[1] else (a, b)
    b, c = (c, b) if c[1] < b[1] else (b, c)
    a, b = (b, a) if b[1] < a[1] else (a, b)
    (xa, ya, da), (xb, yb, db), (xc, yc, dc) = a, b, c
    slope_ab, slope_bc = (xb - xa) / (yb - ya), (xc - xb) / (yc - yb)
    slope_ac, sink_ac = (xc - xa) / (yc - ya), (dc - da) / (yc - ya)
    # Across the face, depth changes as it does from the long edge to the middle corner.
    gap = xb - xa - (yb - ya) * slope_ac
    sink = (db - da - (yb - ya) * sink_ac) / (gap if abs(gap) > f32(1e-12) else f32(1))
    return xa, ya, da, xb, yb, slope_ab, slope_bc, slope_ac, sink_ac, sink


@inline
def span(edges: tuple, y: float, offset: float, width: float) -> tuple[float, float, float]:
    """A face's first column on a line, the one after its last, and its depth at the first."""
    xa, ya, da, xb, yb, slope_ab, slope_bc, slope_ac, sink_ac, sink = edges
    long_edge = xa + (y - ya) * slope_ac
    upper, lower = xa + (y - ya) * slope_ab, xb + (y - yb) * slope_bc
    short_edge = upper if y < yb else lower
    begin = np.ceil(most(least(long_edge, short_edge) - offset, f32(0)))
    end = np.ceil(least(most(long_edge, short_edge) - offset, width))
    return begin, end, da + (y - ya) * sink_ac + (begin + offset - long_edge) * sink


@inline
def lower_keys(keys: np.ndarray, line: int, run: tuple, depths: tuple, face: int) -> None:
    """Draw a `span`. `depths` are its change for each column, and the face's least and most."""
    (begin, end, first), (sink, nearest, farthest) = run, depths
    column = begin
    while column < end:
        depth = first + (column - begin) * sink
        key = np.int64(least(most(depth, nearest), farthest)) << 32 | face
        i = at(np.int64(column))
        keys[at(line), i] = least(keys[at(line), i], key)
        column += f32(1)


@inline
def _may_cover(xs: tuple, ys: tuple, low: float, high: float, offsets: np.ndarray) -> bool:
    """Whether a face's box may hold a sample on the lines from `low` up to `high`."""
    y, limit = np.ceil(least(most(least(*ys), low), high)), least(most(*ys), high)
    offset = offsets[at(np.int64(y - low))]
    x = np.ceil(least(*xs) - offset - _SLACK) + offset
    return (y < limit) & ((y + f32(1) < limit) | (x <= most(*xs) + _SLACK))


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
    ya, yb, yc = corners(screen, faces, face, 1)
    start = np.int64(np.ceil(most(least(ya, yb, yc), f32(first_line))))
    stop = np.int64(np.ceil(least(most(ya, yb, yc), f32(first_line + len(keys)))))
    if start >= stop:
        return
    xa, xb, xc = corners(screen, faces, face, 0)
    da, db, dc = corners(screen, faces, face, 2)
    edges = face_edges((xa, ya, da), (xb, yb, db), (xc, yc, dc))
    depths, width = (edges[9], least(da, db, dc), most(da, db, dc)), f32(keys.shape[1] - PADDING)
    for group in range(start, stop, LANES):
        # Most lines miss a small or thin face. A vectorised pass notes the others as bits.
        hits, row = np.int32(0), group - first_line
        for lane in range(LANES):
            y, offset = f32(group) + f32(np.int32(lane)), offsets[at(row + lane)]
            begin, end, depth = span(edges, y, offset, width)
            spans[0, lane], spans[1, lane], spans[2, lane] = begin, end, depth
            hits = np.int32(hits | (begin < end) << lane)
        hits &= (1 << least(stop - group, LANES)) - 1
        while hits:
            lane = trailing_zeros(hits)  # pyright: ignore[reportCallIssue]
            hits &= hits - 1
            run = spans[0, at(lane)], spans[1, at(lane)], spans[2, at(lane)]
            lower_keys(keys, row + lane, run, depths, np.int64(face))


@plain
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
    camera = projection(view)
    for i in range(vertices.shape[1]):
        place = to_screen(camera, vertices[0, i], vertices[1, i], vertices[2, i])
        screen[0, i], screen[1, i], screen[2, i] = place
    low, high, width = f32(first_line), f32(first_line + len(keys)), f32(keys.shape[1] - PADDING)
    count, eye = 0, (view[EYE], view[EYE + 1], view[EYE + 2], view[EYE + 3])
    for cluster in range(len(bounds)):
        if may_face(bound(bounds, cluster), eye):
            facing = add_facing(planes, cluster, eye, chosen, count)
            # Where faces outnumber samples, most miss them all, and their boxes show it cheaply.
            count = count if len(faces) > keys.size else facing
            for n in range(count, facing):
                face = chosen[at(count)] = chosen[at(n)]
                xs, ys = corners(screen, faces, face, 0), corners(screen, faces, face, 1)
                count += _may_cover(xs, ys, low, high, offsets)

    spans = on_stack(3, LANES, np.float32)
    left, right, top, bottom = width, f32(0), high, low
    for face in chosen[:count]:
        xs, ys = corners(screen, faces, face, 0), corners(screen, faces, face, 1)
        left, right = least(left, least(*xs)), most(right, most(*xs))
        top, bottom = least(top, least(*ys)), most(bottom, most(*ys))
        _fill(face, faces, screen, first_line, offsets, spans, keys)
    first, last = np.int64(most(top, low)), np.int64(least(bottom + f32(1), high))
    columns = np.int64(most(left - f32(1), f32(0))), np.int64(least(right + f32(2), width))
    return first - first_line, last - first_line, columns[0], columns[1]  # pyright: ignore[reportReturnType]
