"""Colour conventions: 8-bit values are sRGB, everything else is linear light."""

from functools import reduce

import numpy as np

LUMINANCE = np.array([0.2126, 0.7152, 0.0722], np.float32)  # Rec. 709, on linear RGB
DEFAULT_COLOR = 0.8


def linear_from_srgb(encoded: np.ndarray) -> np.ndarray:
    """Decode sRGB, given as uint8 or as floats in 0..1, to linear float32."""
    if encoded.dtype == np.uint8:
        return LINEAR_FROM_BYTE[encoded]
    curved = ((np.maximum(encoded, 0) + 0.055) / 1.055) ** 2.4
    return np.where(encoded <= 0.04045, encoded / 12.92, curved).astype(np.float32)


def srgb_from_linear(linear: np.ndarray) -> np.ndarray:
    """Encode linear light as uint8 sRGB, clipped to 0..1."""
    value = np.clip(np.asarray(linear, np.float32), 0, 1)
    encoded = np.where(value <= 0.0031308, 12.92 * value, 1.055 * value ** (1 / 2.4) - 0.055)
    return np.rint(255 * encoded).astype(np.uint8)


def as_linear(pixels: np.ndarray) -> np.ndarray:
    """Linear float32, from uint8 sRGB or from linear floats."""
    return linear_from_srgb(pixels) if pixels.dtype == np.uint8 else np.asarray(pixels, np.float32)


def as_srgb(pixels: np.ndarray) -> np.ndarray:
    """uint8 sRGB, from itself or from linear floats."""
    return pixels if pixels.dtype == np.uint8 else srgb_from_linear(pixels)


def luminance(linear: np.ndarray) -> np.ndarray:
    """The brightness (y, x) of a grey or colour image."""
    return (
        linear
        if linear.ndim == 2
        else (linear.reshape(-1, 3) @ LUMINANCE).reshape(linear.shape[:2])
    )


def brightest(image: np.ndarray) -> np.ndarray:
    """The largest channel (y, x) of a grey or colour image."""
    # Much quicker than max(axis=2), which loops over three values at a time.
    return image if image.ndim == 2 else reduce(np.maximum, np.moveaxis(image, 2, 0))


LINEAR_FROM_BYTE = linear_from_srgb(np.arange(256) / 255)
