"""A model as sparse points, for each of many viewing directions.

Lengths here are in radii of the model's bounding sphere, about its centre: the *unit* frame.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..core import Lens, Rigid
from ..core.compiling import fast, inline
from ..core.workers import run_tasks
from ..render.direct import DirectEngine
from ..scenes import Model, Scene, parse_grid
from ..scenes.rotations import facing
from . import outlines
from .outlines import BORDER, N_INNER, N_OUTLINE, N_SURFACE

# Rows of `Aspects.edges`, after the position (3) and the normal (3).
STRENGTH, LENGTH, RARITY = 6, 7, 8
# Columns of `Aspects.surface`, after the position (3) and the normal (3).
ALBEDO, MARGIN, NEIGHBOURS, TRANSFER = 6, 9, 10, 12
# Columns of `Aspects.sizes`.
COUNT, STEP, CENTROID, SPAN = 0, 1, 2, 5

DISTANCE = 8.0  # radii, from which the views are taken
_SIDE = 160
_SHADOW_VIEWS = "healpix:2"
_TABLE_SIDE = 128
_VIEWS_AT_ONCE = 16
_NORMAL_CONTRAST, _COLOR_CONTRAST = 0.45, 1.2


class Aspects(NamedTuple):
    """What a model looks like from each direction. Compiled loops take it whole."""

    rotations: np.ndarray  # (n, 3, 3) camera from unit
    # (n, 9, N_OUTLINE + N_INNER). The normal is that of the plane through the edge and the eye.
    # STRENGTH is 0 for an unused place, and RARITY is low along a straight edge.
    edges: np.ndarray
    # (n, N_SURFACE, 16). ALBEDO is gamma-encoded RGB, MARGIN the distance from the outline, and
    # TRANSFER the brightness under even light and under light that grows along x, y and z.
    surface: np.ndarray
    # (n, 6): the number of surface points, their spacing, the silhouette's centroid (3), and the
    # distance from there to its farthest point.
    sizes: np.ndarray
    nearest: np.ndarray  # the view nearest each direction, on an octahedral map


@inline
def nearest_aspect(nearest: np.ndarray, pose: np.ndarray) -> int:
    """The aspect that a camera sees, from its camera-from-unit matrix."""
    x = -(pose[0, 0] * pose[0, 3] + pose[1, 0] * pose[1, 3] + pose[2, 0] * pose[2, 3])
    y = -(pose[0, 1] * pose[0, 3] + pose[1, 1] * pose[1, 3] + pose[2, 1] * pose[2, 3])
    z = -(pose[0, 2] * pose[0, 3] + pose[1, 2] * pose[1, 3] + pose[2, 2] * pose[2, 3])
    total = abs(x) + abs(y) + abs(z) + 1e-12
    u, v = x / total, y / total
    if z < 0:
        u, v = np.copysign(1 - abs(v), u), np.copysign(1 - abs(u), v)
    last = len(nearest) - 1
    row, column = int((v + 1) / 2 * last + 0.5), int((u + 1) / 2 * last + 0.5)
    return nearest[min(max(row, 0), last), min(max(column, 0), last)]


def aspects_of(aspects: Aspects, camera_from_unit: Rigid) -> np.ndarray:
    """The number of the aspect that each of a batch of poses shows."""
    return _nearest_aspects(aspects.nearest, camera_from_unit.as_matrix())


@fast
def _nearest_aspects(nearest: np.ndarray, poses: np.ndarray) -> np.ndarray:
    views = np.empty(len(poses), np.int64)
    for i in range(len(poses)):
        views[i] = nearest_aspect(nearest, poses[i])
    return views


def _nearest_table(directions: np.ndarray) -> np.ndarray:
    u, v = np.meshgrid(*[np.linspace(-1, 1, _TABLE_SIDE, dtype=np.float32)] * 2)
    z = 1 - abs(u) - abs(v)
    x, y = (np.where(z < 0, np.copysign(1 - abs(b), a), a) for a, b in ((u, v), (v, u)))
    return (np.stack([x, y, z], -1) @ directions.T.astype(np.float32)).argmax(-1).astype(np.int32)


@dataclass(frozen=True, eq=False)
class AspectRenderer:
    """Renders a model, and reduces each view to points."""

    model: Model

    @cached_property
    def engine(self) -> DirectEngine:
        return DirectEngine(Scene(self.model, color=True))

    def camera_from_unit(self, camera_from_object: Rigid) -> Rigid:
        centered = camera_from_object @ Rigid.from_translation(self.model.center)
        return centered.scaled(1 / self.model.radius)

    def camera_from_object(self, camera_from_unit: Rigid) -> Rigid:
        back = Rigid.from_translation(-self.model.center)
        return camera_from_unit.scaled(self.model.radius) @ back

    def all_round(self, views: str = "healpix:8") -> Aspects:
        """From every direction of a sphere grid."""
        grid = parse_grid(views)
        rotations, _ = grid.rotations(), self._shadow_maps
        batches = np.array_split(rotations, -(-len(rotations) // _VIEWS_AT_ONCE))
        parts = run_tasks(lambda some: self._describe(some, DISTANCE), batches, label="prepare")
        edges, surface, sizes = map(np.concatenate, zip(*parts, strict=True))
        return Aspects(rotations, edges, surface, sizes, _nearest_table(grid.directions()))

    def as_seen(self, camera_from_unit: Rigid) -> Aspects:
        """The one aspect that a camera sees, from its very direction and distance."""
        distance = float(np.linalg.norm(camera_from_unit.translation))
        rotation = (facing(camera_from_unit.translation) @ camera_from_unit.rotation)[None]
        edges, surface, sizes = self._describe(rotation, max(distance, 1.2))
        return Aspects(rotation, edges, surface, sizes, np.zeros((2, 2), np.int32))

    def _render(self, rotations: np.ndarray, distance: float, side: int) -> tuple:
        lens = Lens.centered(side, side, (side / 2 - BORDER - 1) * (distance**2 - 1) ** 0.5)
        poses = Rigid(rotations, np.array([0, 0, distance]))
        seen = self.engine.geometry(lens, self.camera_from_object(poses).as_matrix())
        return lens, poses, seen.depth / np.float32(self.model.radius), seen.normals, seen.color

    @cached_property
    def _shadow_maps(self) -> tuple[np.ndarray, np.ndarray, float]:
        """Nearly parallel views: their rotations, heights towards the eye, and pixels a radius."""
        rotations, far = parse_grid(_SHADOW_VIEWS).rotations(), 200.0
        lens, _, depth, _, _ = self._render(rotations, far, _SIDE)
        return rotations, np.where(depth > 0, far - depth, -9).astype(np.float32), lens.fx / far

    def _describe(self, rotations: np.ndarray, distance: float, side: int = _SIDE) -> tuple:
        lens, poses, depth, normals, color = self._render(rotations, distance, side)
        n, pixel, albedo = len(poses), distance / lens.fx, np.sqrt(color)
        outline, inner = (np.zeros((n, 7, count), np.float32) for count in (N_OUTLINE, N_INNER))
        surface, sizes = np.zeros((n, N_SURFACE, 16), np.float32), np.zeros((n, 6), np.float32)
        candidates = np.empty((3, side * side), np.float32)
        for i in range(n):
            outlines.find_outline(depth[i], candidates, outline[i])
            looks = np.concatenate([_NORMAL_CONTRAST * normals[i], _COLOR_CONTRAST * albedo[i]], -1)
            outlines.find_inner_edges(depth[i], looks, pixel, candidates, inner[i])
            sizes[i, :2] = outlines.find_surface(
                depth[i], normals[i], albedo[i], outline[i], surface[i]
            )
        sizes[:, STEP] *= pixel
        surface[..., MARGIN] *= pixel

        used = np.arange(N_SURFACE) < sizes[:, COUNT, None]
        middle = (surface[..., :2] * used[..., None]).sum(1) / np.maximum(sizes[:, COUNT, None], 1)
        gaps = (
            np.linalg.norm(outline[:, :2] - middle[..., None], axis=1)
            * outline[:, outlines.STRENGTH]
        )
        sizes[:, SPAN] = np.maximum(gaps.max(axis=1), 2) * pixel
        sizes[:, CENTROID:SPAN] = poses.inverse() @ lens.unproject(middle, np.full(n, distance))

        def to_unit(points: np.ndarray) -> np.ndarray:
            return (lens.unproject(points[..., :2], points[..., 2]) - (0, 0, distance)) @ rotations

        surface[..., :3], surface[..., 3:6] = to_unit(surface), surface[..., 3:6] @ rotations
        _add_transfer(surface, sizes, *self._shadow_maps)
        found = np.concatenate([outline, inner], axis=2).swapaxes(1, 2)
        across = found[..., outlines.NORMAL_X : outlines.NORMAL_Y + 1]
        tilt = -(across * lens.rays(found[..., :2])[..., :2]).sum(axis=-1, keepdims=True)
        columns = [to_unit(found), np.concatenate([across, tilt], -1) @ rotations]
        columns += [found[..., outlines.STRENGTH :] * (1, pixel), np.zeros_like(tilt)]
        edges = np.ascontiguousarray(np.concatenate(columns, -1).swapaxes(1, 2), np.float32)
        _add_rarity(edges)
        return edges, surface, sizes


@fast
def _add_rarity(edges: np.ndarray) -> None:
    """Clutter is full of straight lines, so points that share one are worth less together."""
    for points in edges:
        for i in range(points.shape[1]):
            shared = np.float32(0.1)
            for j in range(points.shape[1]):
                alike = gap = np.float32(0)
                for c in range(3):
                    alike += points[3 + c, i] * points[3 + c, j]
                    gap += points[3 + c, i] * (points[c, j] - points[c, i])
                shared += points[LENGTH, j] * ((abs(alike) > 0.96) & (abs(gap) < 0.03))
            points[RARITY, i] = min(0.25 / shared, 1.5)


@fast
def _add_transfer(
    surface: np.ndarray, sizes: np.ndarray, rotations: np.ndarray, heights: np.ndarray, zoom: float
) -> None:
    """Gather each point's share of the light from every direction in which it sees the sky."""
    middle, last = (heights.shape[1] - 1) / 2 + 0.5, heights.shape[1] - 1
    for view in range(len(surface)):
        for light in range(len(rotations)):
            (ax, ay, az), (bx, by, bz), (cx, cy, cz) = rotations[light]
            for point in surface[view, : int(sizes[view, COUNT])]:
                facing = -(cx * point[3] + cy * point[4] + cz * point[5])
                if facing <= 0:
                    continue
                x, y = point[0] + 0.025 * point[3], point[1] + 0.025 * point[4]
                z = point[2] + 0.025 * point[5]
                column = min(max(int((ax * x + ay * y + az * z) * zoom + middle), 0), last)
                row = min(max(int((bx * x + by * y + bz * z) * zoom + middle), 0), last)
                if heights[light, row, column] < 0.02 - (cx * x + cy * y + cz * z):
                    share = 4 * facing / len(rotations)
                    point[TRANSFER] += share
                    point[TRANSFER + 1] -= share * cx
                    point[TRANSFER + 2] -= share * cy
                    point[TRANSFER + 3] -= share * cz
