"""From a scene to a dataset."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..core import EigenposeError
from ..scenes import Scene
from .dataset import Dataset
from .dataset.contents import raw_bytes
from .dataset.filling import fill_dataset
from .dataset.layout import Layout, view_arrays
from .dataset.writing import check_space
from .engine import Engine, Shots, engine_class, engine_name
from .rolls import plan_rolls, shoot_rolls

# Highlights sharper than this can pass float16's largest value at grazing angles.
_LEAST_ROUGHNESS_FOR_HALF = 0.1


class Renderer:
    """Gives the arrays of any run of a scene's views, the same in any process or thread."""

    def __init__(self, scene: Scene, drawing_version: int | None = None) -> None:
        self.scene, self._kind = scene, engine_class(engine_name(scene))
        self._drawing_version = drawing_version or self._kind.drawing_version  # the sender's
        self._engine: Engine | None = None
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[type, tuple[Scene, int]]:
        return Renderer, (self.scene, self._drawing_version)

    def engine(self) -> Engine:
        with self._lock:
            if self._engine is None:
                kind = self._kind
                if kind.drawing_version != self._drawing_version:
                    raise EigenposeError(
                        f"A Dask worker has drawing version {kind.drawing_version}, and this run "
                        f"has {self._drawing_version}; install the same eigenpose everywhere."
                    )
                ambient = self.scene.ambient / self.scene.lighting.exposure  # which it must not dim
                self._engine = kind(replace(self.scene, ambient=ambient))
            return self._engine

    def close(self) -> None:
        if self._engine is not None:
            self._engine.close()
            self._engine = None

    def __call__(self, views: slice) -> dict[str, np.ndarray]:
        scene, engine = self.scene, self.engine()
        poses = scene.camera_from_object[views]
        if plan := plan_rolls(scene):
            images, mask = shoot_rolls(engine, scene, plan, views)
        else:
            lights = scene.lighting.in_object_frame(poses[:, :3, :3], views)
            images, mask = engine.shoot(Shots(scene.lens, poses, lights, scene.samples))
        if (exposure := scene.lighting.exposure) != 1:
            images = images * np.float32(exposure)
        arrays = {"images": images if scene.color else images[..., 0], "mask": mask}
        if scene.passes:
            geometry = engine.geometry(scene.lens, poses)
            arrays |= {name: getattr(geometry, name) for name in scene.passes}
        return arrays


def engine_versions(engine: type[Engine]) -> dict[str, str]:
    """For a dataset's record. Raises if the engine cannot run here."""
    return {"drawing": str(engine.drawing_version), **engine.versions()}


def _identity(scene: Scene) -> dict[str, Any]:
    """All that decides the pixels."""
    model, engine = scene.model, engine_name(scene)
    identity = {
        "model": {"hash": model.digest, "unit": model.unit, "up": model.up},
        "engine": engine,
        **scene.settings(),
    }
    # A Blender scene's own hash covers its materials. Any other's covers only what we read of them.
    if scene.cycles.materials == "own" and model.default_engine != "cycles":
        from ..scenes.blender import own_materials_digest

        identity["material_library_hash"] = own_materials_digest(model)
    return identity


def _image_dtype(scene: Scene) -> str:
    return "float16" if scene.material.roughness >= _LEAST_ROUGHNESS_FOR_HALF else "float32"


def _layout(scene: Scene, engine: type[Engine]) -> Layout:
    model, lighting = scene.model, scene.lighting
    return Layout(
        name=model.name,
        scene=_identity(scene),
        camera_from_object=scene.camera_from_object,
        image_shape=scene.image_shape,
        lens=scene.lens,
        views=scene.grid.spec if scene.follows_grid else None,
        n_rolls=scene.grid.n_rolls,
        light_grid=lighting.grid.spec if lighting.grid else None,
        lights=lighting.directions,
        lights_on_camera=lighting.on_camera,
        view_lights=lighting.per_view,
        passes=tuple(sorted(set(scene.passes))),
        image_dtype=_image_dtype(scene),
        unit=model.unit,
        up=model.up,
        model=model,
        engine=engine_name(scene),
        versions=engine_versions(engine),
    )


def check_room(scene: Scene, path: str | Path | None) -> None:
    """Refuse a dataset that is too large for its disk or for memory, before any pose is made."""
    arrays = view_arrays(scene.n_views, scene.image_shape, _image_dtype(scene), scene.passes)
    check_space(path, raw_bytes(arrays.values()))


def render_dataset(
    scene: Scene,
    path: str | Path | None = None,
    *,
    overwrite: bool = False,
    shard: tuple[int, int] | None = None,
    scheduler: str | None = None,
) -> Dataset:
    """Render a scene to a Zarr store at `path`, or in memory if there is none.

    A store that holds part of the same scene is finished, and one that holds another scene is
    refused unless `overwrite` is set. `shard=(i, n)` renders one of n shares of the views, and
    `scheduler` is the address of a Dask scheduler whose workers can write to `path`.
    """
    if not isinstance(scene, Scene):
        raise EigenposeError(f"A scene is needed, not {type(scene).__name__}; use make_scene.")
    engine = engine_class(engine_name(scene))
    check_room(scene, path)
    scene.check_in_view()
    renderer = Renderer(scene)
    try:
        with ThreadPoolExecutor(1) as aside:
            # An engine that cannot start must not cost the user a dataset, nor leave an empty
            # one. `direct` has no settings to refuse, and starts while the model is stored.
            if scheduler is None and (overwrite or engine_name(scene) != "direct"):
                renderer.engine()
            elif scheduler is None:
                aside.submit(renderer.engine)
            return fill_dataset(
                _layout(scene, engine),
                renderer,
                path,
                overwrite=overwrite,
                shard=shard,
                scheduler=scheduler,
            )
    finally:
        renderer.close()
