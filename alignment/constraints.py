"""What a photograph asks of a pose: that edges, depths and matched points be where it shows them,
and that the object rest on the floor that it shows.

Each constraint is a column of `Constraints.jacobian`: how its residual changes with a turn about
the object's centre (3), a shift across the image (2), and a relative change of distance.
"""

from typing import NamedTuple

import numpy as np

from ..core.compiling import at, f32, fast
from .aspects import STRENGTH
from .evidence import HIDDEN, edge_of, moved, place, project, turned
from .outlines import N_INNER, N_OUTLINE
from .steps import image_pull, set_jacobian

SAMPLES = 15  # along each search line
LINES = N_OUTLINE + N_INNER
_EDGELESS = f32(0.12)  # what a change of colour is worth where no edge is seen
_NO_MATCH = f32(0.3)  # the evidence that a line must beat to be half trusted
_REST_TILT, _REST_GAP = f32(0.07), f32(0.15)  # standard deviations, in radians and radii


class Constraints(NamedTuple):
    """Working memory. Residuals are in standard deviations, or in steps along a line."""

    jacobian: np.ndarray  # (6, n)
    wanted: np.ndarray  # (n,) the change that each asks for
    weight: np.ndarray  # (n,) before outliers are discounted
    lines: np.ndarray  # (4, LINES): x, y and the unit normal in the image
    places: np.ndarray  # (SAMPLES, LINES) uint32
    offsets: np.ndarray  # (SAMPLES, LINES): of each sample's pixel along its line
    chances: np.ndarray  # (SAMPLES, LINES): that its colour is the object's
    support: np.ndarray  # (SAMPLES, LINES): that the edge is there

    @classmethod
    def with_room(cls, n: int) -> "Constraints":
        shapes = (6, LINES + n), LINES + n, LINES + n, (4, LINES), *[(SAMPLES, LINES)] * 4
        kinds = [np.float32] * 4 + [np.uint32] + [np.float32] * 3
        return cls(*map(np.zeros, shapes, kinds))


@fast
def add_lines(
    c: Constraints,
    edges: np.ndarray,
    first: int,
    n: int,
    start: int,
    pose: tuple,
    frame: tuple,
    step: float,
    share: float,
) -> None:
    """Lay `n` search lines, from constraint `start` on, across the edge points from `first` on."""
    jacobian, lines, weight = c.jacobian, c.lines, c.weight
    for k in range(n):
        i, j = at(first + k), at(start + k)
        point = moved(pose, edges[0, i], edges[1, i], edges[2, i])
        nx, ny, _ = turned(pose, edges[3, i], edges[4, i], edges[5, i])
        scale = f32(1) / np.sqrt(nx * nx + ny * ny + f32(1e-12))
        nx, ny = nx * scale, ny * scale
        lines[0, j], lines[1, j] = project(frame, *point)
        lines[2, j], lines[3, j], weight[j] = nx, ny, share * edges[STRENGTH, i]
        set_jacobian(jacobian, j, pose, point, image_pull(frame, point, nx / step, ny / step))


@fast
def read_lines(
    c: Constraints,
    marks: np.ndarray,
    table: np.ndarray,
    n_outline: int,
    n: int,
    frame: tuple,
    step: float,
    color_step: float,
    gate: float,
) -> None:
    """Find how well each place on each line would do as its edge: the image should have an edge of
    the same direction there and, on the outline, the object's colours on the inner side only."""
    xs, ys, normals_x, normals_y = c.lines[0], c.lines[1], c.lines[2], c.lines[3]
    for j in range(SAMPLES):
        places, offsets, chances, support = c.places[j], c.offsets[j], c.chances[j], c.support[j]
        gap = f32(j - SAMPLES // 2) * step
        for i in range(n):
            x = np.floor(xs[i] + gap * normals_x[i] + f32(0.5))
            y = np.floor(ys[i] + gap * normals_y[i] + f32(0.5))
            places[i] = place(frame, x, y)
            offsets[i] = ((x - xs[i]) * normals_x[i] + (y - ys[i]) * normals_y[i]) / step
        for i in range(n):
            places[i] = marks[places[i]]
        for i in range(n):
            chances[i] = table[places[i] & 255]
        for i in range(n):
            strength, cos2, sin2 = edge_of(places[i])
            nx, ny = normals_x[i], normals_y[i]
            along = max(cos2 * (nx * nx - ny * ny) + sin2 * f32(2) * nx * ny, f32(0))
            seen = (places[i] & 255) != HIDDEN
            support[i] = (strength * along * along + _EDGELESS) ** 2 if seen else f32(0)
    for j in range(SAMPLES):
        near_in, far_in = c.chances[max(j - 1, 0)], c.chances[max(j - 2, 0)]
        near_out, far_out = c.chances[min(j + 1, SAMPLES - 1)], c.chances[min(j + 2, SAMPLES - 1)]
        support = c.support[j]
        for i in range(n_outline):
            fall = f32(0.5) * (near_in[i] + far_in[i] - near_out[i] - far_out[i])
            shown = f32(1) + gate * (f32(0.5) * (near_in[i] + far_in[i]) ** 2 - f32(1))
            support[i] *= f32(0.35) * (f32(1) + color_step * fall) ** 4 * shown
        for i in range(n_outline, n):
            support[i] *= f32(1) + gate * (f32(2) * far_in[i] * far_out[i] - f32(1))


@fast
def match_lines(
    c: Constraints, n: int, predicted: np.ndarray, reach: float, trust: np.ndarray
) -> None:
    """Set what each line wants to the mean of its supported places within `reach` steps of where
    the pose now puts its edge, and its `trust` by how much support there is."""
    wanted = c.wanted
    wanted[:n] = trust[:n] = 0
    for j in range(SAMPLES):
        offsets, support = c.offsets[j], c.support[j]
        for i in range(n):
            bell = max(f32(1) - ((offsets[i] - predicted[i]) / reach) ** 2, f32(0)) ** 2
            trust[i] += support[i] * bell
            wanted[i] += support[i] * bell * offsets[i]
    for i in range(n):
        wanted[i] /= trust[i] + f32(1e-9)
        trust[i] = c.weight[i] * trust[i] / (trust[i] + _NO_MATCH)


@fast
def add_depths(
    c: Constraints,
    surface: np.ndarray,
    start: int,
    pose: tuple,
    frame: tuple,
    depth: np.ndarray,
    radius: float,
    spread: float,
    share: float,
) -> None:
    """Ask that each surface point's tangent plane hold the measured point on its ray."""
    for k in range(len(surface)):
        x, y, z = point = moved(pose, surface[k, 0], surface[k, 1], surface[k, 2])
        nx, ny, nz = turned(pose, surface[k, 3], surface[k, 4], surface[k, 5])
        measured = depth[place(frame, *project(frame, x, y, z))] / radius
        near = measured > 0 and abs(measured - z) < 8 * spread
        c.wanted[start + k] = (
            (measured / z - 1) * (nx * x + ny * y + nz * z) / spread if near else 0
        )
        c.weight[start + k] = share * near
        set_jacobian(c.jacobian, start + k, pose, point, (nx / spread, ny / spread, nz / spread))


@fast
def add_matches(
    c: Constraints, matches: np.ndarray, start: int, pose: tuple, frame: tuple, spread: float
) -> None:
    """Ask that points land on pixels. A match is x, y, z, its pixel's x and y, and a weight."""
    for k in range(len(matches)):
        point = moved(pose, matches[k, 0], matches[k, 1], matches[k, 2])
        pixel = project(frame, *point)
        for axis in range(2):
            i = start + 2 * k + axis
            c.wanted[i], c.weight[i] = (matches[k, 3 + axis] - pixel[axis]) / spread, matches[k, 5]
            pull = image_pull(frame, point, f32(1 - axis) / spread, f32(axis) / spread)
            set_jacobian(c.jacobian, i, pose, point, pull)


@fast
def add_rest(c: Constraints, floor: np.ndarray, start: int, pose: tuple, weight: float) -> None:
    """Ask that the object lie on a plane in its nearest stable pose, in four constraints.

    The first row of `floor` is the plane's upward normal and level. The others are each stable
    pose's up in the unit frame, and the height of that frame's origin.
    """
    up, best, nearest = (floor[0, 0], floor[0, 1], floor[0, 2]), f32(-2), 1
    for rest in range(1, len(floor)):
        x, y, z = turned(pose, floor[rest, 0], floor[rest, 1], floor[rest, 2])
        cosine = x * up[0] + y * up[1] + z * up[2]
        best, nearest = (cosine, rest) if cosine > best else (best, nearest)
    own = turned(pose, floor[nearest, 0], floor[nearest, 1], floor[nearest, 2])
    tip = own[0] + pose[9], own[1] + pose[10], own[2] + pose[11]
    for k in range(3):
        pull = f32(k == 0) / _REST_TILT, f32(k == 1) / _REST_TILT, f32(k == 2) / _REST_TILT
        set_jacobian(c.jacobian, start + k, pose, tip, pull)
        c.jacobian[3:, start + k], c.wanted[start + k] = 0, (up[k] - own[k]) / _REST_TILT
    pull = up[0] / _REST_GAP, up[1] / _REST_GAP, up[2] / _REST_GAP
    set_jacobian(c.jacobian, start + 3, pose, (pose[9], pose[10], pose[11]), pull)
    height = up[0] * pose[9] + up[1] * pose[10] + up[2] * pose[11] - floor[0, 3]
    c.wanted[start + 3] = gap = (floor[nearest, 3] - height) / _REST_GAP
    # Far from resting, the object is held or leans on something.
    squares = (f32(2) - f32(2) * best) / _REST_TILT**2 + gap * gap
    c.weight[start : start + 4] = weight * (squares < f32(25))
