"""From a scene to a dataset."""

import threading
from pathlib import Path
from typing import Any

import numpy as np

from ..core import linear_from_srgb
from ..core.color import DEFAULT_COLOR
from ..scenes import Model, Scene
from .dataset import Dataset
from .dataset.filling import fill_dataset
from .dataset.layout import Layout
from .dataset.writing import check_disk_space
from .direct import DirectEngine
from .engine import Engine, Shots, engine_class, engine_name
from .rolls import plan_rolls, shoot_rolls

# Highlights sharper than this can pass float16's largest value at grazing angles.
_LEAST_ROUGHNESS_FOR_HALF = 0.1


class Renderer:
    """Gives the arrays of any run of a scene's views, the same in any process or thread."""

    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self._engine_class = engine_class(engine_name(scene))
        self._engines: dict[type, Any] = {}
        self._lock = threading.RLock()

    def __reduce__(self) -> tuple[type, tuple[Scene]]:
        return Renderer, (self.scene,)

    def engine(self, kind: type) -> Any:
        with self._lock:
            if kind not in self._engines:
                self._engines[kind] = kind(self.scene)
            return self._engines[kind]

    def close(self) -> None:
        while self._engines:
            self._engines.popitem()[1].close()

    def __call__(self, views: slice) -> dict[str, np.ndarray]:
        scene, engine = self.scene, self.engine(self._engine_class)
        poses = scene.camera_from_object[views]
        if plan := plan_rolls(scene):
            images, mask = shoot_rolls(engine, scene, plan, views)
        else:
            lights = scene.lighting.in_object_frame(poses[:, :3, :3])
            images, mask = engine.shoot(Shots(scene.lens, poses, lights, scene.samples))
        arrays = {"images": images if scene.color else images[..., 0], "mask": mask}
        if scene.passes:  # a path tracer would average these over the pixel
            geometry = self.engine(DirectEngine).geometry(scene.lens, poses)
            arrays |= {name: getattr(geometry, name) for name in scene.passes}
        return arrays


def _vertex_colors(model: Model) -> np.ndarray:
    """One base colour per vertex, from one of the corners that meet there."""
    corner = np.zeros(len(model.vertices), int)
    corner[model.faces.ravel()] = np.arange(model.faces.size)
    colors = np.full((len(corner), 3), DEFAULT_COLOR, np.float32)
    if model.colors is not None:
        colors[:] = model.colors[corner // 3, corner % 3]
    if model.uv is not None and model.texture_ids is not None:
        for index, texture in enumerate(model.textures):
            on_texture = model.texture_ids[corner // 3] == index
            u, v = model.uv[corner[on_texture] // 3, corner[on_texture] % 3].T
            height, width = texture.srgb.shape[:2]
            rows, columns = ((1 - v) * (height - 1e-3)) // 1, (u * (width - 1e-3)) // 1
            texels = texture.srgb[rows.astype(int) % height, columns.astype(int) % width]
            colors[on_texture] *= linear_from_srgb(texels)
    return colors


def _layout(scene: Scene, engine: type[Engine]) -> Layout:
    model, lighting, name = scene.model, scene.lighting, engine_name(scene)
    return Layout(
        name=model.name,
        scene={
            "model": {"hash": model.digest, "unit": model.unit, "up": model.up},
            "engine": name,
            **scene.settings(),
        },
        camera_from_object=scene.camera_from_object,
        image_shape=scene.image_shape,
        lens=scene.lens,
        views=scene.grid.spec,
        n_rolls=scene.grid.n_rolls,
        light_grid=lighting.grid.spec if lighting.grid else None,
        lights=lighting.directions,
        lights_on_camera=lighting.on_camera,
        passes=tuple(sorted(set(scene.passes))),
        image_dtype="float16"
        if scene.material.roughness >= _LEAST_ROUGHNESS_FOR_HALF
        else "float32",
        unit=model.unit,
        up=model.up,
        model=model,
        vertex_colors=_vertex_colors(model),
        engine=name,
        versions=engine.versions(),
    )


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
    engine = engine_class(engine_name(scene))
    if path is not None:  # before millions of poses are computed
        check_disk_space(Path(path), 2 * scene.n_views * int(np.prod(scene.image_shape)))
    renderer = Renderer(scene)
    try:
        if scheduler is None:  # an engine that cannot start must not cost the user a dataset
            renderer.engine(engine)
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
