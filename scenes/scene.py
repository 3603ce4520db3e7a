"""Everything that decides a dataset's contents."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, is_dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..core import EigenposeError, Lens, Rigid
from ..core.limits import MAX_IMAGES, MAX_SAMPLES, MAX_VIEW_VALUES, check_limit
from .camera import Camera, check_in_view
from .grids import Grid, between, check_grid, grid_kind, grid_size, listed_grid, parse_grid
from .lights import Lighting, images_per_view, parse_lights
from .material import Material
from .model import Model
from .own_poses import OwnPoses, load_poses

PASSES = ("depth", "normals")
# The settings of dataset format 1. Any other is recorded only away from its default, so that
# adding a setting does not turn the datasets that exist into those of a different scene.
_ALWAYS_RECORDED = {
    *("views", "lights", "lights_frame", "ambient", "samples", "color", "passes", "seed"),
    *("width", "height", "distance", "max_distance", "offset", "orthographic", "intrinsics"),
    *("roughness", "f0", "materials", "bounces", "device"),
}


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
    poses: OwnPoses | None = None  # in place of `views`
    elevation_deg: tuple[float, float] | None = None  # the range of random views
    roll_deg: tuple[float, float] | None = None
    lights_per_view: bool = False  # whether each view draws its own random lights
    lights_seed: int | None = None  # if not `seed`

    def __post_init__(self) -> None:
        for name, least in (("samples", 1), ("seed", 0), ("ambient", 0)):
            if not least <= getattr(self, name) < np.inf:
                raise EigenposeError(f"{name} must be {least} or more, not {getattr(self, name)}.")
        check_limit("samples a pixel", self.samples, MAX_SAMPLES)
        what = f"images ({self.views} under {self.lights})"
        check_limit(what, self.n_views * self.image_shape[0], MAX_IMAGES)
        check_grid(self.views)
        what = "values in one view (lights x pixels x channels)"
        check_limit(what, math.prod(self.image_shape), MAX_VIEW_VALUES)
        if unknown := set(self.passes) - set(PASSES):
            raise EigenposeError(f"No pass is called {min(unknown)!r}; choose depth or normals.")
        parse_lights(self.lights, self.lights_frame, n_views=1 if self.lights_per_view else None)
        self._check_ranges()

    def _check_ranges(self) -> None:
        random = self.poses is None and grid_kind(self.views) == "random"
        if self.camera.wanders and not random and self.poses is None:
            raise EigenposeError(
                f"A range of distance or offset needs random views, not {self.views}; "
                "use --views random:N."
            )
        for name, ends, most in (
            ("elevation", self.elevation_deg, 90),
            ("roll", self.roll_deg, 360),
        ):
            if ends is not None and not random:
                raise EigenposeError(f"--{name} limits random views; use --views random:N.")
            if ends is not None and not -most <= ends[0] <= ends[1] <= most:
                raise EigenposeError(
                    f"{name} is a rising range within -{most} to {most} degrees, not "
                    f"{ends[0]:g}:{ends[1]:g}."
                )

    @property
    def n_views(self) -> int:
        return grid_size(self.views) if self.poses is None else len(self.poses)

    @property
    def image_shape(self) -> tuple[int, ...]:
        """The shape of one view's images: (light, y, x), then 3 if in colour."""
        shape = images_per_view(self.lights), self.camera.height, self.camera.width
        return (*shape, 3) if self.color else shape

    @cached_property
    def grid(self) -> Grid:
        if self.poses is not None:
            return listed_grid(self.poses.camera_from_object.rotation, self.model.up)
        return parse_grid(self.views, self.seed, self.elevation_deg, self.roll_deg)

    @property
    def follows_grid(self) -> bool:
        """Whether `parse_grid` gives the views back from their spec and the seed."""
        return self.poses is None and self.elevation_deg is None and self.roll_deg is None

    @cached_property
    def lighting(self) -> Lighting:
        seed = self.seed if self.lights_seed is None else self.lights_seed
        n_views = self.n_views if self.lights_per_view else None
        return parse_lights(self.lights, self.lights_frame, self.model.up, seed, n_views)

    @cached_property
    def lens(self) -> Lens:
        return self.camera.lens(self.model.radius)

    @cached_property
    def camera_from_object(self) -> np.ndarray:
        """The pose of every view, (n_views, 4, 4)."""
        model, own = self.model, self.poses
        if own is not None and own.placed:
            return own.camera_from_object.as_matrix()
        rotations = (
            self.grid.rotations(model.up) if own is None else own.camera_from_object.rotation
        )
        return self.camera.poses(rotations, model.center, model.radius, self.seed)

    def check_in_view(self) -> None:
        """Refuse a scene whose images would all be empty."""
        centers = Rigid.from_matrix(self.camera_from_object) @ self.model.center
        check_in_view(self.lens, centers, self.model.radius)

    def unseen(self) -> "Scene":
        """A few hundred test images that fall between this scene's views and between its lights."""
        light_grid, lights = self.lighting.grid, self.lights
        size = 300 if light_grid is None else 60
        if not self.lights_per_view:
            lights = self.lighting.fixed_spec if light_grid is None else between(light_grid, 8)
        scene = replace(self, lights=lights, passes=(), seed=self.seed + 1, lights_seed=None)
        if self.poses is not None:
            return replace(scene, poses=self.poses.between(size, self.model.center))
        return replace(scene, views=between(self.grid, size))

    def settings(self) -> dict[str, Any]:
        """All but the model and the engine, in canonical spelling, as plain data."""
        settings = _recorded(self, leaving=("model", "engine", "poses"))
        settings.update(views=self.grid.spec, lights=self.lighting.spec)
        settings.update(passes=sorted(set(self.passes)))
        return settings | ({} if self.poses is None else {"pose_list_hash": self.poses.digest})

    @classmethod
    def from_settings(
        cls, model: Model, settings: Mapping[str, Any], camera_from_object: Any = None
    ) -> "Scene":
        """The scene of a dataset's record. One of listed poses needs them again.

        Without them, it gets as many random views.
        """
        names = {each.name for each in fields(cls)} - {"model"}
        values = _tuples({name: value for name, value in settings.items() if name in names})
        values["camera"] = Camera(**values["camera"], cropped=True)
        values["material"] = Material(**values["material"])
        values["cycles"] = CyclesSettings(**values["cycles"])
        if "pose_list_hash" in settings:
            values["views"] = values["views"].replace("poses", "random")
            values["poses"] = None if camera_from_object is None else load_poses(camera_from_object)
        return cls(model, **values)


def _recorded(part: Any, leaving: tuple[str, ...] = ("cropped",)) -> dict[str, Any]:
    """A dataclass's fields as a dataset records them."""
    values = {}
    for each in fields(part):
        value = getattr(part, each.name)
        if each.name not in leaving and (each.name in _ALWAYS_RECORDED or value != each.default):
            values[each.name] = _recorded(value) if is_dataclass(value) else value
    return values


def _tuples(value: Any) -> Any:
    """With the tuples that JSON made into lists."""
    if isinstance(value, dict):
        return {name: _tuples(item) for name, item in value.items()}
    return tuple(value) if isinstance(value, list) else value
