"""What an eigenspace remembers of each dataset that it was built from."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from ..core import Lens, srgb_from_linear
from ..core.references import candidates, reference_to
from ..render import Dataset
from ..render.importing.facts import ImportFacts
from ..scenes import Grid, Material, parse_grid
from ..scenes.rotations import facing
from .keyviews.keys import KeyViews
from .keyviews.reading import object_centers
from .normalize import single

PER_VIEW = ("camera_from_object", "placements", "norms")  # stored for all objects together
_PLAIN = ("name", "views", "lights", "n_lights", "up", "unit", "scene", "model_hash")
_PLAIN += ("center", "radius", "extents")
_THUMBNAILS = 8
_THUMBNAIL_SIDE = 128


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """One object's training views, without their pixels."""

    name: str
    places: tuple[Path, ...]  # where the dataset may be, the likeliest first; none if in memory
    views: str | None  # the view grid's spec; None for a list of poses
    lights: str | None  # the light grid's spec, if each image of a view has one light of a grid
    n_lights: int
    up: str
    unit: str | None
    lens: Lens | None
    scene: dict[str, Any]  # the dataset's own record of how it was made
    model_hash: str | None
    center: list[float] | None  # of the model's bounding sphere
    radius: float | None
    extents: list[float] | None  # of its bounding box
    camera_from_object: np.ndarray  # (n_views, 4, 4)
    placements: np.ndarray  # (n_views, 3) silhouette centroid x, y and RMS radius, or NaN
    norms: np.ndarray  # (n_views,) what normalisation divided each view's brightness by
    thumbnails: np.ndarray  # (n, y, x[, 3]) uint8 sRGB, a few of the images
    keys: KeyViews

    @classmethod
    def from_dataset(
        cls, dataset: Dataset, framings: np.ndarray, color: bool, threads: bool
    ) -> "TrainingSet":
        """`framings` (n_views, 4) are the placements and norms that normalising the views gave."""
        record = dataset.record
        vertices = dataset.read("model/vertices") if record.radius else None
        return cls(
            name=dataset.name,
            places=(dataset.path.resolve(),) if dataset.path else (),
            views=record.views,
            lights=record.light_grid,
            n_lights=dataset.n_lights,
            up=record.up,
            unit=record.unit,
            lens=dataset.lens,
            scene=record.scene,
            model_hash=record.model_hash,
            center=record.center,
            radius=record.radius,
            extents=None if vertices is None else np.ptp(vertices, axis=0).tolist(),
            camera_from_object=np.asarray(dataset.camera_from_object, float),
            placements=framings[:, :3],
            norms=framings[:, 3],
            thumbnails=_thumbnails(dataset),
            keys=KeyViews.from_dataset(dataset, color, threads),
        )

    @classmethod
    def from_stored(
        cls,
        record: Mapping[str, Any],
        arrays: Mapping[str, np.ndarray],
        prefix: str,
        views: slice,
        file: Path,
    ) -> "TrainingSet":
        """From what `stored_record` and `stored_arrays` gave."""
        places = []
        if reference := record["path"]:
            beside = file.resolve().with_name(PureWindowsPath(reference).name)
            places = candidates(reference, file) or [beside]
        keys = {each.name: f"{prefix}key_{each.name}" for each in fields(KeyViews)}
        values: dict[str, Any] = {name: record[name] for name in _PLAIN}
        values |= {name: arrays[name][views] for name in PER_VIEW}
        return cls(
            **values,
            places=tuple(places),
            lens=record["lens"] and Lens(**record["lens"]),
            thumbnails=arrays[f"{prefix}thumbnails"],
            keys=KeyViews(**{name: arrays[key] for name, key in keys.items() if key in arrays}),
        )

    def stored_record(self, file: Path) -> dict[str, Any]:
        """Its entry in the metadata of `file`."""
        lens = self.lens and asdict(self.lens)
        if lens and not lens["distortion"]:
            del lens["distortion"]  # which version 1 of the format does not have
        path = reference_to(self.places[0], file) if self.places else None
        plain = {name: getattr(self, name) for name in _PLAIN}
        return plain | {"path": path, "lens": lens, "n_views": self.n_views}

    def stored_arrays(self, prefix: str) -> dict[str, np.ndarray]:
        keys = {f"key_{each.name}": getattr(self.keys, each.name) for each in fields(self.keys)}
        arrays = {"thumbnails": self.thumbnails, **keys}
        return {prefix + name: array for name, array in arrays.items() if array is not None}

    @property
    def frame_shape(self) -> tuple[int, int]:
        """The height and width of the dataset's images."""
        return self.lens.shape if self.lens else tuple(self.scene["image shape"][1:3])

    @property
    def imported(self) -> ImportFacts:
        """Which are the defaults for rendered images."""
        return ImportFacts.of(self.scene)

    @property
    def material(self) -> Material:
        return Material(**self.scene.get("material", {}))

    @property
    def lighting(self) -> str | None:
        """The spec of the lights, in a grid or not; None for imported images."""
        return self.scene.get("lights")

    @property
    def lights_on_camera(self) -> bool:
        return self.scene.get("lights_frame") == "camera"

    @property
    def n_views(self) -> int:
        return len(self.camera_from_object)

    @property
    def n_images(self) -> int:
        return self.n_views * self.n_lights

    @property
    def rotations(self) -> np.ndarray:
        return self.camera_from_object[:, :3, :3]

    @cached_property
    def aimed_rotations(self) -> np.ndarray:
        """`rotations` for a camera that looks at the object's middle, as most already do."""
        return (
            facing(object_centers(self.camera_from_object, self.center, self.radius, self.lens))
            @ self.rotations
        )

    @cached_property
    def grid(self) -> Grid | None:
        return parse_grid(self.views, self.scene.get("seed", 0)) if self.views else None

    @cached_property
    def light_grid(self) -> Grid | None:
        return parse_grid(self.lights) if self.lights else None


def _thumbnails(dataset: Dataset) -> np.ndarray:
    stride = -(-max(dataset.frame_shape) // _THUMBNAIL_SIDE)
    count = min(_THUMBNAILS, dataset.n_views)
    pictures = []
    for view in ((np.arange(count) + 0.5) * dataset.n_views / count).astype(int).tolist():
        images = single(dataset.read("images", slice(view, view + 1))[0, :, ::stride, ::stride])
        pictures.append(images[images.reshape(len(images), -1).sum(axis=1).argmax()])
    return srgb_from_linear(np.stack(pictures))
