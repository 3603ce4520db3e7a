"""Models packed once, and kept for as long as their stages' author keeps them."""

import threading
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from ....core import Lens
from ....scenes import Model
from ....scenes.surface import prepare_surface
from ...reflectance import face_finishes
from ..mesh import COLORS, pack_mesh
from ..textures import mean_colors, no_larger_than
from .tuning import TUNING

_FINEST_LEVEL = 24  # of `PackedModel.coarse`


class PackedModel:
    """In the unit frame, where the bounding sphere is the unit sphere."""

    def __init__(self, model: Model, texture_side: int) -> None:
        surface = prepare_surface(model)
        mesh, self.texture_side = pack_mesh(surface, color=True), texture_side
        self.mesh = mesh._replace(textures=no_larger_than(mesh.textures, texture_side))
        self.finishes = face_finishes(surface).take(self.mesh.sources, axis=0)
        self._closed = surface.closed.take(self.mesh.sources)
        self._texture_ids = surface.texture_ids.take(self.mesh.sources)
        self._coarse: dict[int, tuple[np.ndarray, np.ndarray, np.ndarray]] = {}

    @cached_property
    def mean_color(self) -> np.ndarray:
        texels = np.vstack([mean_colors(self.mesh.textures), np.ones(3)])
        return (self.mesh.records[:, COLORS::3] * texels[self._texture_ids]).mean(axis=0)

    def coarse(self, size: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Vertices, faces and which are closed, with the vertices in cubes of about `size` merged.

        A closed part stays closed, since only faces without area go.
        """
        level = int(np.clip(np.rint(-2 * np.log2(size)), 0, _FINEST_LEVEL))
        if level not in self._coarse:
            vertices, per_length = self.mesh.vertices, 2 ** (level / 2)
            x, y, z = ((vertices + 1.01) * per_length).astype(np.int64)
            merged = np.unique(x << 40 | y << 20 | z, return_inverse=True)[1].astype(np.uint32)
            means = np.transpose([np.bincount(merged, axis) for axis in vertices])
            faces = merged.take(self.mesh.faces)
            kept = (faces != np.roll(faces, 1, axis=1)).all(axis=1)
            means /= np.bincount(merged)[:, None]
            self._coarse[level] = means, faces[kept], self._closed[kept]
        return self._coarse[level]


class PackedModels:
    def __init__(self) -> None:
        self._packed: WeakKeyDictionary[Model, PackedModel] = WeakKeyDictionary()
        self._locks: WeakKeyDictionary[Model, threading.Lock] = WeakKeyDictionary()

    def get(self, model: Model, lens: Lens) -> PackedModel:
        """With no more of its textures than the lens can show, which spares most of the memory."""
        side = TUNING.texture_side * max(lens.shape)
        with self._locks.setdefault(model, threading.Lock()):
            if model not in self._packed or self._packed[model].texture_side != side:
                self._packed[model] = PackedModel(model, side)
            return self._packed[model]
