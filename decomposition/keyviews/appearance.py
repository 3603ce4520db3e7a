"""A view as circular harmonics of a few layers, in which a roll of the camera is a phase shift.

The layers are the outline, which no light changes; edges and texture, which light changes a
little; and shading, one layer for each picture of the view, which is linear in the light. A
colour eigenspace adds hue, which white light does not change.
"""

from collections.abc import Sequence
from itertools import groupby
from math import prod

import numpy as np

from ...render.dataset.contents import chunk_slices
from ..normalize import REACH, placements, reframe
from .layers import HUE, SHADING, SIDE, TUNING, layers_of, spectra_of
from .sight import Sight

_STACKED_VALUES = 2**17


def describe(sights: Sequence[Sight]) -> np.ndarray:
    """Views as spectra (n, 3 + pictures, 2, RINGS, FREQUENCIES).

    Dot products of spectra are those of the blurred layers, which have unit norm, those of
    shading together. The axis of 2 is real and imaginary: turning a view by an angle a, from x
    towards y, multiplies frequency m by exp(-i m a). Edges and texture are the first picture's.
    """
    return describe_framed(*_framed(sights, np.array([sight.place for sight in sights])))


def describe_queries(sights: Sequence[Sight]) -> np.ndarray:
    """(n, 2, ...): what `describe` gives, and how that changes if the mask is drawn thicker.

    Masks are often a pixel too wide or too tight, which would otherwise pass for a tilt.
    """
    places = np.array([sight.place for sight in sights])
    mask, images = _framed(sights, places)
    shift = placements(_thickened(mask)[:, 0]) - placements(mask[:, 0])
    moved_mask, moved_images = _framed(sights, places + shift * places[:, 2:] * 2 * REACH / SIDE)
    spectra = describe_framed(mask, images)
    both = np.stack(
        [spectra, describe_framed(_thickened(moved_mask), moved_images) - spectra], axis=1
    )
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
    return hues_of(*_framed([sight._replace(images=sight.colors) for sight in sights], places))


def hues_of(mask: np.ndarray, colors: np.ndarray) -> np.ndarray:
    """`describe_hues`, for masks (n, 1, SIDE, SIDE) and colours that `reframe` has given."""
    level = colors.sum(axis=(1, 2, 3), keepdims=True) / (
        mask.sum(axis=(2, 3), keepdims=True) + 1e-6
    )
    colors = np.maximum(colors, 0) + TUNING.hue_shade * level / 3 * mask + 1e-12
    shares = (colors / colors.sum(axis=1, keepdims=True) - TUNING.hue_origin) * mask
    red, green, blue = spectra_of(shares, np.full(3, HUE)).swapaxes(0, 1)[..., 1::3, :]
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
    masks, images = [], []
    for shape, group in groupby(range(len(sights)), lambda i: sights[i].images.shape):
        alike = list(group)  # small ones of a size go together, which saves calls
        for some in chunk_slices(len(alike), max(1, _STACKED_VALUES // prod(shape))):
            its, where = [sights[i] for i in alike[some]], places[alike[some]]
            masks.append(reframe(_stacked([sight.mask[None] for sight in its]), where, SIDE))
            images.append(reframe(_stacked([sight.images for sight in its]), where, SIDE))
    return np.concatenate(masks), np.concatenate(images)


def _stacked(arrays: list[np.ndarray]) -> np.ndarray:
    return np.array(arrays) if len(arrays) > 1 else arrays[0][None]  # one alone may be very large


def _thickened(mask: np.ndarray) -> np.ndarray:
    return mask + TUNING.thickening * _slope(mask)


def describe_framed(masks: np.ndarray, images: np.ndarray) -> np.ndarray:
    """`describe`, for masks (n, 1, SIDE, SIDE) and images that `reframe` has given."""
    layers = layers_of(masks, images)
    spectra = spectra_of(layers, np.minimum(np.arange(layers.shape[1]), SHADING))
    energy = np.einsum("nlprm,nlprm->nl", spectra, spectra)
    energy[:, SHADING:] = energy[:, SHADING:].sum(axis=1, keepdims=True)
    spectra /= np.sqrt(energy + 1e-20)[..., None, None, None]
    return spectra


def _slope(pictures: np.ndarray) -> np.ndarray:
    """The length of the gradient; zero on the frame's edge."""
    slope = np.zeros_like(pictures)
    across = pictures[..., 1:-1, 2:] - pictures[..., 1:-1, :-2]
    down = pictures[..., 2:, 1:-1] - pictures[..., :-2, 1:-1]
    slope[..., 1:-1, 1:-1] = np.sqrt(across**2 + down**2) / 2
    return slope
