"""Environment maps, laid out as `Stage` describes: generated, or read from HDR and EXR files."""

from functools import cache
from pathlib import Path

import numpy as np

from ...core import EigenposeError
from ...core.color import LUMINANCE, linear_from_srgb
from .finishes import log_uniform, random_srgb
from .map_files import read_map
from .recipe import Recipe

_HEIGHT, _WIDTH = 128, 256
_LARGEST_HALF = 65504.0


@cache
def _directions() -> np.ndarray:
    colatitude = np.pi * (np.arange(_HEIGHT)[:, None] + 0.5) / _HEIGHT
    azimuth = 2 * np.pi * (np.arange(_WIDTH) + 0.5) / _WIDTH
    return np.stack(_direction(np.pi / 2 - colatitude, azimuth), axis=-1, dtype=np.float32)


def _direction(elevation: np.ndarray | float, azimuth: np.ndarray | float) -> list[np.ndarray]:
    across = np.cos(elevation)
    parts = across * np.cos(azimuth), across * np.sin(azimuth), np.sin(elevation)
    return list(np.broadcast_arrays(*parts))


def brightness(radiance: np.ndarray) -> float:
    """What a white surface shows, halfway between lying flat and facing anywhere; 1 under ones."""
    up = _directions()[: _HEIGHT // 2, 0, 2]
    solid_angle, rows = np.sqrt(1 - up**2), radiance[: _HEIGHT // 2].mean(axis=1) @ LUMINANCE
    flat, anywhere = (np.average(rows, weights=w) for w in (up * solid_angle, solid_angle))
    return float(flat + anywhere) / 2


def _light_color(warmth: float) -> np.ndarray:
    return np.exp2(warmth * np.array([0.5, 0, -0.5], np.float32))


def _surroundings(rng: np.random.Generator) -> np.ndarray:
    """A sky or ceiling, over a blurred band of walls and furniture."""
    directions = _directions()
    height = directions[..., 2:].clip(0)
    shade = np.exp(directions @ rng.normal(0, 0.45, 3).astype(np.float32))[..., None]
    top, horizon = (_light_color(rng.normal(mean, 0.25)) for mean in (-0.1, 0.05))
    sky = height * top + (1 - height) * horizon * rng.uniform(0.3, 1)
    for _ in range(rng.integers(0, 90)):
        bottom = _HEIGHT // 2 + 1 - int(rng.exponential(3))
        rows = slice(max(bottom - 1 - int(rng.exponential(6)), _HEIGHT // 4), bottom)
        columns = (rng.integers(_WIDTH) + np.arange(1 + int(rng.exponential(8)))) % _WIDTH
        sky[rows, columns] = linear_from_srgb(random_srgb(rng, neutral=0.55))
    return sky * shade


def _lamp(recipe: Recipe, rng: np.random.Generator) -> np.ndarray:
    """A round or oblong patch of light: a sun, a tube, a soft box or a window."""
    elevation, azimuth = np.radians(rng.uniform(*recipe.lamp_elevation)), rng.uniform(0, 2 * np.pi)
    axes = (elevation, azimuth), (0, azimuth + np.pi / 2), (elevation + np.pi / 2, azimuth)
    frame = np.array([_direction(*angles) for angles in axes], np.float32)
    ahead, across, along = np.moveaxis(_directions() @ frame.T, -1, 0)
    radius = np.sin(np.radians(log_uniform(rng, *recipe.lamp_size)) / 2)
    if rng.random() < 0.5:
        inside = np.hypot(across, along) < radius
    else:
        inside = (np.abs(across) < min(radius * rng.uniform(1, 3), 0.6)) & (np.abs(along) < radius)
    return (inside & (ahead > 0))[..., None] * _light_color(rng.uniform(*recipe.lamp_warmth))


def random_sky(recipe: Recipe, rng: np.random.Generator) -> np.ndarray:
    """A map of `brightness` 1."""
    n_lamps, lamp_share = (
        rng.integers(*recipe.lamps, endpoint=True),
        rng.uniform(*recipe.lamp_share),
    )
    parts = [_surroundings(rng), *(_lamp(recipe, rng) for _ in range(n_lamps))]
    shares = [1 - lamp_share, *(lamp_share * rng.dirichlet(np.ones(n_lamps)))] if n_lamps else [1]
    scaled = [part * float(s / brightness(part)) for part, s in zip(parts, shares, strict=True)]
    return np.sum(scaled, axis=0, dtype=np.float32)


def turned(radiance: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The map, turned about the vertical by a random angle."""
    return np.roll(radiance, rng.integers(radiance.shape[1]), axis=1)


def read_environment(path: Path) -> np.ndarray:
    """An equirectangular panorama, zenith on top, reduced and scaled to a `brightness` of 1."""
    from PIL import Image

    reduced = []
    for plane in read_map(path):
        # A half-float file holds infinity where its sun overflowed.
        plane = np.nan_to_num(plane.astype(np.float32), posinf=_LARGEST_HALF).clip(0)
        how = Image.Resampling.BOX if len(plane) >= _HEIGHT else Image.Resampling.BILINEAR
        reduced.append(Image.fromarray(plane).resize((_WIDTH, _HEIGHT), how))
    # A panorama is seen from inside, so its columns run clockwise from above.
    radiance = np.stack([np.asarray(plane) for plane in reduced], axis=-1)[:, ::-1]
    if not brightness(radiance) > 0:
        raise EigenposeError(f"{path} is black above the horizon, so it lights nothing; remove it.")
    return radiance / brightness(radiance)
