"""A model that keeps its Blender materials beside its triangles."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from ..model import Model


class Instance(NamedTuple):
    mesh: str  # a name in the library
    world_from_mesh: np.ndarray  # (4, 4)
    color: tuple[float, ...]  # what the Object Info node reports


@dataclass(frozen=True, eq=False)
class NativeScene:
    """Evaluated meshes with their node materials, as Cycles needs them."""

    library: bytes  # a .blend file that holds the meshes, their materials and packed images
    instances: tuple[Instance, ...]
    frame: int  # at which animated materials are evaluated
    world_from_unit: np.ndarray  # (4, 4): from the model's bounding sphere as the unit sphere
    points: np.ndarray  # (n, 3): the vertices, in the unit sphere
    fingerprint: str  # of the materials; the library's bytes differ each time it is written
    displacements: tuple[str, ...]  # each material's method

    @property
    def digest(self) -> str:
        """SHA-256 of all that Cycles is given besides the shape."""
        placed = [instance.world_from_mesh.round(6).tolist() for instance in self.instances]
        settings = self.fingerprint, placed, self.frame, self.displacements
        return hashlib.sha256(repr(settings).encode()).hexdigest()

    @property
    def displaced(self) -> bool:
        """Whether a material moves the surface away from the vertices."""
        return any(method != "BUMP" for method in self.displacements)


@dataclass(frozen=True, eq=False)
class BlenderModel(Model):
    native: NativeScene | None = None

    default_engine: ClassVar[str] = "cycles"

    @cached_property
    def digest(self) -> str:
        materials = self.native.fingerprint if self.native else ""
        return hashlib.sha256(f"{super().digest}{materials}".encode()).hexdigest()
