"""Rendering several models with one set of options, each to a dataset in one folder."""

import time
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from ..core import EigenposeError
from ..scenes import Model, Scene, make_scene
from ..scenes.options import check_options
from ..scenes.samples import PREFIX
from .dataset import Dataset
from .pipeline import render_dataset


class Rendered(NamedTuple):
    model: Model | Path | str
    path: Path
    result: Dataset | EigenposeError
    seconds: float


def render_models(
    models: Sequence[Model | Path | str], folder: Path, options: Mapping[str, Any], **filling: Any
) -> Iterator[Rendered]:
    """Render each in turn, and go on past one that fails.

    `options` are those of `make_scene`, and `filling` the keywords of `render_dataset`.
    """
    check_options(options)  # a bad option is one error, not one for each model
    for model, name in zip(models, dataset_names(models), strict=True):
        start, path = time.perf_counter(), folder / f"{name}.zarr"
        try:
            scene = _with_own_views(make_scene(model, **options), name)
            result = render_dataset(scene, path, **filling)
        except EigenposeError as error:
            result = error
        yield Rendered(model, path, result, time.perf_counter() - start)


def dataset_names(models: Sequence[Model | Path | str]) -> list[str]:
    """Each model's stem, or as much more of its path as tells it from the others."""
    paths = [
        Path(model.name if isinstance(model, Model) else str(model).removeprefix(PREFIX))
        for model in models
    ]
    names = [path.stem for path in paths]
    for depth in range(1, max(len(path.parts) for path in paths) + 1):
        taken = [name.casefold() for name in names]
        longer = ["_".join(path.parts[-depth:]).replace(".", "_").strip("/_") for path in paths]
        names = [
            name if taken.count(name.casefold()) == 1 else other
            for name, other in zip(names, longer, strict=True)
        ]
    return names


def _with_own_views(scene: Scene, name: str) -> Scene:
    """Random views from a seed that follows the name, so that adding a model changes no other's.

    Lights that are drawn once stay those of all the models.
    """
    if scene.grid.kind != "random":
        return scene
    seed = zlib.crc32(f"{scene.seed} {name}".encode(errors="surrogateescape"))
    drawn_once = "random" in scene.lighting.spec and not scene.lights_per_view
    return replace(scene, seed=seed, lights_seed=scene.seed if drawn_once else None)
