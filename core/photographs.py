"""Photographs as the rest of eigenpose wants them: linear light on black, with a coverage mask."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from .capture import Capture, load_capture
from .color import as_linear, brightest, linear_from_srgb, luminance, srgb_from_linear
from .errors import EigenposeError
from .masks import border, bounds, numbered, outline

# Levels are sRGB, from 0 to 255.
_DARK_LEVEL = 64
_NOISE_LEVELS = 14  # what JPEG ringing and the sheen of a black cloth add to a background
_PLAIN_LEVELS = 6
_SPECK_SHARE = 0.02  # of the largest part: smaller parts are dust, and smaller holes are print
_STRIPE_SHARE = 0.05  # of the object's width: narrower gaps are dark markings
_OUTLINE_SIDE = 1024  # a larger photograph is outlined at every few pixels
_CURE = "give a mask, or an image with an alpha channel"


class NoBackdropError(EigenposeError):
    """An image has no mask, and no background that could stand in for one."""


class Photograph(NamedTuple):
    image: np.ndarray  # (y, x) or (y, x, 3) float32, linear, black outside the object
    mask: np.ndarray  # (y, x) float32, the share of each pixel that the object covers

    @property
    def grey(self) -> np.ndarray:
        return luminance(self.image)

    @property
    def colors(self) -> np.ndarray:
        """(3, y, x), whether or not the image is grey."""
        return np.stack([self.image] * 3) if self.image.ndim == 2 else np.moveaxis(self.image, 2, 0)


def read_photograph(path: str | Path, mask: str | Path | np.ndarray | None = None) -> Photograph:
    """The object in an image file, picked out by `mask`, an alpha channel or a dark background."""
    return cut_out(load_capture(path, mask=mask))


def cut_out(capture: Capture) -> Photograph:
    """The object alone. Without a mask, the background must be dark."""
    image, mask = capture.pixels, capture.mask
    if mask is None:
        return _off_dark_background(image, capture.name, capture.lossy)
    if capture.is_cut_out:
        return Photograph(image, mask)
    if (box := capture.box) is None:
        return Photograph(np.zeros(image.shape, np.float32), mask)
    # On black, the edge pixels are already dimmed by their coverage.
    on_black = not capture.mask_is_alpha and not ((brightest(image) != 0) & (mask == 0)).any()
    return Photograph(_cut_out(image, mask > 0 if on_black else mask, box), mask)


def _cut_out(pixels: np.ndarray, share: np.ndarray, box: tuple[slice, slice]) -> np.ndarray:
    """Linear light times `share`. Only the object's box is decoded: photographs are large."""
    image = np.zeros(pixels.shape, np.float32)
    weights = share[box] if pixels.ndim == 2 else share[box][..., None]
    np.multiply(as_linear(pixels[box]), weights, out=image[box])
    return image


def _off_dark_background(image: np.ndarray, name: str, lossy: bool) -> Photograph:
    """The frame's edge shows what the background is like; what differs from it is the object."""
    step = -(-max(image.shape[:2]) // _OUTLINE_SIDE)
    given = image[step // 2 :: step, step // 2 :: step] if min(image.shape[:2]) > step else image
    light = as_linear(brightest(given))
    if not lossy and np.mean(border(light) == 0) > 0.8:  # a render: whatever is lit is the object
        inside = light > 0
    else:
        levels = np.atleast_3d(
            given if given.dtype == np.uint8 else srgb_from_linear(as_linear(given))
        )
        backdrop, noise = _backdrop(border(levels), name)
        # By channel, so that dark green stands out from dark grey.
        differs = [
            (levels[..., channel] > level + noise) | (levels[..., channel] < max(level - noise, 0))
            for channel, level in enumerate(backdrop)
        ]
        inside = _tidied(np.logical_or.reduce(differs))
        light = light - linear_from_srgb(np.array(max(backdrop) / 255))
    if not inside.any():
        raise EigenposeError(f"{name} is empty: nothing stands out from its dark background.")
    mask = _soften(inside, light)
    if mask.shape != image.shape[:2]:
        rows, columns = (np.arange(side) // step for side in image.shape[:2])
        mask = mask.take(columns, axis=1, mode="clip").take(rows, axis=0, mode="clip")
    return Photograph(_cut_out(image, mask > 0, bounds(mask)), mask)


def _backdrop(edge: np.ndarray, name: str) -> tuple[list[int], int]:
    """The background's level in each channel, and how far its pixels stray from that."""
    dark = edge[edge.max(axis=1) <= _DARK_LEVEL].astype(int)
    # Half the edge is enough, since tightly cropped objects touch the frame.
    if 2 * len(dark) >= len(edge):
        backdrop = np.sort(dark, axis=0)[len(dark) // 2]
        strays = np.sort(np.abs(dark - backdrop).max(axis=1))
        usual = strays[len(dark) // 2]
        # Grain changes from one pixel to the next; dark clutter changes slowly.
        if usual <= _PLAIN_LEVELS or usual <= np.median(np.abs(np.diff(dark, axis=0)).max(axis=1)):
            clipped = np.mean(dark == 0) > 0.3  # the grain's lower half is lost in black
            noise = 2.5 * strays[len(dark) * 5 // 6] if clipped else 4 * usual
            return backdrop.tolist(), int(max(_NOISE_LEVELS, noise))
    raise NoBackdropError(
        f"{name} has no plain dark background to pick the object out by; {_CURE}."
    )


def _tidied(inside: np.ndarray) -> np.ndarray:
    """Drop dust from the background, and take in dark print and stripes on the object."""
    from scipy import ndimage

    parts = numbered(inside, corners=True)
    areas = np.bincount(parts.ravel(), minlength=2)
    areas[0] = 0
    reach = round(_STRIPE_SHARE * areas.max() ** 0.5 / 2)
    kept = areas >= max(16, _SPECK_SHARE * areas.max())
    # A small part close to a large one is a bright spot on something dark: a hub in a tyre.
    kept[parts[inside & ndimage.maximum_filter(kept[parts], 4 * reach + 1)]] = True
    inside = (kept & (areas >= 6))[parts]
    grown = ndimage.maximum_filter(np.pad(inside, reach + 1), 2 * reach + 1)
    frame = slice(reach + 1, -reach - 1)
    inside = ndimage.minimum_filter(grown, 2 * reach + 1)[frame, frame]
    gaps = numbered(~inside)
    filled = np.bincount(gaps.ravel()) < _SPECK_SHARE * areas.max()
    filled[border(gaps)] = False
    return inside | filled[gaps]


def _soften(inside: np.ndarray, light: np.ndarray) -> np.ndarray:
    """Coverage: an outline pixel is covered more, the brighter it is beside its neighbours."""
    y, x = np.nonzero(outline(inside))
    steps = np.arange(-1, 2)
    rows = np.clip(y + steps[:, None, None], 0, inside.shape[0] - 1)
    columns = np.clip(x + steps[:, None], 0, inside.shape[1] - 1)
    mask = inside.astype(np.float32)
    peak = np.maximum(light[rows, columns].max(axis=(0, 1)), 1e-12)
    # A rim is also shaded darker than the inside: the plain ratio made the outlines of renders
    # 0.1 to 0.3 pixel too thin, and its root leaves them within 0.1.
    mask[y, x] = np.sqrt(np.clip(light[y, x] / peak, 1 / 255**2, 1))
    return mask
