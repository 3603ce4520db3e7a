"""A model as its file holds it: triangles in the file's own axes, with their colours."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Literal

import numpy as np

Wrap = Literal["repeat", "clamp", "mirror"]


@dataclass(frozen=True, eq=False)
class Texture:
    """A base-colour image. Texture coordinate (0, 0) is its bottom left corner."""

    srgb: np.ndarray  # (height, width, 3) uint8, row 0 on top
    wrap: tuple[Wrap, Wrap] = ("repeat", "repeat")  # along u, along v


@dataclass(frozen=True, eq=False)
class Model:
    """Triangles in the object frame. Base colour is `colors` times the face's texture, if any."""

    vertices: np.ndarray  # (n_vertices, 3) float64
    faces: np.ndarray  # (n_faces, 3) int, as in the file, before any clean-up
    colors: np.ndarray | None = None  # (n_faces, 3 corners, 3) linear RGB; None is plain grey
    uv: np.ndarray | None = None  # (n_faces, 3 corners, 2)
    texture_ids: np.ndarray | None = None  # (n_faces,) index into `textures`, -1 for none
    textures: tuple[Texture, ...] = ()
    unit: str | None = None  # "m", or None where the lengths are the file's own numbers
    up: str = "z"
    name: str = "model"
    path: Path | None = None
    scale: float = 1.0  # `vertices` are the numbers in the file times this
    source: str | None = (
        None  # what `load_model` reads it from again: an absolute path, or a sample
    )

    default_engine: ClassVar[str] = "direct"

    @cached_property
    def used(self) -> np.ndarray:
        """Which vertices belong to a face, (n_vertices,) bool. The rest count for nothing."""
        used = np.zeros(len(self.vertices), bool)
        used[self.faces] = True
        return used

    @cached_property
    def _used_vertices(self) -> np.ndarray:
        return self.vertices if self.used.all() else self.vertices[self.used]

    @cached_property
    def bounds(self) -> np.ndarray:
        """The lowest and the highest corner of the bounding box, (2, 3)."""
        return np.stack([self._used_vertices.min(axis=0), self._used_vertices.max(axis=0)])

    @property
    def extents(self) -> np.ndarray:
        return self.bounds[1] - self.bounds[0]

    @property
    def center(self) -> np.ndarray:
        """The middle of the bounding box, which is the centre of the bounding sphere."""
        return self.bounds.mean(axis=0)

    @cached_property
    def radius(self) -> float:
        return float(np.linalg.norm(self._used_vertices - self.center, axis=1).max())

    @cached_property
    def digest(self) -> str:
        """SHA-256 of all that shows in a render, so a changed texture or MTL changes it too."""
        sha = hashlib.sha256(repr([texture.wrap for texture in self.textures]).encode())
        arrays = [self.vertices, self.faces, self.colors, self.uv, self.texture_ids]
        for array in [*arrays, *(texture.srgb for texture in self.textures)]:
            if array is not None:
                sha.update(repr(array.shape).encode())
                sha.update(np.ascontiguousarray(array).data)
        return sha.hexdigest()
