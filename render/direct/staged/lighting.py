"""An environment map as distant lights: a few small lamps, and soft lights for all the rest.

A light's power is radiance times solid angle over pi, so that a white matt surface which faces it
shows its power.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ....core.color import LUMINANCE
from ....core.compiling import f32, inline
from .tuning import TUNING

ROWS = 128  # of the map that lights are drawn from
PHASES, LIGHTS_A_PHASE = 9, 16  # each pixel of a square of 3 x 3 looks at lights of its own
_LAMP_REACH_RAD, _LAMP_SURROUND_RAD = 0.05, 0.09
_LAMP_CONTRAST = 0.3  # the most power round a lamp, as a share of its own
_FLOOR_EMPHASIS = 0.4  # the floor's light casts faint shadows, so it gets fewer lights


class Lights(NamedTuple):
    directions: np.ndarray  # (n, 3), towards the light
    power: np.ndarray  # (n, 3) RGB


class Lighting(NamedTuple):
    lamps: Lights
    soft: Lights  # phase by phase
    mean_radiance: np.ndarray  # (3,), over all directions
    radiance: np.ndarray  # (ROWS, 2 ROWS, 3): the map without its lamps, and with the floor's light


@cache
def texels(rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The direction (rows, 2 rows, 3) of each texel of a map, and its solid angle over pi."""
    down, around = np.meshgrid(*(np.pi * (np.arange(n) + 0.5) / rows for n in (rows, 2 * rows)))
    down, around = down.T, around.T
    across = np.sin(down)
    directions = np.stack([across * np.cos(around), across * np.sin(around), np.cos(down)], -1)
    return directions, 4 * across / across.sum()


def resampled(radiance: np.ndarray, rows: int) -> np.ndarray:
    """A map with another number of rows, and the same power within any patch of the sphere."""
    height, width = radiance.shape[:2]
    if (height, width) == (rows, 2 * rows):
        return radiance.astype(float)
    for size, new, measure in (
        (height, rows, lambda t: -np.cos(np.pi * t)),
        (width, 2 * rows, abs),
    ):
        edges, new_edges = (measure(np.linspace(0, 1, n + 1)) for n in (size, new))
        first = np.searchsorted(edges, new_edges[:-1] + 1e-12) - 1
        spanned = first[:, None] + np.arange(-(-size // new) + bool(size % new))
        bounds = edges.take([spanned, spanned + 1], mode="clip")
        low, high = bounds.clip(new_edges[:-1, None], new_edges[1:, None])
        shares = (high - low) / np.diff(new_edges)[:, None]
        radiance = np.einsum("ik,ikjc->jic", shares, radiance.take(spanned, axis=0, mode="clip"))
    return radiance


@cache
def tour() -> np.ndarray:
    """All the texels, each next to the last: Hilbert's curves over the sky, then back under it."""
    x = y = np.zeros(1, int)
    side = 1
    while side < ROWS // 2:
        far = 2 * side - 1
        x, y = np.r_[y, x, x + side, far - y], np.r_[x, y + side, y + side, side - 1 - x]
        side *= 2
    x, y = (x + side * np.arange(4)[:, None]).ravel(), np.tile(y, 4)
    return np.r_[(side - 1 - y) * 2 * ROWS + x, ((side + y) * 2 * ROWS + x)[::-1]]


def _take_lamps(radiance: np.ndarray) -> Lights:
    """Remove from the map its small bright spots, which need sharp shadows."""
    directions, areas = texels(ROWS)
    brightness = radiance @ LUMINANCE
    least, lamps = TUNING.least_lamp_share * (brightness * areas).sum(), []
    for _ in range(2 * TUNING.most_lamps):
        row, column = divmod(int(brightness.argmax()), 2 * ROWS)
        rows = slice(max(row - 8, 0), row + 9)
        near, area, patch = directions[rows], areas[rows], radiance[rows]
        middle = directions[row, column]
        inside = near @ middle > np.cos(_LAMP_REACH_RAD)
        for _ in range(2):  # the brightest texel may be at the lamp's edge
            middle = middle * 1e-30 + (brightness[rows] * area)[inside] @ near[inside]
            middle /= np.linalg.norm(middle)
            inside = near @ middle > np.cos(_LAMP_REACH_RAD)
        around = near @ middle > np.cos(_LAMP_SURROUND_RAD)
        beyond = (near @ middle > np.cos(1.5 * _LAMP_SURROUND_RAD)) & ~around
        excess = (patch[around] - np.median(patch[beyond], axis=0)).clip(0)
        power = excess * area[around, None]
        own, whole = power[inside[around]].sum(axis=0) @ LUMINANCE, power.sum(axis=0) @ LUMINANCE
        if own > least and whole < (1 + _LAMP_CONTRAST) * own and len(lamps) < TUNING.most_lamps:
            lamps.append([power @ LUMINANCE @ near[around], power.sum(axis=0)])
            patch[around] -= excess
        brightness[rows][around] = 0
    towards, power = np.reshape(lamps, (-1, 2, 3)).transpose(1, 0, 2)
    return Lights(towards / np.linalg.norm(towards, axis=1, keepdims=True), power)


@inline
def rebounding(color: Any, openness: Any) -> Any:
    """The share of the sky's light that a surface returns, if it sees others like it besides."""
    return color * openness / (f32(1) - color * (f32(1) - openness))


def light_stage(environment: np.ndarray, floor_color: np.ndarray | None) -> Lighting:
    """The floor, if there is one, hides the map's lower half and shines with its mean colour."""
    radiance, (directions, areas) = resampled(environment, ROWS), texels(ROWS)
    sky, ground, emphasis = np.s_[: ROWS // 2], np.s_[ROWS // 2 :], np.ones((ROWS, 1))
    if floor_color is not None:
        falling = np.tensordot(areas[sky] * directions[sky][..., 2], radiance[sky])
        radiance[ground] = falling * rebounding.py_func(floor_color, TUNING.floor_openness)
        emphasis[ground] = _FLOOR_EMPHASIS * floor_color.any()
    mean_radiance = np.tensordot(areas, radiance) / 4
    lamps = _take_lamps(radiance)

    # Equal stretches of the tour, by a mix of power and area, become the soft lights.
    power = radiance * areas[..., None]
    even, bright = areas * emphasis, power @ LUMINANCE * emphasis
    even, bright = even / even.sum(), bright / (bright.sum() or 1)
    weight = TUNING.even_share * even + (1 - TUNING.even_share) * bright
    pull = directions * (bright + 1e-6 * even)[..., None]  # a dark stretch needs a direction too
    columns = np.dstack([weight, power, pull]).reshape(-1, 7)
    sums = np.vstack([np.zeros(7), columns.take(tour(), axis=0).cumsum(axis=0)]).T
    cuts = np.linspace(0, sums[0, -1], PHASES * LIGHTS_A_PHASE + 1)
    parts = np.diff([np.interp(cuts, sums[0], each) for each in sums[1:]]).T
    # Neighbouring pixels take lights that are far apart within each run of PHASES.
    runs = np.arange(LIGHTS_A_PHASE)
    parts = parts[(runs * PHASES + (np.arange(PHASES)[:, None] + runs) * 4 % PHASES).ravel()]
    towards = parts[:, 3:] / np.linalg.norm(parts[:, 3:], axis=1, keepdims=True)
    return Lighting(lamps, Lights(towards, parts[:, :3]), mean_radiance, radiance)
