"""A view as circular harmonics of a few layers, in which a roll of the camera is a phase shift.

The layers are the outline, which no light changes; edges and texture, which light changes a
little; and shading, one layer for each picture of the view, which is linear in the light. A
colour eigenspace adds hue, which white light does not change.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from ...core.resampling import blurred
from ..normalize import REACH, placements, reframe
from .sight import Sight

OUTLINE, EDGES, TEXTURE, SHADING, HUE = range(5)
RINGS, FREQUENCIES = 16, 16
_SIDE = 64  # of the normalised frames that layers are computed on; lengths below are its pixels


@dataclass(frozen=True)
class _Tuning:
    """Fitted on renders of 16 of the benchmark's objects. Stored key views depend on these."""

    # Of each layer: about what a point moves between neighbours of the default grid, so they blend.
    blurs: tuple[float, ...] = (2.5, 1.7, 1.3, 2.7, 2.7)
    surround: float = 2.0  # what texture stands out from
    thickening: float = 0.15  # small enough to stand for a derivative
    shade: float = 0.25  # of the mean brightness: keeps the logarithm calm in dark parts
    strong_edge: float = 0.2  # slope of log brightness at which an edge counts half
    faint_texture: float = 0.05  # contrast in log brightness below which texture is not amplified
    hue_shade: float = 0.05  # of the mean brightness: darker parts fade to grey
    hue_origin: float = 0.25  # under a third, so that grey is a hue like any other


_TUNING = _Tuning()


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
    both = np.stack([spectra, _describe(_thickened(moved_mask), moved_images) - spectra], axis=1)
    if (hues := describe_hues(sights)) is None:
        return both
    return with_hues(both, np.stack([hues, 0 * hues], axis=1))


def describe_hues(sights: Sequence[Sight]) -> np.ndarray | None:
    """One more layer (n, 2, RINGS, FREQUENCIES), if the sights have colours.

    It holds the shares of red, green and blue in the light, each on a third of the rings.
    """
    if sights[0].colors is None:
        return None
    places = np.array([sight.place for sight in sights])
    mask, colors = _framed([sight._replace(images=sight.colors) for sight in sights], places)
    level = colors.sum(axis=(1, 2, 3), keepdims=True) / (
        mask.sum(axis=(2, 3), keepdims=True) + 1e-6
    )
    colors = np.maximum(colors, 0) + _TUNING.hue_shade * level / 3 * mask + 1e-12
    shares = (colors / colors.sum(axis=1, keepdims=True) - _TUNING.hue_origin) * mask
    red, green, blue = _spectra(blurred(shares, _TUNING.blurs[HUE])).swapaxes(0, 1)[..., 1::3, :]
    spectra = np.concatenate([red, green, blue, 0 * red[..., :1, :]], axis=-2)
    return spectra / np.sqrt((spectra**2).sum(axis=(1, 2, 3), keepdims=True) + 1e-20)


def with_hues(spectra: np.ndarray, hues: np.ndarray) -> np.ndarray:
    """Hue goes before shading, whose number of layers varies."""
    layers = (
        spectra[..., :SHADING, :, :, :],
        hues[..., None, :, :, :],
        spectra[..., SHADING:, :, :, :],
    )
    return np.concatenate(layers, axis=-4)


def _framed(sights: Sequence[Sight], places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    pairs = list(zip(sights, places[:, None], strict=True))
    masks = [reframe(sight.mask[None, None], place, _SIDE) for sight, place in pairs]
    images = [reframe(sight.images[None], place, _SIDE) for sight, place in pairs]
    return np.concatenate(masks), np.concatenate(images)


def _thickened(mask: np.ndarray) -> np.ndarray:
    return mask + _TUNING.thickening * _slope(mask)


def _describe(mask: np.ndarray, images: np.ndarray) -> np.ndarray:
    area = np.maximum(mask.sum(axis=(2, 3), keepdims=True), 1e-6)
    levels = images.sum(axis=(2, 3), keepdims=True) / area
    brightness = np.maximum(images[:, :1], 0) / np.maximum(levels[:, :1], 1e-9)
    log = np.log(brightness / np.maximum(mask, 1e-3) + _TUNING.shade)
    # Without its mean, shading says nothing that the outline has said, and ambient light cancels.
    layers = [mask, _edges(log, mask), _texture(log, mask), images - levels * mask]
    spectra = _spectra(np.concatenate(list(map(blurred, layers, _TUNING.blurs)), axis=1))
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
    return inside * slope / (slope + _TUNING.strong_edge)


def _texture(log: np.ndarray, mask: np.ndarray) -> np.ndarray:
    cover = blurred(mask, _TUNING.surround) + 1e-3
    detail = (log - blurred(log * mask, _TUNING.surround) / cover) * mask
    return detail / np.sqrt(blurred(detail**2, _TUNING.surround) / cover + _TUNING.faint_texture**2)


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
