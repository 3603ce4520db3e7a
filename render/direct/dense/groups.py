"""A mesh laid out lane by lane: a cluster's faces side by side, and a group's clusters."""

from typing import NamedTuple

import numpy as np

from ....core.compiling import at, inline
from ....core.lanes import aligned
from ....scenes.topology import in_blocks
from ...intrinsics import least, prefetch
from ..culling import CLUSTER

# The loops take this many clusters through each step in turn. A step then has no branch that waits
# on long arithmetic, which would cost as much again whenever it was guessed wrongly.
BATCH = 24


class Groups(NamedTuple):
    """Of CLUSTER clusters each."""

    corners: np.ndarray  # (n_clusters, 9 * CLUSTER): x, y and z of each of three corners
    two_sided: np.ndarray  # (n_clusters,) int32: a bit for each face
    bounds: np.ndarray  # (n_groups, 8 * CLUSTER): as in `Mesh`
    outer_bounds: np.ndarray  # (n_groups, 8): round all of those
    radius: float  # of a usual cluster


def pack_groups(
    vertices: np.ndarray, faces: np.ndarray, planes: np.ndarray, spheres: np.ndarray
) -> Groups:
    """From a `Mesh`'s first four arrays."""
    corners = aligned(len(spheres), 9 * CLUSTER)

    def gather(rows: slice) -> None:
        numbers = faces[rows].reshape(-1, CLUSTER, 3).transpose(0, 2, 1).astype(np.intp, "C")
        part = corners[rows.start // CLUSTER : rows.stop // CLUSTER].reshape(-1, 3, 3, CLUSTER)
        for axis, values in enumerate(vertices):
            part[:, :, axis] = values.take(numbers)

    in_blocks(gather, len(faces))
    sides = np.packbits(planes[:, 4 * CLUSTER :] > 0, axis=1, bitorder="little")
    whole = np.pad(spheres, ((0, -len(corners) % CLUSTER), (0, 0)), mode="edge")
    bounds = aligned(len(whole) // CLUSTER, 8 * CLUSTER)
    fields = bounds.reshape(-1, 8, CLUSTER)
    fields[:] = whole.reshape(-1, CLUSTER, 8).transpose(0, 2, 1)
    pairs = fields.reshape(-1, 2, 4, CLUSTER)
    centers = pairs[:, :, :3].mean(axis=3, keepdims=True)
    reach = np.linalg.norm(pairs[:, :, :3] - centers, axis=2) + pairs[:, :, 3]
    outer = np.dstack([centers[..., 0], reach.max(axis=2) + 1e-5]).reshape(-1, 8)
    radius = float(np.median(spheres[:, 3]))
    return Groups(corners, sides.view("<u2")[:, 0].astype(np.int32), bounds, outer, radius)


@inline
def three(rows: np.ndarray, row: int, field: int, lane: int) -> tuple[float, float, float]:
    """One lane's values of a field and of the next two."""
    i = field * CLUSTER + lane
    return rows[row, at(i)], rows[row, at(i + CLUSTER)], rows[row, at(i + 2 * CLUSTER)]


@inline
def put_three(rows: np.ndarray, row: int, field: int, lane: int, values: tuple) -> None:
    i = field * CLUSTER + lane
    rows[row, at(i)], rows[row, at(i + CLUSTER)], rows[row, at(i + 2 * CLUSTER)] = values


@inline
def list_clusters(chosen: np.ndarray, count: int, group: int, bits: int, n_clusters: int) -> int:
    """Append to `chosen` those of a group's clusters whose bit is set."""
    first = group * CLUSTER
    for lane in range(least(CLUSTER, n_clusters - first) if bits else 0):
        chosen[at(count)] = first + lane
        count += bits >> lane & 1
    return count


@inline
def lane_bound(bounds: np.ndarray, group: int, lane: int) -> tuple:
    """As `culling.bound`."""
    (x, y, z), (nx, ny, nz) = three(bounds, group, 0, lane), three(bounds, group, 4, lane)
    radius, spread = bounds[group, at(3 * CLUSTER + lane)], bounds[group, at(7 * CLUSTER + lane)]
    return (x, y, z, radius), (nx, ny, nz, spread)


@inline
def coming(clusters: np.ndarray, count: int, n: int) -> int:
    """The cluster that has place `n` in the next batch."""
    return np.int64(clusters[at(least(n + BATCH, count - 1))])  # pyright: ignore[reportReturnType]


@inline
def prefetch_fields(rows: np.ndarray, row: int, first: int, stop: int) -> None:
    for field in range(first, stop):
        prefetch(rows, row * rows.shape[1] + field * CLUSTER)
