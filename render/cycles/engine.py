"""Shots answered by Cycles, spread over a few helper Blenders."""

import re
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from queue import SimpleQueue
from typing import Any, NamedTuple

import numpy as np

from ...core import EigenposeError, Lens, Rigid
from ...core.workers import thread_count
from ...scenes import Material, Scene
from ...scenes.blender import native_scene
from ...scenes.blender.native import BlenderModel, NativeScene
from ...scenes.blender.pool import borrow_blender
from ...scenes.blender.process import BlenderProcess, running_executable
from ...scenes.surface import Surface, prepare_surface
from ..engine import Frames, Geometry, Shots
from .distortion import plan_warp

_GPU = re.compile(r"(cuda|optix|hip|oneapi|metal)(:[0-9]{1,3})?")
_MAX_BOUNCES = 128
_MAX_HELPERS = 8
_HELPER_BYTES = 1 << 30  # what the copies of a model may take together, beyond the first
_IMAGES_A_CALL = 8
_STUDIO = f"{__package__}.studio"
_VERSIONS: dict[str, str] = {}  # kept from the first helper, since starting one takes a second


class Setup(NamedTuple):
    """What stays the same in all of a helper's frames."""

    subject: Surface | NativeScene
    material: Material
    ambient: float
    color: bool
    bounces: int
    device: str
    threads: int


def check_path_tracing(bounces: int, device: str) -> None:
    if not 0 <= bounces <= _MAX_BOUNCES:
        raise EigenposeError(f"bounces must be from 0 to {_MAX_BOUNCES}, not {bounces}.")
    if device != "cpu" and not _GPU.fullmatch(device):
        raise EigenposeError(
            f"No device is called {device!r}. Choose cpu, cuda, optix, hip, oneapi or "
            "metal; a number, as in optix:0, picks one GPU."
        )


def _check(scene: Scene) -> None:
    settings = scene.cycles
    if settings.materials not in (None, "own", "cook-torrance"):
        raise EigenposeError(f"materials takes own or cook-torrance, not {settings.materials!r}.")
    check_path_tracing(settings.bounces, settings.device)


def _subject(scene: Scene) -> Surface | NativeScene:
    materials = scene.cycles.materials
    # Naming a roughness or an f0 asks for Cook-Torrance as plainly as naming the materials does.
    tuned = scene.material != Material()
    if materials == "own" and tuned:
        raise EigenposeError(
            "roughness and f0 belong to Cook-Torrance; leave them out, or --materials own."
        )
    by_default = materials is None and not tuned and isinstance(scene.model, BlenderModel)
    if materials == "own" or by_default:
        return native_scene(scene.model)
    return prepare_surface(scene.model)


def _helper_count(scene: Scene) -> int:
    """Much of a small frame's cost is serial, so several Blenders beat one with many threads."""
    if scene.cycles.device != "cpu" or not (sys.platform == "linux" or running_executable()):
        return 1
    model = scene.model
    footprint = 600 * len(model.faces) + 4 * sum(texture.srgb.size for texture in model.textures)
    images = len(scene.grid) * len(scene.lighting)
    most = min(_MAX_HELPERS, 1 + images // 64, 1 + _HELPER_BYTES // footprint)
    return max(count for count in range(1, most + 1) if thread_count() % count == 0)


def _learn_version(helper: BlenderProcess) -> None:
    _VERSIONS["blender"] = helper.call(_STUDIO, "blender_version")


class CyclesEngine:
    """Blender's path tracer. Each image is a frame of its own, so none depends on another."""

    drawing_version = 2

    def __init__(self, scene: Scene) -> None:
        _check(scene)
        self._scene, self._direct, self._lock = scene, None, threading.Lock()
        count = _helper_count(scene)
        threads = thread_count() // count
        self._center, self._radius = scene.model.center, scene.model.radius
        self._channels = 3 if scene.color else 1
        self._loans, task = ExitStack(), f"rendering {scene.model.name}"
        self._helpers = [
            self._loans.enter_context(borrow_blender(task, threads)) for _ in range(count)
        ]
        self._threads = ThreadPoolExecutor(count)
        self._idle: SimpleQueue[BlenderProcess] = SimpleQueue()
        try:
            setup = Setup(
                _subject(scene),
                scene.material,
                scene.ambient,
                scene.color,
                scene.cycles.bounces,
                scene.cycles.device,
                threads,
            )
            list(self._threads.map(lambda h: h.hold(_STUDIO, "Studio", setup), self._helpers))
            _learn_version(self._helpers[0])
        except BaseException:
            self.close()
            raise
        for helper in self._helpers:
            self._idle.put(helper)

    @staticmethod
    def versions() -> dict[str, str]:
        if not _VERSIONS:
            with borrow_blender("starting") as helper:
                _learn_version(helper)
        return dict(_VERSIONS)

    def geometry(self, lens: Lens, camera_from_object: np.ndarray) -> Geometry:
        """By `direct`: a path tracer would average these over the pixel."""
        from ..direct import DirectEngine

        with self._lock:
            self._direct = self._direct or DirectEngine(self._scene)
        return self._direct.geometry(lens, camera_from_object)

    def shoot(self, shots: Shots) -> Frames:
        if shots.lens.distortion:
            warp = plan_warp(shots.lens)
            samples = warp.samples(shots.samples)
            images, mask = self.shoot(replace(shots, lens=warp.pinhole, samples=samples))
            return Frames(warp(images), warp(mask[..., None])[..., 0])
        lens, (n_views, n_images) = shots.lens, shots.lights.shape[:2]
        centered = Rigid.from_matrix(shots.camera_from_object) @ Rigid.from_translation(
            self._center
        )
        camera_from_unit = centered.scaled(1 / self._radius).as_matrix()
        if lens.orthographic:
            lens = replace(lens, fx=lens.fx * self._radius, fy=lens.fy * self._radius)
        size = lens.height, lens.width
        images = np.zeros((n_views, n_images, *size, self._channels), np.float32)
        mask = np.zeros((n_views, *size), np.float32)

        def expose(batch: np.ndarray) -> None:
            views, slots = np.divmod(batch, n_images)
            poses, lights = camera_from_unit[views], shots.lights[views, slots]
            patches = self._call("shoot", lens, poses, lights, shots.samples)
            for view, slot, (window, image, alpha) in zip(views, slots, patches, strict=True):
                images[view, slot][window] = image
                if slot == 0:
                    mask[view][window] = alpha

        total = n_views * n_images
        calls = len(self._helpers) * -(-total // (_IMAGES_A_CALL * len(self._helpers)))
        list(self._threads.map(expose, np.array_split(np.arange(total), max(calls, 1))))
        return Frames(images, mask)

    def _call(self, method: str, *args: Any) -> Any:
        helper = self._idle.get()
        try:
            return helper.call(None, method, *args)
        finally:
            self._idle.put(helper)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._loans.close()
