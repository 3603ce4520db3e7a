"""Illumination manifolds, the two published searches over them, and the overlap test.

A pose's illumination manifold is the cluster of its images' coordinates under every light.
"""

from typing import NamedTuple

import numpy as np

from ..core import EigenposeError
from .shapes import ending_in, numbers


class Overlap(NamedTuple):
    """Entry r concerns poses r and r + 1 of a ring; the last pose is followed by the first."""

    gap: np.ndarray  # between their centroids
    forward: np.ndarray  # how far cluster r reaches from its centroid towards the next
    backward: np.ndarray  # how far cluster r + 1 reaches back

    @property
    def separated(self) -> np.ndarray:
        """Whether a plane across the gap parts the two clusters. Sufficient, not necessary."""
        return self.forward + self.backward < self.gap


def illumination_manifolds(coordinates: np.ndarray, n_lights: int) -> np.ndarray:
    """Training coordinates (n_images, k) as one cluster per pose, (n_poses, n_lights, k)."""
    coordinates = numbers(coordinates, "Coordinates")
    if coordinates.ndim != 2 or len(coordinates) % n_lights:
        raise EigenposeError(
            f"Coordinates must have the shape (n_poses * {n_lights}, k), not {coordinates.shape}."
        )
    return coordinates.reshape(-1, n_lights, coordinates.shape[-1])


def squared_distances(queries: np.ndarray, points: np.ndarray) -> np.ndarray:
    """From each of `queries` (n, k) to each of `points` (m, k), as (n, m)."""
    squares = np.einsum("ij,ij->i", points, points) - 2 * queries @ points.T
    return np.maximum(squares + np.einsum("ij,ij->i", queries, queries)[:, None], 0)


def _checked(manifolds: np.ndarray) -> np.ndarray:
    if (manifolds := numbers(manifolds, "Manifolds")).ndim != 3:
        raise EigenposeError(
            f"Manifolds must have the shape (n_poses, n_lights, k), not {manifolds.shape}; "
            "`illumination_manifolds` makes them."
        )
    return manifolds


def _as_rows(queries: np.ndarray, k: int) -> np.ndarray:
    return ending_in(queries, (k,), "Queries").reshape(-1, k)


def direct_search(manifolds: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """The training image nearest each of `queries` (n, k), as pose * n_lights + light."""
    k = (manifolds := _checked(manifolds)).shape[-1]
    return squared_distances(_as_rows(queries, k), manifolds.reshape(-1, k)).argmin(axis=1)


def centroid_search(manifolds: np.ndarray, queries: np.ndarray, clusters: int = 2) -> np.ndarray:
    """As `direct_search`, but only within the clusters whose centroids are nearest."""
    _, n_lights, k = (manifolds := _checked(manifolds)).shape
    queries = _as_rows(queries, k)
    poses = np.argsort(squared_distances(queries, manifolds.mean(axis=1)), axis=1)[:, :clusters]
    distances = np.linalg.norm(manifolds[poses] - queries[:, None, None], axis=-1)
    cluster, light = np.divmod(distances.reshape(len(queries), -1).argmin(axis=1), n_lights)
    return poses[np.arange(len(queries)), cluster] * n_lights + light


def overlap_test(manifolds: np.ndarray) -> Overlap:
    """Whether light changes the image more than a step in pose does, for each step of a ring."""
    centroids = (manifolds := _checked(manifolds)).mean(axis=1, dtype=float)
    spread = manifolds - centroids[:, None]
    steps = np.roll(centroids, -1, axis=0) - centroids
    gap = np.linalg.norm(steps, axis=1)
    towards = steps / np.where(gap > 0, gap, 1)[:, None]
    forward = np.einsum("rik,rk->ri", spread, towards).max(axis=1)
    backward = np.einsum("rik,rk->ri", np.roll(spread, -1, axis=0), -towards).max(axis=1)
    return Overlap(gap, forward, backward)
