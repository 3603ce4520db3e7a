"""A stage packed for the engine's loops, and what each of its cameras sees at its pixels' centres.

The loops work in the stage's own frame: the world's, shifted and scaled so that the unit sphere
holds every object. That keeps float32 precise in any unit of length.
"""

from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ....core import Lens, Rigid
from ....core.compiling import at, exact, f32, fast
from ....scenes.staging import Stage
from ...reflectance import clip_roughness, overrides
from ..kernels import (
    BLOCK,
    BLOCK_SIZE,
    COLOR,
    FACE_NORMAL,
    METALNESS,
    NORMAL,
    POSITION,
    ROUGHNESS,
    load3,
    slot,
    store3,
)
from ..rays import Hits, Points, Tracer
from .labels import Labels, find_silhouettes
from .models import PackedModels

# The planes of `Sight.surfaces`: position, normal (none for the sky), roughness, and 1 or 0.
PLACE, FACING, SLOPE, ON_OBJECT, N_PLANES = 0, 3, 6, 7, 8
_FARTHEST = 1e6  # radii of the stage: the floor is no nearer where it meets the sky


class Sight(NamedTuple):
    """One camera's view of a stage."""

    labels: Labels
    stage_from_camera: Rigid
    camera_from_units: np.ndarray  # (n_instances, 4, 4)
    floor: np.ndarray | None  # its plane (4,) in the camera's frame
    surfaces: np.ndarray  # (N_PLANES, y, x), in the stage's frame


@lru_cache(maxsize=2)
def corner_rays(lens: Lens) -> np.ndarray:
    """x and y (2, height + 1, width + 1) of the rays of the pixels and of one more on two sides."""
    rays = lens.cropped(0, 0, lens.width + 1, lens.height + 1).rays()
    return np.ascontiguousarray(rays[..., :2].transpose(2, 0, 1))


class PackedStage:
    """For one thread."""

    def __init__(self, stage: Stage, models: PackedModels) -> None:
        self.stage, instances = stage, stage.instances
        self.models = [models.get(each.model, stage.lens) for each in instances]
        self._overrides = [overrides(each.finish) for each in instances]
        self._world_from_units = world_from_units(stage)
        centers = self._world_from_units[:, :3, 3]
        radii = np.linalg.norm(self._world_from_units[:, 0, :3], axis=1)
        self.center, self.radius = np.zeros(3), 1.0
        if instances:
            self.center = ((centers.T - radii).min(axis=1) + (centers.T + radii).max(axis=1)) / 2
            self.radius = float((np.linalg.norm(centers - self.center, axis=1) + radii).max())
        self.stage_from_units = self._world_from_units[:, :3] / self.radius
        self.stage_from_units[..., 3] -= self.center / self.radius
        self._tracer = Tracer(stage.lens)

    def stage_from_camera(self, camera_from_world: Rigid) -> Rigid:
        """For lengths in the stage's radii."""
        shift = Rigid.from_translation(-self.center)
        return (shift @ camera_from_world.inverse()).scaled(1 / self.radius)

    def cast(self, tracer: Tracer, camera_from_units: np.ndarray) -> list[Hits]:
        pairs = zip(self.models, camera_from_units, strict=True)
        return [tracer.cast(model.mesh, matrix) for model, matrix in pairs]

    def place(self, batches: Iterator[Points]) -> Iterator[Points]:
        """The same points in the stage's frame, with their instance's material."""
        for points in batches:
            i = points.instance
            matrix, finishes = self.stage_from_units[i].astype(np.float32), self.models[i].finishes
            _place(points.fields, points.faces, matrix, finishes, self._overrides[i])
            yield points

    def trace(self, camera_from_world: Rigid, passes: Collection[str]) -> Sight:
        stage, lens, tracer = self.stage, self.stage.lens, self._tracer
        stage_from_camera = self.stage_from_camera(camera_from_world)
        camera_from_units = camera_from_world.as_matrix() @ self._world_from_units
        instances, depth = np.zeros(lens.shape, np.uint16), np.zeros(lens.shape, np.float32)
        surfaces, floor = np.zeros((N_PLANES, *lens.shape), np.float32), None
        if stage.floor:
            floor = camera_from_world.inverse().as_matrix()[2]
            pose, roughness = stage_from_camera.as_matrix(), clip_roughness(stage.floor.roughness)
            _meet_floor(corner_rays(lens), pose, floor[3], self.radius, roughness, depth, surfaces)
        hits = self.cast(tracer, camera_from_units)
        silhouettes = find_silhouettes(lens, tracer, hits[: len(stage.labelled)])
        flat = instances.reshape(-1), depth.reshape(-1), surfaces.reshape(N_PLANES, -1)
        for points in self.place(tracer.visible(hits, floor)):
            _store(points.fields, points.pixels, points.depth, points.instance + 1, *flat)
        normals = nocs = None
        if "normals" in passes:
            turn = camera_from_world.rotation.astype(np.float32)
            normals = np.einsum("ij,jyx->yxi", turn, surfaces[FACING : FACING + 3], order="C")
        if "nocs" in passes:
            nocs = self._nocs(instances, surfaces)
        labels = Labels(instances, depth, silhouettes, normals, nocs)
        return Sight(labels, stage_from_camera, camera_from_units, floor, surfaces)

    def _nocs(self, instances: np.ndarray, surfaces: np.ndarray) -> np.ndarray:
        models = [each.model for each in self.stage.instances]
        shares = np.array([model.radius / np.linalg.norm(model.extents) for model in models])
        turns = np.linalg.inv(self.stage_from_units[..., :3]) * shares[:, None, None]
        covered, nocs = instances > 0, np.zeros((*instances.shape, 3), np.float32)
        owners = instances[covered] - 1
        places = surfaces[PLACE : PLACE + 3, covered].T - self.stage_from_units[owners, :, 3]
        nocs[covered] = np.einsum("nij,nj->ni", turns[owners], places) + 0.5
        return nocs


def world_from_units(stage: Stage) -> np.ndarray:
    """Matrices (n_instances, 4, 4) from each model's unit frame: a turn, a scale and a shift."""
    matrices = Rigid.stack([each.world_from_object for each in stage.instances]).as_matrix()
    for matrix, each in zip(matrices, stage.instances, strict=True):
        matrix[:3, 3] = each.world_from_object @ (each.scale * each.model.center)
        matrix[:3, :3] *= each.scale * each.model.radius
    return matrices


@exact
def _meet_floor(
    rays: np.ndarray,
    pose: np.ndarray,
    height: float,
    radius: float,
    roughness: float,
    depth: np.ndarray,
    surfaces: np.ndarray,
) -> None:
    """Fill in the floor for a camera at `pose` in the stage's frame, and `height` in the world."""
    for row in range(depth.shape[0]):
        for column in range(depth.shape[1]):
            u, v = rays[0, row, column], rays[1, row, column]
            z = -height / (pose[2, 0] * u + pose[2, 1] * v + pose[2, 2])
            if z > 0:
                depth[row, column], reach = min(z, 1e30), min(z / radius, _FARTHEST)
                for k in range(3):
                    along = pose[k, 0] * u + pose[k, 1] * v + pose[k, 2]
                    surfaces[PLACE + k, row, column] = pose[k, 3] + reach * along
                surfaces[FACING + 2, row, column], surfaces[SLOPE, row, column] = 1, roughness


@fast
def _place(
    points: np.ndarray, faces: np.ndarray, m: np.ndarray, finishes: np.ndarray, given: np.ndarray
) -> None:
    xx, xy, xz, x0, yx, yy = m[0, 0], m[0, 1], m[0, 2], m[0, 3], m[1, 0], m[1, 1]
    yz, y0, zx, zy, zz, z0 = m[1, 2], m[1, 3], m[2, 0], m[2, 1], m[2, 2], m[2, 3]
    red, green, blue, roughness, metalness = given[0], given[1], given[2], given[3], given[4]
    for block in range((len(faces) + BLOCK - 1) // BLOCK):
        first = block * BLOCK_SIZE
        for j in range(BLOCK):
            x, y, z = load3(points, first + j + POSITION)
            x, y, z = xx * x + xy * y + xz * z, yx * x + yy * y + yz * z, zx * x + zy * y + zz * z
            store3(points, first + j + POSITION, x + x0, y + y0, z + z0)
        for field in range(first + NORMAL, first + FACE_NORMAL + 1, FACE_NORMAL - NORMAL):
            for j in range(BLOCK):
                x, y, z = load3(points, field + j)
                x, y, z = (
                    xx * x + xy * y + xz * z,
                    yx * x + yy * y + yz * z,
                    zx * x + zy * y + zz * z,
                )
                per_length = f32(1) / np.sqrt(x * x + y * y + z * z + f32(1e-30))
                store3(points, field + j, x * per_length, y * per_length, z * per_length)
        for j in range(BLOCK if red >= 0 else 0):
            store3(points, first + j + COLOR, red, green, blue)
        for j in range(BLOCK):
            face = faces[at(min(block * BLOCK + j, len(faces) - 1))]
            points[at(first + j + ROUGHNESS)] = roughness if roughness >= 0 else finishes[face, 0]
            points[at(first + j + METALNESS)] = metalness if metalness >= 0 else finishes[face, 1]


@exact
def _store(
    points: np.ndarray,
    pixels: np.ndarray,
    depths: np.ndarray,
    number: int,
    instances: np.ndarray,
    depth: np.ndarray,
    surfaces: np.ndarray,
) -> None:
    for point in range(len(pixels)):
        i, pixel = slot(point), pixels[point]
        instances[pixel], depth[pixel] = number, depths[point]
        surfaces[SLOPE, pixel], surfaces[ON_OBJECT, pixel] = points[at(i + ROUGHNESS)], 1
        for k in range(3):
            surfaces[PLACE + k, pixel] = points[at(i + POSITION + k * BLOCK)]
            surfaces[FACING + k, pixel] = points[at(i + NORMAL + k * BLOCK)]
