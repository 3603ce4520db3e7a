"""From light to a photograph: exposure, colour, blur, vignetting, noise and a tone curve."""

from functools import cache

import numpy as np

from ...core.color import LUMINANCE, srgb_from_linear
from ...core.compiling import at, f32, fast
from ...scenes.staging import Recipe

_LEVELS = 4096  # of linear light from 0 to 1; a step is under one 8-bit level even at black
_MID_GREY = 0.18
_RED, _GREEN, _BLUE = LUMINANCE
_READ_NOISE_SHARE = 0.1  # of the variance at mid grey; the rest is shot noise
_NOISE_SAMPLES = 2**18


@cache
def _deviates() -> np.ndarray:
    """Normal ones, of which each row of an image takes a run."""
    return np.random.default_rng(0).standard_normal(_NOISE_SAMPLES, np.float32)


def _tone_curve(contrast: float) -> np.ndarray:
    """sRGB for each level, along an S that keeps black, mid grey and white, as a camera's does."""
    light = np.linspace(0, 1, _LEVELS)
    above = _MID_GREY * (light / _MID_GREY) ** (1 + contrast)
    below = (1 - _MID_GREY) * ((1 - light) / (1 - _MID_GREY)) ** (1 + contrast)
    return srgb_from_linear(above / (above + below))


def _gaussian(sigma: float) -> np.ndarray:
    """Taps whose variance is `sigma` squared, even where that is under a pixel."""
    steps = int(np.ceil(3 * sigma**2))
    taps = np.ones(1)
    for _ in range(steps):
        side = sigma**2 / steps / 2
        taps = np.convolve(taps, [side, 1 - 2 * side, side])
    cut = max(steps - int(3 * sigma + 1), 0)
    taps = taps[cut : len(taps) - cut]
    return (taps / taps.sum()).astype(np.float32)


@fast
def _expose(
    light: np.ndarray,
    taps: np.ndarray,
    gains: np.ndarray,
    saturation: np.float32,
    falloff: tuple[np.ndarray, np.ndarray],
    variance: tuple[np.float32, np.float32],
    tables: tuple[np.ndarray, np.ndarray],
    starts: np.ndarray,
) -> np.ndarray:
    """Rows of `light`, `gains` and the second `falloff` hold each pixel's channels in turn."""
    (height, width), reach, (srgb, deviates) = light.shape, len(taps) // 2, tables
    image, pad = np.empty((height, width), np.uint8), 3 * reach
    column, row = np.empty(width + 2 * pad, f32), np.empty(width, f32)
    for y in range(height):
        column[:], row[:] = 0, 0
        for k in range(len(taps)):
            source = light[min(max(y + k - reach, 0), height - 1)]
            for x in range(width):
                # Capped, or one glint would spread into a blot with hard edges.
                column[at(pad + x)] += taps[k] * min(source[x] * gains[x], f32(4))
        for x in range(pad):
            column[x], column[pad + width + x] = (
                column[pad + x % 3],
                column[pad + width - 3 + x % 3],
            )
        for k in range(len(taps)):
            for x in range(width):
                row[x] += taps[k] * column[at(x + 3 * k)]
        for x in range(0, width, 3):
            grey = _RED * row[at(x)] + _GREEN * row[at(x + 1)] + _BLUE * row[at(x + 2)]
            for k in range(3):
                row[at(x + k)] += saturation * (row[at(x + k)] - grey)
        start, down = starts[y], falloff[0][y]
        for x in range(width):
            value = max(row[x] * down * falloff[1][x], f32(0))
            value += np.sqrt(variance[0] + variance[1] * value) * deviates[at(start + x)]
            row[x] = value * f32(_LEVELS - 1) + f32(0.5)
        for x in range(width):
            image[y, x] = srgb[min(max(np.int32(row[x]), 0), _LEVELS - 1)]
    return image


def photograph(radiance: np.ndarray, recipe: Recipe, rng: np.random.Generator) -> np.ndarray:
    """Linear light (y, x, 3) as uint8 sRGB, through a camera drawn from the recipe's ranges."""
    ranges = recipe.exposure, recipe.white_balance, recipe.tint, recipe.vignette
    exposure, warmth, tint, vignette = (rng.uniform(*each) for each in ranges)
    # Most photographs are sharp and clean, so the low ends are likelier.
    blur, noise = (a + (b - a) * rng.random() ** 2 for a, b in (recipe.blur, recipe.noise))
    height, width, _ = radiance.shape
    gains = np.exp2(exposure + np.array([warmth / 2, tint, -warmth / 2]))
    down, across = (
        (1 - vignette) ** (np.linspace(-n, n, n) ** 2 / (height**2 + width**2))
        for n in (height, width)
    )
    variance = noise**2 * _READ_NOISE_SHARE, noise**2 * (1 - _READ_NOISE_SHARE) / _MID_GREY
    image = _expose(
        np.ascontiguousarray(radiance, np.float32).reshape(height, -1),
        _gaussian(blur),
        np.tile(gains, width).astype(np.float32),
        f32(rng.uniform(*recipe.saturation)),
        (down.astype(np.float32), across.repeat(3).astype(np.float32)),
        (f32(variance[0]), f32(variance[1])),
        (_tone_curve(rng.uniform(*recipe.contrast)), _deviates()),
        rng.integers(_NOISE_SAMPLES - 3 * width, size=height),
    )
    return image.reshape(height, width, 3)
