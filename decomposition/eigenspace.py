"""An eigenspace with its training views: all that pose estimation needs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ..core import EigenposeError, Rigid
from ..core.notebook import summary_html
from . import archive
from .normalize import Normalization
from .pictures import eigenimage_pictures
from .queries import normalized_images
from .shapes import ending_in, flattened
from .solvers.result import Decomposition
from .synthesis import Synthesizer
from .training import PER_VIEW, TrainingSet

_ARRAYS = ("eigenimages", "mean", "singular_values", "energy", "coordinates")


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
    subspace: str = "principal"  # or "discriminative", whose first eigenimage need not be strongest

    @classmethod
    def from_decomposition(
        cls,
        decomposition: Decomposition,
        normalization: Normalization,
        objects: Sequence[TrainingSet],
    ) -> "Eigenspace":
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
            tuple(objects),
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

    def project(self, images: Any, masks: Any = None) -> np.ndarray:
        """The coordinates (..., k) of images, which are first normalised as the training ones were.

        `images` is an array (..., y, x[, 3]) of uint8 sRGB or linear floats, an image file, a list
        of either, or a dataset or its path. Without `masks`, the background must be dark.
        """
        batches, shape = normalized_images(self, images, masks)
        return np.concatenate(list(map(self.coordinates_of, batches))).reshape(*shape, self.k)

    def reconstruct(self, coordinates: np.ndarray) -> np.ndarray:
        """The normalised images (..., y, x[, 3]) at coordinates (..., k)."""
        coordinates = ending_in(coordinates, (self.k,), "Coordinates")
        return self.mean + np.tensordot(coordinates, self.eigenimages, 1)

    def render(
        self,
        rotation: np.ndarray | Rigid,
        light: Any = None,
        *,
        object: str | int | None = None,
        normalized: bool = False,
    ) -> np.ndarray:
        """Linear images (..., y, x[, 3]) at camera-from-object rotations (..., 3, 3).

        They are framed as by the training camera or, if `normalized`, as the eigenimages are.
        For a set with a sphere of lights, `light` (..., 3) points towards the light, in the frame
        that those lights were fixed to; by default it is a headlight.
        """
        return self.synthesizers[self.index_of(object)](rotation, light, normalized)

    @cached_property
    def synthesizers(self) -> list[Synthesizer]:
        return [Synthesizer(self, index) for index in range(len(self.objects))]

    def index_of(self, object: str | int | None) -> int:
        """The place in `objects` of a name or an index; None will do where there is only one."""
        names = [training.name for training in self.objects]
        if isinstance(object, str) and object in names:
            return names.index(object)
        if isinstance(object, Integral) and 0 <= int(object) < len(names):
            return int(object)
        if object is None and len(set(names)) == 1:
            return 0
        raise EigenposeError(f"`object` must be one of {', '.join(names)}, not {object!r}.")

    @property
    def format_version(self) -> int:
        """The oldest version of the file format that can hold this eigenspace."""
        distorted = any(t.lens and t.lens.distortion for t in self.objects)
        return 2 if self.normalization.color or distorted else 1

    def summary(self) -> dict[str, Any]:
        """The main facts, as plain data."""
        return {
            "kind": "eigenspace",
            "format_version": self.format_version,
            "k": self.k,
            "energy": float(self.energy[-1]),
            "method": self.method,
            "subspace": self.subspace,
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

    def __repr__(self) -> str:
        names = ", ".join(training.name for training in self.objects)
        return f"<Eigenspace of {names}: k = {self.k}, {self.energy[-1]:.1%} of the energy>"

    def _repr_html_(self) -> str:
        (height, width), color = self.normalization.shape, self.normalization.color
        facts = {
            "eigenimages": f"{self.k} of {width} x {height}, {'in colour' if color else 'grey'}",
            "energy recovered": f"{self.energy[-1]:.1%}",
            "training images": f"{len(self.coordinates):,}",
            "views": ", ".join(dict.fromkeys(t.views or "a list of poses" for t in self.objects)),
            "lights": ", ".join(dict.fromkeys(t.lights for t in self.objects if t.lights)) or None,
            "method": f"{self.method}, {self.subspace} subspace",
            "normalisation": self.normalization.mode,
        }
        pictures = eigenimage_pictures(self, 8)
        title = f"Eigenspace of {', '.join(training.name for training in self.objects)}"
        return summary_html(title, facts, list(pictures.values()), list(pictures))

    def stored_arrays(self) -> dict[str, np.ndarray]:
        """The arrays of its file, by name."""
        arrays = {name: getattr(self, name) for name in _ARRAYS}
        arrays["normalization"] = np.array(self.normalization.mode)
        if self.power is not None:
            arrays["power"] = self.power
        for name in PER_VIEW:
            arrays[name] = np.concatenate([getattr(training, name) for training in self.objects])
        for index, training in enumerate(self.objects):
            arrays |= training.stored_arrays(f"object{index}_")
        return arrays

    def save(self, path: str | Path) -> None:
        """Write the file whole or not at all. Only an eigenspace is ever replaced."""
        facts = {name: getattr(self, name) for name in ("method", "subspace", "centered")}
        facts["objects"] = [training.stored_record(Path(path)) for training in self.objects]
        archive.write(Path(path), self.format_version, self.stored_arrays(), facts)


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
            views = slice(start, start := start + record["n_views"])
            prefix = f"object{index}_"
            objects.append(TrainingSet.from_stored(record, arrays, prefix, views, Path(path)))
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
            subspace=facts.get("subspace", "principal"),
        )
