"""Orders of faces in which each cluster, and each group of clusters, is close together."""

import numpy as np

from ...scenes.topology import in_blocks
from .culling import CLUSTER

_RUN = 2**12  # faces that are sorted again among themselves


def spatial_order(
    points: np.ndarray, faces: np.ndarray, classes: np.ndarray | int = 0
) -> np.ndarray:
    """An order of faces in the unit sphere that keeps each class's neighbours together: Morton's.

    `points` are (3, n), and there are at most eight classes.
    """
    cells = np.arange(1024)
    spread = sum(((cells >> bit) & 1) << (3 * bit) for bit in range(10))
    x, y, z = np.take(spread, ((points + 1) * 511.5).astype(np.intp), mode="clip")
    keys = (x | y << 1 | z << 2).take(faces[:, 0]) | np.int64(classes) << 30
    return np.sort(keys << 30 | np.arange(len(faces))) & (2**30 - 1)


def dense_order(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """With tight clusters of like faces: in `dense/`, one long face would slow all its cluster."""
    lengths, middles = np.empty(len(faces), np.float32), np.empty((3, len(faces)), np.float32)

    def measure(rows: slice) -> None:
        corners = vertices.take(faces[rows].T, axis=1)
        low, high = corners.min(axis=1), corners.max(axis=1)
        lengths[rows], middles[:, rows] = (high - low).max(axis=0), (low + high) / 2

    in_blocks(measure, len(faces))
    usual = max(np.median(lengths[::17]), 1e-9)
    classes = (np.frexp(lengths / usual)[1] - 1 >> 1).clip(0, 7)  # one for each factor of four
    order = spatial_order(vertices, faces, classes)
    runs = order[: len(order) // _RUN * _RUN]
    in_blocks(lambda rows: _halve_runs(runs[rows], middles), len(runs), 8 * _RUN)
    return order


def _halve_runs(order: np.ndarray, middles: np.ndarray) -> None:
    """Sort each run along its longest side, then each half along its own, down to clusters."""
    places, size = middles.take(order, axis=1), _RUN
    while size > CLUSTER:
        runs = places.reshape(3, -1, size)
        some = np.ascontiguousarray(runs[..., :: size // 16].swapaxes(1, 2))
        along = runs[np.ptp(some, axis=1).argmax(axis=0), np.arange(runs.shape[1])]
        keys = ((along + 1.01) * 2**17).astype(np.int32) * _RUN + np.arange(size, dtype=np.int32)
        keys.sort()
        moves = ((keys & (_RUN - 1)) + np.arange(0, len(order), size)[:, None]).ravel()
        places, order[:], size = places.take(moves, axis=1), order.take(moves), size // 2
