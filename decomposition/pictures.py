"""Eigenimages as pictures."""

from typing import TYPE_CHECKING

import numpy as np

from ..core import srgb_from_linear

if TYPE_CHECKING:
    from .eigenspace import Eigenspace


def eigenimage_pictures(space: "Eigenspace", count: int) -> dict[str, np.ndarray]:
    """The mean, if one was taken away, and the first eigenimages: uint8 sRGB, by their labels."""
    mean = srgb_from_linear(space.mean / max(space.mean.max(), 1e-20))
    pictures, shares = {"mean": mean} if space.centered else {}, np.diff(space.energy, prepend=0)
    for index, image in enumerate(space.eigenimages[: count - len(pictures)]):
        pictures[f"{index + 1}: {100 * shares[index]:.1f} %"] = _signed(image)
    return pictures


def _signed(values: np.ndarray) -> np.ndarray:
    """Red above zero and blue below, or colours about mid grey, each at its own contrast."""
    scaled = np.clip(values / max(np.percentile(np.abs(values), 99.5), 1e-20), -1, 1)
    if values.ndim == 3:
        return (128 + 127 * scaled).astype(np.uint8)
    strength = np.abs(scaled)[..., None]
    ends = np.where(scaled[..., None] > 0, (178, 24, 43), (25, 90, 170))
    return (244 * (1 - strength) + ends * strength).astype(np.uint8)
