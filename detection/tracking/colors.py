"""The colours that an object and its surroundings have shown in recent frames."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...alignment.aspects import Aspects, nearest_aspect
from ...alignment.colors import count_colors
from ...alignment.flow import Sighting
from ...alignment.outlines import N_OUTLINE
from ...alignment.palette import Palette
from ...alignment.refinement import color_tables

_KEPT_COLORS = 32  # of the object's commonest, when the palette changes
_RATES = np.array([[0.2], [0.3], [0.02]], np.float32)  # of learning


@dataclass(frozen=True, eq=False)
class ColorMemory:
    palette: Palette
    # (3, n_labels) of the samples: inside the object of late, round it, and inside it for long.
    shares: np.ndarray
    age: int = 0  # frames learnt since the palette was made

    @classmethod
    def blank(cls, srgb: np.ndarray) -> "ColorMemory":
        palette = Palette.of(srgb)
        return cls(palette, np.zeros((3, len(palette)), np.float32))

    @property
    def _inside(self) -> np.ndarray:
        return (self.shares[0] + self.shares[2]) / 2

    @cached_property
    def table(self) -> np.ndarray:
        """The chance that each label is the object's, as `refine` takes it."""
        return color_tables(
            self.palette.chances(self._inside, self.shares[1]) if self.shares.any() else np.zeros(0)
        )

    def for_image(self, srgb: np.ndarray) -> "ColorMemory":
        """The same memory in a palette that suits a new image, with or without the object."""
        kept = self.palette.points[np.argsort(-self._inside)[:_KEPT_COLORS]]
        points = np.concatenate([kept, Palette.of(srgb).points])
        nearest = ((points**2).sum(axis=1) - 2 * self.palette.points @ points.T).argmin(axis=1)
        shares = [np.bincount(nearest, each, len(points)) for each in self.shares]
        return ColorMemory(Palette(points), np.array(shares, np.float32))

    def among(self, labels: np.ndarray) -> "ColorMemory":
        """For a search of a whole image of `labels`, any of which may now surround the object."""
        counts = np.bincount(labels.ravel(), minlength=256)[: len(self.palette)]
        outside = (self.shares[1] + counts / labels.size) / 2
        return ColorMemory(
            self.palette, np.array([self._inside, outside, self.shares[2]], np.float32)
        )

    def after(self, aspects: Aspects, seen: Sighting, trust: float = 1) -> "ColorMemory":
        """With what one more frame shows."""
        matrix, counts = seen.camera_from_unit.as_matrix(), np.empty((2, 256), np.float32)
        view = nearest_aspect(aspects.nearest, matrix)
        count_colors(aspects, seen.evidence, view, matrix, N_OUTLINE, counts)
        counts = counts[[0, 1, 0], : len(self.palette)]
        shares = counts / (counts.sum(axis=1, keepdims=True) + 1e-6)
        if not self.shares.any():
            return ColorMemory(self.palette, shares)
        # Something that passes in front was outside first, and is slow to be taken for the object.
        shares[::2] *= 0.2 + self.table[0, : len(self.palette)]
        return ColorMemory(
            self.palette,
            self.shares + np.float32(trust) * _RATES * (shares - self.shares),
            self.age + 1,
        )
