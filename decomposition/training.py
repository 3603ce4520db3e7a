"""What an eigenspace remembers of each dataset that it was built from."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..core import Lens, srgb_from_linear
from ..render import Dataset
from ..scenes import Grid, parse_grid
from .keyviews.keys import KeyViews, object_centers
from .keyviews.turning import facing
from .normalize import single

_THUMBNAILS = 8
_THUMBNAIL_SIDE = 128


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """One object's training views, without their pixels."""

    name: str
    path: str | None  # where the dataset was when the eigenspace was built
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
    def from_dataset(cls, dataset: Dataset, framings: np.ndarray) -> "TrainingSet":
        attrs = dataset.attrs
        return cls(
            name=dataset.name,
            path=dataset.path and str(dataset.path.resolve()),
            views=attrs["views"],
            lights=attrs["light_grid"],
            n_lights=dataset.n_lights,
            lens=dataset.lens,
            **{key: attrs[key] for key in ("up", "unit", "scene", "model_hash")},
            center=attrs["center"],
            radius=attrs["radius"],
            extents=attrs["radius"] and np.ptp(dataset.read("model/vertices"), axis=0).tolist(),
            camera_from_object=np.asarray(dataset.camera_from_object, float),
            placements=framings[:, :3],
            norms=framings[:, 3],
            thumbnails=_thumbnails(dataset),
            keys=KeyViews.from_dataset(dataset),
        )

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
