"""Masks as people and segmenters make them, brought to the share of each pixel that is covered."""

import numpy as np

from .color import brightest
from .errors import EigenposeError


def coverage(
    mask: np.ndarray, name: str, lossy: bool = False, image: np.ndarray | None = None
) -> np.ndarray:
    """Checked shares (y, x) from 0 to 1, whether the object is marked by True, 1 or 255.

    A soft mask holds chances, not shares, and is cut halfway between its floor and its top.
    """
    mask = brightest(mask)
    if not np.isfinite(top := mask.max()):
        raise EigenposeError(f"{name} has values that are not finite numbers; mend them.")
    if not top > 0:
        raise EigenposeError(f"{name} is empty; the object must be in view, and white in a mask.")
    already = mask.dtype.kind == "f" and 0.5 < top <= 1
    shares = np.divide(mask, 1 if already else top, dtype=np.float32)
    if (partial := (shares != 0) & (shares != 1)).any():
        floor = float(shares.min())
        inside = shares > (level := (floor + shares.max()) / 2)
        if floor < 0:  # logits
            shares = _sharpened(shares, 0)
        elif floor > 0 or _is_soft(shares, inside, partial, image):
            shares = _sharpened(shares, level)
        elif lossy:
            shares = np.rint(shares)
    if border(shares).min() == 1 and shares.min() == 0 and shares.mean() > 0.5:
        raise EigenposeError(
            f"{name} covers the whole edge of the frame, so it looks inverted; make the object "
            "white and the background black."
        )
    return shares


def _is_soft(
    shares: np.ndarray, inside: np.ndarray, partial: np.ndarray, image: np.ndarray | None
) -> bool:
    """An antialiased outline is a pixel or two wide, and a render is lit where it is covered."""
    if np.count_nonzero(partial & ~outline(partial)) <= np.count_nonzero(outline(inside)):
        return False
    if image is None or shares.all():
        return True
    lit = brightest(image) > 0
    return bool((lit & (shares == 0)).any() or lit[partial].mean() < 0.7 or partial.mean() > 0.3)


def _sharpened(soft: np.ndarray, level: float) -> np.ndarray:
    """The share of each pixel that lies within the contour at `level`."""
    inside = soft > level
    shares, rim = inside.astype(np.float32), outline(inside) | outline(~inside)
    slope = np.hypot(*(along[rim] for along in np.gradient(soft)))
    shares[rim] = np.clip(0.5 + (soft[rim] - level) / (slope + 1e-9), 0, 1)
    return shares


def outline(inside: np.ndarray) -> np.ndarray:
    """The pixels of a region that touch one outside it. The frame's edge is no outline."""
    core = inside.copy()
    core[1:] &= inside[:-1]
    core[:-1] &= inside[1:]
    core[:, 1:] &= inside[:, :-1]
    core[:, :-1] &= inside[:, 1:]
    return inside ^ core


def border(frame: np.ndarray) -> np.ndarray:
    """The pixels along a frame's four edges."""
    return np.concatenate([frame[0], frame[-1], frame[:, 0], frame[:, -1]])


def bounds(mask: np.ndarray) -> tuple[slice, slice]:
    """The rows and columns that a mask reaches. It must not be empty."""
    inside = mask if mask.dtype == bool else mask != 0
    rows = np.logical_or.reduce(inside, 1).nonzero()[0]
    down = slice(int(rows[0]), int(rows[-1]) + 1)
    columns = np.logical_or.reduce(inside[down], 0).nonzero()[0]
    return down, slice(int(columns[0]), int(columns[-1]) + 1)


def box_of(mask: np.ndarray, left: int = 0, top: int = 0) -> list[int]:
    """x, y, width and height in whole pixels, where the mask starts at (left, top); else all -1."""
    if not mask.any():
        return [-1] * 4
    y, x = bounds(mask)
    return [left + x.start, top + y.start, x.stop - x.start, y.stop - y.start]


def numbered(pixels: np.ndarray, corners: bool = False) -> np.ndarray:
    """A number from 1 up for each part of `pixels` that their sides, or `corners` too, join."""
    from scipy import ndimage

    numbers = np.empty(pixels.shape, np.int32)
    ndimage.label(pixels, np.ones((3, 3), bool) if corners else None, numbers)
    return numbers


def signed_distances(mask: np.ndarray) -> np.ndarray:
    """The distance of each pixel from a mask's outline, in pixels, negative inside."""
    from scipy.ndimage import distance_transform_edt

    inside = mask > 0.5
    outward, inward = (np.asarray(distance_transform_edt(each)) for each in (~inside, inside))
    distances = np.where(inside, 0.5 - inward, outward - 0.5)
    return np.where(np.abs(distances) < 1, 0.5 - mask, distances).astype(np.float32)
