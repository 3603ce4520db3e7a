"""From models and a recipe to a dataset of generated scenes."""

import math
import os
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from ...core import EigenposeError
from ...core.workers import one_blas_thread
from ...scenes import read_scene_file
from ...scenes.request import overridden
from ...scenes.staging import Stager, load_catalog, make_recipe
from ...scenes.staging.catalog import ModelSource, as_sources
from ...scenes.staging.recipe import OPTIONS, TABLES
from ...scenes.staging.stager import STAGING_VERSION
from ..dataset.contents import SCENES_FORMAT, Contents, Whole, raw_bytes
from ..dataset.filling import fill_store
from ..dataset.layout import model_reference, vertex_colors
from ..dataset.store import read_attributes
from ..stages import StageEngine
from .dataset import GeneratedDataset, model_group
from .sensor import photograph
from .tables import enter_labels, streamed_arrays

_LEAST_BYTES_A_PIXEL = 4  # on disk, where noise and depth hardly compress; 5 is usual


@dataclass(frozen=True, eq=False)
class _Producer:
    """Gives the arrays of one arrangement's images, the same in any process or thread."""

    stager: Stager
    engine: StageEngine

    def __call__(self, views: slice) -> dict[str, np.ndarray]:
        recipe, count = self.stager.recipe, views.stop - views.start
        arrays = {
            name: np.zeros((count, *array.shape[1:]), array.dtype)
            for name, array in streamed_arrays(recipe).items()
        }
        with one_blas_thread():  # the last bits of a sum depend on how it is shared out
            stage = self.stager.stage(views.start // recipe.views_per_arrangement)
            for i, picture in enumerate(self.engine.draw(stage, recipe.passes, slice(count))):
                rng = self.stager.rng("sensor", views.start + i)
                arrays["images"][i] = photograph(picture.radiance, recipe, rng)
                enter_labels({name: array[i] for name, array in arrays.items()}, stage, i, picture)
        return arrays


def _contents(stager: Stager, engine: StageEngine, path: Path | None) -> Contents:
    recipe, classes = stager.recipe, stager.catalog.classes
    whole = {"K": Whole(recipe.lens.K, ("K_row", "K_column"))}
    for number, model in classes.items():
        group = model_group(number)
        whole[f"{group}/vertices"] = Whole(model.vertices, ("vertex", "axis"))
        whole[f"{group}/faces"] = Whole(model.faces.astype(np.int32), ("face", "corner"))
        whole[f"{group}/colors"] = Whole(vertex_colors(model), ("vertex", "channel"))
    versions = {**engine.versions(), "drawing": f"{engine.drawing_version}.{STAGING_VERSION}"}
    if recipe.layout == "pile":
        versions["mujoco"] = version("mujoco-core")
    streamed, pixels = streamed_arrays(recipe), recipe.images * math.prod(recipe.lens.shape)
    return Contents(
        SCENES_FORMAT,
        stager.settings(),
        streamed,
        whole,
        recipe.views_per_arrangement,
        facts={"model_sources": {n: model_reference(m, path) for n, m in classes.items()}},
        versions=versions,
        label="generate",
        least_stored_share=_LEAST_BYTES_A_PIXEL * pixels / raw_bytes(streamed.values()),
    )


def _refuse_to_extend(path: Path, contents: Contents) -> None:
    """The advice for another scene, to choose another output, would repeat the same images."""
    stored, wanted = (read_attributes(path) or {}).get("scene", {}), contents.attributes["scene"]
    if stored | {"images": wanted["images"]} == wanted and stored["images"] < wanted["images"]:
        raise EigenposeError(
            f"{path} was made for {stored['images']:,} images, and a dataset cannot grow. For "
            f"{wanted['images'] - stored['images']:,} new ones, choose another output and another "
            f"--seed. Or add --overwrite to make all {wanted['images']:,} again."
        )


def _with_scene_files(
    models: ModelSource | Iterable[ModelSource], given: dict[str, Any]
) -> tuple[list[ModelSource], dict[str, Any]]:
    """Scene files replaced by their models, and their options under those that are `given`."""
    found, options = [], {}
    for model in as_sources(models):
        if isinstance(model, str | os.PathLike) and Path(model).suffix.lower() == ".toml":
            named, more = read_scene_file(Path(model), OPTIONS, TABLES)
            found, options = found + named, options | more
        else:
            found.append(model)
    return found, overridden(options, {k: value for k, value in given.items() if value is not None})


def generate_dataset(
    models: ModelSource | Iterable[ModelSource],
    path: str | os.PathLike[str] | None = None,
    *,
    overwrite: bool = False,
    shard: tuple[int, int] | None = None,
    scheduler: str | None = None,
    **options: Any,
) -> GeneratedDataset:
    """Make cluttered, labelled scenes in a Zarr store at `path`, or in memory if there is none.

    Each of `models` is a `Model`, a model file, a folder of them or a TOML scene file. `options`
    are those of `eigenpose generate`, of which `images` is needed. `overwrite`, `shard` and
    `scheduler` are as for `render_dataset`.
    """
    models, options = _with_scene_files(models, options)
    recipe, output = make_recipe(**options), None if path is None else Path(path)
    if recipe.layout == "pile" and not find_spec("mujoco"):
        raise EigenposeError(
            "A pile needs MuJoCo (pip install mujoco-core), which has no build for Intel Macs; "
            "use --layout table or floating."
        )
    engine = StageEngine(recipe.engine, recipe.samples, recipe.bounces, recipe.device)
    try:
        stager = Stager(load_catalog(models, recipe), recipe)
        contents = _contents(stager, engine, output)
        if output and not overwrite:
            _refuse_to_extend(output, contents)
        filled = fill_store(
            contents,
            _Producer(stager, engine),
            output,
            overwrite=overwrite,
            shard=shard,
            scheduler=scheduler,
        )
    finally:
        engine.close()
    return GeneratedDataset(*filled)
