"""The subspace in which pose changes the image most, and light and noise least.

It is Fisher's discriminant with one class for each view, sought among the principal eigenimages.
"""

from dataclasses import replace

import numpy as np

from .eigenspace import Eigenspace
from .solving import fixed_signs

# The noise in every direction, as a share of the mean variance that light causes. Fitted on every
# second of the twenty test objects, at ring:36 under healpix:2.
_NOISE = 0.1


def pool_size(k: int) -> int:
    """The principal eigenimages among which `k` discriminative ones are sought."""
    return max(96, 2 * k)


def discriminative(space: Eigenspace) -> Eigenspace:
    """The same span, in an orthonormal basis whose first images best tell the poses apart.

    With one image to a view, nothing varies with light and the principal basis is that one.
    """
    from scipy.linalg import eigh

    if all(training.n_lights == 1 for training in space.objects):
        return space
    points, (_, views) = space.coordinates.astype(float), space.image_indices()
    counts = np.bincount(views)
    centroids = (np.add.reduceat(points, counts.cumsum() - counts) / counts[:, None])[views]
    by_pose, by_light = centroids - centroids.mean(axis=0), points - centroids
    between, within = by_pose.T @ by_pose, by_light.T @ by_light
    total = np.trace(between) + np.trace(within)
    noise = (_NOISE * np.trace(within) + 1e-9 * total) / space.k * np.eye(space.k)
    # The trace of noise added to `between` orders the directions that no pose moves along.
    directions = eigh(between + 1e-6 * noise, within + noise)[1][:, ::-1]
    turn = np.linalg.qr(directions)[0]
    basis = turn.T.astype(np.float32) @ space.eigenimages.reshape(space.k, -1)
    signs = fixed_signs(basis)
    energies = space.singular_values**2 @ turn**2
    return replace(
        space,
        eigenimages=(basis * signs[:, None]).reshape(space.eigenimages.shape),
        coordinates=(points @ turn * signs).astype(np.float32),
        singular_values=np.sqrt(energies),
        energy=np.cumsum(energies) / energies.sum() * space.energy[-1],
        subspace="discriminative",
    )
