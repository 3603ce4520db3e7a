"""Test images that a training dataset can supply: new renders, or half of its own."""

from dataclasses import replace

import numpy as np

from ...core import EigenposeError
from ...core.color import DEFAULT_COLOR
from ...render import Dataset, render_dataset
from ...scenes import Scene
from ...scenes.scene import PASSES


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
    model = replace(model, name=dataset.name)
    return Scene.from_settings(model, record.scene, dataset.camera_from_object)


def render_like(scene: Scene, dataset: Dataset) -> Dataset:
    """A scene that was derived from `scene_of(dataset)`, rendered in memory."""
    # A plain model taken from the dataset is the same model, though its colours are spelt out.
    return render_dataset(scene).changed(model_hash=dataset.record.model_hash)


def render_unseen(dataset: Dataset) -> Dataset:
    return render_like(scene_of(dataset).unseen(), dataset)


def every_second_view(dataset: Dataset, first: int) -> Dataset:
    arrays = {name: dataset.read(name) for name in dataset.arrays if name not in PASSES}
    arrays |= {name: arrays[name][first::2] for name in ("images", "mask", "camera_from_object")}
    spec = None
    if dataset.grid and first == 0 and dataset.n_views % 2 == 0:
        spec = dataset.grid.spec.replace(f":{dataset.n_views}", f":{dataset.n_views // 2}")
    return dataset.changed(arrays, name=dataset.name, views=spec)
