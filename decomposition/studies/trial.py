"""What a report's verdict rests on: the best test that the files at hand allow."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from ...core import EigenposeError
from ...render import Dataset, open_dataset
from ...scenes import angle_between_deg
from ..build import build_eigenspace
from ..eigenspace import Eigenspace
from ..manifolds import Overlap, illumination_manifolds, overlap_test, squared_distances
from ..pose import Evaluation, evaluate
from ..training import TrainingSet
from .unseen import every_second_view, render_unseen, some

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
    equivalent: np.ndarray  # the pose misses, but by a symmetry of the model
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
        scenes = dataset.record.scene, training.scene
        return len({json.dumps(scene, sort_keys=True) for scene in scenes}) == 1

    if given is not None and is_same(given):
        return given
    for place in training.places:
        with suppress(EigenposeError, OSError):
            if is_same(dataset := open_dataset(place)):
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
            return _trial("unseen", space, [render_unseen(dataset) for dataset in present])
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
    equivalent = np.concatenate(list(map(_equivalent, evaluations)))
    return Trial(kind, space, queries, names=names, equivalent=equivalent, **arrays)


def _equivalent(evaluation: Evaluation) -> np.ndarray:
    """Misses within `RIGHT_DEG` of a pose that a symmetry makes equivalent to the truth."""
    missed = (evaluation.error_deg > RIGHT_DEG) & evaluation.recognized
    return missed & (evaluation.symmetric_error_deg <= RIGHT_DEG) if missed.any() else missed


def _share_in_training(space: Eigenspace, queries: Dataset) -> float:
    """The share of the queries' views that the eigenspace was built from."""
    rotations = queries.camera_from_object[:: -(-queries.n_views // 100), :3, :3].reshape(-1, 9)
    lights = queries.record.lights
    known = [t.rotations.reshape(-1, 9) for t in space.objects if t.lighting == lights]
    distances = [squared_distances(rotations, each).min(axis=1) for each in known]
    return float(np.mean(np.min(distances, axis=0) < 1e-8)) if known else 0.0


def _can_be_halved(dataset: Dataset) -> bool:
    turntable = dataset.grid.kind == "ring" if dataset.grid else dataset.record.imported
    return turntable and dataset.n_views >= 8 and len(dataset) <= _MOST_HELD_OUT_IMAGES


def _held_out(space: Eigenspace, datasets: Sequence[Dataset]) -> Trial:
    halves = [every_second_view(dataset, 0) for dataset in datasets]
    k = min(space.k, sum(map(len, halves)) - 1)
    half = build_eigenspace(
        halves,
        normalize=space.normalization.mode,
        k=k,
        center=space.centered,
        color=space.normalization.color,
        subspace=space.subspace,
    )
    trial = _trial("held out", half, [every_second_view(dataset, 1) for dataset in datasets])
    return replace(trial, training=halves)


def overlaps(space: Eigenspace) -> Iterator[tuple[TrainingSet, Overlap]]:
    """The overlap test of each object that was turned in a ring under several lights."""
    for index, training in enumerate(space.objects):
        if training.n_lights > 1 and training.grid and training.grid.kind in ("ring", "roll"):
            points = space.coordinates[space.images_of(index)]
            yield training, overlap_test(illumination_manifolds(points, training.n_lights))


def _each_left_out(space: Eigenspace) -> Trial:
    """Match training images to their nearest of another view. It shows look-alikes, no more."""
    objects, views = space.image_indices()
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
