"""Exact shadows of a distant light.

Its rays are parallel, so they are points in a plane across the light. The lit points are sorted
into a grid on that plane, and each cell notes its lowest point. Most triangles lie below that
wherever they fall, and are settled by one look-up; the rest are tested against the points.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from ...core.compiling import at, exact, f32, inline
from .culling import add_facing, may_face
from .kernels import BLOCK, DIFFUSE, IN_LIGHT, corners, load3, slot
from .raster import LANES

_POINTS_PER_CELL = 4.0
_MOST_CELLS = 512  # a side
_WINDOW = 3  # cells a side that one look-up covers
_NONE = f32(1e30)
GRID_SIZE = (_MOST_CELLS + 1 + _WINDOW) ** 2


@inline
def _list_lit(points: np.ndarray, count: int, lit: np.ndarray) -> tuple:
    """List the points that face the light, and give their bounds across it."""
    n_lit = 0
    for point in range(count):
        lit[at(n_lit)] = point
        n_lit += points[at(slot(point) + DIFFUSE)] > 0
    left, right, top, bottom = f32(2), f32(-2), f32(2), f32(-2)
    for n in range(n_lit):
        i = slot(lit[n]) + IN_LIGHT
        u, v = points[at(i)], points[at(i + BLOCK)]
        left, right, top, bottom = min(left, u), max(right, u), min(top, v), max(bottom, v)
    return n_lit, left, right, top, bottom


@inline
def _cell(position: float, n_cells: int) -> int:
    return np.int64(min(max(position, f32(0)), f32(n_cells - 1)))  # pyright: ignore[reportReturnType]


@inline
def _limits(xa: float, ya: float, xb: float, yb: float) -> tuple[float, float, float]:
    """The limits that an edge sets on a row of cells y: origin + y * slope, left and right.

    A counter-clockwise face lies left of its rising edges and right of its falling ones.
    """
    rise = yb - ya
    slope = (xb - xa) / rise if abs(rise) > f32(0.01) else f32(0)
    origin, slack = xa - ya * slope, f32(0.01) + f32(1e-4) * abs(slope)
    left = origin + min(slope, f32(0)) - slack if rise < f32(-0.01) else -_NONE
    right = origin + max(slope, f32(0)) + slack if rise > f32(0.01) else _NONE
    return left, right, slope


@inline
def _may_shade(lowest: np.ndarray, n_x: int, n_y: int, box: tuple, peak: float) -> bool:
    """Whether something within a box of cells, and no higher than `peak`, may be over a point."""
    left, right, top, bottom = box
    x, y = _cell(left, n_x), _cell(top, n_y)
    large = (right >= f32(x + _WINDOW)) | (bottom >= f32(y + _WINDOW))
    inside = (min(right, bottom) >= 0) & (left < f32(n_x)) & (top < f32(n_y))
    return inside & (large | (peak > lowest[1, at(y * (n_x + _WINDOW) + x)]))


@inline
def _sort_into_cells(
    points: np.ndarray, lit: np.ndarray, n_lit: int, grid: tuple, cells: tuple
) -> None:
    """Sort the points by cell, and note the lowest of each cell and of each window of cells."""
    left, top, scale, n_x, n_y = grid
    starts, numbers, places, lowest = cells
    stride = n_x + _WINDOW
    for cell in range(stride * (n_y + _WINDOW)):
        starts[cell], lowest[0, cell] = 0, _NONE
    for n in range(n_lit):
        u, v, height = load3(points, slot(lit[n]) + IN_LIGHT)
        cell = at(np.int64((v - top) * scale) * stride + np.int64((u - left) * scale))
        numbers[1, n], lowest[0, cell] = cell, min(lowest[0, cell], height)
        starts[cell] += 1
    total = 0
    for cell in range(stride * n_y):
        starts[cell] = total = total + starts[cell]
    for n in range(n_lit):
        u, v, height = load3(points, slot(lit[n]) + IN_LIGHT)
        starts[numbers[1, n]] = i = starts[numbers[1, n]] - np.uint32(1)
        numbers[0, i], places[2, i] = lit[n], height
        places[0, i], places[1, i] = (u - left) * scale, (v - top) * scale
    for cell in range(stride * n_y):
        least = _NONE
        for dy in range(_WINDOW):
            for dx in range(_WINDOW):
                least = min(least, lowest[0, at(cell + dy * stride + dx)])
        lowest[1, cell] = least


@inline
def _shade_under(
    xs: tuple, ys: tuple, heights: tuple, grid: tuple, cells: tuple, points: np.ndarray
) -> None:
    """Zero the DIFFUSE of the points under one face."""
    (xa, xb, xc), (ya, yb, yc), (ha, hb, hc) = xs, ys, heights
    (_, _, _, n_x, n_y), (starts, numbers, places, lowest) = grid, cells
    area = (xb - xa) * (yc - ya) - (yb - ya) * (xc - xa)
    if area < 0:
        xb, yb, hb, xc, yc, hc, area = xc, yc, hc, xb, yb, hb, -area
    x0, x1, highest = _cell(min(xs), n_x), _cell(max(xs), n_x), max(heights)
    left_a, right_a, slope_a = _limits(xb, yb, xc, yc)
    left_b, right_b, slope_b = _limits(xc, yc, xa, ya)
    left_c, right_c, slope_c = _limits(xa, ya, xb, yb)
    for y in range(_cell(min(ys), n_y), _cell(max(ys), n_y) + 1):
        run_a, run_b, run_c = f32(y) * slope_a, f32(y) * slope_b, f32(y) * slope_c
        begin = np.int64(max(left_a + run_a, left_b + run_b, left_c + run_c, f32(x0)))
        end = np.int64(min(right_a + run_a, right_b + run_b, right_c + run_c, f32(x1)))
        row = y * (n_x + _WINDOW)
        if (end - begin < _WINDOW) & (lowest[1, at(row + min(begin, x1))] >= highest):
            continue
        stop = np.int64(starts[at(row + max(end + 1, 0))])
        for first in range(np.int64(starts[at(row + min(begin, x1))]), stop, LANES):
            under = np.int32(0)
            for lane in range(LANES):
                i = at(first + lane)
                u, v, height = places[0, i], places[1, i], places[2, i]
                # Two faces get exactly opposite values on their shared edge: no light leaks.
                wa = (xb - u) * (yc - v) - (yb - v) * (xc - u)
                wb = (xc - u) * (ya - v) - (yc - v) * (xa - u)
                wc = (xa - u) * (yb - v) - (ya - v) * (xb - u)
                over = wa * (ha - height) + wb * (hb - height) + wc * (hc - height)
                under = np.int32(under | ((wa >= 0) & (wb >= 0) & (wc >= 0) & (over > 0)) << lane)
            under &= (1 << min(stop - first, LANES)) - 1
            while under:
                i = at(first + trailing_zeros(under))  # pyright: ignore[reportCallIssue]
                under &= under - 1
                points[at(slot(numbers[0, i]) + DIFFUSE)], places[2, i] = 0, _NONE


@exact
def cast_shadows(
    vertices: np.ndarray,
    faces: np.ndarray,
    planes: np.ndarray,
    bounds: np.ndarray,
    frame: np.ndarray,
    points: np.ndarray,
    count: int,
    placed: np.ndarray,
    chosen: np.ndarray,
    lit: np.ndarray,
    starts: np.ndarray,
    numbers: np.ndarray,
    places: np.ndarray,
    lowest: np.ndarray,
) -> int:
    """List in `lit` the points that face the light, and zero the DIFFUSE of those in shadow."""
    n_lit, left, right, top, bottom = _list_lit(points, count, lit)
    if n_lit == 0:
        return 0
    span_x, span_y = right - left + f32(1e-4), bottom - top + f32(1e-4)
    scale = np.sqrt(n_lit / _POINTS_PER_CELL / (span_x * span_y))
    scale = f32(min(scale, _MOST_CELLS / max(span_x, span_y)))
    n_x, n_y = int(span_x * scale) + 1, int(span_y * scale) + 1
    grid, cells = (left, top, scale, n_x, n_y), (starts, numbers, places, lowest)
    _sort_into_cells(points, lit, n_lit, grid, cells)

    ux, uy, uz, vx, vy, vz, lx, ly, lz = frame
    for i in range(vertices.shape[1]):
        x, y, z = vertices[0, i], vertices[1, i], vertices[2, i]
        placed[0, i] = (ux * x + uy * y + uz * z - left) * scale
        placed[1, i] = (vx * x + vy * y + vz * z - top) * scale
        placed[2, i] = lx * x + ly * y + lz * z

    # A ray towards the light enters a closed part by a face that is turned from the light.
    n_suspects, away = 0, (-lx, -ly, -lz, f32(0))
    for cluster in range(len(bounds)):
        x, y, z = bounds[cluster, 0], bounds[cluster, 1], bounds[cluster, 2]
        u, v = (ux * x + uy * y + uz * z - left) * scale, (vx * x + vy * y + vz * z - top) * scale
        reach, peak = bounds[cluster, 3] * scale, lx * x + ly * y + lz * z + bounds[cluster, 3]
        box = u - reach, u + reach, v - reach, v + reach
        if may_face(bounds, cluster, *away) & _may_shade(lowest, n_x, n_y, box, peak):
            for n in range(n_suspects, add_facing(planes, cluster, away, chosen, n_suspects)):
                face = chosen[at(n_suspects)] = chosen[at(n)]
                xs, ys = corners(placed, faces, face, 0), corners(placed, faces, face, 1)
                box, peak = (
                    (min(xs), max(xs), min(ys), max(ys)),
                    max(corners(placed, faces, face, 2)),
                )
                n_suspects += _may_shade(lowest, n_x, n_y, box, peak)

    for face in chosen[:n_suspects]:
        xs, ys = corners(placed, faces, face, 0), corners(placed, faces, face, 1)
        _shade_under(xs, ys, corners(placed, faces, face, 2), grid, cells, points)
    return n_lit
