"""The part of a photograph that has the object, without distortion and at a chosen size."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..core import Capture, Lens
from ..core.color import as_linear
from ..core.masks import border, bounds, signed_distances
from ..core.photographs import cut_out
from ..core.resampling import sampled, shrunk

_LARGEST_SIDE = 384  # across the object: finer than this, nothing is compared


@dataclass(frozen=True, eq=False)
class Window:
    """Pictures (y, x), in which each pixel is a square of `factor` of the photograph's."""

    colors: np.ndarray  # (1 or 3, y, x): the photograph itself, linear
    image: np.ndarray  # its brightness within the mask, on black
    mask: np.ndarray
    corner: np.ndarray  # (2,) in the pixels of the photograph, once that is undistorted
    factor: int

    @classmethod
    def of(cls, capture: Capture, box: tuple[slice, slice], margin: float) -> "Window":
        """Round `box`, by a `margin` of its longer side. With no mask, all of the frame counts."""
        rows, columns = box
        size = np.array([columns.stop - columns.start, rows.stop - rows.start])
        factor, reach = -(-int(size.max()) // _LARGEST_SIDE), int(margin * size.max()) + 8
        first, shape = np.array([columns.start, rows.start]) - reach, size + 2 * reach
        low, high = np.maximum(first, 0), np.minimum(first + shape, capture.shape[::-1])
        inside = np.s_[low[1] : high[1], low[0] : high[0]]
        pixels = capture.pixels[inside]
        mask = (
            np.ones(pixels.shape[:2], np.float32) if capture.mask is None else capture.mask[inside]
        )
        image = cut_out(replace(capture, pixels=pixels, mask=mask)).grey
        padding = [(0, 0), *np.column_stack([low - first, first + shape - high])[::-1].tolist()]
        colors = np.pad(np.moveaxis(np.atleast_3d(as_linear(pixels)), 2, 0), padding, "edge")
        planes = shrunk(np.concatenate([colors, np.pad([image, mask], padding)]), factor)
        planes[:-1] *= planes[-1].sum() / max(planes[-2].sum(), 1e-9)  # to a brightness of 1
        window = cls(planes[:-2], planes[-2], planes[-1], first, factor)
        distorted = capture.lens is not None and capture.lens.distortion
        return window._undistorted(capture.lens) if capture.lens and distorted else window

    @property
    def _planes(self) -> np.ndarray:
        return np.concatenate([self.colors, [self.image, self.mask]])

    def lens(self, lens: Lens) -> Lens:
        """The window's lens, given the photograph's."""
        height, width = self.mask.shape
        left, top = self.corner.tolist()
        whole = lens.cropped(left, top, width * self.factor, height * self.factor)
        return whole.resized(width, height)

    def _undistorted(self, lens: Lens) -> "Window":
        source = self.lens(lens)
        reached = source.pinhole.project(source.rays(border(source.pixels())))
        limit = np.array(source.shape[::-1])
        first = np.floor(np.maximum(reached.min(axis=0), -limit))
        width, height = (
            (np.minimum(reached.max(axis=0), 2 * limit) - first + 2).astype(int).tolist()
        )
        target = source.pinhole.cropped(float(first[0]), float(first[1]), width, height)
        planes = sampled(self._planes, source.project(target.rays()))
        corner = self.corner + self.factor * first
        return Window(planes[:-2], planes[-2], planes[-1], corner, self.factor)

    def cropped(self, box: tuple[slice, slice], side: int, margin: float) -> "Window":
        """Round `box` in this window, with at most `side` pixels across that."""
        longer = max(span.stop - span.start for span in box)
        factor = -(-longer // side)
        reach = 3 * factor + int(margin * longer) // factor * factor
        y, x = (
            np.arange(span.start - reach, span.stop + reach + (span.start - span.stop) % factor)
            for span in box
        )
        planes = np.concatenate([self._planes, [self.distances]])
        planes = shrunk(planes.take(y, 1, mode="clip").take(x, 2, mode="clip"), factor)
        corner = self.corner + self.factor * np.array([x[0], y[0]])
        window = Window(planes[:-3], planes[-3], planes[-2], corner, self.factor * factor)
        vars(window)["distances"] = planes[-1] / factor  # finer than its own mask could give
        return window

    @cached_property
    def distances(self) -> np.ndarray:
        """From the mask's outline; see `signed_distances`."""
        return signed_distances(self.mask)

    @property
    def box(self) -> tuple[slice, slice]:
        return bounds(self.mask)

    def thinned_mask(self, by: float) -> np.ndarray:
        """The mask with its outline moved inward `by` pixels of the photograph, or outward."""
        if by == 0:
            return self.mask
        before, after = (
            np.clip(0.5 - self.distances - shift, 0, 1) for shift in (0, by / self.factor)
        )
        return np.clip(self.mask + after - before, 0, 1).astype(np.float32)
