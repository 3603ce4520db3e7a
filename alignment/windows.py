"""The part of a photograph that its mask marks, without distortion and at a chosen size."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..core import Capture, Lens
from ..core.color import as_linear
from ..core.masks import border, bounds, signed_distances
from ..core.photographs import cut_out
from .crops import Rectangle, crop, cropped_lens
from .patches import patch_picture

_LARGEST_SIDE = 384  # across the object: finer than this, nothing is compared


@dataclass(frozen=True, eq=False)
class Window:
    """Pictures in which each pixel is a square of `factor` of the photograph's."""

    planes: np.ndarray  # (y, x, 4 or 6) float32: `colors`, `image`, `mask` and `distances`
    place: Rectangle  # in the pixels of the photograph, once that is undistorted
    factor: int

    @classmethod
    def of(cls, capture: Capture, margin: float) -> "Window":
        """Round the capture's mask, by a `margin` of its longer side."""
        assert capture.mask is not None and capture.box is not None
        factor = -(-(longer := _longer_side(capture.box)) // _LARGEST_SIDE)
        left, top, width, height = place = _around(capture.box, int(margin * longer) + 8, factor)
        inside = np.s_[max(top, 0) : top + height, max(left, 0) : left + width]
        near = replace(capture, pixels=capture.pixels[inside], mask=capture.mask[inside])
        x, y = min(left, 0), min(top, 0)
        colors = crop(np.atleast_3d(as_linear(near.pixels)), (x, y, width, height), factor)
        # Past the frame the colours go on, and the object does not.
        alone = np.zeros((height, width, 2), np.float32)
        within = alone[-y : near.shape[0] - y, -x : near.shape[1] - x]
        within[..., 0], within[..., 1] = cut_out(near).grey, near.mask
        planes = np.dstack([colors, crop(alone, (0, 0, width, height), factor)])
        planes[..., :-1] *= planes[..., -1].sum() / max(planes[..., -2].sum(), 1e-9)
        if capture.lens is not None and capture.lens.distortion:
            planes, place = _undistorted(planes, capture.lens, place, factor)
        return cls(np.dstack([planes, signed_distances(planes[..., -1])]), place, factor)

    def cropped(self, side: int, margin: float) -> "Window":
        """Round the mask, with at most `side` pixels across that."""
        factor = -(-(longer := _longer_side(self.box)) // side)
        part = _around(self.box, 3 * factor + int(margin * longer) // factor * factor, factor)
        # The distances stay finer than the smaller mask could give.
        planes = crop(self.planes, part, factor).copy()
        planes[..., -1] /= factor
        return Window(planes, _within(self.place, self.factor, part), self.factor * factor)

    def lens(self, lens: Lens) -> Lens:
        """The window's lens, given the photograph's."""
        return cropped_lens(lens, self.place, self.factor)

    @cached_property
    def _pictures(self) -> np.ndarray:
        return np.ascontiguousarray(self.planes.transpose(2, 0, 1))

    @property
    def colors(self) -> np.ndarray:
        """(1 or 3, y, x): the photograph itself, linear, with the object's brightness at 1."""
        return self._pictures[:-3]

    @cached_property
    def picture(self) -> np.ndarray:
        """For `fit_patches`. Linear light proved better on renders, and no worse on LM-O."""
        return patch_picture(self.colors, gamma=1.0)

    @property
    def image(self) -> np.ndarray:
        """Its brightness within the mask, on black."""
        return self._pictures[-3]

    @property
    def mask(self) -> np.ndarray:
        return self._pictures[-2]

    @property
    def distances(self) -> np.ndarray:
        """From the mask's outline; see `signed_distances`."""
        return self._pictures[-1]

    @cached_property
    def box(self) -> tuple[slice, slice]:
        return bounds(self.mask)

    def thinned_mask(self, by: float) -> np.ndarray:
        """The mask with its outline moved inward `by` pixels of the photograph, or outward."""
        if by == 0:
            return self.mask
        moved = (np.float32(0.5 - by / self.factor) - self.distances).clip(0, 1)
        return (moved + self._detail).clip(0, 1)

    @cached_property
    def _detail(self) -> np.ndarray:
        """What the distances do not tell of the mask."""
        return self.mask - (0.5 - self.distances).clip(0, 1)


def _longer_side(box: tuple[slice, slice]) -> int:
    return max(span.stop - span.start for span in box)


def _around(box: tuple[slice, slice], reach: int, factor: int) -> Rectangle:
    """Its sides are multiples of `factor`."""
    height, width = (-((span.start - span.stop - 2 * reach) // factor) * factor for span in box)
    return box[1].start - reach, box[0].start - reach, width, height


def _within(place: Rectangle, factor: int, part: Rectangle) -> Rectangle:
    """A `part` of the window at `place`, in the photograph's pixels."""
    left, top, width, height = (factor * each for each in part)
    return place[0] + left, place[1] + top, width, height


def _undistorted(
    planes: np.ndarray, lens: Lens, place: Rectangle, factor: int
) -> tuple[np.ndarray, Rectangle]:
    source = replace(cropped_lens(lens, place, factor), distortion=lens.distortion)
    reached = source.pinhole.project(source.rays(border(source.pixels())))
    limit = np.array(source.shape[::-1])
    first = np.floor(np.maximum(reached.min(axis=0), -limit))
    size = np.minimum(reached.max(axis=0), 2 * limit) - first + 2
    left, top, width, height = map(int, [*first, *size])
    part = left, top, width, height
    return crop(planes, part, 1, source), _within(place, factor, part)
