"""The loops of `rays.py`: faces against a grid of rays, and the nearest of many instances' hits."""

import numpy as np

from ...core.compiling import at, exact, inline
from .culling import add_facing, bound, may_face
from .kernels import POSITION, slot, store3

_SLACK = 1e-6  # cells: more than rounding can move an edge


@inline
def _dot(matrix: np.ndarray, row: int, x: float, y: float, z: float) -> float:
    return matrix[row, 0] * x + matrix[row, 1] * y + matrix[row, 2] * z + matrix[row, 3]


@inline
def _cross(placed: np.ndarray, a: int, b: int) -> tuple[float, float, float]:
    """The edge from a to b. Its two faces get exactly opposite values, so no ray slips between."""
    xa, ya, wa = placed[a, 0], placed[a, 1], placed[a, 2]
    xb, yb, wb = placed[b, 0], placed[b, 1], placed[b, 2]
    return ya * wb - wa * yb, wa * xb - xa * wb, xa * yb - ya * xb


@inline
def _limits(edge: tuple) -> tuple[float, float, float]:
    """The limits that an edge sets on a row of cells y: origin + y * slope, left and right."""
    across, down, offset = edge
    per_across = -1 / across if across else 0.0
    origin, slope = (offset + max(down, 0.0)) * per_across, down * per_across
    slack = _SLACK * (1 + abs(slope))
    return (
        origin - slack if across > 0 else -np.inf,
        origin + slack if across < 0 else np.inf,
        slope,
    )


@inline
def _scaled(edge: tuple, factor: float) -> tuple[float, float, float]:
    return edge[0] * factor, edge[1] * factor, edge[2] * factor


@exact
def cast_rays(
    vertices: np.ndarray,
    faces: np.ndarray,
    planes: np.ndarray,
    bounds: np.ndarray,
    projection: np.ndarray,
    eye: np.ndarray,
    outside: bool,
    near: float,
    places: np.ndarray,
    starts: np.ndarray,
    nearest: np.ndarray,
    found: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rays that meet the mesh, with the face and depth of each. `nearest` is left infinite."""
    placed = np.empty((vertices.shape[1], 6))  # x w, y w, w, z, x, y
    for i in range(len(placed)):
        x, y, z = vertices[0, i], vertices[1, i], vertices[2, i]
        placed[i, 0], placed[i, 1] = _dot(projection, 0, x, y, z), _dot(projection, 1, x, y, z)
        placed[i, 2], placed[i, 3] = _dot(projection, 3, x, y, z), _dot(projection, 2, x, y, z)
        per_w = 1 / placed[i, 2]
        placed[i, 4], placed[i, 5] = placed[i, 0] * per_w, placed[i, 1] * per_w

    chosen, n_chosen = np.empty(len(faces), np.uint32), 0
    point = eye[0], eye[1], eye[2], eye[3]
    for cluster in range(len(bounds) if outside else 0):
        if may_face(bound(bounds, cluster), point):
            n_chosen = add_facing(planes, cluster, point, chosen, n_chosen)

    spare = at(len(places))  # where a miss is written
    count, width, height = 0, starts.shape[1] - 1 - _SLACK, len(starts) - _SLACK
    for n in range(n_chosen if outside else len(faces)):
        face = chosen[n] if outside else np.uint32(n)
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        za, zb, zc = placed[a, 3], placed[b, 3], placed[c, 3]
        left, right, top, bottom = 0.0, width, 0.0, height
        if min(za, zb, zc) > near:
            left = max(min(placed[a, 4], placed[b, 4], placed[c, 4]) - _SLACK, 0.0)
            right = min(max(placed[a, 4], placed[b, 4], placed[c, 4]) + _SLACK, width)
            top = max(min(placed[a, 5], placed[b, 5], placed[c, 5]) - _SLACK, 0.0)
            bottom = min(max(placed[a, 5], placed[b, 5], placed[c, 5]) + _SLACK, height)
        if (left > right) | (top > bottom) | (max(za, zb, zc) <= near):
            continue
        ea, eb, ec = _cross(placed, b, c), _cross(placed, c, a), _cross(placed, a, b)
        sign = np.sign(ea[0] * placed[a, 0] + ea[1] * placed[a, 1] + ea[2] * placed[a, 2])
        ea, eb, ec = _scaled(ea, sign), _scaled(eb, sign), _scaled(ec, sign)
        (left_a, right_a, slope_a), (left_b, right_b, slope_b) = _limits(ea), _limits(eb)
        left_c, right_c, slope_c = _limits(ec)
        for row in range(int(top), int(bottom) + 1):
            run_a, run_b, run_c = row * slope_a, row * slope_b, row * slope_c
            begin = min(max(left, left_a + run_a, left_b + run_b, left_c + run_c), right)
            end = max(min(right, right_a + run_a, right_b + run_b, right_c + run_c), left)
            for ray in range(starts[at(row), at(int(begin))], starts[at(row), at(int(end) + 1)]):
                x, y = places[at(ray), 0], places[at(ray), 1]
                wa, wb = ea[0] * x + ea[1] * y + ea[2], eb[0] * x + eb[1] * y + eb[2]
                wc, before = ec[0] * x + ec[1] * y + ec[2], nearest[at(ray)]
                depth = (wa * za + wb * zb + wc * zc) / (wa + wb + wc)
                # Without a branch, which would be mispredicted half of the time.
                nearer = (wa >= 0) & (wb >= 0) & (wc >= 0) & (near < depth) & (depth < before)
                target = at(ray) * at(nearer) + spare * at(not nearer)
                nearest[target], found[1, target], found[0, at(count)] = depth, face, ray
                count += nearer & (before == np.inf)

    rays, met, depths = np.empty(count, np.uint32), np.empty(count, np.uint32), np.empty(count)
    for n in range(count):
        rays[n] = hit = found[0, n]
        met[n], depths[n], nearest[hit] = found[1, hit], nearest[hit], np.inf
    return rays, met, depths


@exact
def keep_nearest(rays: np.ndarray, depth: np.ndarray, nearest: np.ndarray) -> None:
    for n in range(len(rays)):
        nearest[rays[n]] = min(nearest[rays[n]], depth[n])


@exact
def list_nearest(
    rays: np.ndarray,
    faces: np.ndarray,
    depth: np.ndarray,
    nearest: np.ndarray,
    places: np.ndarray,
    pixels: np.ndarray,
    back: np.ndarray,
    floor: np.ndarray,
    orthographic: bool,
    points: np.ndarray,
    listed: np.ndarray,
    listed_depth: np.ndarray,
) -> int:
    """List the hits that are their rays' nearest, and make `nearest` infinite again there."""
    count = 0
    for n in range(len(rays)):
        ray, d = rays[n], depth[n]
        if d == nearest[ray]:
            nearest[ray], w = np.inf, 1.0 if orthographic else d
            u, v = places[ray, 0] * w, places[ray, 1] * w
            x, y, z = _dot(back, 0, u, v, d), _dot(back, 1, u, v, d), _dot(back, 2, u, v, d)
            store3(points, slot(count) + POSITION, x, y, z)
            i = at(count)
            listed[0, i], listed[1, i], listed_depth[i] = pixels[ray], faces[n], d
            count += floor[0] * x + floor[1] * y + floor[2] * z + floor[3] >= 0
    return count
