"""A finished dataset of generated scenes, on disk or in memory."""

import hashlib
import json
import operator
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...core import EigenposeError, Lens
from ...core.notebook import summary_html
from ...core.rigid import Rigid
from ...scenes import Model
from ..dataset.contents import drawing_versions
from ..dataset.reading import find_original
from ..dataset.store import Store
from .labels import Labels
from .pictures import labelled_picture, sample_images
from .tables import PER_INSTANCE


class ObjectClass(NamedTuple):
    id: int  # from 1, perhaps with gaps
    name: str  # no two classes share one


class ScenesRecord(NamedTuple):
    """Those of a generated dataset's settings that reading it needs."""

    models: dict[str, dict[str, str]]  # by id: name, hash and up axis
    unit: str | None
    lens: dict[str, Any]
    layout: str
    engine: str
    views_per_arrangement: int
    passes: list[str]
    seed: int


def model_group(object_id: int) -> str:
    return f"models/obj_{object_id:06d}"


@dataclass(frozen=True, eq=False, repr=False)
class GeneratedDataset:
    """Images of many objects, with their labels. `len` and indexing count images."""

    arrays: Mapping[str, Any]  # by name: NumPy arrays, or stored ones that are indexed alike
    attrs: Mapping[str, Any]
    store: Store | None = None

    @cached_property
    def record(self) -> ScenesRecord:
        return ScenesRecord(*(self.attrs["scene"][name] for name in ScenesRecord._fields))

    @property
    def path(self) -> Path | None:
        return self.store and self.store.path

    @property
    def name(self) -> str:
        return self.path.name.removesuffix(".zarr") if self.path else "scenes"

    @property
    def unit(self) -> str | None:
        """Metres as "m", or None where lengths are the model files' own numbers."""
        return self.record.unit

    @cached_property
    def lens(self) -> Lens:
        return Lens(**self.record.lens)

    @cached_property
    def digest(self) -> str:
        """The same for datasets with the same contents, wherever they are."""
        identity = self.attrs["scene"], drawing_versions(self.attrs["versions"])
        return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()

    @cached_property
    def classes(self) -> tuple[ObjectClass, ...]:
        """In the order of their ids."""
        models = self.record.models.items()
        return tuple(sorted(ObjectClass(int(number), each["name"]) for number, each in models))

    def model(self, object_id: int) -> Model:
        """A class's triangles in the dataset's unit, its colours sampled at the vertices."""
        if (known := self.record.models.get(str(object_id))) is None:
            raise EigenposeError(f"{self.name} has no class {object_id}.")
        group = model_group(object_id)
        vertices, faces = (self.read(f"{group}/{name}") for name in ("vertices", "faces"))
        colors = self.read(f"{group}/colors")[faces]
        return Model(vertices, faces, colors, unit=self.unit, up=known["up"], name=known["name"])

    def original_model(self, object_id: int) -> Model | None:
        """A class's model as its file has it, textures and all; None if gone or changed."""
        stored, key = self.model(object_id), str(object_id)
        source, digest = self.attrs["model_sources"][key], self.record.models[key]["hash"]
        if source is None:
            return None
        return find_original(source, self.path, stored, lambda model: model.full_digest == digest)

    @property
    def arrangements(self) -> np.ndarray:
        """The number of each image's arrangement. Keep each on one side of a split."""
        return np.arange(len(self)) // self.record.views_per_arrangement

    def read(self, name: str, images: slice = slice(None)) -> np.ndarray:
        """A run of rows of one array, or all of it, as it is stored. Do not write to it."""
        return self.arrays[name][images]

    def _index(self, index: int) -> int:
        return range(len(self))[operator.index(index)]

    def _row(self, name: str, index: int) -> np.ndarray:
        return self.arrays[name][self._index(index)]

    def _count(self, index: int) -> int:
        return int(np.count_nonzero(self._row("object_id", index)))

    def labels(self, index: int) -> Labels:
        count = self._count(index)
        rows: dict[str, Any] = {name: self._row(name, index)[:count] for name in PER_INSTANCE}
        rows["camera_from_object"] = Rigid.from_matrix(rows["camera_from_object"])
        arrangement = self._index(index) // self.record.views_per_arrangement
        return Labels(arrangement, Rigid.from_matrix(self._row("camera_from_world", index)), **rows)

    def image(self, index: int) -> np.ndarray:
        """(y, x, 3) uint8, sRGB."""
        return self._row("images", index)

    def depth(self, index: int) -> np.ndarray:
        """(y, x) float32: z of the objects and the floor, and 0 for the sky."""
        return self._row("depth", index)

    def instances(self, index: int) -> np.ndarray:
        """(y, x) uint16: i + 1 for row i of `labels`, and 0 for floor, sky and distractors."""
        return self._row("instances", index)

    def visible_masks(self, index: int) -> np.ndarray:
        """(n, y, x) bool, in the rows of `labels`."""
        numbers = np.arange(1, self._count(index) + 1, dtype=np.uint16)
        return self.instances(index) == numbers[:, None, None]

    def full_masks(self, index: int) -> np.ndarray:
        """(n, y, x) bool: each instance as if nothing were in front of it."""
        return self._unpacked(self._row("full_masks", index)[: self._count(index)])

    def _unpacked(self, packed: np.ndarray) -> np.ndarray:
        return np.unpackbits(packed, axis=-1, count=self.lens.width).view(bool)

    def __repr__(self) -> str:
        return (
            f"<GeneratedDataset {self.name}: {len(self):,} images, {len(self.classes):,} classes>"
        )

    def _repr_html_(self) -> str:
        facts = {
            "images": f"{len(self):,} of {self.lens.width}x{self.lens.height}",
            "classes": ", ".join(f"{number} {name}" for number, name in self.classes),
            "layout": self.record.layout,
            "unit": self.unit,
        }
        pictures = [labelled_picture(self, index, 256) for index in sample_images(self, 6)]
        return summary_html(f"Generated scenes: {self.name}", facts, pictures)

    def __len__(self) -> int:
        return self.arrays["images"].shape[0]

    def __getitem__(self, index: int) -> dict[str, Any]:
        """One image and its labels, in shapes that never vary, as PyTorch's DataLoader wants.

        Each table has a row for the most objects that a scene may have; `object_id` is 0 in those
        that are empty.
        """
        names = *PER_INSTANCE, *self.record.passes, "camera_from_world"
        return {
            "image": self.image(index).copy(),
            "instances": self.instances(index).astype(np.int32),
            "full_masks": self._unpacked(self._row("full_masks", index)),
            **{name: self._row(name, index).copy() for name in names},
            "K": self.lens.K,
            "index": self._index(index),
            "arrangement": self._index(index) // self.record.views_per_arrangement,
        }
