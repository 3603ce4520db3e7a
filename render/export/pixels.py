"""A dataset's linear images as 8-bit pixels: on black, over the user's pictures, or with alpha."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from ...core import EigenposeError, Lens, linear_from_srgb, srgb_from_linear
from ...core.image_files import list_images, read_picture
from ...core.workers import run_tasks
from ..dataset import Dataset

Result = TypeVar("Result")
_BACKGROUND_MARGIN = 1.5  # backgrounds are scaled to this many frames, so that crops differ
_BACKGROUND_CACHE_BYTES = 2**28


@cache
def _bytes_from_half() -> tuple[np.ndarray, np.ndarray]:
    """The sRGB level and the coverage level of every float16, by its bits."""
    values = np.nan_to_num(np.arange(2**16, dtype=np.uint16).view(np.float16)).astype(np.float32)
    return srgb_from_linear(values), np.ceil(np.clip(values, 0, 1) * 255 - 0.5).astype(np.uint8)


def _bits(values: np.ndarray) -> np.ndarray:
    return values.astype(np.float16, copy=False).view(np.uint16)


class View(NamedTuple):
    number: int
    images: np.ndarray  # (light, y, x[, 3]) uint8 sRGB
    mask: np.ndarray  # (y, x) uint8 coverage


class Backgrounds:
    """A folder of pictures. Each image gets a crop of one, drawn by the seed and its own number."""

    def __init__(self, folder: Path, dataset: Dataset, seed: int) -> None:
        self._files, self._seed = list_images(folder), seed
        self._shape, self._mode = dataset.frame_shape, "RGB" if dataset.color else "L"
        each = 2 * _BACKGROUND_MARGIN**2 * np.prod(self._shape) * len(self._mode)
        self._scaled = lru_cache(max(1, int(_BACKGROUND_CACHE_BYTES / each)))(self._scale)

    def _scale(self, index: int) -> np.ndarray:
        from PIL import Image

        height, width = (_BACKGROUND_MARGIN * side for side in self._shape)
        pixels = read_picture(self._files[index], least_side=int(max(height, width))).pixels
        picture = Image.fromarray(pixels if pixels.dtype == np.uint8 else srgb_from_linear(pixels))
        zoom = max(height / picture.height, width / picture.width)
        size = round(picture.width * zoom), round(picture.height * zoom)
        return np.asarray(picture.convert(self._mode).resize(size, Image.Resampling.BILINEAR))

    def crop(self, number: int) -> np.ndarray:
        rng = np.random.default_rng([self._seed, number])
        picture = self._scaled(int(rng.integers(len(self._files))))
        top, left = rng.integers(np.subtract(picture.shape[:2], self._shape), endpoint=True)
        return picture[top : top + self._shape[0], left : left + self._shape[1]]


@dataclass(frozen=True, eq=False)
class Source:
    """What an export format is given."""

    dataset: Dataset
    backgrounds: Backgrounds | None
    metres_per_unit: float | None  # of the dataset's lengths, where that is known

    def pinhole(self, needed_by: str) -> Lens:
        """The camera, for a format that needs a perspective one and every view's position."""
        dataset, lens = self.dataset, self.dataset.lens
        if lens is None or np.isnan(dataset.camera_from_object).any():
            raise EigenposeError(
                f"{dataset.name} lacks intrinsics or translations, which {needed_by} needs; "
                "import it with a poses CSV that has fx, fy, cx, cy, tx, ty and tz."
            )
        if lens.orthographic:
            raise EigenposeError(
                f"{dataset.name} is orthographic, and {needed_by} has only perspective cameras; "
                "render it without --orthographic."
            )
        return lens

    def each_chunk(self, write: Callable[[slice], Result]) -> Iterator[Result]:
        """Call `write` on every run of views, on all cores, and yield its results in order."""
        return iter(run_tasks(write, self.dataset.chunks, label="export"))

    def views(self, views: slice, *, straight_alpha: bool = False) -> Iterator[View]:
        """With `straight_alpha`, edge pixels are not dimmed by their coverage, as PNG defines."""
        srgb, coverage = _bytes_from_half()
        images, masks = self.dataset.read("images", views), self.dataset.read("mask", views)
        for number, (linear, share) in enumerate(zip(images, masks, strict=True), views.start):
            view = View(number, srgb.take(_bits(linear)), coverage.take(_bits(share)))
            if straight_alpha or self.backgrounds:
                self._blend(view, linear, share)
            yield view

    def _blend(self, view: View, linear: np.ndarray, share: np.ndarray) -> None:
        """Only the outline mixes object and background, and it mixes them as light, not sRGB."""
        edge = np.divmod(np.flatnonzero((view.mask > 0) & (view.mask < 255)), share.shape[1])
        channels = (..., *[None] * self.dataset.color)
        covered = share[edge].astype(np.float32)[channels]
        for light, image in enumerate(view.images):
            if self.backgrounds:
                behind = self.backgrounds.crop(view.number * len(linear) + light)
                np.copyto(image, behind, where=(view.mask == 0)[channels])
                mixed = linear[light][edge] + (1 - covered) * linear_from_srgb(behind[edge])
            else:
                mixed = linear[light][edge] / covered
            image[edge] = srgb_from_linear(mixed)
