"""Test images that a training dataset can supply: new renders, or half of its own."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...core import EigenposeError
from ...core.color import DEFAULT_COLOR
from ...render import Dataset, render_dataset
from ...scenes import Scene
from ...scenes.scene import PASSES

_NOTHING_IN_COMMON = (
    "These grids have no range of poses in common to test them all on; give the test images with "
    "--queries DATASET."
)


def some(n: int, most: int) -> np.ndarray:
    """Up to `most` of `n` indices in order, at random so as not to beat with a grid's period."""
    return np.sort(np.random.default_rng(0).permutation(n)[:most])


def scene_of(dataset: Dataset) -> Scene:
    """The scene that was rendered. Its model is the dataset's if that is plain, else the file's."""
    model, record = dataset.model(), dataset.record
    plain = model is not None and np.allclose(dataset.read("model/colors"), DEFAULT_COLOR)
    if not (plain and record.engine == "direct"):
        model = dataset.original_model()
    if model is None:
        raise EigenposeError(f"The model of {dataset.name} is not at hand.")
    return dataset.scene(replace(model, name=dataset.name))


def render_like(scene: Scene, dataset: Dataset) -> Dataset:
    """A scene that was derived from `scene_of(dataset)`, rendered in memory."""
    # A plain model taken from the dataset is the same model, though its colours are spelt out.
    return render_dataset(scene).changed(model_hash=dataset.record.model_hash)


def render_unseen(dataset: Dataset) -> Dataset:
    return render_like(scene_of(dataset).unseen(), dataset)


def common_unseen(scenes: Sequence[Scene]) -> Scene:
    """Random views from the poses that all the scenes cover, under the plainest one's lights."""
    plainest = min(scenes, key=lambda scene: scene.image_shape[0]).unseen()
    kinds = {scene.grid.kind for scene in scenes}
    if kinds & {"roll", "poses"}:  # these have no ranges to intersect
        if len(kinds) > 1:
            raise EigenposeError(_NOTHING_IN_COMMON)
        return plainest
    elevations, rolls = zip(*map(_ranges_deg, scenes), strict=True)
    elevation, roll = (
        (max(low for low, _ in ranges), min(high for _, high in ranges))
        for ranges in (elevations, rolls)
    )
    if elevation[0] > elevation[1] or roll[0] > roll[1]:
        raise EigenposeError(_NOTHING_IN_COMMON)
    seed = 1 + max(scene.seed for scene in scenes)
    views = f"random:{60 if plainest.lighting.grid else 300}"
    return replace(plainest, views=views, elevation_deg=elevation, roll_deg=roll, seed=seed)


def _ranges_deg(scene: Scene) -> tuple[tuple[float, float], tuple[float, float]]:
    """The elevations and the rolls that a scene's views stand for."""
    grid, upright = scene.grid, (0.0, 0.0)
    if grid.kind in ("so3", "random"):
        return scene.elevation_deg or (-90.0, 90.0), scene.roll_deg or (-360.0, 360.0)
    if grid.kind == "ring":
        elevation = round(90 - float(np.degrees(grid.colatitude_rad[0])), 9)
        return (elevation, elevation), upright
    return (0.0 if grid.kind == "hemisphere" else -90.0, 90.0), upright


def every_second_view(dataset: Dataset, first: int) -> Dataset:
    arrays = {name: dataset.read(name) for name in dataset.arrays if name not in PASSES}
    arrays |= {name: arrays[name][first::2] for name in ("images", "mask", "camera_from_object")}
    spec = None
    if dataset.grid and first == 0 and dataset.n_views % 2 == 0:
        spec = dataset.grid.spec.replace(f":{dataset.n_views}", f":{dataset.n_views // 2}")
    return dataset.changed(arrays, name=dataset.name, views=spec)
