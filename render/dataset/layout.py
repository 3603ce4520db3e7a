"""The format of a dataset of one object: its arrays, their axes and chunks, its attributes."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ...core import Lens
from ...core.color import DEFAULT_COLOR
from ...core.references import reference_to
from ...scenes import Model
from .contents import VIEWS_FORMAT, Contents, Streamed, Whole

AXES = {
    "images": ("view", "light", "y", "x", "channel"),
    "mask": ("view", "y", "x"),
    "depth": ("view", "y", "x"),
    "normals": ("view", "y", "x", "axis"),
    "camera_from_object": ("view", "pose_row", "pose_column"),
    "K": ("K_row", "K_column"),
    "lights": ("light", "lamp", "axis"),
    "lights_on_camera": ("lamp",),
    "view_lights": ("view", "light", "lamp", "axis"),
    "model/vertices": ("vertex", "axis"),
    "model/faces": ("face", "corner"),
    "model/colors": ("vertex", "channel"),
}
# Large enough to hide the cost of a file, small enough to share out among threads.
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
    view_lights: np.ndarray | None = None  # (view, light, lamp, 3), in place of `lights`
    passes: tuple[str, ...] = ()
    image_dtype: str = "float16"
    unit: str | None = None
    up: str = "z"
    model: Model | None = None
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

    def contents(self, path: Path | None) -> Contents:
        """For a store at `path`, or in memory."""
        distortion = list(self.lens.distortion) if self.lens else []
        model, n_views = self.model, len(self.camera_from_object)
        streamed = view_arrays(n_views, self.image_shape, self.image_dtype, self.passes)
        facts = {
            "name": self.name,
            "engine": self.engine,
            "model_hash": model and model.digest,
            "model_source": model and model_reference(model, path),
            "center": model and model.center.tolist(),
            "radius": model and model.radius,
            "unit": self.unit,
            "up": self.up,
            "views": self.views,
            "light_grid": self.light_grid,
            "orthographic": self.lens is not None and self.lens.orthographic,
            "distortion": distortion,
        }
        return Contents(
            VIEWS_FORMAT,
            self.scene,
            {
                name: each._replace(views_per_chunk=self.views_per_chunk)
                for name, each in streamed.items()
            },
            {name: Whole(values, AXES[name]) for name, values in self._whole().items()},
            self.views_per_job,
            facts,
            self.versions,
            # Format 1 wherever it will do, so that the first release refuses only what it
            # would misread.
            format_version=2 if distortion else 1,
            label="import" if self.engine == "import" else "render",
        )

    def _whole(self) -> dict[str, np.ndarray]:
        arrays = {
            "camera_from_object": self.camera_from_object,
            "K": np.full((3, 3), np.nan) if self.lens is None else self.lens.K,
        }
        if self.view_lights is not None:
            arrays["view_lights"] = self.view_lights
        elif self.lights is not None:
            arrays["lights"] = self.lights
        if self.lights_on_camera is not None:
            arrays["lights_on_camera"] = self.lights_on_camera.astype(np.uint8)
        if self.model is not None:
            arrays["model/vertices"] = self.model.vertices
            arrays["model/faces"] = self.model.faces.astype(np.int32)
            arrays["model/colors"] = vertex_colors(self.model)
        return arrays


def view_arrays(
    n_views: int, image_shape: tuple[int, ...], image_dtype: str, passes: tuple[str, ...]
) -> dict[str, Streamed]:
    """The arrays that are written a run of views at a time, as if in chunks of one."""
    frame = image_shape[1:3]
    arrays = {
        "images": ((n_views, *image_shape), image_dtype),
        "mask": ((n_views, *frame), "float16"),
        "depth": ((n_views, *frame), "float32"),
        "normals": ((n_views, *frame, 3), "float32"),
    }
    chosen = {name: arrays[name] for name in ("images", "mask", *passes)}
    return {name: Streamed(shape, dtype, AXES[name], 1) for name, (shape, dtype) in chosen.items()}


def vertex_colors(model: Model) -> np.ndarray:
    """One linear base colour (float32) per vertex, from one of the corners that meet there."""
    if model.colors is None and not model.textures:
        return np.full((len(model.vertices), 3), DEFAULT_COLOR, np.float32)
    corner = np.zeros(len(model.vertices), int)
    corner[model.faces.ravel()] = np.arange(model.faces.size)
    face, place = np.divmod(corner, 3)
    return model.colors_at(face, np.eye(3, dtype=np.float32)[place]).astype(np.float32)


def model_reference(model: Model, path: Path | None) -> str | None:
    """A sample's name as it is. A file's path stays absolute only in memory."""
    if path is None or model.source is None or not Path(model.source).is_absolute():
        return model.source
    return reference_to(Path(model.source), path)
