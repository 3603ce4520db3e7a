"""Searching the eigenspace itself: the training images nearest a query."""

import numpy as np

from ..eigenspace import Eigenspace
from ..manifolds import centroid_search, illumination_manifolds, squared_distances

_DIM = 0.05  # of the usual norm: a training image this dark is not brightened further


class TrainingPoints:
    """The coordinates of an eigenspace's training images, ready to be searched."""

    def __init__(self, space: Eigenspace) -> None:
        self._space = space
        self._origin = -space.coordinates_of(np.zeros(space.mean.size, np.float32))
        # A pose's images share one factor, and a query has no such company, so under several
        # lights both are brought to unit norm here.
        self._rescale = space.normalization.mode != "none" and any(
            training.n_lights > 1 for training in space.objects
        )
        points = self._comparable(space.coordinates)
        self._points = [points[space.images_of(index)] for index in range(len(space.objects))]

    def _comparable(self, coordinates: np.ndarray) -> np.ndarray:
        if not self._rescale:
            return coordinates
        whole = coordinates + self._origin
        return whole / np.maximum(np.linalg.norm(whole, axis=1, keepdims=True), _DIM)

    def nearest(
        self, coordinates: np.ndarray, count: int, by_centroid: bool = False
    ) -> tuple[list[np.ndarray], np.ndarray]:
        """For each object, up to `count` of its images nearest each query, the nearest first;
        and the squared distance (n_queries, n_objects) to that one."""
        queries, images, least = self._comparable(coordinates), [], []
        for training, points in zip(self._space.objects, self._points, strict=True):
            if by_centroid:
                manifolds = illumination_manifolds(points, training.n_lights)
                found = centroid_search(manifolds, queries)[:, None]
            else:
                distances, found = (
                    squared_distances(queries, points),
                    np.empty((len(queries), 0), int),
                )
                for _ in range(min(count, len(points))):
                    found = np.column_stack([found, distances.argmin(axis=1)])
                    np.put_along_axis(distances, found, np.inf, axis=1)
            images.append(found)
            least.append(np.square(points[found[:, 0]] - queries).sum(axis=1))
        return images, np.stack(least, axis=1)
