"""A model as a rigid body: its convex hull, its centre of mass and the poses that it rests in."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...core.rigid import rotation_from_rotvec_rad
from ..model import Model
from .convex import convex_hull, convex_pieces

_UPRIGHT_COS = np.cos(np.radians(15))
_PIECE_ERROR = 0.004  # in radii of the smaller of two bodies that touch
_MOST_TOPPLES = 12  # doublings of the number of edges that a body may roll over


class RestingPoses(NamedTuple):
    down: np.ndarray  # (n, 3) unit, in the object frame
    chance: np.ndarray  # (n,) that the body, set down at random, topples into each


@dataclass(frozen=True, eq=False)
class Body:
    """What arranging needs of a model. Each part is computed when first used."""

    model: Model
    least_neighbor: float = 1.0  # the smallest body that it may touch, over its own size
    most_pieces: int = 48  # convex ones, for physics

    @cached_property
    def _hull(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Points, faces, each face's neighbours and its plane, in radii about the centre."""
        model = self.model
        hull = convex_hull((model.vertices[model.used] - model.center) / model.radius)
        faces = np.searchsorted(hull.vertices, hull.simplices)
        return hull.points[hull.vertices], faces, hull.neighbors, hull.equations

    @cached_property
    def hull_points(self) -> np.ndarray:
        """The corners (n, 3) of the convex hull, in the object frame."""
        return self._hull[0] * self.model.radius + self.model.center

    def _triangles(self) -> np.ndarray:
        return (self.model.vertices[self.model.faces] - self.model.center) / self.model.radius

    @cached_property
    def center_of_mass(self) -> np.ndarray:
        """Of the solid, or of the surface where the faces enclose no volume."""
        triangles = self._triangles()
        middles = triangles.mean(axis=1)
        normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
        areas = np.linalg.norm(normals, axis=1)
        center = np.average(middles, axis=0, weights=areas)
        volumes = np.einsum("ij,ij->i", middles - center, normals)
        closed = np.linalg.norm(normals.sum(axis=0)) < 1e-3 * areas.sum()
        if closed and abs(volumes.sum()) > 1e-3 * areas.sum():
            solid = center + 0.75 * volumes @ (middles - center) / volumes.sum()
            if (self._hull[3] @ [*solid, 1] < 0).all():  # faces wound both ways can put it outside
                center = solid
        return center * self.model.radius + self.model.center

    @cached_property
    def resting_poses(self) -> RestingPoses:
        """By toppling: the hull tips over edges until its centre of mass is above a face."""
        points, faces, neighbors, planes = self._hull
        center = (self.center_of_mass - self.model.center) / self.model.radius
        corners, normals = points[faces] - center, planes[:, :3]
        # How far the centre's foot lies inside the edge opposite each corner, times its length.
        after, last = np.roll(corners, -1, axis=1), np.roll(corners, -2, axis=1)
        spans = np.cross(after, last)
        inside = np.einsum("fck,fk->fc", spans, normals)
        inside *= np.sign(inside.sum(axis=1, keepdims=True))
        inside /= np.linalg.norm(after - last, axis=2)
        stable, every = inside.min(axis=1) >= -1e-9, np.arange(len(faces))
        end = np.where(stable, every, neighbors[every, inside.argmin(axis=1)])
        for _ in range(_MOST_TOPPLES):
            end = end[end]
        # Each face's solid angle from the centre, by Van Oosterom and Strackee's formula.
        lengths = np.linalg.norm(corners, axis=2)
        below = lengths.prod(axis=1) + (np.einsum("fck,fck->fc", after, last) * lengths).sum(axis=1)
        angles = np.arctan2(np.abs(np.einsum("fk,fk->f", corners[:, 0], spans[:, 0])), below)
        chance = np.bincount(end, angles, len(faces))[stable]
        return RestingPoses(normals[stable], chance / chance.sum())

    def resting_rotation(self, rng: np.random.Generator, upright: float) -> np.ndarray:
        """A stable world-from-object rotation. A share stands `upright`, if the model can."""
        down, chance = self.resting_poses
        standing = chance * (-down[:, "xyz".index(self.model.up)] > _UPRIGHT_COS)
        if rng.random() < upright and standing.any():
            chance = standing / standing.sum()
        up = -down[rng.choice(len(down), p=chance)]
        across = np.cross(np.eye(3)[np.abs(up).argmin()], up)
        across /= np.linalg.norm(across)
        turn = rotation_from_rotvec_rad(np.array([0, 0, rng.uniform(0, 2 * np.pi)]))
        return turn @ np.stack([across, np.cross(up, across), up])

    @cached_property
    def pieces(self) -> list[np.ndarray]:
        """The corners (n, 3) of convex pieces that together hold the surface."""
        error = _PIECE_ERROR * min(self.least_neighbor, 1)
        pieces = convex_pieces(self._triangles(), self.most_pieces, error)
        return [piece * self.model.radius + self.model.center for piece in pieces]
