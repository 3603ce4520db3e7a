"""A pose error that does not punish a pose in which a symmetric part fills the same space."""

import numpy as np

from ...scenes import Model

_PROBES, _TARGETS = 200, 20_000
_BATCH = 256


def surface_errors(model: Model, true: np.ndarray, estimated: np.ndarray) -> np.ndarray:
    """The mean distance from the surface at each estimated rotation (n, 3, 3) to that at the true
    one, both about its centroid, as a share of the bounding sphere's diameter."""
    from scipy.spatial import KDTree
    from trimesh.triangles import closest_point

    triangles = (model.vertices[model.faces] - model.center) / (2 * model.radius)
    a, b, c = triangles.swapaxes(0, 1)
    areas = np.linalg.norm(np.cross(b - a, c - a), axis=1)
    # Every symmetry keeps the surface's centroid where it is, but not the bounding box's middle.
    triangles -= areas @ triangles.mean(axis=1) / areas.sum()
    rng = np.random.default_rng(0)
    faces = rng.choice(len(areas), _TARGETS, p=areas / areas.sum())
    points = np.einsum("nc,ncx->nx", rng.dirichlet([1, 1, 1], _TARGETS), triangles[faces])
    tree, errors = KDTree(points), []
    for start in range(0, len(true), _BATCH):
        turns = estimated[start : start + _BATCH].swapaxes(1, 2) @ true[start : start + _BATCH]
        probes = (points[:_PROBES] @ turns).reshape(-1, 3)
        # The nearest sample only names a triangle; measuring to that hides the samples' spacing.
        closest = closest_point(triangles[faces[tree.query(probes)[1]]], probes)
        errors.append(np.linalg.norm(closest - probes, axis=1).reshape(-1, _PROBES).mean(axis=1))
    return np.concatenate(errors)
