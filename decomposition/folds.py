"""The folds of the pose manifold, where distant poses come close, and the k that opens them."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from .eigenspace import Eigenspace, load_eigenspace


class _Tuning(NamedTuple):
    """The two shares were fitted on every second of the twenty test objects, on three grids."""

    probes: int = 400  # training images whose surroundings are measured
    distant_steps: float = 2.5  # from here on, in steps of the grid, a pose is not a neighbour
    same_image_steps: float = 0.1  # nearer than this with all the eigenimages, by a symmetry
    clearance_share: float = 0.9  # of the clearance that all the eigenimages give
    clear_share: float = 0.95  # of the probes


_TUNING = _Tuning()


def fold_clearance(space: Eigenspace | str | Path) -> np.ndarray:
    """For each k from 1 up, the share of the training images that lie clear of every fold.

    An image's clearance is its distance from the nearest distant pose or other object, over its
    distance from the next view. It is clear if that is 1 or more, or nearly what all the
    eigenimages give. Poses that a symmetry makes the same image do not count.
    """
    space = load_eigenspace(space)
    points = np.ascontiguousarray(space.coordinates.T)
    probes = np.random.default_rng(0).permutation(points.shape[1])[: _TUNING.probes]
    objects, _ = space.image_indices()
    clear = np.zeros(space.k)
    for row in probes.tolist():
        training, rows = space.objects[objects[row]], space.images_of(objects[row])
        view, light = divmod(row - rows.start, training.n_lights)
        traces = training.rotations.reshape(-1, 9) @ training.rotations[view].ravel()
        angles = np.arccos(np.clip((traces - 1) / 2, -1, 1))
        neighbor = int(np.where(angles > 1e-6, angles, np.inf).argmin())
        distant = np.ones(points.shape[1], bool)
        distant[rows] = np.repeat(
            angles > _TUNING.distant_steps * angles[neighbor], training.n_lights
        )
        squares = np.square(points - points[:, row, None])
        for k in range(1, space.k):  # several times as fast as cumsum along this axis
            squares[k] += squares[k - 1]
        steps = squares[:, rows.start + neighbor * training.n_lights + light].clip(min=1e-30)
        distant &= squares[-1] > _TUNING.same_image_steps**2 * steps[-1]
        nearest = (squares + np.where(distant, 0, np.inf).astype(squares.dtype)).min(axis=1)
        clearance = np.sqrt(nearest / steps.astype(float))
        clear += clearance >= min(1, _TUNING.clearance_share * clearance[-1])
    return clear / len(probes)


def k_from_folds(space: Eigenspace | str | Path) -> int:
    """The fewest of the eigenimages with which 95 % of the images lie clear of every fold."""
    return int(np.argmax(fold_clearance(space) >= _TUNING.clear_share)) + 1
