"""What a report's verdict rests on: the best test that the files at hand allow."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from ...core import EigenposeError
from ...core.color import DEFAULT_COLOR
from ...decomposition import Eigenspace, build_eigenspace, illumination_manifolds, overlap_test
from ...decomposition.manifolds import Overlap, squared_distances
from ...decomposition.pose import Evaluation, evaluate
from ...decomposition.pose.surface import surface_errors
from ...decomposition.training import TrainingSet
from ...render import Dataset, open_dataset, render_dataset
from ...scenes import (
    Camera,
    CyclesSettings,
    Material,
    Model,
    Scene,
    angle_between_deg,
    load_model,
    parse_grid,
    rotation_from_angles,
)
from ...scenes.scene import PASSES
from .figure import some

Kind = Literal["unseen", "held out", "training", "untested"]
RIGHT_DEG = 5  # the largest error that counts as the right pose
_MOST_HELD_OUT_IMAGES = 2000
_MOST_LEFT_OUT_IMAGES = 600


@dataclass(frozen=True, eq=False)
class Trial:
    """Test images and what became of them, one entry per image."""

    kind: Kind
    space: Eigenspace  # the one that was tested
    queries: Sequence[Dataset]  # their images in turn; empty if `kind` is "untested"
    true_rotations: np.ndarray
    error_deg: np.ndarray
    equivalent: np.ndarray  # the pose misses, but puts the surface where it belongs
    confidence: np.ndarray
    ambiguous: np.ndarray
    recognized: np.ndarray
    nearest: np.ndarray  # row of `space.coordinates`
    names: np.ndarray  # of the true objects
    training: Sequence[Dataset] = ()  # what `space` was built from, if it was built for the test

    @property
    def right(self) -> np.ndarray:
        return (self.error_deg <= RIGHT_DEG) & self.recognized

    def query(self, index: int) -> dict[str, Any]:
        for dataset in self.queries:
            if index < len(dataset):
                return dataset[index]
            index -= len(dataset)
        raise IndexError(index)


def training_dataset(training: TrainingSet, given: Dataset | None) -> Dataset | None:
    """The dataset that an object was built from: `given`, or the one still where it was."""

    def is_same(dataset: Dataset) -> bool:
        scenes = dataset.attrs["scene"], training.scene
        return len({json.dumps(scene, sort_keys=True) for scene in scenes}) == 1

    if given is not None and is_same(given):
        return given
    with suppress(EigenposeError, OSError):
        if training.places and is_same(dataset := open_dataset(training.places[0])):
            return dataset
    return None


def run_trial(
    space: Eigenspace,
    datasets: Sequence[Dataset | None],
    queries: Sequence[Dataset],
    evaluations: Sequence[Evaluation],
) -> Trial:
    """Test on `queries`; else on new renders; else on half the training images; else not."""
    if queries:
        seen = np.mean([_share_in_training(space, dataset) for dataset in queries]) > 0.5
        return _trial("training" if seen else "unseen", space, queries, evaluations)
    present = [dataset for dataset in datasets if dataset is not None]
    if len(present) == len(datasets):
        with suppress(EigenposeError):  # the model is gone, or needs a Blender that is absent
            return _trial("unseen", space, [_render_unseen(dataset) for dataset in present])
        if all(map(_can_be_halved, present)):
            return _held_out(space, present)
    return _each_left_out(space)


def _trial(
    kind: Kind,
    space: Eigenspace,
    queries: Sequence[Dataset],
    evaluations: Sequence[Evaluation] = (),
) -> Trial:
    evaluations = evaluations or [evaluate(space, dataset) for dataset in queries]
    shared = "true_rotations", "error_deg", "confidence", "ambiguous", "recognized", "nearest"
    arrays: dict[str, Any] = {
        name: np.concatenate([getattr(e, name) for e in evaluations]) for name in shared
    }
    names = np.repeat([dataset.name for dataset in queries], [len(each) for each in queries])
    equivalent = np.concatenate(list(map(_equivalent, queries, evaluations)))
    return Trial(kind, space, queries, names=names, equivalent=equivalent, **arrays)


def _equivalent(dataset: Dataset, evaluation: Evaluation) -> np.ndarray:
    """Misses that move the surface less than a turn of `RIGHT_DEG` about a typical axis does."""
    missed = (evaluation.error_deg > RIGHT_DEG) & evaluation.recognized
    if not missed.any() or (model := dataset.model()) is None:
        return np.zeros_like(missed)
    true = parse_grid("random:16").rotations()
    level, rolled = (rotation_from_angles(*np.radians([0, 0, roll])) for roll in (0, RIGHT_DEG))
    tolerance = np.median(surface_errors(model, true, rolled @ level.T @ true))
    return missed & (evaluation.surface_error <= tolerance)


def _share_in_training(space: Eigenspace, queries: Dataset) -> float:
    """The share of the queries' views that the eigenspace was built from."""
    rotations = queries.camera_from_object[:: -(-queries.n_views // 100), :3, :3].reshape(-1, 9)
    lights = queries.attrs["scene"].get("lights")
    known = [t.rotations.reshape(-1, 9) for t in space.objects if t.scene.get("lights") == lights]
    distances = [squared_distances(rotations, each).min(axis=1) for each in known]
    return float(np.mean(np.min(distances, axis=0) < 1e-8)) if known else 0.0


def _original_model(dataset: Dataset) -> Model:
    """The model that was rendered: from the dataset if it is plain, else from its file."""
    model, attrs = dataset.model(), dataset.attrs
    plain = model is not None and np.allclose(dataset.read("model/colors"), DEFAULT_COLOR)
    if model is not None and plain and attrs["engine"] == "direct":
        return model
    if source := attrs.get("model_source"):
        model = load_model(source, up=attrs["up"])
        # The dataset's vertices are the file's, in the unit that the user named.
        model = replace(model, vertices=dataset.read("model/vertices"), unit=attrs["unit"])
        if model.digest == attrs["model_hash"]:
            return model
    raise EigenposeError(f"The model of {dataset.name} is not at hand.")


def _render_unseen(dataset: Dataset) -> Dataset:
    model, settings = _original_model(dataset), dict(dataset.attrs["scene"])
    parts = {"camera": Camera, "material": Material, "cycles": CyclesSettings}
    settings |= {name: part(**settings[name]) for name, part in parts.items()}
    settings["model"] = replace(model, name=dataset.name)
    unseen = render_dataset(Scene(**settings).unseen())
    # A plain model taken from the dataset is the same model, though its colours are spelt out.
    return replace(unseen, attrs={**unseen.attrs, "model_hash": dataset.attrs["model_hash"]})


def _can_be_halved(dataset: Dataset) -> bool:
    turntable = dataset.grid is None or dataset.grid.kind == "ring"
    return turntable and dataset.n_views >= 8 and len(dataset) <= _MOST_HELD_OUT_IMAGES


def _every_second_view(dataset: Dataset, first: int) -> Dataset:
    names = ("images", "mask", "camera_from_object")
    arrays = {name: dataset.read(name) for name in dataset.arrays if name not in PASSES}
    arrays |= {name: arrays[name][first::2] for name in names}
    spec = None
    if dataset.grid and first == 0 and dataset.n_views % 2 == 0:
        spec = dataset.grid.spec.replace(f":{dataset.n_views}", f":{dataset.n_views // 2}")
    attrs = {**dataset.attrs, "name": dataset.name, "views": spec}
    return Dataset(arrays, attrs, dataset.views_per_chunk)


def _held_out(space: Eigenspace, datasets: Sequence[Dataset]) -> Trial:
    halves = [_every_second_view(dataset, 0) for dataset in datasets]
    k = min(space.k, sum(map(len, halves)) - 1)
    half = build_eigenspace(halves, normalize=space.normalization.mode, k=k, center=space.centered)
    trial = _trial("held out", half, [_every_second_view(dataset, 1) for dataset in datasets])
    return replace(trial, training=halves)


def overlaps(space: Eigenspace) -> Iterator[tuple[TrainingSet, Overlap]]:
    """The overlap test of each object that was turned in a ring under several lights."""
    for index, training in enumerate(space.objects):
        if training.n_lights > 1 and training.grid and training.grid.kind in ("ring", "roll"):
            points = space.coordinates[space.images_of(index)]
            yield training, overlap_test(illumination_manifolds(points, training.n_lights))


def image_poses(space: Eigenspace) -> tuple[np.ndarray, np.ndarray]:
    """For each row of the coordinates: its object's index, and its view's among all objects."""
    per_view = np.concatenate([np.full(t.n_views, t.n_lights) for t in space.objects])
    objects = np.repeat(np.arange(len(space.objects)), [t.n_images for t in space.objects])
    return objects, np.repeat(np.arange(len(per_view)), per_view)


def _each_left_out(space: Eigenspace) -> Trial:
    """Match training images to their nearest of another view. It shows look-alikes, no more."""
    objects, views = image_poses(space)
    rotations = np.concatenate([training.rotations for training in space.objects])
    points = space.coordinates
    rows = some(len(points), _MOST_LEFT_OUT_IMAGES)
    nearest, step_deg = np.empty(len(rows), int), np.empty(len(rows))
    view_objects = objects[np.searchsorted(views, np.arange(len(rotations)))]
    for start in range(0, len(rows), 64):
        batch = rows[start : start + 64]
        distances = squared_distances(points[batch], points)
        distances[views[batch, None] == views] = np.inf
        nearest[start : start + 64] = distances.argmin(axis=1)
        traces = rotations[views[batch]].reshape(-1, 9) @ rotations.reshape(-1, 9).T
        traces[np.arange(len(batch)), views[batch]] = -1
        traces[objects[batch, None] != view_objects] = -1
        closest = rotations[traces.argmax(axis=1)]
        step_deg[start : start + 64] = angle_between_deg(rotations[views[batch]], closest)
    truth, found = rotations[views[rows]], rotations[views[nearest]]
    error_deg, recognized = angle_between_deg(truth, found), objects[rows] == objects[nearest]
    return Trial(
        "untested",
        space,
        (),
        true_rotations=truth,
        error_deg=error_deg,
        equivalent=np.zeros(len(rows), bool),
        confidence=np.full(len(rows), np.nan),
        ambiguous=(error_deg > np.maximum(2.5 * step_deg, 15)) | ~recognized,
        recognized=recognized,
        nearest=nearest,
        names=np.array([training.name for training in space.objects])[objects[rows]],
    )
