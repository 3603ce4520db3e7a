"""Photographs as the rest of eigenpose wants them: linear light on black, with a coverage mask."""

from functools import reduce
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .color import linear_from_srgb, srgb_from_linear
from .errors import EigenposeError
from .image_files import read_picture

# Levels are sRGB, from 0 to 255.
_DARK_LEVEL = 64
_NOISE_LEVELS = 14  # what JPEG ringing and the sheen of a black cloth add to a background
_PLAIN_LEVELS = 6
_SPECK_SHARE = 0.02  # of the largest part: smaller parts are dust, and smaller holes are print
_STRIPE_SHARE = 0.05  # of the object's width: narrower gaps are dark markings
_OUTLINE_SIDE = 1024  # a larger photograph is outlined at every few pixels
_CURE = "give a mask, or an image with an alpha channel"


class Photograph(NamedTuple):
    image: np.ndarray  # (y, x) or (y, x, 3) float32, linear, black outside the object
    mask: np.ndarray  # (y, x) float32, the share of each pixel that the object covers


def read_mask(path: str | Path) -> np.ndarray:
    """A mask file's coverage, (y, x) float32: its alpha channel, else its grey levels."""
    pixels, alpha, lossy = read_picture(path)
    if alpha is not None:
        return alpha
    mask = _coverage(pixels if pixels.dtype == np.uint8 else _encoded_levels(pixels))
    return np.rint(mask) if lossy else mask


def _encoded_levels(linear: np.ndarray) -> np.ndarray:
    # A 16-bit mask of ones and zeros would round to nothing in 8 bits.
    levels = srgb_from_linear(linear)
    return levels if levels.any() else linear > 0


def read_photograph(path: str | Path, mask: str | Path | np.ndarray | None = None) -> Photograph:
    """The object in an image file, picked out by `mask`, an alpha channel or a dark background."""
    pixels, alpha, lossy = read_picture(path)
    if mask is None and alpha is not None:
        return _by_alpha(pixels, alpha, str(path))
    if isinstance(mask, str | Path):
        name, mask = f"{mask}, the mask of {path},", read_mask(mask)
        _check_mask(mask, pixels.shape[:2], name)
    return pick_object(pixels, mask, name=str(path), lossy=lossy)


def pick_object(
    image: np.ndarray,
    mask: np.ndarray | None = None,
    *,
    name: str = "the image",
    lossy: bool = False,
) -> Photograph:
    """The object in an array: uint8 sRGB or linear floats; grey, RGB, or RGB with alpha.

    Without `mask` or alpha the background must be dark. `lossy` says that JPEG has been at it.
    """
    image = np.asarray(image)
    if image.ndim == 3 and image.shape[2] == 1:
        image = image[..., 0]
    if image.ndim < 2 or image.shape[2:] not in ((), (3,), (4,)) or not image.size:
        raise EigenposeError(f"{name} has shape {image.shape}; give (y, x), (y, x, 3 or 4).")
    if image.shape[2:] == (4,):
        image, alpha = image[..., :3], _coverage(image[..., 3])
        if mask is None and alpha.min() < 1:
            return _by_alpha(image, alpha, name)
    if image.dtype.kind == "f" and not np.isfinite(image).all():
        raise EigenposeError(f"{name} has pixels that are not finite numbers; mend them.")
    if mask is None:
        return _off_dark_background(image, name, lossy)
    mask = _coverage(np.asarray(mask))
    _check_mask(mask, image.shape[:2], f"the mask of {name}")
    # On black, the edge pixels are already dimmed by their coverage.
    on_black = not ((_brightest(image) != 0) & (mask == 0)).any()
    return Photograph(_cut_out(image, mask > 0 if on_black else mask), mask)


def _by_alpha(pixels: np.ndarray, alpha: np.ndarray, name: str) -> Photograph:
    _check_mask(alpha, alpha.shape, f"the alpha channel of {name}")
    return Photograph(_cut_out(pixels, alpha), alpha)


def _cut_out(pixels: np.ndarray, share: np.ndarray) -> np.ndarray:
    """Linear light times `share`. Only the object's box is decoded: photographs are large."""
    rows, columns = (np.flatnonzero(share.any(axis=axis)) for axis in (1, 0))
    box = slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)
    image = np.zeros(pixels.shape, np.float32)
    weights = share[box] if pixels.ndim == 2 else share[box][..., None]
    np.multiply(_linear(pixels[box]), weights, out=image[box])
    return image


def _linear(pixels: np.ndarray) -> np.ndarray:
    if pixels.dtype == np.uint16:
        return linear_from_srgb(pixels / np.float32(65535))
    return linear_from_srgb(pixels) if pixels.dtype == np.uint8 else pixels.astype(np.float32)


def _brightest(image: np.ndarray) -> np.ndarray:
    # Much quicker than max(axis=2), which loops over three values at a time.
    return image if image.ndim == 2 else reduce(np.maximum, np.moveaxis(image, 2, 0))


def _coverage(mask: np.ndarray) -> np.ndarray:
    """Shares from 0 to 1, whether the object is marked by True, 1 or 255."""
    mask = _brightest(mask)
    top = mask.max(initial=0)
    already = mask.dtype.kind == "f" and top <= 1
    return np.divide(mask, 1 if already or not top else top, dtype=np.float32)


def _border(frame: np.ndarray) -> np.ndarray:
    return np.concatenate([frame[0], frame[-1], frame[:, 0], frame[:, -1]])


def _check_mask(mask: np.ndarray, shape: tuple[int, ...], name: str) -> None:
    if mask.shape != shape:
        sizes = ["x".join(map(str, each[::-1])) for each in (mask.shape, shape)]
        raise EigenposeError(f"{name} is {sizes[0]} and the image {sizes[1]}; make them the same.")
    if not mask.max() > 0:
        raise EigenposeError(f"{name} is empty; the object must be in view, and white in a mask.")
    if _border(mask).min() == 1 and mask.min() == 0 and mask.mean() > 0.5:
        raise EigenposeError(
            f"{name} covers the whole edge of the frame, so it looks inverted; make the object "
            "white and the background black."
        )


def _off_dark_background(image: np.ndarray, name: str, lossy: bool) -> Photograph:
    """The frame's edge shows what the background is like; what differs from it is the object."""
    step = -(-max(image.shape[:2]) // _OUTLINE_SIDE)
    given = image[step // 2 :: step, step // 2 :: step] if min(image.shape[:2]) > step else image
    light = _linear(_brightest(given))
    if not lossy and np.mean(_border(light) == 0) > 0.8:  # a render: whatever is lit is the object
        inside = light > 0
    else:
        levels = np.atleast_3d(
            given if given.dtype == np.uint8 else srgb_from_linear(_linear(given))
        )
        backdrop, noise = _backdrop(_border(levels), name)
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
    return Photograph(_cut_out(image, mask > 0), mask)


def _backdrop(border: np.ndarray, name: str) -> tuple[list[int], int]:
    """The background's level in each channel, and how far its pixels stray from that."""
    dark = border[border.max(axis=1) <= _DARK_LEVEL].astype(int)
    # Half the edge is enough, since tightly cropped objects touch the frame.
    if 2 * len(dark) >= len(border):
        backdrop = np.sort(dark, axis=0)[len(dark) // 2]
        strays = np.sort(np.abs(dark - backdrop).max(axis=1))
        usual = strays[len(dark) // 2]
        # Grain changes from one pixel to the next; dark clutter changes slowly.
        if usual <= _PLAIN_LEVELS or usual <= np.median(np.abs(np.diff(dark, axis=0)).max(axis=1)):
            clipped = np.mean(dark == 0) > 0.3  # the grain's lower half is lost in black
            noise = 2.5 * strays[len(dark) * 5 // 6] if clipped else 4 * usual
            return backdrop.tolist(), int(max(_NOISE_LEVELS, noise))
    raise EigenposeError(f"{name} has no plain dark background to pick the object out by; {_CURE}.")


def _tidied(inside: np.ndarray) -> np.ndarray:
    """Drop dust from the background, and take in dark print and stripes on the object."""
    from scipy import ndimage

    parts = _numbered(inside, np.ones((3, 3)))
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
    gaps = _numbered(~inside)
    filled = np.bincount(gaps.ravel()) < _SPECK_SHARE * areas.max()
    filled[_border(gaps)] = False
    return inside | filled[gaps]


def _numbered(pixels: np.ndarray, neighbours: np.ndarray | None = None) -> np.ndarray:
    """A number from 1 up for each connected part of `pixels`."""
    from scipy import ndimage

    numbers = np.empty(pixels.shape, np.int32)
    ndimage.label(pixels, neighbours, numbers)
    return numbers


def _soften(inside: np.ndarray, light: np.ndarray) -> np.ndarray:
    """Coverage: an outline pixel is covered more, the brighter it is beside its neighbours."""
    wide = np.pad(inside, 1, mode="edge")
    core = wide[:-2, 1:-1] & wide[2:, 1:-1] & wide[1:-1, :-2] & wide[1:-1, 2:]
    y, x = np.divmod(np.flatnonzero(inside & ~core), inside.shape[1])
    steps = np.arange(-1, 2)
    rows = np.clip(y + steps[:, None, None], 0, inside.shape[0] - 1)
    columns = np.clip(x + steps[:, None], 0, inside.shape[1] - 1)
    mask = inside.astype(np.float32)
    brightest = np.maximum(light[rows, columns].max(axis=(0, 1)), 1e-12)
    # A rim is also shaded darker than the inside: the plain ratio made the outlines of renders
    # 0.1 to 0.3 pixel too thin, and its root leaves them within 0.1.
    mask[y, x] = np.sqrt(np.clip(light[y, x] / brightest, 1 / 255**2, 1))
    return mask
