"""An eigenspace with its training views: all that pose estimation needs."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..core import EigenposeError, Lens
from ..render import Dataset
from . import archive
from .keyviews.keys import KeyViews
from .normalize import Normalization
from .solvers.result import Decomposition
from .training import TrainingSet

_ARRAYS = ("eigenimages", "mean", "singular_values", "energy", "coordinates")
_PER_VIEW = ("camera_from_object", "placements")
_OF_KEYS = ("rotations", "spectra", "anchors")


def default_k(datasets: Sequence[Dataset]) -> int:
    """The number of eigenimages to keep when no stopping rule is given.

    By 64 the nearest-view search has levelled off for most objects, and refinement needs no more.
    """
    return max(1, min(64, sum(map(len, datasets)) - 1))


@dataclass(frozen=True, eq=False)
class Eigenspace:
    """Eigenimages, and the coordinates and poses of the images that they were computed from.

    Images run object by object, view by view, with the light changing fastest.
    """

    eigenimages: np.ndarray  # (k, y, x) float32, orthonormal
    mean: np.ndarray  # (y, x) float32, zeros if not centred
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
        placements: np.ndarray,
    ) -> "Eigenspace":
        """`placements` (n_views, 3) are those of `Normalization.apply`, for all views in order."""
        models: dict[str, str | None] = {}
        for dataset in datasets:
            if models.setdefault(dataset.name, digest := dataset.attrs["model_hash"]) != digest:
                raise EigenposeError(
                    f"Two different objects are both called {dataset.name}, so an estimate could "
                    "not tell you which it found; rename one of the datasets."
                )
        shares = np.split(placements, np.cumsum([dataset.n_views for dataset in datasets])[:-1])
        return cls(
            decomposition.basis.reshape(-1, *normalization.shape),
            decomposition.mean.reshape(normalization.shape),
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

    def truncated(self, k: int) -> "Eigenspace":
        """The space of the first `k` eigenimages."""
        if not 1 <= k <= self.k:
            raise EigenposeError(f"k must be from 1 to {self.k}, this eigenspace's own, not {k}.")
        leading = {name: getattr(self, name)[:k] for name in ("eigenimages", "singular_values")}
        return replace(self, **leading, energy=self.energy[:k], coordinates=self.coordinates[:, :k])

    def project(self, vectors: np.ndarray) -> np.ndarray:
        """The coordinates (..., k) of normalised, flattened images (..., y * x)."""
        return (vectors - self.mean.ravel()) @ self.eigenimages.reshape(self.k, -1).T

    def reconstruct(self, coordinates: np.ndarray) -> np.ndarray:
        """The normalised images (..., y, x) at coordinates (..., k)."""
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


def load_eigenspace(path: str | Path) -> Eigenspace:
    """Read a file that `Eigenspace.save` wrote."""
    with archive.reading(Path(path)) as (arrays, facts):
        objects, start = [], 0
        for index, record in enumerate(facts["objects"]):
            views = slice(start, start := start + record.pop("n_views"))
            record["lens"] = record["lens"] and Lens(**record["lens"])
            record.update({name: arrays[name][views] for name in _PER_VIEW})
            record["thumbnails"] = arrays[f"object{index}_thumbnails"]
            keys = KeyViews(*(arrays[f"object{index}_key_{name}"] for name in _OF_KEYS))
            objects.append(TrainingSet(**record, keys=keys))
        height, width = arrays["mean"].shape
        return Eigenspace(
            **{name: arrays[name] for name in _ARRAYS},
            power=arrays.get("power"),
            method=facts["method"],
            centered=facts["centered"],
            normalization=Normalization(str(arrays["normalization"]), (height, width)),
            objects=tuple(objects),
        )
