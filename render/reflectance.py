"""The material of a stage's surfaces, and what it does to light that comes from all round.

It is Cook-Torrance's: Beckmann facets that mask each other as V-shaped grooves, with Schlick's
Fresnel term. A metal's facets have the base colour. Anything else has plain ones over a matt base,
which gets the light that they leave, so a white surface returns all its light and no more.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from ..scenes import Material
from ..scenes.staging import Finish
from ..scenes.surface import Surface

DIELECTRIC_F0 = Material().f0
LEAST_ROUGHNESS, MOST_ROUGHNESS = 0.02, 1.0  # RMS slopes
N_ROUGHNESSES, N_COSINES = 49, 33
_SLOPES, _TURNS = 32, 12  # of the quadrature over the facets' normals


class Lobes(NamedTuple):
    """The facets' reflection, by sqrt(roughness) and by n.v, each in even steps from 0 to 1."""

    per_f0: np.ndarray  # the share of even light that they return is f0 * per_f0 + fixed
    fixed: np.ndarray
    along_normal: np.ndarray  # its mean direction is along_normal * n + along_view * v
    along_view: np.ndarray
    width_rad: np.ndarray  # of the von Mises-Fisher lobe with the same mean


def face_finishes(surface: Surface) -> np.ndarray:
    """Roughness as a slope, and metalness, (n_faces, 2): the file's where it has them."""
    finishes = np.full((len(surface.faces), 2), np.nan, np.float32)
    if surface.roughness is not None:
        finishes[:, 0] = surface.roughness.per_face**2
    if surface.metalness is not None:
        finishes[:, 1] = surface.metalness.per_face
    finishes = np.where(np.isnan(finishes), (Material().roughness, 0), finishes)
    return finishes.clip((LEAST_ROUGHNESS, 0), (MOST_ROUGHNESS, 1)).astype(np.float32)


def overrides(finish: Finish) -> np.ndarray:
    """Red, green, blue, roughness and metalness, each -1 where the model keeps its own."""
    roughness = -1 if finish.roughness is None else clip_roughness(finish.roughness)
    metalness = -1 if finish.metalness is None else finish.metalness
    color = (-1, -1, -1) if finish.color is None else finish.color
    return np.array([*color, roughness, metalness], np.float32)


def clip_roughness(roughness: float) -> float:
    return min(max(roughness, LEAST_ROUGHNESS), MOST_ROUGHNESS)


@cache
def lobes(f0: float = 1.0) -> Lobes:
    """`f0` shapes the lobe: facets that reflect little head on favour grazing light."""
    roughness = np.linspace(0, 1, N_ROUGHNESSES)[:, None, None, None] ** 2
    n_v = np.linspace(0, 1, N_COSINES).clip(1e-3)[:, None, None]
    # Facets drawn in proportion to D n.h, with steps even in slope so that the tail is not lost.
    slope = (np.arange(_SLOPES)[:, None] + 0.5) * 3.2 / _SLOPES
    chance = slope * np.exp(-(slope**2))
    chance /= chance.sum() * _TURNS
    tangent = slope * roughness.clip(LEAST_ROUGHNESS)
    n_h, v_x = (1 + tangent**2) ** -0.5, np.sqrt(1 - n_v**2)
    h_x = tangent * n_h * np.cos((np.arange(_TURNS) + 0.5) * np.pi / _TURNS)
    v_h = np.maximum(v_x * h_x + n_v * n_h, 0)
    l_x, n_l = 2 * v_h * h_x - v_x, 2 * v_h * n_h - n_v
    share = chance * np.minimum(v_h / (n_v * n_h), 2 * np.minimum(1, n_l / n_v)).clip(0)
    grazing = (1 - v_h) ** 5
    whole, fixed = share.sum(axis=(2, 3)), (share * grazing).sum(axis=(2, 3))
    share *= f0 + (1 - f0) * grazing
    total, x, z = ((share * each).sum(axis=(2, 3)) for each in (1, l_x, n_l))
    length = np.minimum(np.hypot(x, z) / total, 1 - 1e-9)
    width = np.sqrt((1 - length**2) / (length * (3 - length**2)))  # Banerjee's estimate
    along_view = x / total / np.maximum(v_x[:, 0, 0], 1e-3)
    along_view[:, -1] = along_view[:, -2]  # head on, n and v are one direction
    return Lobes(whole - fixed, fixed, z / total - along_view * n_v[:, 0, 0], along_view, width)
