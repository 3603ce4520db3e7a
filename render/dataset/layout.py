"""The dataset format: its arrays, their axes and chunks, and its attributes."""

import math
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any

import numpy as np

from ...core import Lens
from ...scenes import Model

FORMAT = "eigenpose-dataset"
FORMAT_VERSION = 1
VIEW_ARRAYS = ("images", "mask", "depth", "normals")  # written a chunk of views at a time
AXES = {
    "images": ("view", "light", "y", "x", "channel"),
    "mask": ("view", "y", "x"),
    "depth": ("view", "y", "x"),
    "normals": ("view", "y", "x", "axis"),
    "camera_from_object": ("view", "pose_row", "pose_column"),
    "K": ("K_row", "K_column"),
    "lights": ("light", "lamp", "axis"),
    "lights_on_camera": ("lamp",),
    "model/vertices": ("vertex", "axis"),
    "model/faces": ("face", "corner"),
    "model/colors": ("vertex", "channel"),
}
# Large enough to hide Zarr's cost per chunk, small enough to fetch for the sake of one view.
_CHUNK_VALUES = 2**20
_JOB_VALUES = 2**25


@dataclass(frozen=True, eq=False)
class Layout:
    """All of a dataset but its pixels."""

    name: str
    scene: dict[str, Any]  # all that decides the pixels; a run resumes only if this is the same
    camera_from_object: np.ndarray  # (n_views, 4, 4); NaN for a translation that is unknown
    image_shape: tuple[int, ...]  # of one view: (light, y, x), then 3 if in colour
    lens: Lens | None = None  # None where the intrinsics are unknown
    views: str | None = None  # the view grid's spec, if the views follow one
    n_rolls: int = 1
    light_grid: str | None = None  # the light grid's spec, if the lights follow one
    lights: np.ndarray | None = None  # (light, lamp, 3)
    lights_on_camera: np.ndarray | None = None  # (lamp,)
    passes: tuple[str, ...] = ()
    image_dtype: str = "float16"
    unit: str | None = None
    up: str = "z"
    model: Model | None = None
    vertex_colors: np.ndarray | None = None  # (vertex, 3) linear, for the model
    engine: str = "import"
    versions: dict[str, str] = field(default_factory=dict)

    def _views_within(self, n_values: int) -> int:
        return max(1, n_values // math.prod(self.image_shape))

    @property
    def views_per_chunk(self) -> int:
        """Near the ideal size, and in step with the sets of rolls where that allows."""
        ideal, rolls = self._views_within(_CHUNK_VALUES), self.n_rolls
        if rolls <= 2 * ideal:
            return min(rolls * max(1, ideal // rolls), len(self.camera_from_object))
        return next((n for n in range(ideal, ideal // 2, -1) if rolls % n == 0), ideal)

    @property
    def views_per_job(self) -> int:
        """Views produced together: a chunk, or several if they share one direction's work."""
        per_chunk = self.views_per_chunk
        chunks = min(-(-self.n_rolls // per_chunk), self._views_within(_JOB_VALUES) // per_chunk)
        return per_chunk * max(1, chunks)

    @property
    def raw_bytes(self) -> int:
        arrays = self.view_arrays().values()
        return sum(math.prod(shape) * np.dtype(dtype).itemsize for shape, dtype in arrays)

    def view_arrays(self) -> dict[str, tuple[tuple[int, ...], str]]:
        """The shape and type of each array that is written chunk by chunk."""
        n_views, frame = len(self.camera_from_object), self.image_shape[1:3]
        arrays = {
            "images": ((n_views, *self.image_shape), self.image_dtype),
            "mask": ((n_views, *frame), "float16"),
            "depth": ((n_views, *frame), "float32"),
            "normals": ((n_views, *frame, 3), "float32"),
        }
        return {name: arrays[name] for name in ("images", "mask", *self.passes)}

    def whole_arrays(self) -> dict[str, np.ndarray]:
        """The arrays that are known from the start."""
        arrays = {
            "camera_from_object": self.camera_from_object,
            "K": np.full((3, 3), np.nan) if self.lens is None else self.lens.K,
        }
        if self.lights is not None and self.lights_on_camera is not None:
            arrays["lights"] = self.lights
            arrays["lights_on_camera"] = self.lights_on_camera.astype(np.uint8)
        if self.model is not None and self.vertex_colors is not None:
            arrays["model/vertices"] = self.model.vertices
            arrays["model/faces"] = self.model.faces.astype(np.int32)
            arrays["model/colors"] = self.vertex_colors.astype(np.float32)
        return arrays

    def attributes(self) -> dict[str, Any]:
        model = self.model
        return {
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            "name": self.name,
            "arrays": [*self.view_arrays(), *self.whole_arrays()],
            "scene": self.scene,
            "engine": self.engine,
            "versions": {"eigenpose": version("eigenpose"), **self.versions},
            "model_hash": model and model.digest,
            "model_source": model and model.source,
            "center": model and model.center.tolist(),
            "radius": model and model.radius,
            "unit": self.unit,
            "up": self.up,
            "views": self.views,
            "light_grid": self.light_grid,
            "orthographic": self.lens is not None and self.lens.orthographic,
        }


def chunk_slices(n_views: int, views_per_chunk: int) -> list[slice]:
    starts = range(0, n_views, views_per_chunk)
    return [slice(start, min(start + views_per_chunk, n_views)) for start in starts]
