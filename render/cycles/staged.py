"""A stage's pictures from Cycles. One helper Blender keeps the meshes from stage to stage."""

import threading
from contextlib import ExitStack
from dataclasses import replace
from itertools import count
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ...core import Rigid
from ...core.workers import thread_count
from ...scenes import Model
from ...scenes.blender.pool import borrow_blender
from ...scenes.staging import Floor, Stage
from ...scenes.surface import Surface, prepare_surface
from ..direct.staged import world_from_units
from ..reflectance import clip_roughness, face_finishes, overrides
from .distortion import plan_warp
from .engine import check_path_tracing

_STUDIO = f"{__package__}.stage_studio"
# The floor's quads grow outwards, so that those near the objects keep float32's precision.
_FLOOR_EDGES = np.array([-1e5, -1e3, -30, -2, 2, 30, 1e3, 1e5])


class Part(NamedTuple):
    surface: Surface
    finishes: np.ndarray  # (n_faces, 2): roughness and metalness


class Placed(NamedTuple):
    part: int
    stage_from_unit: np.ndarray  # (4, 4)
    overrides: np.ndarray  # as from `reflectance.overrides`
    glass: bool


class StageSetup(NamedTuple):
    """In a frame where the objects lie within about 1 of the z axis, and the floor is z = 0."""

    new_parts: dict[int, Part]
    kept_parts: set[int]
    instances: list[Placed]
    floor: Part | None
    environment: np.ndarray


def _floor_part(floor: Floor, world_from_stage: np.ndarray) -> Part:
    n = len(_FLOOR_EDGES)
    places = np.stack([*np.meshgrid(_FLOOR_EDGES, _FLOOR_EDGES), np.ones((n, n))], -1).reshape(
        -1, 3
    )
    first = np.arange(n * n).reshape(n, n)[:-1, :-1].reshape(-1, 1, 1)
    faces = (first + np.array([[0, 1, n + 1], [0, n + 1, n]])).reshape(-1, 3).astype(np.int32)
    uv = places @ (floor.uv_from_world @ world_from_stage[np.ix_([0, 1, 3], [0, 1, 3])]).T
    ones, ids = np.ones((len(faces), 3, 3), np.float32), np.zeros(len(faces), np.int32)
    vertices = (places * (1, 1, 0)).astype(np.float32)
    arrays = vertices, faces, ones * (0, 0, 1), ids > 0, ones, uv[faces], ids
    finishes = np.tile([clip_roughness(floor.roughness), 0], (len(faces), 1))
    return Part(Surface(*arrays, (floor.texture,), np.zeros(3), 1.0), finishes)


class CyclesShader:
    """Threads take turns, a whole stage each: one frame this large keeps every core busy."""

    def __init__(self, samples: int, bounces: int, device: str) -> None:
        check_path_tracing(bounces, device)
        self._samples, self._settings = samples, (bounces, device)
        self._numbers: WeakKeyDictionary[Model, int] = WeakKeyDictionary()
        self._next, self._lock = count(), threading.Lock()
        self._loan, self._helper = ExitStack(), None
        self._start()

    def _start(self) -> None:
        self.close()
        self._helper = self._loan.enter_context(borrow_blender("rendering a scene", thread_count()))
        self._helper.hold(_STUDIO, "StageStudio", *self._settings, thread_count())

    def shade(self, stage: Stage, camera_from_world: Rigid) -> list[np.ndarray]:
        """Linear radiance (y, x, 3) for each pose."""
        matrices, world_from_stage = world_from_units(stage), np.eye(4)
        if len(matrices):
            world_from_stage[:2, 3] = matrices[:, :2, 3].mean(axis=0)
            reach = np.linalg.norm(matrices[:, :3, 3] - world_from_stage[:3, 3], axis=1)
            world_from_stage[:3, :3] *= (reach + np.linalg.norm(matrices[:, 0, :3], axis=1)).max()
        radius, center = world_from_stage[0, 0], world_from_stage[:3, 3]
        poses = (camera_from_world @ Rigid.from_translation(center)).scaled(1 / radius).as_matrix()
        warp = plan_warp(stage.lens) if stage.lens.distortion else None
        lens = warp.pinhole if warp else stage.lens
        samples = warp.samples(self._samples) if warp else self._samples
        with self._lock:
            if self._helper is None:
                self._start()
            try:
                setup = self._setup(
                    stage, np.linalg.solve(world_from_stage, matrices), world_from_stage
                )
                images = self._call("shoot", setup, lens, poses, samples)
            except BaseException:  # it may lack meshes that are counted as sent
                self.close()
                raise
        return [warp(image) for image in images] if warp else images

    def _call(self, method: str, *args: object) -> list[np.ndarray]:
        assert self._helper is not None
        return self._helper.call(None, method, *args)

    def _setup(
        self, stage: Stage, matrices: np.ndarray, world_from_stage: np.ndarray
    ) -> StageSetup:
        new, placed = {}, []
        for each, matrix in zip(stage.instances, matrices, strict=True):
            if each.model not in self._numbers:
                surface = prepare_surface(each.model)
                bare = replace(surface, roughness=None, metalness=None)
                self._numbers[each.model] = number = next(self._next)
                new[number] = Part(bare, face_finishes(surface))
            number = self._numbers[each.model]
            placed.append(Placed(number, matrix, overrides(each.finish), each.finish.glass))
        floor = stage.floor and _floor_part(stage.floor, world_from_stage)
        return StageSetup(new, set(self._numbers.values()), placed, floor, stage.environment)

    def close(self) -> None:
        self._helper = None
        self._numbers.clear()
        self._loan.close()
