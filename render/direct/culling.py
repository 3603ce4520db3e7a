"""Finding the faces that a ray can meet first, a cluster of neighbours at a time."""

import numpy as np

from ...core.compiling import at, f32, inline

CLUSTER = 16  # faces


def spatial_order(points: np.ndarray) -> np.ndarray:
    """An order of points in the unit sphere that keeps neighbours together: Morton's."""
    cells = np.arange(1024)
    spread = sum(((cells >> bit) & 1) << (3 * bit) for bit in range(10))
    x, y, z = np.take(spread, ((points.T + 1) * 511.5).astype(np.intp), mode="clip")
    return np.sort((x | y << 1 | z << 2) << 32 | np.arange(len(points))) & 0xFFFFFFFF


def pack_clusters(
    corners: np.ndarray, normals: np.ndarray, closed: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The planes of whole clusters of faces, and a bound on each cluster.

    A cluster's planes are CLUSTER values each of normal x, y and z, offset, and a bias that is
    huge for a face with two sides. Its bound is a sphere round its corners (centre, radius) and
    one round its normals.
    """
    offsets = -np.einsum("ni,ni->n", normals, corners[0])
    planes = np.column_stack([normals, offsets, np.where(closed, 0, 1e30)])
    planes = planes.reshape(-1, CLUSTER, 5).transpose(0, 2, 1)
    bounds = []
    for points in (corners.reshape(3, -1, CLUSTER, 3), normals.reshape(1, -1, CLUSTER, 3)):
        points = np.ascontiguousarray(points.transpose(0, 2, 3, 1), np.float32)
        points = points.reshape(-1, 3, len(planes))
        center = (points.min(axis=0) + points.max(axis=0)) / 2
        bounds += [*center, np.sqrt(((points - center) ** 2).sum(axis=1).max(axis=0)) + 1e-5]
    bounds[-1] = np.where(closed.reshape(-1, CLUSTER).all(axis=1), bounds[-1], 4)
    return planes.reshape(len(planes), -1), np.transpose(bounds)


@inline
def may_face(bounds: np.ndarray, cluster: int, x: float, y: float, z: float, w: float) -> bool:
    """Whether any face of a cluster may be turned to the homogeneous point (x, y, z, w)."""
    x, y, z = x - w * bounds[cluster, 0], y - w * bounds[cluster, 1], z - w * bounds[cluster, 2]
    along = x * bounds[cluster, 4] + y * bounds[cluster, 5] + z * bounds[cluster, 6]
    return along + np.sqrt(x * x + y * y + z * z) * bounds[cluster, 7] + w * bounds[cluster, 3] > 0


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
