"""Scale and intensity normalisation, the same for training images and queries."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from math import sqrt
from typing import NamedTuple

import numpy as np

from ..core import EigenposeError
from ..core.color import LUMINANCE
from ..core.compiling import at, fast, plain
from ..core.half import to_single
from ..core.lanes import RUN, TILE, aligned
from ..render import Dataset
from .filtering import apply_filters, fill_tents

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
    ready = array.dtype == np.float32 and array.flags.carray  # np.require is slow to say so
    return array if ready else np.array(array, np.float32, order="C")


def grey(colors: np.ndarray) -> np.ndarray:
    """The luminance of linear colours (..., 3)."""
    return (single(colors).reshape(-1, 3) @ LUMINANCE).reshape(colors.shape[:-1])


def placements(masks: np.ndarray) -> np.ndarray:
    """The centroid x, y and the RMS radius of each mask (n, y, x), in pixels; radius 0 if empty."""
    found = np.zeros((len(masks), 3))
    _measure(single(masks), np.zeros(masks.shape[2], np.float32), found)
    return found


def reframe(frames: np.ndarray, places: np.ndarray, side: int) -> np.ndarray:
    """Resample frames (n, layers, y, x) so that each place is centred and `REACH` radii fit."""
    framed = np.zeros((*frames.shape[:2], side, side), np.float32)
    if min(frames.shape[2:]) < TILE:
        frames = np.pad(frames, [(0, 0), (0, 0), (0, TILE), (0, TILE)])
    (height, width), whole = frames.shape[2:], side + -side % RUN
    memory = aligned(whole + 2 * height + width, whole)
    square, halfway, rest = memory[:whole], memory[whole : whole + height], memory[whole + height :]
    scratch = rest[:width], rest[width:], halfway, square
    _resample(single(frames), np.ascontiguousarray(places), _cuts(side), *scratch, framed)
    return framed


@cache
def _cuts(side: int) -> np.ndarray:
    """The pixels at each end of each row of a square that lie outside its inscribed circle."""
    y = np.arange(side) + 0.5
    return np.ceil((side - 1) / 2 - np.sqrt(y * (side - y))).astype(np.int64)


def _reframe_colors(frames: np.ndarray, places: np.ndarray, side: int) -> np.ndarray:
    n, n_lights, height, width, _ = frames.shape
    planes = np.ascontiguousarray(np.moveaxis(frames, -1, 2)).reshape(n, -1, height, width)
    framed = reframe(planes, places, side).reshape(n, n_lights, 3, side, side)
    return np.ascontiguousarray(np.moveaxis(framed, 2, -1))


@fast
def _measure(masks: np.ndarray, columns: np.ndarray, found: np.ndarray) -> None:
    n, height, width = masks.shape
    for i in range(n):
        area = sum_x = sum_y = squares = 0.0
        for y in range(height):
            row = np.float32(0)
            for x in range(width):
                row += masks[i, y, x]
                columns[x] += masks[i, y, x]
            area, sum_y, squares = area + row, sum_y + row * y, squares + row * y * y
        for x in range(width):
            sum_x, squares = sum_x + columns[x] * x, squares + columns[x] * x * x
            columns[x] = 0
        if area > 0:
            center_x, center_y = sum_x / area, sum_y / area
            spread = squares / area - center_x * center_x - center_y * center_y
            found[i, 0], found[i, 1] = center_x, center_y
            found[i, 2] = sqrt(spread) if spread > 0.25 else 0.5


@plain
def _resample(
    frames: np.ndarray,
    places: np.ndarray,
    cuts: np.ndarray,
    across: np.ndarray,
    down: np.ndarray,
    halfway: np.ndarray,
    square: np.ndarray,
    framed: np.ndarray,
) -> None:
    """By tent filters as wide as the coarser of the two rasters."""
    side = len(cuts)
    for i in range(len(frames)):
        step = 2 * REACH * places[i, 2] / side
        if not step > 0:
            continue
        back, radius = step * (side - 1) / 2, step if step > 1 else 1.0
        along_x, along_y = (places[i, 0] - back, step, radius), (places[i, 1] - back, step, radius)
        fill_tents(along_x, across)
        fill_tents(along_y, down)
        for layer in range(frames.shape[1]):
            apply_filters(frames[i, layer], across, along_x, down, along_y, halfway, square)
            for y in range(side):
                row, source = framed[i, layer, y], square[y]
                for x in range(cuts[y], side - cuts[y]):
                    row[at(x)] = source[at(x)]


@fast
def _to_unit_norm(vectors: np.ndarray, norms: np.ndarray) -> None:
    """Scale each view so that its images' mean squared norm is 1."""
    n, n_lights, n_pixels = vectors.shape
    for i in range(n):
        energy = 0.0
        for light in range(n_lights):
            squares = np.float32(0)
            for p in range(n_pixels):
                squares += vectors[i, light, p] * vectors[i, light, p]
            energy += squares / n_lights
        if energy > _BLACK * _BLACK * n_pixels:
            norms[i] = sqrt(energy)
            factor = np.float32(1 / norms[i])
            for light in range(n_lights):
                for p in range(n_pixels):
                    vectors[i, light, p] *= factor
