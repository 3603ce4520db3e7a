"""How well an eigenspace finds the poses of a dataset."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from ...core import Capture, EigenposeError, EigenposeWarning
from ...render import Dataset
from ...render.dataset import as_dataset
from ...scenes import Symmetries, angle_between_deg, find_symmetries
from ...scenes.rotations import facing
from ..eigenspace import Eigenspace, load_eigenspace
from ..keyviews.reading import object_centers
from ..normalize import single
from ..training import TrainingSet
from .estimator import Estimator
from .models import ModelSource
from .results import Estimate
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
    nearest_error_deg: np.ndarray  # of that image's pose: what the eigenimages alone achieve
    k: int  # the number of eigenimages used
    search: str
    dataset: Dataset

    @property
    def error_deg(self) -> np.ndarray:
        """The angle between the true and the estimated rotation; 180 for the wrong object."""
        return np.where(
            self.recognized, angle_between_deg(self.true_rotations, self.rotations), 180
        )

    @cached_property
    def symmetries(self) -> Symmetries:
        """Those of the dataset's model; none where it has no model."""
        model = self.dataset.original_model() or self.dataset.model()
        return find_symmetries(model) if model else Symmetries()

    @cached_property
    def symmetric_error_deg(self) -> np.ndarray:
        """`error_deg`, to the nearest of the true pose's equivalents under the `symmetries`."""
        errors = self.symmetries.rotation_error_deg(self.true_rotations, self.rotations)
        return np.where(self.recognized, errors, 180)

    def summary(self) -> dict[str, Any]:
        """The main figures as plain data. Shares run from 0 to 1."""
        return {
            "queries": len(self.rotations),
            **_figures(self.error_deg),
            "symmetries": self.symmetries.describe(),
            "up_to_symmetry": _figures(self.symmetric_error_deg),
            "k": self.k,
            "nearest_view": _figures(self.nearest_error_deg),
            "median_surface_error": _median(self.surface_error),
            "median_translation_error": _median(self.translation_error),
            "recognized": float(self.recognized.mean()),
            "ambiguous": float(self.ambiguous.mean()),
        }

    def describe(self) -> str:
        """The main figures as a few lines of text."""
        figures = self.summary()
        lines = [f"{figures['queries']} queries: {_in_words(figures)}"]
        if self.symmetries:
            lines.append(
                f"up to symmetry ({figures['symmetries']}): {_in_words(figures['up_to_symmetry'])}"
            )
        for name, whole in (("surface", "diameter"), ("translation", "distance")):
            if (share := figures[f"median_{name}_error"]) is not None:
                lines.append(f"median {name} error {share:.2%} of the {whole}")
        lines.append(
            f"{figures['recognized']:.1%} recognised, {figures['ambiguous']:.1%} ambiguous"
        )
        return "\n".join(lines)

    def describe_k(self) -> str:
        """What the number of eigenimages decided, which refinement hides."""
        if self.search != "refine":
            return f"searched {self.k} eigenimages"
        return (
            f"nearest view in {self.k} eigenimages: {_in_words(_figures(self.nearest_error_deg))}\n"
            "k decides only that line: refinement also tries every key view, so it hardly depends "
            "on k"
        )


def _figures(errors: np.ndarray) -> dict[str, float]:
    shares = {f"within_{bound}_deg": float(np.mean(errors <= bound)) for bound in _BOUNDS_DEG}
    return {"median_deg": float(np.median(errors)), **shares}


def _in_words(figures: dict[str, Any]) -> str:
    shares = ", ".join(f"{figures[f'within_{b}_deg']:.1%} within {b}" for b in _BOUNDS_DEG)
    return f"median error {figures['median_deg']:.2f} degrees; {shares}"


def evaluate(
    space: Eigenspace | str | Path,
    dataset: Dataset | str | Path,
    *,
    k: int | None = None,
    search: str = "refine",
    model: ModelSource | Sequence[ModelSource] | None = None,
    object: str | None = None,
) -> Evaluation:
    """Estimate every image of `dataset`, a chunk at a time, with the first `k` eigenimages.

    `object` names the object that it shows, where several could be meant.
    """
    space, views = load_eigenspace(space), as_dataset(dataset)
    return _evaluate(
        Estimator(space if k is None else space.truncated(k), model, search=search),
        views,
        _shown(space, views, object),
        search,
    )


def _evaluate(
    estimator: Estimator, dataset: Dataset, training: TrainingSet, search: str
) -> Evaluation:
    lens, record = dataset.lens, dataset.record
    centers = object_centers(dataset.camera_from_object, record.center, record.radius, lens)
    off_axis = np.abs(centers[:, :2] / centers[:, 2:]).max() > 1e-6
    # On the axis, a training pose needs no correction, and photographed ones cannot be given one.
    needed = off_axis or (lens and lens.distortion) or (search == "refine" and training.lens)
    lens = lens if needed else None
    per_chunk, n_lights = dataset.views_per_chunk, dataset.n_lights

    @lru_cache(maxsize=4)
    def chunk(index: int) -> list[np.ndarray]:
        return [dataset.read(name, dataset.chunks[index]) for name in ("images", "mask")]

    def read(index: int) -> Capture:
        view, light = divmod(index, n_lights)
        images, masks = chunk(view // per_chunk)
        image, mask = single(images[view % per_chunk, light]), single(masks[view % per_chunk])
        return Capture(image, lens, mask, name=f"image {index} of {dataset.name}", is_cut_out=True)

    n = len(dataset)
    rotations, translations = np.empty((n, 3, 3)), np.full((n, 3), np.nan)
    confidence, nearest, (ambiguous, recognized) = (
        np.empty(n),
        np.empty(n, int),
        np.empty((2, n), bool),
    )
    for i, found in enumerate(estimator.estimate_all(read, n)):
        assert isinstance(found, Estimate)
        rotations[i], confidence[i], nearest[i] = found.rotation, found.confidence, found.nearest
        ambiguous[i], recognized[i] = bool(found.alternatives), found.object == training.name
        if found.translation is not None and recognized[i] and record.radius:
            translations[i] = found.center
    true = np.repeat(dataset.camera_from_object[:, :3, :3], n_lights, axis=0)
    centers = np.repeat(centers, n_lights, axis=0)
    shift = np.linalg.norm(translations - centers, axis=1) / np.linalg.norm(centers, axis=1)
    mesh = dataset.model()
    surface = np.full(n, np.nan) if mesh is None else surface_errors(mesh, true, rotations)
    by_eigenimages = _nearest_errors(estimator.space, training, nearest, facing(centers) @ true)
    return Evaluation(
        *(true, rotations, surface, shift, confidence, ambiguous, recognized, nearest),
        *(by_eigenimages, estimator.space.k, search, dataset),
    )


def _nearest_errors(
    space: Eigenspace, shown: TrainingSet, rows: np.ndarray, aimed: np.ndarray
) -> np.ndarray:
    objects, views = (each[rows] for each in space.image_indices())
    rotations = np.concatenate([training.aimed_rotations for training in space.objects])[views]
    right = np.array([training.name == shown.name for training in space.objects])[objects]
    return np.where(right, angle_between_deg(aimed, rotations), 180)


def _shown(space: Eigenspace, dataset: Dataset, name: str | None) -> TrainingSet:
    objects, digest = space.objects, dataset.record.model_hash
    if name is not None:
        found = [training for training in objects if training.name == name]
    elif len(objects) == 1:
        found = objects
    else:
        found = [training for training in objects if digest and training.model_hash == digest]
        names = dataset.name, dataset.record.name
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
