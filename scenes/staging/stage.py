"""One arrangement of objects with its light and cameras: all that an engine needs to draw it.

The world's floor is z = 0, and z points up. Lengths are the models' own.
"""

from dataclasses import dataclass, field

import numpy as np

from ...core.lens import Lens
from ...core.rigid import Rigid
from ..model import Model, Texture


@dataclass(frozen=True)
class Finish:
    """What replaces a model's own material on one instance. None keeps the model's own."""

    color: tuple[float, float, float] | None = None  # linear RGB, in place of all its colours
    roughness: float | None = None  # RMS slope of the Beckmann distribution, as in `Material`
    metalness: float | None = None  # from 0 to 1
    glass: bool = False  # `cycles` refracts through it; `direct` draws it opaque


@dataclass(frozen=True, eq=False)
class Instance:
    """A model in its place. A point x of the model lies at `world_from_object @ (scale * x)`."""

    model: Model  # the same object in every stage that shows it, so engines can cache by identity
    world_from_object: Rigid
    object_id: int = 0  # its class; 0 for a distractor, which has no label
    finish: Finish = field(default_factory=Finish)
    scale: float = 1.0  # other than 1 only for distractors


@dataclass(frozen=True, eq=False)
class Floor:
    """The plane z = 0, without end. It takes shadows, and hides the light from below."""

    texture: Texture  # its `wrap` says how it repeats
    uv_from_world: np.ndarray  # (2, 3): texture coordinates are this times (x, y, 1)
    roughness: float = 0.5


@dataclass(frozen=True, eq=False)
class Stage:
    """Objects, floor and light, and the cameras that share them.

    `environment` is the radiance that arrives from each direction, and is also what a camera sees
    where it meets neither object nor floor. Under a map of ones, a white matt surface shows 1.
    Texel (row, column) lies at colatitude pi (row + 0.5) / height from +z, and at azimuth
    2 pi (column + 0.5) / width from +x towards +y.
    """

    instances: tuple[Instance, ...]  # the labelled ones come first
    floor: Floor | None
    environment: np.ndarray  # (height, 2 * height, 3) float32, linear RGB
    lens: Lens  # may have distortion
    camera_from_world: Rigid  # (n_cameras,); above the floor and outside every object

    @property
    def labelled(self) -> tuple[Instance, ...]:
        return tuple(instance for instance in self.instances if instance.object_id)
