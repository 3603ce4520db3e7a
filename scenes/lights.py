"""Distant white lights of unit strength: one at a time from a sphere, or several at once."""

import re
from dataclasses import dataclass

import numpy as np

from ..core import EigenposeError
from ..core.limits import MAX_LIGHTS_AT_ONCE, check_limit
from .grids import SPHERE_KINDS, Grid, parse_grid
from .rotations import OPENCV_FROM_OPENGL

LIGHT_FRAMES = ("object", "camera")
_TOWARDS_CAMERA = np.array([0.0, 0.0, -1.0])


@dataclass(frozen=True, eq=False)
class Lighting:
    """The lights of each image of a view."""

    spec: str
    directions: np.ndarray  # (n_images, n_at_once, 3) unit vectors towards the light
    on_camera: np.ndarray  # (n_at_once,) bool: in the camera's frame, else in the object's
    grid: Grid | None = None  # the sphere that the images sample, if they do

    def __len__(self) -> int:
        return len(self.directions)

    @property
    def ignores_roll(self) -> bool:
        """Whether rolling the camera only turns the image, leaving the shading as it is."""
        return not self.directions[:, self.on_camera, :2].any()

    @property
    def fixed_spec(self) -> str:
        """A spec of the first image's lights that does not depend on the seed."""
        terms = [
            "head"
            if carried and (direction == _TOWARDS_CAMERA).all()
            else "dir:{},{},{}".format(*direction)
            for direction, carried in zip(self.directions[0], self.on_camera, strict=True)
        ]
        return "+".join(terms)

    def in_object_frame(self, rotations: np.ndarray) -> np.ndarray:
        """Directions (n_views, n_images, n_at_once, 3) under camera-from-object `rotations`."""
        turned = self.directions @ rotations[:, None]
        return np.where(self.on_camera[:, None], turned, self.directions)


def parse_lights(spec: str, frame: str = "object", up: str = "z", seed: int = 0) -> Lighting:
    """The lights that a spec names: "head", "healpix:2", "random:3", "dir:X,Y,Z" or "A+B"."""
    if frame not in LIGHT_FRAMES:
        raise EigenposeError(f"Lights are fixed to the object or the camera, not to {frame!r}.")
    text, on_camera = "".join(spec.lower().split()), frame == "camera"
    if text.partition(":")[0] in (*SPHERE_KINDS, "ring"):
        grid = parse_grid(text)
        # On the camera, the sphere's pole points back along the optical axis.
        directions = grid.directions() @ OPENCV_FROM_OPENGL if on_camera else grid.directions(up)
        return Lighting(grid.spec, directions[:, None], np.array([on_camera]), grid)
    rng = np.random.default_rng([seed, 1])
    lights = [
        (direction, on_camera or term == "head")
        for term in re.split(r"\+(?=[a-z])", text)
        for direction in _directions(term, rng)
    ]
    check_limit("lights at once", len(lights), MAX_LIGHTS_AT_ONCE)
    directions, fixed = zip(*lights, strict=True)
    return Lighting(text, np.array(directions)[None], np.array(fixed))


def _directions(term: str, rng: np.random.Generator) -> np.ndarray:
    kind, _, value = term.partition(":")
    if term == "head":
        vectors = _TOWARDS_CAMERA[None]
    elif kind == "random" and re.fullmatch(r"[1-9][0-9]{0,17}", value):
        check_limit("lights at once", int(value), MAX_LIGHTS_AT_ONCE)
        vectors = rng.normal(size=(int(value), 3))
    elif kind == "dir":
        vectors = _vector(term, value)[None]
    else:
        raise EigenposeError(
            f"{term!r} is not a light. Write head, dir:X,Y,Z or random:N, joined by + to shine "
            "at once, or a sphere grid such as healpix:2 for one image per light."
        )
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def _vector(term: str, value: str) -> np.ndarray:
    try:
        vector = np.array([float(part) for part in value.split(",")])
    except ValueError:
        vector = np.zeros(0)
    if len(vector) != 3 or not np.isfinite(vector).all() or not vector.any():
        raise EigenposeError(f"{term!r} needs three numbers, not all zero, such as dir:1,0,1.")
    return vector / np.abs(vector).max()
