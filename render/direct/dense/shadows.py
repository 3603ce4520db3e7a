"""Shadows. Each lit point near a cluster is tested against all of its faces at once."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from ....core.compiling import at, f32, inline, plain
from ...intrinsics import least, most, on_stack
from ..culling import CLUSTER, bound, may_face
from ..kernels import DIFFUSE, slot
from ..raster import LANES
from ..shadows import (
    NO_POINT,
    WINDOW,
    counter_clockwise,
    is_under,
    may_shade,
    shade_under,
    sort_into_cells,
    to_cells,
)
from .groups import BATCH, coming, lane_bound, list_clusters, prefetch_fields, put_three, three

_WIDTH = 9 * CLUSTER  # of a cluster's corners
_FINE = 10  # bits of a cell, in whole numbers, whose least and most the lanes find at once
_FAR = f32(2**30)
_MOST_CELLS = 30  # a cluster that spans more has so many points that its faces go one by one
_MOST_RUNS = 16 * BATCH  # of points to test; past it, likewise


@inline
def _face(faces: np.ndarray, n: int, lane: int) -> tuple:
    return three(faces, n, 0, lane), three(faces, n, 3, lane), three(faces, n, 6, lane)


@inline
def _place(
    corners: np.ndarray, cluster: int, sides: int, light: tuple, faces: np.ndarray, n: int
) -> tuple:
    """Fill row `n` with a cluster's faces. Gives a bit for each that can cast, and their box."""
    left = top = np.int32(_FAR)
    right = bottom = np.int32(-_FAR)
    (axes, grid), casting, fine = light, np.int32(0), f32(1 << _FINE)
    for lane in range(CLUSTER):
        a = to_cells(axes, grid, *three(corners, cluster, 0, lane))
        b = to_cells(axes, grid, *three(corners, cluster, 3, lane))
        c = to_cells(axes, grid, *three(corners, cluster, 6, lane))
        (a, b, c), turned = counter_clockwise(a, b, c)
        put_three(faces, n, 0, lane, a)
        put_three(faces, n, 3, lane, b)
        put_three(faces, n, 6, lane, c)
        casts = turned | (np.int32(sides & np.int32(1 << lane)) != 0)
        casting, limit = np.int32(casting | casts << lane), -_FAR if casts else _FAR
        left = least(left, np.int32(least(most(least(a[0], b[0], c[0]) * fine, limit), _FAR)))
        top = least(top, np.int32(least(most(least(a[1], b[1], c[1]) * fine, limit), _FAR)))
        right = most(right, np.int32(most(least(most(a[0], b[0], c[0]) * fine, -limit), -_FAR)))
        bottom = most(bottom, np.int32(most(least(most(a[1], b[1], c[1]) * fine, -limit), -_FAR)))
    return casting, left, right, top, bottom


@inline
def _inside(places: np.ndarray, i: int, box: tuple) -> bool:
    (left, right, top, bottom), u, v = box, places[0, at(i)], places[1, at(i)]
    return (u >= left) & (u <= right) & (v >= top) & (v <= bottom)


@inline
def _list_near(n: int, box: tuple, grid: tuple, cells: tuple, runs: np.ndarray, count: int) -> int:
    """Append to `runs` the points in a cluster's box: `n`, where two rows start, and a bit a point.

    Gives the new count of runs, or -1 if the points are too many.
    """
    (left, right, top, bottom), (_, _, _, n_x, n_y), (starts, _, places, _) = box, grid, cells
    x0, x1 = least(most(left >> _FINE, 0), n_x), least(most((right >> _FINE) + 1, 0), n_x)
    y0, y1, step = most(top >> _FINE, 0), least((bottom >> _FINE) + 1, n_y), f32(1 / (1 << _FINE))
    limits = f32(left) * step, f32(right) * step, f32(top) * step, f32(bottom) * step
    if (y1 - y0) * most(x1 - x0, 0) > _MOST_CELLS:
        return -1
    for y in range(y0, y1, 2):
        row, below = y * (n_x + WINDOW), least(y + 1, y1 - 1) * (n_x + WINDOW)
        first, second = np.int64(starts[at(row + x0)]), np.int64(starts[at(below + x0)])
        n_first = np.int64(starts[at(row + x1)]) - first
        n_second = np.int64(starts[at(below + x1)]) - second if below > row else 0
        while True:
            near = np.int32(0)
            for lane in range(LANES):
                both = (
                    _inside(places, first + lane, limits)
                    | _inside(places, second + lane, limits) << LANES
                )
                near = np.int32(near | np.int32(both) << np.int32(lane))
            taken, taken_second = least(most(n_first, 0), LANES), least(most(n_second, 0), LANES)
            bits = near & ((1 << taken) - 1 | (1 << taken_second) - 1 << LANES)
            runs[at(count), 0], runs[at(count), 1] = n, bits
            runs[at(count), 2], runs[at(count), 3] = first, second - LANES
            count += bits != 0
            if count == len(runs):
                return -1
            first, second = first + taken, second + taken_second
            n_first, n_second = n_first - taken, n_second - taken_second
            if most(n_first, n_second) <= 0:
                break
    return count


@inline
def _shade_each(
    faces: np.ndarray, n: int, casting: int, grid: tuple, cells: tuple, points: np.ndarray
) -> None:
    while casting:
        face = _face(faces, n, np.int64(trailing_zeros(casting)))  # pyright: ignore[reportCallIssue]
        casting &= casting - 1
        (xa, ya, ha), (xb, yb, hb), (xc, yc, hc) = face
        box = least(xa, xb, xc), most(xa, xb, xc), least(ya, yb, yc), most(ya, yb, yc)
        if may_shade(cells[3], grid[3], grid[4], box, most(ha, hb, hc)):
            shade_under(face, grid, cells, points)


@plain
def cast_shadows(
    corners: np.ndarray,
    two_sided: np.ndarray,
    bounds: np.ndarray,
    outer_bounds: np.ndarray,
    frame: np.ndarray,
    points: np.ndarray,
    count: int,
    chosen: np.ndarray,
    lit: np.ndarray,
    starts: np.ndarray,
    numbers: np.ndarray,
    places: np.ndarray,
    lowest: np.ndarray,
) -> int:
    """As `shadows.cast_shadows`."""
    cells = starts, numbers, places, lowest
    n_lit, grid = sort_into_cells(points, count, lit, cells)
    if n_lit == 0:
        return 0
    (_, _, scale, n_x, n_y), (ux, uy, uz, vx, vy, vz, lx, ly, lz) = grid, frame
    axes, away, n_chosen = (ux, uy, uz, vx, vy, vz, lx, ly, lz), (-lx, -ly, -lz, f32(0)), 0
    for group in range(len(bounds)):
        if not may_face(bound(outer_bounds, group), away):
            continue
        suspects = np.int32(0)
        for lane in range(CLUSTER):
            spheres = lane_bound(bounds, at(group), lane)
            x, y, z, radius = spheres[0]
            (u, v, height), reach = to_cells(axes, grid, x, y, z), radius * scale
            box = u - reach, u + reach, v - reach, v + reach
            suspect = may_face(spheres, away) & may_shade(lowest, n_x, n_y, box, height + radius)
            suspects = np.int32(suspects | suspect << lane)
        n_chosen = list_clusters(chosen, n_chosen, group, suspects, len(corners))

    faces, boxes = on_stack(BATCH, _WIDTH, np.float32), on_stack(BATCH, 5, np.int32)
    runs = on_stack(_MOST_RUNS, 4, np.int64)
    for first in range(0, n_chosen, BATCH):
        size, n_runs = least(BATCH, n_chosen - first), 0
        for n in range(size):
            prefetch_fields(corners, coming(chosen, n_chosen, first + n), 0, 3)
            cluster = at(chosen[at(first + n)])
            placed = _place(corners, cluster, two_sided[cluster], (axes, grid), faces, at(n))
            boxes[n, 0], boxes[n, 1], boxes[n, 2], boxes[n, 3], boxes[n, 4] = placed
        for n in range(size):
            prefetch_fields(corners, coming(chosen, n_chosen, first + n), 3, 9)
            box = boxes[n, 1] - 1, boxes[n, 2] + 1, boxes[n, 3] - 1, boxes[n, 4] + 1
            listed = _list_near(n, box, grid, cells, runs, n_runs)
            if listed < 0:
                _shade_each(faces, at(n), np.int64(boxes[n, 0]), grid, cells, points)
            n_runs = most(n_runs, listed)
        for run in range(n_runs):
            row, near = at(runs[run, 0]), runs[run, 1]
            while near:
                bit = trailing_zeros(near)  # pyright: ignore[reportCallIssue]
                i, near = at(runs[run, at(2 + bit // LANES)] + bit), near & near - 1
                u, v, height, under = places[0, i], places[1, i], places[2, i], np.int32(0)
                for lane in range(CLUSTER):
                    shaded = is_under(_face(faces, row, lane), u, v, height)
                    under = np.int32(under | shaded << lane)
                if under & boxes[row, 0]:
                    points[at(slot(numbers[0, i]) + DIFFUSE)], places[2, i] = 0, NO_POINT
    return n_lit
