"""What an engine is asked and what it answers. A new engine is a class and a row of `_ENGINES`."""

from dataclasses import dataclass
from importlib import import_module
from typing import NamedTuple, Protocol

import numpy as np

from ..core import EigenposeError, Lens
from ..scenes import CyclesSettings, Scene


@dataclass(frozen=True, eq=False)
class Shots:
    """A batch of views to trace. Each pixel averages its own square, and nothing beyond."""

    lens: Lens
    camera_from_object: np.ndarray  # (n_views, 4, 4), in the model's own frame and unit
    lights: np.ndarray  # (n_views, n_images, n_at_once, 3), object frame, towards the light
    samples: int


class Frames(NamedTuple):
    images: np.ndarray  # (n_views, n_images, y, x, 1 or 3) float32, linear, on black
    mask: np.ndarray  # (n_views, y, x) float32, the share of each pixel covered


class Geometry(NamedTuple):
    """What the ray through each pixel's centre meets. All is zero on the background."""

    depth: np.ndarray  # (n_views, y, x): z in the camera's frame, in the model's unit
    normals: np.ndarray  # (n_views, y, x, 3): unit shading normals in the camera's frame
    color: np.ndarray  # (n_views, y, x, 1 or 3): base colour


class Engine(Protocol):
    """Made from a scene, of which it takes the model, material, ambient light and colour.

    Any number of threads may use one at once.
    """

    drawing_version: int  # raised whenever the same scene would get other pixels

    def __init__(self, scene: Scene) -> None: ...

    @staticmethod
    def versions() -> dict[str, str]:
        """The libraries that decide the pixels. Raises if the engine cannot run here."""
        ...

    def shoot(self, shots: Shots) -> Frames: ...

    def geometry(self, lens: Lens, camera_from_object: np.ndarray) -> Geometry:
        """Depth, normals and base colour at the centre of every pixel of every view."""
        ...

    def close(self) -> None: ...


_ENGINES = {"direct": "DirectEngine", "cycles": "CyclesEngine"}


def _check_name(name: str) -> None:
    if name not in _ENGINES:
        raise EigenposeError(f"No engine is called {name!r}; choose {' or '.join(_ENGINES)}.")


def engine_name(scene: Scene) -> str:
    """The engine that the scene names, else the default for its model."""
    name = scene.engine or scene.model.default_engine
    _check_name(name)
    if name != "cycles" and scene.cycles not in (CyclesSettings(), CyclesSettings("cook-torrance")):
        raise EigenposeError(
            "A model's own materials, bounces and GPUs need Blender; add --engine cycles."
        )
    return name


def engine_class(name: str) -> type[Engine]:
    """Imported only now, so that Blender is not loaded unless it is used."""
    _check_name(name)
    return getattr(import_module(f".{name}", __package__), _ENGINES[name])
