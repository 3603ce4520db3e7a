"""Finding the faces that a ray can meet first, a cluster of neighbours at a time."""

import numpy as np

from ...core.compiling import at, f32, inline
from ...scenes.topology import cross, dot

CLUSTER = 16  # faces


def by_lane(array: np.ndarray) -> np.ndarray:
    """Whole clusters of faces' values (n, ...) as (reversed ..., CLUSTER, n_clusters).

    NumPy is quickest along a long last axis.
    """
    return np.ascontiguousarray(array.reshape(-1, CLUSTER, *array.shape[1:]).T)


def face_normals(corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From corners (axis, corner, ...), unit normals (axis, ...) and doubled areas."""
    normals = cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    doubled_areas = np.maximum(np.sqrt(dot(normals, normals)), 1e-30)
    return normals / doubled_areas, doubled_areas


def pack_clusters(
    corners: np.ndarray, normals: np.ndarray, closed: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The planes of whole clusters of faces, and a bound on each, from arrays `by_lane`.

    A cluster's planes are CLUSTER values each of normal x, y and z, offset, and a bias that is
    huge for a face with two sides. Its bound is a sphere round its corners (centre, radius) and
    one round its normals.
    """
    offsets, biases = -dot(normals, corners[:, 0]), np.where(closed, 0, 1e30)
    planes = np.concatenate([*normals, offsets, biases], dtype=np.float32)
    bounds = []
    for points in (corners.reshape(3, 3 * CLUSTER, -1), normals):
        points = points.astype(np.float32)
        center = (points.min(axis=1) + points.max(axis=1)) / 2
        points -= center[:, None]
        bounds += [*center, np.sqrt(dot(points, points).max(axis=0)) + 1e-5]
    bounds[-1] = np.where(closed.all(axis=0), bounds[-1], 4)
    return planes.T, np.transpose(bounds)


@inline
def bound(bounds: np.ndarray, i: int) -> tuple:
    """A cluster's two spheres."""
    around = bounds[i, 0], bounds[i, 1], bounds[i, 2], bounds[i, 3]
    return around, (bounds[i, 4], bounds[i, 5], bounds[i, 6], bounds[i, 7])


@inline
def may_face(spheres: tuple, point: tuple) -> bool:
    """Whether any face within a `bound` may be turned to the homogeneous point."""
    ((cx, cy, cz, radius), (nx, ny, nz, spread)), (x, y, z, w) = spheres, point
    x, y, z = x - w * cx, y - w * cy, z - w * cz
    return x * nx + y * ny + z * nz + np.sqrt(x * x + y * y + z * z) * spread + w * radius > 0


@inline
def add_facing(
    planes: np.ndarray, cluster: int, point: tuple, chosen: np.ndarray, count: int
) -> int:
    """Append to `chosen` the cluster's faces that are turned to the point, or have two sides."""
    x, y, z, w = point
    for k in range(CLUSTER):
        side = planes[cluster, k] * x + planes[cluster, CLUSTER + k] * y
        side += planes[cluster, 2 * CLUSTER + k] * z + planes[cluster, 3 * CLUSTER + k] * w
        chosen[at(count)] = cluster * CLUSTER + k
        count += side + planes[cluster, 4 * CLUSTER + k] > f32(0)
    return count
