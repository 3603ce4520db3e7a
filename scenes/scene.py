"""Everything that decides a dataset's contents."""

import math
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..core import EigenposeError, Lens
from ..core.limits import MAX_IMAGES, MAX_SAMPLES, MAX_VIEW_VALUES, check_limit
from .camera import Camera
from .grids import Grid, between, grid_size, parse_grid
from .lights import Lighting, parse_lights
from .material import Material
from .model import Model

PASSES = ("depth", "normals")


@dataclass(frozen=True)
class CyclesSettings:
    """What only the `cycles` engine can do."""

    materials: str | None = None  # "own" or "cook-torrance"; None: "own" for a Blender scene
    bounces: int = 0  # of indirect light
    device: str = "cpu"  # or a GPU, such as "cuda" or "optix:0"


@dataclass(frozen=True)
class Scene:
    """A model, and how it is to be photographed."""

    model: Model
    views: str = "so3:5"
    lights: str = "head"
    lights_frame: str = "object"
    ambient: float = 0.0
    camera: Camera = field(default_factory=Camera)
    material: Material = field(default_factory=Material)
    samples: int = 4  # per pixel
    color: bool = False
    passes: tuple[str, ...] = ()
    seed: int = 0
    engine: str | None = None  # None: "cycles" for a Blender scene, else "direct"
    cycles: CyclesSettings = field(default_factory=CyclesSettings)

    def __post_init__(self) -> None:
        for name, least in (("samples", 1), ("seed", 0), ("ambient", 0)):
            if not least <= getattr(self, name) < np.inf:
                raise EigenposeError(f"{name} must be {least} or more, not {getattr(self, name)}.")
        check_limit("samples a pixel", self.samples, MAX_SAMPLES)
        what = f"images ({self.views} under {self.lights})"
        check_limit(what, self.n_views * len(self.lighting), MAX_IMAGES)
        what = "values in one view (lights x pixels x channels)"
        check_limit(what, math.prod(self.image_shape), MAX_VIEW_VALUES)
        if unknown := set(self.passes) - set(PASSES):
            raise EigenposeError(f"No pass is called {min(unknown)!r}; choose depth or normals.")
        if self.camera.wanders and self.grid.kind != "random":
            raise EigenposeError(
                f"A range of distance or offset needs random views, not {self.views}; "
                "use --views random:N."
            )

    @property
    def n_views(self) -> int:
        return grid_size(self.views)

    @property
    def image_shape(self) -> tuple[int, ...]:
        """The shape of one view's images: (light, y, x), then 3 if in colour."""
        shape = len(self.lighting), self.camera.height, self.camera.width
        return (*shape, 3) if self.color else shape

    @cached_property
    def grid(self) -> Grid:
        return parse_grid(self.views, self.seed)

    @cached_property
    def lighting(self) -> Lighting:
        return parse_lights(self.lights, self.lights_frame, self.model.up, self.seed)

    @cached_property
    def lens(self) -> Lens:
        return self.camera.lens(self.model.radius)

    @cached_property
    def camera_from_object(self) -> np.ndarray:
        """The pose of every view, (n_views, 4, 4)."""
        rotations = self.grid.rotations(self.model.up)
        return self.camera.poses(rotations, self.model.center, self.model.radius, self.seed)

    def unseen(self) -> "Scene":
        """A few hundred test images that fall between this scene's views and between its lights."""
        light_grid = self.lighting.grid
        lights = self.lighting.fixed_spec if light_grid is None else between(light_grid, 8)
        views = between(self.grid, 300 if light_grid is None else 60)
        return replace(self, views=views, lights=lights, passes=(), seed=self.seed + 1)

    def settings(self) -> dict[str, Any]:
        """All but the model and the engine, in canonical spelling, as plain data."""
        return {
            "views": self.grid.spec,
            "lights": self.lighting.spec,
            "lights_frame": self.lights_frame,
            "ambient": self.ambient,
            "camera": asdict(self.camera),
            "material": asdict(self.material),
            "samples": self.samples,
            "color": self.color,
            "passes": sorted(set(self.passes)),
            "seed": self.seed,
            "cycles": asdict(self.cycles),
        }
