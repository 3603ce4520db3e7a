"""The loops that turn a framed view into its layers, and a layer into its circular harmonics."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from ...core.compiling import at, inline, plain
from ...core.lanes import (
    LANES,
    TILE,
    add_outer,
    aligned,
    load,
    maximum,
    padded,
    root,
    spread,
    store,
    total,
    zero_tile,
)
from ..filtering import apply_filters

OUTLINE, EDGES, TEXTURE, SHADING, HUE = range(5)
RINGS, FREQUENCIES = 16, 16
SIDE = 64  # of the normalised frames that layers are computed on; lengths below are its pixels
_AREA, _SPOKES, _SURROUND = SIDE * SIDE, 3 * FREQUENCIES, HUE + 1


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


TUNING = _Tuning()
_SHADE, _STRONG_EDGE, _FAINT_TEXTURE = TUNING.shade, TUNING.strong_edge, TUNING.faint_texture


def layers_of(masks: np.ndarray, images: np.ndarray) -> np.ndarray:
    """(n, 3 + pictures, SIDE, SIDE), from masks (n, 1, ...) and images (n, pictures, ...)."""
    layers = aligned(len(masks), SHADING + images.shape[1], SIDE, SIDE)
    bells, radii = _blurs()
    _fill_layers(masks, images, bells[_SURROUND], radii[_SURROUND], aligned(4, SIDE, SIDE), layers)
    return layers


def spectra_of(layers: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """(n, layers, 2, RINGS, FREQUENCIES), of layers that are blurred as suits their `kinds`."""
    spectra = np.empty((*layers.shape[:2], 2, RINGS, FREQUENCIES), np.float32)
    _fill_spectra(layers, kinds, *_blurs(), *_polar_tables(), aligned(2, SIDE, SIDE), spectra)
    return spectra


@cache
def _blurs() -> tuple[np.ndarray, np.ndarray]:
    """The matrix and the radius of each kind's blur, and then of the surround's."""
    sigmas, line = np.array([*TUNING.blurs, TUNING.surround]), np.arange(SIDE)
    bells = np.exp(-0.5 * ((line[:, None] - line) / sigmas[:, None, None]) ** 2)
    bells = np.where(bells > 1e-4, bells, 0) / bells[:, SIDE // 2].sum(axis=1)[:, None, None]
    bells = padded(bells.reshape(-1, SIDE)).reshape(bells.shape)
    return bells, np.count_nonzero(bells[:, 0], axis=1) - 1.0


@cache
def _polar_tables() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Bilinear samples on rings, weighted by area, and the Fourier transform round a ring."""
    spokes = 2 * np.pi * np.arange(_SPOKES) / _SPOKES
    radii = (np.arange(RINGS)[:, None] + 0.5) / RINGS * (SIDE / 2 - 1)
    x, right = np.divmod((SIDE - 1) / 2 + radii * np.cos(spokes), 1)
    y, below = np.divmod((SIDE - 1) / 2 + radii * np.sin(spokes), 1)
    shares = [a * b * np.sqrt(radii) for a in (1 - below, below) for b in (1 - right, right)]
    waves = np.exp(-1j * np.outer(spokes, np.arange(FREQUENCIES)))
    waves[:, 1:] *= np.sqrt(2)
    return (
        np.stack([y.ravel(), x.ravel()], axis=1).astype(np.uint8),
        np.stack(shares, axis=-1).reshape(-1, 4).astype(np.float32),
        padded(np.concatenate([waves.real, waves.imag])),
    )


@inline
def _mean(picture: np.ndarray, area: float) -> float:
    sums = spread(0)
    for i in range(0, _AREA, LANES):
        sums = sums + load(picture, i)
    return total(sums) / area


@inline
def _log(x: Any) -> Any:
    """Of lanes, by the series of artanh at the eighth root: within 2e-5 from 0.001 to 1000."""
    near_one = root(root(root(x)))
    z = (near_one - 1) / (near_one + 1)
    s = z * z
    return z * (16 + s * (16 / 3 + s * (16 / 5 + s * (16 / 7 + s * (16 / 9 + s * (16 / 11))))))


@plain
def _fill_layers(
    masks: np.ndarray,
    images: np.ndarray,
    bell: np.ndarray,
    radius: float,
    scratch: np.ndarray,
    layers: np.ndarray,
) -> None:
    log, cover, local, halfway = scratch[0], scratch[1], scratch[2], scratch[3]
    band = 0.0, 1.0, radius
    for view in range(len(masks)):
        mask, edges, texture = masks[view, 0], layers[view, EDGES], layers[view, TEXTURE]
        area = _mean(mask, 1.0)
        area = area if area > 1e-6 else 1e-6
        # Without its mean, shading says nothing that the outline has said; ambient light cancels.
        for picture in range(images.shape[1]):
            image, shading = images[view, picture], layers[view, SHADING + picture]
            level = spread(_mean(image, area))
            for i in range(0, _AREA, LANES):
                store(shading, i, load(image, i) - level * load(mask, i))

        image, outline = images[view, 0], layers[view, OUTLINE]
        level = maximum(spread(_mean(image, area)), 1e-9)
        for i in range(0, _AREA, LANES):
            m = load(mask, i)
            value = _log(maximum(load(image, i), 0) / (level * maximum(m, 1e-3)) + _SHADE)
            store(log, i, value)
            store(local, i, value * m)
            store(outline, i, m)

        for i in range(SIDE, _AREA - SIDE, LANES):
            dx, dy = load(log, i + 1) - load(log, i - 1), load(log, i + SIDE) - load(log, i - SIDE)
            slope, beside = root(dx * dx + dy * dy), load(mask, i + 1) * load(mask, i - 1)
            inside = root(beside * load(mask, i + SIDE) * load(mask, i - SIDE))
            store(edges, i, inside * slope / (slope + 2 * _STRONG_EDGE))
        for i in range(SIDE):
            edges[0, i] = edges[SIDE - 1, i] = edges[i, 0] = edges[i, SIDE - 1] = 0

        apply_filters(mask, bell, band, bell, band, halfway, cover)
        apply_filters(local, bell, band, bell, band, halfway, local)
        for i in range(0, _AREA, LANES):
            weight = 1 / (load(cover, i) + 1e-3)
            detail = (load(log, i) - load(local, i) * weight) * load(mask, i)
            store(cover, i, weight)
            store(texture, i, detail)
            store(local, i, detail * detail)
        apply_filters(local, bell, band, bell, band, halfway, local)
        for i in range(0, _AREA, LANES):
            contrast = load(local, i) * load(cover, i) + _FAINT_TEXTURE * _FAINT_TEXTURE
            store(texture, i, load(texture, i) / root(contrast))


@plain
def _fill_spectra(
    layers: np.ndarray,
    kinds: np.ndarray,
    bells: np.ndarray,
    radii: np.ndarray,
    corners: np.ndarray,
    shares: np.ndarray,
    waves: np.ndarray,
    scratch: np.ndarray,
    spectra: np.ndarray,
) -> None:
    smooth, polar = scratch[0], scratch[1]
    for view in range(len(layers)):
        for layer in range(len(kinds)):
            bell, band = bells[kinds[layer]], (0.0, 1.0, radii[kinds[layer]])
            apply_filters(layers[view, layer], bell, band, bell, band, polar, smooth)
            for ring in range(RINGS):
                for spoke in range(_SPOKES):
                    i = at(ring * _SPOKES + spoke)
                    y, x, one = at(corners[i, 0]), at(corners[i, 1]), at(1)
                    upper = shares[i, 0] * smooth[y, x] + shares[i, 1] * smooth[y, x + one]
                    lower = (
                        shares[i, 2] * smooth[y + one, x] + shares[i, 3] * smooth[y + one, x + one]
                    )
                    polar[ring, spoke] = upper + lower
            for part in range(2):
                spectrum = spectra[view, layer, part]
                for ring in range(0, RINGS, TILE):
                    for m in range(0, FREQUENCIES, LANES):
                        tile = zero_tile()
                        for spoke in range(_SPOKES):
                            wave = load(waves, (part * _SPOKES + spoke) * FREQUENCIES + m)
                            tile = add_outer(tile, polar, ring * SIDE + spoke, SIDE, wave)
                        for j in range(TILE):
                            store(spectrum, (ring + j) * FREQUENCIES + m, tile[j])
