"""The error of the published search, which takes the nearest training image, against k."""

from collections.abc import Sequence

import numpy as np

from ...render import Dataset
from ...scenes import angle_between_deg
from ..eigenspace import Eigenspace
from ..pose.search import TrainingPoints
from .unseen import some

_BATCH = 128


def errors_against_k(
    space: Eigenspace,
    queries: Sequence[Dataset],
    ks: Sequence[int] | np.ndarray,
    most: int,
) -> np.ndarray:
    """Degrees (k, query), from one pass over about `most` of the images; 180 for another object."""
    points, rotations, names, n_images = [], [], [], sum(map(len, queries))
    for dataset in queries:
        for index in some(len(dataset.chunks), -(-most * len(dataset.chunks) // n_images)).tolist():
            views, n_lights = dataset.chunks[index], dataset.n_lights
            images = dataset.read("images", views)
            masks = np.repeat(dataset.read("mask", views), n_lights, axis=0)
            singly = images.reshape(-1, 1, *images.shape[2:])
            points.append(
                space.coordinates_of(space.normalization.apply(singly, masks).vectors[:, 0])
            )
            rotations.append(np.repeat(dataset.camera_from_object[views, :3, :3], n_lights, axis=0))
            names += [dataset.name] * len(masks)
    points, rotations, errors = np.concatenate(points), np.concatenate(rotations), []
    known = np.array([training.name for training in space.objects])
    for k in map(int, ks):
        search = TrainingPoints(space.truncated(k))
        for start in range(0, len(points), _BATCH):
            rows = slice(start, start + _BATCH)
            images, distances = search.nearest(points[rows, :k], 1)
            each = [
                training.rotations[found[:, 0] // training.n_lights]
                for training, found in zip(space.objects, images, strict=True)
            ]
            best = distances.argmin(axis=1)
            found = np.array(each)[best, np.arange(len(best))]
            angles = angle_between_deg(found, rotations[rows])
            other = (known[best] != names[rows]) & np.isin(names[rows], known)
            errors.append(np.where(other, 180, angles))
    return np.concatenate(errors).reshape(len(ks), -1)
