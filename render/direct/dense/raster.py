"""Primary rays. Groups are drawn from front to back, so that hidden clusters can be passed over."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from ....core.compiling import at, f32, inline, plain
from ...intrinsics import least, most, on_stack
from ..culling import CLUSTER, bound, may_face
from ..raster import (
    DEPTH_SCALE,
    EMPTY,
    EYE,
    NEARNESS,
    PADDING,
    SCALE_X,
    SCALE_Y,
    face_edges,
    lower_keys,
    projection,
    sample_lattice,
    span,
    to_screen,
)
from ..shadows import GRID_SIZE, MOST_CELLS, NO_POINT, WINDOW, may_shade, note_windows
from .groups import (
    BATCH,
    Groups,
    coming,
    lane_bound,
    list_clusters,
    prefetch_fields,
    put_three,
    three,
)

_SLICES = 4  # of depth. What is drawn of each hides parts of the next
# The fields of a cluster's scratch: `face_edges`, whose last is the sink, and then these.
_SINK, _NEAREST, _FARTHEST, _LINE, _STOP, _BEGIN, _END, _DEPTH = range(9, 17)
_WIDTH = (_DEPTH + 1) * CLUSTER


def rasterize(
    groups: Groups,
    view: np.ndarray,
    samples: int,
    first_line: int,
    chosen: np.ndarray,
    lowest: np.ndarray,
    keys: np.ndarray,
) -> tuple[int, int, int, int]:
    """As `raster.rasterize`."""
    n_lines, width = len(keys), keys.shape[1] - PADDING
    # A usual cluster must fit into a window of cells, wherever it falls.
    across = 2 * groups.radius * max(view[SCALE_X], view[SCALE_Y] / samples)
    side = int(max(across / (WINDOW - 1), max(width, n_lines / samples) / MOST_CELLS)) + 1
    lattice, slices = sample_lattice(samples), np.empty(len(groups.bounds), np.uint8)
    _slice(groups.outer_bounds, view, slices)
    for n in range(_SLICES):
        numbers = np.flatnonzero(slices == n)
        cells = side, side * samples, first_line, n > 0, keys, lowest
        count = _choose(groups.bounds, len(groups.corners), numbers, view, *cells, chosen)
        _draw(chosen[:count], *groups[:2], view, first_line, samples, *lattice, keys)
    return 0, n_lines, 0, width


def nearest_faces(
    groups: Groups, view: np.ndarray, shape: tuple[int, int], samples: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The line, column, face and relief (z beyond the centre, in radii) of each covered sample."""
    keys = np.full((shape[0] * samples, shape[1] + PADDING), EMPTY)
    scratch = np.empty(len(groups.corners) + 1, np.uint32), np.empty((2, GRID_SIZE), np.float32)
    rasterize(groups, view, samples, 0, *scratch, keys)
    lines, columns = np.nonzero(keys != EMPTY)
    found = keys[lines, columns]
    steps = (found >> 32) / float(view[DEPTH_SCALE])
    return lines, columns, found.astype(np.uint32), steps / (1 - steps * view[NEARNESS])


@plain
def _slice(bounds: np.ndarray, view: np.ndarray, slices: np.ndarray) -> None:
    """Number the groups by depth. Those that mostly face away go last, and unseen ones beyond."""
    (x, y, z, _, _), near, far = projection(view)[2], f32(2), f32(-2)
    for i in range(len(bounds)):
        depth = x * bounds[i, 0] + y * bounds[i, 1] + z * bounds[i, 2]
        near, far = least(near, depth), most(far, depth)
    eye = view[EYE], view[EYE + 1], view[EYE + 2], view[EYE + 3]
    scale = f32(_SLICES - 1) / (far - near + f32(1e-3))
    for i in range(len(bounds)):
        (cx, cy, cz, _), (nx, ny, nz, _) = spheres = bound(bounds, i)
        number = np.int64((x * cx + y * cy + z * cz - near) * scale)
        number = _SLICES - 1 if x * nx + y * ny + z * nz > 0 else number
        slices[i] = number if may_face(spheres, eye) else _SLICES


@inline
def _note_farthest(keys: np.ndarray, cell: tuple, n_x: int, n_y: int, lowest: np.ndarray) -> None:
    """Minus the depth of each cell's farthest sample, as the height that `may_shade` expects."""
    (columns, lines), stride, width = cell, n_x + WINDOW, keys.shape[1] - PADDING
    farthest = lowest[1]
    for y in range(n_y):
        for column in range(width):
            farthest[column] = -NO_POINT
        for line in range(y * lines, least((y + 1) * lines, len(keys))):
            for column in range(width):
                depth = f32(np.int32(keys[at(line), column] >> 32))
                farthest[column] = most(farthest[column], depth)
        for x in range(n_x):
            height = NO_POINT
            for column in range(x * columns, least((x + 1) * columns, width)):
                height = least(height, -farthest[at(column)])
            lowest[0, at(y * stride + x)] = height


@plain
def _choose(
    bounds: np.ndarray,
    n_clusters: int,
    groups: np.ndarray,
    view: np.ndarray,
    columns: int,
    lines: int,
    first_line: int,
    begun: bool,
    keys: np.ndarray,
    lowest: np.ndarray,
    chosen: np.ndarray,
) -> int:
    """List the clusters of `groups` that may show, given the keys so far in cells of this size."""
    n_x, n_y = (keys.shape[1] - PADDING - 1) // columns + 1, (len(keys) - 1) // lines + 1
    for cell in range((n_x + WINDOW) * (n_y + WINDOW)):
        lowest[0, cell] = NO_POINT if begun else -NO_POINT
    if begun:
        _note_farthest(keys, (columns, lines), n_x, n_y, lowest)
    note_windows(lowest, n_x, n_y)

    camera, eye = projection(view), (view[EYE], view[EYE + 1], view[EYE + 2], view[EYE + 3])
    (scale_x, center_x), (scale_y, center_y) = camera[0][4:], camera[1][4:]
    fx, fy, fz, nearness, depth_scale = camera[2]
    per_column, per_line, top = f32(1 / columns), f32(1 / lines), f32(first_line) - f32(0.5)
    slope_x, slope_y = nearness / scale_x, nearness / scale_y
    count = 0
    for n in range(len(groups)):
        prefetch_fields(bounds, groups[least(n + 4, len(groups) - 1)], 0, 8)
        group, showing = at(groups[n]), np.int32(0)
        for lane in range(CLUSTER):
            spheres = lane_bound(bounds, group, lane)
            x, y, z, radius = spheres[0]
            column, line, _ = to_screen(camera, x, y, z)
            nearest = most(fx * x + fy * y + fz * z - radius, f32(-1.001))
            w = f32(1) / (f32(1) + nearest * nearness)
            # Off the axis, a sphere's image is longer.
            reach_x = radius * w * scale_x * (f32(1) + abs(column - center_x) * slope_x)
            reach_y = radius * w * scale_y * (f32(1) + abs(line - center_y) * slope_y)
            u, v = (column + f32(0.5)) * per_column, (line - top) * per_line
            du, dv = reach_x * per_column, reach_y * per_line
            box, peak = (u - du, u + du, v - dv, v + dv), -nearest * w * depth_scale
            shows = may_face(spheres, eye) & may_shade(lowest, n_x, n_y, box, peak)
            showing = np.int32(showing | shows << lane)
        count = list_clusters(chosen, count, np.int64(group), showing, n_clusters)
    return count


@inline
def _offset(line: float, lattice: tuple) -> float:
    """As `sample_offsets`, without the look-up, which would keep the lanes from working at once."""
    (samples, stride, modulus, per_sample, per_modulus), half = lattice, f32(0.5)
    steps = (line - samples * np.floor((line + half) * per_sample) + f32(1)) * stride + samples
    return (steps - modulus * np.floor((steps + half) * per_modulus) + half) * per_sample - half


@inline
def _set_up(
    corners: np.ndarray,
    cluster: int,
    sides: int,
    camera: tuple,
    band: tuple,
    faces: np.ndarray,
    n: int,
) -> None:
    """Fill row `n` of `faces` for a cluster, whose two-sided faces have a bit in `sides`."""
    low, high = band
    for lane in range(CLUSTER):
        a = to_screen(camera, *three(corners, cluster, 0, lane))
        b = to_screen(camera, *three(corners, cluster, 3, lane))
        c = to_screen(camera, *three(corners, cluster, 6, lane))
        edges, (xa, ya, da), (xb, yb, db), (xc, yc, dc) = face_edges(a, b, c), a, b, c
        put_three(faces, n, 0, lane, edges[:3])
        put_three(faces, n, 3, lane, edges[3:6])
        put_three(faces, n, 6, lane, edges[6:9])
        put_three(faces, n, _SINK, lane, (edges[9], least(da, db, dc), most(da, db, dc)))
        front = (xb - xa) * (yc - ya) <= (yb - ya) * (xc - xa)
        drawn = front | (np.int32(sides & np.int32(1 << lane)) != 0)
        faces[n, _LINE * CLUSTER + lane] = np.ceil(most(edges[1], low))
        faces[n, _STOP * CLUSTER + lane] = least(most(ya, yb, yc), high) if drawn else low


@inline
def _step(faces: np.ndarray, n: int, lattice: tuple, width: float) -> int:
    """Find each face's span on its next line. A low bit says it has one, a high bit more lines."""
    bits = np.int32(0)
    for lane in range(CLUSTER):
        edges = three(faces, n, 0, lane) + three(faces, n, 3, lane) + three(faces, n, 6, lane)
        line, stop, _ = three(faces, n, _LINE, lane)
        sink = faces[n, _SINK * CLUSTER + lane]
        run = span(edges + (sink,), line, _offset(line, lattice), width)  # noqa: RUF005
        put_three(faces, n, _BEGIN, lane, run)
        faces[n, _LINE * CLUSTER + lane] = line + f32(1)
        hit, more = (line < stop) & (run[0] < run[1]), line + f32(1) < stop
        bits = np.int32(bits | np.int32(hit | more << CLUSTER) << np.int32(lane))
    return bits  # pyright: ignore[reportReturnType]


@plain
def _draw(
    clusters: np.ndarray,
    corners: np.ndarray,
    two_sided: np.ndarray,
    view: np.ndarray,
    first_line: int,
    samples: int,
    stride: int,
    modulus: int,
    keys: np.ndarray,
) -> None:
    """Each lane takes a face, and goes down its lines."""
    camera, width = projection(view), f32(keys.shape[1] - PADDING)
    band = f32(first_line), f32(first_line + len(keys))
    lattice = f32(samples), f32(stride), f32(modulus), f32(1 / samples), f32(1 / modulus)
    faces = on_stack(BATCH, _WIDTH, np.float32)
    lists = on_stack(3, BATCH, np.int64)
    unfinished, hit, hits = lists[0], lists[1], lists[2]
    for first in range(0, len(clusters), BATCH):
        n_unfinished = least(BATCH, len(clusters) - first)
        for n in range(n_unfinished):
            prefetch_fields(corners, coming(clusters, len(clusters), first + n), 0, 4)
            cluster, unfinished[n] = at(clusters[at(first + n)]), n
            _set_up(corners, cluster, two_sided[cluster], camera, band, faces, at(n))
        field = 4
        while n_unfinished:
            n_hit = n_left = 0
            for k in range(n_unfinished):
                n = unfinished[at(n_left)] = hit[at(n_hit)] = unfinished[k]
                prefetch_fields(
                    corners, coming(clusters, len(clusters), first + n), field, least(field + 5, 9)
                )
                bits = _step(faces, at(n), lattice, width)
                hits[at(n_hit)] = bits & 0xFFFF
                n_hit, n_left = n_hit + (bits & 0xFFFF != 0), n_left + (bits >> CLUSTER != 0)
            n_unfinished, field = n_left, 9
            for k in range(n_hit):
                row, lanes = at(hit[k]), hits[k]
                while lanes:
                    lane = np.int64(trailing_zeros(lanes))  # pyright: ignore[reportCallIssue]
                    lanes &= lanes - 1
                    line = np.int64(faces[row, at(_LINE * CLUSTER + lane)]) - 1 - first_line
                    run, depths = three(faces, row, _BEGIN, lane), three(faces, row, _SINK, lane)
                    face = np.int64(clusters[at(first + hit[k])]) * CLUSTER + lane
                    lower_keys(keys, line, run, depths, face)
