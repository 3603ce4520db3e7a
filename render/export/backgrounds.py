"""The user's pictures, to put behind an object that was rendered on black."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from ...core import srgb_from_linear
from ...core.image_files import list_images, read_picture
from ..dataset import Dataset

_BACKGROUND_MARGIN = 1.5  # backgrounds are scaled to this many frames, so that crops differ
_BACKGROUND_CACHE_BYTES = 2**28


class Backgrounds:
    """A folder of pictures. Each image gets a crop of one, drawn by the seed and its own number."""

    def __init__(self, folder: Path, dataset: Dataset, seed: int) -> None:
        self.files, self.seed = list_images(folder), seed
        self._shape, self._mode = dataset.frame_shape, "RGB" if dataset.color else "L"
        each = 2 * _BACKGROUND_MARGIN**2 * np.prod(self._shape) * len(self._mode)
        self._scaled = lru_cache(max(1, int(_BACKGROUND_CACHE_BYTES / each)))(self._scale)

    def _scale(self, index: int) -> np.ndarray:
        from PIL import Image

        height, width = (_BACKGROUND_MARGIN * side for side in self._shape)
        pixels = read_picture(self.files[index], least_side=int(max(height, width))).pixels
        picture = Image.fromarray(pixels if pixels.dtype == np.uint8 else srgb_from_linear(pixels))
        zoom = max(height / picture.height, width / picture.width)
        size = round(picture.width * zoom), round(picture.height * zoom)
        return np.asarray(picture.convert(self._mode).resize(size, Image.Resampling.BILINEAR))

    def crop(self, number: int) -> np.ndarray:
        rng = np.random.default_rng([self.seed, number])
        picture = self._scaled(int(rng.integers(len(self.files))))
        top, left = rng.integers(np.subtract(picture.shape[:2], self._shape), endpoint=True)
        return picture[top : top + self._shape[0], left : left + self._shape[1]]
