"""The folds of the pose manifold, where distant poses come close, and the k that opens them."""

from pathlib import Path

import numpy as np

from .eigenspace import Eigenspace, load_eigenspace

_PROBES = 400  # training images whose surroundings are measured
_DISTANT_STEPS = 2.5  # from here on, in steps of the grid, a pose is not a neighbour
_LEAST_CLEAR = 0.99  # of the probes


def fold_clearance(space: Eigenspace | str | Path) -> np.ndarray:
    """For each k from 1 up, the share of the training images that lie clear of every fold.

    An image is clear if all distant poses, and all other objects, are farther from it than the
    next view is. Those that all the eigenimages together cannot tell from it, as a symmetry
    makes them, do not count: no k would open such a fold.
    """
    space = load_eigenspace(space)
    points = np.ascontiguousarray(space.coordinates.T)
    probes = np.random.default_rng(0).permutation(points.shape[1])[:_PROBES]
    objects, _ = space.image_indices()
    clear = np.zeros(space.k)
    for row in probes.tolist():
        training, rows = space.objects[objects[row]], space.images_of(objects[row])
        view, light = divmod(row - rows.start, training.n_lights)
        traces = training.rotations.reshape(-1, 9) @ training.rotations[view].ravel()
        angles = np.arccos(np.clip((traces - 1) / 2, -1, 1))
        neighbor = int(np.where(angles > 1e-6, angles, np.inf).argmin())
        distant = np.ones(points.shape[1], bool)
        distant[rows] = np.repeat(angles > _DISTANT_STEPS * angles[neighbor], training.n_lights)
        step = rows.start + neighbor * training.n_lights + light
        # How much farther each image is than the next view, as the eigenimages are added.
        margins = np.square(points - points[:, row, None])
        margins -= margins[:, step, None].copy()
        for k in range(1, space.k):
            margins[k] += margins[k - 1]
        clear += ~((margins <= 0) & (distant & (margins[-1] > 0))).any(axis=1)
    return clear / len(probes)


def k_from_folds(space: Eigenspace | str | Path) -> int:
    """The fewest of the eigenimages with which 99 % of the images lie clear of every fold."""
    return int(np.argmax(fold_clearance(space) >= _LEAST_CLEAR)) + 1
