"""How well an eigenspace finds the poses of a dataset."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from ...core import EigenposeError, EigenposeWarning
from ...core.photographs import Photograph
from ...render import Dataset
from ...scenes import angle_between_deg
from ..eigenspace import Eigenspace
from ..keyviews.keys import object_centers
from ..training import TrainingSet
from .estimator import Estimator, Query
from .models import ModelSource
from .surface import surface_errors

_BOUNDS_DEG = (1, 5, 15)


@dataclass(frozen=True, eq=False)
class Evaluation:
    """One entry for each image of the dataset, in its order."""

    true_rotations: np.ndarray  # (n, 3, 3)
    rotations: np.ndarray  # (n, 3, 3) as estimated
    surface_error: np.ndarray  # share of the model's diameter; NaN without a model
    translation_error: np.ndarray  # share of the distance; NaN where either is unknown
    confidence: np.ndarray
    ambiguous: np.ndarray  # whether there were alternatives
    recognized: np.ndarray  # whether the right object was named
    nearest: np.ndarray  # the nearest training image, as a row of the eigenspace's coordinates

    @property
    def error_deg(self) -> np.ndarray:
        """The angle between the true and the estimated rotation; 180 for the wrong object."""
        return np.where(
            self.recognized, angle_between_deg(self.true_rotations, self.rotations), 180
        )

    def summary(self) -> dict[str, Any]:
        """The main figures as plain data. Shares run from 0 to 1."""
        errors = self.error_deg
        return {
            "queries": len(errors),
            "median_deg": float(np.median(errors)),
            **{f"within_{bound}_deg": float(np.mean(errors <= bound)) for bound in _BOUNDS_DEG},
            "median_surface_error": _median(self.surface_error),
            "median_translation_error": _median(self.translation_error),
            "recognized": float(self.recognized.mean()),
            "ambiguous": float(self.ambiguous.mean()),
        }

    def describe(self) -> str:
        """The main figures as a few lines of text."""
        figures = self.summary()
        shares = ", ".join(f"{figures[f'within_{b}_deg']:.1%} within {b}" for b in _BOUNDS_DEG)
        median = f"median error {figures['median_deg']:.2f} degrees"
        lines = [f"{figures['queries']} queries: {median}; {shares}"]
        for name, whole in (("surface", "diameter"), ("translation", "distance")):
            if (share := figures[f"median_{name}_error"]) is not None:
                lines.append(f"median {name} error {share:.2%} of the {whole}")
        lines.append(
            f"{figures['recognized']:.1%} recognised, {figures['ambiguous']:.1%} ambiguous"
        )
        return "\n".join(lines)


def evaluate(
    space: Eigenspace,
    dataset: Dataset,
    *,
    k: int | None = None,
    search: str = "refine",
    model: ModelSource | Sequence[ModelSource] | None = None,
    object: str | None = None,
) -> Evaluation:
    """Estimate every image of `dataset`, a chunk at a time, with the first `k` eigenimages.

    `object` names the object that it shows, where several could be meant.
    """
    training = _shown(space, dataset, object)
    lens, attrs = dataset.lens, dataset.attrs
    centers = object_centers(dataset.camera_from_object, attrs["center"], attrs["radius"], lens)
    off_axis = np.abs(centers[:, :2] / centers[:, 2:]).max() > 1e-6
    # On the axis, a training pose needs no correction, and photographed ones cannot be given one.
    lens = lens if off_axis or (search == "refine" and training.lens) else None
    per_chunk, n_lights = dataset.views_per_chunk, dataset.n_lights

    @lru_cache(maxsize=4)
    def chunk(index: int) -> list[np.ndarray]:
        return [dataset.read(name, dataset.chunks[index]) for name in ("images", "mask")]

    def read(span: slice) -> Iterator[Query]:
        for index in range(len(dataset))[span]:
            view, light = divmod(index, n_lights)
            images, masks = chunk(view // per_chunk)
            photograph = Photograph(images[view % per_chunk, light], masks[view % per_chunk])
            yield Query.of(f"image {index} of {dataset.name}", photograph, lens)

    n = len(dataset)
    rotations, translations = np.empty((n, 3, 3)), np.full((n, 3), np.nan)
    confidence, nearest, (ambiguous, recognized) = (
        np.empty(n),
        np.empty(n, int),
        np.empty((2, n), bool),
    )
    estimator = Estimator(space if k is None else space.truncated(k), search, model)
    for i, found in enumerate(estimator.run(read, n)):
        rotations[i], confidence[i], nearest[i] = found.rotation, found.confidence, found.nearest
        ambiguous[i], recognized[i] = bool(found.alternatives), found.object == training.name
        if found.translation is not None and recognized[i] and dataset.attrs["radius"]:
            translations[i] = found.center
    true = np.repeat(dataset.camera_from_object[:, :3, :3], n_lights, axis=0)
    centers = np.repeat(centers, n_lights, axis=0)
    shift = np.linalg.norm(translations - centers, axis=1) / np.linalg.norm(centers, axis=1)
    mesh = dataset.model()
    surface = np.full(n, np.nan) if mesh is None else surface_errors(mesh, true, rotations)
    return Evaluation(true, rotations, surface, shift, confidence, ambiguous, recognized, nearest)


def _shown(space: Eigenspace, dataset: Dataset, name: str | None) -> TrainingSet:
    objects, digest = space.objects, dataset.attrs["model_hash"]
    if name is not None:
        found = [training for training in objects if training.name == name]
    elif len(objects) == 1:
        found = objects
    else:
        found = [training for training in objects if digest and training.model_hash == digest]
        names = dataset.name, dataset.attrs["name"]
        found = found or [training for training in objects if training.name in names]
    if found and digest and found[0].model_hash not in (None, digest):
        warnings.warn(
            f"{dataset.name} was rendered from another model than {found[0].name} was, so the "
            "errors mean something only if the two share their axes.",
            EigenposeWarning,
            stacklevel=3,
        )
    if not found:
        raise EigenposeError(
            f"Say which object {dataset.name} shows with --object: "
            f"{', '.join(training.name for training in objects)}."
        )
    return found[0]


def _median(values: np.ndarray) -> float | None:
    return None if np.isnan(values).all() else float(np.nanmedian(values))
