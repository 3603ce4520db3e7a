"""Colour profiles that image files embed."""

import io
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from .color import linear_from_srgb

if TYPE_CHECKING:
    from PIL.Image import Image
    from PIL.ImageCms import ImageCmsTransform

_SRGB_GAMMA = 1 / 2.2  # what a PNG's gAMA chunk holds for sRGB


def in_standard_colors(encoded: np.ndarray, image: "Image") -> np.ndarray:
    """uint8 sRGB or linear float32, from the pixels of `image` as uint8 or as floats up to 1."""
    from PIL import Image

    narrow, profile = encoded.dtype == np.uint8, image.info.get("icc_profile")
    mode = "CMYK" if image.mode == "CMYK" else "RGB" if encoded.ndim == 3 else "L"
    if profile and (transform := _to_srgb(profile, mode)):
        if mode == "L":  # a curve, which 16 bits can follow between its 256 points
            ramp = np.arange(256, dtype=np.uint8)
            curve = np.asarray(transform.apply(Image.fromarray(ramp[None])))[0, :, 1]
            if narrow:
                return curve[encoded]
            return linear_from_srgb(np.interp(255 * encoded, ramp, curve) / 255)
        levels = encoded if narrow else np.rint(255 * encoded.clip(0, 1)).astype(np.uint8)
        return np.asarray(transform.apply(image if mode == "CMYK" else Image.fromarray(levels)))
    gamma = image.info.get("gamma")
    if gamma and not profile and "srgb" not in image.info and abs(gamma - _SRGB_GAMMA) > 0.01:
        return (encoded / np.float32(255) if narrow else encoded) ** np.float32(1 / gamma)
    return encoded if narrow else linear_from_srgb(encoded)


@lru_cache(maxsize=8)
def _to_srgb(profile: bytes, mode: str) -> "ImageCmsTransform | None":
    """None for sRGB itself, and for a damaged profile, which viewers pass over too."""
    from PIL import Image, ImageCms

    try:
        transform = ImageCms.buildTransform(
            ImageCms.ImageCmsProfile(io.BytesIO(profile)),
            ImageCms.createProfile("sRGB"),
            mode,
            "RGB",
            ImageCms.Intent.RELATIVE_COLORIMETRIC,
            flags=ImageCms.Flags.NOCACHE,  # so that threads can share it
        )
    except (OSError, ImageCms.PyCMSError):
        return None
    if mode != "RGB":
        return transform
    colors = np.stack(np.meshgrid(*[np.arange(0, 256, 51, dtype=np.uint8)] * 3), -1).reshape(
        1, -1, 3
    )
    change = np.asarray(transform.apply(Image.fromarray(colors)), int) - colors
    return transform if np.abs(change).max() > 1 else None
