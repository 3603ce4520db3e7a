"""The closest point of a mesh, through a binary tree of bounding boxes."""

from typing import NamedTuple

import numpy as np

from ...core.compiling import exact

_LEAF = 4  # triangles
_MORTON_BITS = 10


class Closest(NamedTuple):
    distance: np.ndarray  # (n,), the reach where nothing is nearer
    face: np.ndarray  # (n,), -1 where nothing is within reach
    weights: np.ndarray  # (n, 3), barycentric


class TriangleTree:
    """Node i has children 2i and 2i + 1, and the leaves follow a Morton curve."""

    def __init__(self, triangles: np.ndarray) -> None:
        """`triangles` (n, 3, 3) have area, and lie within the cube from -1 to 1."""
        a, b, c = triangles.swapaxes(0, 1)
        low, high = np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c)
        cells = ((low + high + 2) / 4 * (2**_MORTON_BITS - 1)).astype(np.int64)
        spread = sum((np.arange(2**_MORTON_BITS) >> i & 1) << 3 * i for i in range(_MORTON_BITS))
        self._order = np.argsort(np.take(spread, cells) @ (4, 2, 1), kind="stable")
        self._triangles = np.ascontiguousarray(triangles[self._order])
        starts = np.arange(0, len(triangles), _LEAF)
        level = np.full((1 << (len(starts) - 1).bit_length(), 6), np.inf)
        # A box is its lowest corner and minus its highest, so that one minimum joins two boxes.
        level[: len(starts)] = np.minimum.reduceat(np.hstack([low, -high])[self._order], starts)
        levels = [level]
        while len(level) > 1:
            levels.append(level := np.minimum(level[::2], level[1::2]))
        self._boxes = np.concatenate([level, *levels[::-1]])

    def closest(self, points: np.ndarray, reach: float) -> Closest:
        n = len(points)
        found = Closest(np.empty(n), np.full(n, -1, np.int64), np.zeros((n, 3)))
        points = np.ascontiguousarray(points, float)
        _descend(self._boxes, self._triangles, points, float(reach), np.empty(64, np.int64), *found)
        return found._replace(face=np.where(found.face < 0, -1, self._order[found.face]))


@exact
def _to_box(boxes: np.ndarray, node: int, x: float, y: float, z: float) -> float:
    dx = max(boxes[node, 0] - x, x + boxes[node, 3], 0.0)
    dy = max(boxes[node, 1] - y, y + boxes[node, 4], 0.0)
    dz = max(boxes[node, 2] - z, z + boxes[node, 5], 0.0)
    return dx * dx + dy * dy + dz * dz


@exact
def _to_triangle(t: np.ndarray, f: int, x: float, y: float, z: float) -> tuple[float, float, float]:
    """The squared distance, and the weights of the second and third corners."""
    px, py, pz = x - t[f, 0, 0], y - t[f, 0, 1], z - t[f, 0, 2]
    ax, ay, az = t[f, 1, 0] - t[f, 0, 0], t[f, 1, 1] - t[f, 0, 1], t[f, 1, 2] - t[f, 0, 2]
    bx, by, bz = t[f, 2, 0] - t[f, 0, 0], t[f, 2, 1] - t[f, 0, 1], t[f, 2, 2] - t[f, 0, 2]
    aa, bb = ax * ax + ay * ay + az * az, bx * bx + by * by + bz * bz
    ab = ax * bx + ay * by + az * bz
    pa, pb = px * ax + py * ay + pz * az, px * bx + py * by + pz * bz
    u, v, whole = pa * bb - pb * ab, pb * aa - pa * ab, aa * bb - ab * ab
    if u > 0 and v > 0 and u + v < whole:
        u, v = u / whole, v / whole
    else:  # the nearest of the three edges' closest points
        s, r = min(max(pa / aa, 0.0), 1.0), min(max(pb / bb, 0.0), 1.0)
        w = min(max((pb - pa + aa - ab) / (aa + bb - 2 * ab), 0.0), 1.0)
        first, second = s * (s * aa - 2 * pa), r * (r * bb - 2 * pb)
        third = (1 - w) * ((1 - w) * aa + 2 * w * ab - 2 * pa) + w * (w * bb - 2 * pb)
        u, v = (s, 0.0) if first < second else (0.0, r)
        if third < min(first, second):
            u, v = 1 - w, w
    dx, dy, dz = px - u * ax - v * bx, py - u * ay - v * by, pz - u * az - v * bz
    return dx * dx + dy * dy + dz * dz, u, v


@exact
def _descend(
    boxes: np.ndarray,
    triangles: np.ndarray,
    points: np.ndarray,
    reach: float,
    stack: np.ndarray,
    distances: np.ndarray,
    faces: np.ndarray,
    weights: np.ndarray,
) -> None:
    first_leaf = len(boxes) // 2
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        best, depth = reach * reach, 1
        stack[0] = 1
        while depth:
            depth -= 1
            node = stack[depth]
            if _to_box(boxes, node, x, y, z) >= best:
                continue
            if node < first_leaf:
                left = 2 * node
                right_first = _to_box(boxes, left + 1, x, y, z) < _to_box(boxes, left, x, y, z)
                stack[depth], stack[depth + 1] = left + 1 - right_first, left + right_first
                depth += 2
                continue
            start = (node - first_leaf) * _LEAF
            for face in range(start, min(start + _LEAF, len(triangles))):
                squared, u, v = _to_triangle(triangles, face, x, y, z)
                if squared < best:
                    best, faces[i] = squared, face
                    weights[i, 0], weights[i, 1], weights[i, 2] = 1 - u - v, u, v
        distances[i] = np.sqrt(best)
