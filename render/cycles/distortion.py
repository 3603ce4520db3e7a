"""Blender's camera cannot distort as OpenCV's does, so a finer pinhole image is resampled."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from ...core import Lens

_FINENESS = 2  # fine pixels along the side of one pixel
_MOST_FINE_PER_PIXEL = 16  # a very wide lens would otherwise ask for a vast pinhole image
_TAPS = 16  # look-ups in a pixel's square


@dataclass(frozen=True, eq=False)
class Warp:
    pinhole: Lens
    shape: tuple[int, int]
    weights: Any  # sparse (pixels, fine pixels)

    def samples(self, per_pixel: int) -> int:
        """For each fine pixel."""
        return -(-per_pixel // _FINENESS**2)

    def __call__(self, fine: np.ndarray) -> np.ndarray:
        """The pinhole's images (..., y, x, channel) as the distorting lens sees them."""
        flat = fine.reshape(-1, self.weights.shape[1], fine.shape[-1])
        warped = np.array([self.weights @ image for image in flat], np.float32)
        return warped.reshape(*fine.shape[:-3], *self.shape, fine.shape[-1])


@lru_cache(maxsize=2)
def plan_warp(lens: Lens) -> Warp:
    from scipy.sparse import csr_matrix

    from ..direct.rays import pinhole_places, pixel_offsets

    places, reached = pinhole_places(lens, pixel_offsets(_TAPS))
    places = places[reached].reshape(-1, 2)
    low, high = np.floor(places.min(axis=0)), np.ceil(places.max(axis=0))
    size = (high - low + 1).astype(int)
    fineness = min(_FINENESS, np.sqrt(_MOST_FINE_PER_PIXEL * reached.size / size.prod()))
    width, height = np.ceil(size * fineness).astype(int).tolist()
    pinhole = lens.pinhole.cropped(*low.tolist(), *size.tolist()).resized(width, height)
    x, y = np.rint(pinhole.project(lens.pinhole.rays(places))).astype(int).T
    entries = np.flatnonzero(reached).repeat(_TAPS), y * width + x
    shares = np.full(len(x), 1 / _TAPS, np.float32)
    return Warp(pinhole, lens.shape, csr_matrix((shares, entries), (reached.size, width * height)))
