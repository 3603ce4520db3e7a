"""Floor textures: generated surfaces with the litter of a desk on them, or the user's pictures."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageChops

from ...core.color import srgb_from_linear
from ...core.image_files import read_picture
from .finishes import Palette
from .litter import scatter_litter
from .patterns import SIDE, fractal_noise, random_surface
from .sprites import Sprite


def random_floor(
    rng: Generator, n_litter: int, palette: Palette | None = None, sprites: Sequence[Sprite] = ()
) -> np.ndarray:
    """A picture (SIDE, SIDE, 3) in 8-bit sRGB. Much of its litter is `sprites`, if any."""
    image = random_surface(rng, SIDE)
    # Wear, and the soft shadows of things that are out of the picture.
    depth = rng.uniform(2, 30)
    shade = 255 - depth * (0.5 + fractal_noise(rng, SIDE // 2, 6, 0.5))
    shade = Image.fromarray(shade.clip(40, 255).astype(np.uint8))
    shade = shade.resize((SIDE, SIDE), Image.Resampling.BILINEAR).convert("RGB")
    image = ImageChops.multiply(image, shade)
    scatter_litter(image, n_litter, palette or Palette(), sprites, rng)
    return np.asarray(image)


def read_floor(path: Path, side: int = 2 * SIDE) -> np.ndarray:
    """A picture file as 8-bit sRGB (y, x, 3), at most `side` across. Clear parts are grey."""
    pixels, alpha, *_ = read_picture(path, least_side=side // 2)
    image = Image.fromarray(pixels if pixels.dtype == np.uint8 else srgb_from_linear(pixels))
    image = image.convert("RGB")
    if alpha is not None:
        image.paste((128, 128, 128), mask=Image.fromarray((255 * (1 - alpha)).astype(np.uint8)))
    image.thumbnail((side, side))
    return np.asarray(image)
