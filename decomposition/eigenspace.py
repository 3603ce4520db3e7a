"""An eigenspace with its training views: all that pose estimation needs."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields, replace
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ..core import EigenposeError, Lens
from ..render import Dataset
from . import archive
from .keyviews.keys import KeyViews
from .normalize import Normalization
from .shapes import ending_in, flattened
from .solvers.result import Decomposition
from .training import TrainingSet

_ARRAYS = ("eigenimages", "mean", "singular_values", "energy", "coordinates")
_PER_VIEW = ("camera_from_object", "placements", "norms")
_OF_KEYS = ("rotations", "spectra", "anchors")


def default_k(n_images: int) -> int:
    """The number of eigenimages to keep when no stopping rule is given.

    By 64 the nearest-view search has levelled off for most objects, and refinement needs no more.
    """
    return max(1, min(64, n_images - 1))


@dataclass(frozen=True, eq=False)
class Eigenspace:
    """Eigenimages, and the coordinates and poses of the images that they were computed from.

    Images run object by object, view by view, with the light changing fastest.
    """

    eigenimages: np.ndarray  # (k, y, x[, 3]) float32, orthonormal
    mean: np.ndarray  # (y, x[, 3]) float32, zeros if not centred
    singular_values: np.ndarray  # (k,)
    energy: np.ndarray  # (k,) cumulative energy recovery, 0 to 1
    coordinates: np.ndarray  # (n_images, k) float32
    power: np.ndarray | None  # share of the energy at each harmonic degree or frequency
    method: str
    centered: bool
    normalization: Normalization
    objects: tuple[TrainingSet, ...]

    @classmethod
    def from_decomposition(
        cls,
        decomposition: Decomposition,
        datasets: Sequence[Dataset],
        normalization: Normalization,
        framings: np.ndarray,
    ) -> "Eigenspace":
        """`framings` (n_views, 4) are the placements and norms that normalising the views gave."""
        shares = np.split(framings, np.cumsum([dataset.n_views for dataset in datasets])[:-1])
        return cls(
            decomposition.eigenimages,
            decomposition.mean.reshape(normalization.image_shape),
            decomposition.singular_values,
            decomposition.energy,
            decomposition.coordinates,
            decomposition.power,
            decomposition.method,
            decomposition.centered,
            normalization,
            tuple(map(TrainingSet.from_dataset, datasets, shares)),
        )

    @property
    def k(self) -> int:
        return len(self.eigenimages)

    def images_of(self, index: int) -> slice:
        """The rows of `coordinates` that belong to one object."""
        start = sum(training.n_images for training in self.objects[:index])
        return slice(start, start + self.objects[index].n_images)

    def image_indices(self) -> tuple[np.ndarray, np.ndarray]:
        """For each row of `coordinates`: its object's index, and its view's among all objects."""
        per_view = np.concatenate([np.full(t.n_views, t.n_lights) for t in self.objects])
        objects = np.repeat(np.arange(len(self.objects)), [t.n_images for t in self.objects])
        return objects, np.repeat(np.arange(len(per_view)), per_view)

    def truncated(self, k: int) -> "Eigenspace":
        """The space of the first `k` eigenimages."""
        if not (isinstance(k, Integral) and 1 <= k <= self.k):
            raise EigenposeError(f"k must be from 1 to {self.k}, this eigenspace's own, not {k}.")
        leading = {name: getattr(self, name)[:k] for name in ("eigenimages", "singular_values")}
        return replace(self, **leading, energy=self.energy[:k], coordinates=self.coordinates[:, :k])

    def coordinates_of(self, vectors: np.ndarray) -> np.ndarray:
        """The coordinates (..., k) of images that are normalised already, flattened or not."""
        centered = flattened(vectors, self.mean.shape) - self.mean.ravel()
        return centered @ self.eigenimages.reshape(self.k, -1).T

    project = coordinates_of

    def reconstruct(self, coordinates: np.ndarray) -> np.ndarray:
        """The normalised images (..., y, x[, 3]) at coordinates (..., k)."""
        coordinates = ending_in(coordinates, (self.k,), "Coordinates")
        return self.mean + np.tensordot(coordinates, self.eigenimages, 1)

    def summary(self) -> dict[str, Any]:
        """The main facts, as plain data."""
        return {
            "kind": "eigenspace",
            "format_version": archive.FORMAT_VERSION,
            "k": self.k,
            "energy": float(self.energy[-1]),
            "method": self.method,
            "centered": self.centered,
            "normalize": self.normalization.mode,
            "color": self.normalization.color,
            "size": list(self.normalization.shape[::-1]),
            "images": len(self.coordinates),
            "objects": [
                {"name": t.name, "views": t.views, "lights": t.lights, "images": t.n_images}
                for t in self.objects
            ],
        }

    def save(self, path: str | Path) -> None:
        """Write the file whole or not at all. Only an eigenspace is ever replaced."""
        arrays = {name: getattr(self, name) for name in _ARRAYS}
        arrays["normalization"] = np.array(self.normalization.mode)
        if self.power is not None:
            arrays["power"] = self.power
        for name in _PER_VIEW:
            arrays[name] = np.concatenate([getattr(training, name) for training in self.objects])
        records = []
        for index, training in enumerate(self.objects):
            record = {field.name: getattr(training, field.name) for field in fields(training)}
            keys = record.pop("keys")
            arrays[f"object{index}_thumbnails"] = record.pop("thumbnails")
            arrays.update({f"object{index}_key_{name}": getattr(keys, name) for name in _OF_KEYS})
            record.update(lens=training.lens and asdict(training.lens), n_views=training.n_views)
            records.append({name: record[name] for name in record.keys() - _PER_VIEW})
        facts = {"method": self.method, "centered": self.centered, "objects": records}
        archive.write(Path(path), arrays, facts)


def load_eigenspace(path: Eigenspace | str | Path) -> Eigenspace:
    """Read a file that `Eigenspace.save` wrote. An eigenspace is returned as it is."""
    if isinstance(path, Eigenspace):
        return path
    if not isinstance(path, str | PathLike):
        raise EigenposeError(
            f"Give an eigenspace or its path, not {type(path).__name__}; "
            "`build_eigenspace` makes one."
        )
    with archive.reading(Path(path)) as (arrays, facts):
        arrays.setdefault("norms", np.ones(len(arrays["placements"])))
        objects, start = [], 0
        for index, record in enumerate(facts["objects"]):
            views = slice(start, start := start + record.pop("n_views"))
            record["lens"] = record["lens"] and Lens(**record["lens"])
            record.update({name: arrays[name][views] for name in _PER_VIEW})
            record["thumbnails"] = arrays[f"object{index}_thumbnails"]
            keys = KeyViews(*(arrays[f"object{index}_key_{name}"] for name in _OF_KEYS))
            objects.append(TrainingSet(**record, keys=keys))
        height, width, *channels = arrays["mean"].shape
        return Eigenspace(
            **{name: arrays[name] for name in _ARRAYS},
            power=arrays.get("power"),
            method=facts["method"],
            centered=facts["centered"],
            normalization=Normalization(
                str(arrays["normalization"]), (height, width), bool(channels)
            ),
            objects=tuple(objects),
        )
