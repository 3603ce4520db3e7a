"""Distant white lights of unit strength: one at a time from a sphere, or several at once."""

import re
from dataclasses import dataclass

import numpy as np

from ..core import EigenposeError
from ..core.limits import MAX_LIGHTS_AT_ONCE, check_limit
from .grids import SPHERE_KINDS, Grid, grid_size, parse_grid
from .rotations import OPENCV_FROM_OPENGL

LIGHT_FRAMES = ("object", "camera")
_TOWARDS_CAMERA = np.array([0.0, 0.0, -1.0])
# How far from the optical axis a view's own lights may be. One there lights 63 % of a ball.
_WIDEST_OWN_LIGHT_DEG = 75.0
_MOST_OWN_LIGHTS = 30_000_000  # in all the views


@dataclass(frozen=True, eq=False)
class Lighting:
    """The lights of each image of a view."""

    spec: str
    directions: np.ndarray  # (n_images, n_at_once, 3) unit vectors towards the light
    on_camera: np.ndarray  # (n_at_once,) bool: in the camera's frame, else in the object's
    grid: Grid | None = None  # the sphere that the images sample, if they do
    per_view: np.ndarray | None = None  # (n_views, 1, n_at_once, 3), if each view has its own

    def __len__(self) -> int:
        return len(self.directions)

    @property
    def ignores_roll(self) -> bool:
        """Whether rolling the camera only turns the image, leaving the shading as it is."""
        return self.per_view is None and not self.directions[:, self.on_camera, :2].any()

    @property
    def exposure(self) -> float:
        """A factor on the images. Lights that all face the object would together overexpose it."""
        return 1.0 if self.per_view is None else 1 / len(self.on_camera)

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

    def in_object_frame(self, rotations: np.ndarray, views: slice = slice(None)) -> np.ndarray:
        """Directions (n_views, n_images, n_at_once, 3) under camera-from-object `rotations`.

        Where each view has its own lights, `views` says which views those are the rotations of.
        """
        directions = self.directions if self.per_view is None else self.per_view[views]
        return np.where(self.on_camera[:, None], directions @ rotations[:, None], directions)


def _is_grid(text: str) -> bool:
    return text.partition(":")[0] in (*SPHERE_KINDS, "ring")


def images_per_view(spec: str) -> int:
    """Without building the lights."""
    return grid_size(text) if _is_grid(text := "".join(spec.lower().split())) else 1


def parse_lights(
    spec: str, frame: str = "object", up: str = "z", seed: int = 0, n_views: int | None = None
) -> Lighting:
    """The lights that a spec names: "head", "healpix:2", "random:3", "dir:X,Y,Z" or "A+B".

    Given `n_views`, the random ones are drawn for each view, on the camera's side of the object.
    """
    if frame not in LIGHT_FRAMES:
        raise EigenposeError(f"Lights are fixed to the object or the camera, not to {frame!r}.")
    text, on_camera = "".join(spec.lower().split()), frame == "camera"
    if n_views is not None and "random" not in text:
        raise EigenposeError(
            f"Only random lights can be drawn for each view, not {spec}; add --lights random:3."
        )
    if _is_grid(text):
        grid = parse_grid(text)
        # On the camera, the sphere's pole points back along the optical axis.
        directions = grid.directions() @ OPENCV_FROM_OPENGL if on_camera else grid.directions(up)
        return Lighting(grid.spec, directions[:, None], np.array([on_camera]), grid)
    rng = np.random.default_rng([seed, 1])
    lights = [
        (direction, on_camera or term == "head", term.startswith("random"))
        for term in re.split(r"\+(?=[a-z])", text)
        for direction in _directions(term, rng)
    ]
    check_limit("lights at once", len(lights), MAX_LIGHTS_AT_ONCE)
    directions, carried, random = map(np.array, zip(*lights, strict=True))
    if n_views is None:
        return Lighting(text, directions[None], carried)
    check_limit("lights in all the views", n_views * len(lights), _MOST_OWN_LIGHTS)
    per_view = np.tile(directions, (n_views, 1, 1, 1))
    per_view[:, 0, random] = _near_the_camera(seed, (n_views, int(random.sum())))
    return Lighting(text, per_view[0], carried | random, per_view=per_view)


def _near_the_camera(seed: int, shape: tuple[int, int]) -> np.ndarray:
    """Directions (*shape, 3) in the camera's frame, spread evenly over a cap about its axis."""
    turn, height = np.moveaxis(np.random.default_rng([seed, 3]).random((*shape, 2)), -1, 0)
    cosine = 1 - height * (1 - np.cos(np.radians(_WIDEST_OWN_LIGHT_DEG)))
    sine, angle = np.sqrt(1 - cosine**2), 2 * np.pi * turn
    return np.stack([sine * np.cos(angle), sine * np.sin(angle), -cosine], axis=-1)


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
