"""Scale and intensity normalisation, the same for training images and queries."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..core import EigenposeError
from ..core.color import LUMINANCE
from ..core.compiling import fast
from ..core.half import to_single
from ..render import Dataset

MODES = ("full", "intensity", "none")
# From the middle of a normalised frame to its edge, in RMS radii of the silhouette. A disc
# reaches 1.4 and a rod 1.7; only masts and tails are cut.
REACH = 2.4
_LARGEST_SIDE = 128  # more pixels add nothing that the leading eigenimages could hold
_BLACK = 1e-3  # RMS brightness below which a view counts as black, and is not amplified


class Normalized(NamedTuple):
    vectors: np.ndarray  # (n_views, n_lights, y * x) float32; in colour, y * x * 3
    placements: np.ndarray  # (n_views, 3): see `placements`; NaN where there was no mask


class Framed(NamedTuple):
    """Normalised views, with what it takes to undo that."""

    vectors: np.ndarray
    framings: np.ndarray  # (n_views, 4): the placement, and what the brightness was divided by


@dataclass(frozen=True)
class Normalization:
    """`full` centres and scales the silhouette, and it and `intensity` bring views to unit norm.

    Only the silhouette's centroid and RMS radius are used, and the frame is cut to a circle,
    so rolled views stay rotated copies of one another.
    """

    mode: str
    shape: tuple[int, int]  # the height and width of the eigenimages
    color: bool = False  # keep the three channels, where otherwise their luminance is taken

    @classmethod
    def for_datasets(
        cls, mode: str, datasets: Sequence[Dataset], color: bool = False
    ) -> "Normalization":
        if color and (plain := [dataset.name for dataset in datasets if not dataset.color]):
            raise EigenposeError(
                f"{plain[0]} is grey, so it gives no colour eigenspace; make it again with --color."
            )
        shapes = {tuple(dataset.frame_shape) for dataset in datasets}
        if mode == "full":
            side = min(_LARGEST_SIDE, max(min(shape) for shape in shapes))
            return cls(mode, (side, side), color)
        if len(shapes) > 1:
            sizes = ", ".join(f"{d.name} {d.frame_shape[1]}x{d.frame_shape[0]}" for d in datasets)
            raise EigenposeError(f"The images differ in size ({sizes}); use --normalize full.")
        height, width = shapes.pop()
        return cls(mode, (height, width), color)

    @property
    def image_shape(self) -> tuple[int, ...]:
        """Of one eigenimage: (y, x), then 3 if in colour."""
        return (*self.shape, 3) if self.color else self.shape

    @property
    def needs_mask(self) -> bool:
        return self.mode == "full"

    def apply(self, images: np.ndarray, masks: np.ndarray | None) -> Normalized:
        """Normalise images (n_views, n_lights, y, x[, 3]) on black, with masks (n_views, y, x).

        All of a view's lights share one factor, so its images stay linear in the light.
        """
        vectors, framings = self.framed(images, masks)
        return Normalized(vectors, framings[:, :3])

    def framed(self, images: np.ndarray, masks: np.ndarray | None) -> Framed:
        if not self.color:
            frames = grey(images) if images.ndim == 5 else single(images)
        elif images.ndim == 5:
            frames = single(images)
        else:
            frames = np.repeat(single(images)[..., None], 3, axis=-1)
        places = np.full((len(images), 3), np.nan) if masks is None else placements(masks)
        if self.mode == "full":
            frames = (_reframe_colors if self.color else reframe)(frames, places, self.shape[0])
        vectors, norms = frames.reshape(*frames.shape[:2], -1), np.ones(len(frames))
        if self.mode != "none":
            vectors = vectors.copy() if np.may_share_memory(vectors, images) else vectors
            _to_unit_norm(vectors, norms)
        return Framed(vectors, np.column_stack([places, norms]))


def single(array: np.ndarray) -> np.ndarray:
    """Pixels as contiguous float32."""
    if array.dtype == np.float16:
        return to_single(array)
    return np.require(array, np.float32, ["C", "W"])


def grey(colors: np.ndarray) -> np.ndarray:
    """The luminance of linear colours (..., 3)."""
    return (single(colors).reshape(-1, 3) @ LUMINANCE).reshape(colors.shape[:-1])


def placements(masks: np.ndarray) -> np.ndarray:
    """The centroid x, y and the RMS radius of each mask (n, y, x), in pixels; radius 0 if empty."""
    found = np.zeros((len(masks), 3))
    _measure(single(masks), found)
    return found


def reframe(frames: np.ndarray, places: np.ndarray, side: int) -> np.ndarray:
    """Resample frames (n, layers, y, x) so that each place is centred and `REACH` radii fit."""
    framed = np.zeros((*frames.shape[:2], side, side), np.float32)
    _resample(frames, places, framed)
    return framed


def _reframe_colors(frames: np.ndarray, places: np.ndarray, side: int) -> np.ndarray:
    n, n_lights, height, width, _ = frames.shape
    planes = np.ascontiguousarray(np.moveaxis(frames, -1, 2)).reshape(n, -1, height, width)
    framed = reframe(planes, places, side).reshape(n, n_lights, 3, side, side)
    return np.ascontiguousarray(np.moveaxis(framed, 2, -1))


@fast
def _measure(masks: np.ndarray, found: np.ndarray) -> None:
    n, height, width = masks.shape
    columns = np.empty(width, np.float32)
    for i in range(n):
        columns[:] = 0
        area = sum_x = sum_y = squares = 0.0
        for y in range(height):
            row = np.float32(0)
            for x in range(width):
                row += masks[i, y, x]
                columns[x] += masks[i, y, x]
            area, sum_y, squares = area + row, sum_y + row * y, squares + row * y * y
        for x in range(width):
            sum_x, squares = sum_x + columns[x] * x, squares + columns[x] * x * x
        if area > 0:
            center_x, center_y = sum_x / area, sum_y / area
            found[i, 0], found[i, 1] = center_x, center_y
            found[i, 2] = np.sqrt(max(squares / area - center_x**2 - center_y**2, 0.25))


@fast
def _fill_taps(center: float, step: float, limit: int, first: np.ndarray, taps: np.ndarray) -> None:
    """Tent filters along one axis, as wide as the coarser of the two rasters."""
    n_taps, side = taps.shape
    reach = max(step, 1.0)
    for j in range(side):
        middle = center + (j - (side - 1) / 2) * step
        start = int(np.floor(middle - reach)) + 1
        total = 0.0
        for t in range(n_taps):
            total += max(0.0, reach - abs(start + t - middle))
        start = max(0, min(start, limit - n_taps))
        first[j] = start
        for t in range(n_taps):
            taps[t, j] = max(0.0, reach - abs(start + t - middle)) / total * (start + t < limit)


@fast
def _resample(frames: np.ndarray, places: np.ndarray, framed: np.ndarray) -> None:
    n, n_layers, height, width = frames.shape
    side = framed.shape[2]
    first_x, first_y = np.empty(side, np.uint32), np.empty(side, np.uint32)
    for i in range(n):
        step = 2 * REACH * places[i, 2] / side
        if step == 0:
            continue
        n_taps = int(np.ceil(2 * max(step, 1.0)))
        taps_x, taps_y = np.empty((n_taps, side), np.float32), np.empty((n_taps, side), np.float32)
        _fill_taps(places[i, 0], step, width, first_x, taps_x)
        _fill_taps(places[i, 1], step, height, first_y, taps_y)
        line = np.zeros(width + n_taps, np.float32)
        for layer in range(n_layers):
            for y in range(side):
                line[:] = 0
                lit = np.float32(0)
                for t in range(min(n_taps, height)):
                    source, weight = frames[i, layer, first_y[y] + t], taps_y[t, y]
                    for x in range(width):
                        line[x] += weight * source[x]
                        lit += abs(weight * source[x])
                if lit == 0:
                    continue
                start = int(np.ceil((side - 1) / 2 - np.sqrt((y + 0.5) * (side - y - 0.5))))
                row, first = framed[i, layer, y, start : side - start], first_x[start:]
                for t in range(n_taps):
                    weights, shifted = taps_x[t, start:], line[t:]
                    for x in range(len(row)):
                        row[x] += weights[x] * shifted[first[x]]


@fast
def _to_unit_norm(vectors: np.ndarray, norms: np.ndarray) -> None:
    """Scale each view so that its images' mean squared norm is 1."""
    n, n_lights, n_pixels = vectors.shape
    for i in range(n):
        energy = 0.0
        for light in range(n_lights):
            squares = np.float32(0)
            for p in range(n_pixels):
                squares += vectors[i, light, p] ** 2
            energy += squares / n_lights
        if energy > _BLACK**2 * n_pixels:
            norms[i] = np.sqrt(energy)
            factor = np.float32(1 / norms[i])
            for light in range(n_lights):
                for p in range(n_pixels):
                    vectors[i, light, p] *= factor
