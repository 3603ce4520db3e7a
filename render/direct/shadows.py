"""Exact shadows of a distant light.

Its rays are parallel, so they are points in a plane across the light. The lit points are sorted
into a grid on that plane, and each cell notes its lowest point. Most triangles lie below that
wherever they fall, and are settled by one look-up; the rest are tested against the points.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from ...core.compiling import at, f32, inline, plain
from ..intrinsics import least, most
from .culling import add_facing, bound, may_face
from .kernels import BLOCK, DIFFUSE, IN_LIGHT, corners, load3, slot
from .raster import LANES

_POINTS_PER_CELL = 4.0
MOST_CELLS = 512  # a side
WINDOW = 3  # cells a side that one look-up covers
NO_POINT = f32(1e30)
GRID_SIZE = (MOST_CELLS + 1 + WINDOW) ** 2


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
        left, right, top, bottom = least(left, u), most(right, u), least(top, v), most(bottom, v)
    return n_lit, left, right, top, bottom


@inline
def cell_at(position: float, n_cells: int) -> int:
    return np.int64(least(most(position, f32(0)), f32(n_cells - 1)))  # pyright: ignore[reportReturnType]


@inline
def _limits(xa: float, ya: float, xb: float, yb: float) -> tuple[float, float, float]:
    """The limits that an edge sets on a row of cells y: origin + y * slope, left and right.

    A counter-clockwise face lies left of its rising edges and right of its falling ones.
    """
    rise = yb - ya
    slope = (xb - xa) / rise if abs(rise) > f32(0.01) else f32(0)
    origin, slack = xa - ya * slope, f32(0.01) + f32(1e-4) * abs(slope)
    left = origin + least(slope, f32(0)) - slack if rise < f32(-0.01) else -NO_POINT
    right = origin + most(slope, f32(0)) + slack if rise > f32(0.01) else NO_POINT
    return left, right, slope


@inline
def may_shade(lowest: np.ndarray, n_x: int, n_y: int, box: tuple, peak: float) -> bool:
    """Whether something within a box of cells, and no higher than `peak`, may be over a point."""
    left, right, top, bottom = box
    x, y = cell_at(left, n_x), cell_at(top, n_y)
    large = (right >= f32(x + WINDOW)) | (bottom >= f32(y + WINDOW))
    inside = (least(right, bottom) >= 0) & (left < f32(n_x)) & (top < f32(n_y))
    return inside & (large | (peak > lowest[1, at(y * (n_x + WINDOW) + x)]))


@inline
def note_windows(lowest: np.ndarray, n_x: int, n_y: int) -> None:
    """From the lowest point of each cell, that of each window of cells."""
    stride = n_x + WINDOW
    for cell in range(stride * n_y):
        height = NO_POINT
        for dy in range(WINDOW):
            for dx in range(WINDOW):
                height = least(height, lowest[0, at(cell + dy * stride + dx)])
        lowest[1, cell] = height


@inline
def sort_into_cells(points: np.ndarray, count: int, lit: np.ndarray, cells: tuple) -> tuple:
    """List the points that face the light, and sort them by cell. Gives their count and grid."""
    n_lit, left, right, top, bottom = _list_lit(points, count, lit)
    span_x, span_y = right - left + f32(1e-4), bottom - top + f32(1e-4)
    if n_lit == 0:
        return n_lit, (left, top, span_x, n_lit, n_lit)
    scale = np.sqrt(n_lit / _POINTS_PER_CELL / (span_x * span_y))
    scale = f32(least(scale, MOST_CELLS / most(span_x, span_y)))
    n_x, n_y = np.int64(span_x * scale) + 1, np.int64(span_y * scale) + 1
    starts, numbers, places, lowest = cells
    stride = n_x + WINDOW
    for cell in range(stride * (n_y + WINDOW)):
        starts[cell], lowest[0, cell] = 0, NO_POINT
    for n in range(n_lit):
        u, v, height = load3(points, slot(lit[n]) + IN_LIGHT)
        cell = at(np.int64((v - top) * scale) * stride + np.int64((u - left) * scale))
        numbers[1, n], lowest[0, cell] = cell, least(lowest[0, cell], height)
        starts[cell] += 1
    total = 0
    for cell in range(stride * n_y):
        starts[cell] = total = total + starts[cell]
    for n in range(n_lit):
        u, v, height = load3(points, slot(lit[n]) + IN_LIGHT)
        starts[numbers[1, n]] = i = starts[numbers[1, n]] - np.uint32(1)
        numbers[0, i], places[2, i] = lit[n], height
        places[0, i], places[1, i] = (u - left) * scale, (v - top) * scale
    note_windows(lowest, n_x, n_y)
    return n_lit, (left, top, scale, n_x, n_y)


@inline
def to_cells(frame: tuple, grid: tuple, x: float, y: float, z: float) -> tuple[float, float, float]:
    """A point's place in the grid, and its height towards the light."""
    (ux, uy, uz, vx, vy, vz, lx, ly, lz), (left, top, scale, _, _) = frame, grid
    u, v = (ux * x + uy * y + uz * z - left) * scale, (vx * x + vy * y + vz * z - top) * scale
    return u, v, lx * x + ly * y + lz * z


@inline
def counter_clockwise(a: tuple, b: tuple, c: tuple) -> tuple:
    """A face's corners in that order, and whether they were not."""
    turned = (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0]) < 0
    b, c = (c, b) if turned else (b, c)
    return (a, b, c), turned


@inline
def is_under(face: tuple, u: float, v: float, height: float) -> bool:
    """Whether a point is under a `counter_clockwise` face."""
    (xa, ya, ha), (xb, yb, hb), (xc, yc, hc) = face
    # Two faces get exactly opposite values on their shared edge: no light leaks.
    wa = (xb - u) * (yc - v) - (yb - v) * (xc - u)
    wb = (xc - u) * (ya - v) - (yc - v) * (xa - u)
    wc = (xa - u) * (yb - v) - (ya - v) * (xb - u)
    over = wa * (ha - height) + wb * (hb - height) + wc * (hc - height)
    return (wa >= 0) & (wb >= 0) & (wc >= 0) & (over > 0)


@inline
def shade_under(face: tuple, grid: tuple, cells: tuple, points: np.ndarray) -> None:
    """Zero the DIFFUSE of the points under one `counter_clockwise` face."""
    (xa, ya, ha), (xb, yb, hb), (xc, yc, hc) = face
    (_, _, _, n_x, n_y), (starts, numbers, places, lowest) = grid, cells
    x0, x1, highest = (
        cell_at(least(xa, xb, xc), n_x),
        cell_at(most(xa, xb, xc), n_x),
        most(ha, hb, hc),
    )
    left_a, right_a, slope_a = _limits(xb, yb, xc, yc)
    left_b, right_b, slope_b = _limits(xc, yc, xa, ya)
    left_c, right_c, slope_c = _limits(xa, ya, xb, yb)
    for y in range(cell_at(least(ya, yb, yc), n_y), cell_at(most(ya, yb, yc), n_y) + 1):
        run_a, run_b, run_c = f32(y) * slope_a, f32(y) * slope_b, f32(y) * slope_c
        begin = np.int64(most(left_a + run_a, left_b + run_b, left_c + run_c, f32(x0)))
        end = np.int64(least(right_a + run_a, right_b + run_b, right_c + run_c, f32(x1)))
        row = y * (n_x + WINDOW)
        if (end - begin < WINDOW) & (lowest[1, at(row + least(begin, x1))] >= highest):
            continue
        stop = np.int64(starts[at(row + most(end + 1, 0))])
        for first in range(np.int64(starts[at(row + least(begin, x1))]), stop, LANES):
            under = np.int32(0)
            for lane in range(LANES):
                i = at(first + lane)
                shaded = is_under(face, places[0, i], places[1, i], places[2, i])
                under = np.int32(under | shaded << lane)
            under &= (1 << least(stop - first, LANES)) - 1
            while under:
                i = at(first + trailing_zeros(under))  # pyright: ignore[reportCallIssue]
                under &= under - 1
                points[at(slot(numbers[0, i]) + DIFFUSE)], places[2, i] = 0, NO_POINT


@plain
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
    cells = starts, numbers, places, lowest
    n_lit, grid = sort_into_cells(points, count, lit, cells)
    if n_lit == 0:
        return 0
    (_, _, scale, n_x, n_y), (ux, uy, uz, vx, vy, vz, lx, ly, lz) = grid, frame
    axes = ux, uy, uz, vx, vy, vz, lx, ly, lz
    for i in range(vertices.shape[1]):
        place = to_cells(axes, grid, vertices[0, i], vertices[1, i], vertices[2, i])
        placed[0, i], placed[1, i], placed[2, i] = place

    # A ray towards the light enters a closed part by a face that is turned from the light.
    n_suspects, away = 0, (-lx, -ly, -lz, f32(0))
    for cluster in range(len(bounds)):
        spheres = bound(bounds, cluster)
        x, y, z, radius = spheres[0]
        (u, v, height), reach = to_cells(axes, grid, x, y, z), radius * scale
        box = u - reach, u + reach, v - reach, v + reach
        if may_face(spheres, away) & may_shade(lowest, n_x, n_y, box, height + radius):
            for n in range(n_suspects, add_facing(planes, cluster, away, chosen, n_suspects)):
                face = chosen[at(n_suspects)] = chosen[at(n)]
                xs, ys = corners(placed, faces, face, 0), corners(placed, faces, face, 1)
                box, heights = (
                    (least(*xs), most(*xs), least(*ys), most(*ys)),
                    corners(placed, faces, face, 2),
                )
                n_suspects += may_shade(lowest, n_x, n_y, box, most(*heights))

    for face in chosen[:n_suspects]:
        (xa, xb, xc), (ya, yb, yc) = (
            corners(placed, faces, face, 0),
            corners(placed, faces, face, 1),
        )
        ha, hb, hc = corners(placed, faces, face, 2)
        ordered, _ = counter_clockwise((xa, ya, ha), (xb, yb, hb), (xc, yc, hc))
        shade_under(ordered, grid, cells, points)
    return n_lit
