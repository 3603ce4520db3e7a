"""Exact shadows of a distant light.

Its rays are parallel, so they are points in a plane across the light. The lit points are sorted
into a grid on that plane, and each cell notes its lowest point. Most triangles lie below that
wherever they fall, and are settled by one look-up; the rest are tested against the points.
"""

import numpy as np

from .kernels import BLOCK, DIFFUSE, IN_LIGHT, at, exact, f32, faces_towards, inline, load3, slot

_POINTS_PER_CELL = 4.0
_WINDOW = 3  # cells a side that one look-up covers
_NONE = f32(1e30)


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
def _bounds(xa: float, ya: float, xb: float, yb: float) -> tuple[float, float, float]:
    """The limits that an edge sets on a row of cells y: origin + y * slope, left and right.

    A counter-clockwise face lies left of its rising edges and right of its falling ones.
    """
    rise = yb - ya
    slope = (xb - xa) / rise if abs(rise) > f32(0.01) else f32(0)
    origin, slack = xa - ya * slope, f32(0.01) + f32(1e-4) * abs(slope)
    left = origin + min(slope, f32(0)) - slack if rise < f32(-0.01) else -_NONE
    right = origin + max(slope, f32(0)) + slack if rise > f32(0.01) else _NONE
    return left, right, slope


@exact
def cast_shadows(
    vertices: np.ndarray,
    faces: np.ndarray,
    planes: np.ndarray,
    frame: np.ndarray,
    points: np.ndarray,
    count: int,
    placed: np.ndarray,
    chosen: np.ndarray,
    lit: np.ndarray,
    following: np.ndarray,
    heads: np.ndarray,
    lowest: np.ndarray,
) -> int:
    """List in `lit` the points that face the light, and zero the DIFFUSE of those in shadow."""
    n_lit, left, right, top, bottom = _list_lit(points, count, lit)
    if n_lit == 0:
        return 0
    span_x, span_y = right - left + f32(1e-4), bottom - top + f32(1e-4)
    scale = f32(
        min(np.sqrt(n_lit / _POINTS_PER_CELL / (span_x * span_y)), 512 / max(span_x, span_y))
    )
    n_x, n_y = int(span_x * scale) + 1, int(span_y * scale) + 1
    stride = n_x + _WINDOW
    n_cells = stride * (n_y + _WINDOW)
    for cell in range(n_cells):
        heads[cell], lowest[0, cell] = -1, _NONE
    for n in range(n_lit):
        i = slot(lit[n]) + IN_LIGHT
        u, v, height = load3(points, i)
        u, v = (u - left) * scale, (v - top) * scale
        points[at(i)], points[at(i + BLOCK)] = u, v
        cell = at(np.int64(v) * stride + np.int64(u))
        following[lit[n]], heads[cell] = heads[cell], lit[n]
        lowest[0, cell] = min(lowest[0, cell], height)
    for cell in range(stride * n_y):
        least = _NONE
        for dy in range(_WINDOW):
            for dx in range(_WINDOW):
                least = min(least, lowest[0, at(cell + dy * stride + dx)])
        lowest[1, cell] = least

    for i in range(vertices.shape[1]):
        x, y, z = vertices[0, i], vertices[1, i], vertices[2, i]
        placed[i, 0] = (frame[0, 0] * x + frame[0, 1] * y + frame[0, 2] * z - left) * scale
        placed[i, 1] = (frame[1, 0] * x + frame[1, 1] * y + frame[1, 2] * z - top) * scale
        placed[i, 2] = frame[2, 0] * x + frame[2, 1] * y + frame[2, 2] * z

    # A ray towards the light enters a closed part by a face that is turned from the light.
    n_faces = faces_towards(planes, -frame[2, 0], -frame[2, 1], -frame[2, 2], f32(0), chosen)
    n_suspects = 0
    for n in range(n_faces):
        face = chosen[n]
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        xa, xb, xc, ya, yb, yc = (
            placed[a, 0], placed[b, 0], placed[c, 0], placed[a, 1], placed[b, 1], placed[c, 1],
        )  # fmt: skip
        x0, y0 = _cell(min(xa, xb, xc), n_x), _cell(min(ya, yb, yc), n_y)
        x1, y1 = max(xa, xb, xc), max(ya, yb, yc)
        large = (x1 >= f32(x0 + _WINDOW)) | (y1 >= f32(y0 + _WINDOW))
        above = max(placed[a, 2], placed[b, 2], placed[c, 2]) > lowest[1, at(y0 * stride + x0)]
        chosen[at(n_suspects)] = face
        n_suspects += (large | above) & (x1 >= 0) & (y1 >= 0)

    for n in range(n_suspects):
        face = chosen[n]
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        xa, ya, xb, yb = placed[a, 0], placed[a, 1], placed[b, 0], placed[b, 1]
        xc, yc, ha, hb, hc = placed[c, 0], placed[c, 1], placed[a, 2], placed[b, 2], placed[c, 2]
        area = (xb - xa) * (yc - ya) - (yb - ya) * (xc - xa)
        if area < 0:
            xb, yb, hb, xc, yc, hc, area = xc, yc, hc, xb, yb, hb, -area
        x0, x1 = _cell(min(xa, xb, xc), n_x), _cell(max(xa, xb, xc), n_x)
        y0, y1 = _cell(min(ya, yb, yc), n_y), _cell(max(ya, yb, yc), n_y)
        highest = max(ha, hb, hc)
        # The face's plane, raised to its highest over a cell. A sliver's is too uncertain.
        climb_x, climb_y, base = f32(0), f32(0), highest
        if area > f32(0.1):
            climb_x = ((hb - ha) * (yc - ya) - (hc - ha) * (yb - ya)) / area
            climb_y = ((hc - ha) * (xb - xa) - (hb - ha) * (xc - xa)) / area
            base = ha + max(climb_x, f32(0)) + max(climb_y, f32(0)) + f32(1e-4)
        left_a, right_a, slope_a = _bounds(xb, yb, xc, yc)
        left_b, right_b, slope_b = _bounds(xc, yc, xa, ya)
        left_c, right_c, slope_c = _bounds(xa, ya, xb, yb)
        for y in range(y0, y1 + 1):
            run_a, run_b, run_c = f32(y) * slope_a, f32(y) * slope_b, f32(y) * slope_c
            begin = np.int64(max(left_a + run_a, left_b + run_b, left_c + run_c, f32(x0)))
            end = np.int64(min(right_a + run_a, right_b + run_b, right_c + run_c, f32(x1)))
            if (end - begin < _WINDOW) & (lowest[1, at(y * stride + min(begin, x1))] >= highest):
                continue
            row_base = base + (f32(y) - ya) * climb_y
            for x in range(begin, end + 1):
                cell = at(y * stride + x)
                if lowest[0, cell] >= min(highest, row_base + (f32(x) - xa) * climb_x):
                    continue
                point = heads[cell]
                while point >= 0:
                    i = slot(point)
                    u, v, height = load3(points, i + IN_LIGHT)
                    # Two faces get exactly opposite values on their shared edge: no light leaks.
                    wa = (xb - u) * (yc - v) - (yb - v) * (xc - u)
                    wb = (xc - u) * (ya - v) - (yc - v) * (xa - u)
                    wc = (xa - u) * (yb - v) - (ya - v) * (xb - u)
                    over = wa * (ha - height) + wb * (hb - height) + wc * (hc - height)
                    clear = (min(wa, wb, wc) < 0) | (over <= 0)
                    points[at(i + DIFFUSE)] *= f32(clear)
                    point = following[at(point)]
    return n_lit
