"""A view as circular harmonics of a few layers, in which a roll of the camera is a phase shift.

The layers are the outline, which no light changes; edges and texture, which light changes a
little; and shading, one layer for each picture of the view, which is linear in the light.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from ..normalize import REACH, placements, reframe
from .sight import Sight

OUTLINE, EDGES, TEXTURE, SHADING = range(4)
RINGS, FREQUENCIES = 16, 16
_SIDE = 64  # of the normalised frames that layers are computed on; lengths below are its pixels
# Of each layer: about what a point moves between neighbours of the default grid, so views blend.
_BLURS = (2.5, 1.7, 1.3, 2.7)
_SURROUND = 2.0  # what texture stands out from
_THICKENING = 0.15  # small enough to stand for a derivative
_SHADE = 0.25  # of the mean brightness: keeps the logarithm calm in dark parts
_STRONG_EDGE = 0.2  # slope of log brightness at which an edge counts half
_FAINT_TEXTURE = 0.05  # contrast in log brightness below which texture is not amplified


def describe(sights: Sequence[Sight]) -> np.ndarray:
    """Views as spectra (n, 3 + pictures, 2, RINGS, FREQUENCIES).

    Dot products of spectra are those of the blurred layers, which have unit norm, those of
    shading together. The axis of 2 is real and imaginary: turning a view by an angle a, from x
    towards y, multiplies frequency m by exp(-i m a). Edges and texture are the first picture's.
    """
    return _describe(*_framed(sights, np.array([sight.place for sight in sights])))


def describe_queries(sights: Sequence[Sight]) -> np.ndarray:
    """(n, 2, ...): what `describe` gives, and how that changes if the mask is drawn thicker.

    Masks are often a pixel too wide or too tight, which would otherwise pass for a tilt.
    """
    places = np.array([sight.place for sight in sights])
    mask, images = _framed(sights, places)
    shift = placements(_thickened(mask)[:, 0]) - placements(mask[:, 0])
    moved_mask, moved_images = _framed(sights, places + shift * places[:, 2:] * 2 * REACH / _SIDE)
    spectra = _describe(mask, images)
    return np.stack([spectra, _describe(_thickened(moved_mask), moved_images) - spectra], axis=1)


def _framed(sights: Sequence[Sight], places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    pairs = list(zip(sights, places[:, None], strict=True))
    masks = [reframe(sight.mask[None, None], place, _SIDE) for sight, place in pairs]
    images = [reframe(sight.images[None], place, _SIDE) for sight, place in pairs]
    return np.concatenate(masks), np.concatenate(images)


def _thickened(mask: np.ndarray) -> np.ndarray:
    return mask + _THICKENING * _slope(mask)


def _describe(mask: np.ndarray, images: np.ndarray) -> np.ndarray:
    area = np.maximum(mask.sum(axis=(2, 3), keepdims=True), 1e-6)
    levels = images.sum(axis=(2, 3), keepdims=True) / area
    brightness = np.maximum(images[:, :1], 0) / np.maximum(levels[:, :1], 1e-9)
    log = np.log(brightness / np.maximum(mask, 1e-3) + _SHADE)
    # Without its mean, shading says nothing that the outline has said, and ambient light cancels.
    layers = [mask, _edges(log, mask), _texture(log, mask), images - levels * mask]
    spectra = _spectra(np.concatenate(list(map(blurred, layers, _BLURS)), axis=1))
    energy = np.einsum("nlprm,nlprm->nl", spectra, spectra)
    energy[:, SHADING:] = energy[:, SHADING:].sum(axis=1, keepdims=True)
    return spectra / np.sqrt(energy + 1e-20)[..., None, None, None]


def _slope(pictures: np.ndarray) -> np.ndarray:
    """The length of the gradient; zero on the frame's edge."""
    slope = np.zeros_like(pictures)
    across = pictures[..., 1:-1, 2:] - pictures[..., 1:-1, :-2]
    down = pictures[..., 2:, 1:-1] - pictures[..., :-2, 1:-1]
    slope[..., 1:-1, 1:-1] = np.sqrt(across**2 + down**2) / 2
    return slope


def _edges(log: np.ndarray, mask: np.ndarray) -> np.ndarray:
    slope, inside = _slope(log), np.zeros_like(mask)
    across = mask[..., 1:-1, 2:] * mask[..., 1:-1, :-2]
    inside[..., 1:-1, 1:-1] = np.sqrt(across * mask[..., 2:, 1:-1] * mask[..., :-2, 1:-1])
    return inside * slope / (slope + _STRONG_EDGE)


def _texture(log: np.ndarray, mask: np.ndarray) -> np.ndarray:
    cover = blurred(mask, _SURROUND) + 1e-3
    detail = (log - blurred(log * mask, _SURROUND) / cover) * mask
    return detail / np.sqrt(blurred(detail**2, _SURROUND) / cover + _FAINT_TEXTURE**2)


def blurred(pictures: np.ndarray, sigma: float) -> np.ndarray:
    """A Gaussian blur of small float32 pictures (..., y, x), on black."""
    height, width = pictures.shape[-2:]
    across = pictures.reshape(-1, width) @ _blur_matrix(width, sigma)
    return _blur_matrix(height, sigma) @ across.reshape(pictures.shape)


@cache
def _blur_matrix(size: int, sigma: float) -> np.ndarray:
    bell = np.exp(-0.5 * ((np.arange(size)[:, None] - np.arange(size)) / sigma) ** 2)
    # Far tails would be denormal numbers, which are slow.
    return (np.where(bell > 1e-4, bell, 0) / bell[size // 2].sum()).astype(np.float32)


def _spectra(layers: np.ndarray) -> np.ndarray:
    corners, shares, fourier = _polar_tables()
    flat = layers.reshape(-1, _SIDE * _SIDE)
    polar = np.einsum("ncp,cp->np", flat.take(corners, axis=1), shares)
    spectra = polar.reshape(-1, len(fourier)) @ fourier
    return spectra.reshape(*layers.shape[:2], RINGS, 2, FREQUENCIES).swapaxes(2, 3).copy()


@cache
def _polar_tables() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Bilinear samples on rings, weighted by area, and the Fourier transform round a ring."""
    spokes = 2 * np.pi * np.arange(3 * FREQUENCIES) / (3 * FREQUENCIES)
    radii = (np.arange(RINGS)[:, None] + 0.5) / RINGS * (_SIDE / 2 - 1)
    x, right = np.divmod((_SIDE - 1) / 2 + radii * np.cos(spokes), 1)
    y, below = np.divmod((_SIDE - 1) / 2 + radii * np.sin(spokes), 1)
    corners = (y * _SIDE + x).astype(int).ravel() + np.array([[0], [1], [_SIDE], [_SIDE + 1]])
    shares = [a * b * np.sqrt(radii) for a in (1 - below, below) for b in (1 - right, right)]
    waves = np.exp(-1j * np.outer(spokes, np.arange(FREQUENCIES)))
    waves[:, 1:] *= np.sqrt(2)
    fourier = np.hstack([waves.real, waves.imag]).astype(np.float32)
    return corners, np.reshape(shares, (4, -1)).astype(np.float32), fourier
