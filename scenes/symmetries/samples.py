"""A model's surface in its principal frame, with points on it to test turns by."""

import numpy as np

from ...core import Rigid, srgb_from_linear
from ..measures import diameter
from ..model import Model
from .closest import TriangleTree

_AREA_SAMPLES = 12_000
_MOST_DETAIL_SAMPLES = 6_000
_DETAIL_CELL = 0.008  # diameters


class SampledSurface:
    """Lengths are in diameters, the origin is the surface's centroid, and z is the principal axis
    whose moment is least like the other two."""

    def __init__(self, model: Model, colors: bool) -> None:
        vertices = (model.vertices - model.center) / model.radius
        a, b, c = vertices[model.faces.T]
        normals = np.cross(b - a, c - a)
        areas = np.linalg.norm(normals, axis=1)
        self._model, self._faces = model, np.flatnonzero(areas > 1e-14)
        a, b, c, normals, areas = (each[self._faces] for each in (a, b, c, normals, areas))
        self._shares = shares = areas / areas.sum()
        centroid = shares @ (a + b + c) / 3
        a, b, c = a - centroid, b - centroid, c - centroid
        moments, axes = np.linalg.eigh(sum((shares * p.T) @ p for p in (a, b, c, a + b + c)))
        if moments[1] - moments[0] > moments[2] - moments[1]:
            axes = np.roll(axes, -1, axis=1)
        axes[:, 0] *= np.linalg.det(axes)
        size = diameter(vertices[model.used])

        self.moment_spread = float(1 - moments[0] / moments[2])
        self.thickness = float(np.sqrt(max(moments[0], 0) / 12) / size)  # RMS, the thinnest way
        self.object_from_principal = Rigid(axes, model.center + model.radius * centroid)
        self.diameter = size * model.radius
        self.triangles = np.stack([p @ (axes / size) for p in (a, b, c)], axis=1)
        self.normals = normals @ axes / areas[:, None]
        self.tree = TriangleTree(self.triangles)

        faces, weights = self._choose(shares)
        self.points, self.point_faces = self.positions(faces, weights), faces
        self.n_by_area = _AREA_SAMPLES  # the first so many points are spread evenly
        self.colors = None
        if colors and (model.colors is not None or model.textures):
            self.colors = self.colors_at(faces, weights)
            self.colors = self.colors if np.ptp(self.colors, axis=0).any() else None

    def _choose(self, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Points by area, then the middles of faces, which crowd where the detail is."""
        rng = np.random.default_rng(0)
        steps = (rng.permutation(_AREA_SAMPLES) + 0.5) / _AREA_SAMPLES
        by_area = np.searchsorted(np.cumsum(shares), steps)
        cells = np.floor((self.triangles.mean(axis=1) + 1) / _DETAIL_CELL).astype(np.int64)
        details = np.unique(cells @ (2**20, 2**10, 1), return_index=True)[1]
        details = rng.permutation(details)[:_MOST_DETAIL_SAMPLES]
        weights = [rng.dirichlet((1, 1, 1), _AREA_SAMPLES), np.full((len(details), 3), 1 / 3)]
        return np.concatenate([by_area, details]), np.concatenate(weights)

    def quadrature(self) -> tuple[np.ndarray, np.ndarray]:
        """Points and weights for sums over the surface: on a coarse mesh, the same points in every
        triangle, which is free of the noise that random points have."""
        if len(self.triangles) > _AREA_SAMPLES:
            return self.triangles.mean(axis=1), self._shares
        n = int(np.sqrt(2 * _AREA_SAMPLES / len(self.triangles))) + 1
        lattice = np.array([(i, j, n - 1 - i - j) for i in range(n) for j in range(n - i)])
        weights = np.concatenate(
            [lattice + 1 / 3, lattice[lattice[:, 2] > 0] + (2 / 3, 2 / 3, -1 / 3)]
        )
        return (weights / n @ self.triangles).reshape(-1, 3), np.repeat(self._shares, n * n)

    def positions(self, faces: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.einsum("nc,nci->ni", weights, self.triangles[faces])

    def tangents(self, chosen: np.ndarray, angle_rad: float) -> np.ndarray:
        """Unit vectors along the surface at the chosen points, at an angle to their faces' edge."""
        faces = self.point_faces[chosen]
        edges = self.triangles[faces, 1] - self.triangles[faces, 0]
        edges /= np.linalg.norm(edges, axis=1, keepdims=True)
        return np.cos(angle_rad) * edges + np.sin(angle_rad) * np.cross(self.normals[faces], edges)

    def colors_at(self, faces: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Base colours (n, 3) as sRGB from 0 to 1, in which equal steps are about as visible."""
        return srgb_from_linear(self._model.colors_at(self._faces[faces], weights)) / 255
