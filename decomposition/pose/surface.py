"""A pose error that does not punish a pose in which a symmetric part fills the same space."""

import numpy as np

from ...scenes import Model
from ...scenes.symmetries.closest import TriangleTree

_PROBES = 200
_BATCH = 256


def surface_errors(model: Model, true: np.ndarray, estimated: np.ndarray) -> np.ndarray:
    """The mean distance from the surface at each estimated rotation (n, 3, 3) to that at the true
    one, both about its centroid, as a share of the bounding sphere's diameter."""
    triangles = (model.vertices[model.faces] - model.center) / (2 * model.radius)
    a, b, c = triangles.swapaxes(0, 1)
    areas = np.linalg.norm(np.cross(b - a, c - a), axis=1)
    # Every symmetry keeps the surface's centroid where it is, but not the bounding box's middle.
    triangles -= areas @ triangles.mean(axis=1) / areas.sum()
    triangles, areas = triangles[areas > 0], areas[areas > 0]
    rng = np.random.default_rng(0)
    faces = rng.choice(len(areas), _PROBES, p=areas / areas.sum())
    points = np.einsum("nc,ncx->nx", rng.dirichlet([1, 1, 1], _PROBES), triangles[faces])
    tree, errors = TriangleTree(triangles), []
    for start in range(0, len(true), _BATCH):
        turns = estimated[start : start + _BATCH].swapaxes(1, 2) @ true[start : start + _BATCH]
        distances = tree.closest((points @ turns).reshape(-1, 3), 2).distance
        errors.append(distances.reshape(-1, _PROBES).mean(axis=1))
    return np.concatenate(errors)
